"""Poses as they come off the wire: x, y, z, then a quaternion's x, y, z, w, with nothing yet checked."""

from math import acos, sin

import numpy as np

from cell_scene.geometry.poses import FARTHEST_M, Floats, Mask, pose_from_xyz_xyzw

type Row = tuple[float, ...]

ROW_BYTES = 56
IDENTITY_ROW: Row = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0)

_NORM_TOLERANCE = 0.01  # Of the squared norm, as tf2 documents it.
_FEW = 16  # Up to here, plain Python is faster than numpy.
_QUATERNION_PARTS = np.array([0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 1.0])


def is_valid(row: Row) -> bool:
    x, y, z, qx, qy, qz, qw = row
    near = abs(x) < FARTHEST_M and abs(y) < FARTHEST_M and abs(z) < FARTHEST_M
    return near and abs(qx * qx + qy * qy + qz * qz + qw * qw - 1.0) < _NORM_TOLERANCE


def checked_poses(rows: Floats) -> Floats:
    """Poses (N, 4, 4) from rows (N, 7): all NaN where a row is not valid."""
    if are_valid(rows):
        return pose_from_xyz_xyzw(rows)
    valid = valid_rows(rows)
    poses = pose_from_xyz_xyzw(np.where(valid[:, None], rows, IDENTITY_ROW))
    poses[~valid] = np.nan
    return poses


def valid_rows(rows: Floats) -> Mask:
    """(N,): `is_valid` for each of the rows (N, 7)."""
    with np.errstate(all="ignore"):
        squares = rows * rows
        is_near = np.maximum(np.maximum(squares[:, 0], squares[:, 1]), squares[:, 2]) < FARTHEST_M**2
        is_valid: Mask = is_near & (np.abs(squares[:, 3:].dot(_QUATERNION_PARTS[3:]) - 1.0) < _NORM_TOLERANCE)
    return is_valid


def are_valid(rows: Floats) -> bool:
    if len(rows) <= _FEW:
        return all(map(is_valid, rows.tolist()))
    near = np.abs(rows).max() < FARTHEST_M
    return bool(near and np.abs((rows * rows).dot(_QUATERNION_PARTS) - 1.0).max() < _NORM_TOLERANCE)


def interpolate(before: Row, after: Row, fraction: float) -> Row:
    """Along the straight line, and the shorter arc."""
    cosine = sum(a * b for a, b in zip(before[3:], after[3:], strict=True))
    weight_before = 1.0 - fraction
    weight_after = fraction
    if abs(cosine) < 1.0 - 1e-12:
        angle = acos(abs(cosine))
        weight_before = sin(weight_before * angle) / sin(angle)
        weight_after = sin(fraction * angle) / sin(angle)
    if cosine < 0.0:
        weight_after = -weight_after
    return (
        *(a + fraction * (b - a) for a, b in zip(before[:3], after[:3], strict=True)),
        *(weight_before * a + weight_after * b for a, b in zip(before[3:], after[3:], strict=True)),
    )
