"""Whether a PackML source still lives, judged apart from the values that it sends."""

from cell_scene.actuation.packml import Status
from cell_scene.model.cell import Instance
from cell_scene.timing import NEVER, SECOND_NS, to_ns

LONGEST_SILENCE_NS = 10 * SECOND_NS
"""For a source without a watchdog. The silence of one that sends only changes cannot be told from a hang."""

_REPEATS_FOR_A_RHYTHM = 3
_RHYTHM_SPAN_NS = SECOND_NS  # A burst of duplicates after each change is no rhythm.
_MISSED_BEATS = 5
_LEAST_PATIENCE_NS = 2 * SECOND_NS


class Liveness:
    """A source may be silent for its watchdog. Without one, silence kills it unless the cell file vouches for it."""

    def __init__(self, instance: Instance) -> None:
        self._declared_ns = NEVER if instance.watchdog_s is None else to_ns(instance.watchdog_s)
        self._watchdog_ns = self._declared_ns
        self._trusts_silence = instance.trust_silence
        self._patience_ns = LONGEST_SILENCE_NS
        self._repeated: tuple[int, str] | None = None
        self._repeats_since_ns = self._repeats = 0
        self.heard_ns: int | None = None

    def hear(self, status: Status, now_ns: int) -> None:
        """A repeat is of the state and the name. Its signals may differ, as an analogue one always does."""
        if (status.state, status.capability) != self._repeated:
            self._repeated = status.state, status.capability
            self._repeats = 0
            self._repeats_since_ns = now_ns
        else:
            self._repeats += 1
            span_ns = now_ns - self._repeats_since_ns
            if self._repeats >= _REPEATS_FOR_A_RHYTHM and span_ns >= _RHYTHM_SPAN_NS:
                beats_ns = _MISSED_BEATS * span_ns // self._repeats
                self._patience_ns = min(max(beats_ns, _LEAST_PATIENCE_NS), LONGEST_SILENCE_NS)
        self.heard_ns = now_ns

    def keep_alive(self, now_ns: int, watchdog_s: float | None) -> None:
        """The source's own ``watchdog_s`` may shorten the cell file's, but not lengthen it."""
        self.heard_ns = now_ns
        if watchdog_s is not None:
            self._watchdog_ns = min(self._declared_ns, to_ns(watchdog_s))

    def lose(self) -> None:
        self.heard_ns = self._repeated = None

    @property
    def alive_until_ns(self) -> int:
        if self.heard_ns is None:
            return NEVER
        if self._watchdog_ns != NEVER:
            return self.heard_ns + self._watchdog_ns
        return NEVER if self._trusts_silence else self.heard_ns + self._patience_ns

    @property
    def why_dead(self) -> str:
        remedy = "" if self._watchdog_ns != NEVER else " (if it reports only changes, see trust_silence)"
        return f"its source has gone silent{remedy}"
