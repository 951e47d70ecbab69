"""Which link carries each part that a module has taken."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cell_scene.geometry.poses import IDENTITY, Floats, Mask, frozen, invert
from cell_scene.model.cell import Cell
from cell_scene.scene.joints.ranges import JointRanges
from cell_scene.scene.objects.tracker import ObjectTracker
from cell_scene.scene.snapshot import Attachment, Reason

EXACT_RANGE = 1e-3
"""A link stands at one place if no joint above it has a wider range than this, in metres or radians."""


class Release(NamedTuple):
    """A part's pose and slip when its hand began to open."""

    pose: Floats
    slip_m: float


class Attachments:
    """An object follows the last link that took it. If that lets go, an earlier one that still grips has it again.

    seen_elsewhere: Attached objects that a camera shows away from their link.
    """

    def __init__(self, cell: Cell, joints: JointRanges, objects: ObjectTracker) -> None:
        self._cell = cell
        self._joints = joints
        self._objects = objects
        self.by_object: dict[str, Attachment] = {}
        self._released: dict[str, Release | None] = {}
        self.seen_elsewhere: set[str] = set()
        self._holders: dict[str, list[str]] = {}
        self._links: tuple[bytes, Floats, Mask] = b"", cell.initial_poses, np.zeros(0, dtype=bool)

    def positions(self) -> Floats:
        """(J,): the likeliest position of each joint now."""
        return self._joints.current()[1]

    def link_poses(self) -> tuple[Floats, Mask]:
        """The likeliest world pose (L, 4, 4) of each link now, and whether (L,) that is exact."""
        ranges, positions = self._joints.current()
        key = b"@" + ranges.tobytes() + positions.tobytes()
        if key != self._links[0]:
            kinematics = self._cell.kinematics
            is_loose = ~(ranges[:, 1] - ranges[:, 0] <= EXACT_RANGE)
            self._links = key, frozen(kinematics.forward(positions)), ~kinematics.links_below(is_loose)
        return self._links[1:]

    def link_pose(self, link: str) -> tuple[Floats, bool]:
        row = self._cell.kinematics.link_row[link]
        if not self._cell.kinematics.moved_by[row].any():
            return self._cell.initial_poses[row], True
        poses, is_exact = self.link_poses()
        return poses[row], bool(is_exact[row])

    def likeliest_pose(self, name: str) -> Floats:
        """Of an object, in the world."""
        if attachment := self.by_object.get(name):
            return self.link_pose(attachment.link)[0] @ attachment.link_from_object
        return np.array(self._objects.poses[self._objects.index[name]])

    def object_pose(self, name: str, now_ns: int) -> tuple[Floats, bool]:
        """The object's likeliest world pose now, and whether that is known."""
        if attachment := self.by_object.get(name):
            return self.likeliest_pose(name), self.link_pose(attachment.link)[1]
        return self.likeliest_pose(name), bool(self._objects.freshness.is_fresh(self._objects.index[name], now_ns))

    def object_poses(self, names: Sequence[str], now_ns: int) -> tuple[Floats, Mask]:
        """`object_pose` for many: (N, 4, 4) and (N,)."""
        objects = self._objects
        rows = np.array([objects.index[name] for name in names], dtype=np.intp)
        poses = objects.poses[rows]
        is_known = objects.freshness.is_fresh(rows, now_ns)
        for i in np.flatnonzero(objects.held[rows]).tolist():
            poses[i], is_known[i] = self.object_pose(names[i], now_ns)
        return poses, is_known

    def entity_poses(self, now_ns: int) -> tuple[Floats, Mask]:
        """The pose (E, 4, 4) of every link and object, and whether (E,) it has one. It may be stale."""
        objects = self._objects
        count = len(self._cell.entity_ids)
        links = slice(len(self._cell.kinematics.link_ids))
        rows = slice(links.stop, links.stop + len(objects.specs))
        poses = np.tile(IDENTITY, (count, 1, 1))
        is_known = np.zeros(count, dtype=bool)
        poses[links], is_known[links] = self.link_poses()
        poses[rows] = objects.poses
        is_known[rows] = objects.freshness.located & ~objects.freshness.absent
        for name in self.by_object:
            row = self._cell.entity_row[name]
            poses[row], is_known[row] = self.object_pose(name, now_ns)
        return poses, is_known

    def holders_of(self, name: str) -> list[str]:
        return self._holders.get(name, [])

    def held_by(self, instance: str) -> list[str]:
        links = self._cell.instances[instance].links
        return [name for name, holders in self._holders.items() if any(link in links for link in holders)]

    def attach(self, name: str, link: str, link_from_object: Floats) -> None:
        self.by_object[name] = Attachment(link, frozen(link_from_object))
        self._holders[name] = [*(holder for holder in self.holders_of(name) if holder != link), link]
        self.seen_elsewhere.discard(name)
        self._objects.pick_up(self._objects.index[name])

    def let_go(
        self, name: str, links: list[str], now_ns: int, *, sure: bool = True, began: Release | None = None
    ) -> None:
        """These links release the object. It keeps its world pose, and is stale unless that is exact and ``sure``."""
        pose, known = self.object_pose(name, now_ns)
        known = known and sure
        self._holders[name] = holders = [link for link in self._holders[name] if link not in links]
        if holders and holders[-1] == self.by_object[name].link:
            return
        if holders:
            world_from_link, exact = self.link_pose(holders[-1])
            self.attach(name, holders[-1], invert(world_from_link) @ pose)
            if not (known and exact):
                self.seen_elsewhere.add(name)
            return
        del self.by_object[name], self._holders[name]
        self.seen_elsewhere.discard(name)
        self._objects.put_down(self._objects.index[name], pose, now_ns if known else None)
        if known:
            self._released[name] = began

    def pass_on(self, name: str, successor: str, now_ns: int) -> None:
        """Whatever had attached the one now has the other, at the same place."""
        if name not in self.by_object:
            return
        pose, _ = self.object_pose(name, now_ns)
        self._holders[successor] = self._holders.pop(name)
        grip = self.by_object.pop(name)
        self.attach(successor, grip.link, grip.link_from_object)
        self.seen_elsewhere.discard(name)
        self._objects.put_down(self._objects.index[name], pose, None)

    def take_released(self) -> dict[str, Release | None]:
        """The objects that were let go at a known place since the last call."""
        released = self._released
        self._released = {}
        return released

    def reasons(self) -> Iterator[Reason]:
        for name in self.seen_elsewhere:
            link = self.by_object[name].link
            text = f"{name} is attached to {link} but seems to be elsewhere. If it was dropped, detach it."
            yield Reason("SCENE_ATTACHED_ELSEWHERE", name, text)
