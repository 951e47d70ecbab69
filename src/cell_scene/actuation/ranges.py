"""The ranges of all joints of a cell, as arrays. Only the modules that something happened to are looked at again."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cell_scene.actuation.machine import Event
from cell_scene.actuation.measurements import JOINT_THRESHOLD, Measurements
from cell_scene.actuation.module import ModuleTracker, Place
from cell_scene.actuation.packml import Status
from cell_scene.cell.model import Cell, Signal
from cell_scene.geometry.poses import Floats
from cell_scene.timing import NEVER


@dataclass
class JointChanges:
    """``obstacles`` is false if only the cell's one planned robot moved."""

    modules: list[ModuleTracker]
    joints: bool = False
    obstacles: bool = False


class JointRanges:
    """``ranges``, ``positions`` and ``stray`` are as of the last ``settle``. Followers are filled in on reading."""

    def __init__(self, cell: Cell) -> None:
        self._cell, self._kinematics = cell, cell.kinematics
        self.measurements = Measurements(cell)
        signals: dict[str, dict[str, Signal]] = {name: {} for name in cell.instances}
        self.trackers = {
            name: ModuleTracker(instance, self._travel_of(name), signals, self.measurements.fresh)
            for name, instance in cell.instances.items()
        }
        self.events: list[tuple[ModuleTracker, Event]] = []
        """What happened since the owner last emptied this list."""
        self.doubts: dict[str, dict[str, tuple[str, str]]] = {}
        """By instance and joint: a code and a text."""
        self._owner = [cell.instance_of_link[joint.child].name for joint in cell.kinematics.movable]
        self._followers = [joint.name for joint in cell.kinematics.movable if joint.mimic]
        self._actuated = {
            joint for tracker in self.trackers.values() for joint in tracker.actuated & tracker.travel.keys()
        }
        self._readers = _signal_readers(cell)
        self._own_joints = self._joints_of_the_only_planned_robot()
        self._own_columns = [self._kinematics.column[joint] for joint in self._own_joints]
        self._ranges, self._positions = cell.kinematics.travel.copy(), np.zeros(len(self._owner))
        self._published: dict[str, Place] = {}
        self.stray = np.zeros(len(self._owner))
        """(J,): how far each joint may be outside its range."""
        self.seen_stray = self.stray
        """(J,): the part of ``stray`` that follows from motion that was seen, with nothing for a start from rest."""
        self.reasons: list[tuple[str, str, str]] = []
        """What ends trust, each as a code, a subject and a text."""
        self._straying: set[str] = set()
        self._dirty = dict.fromkeys(self.trackers)  # Ordered, so that a replay takes the same course.
        self._modules_due_ns = NEVER

    @property
    def deadline_ns(self) -> int:
        return min(self._modules_due_ns, self.measurements.deadline_ns)

    @property
    def ranges(self) -> Floats:
        return self._kinematics.ranges_with_followers(self._ranges)

    @property
    def positions(self) -> Floats:
        return self._kinematics.with_followers(self._positions)

    def current(self) -> tuple[Floats, Floats]:
        """Ranges and positions from the very latest inputs, settled or not."""
        ranges, positions = self._ranges.copy(), self._positions.copy()
        for name in self._dirty:
            for joint, place in self.trackers[name].places().items():
                column = self._kinematics.column[joint]
                ranges[column], positions[column] = place.range, place.position
        return self._kinematics.ranges_with_followers(ranges), self._kinematics.with_followers(positions)

    def measure(self, columns: ArrayLike, positions: ArrayLike, now_ns: int, lag_ns: int) -> None:
        self._expire(now_ns)
        self._touch_columns(self.measurements.observe(columns, positions, now_ns, lag_ns))

    def hear(self, status: Status, now_ns: int) -> None:
        self.advance(now_ns)
        tracker = self.trackers[status.instance]
        self.record(tracker, tracker.hear(status, now_ns))

    def record(self, tracker: ModuleTracker, events: Iterable[Event] = ()) -> None:
        """Call after anything was done to a tracker."""
        self.events += [(tracker, event) for event in events]
        self._dirty[tracker.instance.name] = None
        self._modules_due_ns = min(self._modules_due_ns, tracker.deadline_ns)
        for reader in self._readers.get(tracker.instance.name, ()):
            self.trackers[reader].review_signals()
            self._dirty[reader] = None

    def forget(self, why: str) -> None:
        self._touch_columns(self.measurements.expire(2 * NEVER))
        for tracker in self.trackers.values():
            self.record(tracker, tracker.lose(why))

    def assume(self, positions: Mapping[str, float]) -> None:
        for joint, position in positions.items():
            tracker = self.trackers[self._owner[self._kinematics.column[joint]]]
            tracker.assume({joint: position})
            self.record(tracker)

    def advance(self, now_ns: int) -> None:
        """Act on every timer that is due."""
        self._expire(now_ns)
        if now_ns <= self._modules_due_ns:
            return
        for tracker in self.trackers.values():
            if now_ns > tracker.deadline_ns:
                self.record(tracker, tracker.advance(now_ns))
        self._modules_due_ns = min((tracker.deadline_ns for tracker in self.trackers.values()), default=NEVER)

    def settle(self) -> JointChanges:
        changes = JointChanges([self.trackers[name] for name in self._dirty])
        self._dirty.clear()
        for tracker in changes.modules:
            places = tracker.places()
            self.doubts[tracker.instance.name] = {joint: place.doubt for joint, place in places.items() if place.doubt}
            for joint, place in places.items():
                if self._publish(joint, place):
                    changes.joints = True
                    changes.obstacles |= joint not in self._own_joints
        if self.measurements.update_stray() or any(map(self._is_or_was_measured, changes.modules)):
            self._settle_stray(changes)
        return changes

    def is_stale_robot(self, tracker: ModuleTracker) -> bool:
        """A robot stands somewhere only if each joint that no capability drives is down to one value."""
        spans = (self._published[joint].range for joint in tracker.travel if joint not in tracker.actuated)
        return tracker.instance.kind == "robot" and any(low != high for low, high in spans)

    def _publish(self, joint: str, place: Place) -> bool:
        before = self._published.get(joint)
        threshold = JOINT_THRESHOLD if joint in self.measurements.fresh and joint not in self._own_joints else 0.0
        if before is not None and _alike(before, place, threshold):
            return False
        column = self._kinematics.column[joint]
        self._published[joint], self._ranges[column], self._positions[column] = place, place.range, place.position
        return True

    def _is_or_was_measured(self, tracker: ModuleTracker) -> bool:
        joints = tracker.instance.joints.values()
        return not (self.measurements.fresh.keys().isdisjoint(joints) and self._straying.isdisjoint(joints))

    def _settle_stray(self, changes: JointChanges) -> None:
        stray, self._straying = self.measurements.stray(), set(self.measurements.fresh)
        for joint in self._actuated & self.measurements.fresh.keys():
            column = self._kinematics.column[joint]
            greatest = self.trackers[self._owner[column]].greatest_stray(joint, self._published[joint].range)
            stray[column] = min(stray[column], greatest)
        stray[[self._kinematics.column[joint] for joint in self.measurements.fresh]] += JOINT_THRESHOLD
        for follower in self._followers:
            self._stray_of_follower(follower, stray)
        differs = stray != self.stray
        if differs.any():
            differs[self._own_columns] = False
            self.stray = self.seen_stray = stray
            changes.joints = True
            changes.obstacles |= bool(differs.any())

    def _stray_of_follower(self, follower: str, stray: Floats) -> None:
        """A follower strays with its leader, and further if it is measured where its leader does not put it."""
        column = self._kinematics.column[follower]
        mimic = self._kinematics.movable[column].mimic
        assert mimic is not None
        stray[column] = abs(mimic.multiplier) * stray[self._kinematics.column[mimic.leader]]
        if (measured := self.measurements.fresh.get(follower)) is not None:
            low, high = sorted(mimic.multiplier * end + mimic.offset for end in self._published[mimic.leader].range)
            outside = max(low - measured, measured - high)
            if outside > stray[column]:  # Rounded up to a power of two, so that noise seldom changes it.
                stray[column] += 2.0 ** np.ceil(np.log2(max(outside, JOINT_THRESHOLD)))

    def _expire(self, now_ns: int) -> None:
        if now_ns > self.measurements.deadline_ns:
            for name in self._dirty:  # A measurement that no tick has seen may still refute a target.
                self.trackers[name].places()
            self._touch_columns(self.measurements.expire(now_ns))

    def _touch_columns(self, columns: Iterable[int]) -> None:
        for column in columns:
            self._dirty[self._owner[column]] = None

    def _travel_of(self, instance: str) -> dict[str, tuple[float, float]]:
        movable, travel = self._kinematics.movable, self._kinematics.travel
        leaders = [column for column in self._cell.columns_of(instance) if movable[column].mimic is None]
        return {movable[column].name: (float(travel[column, 0]), float(travel[column, 1])) for column in leaders}

    def _joints_of_the_only_planned_robot(self) -> frozenset[str]:
        """With two planned robots, each is an obstacle to the other's planner, so both advance the revision."""
        robots = {planner.robot for planner in self._cell.planners}
        if len(robots) != 1 or (robot := robots.pop()) is None:
            return frozenset()
        return frozenset(self._cell.instances[robot].joints.values()) - self.trackers[robot].actuated


def _alike(before: Place, after: Place, threshold: float) -> bool:
    """A range that has closed to one value is always news."""
    (old_low, old_high), (low, high) = before.range, after.range
    moved = max(abs(low - old_low), abs(high - old_high), abs(after.position - before.position))
    return moved <= threshold and (low == high) == (old_low == old_high)


def _signal_readers(cell: Cell) -> dict[str, list[str]]:
    """For each instance, the others whose postconditions or evidence read its signals."""
    readers: defaultdict[str, list[str]] = defaultdict(list)
    for name, instance in cell.instances.items():
        conditions = [condition for verb in instance.capabilities.values() for condition in verb.postconditions]
        conditions += [evidence.when for evidence in instance.evidence]
        for owner in {condition.instance for condition in conditions} - {name}:
            readers[owner].append(name)
    return dict(readers)
