"""How far apart two convex nodes are (GJK), or how deep in each other (EPA).

Both search the difference of the two shapes for the plane that parts them best. Whatever normal they arrive at, the
gap along it is measured on the shapes themselves. So a poor search can fail to prove, but cannot prove what is false.
"""

from math import copysign, inf, sqrt
from typing import NamedTuple

from cell_scene.proof.compile import inlined, kernel
from cell_scene.proof.hulls import cell_of
from cell_scene.proof.records import (
    BOUNDS,
    BOX,
    HULL,
    MOST_CORNERS,
    MOST_FACES,
    NONE,
    TRIANGLE,
    Node,
    Point,
    Pose,
    Scratch,
    Shapes,
    Vector,
)
from cell_scene.proof.vectors import (
    TINY,
    cross,
    dot,
    length,
    minus,
    moved,
    nearest_on_segment,
    placed,
    scaled,
    store_vector,
    turned_back,
    vector_of,
)

_CONVERGED_M = 2e-6
_TOUCHING_M = 1e-7
_FLAT_M = 1e-9
_MOST_STEPS = 64


class Passage(NamedTuple):
    """How one body passes another: its poses in the other's volume. If it is swept, it fills the hull of both.

    shrink_a_m, shrink_b_m: How far the triangles of each have sunk into their solid.
    """

    start: Pose
    end: Pose
    is_swept: bool
    shrink_a_m: float
    shrink_b_m: float


@inlined
def shrunk(point: Point, shrink_m: float) -> Vector:
    if shrink_m == 0:
        return vector_of(point.at)
    return moved(vector_of(point.at), vector_of(point.inward), min(shrink_m, point.room_m))


@inlined
def _farthest(shapes: Shapes, node: Node, direction: Vector, shrink_m: float) -> Vector:
    """A point of the node, without its radius, than which none lies farther in this direction."""
    points = shapes.points
    if node.kind == HULL:
        cell = node.first + cell_of(direction, node.second)
        best = direction
        best_height = -inf
        for index in range(node.first + shapes.indices[cell], node.first + shapes.indices[cell + 1]):
            point = vector_of(points[node.third + shapes.indices[index]].at)
            height = dot(point, direction)
            if height > best_height:
                best = point
                best_height = height
        return best
    centre = vector_of(node.centre)
    if node.kind == BOUNDS:
        x, y, z = vector_of(node.half)
        return moved(centre, (copysign(x, direction[0]), copysign(y, direction[1]), copysign(z, direction[2])), 1.0)
    first = shrunk(points[node.first], shrink_m)
    second = shrunk(points[node.second], shrink_m)
    third = shrunk(points[node.third], shrink_m)
    along_first = dot(first, direction)
    along_second = dot(second, direction)
    along_third = dot(third, direction)
    if node.kind == TRIANGLE:
        if along_first >= max(along_second, along_third):
            return first
        return second if along_second >= along_third else third
    end = moved(centre, third, copysign(1.0, along_third))
    if node.kind == BOX:
        return moved(moved(end, first, copysign(1.0, along_first)), second, copysign(1.0, along_second))
    radial = max(sqrt(along_first * along_first + along_second * along_second), TINY)
    return moved(moved(end, first, along_first / radial), second, along_second / radial)


@inlined
def _add_corner(
    shapes: Shapes, scratch: Scratch, a: Node, b: Node, passage: Passage, normal: Vector, number: int
) -> Vector:
    """Stores and returns the point of the first node less the second that is lowest along the normal."""
    down = scaled(normal, -1.0)
    on_a = placed(passage.end, _farthest(shapes, a, turned_back(passage.end, down), passage.shrink_a_m))
    if passage.is_swept:
        earlier = placed(passage.start, _farthest(shapes, a, turned_back(passage.start, down), passage.shrink_a_m))
        if dot(earlier, normal) < dot(on_a, normal):
            on_a = earlier
    on_b = _farthest(shapes, b, normal, passage.shrink_b_m)
    corner = minus(on_a, on_b)
    corners = scratch.corners
    corners[number, 0], corners[number, 1], corners[number, 2] = corner
    corners[number, 3], corners[number, 4], corners[number, 5] = on_b
    return corner


@inlined
def _corner(scratch: Scratch, number: int) -> Vector:
    corners = scratch.corners
    return corners[number, 0], corners[number, 1], corners[number, 2]


@kernel
def _nearest_on_triangle(scratch: Scratch, newest: int, second: int, third: int) -> tuple[Vector, int, int]:
    """The point nearest the origin, and the two older corners that it needs, which may be one and the same."""
    a = _corner(scratch, newest)
    b = _corner(scratch, second)
    c = _corner(scratch, third)
    normal = cross(minus(b, a), minus(c, a))
    size = dot(normal, normal)
    if size > 1e-30 and min(dot(cross(a, b), normal), dot(cross(b, c), normal), dot(cross(c, a), normal)) >= 0:
        return scaled(normal, dot(a, normal) / size), second, third
    towards_b = nearest_on_segment(a, b)
    towards_c = nearest_on_segment(a, c)
    if dot(towards_b, towards_b) <= dot(towards_c, towards_c):
        return towards_b, second, second
    return towards_c, third, third


