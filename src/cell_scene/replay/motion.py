"""Turns the recorded joint states into each robot's path, and has that checked against the scene of each moment."""

from __future__ import annotations

from bisect import bisect_left
from math import isfinite
from typing import TYPE_CHECKING

import numpy as np

from cell_scene.actuation.measured_joint import least_gap_ns
from cell_scene.actuation.turns import turns_towards
from cell_scene.geometry.kinematics import JointKind
from cell_scene.geometry.poses import Floats
from cell_scene.model.cell import Cell
from cell_scene.scene.snapshot import CellSnapshot, Reason
from cell_scene.sources.joint_states import NEW_EPOCH, Sample
from cell_scene.timing import NEVER, SECOND_NS, to_ns

if TYPE_CHECKING:
    from cell_scene.planners.checks import Entry, MotionAudit

START_UP_NS = SECOND_NS // 2
"""A recorder finds its topics one by one. The first joint states wait this long for the other sources to be heard."""

_STILL = 1e-3  # Radians or metres: above the noise of an encoder.
_PERIODS_AVERAGED = 8
_PERIODS_FOR_A_HOLE = 3.5


class _Rhythm:
    """Finds lost messages of one driver by their stamps, which a recorder that stalls and catches up leaves alone."""

    def __init__(self, stamp_ns: int, least_gap_ns: int) -> None:
        self._stamp_ns = stamp_ns
        self._least_gap_ns = least_gap_ns
        self._period_ns: float | None = None

    def hole_before(self, stamp_ns: int) -> int:
        """The time since the last stamp if that is a hole, else 0."""
        step_ns = stamp_ns - self._stamp_ns
        self._stamp_ns = stamp_ns
        if not step_ns:
            return 0
        period_ns = self._period_ns or step_ns
        self._period_ns = period_ns + (step_ns - period_ns) / _PERIODS_AVERAGED
        return step_ns if step_ns > max(period_ns + self._least_gap_ns, _PERIODS_FOR_A_HOLE * period_ns) else 0


class _Robot:
    """Gathers whole positions from drivers that each give some of the joints."""

    def __init__(self, cell: Cell, name: str, columns: list[int]) -> None:
        self.name = name
        self._columns = tuple(columns)
        self._max_age_ns = to_ns(cell.instances[name].max_age_s)
        self._least_gap_ns = least_gap_ns(cell.instances[name])
        self._slot_of = {column: slot for slot, column in enumerate(columns)}
        kinds = [cell.kinematics.movable[column].kind for column in columns]
        self._endless_slots = [slot for slot, kind in enumerate(kinds) if kind is JointKind.CONTINUOUS]
        self.was_checked = False
        self.holes: list[tuple[int, int]] = []
        """The end and the length of each stretch of lost messages."""
        self.forget()

    def forget(self) -> None:
        self._position, self._seen_ns = [0.0] * len(self._columns), [-NEVER] * len(self._columns)
        self.last_ns = -NEVER
        self._rhythms: dict[tuple[int, ...], _Rhythm] = {}
        self._unwrapped: list[float] | None = None
        self.stood_at: Floats | None = None
        self.checked_to: tuple[int, Floats] | None = None
        self.passed: list[tuple[int, CellSnapshot]] = []
        """Scenes that a module's report has ended since that sample, each with its end."""
        self.untrusted_ns: int | None = None
        """When the scene was untrusted, if it has been since the last sample that was checked."""
        self.stretches: list[tuple[bool, list[int], list[list[float]]]] = []
        """Samples not yet checked: whether a gap lies before them, their times and their positions."""

    def add(self, time_ns: int, columns: tuple[int, ...], positions: tuple[float, ...], stamp_ns: int) -> None:
        if columns == self._columns and isfinite(sum(positions)):
            self._position, self._seen_ns = list(positions), [time_ns] * len(columns)
        elif not self._merge(time_ns, columns, positions):
            return
        after_a_gap = self.is_overdue(time_ns)
        if (rhythm := self._rhythms.get(columns)) is None:
            self._rhythms[columns] = _Rhythm(stamp_ns, self._least_gap_ns)
        elif (hole_ns := rhythm.hole_before(stamp_ns)) and not after_a_gap:
            self.holes.append((time_ns, hole_ns))
        if after_a_gap or not self.stretches:
            self.stretches.append((after_a_gap, [], []))
        self.stretches[-1][1].append(time_ns)
        self.stretches[-1][2].append(self._unwrap())
        self.last_ns = time_ns

    def _unwrap(self) -> list[float]:
        """A driver may wrap a continuous joint's angle. Between two samples it has gone the short way."""
        position = self._position.copy()
        if self._unwrapped is not None:
            for slot in self._endless_slots:
                position[slot] += turns_towards(position[slot], self._unwrapped[slot])
        self._unwrapped = position
        return position

    def _merge(self, time_ns: int, columns: tuple[int, ...], positions: tuple[float, ...]) -> bool:
        """Returns whether that makes a new position, all of it fresh."""
        is_concerned = False
        for column, position in zip(columns, positions, strict=True):
            if (slot := self._slot_of.get(column)) is not None and isfinite(position):
                self._position[slot], self._seen_ns[slot], is_concerned = position, time_ns, True
        return is_concerned and time_ns - min(self._seen_ns) <= self._max_age_ns

    def is_overdue(self, time_ns: int) -> bool:
        return self.last_ns != -NEVER and time_ns - self.last_ns > self._max_age_ns


