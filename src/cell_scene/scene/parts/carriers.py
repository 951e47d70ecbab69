"""All that can carry or hold a part, brought up to date in the right order."""

from collections.abc import Iterator
from itertools import compress

from cell_scene.actuation.runs import Event
from cell_scene.model.cell import Capability, Cell, Instance
from cell_scene.scene.joints.ranges import JointRanges, joints_of_the_only_planned_robot
from cell_scene.scene.objects.tracker import ObjectTracker
from cell_scene.scene.parts.attachments import Attachments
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
        return -NEVER if carries or self.gripping.follows_any(self._robot_links) else self.hiding.overdue_ns

    def handle(self, instance: Instance, event: Event, now_ns: int) -> None:
        """Acts on a run of a capability. A tool in its dock takes nothing."""
        if not self.tools.is_docked(instance.name):
            self.gripping.handle(instance, event, now_ns)
            self._stop_jaws()
        self._making.handle(instance, event, now_ns)

    def complete(self, instance: Instance, capability: Capability, now_ns: int) -> None:
        """An operator's word that a module stands as this capability leaves it."""
        if not self.tools.is_docked(instance.name):
            self.gripping.complete(instance, capability, now_ns)
            self.gripping.holds.take_stops()  # The operator's word says nothing of where the jaws stand on the part.

    def follow(self, now_ns: int) -> None:
        self.tools.follow(now_ns)
        self._slots.follow(now_ns)
        self.follow_supports(now_ns)
        self.gripping.follow(now_ns)
        for name in self.gripping.hands.in_doubt:
            self.gripping.hands.review(self._joints.trackers[name], now_ns)
        self._follow_locks(now_ns)
        self.hiding.excuse_hidden(now_ns, self.supports.by_object, self.gripping.holds.clamps)

    def follow_supports(self, now_ns: int) -> None:
        self.supports.follow(now_ns, self.gripping.holds.clamps)

    def may_be_hidden(self, row: int) -> bool:
        return self.hiding.may_be_hidden(row, self.supports.by_object.get(self._objects.specs[row].entity_id))

    def reasons(self) -> Iterator[Reason]:
        yield from self.attachments.reasons()
        yield from self.gripping.hands.reasons()
        yield from self.tools.reasons()
        yield from self._slots.reasons()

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
