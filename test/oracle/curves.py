"""Paths and timed trajectories, as SciPy's polynomials."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.interpolate import BPoly


@dataclass(frozen=True, eq=False)
class Curve:
    """Straight lines; cubics if it has velocities; quintics if it has accelerations too.

    That is what joint_trajectory_controller runs. Without `times_s`, its time is the waypoint's number.
    """

    waypoints: np.ndarray
    times_s: np.ndarray | None = None
    velocities: np.ndarray | None = None
    accelerations: np.ndarray | None = None

    @cached_property
    def at(self):
        """The posture at a time, or at each of an array of times."""
        if self.velocities is None:
            ends = np.stack([self.waypoints[:-1], self.waypoints[1:]] if len(self.waypoints) > 1 else [self.waypoints])
            return BPoly(ends, self.knots)
        given = [each for each in (self.waypoints, self.velocities, self.accelerations) if each is not None]
        return BPoly.from_derivatives(self.knots, np.stack(given, axis=1))

    @cached_property
    def knots(self):
        return np.arange(max(2.0, len(self.waypoints))) if self.times_s is None else self.times_s

    @property
    def timing(self):
        """The keywords for a check."""
        given = {name: getattr(self, name) for name in ("times_s", "velocities", "accelerations")}
        return {name: value for name, value in given.items() if value is not None}

    @property
    def extent(self):
        """Bounds on each joint, from the control points."""
        return self.at.c.min(axis=(0, 1)), self.at.c.max(axis=(0, 1))

    def times_apart(self, levers_m, step_m):
        """Times, with all the knots, between which the joints' travel times these levers is at most `step_m`."""
        control = self.at.c
        most_m = (len(control) - 1) * (np.abs(np.diff(control, axis=0)).max(axis=0, initial=0) @ levers_m)
        steps = np.r_[0, np.cumsum(np.floor(most_m / step_m) + 1)]
        return np.interp(np.arange(steps[-1] + 1), steps, self.knots)

    def shifted(self, shift, limits):
        """Moved as a whole, as far as the limits let it."""
        lowest, highest = self.extent
        shift = np.clip(shift, limits[0] - lowest, limits[1] - highest)
        return replace(self, waypoints=np.clip(self.waypoints + shift, *limits))


def random_curve(rng, start, limits):
    """A curve of any kind that begins near `start`, and stays within the limits."""
    span = np.minimum(limits[1] - limits[0], 6.0)
    kinds = (_posture, _corners, _corners, _one_joint, _waves, _timed_lines, _cubic, _cubic, _quintic, _quintic)
    while True:
        curve = kinds[rng.integers(len(kinds))](rng, span * rng.choice([0.02, 0.05, 0.12]))
        lowest, highest = curve.extent
        if (highest - lowest < limits[1] - limits[0]).all():
            return curve.shifted(start - curve.waypoints[0], limits)


def _posture(rng, scale):
    return Curve(np.zeros((1, len(scale))))


def _corners(rng, scale):
    """One in ten of its steps goes nowhere."""
    count = rng.integers(2, 5)
    return Curve(np.cumsum(rng.normal(size=(count, len(scale))) * scale * (rng.random((count, 1)) > 0.1), axis=0))


def _one_joint(rng, scale):
    end = np.eye(len(scale))[rng.integers(len(scale))] * rng.uniform(-8, 8) * scale
    return Curve(np.array([0 * end, end]))


def _waves(rng, scale):
    time = np.linspace(0, 1, rng.integers(35, 200))[:, None]
    wave = np.sin(time * rng.uniform(1, 30, len(scale))) * rng.uniform(0, 0.1)
    return Curve((time**2 * rng.normal(size=len(scale)) + wave) * scale)


def _timed_lines(rng, scale):
    waypoints = _corners(rng, scale).waypoints
    return Curve(waypoints, np.r_[0, np.cumsum(rng.uniform(0.1, 2, len(waypoints) - 1))])


def _cubic(rng, scale):
    """It swings far from the lines between its waypoints, and ends at rest."""
    lines = _timed_lines(rng, scale / 2)
    velocities = rng.normal(size=lines.waypoints.shape) * scale * 2 / np.diff(lines.times_s).max()
    velocities[-1] = 0
    return replace(lines, velocities=velocities)


def _quintic(rng, scale):
    cubic = _cubic(rng, scale)
    accelerations = rng.normal(size=cubic.waypoints.shape) * scale * 8 / np.diff(cubic.times_s).max() ** 2
    return replace(cubic, accelerations=accelerations)
