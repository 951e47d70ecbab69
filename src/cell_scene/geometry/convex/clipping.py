"""Convex pieces of a mesh that is no proper solid: it is open, cracked, or passes through itself.

Booleans can crash on such a mesh, so its triangles are clipped one by one, into the cells that planes cut out of
space. A cell's piece is the hull of its triangles and of its solid corners. The pieces thus contain the mesh wherever
the cutting stops; the search, which goes by samples, only decides how tight they are.
"""

import heapq
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from manifold3d import Manifold
from scipy.spatial import KDTree

from cell_scene.geometry.convex.decomposition import MAX_CUTS
from cell_scene.geometry.convex.hollows import TOLERANCE_M, Plane
from cell_scene.geometry.convex.hulls import Hull, widened
from cell_scene.geometry.poses import Floats, Mask
from cell_scene.geometry.shapes import Box, Mesh
from cell_scene.geometry.surfaces import solids_of, surface_of
from cell_scene.geometry.triangles import area_vectors, offsets_from, part_below, undirected_edges
from cell_scene.geometry.winding import Winding

_SKIN_M = 1e-5
"""A triangle this near to a plane lies in it. A flat part gets twice as much on each side, to have a volume."""

_PROBES = 96
_PROBES_AT_ONCE = 4
_STEPS_BEYOND_M = (1.5 * TOLERANCE_M, 25 * TOLERANCE_M)
_NEIGHBOURS = 4
_TRIANGLES_GLANCED_AT = 256
_NO_POINTS = np.empty((0, 3))


def clip_into_hulls(mesh: Mesh) -> list[Hull]:
    """The part whose hull lies farthest from the mesh is cut first, so what is left at the end matters least."""
    surface = surface_of(mesh)
    waiting = [_Part(mesh.vertices_m[faces], _Cell.around(mesh.vertices_m[faces])) for faces in solids_of(mesh)]
    if len(surface.sheet_faces):
        waiting.append(_Part(mesh.vertices_m[surface.sheet_faces], None))
    heapq.heapify(waiting)
    done = []
    for _ in range(2 * MAX_CUTS):
        if not waiting or waiting[0].gap_m <= TOLERANCE_M:
            break
        part = heapq.heappop(waiting)
        if not (smaller := part.best_cut()):
            done.append(part)
        for each in smaller:
            heapq.heappush(waiting, each)
    return [part.hull for part in (*done, *waiting)]


class _Cell(NamedTuple):
    """A convex region of space, and the solid that may fill some of it."""

    corners: Floats
    solid: Winding

    @classmethod
    def around(cls, triangles: Floats) -> "_Cell":
        low = triangles.min(axis=(0, 1))
        high = triangles.max(axis=(0, 1))
        return cls((low + high) / 2 + Box(tuple(high - low + 0.01)).outline, Winding(triangles))

    def below(self, plane: Plane) -> "_Cell | None":
        heights = self.corners @ plane[0] - plane[1]
        is_below = heights < 0
        if heights.min() > -_SKIN_M:
            return None
        start = self.corners[is_below, None]
        shares = heights[is_below, None] / (heights[is_below, None] - heights[~is_below])
        section = start + shares[..., None] * (self.corners[~is_below] - start)
        return _Cell(Hull.of(np.concatenate([start[:, 0], *section])).vertices, self.solid)

    def solid_corners(self) -> Floats:
        """Judged from just within the cell, since a corner often lies on the surface."""
        corners: Floats = self.corners[self.solid.surrounds(0.999 * self.corners + 0.001 * self.corners.mean(axis=0))]
        return corners


