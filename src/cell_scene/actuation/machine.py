"""Reads one module's PackML reports as what happened: a run began, finished or was cut short, or we lost track.

A polled controller skips states, so no transition is illegal. Each skip is read in the way that covers the most.
"""

from dataclasses import dataclass
from enum import Enum, auto

from cell_scene.actuation.counter import CycleCounter
from cell_scene.actuation.packml import (
    ENDED,
    KNOWN_CODES,
    NOT_REPORTED,
    PAUSED,
    PRODUCTION_MODE,
    RUNNING,
    State,
    Status,
)
from cell_scene.cell.model import Capability, Instance
from cell_scene.errors import did_you_mean
from cell_scene.timing import NEVER, to_ns


class Happened(Enum):
    BEGAN = auto()
    FINISHED = auto()
    MAY_HAVE_RUN = auto()  # Its stroke is covered, and nothing narrows.
    FOUND_COMPLETE = auto()  # First heard in COMPLETE: it ran at some time, but we did not see it end.
    INTERRUPTED = auto()
    LOST_TRACK = auto()


@dataclass(frozen=True)
class Event:
    """``why`` is given for INTERRUPTED and LOST_TRACK. ``fault`` is a code, where the cause deserves a notice."""

    happened: Happened
    capability: Capability | None = None
    why: str = ""
    fault: str = ""


@dataclass
class _Run:
    capability: Capability | None  # Latched at the start; None if we cannot name it.
    deadline_ns: int
    cycle: int
    rivals: tuple[Capability, ...] = ()  # Other names seen meanwhile: a hidden second run, or the next one preloaded.


