"""Rigid poses as 4x4 float64 matrices in metres. Every function takes stacks as well as single poses.

A pose is named for what it maps: ``world_from_part = world_from_camera @ camera_from_part``.
Quaternions are x, y, z, w.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Floats = NDArray[np.float64]
type Indices = NDArray[np.intp]
type Mask = NDArray[np.bool_]
type Nanoseconds = NDArray[np.int64]


def frozen(values: ArrayLike) -> Floats:
    """A float64 copy that nobody can write to."""
    array = np.array(values, dtype=np.float64)
    array.setflags(write=False)
    return array


IDENTITY = frozen(np.eye(4))

RIGID_TOLERANCE = 2e-3
"""How far an entry of R^T R, or of the last row, may lie from the identity's. Three decimals are enough for that."""
FARTHEST_M = 1e8
"""No valid pose lies farther along an axis. It leaves room for coordinates on the Earth, and is far from overflow."""

_FEW_POSES = 16  # Up to here, plain Python is faster than numpy.


def rigid(poses: NDArray[np.floating[Any]], tolerance: float = RIGID_TOLERANCE) -> Mask:
    """The one test of a valid pose: it is finite, and neither scales, shears nor mirrors.

    Args:
        poses: (..., 4, 4), in metres.
        tolerance: See `RIGID_TOLERANCE`.

    Returns:
        (...) True for each valid pose.
    """
    rows = poses.reshape(-1, 16)
    if len(rows) <= _FEW_POSES:
        valid = [entries_are_rigid(row, tolerance) for row in rows.tolist()]
    else:
        with np.errstate(invalid="ignore", over="ignore"):
            valid = entries_are_rigid(np.ascontiguousarray(rows.T, dtype=np.float64), tolerance)
    return np.array(valid, dtype=bool).reshape(poses.shape[:-2])


def entries_are_rigid(m: Any, tolerance: float) -> Any:
    """`rigid` of 16 entries, row by row. Each may be a number or an array, and numba can compile this."""
    handedness = (
        m[0] * (m[5] * m[10] - m[6] * m[9]) - m[1] * (m[4] * m[10] - m[6] * m[8]) + m[2] * (m[4] * m[9] - m[5] * m[8])
    )
    return (
        (abs(m[0] * m[0] + m[4] * m[4] + m[8] * m[8] - 1) <= tolerance)
        & (abs(m[1] * m[1] + m[5] * m[5] + m[9] * m[9] - 1) <= tolerance)
        & (abs(m[2] * m[2] + m[6] * m[6] + m[10] * m[10] - 1) <= tolerance)
        & (abs(m[0] * m[1] + m[4] * m[5] + m[8] * m[9]) <= tolerance)
        & (abs(m[0] * m[2] + m[4] * m[6] + m[8] * m[10]) <= tolerance)
        & (abs(m[1] * m[2] + m[5] * m[6] + m[9] * m[10]) <= tolerance)
        & (handedness > 0)
        & (abs(m[12]) <= tolerance)
        & (abs(m[13]) <= tolerance)
        & (abs(m[14]) <= tolerance)
        & (abs(m[15] - 1) <= tolerance)
        & (abs(m[3]) < FARTHEST_M)
        & (abs(m[7]) < FARTHEST_M)
        & (abs(m[11]) < FARTHEST_M)
    )


def _rotation_from_products() -> Floats:
    """A rotation matrix is linear in the 16 products of a unit quaternion's parts; this is that map."""
    x, y, z, w = range(4)
    table = np.zeros((4, 4, 4, 4))
    for i, j, k in ((x, y, z), (y, z, x), (z, x, y)):
        table[w, w, i, i] = table[i, i, i, i] = 1.0
        table[j, j, i, i] = table[k, k, i, i] = -1.0
        table[i, j, i, j] = table[i, j, j, i] = table[k, w, j, i] = 2.0
        table[k, w, i, j] = -2.0
    return frozen(table.reshape(16, 16))


def _products_from_pose() -> Floats:
    """The way back: the transposed map, made symmetric. A pose's last entry, 1, adds what its diagonal lacks."""
    table = _ROTATION_FROM_PRODUCTS.T.reshape(16, 4, 4)
    table = (table + table.transpose(0, 2, 1)) / 2
    table[15] = IDENTITY
    return frozen(table.reshape(16, 16))


