"""What a noisy quantity usually stays under."""

from cell_scene.timing import NEVER, SECOND_NS

_HEADROOM = 1.2
_PERIOD_NS = 5 * SECOND_NS
_PERIOD_VALUES = 20


class Envelope:
    """``level`` rises, with headroom, once two values of one period exceed it. It falls when it is twice too high.

    So it ignores a lone outlier, and seldom changes. It is never under ``least``.
    """

    def __init__(self, least: float = 0.0) -> None:
        self.level = self._least = least
        self.count = 0
        self._highest = self._second = 0.0
        self._period_began_ns = NEVER
        self._count_before_period = 0

    @property
    def is_known(self) -> bool:
        return self.count >= _PERIOD_VALUES

    def add(self, value: float, now_ns: int) -> None:
        self.count += 1
        if value > self._second:
            self._second = min(value, self._highest)
            self._highest = max(value, self._highest)
            if self._second > self.level:
                self.level = _HEADROOM * self._second
        if now_ns < self._period_began_ns:
            self._period_began_ns = now_ns
        elif now_ns - self._period_began_ns > _PERIOD_NS and self.count - self._count_before_period >= _PERIOD_VALUES:
            self._end_period(now_ns)

    def _end_period(self, now_ns: int) -> None:
        if self.level > 2 * _HEADROOM * self._second:
            self.level = max(_HEADROOM * self._second, self._least)
        self._highest = self._second = 0.0
        self._period_began_ns = now_ns
        self._count_before_period = self.count
