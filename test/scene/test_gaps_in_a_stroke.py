"""Joint states, or the PLC, fall silent while a hand takes a part or lets it go."""

from collections import defaultdict
from itertools import islice, takewhile

import numpy as np
import pytest
from support.cells import copy_example, edit
from support.gripper_cell import AT_NEST, AT_PALLET, CELL, HOME, ON_PALLET, Live, padding_m, why

from cell_scene.actuation.packml import State, Status
from cell_scene.cell.load import load_cell
from cell_scene.example import TENDING_CELL
from cell_scene.replay.simulation import STEP_NS, simulate_cycle
from cell_scene.sources.feed import SceneFeed
from cell_scene.timing import to_ns

LIFTED = AT_PALLET + 0.3 * (CELL.plan[0].path[-2] - AT_PALLET)
GAPS_S = [0.3, 0.7, 1.5]
START_NS = to_ns(1)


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


@pytest.mark.parametrize("lag_s", [0.1, 0.4])
def test_a_quick_grip_waits_for_joint_states_that_come_late(unwatched, lag_s):
    live = Live(unwatched)
    live.run("release")
    way_down = np.linspace(LIFTED, AT_PALLET, 30)
    behind = round(lag_s / 0.02)
    for number, arm in enumerate([*[LIFTED] * 30, *way_down, *[AT_PALLET] * 30]):
        live.now_ns += to_ns(0.02)
        live.provider.observe_joints(CELL.columns_of("robot1"), arm, live.now_ns, to_ns(lag_s))
        live.provider.tick(live.now_ns)
        if number == 60 - behind:  # The arm has just arrived.
            live.run("grip")
    snapshot = live.step(AT_PALLET)
    assert (why(snapshot), list(snapshot.attachments)) == ([], ["part"])
    assert off_m(snapshot) < 1e-4


def test_a_pick_that_only_the_signals_show_leaves_the_part_lost(unwatched):
    live = standing_at(HOME, unwatched)
    live.say(State.IDLE, signals={"gripped": False})
    stand(live, AT_PALLET)
    stand(live, AT_NEST)
    live.provider.source_lost("gripper1")
    live.step()
    assert why(live.say(State.IDLE, signals={"gripped": True})) == ["SCENE_ATTACHMENT_UNKNOWN"]
    assert why(live.say(State.IDLE, signals={"gripped": False})) == ["SCENE_STALE"]


def test_a_grip_that_finds_nothing_loses_no_part(unwatched):
    live = standing_at(HOME, unwatched)
    live.say(State.EXECUTE, "grip", signals={"gripped": False})
    assert not live.say(State.COMPLETE, "grip", signals={"gripped": True}).trusted
    stand(live, LIFTED + 0.5)
    live.say(State.EXECUTE, "release")
    assert live.say(State.COMPLETE, "release", signals={"gripped": False}).trusted


def test_a_part_that_is_lifted_while_its_grip_is_held_is_padded_for_the_lift(unwatched):
    live = standing_at(AT_PALLET, unwatched)
    live.say(State.EXECUTE, "grip")
    before = live.say(State.HELD, "grip")
    stand(live, LIFTED)
    after = live.run("grip")
    assert after.trusted
    assert padding_m(after) >= np.linalg.norm((after.pose_of("gripper1") - before.pose_of("gripper1"))[:3, 3]) > 0.005


def undisturbed(time_s, topic):
    return time_s


def disturbed(topics, start_s, length_s, *, come_late):
    """When each message arrives, or None if it is lost."""

    def arrival_s(time_s, topic):
        if topic in topics and start_s <= time_s < start_s + length_s:
            return start_s + length_s if come_late else None
        return time_s

    return arrival_s


def snapshots_of(cell, messages, arrival_s):
    """One for each step of the simulation."""
    arriving = defaultdict(list)
    for time_ns, topic, _, raw in messages:
        if (time_s := arrival_s(time_ns / 1e9, topic)) is not None:
            arriving[round(to_ns(time_s) / STEP_NS)].append((topic, raw))
    feed = SceneFeed(cell)
    for step in range(messages[-1][0] // STEP_NS):
        for topic, raw in arriving[step]:
            feed.feed(topic, raw, START_NS + step * STEP_NS)
        yield feed.tick(START_NS + step * STEP_NS)


@pytest.fixture(scope="module")
def first_blank():
    """The tending example, until its first part has come out of the machine."""
    cell = load_cell(TENDING_CELL)
    messages = list(takewhile(lambda message: message[0] < to_ns(28), simulate_cycle(cell, START_NS)))
    return cell, messages, list(snapshots_of(cell, messages, undisturbed))


@pytest.mark.slow
@pytest.mark.parametrize("come_late", [False, True])
@pytest.mark.parametrize("length_s", [0.7, 3.0])
@pytest.mark.parametrize("topics", ["joint_states", "packml", "joint_states packml"])
def test_wherever_a_gap_falls_a_trusted_snapshot_covers_the_part(first_blank, topics, length_s, come_late):
    """The robot does not wait for us here. The same cycle without a gap says where the part is."""
    cell, messages, truth = first_blank
    for start_s in (3.5, 4.0, 4.2, 4.3, 4.5, 11.0, 12.0, 12.7, 13.0, 13.2, 18.5, 26.0):
        arrival_s = disturbed(topics.split(), start_s, length_s, come_late=come_late)
        pairs = zip(snapshots_of(cell, messages, arrival_s), truth, strict=True)
        for seen, true in islice(pairs, to_ns(start_s + length_s + 0.6) // STEP_NS, None):
            for name in ("blank_1", "housing_1"):
                if seen.trusted and true.pose_of(name) is not None:
                    assert seen.pose_of(name) is not None, (start_s, name)
                    error_m = np.linalg.norm((seen.pose_of(name) - true.pose_of(name))[:3, 3])
                    assert error_m <= padding_m(seen, name) + 1e-6, (start_s, name)
