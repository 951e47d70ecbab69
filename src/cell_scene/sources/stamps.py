"""Judges each source's header stamps against its own earlier ones, so that clocks need not agree.

A source is as fresh as the moment, on the receiving clock, at which its stamp last advanced.
"""

from enum import Enum, auto
from typing import Protocol

from cell_scene.timing import NEVER, SECOND_NS

JUMP_NS = SECOND_NS
"""A stamp this far behind its source's newest, or ahead of where that can have got to, is on another timeline."""

LONGEST_DELAY_NS = 10 * SECOND_NS
"""Stamps that are from the first up to this far behind may be late. Further behind, they are of a clock that is off."""

_STEPPED_BACK_NS = SECOND_NS // 4  # Stamps that stay behind for this long are a clock step, not late messages.
_STANDS_STILL_NS = SECOND_NS
_SAME_CLOCK_NS = 86_400 * SECOND_NS
_DRIFT = 1000  # Two clocks may part by one in this many without that counting as lag.
_LAG = "SCENE_LAG_GROWING"


class TimeJumpedBack(Exception):
    """Of a source that the scene relies on. The feed begins a new epoch."""


class Order(Enum):
    NEWER = auto()
    SAME = auto()
    OLDER = auto()
    REJECTED = auto()
    RESTARTED = auto()  # Its earlier samples are void. Only for a source that nothing relies on.


class Reporter(Protocol):
    def notice(self, code: str, subject: str, text: str, now_ns: int) -> None: ...
    def distrust(self, code: str, subject: str, text: str, until_ns: int = ...) -> None: ...
    def withdraw(self, code: str, subject: str) -> None: ...


class Timebase:
    """What stamps are compared with to find lag: `/clock`, else the receiving clock.

    recorded: Stamps far from the receiving clock may be of a simulation that ran at any rate, and whose `/clock` was
        not recorded. They are compared with the source that leads on that time.
    """

    def __init__(self, reports: Reporter, recorded: bool = False) -> None:
        self.reports, self.recorded = reports, recorded
        self.reset()

    def reset(self) -> None:
        self.clock_ns, self.clock_step_ns = NEVER, 0
        self.leader_ns = -NEVER
        self.leader_era = 0

    def set_clock(self, clock_ns: int) -> None:
        if self.clock_ns != NEVER:
            if clock_ns < self.clock_ns - JUMP_NS:
                raise TimeJumpedBack(f"/clock went from {_seconds(self.clock_ns)} back to {_seconds(clock_ns)}")
            if clock_ns > self.clock_ns:
                self.clock_step_ns = min(clock_ns - self.clock_ns, JUMP_NS)
        self.clock_ns = clock_ns


_BY_CLOCK, _BY_RECEIPT, _UNJUDGED = -1, -2, -3  # Other references are eras of the leading source.


