"""A hand that is in doubt may carry off a part unseen. Once the doubt ends, such a part is no longer where it was."""

from collections.abc import Iterable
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
        names = {name for name, chance in self._at_hand.items() if self._may_have_moved(name, chance)}
        if self._anywhere.isdisjoint(held):
            names |= self._anywhere
        for row in (objects.index[name] for name in names):
            if not (objects.held[row] or objects.freshness.absent[row]):
                objects.lose(row)

    def _may_have_moved(self, name: str, chance: _Chance) -> bool:
        objects = self._objects
        row = objects.index[name]
        if objects.is_seen_since(row, chance.last_ns):
            return False
        link_pose, is_exact = self._attachments.link_pose(chance.link)
        carried = link_pose @ invert(chance.link_pose) @ objects.poses[row]
        moved_m = float(displacement_bound(objects.poses[row], carried, objects.radius_m[row]))
        return moved_m > UNMOVED_M or not is_exact