_ROTATION_FROM_PRODUCTS = _rotation_from_products()
_PRODUCTS_FROM_POSE = _products_from_pose()
_SUM_OF_FOUR = frozen(np.ones((4, 1)))  # A product is several times faster than `sum` over a short axis.
# Sums a pose's squared differences. Half the squared Frobenius distance of two rotations is the squared unit chord.
_SHIFT_AND_CHORD = frozen([[0.0, 0.5], [0.0, 0.5], [0.0, 0.5], [1.0, 0.0]] * 3 + [[0.0, 0.0]] * 4)


def pose_from_xyz_xyzw(xyz_xyzw: ArrayLike) -> Floats:
    """Poses (..., 4, 4) from rows (..., 7). The quaternion is normalised, so check it first if it may be bad."""
    rows = np.asarray(xyz_xyzw, dtype=np.float64)
    quaternion = rows[..., 3:]
    products = (quaternion[..., :, None] * quaternion[..., None, :]).reshape(-1, 16)
    flat: Floats = products.dot(_ROTATION_FROM_PRODUCTS)
    flat /= products[:, ::5].dot(_SUM_OF_FOUR)
    flat[:, 3:12:4] = rows.reshape(-1, 7)[:, :3]
    flat[:, 15] = 1.0
    return flat.reshape(*rows.shape[:-1], 4, 4)


def xyz_xyzw_from_pose(pose: Floats) -> Floats:
    """Rows (..., 7) from poses (..., 4, 4), with w >= 0."""
    flat = pose.reshape(-1, 16)
    products = flat.dot(_PRODUCTS_FROM_POSE)
    # Each row of that outer product is a multiple of the quaternion. The largest is the best conditioned.
    quaternion = products.reshape(-1, 4).take(products[:, ::5].argmax(axis=1) + np.arange(0, 4 * len(flat), 4), axis=0)
    quaternion /= np.copysign(np.sqrt((quaternion * quaternion).dot(_SUM_OF_FOUR)), quaternion[:, 3:])
    return np.concatenate([flat[:, 3:12:4], quaternion], axis=1).reshape(*pose.shape[:-2], 7)


def cross_matrix(axis: ArrayLike) -> Floats:
    """The 4x4 generator of a rotation about ``axis``."""
    x, y, z = np.asarray(axis, dtype=np.float64)
    return np.array([[0.0, -z, y, 0.0], [z, 0.0, -x, 0.0], [-y, x, 0.0, 0.0], [0.0, 0.0, 0.0, 0.0]])


def rotation_about(unit_axis: ArrayLike, angle_rad: ArrayLike) -> Floats:
    """Poses (..., 4, 4) that turn by each angle about one axis through the origin."""
    cross = cross_matrix(unit_axis)
    angle = np.asarray(angle_rad, dtype=np.float64)[..., None, None]
    turned: Floats = IDENTITY + np.sin(angle) * cross + (1.0 - np.cos(angle)) * (cross @ cross)
    return turned


def pose_from_xyz_rpy(xyz_m: ArrayLike = (0, 0, 0), rpy_rad: ArrayLike = (0, 0, 0)) -> Floats:
    """One pose from fixed-axis roll, pitch and yaw (Rz Ry Rx), as URDF and OCM write it."""
    (cr, cp, cy) = np.cos(rpy_rad)
    (sr, sp, sy) = np.sin(rpy_rad)
    x, y, z = np.asarray(xyz_m, dtype=np.float64)
    return np.array(
        [
            [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr, x],
            [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr, y],
            [-sp, cp * sr, cp * cr, z],
            [0.0, 0.0, 0.0, 1.0],
        ]
    )


def invert(a_from_b: Floats) -> Floats:
    """``b_from_a``."""
    b_from_a = np.zeros_like(a_from_b)
    b_from_a[..., :3, :3] = np.swapaxes(a_from_b[..., :3, :3], -1, -2)
    b_from_a[..., :3, 3:] = -b_from_a[..., :3, :3] @ a_from_b[..., :3, 3:]
    b_from_a[..., 3, 3] = 1.0
    return b_from_a


def transform_points(a_from_b: Floats, points_in_b: Floats) -> Floats:
    """Points (N, 3) through poses (..., 4, 4), giving (..., N, 3)."""
    return points_in_b @ np.swapaxes(a_from_b[..., :3, :3], -1, -2) + a_from_b[..., None, :3, 3]


def displacement_bound(before: Floats, after: Floats, radius_m: ArrayLike) -> Floats:
    """How far any point within ``radius_m`` of a body's origin can have moved between two poses."""
    squares = np.square(after - before)
    lengths = np.sqrt(squares.reshape(-1, 16).dot(_SHIFT_AND_CHORD)).reshape(*squares.shape[:-2], 2)
    bound: Floats = lengths[..., 0] + lengths[..., 1] * np.asarray(radius_m)
    return bound
