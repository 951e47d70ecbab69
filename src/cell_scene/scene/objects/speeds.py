"""How fast each object can move by itself, and whether it is seen to be faster."""

from collections.abc import Sequence

import numpy as np

from cell_scene.geometry.poses import Floats, Indices, Mask, Nanoseconds, displacement_bound
from cell_scene.model.cell import SceneObject
from cell_scene.timing import NEVER, SECOND_NS

DEFAULT_SPEED_M_S = 0.25
"""Of an object on no support, where the file states none. It is that of an ordinary belt."""

SPEED_TOLERANCE = 1.1
"""Stamps jitter, so a bound counts as broken only from this many times its value. Padding covers as much."""


class Speeds:
    """All arrays have one row for each object. The owner keeps ``is_supported`` current.

    locking_ns: When each lock began that no sighting has yet confirmed.
    too_fast: For each object that broke its bound lately, when it was last seen to, and its speed then.
    """

    def __init__(self, specs: Sequence[SceneObject], poses: Floats, radius_m: Floats, window_ns: Nanoseconds) -> None:
        self._declared = np.array([np.nan if spec.max_speed_m_s is None else spec.max_speed_m_s for spec in specs])
        self._radius_m = radius_m
        self._window_ns = window_ns
        self._half_window_ns = window_ns // 2
        self._anchor = poses.copy()
        self._anchor_ns = np.zeros(len(specs), dtype=np.int64)
        self.has_lock = np.array([spec.locked_when is not None for spec in specs], dtype=bool)
        self.is_supported = np.zeros(len(specs), dtype=bool)
        self.is_locked = np.zeros(len(specs), dtype=bool)
        self.locking_ns: dict[int, int] = {}
        self.too_fast: dict[int, tuple[int, float]] = {}

    def lock(self, row: int, is_locked: bool, since_ns: int | None) -> None:
        """With ``since_ns``, a lock waits for a sighting from after that."""
        self.locking_ns.pop(row, None)
        if is_locked and since_ns is not None:
            self.locking_ns[row] = since_ns
        else:
            self.is_locked[row] = is_locked

    def confirm_locks(self, rows: Indices, taken_ns: Nanoseconds) -> Mask:
        """Which of these sightings are the first under a lock. That lock counts from now."""
        is_first: Mask = taken_ns >= [self.locking_ns.get(row, NEVER + 1) for row in rows.tolist()]
        for row in rows[is_first].tolist():
            self.lock(row, True, None)
        return is_first

    def bounds_m_s(self, is_fixed: Mask) -> Floats:
        """``is_fixed``: the objects that need no default, being static or placed by static transforms."""
        stays_put = is_fixed | (self.is_supported & ~self.has_lock)
        default = np.where(stays_put, 0.0, DEFAULT_SPEED_M_S)
        return np.where(self.is_locked, 0.0, np.where(np.isnan(self._declared), default, self._declared))

    def restart(self, rows: Indices | int, poses: Floats, taken_ns: Nanoseconds | int) -> None:
        """No speed is measured across this moment."""
        self._anchor[rows] = poses
        self._anchor_ns[rows] = taken_ns
        for row in self.too_fast.keys() & set(np.ravel(rows).tolist()):
            del self.too_fast[row]

    def judge(self, seen: Mask, sightings: Floats, taken_ns: Nanoseconds, bound_m_s: Floats, noise_m: Floats) -> bool:
        """Compares each sighting with one of up to a window earlier. Returns whether ``too_fast`` has other rows."""
        before = set(self.too_fast)
        elapsed_ns = taken_ns - self._anchor_ns
        moved_m = displacement_bound(self._anchor, sightings, self._radius_m)
        elapsed_s = np.maximum(elapsed_ns, self._half_window_ns) / SECOND_NS
        is_too_fast = seen & (moved_m > noise_m + SPEED_TOLERANCE * bound_m_s * elapsed_s)
        for row in is_too_fast.nonzero()[0].tolist():
            speed_m_s = self.too_fast[row][1] if row in before else moved_m[row] / elapsed_s[row]
            self.too_fast[row] = int(taken_ns[row]), float(speed_m_s)
        for row in before:
            if seen[row] and taken_ns[row] - self.too_fast[row][0] >= self._window_ns[row]:
                del self.too_fast[row]
        # With no speed of its own, a body is compared with where it came to rest, so that a creep adds up.
        is_renewed = is_too_fast | (seen & (elapsed_ns >= self._window_ns) & (bound_m_s > 0))
        if is_renewed.any():
            np.copyto(self._anchor, sightings, where=is_renewed[:, None, None])
            np.copyto(self._anchor_ns, taken_ns, where=is_renewed)
        return before != self.too_fast.keys()
