"""How far something that moves can get before its next report is overdue."""

from collections.abc import Callable

import numpy as np

from cell_scene.geometry.poses import Floats, Indices, Mask, Nanoseconds
from cell_scene.timing import NEVER, SECOND_NS

_HEADROOM = 1.25
_ROUNDING = 1e-9


class StrayWatch:
    """Speed times allowed age plus lag, for many things at once. The speed is the declared one, or the observed.

    Speed is taken over windows of half the allowed age, since between neighbouring samples noise would swamp it. A body
    that turns back seems slow in one window, so the peak of this and the last two counts.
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
        self._peak, self._last_peak = np.zeros(len(values)), np.zeros(len(values))
        self._remembered = self._declared.copy()
        self.lag_ns = np.zeros(len(values))
        """How old each value may already have been when it arrived. The owner keeps it current."""
        self.stray: Floats = self._declared.copy()

    def restart(self, rows: Indices, values: Floats, seen_ns: Nanoseconds) -> None:
        """These rows have no past to take a speed from. ``values`` and ``seen_ns`` hold all rows."""
        self._anchor[rows], self._anchor_ns[rows] = values[rows], seen_ns[rows]
        self._peak[rows] = self._last_peak[rows] = 0.0
        self._remembered[rows] = self._declared[rows]

    def update(self, values: Floats, seen_ns: Nanoseconds) -> bool:
        """Takes the newest value of every row; returns whether ``stray`` changed."""
        elapsed_ns = np.abs(seen_ns - self._anchor_ns)
        reach = self._distance(self._anchor, values) * self._max_age_ns / np.maximum(elapsed_ns, self._window_ns)
        reach[seen_ns == NEVER] = 0.0  # A new static transform is a correction, not a motion.
        np.maximum(self._peak, reach, out=self._peak)
        over = elapsed_ns >= self._window_ns
        if over.any():
            self._end_window(over, values, seen_ns)
        needed = np.maximum(self._peak, self._remembered) * (1 + self.lag_ns / self._max_age_ns) - _ROUNDING
        unfit = (needed > self.stray) | (self.stray > 2 * (needed + self._slack + _ROUNDING))
        if not unfit.any():
            return False
        self.stray = np.where(unfit, np.where(needed > 0, _HEADROOM * needed + self._slack, 0.0), self.stray)
        return True

    def _end_window(self, over: Mask, values: Floats, seen_ns: Nanoseconds) -> None:
        self._anchor[over], self._anchor_ns[over] = values[over], seen_ns[over]
        self._remembered[over] = np.maximum(np.maximum(self._peak, self._last_peak), self._declared)[over]
        self._last_peak[over], self._peak[over] = self._peak[over], 0.0
