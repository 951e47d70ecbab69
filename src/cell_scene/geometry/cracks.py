"""Patches the cracks in a mesh, and leaves its real openings alone.

Exporters leave T-junctions and slits, and drop single triangles. The border of each hole is closed in by triangles,
the narrowest first. A crack closes entirely in this way, while an opening stays wider than any patch may be.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import combinations, islice, product
from math import dist, sqrt

import numpy as np

from cell_scene.geometry.poses import Floats
from cell_scene.geometry.triangles import Faces, undirected_edges

WIDEST_CRACK_M = 0.025
WIDEST_CRACK_SHARE = 0.05
"""Of the shell's breadth, so that a small cup keeps its mouth too."""

_MOST_BORDERS_AT_A_VERTEX = 16


def patches_over_cracks(vertices_m: Floats, faces: Faces, breadths_m: Floats) -> Faces:
    """New triangles between the given vertices. ``breadths_m`` (F,) is the middle extent of each face's shell."""
    edges, first_use, uses = np.unique(undirected_edges(faces), return_index=True, return_counts=True)
    ends = np.column_stack(np.divmod(edges[uses == 1], 1 << 32))
    border = _Border(vertices_m, ends, _widest_m(breadths_m[first_use[uses == 1] // 3]))
    existing = set(map(frozenset, faces[np.isin(faces, ends).all(axis=1)].tolist()))
    patches = [patch for patch in border.close_in() if frozenset(patch) not in existing]
    return np.array(patches, dtype=np.int64).reshape(-1, 3)


def patches_that_face_alike(vertices_m: Floats, faces: Faces, breadths_m: Floats) -> Faces:
    """As `patches_over_cracks`, but each faces as the triangles around it do, so that every edge gets its reverse.

    This also closes tangled cracks, where slivers fold over each other. It needs triangles that face alike.
    """
    edges, first_use, edge_of_corner = np.unique(undirected_edges(faces), return_index=True, return_inverse=True)
    surplus = np.bincount(edge_of_corner, np.sign(faces[:, (1, 2, 0)] - faces).ravel()).astype(np.intp)
    rows = np.repeat(np.arange(len(edges)), np.abs(surplus))
    ends = np.column_stack(np.divmod(edges[rows], 1 << 32))
    ends = np.where(surplus[rows, None] > 0, ends[:, ::-1], ends)
    border = _DirectedBorder(vertices_m, ends, _widest_m(breadths_m[first_use[rows] // 3]))
    return np.array(border.close_in(), dtype=np.int64).reshape(-1, 3)


def _widest_m(breadths_m: Floats) -> Floats:
    return np.minimum(WIDEST_CRACK_SHARE * breadths_m, WIDEST_CRACK_M)


class _Border:
    """The edges that still need a triangle. Here they have no direction, and a second triangle settles one."""

    def __init__(self, vertices_m: Floats, ends: Faces, widest_m: Floats) -> None:
        self._onward: dict[int, Counter[int]] = defaultdict(Counter)
        self._backward: dict[int, Counter[int]] = defaultdict(Counter)
        for a, b in ends.tolist():
            self._add(a, b)
        self._points = dict(zip(ends.ravel().tolist(), vertices_m[ends.ravel()].tolist(), strict=True))
        self._widest_m = dict(zip(ends.ravel().tolist(), widest_m.repeat(2).tolist(), strict=True))
        self._waiting: list[tuple[float, int, int, int]] = []

    def close_in(self) -> list[tuple[int, int, int]]:
        for corner in self._points:
            self._offer(corner)
        patches = []
        while self._waiting:
            _, a, corner, b = heapq.heappop(self._waiting)
            while corner in self._onward[a] and b in self._onward[corner]:
                patches.append((a, corner, b))
                for edge in ((corner, a), (b, corner), (a, b)):
                    self._add(*edge)
                self._offer(a)
                self._offer(b)
        return patches

    def _add(self, a: int, b: int) -> None:
        for start, end in ((a, b), (b, a)):
            if self._onward[start].pop(end, None) is None:
                self._onward[start][end] = 1

    def _ears(self, corner: int) -> Iterable[tuple[int, int]]:
        return combinations(sorted(self._onward[corner])[:_MOST_BORDERS_AT_A_VERTEX], 2)

    def _offer(self, corner: int) -> None:
        """Queues the patches between two border edges that meet here. A missing triangle fits at any size."""
        for a, b in self._ears(corner):
            width_m = self._width_m(a, corner, b)
            if width_m <= self._widest_m[corner] or a in self._onward[b]:
                heapq.heappush(self._waiting, (width_m, a, corner, b))

    def _width_m(self, a: int, b: int, c: int) -> float:
        """The triangle's least height, by Heron's formula."""
        points = self._points
        x, y, z = (dist(points[start], points[end]) for start, end in ((a, b), (b, c), (c, a)))
        area_m2 = sqrt(max((x + y + z) * (y + z - x) * (x + z - y) * (x + y - z), 0.0)) / 4
        return 2 * area_m2 / max(x, y, z, 1e-12)


class _DirectedBorder(_Border):
    """Each edge runs as its missing triangle would have it, and only its reverse settles it."""

    def _add(self, a: int, b: int) -> None:
        if a in self._onward[b]:
            self._onward[b] -= Counter([a])
            self._backward[a] -= Counter([b])
        else:
            self._onward[a][b] += 1
            self._backward[b][a] += 1

    def _ears(self, corner: int) -> Iterable[tuple[int, int]]:
        sides = self._backward[corner], self._onward[corner]
        before, after = (islice(side, _MOST_BORDERS_AT_A_VERTEX) for side in sides)
        return product(before, after)
