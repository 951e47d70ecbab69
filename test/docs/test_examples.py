"""Every block of every page but the tutorial. support/docs.py says how a block runs."""

import shutil

import pytest
from support.cells import CellFiles, copy_example, edit, joint, link, located, placed, write_yaml
from support.docs import PAGES, TUTORIAL, Reader, blocks

from cell_scene.example import EXAMPLE_CELL


def acme(files, reference, word="module"):
    """Gives a manifest of ours the vendor's ID that the manual uses."""
    manifest = edit(files.path_of(reference, word), "id: test.", "id: com.acme.")
    manifest.parent.rename(manifest.parent.with_name(manifest.parent.name.replace("test.", "com.acme.")))
    return reference.replace("test.", "com.acme.")


def given_for_cell_files(folder):
    files = CellFiles(folder)
    acme(files, files.component("pin"), "component")
    lift = joint("lift", "prismatic", "body", "pin", limits=(0, 0.012))
    stop = acme(files, files.module("stop"))
    files.path_of(stop).with_name("stop.urdf").write_text(f"<robot>{link('body')}{link('pin')}{lift}</robot>")
    acme(files, files.carrier("pallet", link("deck", (0.2, 0.2, 0.02))), "carrier")
    files.cell("belt.yaml", modules=[placed("belt1", files.block("belt", mechanical=located((0, 0, 130))))])
    files.cell("cells/line-3/cell.yaml", modules=[placed("nest1", acme(files, files.nest(source=None)))])


def given_for_checks(folder):
    files = CellFiles(folder)
    robot = placed("robot1", files.gantry(), joint_state={"z": 0.3})
    plan = [{"module": "nest1", "op": "clamp"}, {"module": "robot1", "move": {"path": [[0.4, 0.3], [0.4, 0.03]]}}]
    files.cell(modules=[robot, placed("nest1", files.nest(), (400, 0, 0))], plan=plan)


def given_for_codes(folder):
    shutil.copytree(copy_example(folder).parent, folder, dirs_exist_ok=True)
    edit(folder / "modules/org.example.nest/module.yaml", "to: 6, units: mm", "to: 6, units: m")


def given_for_scene_binding(folder):
    write_yaml(folder / "env.yaml", {"simulation": {"rigid_object": [{"uid": "pallet"}, {"uid": "cube"}]}})


GIVEN = {
    "cell-files.md": given_for_cell_files,
    "checks.md": given_for_checks,
    "codes.md": given_for_codes,
    "scene-binding.md": given_for_scene_binding,
}
"""Files that a page speaks of and does not show. Every page also has the example as config/."""


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if page != TUTORIAL and blocks(page)], ids=lambda p: p.name)
def test_every_block_runs_or_says_why_not(page, tmp_path, monkeypatch):
    shutil.copytree(EXAMPLE_CELL.parent, tmp_path / "config")
    if page.parent.name == "reference" and page.name in GIVEN:
        GIVEN[page.name](tmp_path)
    monkeypatch.chdir(tmp_path)
    Reader(tmp_path).follow(page)


@pytest.mark.parametrize(
    ("block", "complaint"),
    [
        ("```\nls\n```", "neither runs"),
        ("    ls", "neither runs"),
        ("```python fragment\nundefined\n```", "neither runs"),
        ("```sh not-run\nls\n```", "neither runs"),
        ("```sh ros\nls\n```", "neither runs"),
        ("```yaml\nmargin_mm: 1\n```", "neither runs"),
        ('```python from="examples/check_a_path.py"\nprint("not there")\n```', "out of date"),
        ("```sh\ntrue\nfalse\n```", "false"),
        ("```sh\necho yes\n```\n```text\nno\n```", "yes"),
        ("```console\n$ echo yes\nno\n```", "yes"),
        ('```yaml title="cell.yaml"\nmargin: 1\n```', None),
    ],
)
def test_a_wrong_or_unmarked_block_fails(block, complaint, tmp_path):
    (tmp_path / "page.md").write_text(block)
    with pytest.raises(AssertionError, match=complaint):
        Reader(tmp_path).follow(tmp_path / "page.md")
