"""The PLC's side of the permit word, step for step as the manual gives it in Structured Text."""

from math import inf

WATCHDOG_S = 0.5


class PlcProgram:
    """``word`` is written from outside. Call ``scan``, then start what is ``allowed``, and ``use`` it while it runs."""

    def __init__(self):
        self.word = self.echo = self.allowed = self._used = 0
        self._taken_s = -inf

    def scan(self, now_s):
        word = self.word
        is_late = now_s - self._taken_s > WATCHDOG_S
        if is_late:
            self.allowed = 0
        if word >> 16 == ((self.echo >> 16) + 1) % 2**16:
            self.allowed = 0 if is_late else word & 0xFFFF
            self.echo = word & 0xFFFF0000 | self._used
            self._used = 0
            self._taken_s = now_s

    def allows(self, bit):
        return bool(self.allowed >> bit & 1)

    def use(self, bit):
        self._used |= 1 << bit
