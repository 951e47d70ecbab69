"""A step under way: it asks for leave, and gives its joints' positions tick by tick."""

from math import ceil

import numpy as np

from plant.machines import ARM_JOINTS, posture
from plant.physics import SUBSTEPS, TICK_S, Physics
from plant.program import Move, Stroke

_ARM_SPEED_RAD_S = 1.9
_LEAST_TICKS = 3
_BRAKING_S = 0.25
_SUBSTEP_SHARES = np.arange(1, SUBSTEPS + 1) / SUBSTEPS


def _eased(joints: list[str], start: np.ndarray, end: np.ndarray, shares: np.ndarray) -> dict[str, np.ndarray]:
    """The cubic from rest to rest, at these shares of its time."""
    shares = np.minimum(shares, 1.0)
    along = shares**2 * (3 - 2 * shares)
    return dict(zip(joints, start[:, None] + np.outer(end - start, along), strict=True))


def ticks_for(start: np.ndarray, end: np.ndarray) -> int:
    """How long an arm takes from one posture to another. A cubic's peak speed is 1.5 times its mean."""
    return max(ceil(1.5 * np.abs(end - start).max() / _ARM_SPEED_RAD_S / TICK_S), _LEAST_TICKS)


class ArmMotion:
    """An arm's move, from rest to rest between each two of its points. When it is halted, it stops dead."""

    def __init__(self, step: Move, physics: Physics) -> None:
        self.step = step
        self._physics = physics
        self._joints = [f"{step.actor}__{joint}" for joint in ARM_JOINTS]
        self._goals = [posture(point, physics.layout.arms[step.actor].base_x_m) for point in step.points]
        self._ticks_gone = 0

    @property
    def done(self) -> bool:
        return not self._goals

    def next_targets(self) -> dict[str, np.ndarray]:
        if not self._ticks_gone:
            self._start = self._here()
            self._ticks = ticks_for(self._start, self._goals[0])
        targets = _eased(self._joints, self._start, self._goals[0], (self._ticks_gone + _SUBSTEP_SHARES) / self._ticks)
        self._ticks_gone += 1
        if self._ticks_gone == self._ticks:
            self._goals.pop(0)
            self._ticks_gone = 0
        return targets

    def _here(self) -> np.ndarray:
        return np.array([self._physics.position(joint) for joint in self._joints])


class Travel(ArmMotion):
    """A move that goes on only while the rest of it is clear."""

    def __init__(self, step: Move, physics: Physics, product) -> None:
        super().__init__(step, physics)
        self._product = product
        self._watch_from_here()

    def objection(self) -> str:
        objection = self._watch()
        if objection and self._has_moved:  # The objection may be to a stretch that lies behind.
            self._watch_from_here()
            objection = self._watch()
        if objection:
            self._ticks_gone = 0
        return objection

    def next_targets(self) -> dict[str, np.ndarray]:
        self._has_moved = True
        return super().next_targets()

    def _watch_from_here(self) -> None:
        self._watch = self._product.watch(self._joints, [self._here(), *self._goals])
        self._has_moved = False


class Actuation:
    """A stroke. It needs leave from ``permits`` to start, and then runs to its end unless it is ``braked``."""

    def __init__(self, step: Stroke, physics: Physics, permits) -> None:
        self.step = step
        self.started = False
        self.braked = False
        self._permits = permits
        self._joints = [f"{step.actor}__{joint}" for joint in step.to]
        self._start = np.array([physics.position(joint) for joint in self._joints])
        self._ticks = round(step.seconds / TICK_S)
        self._ticks_gone = 0.0
        self._pace = 1.0

    @property
    def done(self) -> bool:
        return self._ticks_gone > self._ticks - 1e-9

    def objection(self) -> str:
        if self.started or not self.step.asks:
            return ""
        return self._permits.objection_to_stroke(self.step.actor, self.step.capability)

    def next_targets(self) -> dict[str, np.ndarray]:
        # The brake takes hold gradually, so that a part stays on what carries it.
        change = (-1 if self.braked else 1) * TICK_S / _BRAKING_S
        paces = np.clip(self._pace + change * _SUBSTEP_SHARES, 0.0, 1.0)
        ticks_gone = self._ticks_gone + np.cumsum(paces) / SUBSTEPS
        self._pace = paces[-1]
        self._ticks_gone = ticks_gone[-1]
        return _eased(self._joints, self._start, np.array(list(self.step.to.values())), ticks_gone / self._ticks)
