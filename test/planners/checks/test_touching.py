"""What merely touches is no contact, and what presses in is one."""

import numpy as np
import pytest
from manifold3d import Manifold
from support.path_oracle import CHANNEL
from support.real_arms import lone_arm
from support.worlds import SLIDES, TURNS, Draft, X, Z, box

from cell_scene.geometry.poses import pose_from_xyz_rpy as at
from cell_scene.geometry.shapes import Cylinder, Sphere
from cell_scene.geometry.solids import mesh_of
from cell_scene.planners.checks import Checker, Verdict
from cell_scene.scene.offline import OfflineScene

STANDING = {
    "box": box((0.04, 0.04, 0.04), (0, 0, 0.02)),
    "cylinder": Cylinder(0.02, 0.04, body_from_shape=at((0, 0, 0.02))),
    "roller": Cylinder(0.02, 0.04, body_from_shape=at((0, 0, 0.02), (np.pi / 2, 0, 0))),
    "ball": Sphere(0.02, body_from_shape=at((0, 0, 0.02))),
    "cone": mesh_of(Manifold.cylinder(0.04, 0.02, 0.005, 24)),
}
GROUNDS = {
    "deck": (box((2, 2, 0.05), (0, 0, -0.025)),),
    "disc": (Cylinder(0.3, 0.05, body_from_shape=at((0, 0, -0.025))),),
    "pocket": (type(CHANNEL)(CHANNEL.vertices_m, CHANNEL.faces, body_from_shape=at((0, 0, 0.07))),),
    "slanted mesh": (mesh_of(Manifold.cylinder(0.05, 0.2, 0.5, 7).translate((0, 0, -0.05)).rotate((20, 30, 0))),),
}
SLANT = at(rpy_rad=np.radians((20, 30, 0)))


def state(draft, **options):
    cell = draft.cell(**options)
    return Checker(cell).check_state(OfflineScene(cell).snapshot)


def handler(ground, part, start_m=0.0, **options):
    """A robot that holds a part where it rests on the ground, and can slide, lift and spin it."""
    draft, frame = Draft(), at((0.3, -0.2, 0.7), (0.3, -0.2, 1.0))
    draft.kinds["bot"] = "robot"
    draft.link("table__top", None, frame, *GROUNDS[ground])
    draft.link("bot__base", None, frame @ SLANT if ground == "slanted mesh" else frame)
    draft.link("bot__x", "bot__base", at(), kind=SLIDES, axis=X, limits=(-1, 1), joint="bot__x")
    draft.link("bot__z", "bot__x", at(), kind=SLIDES, axis=Z, limits=(-1, 1), joint="bot__z")
    draft.link("bot__spin", "bot__z", at(), kind=TURNS, axis=Z, limits=(-4, 4), joint="bot__spin")
    draft.object("part", at(), STANDING[part], **options)
    draft.resting.add(frozenset(("part", "table__top")))
    scene = OfflineScene(draft.cell(margin_m=0.003))
    scene.attach("part", "bot__spin", at((0, 0, start_m)))
    checker = Checker(scene.cell)
    return lambda *waypoints: checker.check_trajectory(scene.snapshot, ["x", "z", "spin"], waypoints, "bot").verdict


@pytest.mark.parametrize("part", STANDING)
@pytest.mark.parametrize("ground", GROUNDS)
def test_a_part_may_be_lifted_slid_and_set_down_but_not_pressed_in(ground, part):
    check = handler(ground, part)
    assert check((0, 0, 0), (0, 0.05, 0), (0.05, 0.05, 1), (0.05, 0, 1), (-0.05, 0, -2)) is Verdict.CLEAR
    assert check((0, 0.05, 0), (0, -0.0015, 0), (0, 0.05, 0)) is Verdict.BLOCKED


