"""Finds the farthest of many points in a direction, which is all that the proof asks of a convex hull.

Directions are sorted into the cells of a cube's faces. Each cell lists the points that can be the farthest in one of
its directions. A point is left out only if one other is as far along all four edges of the cell, and so along every
direction within it. That needs no faces and no tolerance, so it holds for flat and repeated points too.

A table starts with the span of each cell, as 6 * side**2 + 1 offsets from its own start. The points' numbers follow.
"""

import numpy as np
from numpy.typing import NDArray

from cell_scene.geometry.poses import Floats
from cell_scene.proof.compile import entry, inlined
from cell_scene.proof.records import Integers, Rows, Vector
from cell_scene.proof.vectors import TINY, absolute, dot, minus

_MOST_CELLS_ALONG = 32


@inlined
def cell_of(direction: Vector, side: int) -> int:
    x, y, z = direction
    size_x, size_y, size_z = absolute(direction)
    if size_x >= size_y and size_x >= size_z:
        face = 0
        ahead = x
        across = y
        up = z
    elif size_y >= size_z:
        face = 2
        ahead = y
        across = z
        up = x
    else:
        face = 4
        ahead = z
        across = x
        up = y
    scale = 0.5 * side / max(abs(ahead), TINY)
    column = max(min(int(across * scale + 0.5 * side), side - 1), 0)
    row = max(min(int(up * scale + 0.5 * side), side - 1), 0)
    return ((face + (ahead < 0)) * side + row) * side + column


@inlined
def _direction(face: int, across: float, up: float) -> Vector:
    ahead = 1.0 - 2.0 * (face % 2)
    if face < 2:
        return ahead, across, up
    if face < 4:
        return up, ahead, across
    return across, up, ahead


@inlined
def _point(points: Rows, number: int) -> Vector:
    return points[number, 0], points[number, 1], points[number, 2]


@entry
def _refine(points: Rows, coarse: Integers, side: int, fine: Integers) -> int:
    """Fills the table with this many cells along each edge from the one with half as many. Returns its length."""
    end = 6 * side * side + 1
    width = 2.0 / side
    for cell in range(6 * side * side):
        face = cell // (side * side)
        row = cell // side % side
        column = cell % side
        parent = (face * (side // 2) + row // 2) * (side // 2) + column // 2
        start = end
        fine[cell] = start
        for index in range(coarse[parent], coarse[parent + 1]):
            fine[end] = coarse[index]
            end += 1
        left = column * width - 1.0
        low = row * width - 1.0
        edges = (
            _direction(face, left, low),
            _direction(face, left + width, low),
            _direction(face, left, low + width),
            _direction(face, left + width, low + width),
        )
        for across, up in ((0.5, 0.5), (0.1, 0.1), (0.9, 0.9), (0.1, 0.9), (0.9, 0.1)):
            probe = _direction(face, left + across * width, low + up * width)
            farthest = fine[start]
            for index in range(start, end):
                if dot(minus(_point(points, fine[index]), _point(points, farthest)), probe) > 0:
                    farthest = fine[index]
            kept = start
            for index in range(start, end):
                lead = minus(_point(points, fine[index]), _point(points, farthest))
                ahead = max(dot(lead, edges[0]), dot(lead, edges[1]), dot(lead, edges[2]), dot(lead, edges[3]))
                if ahead > 0 or fine[index] == farthest:
                    fine[kept] = fine[index]
                    kept += 1
            end = kept
    fine[6 * side * side] = end
    return end


def table_of(points: Floats) -> tuple[NDArray[np.int32], int]:
    """The table of points (N, 3), and how many cells lie along each edge of it."""
    points = np.ascontiguousarray(points, dtype=np.float64)
    count = len(points)
    table = np.concatenate([7 + count * np.arange(7), np.tile(np.arange(count), 6)]).astype(np.int32)
    side = 1
    while side * side < count and side < _MOST_CELLS_ALONG:
        side *= 2
        finer = np.empty(4 * len(table), dtype=np.int32)
        table = finer[: _refine(points, table, side, finer)]
    return table, side
