"""The plant's side of the interlock: a trajectory controller behind each gate, and the PLC's word of permits."""

from collections.abc import Iterable
from itertools import accumulate, count, pairwise

import numpy as np

from plant.motions import ArmMotion, ticks_for
from plant.physics import TICK_S, Physics
from plant.program import Move

_WORD_LASTS_S = 0.5
_goal_ids = count()


class GatedTravel(ArmMotion):
    """Sends a move to its gate, and runs it once that forwards it. What is left of an aborted move is sent again."""

    def __init__(self, step: Move, physics: Physics, product) -> None:
        super().__init__(step, physics)
        self._product = product
        self._goal_id = None
        self._is_running = False
        self._why = "waiting at its gate"

    def objection(self) -> str:
        robot = self.step.actor
        for order, goal_id, reason in self._product.take_orders(robot):
            if goal_id != self._goal_id:
                continue
            if order == "Forward":
                self._is_running = True
            elif order == "Stop":
                self._is_running = False
                self._ticks_gone = 0
                self._product.finished(robot, goal_id)
            elif order == "Abort":
                self._why = f"aborted: {reason}"
                self._goal_id = None
        if self._goal_id is None:
            self._submit()
        return "" if self._is_running else f"{self._why} {self._product.waits_of(robot)}"

    def next_targets(self) -> dict[str, np.ndarray]:
        targets = super().next_targets()
        if self.done:
            self._product.finished(self.step.actor, self._goal_id, after_s=TICK_S)
        return targets

    def _submit(self) -> None:
        """With no velocity at any waypoint, the controller's cubics are the straight lines that the arm runs."""
        self._goal_id = next(_goal_ids)
        legs_s = [ticks_for(*leg) * TICK_S for leg in pairwise([self._here(), *self._goals])]
        self._product.submit(self.step.actor, self._goal_id, self._joints, self._goals, list(accumulate(legs_s)))


class PermitWord:
    """The PLC's program. The word's low half has a bit for each of ``signals``, and its high half a counter."""

    def __init__(self, signals: Iterable[str], product) -> None:
        self.running: set[str] = set()
        self._bits = {signal: 1 << index for index, signal in enumerate(signals)}
        self._product = product
        self._allowed = 0
        self._used = 0
        self._echo = 0
        self._accepted_s = -np.inf

    def objection_to_stroke(self, module: str, capability: str) -> str:
        signal = f"{module}.{capability}"
        return "" if self._allowed & self._bits[signal] else f"without its permit. {self._product.waits_of(signal)}"

    def scan(self, time_s: float, *, is_connected: bool) -> None:
        running = sum(self._bits[signal] for signal in self.running)
        self._used |= running
        is_alive = time_s - self._accepted_s < _WORD_LASTS_S
        if not is_alive:
            self._allowed = 0
        if not is_connected:
            return
        word = self._product.exchange(self._echo)
        if word >> 16 == ((self._echo >> 16) + 1) % 2**16:
            self._allowed = word & 0xFFFF if is_alive else 0
            self._echo = word & 0xFFFF0000 | self._used
            self._used = running
            self._accepted_s = time_s
