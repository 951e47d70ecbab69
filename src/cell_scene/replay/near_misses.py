"""For each pair of bodies: how near they came, when, how often, and whether that is getting worse."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field, replace
from math import sqrt
from string import digits
from typing import TYPE_CHECKING

import numpy as np

from cell_scene.geometry.poses import Floats
from cell_scene.geometry.shapes import digest_of
from cell_scene.model.cell import Cell
from cell_scene.timing import SECOND_NS

if TYPE_CHECKING:
    from cell_scene.planners.checks.approaches import Nearness

TREND_STEPS = 48
HOUR_NS = 3600 * SECOND_NS

STEADY_M = 0.0002
"""A smaller change is none, since distances are found to 0.1 mm."""

_FEWEST_FOR_A_TREND = 3
_STANDARD_ERRORS = 3.0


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
            ever nearer. None with fewer than three approaches, or if they scatter too much to show one.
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
    """``sums`` are those of a least-squares line through the approaches before ``latest``: 1, t, d, tt, td and dd."""

    least: Nearness
    latest: Nearness
    sums: Floats = field(default_factory=lambda: np.zeros(6))
    steps: dict[int, tuple[float, int]] = field(default_factory=dict)


class NearMisses:
    """Sums up approaches for each pair, and for each pair of kinds, in memory that does not grow with their number.

    Parts are of one kind if they have the same shapes, and their IDs differ only in a final number. Each may pass a
    fixture just once, so only together do they show a trend.
    """

    def __init__(self, cell: Cell, start_ns: int, end_ns: int) -> None:
        alike: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for name in cell.registry.dynamic_collision_entity_ids:
            if name in cell.objects:
                alike[name.rstrip(digits), digest_of(cell.shapes.get(name, ()))].append(name)
        self._kind_of = {name: f"{stem}*" for (stem, _), names in alike.items() if len(names) > 1 for name in names}
        self.by_pair = _Tally(start_ns, end_ns)
        self.by_kind = _Tally(start_ns, end_ns)

    def add(self, near: Nearness) -> None:
        self.by_pair.add(near)
        self.by_kind.add(replace(near, a=self._kind_of.get(near.a, near.a), b=self._kind_of.get(near.b, near.b)))


class _Tally:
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
        return [1.0, hours, near.distance_m, hours * hours, hours * near.distance_m, near.distance_m**2]

    def _summary(self, pair: _Pair) -> NearMiss:
        sums = pair.sums + self._terms(pair.latest)
        trend = []
        for step, (distance_m, begun) in sorted(pair.steps.items()):
            start_ns = self._start_ns + step * self._step_ns
            trend.append(TrendStep(start_ns, start_ns + self._step_ns, distance_m, begun))
        least = pair.least
        count = round(sums[0])
        return NearMiss(
            least.robot, least.a, least.b, least.distance_m, least.time_ns, count, tuple(trend), _slope(sums)
        )


def _slope(sums: Floats) -> float | None:
    """Of the least-squares line, if it stands out from the scatter, or if both are negligible."""
    count, t, d, tt, td, dd = sums.tolist()
    spread_h2 = tt - t * t / count
    if count < _FEWEST_FOR_A_TREND or spread_h2 <= 0:
        return None
    slope: float = (td - t * d / count) / spread_h2
    residual_m2 = max(dd - d * d / count - slope * slope * spread_h2, 0.0)
    scatter_m = sqrt(residual_m2 / (count - 2))
    is_shown = abs(slope) > _STANDARD_ERRORS * scatter_m / sqrt(spread_h2) or scatter_m < STEADY_M / 2
    return slope if is_shown else None
