"""The steps of a line's program, and the mistakes that a programmer makes in one."""

from dataclasses import dataclass, field, replace
from math import cos, sin, tau

import numpy as np

from plant.machines import Point


@dataclass(frozen=True)
class Move:
    """Takes an arm's tool centre through points of the world. With ``background``, the next step starts at once."""

    actor: str
    label: str
    points: tuple[Point, ...]
    background: bool = False

    def __str__(self) -> str:
        return f"{self.actor} {self.label}"


@dataclass(frozen=True)
class Stroke:
    """Runs a capability.

    to: Where the module's joints end, by their local names.
    signals: What its switches read at the end. Those that end false are so from the start.
    closes: True if it closes on a part, False if it opens, None if it does neither.
    in_the_way: A place for the tool centre at which this stroke hits the hand.
    cuts: It mills the blank in the vice.
    asks: Whether the PLC waits for a permit.
    """

    actor: str
    capability: str
    to: dict[str, float]
    seconds: float
    signals: dict[str, bool] = field(default_factory=dict)
    closes: bool | None = None
    in_the_way: Point | None = None
    cuts: bool = False
    asks: bool = True
    background: bool = False

    def __str__(self) -> str:
        return f"{self.actor}.{self.capability}"


type Step = Move | Stroke


def without(steps: list[Step], index: int) -> list[Step]:
    return steps[:index] + steps[index + 1 :]


def mistaught(steps: list[Step], index: int, offset_m: Point) -> list[Step]:
    """The same program, with the last point of one move off by ``offset_m``."""
    move = steps[index]
    wrong = tuple(np.add(move.points[-1], offset_m).tolist())
    changed = replace(move, points=(*move.points[:-1], wrong))
    return [*steps[:index], changed, *steps[index + 1 :]]


def parked_in_the_way(steps: list[Step], offset_m: Point = (0, 0, 0)) -> list[Step]:
    """The same program, but the arm that should stand clear of a stroke comes down in its way."""
    stroke = next(step for step in steps if isinstance(step, Stroke) and step.in_the_way)
    index = steps.index(stroke) - 1
    x, y, z = np.add(stroke.in_the_way, offset_m).tolist()
    move = steps[index]
    changed = replace(move, points=(*move.points[:-1], (x, y, z + 0.1), (x, y, z + 0.05), (x, y, z)), background=False)
    return [*steps[:index], changed, *steps[index + 1 :]]


def with_a_mistake(steps: list[Step], rng: np.random.Generator) -> tuple[list[Step], str]:
    """A program with a step left out or a wrong pose, and what was done to it."""
    kind = rng.random()
    if kind < 0.15 and any(isinstance(step, Stroke) and step.in_the_way for step in steps):
        return parked_in_the_way(steps, rng.uniform(-0.004, 0.004, 3)), "the arm parks in the way of a stroke"
    if kind < 0.55:
        index = int(rng.integers(len(steps)))
        return without(steps, index), f"'{steps[index]}' is left out"
    index = int(rng.choice([index for index, step in enumerate(steps) if isinstance(step, Move)]))
    if rng.random() < 0.6:
        heading = rng.uniform(0, tau)
        offset_m = rng.uniform(0.002, 0.02) * np.array([cos(heading), sin(heading), 0.0])
    else:
        offset_m = np.array([0.0, 0.0, rng.choice([-1, 1]) * rng.uniform(0.015, 0.035)])
    offset_mm = np.round(1000 * offset_m, 1).tolist()
    return mistaught(steps, index, offset_m), f"'{steps[index]}' ends {offset_mm} mm off"
