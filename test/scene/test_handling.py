"""Ways in which a handled part could end up outside what the planner holds."""

from dataclasses import replace

import numpy as np
import pytest
from support.cells import copy_example, edit
from support.gripper_cell import AT_NEST, AT_PALLET, CELL, HOME, ON_PALLET, Live, padding_m, why

from cell_scene.actuation.packml import State
from cell_scene.cell.load import load_cell
from cell_scene.geometry.poses import pose_from_xyz_rpy
from cell_scene.model.cell import Condition
from cell_scene.planners.checks import Checker
from cell_scene.scene.moved_parts_file import MovedPartsFile

LIFTED = AT_PALLET + 0.3 * (CELL.plan[0].path[-2] - AT_PALLET)
JAW_AND_PART = frozenset(("nest1__jaw_left", "part"))


@pytest.fixture(scope="module")
def unwatched(tmp_path_factory):
    path = copy_example(tmp_path_factory.mktemp("cell"))
    return load_cell(edit(path, "nominal_pose: {xyz_mm: [450, 250, 60]}", "pose: {xyz_mm: [450, 250, 60]}"))


def holding(cell=CELL):
    live = Live(cell)
    live.run("release")
    live.step(AT_PALLET, None if cell.objects["part"].pose is not None else ON_PALLET)
    assert live.run("grip").trusted
    return live


def with_verbs(**changes):
    gripper = CELL.instances["gripper1"]
    verbs = {
        name: replace(gripper.capabilities[name.split("_")[0]], name=name, **keys) for name, keys in changes.items()
    }
    return replace(CELL, instances={**CELL.instances, "gripper1": replace(gripper, capabilities=verbs)})


def lift_m(before, after):
    return np.linalg.norm((after.pose_of("gripper1") - before.pose_of("gripper1"))[:3, 3])


def test_a_part_lifted_before_the_grip_reports_complete_is_padded_for_the_lift(unwatched):
    live = Live(unwatched)
    live.run("release")
    before = live.step(AT_PALLET)
    live.say(State.EXECUTE, "grip")
    lifted = live.step(LIFTED)
    assert padding_m(lifted) >= lift_m(before, lifted) > 0.005
    assert padding_m(live.say(State.COMPLETE, "grip")) == pytest.approx(padding_m(lifted), abs=1e-6)
    assert padding_m(live.run("release")) == pytest.approx(padding_m(lifted), abs=1e-6)


def test_a_part_let_go_before_the_release_reports_complete_is_padded_until_it_has_landed():
    live = holding()
    before = live.say(State.EXECUTE, "release")
    lifted = live.step(LIFTED)
    assert padding_m(lifted) >= lift_m(before, lifted) > 0.005
    released = live.say(State.COMPLETE, "release")
    off_m = np.linalg.norm((released.pose_of("part") - ON_PALLET)[:3, 3])
    assert off_m + 0.002 <= padding_m(released) < 0.004


@pytest.mark.parametrize("capability", ["grip", "release"])
def test_a_hand_may_not_leave_until_its_stroke_is_reported_complete(capability):
    live = holding()
    if capability == "grip":
        live.run("release")
    checker = Checker(CELL)
    lift = CELL.plan[0].joints, [AT_PALLET, LIFTED]
    assert why(checker.check_trajectory(live.say(State.EXECUTE, capability), *lift)) == ["SCENE_HOLD_CHANGING"]
    assert checker.check_trajectory(live.say(State.COMPLETE, capability), *lift).verdict == "clear"


def test_encoder_noise_during_a_grip_adds_no_padding(unwatched):
    live, noise = Live(unwatched), np.random.default_rng(0).normal(0, 5e-5, (50, 6))
    before = live.step(AT_PALLET)
    live.say(State.EXECUTE, "grip")
    for each in noise:
        live.step(AT_PALLET + each, seconds=0.01)
    assert padding_m(live.say(State.COMPLETE, "grip")) == pytest.approx(padding_m(before), abs=1e-6)


@pytest.mark.parametrize("moves", [False, True])
def test_a_release_that_was_not_seen_leaves_the_part_lost_if_the_hand_has_moved(unwatched, moves):
    live = holding(unwatched)
    live.provider.source_lost("gripper1")
    live.step()
    live.step(HOME if moves else None)
    assert why(live.say(State.COMPLETE, "release")) == ["SCENE_STALE"] * moves
    live.provider.set_presence("part", True)
    assert live.step().trusted
    np.testing.assert_allclose(live.step().pose_of("part"), ON_PALLET, atol=1e-6)


