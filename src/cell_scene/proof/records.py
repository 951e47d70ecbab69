"""The arrays that the kernels read and write, and the aliases that give numba their types.

A record is passed as one pointer and an array as seven words, so data that belongs together shares a record.
"""

from typing import Annotated, Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from cell_scene.geometry.poses import Floats

Records = NDArray[np.void]

BOUNDS, BOX, CYLINDER, HULL, TRIANGLE = range(5)
"""The kinds of node. BOUNDS is a box along the volume's axes; with no size and a radius, it is a sphere."""
NONE = -1
"""In place of an index."""
EVERY_OBSTACLE = -2
"""In place of a candidate's second body."""
MOST_CORNERS = 128
MOST_FACES = 2 * MOST_CORNERS
DEEPEST_TREE = 128
KEPT_NORMALS = 256


def _record(**fields: Any) -> np.dtype[np.void]:
    return np.dtype(list(fields.items()), align=True)


VECTOR = _record(x="f8", y="f8", z="f8")
POSE = _record(x=VECTOR, y=VECTOR, z=VECTOR, origin=VECTOR)

NODE = _record(
    centre=VECTOR,  # With `half`, the bounds of the shape without its radius.
    half=VECTOR,
    radius_m="f8",
    room_m="f8",  # How deep a convex leaf may be entered, and still keep a core.
    kind="i4",
    left="i4",  # NONE for a leaf.
    right="i4",
    first="i4",  # Points: a triangle's corners, or a box's or a cylinder's half axes. A hull's table is in `indices`.
    second="i4",  # Of a hull: the cells along each edge of its table.
    third="i4",
    side="i4",  # 1 if a triangle faces out of a solid, -1 if it faces in, 0 for a sheet.
)
"""A convex shape: a piece of a volume, or one that contains the two nodes below it."""

POINT = _record(at=VECTOR, inward=VECTOR, room_m="f8")
"""A mesh shrinks by a depth if each vertex goes that many times ``inward``, but no more than ``room_m`` times."""

BODY = _record(
    pose=POSE,  # Of its volume, in its frame.
    half=VECTOR,  # Of the box around its volume.
    padding_m="f8",
    margin_m="f8",  # Two bodies may need the lesser of their margins beyond their paddings.
    radius_m="f8",  # No point of it is farther from its volume's origin,
    reach_m="f8",  # or from its frame's origin,
    swing_m="f8",  # or from its frame's Z axis.
    room_m="f8",  # Of a typical leaf, or of a mesh whether it bounds any solid.
    number="u4",  # Its row. It only tells pairs apart for the kept normals.
    frame="i4",
    root="i4",
    first_anchor="i4",  # A span of `indices`: one point in each of its connected parts.
    last_anchor="i4",
    has_mesh="?",
)

JOINT = _record(
    pose=POSE,  # In its parent's frame. It turns about its Z axis, or slides along it.
    multiplier="f8",  # Its position is this times the path's column, plus the offset.
    offset="f8",
    spacing_m="f8",  # From its parent's origin.
    parent="i4",
    column="i4",
    slides="?",
)
"""Joint ``i`` places frame ``i``. Frame 0 is the world, and parents come first."""

BRANCH = _record(low=VECTOR, high=VECTOR, after="i4", item="i4")
"""Of a tree of boxes in depth-first order. ``after`` is the first branch that is not below it; a leaf has an item."""

GAP = _record(pair="i8", gap_m="f8", end_gap_m="f8", until="f8", since="f8")
"""The pair keeps ``end_gap_m`` at places up to ``until`` and from ``since`` on, and ``gap_m`` between them."""

CANDIDATE = _record(a="i4", b="i4")
"""Two bodies that are not yet proven apart. The obstacles are numbered after the moving bodies."""

PAIR_RESULT = _record(place="f8", distance_m="f8", point=VECTOR, a="i4", b="i4", previous="i4")
"""The place is infinite if the pair is undecided. ``previous`` chains the findings of one moving body."""

KNOT = _record(place="f8", segment="i4", first_candidate="i4", last_candidate="i4", is_new="?")
"""The far end of an interval that waits for its proof, with its span of the candidates."""

FRAME = _record(pose=POSE, position="f8")
"""At a knot. The position is that of its joint's column in the path."""

