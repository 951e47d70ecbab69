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
    exact = floor_m < inf
    share_a_m, share_b_m = _shares_of_depth(a, b, gap_m)
    shrink_a_m = share_a_m if a.has_mesh else 0.0
    shrink_b_m = share_b_m if b.has_mesh else 0.0
    normals = scratch.normals
    kept = (a.number * 37 + b.number + b.root) % KEPT_NORMALS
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
            # What has shrunk cannot take any more of the depth, and may have left its bounds.
            for node, shrink_m in ((node_a, shrink_a_m), (node_b, shrink_b_m)):
                if node.left != NONE:
                    enough_m += (1 + LONGEST_INWARD) * shrink_m
                elif node.kind == TRIANGLE:
                    enough_m += shrink_m if are_leaves else (1 + LONGEST_INWARD) * shrink_m
                else:
                    enough_m += max(shrink_m - node.room_m, 0.0)
            if are_leaves:
                passage = Passage(start, end, is_swept, shrink_a_m, shrink_b_m)
        bounds_gap_m, normal = _gap_of_bounds(node_a, node_b, passage)
        if bounds_gap_m - LONGEST_INWARD * (passage.shrink_a_m + passage.shrink_b_m) > enough_m:
            continue
        if not is_opened and abs(normals[kept, 0]) + abs(normals[kept, 1]) + abs(normals[kept, 2]) > 0:
            normal = normals[kept, 0], normals[kept, 1], normals[kept, 2]
        elif is_opened and enough_m < 0:
            normal = vector_of(scratch.normal)  # Bodies that touch mostly go on touching in the same plane.
        size_a = _size(node_a, is_opened and number_a == a.root)
        size_b = _size(node_b, is_opened and number_b == b.root)
        measures = exact and (are_leaves or not is_opened)
        found_m = distance(shapes, scratch, node_a, node_b, passage, normal, enough_m, measures)
        if not is_opened:
            normals[kept, 0], normals[kept, 1], normals[kept, 2] = vector_of(scratch.normal)
        if found_m == inf:
            continue
        overlaps = found_m + node_a.radius_m + node_b.radius_m < 1e-6
        is_final = max(size_a, size_b) <= finest_m
        if measures:
            on_a, on_b = nearest_points(scratch)
            if not is_final and not overlaps and _is_real(shapes, scratch, number_b, on_b):
                is_final = _is_real(shapes, scratch, number_a, placed_back(end, on_a))
            if not overlaps:
                on_b = moved(on_b, minus(on_a, on_b), (node_b.radius_m - node_a.radius_m) / length(minus(on_a, on_b)))
            point = scaled(moved(on_a, on_b, 1.0), 0.5)
        if overlaps and min(enough_m, floor_m) < 0 and (are_leaves or not is_opened):
            found_m = signed_distance(shapes, scratch, node_a, node_b, passage, enough_m, measures)
            if not is_opened:
                normals[kept, 0], normals[kept, 1], normals[kept, 2] = vector_of(scratch.normal)
            if found_m == inf:
                continue
        if measures and is_final and found_m < least_m:
            store_vector(scratch.point, point)
        if is_final:
            least_m = min(least_m, found_m)
            if least_m <= floor_m:
                break
            continue
        is_opened = True
        opens_a = size_a > size_b
        opened = node_a if opens_a else node_b
        target = placed_back(end, vector_of(node_b.centre)) if opens_a else placed(end, vector_of(node_a.centre))
        to_left = minus(vector_of(shapes.nodes[opened.left].centre), target)
        to_right = minus(vector_of(shapes.nodes[opened.right].centre), target)
        left_first = dot(to_left, to_left) < dot(to_right, to_right)
        for child in (opened.right, opened.left) if left_first else (opened.left, opened.right):
            stack[waiting, 0] = child if opens_a else number_a
            stack[waiting, 1] = number_b if opens_a else child
            waiting += 1
    return least_m, is_opened


@inlined
def is_nested(shapes: Shapes, scratch: Scratch, a: Body, b: Body, b_from_a: Pose, gap_m: float) -> bool:
    """Whether a part of either body lies wholly in the other's meshes, given that their surfaces keep the gap."""
    share_a_m, share_b_m = _shares_of_depth(a, b, gap_m)
    if b.has_mesh and holds_part_of(shapes, scratch, b, a, b_from_a, False, share_b_m, share_a_m):
        return True
    return bool(a.has_mesh and holds_part_of(shapes, scratch, a, b, b_from_a, True, share_a_m, share_b_m))
