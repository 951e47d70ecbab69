"""Asks a volume's triangles about one point: is it in their solid, is it on them, and how thick is the solid there?"""

from math import inf

from cell_scene.proof.compile import entry, inlined, kernel
from cell_scene.proof.convex import shrunk
from cell_scene.proof.records import NONE, TRIANGLE, Body, Node, Pose, Scratch, Scratches, Shapes, Vector
from cell_scene.proof.vectors import (
    absolute,
    cross,
    dot,
    length,
    minus,
    moved,
    nearest_on_segment,
    placed,
    placed_back,
    vector_of,
)

LONGEST_INWARD = 2.0
"""No vertex moves by more than this many times the depth by which its mesh shrinks."""
ON_MESH_M = 1e-5
_ROOM_SHARE = 0.45
"""Of a wall's thickness, so that its two faces never pass each other."""
_RAYS = (0.5377, 0.3188, 0.7806), (-0.7309, 0.6113, -0.3035), (0.2147, -0.8629, -0.4575)
"""Along no edge that a designer would draw."""


@inlined
def _ray_may_meet(node: Node, start: Vector, along: Vector, grown_m: float) -> bool:
    offset = minus(vector_of(node.centre), start)
    x, y, z = moved(vector_of(node.half), (1.0, 1.0, 1.0), grown_m + 1e-9)
    size = absolute(along)
    aside = absolute(cross(offset, along))
    return (
        aside[0] <= y * size[2] + z * size[1]
        and aside[1] <= z * size[0] + x * size[2]
        and aside[2] <= x * size[1] + y * size[0]
        and dot(offset, along) + dot((x, y, z), size) >= 0
    )


@kernel
def _cast(
    shapes: Shapes, scratch: Scratch, root: int, start: Vector, along: Vector, shrink_m: float
) -> tuple[int, float]:
    """How many more times a ray leaves the solid than it enters, and after how many times ``along`` it first leaves."""
    stack = scratch.stack
    stack[0, 0] = root
    waiting = 1
    winding = 0
    first_exit = inf
    while waiting:
        waiting -= 1
        node = shapes.nodes[stack[waiting, 0]]
        if not _ray_may_meet(node, start, along, LONGEST_INWARD * shrink_m):
            continue
        if node.left != NONE:
            stack[waiting, 0] = node.left
            stack[waiting + 1, 0] = node.right
            waiting += 2
        elif node.side:
            a = minus(shrunk(shapes.points[node.first], shrink_m), start)
            b = minus(shrunk(shapes.points[node.second], shrink_m), start)
            c = minus(shrunk(shapes.points[node.third], shrink_m), start)
            turns = dot(cross(b, c), along), dot(cross(c, a), along), dot(cross(a, b), along)
            facing = turns[0] + turns[1] + turns[2]
            passes = min(facing * turns[0], facing * turns[1], facing * turns[2]) >= -1e-9 * facing * facing
            reached = dot(cross(a, b), c) / facing
            if facing != 0 and passes and reached > 1e-9:
                leaves = facing * node.side > 0
                winding += 1 if leaves else -1
                if leaves:
                    first_exit = min(first_exit, reached)
    return winding, first_exit


@kernel
def holds_part_of(
    shapes: Shapes,
    scratch: Scratch,
    outer: Body,
    inner: Body,
    pose: Pose,
    is_inverse: bool,
    outer_shrink_m: float,
    inner_shrink_m: float,
) -> bool:
    """Whether the outer body's meshes hold a whole part of the inner one, given that their surfaces do not meet.

    ``pose`` places the inner volume in the outer one, or the reverse. The point found is left in the scratch.
    """
    root = shapes.nodes[outer.root]
    for index in range(inner.first_anchor, inner.last_anchor):
        anchor = shrunk(shapes.points[shapes.indices[index]], inner_shrink_m)
        point = placed_back(pose, anchor) if is_inverse else placed(pose, anchor)
        beyond = minus(absolute(minus(point, vector_of(root.centre))), vector_of(root.half))
        if max(beyond[0], beyond[1], beyond[2]) > 0:
            continue
        votes = 0
        for ray in _RAYS:  # One that grazes an edge may miscount, so two of the three decide.
            votes += 1 if _cast(shapes, scratch, outer.root, point, ray, outer_shrink_m)[0] else -1
            if abs(votes) == 2:
                break
        if votes > 0:
            scratch.point.x, scratch.point.y, scratch.point.z = anchor if is_inverse else point
            return True
    return False


@inlined
def _lies_on_triangle(shapes: Shapes, node: Node, point: Vector) -> bool:
    a = minus(vector_of(shapes.points[node.first].at), point)
    b = minus(vector_of(shapes.points[node.second].at), point)
    c = minus(vector_of(shapes.points[node.third].at), point)
    normal = cross(minus(b, a), minus(c, a))
    if min(dot(cross(a, b), normal), dot(cross(b, c), normal), dot(cross(c, a), normal)) > 0:
        return abs(dot(a, normal)) <= ON_MESH_M * length(normal)
    to_edges = nearest_on_segment(a, b), nearest_on_segment(b, c), nearest_on_segment(c, a)
    return min(length(to_edges[0]), length(to_edges[1]), length(to_edges[2])) <= ON_MESH_M


@kernel
def lies_on_mesh(shapes: Shapes, scratch: Scratch, root: int, point: Vector) -> bool:
    """Whether a triangle below this node passes within ``ON_MESH_M`` of the point."""
    stack = scratch.horizon  # The caller is using the stack.
    stack[0, 0] = root
    waiting = 1
    while waiting:
        waiting -= 1
        node = shapes.nodes[stack[waiting, 0]]
        beyond = minus(absolute(minus(point, vector_of(node.centre))), vector_of(node.half))
        if max(beyond[0], beyond[1], beyond[2]) > ON_MESH_M:
            continue
        if node.left != NONE:
            stack[waiting, 0] = node.left
            stack[waiting + 1, 0] = node.right
            waiting += 2
        elif node.kind == TRIANGLE and _lies_on_triangle(shapes, node, point):
            return True
    return False


@entry
def measure_rooms(shapes: Shapes, scratches: Scratches, root: int, first: int, last: int) -> None:
    """Sets the room of these points from the thickness of the solid along their ``inward``."""
    for number in range(first, last):
        point = shapes.points[number]
        inward = vector_of(point.inward)
        if length(inward) > 0:
            thickness = _cast(shapes, scratches[0], root, vector_of(point.at), inward, 0.0)[1]
            point.room_m = _ROOM_SHARE * thickness if thickness < inf else 0.0
