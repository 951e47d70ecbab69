"""Finds the links that meet by design, by trying the postures of the few joints between them.

A wrist's fork and the link inside it, or a carriage and its deck, meet in every posture, so no motion could keep them
apart. A gripper's fingers meet at the end of their travel, and no motion could press them into each other.
"""

from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import partial
from itertools import product

import numpy as np

from cell_scene.geometry.poses import invert
from cell_scene.geometry.tolerances import FIT_M
from cell_scene.planners.checks.linkage import Linkage
from cell_scene.planners.checks.volumes import ShapeStore
from cell_scene.proof.prover import keep_gap

_MOST_JOINTS = 2
_POSTURES_PER_JOINT = 9


class Fit(Enum):
    APART = auto()
    TOUCHES = auto()  # Overlap is still a contact.
    OVERLAPS = auto()


class DesignedContacts:
    """A pair is looked into when it first meets, and remembered. Only links of one module can overlap by design."""

    def __init__(self, linkage: Linkage, store: Callable[[], ShapeStore]) -> None:
        self._linkage = linkage
        self._store = store
        self._found: dict[frozenset[str], Fit] = {}

    def known(self, a: str, b: str) -> Fit | None:
        return self._found.get(frozenset((a, b)))

    def find(self, a: str, b: str) -> Fit:
        links = self._linkage.cell.kinematics.link_row
        fit = self._found[frozenset((a, b))] = self._judge(*sorted((a, b))) if a in links and b in links else Fit.APART
        return fit

    def _judge(self, a: str, b: str) -> Fit:
        is_one_module = self._linkage.of_one_module(a, b)
        seen: set[Fit] = set()
        touches_at_a_stop = False
        for fit, is_at_stops in self._fits_by_posture(a, b, FIT_M if is_one_module else 0.0):
            seen.add(fit)
            touches_at_a_stop |= is_at_stops and fit is Fit.TOUCHES
            if Fit.APART in seen and (Fit.OVERLAPS in seen or not is_one_module):
                return Fit.APART
        if seen == {Fit.OVERLAPS} and is_one_module:
            return Fit.OVERLAPS
        return Fit.TOUCHES if touches_at_a_stop or (seen and Fit.APART not in seen) else Fit.APART

    def _fits_by_posture(self, a: str, b: str, near_m: float) -> Iterator[tuple[Fit, bool]]:
        """With each, whether all the joints are at an end of their travel. None if there are too many joints."""
        cell = self._linkage.cell
        kinematics = self._linkage.cell.kinematics
        columns = [kinematics.column[name] for name in self._linkage.leaders_in(self._linkage.between(a, b))]
        travel = kinematics.travel[columns]
        if len(columns) > _MOST_JOINTS or not np.isfinite(travel).all():
            return
        grid = list(product(*(np.linspace(low, high, _POSTURES_PER_JOINT) for low, high in travel)))
        postures = np.tile(cell.initial_positions, (len(grid), 1))
        postures[:, columns] = grid
        at_stops = (postures[:, columns, None] == travel).any(axis=2).all(axis=1)
        links = kinematics.forward(postures)
        b_from_a = invert(links[:, kinematics.link_row[b]]) @ links[:, kinematics.link_row[a]]
        store = self._store()
        keeps = partial(keep_gap, store.library, store.volume(a), store.volume(b))
        for pose, is_at_stops in zip(b_from_a, at_stops.tolist(), strict=True):
            if keeps(pose, near_m):
                yield Fit.APART, is_at_stops
            else:
                yield Fit.TOUCHES if keeps(pose, -FIT_M) else Fit.OVERLAPS, is_at_stops