class PackMLMachine:
    def __init__(self, instance: Instance) -> None:
        self._instance = instance
        self.state: State | None = None
        self.in_production = True
        self._run: _Run | None = None
        self._timed_out = False
        self._completed_name = ""
        self._counter = CycleCounter()

    @property
    def running(self) -> Capability | None:
        """The capability whose stroke is under way."""
        return self._run.capability if self._run and self.is_moving else None

    @property
    def is_moving(self) -> bool:
        return self.state in RUNNING and not self._timed_out

    @property
    def deadline_ns(self) -> int:
        return self._run.deadline_ns if self._run and self.is_moving else NEVER

    def lose_track(self, why: str, fault: str = "") -> list[Event]:
        self.state = self._run = None
        self._timed_out = False
        self._counter.forget()
        return [Event(Happened.LOST_TRACK, why=why, fault=fault)]

    def advance(self, now_ns: int) -> list[Event]:
        if now_ns <= self.deadline_ns:
            return []
        capability, self._timed_out = self.running, True
        return [Event(Happened.INTERRUPTED, capability, "the run is past its timeout_s", "SCENE_STROKE_TIMEOUT")]

    def hear(self, status: Status, now_ns: int) -> list[Event]:
        if status.mode != NOT_REPORTED:
            self.in_production = status.mode == PRODUCTION_MODE
        if status.state not in KNOWN_CODES:
            why = status.why_unknown or f"state code {status.state} is unknown"
            return self.lose_track(why, "SCENE_PACKML_STATE_UNKNOWN")
        if not self.in_production:
            return self.lose_track("the mode is not production")
        state = State(status.state)
        events = self._count(status, state)
        events += self._enter(state, status, now_ns)
        self._counter.follow(status.cycle, state)
        self.state = state
        return events

    def _count(self, status: Status, state: State) -> list[Event]:
        missed = self._counter.missed_runs(status.cycle, state, starts_a_run=self._starts_a_run(state))
        if missed == 0:
            return []
        if missed == 1 and state is self.state is State.COMPLETE:
            self.state = State.IDLE  # One whole run lay between two polls, and this report names it.
            return self._reset()
        why = f"the cycle counter went from {self._counter.value} to {status.cycle}, so a run was missed"
        return self.lose_track(why, "SCENE_PACKML_RUN_MISSED")

    def _starts_a_run(self, state: State) -> bool:
        if state is State.COMPLETE:
            return self._run is None and self.state not in (None, State.COMPLETE)
        went_back = (state is State.STARTING and self.state is not state) or (
            state is State.EXECUTE and self.state is State.COMPLETING
        )
        return state in RUNNING and (self._run is None or went_back)

    def _enter(self, state: State, status: Status, now_ns: int) -> list[Event]:
        if state in PAUSED or state in ENDED:
            return [] if state is self.state else self._interrupt(state)
        events = []
        if self._starts_a_run(state):
            events += self._leave_unseen() + self._begin(status, now_ns)
        if state in RUNNING:
            return events + self._go_on(status, now_ns)
        if state is State.COMPLETE:
            return events + self._complete(status)
        return self._leave_unseen() if state is not self.state else []

    def _interrupt(self, state: State) -> list[Event]:
        if state in PAUSED and self._run is None and self.state not in PAUSED:
            return [Event(Happened.LOST_TRACK, why=f"{state.name.lower()}, in a run that was not seen to start")]
        capability = self._run.capability if self._run else None
        if state in ENDED:
            self._run = None
        return [Event(Happened.INTERRUPTED, capability, state.name.lower())]

    def _leave_unseen(self) -> list[Event]:
        """On the way to IDLE or to a new run: the old run may have been aborted, and a reset may have moved things."""
        run, self._run = self._run, None
        cut_short = [Event(Happened.INTERRUPTED, run.capability, "a run ended without COMPLETE")] if run else []
        return cut_short + ([] if self.state is State.IDLE else self._reset())

    def _reset(self) -> list[Event]:
        name = self._instance.reset_runs
        return [Event(Happened.MAY_HAVE_RUN, self._instance.capabilities[name])] if name else []

    def _begin(self, status: Status, now_ns: int) -> list[Event]:
        capability = self._instance.capabilities.get(status.capability)
        self._run = _Run(capability, _deadline(capability, now_ns), status.cycle)
        self._timed_out = False
        self._counter.run_began()
        return [Event(Happened.BEGAN, capability)] if capability else [self._unnamed(status.capability)]

    def _unnamed(self, name: str) -> Event:
        why = (
            f"it runs {name!r}, which is none of its capabilities" if name else "it runs a capability without naming it"
        )
        why += "." + did_you_mean(name, self._instance.capabilities)
        return Event(Happened.LOST_TRACK, why=why.removesuffix("."), fault="SCENE_PACKML_CAPABILITY_UNKNOWN")

    def _go_on(self, status: Status, now_ns: int) -> list[Event]:
        assert self._run is not None
        if self.state in PAUSED:
            self._run.deadline_ns, self._timed_out = _deadline(self._run.capability, now_ns), False
        return self._notice_rival(self._run, status)

    def _notice_rival(self, run: _Run, status: Status) -> list[Event]:
        """The name stays latched, and a new name is covered as well."""
        if run.capability is None or status.capability in ("", run.capability.name):
            return []
        rival = self._instance.capabilities.get(status.capability)
        if rival is None:
            run.capability = None
            return [self._unnamed(status.capability)]
        if rival in run.rivals:
            return []
        run.rivals += (rival,)
        return [*self._reset(), Event(Happened.MAY_HAVE_RUN, rival)]

    def _complete(self, status: Status) -> list[Event]:
        run, self._run = self._run, None
        name_before, self._completed_name = self._completed_name, status.capability or self._completed_name
        named = self._instance.capabilities.get(status.capability)
        if run is None:
            if self.state is None:
                return [Event(Happened.FOUND_COMPLETE, named)] if named else []
            if status.capability in ("", name_before) or _same_count(status.cycle, self._counter.value):
                return []
            return [*self._reset(), Event(Happened.MAY_HAVE_RUN, named) if named else self._unnamed(status.capability)]
        events = self._notice_rival(run, status)
        if run.capability is None:
            return events
        self._completed_name = status.capability or run.capability.name
        maybe_two_runs = run.rivals and not _same_count(status.cycle, run.cycle)
        if maybe_two_runs or self.state in PAUSED:  # PackML 2022 lets a held run be completed where it stands.
            return [*events, Event(Happened.MAY_HAVE_RUN, run.capability)]
        return [Event(Happened.FINISHED, run.capability)]


def _deadline(capability: Capability | None, now_ns: int) -> int:
    return NEVER if capability is None else now_ns + to_ns(capability.timeout_s)


def _same_count(cycle: int, earlier: int) -> bool:
    return cycle != NOT_REPORTED and cycle == earlier
