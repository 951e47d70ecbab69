"""The tutorial as a reader follows it. Its live step is in test/ros/test_tutorial.py."""

import json

import pytest
from support.docs import TUTORIAL, Reader, blocks, tokens

from cell_scene.cli.main import main


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tutorial")
    (folder / "shift").symlink_to("cycle")  # In place of what `ros2 bag record` writes.
    Reader(folder).follow(TUTORIAL)
    return folder


def test_the_text_names_each_file_that_the_reader_must_save():
    """A fence's title is not shown on a rendered page."""
    named = {each.content for token in tokens(TUTORIAL) for each in token.children or () if each.type == "code_inline"}
    assert {block.title for block in blocks(TUTORIAL) if block.title} <= named


def test_the_simulated_cycle_carries_the_part_under_the_hatch(folder, capsys):
    assert main(["replay", str(folder / "cell.yaml"), str(folder / "cycle"), "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["entities"]["part"]["xyz"] == pytest.approx([0.4, 0, 0.03])
    assert result["joints"]["station"]["hinge"] == [0, 0]
    assert result["problems"] == result["notices"] == []
    assert "hinge" in (folder / "cycle.html").read_text("utf-8")


def test_a_bag_of_the_mistake_is_blocked_too(folder, capsys):
    cell, bag = str(folder / "low.yaml"), str(folder / "low")
    assert main(["simulate", cell, "--out", bag]) == 0
    capsys.readouterr()
    assert main(["replay", cell, bag, "--json"]) == 1
    contacts = json.loads(capsys.readouterr().out)["contacts"]
    assert {"station__hatch", "gripper__palm"} in [{contact["a"], contact["b"]} for contact in contacts]


def test_simulate_overwrites_nothing(folder):
    before = {path: path.read_bytes() for path in (folder / "cycle").iterdir()}
    assert main(["simulate", str(folder / "low.yaml"), "--out", str(folder / "cycle")]) == 1
    assert {path: path.read_bytes() for path in (folder / "cycle").iterdir()} == before
