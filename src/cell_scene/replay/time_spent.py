"""Where a recording's time went: how long the scene was untrusted and each robot stood, and for what cause."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cell_scene.actuation.packml import AT_REST, RUNNING, State
from cell_scene.geometry.poses import Floats, Nanoseconds
from cell_scene.scene.snapshot import CellSnapshot, Reason
from cell_scene.timing import SECOND_NS

STILL = 1e-3
"""A joint that moves less than this, in radians or metres, stands. It is above the noise of an encoder."""

NO_CAUSE = "nothing that the bag shows"
_OTHER_CAUSES = "other causes"
_MOST_CAUSES = 100
_LOOK_NS = SECOND_NS // 10  # A robot stands between two samples if it does over this time before, or after.
_BATCH = 4096
_WORKING = AT_REST | RUNNING


@dataclass(frozen=True)
class Share:
    """A cause, in words, and the ``seconds`` for which it held."""

    cause: str
    seconds: float


@dataclass(frozen=True)
class RobotTime:
    """A robot's time. That without joint states counts as neither moving nor waiting.

    Attributes:
        moving_s: Seconds in which a joint moved.
        waiting_s: Seconds in which it stood.
        waiting_by: Those, shared out by what went on meanwhile, the largest first.
    """

    moving_s: float
    waiting_s: float
    waiting_by: tuple[Share, ...]


@dataclass(frozen=True)
class TimeSpent:
    """Where the time went.

    Attributes:
        total_s: Seconds from the start time to the end.
        untrusted_s: Seconds in which the scene was untrusted.
        untrusted_by: How long each reason stood, the largest first. Reasons may overlap.
        robots: For each planned robot whose joint states the bag has.
    """

    total_s: float
    untrusted_s: float
    untrusted_by: tuple[Share, ...]
    robots: Mapping[str, RobotTime]


class TimeSheet:
    """Call ``follow`` with each new snapshot, and ``add_motion`` with all joint states, each in the order of time."""

    def __init__(self, robots: Iterable[str]) -> None:
        self._robots = {robot: _Standstills() for robot in robots}
        self._snapshot: CellSnapshot | None = None
        self._waits: Sequence[tuple[str, str]] = ()
        self._since_ns = 0
        self._total_ns = 0
        self._untrusted_ns = 0
        self._untrusted_by: Counter[str] = Counter()

    def follow(self, time_ns: int, snapshot: CellSnapshot) -> None:
        before = self._snapshot
        if before is not None and before.reasons == snapshot.reasons and before.modules == snapshot.modules:
            return
        self._book(time_ns)
        self._snapshot = snapshot
        self._note_causes(time_ns)

    def note_waits(self, time_ns: int, waits: Sequence[tuple[str, str]]) -> None:
        """Whom the interlock holds back from now on, each with the one that it waits for."""
        self._waits = waits
        self._note_causes(time_ns)

    def add_motion(self, robot: str, times_ns: Nanoseconds, positions: Floats) -> None:
        self._robots[robot].add(times_ns, positions)

    def interrupt(self, robot: str) -> None:
        """It is not known what the robot does until its next sample."""
        self._robots[robot].interrupt()

    def finish(self, end_ns: int) -> TimeSpent:
        self._book(end_ns)
        robots = {}
        for name, robot in self._robots.items():
            robot.interrupt()
            if robot.moving_ns or robot.waiting_by:
                waiting_s = _seconds(robot.waiting_by.total())
                robots[name] = RobotTime(_seconds(robot.moving_ns), waiting_s, _shares(robot.waiting_by))
        return TimeSpent(_seconds(self._total_ns), _seconds(self._untrusted_ns), _shares(self._untrusted_by), robots)

    def _note_causes(self, time_ns: int) -> None:
        cause = NO_CAUSE if self._snapshot is None else _why_stand(self._snapshot)
        for name, robot in self._robots.items():
            others = " and ".join(for_whom for who, for_whom in self._waits if who == name)
            robot.note_cause(time_ns, f"the interlock holds it back for {others}" if others else cause)

    def _book(self, time_ns: int) -> None:
        elapsed_ns = max(time_ns - self._since_ns, 0)  # A restarted provider's clock may begin anew.
        self._since_ns = time_ns
        if self._snapshot is None:
            return
        self._total_ns += elapsed_ns
        if self._snapshot.reasons:
            self._untrusted_ns += elapsed_ns
        for reason in self._snapshot.reasons:
            _add(self._untrusted_by, _in_words(reason), elapsed_ns)


class _Standstills:
    """One robot's samples wait here until there are enough of them to be worth numpy's while."""

    def __init__(self) -> None:
        self.moving_ns = 0
        self.waiting_by: Counter[str] = Counter()
        self._causes: list[tuple[int, str]] = []
        self._times_ns: list[Nanoseconds] = []
        self._positions: list[Floats] = []
        self._count = 0

    def note_cause(self, time_ns: int, cause: str) -> None:
        if not self._causes or self._causes[-1][1] != cause:
            self._causes.append((time_ns, cause))
        if len(self._causes) > _BATCH:
            self._book()
            del self._causes[:-1]

    def add(self, times_ns: Nanoseconds, positions: Floats) -> None:
        self._times_ns.append(times_ns)
        self._positions.append(positions)
        self._count += len(times_ns)
        if self._count > _BATCH:
            self._book()

    def interrupt(self) -> None:
        self._book()
        self._times_ns = []
        self._positions = []

    def _book(self) -> None:
        if not self._times_ns:
            return
        times_ns = np.concatenate(self._times_ns)
        positions = np.concatenate(self._positions)
        self._times_ns = [times_ns[-1:]]
        self._positions = [positions[-1:]]
        self._count = 0
        stood_ns = np.cumsum([0, *np.diff(times_ns) * _stands(times_ns, positions)])
        self.moving_ns += int(times_ns[-1] - times_ns[0] - stood_ns[-1])
        causes = self._causes or [(0, NO_CAUSE)]
        changes_ns = np.array([time_ns for time_ns, _ in causes[1:]], dtype=np.int64)
        stood_by_then_ns = np.interp(changes_ns - times_ns[0], times_ns - times_ns[0], stood_ns)
        for (_, cause), share_ns in zip(causes, np.diff([0, *stood_by_then_ns, stood_ns[-1]]), strict=True):
            _add(self.waiting_by, cause, round(share_ns))
        del self._causes[: np.count_nonzero(changes_ns <= times_ns[-1])]


def _stands(times_ns: Nanoseconds, positions: Floats) -> np.ndarray:
    """For each step between two samples. One step alone is too short to tell a slow move from noise."""
    starts = np.arange(len(times_ns) - 1)
    later = np.maximum(np.searchsorted(times_ns, times_ns[:-1] + _LOOK_NS), starts + 1)
    earlier = np.minimum(np.searchsorted(times_ns, times_ns[1:] - _LOOK_NS, side="right") - 1, starts)
    ahead = np.abs(positions.take(later, axis=0, mode="clip") - positions[:-1]).max(axis=1) <= STILL
    behind = np.abs(positions.take(earlier, axis=0, mode="clip") - positions[1:]).max(axis=1) <= STILL
    step = np.abs(np.diff(positions, axis=0)).max(axis=1) <= STILL
    stands: np.ndarray = step & (ahead | behind)
    return stands


def _why_stand(snapshot: CellSnapshot) -> str:
    """What a robot that stands may be waiting for: trust, then a module that is halted, then those that run."""
    if snapshot.reasons:
        return f"the scene is untrusted: {_in_words(snapshot.reasons[0])}"
    known = {name: module for name, module in snapshot.modules.items() if module.state in State}
    halted = [f"{name} is {State(each.state).name}" for name, each in known.items() if each.state not in _WORKING]
    running = [f"{name} runs {each.running}" for name, each in known.items() if each.running and each.state in RUNNING]
    return " and ".join(halted or running) or NO_CAUSE


def _in_words(reason: Reason) -> str:
    return f"{reason.code} of {reason.subject}" if reason.subject else reason.code


def _add(totals_ns: Counter[str], cause: str, elapsed_ns: int) -> None:
    if elapsed_ns > 0:
        is_listed = cause in totals_ns or len(totals_ns) < _MOST_CAUSES
        totals_ns[cause if is_listed else _OTHER_CAUSES] += elapsed_ns


def _shares(totals_ns: Counter[str]) -> tuple[Share, ...]:
    return tuple(Share(cause, _seconds(total_ns)) for cause, total_ns in totals_ns.most_common())


def _seconds(nanoseconds: int) -> float:
    return round(nanoseconds / SECOND_NS, 6)
