"""A path in joint space as the proof takes it, and what a place on it means to the caller."""

from copy import copy
from functools import cache
from math import inf
from typing import NamedTuple

import numpy as np

from cell_scene.geometry.poses import Floats
from cell_scene.planners.checks.results import CheckRefused
from cell_scene.proof.curves import STRAIGHT, locate, measure_lines
from cell_scene.proof.records import Curve
from cell_scene.scene.snapshot import Reason

MAX_LENGTH = 10_000.0
"""A path's length is the sum of its joints' travel, in rad and m."""
_SHARES = np.linspace(0.0, 1.0, 17)


def require_bounded(length: float) -> None:
    if not length <= MAX_LENGTH:
        travel = f"The path's joints travel {length:.3g} rad or m in all"
        raise CheckRefused(f"{travel}, and {MAX_LENGTH:,.0f} is the most. Check its units, or check it in parts.")


class PathPoint(NamedTuple):
    """A place on a path, as a Contact gives it."""

    waypoint: float
    fraction: float
    time_s: float | None
    positions: list[float]


class Path:
    """A curve, and the part of it that is to be checked. A place on it grows from 0 to ``length``.

    window: (1, 2) the places between which it is checked. An infinite one is its end.
    ends: The places at or around the window at which the motion begins and ends; None where that is not known.
    is_still: The window is one long end.
    times_s: Of the curve's points, if it is timed.
    first_waypoint: The caller's number for the curve's first point.
    reasons: Why it cannot be clear, whatever it passes.
    """

    window = np.array([[0.0, inf]])
    is_still = False
    times_s: Floats | None = None
    first_waypoint = 0
    reasons: tuple[Reason, ...] = ()

    def __init__(self, curve: Curve, length: float) -> None:
        require_bounded(length)
        self.curve = curve
        self.length = length
        self.ends: tuple[float | None, float | None] = 0.0, length

    @classmethod
    def straight(cls, waypoints: Floats) -> "Path":
        """The straight lines between waypoints (N, C), wherever they lie."""
        points = np.array(waypoints if len(waypoints) > 1 else [waypoints[0]] * 2, dtype=np.float64, order="C")
        return cls(*_lines(points))

    @staticmethod
    def edges(starts: Floats, ends: Floats) -> Curve:
        """Straight edges (N, C) as one curve, in which edge ``k`` leads from point ``2 k`` to the next."""
        curve, length = _lines(np.hstack([starts, ends]).reshape(2 * len(starts), -1))
        if length > MAX_LENGTH:
            require_bounded(float(np.abs(ends - starts).sum(axis=1).max()))
        return curve

    @property
    def points(self) -> Floats:
        """(N, C)."""
        points: Floats = self.curve.points
        return points

    def part(self, first: int, last: int, begins: int | None, ends: int | None, is_still: bool = False) -> "Path":
        """The same, checked from one point to another. The motion begins and ends at the points given, if any."""
        places = self.curve.places
        part = copy(self)
        part.window = np.array([[places[first], places[last]]])
        part.ends = None if begins is None else places.item(begins), None if ends is None else places.item(ends)
        part.is_still = is_still
        return part

    def spot(self, place: float) -> PathPoint:
        positions = np.empty(self.points.shape[1])
        point = locate(self.curve, place, positions)
        time_s = None if self.times_s is None else float(np.interp(point, np.arange(len(self.times_s)), self.times_s))
        return PathPoint(point + self.first_waypoint, self._fraction(place, point), time_s, positions.tolist())

    def _fraction(self, place: float, point: float) -> float:
        if not place or not len(self.curve.bends):
            return place / self.length if place else 0.0
        # Along a bend, places go by time.
        coefficients = self.curve.bends.view(np.float64).reshape(*self.curve.bends.shape, -1)[..., :5]
        rises = coefficients @ _SHARES ** np.arange(1, 6)[:, None]
        lengths = np.cumsum([0.0, *np.abs(np.diff(rises)).sum(axis=1).ravel()])
        return float(np.interp(point * (len(_SHARES) - 1), np.arange(len(lengths)), lengths) / lengths[-1])


def _lines(points: Floats) -> tuple[Curve, float]:
    """With their length, which is infinite if a point is no number."""
    places = np.empty(len(points))
    length = measure_lines(points, _no_limits(points.shape[1]), places)
    return Curve(points, places, STRAIGHT), length


@cache
def _no_limits(columns: int) -> Floats:
    return np.tile((-inf, inf), (columns, 1))


STANDING = Path.straight(np.empty((1, 0)))
"""The path of bodies that no joint moves."""
