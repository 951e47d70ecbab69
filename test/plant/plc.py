"""A PLC's PackML state for each module, and what of it reaches the network."""

from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from plant import messages
from plant.conditions import Conditions
from plant.layouts import Layout
from plant.messages import Network
from plant.program import Stroke

POLL_S = 0.1
WATCHDOG_S = 0.5
"""As the cell files state it."""
_SCAN_S = 0.01


class State(IntEnum):
    STOPPED = 2
    STARTING = 3
    IDLE = 4
    EXECUTE = 6
    STOPPING = 7
    HOLDING = 10
    HELD = 11
    UNHOLDING = 12
    RESETTING = 15
    COMPLETE = 17


@dataclass
class _Unit:
    """``coming`` has the states that it will enter by itself, with their times."""

    signals: dict[str, bool]
    state: State = State.IDLE
    capability: str = ""
    runs: int = 0
    runs_reported: int = 0
    reported_s: float = 0.0
    coming: list[tuple[float, State]] = field(default_factory=list)


class Plc:
    """While ``hung``, the machines run on and nothing is reported."""

    def __init__(self, layout: Layout, conditions: Conditions, network: Network, rng: np.random.Generator) -> None:
        self.hung = False
        self._units = {stroke.actor: _Unit(dict(stroke.signals)) for stroke in layout.homing}
        self._counts_cycles = layout.counts_cycles
        self._polled = conditions.polled
        self._network = network
        self._rng = rng
        self._next_poll_s = rng.uniform(0, POLL_S)

    def is_idle(self, module: str) -> bool:
        return self._units[module].state is State.IDLE

    def may_be_unheard(self, time_s: float) -> list[str]:
        """The modules that have started a stroke since their last report, or hang and are within their watchdog."""
        return [
            module
            for module, unit in self._units.items()
            if (self.hung or unit.runs != unit.runs_reported) and time_s <= unit.reported_s + WATCHDOG_S
        ]

    def start(self, stroke: Stroke, time_s: float) -> None:
        unit = self._units[stroke.actor]
        unit.capability = stroke.capability
        unit.runs += 1
        # A switch opens as soon as its axis leaves it.
        unit.signals |= dict.fromkeys(stroke.signals, False)
        self.enter(stroke.actor, time_s, (State.STARTING, _SCAN_S), then=State.EXECUTE)

    def complete(self, stroke: Stroke, signals: dict[str, bool], time_s: float, *, linger: bool = False) -> None:
        """With ``linger``, COMPLETE lasts long enough for a poll to see it."""
        self._units[stroke.actor].signals |= signals
        dwell_s = self._rng.uniform(0.02, 0.15) if self._polled else 0.02
        if linger:
            dwell_s = 1.5 * POLL_S
        self.enter(stroke.actor, time_s, (State.COMPLETE, dwell_s), (State.RESETTING, _SCAN_S), then=State.IDLE)

    def enter(self, module: str, time_s: float, *passing: tuple[State, float], then: State) -> None:
        """Goes through states, each for its seconds, and stays in the last."""
        unit = self._units[module]
        unit.coming = []
        for state, seconds in (*passing, (then, 0.0)):
            unit.coming.append((time_s, state))
            time_s += seconds
        self._catch_up(module, unit.coming[0][0])

    def run_until(self, time_s: float) -> None:
        while self._next_poll_s <= time_s:
            for module in self._units:
                self._catch_up(module, self._next_poll_s)
                self._report(module, self._next_poll_s)
            self._next_poll_s += POLL_S
        for module in self._units:
            self._catch_up(module, time_s)

    def _catch_up(self, module: str, time_s: float) -> None:
        unit = self._units[module]
        while unit.coming and unit.coming[0][0] <= time_s:
            entered_s, unit.state = unit.coming.pop(0)
            if unit.state is State.IDLE:
                unit.capability = ""
            if not self._polled:
                self._report(module, entered_s)

    def _report(self, module: str, time_s: float) -> None:
        if self.hung:
            return
        unit = self._units[module]
        unit.runs_reported = unit.runs
        unit.reported_s = time_s
        cycle = 1 + unit.runs if self._counts_cycles else 0
        raw = messages.status(time_s, module, unit.state, unit.capability, cycle, unit.signals)
        self._network.send(time_s, "packml", raw)
