"""The pairs that are exempt because a capability closes on an object, for as long as that object is there."""

from collections.abc import Callable

import numpy as np

from cell_scene.cell.model import Capability, Instance
from cell_scene.geometry.poses import Floats
from cell_scene.scene.attachments import Attachments
from cell_scene.scene.objects import ObjectTracker
from cell_scene.scene.reach import REACH_M, Grip, Reach

type _Key = tuple[str, str, str]
"""An instance, its capability and the object."""


class Engagements:
    def __init__(self, objects: ObjectTracker, attachments: Attachments, reach: Reach) -> None:
        self._objects, self._attachments, self._reach = objects, attachments, reach
        self._engaged: dict[_Key, tuple[Grip, Floats]] = {}
        self.pairs: frozenset[frozenset[str]] = frozenset()

    def begin(self, instance: Instance, capability: Capability, now_ns: int) -> None:
        """Only an object at hand is exempt, so that carrying a part into jaws that closed empty is still a contact."""
        if touched := list(dict.fromkeys(capability.touches + capability.attaches)):
            grip = self._reach.grip(instance, capability)
            self.end(instance.name, capability.name)
            for name in self._reach.at_hand(grip, touched, now_ns):
                self._engaged[instance.name, capability.name, name] = grip, self._place_in(grip, name, now_ns)
            self._list_pairs()

    def end(self, instance: str, capability: str | None = None) -> None:
        self._drop(lambda key: key[0] == instance and capability in (None, key[1]))

    def follow(self, now_ns: int) -> None:
        """An object that has left the jaws is exempt no more, though they are still closed."""
        self._drop(lambda key: self._has_left(key[2], *self._engaged[key], now_ns))

    def _has_left(self, name: str, grip: Grip, engaged_at: Floats, now_ns: int) -> bool:
        if self._objects.absent[self._objects.index[name]]:
            return True
        if (held := self._attachments.by_object.get(name)) is not None and held.link == grip.link:
            return False
        if np.abs(self._place_in(grip, name, now_ns) - engaged_at).max() <= REACH_M:
            return False
        return self._reach.gaps_m(grip, [name], now_ns).get(name, 0.0) > REACH_M

    def _place_in(self, grip: Grip, name: str, now_ns: int) -> Floats:
        link, body = self._attachments.link_pose(grip.link)[0], self._attachments.object_pose(name, now_ns)[0]
        return np.asarray((body[:3, 3] - link[:3, 3]) @ link[:3, :3])

    def _drop(self, is_over: Callable[[_Key], bool]) -> None:
        for key in list(filter(is_over, self._engaged)):
            del self._engaged[key]
            self._list_pairs()

    def _list_pairs(self) -> None:
        self.pairs = frozenset(
            frozenset((link, name)) for (_, _, name), (grip, _) in self._engaged.items() for link in grip.moved_links
        )
