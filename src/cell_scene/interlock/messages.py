"""What gates and the arbiter tell each other. Each message holds its sender's whole state, so any may be lost.

A time is on its sender's steady clock, and comes back to it in ``answers_s``. So each side knows how old the other's
knowledge is, and no two clocks need agree.
"""

from dataclasses import dataclass, replace
from enum import StrEnum
from math import inf


class GateState(StrEnum):
    IDLE = "idle"
    WAITING = "waiting"
    RUNNING = "running"
    STOPPING = "stopping"
    LOOSE = "loose"
    """The robot may be moving on a path that we do not know."""


@dataclass(frozen=True)
class Claim:
    """From a gate: what its robot does, and the space that it wants or holds.

    session: Unique to one run of the gate. ``sequence`` rises with each claim of it.
    arbiter, answers_s: The session and the time of the newest decision that the gate has heard.
    state: A value of GateState.
    serial: Rises with each path.
    position: The robot's planned joints. While idle or waiting, it stands there.
    path: Rows of ``len(position)`` values, one after the other, joined by straight lines. Empty without a goal.
    progress: The row of the path that the robot has passed.
    remaining_s: How long the rest of the path is planned to take.
    note: The gate's last decision, in words.
    """

    robot: str
    session: int
    sequence: int
    sent_s: float
    arbiter: int
    answers_s: float
    state: str
    serial: int
    position: tuple[float, ...]
    path: tuple[float, ...] = ()
    progress: float = 0.0
    remaining_s: float = 0.0
    note: str = ""


@dataclass(frozen=True)
class Grant:
    """The path of this ``serial`` is reserved. That holds for one lease from the claim sent at ``answers_s``."""

    robot: str
    session: int
    serial: int
    answers_s: float


@dataclass(frozen=True)
class Wait:
    """``who`` and ``for_whom`` are robots or signals."""

    who: str
    for_whom: str
    why: str

    def __str__(self) -> str:
        return f"{self.who} waits for {self.for_whom}: {self.why}."


@dataclass(frozen=True)
class Decision:
    """From the arbiter: who may move now.

    epoch, version: Of the snapshot that it rests on. A gate needs one at least as new.
    yes: The signals that are true.
    moving: The instances that run a stroke or hold a reservation.
    lease_s: A gate that is silent for this long counts as dead, so no grant lasts longer.
    """

    session: int
    sent_s: float
    epoch: int
    version: int
    yes: tuple[str, ...] = ()
    moving: tuple[str, ...] = ()
    grants: tuple[Grant, ...] = ()
    waits: tuple[Wait, ...] = ()
    lease_s: float = inf

    def differs_from(self, other: "Decision | None") -> bool:
        """Whether it decides anything else. A newer time or version is no difference."""
        return other is None or self != replace(other, sent_s=self.sent_s, epoch=self.epoch, version=self.version)
