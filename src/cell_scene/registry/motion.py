"""The test for a material move, and the padding that covers the moves that it lets pass."""

from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import ArrayLike

from cell_scene.geometry.poses import IDENTITY, Indices, Mask
from cell_scene.registry.state import FloatArray

DEFAULT_TRANSLATION_THRESHOLD_M = 1e-4
DEFAULT_ROTATION_THRESHOLD_RAD = 1e-3

RIGID_TOLERANCE = 2e-3
"""How far an entry of R^T R may lie from the identity's. Rotations rounded to three decimals pass."""

UNCHANGED_SQUARED = 1e-10
"""A pose whose entries, translation aside, are this near to those of a rigid pose needs no test of its own."""


def _sums() -> FloatArray:
    """One product sums a pose's 16 squared differences into: translation, rotation, and all but translation."""
    weights = np.zeros((4, 4, 3))
    weights[:3, 3, 0] = weights[:3, :3, 1] = weights[:3, :3, 2] = weights[3, :, 2] = 1.0
    return weights.reshape(16, 3)


def _rigidity_measures() -> tuple[Indices, Indices, FloatArray, FloatArray]:
    """Thirteen measures that are the same for all rigid poses: weights of some pairs of entries, and of the entries.

    0-5 are R^T R, and 6-9 the last row. 10-12 are x cross y - z, which tells a mirror, scaled down so that it fails
    nothing else. A translation counts zero times, which turns infinity into NaN.
    """
    axis_pairs = enumerate(combinations_with_replacement(range(3), 2))
    terms = [(4 * row + i, 4 * row + j, measure, 1.0) for measure, (i, j) in axis_pairs for row in range(3)]
    of_entries = np.zeros((13, 16))
    of_entries[6:10, 12:] = np.eye(4)
    for row, after, last in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        terms += [(4 * after, 4 * last + 1, 10 + row, 0.1), (4 * last, 4 * after + 1, 10 + row, -0.1)]
        of_entries[10 + row, 4 * row + 2] = -0.1
    left, right, measures, weights = map(np.array, zip(*terms, strict=True))
    return left, right, np.eye(13)[:, measures] * weights, of_entries


def _rigidity(poses: FloatArray) -> FloatArray:
    """(13, poses). Two matrix products take a fraction of the time of numpy's stacked `@` and `det`."""
    entries = np.ascontiguousarray(poses.reshape(-1, 16).T, dtype=np.float64)
    pairs = entries.take(_LEFT, axis=0)
    pairs *= entries.take(_RIGHT, axis=0)
    measures: FloatArray = _OF_PAIRS.dot(pairs) + _OF_ENTRIES.dot(entries)
    return measures


_SUMS = _sums()
_LEFT, _RIGHT, _OF_PAIRS, _OF_ENTRIES = _rigidity_measures()
_WHEN_RIGID = _rigidity(IDENTITY)


def rigid(poses: FloatArray, tolerance: float = RIGID_TOLERANCE) -> Mask:
    """Which of the (..., 4, 4) poses are finite, and neither scale, shear nor mirror. The tolerance is below 0.1."""
    with np.errstate(invalid="ignore", over="ignore"):
        worst: FloatArray = np.maximum.reduce(np.abs(_rigidity(poses) - _WHEN_RIGID))
    return (worst <= tolerance).reshape(poses.shape[:-2])


class MotionThresholds:
    """How far each entity may shift and turn from its baseline. A move equal to a threshold does not count yet.

    A turn is measured by the chord between the two matrices, |R1 - R0| = 2 sqrt(2) sin(angle / 2). The arccosine of
    the trace would turn the rounding of a motionless pose into a false angle.
    """

    def __init__(self, translation_m: ArrayLike, rotation_rad: ArrayLike) -> None:
        """Each is one number for each entity, or one for all."""
        self.translation_m, self.rotation_rad = np.broadcast_arrays(
            np.array(translation_m, dtype=np.float64, ndmin=1), np.array(rotation_rad, dtype=np.float64, ndmin=1)
        )
        chord_squared = np.where(self.rotation_rad < np.pi, 8.0 * np.sin(self.rotation_rad / 2.0) ** 2, np.inf)
        unchanged = np.full_like(chord_squared, UNCHANGED_SQUARED)
        self.squared_limits = np.stack([self.translation_m**2, chord_squared, unchanged], axis=-1)
        self._limits_by_row = self.squared_limits[:, None]

    def __getitem__(self, entities: ArrayLike) -> "MotionThresholds":
        """The thresholds of some of the entities."""
        index = np.asarray(entities)
        return MotionThresholds(self.translation_m[index], self.rotation_rad[index])

    def exceeded(self, poses: FloatArray, baselines: FloatArray) -> Mask:
        """The moved mask of poses (entities, 4, 4) or (entities, envs, 4, 4). NaN on either side counts as moved."""
        return self.compare(poses, baselines)[0]

    def compare(self, poses: FloatArray, baselines: FloatArray) -> tuple[Mask, Mask]:
        """The moved mask, and the mask of poses that a rigid baseline does not prove finite and rigid."""
        gaps = poses - baselines
        gaps *= gaps
        sums = gaps.reshape(-1, 16).dot(_SUMS).reshape(*gaps.shape[:-2], 3)
        beyond = ~(sums <= (self.squared_limits if gaps.ndim == 3 else self._limits_by_row))
        return beyond[..., 0] | beyond[..., 1], beyond[..., 2]

    def padding_m(self, radius_m: ArrayLike) -> FloatArray:
        """How far a point `radius_m` from each entity's origin can be from where a snapshot of this revision put it.

        It is twice the thresholds: that snapshot's pose and the present one may lie on opposite sides of the baseline.
        """
        return np.asarray(2.0 * (self.translation_m + np.minimum(self.rotation_rad, 1.0) * np.asarray(radius_m)))
