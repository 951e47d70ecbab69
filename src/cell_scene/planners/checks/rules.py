"""Which pairs are checked, and how near they may come."""

from typing import NamedTuple

from cell_scene.planners.checks.fits import FIT_M, Fit, Fits
from cell_scene.planners.checks.linkage import Linkage, link_of
from cell_scene.planners.checks.planes import TOUCH_M
from cell_scene.planners.checks.volumes import Member
from cell_scene.planners.world import BodyKind, Pairs, World

_POSE_LAG_M = 5e-4
"""An object that may touch gets at most this much more, since its pose lags by its thresholds."""
_MOVING_M = 2e-3
"""A link with more padding than this, beyond the cell's margin, is measured to move. Less is a sensor's noise."""


class Need(NamedTuple):
    """A pair must stay more than ``gap_m`` apart. A negative gap lets it touch.

    doubt_m: It may start this deep in overlap, which is the declared error of its poses, if it goes no deeper.
    """

    gap_m: float
    doubt_m: float = 0.0


class Rules:
    """For a robot's path: whatever moves keeps its padding, unless it rests on the other body or fits against it."""

    def __init__(self, world: World, linkage: Linkage, fits: Fits, resting: Pairs = frozenset()) -> None:
        """``resting`` adds to the cell's resting pairs."""
        self._cell, self._snapshot, self._linkage, self._fits = world.cell, world.snapshot, linkage, fits
        self._exempt, self._resting = world.exempt, world.resting | resting if resting else world.resting

    def exempts(self, a: str, b: str) -> bool:
        return frozenset((a, b)) in self._exempt or self._fits.known(a, b) is Fit.OVERLAPS

    def need(self, a: Member, b: Member) -> Need | None:
        """None for a pair that is not checked."""
        if self.exempts(a.name, b.name):
            return None
        rests = frozenset((a.name, b.name)) in self._resting or self._fits.known(a.name, b.name) is Fit.TOUCHES
        if not rests and not self._may_touch(a, b):
            return Need(self._gap_m(a, b))
        if self._linkage.of_one_module(a.name, b.name):
            return Need(-FIT_M)
        objects = [self._cell.objects[name] for name in (a.name, b.name) if name in self._cell.objects]
        lag_m = min(a.padding_m + b.padding_m, _POSE_LAG_M) if objects else 0.0
        return Need(-TOUCH_M - lag_m, sum(each.pose_error_m for each in objects))

    def reconsider(self, a: Member, b: Member) -> bool:
        """Whether a pair that met has only now turned out to do so by design, so that its need is another."""
        return self._fits.known(a.name, b.name) is None and self._fits.find(a.name, b.name) is not Fit.APART

    def _gap_m(self, a: Member, b: Member) -> float:
        return a.padding_m + b.padding_m

    def _may_touch(self, a: Member, b: Member) -> bool:
        if a.frame == 0:
            return True
        return not self._linkage.robots_above(a.name, self._snapshot) and self._are_fixtures_to_each_other(a, b)

    def _are_fixtures_to_each_other(self, a: Member, b: Member) -> bool:
        """No robot's joint lies between them, and the second is neither a free object nor on the move."""
        if b.name in self._linkage.movable_objects and b.name not in self._snapshot.attachments:
            return False
        if b.padding_m - self._cell.margin_m > _MOVING_M and self._moves_by_itself(a, b):
            return False
        robots_above = self._linkage.robots_above
        return robots_above(a.name, self._snapshot) == robots_above(b.name, self._snapshot)

    def _moves_by_itself(self, a: Member, b: Member) -> bool:
        """The second is of another module, and a joint moves it that does not carry the first."""
        first, second = link_of(a.name, self._snapshot), link_of(b.name, self._snapshot)
        moved_by, row = self._cell.kinematics.moved_by, self._cell.kinematics.link_row
        if second not in row or self._linkage.of_one_module(first, second):
            return False
        return bool((moved_by[row[second]] & ~moved_by[row[first]]).any())


class BareRules(Rules):
    """For what really happened: padding is no contact."""

    def _gap_m(self, a: Member, b: Member) -> float:
        return 0.0


class StrokeRules(Rules):
    """For a stroke: padding counts against robots and free objects. Fixtures are built to run flush."""

    closes_on: frozenset[str] = frozenset()

    def exempts(self, a: str, b: str) -> bool:
        return (a in self._cell.kinematics.link_row and b in self.closes_on) or super().exempts(a, b)

    def _may_touch(self, a: Member, b: Member) -> bool:
        return self._are_fixtures_to_each_other(a, b)


class RestRules(Rules):
    """For every body against every other, where it stands: only overlap counts, and each pair is looked at once."""

    def need(self, a: Member, b: Member) -> Need | None:
        if a.name >= b.name:
            return None
        if BodyKind.SWEEP in (a.kind, b.kind) and self._linkage.of_one_module(a.name, b.name):
            return None  # Its jaws are not everywhere at once. Its strokes are checked as motions.
        return super().need(a, b)

    def _may_touch(self, a: Member, b: Member) -> bool:
        return True
