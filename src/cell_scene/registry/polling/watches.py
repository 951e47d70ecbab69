"""Checks of what a provider observes against what the catalog promised a planner."""

from collections.abc import Sequence

import numpy as np

from cell_scene.geometry.poses import Mask, invert
from cell_scene.registry.catalog.refs import SceneCollisionRole
from cell_scene.registry.catalog.registration import SceneEntityRegistration
from cell_scene.registry.motion import MotionThresholds
from cell_scene.registry.polling.faults import FaultKind, SceneFault, faults_where
from cell_scene.registry.state import FloatArray

DEFAULT_MAX_AGE_S = 0.5

_REBASING_ERROR = 1e-5  # Metres and radians: what float32 loses in a change of frame.


class StaticWatch:
    """A STATIC obstacle must stay where it was first seen."""

    def __init__(self, registrations: Sequence[SceneEntityRegistration], thresholds: MotionThresholds) -> None:
        self.entities = np.flatnonzero([item.collision_role is SceneCollisionRole.STATIC for item in registrations])
        self._entity_ids = [registrations[index].ref.entity_id for index in self.entities.tolist()]
        self._thresholds = thresholds[self.entities]
        self._first: FloatArray | None = None
        self._faults: list[SceneFault] = []

    def faults(self, poses: FloatArray, moved: Mask) -> list[SceneFault]:
        if self._entity_ids and (self._faults or np.count_nonzero(moved[self.entities])):
            now = poses[self.entities]
            self._first = now if self._first is None else np.where(np.isnan(self._first), now, self._first)
            displaced = self._thresholds.exceeded(now, self._first) & ~np.isnan(now[..., 0, 0])
            message = "it is a static obstacle, but it moved; put it back, or give it the collision_role 'dynamic'"
            self._faults = faults_where(displaced, self._entity_ids, FaultKind.STATIC_MOVED, message)
        return self._faults


class SharedWatch:
    """In SHARED mode a planner sees one world, so every row must equal the first, as seen from the robot's base."""

    def __init__(self, entity_ids: Sequence[str], collides: Mask, thresholds: MotionThresholds, base: int | None):
        self._entity_ids = entity_ids
        self._collides = collides
        self._base = base
        self._thresholds = MotionThresholds(
            np.maximum(thresholds.translation_m, _REBASING_ERROR), np.maximum(thresholds.rotation_rad, _REBASING_ERROR)
        )
        self._faults: list[SceneFault] = []
        self._unequal = np.zeros_like(collides)

    def faults(self, poses: FloatArray, moved: Mask) -> list[SceneFault]:
        base_moved = self._base is not None and moved[self._base]
        suspects = np.flatnonzero(self._collides & (moved | self._unequal | base_moved))
        if len(suspects):
            seen = poses[suspects] if self._base is None else invert(poses[self._base].astype(float)) @ poses[suspects]
            known = ~np.isnan(seen[..., 0, 0])
            unequal = self._thresholds[suspects].exceeded(seen, seen[:, :1]) & known & known[:, :1]
            self._unequal[suspects] = unequal.any(axis=1)
            message = "its pose differs from row 0 in SHARED mode; use PER_ENV, or name the robot_base"
            names = [self._entity_ids[index] for index in suspects.tolist()]
            self._faults = faults_where(unequal, names, FaultKind.ROWS_DIFFER, message)
        return self._faults


class QualityWatch:
    """States must be fresh and confident enough."""

    def __init__(self, registrations: Sequence[SceneEntityRegistration], collides: Mask) -> None:
        self._entity_ids = [item.ref.entity_id for item in registrations]
        least = np.array([item.min_confidence for item in registrations])
        self._least = np.where(collides, np.maximum(least, np.finfo(float).tiny), least)[:, None]
        declared = np.array([item.max_age_s for item in registrations], dtype=np.float64)
        self._needs_time = ~np.isnan(declared)
        self._max_age_s = np.where(self._needs_time, declared, DEFAULT_MAX_AGE_S)
        self._untimed = self._stale(0.0, np.full(len(declared), np.nan))

    def low_confidence(self, confidences: FloatArray) -> list[SceneFault]:
        by_row = confidences if confidences.ndim == 2 else confidences[:, None]
        low = ~(by_row >= self._least)
        return faults_where(low, self._entity_ids, FaultKind.LOW_CONFIDENCE, "its confidence is too low")

    def stale(self, timestamp: float, observed_at: FloatArray | None) -> list[SceneFault]:
        return self._untimed if observed_at is None else self._stale(timestamp, observed_at)

    def _stale(self, timestamp: float, observed_at: FloatArray) -> list[SceneFault]:
        ages = timestamp - observed_at
        stale = (np.abs(ages) > self._max_age_s) | (np.isnan(ages) & self._needs_time)
        return [
            SceneFault(self._entity_ids[index], FaultKind.STALE, _age_message(ages[index], self._max_age_s[index]))
            for index in np.flatnonzero(stale)
        ]


def _age_message(age_s: float, max_age_s: float) -> str:
    if np.isnan(age_s):
        return "it has a max_age_s, but its source gives no observed_at"
    if age_s < 0.0:
        return f"its observed_at lies {-age_s:.3g} s ahead; it must be on the clock of the timestamps"
    return f"its pose is {age_s:.3g} s old, and max_age_s is {max_age_s:g}"
