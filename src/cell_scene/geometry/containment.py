"""Does a component's envelope lie inside authored collision geometry, and if not, how far does it stick out?

The part outside is found by an exact boolean, so a box that bridges a pocket is caught although its corners are
all inside. It is a protrusion if any point of it is farther than the tolerance from the geometry.
"""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

import numpy as np
from manifold3d import Manifold

from cell_scene.geometry.poses import Floats, Indices, invert, transform_points
from cell_scene.geometry.shapes import Box, Mesh, Shape
from cell_scene.geometry.solids import mesh_of, solid_of, union_of
from cell_scene.geometry.triangles import offsets_from

TOLERANCE_M = 1e-4
_SEARCH_PRECISION = 0.002
_MAX_SEARCH_CELLS = 150
_UNIT_CORNERS = Box((1.0, 1.0, 1.0)).outline


@dataclass(frozen=True, eq=False)
class Protrusion:
    """``point_m`` is the farthest point found, ``distance_m`` from the geometry; ``piece`` is all that is outside."""

    distance_m: float
    point_m: Floats
    volume_m3: float
    piece: Mesh


class Enclosure:
    """The union of shapes that share a body's frame. Raises ``NotASolid`` for an open or inverted mesh."""

    def __init__(self, shapes: Iterable[Shape]) -> None:
        self._solid = union_of([solid_of(shape, inscribed=True) for shape in shapes])
        if self._solid.is_empty():
            raise ValueError("an enclosure needs at least one shape")

    @cached_property
    def _triangles(self) -> Floats:
        mesh = mesh_of(self._solid)
        return mesh.vertices_m[mesh.faces]

    def protrusion(self, envelope: Shape, tolerance_m: float = TOLERANCE_M) -> Protrusion | None:
        """None if the envelope, given in the same frame, is inside to within the tolerance."""
        if isinstance(envelope, Box) and self._holds_core(envelope, tolerance_m):
            return None
        outside = solid_of(envelope) - self._solid
        if outside.is_empty():
            return None
        # In the envelope's own frame the pieces of a box are best bounded by upright boxes.
        shape_from_body = invert(envelope.body_from_shape)
        piece = outside.transform(shape_from_body[:3])
        triangles = transform_points(shape_from_body, self._triangles)
        distance_m, point = _farthest_point(piece, triangles)
        if distance_m <= tolerance_m * (1 + 1e-3):
            beyond = piece - _skin(triangles, piece, tolerance_m)
            if beyond.volume() < (tolerance_m / 100) ** 3:
                return None
            distance_m, point = _farthest_point(beyond, triangles)
        point_m = transform_points(envelope.body_from_shape, point[None])[0]
        return Protrusion(distance_m, point_m, abs(outside.volume()), mesh_of(outside, envelope.label))

    def _holds_core(self, box: Box, tolerance_m: float) -> bool:
        """The usual case, flush faces included: what is left when even the corners lose only the tolerance."""
        x, y, z = np.subtract(box.size_m, 2 * tolerance_m / np.sqrt(3))
        return min(x, y, z) > 0 and bool((solid_of(replace(box, size_m=(x, y, z))) - self._solid).is_empty())


def _skin(triangles: Floats, piece: Manifold, thickness_m: float) -> Manifold:
    """Everything within the thickness of those triangles that come near the piece."""
    ball = mesh_of(Manifold.sphere(thickness_m * (1 + 1e-3), 24)).vertices_m
    low, high = np.reshape(piece.bounding_box(), (2, 3))
    near = (triangles.min(axis=1) < high + 2 * thickness_m) & (triangles.max(axis=1) > low - 2 * thickness_m)
    return union_of(
        [Manifold.hull_points((each[:, None] + ball).reshape(-1, 3)) for each in triangles[near.all(axis=1)]]
    )


def _farthest_point(piece: Manifold, triangles: Floats) -> tuple[float, Floats]:
    """Branch and bound. Distance to one triangle is convex, so over a box it is greatest at a corner."""
    best_m = -1.0
    best_point = np.zeros(3)
    waiting: list[tuple[float, int, Manifold, Indices]] = []
    order = count()
    centres = triangles.mean(axis=1)
    radii_m = np.linalg.norm(triangles - centres[:, None], axis=2).max(axis=1)
    cells = [piece]
    near = np.arange(len(triangles))
    for _ in range(_MAX_SEARCH_CELLS):
        for cell in (cell for cell in cells if not cell.is_empty()):
            low, high = np.reshape(cell.bounding_box(), (2, 3))
            corners = (low + high) / 2 + _UNIT_CORNERS * (high - low)
            probes = _points_of(cell, corners)
            to_centres = _point_distances(np.concatenate([[(low + high) / 2], probes]), centres[near])
            at_least = to_centres - radii_m[near]
            nearest = near[(at_least <= to_centres.min(axis=1, keepdims=True)).any(axis=0)]
            distances = _distances(np.concatenate([corners, probes]), triangles[nearest])
            bound_m = distances[:8].max(axis=0).min()
            reached = distances[8:].min(axis=1)
            if reached.max() > best_m + 1e-9:
                best_m = float(reached.max())
                best_point = probes[np.argmax(reached > reached.max() - 1e-9)]
            may_be_nearest = at_least[0] <= bound_m + np.linalg.norm(high - low) / 2
            heapq.heappush(waiting, (-bound_m, next(order), cell, near[may_be_nearest]))
        if not waiting or -waiting[0][0] <= best_m * (1 + _SEARCH_PRECISION):
            break
        _, _, cell, near = heapq.heappop(waiting)
        cells = _halves(cell)
    return best_m, best_point


def _points_of(cell: Manifold, corners: Floats) -> Floats:
    """Points of the cell: the middle of its box if that is in it, and the vertex nearest to each corner."""
    vertices = mesh_of(cell).vertices_m
    nearest = vertices[_point_distances(corners, vertices).argmin(axis=1)]
    middle = corners.mean(axis=0, keepdims=True)
    return np.concatenate([middle[np.asarray(cell.winding_number(middle)) > 0], nearest])


def _halves(cell: Manifold) -> list[Manifold]:
    low, high = np.reshape(cell.bounding_box(), (2, 3))
    axis = np.argmax(high - low)
    return list(cell.split_by_plane(np.eye(3)[axis], (low[axis] + high[axis]) / 2))


def _point_distances(a: Floats, b: Floats) -> Floats:
    """(A, B), by one matrix product."""
    squares = np.einsum("ax,ax->a", a, a)[:, None] + np.einsum("bx,bx->b", b, b) - 2 * a @ b.T
    distances: Floats = np.sqrt(np.maximum(squares, 0.0))
    return distances


def _distances(points: Floats, triangles: Floats) -> Floats:
    """(P, T): from each point to each triangle."""
    distances: Floats = np.linalg.norm(offsets_from(triangles, points[:, None]), axis=-1)
    return distances
