"""The last materially published pose of each entity in each environment."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cell_scene.geometry.poses import Mask
from cell_scene.registry.motion import RIGID_TOLERANCE, MotionThresholds, rigid
from cell_scene.registry.state import FloatArray

COMPILED_FROM = 512
"""From this many poses, a compiled loop repays the second or so that it takes to load."""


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
        self._thresholds, self._collides = thresholds, collides
        self._poses: FloatArray = np.full((len(collides), envs, 4, 4), np.nan, dtype=np.float32)
        self._scan = None
        if len(collides) * envs >= COMPILED_FROM:
            from cell_scene.registry.polling.baselines_compiled import scan

            self._scan = scan

    def advance(self, poses: FloatArray) -> Moves:
        if poses.itemsize > self._poses.itemsize:
            self._poses = self._poses.astype(poses.dtype)
        if self._scan is None:
            return self._advance_with_arrays(poses)
        count, envs = poses.shape[:2]
        entities, rows, invalid = np.zeros(count, bool), np.zeros(envs, bool), np.zeros((count, envs), bool)
        any_moved, any_invalid = self._scan(
            poses.astype(self._poses.dtype, copy=False).reshape(-1, 16),
            self._poses.reshape(-1, 16),
            self._thresholds.squared_limits,
            self._poses.dtype.type(RIGID_TOLERANCE),
            self._collides,
            entities,
            rows,
            invalid,
        )
        return Moves(entities, rows, any_moved, invalid if any_invalid else None)

    def _advance_with_arrays(self, poses: FloatArray) -> Moves:
        with np.errstate(invalid="ignore", over="ignore"):
            moved, doubtful = self._thresholds.compare(poses, self._poses)
        invalid = None
        if np.count_nonzero(doubtful) and np.count_nonzero(valid := rigid(poses)) < valid.size:
            invalid = ~valid
            moved &= valid
        if any_moved := bool(np.count_nonzero(moved)):
            np.copyto(self._poses, poses, where=moved[..., None, None])
        return Moves(np.logical_or.reduce(moved, axis=1), self._collides.dot(moved), any_moved, invalid)
