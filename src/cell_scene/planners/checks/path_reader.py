"""Reads what a caller gives as a path of some joints, and refuses what cannot be driven."""

from collections.abc import Callable, Sequence
from functools import partial
from math import inf, tau
from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike

from cell_scene.errors import did_you_mean
from cell_scene.geometry.kinematics import JointKind
from cell_scene.geometry.poses import Floats
from cell_scene.geometry.tolerances import PAST_LIMIT, START_ERROR
from cell_scene.model.cell import Cell
from cell_scene.planners.checks.paths import Path
from cell_scene.planners.checks.results import CheckRefused
from cell_scene.planners.checks.timing import Derivatives, Start, Timing
from cell_scene.proof.curves import STRAIGHT, find_excesses, measure_lines, timed_curve
from cell_scene.proof.records import Curve
from cell_scene.scene.snapshot import Reason
from cell_scene.world.robot import leader_of

MAX_WAYPOINTS = 1_000_000
_OVERSHOOT_TOLERANCE = 1e-3
_SPEED_TOLERANCE = 1.02
"""Polynomials through the samples of a profile that runs at the limit exceed it a little."""


class PathReader:
    """For the joints that a caller names, in that order.

    given: Their cell-wide names.
    named: Those of them that follow no other joint. They are the columns of a Path.
    """

    def __init__(self, cell: Cell, names: Sequence[str], robot: str | None) -> None:
        kinematics = cell.kinematics
        self.given = _resolved(cell, names, robot)
        joints = [kinematics.movable[kinematics.column[name]] for name in self.given]
        self._mimics = [leader_of(joint) for joint in joints]
        self._taken = [column for column, joint in enumerate(joints) if joint.mimic is None]
        self._joints = [joints[column] for column in self._taken]
        self.named = [joint.name for joint in self._joints]
        for name, mimic in zip(self.given, self._mimics, strict=True):
            if mimic.leader not in self.named:
                raise CheckRefused(f"{name} only follows {mimic.leader}. Name that joint in the path.")
        self._limits = np.array([(joint.lower, joint.upper) for joint in self._joints], dtype=np.float64)
        self._tolerated = self._limits + np.array([-PAST_LIMIT, PAST_LIMIT])
        self._speed_limits = np.array([joint.speed_limit or inf for joint in self._joints]) * _SPEED_TOLERANCE
        self._wraps = np.array([joint.kind is JointKind.CONTINUOUS for joint in self._joints])

    def path(
        self,
        waypoints: ArrayLike,
        times_s: ArrayLike | None = None,
        velocities: Derivatives = None,
        accelerations: Derivatives = None,
        start: Start | None = None,
    ) -> Path:
        """A copy of it, as `Checker.check_trajectory` describes it."""
        points = self._points(waypoints)
        if times_s is None and velocities is None and accelerations is None and start is None and len(points) > 1:
            places = np.empty(len(points))
            length = measure_lines(points, self._tolerated, places)
            if length < inf:  # The usual case, in one pass.
                return Path(Curve(points, places, STRAIGHT), length)
        return self._path(points, Timing.of((len(points), len(self.given)), times_s, velocities, accelerations), start)

    def awaiting_start(
        self, waypoints: ArrayLike, times_s: ArrayLike | None, velocities: Derivatives, accelerations: Derivatives
    ) -> Callable[[Start], Path]:
        """A copy of it, to be completed once its start is known. What no start could mend is refused now."""
        points = self._points(waypoints)
        self._limits_for(points, None)
        timing = Timing.of((len(points), len(self.given)), times_s, velocities, accelerations)
        return partial(self._path, points, timing)

    def edges(self, starts: ArrayLike, ends: ArrayLike) -> Curve:
        """Straight edges as one curve, in which edge ``k`` leads from point ``2 k`` to the next."""
        first = self._points(starts)
        second = self._points(ends)
        if first.shape != second.shape:
            raise CheckRefused(f"There are {len(first)} starts of edges, but {len(second)} ends.")
        if inf in (measure_lines(each, self._tolerated, np.empty(len(each))) for each in (first, second)):
            for edge in np.stack([first, second], axis=1):
                self._limits_for(edge, None)
        return Path.edges(first, second)

    def _path(self, points: Floats, timing: Timing | None, start: Start | None) -> Path:
        origin = None if start is None else self._origin(start, points[0])
        limits = self._limits_for(points, origin)
        if start is not None and origin is not None:
            points = np.vstack([origin, points])
            timing = timing and timing.from_start(start)
        if timing is None or len(points) == 1:
            path = Path.straight(points)
            path.times_s = None if timing is None else np.repeat(timing.times_s, 2)
        else:
            path = self._timed(points, timing, limits, start is not None)
        path.first_waypoint = 0 if start is None else -1
        return path

    def _points(self, waypoints: ArrayLike) -> Floats:
        """A copy, without the followers."""
        try:
            given = np.array(waypoints, dtype=np.float64, order="C")
        except (TypeError, ValueError) as error:
            raise CheckRefused(f"Each waypoint must be {len(self.given)} numbers, one for each joint.") from error
        if given.ndim != 2 or given.shape[1] != len(self.given) or not 0 < len(given) <= MAX_WAYPOINTS:
            wanted = f"1 to {MAX_WAYPOINTS:,} waypoints of {len(self.given)} numbers each"
            raise CheckRefused(f"A path needs {wanted}, but this one has the shape {given.shape}.")
        if len(self._taken) == len(self.given):
            return given
        _require_finite(self.given, given)
        taken = given.take(self._taken, axis=1)
        due = [taken[:, self.named.index(each.leader)] * each.multiplier + each.offset for each in self._mimics]
        if (astray := np.abs(given - np.transpose(due)) > PAST_LIMIT).any():
            _refuse(self.given, given, astray, "which is not where the joint that it follows puts it")
        return taken

    def _origin(self, start: Start, first: Floats) -> Floats:
        """The start's positions. The controller turns a continuous joint the short way from there."""
        try:
            positions = np.array(start.positions, dtype=np.float64)
        except (TypeError, ValueError):
            positions = np.empty(0)
        if positions.shape != (len(self.given),) or not np.isfinite(positions).all():
            raise CheckRefused(f"The start needs {len(self.given)} finite positions, one for each joint.")
        _require_finite(self.named, first[None])
        positions = positions[self._taken]
        return np.where(self._wraps, positions + tau * np.round((first - positions) / tau), positions)

    def _limits_for(self, points: Floats, origin: Floats | None) -> Floats:
        """(C, 2), widened to where the path starts. Raises CheckRefused unless the points are within them."""
        low, high = self._limits.T
        first = np.clip(points[0], low - START_ERROR, high + START_ERROR)
        origin = first if origin is None else origin
        limits = np.empty_like(self._limits)
        limits[:, 0] = np.minimum(np.minimum(first, origin), low) - PAST_LIMIT
        limits[:, 1] = np.maximum(np.maximum(first, origin), high) + PAST_LIMIT
        if measure_lines(points, limits, np.empty(len(points))) == inf:
            _require_finite(self.named, points)
            if (outside := (points < limits[:, 0]) | (points > limits[:, 1])).any():
                column = np.argwhere(outside)[0, 1]
                why = f"outside its limits of {low[column]:g} to {high[column]:g}. Paths are in radians and metres"
                _refuse(self.named, points, outside, why)
        return limits

    def _timed(self, points: Floats, timing: Timing, limits: Floats, has_start: bool) -> Path:
        if len(self._taken) < len(self.given):
            timing = timing.of_columns(self._taken)
        curve = timed_curve(points, timing.times_s, timing.velocities, timing.accelerations, timing.orders)
        path = Path(curve, curve.places.item(-1))
        path.times_s = timing.times_s
        excesses = np.zeros((len(self.named), 4))
        if find_excesses(curve, timing.times_s, limits, self._speed_limits, excesses):
            excesses[:, (1, 3)] += 0 if has_start else 1  # From segments to the waypoints that they lead to.
            path.reasons = self._judge_excesses(excesses)
        if has_start and timing.times_s[1] == 0:
            path.reasons += self._jumps(np.abs(points[1] - points[0]))
        return path

    def _judge_excesses(self, excesses: Floats) -> tuple[Reason, ...]:
        reasons = []
        for joint, (beyond, beyond_at, speed, speed_at) in zip(self._joints, excesses.tolist(), strict=True):
            unit = "m" if joint.kind is JointKind.PRISMATIC else "rad"
            if beyond > _OVERSHOOT_TOLERANCE:
                raise CheckRefused(
                    f"On the way to waypoint {beyond_at:.0f}, the controller's curve takes {joint.name} {beyond:.3g} "
                    f"{unit} outside its limits of {joint.lower:g} to {joint.upper:g}. Check the times and velocities."
                )
            if speed:
                text = (
                    f"On the way to waypoint {speed_at:.0f}, {joint.name} would run at {speed:.3g} {unit}/s, and its "
                    f"limit is {joint.speed_limit:g}. The robot cannot follow the checked curve. Give it more time."
                )
                reasons.append(Reason("SCENE_SPEED_LIMIT", joint.name, text))
        return tuple(reasons)

    def _jumps(self, amounts: Floats) -> tuple[Reason, ...]:
        return tuple(
            Reason(
                "SCENE_SPEED_LIMIT",
                name,
                f"The first waypoint is at time 0, and {amount:.3g} rad or m from where {name} starts, so the "
                "controller would jump. Start the path where the robot stands, or give that waypoint a later time.",
            )
            for name, amount in zip(self.named, amounts.tolist(), strict=True)
            if amount > START_ERROR
        )


