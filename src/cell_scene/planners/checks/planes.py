"""Proves two bodies apart by planes between them, or finds where they meet.

Tesseract measures two convex pieces at one knot. Its normal gives a plane that is fixed to the second body. If a piece
of the first is beyond that plane at both ends of an interval, by more than the slack, it is beyond it all the way.
The heights come from the pieces' own vertices, so a poor normal can fail to prove, but cannot prove what is false.
"""

from typing import NamedTuple

import numpy as np

from cell_scene.geometry.poses import Floats, Indices
from cell_scene.planners.checks.gauge import Gauge, Reading
from cell_scene.planners.checks.volumes import Pieces, bounds_of

TOUCH_M = 1.5e-4
"""Bodies that may touch may overlap by this much, since flush faces never agree to the last digit."""
RESOLUTION_M = 5e-5
"""A pair that comes this near to its limit is in contact. Without such a band, a graze could be refined for ever."""
_READING_ERROR_M = 5e-4
"""Near contact, Tesseract can overstate a distance by a tenth of a millimetre."""
_BACK_OFF_M = 2e-3
_INTERVALS_PER_PLANE = 64
_PAIRS_AT_ONCE = 1_000_000


class Touch(NamedTuple):
    """``end`` is 0 at the interval's start and 1 at its end."""

    interval: int
    end: int
    reading: Reading


class Encounter:
    """Two bodies over N intervals in path order. ``b_from_a`` (N, 2, 4, 4) relates their boxes at both ends of each."""

    def __init__(self, gauge: Gauge, a: Pieces, b: Pieces, b_from_a: Floats, slack_m: Floats, gap_m: float) -> None:
        self._gauge, self._a, self._b = gauge, a, b
        self._b_from_a, self._slack_m, self._gap_m = b_from_a, slack_m, gap_m

    def settle(self, last_reading: int) -> tuple[list[int], Touch | None]:
        """The intervals that are too long to prove, and the first touch. What lies after that is not examined."""
        unproven: list[int] = []
        doubts = self._near_pieces()
        while doubts.shape[1]:
            first = doubts[:, 0].tolist()
            interval = first[0]
            touch = None
            for end in (1, 0) if self._gauge.readings < last_reading else ():
                reading, touches, heights_m = self._read(doubts, end)
                if touches:
                    touch = Touch(interval, end, reading)
                still_open = heights_m <= self._gap_m
                if touch is None and not still_open[0]:
                    doubts = doubts[:, still_open]
                    break
            else:
                if touch is not None:
                    return [*unproven, interval][: len(unproven) + touch.end], touch
                unproven.append(interval)
                doubts = doubts[:, doubts[0] != interval]
        return unproven, None

    def _read(self, doubts: Indices, end: int) -> tuple[Reading, bool, Floats]:
        """The first doubt at one end: its reading, whether it touches, and the gap that this proves for every doubt."""
        interval, piece_a, piece_b = doubts[:, 0].tolist()
        pose = self._b_from_a[interval, end]
        reading = self._gauge.measure(self._a, piece_a, self._b, piece_b, pose)
        there_m, heights_m = self._heights(doubts, end, reading.normal)
        if there_m < min(reading.distance_m, self._gap_m + 2 * RESOLUTION_M) - RESOLUTION_M / 4:
            # Normals are poor where faces lie flush. With the pieces drawn apart along one, the next is good.
            apart = pose.copy()
            apart[:3, 3] += reading.normal * (_BACK_OFF_M - min(reading.distance_m, 0.0))
            normal = self._gauge.measure(self._a, piece_a, self._b, piece_b, apart).normal
            again_m, better_m = self._heights(doubts, end, normal)
            there_m, heights_m = max(there_m, again_m), np.maximum(heights_m, better_m)
        if there_m > reading.distance_m:
            reading = reading._replace(distance_m=there_m)
        # A pair that must keep apart gets no benefit of the doubt.
        limit_m = self._gap_m + (_READING_ERROR_M if self._gap_m >= 0 else RESOLUTION_M)
        return reading, there_m < self._gap_m + RESOLUTION_M and reading.distance_m < limit_m, heights_m

    def _heights(self, doubts: Indices, end: int, normal: Floats) -> tuple[float, Floats]:
        start, heights_m = int(doubts[0, 0]), np.full(doubts.shape[1], -np.inf)
        intervals, pieces_a, pieces_b = doubts[:, : doubts[0].searchsorted(start + _INTERVALS_PER_PLANE)]
        poses = self._b_from_a[start : intervals[-1] + 1]
        lowest_a = self._a.lowest((normal @ poses[..., :3, :]).reshape(-1, 4))
        depth_b = self._b.lowest(np.array([[*(-normal).tolist(), 0.0]]))[0]
        throughout = np.minimum(lowest_a[::2], lowest_a[1::2])[intervals - start, pieces_a]
        there_m = float(lowest_a[end, pieces_a[0]] + depth_b[pieces_b[0]])
        heights_m[: len(intervals)] = throughout + depth_b[pieces_b] - self._slack_m[intervals]
        return there_m, heights_m

    def _near_pieces(self) -> Indices:
        """(3, D) interval, piece of a and piece of b, wherever their bounds in b's box do not prove them apart."""
        a, b, count = self._a, self._b, len(self._slack_m)
        if len(a.shapes) == len(b.shapes) == 1:
            doubts = np.zeros((3, count), dtype=np.intp)
            doubts[0] = np.arange(count)
            return doubts
        poses = (self._b_from_a.reshape(-1, 4) @ a.box_from_piece).reshape(-1, 2 * count, 4, 4)
        at_ends = bounds_of(poses, a.half_m).transpose(2, 1, 0)
        least = -np.maximum(at_ends[:, ::2], at_ends[:, 1::2]) - (self._slack_m + self._gap_m)[:, None]
        theirs = b.flipped_bounds.T
        near_a = np.array((theirs.max(axis=1)[:, None, None] >= least).all(axis=0).nonzero())
        found = []
        for some in np.array_split(near_a, 1 + near_a.shape[1] * len(b.shapes) // _PAIRS_AT_ONCE, axis=1):
            which, pieces_b = (theirs[:, None] >= least[:, some[0], some[1], None]).all(axis=0).nonzero()
            found.append(np.vstack([some[:, which], pieces_b]))
        return np.hstack(found)