@inlined
def _nearest_on_simplex(scratch: Scratch, newest: int, p: int, q: int, r: int) -> tuple[Vector, int, int]:
    """Likewise, with up to three older corners. The origin itself if they and the newest enclose it."""
    tip = _corner(scratch, newest)
    if p == q:
        return nearest_on_segment(tip, _corner(scratch, p)), p, p
    best = _nearest_on_triangle(scratch, newest, p, q)
    if q == r:
        return best
    a = _corner(scratch, p)
    b = _corner(scratch, q)
    c = _corner(scratch, r)
    base = dot(cross(a, b), c)
    if max(base * dot(cross(tip, a), b), base * dot(cross(tip, b), c), base * dot(cross(tip, c), a)) < 0:
        scratch.simplex[3] = r
        return (0.0, 0.0, 0.0), p, q
    for other in (_nearest_on_triangle(scratch, newest, q, r), _nearest_on_triangle(scratch, newest, r, p)):
        if dot(other[0], other[0]) < dot(best[0], best[0]):
            best = other
    return best


@kernel
def distance(
    shapes: Shapes, scratch: Scratch, a: Node, b: Node, passage: Passage, normal: Vector, enough_m: float, exact: bool
) -> float:
    """Infinite if a plane proves the nodes more than ``enough_m`` apart. Else at least their distance.

    ``normal`` is a guess, from the second towards the first. If ``exact``, the result is the distance itself, unless
    they overlap.
    """
    scratch.tests_left -= 1
    radii_m = a.radius_m + b.radius_m
    enough_m += radii_m
    upper_m = inf
    best_m = -inf
    size = length(normal)
    p = q = r = 0
    simplex = scratch.simplex
    simplex[3] = NONE
    for step in range(_MOST_STEPS):
        corner = _add_corner(shapes, scratch, a, b, passage, normal, step)
        lower_m = dot(corner, normal) / size
        best_m = max(best_m, lower_m)
        if lower_m > enough_m:
            store_vector(scratch.normal, normal)
            return inf
        if upper_m - lower_m < _CONVERGED_M:
            break
        if step == 0:
            nearest = corner
        else:
            nearest, q, r = _nearest_on_simplex(scratch, step, p, q, r)
        p = step
        size = length(nearest)
        upper_m = min(upper_m, size)
        if size < _TOUCHING_M or (upper_m <= enough_m and not exact):
            break
        normal = nearest
    store_vector(scratch.normal, normal)
    scratch.lower_m = best_m - radii_m
    simplex[0] = p
    simplex[1] = q
    simplex[2] = r
    return float(upper_m - radii_m)


@kernel
def _add_far_corner(
    shapes: Shapes, scratch: Scratch, a: Node, b: Node, passage: Passage, normal: Vector, number: int
) -> Vector:
    """One copy of `_add_corner` for all that is not in a hurry."""
    return _add_corner(shapes, scratch, a, b, passage, normal, number)


@kernel
def _set_face(scratch: Scratch, face: int, first: int, second: int, third: int) -> None:
    start = _corner(scratch, first)
    normal = cross(minus(_corner(scratch, second), start), minus(_corner(scratch, third), start))
    size = length(normal)
    normal = scaled(normal, 1 / max(size, TINY))
    faces = scratch.faces
    planes = scratch.planes
    faces[face, 0] = first
    faces[face, 1] = second
    faces[face, 2] = third
    planes[face, 0], planes[face, 1], planes[face, 2] = normal
    planes[face, 3] = dot(normal, start) if size > 0 else inf


@inlined
def _face_normal(scratch: Scratch, face: int) -> Vector:
    planes = scratch.planes
    return planes[face, 0], planes[face, 1], planes[face, 2]


@inlined
def _start_polytope(shapes: Shapes, scratch: Scratch, a: Node, b: Node, passage: Passage) -> bool:
    """Makes a tetrahedron within the difference, which need not hold the origin. False if the difference is flat."""
    across = (0.6, 0.48, 0.64)
    first = _add_far_corner(shapes, scratch, a, b, passage, across, 0)
    for number in range(1, 4):
        edge = minus(_corner(scratch, 1), first)
        if number == 2:
            across = cross(edge, (1.0, 0.0, 0.0) if abs(edge[0]) < abs(edge[1]) else (0.0, 1.0, 0.0))
        elif number == 3:
            across = cross(edge, minus(_corner(scratch, 2), first))
        across = scaled(across, 1 / max(length(across), TINY))
        below_m = dot(minus(first, _add_far_corner(shapes, scratch, a, b, passage, across, number)), across)
        above = _add_far_corner(shapes, scratch, a, b, passage, scaled(across, -1.0), number)
        above_m = dot(minus(above, first), across)
        if not max(below_m, above_m) > _FLAT_M:
            return False
        if below_m > above_m:
            _add_far_corner(shapes, scratch, a, b, passage, across, number)
    left = 1 if dot(minus(_corner(scratch, 3), first), across) < 0 else 2
    right = 3 - left
    _set_face(scratch, 0, 0, left, right)
    _set_face(scratch, 1, 0, 3, left)
    _set_face(scratch, 2, left, 3, right)
    _set_face(scratch, 3, right, 3, 0)
    return True


