"""Turns the recorded joint states into each robot's path, and has that checked against the scene of each moment."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from cell_scene.geometry.poses import Floats
from cell_scene.model.cell import Cell
from cell_scene.replay.robot_samples import RobotSamples, SampleRun, Stretch
from cell_scene.replay.time_spent import STILL, TimeSheet
from cell_scene.scene.snapshot import CellSnapshot, Reason
from cell_scene.sources.joint_states import NEW_EPOCH, Sample
from cell_scene.timing import NEVER, SECOND_NS

if TYPE_CHECKING:
    from cell_scene.planners.checks.approaches import Nearness
    from cell_scene.planners.checks.audit import MotionAudit, RecordedContact

START_UP_NS = SECOND_NS // 2
"""A recorder finds its topics one by one. The first joint states wait this long for the other sources to be heard."""


@dataclass
class _Robot:
    """How far one robot's motion has been checked, in one epoch.

    Attributes:
        checked_to: The last sample that is checked, with its time.
        passed: Scenes that a module's report has ended since then, each with its end.
        untrusted_ns: When the scene was untrusted, if it has been since then.
        stood_at: Where the robot was when the scene was last trusted.
    """

    name: str
    samples: RobotSamples
    checked_to: tuple[int, Floats] | None = None
    passed: list[tuple[int, CellSnapshot]] = field(default_factory=list)
    untrusted_ns: int | None = None
    stood_at: Floats | None = None


def planned_robots(cell: Cell) -> list[str]:
    return list(dict.fromkeys(planner.robot for planner in cell.planners if planner.robot))


class RecordedMotion:
    """Nothing before ``start_ns`` is checked. The proof is loaded only if there is something to check.

    ``near`` is a distance in metres, and who is to be told of the pairs that come within it.
    """

    def __init__(
        self,
        cell: Cell,
        origin_ns: int,
        start_ns: int,
        time_sheet: TimeSheet,
        near: tuple[float, Callable[[Nearness], object]] | None = None,
    ) -> None:
        self._cell = cell
        self._origin_ns = origin_ns
        self._start_ns = start_ns
        self._time_sheet = time_sheet
        self._near = near
        self._names = planned_robots(cell)
        self._loaded: MotionAudit | None = None
        self._robots: list[_Robot] = []
        self._snapshot: CellSnapshot | None = None
        self._hold_until_ns: int | None = NEVER  # NEVER until a sample comes, and None once they wait no more.
        self._checked: set[str] = set()
        self._unchecked: dict[str, Reason] = {}

    @property
    def is_needed(self) -> bool:
        return bool(self._names)

    def follow(self, time_ns: int, snapshot: CellSnapshot, samples: Iterable[Sample | SampleRun]) -> None:
        """Call at every tick, with the joint states since the last."""
        before = self._snapshot or snapshot
        self._snapshot = snapshot
        for sample in samples:
            self._add(sample, before)
        if self._hold_until_ns is not None:
            if self._hold_until_ns == NEVER or (time_ns < self._hold_until_ns and not _is_informed(snapshot)):
                return
            if time_ns <= self._hold_until_ns:
                before = snapshot
            self._hold_until_ns = None
        has_changed = (snapshot.revision, snapshot.trusted) != (before.revision, before.trusted)
        for robot in self._robots:
            self._check(robot, before, time_ns)
            if has_changed and time_ns >= self._start_ns:
                self._check_standing(robot, snapshot)
                if snapshot.modules != before.modules and robot.checked_to and not robot.samples.is_overdue(time_ns):
                    robot.passed.append((time_ns, before))

    def finish(self, end_ns: int) -> tuple[tuple[RecordedContact, ...], list[Reason]]:
        """The contacts, and why some of the motion could not be judged."""
        for robot in self._robots:
            if self._snapshot is not None:
                self._check(robot, self._snapshot, end_ns)
        for name in set(self._names) - self._checked:
            self._note(name, "the bag has no joint states that give its whole position")
        unchecked = sorted(self._unchecked.values())
        if self._loaded is None:
            return (), unchecked
        contacts = self._loaded.finish()
        return contacts, [*unchecked, *self._loaded.unchecked]

    @property
    def _audit(self) -> MotionAudit:
        assert self._loaded is not None, "There are no robots before it is loaded."
        return self._loaded

    def _add(self, sample: Sample | SampleRun, snapshot: CellSnapshot) -> None:
        if sample is NEW_EPOCH:
            self._begin_again(snapshot)
        elif isinstance(sample, SampleRun):
            for robot in self._robots:
                robot.samples.add_run(sample)
        else:
            if self._hold_until_ns == NEVER:
                self._hold_until_ns = sample[0] + START_UP_NS
                self._begin()
            for robot in self._robots:
                robot.samples.add(*sample)

    def _begin_again(self, last_snapshot: CellSnapshot) -> None:
        """No path joins two epochs."""
        self._hold_until_ns = NEVER
        for robot in self._robots:
            self._check(robot, last_snapshot, robot.samples.last_ns)
            self._interrupt(robot)
        self._robots = []

    def _begin(self) -> None:
        cell = self._cell
        if self._loaded is None:
            from cell_scene.planners.checks import MotionAudit

            self._loaded = MotionAudit(cell, *self._near or ())
        for name, joints in self._loaded.joints.items():
            columns = [cell.kinematics.column[joint] for joint in joints]
            self._robots.append(_Robot(name, RobotSamples(cell, name, columns)))

    def _interrupt(self, robot: _Robot) -> None:
        self._audit.interrupt(robot.name)
        self._time_sheet.interrupt(robot.name)

    def _check(self, robot: _Robot, snapshot: CellSnapshot, time_ns: int) -> None:
        stretches = robot.samples.take()
        for end_ns, hole_ns in robot.samples.holes:
            if end_ns >= self._start_ns:
                length = f"{hole_ns / SECOND_NS:.3f} s"
                self._note(robot.name, f"its joint states have a gap of {length} that ends at {self._when(end_ns)}")
        robot.samples.holes.clear()
        if not snapshot.trusted and time_ns >= self._start_ns and (stretches or time_ns > snapshot.stamp_ns):
            robot.untrusted_ns = snapshot.stamp_ns
        for stretch in stretches:
            self._check_stretch(robot, snapshot, stretch)
        if robot.samples.is_overdue(time_ns):
            self._interrupt(robot)
            if time_ns >= self._start_ns:
                self._note(robot.name, f"its joint states have a gap from {self._when(robot.samples.last_ns)}")

    def _check_stretch(self, robot: _Robot, snapshot: CellSnapshot, stretch: Stretch) -> None:
        if stretch.follows_a_gap:
            self._interrupt(robot)
            robot.passed.clear()
        times_ns = stretch.times_ns
        path = stretch.positions
        if times_ns[-1] < self._start_ns:
            return
        if stretch.follows_a_gap:
            self._note(robot.name, f"its joint states have a gap that ends at {self._when(times_ns.item(0))}")
        if times_ns[0] < self._start_ns:
            path = path[times_ns >= self._start_ns]
            times_ns = times_ns[-len(path) :]
        self._checked.add(robot.name)
        if robot.passed:
            self._check_passed_scenes(robot, times_ns.item(0), path[0])
        self._audit.extend(snapshot, robot.name, times_ns, path)
        self._time_sheet.add_motion(robot.name, times_ns, path)
        robot.checked_to = times_ns.item(-1), path[-1]
        self._mind_trust(robot, snapshot, path)

    def _check_passed_scenes(self, robot: _Robot, next_ns: int, next_position: Floats) -> None:
        """A sweep that ends between two samples still stood during the first part of the way."""
        assert robot.checked_to is not None
        last_ns, position = robot.checked_to
        has_moved = (next_position != position).any()
        for end_ns, snapshot in robot.passed if has_moved else ():
            if last_ns < end_ns <= next_ns:
                reached = position + (next_position - position) * (end_ns - last_ns) / (next_ns - last_ns)
                self._audit.extend(snapshot, robot.name, np.array([end_ns]), reached[None])
        robot.passed.clear()

    def _mind_trust(self, robot: _Robot, snapshot: CellSnapshot, path: Floats) -> None:
        """A robot that stands still enters nothing. One that moves through an untrusted scene may."""
        if robot.stood_at is None:
            robot.stood_at = path[0]
        meanwhile = path[:1] if snapshot.trusted else path
        if robot.untrusted_ns is not None and np.abs(meanwhile - robot.stood_at).max() > STILL:
            self._note(robot.name, f"it moved after {self._when(robot.untrusted_ns)}, while the scene was untrusted")
        if snapshot.trusted:
            robot.stood_at = path[-1]
            robot.untrusted_ns = None

    def _check_standing(self, robot: _Robot, snapshot: CellSnapshot) -> None:
        """The scene may close in on a robot between two of its samples."""
        none = np.empty((0, len(self._audit.joints[robot.name])))
        self._audit.extend(snapshot, robot.name, np.empty(0, dtype=np.int64), none)

    def _when(self, time_ns: int) -> str:
        return f"{(time_ns - self._origin_ns) / SECOND_NS:.3f} s"

    def _note(self, robot: str, why: str) -> None:
        text = f"{robot} could not be checked throughout: {why}."
        self._unchecked.setdefault(robot, Reason("SCENE_MOTION_UNCHECKED", robot, text))


def _is_informed(snapshot: CellSnapshot) -> bool:
    """Whether every source that bears on a check has been heard."""
    for name, instance in snapshot.cell.instances.items():
        if not snapshot.modules[name].state and any(each.targets for each in instance.capabilities.values()):
            return False
    return snapshot.trusted and not snapshot.stale_robots
