"""Judges each source's header stamps against its own earlier ones, so that clocks need not agree.

A source is as fresh as the moment, on the receiving clock, at which its stamp last advanced.
"""

from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol

from cell_scene.timing import NEVER, SECOND_NS

JUMP_NS = SECOND_NS
"""A stamp this far behind its source's newest, or ahead of where that can have got to, is on another timeline."""

LONGEST_DELAY_NS = 10 * SECOND_NS
"""Stamps up to this far behind count as late. Further behind, only the cell file can say that a clock is off."""

_STEPPED_BACK_NS = SECOND_NS // 4  # Stamps that stay behind for this long are a clock step, not late messages.
_STANDS_STILL_NS = SECOND_NS
_SAME_CLOCK_NS = 86_400 * SECOND_NS  # No queue holds a message for a day.
_DRIFT = 1000  # Two clocks may part by one in this many without that counting as lag.
_GROWING = "SCENE_LAG_GROWING"
_OFFSET = "SCENE_CLOCK_UNKNOWN"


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


@dataclass(frozen=True, eq=False)
class Reference:
    """A time that stamps are compared with. A lag against one says nothing about a lag against another."""

    is_real_time: bool = False


_RECEIVING_CLOCK = Reference(is_real_time=True)
_SIMULATION_CLOCK = Reference()


class Timebase:
    """What stamps are compared with to find lag: `/clock`, else the receiving clock.

    recorded: If all sources share a time far from the receiving clock, it may be that of a simulation which ran at
        any rate, and whose `/clock` was not recorded. The source that leads then stands in for `/clock`.
    own_clocks: The topics whose old stamps are, by the cell file's word, a clock's offset and no delay.
    """

    def __init__(self, reports: Reporter, recorded: bool = False, own_clocks: Collection[str] = ()) -> None:
        self.reports = reports
        self.own_clocks = own_clocks
        self._recorded = recorded
        self.reset()

    def reset(self) -> None:
        self.clock_ns = NEVER
        self.clock_step_ns = 0
        self._leader = Reference() if self._recorded else None
        self._leader_ns = -NEVER

    def lag_of(self, stamp_ns: int, now_ns: int, is_first: bool, has_own_clock: bool) -> tuple[Reference, int]:
        """The time that a source's newest stamp is compared with, and how far it is behind that."""
        lag_ns = self.clock_ns - stamp_ns
        if -LONGEST_DELAY_NS < lag_ns < _SAME_CLOCK_NS:
            return _SIMULATION_CLOCK, lag_ns if lag_ns > 0 else 0
        if self._leader is not None:
            is_simulated = abs(now_ns - stamp_ns) >= _SAME_CLOCK_NS and self._leader_ns - stamp_ns < _SAME_CLOCK_NS
            if is_simulated and not has_own_clock:
                if stamp_ns > self._leader_ns:
                    self._leader_ns = stamp_ns
                    if is_first:  # The others have not fallen behind: their delay only shows now.
                        self._leader = Reference()
                return self._leader, self._leader_ns - stamp_ns
            self._leader = None  # One source runs in real time, so the whole cell did.
        return _RECEIVING_CLOCK, now_ns - stamp_ns

    def set_clock(self, clock_ns: int) -> None:
        if self.clock_ns != NEVER:
            if clock_ns < self.clock_ns - JUMP_NS:
                raise TimeJumpedBack(f"/clock went from {_seconds(self.clock_ns)} back to {_seconds(clock_ns)}")
            if clock_ns > self.clock_ns:
                self.clock_step_ns = min(clock_ns - self.clock_ns, JUMP_NS)
        self.clock_ns = clock_ns


