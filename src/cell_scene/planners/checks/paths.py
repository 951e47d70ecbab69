"""Straight lines in joint space between waypoints, and the places along them at which a check looks."""

from collections.abc import Iterator
from itertools import pairwise
from math import ceil

import numpy as np

from cell_scene.geometry.poses import Floats, Indices
from cell_scene.planners.checks.results import CheckRefused

MAX_LENGTH = 10_000.0
"""A path's length is the sum of its joints' travel, in rad and m."""
_STEP = 0.1
"""The distance between the first look's knots."""
_FEWEST_STEPS = 8
_MOST_STEPS = 64
_FEW_WAYPOINTS = 33
_MOST_WAYPOINTS = 2048
_SPLIT = np.linspace(0.0, 1.0, 9)[1:-1]


class Path:
    """A place on it is the length travelled so far."""

    def __init__(self, waypoints: Floats) -> None:
        lengths = np.zeros(len(waypoints))
        np.cumsum(np.abs(waypoints[1:] - waypoints[:-1]) @ np.ones(waypoints.shape[1]), out=lengths[1:])
        if not lengths[-1] <= MAX_LENGTH:
            travel = f"The path's joints travel {lengths[-1]:.3g} rad or m in all"
            raise CheckRefused(f"{travel}, and {MAX_LENGTH:,.0f} is the most. Check its units, or check it in parts.")
        advances = lengths[1:] > lengths[:-1]
        self._numbers = np.concatenate([[0], advances.nonzero()[0] + 1]) if advances.any() else np.zeros(2, np.intp)
        self.waypoints, self._places = waypoints[self._numbers], lengths[self._numbers]
        self.length = float(lengths[-1])

    def at(self, places: Floats) -> Floats:
        """Positions (K, J) at places (K,)."""
        index = np.interp(places, self._places, np.arange(len(self._places)))
        segment = np.minimum(index.astype(np.intp), len(self._places) - 2)
        start = self.waypoints[segment]
        positions: Floats = start + (index - segment)[:, None] * (self.waypoints[segment + 1] - start)
        return positions

    def waypoint_at(self, place: float) -> float:
        """Counted as the caller gave them, repeated ones included."""
        if place <= 0:
            return 0.0
        end = min(int(np.searchsorted(self._places, place)), len(self._places) - 1)
        return float(self._numbers[end] - (self._places[end] - place) / (self._places[end] - self._places[end - 1]))

    def first_knots(self) -> Iterator[tuple[Floats, Floats, Floats | None]]:
        """The path in stretches of bounded size: their knots, the positions there, and the bow between them.

        Knots skip waypoints where there are many. The bow (K, J) is then how far each joint leaves the straight line.
        """
        if len(self._places) <= _FEW_WAYPOINTS and (self._places[1:] - self._places[:-1]).max() <= _STEP:
            yield self._places, self.waypoints, None
            return
        by_length = np.linspace(0.0, self.length, ceil(self.length / (_STEP * _MOST_STEPS)) + 1)
        ends = np.union1d(by_length, self._places[::_MOST_WAYPOINTS])
        for start, end in pairwise(ends.tolist()):
            knots = np.linspace(start, end, max(_FEWEST_STEPS, ceil((end - start) / _STEP)) + 1)
            inside = slice(*np.searchsorted(self._places, (start, end)).tolist())
            if inside.stop - inside.start <= _FEW_WAYPOINTS:
                knots = np.union1d(knots, self._places[inside])
                yield knots, self.at(knots), None
            else:
                positions = self.at(knots)
                yield knots, positions, self._bow(knots, positions, inside)

    def finer_knots(self, knots: Floats, intervals: Indices) -> Floats:
        """Knots that split these intervals, and skip no waypoint in them."""
        starts, ends = knots[intervals], knots[intervals + 1]
        inner = starts[:, None] + (ends - starts)[:, None] * _SPLIT
        spans = zip(np.searchsorted(self._places, starts), np.searchsorted(self._places, ends), strict=True)
        return np.unique(np.concatenate([starts, ends, inner.ravel(), *(self._places[i:j] for i, j in spans)]))

    def _bow(self, knots: Floats, positions: Floats, inside: slice) -> Floats:
        index = np.interp(self._places[inside], knots, np.arange(len(knots)))
        interval = np.minimum(index.astype(np.intp), len(knots) - 2)
        straight = positions[interval] + (index - interval)[:, None] * (positions[1:] - positions[:-1])[interval]
        used, starts = np.unique(interval, return_index=True)
        bow = np.zeros((len(knots) - 1, positions.shape[1]))
        bow[used] = np.maximum.reduceat(np.abs(self.waypoints[inside] - straight), starts)
        return bow
