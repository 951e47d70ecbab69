"""Whether it is known what each module holds, and what its signals and the cameras say about that."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np

from cell_scene.geometry.poses import Floats, displacement_bound
from cell_scene.model.cell import Capability, Cell, Instance
from cell_scene.scene.joints.module import ModuleTracker
from cell_scene.scene.objects.tracker import ObjectTracker
from cell_scene.scene.parts.attachments import Attachments
from cell_scene.scene.parts.reach import UNMOVED_M, Reach, grips_of_the_same_hand
from cell_scene.scene.parts.unseen_grips import UnseenGrips
from cell_scene.scene.snapshot import Reason
from cell_scene.timing import NEVER

_CLEARLY_APART_M = 0.02


@dataclass
class _Doubt:
    """It is not known what one module holds.

    grips: The capabilities whose hand is still in doubt. A dual gripper has two hands.
    last_sure: Where its parts were when the doubt began, until they are moved from there.
    at_rest_ns: Since when its PLC has shown it at rest. A sighting from before that may be from before a grip.
    holds_something_unknown: A grip completed with no part, or several, at hand. No signal or camera can clear that.
    was_open: Its signals have shown the hand open, while we believed that it held a part.
    """

    why: str
    unseen_grips: UnseenGrips
    grips: set[str] = field(default_factory=set)
    last_sure: dict[str, Floats] = field(default_factory=dict)
    at_rest_ns: int = NEVER
    holds_something_unknown: bool = False
    was_open: bool = False


class _Signals(Enum):
    """What a capability's postconditions, being true, say about our belief."""

    AGREE = auto()
    DISAGREE = auto()
    SAY_NOTHING = auto()


