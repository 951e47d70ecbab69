"""Vectors and poses as tuples, which stay in registers."""

from math import sqrt

from cell_scene.proof.compile import inlined
from cell_scene.proof.records import Pose, StoredPose, StoredVector, Vector

TINY = 1e-300
"""In place of a divisor of zero."""


@inlined
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def length(a: Vector) -> float:
    return sqrt(dot(a, a))


@inlined
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def scaled(a: Vector, factor: float) -> Vector:
    return factor * a[0], factor * a[1], factor * a[2]


@inlined
def moved(start: Vector, along: Vector, factor: float) -> Vector:
    return start[0] + factor * along[0], start[1] + factor * along[1], start[2] + factor * along[2]


@inlined
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def lowest(a: Vector, b: Vector) -> Vector:
    return min(a[0], b[0]), min(a[1], b[1]), min(a[2], b[2])


@inlined
def highest(a: Vector, b: Vector) -> Vector:
    return max(a[0], b[0]), max(a[1], b[1]), max(a[2], b[2])


@inlined
def absolute(a: Vector) -> Vector:
    return abs(a[0]), abs(a[1]), abs(a[2])


@inlined
def vector_of(stored: StoredVector) -> Vector:
    return stored.x, stored.y, stored.z


@inlined
def store_vector(stored: StoredVector, a: Vector) -> None:
    stored.x = a[0]
    stored.y = a[1]
    stored.z = a[2]


@inlined
def pose_of(stored: StoredPose) -> Pose:
    return vector_of(stored.x), vector_of(stored.y), vector_of(stored.z), vector_of(stored.origin)


@inlined
def store_pose(stored: StoredPose, pose: Pose) -> None:
    store_vector(stored.x, pose[0])
    store_vector(stored.y, pose[1])
    store_vector(stored.z, pose[2])
    store_vector(stored.origin, pose[3])


@inlined
def turned(pose: Pose, a: Vector) -> Vector:
    return moved(moved(scaled(pose[0], a[0]), pose[1], a[1]), pose[2], a[2])


@inlined
def turned_back(pose: Pose, a: Vector) -> Vector:
    return dot(pose[0], a), dot(pose[1], a), dot(pose[2], a)


@inlined
def placed(pose: Pose, point: Vector) -> Vector:
    return moved(pose[3], turned(pose, point), 1.0)


@inlined
def placed_back(pose: Pose, point: Vector) -> Vector:
    return turned_back(pose, minus(point, pose[3]))


@inlined
def composed(a_from_b: Pose, b_from_c: Pose) -> Pose:
    x, y, z, origin = b_from_c
    return turned(a_from_b, x), turned(a_from_b, y), turned(a_from_b, z), placed(a_from_b, origin)


@inlined
def relative(a_from_b: Pose, a_from_c: Pose) -> Pose:
    """b_from_c."""
    x, y, z, origin = a_from_c
    return turned_back(a_from_b, x), turned_back(a_from_b, y), turned_back(a_from_b, z), placed_back(a_from_b, origin)


@inlined
def box_bounds(pose: Pose, centre: Vector, half: Vector) -> tuple[Vector, Vector]:
    """The lowest and the highest corner around a box at this pose."""
    middle = placed(pose, centre)
    extent = turned((absolute(pose[0]), absolute(pose[1]), absolute(pose[2]), middle), half)
    return minus(middle, extent), moved(middle, extent, 1.0)


@inlined
def nearest_on_segment(a: Vector, b: Vector) -> Vector:
    """To the origin."""
    along = minus(b, a)
    return moved(a, along, min(max(-dot(a, along) / max(dot(along, along), TINY), 0.0), 1.0))
