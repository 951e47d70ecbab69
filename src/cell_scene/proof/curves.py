"""Paths in joint space: straight lines, or the polynomials that joint_trajectory_controller runs between two points.

A segment is a line if its ends have positions alone, a cubic if both have velocities, and a quintic if both have
accelerations too.
"""

from math import inf

import numpy as np

from cell_scene.geometry.poses import Floats
from cell_scene.proof.compile import entry, inlined
from cell_scene.proof.records import BEND, Bend, Bends, Curve, Integers, Numbers, Rows
from cell_scene.proof.vectors import TINY

STRAIGHT = np.zeros((0, 0), dtype=BEND)
_SAMPLES = 64
"""A peak of a quintic, or of its slope, is missed by less than a thousandth of its height."""


@inlined
def _rise(bend: Bend, share: float) -> float:
    return float(share * (bend.c1 + share * (bend.c2 + share * (bend.c3 + share * (bend.c4 + share * bend.c5)))))


@inlined
def _slope(bend: Bend, share: float) -> float:
    inner = 3 * bend.c3 + share * (4 * bend.c4 + share * 5 * bend.c5)
    return float(bend.c1 + share * (2 * bend.c2 + share * inner))


@inlined
def segment_at(curve: Curve, place: float) -> int:
    """The last one that begins at or before the place."""
    first = 0
    last = len(curve.places) - 2
    while first < last:
        middle = (first + last + 1) // 2
        if curve.places[middle] <= place:
            first = middle
        else:
            last = middle - 1
    return first


@inlined
def share_at(curve: Curve, segment: int, place: float) -> float:
    share = (place - curve.places[segment]) / max(curve.places[segment + 1] - curve.places[segment], TINY)
    return float(min(max(share, 0.0), 1.0))


@inlined
def position_at(curve: Curve, segment: int, share: float, column: int) -> float:
    start = curve.points[segment, column]
    if len(curve.bends):
        return float(start + _rise(curve.bends[segment, column], share))
    return float(start + share * (curve.points[segment + 1, column] - start))


@inlined
def bow_of(
    curve: Curve, column: int, first: int, last: int, start: float, end: float, position: float, step: float
) -> float:
    """The most that a column leaves its chord between two places, which lie in the segments ``first`` and ``last``."""
    slope = step / max(end - start, TINY)
    bow = 0.0
    for point in range(first + 1, last + 1):
        bow = max(bow, abs(curve.points[point, column] - position - slope * (curve.places[point] - start)))
    if not len(curve.bends):
        return bow
    entered = share_at(curve, first, start)
    left = share_at(curve, last, end)
    if first == last:
        return float(curve.bends[first, column].curl * (left - entered) ** 2)
    curl = max(curve.bends[first, column].curl * (1 - entered) ** 2, curve.bends[last, column].curl * left**2)
    for segment in range(first + 1, last):
        curl = max(curl, curve.bends[segment, column].curl)
    return float(bow + curl)


@entry
def measure_lines(points: Rows, limits: Rows, places: Numbers) -> float:
    """Fills the places of straight segments, and returns their length.

    It is infinite if a point is no number, or not within its column's limits (C, 2).
    """
    total = 0.0
    for point in range(len(points)):
        for column in range(points.shape[1]):
            if not limits[column, 0] <= points[point, column] <= limits[column, 1]:
                return inf
            total += abs(points[point, column] - points[max(point - 1, 0), column])
        places[point] = total
    return total if total < inf else inf


@inlined
def _fit_bend(bend: Bend, degree: int, rise: float, v0: float, v1: float, a0: float, a1: float) -> None:
    """Velocities and accelerations are by the share of the segment."""
    bend.c1 = rise
    bend.c2 = bend.c3 = bend.c4 = bend.c5 = 0.0
    if degree == 3:
        bend.c1 = v0
        bend.c2 = 3 * rise - 2 * v0 - v1
        bend.c3 = -2 * rise + v0 + v1
    elif degree == 5:
        bend.c1 = v0
        bend.c2 = a0 / 2
        bend.c3 = 10 * rise - 6 * v0 - 4 * v1 - 1.5 * a0 + 0.5 * a1
        bend.c4 = -15 * rise + 8 * v0 + 7 * v1 + 1.5 * a0 - a1
        bend.c5 = 6 * rise - 3 * v0 - 3 * v1 - 0.5 * a0 + 0.5 * a1
    # The second derivative is a cubic. It lies within the Bezier control points of its two halves.
    b0 = 2 * bend.c2
    b1 = b0 + 2 * bend.c3
    b2 = b0 + 4 * bend.c3 + 4 * bend.c4
    b3 = b0 + 6 * bend.c3 + 12 * bend.c4 + 20 * bend.c5
    first_half = max(abs(b0), abs(b0 + b1) / 2, abs(b0 + 2 * b1 + b2) / 4)
    second_half = max(abs(b3), abs(b3 + b2) / 2, abs(b3 + 2 * b2 + b1) / 4)
    bend.curl = max(first_half, second_half) / 8


