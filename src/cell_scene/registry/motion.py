"""The test for a material move, and the padding that covers the moves that it lets pass."""

import numpy as np
from numpy.typing import ArrayLike

from cell_scene.geometry.poses import Mask
from cell_scene.registry.state import FloatArray

DEFAULT_TRANSLATION_THRESHOLD_M = 1e-4
DEFAULT_ROTATION_THRESHOLD_RAD = 1e-3


def _sums() -> FloatArray:
    """One product sums a pose's 16 squared differences into those of its translation and its rotation."""
    weights = np.zeros((4, 4, 2))
    weights[:3, 3, 0] = weights[:3, :3, 1] = 1.0
    return weights.reshape(16, 2)


_SUMS = _sums()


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
        self.squared_limits = np.stack([self.translation_m**2, chord_squared], axis=-1)
        self._limits_by_row = self.squared_limits[:, None]

    def __getitem__(self, entities: ArrayLike) -> "MotionThresholds":
        """The thresholds of some of the entities."""
        index = np.asarray(entities)
        return MotionThresholds(self.translation_m[index], self.rotation_rad[index])

    def exceeded(self, poses: FloatArray, baselines: FloatArray) -> Mask:
        """The moved mask of poses (entities, 4, 4) or (entities, envs, 4, 4). NaN on either side counts as moved."""
        gaps = poses - baselines
        gaps *= gaps
        sums = gaps.reshape(-1, 16).dot(_SUMS).reshape(*gaps.shape[:-2], 2)
        beyond = ~(sums <= (self.squared_limits if gaps.ndim == 3 else self._limits_by_row))
        moved: Mask = beyond[..., 0] | beyond[..., 1]
        return moved

    def padding_m(self, radius_m: ArrayLike) -> FloatArray:
        """How far a point `radius_m` from each entity's origin can be from where a snapshot of this revision put it.

        It is twice the thresholds: that snapshot's pose and the present one may lie on opposite sides of the baseline.
        """
        return np.asarray(2.0 * (self.translation_m + np.minimum(self.rotation_rad, 1.0) * np.asarray(radius_m)))
