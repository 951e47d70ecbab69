"""The ranges of all joints of a cell, as arrays. Only the modules that something happened to are looked at again."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import ceil, log2

import numpy as np
from numpy.typing import ArrayLike

from cell_scene.actuation.packml import Status
from cell_scene.actuation.runs import Event
from cell_scene.actuation.turns import turns_towards
from cell_scene.geometry.kinematics import JointKind
from cell_scene.geometry.poses import Floats
from cell_scene.model.cell import Cell, Range, Signal
from cell_scene.scene.joints.measured_joint import MeasuredJoint
from cell_scene.scene.joints.measurements import Measurements
from cell_scene.scene.joints.module import JointEstimate, ModuleTracker
from cell_scene.scene.joints.speedometer import JOINT_THRESHOLD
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
        self._cell = cell
        self._kinematics = cell.kinematics
        self._own_joints = joints_of_the_only_planned_robot(cell)
        self.measurements = Measurements(cell, self._own_joints)
        signals: dict[str, dict[str, Signal]] = {name: {} for name in cell.instances}
        self._signals = signals
        self.trackers = {name: self._new_tracker(name, signals) for name in cell.instances}
        self.events: list[tuple[ModuleTracker, Event]] = []
        """What happened since the owner last emptied this list."""
        self.doubts: dict[str, dict[str, tuple[str, str]]] = {}
        """By instance and joint: a code and a text."""
        self._owner = [cell.instance_of_link[joint.child].name for joint in cell.kinematics.movable]
        self._columns = {name: cell.columns_of(name) for name in cell.instances}
        self._readers = _signal_readers(cell)
        self._ranges = cell.kinematics.travel.copy()
        self._positions = np.zeros(len(self._owner))
        self._published: dict[str, JointEstimate] = {}
        self.stray = np.zeros(len(self._owner))
        """(J,): how far each joint may be outside its range."""
        self.seen_stray = np.zeros(len(self._owner))
        """(J,): the part of ``stray`` that follows from motion that was seen, with nothing for a start from rest."""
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
        ranges = self._ranges.copy()
        positions = self._positions.copy()
        for name in self._dirty:
            for joint, estimate in self.trackers[name].estimates().items():
                column = self._kinematics.column[joint]
                ranges[column] = estimate.range
                positions[column] = estimate.position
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

    def signal(self, instance: str, name: str) -> Signal | None:
        """None if it has not been reported, or its source is lost."""
        return self._signals[instance].get(name)

    def stop_at(self, instance: str, stops: Mapping[str, Range]) -> None:
        """The stroke that has just completed ended on a part, with its joints in these ranges."""
        self.trackers[instance].stop_at(stops)
        self.record(self.trackers[instance])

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
            tracker.note_contradictions()
            estimates = tracker.estimates()
            doubts = {joint: estimate.doubt for joint, estimate in estimates.items() if estimate.doubt}
            self.doubts[tracker.instance.name] = doubts
            for joint, estimate in estimates.items():
                if self._publish(joint, estimate):
                    changes.joints = True
                    changes.obstacles |= joint not in self._own_joints
            self._settle_stray(tracker, changes)
        return changes

    def is_stale_robot(self, tracker: ModuleTracker) -> bool:
        """A robot stands somewhere only if each joint that no capability drives is down to one value."""
        spans = (self._published[joint].range for joint in tracker.travel if joint not in tracker.actuated)
        return tracker.instance.kind == "robot" and any(low != high for low, high in spans)

    def _publish(self, joint: str, estimate: JointEstimate) -> bool:
        """A measured obstacle stays where it was published while it keeps within its noise."""
        column = self._kinematics.column[joint]
        measured = self.measurements.joints[column]
        noise = measured.meter.noise if measured.position is not None and joint not in self._own_joints else 0.0
        if joint in self._published and _alike(self._published[joint], estimate, noise, wraps=measured.is_endless):
            return False
        self._published[joint] = estimate
        self._ranges[column] = estimate.range
        self._positions[column] = estimate.position
        return True

    def _settle_stray(self, tracker: ModuleTracker, changes: JointChanges) -> None:
        for column in self._columns[tracker.instance.name]:
            joint = self._kinematics.movable[column]
            strays = self._strays_of_follower(tracker, column) if joint.mimic else self._strays(tracker, column)
            if strays != (self.stray.item(column), self.seen_stray.item(column)):
                self.stray[column], self.seen_stray[column] = strays
                changes.joints = True
                changes.obstacles |= joint.name not in self._own_joints

    def _strays(self, tracker: ModuleTracker, column: int) -> tuple[float, float]:
        """The values of ``stray`` and ``seen_stray`` for a joint that follows no other."""
        joint = self.measurements.joints[column]
        if joint.position is None:
            return 0.0, 0.0
        leeway = tracker.leeway(joint.name, self._published[joint.name].range)
        seen = joint.seen_reach if leeway is None else min(joint.seen_reach, leeway)
        may_start = leeway is None and joint.name not in self._own_joints
        full = max(seen, joint.top_reach) if may_start or tracker.instance.max_joint_speed else seen
        if may_start and joint.top_speed > joint.stated_speed:
            self.doubts[tracker.instance.name].setdefault(joint.name, _too_fast(joint))
        return full + joint.meter.noise, seen + joint.meter.noise

    def _strays_of_follower(self, tracker: ModuleTracker, column: int) -> tuple[float, float]:
        """A follower strays with its leader, and further if it is measured where its leader does not put it."""
        follower = self.measurements.joints[column]
        mimic = self._kinematics.movable[column].mimic
        assert mimic is not None
        leader_full, leader_seen = self._strays(tracker, self._kinematics.column[mimic.leader])
        full = abs(mimic.multiplier) * leader_full
        seen = abs(mimic.multiplier) * leader_seen
        if follower.position is None:
            return full, seen
        low, high = sorted(mimic.multiplier * end + mimic.offset for end in self._published[mimic.leader].range)
        outside = abs(follower.difference(follower.position, (low + high) / 2)) - (high - low) / 2
        if outside <= seen:
            return full, seen
        extra = 2.0 ** ceil(log2(max(outside, JOINT_THRESHOLD)))  # A power of two, so that noise seldom changes it.
        return full + extra, seen + extra

    def _expire(self, now_ns: int) -> None:
        if now_ns > self.measurements.deadline_ns:
            for name in self._dirty:  # A measurement that no tick has seen may still refute a target.
                self.trackers[name].note_contradictions()
            self._touch_columns(self.measurements.expire(now_ns))

    def _touch_columns(self, columns: Iterable[int]) -> None:
        for column in columns:
            self._dirty[self._owner[column]] = None

    def _new_tracker(self, instance: str, signals: Mapping[str, dict[str, Signal]]) -> ModuleTracker:
        movable = self._kinematics.movable
        leaders = [column for column in self._cell.columns_of(instance) if movable[column].mimic is None]
        travel = {movable[column].name: tuple(self._kinematics.travel[column].tolist()) for column in leaders}
        continuous = [movable[column].name for column in leaders if movable[column].kind is JointKind.CONTINUOUS]
        return ModuleTracker(self._cell.instances[instance], travel, continuous, signals, self.measurements.fresh)


def joints_of_the_only_planned_robot(cell: Cell) -> frozenset[str]:
    """Those that no capability drives. With two planned robots, each is an obstacle to the other, so there are none."""
    robots = {planner.robot for planner in cell.planners}
    if len(robots) != 1 or (robot := robots.pop()) is None:
        return frozenset()
    instance = cell.instances[robot]
    return frozenset(instance.joints.values()).difference(*(each.targets for each in instance.capabilities.values()))


def _alike(before: JointEstimate, after: JointEstimate, noise: float, *, wraps: bool) -> bool:
    """A range that has closed to one value is always news."""
    old_low, old_high = before.range
    low, high = after.range
    shift = turns_towards(low, old_low) if wraps and noise and low == high else 0.0
    moves = low - old_low, high - old_high, after.position - before.position
    return max([abs(move + shift) for move in moves]) <= noise and (low == high) == (old_low == old_high)


def _too_fast(joint: MeasuredJoint) -> tuple[str, str]:
    text = (
        f"{joint.name} has moved faster than its limit of {joint.stated_speed:g} a second, and is now padded for more. "
        "Correct the URDF's velocity, or give max_joint_speed"
    )
    return "SCENE_JOINT_TOO_FAST", text


def _signal_readers(cell: Cell) -> dict[str, list[str]]:
    """For each instance, the others whose postconditions or evidence read its signals."""
    readers: defaultdict[str, list[str]] = defaultdict(list)
    for name, instance in cell.instances.items():
        conditions = [condition for each in instance.capabilities.values() for condition in each.postconditions]
        conditions += [evidence.when for evidence in instance.evidence]
        for owner in {condition.instance for condition in conditions} - {name}:
            readers[owner].append(name)
    return dict(readers)
