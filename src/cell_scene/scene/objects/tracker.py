"""Follows the objects that no joint places. Every change to their state goes through this one class."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cell_scene.geometry.poses import IDENTITY, Floats, Indices, Mask, displacement_bound, rigid
from cell_scene.geometry.shapes import outline_of, radius_of
from cell_scene.model.cell import Cell
from cell_scene.registry.motion import MotionThresholds
from cell_scene.scene.objects import doubts
from cell_scene.scene.objects.estimates import Estimates
from cell_scene.scene.objects.freshness import LONG_AGO, NEVER_AGES, Freshness
from cell_scene.scene.objects.padding import Load, Padding, Paddings
from cell_scene.scene.objects.speeds import Speeds
from cell_scene.scene.objects.statics import StaticObstacles
from cell_scene.scene.snapshot import Presence, Reason
from cell_scene.timing import NEVER


def selected(mask: Mask, *columns: ArrayLike) -> Iterator[NDArray[Any]]:
    """Each column is one value for all rows, or one for each."""
    return (np.broadcast_to(column, mask.shape)[mask] for column in columns)


class ObjectTracker:
    """Arrays have one row for each object. Others read them, and those of its parts, but write none.

    latest: The last good sighting.
    handled_ns: When a hand or a support last moved it; NEVER while one does. An older sighting is out of date.
    has_moved: Its pose differs from that of the last ``settle``.
    presence, settled, reasons, deadline_ns: As of the last ``settle``.
    """

    def __init__(self, cell: Cell) -> None:
        self.specs = specs = list(cell.objects.values())
        count = len(specs)
        self.index = {spec.entity_id: i for i, spec in enumerate(specs)}
        self.radius_m = np.array([radius_of(cell.shapes.get(spec.entity_id, ())) for spec in specs])
        extents_m = [
            np.ptp(outline_of(cell.shapes[name]), axis=0) if name in cell.shapes else 0.0 for name in self.index
        ]
        self.half_width_m = np.array([np.min(each) / 2 for each in extents_m])
        self._collides = np.array([spec.entity_id in cell.shapes for spec in specs], dtype=bool)
        self._min_confidence = np.array([spec.min_confidence for spec in specs])
        thresholds = MotionThresholds(
            [spec.translation_threshold_m for spec in specs], [spec.rotation_threshold_rad for spec in specs]
        )

        self.latest = np.array([IDENTITY if spec.pose is None else spec.pose for spec in specs]).reshape(-1, 4, 4)
        self.freshness = Freshness(specs)
        self.estimates = Estimates(self.latest, self.radius_m, thresholds, self.freshness.max_age_ns)
        self.padding = Padding(specs, self.estimates.unreported_m, self.freshness.max_age_ns)
        self._speeds = Speeds(specs, self.latest, self.radius_m, self.freshness.max_age_ns)
        self._statics = StaticObstacles(cell, specs, self.latest, self.radius_m)
        self.held = np.zeros(count, dtype=bool)
        self.confidence = self.freshness.located.astype(np.float64)
        self.handled_ns = np.full(count, LONG_AGO, dtype=np.int64)
        self.has_moved = np.zeros(count, dtype=bool)
        self._arrivals: set[int] = set()
        self._waiting = np.zeros(count, dtype=bool)
        self._has_waiting = False

        self.presence = np.full(count, Presence.UNSEEN, dtype=np.uint8)
        self.settled = self._paddings()
        self.reasons: list[Reason] = []
        self.deadline_ns = NEVER
        self._has_news = self._needs_review = True

    @property
    def poses(self) -> Floats:
        """The best estimates, with every sighting so far."""
        self.take_sightings()
        return self.estimates.poses

    def observe(
        self,
        rows: Indices,
        poses: Floats,
        fresh_ns: ArrayLike,
        confidence: ArrayLike,
        lag_ns: ArrayLike,
        error_m: ArrayLike,
    ) -> None:
        """A pose that is not rigid, or not confident enough, leaves the last good one in place and makes it stale."""
        freshness = self.freshness
        self._has_news = True
        good = rigid(poses) & (np.asarray(confidence) >= self._min_confidence[rows])
        if not good.all():
            self._reject(rows[~good], poses[~good], np.broadcast_to(confidence, good.shape)[~good])
            rows = rows[good]
            poses = poses[good]
            fresh_ns, confidence, lag_ns, error_m = selected(good, fresh_ns, confidence, lag_ns, error_m)
        self._needs_review |= self.padding.cover_errors(rows, error_m)
        if self._statics.is_static[rows].any():
            first = self._statics.is_static[rows] & ~freshness.located[rows]
            self._statics.places[rows[first]] = poses[first]
            poses = self._hold_still(rows, poses)
            fresh_ns = np.where(self._statics.is_bolted[rows], NEVER_AGES, fresh_ns)
        was_timeless = np.abs(freshness.fresh_ns[rows]) == NEVER
        self.latest[rows] = poses
        self.confidence[rows] = confidence
        freshness.fresh_ns[rows] = fresh_ns
        freshness.lag_ns[rows] = lag_ns
        self._waiting[rows] = self._has_waiting = True
        self.deadline_ns = int((freshness.max_age_ns[rows] + freshness.fresh_ns[rows]).min(initial=self.deadline_ns))
        is_special = (
            was_timeless | freshness.absent[rows] | (self.presence[rows] != 0) | (self.padding.slip_m[rows] > 0)
        )
        if freshness.doubts or self._speeds.locking_ns or is_special.any():
            self._note_new_sightings(rows, was_timeless)

    def take_sightings(self) -> None:
        """Of the sightings of one object since the last call, the newest counts."""
        if not self._has_waiting:
            return
        seen = self._waiting & ~self.held
        self._waiting[:] = self._has_waiting = False
        taken_ns = self.freshness.taken_ns
        was_moving = self.estimates.is_moving.copy()
        moved, has_news = self.estimates.update(seen, self.latest, taken_ns, self.padding.sighting_error_m)
        self.has_moved |= moved
        if has_news:
            self._arrivals.update(np.flatnonzero(was_moving & ~self.estimates.is_moving).tolist())
        judged = seen & ~self._statics.is_static
        has_news |= self._speeds.judge(judged, self.latest, taken_ns, self.settled.speed_m_s, self.padding.noise_m)
        self._needs_review |= has_news | self.padding.cover_lags(self.freshness.lag_ns)

    def take_arrivals(self) -> list[int]:
        """The rows that have come to stand at a new place since the last call."""
        rows = sorted(self._arrivals)
        self._arrivals.clear()
        return rows

    def place(self, row: int, pose: Floats, fresh_ns: int) -> None:
        """A pose that follows from something other than a sighting: a release, a recovery, an offline assumption."""
        self._statics.places[row] = pose
        self.shift(row, pose)
        self.confidence[row] = 1.0
        self.freshness.fresh_ns[row] = fresh_ns
        self.freshness.located[row] = True
        self.freshness.doubts.pop(row, None)
        self._arrivals.add(row)
        self.set_absent(row, False)

    def shift(self, row: int, pose: Floats, *, is_news: bool = True) -> None:
        """A support or a pair of jaws has moved it. It is no news if the snapshot has it riding on a link."""
        self.take_sightings()
        if self._statics.is_static[row]:
            self._hold_still(np.array([row]), pose[None])
        was_unsettled = self.estimates.is_moving[row] or self.estimates.scatter_m[row] or row in self._speeds.too_fast
        self.latest[row] = pose
        self.estimates.put(row, pose)
        self._speeds.restart(row, pose, LONG_AGO // 2)
        self.has_moved[row] |= is_news
        self._needs_review |= bool(was_unsettled)
        self._has_news = True

    def pick_up(self, row: int) -> None:
        """A grip is known no better than the object was, and that stays so once it is put down."""
        if not self.held[row]:
            self.take_sightings()
            now = self._paddings()
            is_under_way = now.moving[row] and self.estimates.is_moving[row]
            known_to_m = now.padding_m[row] if is_under_way else now.error_m[row]
            self.set_slip(row, max(float(known_to_m - self.padding.own_error_m(self.freshness.observed)[row]), 0.0))
        self.held[row] = True
        self._speeds.too_fast.pop(row, None)
        self.set_absent(row, False)

    def put_down(self, row: int, pose: Floats, now_ns: int | None) -> None:
        """If a source watches the object, it must see it again in time. ``now_ns`` is None if the pose is in doubt."""
        self.held[row] = False
        if now_ns is None:
            self.place(row, pose, LONG_AGO)
        else:
            self.place(row, pose, now_ns if self.freshness.observed[row] else NEVER_AGES)
            self.set_handled(row, now_ns)
            self.excuse(row, now_ns)

    def set_absent(self, row: int, is_absent: bool) -> None:
        self.freshness.absent[row] = is_absent
        self.review()

    def set_slip(self, row: int, slip_m: float) -> None:
        self.padding.slip_m[row] = slip_m
        self.review()

    def set_handled(self, row: int, handled_ns: int) -> None:
        self.handled_ns[row] = handled_ns

    def set_supported(self, row: int, is_supported: bool) -> None:
        """Whether it stands on a support that the file names, and so needs no default speed."""
        self._speeds.is_supported[row] = is_supported
        self._arrivals.discard(row)
        self.review()

    def set_loads(self, loads: dict[int, Load]) -> None:
        if loads != self.padding.loads:
            self.padding.loads = loads
            self.review()

    def set_locked(self, row: int, is_locked: bool, since_ns: int | None) -> None:
        """A lock counts from the first sighting after ``since_ns``: an older one may show the object on its way."""
        if is_locked != (self._speeds.is_locked[row] or row in self._speeds.locking_ns):
            self._speeds.lock(row, is_locked, since_ns if self.own_speed_m_s()[row] > 0 else None)
            self.review()

    def set_doubt(self, row: int, why: Reason, *, stands: bool = True) -> None:
        """It is stale for this reason until it is seen or placed, or until the reason no longer ``stands``."""
        if stands:
            self.freshness.doubts.setdefault(row, why)
        elif self.freshness.doubts.get(row) == why:
            del self.freshness.doubts[row]
        self._needs_review |= bool(stands != (self.presence[row] != Presence.KNOWN))
        self._has_news = True

    def excuse(self, row: int, now_ns: int) -> None:
        """It could not have been seen until now, so its age counts from when such a sighting would arrive."""
        self.freshness.excused_ns[row] = now_ns + self.padding.covered_lag_ns[row]
        self.review()

    def stop_aging(self, row: int) -> None:
        """Its support has taken it away, perhaps out of sight. It ages again once it is seen."""
        if self.freshness.fresh_ns[row] != NEVER_AGES and self.presence[row] == Presence.KNOWN:
            self.freshness.fresh_ns[row] = NEVER_AGES
            self.review()

    def lose(self, row: int, why: Reason | None = None) -> None:
        """It is in the cell, at an unknown place."""
        self.freshness.fresh_ns[row] = self.freshness.excused_ns[row] = self.handled_ns[row] = LONG_AGO
        if why is not None:
            self.freshness.doubts[row] = why
        self.set_absent(row, False)

    def age_everything(self) -> None:
        self.freshness.fresh_ns[self.freshness.fresh_ns != NEVER_AGES] = LONG_AGO
        self.freshness.excused_ns[:] = self.handled_ns[:] = LONG_AGO
        self._waiting[:] = False
        self._speeds.locking_ns.clear()
        self.review()

    def review(self) -> None:
        """The next ``settle`` works out presence and padding anew."""
        self._has_news = self._needs_review = True

    def own_speed_m_s(self) -> Floats:
        """How fast each object can move by itself, on top of what carries it."""
        is_fixed = self._statics.is_static | (self.freshness.fresh_ns == NEVER_AGES)
        return self._speeds.bounds_m_s(is_fixed) * (self.freshness.observed & ~self.held)

    def errors_m(self) -> Floats:
        """The errors as they will be once they are settled."""
        return self._paddings().error_m

    def is_seen_since_handled(self, row: int) -> bool:
        return self.is_seen_since(row, int(self.handled_ns[row]))

    def is_seen_since(self, row: int, time_ns: int) -> bool:
        freshness = self.freshness
        is_aging = abs(freshness.fresh_ns[row]) != NEVER and freshness.observed[row]
        return bool(is_aging and freshness.fresh_ns[row] - freshness.lag_ns[row] > time_ns)

    def is_covered(self) -> bool:
        """Whether the sightings since ``settle`` are all good ones that lie within the published padding."""
        if self._needs_review or not self._has_news:
            return not self._needs_review
        if self.has_moved.any():
            return False
        off_m = displacement_bound(self.estimates.poses, self.latest, self.radius_m)
        return bool((off_m <= self.settled.leeway_m).all())

    def spare_m(self) -> Floats:
        """How far from ``latest`` each next sighting may be and still be covered. Negative if any would be news."""
        is_special = (self.presence != 0) | self.held | self._statics.is_static | (self.padding.slip_m != 0)
        off_m = displacement_bound(self.estimates.poses, self.latest, self.radius_m)
        return np.where(is_special | self._has_news, -1.0, self.settled.leeway_m - off_m)

    def settle(self, now_ns: int) -> tuple[Mask, Mask] | None:
        """Which objects changed at all, and which changed for a planner. None if there was nothing to look at."""
        if not self._has_news and now_ns <= self.deadline_ns:
            return None
        self.take_sightings()
        changed = reshaped = self.has_moved.copy()
        self.has_moved[:] = False
        if self._needs_review or now_ns > self.deadline_ns:
            presence, self.deadline_ns = self.freshness.presence_at(now_ns, self.latest, self.held)
            before = self.settled
            self.settled = now = self._paddings()
            gained_or_lost = np.maximum(presence, Presence.STALE) != np.maximum(self.presence, Presence.STALE)
            repadded = (now.padding_m != before.padding_m) | (now.error_m != before.error_m)
            repadded |= now.moving != before.moving
            reshaped = reshaped | gained_or_lost | (repadded & (presence <= Presence.STALE))
            changed = reshaped | repadded | (presence != self.presence)
            self.presence = presence
            self.reasons = list(self._reasons())
        self._has_news = self._needs_review = False
        return changed, reshaped & self._collides

    def _reject(self, rows: Indices, poses: Floats, confidence: Floats) -> None:
        for row, pose, seen_with in zip(rows.tolist(), poses, confidence.tolist(), strict=True):
            if self._statics.is_bolted[row]:  # The file gives its place, and a bad sighting says nothing against that.
                continue
            if rigid(pose) and np.isfinite(seen_with):
                self.freshness.doubts[row] = doubts.low_confidence(self.specs[row])
            else:
                self.freshness.doubts[row] = doubts.invalid_pose(self.specs[row])
            self.set_absent(row, False)  # A doubtful sighting is still a sign that something is there.

    def _hold_still(self, rows: Indices, poses: Floats) -> Floats:
        poses, has_news = self._statics.hold_still(rows, poses, self.padding.noise_m)
        self._needs_review |= has_news
        return poses

    def _note_new_sightings(self, rows: Indices, was_timeless: Mask) -> None:
        """Some of these rows may be seen for the first time, or after a gap, a handling or a lock."""
        freshness = self.freshness
        slip_m = self.padding.slip_m[rows]
        error_m = self.padding.sighting_error_m
        taken_ns = freshness.taken_ns[rows]
        was_unknown = self.presence[rows] != Presence.KNOWN
        is_locked_now = self._speeds.confirm_locks(rows, taken_ns)
        # Where nothing vouched for its place, or a static transform corrects it, a change of place is no speed.
        is_unvouched = was_unknown | is_locked_now | was_timeless
        is_new = ~freshness.observed[rows] | freshness.absent[rows] | (slip_m > error_m[rows])
        is_new |= is_locked_now & self.estimates.is_moving[rows]
        is_new |= is_unvouched & self.estimates.is_elsewhere(rows, self.latest[rows], error_m)
        ages_again = was_timeless & (freshness.fresh_ns[rows] != NEVER_AGES)
        self._needs_review |= bool((is_new | is_locked_now | was_unknown | ages_again | (slip_m != 0)).any())
        for row in freshness.doubts.keys() & set(rows.tolist()):
            del freshness.doubts[row]
            self._needs_review = True
        freshness.located[rows] = freshness.observed[rows] = True
        freshness.absent[rows] = False
        self.padding.slip_m[rows] = 0.0
        self._needs_review |= self.padding.cover_lags(freshness.lag_ns)

        anew = is_new | is_unvouched
        self._speeds.restart(rows[anew], self.latest[rows[anew]], taken_ns[anew])
        new = rows[is_new]
        is_fixed = (freshness.fresh_ns[new] == NEVER_AGES) | self._speeds.is_locked[new] | self._statics.is_static[new]
        self.estimates.restart(new, self.latest[new], taken_ns[is_new], may_move=~is_fixed)
        self._waiting[new] = False
        self.has_moved[new] = True
        self._arrivals.update(new.tolist())

    def _paddings(self) -> Paddings:
        observed = self.freshness.observed
        own_m = np.where(self._statics.is_static & observed, self.padding.noise_m, self.padding.own_error_m(observed))
        speed_m_s = self.own_speed_m_s()
        moving = (speed_m_s > 0) & (self.estimates.is_moving | self._speeds.has_lock)
        moving[list(self._speeds.too_fast)] = True
        is_free = ~self.held
        return self.padding.add_up(own_m, self.estimates.scatter_m * is_free, speed_m_s, moving & is_free)

    def _reasons(self) -> Iterator[Reason]:
        is_unsure = (self.presence == Presence.STALE) | (self.presence == Presence.UNSEEN)
        yield from self.freshness.reasons(is_unsure & self._collides)
        for row, (_, speed_m_s) in self._speeds.too_fast.items():
            if self._collides[row] and self.presence[row] == Presence.KNOWN:
                yield doubts.too_fast(self.specs[row], speed_m_s, float(self.settled.speed_m_s[row]))
        yield from self._statics.reasons()
