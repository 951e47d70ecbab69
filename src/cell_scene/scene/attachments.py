"""Which link holds which object, and when we cannot be sure."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from cell_scene.actuation.ranges import JointRanges
from cell_scene.cell.model import Cell
from cell_scene.geometry.poses import Floats, displacement_bound, frozen, invert
from cell_scene.scene.objects import ObjectTracker
from cell_scene.scene.snapshot import Attachment, Reason
from cell_scene.timing import to_ns

_EXACT_RANGE = 1e-3
"""A link stands at one place if no joint above it has a wider range than this, in metres or radians."""

_STILL_M = 1e-3
_HEADROOM = 1.25
_RANGE_SAMPLES = 17


class Attachments:
    """An object follows the last link that took it. If that lets go, an earlier one that still grips has it again."""

    def __init__(self, cell: Cell, joints: JointRanges, objects: ObjectTracker) -> None:
        self._cell, self._joints, self._objects = cell, joints, objects
        self.by_object: dict[str, Attachment] = {}
        self._holders: dict[str, list[str]] = {}
        self._trails: dict[str, deque[tuple[int, Floats]]] = {}
        self._lags_ns: dict[str, int] = {}
        self._seen_elsewhere: set[str] = set()

    def link_pose(self, link: str) -> tuple[Floats, bool]:
        """The link's likeliest world pose now, and whether that is exact."""
        kinematics = self._cell.kinematics
        row = kinematics.link_row[link]
        if not kinematics.moved_by[row].any():
            return self._cell.initial_poses[row], True
        ranges, positions = self._joints.current()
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
        self._objects.pick_up(self._objects.index[name])

    def let_go(self, name: str, links: list[str], now_ns: int, *, sure: bool = True) -> None:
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
                self._seen_elsewhere.add(name)
            return
        del self.by_object[name], self._holders[name], self._trails[name]
        self._seen_elsewhere.discard(name)
        self._objects.put_down(self._objects.index[name], pose, now_ns if known else None)

    def note_carried(self, name: str, pose: Floats, now_ns: int) -> None:
        """Keeps where the object was lately, because a camera reports it late."""
        trail = self._trails[name]
        trail.append((now_ns, pose[:3, 3].copy()))
        oldest_ns = now_ns - to_ns(self._cell.objects[name].max_age_s) - self._lags_ns.get(name, 0)
        while len(trail) > 1 and trail[1][0] < oldest_ns:
            trail.popleft()

    def note_sighting(self, name: str, pose: Floats, confidence: float, lag_ns: int, now_ns: int) -> None:
        """A sighting never moves a held object. One far from the link means that it was dropped.

        One a little off, while the link stands still, means that it has slipped, and the padding grows to cover that.
        """
        if not np.isfinite(pose).all():
            return
        believed, exact = self.object_pose(name, now_ns)
        self._lags_ns[name] = lag_ns
        if not exact:
            self._trails[name] += [(now_ns, corner) for corner in self._box_over_ranges(name, believed[:3, 3])]
        self.note_carried(name, believed, now_ns)
        places = [xyz for _, xyz in self._trails[name]]
        places.append(2 * places[-1] - places[0])  # The camera may be ahead of late joint states.
        low, high = np.min(places, axis=0), np.max(places, axis=0)
        objects, spec, row = self._objects, self._cell.objects[name], self._objects.index[name]
        padding_m = spec.pose_error_m + objects.slip_m[row]
        if np.maximum(low - pose[:3, 3], pose[:3, 3] - high).max() > objects.radius_m[row] + padding_m:
            self._seen_elsewhere.add(name)
            objects.review()
            return
        self._seen_elsewhere.discard(name)
        if (high - low).max() <= _STILL_M and confidence >= spec.min_confidence:
            off_m = float(displacement_bound(believed, pose, objects.radius_m[row]))
            if off_m > padding_m + spec.pose_error_m:
                objects.set_slip(row, _HEADROOM * off_m)

    def _box_over_ranges(self, name: str, likeliest: Floats) -> tuple[Floats, Floats]:
        """About where the object may be while joints above it are ranges: each joint's own effect, added up."""
        kinematics, attachment = self._cell.kinematics, self.by_object[name]
        row, (ranges, positions) = kinematics.link_row[attachment.link], self._joints.current()
        low, high = likeliest.copy(), likeliest.copy()
        for column in np.flatnonzero(kinematics.moved_by[row] & (ranges[:, 0] != ranges[:, 1])):
            postures = np.tile(positions, (_RANGE_SAMPLES, 1))
            postures[:, column] = np.linspace(ranges[column, 0], ranges[column, 1], _RANGE_SAMPLES)
            shifts = (kinematics.forward(postures)[:, row] @ attachment.link_from_object)[:, :3, 3] - likeliest
            low, high = low + shifts.min(axis=0), high + shifts.max(axis=0)
        return low, high

    def reasons(self) -> Iterator[Reason]:
        for name in self._seen_elsewhere:
            link = self.by_object[name].link
            text = f"{name} is attached to {link} but seems to be elsewhere. If it was dropped, detach it."
            yield Reason("SCENE_ATTACHED_ELSEWHERE", name, text)
