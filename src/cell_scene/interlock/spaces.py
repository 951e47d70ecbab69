"""The space that a motion may take, as boxes, and whether two such spaces meet.

The boxes are coarse. That costs only overlap in time: whether a motion is clear is proven on the real shapes.
"""

from functools import lru_cache
from math import inf

import numpy as np

from cell_scene.geometry.poses import Floats, Indices, invert, transform_points
from cell_scene.geometry.shapes import Shape

_BOXES_AT_A_TIME = 64


class Space:
    """Boxes in the world.

    Args:
        world_from_box: (N, 4, 4).
        half_m: (N, 3) half their sizes.
        until: (N,) rising: a box is needed until the motion's progress has passed this. By default for ever.
    """

    def __init__(self, world_from_box: Floats, half_m: Floats, until: Floats | None = None) -> None:
        self.centres = world_from_box[:, :3, 3]
        self.axes = world_from_box[:, :3, :3]
        self.half_m = half_m
        self.until = np.full(len(half_m), inf) if until is None else until
        reach_m = np.einsum("nij,nj->ni", np.abs(self.axes), half_m)
        self.low = self.centres - reach_m
        self.high = self.centres + reach_m
        self.bounds = self.low.min(axis=0, initial=inf), self.high.max(axis=0, initial=-inf)

    @classmethod
    def around(cls, shapes: tuple[Shape, ...]) -> "Space":
        """Of shapes that are given in the world."""
        boxes = [box_around(shape) for shape in shapes]
        return cls(
            np.reshape([pose for pose, _ in boxes], (-1, 4, 4)), np.reshape([half for _, half in boxes], (-1, 3))
        )

    def rows_within(self, low: Floats, high: Floats) -> Indices:
        return np.flatnonzero(((self.low <= high) & (self.high >= low)).all(axis=1))


def box_around(shape: Shape) -> tuple[Floats, Floats]:
    """Its pose (4, 4) in the shape's body, and half its size (3,)."""
    points = transform_points(invert(shape.body_from_shape), shape.outline)
    low = points.min(axis=0)
    high = points.max(axis=0)
    shape_from_box = np.eye(4)
    shape_from_box[:3, 3] = (low + high) / 2
    return shape.body_from_shape @ shape_from_box, (high - low) / 2


def meet(a: Space, progress_a: float, b: Space, progress_b: float = 0.0) -> bool:
    """Whether what remains of two motions could meet. Asking again with more progress is cheap."""
    return any(until_a >= progress_a and until_b >= progress_b for until_a, until_b in _last_meetings(a, b))


@lru_cache(maxsize=512)
def _last_meetings(a: Space, b: Space) -> tuple[tuple[float, float], ...]:
    """The values of ``until`` of those pairs of boxes that meet, and that no later pair stands in for."""
    rows_a = a.rows_within(*b.bounds)[::-1]
    rows_b = b.rows_within(*a.bounds)
    meetings = []
    latest_b = -inf
    for first in range(0, len(rows_a), _BOXES_AT_A_TIME):
        rows_b = rows_b[b.until[rows_b] > latest_b]
        if not len(rows_b):
            break
        some = rows_a[first : first + _BOXES_AT_A_TIME]
        near = ((a.low[some, None] <= b.high[rows_b]) & (a.high[some, None] >= b.low[rows_b])).all(axis=2)
        index_a, index_b = np.nonzero(near)
        pairs_a = some[index_a]
        pairs_b = rows_b[index_b]
        meeting = ~_are_apart(a, pairs_a, b, pairs_b)
        for until_a, until_b in zip(
            a.until[pairs_a[meeting]].tolist(), b.until[pairs_b[meeting]].tolist(), strict=True
        ):
            if until_b > latest_b:
                latest_b = until_b
                meetings.append((until_a, until_b))
    return tuple(meetings)


def _are_apart(a: Space, rows_a: Indices, b: Space, rows_b: Indices) -> np.ndarray:
    """For each pair: whether the plane of some face lies between the two."""
    axes_a = a.axes[rows_a]
    axes_b = b.axes[rows_b]
    half_a = a.half_m[rows_a]
    half_b = b.half_m[rows_b]
    offset = b.centres[rows_b] - a.centres[rows_a]
    turned = np.abs(axes_a.swapaxes(1, 2) @ axes_b)
    gaps_a = np.abs(np.einsum("ni,nij->nj", offset, axes_a)) - half_a - np.einsum("nij,nj->ni", turned, half_b)
    gaps_b = np.abs(np.einsum("ni,nij->nj", offset, axes_b)) - half_b - np.einsum("nij,ni->nj", turned, half_a)
    apart: np.ndarray = (gaps_a > 0).any(axis=1) | (gaps_b > 0).any(axis=1)
    return apart
