"""Acts on the `touches`, `attaches` and `releases` of capabilities as they run."""

from cell_scene.actuation.runs import Event, Happened
from cell_scene.geometry.poses import invert
from cell_scene.model.cell import Capability, Cell, Instance
from cell_scene.scene.objects.tracker import ObjectTracker
from cell_scene.scene.parts.attachments import Attachments
from cell_scene.scene.parts.grip_padding import GripSlipPadding
from cell_scene.scene.parts.hands import Hands, handles_parts
from cell_scene.scene.parts.holds import Holds
from cell_scene.scene.parts.reach import UNMOVED_M, Reach, grips_of_the_same_hand


class Gripping:
    def __init__(self, cell: Cell, objects: ObjectTracker, attachments: Attachments) -> None:
        self._cell = cell
        self._objects = objects
        self._attachments = attachments
        self._reach = Reach(cell, objects, attachments)
        self._grip_padding = GripSlipPadding(objects, attachments, self._reach)
        self.holds = Holds(cell, objects, attachments, self._reach)
        self.hands = Hands(cell, objects, attachments, self._reach)

    def follows_any(self, links: frozenset[str]) -> bool:
        """Whether the motion of these links can now change what is held, exempt or padded."""
        is_holding = any(not links.isdisjoint(pair) for pair in self.holds.pairs)
        return is_holding or bool(self._grip_padding.runs or self.hands.in_doubt)

    def follow(self, now_ns: int) -> None:
        self._grip_padding.follow(now_ns)
        for instance, name in list(self.holds.follow(now_ns)):
            self._part_torn(instance, name, now_ns)

    def handle(self, instance: Instance, event: Event, now_ns: int, *, was_blind: bool) -> None:
        """``was_blind``: the hand may have been anywhere when this happened."""
        capability = event.capability
        run = self._grip_padding.runs.get(instance.name)
        if event.happened is not Happened.MAY_HAVE_RUN:
            self._grip_padding.end(instance.name, now_ns, has_finished=event.happened is Happened.FINISHED)
        if event.happened in (Happened.MAY_HAVE_RUN, Happened.LOST_TRACK):
            for unseen in [capability] if capability else instance.capabilities.values():
                self.holds.may_have_closed(instance, unseen, now_ns)
        match event.happened:
            case Happened.BEGAN if capability:
                self.holds.loosen(instance.name, _undone_by(instance, capability), now_ns)
                self.holds.begin(instance, capability, now_ns)
                if instance.name in self.hands.can_carry and handles_parts(capability):
                    self.hands.note_began(instance, capability)
                    self._grip_padding.begin(instance, capability, self.hands.released_by(instance, capability), now_ns)
            case Happened.FINISHED if capability:
                self.complete(instance, capability, now_ns, was_blind=was_blind)
            case Happened.FOUND_COMPLETE if capability and capability.releases and not capability.attaches:
                self._release(instance, capability, now_ns, was_blind=False)
            case Happened.MAY_HAVE_RUN if capability and handles_parts(capability):
                if capability.attaches or self._attachments.held_by(instance.name):
                    self.hands.doubt(instance.name, f"{capability.name} may have run", now_ns)
            case Happened.INTERRUPTED if instance.holds_position or event.in_order:
                if capability and handles_parts(capability):
                    self.hands.doubt(instance.name, f"{capability.name} was interrupted", now_ns)
            case Happened.INTERRUPTED | Happened.LOST_TRACK:
                self.holds.loosen(instance.name, instance.capabilities, now_ns)
                self.hands.doubt(instance.name, event.why, now_ns)
        if event.happened in (Happened.MAY_HAVE_RUN, Happened.INTERRUPTED, Happened.LOST_TRACK):
            unfinished = capability or (run and run.capability)
            if unfinished and unfinished.attaches and not self._is_placed(instance, unfinished):
                self.hands.note_grip_anywhere(instance, unfinished)

    def complete(self, instance: Instance, capability: Capability, now_ns: int, *, was_blind: bool = False) -> None:
        for undone in _undone_by(instance, capability):
            self.holds.end(instance.name, undone, now_ns)
        if capability.releases:
            self._release(instance, capability, now_ns, was_blind=was_blind)
        for name in self.hands.left_behind(instance, capability, now_ns) if capability.attaches else ():
            self._attachments.let_go(name, list(instance.links), now_ns, sure=False)
        self.holds.complete(instance, capability, now_ns)
        if not capability.attaches:
            return
        if was_blind or not self._is_placed(instance, capability):
            why = f"{capability.name} completed while it was not known where the hand stood"
            self.hands.note_taken_unknown(instance, capability, why, now_ns)
            self.hands.note_grip_anywhere(instance, capability)
        else:
            self._take(instance, capability, now_ns)

    def give_up(self, instance: str, name: str, now_ns: int) -> None:
        """An operator's word that the module no longer has the part."""
        self.holds.end_on(name, instance, now_ns)
        self.hands.settle(instance)

    def _part_torn(self, instance: str, name: str, now_ns: int) -> None:
        """Closed jaws and what carries their part have moved apart, so either may have it, or neither."""
        row = self._objects.index[name]
        for link in self._attachments.holders_of(name):
            why = f"it and {instance} moved apart while both held {name}"
            self.hands.doubt(self._cell.instance_of_link[link].name, why, now_ns)
        if not self._objects.held[row] and not self._objects.is_seen_since_handled(row):
            self._objects.lose(row)

    def _is_placed(self, instance: Instance, capability: Capability) -> bool:
        return self._attachments.link_pose(self._reach.grip(instance, capability).link)[1]

    def _take(self, instance: Instance, capability: Capability, now_ns: int) -> None:
        grip = self._reach.grip(instance, capability)
        at_hand = self._reach.at_hand(grip, capability.attaches, now_ns)
        if not at_hand or at_hand != self._reach.shapes_of(at_hand[0]):
            found = f"{' and '.join(at_hand)} all" if at_hand else "no object known to be"
            why = f"{capability.name} completed with {found} at hand"
            self.hands.note_taken_unknown(instance, capability, why, now_ns)
            return
        world_from_link, _ = self._attachments.link_pose(grip.link)
        for name in at_hand:
            row = self._objects.index[name]
            if not self._objects.held[row] and (carried_m := self.hands.carried_m(instance, name)) > UNMOVED_M:
                self._objects.set_slip(row, max(self._objects.padding.slip_m[row], carried_m))
            world_from_object, _ = self._attachments.object_pose(name, now_ns)
            self._attachments.attach(name, grip.link, invert(world_from_link) @ world_from_object)
            self.hands.note_taken(instance, capability, name)

    def _release(self, instance: Instance, capability: Capability, now_ns: int, *, was_blind: bool) -> None:
        names = self.hands.released_by(instance, capability)
        for name in names:
            is_sure = not was_blind and self.hands.knows_place_of(name, instance, capability, now_ns)
            began = self._grip_padding.began.pop(name, None)
            self._attachments.let_go(name, list(instance.links), now_ns, sure=is_sure, began=began)
        self.hands.note_released(instance, capability, names)


def _undone_by(instance: Instance, capability: Capability) -> list[str]:
    """The module's other capabilities whose hold this one opens."""
    released = grips_of_the_same_hand(instance, capability) if capability.releases else set()
    return [
        other.name
        for other in instance.capabilities.values()
        if other is not capability
        and (other.name in released or not other.targets.keys().isdisjoint(capability.targets))
    ]