class StampWatch:
    """Orders the stamps of one source, and measures how late they are.

    allowed_lag_ns: How far its lag may grow; None while nothing relies on the source.
    topic: Where it is heard, as the cell file's `own_clocks` would name it.
    """

    __slots__ = (
        "_behind_since_ns",
        "_complaint",
        "_has_own_clock",
        "_lag_ns",
        "_leap_ns",
        "_measured_since",
        "_reference",
        "_timebase",
        "_topic",
        "_usual_lag_ns",
        "allowed_lag_ns",
        "fresh_ns",
        "name",
        "newest_ns",
    )

    def __init__(self, name: str, timebase: Timebase, allowed_lag_ns: int | None = None, *, topic: str = "") -> None:
        self.name = name
        self.allowed_lag_ns = allowed_lag_ns
        self.newest_ns = self.fresh_ns = -NEVER
        self._timebase = timebase
        self._topic = topic
        self._has_own_clock = topic in timebase.own_clocks
        self._leap_ns = self._behind_since_ns = NEVER
        self._reference: Reference | None = None
        self._measured_since = (0, 0)  # A stamp, and when it arrived.
        self._lag_ns = self._usual_lag_ns = 0
        self._complaint = ""  # The code under which it last ended trust, while that stands.

    @property
    def delay_ns(self) -> int:
        """How old the newest message may have been when it arrived, on the receiving clock."""
        usual_ns = self._usual_lag_ns
        delay_ns = self._lag_ns - usual_ns if self._lag_ns > usual_ns else 0
        if usual_ns > 0 and self._is_a_delay(usual_ns):
            delay_ns += usual_ns
        if not delay_ns or self._reference is None or self._reference.is_real_time:
            return delay_ns
        stamped_ns = self.newest_ns - self._measured_since[0]
        received_ns = self.fresh_ns - self._measured_since[1]
        return delay_ns * received_ns // stamped_ns if 0 < stamped_ns < received_ns else delay_ns  # A slow simulation.

    @property
    def is_falling_behind(self) -> bool:
        return self._complaint == _GROWING

    def rely(self, allowed_lag_ns: int) -> None:
        """From now on something relies on the source, and so also on the stamp that it has already sent."""
        is_new = self.allowed_lag_ns is None
        self.allowed_lag_ns = min(allowed_lag_ns, self.allowed_lag_ns or allowed_lag_ns)
        if is_new and self.fresh_ns != -NEVER:
            self._judge_lag(self.allowed_lag_ns, 0)

    def admit(self, stamp_ns: int, now_ns: int) -> Order:
        step_ns = stamp_ns - self.newest_ns
        elapsed_ns = now_ns - self.fresh_ns
        if step_ns <= 0:
            return self._admit_old(stamp_ns, now_ns)
        if step_ns > elapsed_ns + JUMP_NS and self.fresh_ns != -NEVER and not self._accepts_leap(stamp_ns, now_ns):
            return Order.REJECTED
        self.newest_ns = stamp_ns
        self.fresh_ns = now_ns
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
        self.newest_ns = stamp_ns
        self.fresh_ns = now_ns
        self._behind_since_ns = NEVER
        return Order.RESTARTED

    def _accepts_leap(self, stamp_ns: int, now_ns: int) -> bool:
        """One wild stamp must not block its source. A leap stands if it lands on the present, or the next agrees."""
        at_present = min(abs(stamp_ns - now_ns), abs(stamp_ns - self._timebase.clock_ns)) < JUMP_NS
        if at_present or stamp_ns > self._leap_ns:
            self._reference = None
            return True
        self._leap_ns = stamp_ns
        text = (
            f"leapt from {_seconds(self.newest_ns)} to {_seconds(stamp_ns)}, and that message was dropped. "
            "Check the clock of its host, and use_sim_time."
        )
        self._notice("SCENE_STAMP_IN_FUTURE", text, now_ns)
        return False

    def _judge_lag(self, allowed_ns: int, elapsed_ns: int) -> None:
        """The usual lag is the least that two messages in a row have shown, give or take the drift of a clock."""
        is_first = self._reference is None
        reference, lag_ns = self._timebase.lag_of(self.newest_ns, self.fresh_ns, is_first, self._has_own_clock)
        if reference is not self._reference:
            self._reference = reference
            self._measured_since = self.newest_ns, self.fresh_ns
            self._lag_ns = self._usual_lag_ns = lag_ns
        twice_ns = lag_ns if lag_ns > self._lag_ns else self._lag_ns  # Calls to max and min would slow TF down.
        drifted_ns = self._usual_lag_ns + elapsed_ns // _DRIFT
        usual_ns = self._usual_lag_ns = twice_ns if twice_ns < drifted_ns else drifted_ns
        self._lag_ns = lag_ns
        if lag_ns - usual_ns > allowed_ns or allowed_ns < usual_ns < _SAME_CLOCK_NS or self._complaint:
            self._report_lag(allowed_ns + (self._timebase.clock_step_ns if reference is _SIMULATION_CLOCK else 0))

    def _is_a_delay(self, lag_ns: int) -> bool:
        return lag_ns <= LONGEST_DELAY_NS or lag_ns <= (self.allowed_lag_ns or 0)

    def _report_lag(self, allowed_ns: int) -> None:
        growth_ns = self._lag_ns - self._usual_lag_ns
        steady_ns = min(self._lag_ns, self._usual_lag_ns)
        if growth_ns > (allowed_ns // 2 if self._complaint == _GROWING else allowed_ns):
            text = (
                f"is falling behind: its stamp {_seconds(self.newest_ns)} arrived at "
                f"{_seconds(self.newest_ns + self._lag_ns)}, {_seconds(growth_ns)} later than usual. "
                "Look for a growing queue or an overloaded host; in a simulation, publish and record /clock."
            )
            self._complain(_GROWING, text, allowed_ns)
        elif steady_ns < _SAME_CLOCK_NS and not self._is_a_delay(steady_ns) and not self._has_own_clock:
            text = (
                f"is {_seconds(steady_ns)} behind: its stamp {_seconds(self.newest_ns)} arrived at "
                f"{_seconds(self.newest_ns + self._lag_ns)}. If that is a delay, remove it. If its clock is off, "
                f"synchronise it, or list {self._topic or 'its topic'} under own_clocks."
            )
            self._complain(_OFFSET, text, allowed_ns)
        else:
            self._withdraw_complaint()
            if steady_ns > allowed_ns and self._is_a_delay(steady_ns):
                text = (
                    f"is always {_seconds(steady_ns)} old. What moves is padded for that, but the start of a "
                    "motion is seen this late. Shorten the delay, or synchronise the clocks."
                )
                self._notice("SCENE_SOURCE_LATE", text, self.fresh_ns)

    def _complain(self, code: str, text: str, allowed_ns: int) -> None:
        if code != self._complaint:
            self._withdraw_complaint()
        self._complaint = code
        until_ns = self.fresh_ns + 2 * max(allowed_ns, SECOND_NS)  # If it falls silent, age takes over.
        self._timebase.reports.distrust(code, self.name, f"{self.name} {text}", until_ns)

    def _withdraw_complaint(self) -> None:
        if self._complaint:
            self._timebase.reports.withdraw(self._complaint, self.name)
            self._complaint = ""

    def _notice(self, code: str, text: str, now_ns: int) -> None:
        if self.allowed_lag_ns is not None:
            self._timebase.reports.notice(code, self.name, f"The stamp of {self.name} {text}", now_ns)


def _seconds(nanoseconds: int) -> str:
    return f"{nanoseconds / SECOND_NS:.3f} s"
