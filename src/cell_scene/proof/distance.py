"""How near two bodies come, by walking down the trees of both.

A negative gap lets them overlap. For two convex pieces, the depth is the least shift that parts them. That will not do
for a triangle, which can slip out sideways from any depth if it is small. So a mesh shrinks instead, and what is left
of it must not be met. A convex piece takes as much of the depth on itself as leaves it a core.
"""

from math import inf

from cell_scene.proof.compile import inlined, kernel
from cell_scene.proof.convex import Passage, distance, nearest_points, signed_distance
from cell_scene.proof.records import HULL, KEPT_NORMALS, NONE, TRIANGLE, Body, Node, Pose, Scratch, Shapes, Vector
from cell_scene.proof.vectors import (
    box_bounds,
    dot,
    highest,
    length,
    lowest,
    minus,
    moved,
    placed,
    placed_back,
    scaled,
    store_vector,
    vector_of,
)
from cell_scene.proof.winding import LONGEST_INWARD, holds_part_of, lies_on_mesh

_WAITING_HULL_M = 2e-3
_OVERLAP_M = 1e-6


@inlined
def _shares_of_depth(a: Body, b: Body, gap_m: float) -> tuple[float, float]:
    """How much of an overlap each body takes on itself, if one of them has a mesh."""
    depth_m = max(-gap_m, 0.0)
    if not a.has_mesh:
        share_m = min(depth_m, a.room_m)
    elif not b.has_mesh:
        share_m = depth_m - min(depth_m, b.room_m)
    else:
        share_m = min(max(depth_m / 2, depth_m - b.room_m), a.room_m)
    return share_m, depth_m - share_m


@inlined
def _gap_of_bounds(a: Node, b: Node, passage: Passage) -> tuple[float, Vector]:
    """No more than the nodes' signed distance, and a guess at the normal between them."""
    low, high = box_bounds(passage.end, vector_of(a.centre), vector_of(a.half))
    if passage.is_swept:
        earlier_low, earlier_high = box_bounds(passage.start, vector_of(a.centre), vector_of(a.half))
        low = lowest(low, earlier_low)
        high = highest(high, earlier_high)
    their_low = minus(vector_of(b.centre), vector_of(b.half))
    their_high = moved(vector_of(b.centre), vector_of(b.half), 1.0)
    gaps = highest(minus(low, their_high), minus(their_low, high))
    gap_m = max(gaps[0], gaps[1], gaps[2])
    if gap_m > 0:
        gap_m = length(highest(gaps, (0.0, 0.0, 0.0)))
    middle = scaled(moved(low, high, 1.0), 0.5)
    outward = minus(middle, lowest(highest(middle, their_low), their_high))
    return gap_m - a.radius_m - b.radius_m, moved(outward, moved(minus(middle, their_low), (0.0, 0.0, 1.0), 1e-3), 1e-9)


@inlined
def _size(node: Node, is_second_root: bool) -> float:
    """The larger of two nodes is opened. A hull fits well, so once one root is open, the other waits."""
    if node.left == NONE:
        return -1.0
    return _WAITING_HULL_M if is_second_root and node.kind == HULL else float(node.half.x + node.half.y + node.half.z)


@inlined
def _is_real(shapes: Shapes, scratch: Scratch, number: int, point: Vector) -> bool:
    """Whether a point on a node is on its body. Much of a mesh's hull is, which saves opening it."""
    node = shapes.nodes[number]
    return node.left == NONE or (node.kind == HULL and lies_on_mesh(shapes, scratch, number, point))


@inlined
def _not_given_m(node: Node, shrink_m: float, are_leaves: bool) -> float:
    """What a node cannot give of its body's share of the depth, in a body that shrinks by that share."""
    if node.left == NONE and node.kind != TRIANGLE:
        return max(shrink_m - float(node.room_m), 0.0)
    if are_leaves:  # The triangle has shrunk already.
        return shrink_m
    return (1 + LONGEST_INWARD) * shrink_m  # What is below it may have shrunk out of its bounds.


@inlined
def _contact_point(a: Node, b: Node, on_a: Vector, on_b: Vector) -> Vector:
    """Midway between the nodes' surfaces, from the nearest points of their cores."""
    between = minus(on_a, on_b)
    return moved(on_b, between, 0.5 + (b.radius_m - a.radius_m) / max(2 * length(between), _OVERLAP_M))


@inlined
def _open(shapes: Shapes, scratch: Scratch, waiting: int, opens_a: bool, b_from_a: Pose) -> int:
    """Replaces the pair at this height of the stack by those of one node's children, the nearer on top."""
    stack = scratch.stack
    number_a = stack[waiting, 0]
    number_b = stack[waiting, 1]
    if opens_a:
        opened = shapes.nodes[number_a]
        target = placed_back(b_from_a, vector_of(shapes.nodes[number_b].centre))
    else:
        opened = shapes.nodes[number_b]
        target = placed(b_from_a, vector_of(shapes.nodes[number_a].centre))
    to_left = minus(vector_of(shapes.nodes[opened.left].centre), target)
    to_right = minus(vector_of(shapes.nodes[opened.right].centre), target)
    left_first = dot(to_left, to_left) < dot(to_right, to_right)
    for child in (opened.right, opened.left) if left_first else (opened.left, opened.right):
        stack[waiting, 0] = child if opens_a else number_a
        stack[waiting, 1] = number_b if opens_a else child
        waiting += 1
    return waiting


