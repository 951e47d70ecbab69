"""Asks the proof about moving bodies among one snapshot's obstacles, and the rules about the pairs that it finds.

Until the rules have been asked, a pair must keep the widest gap that they could want. Most pairs do, and cost nothing.
Of one that does not, the rules are asked, and if they want less the proof runs again.
"""

from math import inf

import numpy as np

from cell_scene.geometry.poses import Mask
from cell_scene.planners.checks.moving_bodies import MovingBodies
from cell_scene.planners.checks.obstacles import Obstacles
from cell_scene.planners.checks.pairs import RequiredGap
from cell_scene.planners.checks.paths import Path
from cell_scene.planners.checks.results import Contact
from cell_scene.planners.checks.volumes import CheckedBody
from cell_scene.proof.prover import NO_GAPS, Pair, PairResult, Prover, gap_table
from cell_scene.proof.records import NONE, Curve, Records
from cell_scene.world.world import BodyKind

_WOBBLE_M = 1e-3
"""A finger that slides along its part at just the padding may leave that by so much, and still be arriving."""

MOST_TESTS = 2_000_000
"""Of convex shapes, for a path; and a tenth of that again for each rad or m of it. What is open then is undecided."""
_UNCHECKED = RequiredGap(-inf, -inf)

type _Stretches = dict[Pair, tuple[float, float]]


class ProofSetup:
    """Moving bodies among the obstacles that ``meets`` (E,) picks, with what the rules have said of each pair.

    ``older`` is a setup of the same bodies, whose answers hold for the obstacles that have not changed.
    """

    def __init__(
        self, moving: MovingBodies, obstacles: Obstacles, meets: Mask, older: "ProofSetup | None" = None
    ) -> None:
        self.moving = moving
        self.obstacles = obstacles
        self.prover = Prover(moving.store.library, moving.mechanism, obstacles.tree, meets)
        self.candidates = moving.mechanism.all_candidates
        """Those that depend on the path, once the others are proven."""
        self.gaps: dict[Pair, RequiredGap] = {}
        self.table = NO_GAPS
        if older is not None and older.gaps:
            first = len(moving.members)
            same = obstacles.serials == older.obstacles.serials
            self.gaps = {pair: gap for pair, gap in older.gaps.items() if pair[1] < first or same[pair[1] - first]}
            self.table = older.table if len(self.gaps) == len(older.gaps) else self.table_with({})

    def members(self, pair: Pair) -> tuple[CheckedBody, CheckedBody]:
        own = self.moving.members
        other = own[pair[1]] if pair[1] < len(own) else self.obstacles.members[pair[1] - len(own)]
        assert other is not None
        return own[pair[0]], other

    def ask(self, pair: Pair) -> bool:
        """Asks the rules, unless that has been done. Returns whether the proof took the pair for something else."""
        if pair in self.gaps:
            return False
        a, b = self.members(pair)
        gap = self.gaps[pair] = self.moving.required_gap(a, b, self.obstacles.world.snapshot) or _UNCHECKED
        if -inf < gap.end_gap_m < 0:
            self.moving.store.library.prepare_to_shrink(a.volume)
            self.moving.store.library.prepare_to_shrink(b.volume)
        return bool(abs(gap.gap_m - self.prover.widest_gap_m(pair)) > 1e-12)

    def table_with(self, stretches: _Stretches) -> Records:
        return gap_table({pair: (*gap, *stretches.get(pair, (-inf, inf))) for pair, gap in self.gaps.items()})

    def clear_edges(self, edges: Curve, has_ends: Mask | None) -> Mask:
        """Whether each edge is proven, where edge ``k`` leads from point ``2 k`` to the next.

        ``has_ends`` picks those that count as a whole motion, which may come near at its ends; by default all.
        """
        windows = edges.places.reshape(-1, 2)
        clear = np.zeros(len(windows), dtype=bool)
        waiting = np.arange(len(windows))
        while len(waiting):
            pairs = self.prover.first_pairs(edges, windows[waiting], self.table, self.candidates, MOST_TESTS)
            found = pairs[:, 0] != NONE
            clear[waiting[~found]] = True
            met = dict(zip(waiting[found].tolist(), map(tuple, pairs[found].tolist()), strict=True))
            misjudged = {pair for pair in set(met.values()) if self.ask(pair)}
            if misjudged:
                self.table = self.table_with({})
            for edge, pair in met.items():
                if has_ends is not None and not has_ends[edge]:
                    continue
                if pair not in misjudged and self.gaps[pair].end_gap_m < self.gaps[pair].gap_m:
                    path = Path.straight(edges.points[2 * edge : 2 * edge + 2])
                    clear[edge] = PathProof(self, path).first_finding() is None
            waiting = np.array([edge for edge, pair in met.items() if pair in misjudged], dtype=np.intp)
        return clear


