"""For each pair of bodies: how near they came, when, how often, and whether that is getting worse."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from cell_scene.timing import SECOND_NS

if TYPE_CHECKING:
    from cell_scene.planners.checks.approaches import Nearness

TREND_STEPS = 48
HOUR_NS = 3600 * SECOND_NS

_FEWEST_FOR_A_TREND = 3


@dataclass(frozen=True)
class TrendStep:
    """One of 48 equal spans of a replay.

    Attributes:
        start_ns: Where the span begins, on the replay's clock.
        end_ns: Where it ends.
        distance_m: The pair's least distance in it.
        count: The approaches that began in it.
    """

    start_ns: int
    end_ns: int
    distance_m: float
    count: int


@dataclass(frozen=True)
class NearMiss:
    """Two bodies that must keep apart, and that came within the distance asked for.

    Attributes:
        robot: The robot that moves ``a``.
        a: A body's ID.
        b: The other's.
        distance_m: The least, without padding. It is up to 0.1 mm too small, and 0 if they met.
        time_ns: When they first were that near.
        count: How often they came within the distance after having been apart.
        trend: The spans of the replay in which they were within it.
        change_m_per_h: The slope of a straight line through each approach's least distance, negative if they come
            ever nearer. None with fewer than three approaches.
    """

    robot: str
    a: str
    b: str
    distance_m: float
    time_ns: int
    count: int
    trend: tuple[TrendStep, ...]
    change_m_per_h: float | None


@dataclass
class _Pair:
    """``sums`` are those of a least-squares line through the approaches before ``latest``: 1, t, d, t t and t d."""

    least: Nearness
    latest: Nearness
    sums: np.ndarray = field(default_factory=lambda: np.zeros(5))
    steps: dict[int, tuple[float, int]] = field(default_factory=dict)


class NearMisses:
    """Sums up approaches between two times, in memory that does not grow with their number."""

    def __init__(self, start_ns: int, end_ns: int) -> None:
        self._start_ns = start_ns
        self._step_ns = max(-((start_ns - end_ns) // TREND_STEPS), 1)
        self._pairs: dict[tuple[str, frozenset[str]], _Pair] = {}

    def add(self, near: Nearness) -> None:
        key = near.robot, frozenset((near.a, near.b))
        pair = self._pairs.get(key)
        if pair is None:
            pair = self._pairs[key] = _Pair(near, near)
        elif near.is_new:
            pair.sums += self._terms(pair.latest)
            pair.latest = near
        elif near.distance_m < pair.latest.distance_m:
            pair.latest = near
        if near.distance_m < pair.least.distance_m:
            pair.least = near
        step = min(max((near.time_ns - self._start_ns) // self._step_ns, 0), TREND_STEPS - 1)
        distance_m, count = pair.steps.get(step, (near.distance_m, 0))
        pair.steps[step] = min(distance_m, near.distance_m), count + near.is_new

    def finish(self) -> tuple[NearMiss, ...]:
        """The nearest first. Two robots each find the pairs between them, and the nearer finding stands."""
        misses = sorted(map(self._summary, self._pairs.values()), key=lambda each: (each.distance_m, each.a, each.b))
        by_pair: dict[frozenset[str], NearMiss] = {}
        for miss in misses:
            by_pair.setdefault(frozenset((miss.a, miss.b)), miss)
        return tuple(by_pair.values())

    def _terms(self, near: Nearness) -> list[float]:
        hours = (near.time_ns - self._start_ns) / HOUR_NS
        return [1.0, hours, near.distance_m, hours * hours, hours * near.distance_m]

    def _summary(self, pair: _Pair) -> NearMiss:
        count, hours, distances, squares, products = (pair.sums + self._terms(pair.latest)).tolist()
        spread = count * squares - hours * hours
        slope = None
        if count >= _FEWEST_FOR_A_TREND and spread > 0:
            slope = (count * products - hours * distances) / spread
        trend = []
        for step, (distance_m, begun) in sorted(pair.steps.items()):
            start_ns = self._start_ns + step * self._step_ns
            trend.append(TrendStep(start_ns, start_ns + self._step_ns, distance_m, begun))
        least = pair.least
        return NearMiss(
            least.robot, least.a, least.b, least.distance_m, least.time_ns, round(count), tuple(trend), slope
        )
