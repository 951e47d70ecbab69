"""Acts on the `touches`, `attaches` and `releases` of capabilities as they run."""

from collections.abc import Iterator

import numpy as np

from cell_scene.actuation.machine import Event, Happened
from cell_scene.actuation.module import ModuleTracker
from cell_scene.cell.model import Capability, Cell, Instance
from cell_scene.geometry.poses import Floats, displacement_bound, invert
from cell_scene.scene.attachments import Attachments
from cell_scene.scene.engagements import Engagements
from cell_scene.scene.objects import ObjectTracker
from cell_scene.scene.reach import Reach, grips_of_the_same_hand
from cell_scene.scene.slips import Slips
from cell_scene.scene.snapshot import Reason

_CLEARLY_APART_M = 0.02
_UNMOVED_M = 5e-4


class Gripping:
    """A module that can carry an object about is in doubt until we know what it holds, and that is a reason."""

    def __init__(self, cell: Cell, objects: ObjectTracker, attachments: Attachments) -> None:
        self._cell, self._objects, self._attachments = cell, objects, attachments
        self._reach = Reach(cell, objects, attachments)
        self._engagements = Engagements(objects, attachments, self._reach)
        self._slips = Slips(objects, attachments, self._reach)
        self._carriers = {name for name, instance in cell.instances.items() if self._can_carry(instance)}
        self.doubts: dict[str, str] = {}
        self._doubted_grips: dict[str, set[str]] = {}
        self._gripped_unknown: set[str] = set()
        self._taken_by: dict[tuple[str, str], str] = {}
        self._last_sure: dict[str, dict[str, Floats]] = {}  # Where the parts of a module were when its doubt began.
        self._refuted: dict[str, set[str]] = {}
        for name in sorted(self._carriers):
            self.doubt(name, "nothing has shown it since the start", 0)

    @property
    def engaged(self) -> frozenset[frozenset[str]]:
        return self._engagements.pairs

    @property
    def follows_links(self) -> bool:
        """Whether the motion of a link can now change what is held, exempt or padded."""
        return bool(self._slips.runs or self.engaged or self.doubts)

    def follow(self, now_ns: int) -> None:
        self._slips.follow(now_ns)
        self._engagements.follow(now_ns)

    def handle(self, instance: Instance, event: Event, now_ns: int) -> None:
        capability = event.capability
        if event.happened is not Happened.MAY_HAVE_RUN:
            self._slips.end(instance.name, now_ns)
        match event.happened:
            case Happened.BEGAN if capability:
                self._engagements.begin(instance, capability, now_ns)
                if instance.name in self._carriers and _handles_objects(capability):
                    self._slips.begin(instance, capability, self._released_by(instance, capability), now_ns)
            case Happened.FINISHED if capability:
                self.complete(instance, capability, now_ns)
            case Happened.FOUND_COMPLETE if capability and capability.releases and not capability.attaches:
                self._release(instance, capability, now_ns)
            case Happened.MAY_HAVE_RUN if capability and _handles_objects(capability):
                if capability.attaches or self._attachments.held_by(instance.name):
                    self.doubt(instance.name, f"{capability.name} may have run", now_ns)
            case Happened.INTERRUPTED if instance.holds_position:
                if capability and _handles_objects(capability):
                    self.doubt(instance.name, f"{capability.name} was interrupted", now_ns)
            case Happened.INTERRUPTED | Happened.LOST_TRACK:
                self._engagements.end(instance.name)
                self.doubt(instance.name, event.why, now_ns)

    def complete(self, instance: Instance, capability: Capability, now_ns: int) -> None:
        released = grips_of_the_same_hand(instance, capability) if capability.releases else set()
        for other in instance.capabilities.values():
            if other is not capability and (other.targets.keys() & capability.targets.keys() or other.name in released):
                self._engagements.end(instance.name, other.name)
        if capability.releases:
            self._release(instance, capability, now_ns)
        self._engagements.begin(instance, capability, now_ns)
        if capability.attaches:
            self._take(instance, capability, now_ns)

    def doubt(self, instance: str, why: str, now_ns: int) -> None:
        held = self._attachments.held_by(instance)
        if instance not in self._carriers and not held:
            return
        verbs = self._cell.instances[instance].capabilities.values()
        self._doubted_grips[instance] = {verb.name for verb in verbs if verb.attaches}
        if instance not in self.doubts:
            places = {name: self._attachments.object_pose(name, now_ns) for name in held}
            self._last_sure[instance] = {name: pose for name, (pose, known) in places.items() if known}
            self.doubts[instance] = why

    def settle_doubt(self, instance: str) -> None:
        self.doubts.pop(instance, None)
        self._doubted_grips.pop(instance, None)
        self._gripped_unknown.discard(instance)

    def review(self, tracker: ModuleTracker, now_ns: int) -> None:
        """Signals and sightings can show, while the module is at rest, that what we believe is so or is not."""
        instance, name = tracker.instance, tracker.instance.name
        verbs = [verb for verb in instance.capabilities.values() if _handles_objects(verb)]
        verdicts = {verb.name: tracker.verdicts(verb.postconditions) for verb in verbs}
        refuted_before, refuted = self._refuted.get(name, set()), {verb for verb in verdicts if False in verdicts[verb]}
        self._refuted[name] = refuted
        if tracker.machine.is_moving:
            return
        held = self._attachments.held_by(name)
        for verb in (verb for verb in verbs if _all_true(verdicts[verb.name])):
            hand, in_hand = grips_of_the_same_hand(instance, verb), self._in_hand(instance, verb)
            if self._released_by(instance, verb) if verb.releases else not in_hand:
                if verb.name in refuted_before:
                    self.doubt(name, f"its signals show that {verb.name} has run unseen", now_ns)
            elif not in_hand or (set(in_hand) & set(verb.attaches) and name not in self._gripped_unknown):
                self._settle_hand(name, hand)
        for part in held:
            grips = {verb.name for verb in verbs if part in verb.attaches}
            if grips and grips <= refuted:
                self.doubt(name, "a postcondition of its grip is false", now_ns)
        if not held and name in self.doubts and (name not in self._carriers or self._is_seen_empty(tracker, now_ns)):
            self.settle_doubt(name)

    def reasons(self) -> Iterator[Reason]:
        for name, why in self.doubts.items():
            text = f"It is not known what {name} holds: {why}. Release it, or use confirm_state, attach or detach."
            yield Reason("SCENE_ATTACHMENT_UNKNOWN", name, text)

    def _can_carry(self, instance: Instance) -> bool:
        kinematics = self._cell.kinematics
        links = [verb.attach_link or instance.root_link for verb in instance.capabilities.values() if verb.attaches]
        return any(kinematics.moved_by[kinematics.link_row[link]].any() for link in links)

    def _settle_hand(self, instance: str, hand: set[str]) -> None:
        self._doubted_grips[instance] = self._doubted_grips.get(instance, set()) - hand
        if not self._doubted_grips[instance]:
            self.settle_doubt(instance)

    def _in_hand(self, instance: Instance, capability: Capability) -> list[str]:
        """What the module holds, but for what another of its hands took."""
        hand = grips_of_the_same_hand(instance, capability) | {""}
        held = self._attachments.held_by(instance.name)
        return [name for name in held if self._taken_by.get((instance.name, name), "") in hand]

    def _released_by(self, instance: Instance, capability: Capability) -> list[str]:
        return [name for name in self._in_hand(instance, capability) if name in capability.releases]

    def _take(self, instance: Instance, capability: Capability, now_ns: int) -> None:
        grip = self._reach.grip(instance, capability)
        at_hand = self._reach.at_hand(grip, capability.attaches, now_ns)
        if len(at_hand) == 1:
            world_from_object, _ = self._attachments.object_pose(at_hand[0], now_ns)
            world_from_link, _ = self._attachments.link_pose(grip.link)
            self._attachments.attach(at_hand[0], grip.link, invert(world_from_link) @ world_from_object)
            self._taken_by[instance.name, at_hand[0]] = capability.name
            self._settle_hand(instance.name, grips_of_the_same_hand(instance, capability))
        elif instance.name in self._carriers:
            found = f"{' and '.join(at_hand)} all" if at_hand else "no object known to be"
            self.doubts[instance.name] = f"{capability.name} completed with {found} at hand"
            self._doubted_grips.setdefault(instance.name, set()).add(capability.name)
            self._gripped_unknown.add(instance.name)

    def _release(self, instance: Instance, capability: Capability, now_ns: int) -> None:
        hand = grips_of_the_same_hand(instance, capability)
        in_doubt = instance.name in self.doubts and (not hand or hand & self._doubted_grips[instance.name])
        for name in self._released_by(instance, capability):
            sure = not in_doubt or self._has_not_moved_in_doubt(instance.name, name, now_ns)
            self._attachments.let_go(name, list(instance.links), now_ns, sure=sure)
            self._taken_by.pop((instance.name, name), None)
        if not self._in_hand(instance, capability):
            self._settle_hand(instance.name, hand)

    def _has_not_moved_in_doubt(self, instance: str, name: str, now_ns: int) -> bool:
        """If the hand has moved since, the part may have been left anywhere on the way."""
        before, (pose, _) = self._last_sure.get(instance, {}).get(name), self._attachments.object_pose(name, now_ns)
        radius_m = self._objects.radius_m[self._objects.index[name]]
        return before is not None and bool(displacement_bound(before, pose, radius_m) <= _UNMOVED_M)

    def _is_seen_empty(self, tracker: ModuleTracker, now_ns: int) -> bool:
        """Every object that it could hold is seen well away from it. A pool may always have one more part."""
        instance = tracker.instance
        if tracker.machine.state is None or instance.name in self._gripped_unknown:
            return False
        for capability in (verb for verb in instance.capabilities.values() if verb.attaches):
            names = capability.attaches
            rows = np.array([self._objects.index[name] for name in names])
            if any(self._cell.objects[name].pool for name in names) or not self._objects.was_sighted(rows).all():
                return False
            gaps = self._reach.gaps_m(self._reach.grip(instance, capability), names, now_ns)
            if any(gaps.get(name, 0.0) <= _CLEARLY_APART_M + self._reach.padding_m(name) for name in names):
                return False
        return True


def _handles_objects(capability: Capability) -> bool:
    return bool(capability.attaches or capability.releases)


def _all_true(verdicts: list[bool | None]) -> bool:
    return bool(verdicts) and all(verdicts)
