"""Where each observed object is, how old that is, and how far it may have strayed. One row for each of cell.objects."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cell_scene.actuation.stray import StrayWatch
from cell_scene.cell.model import Cell
from cell_scene.geometry.poses import IDENTITY, Floats, Indices, Mask, displacement_bound
from cell_scene.geometry.shapes import outline_of, radius_of
from cell_scene.registry.motion import MotionThresholds
from cell_scene.scene.snapshot import Presence, Reason
from cell_scene.timing import NEVER, SECOND_NS, to_ns

NEVER_AGES = NEVER
"""The freshness of a pose that static transforms or the cell file give."""

_LONG_AGO = -NEVER


def selected(mask: Mask, *columns: ArrayLike) -> Iterator[NDArray[Any]]:
    """Each column is one value for all rows, or one for each."""
    return (np.broadcast_to(column, mask.shape)[mask] for column in columns)


class ObjectTracker:
    """``latest`` is the last good pose. ``poses``, ``presence``, ``padding_m`` and ``reasons`` wait for ``settle``."""

    def __init__(self, cell: Cell) -> None:
        self.specs = specs = list(cell.objects.values())
        self.index = {spec.entity_id: i for i, spec in enumerate(specs)}
        static_ids = set(cell.registry.static_collision_entity_ids)
        self.collides = np.array([spec.entity_id in cell.shapes for spec in specs], dtype=bool)
        self.radius_m = np.array([radius_of(cell.shapes.get(spec.entity_id, ())) for spec in specs])
        self._static = np.array([spec.entity_id in static_ids for spec in specs], dtype=bool)
        self._bolted = self._static & np.array([spec.pose is not None for spec in specs], dtype=bool)
        regions = [outline_of(spec.region) for spec in specs]
        self._has_region = np.array([bool(spec.region) for spec in specs], dtype=bool)
        self._region_low = np.reshape([points.min(axis=0, initial=np.inf) for points in regions], (-1, 3))
        self._region_high = np.reshape([points.max(axis=0, initial=-np.inf) for points in regions], (-1, 3))
        self._max_age_ns = np.array([to_ns(spec.max_age_s) for spec in specs], dtype=np.int64)
        self._min_confidence = np.array([spec.min_confidence for spec in specs])
        self._error_m = np.array([spec.pose_error_m for spec in specs])
        self._thresholds = MotionThresholds(
            [spec.translation_threshold_m for spec in specs], [spec.rotation_threshold_rad for spec in specs]
        )
        self._unreported_m = self._thresholds.padding_m(self.radius_m) / 2  # We publish the baseline itself.

        self.latest = np.array([IDENTITY if spec.pose is None else spec.pose for spec in specs]).reshape(-1, 4, 4)
        self.located = np.array([spec.pose is not None for spec in specs], dtype=bool)
        self.absent = np.array([not spec.present for spec in specs], dtype=bool)
        self.held = np.zeros(len(specs), dtype=bool)
        self.confidence = self.located.astype(np.float64)
        self.slip_m = np.zeros(len(specs))
        """How far handling may have put an object from ``latest``. A sighting of it, free, ends that."""
        self._fresh_ns = np.full(len(specs), NEVER_AGES, dtype=np.int64)
        self._observed = np.zeros(len(specs), dtype=bool)
        self._placed = np.zeros(len(specs), dtype=bool)
        self._has_slipped = False
        self._rejected: dict[int, str] = {}
        self._displaced: dict[int, float] = {}
        self._rest_pose = self.latest.copy()
        self._watch = StrayWatch(
            self.latest,
            lambda before, after: displacement_bound(before, after, self.radius_m),
            self._max_age_ns / SECOND_NS,
            np.array([spec.max_speed_m_s or 0.0 for spec in specs]),
            self._unreported_m,
        )

        self.poses = self.latest.copy()
        self.presence = np.full(len(specs), Presence.UNSEEN, dtype=np.uint8)
        self.padding_m, self._leeway_m = np.zeros(len(specs)), np.zeros(len(specs))
        self.reasons: list[Reason] = []
        self.deadline_ns = NEVER
        self._has_news = self._needs_review = True

    def observe(
        self, rows: Indices, poses: Floats, fresh_ns: ArrayLike, confidence: ArrayLike, lag_ns: ArrayLike
    ) -> None:
        """A pose that is not finite, or not confident enough, leaves the last good one in place and makes it stale."""
        self._has_news = True
        good = np.isfinite(poses).all(axis=(1, 2)) & (np.asarray(confidence) >= self._min_confidence[rows])
        if not good.all():
            self._reject(rows[~good], poses[~good], np.broadcast_to(confidence, good.shape)[~good])
            rows, poses = rows[good], poses[good]
            fresh_ns, confidence, lag_ns = selected(good, fresh_ns, confidence, lag_ns)
        if self._has_slipped:
            self.slip_m[rows] = 0.0
            self._has_slipped, self._needs_review = bool(self.slip_m.any()), True
        if self._rejected:
            self._needs_review = True
            for row in rows.tolist():
                self._rejected.pop(row, None)
        if self._static[rows].any():
            poses = self._hold_static_still(rows, poses)
            fresh_ns = np.where(self._bolted[rows], NEVER_AGES, fresh_ns)
        self.latest[rows], self._fresh_ns[rows], self.confidence[rows] = poses, fresh_ns, confidence
        self._watch.lag_ns[rows] = lag_ns
        self.deadline_ns = int((self._max_age_ns[rows] + self._fresh_ns[rows]).min(initial=self.deadline_ns))
        if self.presence[rows].any() or not self._observed[rows].all():
            self._welcome(rows)

    def place(self, row: int, pose: Floats, fresh_ns: int) -> None:
        """A pose that follows from something other than a sighting: a release, a recovery, an offline assumption."""
        self.latest[row] = self._rest_pose[row] = pose
        self._placed[row] = True
        self._fresh_ns[row], self.confidence[row] = fresh_ns, 1.0
        self.located[row], self.absent[row] = True, False
        self._rejected.pop(row, None)
        self._watch.restart(np.array([row]), self.latest, self._fresh_ns)
        self.review()

    def pick_up(self, row: int) -> None:
        """A grip is known no better than the object was, and that stays so once it is put down."""
        self.set_slip(row, float(self._padding()[row] - self._error_m[row]))
        self.held[row], self.absent[row] = True, False

    def set_slip(self, row: int, slip_m: float) -> None:
        self.slip_m[row], self._has_slipped = slip_m, True
        self.review()

    def put_down(self, row: int, pose: Floats, now_ns: int | None) -> None:
        """If a source watches the object, it must see it again in time. ``now_ns`` is None if the pose is in doubt."""
        self.held[row] = False
        watched = self._observed[row]
        self.place(row, pose, _LONG_AGO if now_ns is None else now_ns if watched else NEVER_AGES)

    def suspect(self, row: int) -> None:
        """There is a sign of an object but no pose. If it was absent, it is now in the cell at an unknown place."""
        if self.absent[row]:
            self.lose(row)

    def lose(self, row: int) -> None:
        self.absent[row], self._fresh_ns[row] = False, _LONG_AGO
        self.review()

    def age_everything(self) -> None:
        self._fresh_ns[self._fresh_ns != NEVER_AGES] = _LONG_AGO
        self._watch.restart(np.arange(len(self.specs)), self.latest, self._fresh_ns)
        self.review()

    def review(self) -> None:
        """Call after changing ``absent`` or ``held``."""
        self._has_news = self._needs_review = True

    def is_fresh(self, rows: Indices, now_ns: int) -> Mask:
        fresh: Mask = (
            self.located[rows] & ~self.absent[rows] & (now_ns <= self._fresh_ns[rows] + self._max_age_ns[rows])
        )
        if self._rejected:
            fresh &= ~np.isin(rows, list(self._rejected))
        return fresh

    def was_sighted(self, rows: Indices) -> Mask:
        return self._observed[rows]

    def is_covered(self) -> bool:
        """Whether the sightings since ``settle`` are all good ones that lie within the published padding."""
        if self._needs_review or not self._has_news:
            return not self._needs_review
        return bool((displacement_bound(self.poses, self.latest, self.radius_m) <= self._leeway_m).all())

    def spare_m(self) -> Floats:
        """How far from ``latest`` each next sighting may be and still be covered. Negative if any would be news."""
        is_special = (self.presence != 0) | self.held | self._static | (self.slip_m != 0) | self._has_news
        return np.where(is_special, -1.0, self._watch.stray)

    def settle(self, now_ns: int) -> tuple[Mask, Mask] | None:
        """Which objects changed at all, and which changed their volume. None if there was nothing to look at."""
        if not self._has_news and now_ns <= self.deadline_ns:
            return None
        reshaped = self._thresholds.exceeded(self.latest, self.poses) | self._placed
        self._placed[:] = False
        np.copyto(self.poses, self.latest, where=reshaped[:, None, None])
        strayed = self._watch.update(self.latest, self._fresh_ns)
        changed = reshaped
        if strayed or self._needs_review or now_ns > self.deadline_ns:
            presence, padding_m = self._presence_at(now_ns), self._padding()
            gained_or_lost = np.maximum(presence, Presence.STALE) != np.maximum(self.presence, Presence.STALE)
            reshaped = reshaped | gained_or_lost | (padding_m != self.padding_m)
            changed = reshaped | (presence != self.presence)
            self.presence, self.padding_m, self._leeway_m = presence, padding_m, padding_m - self._error_m
            self.reasons = list(self._reasons())
        self._has_news = self._needs_review = False
        return changed, reshaped & self.collides

    def _reasons(self) -> Iterator[Reason]:
        unsure = (self.presence == Presence.STALE) | (self.presence == Presence.UNSEEN)
        for row in np.flatnonzero(unsure & self.collides).tolist():
            yield self._why_unsure(row)
        for row, moved_m in self._displaced.items():
            name = self.specs[row].entity_id
            text = (
                f"{name} is a static obstacle but was seen {moved_m * 1e3:.1f} mm from its place. "
                "Put it back, or give it collision_role: dynamic or a larger pose_error_mm."
            )
            yield Reason("SCENE_STATIC_MOVED", name, text)

    def ages_s(self, now_ns: int) -> dict[str, float]:
        aging = np.flatnonzero(self._observed & ~self.held & (np.abs(self._fresh_ns) != NEVER))
        return {self.specs[row].entity_id: (now_ns - int(self._fresh_ns[row])) / SECOND_NS for row in aging.tolist()}

    def _reject(self, rows: Indices, poses: Floats, confidence: Floats) -> None:
        self._needs_review = True
        for row, pose, seen_with in zip(rows.tolist(), poses, confidence.tolist(), strict=True):
            if self._bolted[row]:  # The file gives its place, and a bad sighting says nothing against that.
                continue
            finite = np.isfinite(pose).all() and np.isfinite(seen_with)
            self._rejected[row] = "SCENE_CONFIDENCE_LOW" if finite else "SCENE_POSE_INVALID"
            self.absent[row] = False  # A doubtful sighting is still a sign that something is there.

    def _hold_static_still(self, rows: Indices, poses: Floats) -> Floats:
        """A static obstacle keeps its place within its pose error. Beyond, it follows the sighting and ends trust."""
        first = self._static[rows] & ~self.located[rows]
        self._rest_pose[rows[first]] = poses[first]
        moved_m = displacement_bound(self._rest_pose[rows], poses, self.radius_m[rows])
        displaced = self._static[rows] & (moved_m > self._static_tolerance_m()[rows])
        self._needs_review |= bool(self._displaced or displaced.any())
        for row in self._displaced.keys() & set(rows[~displaced].tolist()):
            del self._displaced[row]
        for row, distance_m in zip(rows[displaced].tolist(), moved_m[displaced].tolist(), strict=True):
            self._displaced.setdefault(row, distance_m)
        return np.where((self._static[rows] & ~displaced)[:, None, None], self._rest_pose[rows], poses)

    def _static_tolerance_m(self) -> Floats:
        """Two sightings of one place differ by up to twice the pose error."""
        return np.asarray(2 * self._error_m + self._unreported_m)

    def _welcome(self, rows: Indices) -> None:
        """Some of these rows are seen for the first time, or again after a gap."""
        new = rows[~self._observed[rows] | self.absent[rows]]
        self._placed[new] = True
        self._watch.restart(new, self.latest, self._fresh_ns)
        self.located[rows] = self._observed[rows] = True
        self.absent[rows] = False
        self._needs_review = True

    def _presence_at(self, now_ns: int) -> NDArray[np.uint8]:
        fresh = self.is_fresh(np.arange(len(self.specs)), now_ns)
        self.deadline_ns = int((self._fresh_ns + self._max_age_ns)[fresh & ~self.held].min(initial=NEVER))
        presence = np.where(self.located, Presence.STALE, Presence.UNSEEN).astype(np.uint8)
        if self._has_region.any():
            presence[self._has_region & ~self._has_left_its_region()] = Presence.IN_REGION
        presence[self.absent] = Presence.ABSENT
        presence[fresh | self.held] = Presence.KNOWN
        return presence

    def _padding(self) -> Floats:
        moving_m = self._error_m + self._unreported_m + self._watch.stray
        observed_m = np.where(self._static, self._static_tolerance_m(), moving_m)
        return np.where(self._observed & ~self.held, observed_m, self._error_m) + self.slip_m

    def _has_left_its_region(self) -> Mask:
        """Its origin was last outside the box around the region, which then says nothing about where it is."""
        xyz = self.latest[:, :3, 3]
        outside_m = np.maximum(self._region_low - xyz, xyz - self._region_high).max(axis=1)
        left: Mask = self.located & (outside_m > self._error_m)
        return left

    def _why_unsure(self, row: int) -> Reason:
        spec = self.specs[row]
        name = spec.entity_id
        source = f"TF frame {spec.frame!r}" if spec.frame else f"topic {spec.pose_topic!r}" if spec.pose_topic else None
        source = source or "its detections"
        if (code := self._rejected.get(row)) == "SCENE_CONFIDENCE_LOW":
            return Reason(code, name, f"{name} was last seen with a confidence below its {spec.min_confidence:g}.")
        if code:
            return Reason(code, name, f"{name} came with a pose that is not valid. Check {source}.")
        if not self.located[row]:
            return Reason("SCENE_NEVER_SEEN", name, f"{name} has never been seen. Check {source}, or give it a region.")
        if spec.pose is not None and not self._observed[row]:
            remedy = "Put it where the cell file has it and set it present, or attach it with a pose, or set it absent."
            return Reason("SCENE_STALE", name, f"It is not known where {name} was left. {remedy}")
        return Reason("SCENE_STALE", name, f"{name} has not been seen for over {spec.max_age_s:g} s. Check {source}.")
