import numpy as np
import pytest
from support.worlds import ARM_JOINTS, SLIDES, TURNS, Draft, X, Y, Z, add_arm, add_gripper, add_nest, box, workcell

from cell_scene.geometry.poses import pose_from_xyz_rpy as at
from cell_scene.planners.checks import Checker, CheckRefused, Verdict
from cell_scene.scene.offline import OfflineScene
from cell_scene.scene.provider import CellProvider

IN_NEST = dict(zip(ARM_JOINTS, [0, 0.0355, 1.8213, 0, 1.2848, 0], strict=True))


def stroke(cell, instance, capability, snapshot=None):
    return Checker(cell).check_stroke(snapshot or OfflineScene(cell).snapshot, instance, capability)


def pairs(result):
    return {(contact.a, contact.b) for contact in result.contacts}


def test_a_clamp_may_not_close_on_the_robot():
    scene = OfflineScene(workcell())
    checker = Checker(scene.cell)
    assert checker.check_stroke(scene.snapshot, "nest", "clamp").verdict is Verdict.CLEAR
    result = checker.check_stroke(scene.move(IN_NEST), "nest", "clamp")
    assert pairs(result) == {("nest__left", "hand__left"), ("nest__right", "hand__right")}
    assert result.contacts[0].fraction == pytest.approx(4 / 6, abs=0.05)
    assert checker.check_stroke(scene.run("hand", "close"), "nest", "clamp").verdict is Verdict.CLEAR


def test_a_gripper_may_not_open_into_the_jaws():
    scene = OfflineScene(workcell())
    scene.run("hand", "close")
    scene.move(IN_NEST)
    assert stroke(scene.cell, "hand", "open", scene.snapshot).verdict is Verdict.CLEAR
    assert ("hand__left", "nest__left") in pairs(stroke(scene.cell, "hand", "open", scene.run("nest", "clamp")))


def test_a_stroke_that_a_stale_robot_could_reach_is_unknown():
    draft = Draft()
    draft.kinds["arm"] = "robot"
    add_nest(draft)
    draft.link("arm__base", None, at((0, 0, 0.29)))
    draft.link("arm__ram", "arm__base", at(), box((0.04, 0.04, 0.02)), kind=SLIDES, axis=X, limits=(0, 0.5))
    draft.link("hand__finger", "arm__ram", at((0, 0, 0.1)), box((0.01,) * 3), kind=SLIDES, axis=Y, limits=(0, 0.01))
    draft.verb("hand", "close", {"hand__finger_joint": 0.01})
    cell = draft.cell()
    snapshot = CellProvider(cell).tick(0)
    for result in (stroke(cell, "nest", "clamp", snapshot), stroke(cell, "hand", "close", snapshot)):
        assert (result.verdict, result.reasons[0].code) == (Verdict.UNKNOWN, "SCENE_ROBOT_STALE")


def shuttle(second_to):
    """Two blocks 30 mm apart, flush on a deck, which one capability slides the same way."""
    draft = Draft()
    draft.link("table__deck", None, at(), box((1, 1, 0.1), (0, 0, -0.05)))
    draft.link("feed__base", None, at())
    for name, x in (("first", 0), ("second", 0.05)):
        draft.link(f"feed__{name}", "feed__base", at((x, 0, 0.01)), box((0.02,) * 3), kind=SLIDES, limits=(0, 0.2))
    draft.verb("feed", "push", {"feed__first_joint": 0.2, "feed__second_joint": second_to})
    return draft.cell(margin_m=0.005)


def test_jaws_that_move_together_meet_only_if_they_really_do():
    for cell in (shuttle(0.2), shuttle(0.17)):
        assert stroke(cell, "feed", "push").verdict is Verdict.CLEAR
        assert stroke(cell, "feed", "push", CellProvider(cell).tick(0)).verdict is Verdict.CLEAR
        assert Checker(cell).check_state(OfflineScene(cell).begin("feed", "push")).verdict is Verdict.CLEAR
    assert [each.pair for each in stroke(shuttle(0.16), "feed", "push").contacts] == [{"feed__first", "feed__second"}]


