"""Every page's Python and YAML. support/docs.py says how a block is marked."""

import shutil

import pytest
import yaml
from support.docs import PAGES, TUTORIAL, blocks, run_python

from cell_scene.cell.load import load_cell
from cell_scene.cli.main import main
from cell_scene.cli.simulate import record
from cell_scene.example import EXAMPLE_CELL


def pages_with(language):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if blocks(page, language)], ids=lambda page: page.name
    )


@pytest.fixture(scope="module")
def cycle(tmp_path_factory):
    bag = tmp_path_factory.mktemp("recorded") / "cycle"
    record(load_cell(EXAMPLE_CELL), bag)
    return bag


@pytest.fixture
def folder(page, cycle, tmp_path, monkeypatch):
    """What a page may take for granted: the example as config/, its bag as cycle, and the page's own files."""
    shutil.copytree(EXAMPLE_CELL.parent, tmp_path / "config")
    shutil.copytree(cycle, tmp_path / "cycle")
    for block in blocks(page):
        if block.title:
            block.save(tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pages_with("python")
@pytest.mark.usefixtures("folder")
def test_python_runs(page):
    names = {}
    for block in blocks(page, "python"):
        assert block.title or block.marks in ([], ["fragment"], ["ros"])
        if block.marks != ["ros"]:
            run_python(block, names)


@pages_with("yaml")
def test_yaml_parses_and_whole_files_pass_check(page, folder, capsys):
    for block in blocks(page, "yaml"):
        assert yaml.safe_load(block.text)
        if block.title and page != TUTORIAL:  # Its files need init's, so test_tutorial.py checks them.
            assert main(["check", str(folder / block.title)]) == 0, capsys.readouterr().out
