"""What a plan may ask of each joint, and how long a path then takes."""

from functools import lru_cache
from itertools import pairwise
from math import inf
from typing import NamedTuple

import numpy as np

from cell_scene.geometry.poses import Floats
from cell_scene.model.cell import Cell, JointLimits

DEFAULT_SPEED = 1.0
"""In rad/s or m/s, for a joint whose speed nobody states."""
_CORNER_COSINE = 0.85
"""The robot stops where its path turns more sharply than this in joint space."""


class Limits(NamedTuple):
    """Of all the cell's joints: positions (J, 2), speeds (J,) and accelerations (J,), which may be infinite."""

    positions: Floats
    speeds: Floats
    accelerations: Floats

    def times_s(self, columns: list[int], waypoints: Floats, least_s: Floats | float = 0.0) -> Floats:
        """(N,): when each waypoint is reached, from rest to rest. No segment takes less than ``least_s``."""
        steps = np.diff(waypoints, axis=0)
        cruise_s = np.maximum((np.abs(steps) / self.speeds[columns]).max(axis=1, initial=0.0), least_s)
        sizes = np.linalg.norm(steps, axis=1)
        stops = np.flatnonzero((steps[1:] * steps[:-1]).sum(axis=1) <= _CORNER_COSINE * sizes[1:] * sizes[:-1]) + 1
        times_s = np.zeros(len(waypoints))
        for first, last in pairwise([0, *stops.tolist(), len(steps)]):
            run_s = cruise_s[first:last]
            speeds = np.abs(steps[first:last]) / np.maximum(run_s, 1e-12)[:, None]
            ramp_s = float((speeds / self.accelerations[columns]).max(initial=0.0))
            times_s[first + 1 : last + 1] = times_s[first] + _with_ramps(np.cumsum(run_s), ramp_s)
        return times_s


@lru_cache(maxsize=8)
def limits_of(cell: Cell) -> Limits:
    """The URDF's, where an instance's planning limits do not replace them."""
    kinematics = cell.kinematics
    given = {name: each for instance in cell.instances.values() for name, each in instance.planning_limits.items()}
    count = len(kinematics.movable)
    limits = Limits(np.empty((count, 2)), np.empty(count), np.empty(count))
    for column, joint in enumerate(kinematics.movable):
        own = given.get(joint.name, JointLimits())
        limits.positions[column, 0] = joint.lower if own.lower is None else max(own.lower, joint.lower)
        limits.positions[column, 1] = joint.upper if own.upper is None else min(own.upper, joint.upper)
        limits.speeds[column] = min(own.speed or inf, joint.speed_limit or inf)
        limits.accelerations[column] = own.acceleration or inf
    limits.speeds[np.isinf(limits.speeds)] = DEFAULT_SPEED
    return limits


def _with_ramps(cruise_s: Floats, ramp_s: float) -> Floats:
    """From times at full speed, those of a trapezoid that takes ``ramp_s`` to reach it."""
    if not len(cruise_s) or not ramp_s:
        return cruise_s
    total_s = cruise_s[-1]
    in_ramp_s = min(ramp_s, total_s) / 2  # What each ramp covers, as a time at full speed.
    speeding_up = np.sqrt(2 * ramp_s * np.minimum(cruise_s, in_ramp_s))
    cruising = np.clip(cruise_s - in_ramp_s, 0.0, total_s - 2 * in_ramp_s)
    slowing = np.sqrt(2 * ramp_s * in_ramp_s) - np.sqrt(2 * ramp_s * np.clip(total_s - cruise_s, 0.0, in_ramp_s))
    times_s: Floats = speeding_up + cruising + slowing
    return times_s
