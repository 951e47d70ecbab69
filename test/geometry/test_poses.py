import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from cell_scene.geometry import poses


@pytest.fixture
def rows():
    rng = np.random.default_rng(1)
    half_turns = np.eye(4)
    quaternions = np.vstack([rng.normal(size=(200, 4)), half_turns])
    quaternions /= np.linalg.norm(quaternions, axis=1, keepdims=True)
    return np.hstack([rng.normal(size=(len(quaternions), 3)), quaternions])


def test_quaternions_give_scipys_rotations(rows):
    pose = poses.pose_from_xyz_xyzw(rows)
    np.testing.assert_allclose(pose[:, :3, :3], Rotation.from_quat(rows[:, 3:]).as_matrix(), atol=1e-14)
    np.testing.assert_array_equal(pose[:, :3, 3], rows[:, :3])


def test_quaternions_survive_a_round_trip(rows):
    back = poses.xyz_xyzw_from_pose(poses.pose_from_xyz_xyzw(rows))
    np.testing.assert_allclose(np.abs((back[:, 3:] * rows[:, 3:]).sum(axis=1)), 1.0, atol=1e-14)
    assert (back[:, 6] >= 0).all()


def test_roll_pitch_yaw_turn_about_fixed_axes():
    rpy = (0.3, -1.1, 2.0)
    expected = Rotation.from_euler("xyz", rpy).as_matrix()
    np.testing.assert_allclose(poses.pose_from_xyz_rpy((1, 2, 3), rpy)[:3, :3], expected, atol=1e-14)


def test_a_pose_times_its_inverse_is_the_identity(rows):
    pose = poses.pose_from_xyz_xyzw(rows)
    np.testing.assert_allclose(pose @ poses.invert(pose), np.broadcast_to(np.eye(4), pose.shape), atol=1e-14)


def test_no_point_moves_further_than_the_displacement_bound(rows):
    pose = poses.pose_from_xyz_xyzw(rows)
    points = np.random.default_rng(2).normal(size=(100, 3))
    points *= 0.7 / np.linalg.norm(points, axis=1, keepdims=True)
    moved = np.linalg.norm(np.diff(poses.transform_points(pose, points), axis=0), axis=2).max(axis=1)
    assert (moved <= poses.displacement_bound(pose[:-1], pose[1:], 0.7) + 1e-12).all()