STRIDE = _record(step="f8", bow="f8", extent="f8")
"""Of a joint over an interval: from end to end, the most off the straight line, and the most from zero."""

BEND = _record(c1="f8", c2="f8", c3="f8", c4="f8", c5="f8", curl="f8")
"""Of one column over one segment: it adds the sum of ``c[i] * share**i``. A piece stays within ``curl * width**2`` of
its chord."""

SCRATCH = _record(
    corners=("f8", (MOST_CORNERS, 6)),  # Points of the difference of two shapes, each with its part on the second.
    planes=("f8", (MOST_FACES, 4)),
    faces=("i4", (MOST_FACES, 3)),
    horizon=("i4", (3 * MOST_FACES, 2)),
    stack=("i4", (2 * DEEPEST_TREE, 2)),
    simplex=("i4", (4,)),  # The corners around the nearest point. The last is NONE unless they enclose the origin.
    normals=("f8", (KEPT_NORMALS, 3)),  # The plane that last parted a pair is the best guess at the next.
    normal=VECTOR,
    point=VECTOR,
    tests_left="i8",
    least_m="f8",
    lower_m="f8",  # The widest gap that the last search could prove.
    candidates="i4",
    findings="i4",
    is_full="?",
)


def _one(dtype: np.dtype[np.void]) -> Any:
    return numba.from_dtype(dtype)


_VECTOR = numba.types.UniTuple(numba.float64, 3)  # type: ignore[no-untyped-call]
Vector = Annotated[tuple[float, float, float], _VECTOR]
Pose = Annotated[tuple[Vector, Vector, Vector, Vector], numba.types.UniTuple(_VECTOR, 4)]
"""The X, Y and Z axes, and the origin."""

StoredVector = Annotated[Any, _one(VECTOR)]
StoredPose = Annotated[Any, _one(POSE)]
Node = Annotated[Any, _one(NODE)]
Point = Annotated[Any, _one(POINT)]
Body = Annotated[Any, _one(BODY)]
Branch = Annotated[Any, _one(BRANCH)]
Bend = Annotated[Any, _one(BEND)]
Scratch = Annotated[Any, _one(SCRATCH)]

Numbers = Annotated[Any, numba.float64[::1]]
Rows = Annotated[Any, numba.float64[:, ::1]]
Integers = Annotated[Any, numba.int32[::1]]
Flags = Annotated[Any, numba.boolean[::1]]
Nodes = Annotated[Any, _one(NODE)[::1]]
Points = Annotated[Any, _one(POINT)[::1]]
Bodies = Annotated[Any, _one(BODY)[::1]]
Joints = Annotated[Any, _one(JOINT)[::1]]
Tree = Annotated[Any, _one(BRANCH)[::1]]
Gaps = Annotated[Any, _one(GAP)[::1]]
Candidates = Annotated[Any, _one(CANDIDATE)[::1]]
PairResults = Annotated[Any, _one(PAIR_RESULT)[::1]]
Knots = Annotated[Any, _one(KNOT)[::1]]
Frames = Annotated[Any, _one(FRAME)[:, ::1]]
Strides = Annotated[Any, _one(STRIDE)[::1]]
Bends = Annotated[Any, _one(BEND)[:, ::1]]
Scratches = Annotated[Any, _one(SCRATCH)[::1]]


class Shapes(NamedTuple):
    """The geometry of any number of volumes."""

    nodes: Nodes
    points: Points
    indices: Integers


class Curve(NamedTuple):
    """A path through N >= 2 points (N, C). A place on it is the length so far; ``places`` (N,) are the points'.

    ``bends`` (N - 1, C) has no rows if the segments are straight.
    """

    points: Rows
    places: Numbers
    bends: Bends


class JointTree(NamedTuple):
    """A tree of joints, with room for its frames (K, F) at K knots and its strides (F,) over one interval."""

    joints: Joints
    knots: Knots
    frames: Frames
    strides: Strides


def stored_vectors(vectors: Floats) -> Records:
    """(N,) from (N, 3)."""
    return np.ascontiguousarray(vectors, dtype=np.float64).view(VECTOR)[..., 0]


def stored_poses(poses: Floats) -> Records:
    """(N,) from (N, 4, 4)."""
    return np.ascontiguousarray(poses[:, :3].swapaxes(1, 2), dtype=np.float64).reshape(-1, 12).view(POSE)[:, 0]