def test_a_part_that_slips_in_a_still_gripper_is_covered():
    live = holding()
    assert padding_m(live.step(part=pose_from_xyz_rpy((1e-5, 0, 0)) @ ON_PALLET)) < 0.0025
    slipped = live.step(part=pose_from_xyz_rpy((0, 0, -0.02)) @ ON_PALLET)
    assert slipped.trusted
    assert padding_m(slipped) >= 0.02


def test_a_part_dropped_just_before_the_arm_stopped_is_noticed():
    live = holding()
    live.step(AT_NEST)
    for _ in range(10):
        snapshot = live.step(part=ON_PALLET)
    assert why(snapshot) == ["SCENE_ATTACHED_ELSEWHERE"]


@pytest.mark.parametrize("leaves", ["carried", "absent"])
def test_closed_jaws_are_exempt_no_more_once_the_part_has_left(leaves):
    live = holding()
    live.step(AT_NEST)
    live.run("clamp", "nest1")
    assert JAW_AND_PART in live.step().engaged
    if leaves == "absent":
        live.provider.set_presence("part", False)
    live.step(HOME)
    assert JAW_AND_PART not in live.step(AT_NEST).engaged


def test_fingers_no_longer_hold_a_detached_part():
    live = holding()
    live.provider.detach("part")
    assert not live.step(part=ON_PALLET).engaged
    assert live.step(HOME, ON_PALLET).trusted


def test_each_hand_of_a_dual_gripper_releases_and_vouches_for_itself_alone():
    other = {"targets": {}, "settles_within": {}, "attach_link": "gripper1__finger_right"}
    live = Live(with_verbs(grip={}, release={}, grip_b=other, release_b=other))
    live.step(AT_PALLET, ON_PALLET)
    assert why(live.run("release")) == ["SCENE_ATTACHMENT_UNKNOWN"]
    assert live.run("release_b").trusted
    live.run("grip")
    assert "part" in live.run("release_b").attachments
    assert not live.run("release").attachments


def test_a_grip_that_only_its_signal_shows_ends_trust():
    closed = Condition("gripper1", "closed", "==", True)
    live = Live(with_verbs(grip={"postconditions": (closed,)}, release={"postconditions": ()}))
    live.step(AT_PALLET, ON_PALLET)
    live.run("release")
    assert live.say(State.IDLE, signals={"closed": False}).trusted
    assert why(live.say(State.IDLE, signals={"closed": True})) == ["SCENE_ATTACHMENT_UNKNOWN"]


def test_a_part_that_no_source_will_tell_of_is_lost_and_not_forgotten_in_a_restart(unwatched, tmp_path):
    def restarted():
        live = Live(unwatched)
        live.provider.lose_objects(MovedPartsFile(unwatched, tmp_path / "cell.txt").read())
        live.step()
        return live, live.run("release")

    assert restarted()[1].trusted
    live, moved_parts = holding(unwatched), MovedPartsFile(unwatched, tmp_path / "cell.txt")
    live.step(AT_NEST)
    moved_parts.follow(live.run("release"))
    live, snapshot = restarted()
    assert why(snapshot) == ["SCENE_STALE"]
    moved_parts = MovedPartsFile(unwatched, tmp_path / "cell.txt")
    moved_parts.follow(snapshot)
    assert not restarted()[1].trusted
    live.provider.set_presence("part", True)
    moved_parts.follow(live.step())
    assert restarted()[1].trusted
    assert not list(tmp_path.iterdir())


def test_of_a_watched_part_only_an_attachment_that_no_capability_explains_is_kept(tmp_path):
    live, moved_parts = holding(), MovedPartsFile(CELL, tmp_path / "cell.txt")
    moved_parts.follow(live.step())
    assert moved_parts.read() == []
    live.provider.attach("part", "robot1__tool0")
    moved_parts.follow(live.step())
    assert moved_parts.read() == ["part"]


@pytest.mark.parametrize(("z", "trusted"), [(0.0, True), (2.0, False)])
def test_a_part_on_a_link_in_a_range_may_be_seen_anywhere_in_that_range(z, trusted):
    live = holding()
    live.step(AT_NEST)
    for _ in range(12):  # The first joint goes stale, so it has its whole travel.
        live.now_ns += 100_000_000
        live.provider.observe_joints(CELL.columns_of("robot1")[1:], AT_PALLET[1:], live.now_ns)
        live.provider.tick(live.now_ns)
    seen = np.array([CELL.objects["pallet"].nominal_pose, pose_from_xyz_rpy((0, 0, z)) @ ON_PALLET])
    live.provider.observe_poses([0, 1], seen, live.now_ns, now_ns=live.now_ns)
    assert live.provider.tick(live.now_ns).trusted == trusted
