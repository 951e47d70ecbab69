"""Rigid poses as 4x4 float64 matrices in metres. Every function takes stacks as well as single poses.

A pose is named for what it maps: ``world_from_part = world_from_camera @ camera_from_part``.
Quaternions are x, y, z, w.
"""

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
    (cr, cp, cy), (sr, sp, sy) = np.cos(rpy_rad), np.sin(rpy_rad)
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
    squares = np.square(after[..., :3, :] - before[..., :3, :]).sum(axis=-2)
    # Half the squared Frobenius distance of two rotations is the squared chord at unit radius.
    chord = np.sqrt(squares[..., :3].sum(axis=-1) / 2)
    bound: Floats = np.sqrt(squares[..., 3]) + chord * np.asarray(radius_m)
    return bound
