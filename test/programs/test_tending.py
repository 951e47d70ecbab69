"""The machine-tending example: as it ships, and with the mistakes that people make in such a program."""

import json

import pytest
from support.cells import copy_example, edit

from cell_scene import load_cell, verify_plan
from cell_scene.cli.main import main
from cell_scene.example import TENDING_CELL


@pytest.fixture
def two_blanks(tmp_path):
    return edit(copy_example(tmp_path).with_name(TENDING_CELL.name), "rows: 3, columns: 4", "rows: 1, columns: 2")


@pytest.mark.slow
def test_it_is_short_and_clear_and_leaves_twelve_housings_in_the_tray():
    cell = load_cell(TENDING_CELL)
    result = verify_plan(cell)
    assert len(TENDING_CELL.read_text().splitlines()) < 80
    assert result.verdict == "clear"
    first, last = result.steps[0].after, result.steps[-1].after
    for number in range(1, 13):
        assert last.pose_of(f"blank_{number}") is None
        assert last.pose_of(f"housing_{number}") == pytest.approx(first.pose_of(f"blank_{number}"), abs=2e-4)


def left_out(step):
    return f"  - {step}\n", ""


MISTAKES = {
    "the door stays shut": (*left_out("{module: machine1, op: open_door}"), "meets machine1__door"),
    "the vice stays clamped": (*left_out("{module: vice1, op: unclamp}"), "torn from vice1"),
    "the hand does not let go": (*left_out("{module: gripper1, op: release}"), "torn from vice1"),
    "the door closes on the arm": (*left_out("{step: stand clear, module: robot1, lin: door}"), "machine1__door"),
    "it mills with the door open": (*left_out("{module: machine1, op: close_door}"), "machine1.door_closed == true"),
    "the blank is not lifted": (
        *left_out("{step: lift it, module: robot1, lin: {by_mm: [0, 0, 80]}}"),
        "blank_1 meets",
    ),
    "the vice's frame is 3 mm low": ("[600, 0, 80]", "[600, 0, 77]", "vice1__bed"),
    "the slot is taken": (
        "ptp: *over_slot}",
        "ptp: {frame: blank_2, xyz_mm: [0, 0, 120], rpy_deg: [180, 0, 180]}}",
        "blank_2",
    ),
    "the tool is the wrong one": ("xyz_mm: [0, 0, 120],", "xyz_mm: [0, 0, 120], tool: robot1.tool0,", "gripper1__"),
    "the part is let go in the air": (
        "slot, module: robot1, lin: {by_mm: [0, 0, -80]",
        "slot, module: robot1, lin: {by_mm: [0, 0, -60]",
        "SCENE_PART_DROPPED",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("mistake", MISTAKES)
def test_an_ordinary_mistake_is_caught_and_explained(two_blanks, mistake):
    old, new, said = MISTAKES[mistake]
    text = two_blanks.read_text()
    assert old in text
    two_blanks.write_text(text.replace(old, new, 1))
    first = next(step for step in verify_plan(load_cell(two_blanks)).steps if step.result.verdict != "clear")
    assert said in first.result.text


@pytest.mark.slow
def test_its_simulated_bag_replays_clear(two_blanks, tmp_path, capsys):
    bag = tmp_path / "bag"
    assert main(["simulate", str(two_blanks), "--out", str(bag)]) == 0
    capsys.readouterr()
    status = main(["replay", str(two_blanks), str(bag), "--json"])
    replayed = json.loads(capsys.readouterr().out)
    assert (status, replayed["verdict"]) == (0, "clear"), replayed
