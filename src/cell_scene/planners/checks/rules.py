"""Which pairs are checked, and how near they may come."""

from typing import NamedTuple

from cell_scene.cell.model import Capability
from cell_scene.planners.checks.fits import FIT_M, Fit, Fits
from cell_scene.planners.checks.linkage import Linkage
from cell_scene.planners.checks.stillness import may_close_in, padding_between_m
from cell_scene.planners.checks.volumes import Member
from cell_scene.planners.world import BodyKind, Pairs, World
from cell_scene.scene.snapshot import CellSnapshot

TOUCH_M = 1.5e-4
"""Bodies that may touch may overlap by this much, since flush faces never agree to the last digit."""
_POSE_LAG_M = 5e-4
"""An object that may touch gets at most this much more, since its pose lags by its thresholds."""


class Need(NamedTuple):
    """A pair must stay more than ``gap_m`` apart. A negative gap lets it touch.

    end_gap_m: Holds instead in the stretch at the start of the motion, and at its end, where it is within ``gap_m``.
    """

    gap_m: float
    end_gap_m: float


class Rules:
    """For a robot's path: whatever moves keeps its padding, unless it may touch the other body and that is still."""

    def __init__(self, world: World, linkage: Linkage, fits: Fits, resting: Pairs = frozenset()) -> None:
        """``resting`` adds to the cell's resting pairs."""
        self._cell, self._linkage, self._fits = world.cell, linkage, fits
        self._exempt, self._resting = world.exempt, world.resting | resting if resting else world.resting

    def exempts(self, a: str, b: str) -> bool:
        return frozenset((a, b)) in self._exempt or self._fits.known(a, b) is Fit.OVERLAPS

    def need(self, a: Member, b: Member, snapshot: CellSnapshot) -> Need | None:
        """None for a pair that is not checked. The rules outlive a snapshot, so ``b`` comes with its own."""
        if self.exempts(a.name, b.name):
            return None
        if self._fits.known(a.name, b.name) is not Fit.TOUCHES:
            gap_m = self._gap_m(a, b, snapshot)
            may_touch = frozenset((a.name, b.name)) in self._resting or self._may_touch(a, b, snapshot)
            if not may_touch or self._may_close_in(a, b, snapshot, gap_m):
                return Need(gap_m, gap_m)
        if self._linkage.of_one_module(a.name, b.name):
            return Need(-FIT_M, -FIT_M)
        objects = [self._cell.objects[name] for name in (a.name, b.name) if name in self._cell.objects]
        lag_m = min(a.padding_m + b.padding_m, _POSE_LAG_M) if objects else 0.0
        return Need(-TOUCH_M - lag_m, -TOUCH_M - lag_m - sum(each.pose_error_m for each in objects))

    def reconsider(self, a: Member, b: Member) -> bool:
        """Whether a pair that met has only now turned out to do so by design, so that its need is another."""
        return self._fits.known(a.name, b.name) is None and self._fits.find(a.name, b.name) is not Fit.APART

    def _gap_m(self, a: Member, b: Member, snapshot: CellSnapshot) -> float:
        return a.padding_m + b.padding_m

    def _may_touch(self, a: Member, b: Member, snapshot: CellSnapshot) -> bool:
        if a.frame == 0:
            return True
        return not self._linkage.robots_above(a.name, snapshot) and self._are_fixtures_to_each_other(a, b, snapshot)

    def _may_close_in(self, a: Member, b: Member, snapshot: CellSnapshot, gap_m: float) -> bool:
        """What the path does not move is not its concern."""
        return a.frame != 0 and may_close_in(a, b, snapshot, gap_m)

    def _are_fixtures_to_each_other(self, a: Member, b: Member, snapshot: CellSnapshot) -> bool:
        """No robot's joint lies between them, and the second is no free object."""
        if b.name in self._linkage.movable_objects and b.name not in snapshot.attachments:
            return False
        return self._linkage.robots_above(a.name, snapshot) == self._linkage.robots_above(b.name, snapshot)


class BareRules(Rules):
    """For what really happened: padding is no contact."""

    def _gap_m(self, a: Member, b: Member, snapshot: CellSnapshot) -> float:
        return 0.0

    def _may_close_in(self, a: Member, b: Member, snapshot: CellSnapshot, gap_m: float) -> bool:
        return False


class StrokeRules(Rules):
    """For a stroke: padding counts against robots, free objects and what moves. Fixtures are built to run flush."""

    def __init__(self, world: World, linkage: Linkage, fits: Fits, verb: Capability) -> None:
        super().__init__(world, linkage, fits)
        self._closes_on = frozenset((*verb.touches, *verb.attaches))
        self._driven = world.cell.kinematics.driven_by(verb.targets)

    def exempts(self, a: str, b: str) -> bool:
        return (a in self._cell.kinematics.link_row and b in self._closes_on) or super().exempts(a, b)

    def _gap_m(self, a: Member, b: Member, snapshot: CellSnapshot) -> float:
        return padding_between_m(a, b, snapshot)

    def _may_touch(self, a: Member, b: Member, snapshot: CellSnapshot) -> bool:
        return self._are_fixtures_to_each_other(a, b, snapshot)

    def _may_close_in(self, a: Member, b: Member, snapshot: CellSnapshot, gap_m: float) -> bool:
        return may_close_in(a, b, snapshot, gap_m, self._driven)


class RestRules(Rules):
    """For every body against every other, where it stands: only overlap counts, and each pair is looked at once."""

    def need(self, a: Member, b: Member, snapshot: CellSnapshot) -> Need | None:
        if a.name >= b.name:
            return None
        if BodyKind.SWEEP in (a.kind, b.kind) and self._linkage.of_one_module(a.name, b.name):
            return None  # Its jaws are not everywhere at once. Its strokes are checked as motions.
        return super().need(a, b, snapshot)
