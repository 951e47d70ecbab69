"""Whether each object is in the cell, and whether its pose is still good."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from cell_scene.geometry.poses import Floats, Indices, Mask, Nanoseconds
from cell_scene.geometry.shapes import outline_of
from cell_scene.model.cell import SceneObject
from cell_scene.scene.objects import doubts
from cell_scene.scene.snapshot import Presence, Reason
from cell_scene.timing import NEVER, SECOND_NS, to_ns

NEVER_AGES = NEVER
"""The freshness of a pose that static transforms or the cell file give."""

LONG_AGO = -NEVER


class Freshness:
    """All arrays have one row for each object.

    located: It has had a pose.
    observed: A source has shown it.
    fresh_ns: When its source's stamp last advanced; or NEVER_AGES, or LONG_AGO.
    lag_ns: How old that sighting already was then.
    excused_ns: It could not have been seen before this, so it ages from here if that is later.
    doubts: Why an object is stale, whatever its age.
    """

    def __init__(self, specs: Sequence[SceneObject]) -> None:
        count = len(specs)
        self._specs = specs
        regions = [outline_of(spec.region) for spec in specs]
        self._has_region = np.array([bool(spec.region) for spec in specs], dtype=bool)
        self._region_low = np.reshape([points.min(axis=0, initial=np.inf) for points in regions], (-1, 3))
        self._region_high = np.reshape([points.max(axis=0, initial=-np.inf) for points in regions], (-1, 3))
        self._pose_error_m = np.array([spec.pose_error_m for spec in specs])
        self.max_age_ns = np.array([to_ns(spec.max_age_s) for spec in specs], dtype=np.int64)
        self.located = np.array([spec.pose is not None for spec in specs], dtype=bool)
        self.absent = np.array([not spec.present for spec in specs], dtype=bool)
        self.observed = np.zeros(count, dtype=bool)
        self.fresh_ns = np.full(count, NEVER_AGES, dtype=np.int64)
        self.lag_ns = np.zeros(count, dtype=np.int64)
        self.excused_ns = np.full(count, LONG_AGO, dtype=np.int64)
        self.doubts: dict[int, Reason] = {}

    @property
    def taken_ns(self) -> Nanoseconds:
        """When each last sighting was made, at the earliest."""
        return self.fresh_ns - self.lag_ns

    def is_fresh(self, rows: Indices | int, now_ns: int) -> Mask:
        until_ns = np.maximum(self.fresh_ns[rows], self.excused_ns[rows]) + self.max_age_ns[rows]
        fresh: Mask = self.located[rows] & ~self.absent[rows] & (now_ns <= until_ns)
        if self.doubts:
            fresh = fresh & ~np.isin(rows, list(self.doubts))
        return fresh

    def presence_at(self, now_ns: int, poses: Floats, held: Mask) -> tuple[NDArray[np.uint8], int]:
        """The values of Presence, and when the first of them changes if nothing is heard."""
        fresh = self.is_fresh(np.arange(len(held)), now_ns)
        until_ns = np.maximum(self.fresh_ns, self.excused_ns) + self.max_age_ns
        presence = np.where(self.located, Presence.STALE, Presence.UNSEEN).astype(np.uint8)
        if self._has_region.any():
            presence[self._has_region & ~self._has_left_its_region(poses)] = Presence.IN_REGION
        presence[self.absent] = Presence.ABSENT
        presence[fresh | held] = Presence.KNOWN
        return presence, int(until_ns[fresh & ~held].min(initial=NEVER))

    def ages_s(self, now_ns: int, held: Mask) -> dict[str, float]:
        aging = np.flatnonzero(self.observed & ~held & (np.abs(self.fresh_ns) != NEVER))
        return {self._specs[row].entity_id: (now_ns - int(self.fresh_ns[row])) / SECOND_NS for row in aging.tolist()}

    def reasons(self, is_unsure: Mask) -> Iterator[Reason]:
        for row in np.flatnonzero(is_unsure).tolist():
            spec = self._specs[row]
            if row in self.doubts:
                yield self.doubts[row]
            elif not self.located[row]:
                yield doubts.never_seen(spec)
            elif spec.pose is not None and not self.observed[row]:
                yield doubts.left_somewhere(spec)
            else:
                yield doubts.not_seen_lately(spec)

    def _has_left_its_region(self, poses: Floats) -> Mask:
        """Its origin was last outside the box around the region, which then says nothing about where it is."""
        xyz = poses[:, :3, 3]
        outside_m = np.maximum(self._region_low - xyz, xyz - self._region_high).max(axis=1)
        left: Mask = self.located & (outside_m > self._pose_error_m)
        return left
