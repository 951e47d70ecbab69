"""Gathers one robot's whole positions from recorded joint states, and finds the gaps between them."""

from math import isfinite, tau
from typing import NamedTuple

import numpy as np

from cell_scene.geometry.kinematics import JointKind
from cell_scene.geometry.poses import Floats, Nanoseconds
from cell_scene.model.cell import Cell
from cell_scene.scene.joints.measured_joint import least_gap_ns
from cell_scene.timing import NEVER, to_ns

_PERIODS_FOR_A_HOLE = 3.5


class SampleRun(NamedTuple):
    """Joint states that follow on from a sample of their driver. They give a whole robot, finite and with no gap."""

    times_ns: Nanoseconds
    columns: tuple[int, ...]
    positions: Floats
    stamps_ns: Nanoseconds

    def part(self, samples: slice) -> "SampleRun":
        return SampleRun(self.times_ns[samples], self.columns, self.positions[samples], self.stamps_ns[samples])


class Stretch(NamedTuple):
    """Positions (N, J) with no gap between them."""

    follows_a_gap: bool
    times_ns: Nanoseconds
    positions: Floats


class _Pieces:
    """A stretch that still grows. Single samples gather in lists, which cost less than arrays."""

    def __init__(self, follows_a_gap: bool) -> None:
        self._follows_a_gap = follows_a_gap
        self.times_ns: list[int] = []
        self.positions: list[list[float]] = []
        self._all_times_ns: list[Nanoseconds | list[int]] = []
        self._all_positions: list[Floats | list[list[float]]] = []

    def extend(self, times_ns: Nanoseconds, positions: Floats) -> None:
        self._close_lists()
        self._all_times_ns.append(times_ns)
        self._all_positions.append(positions)

    def joined(self) -> Stretch:
        self._close_lists()
        return Stretch(self._follows_a_gap, np.concatenate(self._all_times_ns), np.concatenate(self._all_positions))

    def _close_lists(self) -> None:
        if self.times_ns:
            self._all_times_ns.append(self.times_ns)
            self._all_positions.append(self.positions)
            self.times_ns = []
            self.positions = []


class _HoleFinder:
    """Finds lost messages of one driver by their stamps, which a recorder that stalls and catches up leaves alone."""

    def __init__(self, stamp_ns: int, least_gap_ns: int) -> None:
        self._stamp_ns = stamp_ns
        self._least_gap_ns = least_gap_ns
        self._longest_ns = 0  # Of its ordinary steps.

    def hole_before(self, stamp_ns: int) -> int:
        """The time since the last stamp if that is a hole, else 0."""
        step_ns = stamp_ns - self._stamp_ns
        self._stamp_ns = stamp_ns
        usual_ns = self._longest_ns or step_ns
        if step_ns > usual_ns + self._least_gap_ns and step_ns > _PERIODS_FOR_A_HOLE * usual_ns:
            return step_ns
        self._longest_ns = max(self._longest_ns, step_ns)
        return 0

    def skip_to(self, stamp_ns: int) -> None:
        """Past stamps that had no hole between them."""
        self._stamp_ns = stamp_ns


class RobotSamples:
    """Each driver may give only some of the joints.

    Attributes:
        last_ns: When the last whole position came.
        holes: The end and the length of each stretch of lost messages. Whoever reads it empties it.
    """

    def __init__(self, cell: Cell, robot: str, columns: list[int]) -> None:
        self._columns = tuple(columns)
        self._max_age_ns = to_ns(cell.instances[robot].max_age_s)
        self._least_gap_ns = least_gap_ns(cell.instances[robot])
        self._slot_of = {column: slot for slot, column in enumerate(columns)}
        kinds = [cell.kinematics.movable[column].kind for column in columns]
        self._endless_slots = [slot for slot, kind in enumerate(kinds) if kind is JointKind.CONTINUOUS]
        self._position = [0.0] * len(columns)
        self._seen_ns = [-NEVER] * len(columns)
        self._hole_finders: dict[tuple[int, ...], _HoleFinder] = {}
        self._angles: Floats = np.empty((0, len(self._endless_slots)))  # Of the last position taken, unwrapped.
        self._waiting: list[_Pieces] = []
        self.last_ns = -NEVER
        self.holes: list[tuple[int, int]] = []

    def add(self, time_ns: int, columns: tuple[int, ...], positions: tuple[float, ...], stamp_ns: int) -> None:
        if columns == self._columns and isfinite(sum(positions)):
            self._position = list(positions)
            self._seen_ns = [time_ns] * len(columns)
        elif not self._merge(time_ns, columns, positions):
            return
        if (finder := self._hole_finders.get(columns)) is None:
            self._hole_finders[columns] = _HoleFinder(stamp_ns, self._least_gap_ns)
        elif (hole_ns := finder.hole_before(stamp_ns)) and not self.is_overdue(time_ns):
            self.holes.append((time_ns, hole_ns))
        pieces = self._pieces_at(time_ns)
        pieces.times_ns.append(time_ns)
        pieces.positions.append(self._position.copy())
        self.last_ns = time_ns

    def add_run(self, run: SampleRun) -> None:
        positions = run.positions
        if run.columns != self._columns:
            positions = positions[:, [run.columns.index(column) for column in self._columns]]
        self._hole_finders[run.columns].skip_to(run.stamps_ns.item(-1))
        self._pieces_at(run.times_ns.item(0)).extend(run.times_ns, positions)
        self.last_ns = run.times_ns.item(-1)

    def take(self) -> list[Stretch]:
        """The positions since the last call."""
        stretches = [pieces.joined() for pieces in self._waiting]
        self._waiting.clear()
        for stretch in stretches if self._endless_slots else ():
            self._unwrap(stretch.positions)
        return stretches

    def is_overdue(self, time_ns: int) -> bool:
        return self.last_ns != -NEVER and time_ns - self.last_ns > self._max_age_ns

    def _pieces_at(self, time_ns: int) -> _Pieces:
        follows_a_gap = self.is_overdue(time_ns)
        if follows_a_gap or not self._waiting:
            self._waiting.append(_Pieces(follows_a_gap))
        return self._waiting[-1]

    def _unwrap(self, positions: Floats) -> None:
        """A driver may wrap a continuous joint's angle. Between two samples it has gone the short way."""
        angles = np.concatenate([self._angles, positions[:, self._endless_slots]])
        angles[1:] -= tau * np.round(np.diff(angles, axis=0) / tau).cumsum(axis=0)
        positions[:, self._endless_slots] = angles[len(self._angles) :]
        self._angles = angles[-1:]

    def _merge(self, time_ns: int, columns: tuple[int, ...], positions: tuple[float, ...]) -> bool:
        """Returns whether that makes a new position, all of it fresh."""
        is_concerned = False
        for column, position in zip(columns, positions, strict=True):
            if (slot := self._slot_of.get(column)) is not None and isfinite(position):
                self._position[slot] = position
                self._seen_ns[slot] = time_ns
                is_concerned = True
        return is_concerned and time_ns - min(self._seen_ns) <= self._max_age_ns
