"""Which link holds which object, and when we cannot be sure."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from cell_scene.actuation.ranges import JointRanges
from cell_scene.cell.model import Cell
from cell_scene.geometry.poses import Floats, frozen, invert
from cell_scene.scene.objects import ObjectTracker
from cell_scene.scene.snapshot import Attachment, Reason
from cell_scene.timing import to_ns

_EXACT_RANGE = 1e-3
"""A link stands at one place if no joint above it has a wider range than this, in metres or radians."""


class Attachments:
    """An object follows the last link that took it. If that lets go, an earlier one that still grips has it again."""

    def __init__(self, cell: Cell, joints: JointRanges, objects: ObjectTracker) -> None:
        self._cell, self._joints, self._objects = cell, joints, objects
        self.by_object: dict[str, Attachment] = {}
        self._holders: dict[str, list[str]] = {}
        self._trails: dict[str, deque[tuple[int, Floats]]] = {}
        self._seen_elsewhere: set[str] = set()

    def link_pose(self, link: str) -> tuple[Floats, bool]:
        """The link's likeliest world pose now, and whether that is exact."""
        kinematics = self._cell.kinematics
        ranges, positions = self._joints.current()
        row = kinematics.link_row[link]
        exact = bool((np.diff(ranges[kinematics.moved_by[row]]) <= _EXACT_RANGE).all())
        return kinematics.forward(positions)[row], exact

    def object_pose(self, name: str, now_ns: int) -> tuple[Floats, bool]:
        """The object's likeliest world pose now, and whether that is known."""
        if attachment := self.by_object.get(name):
            world_from_link, exact = self.link_pose(attachment.link)
            return world_from_link @ attachment.link_from_object, exact
        row = self._objects.index[name]
        return self._objects.latest[row].copy(), bool(self._objects.is_fresh(np.array([row]), now_ns)[0])

    def holders_of(self, name: str) -> list[str]:
        return self._holders.get(name, [])

    def held_by(self, instance: str) -> list[str]:
        links = self._cell.instances[instance].links
        return [name for name, holders in self._holders.items() if any(link in links for link in holders)]

    def attach(self, name: str, link: str, link_from_object: Floats) -> None:
        self.by_object[name] = Attachment(link, frozen(link_from_object))
        self._holders[name] = [*(holder for holder in self.holders_of(name) if holder != link), link]
        self._trails[name] = deque()
        self._seen_elsewhere.discard(name)
        row = self._objects.index[name]
        self._objects.held[row], self._objects.absent[row] = True, False
        self._objects.review()

    def let_go(self, name: str, links: list[str], now_ns: int) -> None:
        """These links release the object. It keeps its world pose, and is stale if that is not exactly known."""
        pose, known = self.object_pose(name, now_ns)
        self._holders[name] = holders = [link for link in self._holders[name] if link not in links]
        if holders and holders[-1] == self.by_object[name].link:
            return
        if holders:
            world_from_link, exact = self.link_pose(holders[-1])
            self.attach(name, holders[-1], invert(world_from_link) @ pose)
            if not (known and exact):
                self._seen_elsewhere.add(name)
            return
        del self.by_object[name], self._holders[name], self._trails[name]
        self._seen_elsewhere.discard(name)
        self._objects.put_down(self._objects.index[name], pose, now_ns if known else None)

    def note_carried(self, name: str, pose: Floats, now_ns: int) -> None:
        """Keeps where the object was lately, because a camera reports it late."""
        trail = self._trails[name]
        trail.append((now_ns, pose[:3, 3].copy()))
        oldest_ns = now_ns - to_ns(self._cell.objects[name].max_age_s)
        while len(trail) > 1 and trail[1][0] < oldest_ns:
            trail.popleft()

    def note_sighting(self, name: str, pose: Floats, now_ns: int) -> None:
        """A sighting never moves a held object, but one far from the link means that it was dropped."""
        if not self._trails[name] or not np.isfinite(pose).all():
            return
        places = np.array([xyz for _, xyz in self._trails[name]])
        oldest_ns = now_ns - to_ns(self._cell.objects[name].max_age_s)
        if lately := [xyz for time_ns, xyz in self._trails[name] if time_ns >= oldest_ns]:
            places = np.vstack([places, 2 * lately[-1] - lately[0]])  # The camera may be ahead of late joint states.
        outside = np.maximum(places.min(axis=0) - pose[:3, 3], pose[:3, 3] - places.max(axis=0)).max()
        row = self._objects.index[name]
        if outside > self._objects.radius_m[row] + self._objects.padding_m[row]:
            self._seen_elsewhere.add(name)
        else:
            self._seen_elsewhere.discard(name)

    def reasons(self) -> Iterator[Reason]:
        for name in self._seen_elsewhere:
            link = self.by_object[name].link
            text = f"{name} is attached to {link} but seems to be elsewhere. If it was dropped, detach it."
            yield Reason("SCENE_ATTACHED_ELSEWHERE", name, text)