def _require_finite(names: Sequence[str], points: Floats) -> None:
    if not np.isfinite(points).all():
        _refuse(names, points, ~np.isfinite(points), "which is no position")


def _refuse(names: Sequence[str], points: Floats, wrong: ArrayLike, why: str) -> NoReturn:
    row, column = np.argwhere(wrong)[0].tolist()
    raise CheckRefused(f"Waypoint {row} puts {names[column]} at {points[row, column]:g}, {why}.")


def _resolved(cell: Cell, names: Sequence[str], robot: str | None) -> list[str]:
    """Cell-wide names for those that are cell-wide, a JointState's, or local to the robot."""
    if robot is not None and robot not in cell.instances:
        raise CheckRefused(f"The cell has no instance {robot!r}.{did_you_mean(robot, cell.instances)}")
    local = cell.instances[robot].joints if robot else {}
    known = {**cell.joint_names, **local, **{name: name for name in cell.kinematics.column}}
    if not names:
        raise CheckRefused("The path names no joint.")
    joints: list[str] = []
    for name in names:
        if name not in known:
            raise CheckRefused(f"The cell has no movable joint {name!r}.{did_you_mean(name, known)}")
        if known[name] in joints:
            raise CheckRefused(f"The path names {known[name]} twice.")
        joints.append(known[name])
    return joints
