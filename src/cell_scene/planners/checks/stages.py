"""Asks the proof about one rig among one snapshot's obstacles, and the rules about the pairs that it finds.

Until the rules have been asked, a pair must keep the widest gap that they could want. Most pairs do, and cost nothing.
Of one that does not, the rules are asked, and if they want less the proof runs again.
"""

from math import inf

import numpy as np

from cell_scene.geometry.poses import Mask
from cell_scene.planners.checks.moving_bodies import Rig
from cell_scene.planners.checks.obstacles import Obstacles
from cell_scene.planners.checks.pairs import RequiredGap
from cell_scene.planners.checks.paths import Path
from cell_scene.planners.checks.results import Contact
from cell_scene.planners.checks.volumes import Member
from cell_scene.proof.prover import NO_NEEDS, Finding, Pair, Prover, needs_of
from cell_scene.proof.records import NONE, Curve, Records
from cell_scene.world.world import BodyKind

MOST_TESTS = 2_000_000
"""Of convex shapes, for a path; and a tenth of that again for each rad or m of it. What is open then is undecided."""
_UNCHECKED = RequiredGap(-inf, -inf)

type _Stretches = dict[Pair, tuple[float, float]]


class Stage:
    """A rig among those obstacles that ``meets`` (E,) picks. It remembers what the rules have said of each pair.

    ``older`` is a stage of the same rig, whose answers hold for the obstacles that have not changed.
    """

    def __init__(self, rig: Rig, obstacles: Obstacles, meets: Mask, older: "Stage | None" = None) -> None:
        self.rig = rig
        self.obstacles = obstacles
        self.prover = Prover(rig.store.library, rig.mechanism, obstacles.scenery, meets)
        self.doubts = rig.mechanism.all_doubts
        """Those that depend on the path, once the others are proven."""
        self.needs: dict[Pair, RequiredGap] = {}
        self.table = NO_NEEDS
        if older is not None and older.needs:
            first = len(rig.members)
            same = obstacles.serials == older.obstacles.serials
            self.needs = {pair: need for pair, need in older.needs.items() if pair[1] < first or same[pair[1] - first]}
            self.table = older.table if len(self.needs) == len(older.needs) else self.table_with({})

    def members(self, pair: Pair) -> tuple[Member, Member]:
        own = self.rig.members
        other = own[pair[1]] if pair[1] < len(own) else self.obstacles.members[pair[1] - len(own)]
        assert other is not None
        return own[pair[0]], other

    def ask(self, pair: Pair) -> bool:
        """Asks the rules, unless that has been done. Returns whether the proof took the pair for something else."""
        if pair in self.needs:
            return False
        a, b = self.members(pair)
        need = self.needs[pair] = self.rig.need(a, b, self.obstacles.world.snapshot) or _UNCHECKED
        if -inf < need.end_gap_m < 0:
            self.rig.store.library.prepare_to_shrink(a.volume)
            self.rig.store.library.prepare_to_shrink(b.volume)
        return bool(abs(need.gap_m - self.prover.widest_gap_m(pair)) > 1e-12)

    def table_with(self, stretches: _Stretches) -> Records:
        return needs_of({pair: (*need, *stretches.get(pair, (-inf, inf))) for pair, need in self.needs.items()})

    def clear_edges(self, edges: Curve) -> Mask:
        """Whether each edge is proven, where edge ``k`` leads from point ``2 k`` to the next."""
        windows = edges.places.reshape(-1, 2)
        clear = np.zeros(len(windows), dtype=bool)
        waiting = np.arange(len(windows))
        while len(waiting):
            pairs = self.prover.first_pairs(edges, windows[waiting], self.table, self.doubts, MOST_TESTS)
            found = pairs[:, 0] != NONE
            clear[waiting[~found]] = True
            met = dict(zip(waiting[found].tolist(), map(tuple, pairs[found].tolist()), strict=True))
            misjudged = {pair for pair in set(met.values()) if self.ask(pair)}
            if misjudged:
                self.table = self.table_with({})
            for edge, pair in met.items():
                if pair not in misjudged and self.needs[pair].end_gap_m < self.needs[pair].gap_m:
                    path = Path.straight(edges.points[2 * edge : 2 * edge + 2])
                    clear[edge] = Inquiry(self, path).first_finding() is None
            waiting = np.array([edge for edge, pair in met.items() if pair in misjudged], dtype=np.intp)
        return clear


