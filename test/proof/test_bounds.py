"""The bounds on which the proof rests, against the cell's own forward kinematics."""

import numpy as np
import pytest
from scipy.interpolate import BPoly

from cell_scene.geometry.kinematics import Joint, JointKind, Kinematics
from cell_scene.geometry.poses import invert, pose_from_xyz_rpy, transform_points
from cell_scene.geometry.shapes import Box
from cell_scene.proof.compile import ensure_compiled
from cell_scene.proof.curves import locate, timed_curve
from cell_scene.proof.hulls import table_of
from cell_scene.proof.library import Library
from cell_scene.proof.placing import PlacedVolumes
from cell_scene.proof.prover import NO_GAPS, Drive, Mechanism, ObstacleTree, Prover
from cell_scene.proof.tree import BoxTree

JOINTS = 5


def random_curve(rng, columns, points=4):
    """With the same curve from SciPy, whose parameter counts the points."""
    positions, velocities, accelerations = rng.normal(size=(3, points, columns)) * 0.6
    orders = rng.integers(3, size=points).astype(np.int32)
    curve = timed_curve(positions, np.arange(float(points)), velocities, accelerations, orders)

    def at(point):
        first = min(int(point), points - 2)
        ends = np.array([positions, velocities, accelerations])[: min(orders[first : first + 2]) + 1, first : first + 2]
        return BPoly.from_derivatives([first, first + 1], ends.swapaxes(0, 1))(point)

    return curve, at


@pytest.mark.parametrize("seed", range(5))
def test_a_curve_of_mixed_degree_is_scipy_s(seed):
    curve, at = random_curve(np.random.default_rng(seed), 3, points=8)
    positions = np.empty(3)
    for place in np.linspace(0, curve.places[-1], 40):
        point = locate(curve, place, positions)
        assert positions == pytest.approx(at(point), abs=1e-12)


@pytest.mark.parametrize("seed", range(12))
def test_the_least_distance_of_two_specks_on_a_tree_is_that_of_dense_samples(seed):
    """They ride on any frames, so this covers joints on the way down to a body, and on another branch."""
    rng = np.random.default_rng(seed)
    joints = []
    for number in range(JOINTS):
        axis = rng.normal(size=3)
        kind = JointKind.PRISMATIC if rng.random() < 0.3 else JointKind.REVOLUTE
        parent = f"link{rng.integers(number)}" if number else None
        origin = pose_from_xyz_rpy(rng.normal(size=3) * 0.4, rng.normal(size=3))
        joints.append(Joint(f"q{number}", kind, parent, f"link{number}", origin, tuple(axis / np.linalg.norm(axis))))
    kinematics = Kinematics(joints)
    chain = kinematics.chain_of(kinematics.column, np.zeros(JOINTS))
    frames = rng.choice(JOINTS + 1, 2, replace=False)
    poses = np.array([pose_from_xyz_rpy(rng.normal(size=3) * 0.3) for _ in frames])
    library = Library()
    speck = library.volume("speck", [Box((1e-6,) * 3)])
    drive = Drive(np.arange(JOINTS), np.ones(JOINTS), np.zeros(JOINTS))
    bodies = PlacedVolumes([speck, speck], poses, np.zeros(2), np.zeros(2))
    mechanism = Mechanism(bodies, frames, np.array([[0, 1]]), chain, drive)
    curve, at = random_curve(rng, JOINTS)

    (found,) = Prover(library, mechanism, ObstacleTree.empty(0), np.zeros(0, bool)).nearest(
        curve, np.array([[0, np.inf]]), NO_GAPS, 10**6
    )
    world_from_body = chain.frames(np.array([at(point) for point in np.linspace(0, 3, 300)]))[frames] @ poses[:, None]
    apart = transform_points(invert(world_from_body[1]) @ world_from_body[0], np.zeros((1, 3)))
    sampled_m = np.linalg.norm(apart, axis=-1).min()
    assert sampled_m - 5e-3 < found.distance_m <= sampled_m + 1e-4


@pytest.mark.parametrize("flat", [False, True])
def test_the_table_of_a_hull_lists_the_farthest_point_for_every_direction(flat):
    ensure_compiled()
    rng = np.random.default_rng(0)
    points = np.round(rng.normal(size=(300, 3)), 1) * (1, 1, not flat)
    table, side = table_of(points)
    for face, row, column in np.ndindex(6, side, side):
        across, up = (np.array([column, row]) + rng.choice([0, 1, rng.random()], 2)) * 2 / side - 1
        direction = np.roll([1 - 2 * (face % 2), across, up], face // 2)
        cell = (face * side + row) * side + column
        listed = table[table[cell] : table[cell + 1]]
        assert (points[listed] @ direction).max() == pytest.approx((points @ direction).max(), abs=1e-12)


def test_a_tree_is_fitted_to_boxes_that_move_and_built_anew_only_once_it_is_loose():
    rng = np.random.default_rng(0)
    corners = rng.uniform(size=(200, 3))
    boxes = np.hstack([corners, corners + 0.01])
    tree = BoxTree(boxes)
    boxes[7] += 0.5
    fitted = BoxTree(boxes, tree)
    assert (fitted.branches["item"] == tree.branches["item"]).all()
    assert fitted.branches[0]["high"].tolist() == tuple(boxes[:, 3:].max(axis=0))
    assert tree.branches[0]["high"].tolist() == tuple((corners + 0.01).max(axis=0))
    assert (BoxTree(rng.permutation(boxes), fitted).branches["item"] != tree.branches["item"]).any()
