"""What the arbiter asks about the cell's geometry, answered for one snapshot at a time."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property

import numpy as np

from cell_scene.actuation.turns import stroke_targets
from cell_scene.geometry.poses import Floats
from cell_scene.interlock.moved_boxes import MovedBoxes
from cell_scene.interlock.route import without_stray
from cell_scene.interlock.spaces import Space, meet
from cell_scene.model.cell import Cell
from cell_scene.model.interlock import permit_signal, zone_signal
from cell_scene.planners.checks import Checker, CheckRefused, Verdict
from cell_scene.planners.checks.linkage import Linkage, with_ranges
from cell_scene.scene.snapshot import CellSnapshot

_RANGE_STEP = 1e-3  # Metres or radians. A space is made anew only when a joint has changed by this much.


class Judge:
    """``module_of`` has every signal but `scene/ok`: a permit with its instance, and a zone with None."""

    def __init__(self, cell: Cell) -> None:
        self._cell = cell
        self._linkage = Linkage(cell)
        self._gates = {gate.robot: gate for gate in cell.gates}
        self._strokes = {
            permit_signal(name, capability.name): (instance, capability)
            for name, instance in cell.instances.items()
            for capability in instance.capabilities.values()
        }
        self.module_of: dict[str, str | None] = {signal: each.name for signal, (each, _) in self._strokes.items()}
        self._zones: dict[str, list[Space]] = {signal: [] for signal in self._strokes}
        for zone in cell.zones:
            space = Space.around(zone.shapes)
            self.module_of[zone_signal(zone.name)] = None
            for signal in (zone_signal(zone.name), *zone.required_by):
                self._zones.setdefault(signal, []).append(space)
        driven = {joint for _, capability in self._strokes.values() for joint in capability.targets}
        self._driven = cell.kinematics.driven_by(driven)
        self._boxes: dict[tuple[str, ...], MovedBoxes] = {}
        self._kept: dict[Hashable, tuple[object, Space]] = {}
        self._pairs: dict[tuple[str, str], tuple[Space, Space, bool]] = {}
        self._tied: dict[tuple[str, str], bool] = {}
        self._answers: dict[Hashable, object] = {}
        self._snapshot: CellSnapshot | None = None

    def follow(self, snapshot: CellSnapshot) -> None:
        if snapshot is not self._snapshot:
            self._snapshot = self._now = snapshot
            self._answers.clear()

    def is_clear(self, signal: str, on_paths: tuple[str, ...] = ()) -> bool:
        """Whether its stroke is clear and its zones are free, with everything where it is now.

        The robots ``on_paths`` are not padded for their speed, since their reservations hold where they go.
        """
        snapshot = self._once(("on paths", on_paths), lambda: self._without_speed_of(on_paths))
        return self._once(("clear", signal, on_paths), lambda: self._is_clear(signal, snapshot))

    def running(self) -> list[str]:
        """The permits of the strokes that the snapshot shows under way."""
        modules = self._now.modules
        return self._once("running", lambda: [permit_signal(n, m.running) for n, m in modules.items() if m.running])

    def has_completed(self, signal: str) -> bool:
        instance, capability = self._strokes[signal]
        return self._now.modules[instance.name].basis == f"{capability.name} completed"

    def joint_count(self, robot: str) -> int:
        return len(self._linkage.planned[robot])

    def position_of(self, robot: str) -> tuple[float, ...] | None:
        if robot in self._now.stale_robots:
            return None
        return tuple(self._now.joint_positions[self._boxes_of(self._linkage.planned[robot]).columns].tolist())

    def is_same_place(self, robot: str, a: Sequence[float], b: Sequence[float]) -> bool:
        return self._boxes_of(self._linkage.planned[robot]).distance_m(a, b) <= self._gates[robot].tracking_error_m

    def path_space(self, robot: str, path: tuple[float, ...]) -> Space:
        """With room for the tracking error and for braking."""
        gate = self._gates[robot]
        return self._robot_space("path", robot, path, gate.tracking_error_m + gate.stopping_distance_m)

    def place_space(self, robot: str, position: tuple[float, ...]) -> Space:
        return self._robot_space("place", robot, position, self._gates[robot].tracking_error_m)

    def reach_space(self, robot: str) -> Space:
        boxes = self._boxes_of(self._linkage.planned[robot])
        key = boxes.load, self._others_than_own(boxes)
        return self._keep(("reach", robot), key, lambda: boxes.anywhere(self._now))

    def robot_meets(self, robot: str, space: Space, progress: float, signal: str) -> bool:
        if self._is_tied(robot, signal) or any(meet(space, progress, zone) for zone in self._zones[signal]):
            return True
        return signal in self._strokes and meet(space, progress, self._sweep(signal))

    def strokes_meet(self, a: str, b: str) -> bool:
        """Of two modules. Their boxes decide only that they do not: neighbours often pass within a millimetre."""
        if a > b:
            return self.strokes_meet(b, a)
        spaces = self._sweep(a), self._sweep(b)
        if self._pairs.get((a, b), ())[:2] != spaces:
            do_meet = meet(spaces[0], 0.0, spaces[1]) and (self._is_in_the_way(a, b) or self._is_in_the_way(b, a))
            self._pairs[a, b] = *spaces, do_meet
        return self._pairs[a, b][2]

    @cached_property
    def _checker(self) -> Checker:
        return Checker(self._cell)

    @cached_property
    def _trial_checker(self) -> Checker:
        """For snapshots that we make up, which would spoil the other's caches."""
        return Checker(self._cell)

    def _without_speed_of(self, robots: tuple[str, ...]) -> CellSnapshot:
        joints = (joint for robot in robots for joint in self._linkage.planned[robot])
        return without_stray(self._now, self._cell.kinematics.driven_by(joints))

    def _is_clear(self, signal: str, snapshot: CellSnapshot) -> bool:
        if snapshot.reasons:
            return False
        for joints in self._linkage.planned.values() if self._zones[signal] else ():
            if joints and any(meet(self._robot_in(snapshot, joints), 0.0, zone) for zone in self._zones[signal]):
                return False
        return signal not in self._strokes or self._is_stroke_clear(self._checker, snapshot, signal)

    def _robot_in(self, snapshot: CellSnapshot, joints: tuple[str, ...]) -> Space:
        question = "now", joints, snapshot.seen_joint_stray.tobytes()
        return self._once(question, lambda: self._boxes_of(joints).within(snapshot, snapshot.joint_ranges))

    def _is_stroke_clear(self, checker: Checker, snapshot: CellSnapshot, signal: str) -> bool:
        instance, capability = self._strokes[signal]
        try:
            return checker.check_stroke(snapshot, instance.name, capability.name).verdict is Verdict.CLEAR
        except CheckRefused:
            return False

    def _is_in_the_way(self, running: str, other: str) -> bool:
        meanwhile = with_ranges(self._now, self._ranges_during(running))
        return not self._is_stroke_clear(self._trial_checker, meanwhile, other)

    def _ranges_during(self, signal: str) -> Floats:
        instance, capability = self._strokes[signal]
        kinematics = self._cell.kinematics
        ranges = self._now.joint_ranges.copy()
        for joint, end in zip(
            capability.targets, stroke_targets(kinematics, instance, capability, ranges), strict=True
        ):
            low, high = ranges[kinematics.column[joint]]
            ranges[kinematics.column[joint]] = min(low, end), max(high, end)
        return ranges

    def _sweep(self, signal: str) -> Space:
        return self._once(("sweep", signal), lambda: self._new_sweep(signal))

    def _new_sweep(self, signal: str) -> Space:
        """Other strokes may move it, or what it carries, while its yes stands. So their joints have their travel."""
        joints = tuple(self._strokes[signal][1].targets)
        boxes = self._boxes_of(joints)
        ranges = self._ranges_during(signal)
        others = self._driven & boxes.moved_by
        others[boxes.columns] = False
        ranges[others] = self._cell.kinematics.travel[others]
        ranges = _rounded_out(ranges)
        key = boxes.load, ranges[boxes.moved_by].tobytes(), self._now.seen_joint_stray[boxes.moved_by].tobytes()
        return self._keep(("sweep", signal), key, lambda: boxes.within(self._now, ranges))

    def _robot_space(self, kind: str, robot: str, values: tuple[float, ...], margin_m: float) -> Space:
        boxes = self._boxes_of(self._linkage.planned[robot])
        key = values, boxes.load, self._others_than_own(boxes)
        return self._keep(
            (kind, robot), key, lambda: boxes.along(self._now, np.reshape(values, (-1, len(boxes.columns))), margin_m)
        )

    def _others_than_own(self, boxes: MovedBoxes) -> bytes:
        """The state of the joints that also move these boxes, such as a rail's or the fingers'."""
        others = boxes.moved_by.copy()
        others[boxes.columns] = False
        return self._now.joint_ranges[others].tobytes() + self._now.seen_joint_stray[others].tobytes()

    def _is_tied(self, robot: str, signal: str) -> bool:
        """Whether the stroke carries the robot, or changes its tool or its load. Its proof would no longer hold."""
        if signal not in self._strokes:
            return False
        if (robot, signal) not in self._tied:
            instance, capability = self._strokes[signal]
            kinematics = self._cell.kinematics
            boxes = self._boxes_of(self._linkage.planned[robot])
            handles = bool(capability.attaches or capability.releases) and not set(instance.links).isdisjoint(
                boxes.links
            )
            self._tied[robot, signal] = handles or any(boxes.moved_by[kinematics.column[j]] for j in capability.targets)
        return self._tied[robot, signal]

    def _boxes_of(self, joints: tuple[str, ...]) -> MovedBoxes:
        if joints not in self._boxes:
            self._boxes[joints] = MovedBoxes(self._cell, joints)
        boxes = self._boxes[joints]
        self._once(("boxes", joints), lambda: boxes.follow(self._now))
        return boxes

    def _once[T](self, question: Hashable, answer: Callable[[], T]) -> T:
        """For this snapshot."""
        if question not in self._answers:
            self._answers[question] = answer()
        return self._answers[question]  # type: ignore[return-value]

    def _keep(self, slot: Hashable, key: object, make: Callable[[], Space]) -> Space:
        """The same space for as long as its key stays the same, so that its meetings need not be found again."""
        if slot not in self._kept or self._kept[slot][0] != key:
            self._kept[slot] = key, make()
        return self._kept[slot][1]


def _rounded_out(ranges: Floats) -> Floats:
    steps = ranges / _RANGE_STEP
    return np.column_stack([np.floor(steps[:, 0]) * _RANGE_STEP, np.ceil(steps[:, 1]) * _RANGE_STEP])
