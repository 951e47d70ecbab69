"""Measured joint positions, while they are fresh."""

from math import isfinite

import numpy as np
from numpy.typing import ArrayLike

from cell_scene.actuation.stray import StrayWatch
from cell_scene.cell.model import Cell
from cell_scene.geometry.poses import Floats
from cell_scene.timing import NEVER, SECOND_NS, to_ns

JOINT_THRESHOLD = 1e-4
"""Metres or radians. A smaller measured move advances no revision; links are padded for it."""


class Measurements:
    def __init__(self, cell: Cell) -> None:
        movable = cell.kinematics.movable
        owners = [cell.instance_of_link[joint.child] for joint in movable]
        self._names = [joint.name for joint in movable]
        self._max_age_ns = [to_ns(owner.max_age_s) for owner in owners]
        self._values = np.zeros(len(movable))
        self._seen_ns = np.zeros(len(movable), dtype=np.int64)
        self._fresh_until_ns: dict[int, int] = {}
        self._watch = StrayWatch(
            self._values,
            lambda before, after: np.abs(after - before),
            np.array([owner.max_age_s for owner in owners]),
            np.array([owner.max_joint_speed or 0.0 for owner in owners]),
            np.full(len(movable), JOINT_THRESHOLD),
        )
        self._unwatched = False
        self.fresh: dict[str, float] = {}
        """Position by joint name."""
        self.deadline_ns = NEVER
        """No measurement turns stale before this."""

    def observe(self, columns: ArrayLike, positions: ArrayLike, now_ns: int, lag_ns: int) -> list[int]:
        """Returns the columns that changed. A position that is not finite makes its joint stale."""
        changed, arrived = [], []
        for column, position in zip(np.ravel(columns).tolist(), np.ravel(positions).tolist(), strict=True):
            name = self._names[column]
            if not isfinite(position):
                changed += self._drop([column])
                continue
            if name not in self.fresh:
                arrived.append(column)
            if self.fresh.get(name) != position:
                changed.append(column)
            self.fresh[name] = self._values[column] = position
            self._seen_ns[column], self._watch.lag_ns[column] = now_ns, lag_ns
            self._fresh_until_ns[column] = now_ns + self._max_age_ns[column]
        self.deadline_ns = min(self._fresh_until_ns.values(), default=NEVER)
        if arrived:
            self._watch.restart(np.array(arrived), self._values, self._seen_ns)
        self._unwatched = True
        return changed

    def expire(self, now_ns: int) -> list[int]:
        """Returns the columns that have turned stale."""
        if now_ns <= self.deadline_ns:
            return []
        stale = self._drop([column for column, until_ns in self._fresh_until_ns.items() if now_ns > until_ns])
        self.deadline_ns = min(self._fresh_until_ns.values(), default=NEVER)
        return stale

    def update_stray(self) -> bool:
        unwatched, self._unwatched = self._unwatched, False
        return unwatched and self._watch.update(self._values, self._seen_ns)

    def stray(self) -> Floats:
        """(J,): zero for a joint that is not measured."""
        stray = np.zeros(len(self._names))
        columns = list(self._fresh_until_ns)
        stray[columns] = self._watch.stray[columns]
        return stray

    def ages_s(self, now_ns: int) -> dict[str, float]:
        ages_s = ((now_ns - self._seen_ns) / SECOND_NS).tolist()
        return {self._names[column]: ages_s[column] for column in self._fresh_until_ns}

    def _drop(self, columns: list[int]) -> list[int]:
        dropped = [column for column in columns if self._fresh_until_ns.pop(column, None) is not None]
        for column in dropped:
            del self.fresh[self._names[column]]
        return dropped