@inlined
def _kept_normal(scratch: Scratch, pair: int, otherwise: Vector) -> Vector:
    normals = scratch.normals
    kept = normals[pair, 0], normals[pair, 1], normals[pair, 2]
    return kept if dot(kept, kept) > 0 else otherwise


@inlined
def _keep_normal(scratch: Scratch, pair: int) -> None:
    normals = scratch.normals
    normals[pair, 0], normals[pair, 1], normals[pair, 2] = vector_of(scratch.normal)


@kernel
def least_distance(
    shapes: Shapes,
    scratch: Scratch,
    a: Body,
    b: Body,
    start: Pose,
    end: Pose,
    is_swept: bool,
    gap_m: float,
    slack_m: float,
    finest_m: float,
    floor_m: float,
) -> tuple[float, bool]:
    """Infinite if the bodies' surfaces are proven to keep ``gap_m``, with ``slack_m`` to spare. Else their distance.

    Args:
        start, end, is_swept: As in a Passage.
        finest_m: Nodes that are no larger are not opened, but taken for the body.
        floor_m: The search ends at a distance as small as this. If it is infinite, any failure to prove ends it, and
            the distance is only an upper bound. Otherwise the nearest point is left in the scratch.

    Returns:
        Also whether a root was opened. If none was, neither body can lie within the other.
    """
    share_a_m, share_b_m = _shares_of_depth(a, b, gap_m)
    shrink_a_m = share_a_m if a.has_mesh else 0.0
    shrink_b_m = share_b_m if b.has_mesh else 0.0
    pair = (a.number * 37 + b.number + b.root) % KEPT_NORMALS
    stack = scratch.stack
    stack[0, 0] = a.root
    stack[0, 1] = b.root
    waiting = 1
    least_m = inf
    is_opened = False
    point = (0.0, 0.0, 0.0)
    while waiting:
        waiting -= 1
        number_a = stack[waiting, 0]
        number_b = stack[waiting, 1]
        node_a = shapes.nodes[number_a]
        node_b = shapes.nodes[number_b]
        are_leaves = node_a.left == NONE and node_b.left == NONE
        enough_m = min(gap_m + slack_m, least_m)
        passage = Passage(start, end, is_swept, 0.0, 0.0)
        if is_opened and shrink_a_m + shrink_b_m > 0:
            enough_m += _not_given_m(node_a, shrink_a_m, are_leaves) + _not_given_m(node_b, shrink_b_m, are_leaves)
            if are_leaves:
                passage = Passage(start, end, is_swept, shrink_a_m, shrink_b_m)
        bounds_gap_m, normal = _gap_of_bounds(node_a, node_b, passage)
        if bounds_gap_m - LONGEST_INWARD * (passage.shrink_a_m + passage.shrink_b_m) > enough_m:
            continue
        if not is_opened:
            normal = _kept_normal(scratch, pair, normal)
        elif enough_m < 0:
            normal = vector_of(scratch.normal)  # Bodies that touch mostly go on touching in the same plane.

        # Boxes within a tree need only a yes or a no. Roots and leaves may have to be measured.
        is_tight = are_leaves or not is_opened
        measures = is_tight and floor_m < inf
        found_m = distance(shapes, scratch, node_a, node_b, passage, normal, enough_m, measures)
        overlaps = found_m + node_a.radius_m + node_b.radius_m < _OVERLAP_M
        size_a = _size(node_a, is_opened and number_a == a.root)
        size_b = _size(node_b, is_opened and number_b == b.root)
        is_final = max(size_a, size_b) <= finest_m
        if measures and found_m < inf:
            on_a, on_b = nearest_points(scratch)
            point = on_b if overlaps else _contact_point(node_a, node_b, on_a, on_b)
            if not is_final and not overlaps and _is_real(shapes, scratch, number_b, on_b):
                is_final = _is_real(shapes, scratch, number_a, placed_back(end, on_a))
        if is_tight and overlaps and min(enough_m, floor_m) < 0:
            found_m = signed_distance(shapes, scratch, node_a, node_b, passage, enough_m, measures)
        if not is_opened:
            _keep_normal(scratch, pair)

        if found_m < inf and not is_final:
            is_opened = True
            waiting = _open(shapes, scratch, waiting, size_a > size_b, end)
        elif found_m < least_m:
            least_m = found_m
            if measures:
                store_vector(scratch.point, point)
            if least_m <= floor_m:
                break
    return least_m, is_opened


@inlined
def is_nested(shapes: Shapes, scratch: Scratch, a: Body, b: Body, b_from_a: Pose, gap_m: float) -> bool:
    """Whether a part of either body lies wholly in the other's meshes, given that their surfaces keep the gap."""
    share_a_m, share_b_m = _shares_of_depth(a, b, gap_m)
    if b.has_mesh and holds_part_of(shapes, scratch, b, a, b_from_a, False, share_b_m, share_a_m):
        return True
    return bool(a.has_mesh and holds_part_of(shapes, scratch, a, b, b_from_a, True, share_a_m, share_b_m))
