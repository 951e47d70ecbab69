"""How far something that moves can get before its next report is overdue."""

from collections.abc import Callable

import numpy as np

from cell_scene.geometry.poses import Floats, Indices, Nanoseconds
from cell_scene.timing import NEVER, SECOND_NS

_HEADROOM = 1.25
_ROUNDING = 1e-9


class StrayWatch:
    """Speed times allowed age, for many things at once. The speed is the declared one, or the observed if higher.

    Speed is taken over half the allowed age rather than between neighbouring samples, where noise would swamp it.
    ``stray`` grows at once and with headroom, and shrinks only when it is twice too large, so it seldom changes.
    """

    def __init__(
        self,
        values: Floats,
        distance: Callable[[Floats, Floats], Floats],
        max_age_s: Floats,
        declared_speed: Floats,
        slack: Floats,
    ) -> None:
        self._distance, self._slack = distance, slack
        self._max_age_ns = max_age_s * SECOND_NS
        self._window_ns = self._max_age_ns / 2
        self._declared = declared_speed * max_age_s
        self._anchor = values.copy()
        self._anchor_ns = np.zeros(len(values), dtype=np.int64)
        self._last_window = np.zeros(len(values))
        self._observed = np.zeros(len(values))
        self.stray: Floats = self._declared.copy()

    def restart(self, rows: Indices, values: Floats, seen_ns: Nanoseconds) -> None:
        """These rows have no past to take a speed from. ``values`` and ``seen_ns`` hold all rows."""
        self._anchor[rows], self._anchor_ns[rows] = values[rows], seen_ns[rows]
        self._last_window[rows] = 0.0

    def update(self, values: Floats, seen_ns: Nanoseconds) -> bool:
        """Takes the newest value of every row; returns whether ``stray`` changed."""
        elapsed_ns = np.abs(seen_ns - self._anchor_ns)
        reach = self._distance(self._anchor, values) * self._max_age_ns / np.maximum(elapsed_ns, self._window_ns)
        reach[seen_ns == NEVER] = 0.0  # A new static transform is a correction, not a motion.
        needed = np.maximum(reach, self._last_window) - _ROUNDING
        over = elapsed_ns >= self._window_ns
        if over.any():
            self._anchor[over], self._anchor_ns[over], self._last_window[over] = (
                values[over],
                seen_ns[over],
                reach[over],
            )
        unfit = (needed > self._observed) | (self._observed > 2 * (needed + self._slack + _ROUNDING))
        if not unfit.any():
            return False
        self._observed[unfit] = np.where(needed > 0, _HEADROOM * needed + self._slack, 0.0)[unfit]
        before, self.stray = self.stray, np.maximum(self._observed, self._declared)
        return not np.array_equal(before, self.stray)
