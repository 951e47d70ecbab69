"""Whether a PackML source still lives, judged apart from the values that it sends."""

from cell_scene.actuation.packml import Status
from cell_scene.timing import NEVER, SECOND_NS, to_ns

_REPEATS_FOR_A_RHYTHM = 3
_RHYTHM_SPAN_NS = SECOND_NS  # A burst of duplicates after each change is no rhythm.
_MISSED_BEATS = 5
_LEAST_PATIENCE_NS = 2 * SECOND_NS


class Liveness:
    """A declared watchdog, or else the rhythm of a source that has shown that it repeats itself.

    A source that only ever sends changes may be silent for hours, so silence alone does not kill it.
    """

    def __init__(self, watchdog_s: float | None) -> None:
        self._watchdog_ns = None if watchdog_s is None else to_ns(watchdog_s)
        self._rhythm_ns: int | None = None
        self._last_status: Status | None = None
        self._repeats_since_ns = self._repeats = 0
        self.heard_ns: int | None = None

    def hear(self, status: Status, now_ns: int) -> None:
        if status != self._last_status:
            self._last_status, self._repeats, self._repeats_since_ns = status, 0, now_ns
        else:
            self._repeats += 1
            span_ns = now_ns - self._repeats_since_ns
            if self._repeats >= _REPEATS_FOR_A_RHYTHM and span_ns >= _RHYTHM_SPAN_NS:
                self._rhythm_ns = span_ns // self._repeats
        self.heard_ns = now_ns

    def keep_alive(self, now_ns: int, watchdog_s: float | None) -> None:
        self.heard_ns = now_ns
        if watchdog_s is not None:
            self._watchdog_ns = to_ns(watchdog_s)

    def lose(self) -> None:
        self.heard_ns = self._last_status = None

    @property
    def alive_until_ns(self) -> int:
        if self.heard_ns is None:
            return NEVER
        if self._watchdog_ns is not None:
            return self.heard_ns + self._watchdog_ns
        if self._rhythm_ns is not None:
            return self.heard_ns + max(_MISSED_BEATS * self._rhythm_ns, _LEAST_PATIENCE_NS)
        return NEVER
