import numpy as np
import pytest

from cell_scene.geometry.poses import IDENTITY, pose_from_xyz_rpy, rigid

TURNED = pose_from_xyz_rpy((1, 2, 3), (0.3, -0.7, 2.0))


def with_entry(row, column, value):
    pose = TURNED.copy()
    pose[row, column] = value
    return pose


@pytest.mark.parametrize("count", [1, 100], ids=["one", "a stack"])
@pytest.mark.parametrize(
    ("pose", "is_valid"),
    [
        pytest.param(IDENTITY, True, id="identity"),
        pytest.param(TURNED.round(3), True, id="three decimals"),
        pytest.param(TURNED.astype(np.float32), True, id="single precision"),
        pytest.param(with_entry(0, 3, 6.4e6), True, id="on the Earth"),
        pytest.param(with_entry(0, 3, 1e200), False, id="out of range"),
        pytest.param(TURNED @ np.diag([1.01, 1, 1, 1]), False, id="scaled"),
        pytest.param(TURNED @ np.diag([-1.0, 1, 1, 1]), False, id="mirrored"),
        pytest.param(TURNED @ (IDENTITY + 0.01 * np.eye(4, k=1)), False, id="sheared"),
        pytest.param(TURNED.T, False, id="transposed"),
    ],
)
def test_what_is_a_valid_pose(pose, is_valid, count):
    assert rigid(np.tile(pose, (count, 1, 1))).tolist() == [is_valid] * count


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_every_entry_must_be_finite(value):
    poses = np.array([with_entry(*entry, value) for entry in np.ndindex(4, 4)])
    assert not rigid(poses).any()
    assert not rigid(np.tile(poses, (3, 1, 1, 1))).any()