def door(post_xyz):
    draft = Draft()
    draft.link("table__deck", None, at(), box((2, 2, 0.1), (0, 0, -0.05)))
    draft.link("gate__hinge", None, at())
    leaf = box((0.6, 0.02, 0.5), (0.3, 0, 0.25))
    draft.link("gate__leaf", "gate__hinge", at(), leaf, kind=TURNS, axis=Z, limits=(0, np.pi / 2))
    draft.verb("gate", "open", {"gate__leaf_joint": np.pi / 2})
    draft.verb("gate", "shut", {"gate__leaf_joint": 0.0})
    draft.link("post__origin", None, at(post_xyz), box((0.002, 0.002, 0.1)))
    return draft.cell()


def test_a_door_meets_what_stands_in_mid_swing_but_not_the_deck_or_its_bounding_box():
    assert pairs(stroke(door((0.42, 0.42, 0.2)), "gate", "open")) == {("gate__leaf", "post__origin")}
    assert stroke(door((0.428, 0.428, 0.2)), "gate", "open").verdict is Verdict.CLEAR


def test_a_stroke_from_an_unknown_start_covers_the_whole_range():
    near, far = door((0.42, 0.42, 0.2)), door((0.428, 0.428, 0.2))
    assert stroke(near, "gate", "shut").verdict is Verdict.CLEAR
    assert pairs(stroke(near, "gate", "shut", CellProvider(near).tick(0))) == {("gate__leaf", "post__origin")}
    assert stroke(far, "gate", "shut", CellProvider(far).tick(0)).verdict is Verdict.CLEAR


def test_chained_joints_may_run_in_any_order():
    draft = Draft()
    draft.link("xy__base", None, at())
    draft.link("xy__x", "xy__base", at(), kind=SLIDES, axis=X, limits=(0, 0.2))
    draft.link("xy__y", "xy__x", at(), box((0.02,) * 3), kind=SLIDES, axis=Y, limits=(0, 0.2))
    draft.verb("xy", "go", {"xy__x_joint": 0.2, "xy__y_joint": 0.2})
    draft.object("corner", at((0.2, 0, 0)), box((0.02,) * 3), dynamic=False)
    assert pairs(stroke(draft.cell(), "xy", "go")) == {("xy__y", "corner")}


def test_jaws_may_close_only_on_what_the_capability_touches():
    draft = Draft()
    add_nest(draft)
    draft.object("part", at((0.4, 0, 0.29)), box((0.04, 0.04, 0.04)))
    assert ("nest__left", "part") in pairs(stroke(draft.cell(), "nest", "clamp"))
    draft.verb("nest", "clamp", draft.capabilities["nest"]["clamp"].targets, touches=("part",))
    assert stroke(draft.cell(), "nest", "clamp").verdict is Verdict.CLEAR


def test_a_measured_robot_s_stray_does_not_set_its_fingers_against_their_own_palm():
    draft = Draft()
    add_arm(draft)
    add_gripper(draft)
    draft.link("camera__body", "hand__palm", at((0.021, 0, 0.09)), box((0.02, 0.04, 0.04)))
    cell = draft.cell(margin_m=0.005)
    provider = CellProvider(cell)
    provider.observe_joints(range(6), cell.initial_positions[:6], 0)
    assert provider.tick(0).joint_stray.any()
    assert stroke(cell, "hand", "close", provider.tick(0)).verdict is Verdict.CLEAR


def test_a_capability_that_moves_nothing_is_clear():
    draft = Draft()
    add_nest(draft)
    draft.verb("nest", "blow", {})
    assert stroke(draft.cell(), "nest", "blow").verdict is Verdict.CLEAR


@pytest.mark.parametrize(
    ("instance", "capability", "hint"), [("nets", "clamp", "'nest'"), ("nest", "clmap", "'clamp'")]
)
def test_unknown_names_are_refused(instance, capability, hint):
    with pytest.raises(CheckRefused, match=f"Did you mean {hint}"):
        stroke(workcell(), instance, capability)