class Hands:
    """A module that can carry a part about is in doubt until we know what it holds, and that ends trust."""

    def __init__(self, cell: Cell, objects: ObjectTracker, attachments: Attachments, reach: Reach) -> None:
        self._cell = cell
        self._objects = objects
        self._attachments = attachments
        self._reach = reach
        self._doubts: dict[str, _Doubt] = {}
        self._taken_by: dict[tuple[str, str], str] = {}
        self._refuted: dict[str, set[str]] = {}
        self._last_begun: dict[str, Capability] = {}
        self.can_carry = frozenset(name for name, instance in cell.instances.items() if _can_carry(cell, instance))
        for name in sorted(self.can_carry):
            self.doubt(name, "nothing has shown it since the start", 0)

    @property
    def in_doubt(self) -> list[str]:
        return list(self._doubts)

    def doubt(self, instance: str, why: str, now_ns: int) -> None:
        held = self._attachments.held_by(instance)
        if instance not in self.can_carry and not held:
            return
        if instance not in self._doubts:
            places = {name: self._attachments.object_pose(name, now_ns) for name in held}
            self._begin_doubt(instance, why).last_sure = {name: at for name, (at, known) in places.items() if known}
        self._doubts[instance].unseen_grips.note_parts_at_hand(self._cell.instances[instance], now_ns)
        self._doubts[instance].at_rest_ns = NEVER
        capabilities = self._cell.instances[instance].capabilities.values()
        self._doubts[instance].grips = {each.name for each in capabilities if each.attaches}

    def settle(self, instance: str) -> None:
        if (doubt := self._doubts.pop(instance, None)) is not None:
            doubt.unseen_grips.lose_what_may_have_moved(self._attachments.held_by(instance))

    def note_began(self, instance: Instance, capability: Capability) -> None:
        self._last_begun[instance.name] = capability

    def note_taken(self, instance: Instance, capability: Capability, name: str) -> None:
        self._taken_by[instance.name, name] = capability.name
        self._settle_hand(instance, capability)

    def note_taken_unknown(self, instance: Instance, capability: Capability, why: str, now_ns: int) -> None:
        if instance.name in self.can_carry:
            doubt = self._doubts.get(instance.name) or self._begin_doubt(instance.name, why)
            doubt.unseen_grips.note_parts_at_hand(instance, now_ns)
            doubt.why = why
            doubt.grips.add(capability.name)
            doubt.holds_something_unknown = True

    def note_grip_anywhere(self, instance: Instance, capability: Capability) -> None:
        """The grip that has put the module in doubt ran at a place that is not known."""
        if (doubt := self._doubts.get(instance.name)) is not None:
            doubt.unseen_grips.note_grip_anywhere(capability.attaches)

    def note_released(self, instance: Instance, capability: Capability, names: list[str]) -> None:
        for name in names:
            self._taken_by.pop((instance.name, name), None)
        if not self._in_hand(instance, capability):
            self._settle_hand(instance, capability)

    def released_by(self, instance: Instance, capability: Capability) -> list[str]:
        """The parts that this capability would let go, in all their shapes."""
        in_hand = self._in_hand(instance, capability)
        named = {each for name in in_hand if name in capability.releases for each in self._reach.shapes_of(name)}
        return [name for name in in_hand if name in named]

    def knows_place_of(self, name: str, instance: Instance, capability: Capability, now_ns: int) -> bool:
        """If the hand has moved while it was in doubt, its part may have been left anywhere on the way."""
        hand = grips_of_the_same_hand(instance, capability)
        doubt = self._doubts.get(instance.name)
        if doubt is None or (hand and hand.isdisjoint(doubt.grips)):
            return True
        self._forget_moved_parts(doubt, now_ns)
        return name in doubt.last_sure

    def left_behind(self, instance: Instance, capability: Capability, now_ns: int) -> list[str]:
        """The parts that we believe in this hand, although it has been seen open and has moved."""
        doubt = self._doubts.get(instance.name)
        in_hand = self._in_hand(instance, capability) if doubt is not None and doubt.was_open else []
        return [name for name in in_hand if not self.knows_place_of(name, instance, capability, now_ns)]

    def carried_m(self, instance: Instance, name: str) -> float:
        """How far a hand in doubt may have carried a part that we believe to be free."""
        doubt = self._doubts.get(instance.name)
        return 0.0 if doubt is None else doubt.unseen_grips.carried_m(name)

    def review(self, tracker: ModuleTracker, now_ns: int) -> None:
        """Signals and sightings can show, while the module is at rest, that what we believe is so or is not."""
        instance = tracker.instance
        name = instance.name
        capabilities = [each for each in instance.capabilities.values() if handles_parts(each)]
        verdicts = {each.name: tracker.verdicts(each.postconditions) for each in capabilities}
        refuted_before = self._refuted.get(name, set())
        refuted = {each for each in verdicts if False in verdicts[each]}
        self._refuted[name] = refuted | {each for each in refuted_before if None in verdicts[each]}
        if (doubt := self._doubts.get(name)) is not None:
            is_at_rest = tracker.machine.state is not None and not tracker.machine.is_moving
            doubt.at_rest_ns = min(doubt.at_rest_ns, now_ns) if is_at_rest else NEVER
            self._forget_moved_parts(doubt, now_ns)
            if not is_at_rest:
                doubt.unseen_grips.note_parts_at_hand(instance, now_ns)
        if tracker.machine.is_moving:
            return
        for capability in capabilities:
            if not verdicts[capability.name] or not all(verdicts[capability.name]):
                continue
            signals = self._compare(instance, capability)
            if signals is _Signals.AGREE:
                self._settle_hand(instance, capability)
            elif signals is _Signals.DISAGREE and capability.name in refuted_before:
                self.doubt(name, f"its signals show that {capability.name} has run unseen", now_ns)
                if capability is not self._last_begun.get(name):
                    self.note_grip_anywhere(instance, capability)
        held = self._attachments.held_by(name)
        for part in held:
            grips = {each.name for each in capabilities if part in each.attaches}
            if grips and grips <= refuted:
                self.doubt(name, "a postcondition of its grip is false", now_ns)
                self._doubts[name].was_open = True
        if name in self._doubts and not held and (name not in self.can_carry or self._is_seen_empty(tracker, now_ns)):
            self.settle(name)

    def reasons(self) -> Iterator[Reason]:
        for name, doubt in self._doubts.items():
            text = f"It is not known what {name} holds: {doubt.why}."
            yield Reason(
                "SCENE_ATTACHMENT_UNKNOWN",
                name,
                f"{text} Say what it holds with confirm_state, attach or detach, or run its release without a permit.",
            )

    def _begin_doubt(self, instance: str, why: str) -> _Doubt:
        self._doubts[instance] = _Doubt(why, UnseenGrips(self._objects, self._attachments, self._reach))
        return self._doubts[instance]

    def _forget_moved_parts(self, doubt: _Doubt, now_ns: int) -> None:
        for name, sure in list(doubt.last_sure.items()):
            pose, is_known = self._attachments.object_pose(name, now_ns)
            radius_m = self._objects.radius_m[self._objects.index[name]]
            if is_known and displacement_bound(sure, pose, radius_m) > UNMOVED_M:
                del doubt.last_sure[name]

    def _compare(self, instance: Instance, capability: Capability) -> _Signals:
        in_hand = self._in_hand(instance, capability)
        if capability.releases and self.released_by(instance, capability):
            return _Signals.DISAGREE
        if not in_hand:
            return _Signals.AGREE if capability.releases else _Signals.DISAGREE
        doubt = self._doubts.get(instance.name)
        if set(in_hand).isdisjoint(capability.attaches) or (doubt is not None and doubt.holds_something_unknown):
            return _Signals.SAY_NOTHING
        return _Signals.AGREE

    def _settle_hand(self, instance: Instance, capability: Capability) -> None:
        if (doubt := self._doubts.get(instance.name)) is not None:
            doubt.grips -= grips_of_the_same_hand(instance, capability)
            if not doubt.grips:
                self.settle(instance.name)

    def _in_hand(self, instance: Instance, capability: Capability) -> list[str]:
        """What the module holds, but for what another of its hands took."""
        hand = grips_of_the_same_hand(instance, capability) | {""}
        held = self._attachments.held_by(instance.name)
        return [name for name in held if self._taken_by.get((instance.name, name), "") in hand]

    def _is_seen_empty(self, tracker: ModuleTracker, now_ns: int) -> bool:
        """Every object that it could hold is seen anew, well away from it. A pool may always have one more part."""
        instance = tracker.instance
        doubt = self._doubts[instance.name]
        freshness = self._objects.freshness
        if tracker.machine.state is None or doubt.holds_something_unknown:
            return False
        is_seen = freshness.observed & (freshness.taken_ns >= doubt.at_rest_ns)
        for capability in (each for each in instance.capabilities.values() if each.attaches):
            names = capability.attaches
            rows = np.array([self._objects.index[name] for name in names])
            if any(self._cell.objects[name].pool for name in names) or not is_seen[rows].all():
                return False
            gaps = self._reach.gaps_m(self._reach.grip(instance, capability), names, now_ns)
            if (_CLEARLY_APART_M + self._reach.paddings_m(names) >= [gaps.get(name, 0.0) for name in names]).any():
                return False
        return True


def handles_parts(capability: Capability) -> bool:
    return bool(capability.attaches or capability.releases)


def _can_carry(cell: Cell, instance: Instance) -> bool:
    """Whether a joint can move a link to which it attaches parts."""
    links = [each.attach_link or instance.root_link for each in instance.capabilities.values() if each.attaches]
    return any(cell.kinematics.moved_by[cell.kinematics.link_row[link]].any() for link in links)