@entry
def _fit_segments(
    curve: Curve, times_s: Numbers, velocities: Rows, accelerations: Rows, orders: Integers, bends: Bends
) -> float:
    points = curve.points
    total = 0.0
    curve.places[0] = total
    for segment in range(len(points) - 1):
        after = segment + 1
        span_s = times_s[after] - times_s[segment]
        degree = 2 * min(orders[segment], orders[after]) + 1 if span_s > 0 else 1
        for column in range(points.shape[1]):
            bend = bends[segment, column]
            rise = points[after, column] - points[segment, column]
            v0 = velocities[segment, column] * span_s
            v1 = velocities[after, column] * span_s
            a0 = accelerations[segment, column] * span_s * span_s
            a1 = accelerations[after, column] * span_s * span_s
            _fit_bend(bend, degree, rise, v0, v1, a0, a1)
            # The sum of the coefficients is a number only if each of them is.
            total += max(abs(rise), bend.curl) + 0.0 * _rise(bend, 1.0)
        curve.places[after] = total
    return total


def timed_curve(points: Floats, times_s: Floats, velocities: Floats, accelerations: Floats, orders: Integers) -> Curve:
    """The curve through points (N, C). All arrays are contiguous, and the derivatives have the points' shape.

    ``orders`` (N,) says how many derivatives each point has. A segment that takes no time is a line.
    """
    bends = np.empty((len(points) - 1, points.shape[1]), dtype=BEND)
    curve = Curve(points, np.empty(len(points)), bends)
    _fit_segments(curve, times_s, velocities, accelerations, orders, bends)
    return curve


@entry
def find_excesses(curve: Curve, times_s: Numbers, limits: Rows, speed_limits: Numbers, excesses: Rows) -> bool:
    """Finds where a timed curve goes farthest beyond each column's limits (C, 2), and where it is most over its speed.

    ``excesses`` (C, 4) gets the amount beyond the limits and its segment, then the speed and its segment. It must start
    as zeros. Returns whether there is any. Segments that take no time are passed over.
    """
    found = False
    for segment in range(len(curve.bends)):
        span_s = times_s[segment + 1] - times_s[segment]
        for column in range(curve.points.shape[1] if span_s > 0 else 0):
            bend = curve.bends[segment, column]
            start = curve.points[segment, column]
            end = curve.points[segment + 1, column]
            low = limits[column, 0]
            high = limits[column, 1]
            is_within = low <= min(start, end) - bend.curl and max(start, end) + bend.curl <= high
            if is_within and abs(end - start) + 4 * bend.curl <= speed_limits[column] * span_s:
                continue
            for sample in range(_SAMPLES + 1):
                position = start + _rise(bend, sample / _SAMPLES)
                speed = abs(_slope(bend, sample / _SAMPLES)) / span_s
                if max(low - position, position - high) > excesses[column, 0]:
                    excesses[column, 0] = max(low - position, position - high)
                    excesses[column, 1] = segment
                    found = True
                if speed > max(speed_limits[column], excesses[column, 2]):
                    excesses[column, 2] = speed
                    excesses[column, 3] = segment
                    found = True
    return found


@entry
def locate(curve: Curve, place: float, positions: Numbers) -> float:
    """Fills the positions (C,) at a place. Returns the number of the point before it plus the share of its segment.

    Where the path waits, that is the first of the points at the place.
    """
    segment = segment_at(curve, place)
    while segment > 0 and curve.places[segment] >= place:
        segment -= 1
    share = share_at(curve, segment, place)
    for column in range(len(positions)):
        positions[column] = position_at(curve, segment, share, column)
    return segment + share
