"""Attaching, releasing and doubting, on the example cell."""

import numpy as np
import pytest
from support.cells import copy_example, edit
from support.gripper_cell import AT_NEST, AT_PALLET, CELL, HOME, ON_PALLET, Live, why

from cell_scene.actuation.packml import State
from cell_scene.cell.load import load_cell
from cell_scene.geometry.poses import pose_from_xyz_rpy
from cell_scene.scene.offline import OfflineScene
from cell_scene.scene.provider import CellProvider, CommandRefused


@pytest.fixture
def holding():
    live = Live()
    live.run("release")
    live.step(AT_PALLET, ON_PALLET)
    assert live.run("grip").trusted
    return live


def arm_at(positions):
    return dict(zip(CELL.plan[0].joints, positions, strict=True))


def test_a_carried_part_follows_the_gripper_never_ages_and_advances_no_revision(holding):
    before = holding.step()
    carried = holding.step(AT_NEST, seconds=5)
    assert (carried.trusted, carried.revision) == (True, before.revision)
    np.testing.assert_allclose(carried.pose_of("part")[:2, 3], (0.45, -0.2), atol=1e-5)


def test_a_released_part_keeps_its_pose_and_must_be_seen_again(holding):
    carried = holding.step(AT_NEST)
    released = holding.run("release")
    assert (released.trusted, released.attachments, released.engaged) == (True, {}, frozenset())
    np.testing.assert_allclose(released.pose_of("part"), carried.pose_of("part"), atol=1e-12)
    assert why(holding.step(HOME, seconds=1)) == ["SCENE_STALE"]


def test_a_sighting_makes_no_second_copy_but_shows_a_dropped_part(holding):
    assert holding.step(AT_NEST, ON_PALLET).trusted  # A camera is a little late.
    holding.step(seconds=1)
    holding.step(HOME, seconds=1)
    holding.step(AT_NEST, seconds=1)
    dropped = holding.step(part=ON_PALLET)
    assert why(dropped) == ["SCENE_ATTACHED_ELSEWHERE"]
    assert dropped.pose_of("part")[1, 3] == pytest.approx(-0.2, abs=1e-5)


def test_at_the_start_a_gripper_is_in_doubt_until_the_part_is_seen_away_from_it():
    live = Live()
    live.step(AT_PALLET, ON_PALLET)
    assert why(live.say(State.IDLE)) == ["SCENE_ATTACHMENT_UNKNOWN"]
    assert live.step(HOME, ON_PALLET).trusted


def test_a_hidden_part_does_not_show_that_a_hand_which_has_risen_is_empty():
    live = Live()
    live.step(AT_PALLET, ON_PALLET)
    assert live.run("release").trusted
    live.provider.source_lost("gripper1")
    over_the_part = CELL.plan[0].path[0]
    live.step(over_the_part)
    live.say(State.IDLE)
    assert {tuple(why(live.step())) for _ in range(10)} == {("SCENE_ATTACHMENT_UNKNOWN",)}
    assert live.step(part=ON_PALLET).trusted


def test_gripping_something_unknown_ends_trust_until_the_release():
    live = Live()
    live.step(HOME, ON_PALLET)
    live.run("grip")
    assert why(live.step(HOME, ON_PALLET)) == ["SCENE_ATTACHMENT_UNKNOWN"]
    assert live.run("release").trusted


def test_an_abort_puts_the_grip_in_doubt_until_it_is_confirmed(holding):
    aborted = holding.say(State.ABORTED)
    assert (why(aborted), list(aborted.attachments)) == (["SCENE_ATTACHMENT_UNKNOWN"], ["part"])
    holding.provider.confirm_state("gripper1", "grip")
    assert holding.step().trusted


def test_a_restarted_provider_recovers_the_attachment_in_doubt(holding):
    restarted = Live()
    restarted.provider.recover(holding.step())
    snapshot = restarted.step(AT_NEST)
    assert why(snapshot) == ["SCENE_ATTACHMENT_UNKNOWN"]
    np.testing.assert_allclose(snapshot.pose_of("part"), holding.step(AT_NEST).pose_of("part"), atol=1e-12)
    restarted.provider.confirm_state("gripper1", "grip")
    assert restarted.step().trusted


def test_attach_detach_and_remove_each_mean_one_thing():
    live = Live()
    live.run("release")
    live.step(AT_PALLET, ON_PALLET)
    live.provider.attach("block", "robot1__tool0")
    assert live.step(AT_NEST).attachments["part"].link == "robot1__tool0"
    live.provider.detach("part")
    assert live.step(HOME).pose_of("part")[1, 3] == pytest.approx(-0.2, abs=1e-5)
    live.provider.attach("part", "robot1__tool0", pose_from_xyz_rpy((0, 0, 0.1)))
    live.provider.set_presence("part", False)
    removed = live.step()
    assert (removed.trusted, removed.attachments, removed.pose_of("part")) == (True, {}, None)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (lambda provider: provider.attach("prat", "robot1__tool0"), "Did you mean 'part'"),
        (lambda provider: provider.attach("part", "pallet"), "not a module's link"),
        (lambda provider: provider.attach("part", "robot1__tool0"), "not known where robot1__tool0 is"),
        (lambda provider: provider.attach("part", "robot1__tool0", np.zeros((4, 4))), "not a finite, rigid"),
        (lambda provider: provider.attach("nest1__jaw_left", "robot1__tool0"), "fixed part of the cell"),
        (lambda provider: provider.detach("part"), "not attached"),
    ],
)
def test_a_refused_command_changes_nothing(command, cause):
    provider = CellProvider(CELL)
    before = provider.tick(0)
    with pytest.raises(CommandRefused, match=cause):
        command(provider)
    assert provider.tick(0) is before


def test_jaws_are_exempt_only_against_a_part_that_they_close_on():
    scene = OfflineScene(CELL)
    assert scene.run("nest1", "clamp").engaged == frozenset()
    scene.run("nest1", "unclamp")
    for arm, verb in ((AT_PALLET, "grip"), (AT_NEST, "release")):
        scene.move(arm_at(arm))
        scene.run("gripper1", verb)
    assert frozenset(("nest1__jaw_left", "part")) in scene.begin("nest1", "clamp").engaged
    scene.complete("nest1", "clamp")
    assert scene.begin("nest1", "unclamp").engaged
    assert scene.complete("nest1", "unclamp").engaged == frozenset()


def test_a_gripper_that_never_let_go_has_the_part_again_after_the_nest(tmp_path):
    path = edit(copy_example(tmp_path), "      touches: [part]\n", "      attaches: [part]\n")
    scene = OfflineScene(load_cell(edit(path, "    clamp:\n", "    unclamp: {releases: [part]}\n    clamp:\n")))
    scene.move(arm_at(AT_PALLET))
    gripper_link = scene.run("gripper1", "grip").attachments["part"].link
    scene.move(arm_at(AT_NEST))
    assert scene.run("nest1", "clamp").attachments["part"].link.startswith("nest1")
    assert scene.run("nest1", "unclamp").attachments["part"].link == gripper_link
