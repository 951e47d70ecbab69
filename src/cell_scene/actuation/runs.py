"""Reads one module's PackML reports as what happened: a run began, finished or was cut short, or we lost track.

A polled controller skips states, so no transition is illegal. Each skip is read in the way that covers the most.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto

from cell_scene.actuation.counter import CycleCounter
from cell_scene.actuation.packml import (
    ABORTS,
    AT_REST,
    ENDED,
    KNOWN_CODES,
    NOT_REPORTED,
    PAUSED,
    PRODUCTION_MODE,
    RESUMING,
    RUNNING,
    State,
    Status,
)
from cell_scene.errors import did_you_mean
from cell_scene.model.cell import Capability, Instance
from cell_scene.timing import NEVER, to_ns


class Happened(Enum):
    BEGAN = auto()  # Or was resumed.
    FINISHED = auto()
    MAY_HAVE_RUN = auto()  # Its stroke is covered, and nothing narrows.
    FOUND_COMPLETE = auto()  # First heard in COMPLETE: it ran at some time, but we did not see it end.
    INTERRUPTED = auto()
    LOST_TRACK = auto()


@dataclass(frozen=True)
class Event:
    """``why`` is given for INTERRUPTED and LOST_TRACK. ``fault`` is a code, where the cause deserves a notice.

    in_order: The interruption is a hold, suspension or stop. The drives stay on, so it concerns only this run.
    """

    happened: Happened
    capability: Capability | None = None
    why: str = ""
    fault: str = ""
    in_order: bool = False


@dataclass
class _Run:
    capability: Capability | None  # Latched at the start; None if we cannot name it.
    began_ns: int
    deadline_ns: int
    cycle: int
    rivals: tuple[Capability, ...] = ()  # Other names seen meanwhile: a hidden second run, or the next one preloaded.
    renamed_ns: int = NEVER  # When the last of those came.
    unmet: set[str] = field(default_factory=set)  # Whose postconditions were seen false since its start or last hold.


class PackMLMachine:
    """``is_met`` tells whether a capability's postconditions all read true, or one false; else it gives None.

    state: As last reported.
    phase: The same, but a hold or suspension between two runs leaves it as it was.
    """

    def __init__(self, instance: Instance, is_met: Callable[[Capability], bool | None]) -> None:
        self._instance = instance
        self._is_met = is_met
        self.state: State | None = None
        self.phase: State | None = None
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
        return self.phase in RUNNING and not self._timed_out

    @property
    def deadline_ns(self) -> int:
        return self._run.deadline_ns if self._run and self.is_moving else NEVER

    def lose_track(self, why: str, fault: str = "") -> list[Event]:
        self.state = self.phase = self._run = None
        self._timed_out = False
        self._counter.forget()
        return [Event(Happened.LOST_TRACK, why=why, fault=fault)]

    def advance(self, now_ns: int) -> list[Event]:
        if now_ns <= self.deadline_ns:
            return []
        capability = self.running
        self._timed_out = True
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
        if not self._waits_between_runs(state, status):
            events += self._enter(state, status, now_ns)
            self.phase = state
        self._counter.follow(status.cycle, self.phase or state)
        self.state = state
        if self._run is not None:
            capabilities = self._instance.capabilities.values()
            self._run.unmet.update(capability.name for capability in capabilities if self._is_met(capability) is False)
        return events

    def _count(self, status: Status, state: State) -> list[Event]:
        missed = self._counter.missed_runs(status.cycle, state, starts_a_run=self._starts_a_run(state, status))
        if missed == 0:
            return []
        if missed == 1 and state is self.phase is State.COMPLETE:
            self.phase = State.IDLE  # One whole run lay between two polls, and this report names it.
            return self._reset()
        why = f"the cycle counter went from {self._counter.value} to {status.cycle}, so a run was missed"
        return self.lose_track(why, "SCENE_PACKML_RUN_MISSED")

    def _names_a_new_run(self, status: Status) -> bool:
        """The name of the last run may linger. Any other may be of a run that began since the last poll."""
        return self.phase in AT_REST and status.capability not in ("", self._completed_name)

    def _waits_between_runs(self, state: State, status: Status) -> bool:
        in_a_hold = state in PAUSED or (state in RESUMING and self.phase in AT_REST)
        return in_a_hold and self._run is None and not self._names_a_new_run(status)

    def _starts_a_run(self, state: State, status: Status) -> bool:
        if state in PAUSED or state in ENDED:
            return self._names_a_new_run(status)
        if state is State.COMPLETE:
            return self._run is None and self.phase not in (None, State.COMPLETE)
        went_back = (state is State.STARTING and self.phase is not state) or (
            state is State.EXECUTE and self.phase is State.COMPLETING
        )
        return state in RUNNING and (went_back or (self._run is None and not self._waits_between_runs(state, status)))

    def _enter(self, state: State, status: Status, now_ns: int) -> list[Event]:
        is_halted = state in PAUSED or state in ENDED
        events = []
        if self._starts_a_run(state, status):
            events += self._leave_unseen(now_ns)
            events += self._begin(status, now_ns, Happened.MAY_HAVE_RUN if is_halted else Happened.BEGAN)
        elif state in RUNNING and self.phase in PAUSED:
            events += self._resume(now_ns)
        if state in RUNNING:
            assert self._run is not None
            return events + self._notice_rival(self._run, status, now_ns)
        if state is State.COMPLETE:
            return events + self._complete(status, now_ns)
        if state is self.phase:
            return events
        return events + (self._interrupt(state) if is_halted else self._leave_unseen(now_ns))

    def _interrupt(self, state: State) -> list[Event]:
        run = self._run
        why = state.name.lower()
        if state in ENDED:
            self._run = None
        elif run and self.phase not in PAUSED:
            run.unmet.clear()
        if state in ABORTS:
            return [Event(Happened.INTERRUPTED, run.capability if run else None, why)]
        capabilities = (run.capability, *run.rivals) if run else ()
        return [
            Event(Happened.INTERRUPTED, capability, why, in_order=capability is not None) for capability in capabilities
        ]

    def _leave_unseen(self, now_ns: int) -> list[Event]:
        """On the way to IDLE or to a new run: the old run may have been aborted, and a reset may have moved things."""
        events = []
        if run := self._run:
            self._run = None
            done = None if self._timed_out else self._shown_done(run, now_ns)
            if done is None or run.rivals:
                events.append(Event(Happened.INTERRUPTED, run.capability, "a run ended without COMPLETE"))
            if done is not None:
                self._completed_name = done.name
                events.append(Event(Happened.FINISHED, done))
        return events + ([] if self.phase is State.IDLE else self._reset())

    def _shown_done(self, run: _Run, now_ns: int) -> Capability | None:
        """The run's last name, if its postconditions show that it got to its end.

        One such as `clamped == false` also holds in mid-stroke. So the run must have had time, and after a hold or a
        change of name they must have been seen to turn true. Or else the first name must be ruled out.
        """
        capability = run.rivals[-1] if run.rivals else run.capability
        if run.capability is None or capability is None or not self._is_met(capability):
            return None
        had_time = now_ns - run.began_ns >= _half_time_ns(capability)
        ran_straight = self.phase not in PAUSED and (not run.rivals or self._hid_a_second_run(run, now_ns))
        return capability if had_time and (ran_straight or capability.name in run.unmet) else None

    def _hid_a_second_run(self, run: _Run, now_ns: int) -> bool:
        """Its new name was not just preloaded: it has lasted too long for the first, whose postconditions are false."""
        first = run.capability
        if first is None or first.nominal_duration_s is None or self._is_met(first) is not False or len(run.rivals) > 1:
            return False
        second_began_ns = max(run.renamed_ns, run.began_ns + to_ns(first.nominal_duration_s))
        return now_ns - second_began_ns >= _half_time_ns(run.rivals[0])

    def _reset(self) -> list[Event]:
        name = self._instance.reset_runs
        return [Event(Happened.MAY_HAVE_RUN, self._instance.capabilities[name])] if name else []

    def _begin(self, status: Status, now_ns: int, happened: Happened) -> list[Event]:
        capability = self._instance.capabilities.get(status.capability)
        self._run = _Run(capability, now_ns, _deadline(capability, now_ns), status.cycle)
        self._timed_out = False
        self._counter.run_began()
        return [Event(happened, capability)] if capability else [self._unnamed(status.capability)]

    def _unnamed(self, name: str) -> Event:
        why = (
            f"it runs {name!r}, which is none of its capabilities" if name else "it runs a capability without naming it"
        )
        why += "." + did_you_mean(name, self._instance.capabilities)
        return Event(Happened.LOST_TRACK, why=why.removesuffix("."), fault="SCENE_PACKML_CAPABILITY_UNKNOWN")

    def _resume(self, now_ns: int) -> list[Event]:
        run = self._run
        assert run is not None
        run.deadline_ns = _deadline(run.capability, now_ns)
        self._timed_out = False
        return [Event(Happened.BEGAN, run.capability)] if run.capability else []

    def _notice_rival(self, run: _Run, status: Status, now_ns: int) -> list[Event]:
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
        run.renamed_ns = now_ns
        return [*self._reset(), Event(Happened.MAY_HAVE_RUN, rival)]

    def _complete(self, status: Status, now_ns: int) -> list[Event]:
        run = self._run
        self._run = None
        name_before = self._completed_name
        self._completed_name = status.capability or name_before
        named = self._instance.capabilities.get(status.capability)
        if run is None:
            if self.phase is None:
                return [Event(Happened.FOUND_COMPLETE, named)] if named else []
            if status.capability in ("", name_before) or _same_count(status.cycle, self._counter.value):
                return []
            return [*self._reset(), Event(Happened.MAY_HAVE_RUN, named) if named else self._unnamed(status.capability)]
        events = self._notice_rival(run, status, now_ns)
        if run.capability is None:
            return events
        self._completed_name = status.capability or run.capability.name
        maybe_two_runs = run.rivals and not _same_count(status.cycle, run.cycle)
        if not maybe_two_runs and self.phase not in PAUSED:  # PackML 2022 lets a held run be completed where it stands.
            return [Event(Happened.FINISHED, run.capability)]
        done = self._shown_done(run, now_ns)
        if done is not run.capability:
            events.append(Event(Happened.MAY_HAVE_RUN, run.capability))
        return [*events, Event(Happened.FINISHED, done)] if done else events


def _deadline(capability: Capability | None, now_ns: int) -> int:
    return NEVER if capability is None else now_ns + to_ns(capability.timeout_s)


def _half_time_ns(capability: Capability) -> int:
    return to_ns((capability.nominal_duration_s or 0.0) / 2)


def _same_count(cycle: int, earlier: int) -> bool:
    return cycle != NOT_REPORTED and cycle == earlier
