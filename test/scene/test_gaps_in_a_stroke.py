"""Joint states, or the PLC, fall silent while a hand takes a part or lets it go."""

from itertools import groupby, takewhile

import numpy as np
import pytest
from support.cells import copy_example, edit
from support.gripper_cell import AT_NEST, AT_PALLET, CELL, HOME, ON_PALLET, Live, padding_m, why

from cell_scene.actuation.packml import State, Status
from cell_scene.cell.load import load_cell
from cell_scene.example import TENDING_CELL
from cell_scene.replay.simulation import simulate_cycle
from cell_scene.sources.feed import SceneFeed
from cell_scene.timing import to_ns

LIFTED = AT_PALLET + 0.3 * (CELL.plan[0].path[-2] - AT_PALLET)
GAPS_S = [0.3, 0.7, 1.5]


@pytest.fixture(scope="module")
def unwatched(tmp_path_factory):
    path = copy_example(tmp_path_factory.mktemp("cell"))
    return load_cell(edit(path, "nominal_pose: {xyz_mm: [450, 250, 60]}", "pose: {xyz_mm: [450, 250, 60]}"))


def stand(live, arm, part=None):
    """Long enough for the usual period of the joint states to be known."""
    for _ in range(30):
        snapshot = live.step(arm, part, seconds=0.02)
    return snapshot


def standing_at(arm, cell):
    live = Live(cell)
    live.run("release")
    stand(live, arm, None if cell.objects["part"].pose is not None else ON_PALLET)
    return live


def begin_in_view(live, capability):
    live.say(State.EXECUTE, capability)
    live.step(seconds=0.02)


def fall_silent(live, seconds, *, ticks=True):
    """Without ``ticks`` the provider itself has stalled."""
    for _ in range(round(seconds / 0.05)):
        live.now_ns += to_ns(0.05)
        if ticks:
            live.provider.tick(live.now_ns)


def off_m(snapshot, pose=ON_PALLET):
    return np.linalg.norm((snapshot.pose_of("part") - pose)[:3, 3])


@pytest.mark.parametrize("gap_s", GAPS_S)
@pytest.mark.parametrize("ticks", [True, False])
@pytest.mark.parametrize("is_watched", [True, False])
def test_a_grip_that_completes_in_a_gap_counts_once_the_hand_is_found_in_its_place(unwatched, is_watched, ticks, gap_s):
    live = standing_at(AT_PALLET, CELL if is_watched else unwatched)
    begin_in_view(live, "grip")
    fall_silent(live, gap_s, ticks=ticks)
    assert "SCENE_ATTACHMENT_UNKNOWN" in why(live.say(State.COMPLETE, "grip"))
    found = live.step()
    assert (why(found), list(found.attachments)) == ([], ["part"])
    assert off_m(found) < 1e-4


@pytest.mark.parametrize("gap_s", GAPS_S)
def test_so_does_a_release(unwatched, gap_s):
    live = standing_at(AT_PALLET, unwatched)
    live.run("grip")
    stand(live, AT_NEST)
    begin_in_view(live, "release")
    fall_silent(live, gap_s)
    assert not live.say(State.COMPLETE, "release").trusted
    found = live.step()
    assert (why(found), dict(found.attachments)) == ([], {})
    np.testing.assert_allclose(found.pose_of("part")[:2, 3], (0.45, -0.2), atol=1e-4)


def test_so_does_a_whole_stroke_during_a_stall():
    live = standing_at(AT_PALLET, CELL)
    fall_silent(live, 1.0, ticks=False)
    live.run("grip")
    found = live.step()
    assert (why(found), list(found.attachments)) == ([], ["part"])


def test_a_hidden_part_is_still_at_hand_after_a_stall_in_which_joint_states_came():
    live = standing_at(AT_PALLET, CELL)
    begin_in_view(live, "grip")
    for _ in range(40):
        live.now_ns += to_ns(0.02)
        live.provider.observe_joints(CELL.columns_of("robot1"), AT_PALLET, live.now_ns)
    live.say(State.COMPLETE, "grip")
    assert list(live.step(seconds=0.02).attachments) == ["part"]