def test_a_part_seen_within_its_pose_error_of_the_surface_may_be_lifted_but_not_pressed_beyond_that():
    check = handler("deck", "box", -0.0015, pose_error_m=0.002)
    assert check((0, 0, 0), (0, 0.05, 0)) is Verdict.CLEAR
    assert check((0, 0, 0), (0, -0.0008, 0)) is Verdict.BLOCKED
    assert handler("deck", "box", -0.0025, pose_error_m=0.002)((0, 0, 0), (0, 0.05, 0)) is Verdict.BLOCKED


@pytest.mark.parametrize("part", STANDING)
@pytest.mark.parametrize("ground", ["deck", "disc", "pocket"])
def test_modules_may_stand_on_each_other_but_not_in_each_other(ground, part):
    for height_m, verdict in ((0.0, Verdict.CLEAR), (-0.0006, Verdict.BLOCKED)):
        draft = Draft()
        draft.link("table__top", None, at(), *GROUNDS[ground])
        draft.link("module__body", None, at((0.03, 0.01, height_m), (0, 0, 0.4)), STANDING[part])
        assert state(draft, margin_m=0.01).verdict is verdict


def test_many_modules_stand_side_by_side():
    draft = Draft()
    for index in range(400):
        draft.link(f"m{index}__body", None, at((index % 20 * 0.04, index // 20 * 0.04, 0)), STANDING["box"])
    assert state(draft).verdict is Verdict.CLEAR
    draft.link("late__body", None, at((0.76, 0.76, 0.038)), STANDING["box"])
    assert [each.pair for each in state(draft).contacts] == [{"late__body", "m399__body"}]


def test_fingers_may_touch_only_where_their_travel_ends():
    for travel_m, verdict in ((0.0102, Verdict.CLEAR), (0.02, Verdict.BLOCKED)):
        draft = Draft()
        draft.kinds["bot"] = "robot"
        draft.link("bot__palm", None, at())
        draft.link("bot__thumb", "bot__palm", at((0.05, 0, 0)), STANDING["box"])
        draft.link("bot__finger", "bot__palm", at(), STANDING["box"], kind=SLIDES, axis=X, limits=(0, travel_m))
        scene = OfflineScene(draft.cell())
        closed = Checker(scene.cell).check_trajectory(scene.snapshot, ["bot__finger_joint"], [[0], [0.0102]])
        assert closed.verdict is verdict


PANDA_READY = {"panda_joint2": -0.785, "panda_joint4": -2.356, "panda_joint6": 1.571, "panda_joint7": 0.785}


@pytest.mark.parametrize(
    ("name", "start", "joint", "ends"),
    [
        ("panda", PANDA_READY, "panda_joint7", (-2.8, 2.8)),
        ("panda", PANDA_READY, "panda_finger_joint1", (0, 0.04)),
        ("abb_external_positioner", {}, "joint_5", (-2, 2)),
        ("robotiq_2f_85", {}, "finger_joint", (0, 0.8)),
        ("onrobot_2fg7", {}, None, None),
    ],
)
def test_real_robots_without_an_srdf_are_clear(tmp_path, name, start, joint, ends):
    cell = lone_arm(tmp_path, name, start)
    checker, snapshot = Checker(cell), OfflineScene(cell).snapshot
    joint = joint or checker.context.linkage.planned["arm"][0]
    ends = ends or cell.kinematics.travel[cell.kinematics.column[joint]]
    assert checker.check_state(snapshot).text == ""
    assert checker.check_trajectory(snapshot, [joint], np.reshape(ends, (2, 1)), "arm").text == ""


def test_links_that_meet_only_in_some_postures_are_not_excused(tmp_path):
    cell = lone_arm(tmp_path, "panda", PANDA_READY)
    result = Checker(cell).check_trajectory(OfflineScene(cell).snapshot, ["panda_joint6"], [[1.571], [0]], "arm")
    assert {"arm__panda_link7", "arm__panda_link5"} in [contact.pair for contact in result.contacts]