class PathProof:
    """One path on a setup. ``candidates`` narrows what is proven."""

    def __init__(self, setup: ProofSetup, path: Path, candidates: Records | None = None) -> None:
        self.setup = setup
        self.path = path
        self._candidates = setup.candidates if candidates is None else candidates
        self._most_tests = int(MOST_TESTS * (1 + path.length / 10))
        self._stretches: _Stretches = {}
        self._table = setup.table
        self._asked = len(setup.gaps)
        self._first: PairResult | None = None
        self._every: list[PairResult] | None = None

    def first_finding(self) -> PairResult | None:
        """Any one contact, which is not placed or measured; else an undecided pair. None if all is proven."""
        setup = self.setup
        path = self.path
        first = setup.prover.first_finding(path.curve, path.window, self._table, self._candidates, self._most_tests)
        if first is None:
            self._every = []
        elif self._learn([first]) or first.place == inf:
            first = min(self.every_finding(), key=lambda finding: finding.place, default=None)
        if first is None and self._candidates is setup.moving.mechanism.all_candidates:
            setup.candidates = setup.moving.mechanism.moving_candidates
        self._first = first
        return first

    def every_finding(self) -> list[PairResult]:
        """Each pair's first contact, and the pairs that are undecided."""
        path = self.path
        while self._every is None:
            self._catch_up()
            arguments = path.curve, path.window, self._table, self._candidates, self._most_tests, self._first
            findings = self.setup.prover.every_finding(*arguments)
            if not self._learn(findings):
                self._every = findings
        return self._every

    def nearest(self, within_m: float | None = None) -> list[PairResult]:
        """The nearest of the pairs that must keep apart, or each within a distance; and those that are undecided.

        This object answers no other question afterwards.
        """
        prover = self.setup.prover
        while True:
            arguments = self.path.curve, self.path.window, self._table, self._most_tests
            findings = prover.nearest(*arguments) if within_m is None else prover.every_near(*arguments, within_m)
            if not self._learn(findings):
                return findings
            self._pass_over_touching_pairs()

    def contact(self, finding: PairResult) -> Contact:
        a, b = self.setup.members(finding.pair)
        spot = self.path.spot(finding.place)
        return Contact(
            a=a.name,
            b=b.name,
            waypoint=spot.waypoint,
            fraction=spot.fraction,
            distance_m=finding.distance_m,
            point_m=finding.point_m,
            positions=self.setup.moving.positions(spot.positions),
            possible=a.kind is not BodyKind.EXACT or b.kind is not BodyKind.EXACT,
            time_s=spot.time_s,
            cause=self.setup.moving.cause,
        )

    def _learn(self, findings: list[PairResult]) -> bool:
        """Whether any of these pairs turns out to need something else than the proof took it to."""
        setup = self.setup
        misjudged = False
        for finding in findings:
            misjudged |= setup.ask(finding.pair)
            gap = setup.gaps[finding.pair]
            if gap.end_gap_m < gap.gap_m and finding.pair not in self._stretches:
                self._stretches[finding.pair] = self._stretches_of(finding.pair, gap.gap_m + _WOBBLE_M)
                misjudged = True
        if misjudged:
            setup.table = setup.table_with({})
            self._table = setup.table_with(self._stretches) if self._stretches else setup.table
        self._asked = len(setup.gaps)
        return misjudged

    def _pass_over_touching_pairs(self) -> None:
        """A pair that comes to touch at an end of the motion passes every small distance on its way there."""
        ends = {pair: (inf, inf) for pair, places in self._stretches.items() if places != (-inf, inf)}
        self._stretches |= {pair: places for pair, places in ends.items() if self.setup.gaps[pair].end_gap_m < 0}
        self._table = self.setup.table_with(self._stretches)

    def _catch_up(self) -> None:
        """Other paths may have asked about more pairs since this one was last proven."""
        if self._asked != len(self.setup.gaps):
            self._table = self.setup.table_with(self._stretches)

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
            until = self.setup.prover.end_of_stretch(path.curve, pair, gap_m, begins, last)
        if ends is not None and until < inf:
            since = self.setup.prover.end_of_stretch(path.curve, pair, gap_m, ends, first)
            since = -inf if since == inf else since
        return -inf if until == begins else until, inf if since == ends else since
