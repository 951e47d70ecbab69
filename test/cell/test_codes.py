"""The manual against the source."""

import re

from support.cells import CellFiles, codes, copy_example, joint, link
from support.shared_data import REPOSITORY

from cell_scene.cell.findings import ADVISORY_CODES

CODE = r"(?:OCM|SCENE)_[A-Z_]+[A-Z]"


def codes_in(folder):
    return {code for path in folder.rglob("*.py") for code in re.findall(f'"({CODE})"', path.read_text())}


def rows():
    return re.findall(rf"^\| `({CODE})` \| (.*) \|$", (REPOSITORY / "docs/codes.md").read_text(), re.MULTILINE)


def test_the_page_lists_each_code_of_the_resolver_once():
    assert sorted(code for code, _ in rows()) == sorted(codes_in(REPOSITORY / "src/cell_scene/cell"))


def test_advisories_are_marked():
    assert {code for code, cause in rows() if cause.startswith("*Advice.*")} == ADVISORY_CODES


def test_the_manual_s_cell_and_module_load(tmp_path):
    blocks = re.findall(r"```yaml\n(.*?)```", (REPOSITORY / "docs/cell-files.md").read_text(), re.DOTALL)
    cell = copy_example(tmp_path)
    cell.write_text(blocks[0])
    assert codes(cell) == []

    files = CellFiles(tmp_path)
    module = files.path_of(files.module("stop"))
    module.write_text(blocks[-1].replace("com.acme.pin@1.0.0", files.component("pin")))
    urdf = link("body") + link("pin") + joint("lift", "prismatic", "body", "pin", limits=(0, 0.012))
    module.with_name("stop.urdf").write_text(f"<robot>{urdf}</robot>")
    assert codes(module) == []
