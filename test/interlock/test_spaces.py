"""The boxes of a space hold every pose of the motion, and two spaces that meet are found to."""

import numpy as np
import pytest
from scipy.interpolate import BPoly
from scipy.optimize import linprog
from scipy.spatial.transform import Rotation

from cell_scene import OfflineScene, load_cell
from cell_scene.example import EXAMPLE_CELL
from cell_scene.geometry.poses import transform_points
from cell_scene.geometry.shapes import outline_of
from cell_scene.interlock.moved_boxes import MovedBoxes
from cell_scene.interlock.route import Goal, Router
from cell_scene.interlock.spaces import Space, meet
from cell_scene.model.interlock import GateSettings

JOINTS = [f"robot1__joint{number}" for number in range(1, 7)]


@pytest.fixture(scope="module")
def carrying():
    cell = load_cell(EXAMPLE_CELL)
    scene = OfflineScene(cell)
    scene.move(dict(zip(cell.plan[0].joints, cell.plan[0].path[-1].tolist(), strict=True)))
    return scene.run("gripper1", "grip")


def points_at(snapshot, boxes, values):
    cell = snapshot.cell
    positions = snapshot.joint_positions.copy()
    positions[boxes.columns] = values
    poses = dict(zip(cell.kinematics.link_ids, cell.kinematics.forward(positions), strict=True))
    grip = snapshot.attachments["part"]
    poses["part"] = poses[grip.link] @ grip.link_from_object
    bodies = [name for name in (*boxes.links, "part") if name in cell.shapes]
    return np.vstack([transform_points(poses[name], outline_of(cell.shapes[name])) for name in bodies])


def holds(space, points, progress=0):
    rows = space.until >= progress
    local = np.einsum("pni,nij->pnj", points[:, None] - space.centres[rows], space.axes[rows])
    return (np.abs(local) <= space.half_m[rows] + 1e-9).all(axis=2).any(axis=1).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_paths_space_holds_the_robot_and_its_part_from_its_progress_on(carrying, seed):
    rng = np.random.default_rng(seed)
    boxes = MovedBoxes(carrying.cell, JOINTS)
    boxes.follow(carrying)
    rows = rng.uniform(-1, 1, (4, 6))
    space = boxes.along(carrying, rows, 0.0)
    for place in rng.uniform(0, 3, 12):
        points = points_at(carrying, boxes, [np.interp(place, range(4), values) for values in rows.T])
        assert holds(space, points, int(place))
        assert holds(boxes.anywhere(carrying), points)


def test_a_sweeps_space_holds_every_position_in_its_ranges(carrying):
    rng = np.random.default_rng(0)
    boxes = MovedBoxes(carrying.cell, JOINTS)
    boxes.follow(carrying)
    ranges = carrying.joint_ranges.copy()
    ranges[boxes.columns[:3]] += (-0.4, 0.3)
    space = boxes.within(carrying, ranges)
    assert all(holds(space, points_at(carrying, boxes, rng.uniform(*ranges[boxes.columns].T))) for _ in range(12))


def test_boxes_that_share_a_point_meet_and_most_others_do_not():
    rng = np.random.default_rng(0)
    answers = []
    for _ in range(150):
        poses = np.tile(np.eye(4), (2, 1, 1))
        poses[:, :3, :3] = Rotation.random(2, rng).as_matrix()
        poses[:, :3, 3] = rng.uniform(-0.5, 0.5, (2, 3))
        halves = rng.uniform(0.01, 0.5, (2, 3))
        normals = np.vstack([sign * pose[:3, :3].T for pose in poses for sign in (1, -1)])
        bounds = (normals * np.repeat(poses[:, :3, 3], 6, axis=0)).sum(axis=1) + np.tile(halves, 2).ravel()
        share_a_point = linprog(np.zeros(3), normals, bounds, bounds=(None, None)).success
        answers.append((share_a_point, meet(Space(poses[:1], halves[:1]), 0, Space(poses[1:], halves[1:]))))
    assert (True, False) not in answers
    assert answers.count((False, True)) < answers.count((False, False)) / 4


@pytest.mark.parametrize("degree", [1, 3, 5])
def test_a_robot_on_the_controllers_curve_is_in_the_middle_of_its_tube(carrying, degree):
    rng = np.random.default_rng(degree)
    router = Router(carrying.cell, GateSettings("gate", "robot1", "controller"))
    router.follow(carrying)
    knots = rng.uniform(-0.3, 0.3, (4, (degree + 1) // 2, 6))
    knots[0, 1:] = 0
    route = router.plan(Goal(JOINTS, knots[1:, 0], [1, 2, 3], *knots[1:, 1:].swapaxes(0, 1)), knots[0, 0].tolist())
    curve = BPoly.from_derivatives([0, 1, 2, 3], knots)
    rows = np.reshape(route.path, (-1, 6))
    progress = 0
    for time_s in np.linspace(0, 3, 200):
        progress, off_m = route.locate(curve(time_s), progress)
        assert off_m <= router.tube_m
        assert route.remaining_s(progress) >= 3 - time_s - 1e-9
    assert router.distance_m(rows[progress + 1], rows[-1]) <= 2 * router.tube_m
    assert route.locate(curve(3) + 0.01, progress)[1] > router.tube_m
