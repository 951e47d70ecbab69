"""All that can carry or hold a part, brought up to date in the right order."""

from collections.abc import Iterator, Sequence
from itertools import compress

from cell_scene.actuation.runs import Event
from cell_scene.model.cell import Capability, Cell, Instance
from cell_scene.scene.joints.module import ModuleTracker
from cell_scene.scene.joints.ranges import JointRanges, joints_of_the_only_planned_robot
from cell_scene.scene.objects.tracker import ObjectTracker
from cell_scene.scene.parts.attachments import Attachments
from cell_scene.scene.parts.blind_strokes import BlindStrokes, Due
from cell_scene.scene.parts.gripping import Gripping
from cell_scene.scene.parts.hiding import Hiding
from cell_scene.scene.parts.making import Making
from cell_scene.scene.parts.slots import Slots
from cell_scene.scene.parts.supports import Supports
from cell_scene.scene.parts.tools import Tools
from cell_scene.scene.parts.trails import Trails
from cell_scene.scene.snapshot import Reason
from cell_scene.timing import NEVER


class Carriers:
    def __init__(self, cell: Cell, joints: JointRanges, objects: ObjectTracker) -> None:
        self._joints = joints
        self._objects = objects
        self.trails = Trails(cell)
        self.attachments = Attachments(cell, joints, objects)
        self.gripping = Gripping(cell, objects, self.attachments)
        self.supports = Supports(cell, objects, self.attachments, self.trails)
        self.hiding = Hiding(cell, objects, self.attachments)
        self.tools = Tools(cell, objects, self.attachments, self.gripping)
        self._blind_strokes = BlindStrokes(cell, joints, self.attachments)
        self._making = Making(cell, objects, self.attachments, self.gripping.holds, self.supports)
        self._slots = Slots(cell, joints, objects, self.attachments, self.gripping.holds, self.supports)
        self._locks = {row: spec.locked_when for row, spec in enumerate(objects.specs) if spec.locked_when}
        self._clamped: set[int] = set()
        kinematics = cell.kinematics
        is_moved = kinematics.links_below(kinematics.driven_by(joints_of_the_only_planned_robot(cell)))
        self._robot_links = frozenset(compress(kinematics.link_ids, is_moved.tolist()))

    @property
    def robot_matters_from_ns(self) -> int:
        """From when on the planned robot's motion can change what is held, exempt, padded or hidden."""
        carries = any(rider.link in self._robot_links for rider in self.supports.riders.values())
        matters_now = carries or self._blind_strokes.waiting or self.gripping.follows_any(self._robot_links)
        return -NEVER if matters_now else self.hiding.overdue_ns

    def handle(self, events: Sequence[tuple[Instance, Event]], now_ns: int, late_ns: int) -> None:
        """Acts on what has happened to runs of capabilities, and on those that waited for joint states."""
        if events or self._blind_strokes.waiting:
            self._follow_supports(now_ns)  # Jaws close on a part where its support has put it.
            self._excuse_hidden(now_ns)
        for due in self._blind_strokes.take_due():
            self._act_on(due, now_ns)
        for instance, event in events:
            for due in self._blind_strokes.hear(instance, event, now_ns, late_ns):
                self._act_on(due, now_ns)

    def review_hand(self, tracker: ModuleTracker, now_ns: int) -> None:
        """Compares what we believe that a module holds with its signals, unless its last stroke is still to count."""
        if tracker.instance.name not in self._blind_strokes.waiting:
            self.gripping.hands.review(tracker, now_ns)

    def complete(self, instance: Instance, capability: Capability, now_ns: int) -> None:
        """An operator's word that a module stands as this capability leaves it."""
        if not self.tools.is_docked(instance.name):
            self.gripping.complete(instance, capability, now_ns)
            self.gripping.holds.take_stops()  # The operator's word says nothing of where the jaws stand on the part.

    def follow(self, now_ns: int) -> None:
        self.tools.follow(now_ns)
        self._slots.follow(now_ns)
        self._follow_supports(now_ns)
        self.gripping.follow(now_ns)
        for name in self.gripping.hands.in_doubt:
            self.review_hand(self._joints.trackers[name], now_ns)
        self._follow_locks(now_ns)
        self._excuse_hidden(now_ns)

    def may_be_hidden(self, row: int) -> bool:
        return self.hiding.may_be_hidden(row, self.supports.by_object.get(self._objects.specs[row].entity_id))

    def reasons(self) -> Iterator[Reason]:
        yield from self.attachments.reasons()
        yield from self.gripping.hands.reasons()
        yield from self._blind_strokes.reasons()
        yield from self.tools.reasons()
        yield from self._slots.reasons()

    def _act_on(self, due: Due, now_ns: int) -> None:
        """A tool in its dock takes nothing."""
        if not self.tools.is_docked(due.instance.name):
            self.gripping.handle(due.instance, due.event, now_ns, was_blind=due.was_blind)
            self._stop_jaws()
        self._making.handle(due.instance, due.event, now_ns)

    def _follow_supports(self, now_ns: int) -> None:
        self.supports.follow(now_ns, self.gripping.holds.clamps)

    def _excuse_hidden(self, now_ns: int) -> None:
        in_jaws = self.gripping.holds.clamps.keys() | self._blind_strokes.parts_at_stake()
        self.hiding.excuse_hidden(now_ns, self.supports.by_object, in_jaws)

    def _stop_jaws(self) -> None:
        for instance, stops in self.gripping.holds.take_stops().items():
            self._joints.stop_at(instance, stops)

    def _follow_locks(self, now_ns: int) -> None:
        """Closed jaws lock a part too."""
        before = self._clamped
        self._clamped = {self._objects.index[name] for name in self.gripping.holds.clamps}
        for row in self._locks.keys() | before | self._clamped:
            lock = self._locks.get(row)
            is_signalled = lock is not None and self._joints.trackers[lock.instance].verdicts([lock]) == [True]
            is_clamped = row in self._clamped
            self._objects.set_locked(row, is_signalled or is_clamped, None if is_clamped else now_ns)
