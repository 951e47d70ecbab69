import numpy as np
import pytest
from support.worlds import ARM_JOINTS, IN_NEST, SLIDES, TURNS, Draft, X, Y, Z, add_arm, box, workcell

from cell_scene.errors import CellSceneError
from cell_scene.geometry.poses import pose_from_xyz_rpy as at
from cell_scene.planners.checks import Checker
from cell_scene.planners.tesseract.planning import NoPlan, PlanOptions, plan_to_joints, plan_to_pose
from cell_scene.scene.offline import OfflineScene
from cell_scene.scene.provider import CellProvider

PALM_IN_NEST = at((0.4, 0, 0.4), (0, np.pi, 0))
BESIDE_NEST = dict(zip(ARM_JOINTS, np.add(IN_NEST, [0.7, 0, 0, 0, 0, 0]), strict=True))


def verdict(snapshot, joints, path):
    return Checker(snapshot.cell).check_trajectory(snapshot, joints, path).verdict


@pytest.mark.parametrize("smooth", [False, True], ids=["ompl", "trajopt"])
def test_plans_into_the_open_nest_and_is_refused_once_it_clamps(smooth):
    scene, options = OfflineScene(workcell()), PlanOptions(smooth=smooth, time_s=20)
    start = {"arm__joint1": 1.0, "arm__joint2": 0.5}
    path = plan_to_pose(scene.snapshot, "arm", "hand__palm", PALM_IN_NEST, start, options)
    assert len(path) > 2
    assert path[0, :2].tolist() == [1.0, 0.5]
    assert path[-1] == pytest.approx(IN_NEST, abs=1e-3)
    for snapshot in (scene.begin("nest", "clamp"), scene.complete("nest", "clamp")):
        assert verdict(snapshot, ARM_JOINTS, path) == "blocked"
        with pytest.raises(NoPlan, match="at the goal: hand__left with nest__left") as refusal:
            plan_to_pose(snapshot, "arm", "hand__palm", PALM_IN_NEST, start, options)
        assert len(refusal.value.contacts) == 2


def gantry_cell():
    """A 40 mm cube on three slides, and a gate that closes across its way."""
    draft = Draft()
    draft.kinds["g"] = "robot"
    draft.link("g__base", None, at())
    for parent, name, axis in (("base", "x", X), ("x", "y", Y), ("y", "z", Z)):
        draft.link(
            f"g__{name}", f"g__{parent}", at(), kind=SLIDES, axis=axis, limits=(-0.3, 0.3), joint=f"g__{name}_axis"
        )
    draft.shapes["g__z"] = (box((0.04, 0.04, 0.04)),)
    draft.link("gate__leaf", None, at((0, 0.15, 0)), box((0.01, 0.2, 0.2)), kind=SLIDES, axis=Y, limits=(-0.15, 0))
    draft.verb("gate", "close", {"gate__leaf_joint": -0.15})
    draft.initial["g__x_axis"] = -0.2
    return draft.cell()


@pytest.mark.parametrize("smooth", [False, True], ids=["ompl", "trajopt"])
def test_goes_straight_while_the_way_is_open_and_around_once_it_closes(smooth):
    scene, joints = OfflineScene(gantry_cell()), ("g__x_axis", "g__y_axis", "g__z_axis")
    straight = plan_to_pose(scene.snapshot, "g", "g__z", at((0.2, 0, 0)))
    assert straight == pytest.approx(np.array([[-0.2, 0, 0], [0.2, 0, 0]]), abs=1e-5)
    closing = scene.begin("gate", "close")
    around = plan_to_joints(closing, "g", {"g__x_axis": 0.2}, options=PlanOptions(smooth=smooth, time_s=20))
    assert around[-1].tolist() == [0.2, 0, 0]
    assert (verdict(closing, joints, straight), verdict(closing, joints, around)) == ("blocked", "clear")


@pytest.mark.slow
def test_a_search_goes_on_while_its_paths_cut_a_corner_and_time_is_left():
    """About one search in 250 needs more than four tries."""
    closing = OfflineScene(gantry_cell()).begin("gate", "close")
    for _ in range(400):
        around = plan_to_joints(closing, "g", {"g__x_axis": 0.2}, options=PlanOptions(time_s=60))
        assert around[-1].tolist() == [0.2, 0, 0]


def test_a_short_move_can_be_smoothed():
    path = plan_to_joints(
        OfflineScene(workcell()).snapshot, "arm", {"arm__joint1": 0.01}, options=PlanOptions(smooth=True)
    )
    assert path[[0, -1], 0].tolist() == [0.0, 0.01]


def test_a_wall_across_the_whole_way_gives_a_refusal():
    draft = Draft()
    add_arm(draft)
    draft.joints[2:] = []
    draft.shapes = {"arm__link1": (box((0.5, 0.02, 0.02), (0.25, 0, 0)),)}
    draft.object("wall", at((0.3, 0.3, 0.1)), box((0.05, 0.05, 0.5)), dynamic=False)
    with pytest.raises(NoPlan, match="No way for arm"):
        plan_to_joints(
            OfflineScene(draft.cell()).snapshot, "arm", {"arm__joint1": 2.0}, options=PlanOptions(time_s=0.2)
        )


def test_a_joint_with_more_than_a_turn_takes_the_nearest_solution():
    draft = Draft()
    draft.kinds["r"] = "robot"
    draft.link("r__base", None, at())
    draft.link("r__arm", "r__base", at(), box((0.1, 0.1, 0.1)), kind=TURNS, axis=Z, limits=(-7, 7), joint="r__turn")
    path = plan_to_pose(OfflineScene(draft.cell()).snapshot, "r", "r__arm", at(rpy_rad=(0, 0, -1)), {"r__turn": 5.0})
    assert path[:, 0] == pytest.approx([5.0, 2 * np.pi - 1], abs=1e-4)


@pytest.mark.parametrize(
    ("link", "pose", "text"),
    [
        ("hand__palm", at((3, 0, 0)), "cannot reach"),
        ("hand__palm", at() * np.nan, "finite"),
        ("nest__left", at(), "not at the end of a chain"),
        ("typo", at(), "not at the end of a chain"),
    ],
)
def test_goals_that_make_no_sense_are_refused(link, pose, text):
    with pytest.raises(CellSceneError, match=text):
        plan_to_pose(OfflineScene(workcell()).snapshot, "arm", link, pose)


def test_nothing_is_planned_in_an_untrusted_snapshot():
    with pytest.raises(NoPlan, match="untrusted"):
        plan_to_joints(CellProvider(workcell()).tick(0), "arm", BESIDE_NEST, BESIDE_NEST)
