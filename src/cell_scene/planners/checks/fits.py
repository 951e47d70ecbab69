"""Finds the links that meet by design, such as a wrist's fork and the link inside it, or a carriage and its deck.

They are those that meet in every posture of the few joints between them, so no motion could ever keep them apart.
Only links of one module may overlap by design.
"""

from enum import Enum, auto
from itertools import product

import numpy as np

from cell_scene.geometry.poses import invert
from cell_scene.planners.checks.gauge import Gauge
from cell_scene.planners.checks.linkage import Linkage
from cell_scene.planners.checks.planes import TOUCH_M, Encounter
from cell_scene.planners.checks.volumes import volume_of

_MOST_JOINTS = 2
_POSTURES_PER_JOINT = 9
_MOST_READINGS = 2000


class Fit(Enum):
    APART = auto()  # In some posture.
    TOUCHES = auto()  # In all, though in some no more than that: overlap is then still a contact.
    OVERLAPS = auto()  # In all.


class Fits:
    """A pair is looked into when it first meets, and remembered."""

    def __init__(self, linkage: Linkage, gauge: Gauge) -> None:
        self._linkage, self._gauge = linkage, gauge
        self._found: dict[frozenset[str], Fit] = {}

    def known(self, a: str, b: str) -> Fit | None:
        return self._found.get(frozenset((a, b)))

    def find(self, a: str, b: str) -> Fit:
        links = self._linkage.cell.kinematics.link_row
        fit = self._over_all_postures(*sorted((a, b))) if a in links and b in links else Fit.APART
        if fit is Fit.OVERLAPS and not self._linkage.of_one_module(a, b):
            fit = Fit.TOUCHES
        self._found[frozenset((a, b))] = fit
        return fit

    def _over_all_postures(self, a: str, b: str) -> Fit:
        cell, kinematics = self._linkage.cell, self._linkage.cell.kinematics
        columns = [kinematics.column[name] for name in self._linkage.leaders_in(self._linkage.between(a, b))]
        if len(columns) > _MOST_JOINTS or not np.isfinite(kinematics.travel[columns]).all():
            return Fit.APART
        grid = list(product(*(np.linspace(low, high, _POSTURES_PER_JOINT) for low, high in kinematics.travel[columns])))
        postures = np.tile(cell.initial_positions, (len(grid), 1))
        postures[:, columns] = grid
        links, first, second = kinematics.forward(postures), volume_of(cell.shapes[a]), volume_of(cell.shapes[b])
        world_from_b = links[:, kinematics.link_row[b]] @ second.body_from_box
        overlap_m, fit = -TOUCH_M - first.pieces.excess_m - second.pieces.excess_m, Fit.OVERLAPS
        for b_from_a in invert(world_from_b) @ links[:, kinematics.link_row[a]] @ first.body_from_box:
            poses = np.tile(b_from_a, (1, 2, 1, 1))
            for gap_m, otherwise in ((overlap_m, Fit.TOUCHES), (0.0, Fit.APART)):
                encounter = Encounter(self._gauge, first.pieces, second.pieces, poses, np.zeros(1), gap_m)
                if encounter.settle(self._gauge.readings + _MOST_READINGS)[1] is not None:
                    break
                fit = otherwise
            if fit is Fit.APART:
                break
        return fit
