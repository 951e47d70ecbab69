"""Decides what a sighting says: where a part is, or only that it still goes with what carries it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cell_scene.geometry.poses import Floats, Indices, Mask, displacement_bound, rigid
from cell_scene.scene.joints.ranges import JointRanges
from cell_scene.scene.objects.pools import match_members
from cell_scene.scene.objects.speeds import SPEED_TOLERANCE
from cell_scene.scene.objects.tracker import ObjectTracker, selected
from cell_scene.scene.parts.carriers import Carriers
from cell_scene.timing import SECOND_NS

_STILL_M = 1e-3
_HEADROOM = 1.25
_MISSES_OF_A_GHOST = 3


class Sighted(NamedTuple):
    """Poses (N, 4, 4) in the world. Each of the others is one value for all, or one for each."""

    poses: Floats
    fresh_ns: ArrayLike
    confidence: ArrayLike
    lag_ns: ArrayLike
    error_m: ArrayLike

    def only(self, mask: Mask) -> "Sighted":
        return Sighted(self.poses[mask], *selected(mask, *self[1:]))


@dataclass
class _Unconfirmed:
    """A member of a pool that one camera has shown once."""

    camera: str
    misses: int = 0


class Sightings:
    def __init__(self, joints: JointRanges, objects: ObjectTracker, carriers: Carriers) -> None:
        self._joints = joints
        self._objects = objects
        self._carriers = carriers
        pools = {spec.pool for spec in objects.specs if spec.pool is not None}
        self._members = {pool: np.flatnonzero([spec.pool == pool for spec in objects.specs]) for pool in pools}
        self._unconfirmed: dict[int, _Unconfirmed] = {}

    def take(self, rows: Indices, sighted: Sighted, now_ns: int) -> None:
        """A sighting never moves a held part, and neither does one from before a part was last moved."""
        objects = self._objects
        is_carried = objects.held[rows] | (np.subtract(sighted.fresh_ns, sighted.lag_ns) < objects.handled_ns[rows])
        if is_carried.any():
            carried = sighted.only(is_carried)
            each = zip(rows[is_carried].tolist(), *map(np.asarray, carried), strict=True)
            is_carried[is_carried] = [self._agrees(row, Sighted(*values), now_ns) for row, *values in each]
            rows = rows[~is_carried]
            sighted = sighted.only(~is_carried)
        if rows.size:
            objects.observe(rows, *sighted)

    def match(self, pool: str, poses: Floats, camera: str, lag_ns: int, now_ns: int) -> Indices:
        """For each of one picture's parts of a class, its row; -1 where the pool has run out."""
        objects = self._objects
        members = self._members[pool]
        if not len(poses) and not self._unconfirmed:
            return np.empty(0, dtype=np.intp)
        is_present = objects.freshness.located[members] & ~objects.freshness.absent[members]
        believed, low, high, reach_m = self._whereabouts(members, lag_ns, now_ns)
        seen = poses[:, None, :3, 3]
        outside_m = np.linalg.norm(np.maximum(np.maximum(low - seen, seen - high), 0.0), axis=2)
        distance_m = np.linalg.norm(seen - believed, axis=2)
        member_of = match_members(distance_m, is_present & (outside_m <= reach_m), ~is_present)
        rows = np.where(member_of < 0, -1, members[member_of])
        self._forget_ghosts(set(members.tolist()), set(rows.tolist()), camera, now_ns)
        for member in member_of[member_of >= 0].tolist():
            if not is_present[member]:
                self._unconfirmed[int(members[member])] = _Unconfirmed(camera)
        return rows

    def _whereabouts(self, members: Indices, lag_ns: int, now_ns: int) -> tuple[Floats, Floats, Floats, Floats]:
        """Each member's believed place, the box in which a camera may show it, and how far beyond that it can be."""
        objects = self._objects
        taken_ns = now_ns - lag_ns
        believed = objects.poses[members, :3, 3]
        low = believed.copy()
        high = believed.copy()
        unseen_ns = np.abs(
            taken_ns - (objects.freshness.fresh_ns[members] - objects.freshness.lag_ns[members]).astype(np.float64)
        )
        # A part that has been missing for long is hidden or gone, and a new one near its place is not that part.
        unseen_s = np.where(unseen_ns > objects.freshness.max_age_ns[members], 0.0, unseen_ns / SECOND_NS)
        reach_m = (objects.padding.noise_m + objects.padding.slip_m)[
            members
        ] + SPEED_TOLERANCE * objects.settled.speed_m_s[members] * unseen_s
        for i in np.flatnonzero(objects.held[members] | (taken_ns < objects.handled_ns[members])).tolist():
            row = int(members[i])
            pose, low[i], high[i] = self._trail(row, lag_ns, now_ns)
            believed[i] = pose[:3, 3]
            reach_m[i] = objects.radius_m[row] + objects.settled.padding_m[row]
        # Two solid parts cannot be nearer to each other than one is wide.
        return believed, low, high, np.maximum(reach_m, 1.8 * objects.half_width_m[members])

    def _forget_ghosts(self, members: set[int], shown: set[int], camera: str, now_ns: int) -> None:
        """A part that was shown once, and is then missing from pictures in which nothing hides it, was never there."""
        objects = self._objects
        for row in members & self._unconfirmed.keys():
            ghost = self._unconfirmed[row]
            if row in shown or objects.held[row] or objects.freshness.absent[row]:
                del self._unconfirmed[row]
            elif ghost.camera == camera and not self._carriers.may_be_hidden(row):
                ghost.misses += 1
                if (
                    ghost.misses >= _MISSES_OF_A_GHOST
                    and now_ns - objects.freshness.fresh_ns[row] > objects.freshness.max_age_ns[row] / 2
                ):
                    objects.set_absent(row, True)

    def _trail(self, row: int, lag_ns: int, now_ns: int) -> tuple[Floats, Floats, Floats]:
        """A carried part's believed pose, and the corners of the box in which a camera may show it."""
        carriers = self._carriers
        name = self._objects.specs[row].entity_id
        pose = carriers.attachments.object_pose(name, now_ns)[0]
        rider = carriers.attachments.by_object.get(name) or carriers.supports.riders.get(name)
        if rider is not None:
            world_from_link, is_exact = carriers.attachments.link_pose(rider.link)
            pose = world_from_link @ rider.link_from_object
            if not is_exact:
                carriers.trails.note_ranges(name, rider, *self._joints.current(), now_ns)
        return pose, *carriers.trails.box(name, pose[:3, 3], lag_ns, now_ns)

    def _agrees(self, row: int, sighted: Sighted, now_ns: int) -> bool:
        """Whether this one sighting of a carried part is dealt with. If not, the part has left its support."""
        objects = self._objects
        attachments = self._carriers.attachments
        spec = self._objects.specs[row]
        if not rigid(sighted.poses):
            return True
        believed, low, high = self._trail(row, int(np.asarray(sighted.lag_ns)), now_ns)
        xyz = sighted.poses[:3, 3]
        error_m = max(objects.padding.noise_m[row] / 2, float(np.asarray(sighted.error_m)))
        padding_m = max(objects.settled.padding_m[row], spec.pose_error_m + objects.padding.slip_m[row])
        is_elsewhere = np.maximum(low - xyz, xyz - high).max() > objects.radius_m[row] + padding_m + error_m
        if not objects.held[row]:
            if is_elsewhere:
                self._carriers.supports.search_again(spec.entity_id)
            else:
                objects.excuse(row, now_ns)
            return not is_elsewhere
        if is_elsewhere != (spec.entity_id in attachments.seen_elsewhere):
            attachments.seen_elsewhere ^= {spec.entity_id}
            objects.review()
        # A held part that is seen a little off, while its link stands still, has slipped.
        is_confident = np.asarray(sighted.confidence) >= spec.min_confidence
        if not is_elsewhere and is_confident and (high - low).max() <= _STILL_M:
            off_m = float(displacement_bound(believed, sighted.poses, objects.radius_m[row]))
            if off_m > padding_m + error_m:
                objects.set_slip(row, _HEADROOM * off_m)
        return True
