"""Reads a trajectory's times and derivatives as joint_trajectory_controller does, and refuses what it would misread."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cell_scene.geometry.poses import Floats
from cell_scene.planners.checks.results import CheckRefused

type Derivatives = ArrayLike | Sequence[ArrayLike | None] | None
"""A row for each waypoint. A row is None or empty where the waypoint has none."""


@dataclass(frozen=True, eq=False)
class Start:
    """The state from which the controller goes to the first waypoint, in the order of the path's joints.

    Derivatives that it lacks and the first waypoint has count as 0.
    """

    positions: ArrayLike
    velocities: ArrayLike | None = None
    accelerations: ArrayLike | None = None


class Timing(NamedTuple):
    """Of N points and C joints. ``orders`` (N,) says how many derivatives each point has; the others are zeros."""

    times_s: Floats
    velocities: Floats
    accelerations: Floats
    orders: NDArray[np.int32]
    begins_bare: bool = False
    """The first point has accelerations and no velocities."""

    @classmethod
    def of(
        cls, shape: tuple[int, ...], times_s: ArrayLike | None, velocities: Derivatives, accelerations: Derivatives
    ) -> "Timing | None":
        """A copy of what the caller gave for waypoints of this shape. None if there are no times."""
        speeds, has_speed = _rows("velocities", velocities, shape)
        changes, has_change = _rows("accelerations", accelerations, shape)
        if times_s is None:
            if has_speed.any() or has_change.any():
                raise CheckRefused("Velocities and accelerations mean nothing without times. Give `times_s` too.")
            return None
        if (has_change > has_speed).any():
            bare = has_change[1:] & has_change[:-1] & ~(has_speed[1:] & has_speed[:-1])
            if bare.any():
                _refuse_bare_accelerations(int(bare.argmax()) + 1)
        orders = has_speed.astype(np.int32) + (has_speed & has_change)
        return cls(_times(times_s, shape[0]), speeds, changes, orders, bool(has_change[0] > has_speed[0]))

    def from_start(self, start: Start) -> "Timing":
        """With the start as a point at time 0."""
        shape = 1, self.velocities.shape[1]
        speeds, _ = _rows("the start's velocities", [start.velocities], shape)
        changes, _ = _rows("the start's accelerations", [start.accelerations], shape)
        if self.begins_bare and self.times_s[0] > 0:
            _refuse_bare_accelerations(0)
        return Timing(
            np.concatenate([[0.0], self.times_s]),
            np.vstack([speeds, self.velocities]),
            np.vstack([changes, self.accelerations]),
            np.concatenate([self.orders[:1], self.orders]),
        )

    def of_columns(self, columns: Sequence[int]) -> "Timing":
        return self._replace(
            velocities=self.velocities.take(columns, axis=1), accelerations=self.accelerations.take(columns, axis=1)
        )


def _times(given: ArrayLike, count: int) -> Floats:
    try:
        times_s = np.array(given, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise CheckRefused("`times_s` must be numbers, one for each waypoint.") from error
    if times_s.shape != (count,):
        raise CheckRefused(f"There are {count} waypoints, but `times_s` has the shape {times_s.shape}.")
    if not (times_s[0] >= 0 and times_s[-1] < np.inf):
        raise CheckRefused(f"Times must be finite and not negative, but run from {times_s[0]:g} to {times_s[-1]:g} s.")
    rises = times_s[1:] > times_s[:-1]
    if not rises.all():
        row = int(rises.argmin()) + 1
        order = f"Waypoint {row} is at {times_s[row]:g} s, and the one before at {times_s[row - 1]:g} s"
        raise CheckRefused(f"{order}. The controller rejects times that do not rise.")
    return times_s


def _rows(what: str, given: Any, shape: tuple[int, ...]) -> tuple[Floats, NDArray[np.bool_]]:
    """The rows, with zeros for those that are left out, and which were given."""
    if given is None:
        return np.zeros(shape), np.zeros(shape[0], dtype=bool)
    wanted = f"For {what}, each of the {shape[0]} waypoints needs {shape[1]} numbers, or none."
    try:
        if isinstance(given, np.ndarray) and given.shape == shape:
            rows = np.array(given, dtype=np.float64, order="C")
            is_given = np.ones(shape[0], dtype=bool)
        else:
            is_given = np.array([row is not None and len(row) > 0 for row in given], dtype=bool)
            zeros = np.zeros(shape[1])
            rows = np.array([row if has else zeros for row, has in zip(given, is_given, strict=True)], dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise CheckRefused(wanted) from error
    if rows.shape != shape:
        raise CheckRefused(wanted)
    if not np.isfinite(rows).all():
        row, column = np.argwhere(~np.isfinite(rows))[0].tolist()
        raise CheckRefused(f"Row {row} of {what} holds {rows[row, column]:g}, which is not a finite number.")
    return rows, is_given


def _refuse_bare_accelerations(waypoint: int) -> NoReturn:
    raise CheckRefused(
        f"The segment to waypoint {waypoint} has accelerations at both ends, but not velocities. The controller would "
        "command every joint to 0 there. Add the velocities, or leave out the accelerations."
    )
