"""Acts on the `touches`, `attaches` and `releases` of capabilities as they run."""

from collections.abc import Iterator, Sequence

import numpy as np

from cell_scene.actuation.machine import Event, Happened
from cell_scene.actuation.module import ModuleTracker
from cell_scene.cell.model import Capability, Cell, Instance
from cell_scene.geometry.poses import invert
from cell_scene.scene.attachments import Attachments
from cell_scene.scene.objects import ObjectTracker
from cell_scene.scene.reach import REACH_M, Grip
from cell_scene.scene.snapshot import Reason

_CLEARLY_APART_M = 0.02


class Gripping:
    """A module that can carry an object about is in doubt until we know what it holds, and that is a reason."""

    def __init__(self, cell: Cell, objects: ObjectTracker, attachments: Attachments) -> None:
        self._cell, self._objects, self._attachments = cell, objects, attachments
        self._grips: dict[tuple[str, str], Grip] = {}
        self._engaged: dict[tuple[str, str], frozenset[frozenset[str]]] = {}
        self._carriers = {name for name, instance in cell.instances.items() if self._can_carry(instance)}
        self.doubts = dict.fromkeys(sorted(self._carriers), "nothing has shown it since the start")
        self._gripped_unknown: set[str] = set()

    @property
    def engaged(self) -> frozenset[frozenset[str]]:
        return frozenset().union(*self._engaged.values())

    def handle(self, instance: Instance, event: Event, now_ns: int) -> None:
        capability = event.capability
        match event.happened:
            case Happened.BEGAN if capability:
                self._engage(instance, capability, now_ns)
            case Happened.FINISHED if capability:
                self.complete(instance, capability, now_ns)
            case Happened.FOUND_COMPLETE if capability and capability.releases and not capability.attaches:
                self._release(instance, capability, now_ns)
            case Happened.MAY_HAVE_RUN if capability and _handles_objects(capability):
                if capability.attaches or self._attachments.held_by(instance.name):
                    self.doubt(instance.name, f"{capability.name} may have run")
            case Happened.INTERRUPTED if instance.holds_position:
                if capability and _handles_objects(capability):
                    self.doubt(instance.name, f"{capability.name} was interrupted")
            case Happened.INTERRUPTED | Happened.LOST_TRACK:
                self._engaged = {key: pairs for key, pairs in self._engaged.items() if key[0] != instance.name}
                self.doubt(instance.name, event.why)

    def complete(self, instance: Instance, capability: Capability, now_ns: int) -> None:
        for other in instance.capabilities.values():
            undone = other.targets.keys() & capability.targets.keys() or set(other.attaches) & set(capability.releases)
            if undone and other is not capability:
                self._engaged.pop((instance.name, other.name), None)
        if capability.releases:
            self._release(instance, capability, now_ns)
        self._engage(instance, capability, now_ns)
        if capability.attaches:
            self._take(instance, capability, now_ns)

    def doubt(self, instance: str, why: str) -> None:
        if instance in self._carriers or self._attachments.held_by(instance):
            self.doubts.setdefault(instance, why)

    def settle_doubt(self, instance: str) -> None:
        self.doubts.pop(instance, None)
        self._gripped_unknown.discard(instance)

    def review(self, tracker: ModuleTracker, now_ns: int) -> None:
        """Signals and sightings can show, while the module is at rest, that what we believe is so or is not."""
        name, capabilities = tracker.instance.name, tracker.instance.capabilities.values()
        if tracker.machine.is_moving:
            return
        if held := set(self._attachments.held_by(name)):
            verdicts = [tracker.verdicts(verb.postconditions) for verb in capabilities if held & set(verb.attaches)]
            if verdicts and all(False in each for each in verdicts):
                self.doubt(name, "a postcondition of its grip is false")
            elif name not in self._gripped_unknown and any(map(_all_true, verdicts)):
                self.settle_doubt(name)
        elif name in self.doubts:
            released = any(_all_true(tracker.verdicts(verb.postconditions)) for verb in capabilities if verb.releases)
            if released or name not in self._carriers or self._is_seen_empty(tracker, now_ns):
                self.settle_doubt(name)

    def reasons(self) -> Iterator[Reason]:
        for name, why in self.doubts.items():
            text = f"It is not known what {name} holds: {why}. Release it, or use confirm_state, attach or detach."
            yield Reason("SCENE_ATTACHMENT_UNKNOWN", name, text)

    def _can_carry(self, instance: Instance) -> bool:
        kinematics = self._cell.kinematics
        links = [verb.attach_link or instance.root_link for verb in instance.capabilities.values() if verb.attaches]
        return any(kinematics.moved_by[kinematics.link_row[link]].any() for link in links)

    def _grip(self, instance: Instance, capability: Capability) -> Grip:
        key = instance.name, capability.name
        if key not in self._grips:
            self._grips[key] = Grip(self._cell, instance, capability)
        return self._grips[key]

    def _gaps_m(self, grip: Grip, names: Sequence[str], now_ns: int) -> dict[str, float]:
        """From the grip to each of these objects whose place is known; to none if the grip's own place is not."""
        world_from_link, exact = self._attachments.link_pose(grip.link)
        places = {name: self._attachments.object_pose(name, now_ns) for name in names}
        known = [name for name, (_, is_known) in places.items() if is_known and exact]
        poses = np.reshape([places[name][0] for name in known], (-1, 4, 4))
        return dict(zip(known, grip.gaps_m(world_from_link, known, poses).tolist(), strict=True))

    def _at_hand(self, grip: Grip, names: Sequence[str], now_ns: int) -> list[str]:
        """Those inside the grip or, if there are none, those within reach of it."""
        gaps = self._gaps_m(grip, names, now_ns)
        inside = [name for name, gap_m in gaps.items() if gap_m < 0]
        return inside or [name for name, gap_m in gaps.items() if gap_m <= REACH_M + self._padding_m(name)]

    def _padding_m(self, name: str) -> float:
        return float(self._objects.padding_m[self._objects.index[name]])

    def _engage(self, instance: Instance, capability: Capability, now_ns: int) -> None:
        """Only an object at hand is exempt, so that carrying a part into jaws that closed empty is still a contact."""
        if touched := list(dict.fromkeys(capability.touches + capability.attaches)):
            grip = self._grip(instance, capability)
            at_hand = self._at_hand(grip, touched, now_ns)
            pairs = frozenset(frozenset((link, name)) for link in grip.moved_links for name in at_hand)
            self._engaged[instance.name, capability.name] = pairs

    def _take(self, instance: Instance, capability: Capability, now_ns: int) -> None:
        grip = self._grip(instance, capability)
        at_hand = self._at_hand(grip, capability.attaches, now_ns)
        if len(at_hand) == 1:
            world_from_object, _ = self._attachments.object_pose(at_hand[0], now_ns)
            world_from_link, _ = self._attachments.link_pose(grip.link)
            self._attachments.attach(at_hand[0], grip.link, invert(world_from_link) @ world_from_object)
            self.settle_doubt(instance.name)
        elif instance.name in self._carriers:
            found = f"{' and '.join(at_hand)} all" if at_hand else "no object known to be"
            self.doubts[instance.name] = f"{capability.name} completed with {found} at hand"
            self._gripped_unknown.add(instance.name)

    def _release(self, instance: Instance, capability: Capability, now_ns: int) -> None:
        for name in self._attachments.held_by(instance.name):
            if name in capability.releases:
                self._attachments.let_go(name, list(instance.links), now_ns)
        if not self._attachments.held_by(instance.name):
            self.settle_doubt(instance.name)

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
            gaps = self._gaps_m(self._grip(instance, capability), names, now_ns)
            if any(gaps.get(name, 0.0) <= _CLEARLY_APART_M + self._padding_m(name) for name in names):
                return False
        return True


def _handles_objects(capability: Capability) -> bool:
    return bool(capability.attaches or capability.releases)


def _all_true(verdicts: list[bool | None]) -> bool:
    return bool(verdicts) and all(verdicts)
