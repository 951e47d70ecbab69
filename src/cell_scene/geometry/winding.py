"""Which points a closed surface winds around."""

import numpy as np

from cell_scene.geometry.poses import Floats, Indices, Mask

# Rays go along Z after this shear, so that they miss the edges of upright shapes.
_SHEAR = np.array([[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.01234567, 0.03141593, 1.0]])
_MOST_COLUMNS = 48


class Winding:
    """Counts the triangles above each point. They are sorted into a grid of columns, so that few are looked at."""

    def __init__(self, triangles: Floats) -> None:
        self._triangles = triangles @ _SHEAR
        outlines = self._triangles[..., :2]
        self._size = min(int(np.sqrt(len(triangles) / 8)) + 1, _MOST_COLUMNS)
        self._low = outlines.min(axis=(0, 1))
        self._pitch = np.maximum(outlines.max(axis=(0, 1)) - self._low, 1e-9) / self._size
        first = self._column_of(outlines.min(axis=1))
        spans = self._column_of(outlines.max(axis=1)) - first + 1
        rows, steps = _expanded(spans.prod(axis=1))
        columns = (first[rows] + np.column_stack(np.divmod(steps, spans[rows, 1]))) @ (self._size, 1)
        self._members = rows[np.argsort(columns)]
        self._counts = np.bincount(columns, minlength=self._size**2)
        self._starts = np.cumsum(self._counts) - self._counts

    def surrounds(self, points: Floats) -> Mask:
        points = points @ _SHEAR
        columns = self._column_of(points[:, :2]) @ (self._size, 1)
        rows, steps = _expanded(self._counts[columns])
        x, y, z = (self._triangles[self._members[self._starts[columns][rows] + steps]] - points[rows, None]).T
        weights = x[[1, 2, 0]] * y[[2, 0, 1]] - x[[2, 0, 1]] * y[[1, 2, 0]]
        facing = (weights > 0).all(axis=0).astype(int) - (weights < 0).all(axis=0)
        is_above = facing * (weights * z).sum(axis=0) > 0
        surrounded: Mask = np.bincount(rows, facing * is_above, minlength=len(points)) != 0
        return surrounded

    def _column_of(self, places: Floats) -> Indices:
        columns: Indices = np.clip((places - self._low) / self._pitch, 0, self._size - 1).astype(np.intp)
        return columns


def _expanded(counts: Indices) -> tuple[Indices, Indices]:
    """Each row's index ``counts`` times, and beside it 0, 1, 2 and so on."""
    rows = np.repeat(np.arange(len(counts)), counts)
    return rows, np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]