class RecordedMotion:
    """Nothing before ``start_ns`` is checked. Tesseract is loaded only if there is something to check."""

    def __init__(self, cell: Cell, origin_ns: int, start_ns: int) -> None:
        self._cell, self._origin_ns, self._start_ns = cell, origin_ns, start_ns
        self._names = list(dict.fromkeys(planner.robot for planner in cell.planners if planner.robot))
        self._audit: MotionAudit | None = None
        self._robots: list[_Robot] = []
        self._snapshot: CellSnapshot | None = None
        self._hold_until_ns = NEVER
        self._unchecked: dict[str, Reason] = {}

    @property
    def is_needed(self) -> bool:
        return bool(self._names)

    def follow(self, time_ns: int, snapshot: CellSnapshot, samples: list[Sample]) -> None:
        """Call at every tick, with the joint states since the last."""
        before, self._snapshot = self._snapshot or snapshot, snapshot
        for sample in samples:
            if sample is NEW_EPOCH:
                self._begin_again(before)
                continue
            if self._hold_until_ns == NEVER:
                self._hold_until_ns = sample[0] + START_UP_NS
                self._load_audit()
            for robot in self._robots:
                robot.add(*sample)
        if self._hold_until_ns:
            if self._hold_until_ns == NEVER or (time_ns < self._hold_until_ns and not _is_informed(snapshot)):
                return
            self._hold_until_ns, before = 0, snapshot if time_ns <= self._hold_until_ns else before
        for robot in self._robots:
            self._check(robot, before, time_ns)
            if time_ns >= self._start_ns and (snapshot.revision, snapshot.trusted) != (before.revision, before.trusted):
                self._check_standing(robot, snapshot)
                if snapshot.modules != before.modules and robot.checked_to and not robot.is_overdue(time_ns):
                    robot.passed.append((time_ns, before))

    def finish(self, end_ns: int) -> tuple[tuple[Entry, ...], list[Reason]]:
        """The contacts, and why some of the motion could not be judged."""
        for robot in self._robots:
            if self._snapshot is not None:
                self._check(robot, self._snapshot, end_ns)
        for name in set(self._names) - {robot.name for robot in self._robots if robot.was_checked}:
            self._note(name, "the bag has no joint states that give its whole position")
        entries = self._audit.finish() if self._audit else ()
        return entries, [*sorted(self._unchecked.values()), *(self._audit.unchecked if self._audit else ())]

    def _begin_again(self, last_snapshot: CellSnapshot) -> None:
        """No path joins two epochs."""
        self._hold_until_ns = NEVER
        for robot in self._robots:
            assert self._audit is not None
            self._check(robot, last_snapshot, robot.last_ns)
            self._audit.interrupt(robot.name)
            robot.forget()

    def _load_audit(self) -> None:
        if self._audit is not None:
            return
        from cell_scene.planners.checks import MotionAudit

        cell, self._audit = self._cell, MotionAudit(self._cell)
        for name, joints in self._audit.joints.items():
            columns = [cell.kinematics.column[joint] for joint in joints]
            self._robots.append(_Robot(cell, name, columns))

    def _check(self, robot: _Robot, snapshot: CellSnapshot, time_ns: int) -> None:
        assert self._audit is not None
        stretches, robot.stretches = robot.stretches, []
        if not snapshot.trusted and time_ns >= self._start_ns and (stretches or time_ns > snapshot.stamp_ns):
            robot.untrusted_ns = snapshot.stamp_ns
        for end_ns, hole_ns in robot.holes:
            if end_ns >= self._start_ns:
                length = f"{hole_ns / SECOND_NS:.3f} s"
                self._note(robot.name, f"its joint states have a gap of {length} that ends at {self._when(end_ns)}")
        robot.holes.clear()
        for after_a_gap, times_ns, positions in stretches:
            if after_a_gap:
                self._audit.interrupt(robot.name)
                robot.passed.clear()
            if times_ns[-1] >= self._start_ns:
                if after_a_gap:
                    self._note(robot.name, f"its joint states have a gap that ends at {self._when(times_ns[0])}")
                first = bisect_left(times_ns, self._start_ns)
                path, robot.was_checked = np.array(positions[first:]), True
                self._check_passed_scenes(robot, times_ns[first], path[0])
                self._audit.extend(snapshot, robot.name, np.array(times_ns[first:]), path)
                robot.checked_to = times_ns[-1], path[-1]
                self._mind_trust(robot, snapshot, path)
        if robot.is_overdue(time_ns):
            self._audit.interrupt(robot.name)
            if time_ns >= self._start_ns:
                self._note(robot.name, f"its joint states have a gap from {self._when(robot.last_ns)}")

    def _check_passed_scenes(self, robot: _Robot, next_ns: int, next_position: Floats) -> None:
        """A sweep that ends between two samples still stood during the first part of the way."""
        passed, robot.passed = robot.passed, []
        for end_ns, snapshot in passed:
            assert self._audit is not None
            assert robot.checked_to is not None
            last_ns, position = robot.checked_to
            if last_ns < end_ns <= next_ns:
                reached = position + (next_position - position) * (end_ns - last_ns) / (next_ns - last_ns)
                self._audit.extend(snapshot, robot.name, np.array([end_ns]), reached[None])

    def _mind_trust(self, robot: _Robot, snapshot: CellSnapshot, path: Floats) -> None:
        """A robot that stands still enters nothing. One that moves through an untrusted scene may."""
        if robot.stood_at is None:
            robot.stood_at = path[0]
        meanwhile = path[:1] if snapshot.trusted else path
        if robot.untrusted_ns is not None and np.abs(meanwhile - robot.stood_at).max() > _STILL:
            self._note(robot.name, f"it moved after {self._when(robot.untrusted_ns)}, while the scene was untrusted")
        if snapshot.trusted:
            robot.stood_at, robot.untrusted_ns = path[-1], None

    def _check_standing(self, robot: _Robot, snapshot: CellSnapshot) -> None:
        """The scene may close in on a robot between two of its samples."""
        assert self._audit is not None
        none = np.empty((0, len(self._audit.joints[robot.name])))
        self._audit.extend(snapshot, robot.name, np.empty(0, dtype=np.int64), none)

    def _when(self, time_ns: int) -> str:
        return f"{(time_ns - self._origin_ns) / SECOND_NS:.3f} s"

    def _note(self, robot: str, why: str) -> None:
        self._unchecked.setdefault(
            robot, Reason("SCENE_MOTION_UNCHECKED", robot, f"{robot} could not be checked throughout: {why}.")
        )


def _is_informed(snapshot: CellSnapshot) -> bool:
    """Whether every source that bears on a check has been heard."""
    instances = snapshot.cell.instances
    moving = (name for name, each in instances.items() if any(verb.targets for verb in each.capabilities.values()))
    return snapshot.trusted and not snapshot.stale_robots and all(snapshot.modules[name].state for name in moving)