def test_a_hand_that_is_found_lifted_has_its_part_padded_for_the_lift(unwatched):
    live = standing_at(AT_PALLET, unwatched)
    before = live.step(seconds=0.02)
    begin_in_view(live, "grip")
    fall_silent(live, 0.3)
    live.say(State.COMPLETE, "grip")
    found = live.step(LIFTED)
    lift_m = np.linalg.norm((found.pose_of("gripper1") - before.pose_of("gripper1"))[:3, 3])
    assert found.trusted
    assert padding_m(found) >= lift_m > 0.005


@pytest.mark.parametrize("gap_s", GAPS_S)
def test_a_hand_that_moved_and_gripped_unseen_may_have_taken_any_part(unwatched, gap_s):
    live = standing_at(HOME, unwatched)
    fall_silent(live, gap_s)
    live.run("grip")
    assert why(stand(live, AT_NEST)) == ["SCENE_ATTACHMENT_UNKNOWN"]
    assert why(live.run("release")) == ["SCENE_STALE"]
    live.provider.set_presence("part", True)
    assert live.step().trusted


def test_an_operator_who_says_what_it_took_loses_nothing(unwatched):
    live = standing_at(HOME, unwatched)
    fall_silent(live, 0.7)
    live.run("grip")
    stand(live, AT_PALLET)
    live.provider.attach("part", "gripper1__body")
    assert live.step().trusted


def test_a_hand_that_moved_and_let_go_unseen_has_lost_its_part(unwatched):
    live = standing_at(AT_PALLET, unwatched)
    live.run("grip")
    stand(live, LIFTED)
    fall_silent(live, 0.7)
    live.run("release")
    assert why(live.step(AT_NEST)) == ["SCENE_STALE"]


def test_the_next_stroke_ends_the_wait(unwatched):
    live = standing_at(AT_PALLET, unwatched)
    begin_in_view(live, "grip")
    fall_silent(live, 0.7)
    live.say(State.COMPLETE, "grip")
    live.run("release")
    assert why(live.step()) == ["SCENE_STALE"], "the part may have gone to the nest, and the hand come back"


@pytest.mark.parametrize("is_watched", [True, False])
@pytest.mark.parametrize("leaves", [True, False])
def test_a_part_that_was_at_hand_while_the_plc_was_silent_is_lost_if_the_hand_has_moved(unwatched, is_watched, leaves):
    live = standing_at(AT_PALLET, CELL if is_watched else unwatched)
    live.provider.source_lost("gripper1")
    live.step()
    live.step(LIFTED if leaves else None)
    assert why(live.run("release")) == ["SCENE_STALE"] * leaves


def test_a_hand_that_passes_a_part_while_its_plc_shows_it_at_rest_takes_nothing(unwatched):
    live = Live(unwatched)
    live.provider.observe_status(Status("gripper1", State.IDLE), 0)
    for arm in (HOME, AT_PALLET, HOME):
        live.step(arm)
    assert live.run("release").trusted


def snapshots_of(cell, messages, gap_ns=range(0)):
    feed = SceneFeed(cell)
    for time_ns, batch in groupby(messages, lambda message: message[0]):
        for _, topic, _, raw in batch:
            if topic != "joint_states" or time_ns not in gap_ns:
                feed.feed(topic, raw, to_ns(1) + time_ns)
        yield feed.tick(to_ns(1) + time_ns)


@pytest.mark.slow
@pytest.mark.parametrize("gap_s", [0.25, 0.7])
def test_wherever_a_gap_falls_in_a_tending_cycle_a_trusted_snapshot_covers_each_part(gap_s):
    """The robot does not wait for us here. The same cycle without a gap says where the parts are."""
    cell = load_cell(TENDING_CELL)
    messages = list(takewhile(lambda message: message[0] < to_ns(15), simulate_cycle(cell, to_ns(1))))
    times_ns = sorted({message[0] for message in messages})
    undisturbed = list(snapshots_of(cell, messages))
    for start_s in [*np.arange(3.8, 4.9, 0.05), *np.arange(12.0, 13.6, 0.05)]:
        gap_ns = range(to_ns(start_s), to_ns(start_s + gap_s))
        for time_ns, seen, true in zip(times_ns, snapshots_of(cell, messages, gap_ns), undisturbed, strict=True):
            if seen.trusted and time_ns > gap_ns.stop:
                error_m = np.linalg.norm((seen.pose_of("blank_1") - true.pose_of("blank_1"))[:3, 3])
                assert error_m <= padding_m(seen, "blank_1") + 1e-6, (start_s, time_ns)
