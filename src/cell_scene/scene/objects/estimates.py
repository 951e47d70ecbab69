"""Tells a body's motion from its camera's noise.

Two sightings of one place differ by up to twice the error of a sighting. A body that is seen further off has moved, and
is where it was last seen. One that stays within that is at rest, and stands at the mean of its sightings.
"""

import numpy as np

from cell_scene.geometry.poses import Floats, Indices, Mask, Nanoseconds, displacement_bound
from cell_scene.registry.motion import MotionThresholds

_HEADROOM = 1.25
"""The scatter grows with this much to spare, so that it seldom changes."""

_MEMORY = 32
"""The mean is of about this many sightings. Until it has them, it is published each time that their number doubles."""

_WEIGHT_OF_A_PLACEMENT = 8
"""A pose that follows from the mechanics counts as this many sightings, so that one noisy sighting hardly shifts it."""


class Estimates:
    """All arrays have one row for each object.

    poses: What snapshots publish.
    scatter_m: How far beyond the thresholds the recent sightings lie from ``poses``.
    is_moving: It has not yet been seen at one place for its ``rest_ns``.
    """

    def __init__(self, poses: Floats, radius_m: Floats, thresholds: MotionThresholds, rest_ns: Nanoseconds) -> None:
        count = len(poses)
        self._radius_m = radius_m
        self._thresholds = thresholds
        self._rest_ns = rest_ns
        self.unreported_m = thresholds.padding_m(radius_m) / 2  # We publish the baseline itself.
        self.poses = poses.copy()
        self.scatter_m = np.zeros(count)
        self.is_moving = np.zeros(count, dtype=bool)
        self._place = poses.copy()
        self._arrived_ns = np.zeros(count, dtype=np.int64)
        self._mean = poses.copy()
        self._count = np.ones(count, dtype=np.int64)
        self._peak_m = np.zeros(count)

    def put(self, rows: Indices | int, poses: Floats) -> None:
        """These bodies are at rest here, as the file or the mechanics tell."""
        self._begin(rows, poses)
        self.is_moving[rows] = False
        self._count[rows] = _WEIGHT_OF_A_PLACEMENT

    def restart(self, rows: Indices, poses: Floats, taken_ns: Nanoseconds, *, may_move: Mask) -> None:
        """These sightings have no past. A body that ``may_move`` must first be seen to stand."""
        self._begin(rows, poses)
        self.is_moving[rows] = may_move
        self._arrived_ns[rows] = taken_ns

    def is_elsewhere(self, rows: Indices, poses: Floats, error_m: Floats) -> Mask:
        """Whether noise cannot explain these sightings."""
        off_m = displacement_bound(self._place[rows], poses, self._radius_m[rows])
        return np.asarray(off_m > 2 * error_m[rows] + self.unreported_m[rows])

    def update(self, seen: Mask, sightings: Floats, taken_ns: Nanoseconds, error_m: Floats) -> tuple[Mask, bool]:
        """Takes one more sighting of the ``seen`` rows.

        Returns the rows whose pose changed, and whether a scatter or a state of motion did.
        """
        off_m = displacement_bound(self._place, sightings, self._radius_m)
        has_left = seen & (off_m > 2 * error_m)
        has_started = False
        if has_left.any():
            has_left &= self._thresholds.exceeded(sightings, self._place)
            has_started = bool((has_left & ~self.is_moving).any())
            np.copyto(self._place, sightings, where=has_left[:, None, None])
            np.copyto(self._arrived_ns, taken_ns, where=has_left)
            self._count[has_left] = 0
            self.is_moving |= has_left
        if has_started:
            self.scatter_m[has_left] = 0.0

        changed = seen & self.is_moving
        if changed.any():
            changed &= self._thresholds.exceeded(sightings, self.poses)
            np.copyto(self.poses, sightings, where=changed[:, None, None])
        staying = (seen & ~has_left).nonzero()[0]
        if not staying.size:
            return changed, has_started
        has_news = self._average(staying, sightings, taken_ns, off_m, changed)
        return changed, has_started or has_news

    def _begin(self, rows: Indices | int, poses: Floats) -> None:
        for array in (self.poses, self._place, self._mean):
            array[rows] = poses
        self.scatter_m[rows] = 0.0
        self._peak_m[rows] = 0.0
        self._count[rows] = 1

    def _average(self, rows: Indices, sightings: Floats, taken_ns: Nanoseconds, off_m: Floats, changed: Mask) -> bool:
        """Marks in ``changed`` the rows that it publishes anew. Returns whether a scatter or a state changed."""
        count = self._count[rows] + 1
        self._count[rows] = count
        mean = self._mean[rows]
        mean += (sightings[rows] - mean) / np.minimum(count, _MEMORY)[:, None, None]
        self._mean[rows] = mean

        was_moving = self.is_moving[rows]
        has_stopped = was_moving & (taken_ns[rows] - self._arrived_ns[rows] >= self._rest_ns[rows])
        beyond_m = np.where(was_moving, 0.0, off_m[rows] - self.unreported_m[rows])
        scatter_m = self.scatter_m[rows]
        if not (has_stopped.any() or scatter_m.any() or (beyond_m > 0).any()):
            return False  # A source without noise.
        peak_m = np.maximum(self._peak_m[rows], beyond_m)
        self._peak_m[rows] = peak_m
        self.scatter_m[rows] = np.where(beyond_m > scatter_m, _HEADROOM * beyond_m, scatter_m)
        self.is_moving[rows[has_stopped]] = False

        drift_m = displacement_bound(self.poses[rows], mean, self._radius_m[rows])
        has_drifted = drift_m > self.unreported_m[rows] + scatter_m / 4
        has_doubled = count & (count - 1) == 0
        is_due = has_stopped | (~was_moving & np.where(count > _MEMORY, has_drifted, has_doubled))
        is_reviewed = (count % (2 * _MEMORY) == 0) & ~was_moving
        is_due |= is_reviewed & (scatter_m > 2 * _HEADROOM * peak_m)
        if is_due.any():
            self._publish(rows[is_due], sightings, changed)
        self._peak_m[rows[is_reviewed]] = 0.0
        return bool(has_stopped.any() or (self.scatter_m[rows] != scatter_m).any())

    def _publish(self, rows: Indices, sightings: Floats, changed: Mask) -> None:
        """Moves these bodies to their means, and measures their scatter afresh."""
        means = _nearest_rigid(self._mean[rows])
        differs = self._thresholds[rows].exceeded(means, self.poses[rows])
        self.poses[rows[differs]] = means[differs]
        self._place[rows] = self.poses[rows]
        changed[rows[differs]] = True
        off_m = displacement_bound(self.poses[rows], sightings[rows], self._radius_m[rows])
        self.scatter_m[rows] = _HEADROOM * np.maximum(self._peak_m[rows], off_m - self.unreported_m[rows])
        self._peak_m[rows] = 0.0


def _nearest_rigid(means: Floats) -> Floats:
    """A mean of rotations is itself none."""
    left, _, right = np.linalg.svd(means[:, :3, :3])
    left[:, :, 2] *= np.sign(np.linalg.det(left @ right))[:, None]
    rigid = means.copy()
    rigid[:, :3, :3] = left @ right
    return rigid