class _Part:
    """Some triangles, their hull, and the point of it that was found farthest from the mesh. A sheet has no cell."""

    def __init__(self, triangles: Floats, cell: _Cell | None, solid_corners: Floats = _NO_POINTS) -> None:
        self._triangles = triangles
        self._cell = cell
        self._vectors = area_vectors(triangles)
        vertices, faces = np.unique(triangles.reshape(-1, 3), axis=0, return_inverse=True)
        self._faces = faces.reshape(-1, 3)
        points = np.concatenate([vertices, solid_corners])
        centred = points - points.mean(axis=0)
        self._axes = np.linalg.eigh(centred.T @ centred)[1].T
        if np.ptp(points @ self._axes[0]) < 4 * _SKIN_M:
            points = widened(points, np.outer((-2 * _SKIN_M, 2 * _SKIN_M), self._axes[0]))
        self.hull = Hull.of(points)
        self._far_point, self._gap = self._farthest(self._probes())
        self.gap_m = float(np.linalg.norm(self._gap))

    def __lt__(self, other: "_Part") -> bool:
        return self.gap_m > other.gap_m

    def best_cut(self) -> list["_Part"]:
        """Empty if no plane parts it."""
        glance = self._triangles[:: 1 + len(self._triangles) // _TRIANGLES_GLANCED_AT]
        for plane in sorted(self._planes(), key=lambda plane: self._cost(glance, plane)):
            if sum(len(side) > 0 for side in self._split(self._triangles, plane)) > 1:
                return list(self._parts(plane))
        return []

    def _parts(self, plane: Plane) -> Iterator["_Part"]:
        below, within, above = self._split(self._triangles, plane)
        if len(within):
            yield _Part(within, None)
        for triangles, cell, solid_corners in self._sides(below, above, plane):
            if len(triangles) or len(solid_corners):
                yield _Part(triangles, cell, solid_corners)

    def _sides(self, below: Floats, above: Floats, plane: Plane) -> Iterator[tuple[Floats, _Cell | None, Floats]]:
        for triangles, side in ((below, plane), (above, (-plane[0], -plane[1]))):
            cell = None if self._cell is None else self._cell.below(side)
            yield triangles, cell, _NO_POINTS if cell is None else cell.solid_corners()

    def _split(self, triangles: Floats, plane: Plane) -> tuple[Floats, Floats, Floats]:
        """What lies below, in and above the plane. A solid's face in the plane stays on the solid's side."""
        heights = triangles @ plane[0] - plane[1]
        heights[np.abs(heights) <= _SKIN_M] = 0.0
        below = part_below(triangles, heights)
        within = triangles[~heights.any(axis=1)]
        above = part_below(triangles, -heights)
        if self._cell is None:
            return below, within, above
        faces_up: Mask = area_vectors(within) @ plane[0] > 0
        return np.concatenate([below, within[faces_up]]), within[:0], np.concatenate([above, within[~faces_up]])

    def _probes(self) -> Floats:
        """Points of the hull that are not solid: on its faces, within it, and where holes begin."""
        if not len(self._triangles):
            return _NO_POINTS
        rng = np.random.default_rng(0)
        faces = self.hull.vertices[self.hull.faces]
        areas = np.linalg.norm(area_vectors(faces), axis=1) + 1e-30
        chosen = faces[rng.choice(len(faces), _PROBES, p=areas / areas.sum())]
        on_faces = np.einsum("pc,pcx->px", rng.dirichlet(np.ones(3), _PROBES), chosen)
        within = (on_faces + on_faces[::-1])[: _PROBES // 4] / 2
        beside = self._beyond_borders() if self._cell is None else self._above_faces()
        beside = beside[self.hull.holds(beside, _SKIN_M)]
        probes = np.concatenate([on_faces, within, rng.permutation(beside)[:_PROBES]])
        if self._cell is None:
            return probes
        just_within = 0.999 * probes + 0.001 * self.hull.vertices.mean(axis=0)
        hollow: Floats = probes[~self._cell.solid.surrounds(just_within)]
        return hollow

    def _beyond_borders(self) -> Floats:
        """Where the sheet would be if it went on beyond its edges."""
        _, first_use, uses = np.unique(undirected_edges(self._faces), return_index=True, return_counts=True)
        rows, corners = np.divmod(first_use[uses == 1][: 4 * _PROBES], 3)
        start = self._triangles[rows, corners]
        end = self._triangles[rows, (corners + 1) % 3]
        return _steps_from((start + end) / 2, np.cross(end - start, self._vectors[rows]))

    def _above_faces(self) -> Floats:
        some = slice(None, None, 1 + len(self._triangles) // _TRIANGLES_GLANCED_AT)
        return _steps_from(self._triangles[some].mean(axis=1), self._vectors[some])

    def _farthest(self, probes: Floats) -> tuple[Floats, Floats]:
        """The farthest probe, and the vector to it from the surface. A few nearby triangles rule out most probes."""
        far_point = np.zeros(3)
        gap = np.zeros(3)
        if not len(probes):
            return far_point, gap
        triangles = self._triangles
        nearby = KDTree(triangles.mean(axis=1)).query(probes, k=np.arange(min(_NEIGHBOURS, len(triangles))) + 1)[1]
        at_most_m = np.linalg.norm(offsets_from(triangles[nearby], probes[:, None]), axis=-1).min(axis=1)
        for batch in np.array_split(np.argsort(-at_most_m), len(probes) // _PROBES_AT_ONCE or 1):
            gap_m = float(np.linalg.norm(gap))
            enough_m = 2 * gap_m if gap_m > TOLERANCE_M else TOLERANCE_M  # A gap that needs a cut may be rough.
            if at_most_m[batch[0]] <= enough_m:
                break
            offsets = offsets_from(triangles, probes[batch, None])
            distances_m = np.linalg.norm(offsets, axis=-1)
            farthest = distances_m.min(axis=1).argmax()
            if distances_m[farthest].min() > gap_m:
                far_point = probes[batch[farthest]]
                gap = offsets[farthest, distances_m[farthest].argmin()]
        return far_point, gap

    def _planes(self) -> list[Plane]:
        """Along the surface beside the gap, along the largest triangle, and through the gap in the part's own axes."""
        lengths = np.linalg.norm(self._vectors, axis=1)
        largest = lengths.argmax()
        planes = [(self._gap / self.gap_m, self._far_point - self._gap)]
        if lengths[largest] > 0:
            planes.append((self._vectors[largest] / lengths[largest], self._triangles[largest, 0]))
        # Planes that hold the gap's direction halve a curved hollow, as a radial cut does a tube.
        bends = np.linalg.eigh((self._vectors / np.maximum(lengths, 1e-30)[:, None]).T @ self._vectors)[1].T
        crossed = np.cross(bends, self._gap / self.gap_m)
        radial = [each / size for each in crossed if (size := np.linalg.norm(each)) > 0.5]
        planes += [(normal, self._far_point) for normal in (*radial, *bends, *self._axes[1:])]
        return [(normal, float(normal @ point)) for normal, point in planes]

    def _cost(self, triangles: Floats, plane: Plane) -> float:
        """About how much space the hulls would take. A wall that comes off whole counts as a gain."""
        below, within, above = self._split(triangles, plane)
        if sum(len(side) > 0 for side in (below, within, above)) < 2:
            return np.inf
        spaces = []
        for side, _, solid_corners in self._sides(below, above, plane):
            hull = Manifold.hull_points(np.concatenate([side.reshape(-1, 3), solid_corners]))
            # A layer over the hull lets flat sheets, which have no volume, be compared too.
            layer_m = self.gap_m / 8 if self._cell is None else 0.0
            spaces.append(float(hull.volume() + hull.surface_area() * layer_m))
        wall_m2 = float(np.linalg.norm(area_vectors(within), axis=1).sum()) / 2
        # No single cut shrinks the hull of a ring. Among such equals, take the most even one.
        unevenness = max(spaces) / max(sum(spaces), 1e-30)
        return sum(spaces) + 0.01 * self.gap_m**3 * unevenness - wall_m2 * self.gap_m


def _steps_from(points: Floats, directions: Floats) -> Floats:
    units = directions / np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), 1e-30)
    return np.concatenate([points + step_m * units for step_m in _STEPS_BEYOND_M])
