"""Compares every pose with its baseline, in one pass over memory. Importing this loads numba."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from cell_scene.geometry.poses import RIGID_TOLERANCE, Mask, entries_are_rigid
from cell_scene.registry.state import FloatArray

_UNCHANGED_SQUARED = 1e-10
"""A pose whose entries, translation aside, are this near to those of a rigid pose needs no test of its own."""

_is_rigid = njit(inline="always")(entries_are_rigid)


@njit(inline="always")
def _squared_gap(poses: FloatArray, baselines: FloatArray, k: np.uint64, a: int, b: int, c: int) -> float:
    x = poses[k, a] - baselines[k, a]
    y = poses[k, b] - baselines[k, b]
    z = poses[k, c] - baselines[k, c]
    gap: float = x * x + y * y + z * z
    return gap


@njit(inline="always")
def _flag_gaps(poses: FloatArray, baselines: FloatArray, limit: np.float32, flags: NDArray[np.uint8]) -> None:
    """A flat loop, which the compiler turns into vector instructions."""
    for index in range(len(flags)):
        flags[index] = not abs(poses[index] - baselines[index]) <= limit


@njit(cache=True, fastmath={"contract"})  # Fused multiply-add only: NaN keeps its meaning.
def scan(
    poses: FloatArray,
    baselines: FloatArray,
    squared_limits: NDArray[np.float64],
    collides: Mask,
    moved_entities: Mask,
    moved_rows: Mask,
    invalid: Mask,
) -> tuple[bool, bool]:
    """Updates the (entities * envs, 16) baselines and fills the three masks. Returns (any moved, any invalid)."""
    any_moved = any_invalid = False
    count, envs = invalid.shape
    flags = np.empty(envs * 16, dtype=np.uint8)
    flags_by_row = flags.view(np.uint64).reshape(envs, 2)
    flat_poses = poses.reshape(count, envs * 16)
    flat_baselines = baselines.reshape(count, envs * 16)
    tested = 0
    for entity in range(count):
        shift_limit = squared_limits[entity, 0]
        chord_limit = squared_limits[entity, 1]
        # A pose with no entry further off than this passes all three tests below, and most poses are such.
        negligible = np.float32(np.sqrt(min(shift_limit, chord_limit, _UNCHANGED_SQUARED)) / 4)
        if tested < envs:  # Else every flag stays up: where all poses of one entity move, those of the next mostly do.
            _flag_gaps(flat_poses[entity], flat_baselines[entity], negligible, flags)
        tested = 0
        for row in range(envs):
            if not flags_by_row[row, 0] | flags_by_row[row, 1]:
                continue
            k = np.uint64(entity * envs + row)  # Unsigned, so that no index is tested for wrapping around.
            shift = _squared_gap(poses, baselines, k, 3, 7, 11)
            chord = (
                _squared_gap(poses, baselines, k, 0, 1, 2)
                + _squared_gap(poses, baselines, k, 4, 5, 6)
                + _squared_gap(poses, baselines, k, 8, 9, 10)
            )
            within = (shift <= shift_limit) & (chord <= chord_limit)
            if within:
                corner = poses[k, 15] - baselines[k, 15]
                if chord + _squared_gap(poses, baselines, k, 12, 13, 14) + corner * corner <= _UNCHANGED_SQUARED:
                    continue
            tested += 1
            if not _is_rigid(poses[k], RIGID_TOLERANCE):
                invalid[entity, row] = any_invalid = True
            elif not within:
                for column in range(16):
                    baselines[k, column] = poses[k, column]
                moved_entities[entity] = any_moved = True
                moved_rows[row] |= collides[entity]
    return any_moved, any_invalid
