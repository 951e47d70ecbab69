"""The tutorial as a reader follows it. Its live step is in test/ros/test_tutorial.py."""

import json

import pytest
from support.docs import TUTORIAL, blocks, run_console

from cell_scene.cli.main import main


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tutorial")
    for block in blocks(TUTORIAL):
        if block.title:
            block.save(folder)
        elif block.language == "console":
            run_console(block, folder)
    return folder


def test_every_yaml_file_passes_check(folder):
    assert {main(["check", str(folder / block.title)]) for block in blocks(TUTORIAL, "yaml")} == {0}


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
