"""PackML's 17 states in the standard codes, and one report of a module's state."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum

from cell_scene.model.cell import Signal


class State(IntEnum):
    """The PackML states, with their standard codes."""

    CLEARING = 1
    STOPPED = 2
    STARTING = 3
    IDLE = 4
    SUSPENDED = 5
    EXECUTE = 6
    STOPPING = 7
    ABORTING = 8
    ABORTED = 9
    HOLDING = 10
    HELD = 11
    UNHOLDING = 12
    SUSPENDING = 13
    UNSUSPENDING = 14
    RESETTING = 15
    COMPLETING = 16
    COMPLETE = 17


AT_REST = frozenset({State.COMPLETE, State.RESETTING, State.IDLE})
RUNNING = frozenset({State.STARTING, State.EXECUTE, State.COMPLETING, State.UNHOLDING, State.UNSUSPENDING})
PAUSED = frozenset({State.HOLDING, State.HELD, State.SUSPENDING, State.SUSPENDED})
"""Interrupted, and the run may resume."""
RESUMING = frozenset({State.UNHOLDING, State.UNSUSPENDING})
ABORTS = frozenset({State.ABORTING, State.ABORTED, State.CLEARING})
"""Air and power may be off."""
ENDED = ABORTS | {State.STOPPING, State.STOPPED}
"""Interrupted for good."""
KNOWN_CODES = frozenset(State)

NOT_REPORTED = 0
PRODUCTION_MODE = 1


@dataclass(frozen=True)
class Status:
    """One report about one module instance. Sources translate their own code tables first.

    Attributes:
        instance: The module's name in the cell file.
        state: A standard code. Anything else is an unknown state, which widens the range and is reported.
        capability: What runs or has just completed; empty if the source does not say.
        mode: 0 not reported, 1 production; in any other the joints have their whole travel.
        cycle: Rises by one with each run; 0 not reported. A larger step shows a missed run.
        signals: The values that this report carries. Others keep their last value while the source lives.
        why_unknown: With an unknown state, what the source really sent.
    """

    instance: str
    state: int
    capability: str = ""
    mode: int = NOT_REPORTED
    cycle: int = NOT_REPORTED
    signals: Mapping[str, Signal] = field(default_factory=dict)
    why_unknown: str = ""