class StampWatch:
    """``allowed_lag_ns`` is how far its lag may grow; None while nothing relies on the source."""

    __slots__ = (
        "_behind_since_ns",
        "_judged_since",
        "_lag_ns",
        "_lagging",
        "_leap_ns",
        "_may_be_delayed",
        "_reference",
        "_timebase",
        "_usual_lag_ns",
        "allowed_lag_ns",
        "fresh_ns",
        "name",
        "newest_ns",
    )

    def __init__(self, name: str, timebase: Timebase, allowed_lag_ns: int | None = None) -> None:
        self.name, self._timebase, self.allowed_lag_ns = name, timebase, allowed_lag_ns
        self.newest_ns = self.fresh_ns = -NEVER
        self._leap_ns = self._behind_since_ns = NEVER
        self._reference, self._lagging = _UNJUDGED, False
        self._lag_ns = self._usual_lag_ns = 0
        self._may_be_delayed, self._judged_since = False, (0, 0)

    @property
    def delay_ns(self) -> int:
        """How old the newest message may have been when it arrived, on the receiving clock."""
        usual_ns = self._usual_lag_ns
        steady_ns = min(max(usual_ns, 0), LONGEST_DELAY_NS) if self._may_be_delayed else 0
        delay_ns = steady_ns + max(self._lag_ns - usual_ns, 0)
        if not delay_ns or self._reference == _BY_RECEIPT:
            return delay_ns
        stamped_ns, received_ns = self.newest_ns - self._judged_since[0], self.fresh_ns - self._judged_since[1]
        return delay_ns * received_ns // stamped_ns if 0 < stamped_ns < received_ns else delay_ns  # A slow simulation.

    def admit(self, stamp_ns: int, now_ns: int) -> Order:
        step_ns, elapsed_ns = stamp_ns - self.newest_ns, now_ns - self.fresh_ns
        if step_ns <= 0:
            return self._admit_old(stamp_ns, now_ns)
        if step_ns > elapsed_ns + JUMP_NS and self.fresh_ns != -NEVER and not self._accepts_leap(stamp_ns, now_ns):
            return Order.REJECTED
        self.newest_ns, self.fresh_ns = stamp_ns, now_ns
        self._leap_ns = self._behind_since_ns = NEVER
        if self.allowed_lag_ns is not None:
            self._judge_lag(self.allowed_lag_ns, elapsed_ns)
        return Order.NEWER

    def _admit_old(self, stamp_ns: int, now_ns: int) -> Order:
        self._leap_ns = NEVER
        if stamp_ns == self.newest_ns:
            if now_ns - self.fresh_ns > _STANDS_STILL_NS:
                text = f"still says {_seconds(stamp_ns)}, so it is not fresh. Stamp each message when it is measured."
                self._notice("SCENE_STAMP_FROZEN", text, now_ns)
            return Order.SAME
        self._behind_since_ns = min(self._behind_since_ns, now_ns)
        if self.newest_ns - stamp_ns <= JUMP_NS and now_ns - self._behind_since_ns < _STEPPED_BACK_NS:
            return Order.OLDER
        if self.allowed_lag_ns is not None:
            raise TimeJumpedBack(f"{self.name} went from {_seconds(self.newest_ns)} back to {_seconds(stamp_ns)}")
        self.newest_ns, self.fresh_ns, self._behind_since_ns = stamp_ns, now_ns, NEVER
        return Order.RESTARTED

    def _accepts_leap(self, stamp_ns: int, now_ns: int) -> bool:
        """One wild stamp must not block its source. A leap stands if it lands on the present, or the next agrees."""
        at_present = min(abs(stamp_ns - now_ns), abs(stamp_ns - self._timebase.clock_ns)) < JUMP_NS
        if at_present or stamp_ns > self._leap_ns:
            self._reference = _UNJUDGED
            return True
        self._leap_ns = stamp_ns
        text = (
            f"leapt from {_seconds(self.newest_ns)} to {_seconds(stamp_ns)}, and that message was dropped. "
            "Check the clock of its host, and use_sim_time."
        )
        self._notice("SCENE_STAMP_IN_FUTURE", text, now_ns)
        return False

    def _judge_lag(self, allowed_ns: int, elapsed_ns: int) -> None:
        timebase, stamp_ns = self._timebase, self.newest_ns
        if -LONGEST_DELAY_NS < (lag_ns := timebase.clock_ns - stamp_ns) < _SAME_CLOCK_NS:
            reference, lag_ns = _BY_CLOCK, lag_ns if lag_ns > 0 else 0
            allowed_ns += timebase.clock_step_ns
        elif -_SAME_CLOCK_NS < (lag_ns := self.fresh_ns - stamp_ns) < _SAME_CLOCK_NS or not timebase.recorded:
            reference = _BY_RECEIPT
        else:
            reference, lag_ns = self._lag_behind_leader()
        if reference != self._reference:
            self._reference, self._lag_ns, self._usual_lag_ns = reference, lag_ns, lag_ns
            self._may_be_delayed, self._judged_since = lag_ns <= LONGEST_DELAY_NS, (stamp_ns, self.fresh_ns)
        # The usual lag is the least that two messages in a row have shown.
        held_ns, self._lag_ns = lag_ns if lag_ns > self._lag_ns else self._lag_ns, lag_ns
        drifted_ns = self._usual_lag_ns + elapsed_ns // _DRIFT
        self._usual_lag_ns = held_ns if held_ns < drifted_ns else drifted_ns
        if lag_ns - self._usual_lag_ns > allowed_ns or self._lagging:
            self._report_lag(allowed_ns)
        elif self._usual_lag_ns > allowed_ns and self._may_be_delayed:
            text = (
                f"is always {_seconds(self._usual_lag_ns)} old. What moves is padded for that, but the start of a "
                "motion is seen this late. Shorten the delay, or synchronise the clocks."
            )
            self._notice("SCENE_SOURCE_LATE", text, self.fresh_ns)

    def _lag_behind_leader(self) -> tuple[int, int]:
        timebase = self._timebase
        if self.newest_ns > timebase.leader_ns:
            timebase.leader_era += self._reference == _UNJUDGED  # A new leader puts nobody behind.
            timebase.leader_ns = self.newest_ns
        lag_ns = timebase.leader_ns - self.newest_ns
        on_another_clock = lag_ns > JUMP_NS and (self._reference != timebase.leader_era or self._usual_lag_ns > JUMP_NS)
        if on_another_clock:
            self._usual_lag_ns = self._lag_ns = lag_ns
        return timebase.leader_era, lag_ns

    def _report_lag(self, allowed_ns: int) -> None:
        reports = self._timebase.reports
        self._lagging = self._lag_ns - self._usual_lag_ns > allowed_ns // 2
        if not self._lagging:
            reports.withdraw(_LAG, self.name)
            return
        text = (
            f"{self.name} is falling behind: its stamp {_seconds(self.newest_ns)} arrived at "
            f"{_seconds(self.newest_ns + self._lag_ns)}, {_seconds(self._lag_ns - self._usual_lag_ns)} later than "
            "usual. Look for a growing queue or an overloaded host; in a simulation, publish /clock."
        )
        # If it falls silent, age takes over.
        reports.distrust(_LAG, self.name, text, self.fresh_ns + 2 * max(allowed_ns, SECOND_NS))

    def _notice(self, code: str, text: str, now_ns: int) -> None:
        if self.allowed_lag_ns is not None:
            self._timebase.reports.notice(code, self.name, f"The stamp of {self.name} {text}", now_ns)


def _seconds(nanoseconds: int) -> str:
    return f"{nanoseconds / SECOND_NS:.3f} s"
