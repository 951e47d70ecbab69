"""Which jaws or cups hold which part. A hold lasts from the start of its stroke until it is undone."""

from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass

import numpy as np

from cell_scene.geometry.poses import Floats
from cell_scene.model.cell import Capability, Cell, Instance, Range
from cell_scene.scene.objects.tracker import ObjectTracker
from cell_scene.scene.parts.attachments import Attachments
from cell_scene.scene.parts.pushing import Push, jaws_of
from cell_scene.scene.parts.reach import REACH_M, Grip, Reach
from cell_scene.timing import NEVER

type _Key = tuple[str, str, str]
"""An instance, its capability and the object."""


@dataclass
class _Hold:
    """``place``: of the part, in the grip's link. ``spare_m``: the padding that covers a push which is under way."""

    grip: Grip
    place: Floats
    is_closed: bool = False
    spare_m: float | None = None


class Holds:
    """
    pairs: Each holding link with its part.
    clamps: For each part that closed jaws hold, their module's link.
    """

    def __init__(self, cell: Cell, objects: ObjectTracker, attachments: Attachments, reach: Reach) -> None:
        self._cell = cell
        self._objects = objects
        self._attachments = attachments
        self._reach = reach
        self._holds: dict[_Key, _Hold] = {}
        self.pairs: frozenset[frozenset[str]] = frozenset()
        self.clamps: dict[str, str] = {}
        self._stops: dict[str, dict[str, Range]] = {}

    def begin(self, instance: Instance, capability: Capability, now_ns: int) -> None:
        """The part is padded for the push to come. Only one at hand is held: jaws that closed empty block a part."""
        objects = self._objects
        spare_m = self._spare_m(instance, capability)  # A stroke that resumes is padded for once.
        for name in self._close_on(instance, capability, now_ns):
            row = objects.index[name]
            hold = self._holds[instance.name, capability.name, name]
            if push := self._push(instance, capability, name, now_ns):
                hold.spare_m = push.moved_m
                objects.set_slip(row, max(objects.padding.slip_m[row] - spare_m.get(name, 0.0), 0.0) + push.moved_m)
                objects.set_handled(row, NEVER)

    def complete(self, instance: Instance, capability: Capability, now_ns: int) -> None:
        """The part is where the jaws have pushed it."""
        objects = self._objects
        spare_m = self._spare_m(instance, capability)
        names = self._close_on(instance, capability, now_ns)
        for name in names:
            row = objects.index[name]
            hold = self._holds[instance.name, capability.name, name]
            if len(names) == 1 and capability.targets.keys() - capability.settles_within.keys():
                self._note_stops(instance, capability, name, now_ns)
            if push := self._push(instance, capability, name, now_ns):
                slip_m = max(objects.padding.slip_m[row] - spare_m.get(name, 0.0), 0.0)
                # Unless the file says where the jaws stop, they may have jammed on a part that did not turn.
                objects.set_slip(row, slip_m if capability.settles_within else max(slip_m, push.turned_m))
                objects.shift(row, push.pose)
                objects.set_handled(row, now_ns)
                hold.place = self._place_in(hold.grip, name, now_ns)
            hold.is_closed = True
        self._list()

    def may_have_closed(self, instance: Instance, capability: Capability, now_ns: int) -> None:
        """Jaws that we did not see close may have pushed the part between them."""
        names = list(dict.fromkeys(capability.attaches + capability.touches))
        if not names or not capability.targets:
            return
        for name in self._reach.at_hand(self._reach.grip(instance, capability), names, now_ns):
            row = self._objects.index[name]
            if push := self._push(instance, capability, name, now_ns):
                self._objects.set_slip(row, max(self._objects.padding.slip_m[row], push.moved_m))

    def take_stops(self) -> dict[str, dict[str, Range]]:
        """By instance, where joints have stopped on a part since the last call."""
        stops = self._stops
        self._stops = {}
        return stops

    def is_held(self, name: str) -> bool:
        return any(key[2] == name for key in self._holds)

    def pass_on(self, name: str, successor: str) -> None:
        """Whatever held the one now holds the other."""
        self._holds = {(*key[:2], successor if key[2] == name else key[2]): hold for key, hold in self._holds.items()}
        self._list()

    def end(self, instance: str, capability: str, now_ns: int) -> None:
        self._drop(lambda key: key[:2] == (instance, capability), now_ns)

    def end_on(self, name: str, instance: str, now_ns: int) -> None:
        self._drop(lambda key: key[0] == instance and key[2] == name, now_ns)

    def loosen(self, instance: str, capabilities: Container[str], now_ns: int) -> None:
        """Its jaws may have opened. They may still hold a part, so nothing may tear that away, but they fix nothing."""
        for (holder, capability, name), hold in self._holds.items():
            if holder == instance and capability in capabilities:
                self._stop_pushing(name, hold, now_ns)
                hold.is_closed = False
        self._list()

    def follow(self, now_ns: int) -> Iterator[tuple[str, str]]:
        """Ends the holds that a part has left. Yields the instance and the part if another link took it away."""
        for key, hold in list(self._holds.items()):
            instance, _, name = key
            carrier = self._attachments.by_object.get(name)
            if carrier is not None and carrier.link == hold.grip.link:
                continue
            is_absent = self._objects.freshness.absent[self._objects.index[name]]
            if is_absent or self._has_left(name, hold, now_ns):
                self._drop(key.__eq__, now_ns)
                if hold.is_closed and not is_absent:
                    yield instance, name

    def _spare_m(self, instance: Instance, capability: Capability) -> dict[str, float]:
        own = instance.name, capability.name
        return {key[2]: hold.spare_m for key, hold in self._holds.items() if key[:2] == own and hold.spare_m}

    def _close_on(self, instance: Instance, capability: Capability, now_ns: int) -> list[str]:
        """A tool without jaws that only touches a part does not hold it."""
        touched = capability.attaches + (capability.touches if capability.targets else ())
        if not touched:
            return []
        grip = self._reach.grip(instance, capability)
        self.end(instance.name, capability.name, now_ns)
        names = self._reach.at_hand(grip, list(dict.fromkeys(touched)), now_ns)
        for name in names:
            self._holds[instance.name, capability.name, name] = _Hold(grip, self._place_in(grip, name, now_ns))
        self._list()
        return names

    def _push(self, instance: Instance, capability: Capability, name: str, now_ns: int) -> Push | None:
        """None if these jaws cannot move the part, since another module has it, or if it is on its way by itself."""
        objects = self._objects
        row = self._objects.index[name]
        is_held = objects.held[row] or any(key[0] != instance.name and key[2] == name for key in self._holds)
        if is_held or not capability.targets or name not in self._cell.shapes:
            return None
        if objects.settled.moving[row] and objects.estimates.is_moving[row]:
            return None
        jaws = jaws_of(self._cell, instance.name, capability.name)
        return jaws.push(name, self._attachments.object_pose(name, now_ns)[0], self._attachments.positions())

    def _note_stops(self, instance: Instance, capability: Capability, name: str, now_ns: int) -> None:
        if name in self._cell.shapes:
            jaws = jaws_of(self._cell, instance.name, capability.name)
            push = jaws.push(name, self._attachments.object_pose(name, now_ns)[0], self._attachments.positions())
            self._stops[instance.name] = jaws.stops(push, self._cell.objects[name].pose_error_m)

    def _has_left(self, name: str, hold: _Hold, now_ns: int) -> bool:
        if not self._attachments.link_pose(hold.grip.link)[1]:
            return False
        if np.abs(self._place_in(hold.grip, name, now_ns) - hold.place).max() <= REACH_M:
            return False
        if hold.is_closed:
            return self._attachments.object_pose(name, now_ns)[1]
        return self._reach.gaps_m(hold.grip, [name], now_ns).get(name, 0.0) > REACH_M

    def _place_in(self, grip: Grip, name: str, now_ns: int) -> Floats:
        link = self._attachments.link_pose(grip.link)[0]
        body = self._attachments.object_pose(name, now_ns)[0]
        return np.asarray((body[:3, 3] - link[:3, 3]) @ link[:3, :3])

    def _drop(self, is_over: Callable[[_Key], object], now_ns: int) -> None:
        for key in list(filter(is_over, self._holds)):
            self._stop_pushing(key[2], self._holds.pop(key), now_ns)
            self._list()

    def _stop_pushing(self, name: str, hold: _Hold, now_ns: int) -> None:
        row = self._objects.index[name]
        if hold.spare_m is not None and self._objects.handled_ns[row] == NEVER:
            self._objects.set_handled(row, now_ns)
        hold.spare_m = None

    def _list(self) -> None:
        holds = self._holds.items()
        self.pairs = frozenset(frozenset((link, key[2])) for key, hold in holds for link in hold.grip.moved_links)
        self.clamps = {key[2]: hold.grip.link for key, hold in holds if hold.is_closed}
