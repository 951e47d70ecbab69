"""One word of signals for a PLC, in lock step with its echo.

The low half of the word has the signals, and the high half a counter. The PLC takes only the word whose counter is
one above its echo. It answers with that counter, and with a bit for each signal that it has used since the last word.
"""

from collections.abc import Collection, Sequence
from math import inf
from typing import NamedTuple

_COUNTS = 2**16
_ECHOES_TO_BE_SURE = 2  # The first may answer a late word of an earlier writer.


class Echo(NamedTuple):
    """``used``: since the echo before, which came ``after_s`` ago. ``is_first``: what came before it is not known."""

    used: frozenset[str]
    after_s: float
    is_first: bool


class Handshake:
    """``may_hold`` has the signals that the PLC may take for true, and ``holds`` those of the last word it echoed."""

    def __init__(self, signals: Sequence[str]) -> None:
        self.signals = tuple(signals)
        self.may_hold = frozenset(signals)
        self.holds: frozenset[str] = frozenset()
        self.echoed_s = -inf
        self._counter: int | None = None
        self._sent: frozenset[str] = frozenset()
        self._is_answered = False
        self._echoes = 0

    @property
    def is_awaited(self) -> bool:
        """Whether the next echo would change what the PLC is known to hold."""
        return self.may_hold != self.holds or self._sent != self.holds

    def hear(self, word: int, now_s: float) -> Echo | None:
        """Takes what was read at the echo's address. Returns it if it is new."""
        counter = word >> 16
        if counter == self._counter:
            return None if self._is_answered else self._answer(word, now_s)
        if self._counter is None or self._is_answered or counter != (self._counter - 1) % _COUNTS:
            self._begin_again(counter)
        return None

    def word(self, yes: Collection[str], *, is_fresh: bool) -> int:
        """What to write. The counter advances only once it is echoed, and only with verdicts that are fresh."""
        assert self._counter is not None
        if self._is_answered and is_fresh:
            self._counter = (self._counter + 1) % _COUNTS
            self._is_answered = False
            is_sure = self._echoes >= _ECHOES_TO_BE_SURE
            self._sent = frozenset([signal for signal in self.signals if signal in yes and is_sure])
            self.may_hold |= self._sent
        bits = [1 << bit for bit, signal in enumerate(self.signals) if signal in self._sent and signal in yes]
        return self._counter << 16 | sum(bits)

    def _answer(self, word: int, now_s: float) -> Echo:
        after_s = now_s - self.echoed_s
        self.echoed_s = now_s
        self._is_answered = True
        self._echoes += 1
        if self._echoes >= _ECHOES_TO_BE_SURE:
            self.may_hold = self.holds = self._sent
        used = frozenset([signal for bit, signal in enumerate(self.signals) if word >> bit & 1])
        return Echo(used, after_s, self._echoes == _ECHOES_TO_BE_SURE)

    def _begin_again(self, counter: int) -> None:
        """We or the PLC have restarted, or another writer is at work."""
        self._counter = (counter + 1) % _COUNTS
        self._is_answered = False
        self._echoes = 0
        self._sent = self.holds = frozenset()
        self.may_hold = frozenset(self.signals)
