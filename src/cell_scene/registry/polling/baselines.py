"""The last materially published pose of each entity in each environment."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cell_scene.geometry.poses import Mask
from cell_scene.registry.motion import MotionThresholds
from cell_scene.registry.state import FloatArray


class Moves(NamedTuple):
    entities: Mask
    """(entities,): moved materially in some environment."""
    rows: Mask
    """(envs,): a collision entity moved materially there."""
    any_moved: bool
    invalid: Mask | None
    """(entities, envs): not a finite, rigid transform. None if all are."""


class Baselines:
    """Replaces a baseline when its pose crosses a threshold, and never by an invalid pose."""

    def __init__(self, thresholds: MotionThresholds, collides: NDArray[np.bool_], envs: int) -> None:
        from cell_scene.registry.polling.scan import scan  # It loads numba, which a registry alone does not need.

        self._scan = scan
        self._thresholds = thresholds
        self._collides = collides
        self._poses: FloatArray = np.full((len(collides), envs, 4, 4), np.nan, dtype=np.float32)

    def advance(self, poses: FloatArray) -> Moves:
        if poses.itemsize > self._poses.itemsize:
            self._poses = self._poses.astype(poses.dtype)
        count, envs = poses.shape[:2]
        entities = np.zeros(count, bool)
        rows = np.zeros(envs, bool)
        invalid = np.zeros((count, envs), bool)
        any_moved, any_invalid = self._scan(
            poses.astype(self._poses.dtype, copy=False).reshape(-1, 16),
            self._poses.reshape(-1, 16),
            self._thresholds.squared_limits,
            self._collides,
            entities,
            rows,
            invalid,
        )
        return Moves(entities, rows, any_moved, invalid if any_invalid else None)
