"""Patches the cracks in a mesh, and leaves its real openings alone.

Exporters leave T-junctions and slits, and drop single triangles. The border of each hole is closed in by triangles,
the narrowest first. A crack closes entirely in this way, while an opening stays wider than any patch may be.
"""

import heapq
from collections import defaultdict
from itertools import combinations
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
    widest_m = np.minimum(WIDEST_CRACK_SHARE * breadths_m[first_use[uses == 1] // 3], WIDEST_CRACK_M)
    border = _Border(vertices_m, ends, widest_m)
    existing = set(map(frozenset, faces[np.isin(faces, ends).all(axis=1)].tolist()))
    patches = [patch for patch in border.close_in() if frozenset(patch) not in existing]
    return np.array(patches, dtype=np.int64).reshape(-1, 3)


class _Border:
    """The edges that have a triangle on one side only."""

    def __init__(self, vertices_m: Floats, ends: Faces, widest_m: Floats) -> None:
        self._neighbours: dict[int, set[int]] = defaultdict(set)
        for a, b in ends.tolist():
            self._toggle(a, b)
        self._points = dict(zip(ends.ravel().tolist(), vertices_m[ends.ravel()].tolist(), strict=True))
        self._widest_m = dict(zip(ends.ravel().tolist(), widest_m.repeat(2).tolist(), strict=True))
        self._waiting: list[tuple[float, int, int, int]] = []

    def close_in(self) -> list[tuple[int, int, int]]:
        for corner in self._points:
            self._offer(corner)
        patches = []
        while self._waiting:
            _, a, corner, b = heapq.heappop(self._waiting)
            if {a, b} <= self._neighbours[corner]:
                patches.append((a, corner, b))
                for edge in ((a, corner), (corner, b), (b, a)):
                    self._toggle(*edge)
                self._offer(a)
                self._offer(b)
        return patches

    def _toggle(self, a: int, b: int) -> None:
        self._neighbours[a] ^= {b}
        self._neighbours[b] ^= {a}

    def _offer(self, corner: int) -> None:
        """Queues the patches between two border edges that meet here. A missing triangle fits at any size."""
        for a, b in combinations(sorted(self._neighbours[corner])[:_MOST_BORDERS_AT_A_VERTEX], 2):
            width_m = self._width_m(a, corner, b)
            if width_m <= self._widest_m[corner] or b in self._neighbours[a]:
                heapq.heappush(self._waiting, (width_m, a, corner, b))

    def _width_m(self, a: int, b: int, c: int) -> float:
        """The triangle's least height, by Heron's formula."""
        points = self._points
        x, y, z = (dist(points[start], points[end]) for start, end in ((a, b), (b, c), (c, a)))
        area_m2 = sqrt(max((x + y + z) * (y + z - x) * (x + z - y) * (x + y - z), 0.0)) / 4
        return 2 * area_m2 / max(x, y, z, 1e-12)
