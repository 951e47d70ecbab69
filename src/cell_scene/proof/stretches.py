"""Finds how far along a path two bodies stay near each other without a break."""

from math import inf

from cell_scene.proof.compile import entry
from cell_scene.proof.distance import least_distance
from cell_scene.proof.motion import drift_of, relative_pose, set_knot, set_strides
from cell_scene.proof.records import Bodies, Curve, JointTree, Scratches, Shapes

HYSTERESIS_M = 2e-4
"""A stretch ends only this far beyond the gap, and may overlook a pair that gets twice as far for a moment."""
_MOST_STEPS = 1_000_000


@entry
def end_of_stretch(
    shapes: Shapes,
    scratches: Scratches,
    motion: JointTree,
    curve: Curve,
    pair: Bodies,
    gap_m: float,
    start: float,
    end: float,
) -> float:
    """The first place from ``start`` towards ``end``, which may lie before it, where the pair has left the gap.

    Infinite, with the sign of that direction, if it never does. No step is long enough for the pair to leave and
    return.
    """
    a = pair[0]
    b = pair[1]
    direction = 1.0 if end >= start else -1.0
    place = start
    step = 1e-3
    room_m = 0.0
    for _ in range(_MOST_STEPS):
        if room_m == 0:
            set_knot(motion, curve, 0, place)
            pose = relative_pose(motion, a, b, 0)
            near_m = gap_m + HYSTERESIS_M
            distance_m = least_distance(shapes, scratches[0], a, b, pose, pose, False, near_m, 0.0, 0.0, 0.0)[0]
            if distance_m == inf:
                break
            if place == end:
                return direction * inf
            room_m = max(near_m - max(distance_m, 0.0), 0.0) + HYSTERESIS_M
        onward = end if step >= abs(end - place) else place + direction * step
        set_knot(motion, curve, 0, min(place, onward))
        set_knot(motion, curve, 1, max(place, onward))
        set_strides(motion, curve, 1)
        travel_m = drift_of(motion, a, b.frame, 1)[1]
        step = abs(onward - place) * min(0.9 * room_m / travel_m, 4.0)
        if travel_m <= room_m:
            place = onward
            room_m = 0.0
    return place