@inlined
def _expand_polytope(scratch: Scratch, count: int, newest: int) -> int:
    """Replaces the faces that a new corner sees. Returns how many there are then; 0 if there is no room for them."""
    faces = scratch.faces
    horizon = scratch.horizon
    edges = 0
    for face in range(count - 1, -1, -1):
        if dot(_face_normal(scratch, face), _corner(scratch, newest)) - scratch.planes[face, 3] <= _FLAT_M / 10:
            continue
        for side in range(3):
            start = faces[face, side]
            end = faces[face, (side + 1) % 3]
            twin = 0
            while twin < edges and (horizon[twin, 0] != end or horizon[twin, 1] != start):
                twin += 1
            if twin < edges:
                edges -= 1
                start = horizon[edges, 0]
                end = horizon[edges, 1]
            else:
                edges += 1
            horizon[twin, 0] = start
            horizon[twin, 1] = end
        count -= 1
        _set_face(scratch, face, faces[count, 0], faces[count, 1], faces[count, 2])
    if count + edges > MOST_FACES:
        return 0
    for edge in range(edges):
        _set_face(scratch, count + edge, horizon[edge, 0], horizon[edge, 1], newest)
    return count + edges


@kernel
def signed_distance(
    shapes: Shapes, scratch: Scratch, a: Node, b: Node, passage: Passage, enough_m: float, exact: bool
) -> float:
    """As `distance`, for nodes that overlap: negative by the least shift that would part them."""
    radii_m = a.radius_m + b.radius_m
    enough_m += radii_m
    if not _start_polytope(shapes, scratch, a, b, passage):
        return inf if enough_m < -_FLAT_M else -radii_m
    count = 4
    lower_m = -inf
    for newest in range(4, MOST_CORNERS):
        scratch.tests_left -= 1
        nearest = 0
        for face in range(1, count):
            if scratch.planes[face, 3] < scratch.planes[nearest, 3]:
                nearest = face
        upper_m = -scratch.planes[nearest, 3]
        if upper_m == -inf:
            break
        normal = scaled(_face_normal(scratch, nearest), -1.0)
        height_m = dot(_add_far_corner(shapes, scratch, a, b, passage, normal, newest), normal)
        if height_m > lower_m:
            lower_m = height_m
            store_vector(scratch.normal, normal)
        if lower_m > enough_m:
            return inf
        if upper_m - lower_m < _CONVERGED_M or (upper_m <= min(enough_m, 0.0) and not exact):
            break
        count = _expand_polytope(scratch, count, newest)
        if count == 0:
            break
    return float(lower_m - radii_m)


@inlined
def _simplex_weights(scratch: Scratch) -> tuple[float, float, float, float]:
    """In proportion, those that give the simplex's point nearest the origin."""
    simplex = scratch.simplex
    a = _corner(scratch, simplex[0])
    b = _corner(scratch, simplex[1])
    c = _corner(scratch, simplex[2])
    if simplex[3] != NONE:
        d = _corner(scratch, simplex[3])
        across_ab = cross(a, b)
        across_cd = cross(c, d)
        return abs(dot(across_cd, b)), abs(dot(across_cd, a)), abs(dot(across_ab, d)), abs(dot(across_ab, c))
    if simplex[1] != simplex[2]:
        normal = cross(minus(b, a), minus(c, a))
        return dot(cross(b, c), normal), dot(cross(c, a), normal), dot(cross(a, b), normal), 0.0
    share = length(minus(nearest_on_segment(a, b), a)) / max(length(minus(b, a)), TINY)
    return 1 - share, share, 0.0, 0.0


@kernel
def nearest_points(scratch: Scratch) -> tuple[Vector, Vector]:
    """Of the two nodes that `distance` has just measured, without their radii, in the second one's volume."""
    corners = scratch.corners
    weights = _simplex_weights(scratch)
    total = max(weights[0] + weights[1] + weights[2] + weights[3], TINY)
    between = on_b = (0.0, 0.0, 0.0)
    for index in range(4):
        number = max(scratch.simplex[index], 0)
        between = moved(between, _corner(scratch, number), weights[index] / total)
        on_b = moved(on_b, (corners[number, 3], corners[number, 4], corners[number, 5]), weights[index] / total)
    return moved(on_b, between, 1.0), on_b