class Inquiry:
    """One path on a stage. ``doubts`` narrows what is proven."""

    def __init__(self, stage: Stage, path: Path, doubts: Records | None = None) -> None:
        self.stage = stage
        self.path = path
        self._doubts = stage.doubts if doubts is None else doubts
        self._most_tests = int(MOST_TESTS * (1 + path.length / 10))
        self._stretches: _Stretches = {}
        self._table = stage.table
        self._asked = len(stage.needs)
        self._first: Finding | None = None
        self._every: list[Finding] | None = None

    def first_finding(self) -> Finding | None:
        """Any one contact, which is not placed or measured; else an undecided pair. None if all is proven."""
        stage = self.stage
        path = self.path
        first = stage.prover.first_finding(path.curve, path.window, self._table, self._doubts, self._most_tests)
        if first is None:
            self._every = []
        elif self._learn([first]) or first.place == inf:
            first = min(self.every_finding(), key=lambda finding: finding.place, default=None)
        if first is None and self._doubts is stage.rig.mechanism.all_doubts:
            stage.doubts = stage.rig.mechanism.moving_doubts
        self._first = first
        return first

    def every_finding(self) -> list[Finding]:
        """Each pair's first contact, and the pairs that are undecided."""
        path = self.path
        while self._every is None:
            self._catch_up()
            arguments = path.curve, path.window, self._table, self._doubts, self._most_tests, self._first
            findings = self.stage.prover.every_finding(*arguments)
            if not self._learn(findings):
                self._every = findings
        return self._every

    def nearest(self, within_m: float | None = None) -> list[Finding]:
        """The nearest of the pairs that must keep apart, or each within a distance; and those that are undecided."""
        prover = self.stage.prover
        while True:
            arguments = self.path.curve, self.path.window, self._table, self._most_tests
            findings = prover.nearest(*arguments) if within_m is None else prover.every_near(*arguments, within_m)
            if not self._learn(findings):
                return findings

    def contact(self, finding: Finding) -> Contact:
        a, b = self.stage.members(finding.pair)
        spot = self.path.spot(finding.place)
        return Contact(
            a=a.name,
            b=b.name,
            waypoint=spot.waypoint,
            fraction=spot.fraction,
            distance_m=finding.distance_m,
            point_m=finding.point_m,
            positions=self.stage.rig.positions(spot.positions),
            possible=a.kind is not BodyKind.EXACT or b.kind is not BodyKind.EXACT,
            time_s=spot.time_s,
        )

    def _learn(self, findings: list[Finding]) -> bool:
        """Whether any of these pairs turns out to need something else than the proof took it to."""
        stage = self.stage
        misjudged = False
        for finding in findings:
            misjudged |= stage.ask(finding.pair)
            need = stage.needs[finding.pair]
            if need.end_gap_m < need.gap_m and finding.pair not in self._stretches:
                self._stretches[finding.pair] = self._stretches_of(finding.pair, need.gap_m)
                misjudged = True
        if misjudged:
            stage.table = stage.table_with({})
            self._table = stage.table_with(self._stretches) if self._stretches else stage.table
        self._asked = len(stage.needs)
        return misjudged

    def _catch_up(self) -> None:
        """Other paths may have asked about more pairs since this one was last proven."""
        if self._asked != len(self.stage.needs):
            self._table = self.stage.table_with(self._stretches)

    def _stretches_of(self, pair: Pair, gap_m: float) -> tuple[float, float]:
        """Until where the pair is within its gap from the motion's beginning, and since where up to its end."""
        path = self.path
        if path.is_still:
            return inf, inf
        begins, ends = path.ends
        first, last = np.minimum(path.window[0], path.length).tolist()
        until = -inf
        since = inf
        if begins is not None:
            until = self.stage.prover.end_of_stretch(path.curve, pair, gap_m, begins, last)
        if ends is not None and until < inf:
            since = self.stage.prover.end_of_stretch(path.curve, pair, gap_m, ends, first)
            since = -inf if since == inf else since
        return -inf if until == begins else until, inf if since == ends else since
