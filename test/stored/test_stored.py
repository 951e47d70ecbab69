"""Files that a release wrote or read, kept as they were. They open whole, and its bags replay. See record.py."""

import json
import shutil
from pathlib import Path

import pytest
from stored.record import CELL_FILES, facts_of, outcome_of
from support.cells import edit

from cell_scene.cell.load import load_cell
from cell_scene.replay import Replay, ReplayOptions, replay
from cell_scene.replay.text import describe
from cell_scene.scene.snapshot import Presence

RELEASE = Path(__file__).with_name("0.1.0")
EXPECTED = json.loads((RELEASE / "expected.json").read_text())


@pytest.fixture(scope="module")
def cell():
    return load_cell(RELEASE / "cell.yaml")


@pytest.mark.parametrize("name", CELL_FILES)
def test_a_cell_file_means_what_it_meant(name):
    assert facts_of(load_cell(RELEASE / name)) == EXPECTED[name]


@pytest.mark.parametrize("name", ["simulated.mcap", "live_run.mcap"])
def test_every_message_of_a_bag_is_read_and_its_cycle_is_clear(cell, name):
    result = replay(cell, RELEASE / name)
    assert outcome_of(result) == EXPECTED[name]
    assert result.verdict == "clear"


@pytest.mark.parametrize("use_journal", [True, False])
def test_the_recorded_cycle_happens_again(cell, use_journal):
    snapshots = list(Replay(cell, RELEASE / "live_run.mcap", ReplayOptions(use_journal=use_journal)))
    assert {each.range_of("nest1", "jaw_left") for each in snapshots} == {
        (0, 0),
        (0, 0.006),
        (0.006, 0.006),
    }
    assert {each.attachments["part"].link for each in snapshots if each.attachments} >= {"gripper1__body"}
    assert snapshots[-1].pose_of("part")[:3, 3] == pytest.approx((0.45, 0.25, 0.06), abs=1e-4)


def test_a_restart_takes_over_a_snapshot_of_the_release(cell):
    first = next(each for each in Replay(cell, RELEASE / "live_run.mcap") if each.epoch == 2)
    assert "part" in first.attachments
    assert first.presence[cell.entity_row["part"]] != Presence.UNSEEN


def test_the_comparison_names_the_other_release_and_finds_only_safer_rules(cell):
    result = replay(cell, RELEASE / "live_run.mcap")
    comparison = result.as_json()["comparison"]
    assert comparison["same_cell"]
    assert {each["code"] for each in comparison["differences"]} == {"release", "padding"}
    assert "recorded by another one" in "\n".join(describe(result))


def test_a_changed_cell_file_still_shows(tmp_path):
    path = shutil.copytree(RELEASE, tmp_path / "cell") / "cell.yaml"

    def comparison():
        return replay(load_cell(path), RELEASE / "live_run.mcap", ReplayOptions(end_s=1)).as_json()["comparison"]

    edit(path, "[450, -200, 0]", "[460, -200, 0]")
    assert ("pose", "nest1__jaw_left") in {(each["code"], each["subject"]) for each in comparison()["differences"]}
    edit(path, "scene_binding:", "unknown_obstacles: 1\nscene_binding:")
    assert not comparison()["same_cell"]
