"""Makes PackML runs of the step numbers and valve signals of a PLC that stays in EXECUTE.

A command begins a run. Only evidence completes it: a step that the PLC reaches with proof in hand, or a done signal
that is seen to turn true. A run that gets neither stays open, until its timeout gives the joints their whole travel.
"""

from collections.abc import Collection, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from cell_scene.actuation.packml import ABORTS, ENDED, PAUSED, State
from cell_scene.model.cell import Instance
from cell_scene.model.plc import StrokeSigns


class Phase(NamedTuple):
    """A state of None is unknown, for the reason ``why``."""

    state: State | None
    capability: str = ""
    why: str = ""


class Sample(NamedTuple):
    """``valves`` and ``done`` hold the strokes whose signal is true."""

    unit_state: State
    step: int | None
    valves: frozenset[str]
    done: frozenset[str]


class StrokeReader:
    """``shares_done``: strokes whose done signal serves others too, and may still speak of the one before."""

    def __init__(
        self,
        instance: Instance,
        strokes: Mapping[str, StrokeSigns],
        sequence: Sequence[int],
        shares_done: Collection[str],
    ) -> None:
        self._strokes = strokes
        self._sequence = sequence
        self._shares_done = shares_done
        self._position = {step: position for position, step in enumerate(sequence)}
        self._joints = {name: instance.capabilities[name].targets.keys() for name in strokes}
        self.forget()

    def forget(self) -> None:
        self._last: Sample | None = None
        self._open: dict[str, bool] = {}  # In order of their start, each with whether its done signal was seen false.
        self._proven: set[str] = set()  # Completed, and nothing has moved their joints since.
        self._phase = Phase(State.IDLE)
        self._phases: list[Phase] = []

    def read(self, sample: Sample) -> list[Phase]:
        """The phases that the module went through since the last sample; at least the one that it is in."""
        commanded = self._commanded(sample.step, sample.valves)
        if why := self._why_unknown(sample, commanded):
            self.forget()
            return [Phase(None, why=why)]
        last = self._last
        self._last = sample
        self._phases = []
        if last is not None:
            self._follow_commands(last, sample, commanded)
        if _is_interrupted(sample):
            if sample.unit_state in ENDED:
                self._open.clear()
            if sample.unit_state in ABORTS:
                self._proven.clear()
            self._enter(Phase(sample.unit_state))
            return self._phases
        if last is None or _is_interrupted(last):
            self._join_late(sample, commanded)
        self._follow_evidence(sample, commanded)
        self._rest(last, sample)
        return self._phases or [self._phase]

    def _commanded(self, step: int | None, valves: Collection[str] = ()) -> list[str]:
        return [name for name, stroke in self._strokes.items() if name in valves or step in stroke.steps]

    def _why_unknown(self, sample: Sample, commanded: list[str]) -> str:
        if sample.step is not None and sample.step not in self._position:
            return f"step {sample.step} is not in the source's sequence"
        for a, b in combinations(commanded, 2):
            if self._joints[a] & self._joints[b]:
                return f"{a} and {b} are commanded at once"
        return ""

    def _follow_commands(self, last: Sample, sample: Sample, commanded: list[str]) -> None:
        before = self._commanded(last.step, last.valves)
        for now in (*(self._commanded(step, last.valves) for step in self._skipped(last.step, sample.step)), commanded):
            # A PLC often starts the next stroke in the very scan that brings the evidence for the last.
            if not _is_interrupted(sample) and not _is_interrupted(last):
                self._follow_evidence(sample, commanded)
            for name in now:
                if name not in before:
                    own_signal = name not in self._shares_done
                    self._begin(name, armed=own_signal and (name not in last.done or name in self._proven))
            before = now
        for name in commanded:
            if name in last.done - sample.done and name not in self._open and name not in self._shares_done:
                self._enter(Phase(None, why=f"the done signal of {name} dropped while it was still commanded"))
                self._begin(name, armed=True)

    def _skipped(self, start: int | None, end: int | None) -> list[int]:
        """The steps that may have run unseen. A jump back is read as a jump forward, round the cycle."""
        if start is None or end is None:
            return []
        first = self._position[start]
        count = len(self._sequence)
        return [self._sequence[(first + i) % count] for i in range(1, (self._position[end] - first) % count)]

    def _join_late(self, sample: Sample, commanded: list[str]) -> None:
        for name in (each for each in commanded if each not in self._open and each not in self._proven):
            if name not in sample.done or name in self._shares_done:
                self._begin(name, armed=False)

    def _follow_evidence(self, sample: Sample, commanded: list[str]) -> None:
        for name, armed in list(self._open.items()):
            speaks_of_it = name in commanded or name not in self._shares_done
            if sample.step in self._strokes[name].done_steps or (armed and speaks_of_it and name in sample.done):
                self._run(name)
                self._enter(Phase(State.COMPLETE, name))
                del self._open[name]
                self._proven.add(name)
            else:
                self._open[name] = speaks_of_it and (armed or name not in sample.done)

    def _rest(self, last: Sample | None, sample: Sample) -> None:
        resetting = sample.unit_state is State.RESETTING
        if self._open:
            self._run(next(reversed(self._open)))
        elif resetting and not self._phases and (last is None or last.unit_state is not State.RESETTING):
            self._enter(Phase(State.RESETTING))
        elif self._phase.state is not State.COMPLETE and not (resetting and self._phase.state is State.RESETTING):
            self._enter(Phase(State.IDLE))

    def _begin(self, name: str, *, armed: bool) -> None:
        """A stroke takes its joints from any other, whose evidence then proves nothing."""
        overtaken = {other for other in self._strokes if other == name or self._joints[other] & self._joints[name]}
        self._open = {other: was for other, was in self._open.items() if other not in overtaken} | {name: armed}
        self._proven -= overtaken
        self._run(name)

    def _run(self, name: str) -> None:
        """A module has one run at a time, so where strokes overlap, each change of run stops the one before."""
        if self._phase != Phase(State.EXECUTE, name):
            if self._phase.state is State.EXECUTE or self._phase.state in PAUSED:
                self._enter(Phase(State.STOPPED))
            self._enter(Phase(State.STARTING, name))
            self._enter(Phase(State.EXECUTE, name))

    def _enter(self, phase: Phase) -> None:
        self._phase = phase
        self._phases.append(phase)


def _is_interrupted(sample: Sample) -> bool:
    return sample.unit_state in PAUSED or sample.unit_state in ENDED
