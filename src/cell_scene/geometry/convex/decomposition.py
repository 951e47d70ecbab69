"""Cuts a solid with planes until the hull of each part lies close to the solid.

The cuts are exact and each hull is of all its part's vertices, so the hulls contain the solid wherever the cutting
stops. The search only decides how tight they are, and so it may go by samples.
"""

import heapq
from functools import cached_property

import numpy as np
from manifold3d import Manifold

from cell_scene.geometry.convex.hollows import ABOVE_FACE_M, Facets, Plane, cuts_worth_trying
from cell_scene.geometry.convex.hulls import Hull
from cell_scene.geometry.poses import Floats, Indices
from cell_scene.geometry.solids import mesh_of
from cell_scene.geometry.triangles import area_vectors

MAX_CUTS = 384

_FACES_GLANCED_AT = 128
_FACES_EXAMINED = 1024


def decompose(solid: Manifold) -> list[Hull]:
    """The part whose hull adds the most volume is cut first, so what is left after ``MAX_CUTS`` matters least."""
    done: list[Hull] = []
    waiting = sorted(map(_Part, _separated(solid)))
    cuts = 0
    while waiting:
        part = heapq.heappop(waiting)
        if cuts < MAX_CUTS and (smaller := part.best_cut(solid)):
            cuts += 1
            for each in smaller:
                heapq.heappush(waiting, _Part(each))
        else:
            done.append(part.hull)
    return done


class _Part:
    """Of a fine mesh, a sample of the vertices stands for all, until it shows no hollow any more."""

    def __init__(self, solid: Manifold) -> None:
        self._solid = solid
        mesh = mesh_of(solid)
        self._vertices = mesh.vertices_m
        self._faces = mesh.faces
        a, b, c = (triangles := self._vertices[self._faces]).swapaxes(0, 1)
        self._vectors = area_vectors(triangles)
        self._areas = np.sqrt(np.einsum("ij,ij->i", self._vectors, self._vectors))
        lengths = np.maximum.reduce([*np.abs(b - a).T, *np.abs(c - a).T])
        self._no_slivers = np.flatnonzero(self._areas > 4 * ABOVE_FACE_M * lengths)
        self._is_sampled = len(self._vertices) > 3 * _FACES_GLANCED_AT and len(self._no_slivers) > 0
        picked = np.unique(self._faces[self._spread(_FACES_GLANCED_AT)]) if self._is_sampled else slice(None)
        self._sample = self._vertices[picked]
        self._excess = _hull_volume(self._sample) - float(solid.volume())

    def __lt__(self, other: "_Part") -> bool:
        return self._excess > other._excess

    @cached_property
    def hull(self) -> Hull:
        return Hull.of(self._vertices)

    def best_cut(self, whole: Manifold) -> list[Manifold]:
        """Empty if the hull is near enough."""
        planes = (
            cuts_worth_trying(self._facets(_FACES_GLANCED_AT), Hull.of(self._sample), whole) if self._is_sampled else []
        ) or cuts_worth_trying(self._facets(_FACES_EXAMINED), self.hull, whole)
        return next(filter(None, (_cut(self._solid, plane) for plane in sorted(planes, key=self._cost))), [])

    def _spread(self, most: int) -> Indices:
        """Faces, evenly by area if there are too many."""
        if len(self._no_slivers) <= most:
            return self._no_slivers
        total = np.cumsum(self._areas[self._no_slivers])
        return self._no_slivers[np.unique(np.searchsorted(total, np.linspace(0, total[-1], most)))]

    def _facets(self, most: int) -> Facets:
        some = self._spread(most)
        areas = self._areas[some]
        return Facets(self._vertices[self._faces[some]].mean(axis=1), self._vectors[some] / areas[:, None], areas)

    def _cost(self, plane: Plane) -> float:
        """About how much the cut would change the hulls' volume."""
        if not len(section := self._section(plane)):
            return np.inf
        above = self._sample @ plane[0] > plane[1]
        volumes = [_hull_volume(section, self._sample[side]) for side in (above, ~above)]
        uncut = _hull_volume(section, self._sample) if self._is_sampled else 0.0  # The section adds to a sample.
        # No single cut shrinks the hull of a ring. Among such equals, take the most even one.
        return sum(volumes) - uncut + 0.01 * max(volumes)

    @cached_property
    def _edges(self) -> Indices:
        ends = np.array([self._faces.ravel(), self._faces[:, (1, 2, 0)].ravel()])
        return ends.compress(ends[0] < ends[1], axis=1)

    def _section(self, plane: Plane) -> Floats:
        """Some of the points where edges cross the plane."""
        heights = self._vertices @ plane[0] - plane[1]
        crossing = np.flatnonzero(np.not_equal(*(heights > 0)[self._edges]))
        start, end = self._edges[:, crossing[:: 1 + len(crossing) // _FACES_GLANCED_AT]]
        shares = heights[start] / (heights[start] - heights[end])
        section: Floats = self._vertices[start] + shares[:, None] * (self._vertices[end] - self._vertices[start])
        return section


def _hull_volume(*points: Floats) -> float:
    return float(Manifold.hull_points(np.concatenate(points)).volume())


def _separated(solid: Manifold) -> list[Manifold]:
    """Its separate bodies. A solid with a closed cavity stays whole, since the cavity would come out as a body."""
    parts = solid.decompose()
    return parts if all(part.volume() >= 0 for part in parts) else [solid]


def _cut(part: Manifold, plane: Plane) -> list[Manifold]:
    """Empty if the plane misses it."""
    halves = part.split_by_plane(tuple(plane[0]), plane[1])
    return [] if any(half.is_empty() for half in halves) else [each for half in halves for each in _separated(half)]
