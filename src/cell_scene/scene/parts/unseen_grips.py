"""A hand that is in doubt may carry off a part unseen. Once the doubt ends, such a part is no longer where it was."""

from collections.abc import Iterable
from math import inf
from typing import NamedTuple

from cell_scene.geometry.poses import Floats, displacement_bound, invert
from cell_scene.model.cell import Instance
from cell_scene.scene.objects.tracker import ObjectTracker
from cell_scene.scene.parts.attachments import Attachments
from cell_scene.scene.parts.reach import UNMOVED_M, Reach


class _Chance(NamedTuple):
    """A part was at hand of ``link``: first with that at ``link_pose``, and last at ``last_ns``."""

    link: str
    link_pose: Floats
    last_ns: int


class UnseenGrips:
    """What one module may have taken during one doubt."""

    def __init__(self, objects: ObjectTracker, attachments: Attachments, reach: Reach) -> None:
        self._objects = objects
        self._attachments = attachments
        self._reach = reach
        self._at_hand: dict[str, _Chance] = {}
        self._anywhere: set[str] = set()

    def note_parts_at_hand(self, instance: Instance, now_ns: int) -> None:
        for capability in instance.capabilities.values():
            if not (free := [name for name in capability.attaches if name not in self._attachments.by_object]):
                continue
            grip = self._reach.grip(instance, capability)
            for name in self._reach.at_hand(grip, free, now_ns):
                first = self._at_hand.get(name) or _Chance(grip.link, self._attachments.link_pose(grip.link)[0], now_ns)
                self._at_hand[name] = first._replace(last_ns=now_ns)

    def note_grip_anywhere(self, names: Iterable[str]) -> None:
        """The hand has closed at a place that is not known, so on any one of these."""
        self._anywhere.update(names)

    def lose_what_may_have_moved(self, held: Iterable[str]) -> None:
        """``held``: what the module turns out to hold. Such a part explains a grip."""
        objects = self._objects
        names = {name for name in self._at_hand if self.carried_m(name) > UNMOVED_M}
        if self._anywhere.isdisjoint(held):
            names |= self._anywhere
        for row in (objects.index[name] for name in names):
            if not (objects.held[row] or objects.freshness.absent[row]):
                objects.lose(row)

    def carried_m(self, name: str) -> float:
        """How far a part may be from where we have it, if the hand took it when it was first at hand."""
        objects = self._objects
        row = objects.index[name]
        chance = self._at_hand.get(name)
        if chance is None or objects.is_seen_since(row, chance.last_ns):
            return 0.0
        link_pose, is_exact = self._attachments.link_pose(chance.link)
        carried = link_pose @ invert(chance.link_pose) @ objects.poses[row]
        return float(displacement_bound(objects.poses[row], carried, objects.radius_m[row])) if is_exact else inf
