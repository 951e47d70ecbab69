"""Proves a rig's path clear of obstacles and of itself, or finds each pair's first contact.

A doubt is two bodies over one interval of the path. Bounds, then the second body's box, then planes from Tesseract
remove doubts. The intervals that remain are split, which shrinks their slack 64-fold, and tried again.
"""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from cell_scene.geometry.poses import Floats, Indices, Mask, transform_points
from cell_scene.planners.checks.gauge import Gauge
from cell_scene.planners.checks.obstacles import Obstacles
from cell_scene.planners.checks.paths import Path
from cell_scene.planners.checks.planes import TOUCH_M, Encounter, Touch
from cell_scene.planners.checks.results import Contact
from cell_scene.planners.checks.rig import Rig, Samples
from cell_scene.planners.checks.rules import Need
from cell_scene.planners.checks.volumes import Member, Table, bounds_of, flipped, require_numbers
from cell_scene.planners.world import BodyKind
from cell_scene.scene.snapshot import CellSnapshot

READINGS_PER_STRETCH = 20_000
"""Tesseract is asked this often at most for one stretch of a path. What is open then is unknown."""
_LOCATED_M = 2.5e-4
_SHORTEST_M = 1e-6
_BODIES_AT_ONCE = 256
_ENDS = np.array([0, 1])

type Pair = tuple[str, str]


class Course:
    """A rig and its path, at the knots of the first look. It does not depend on the obstacles.

    meets: (E,) the entities that it is checked against; by default all but its own bodies.
    """

    def __init__(self, rig: Rig, waypoints: Floats, meets: Mask | None = None) -> None:
        self.rig, self.path, self.meets = rig, Path(waypoints), rig.others if meets is None else meets
        self.levers = rig.levers_along(waypoints)
        self.stretches = [Samples(rig, self.levers, *look) for look in self.path.first_knots()] if rig.names else []
        self.bounds = np.full(6, -np.inf)
        for samples in self.stretches:
            np.maximum(self.bounds, samples.body_bounds.max(axis=0), out=self.bounds)
        require_numbers(self.bounds)


@dataclass
class Findings:
    """By pair, the rig's body first. ``undecided`` pairs were neither proven apart nor found to meet."""

    contacts: dict[Pair, Contact] = field(default_factory=dict)
    undecided: set[Pair] = field(default_factory=set)

    def forget(self, obstacles: set[str]) -> None:
        self.contacts = {pair: contact for pair, contact in self.contacts.items() if pair[1] not in obstacles}
        self.undecided = {pair for pair in self.undecided if pair[1] not in obstacles}


class Proof:
    """One run over a course, which adds to the findings."""

    def __init__(self, gauge: Gauge, course: Course, findings: Findings, snapshot: CellSnapshot) -> None:
        self._gauge, self._course, self._findings, self._snapshot = gauge, course, findings, snapshot
        self._needs: dict[Pair, Need | None] = {}
        self._met_at: dict[Pair, float] = {}
        self._last_reading = 0

    def run(self, obstacles: Obstacles, rows: Indices, *, own_pairs: bool) -> None:
        """Against the obstacles in ``rows``, and the rig against itself if ``own_pairs``."""
        table = self._course.rig.table.joined(obstacles.table, rows)
        theirs = obstacles.flipped_bounds[:, rows]
        for samples in self._course.stretches:
            self._last_reading = self._gauge.readings + READINGS_PER_STRETCH + 8 * len(table.members)
            doubts = self._overlaps(samples, theirs, own_pairs)
            while doubts.shape[1] and (doubts := self._examine(samples, table, doubts)).shape[1]:
                samples, doubts = self._split(samples, doubts)
        self._findings.undecided -= self._findings.contacts.keys()

    def _overlaps(self, samples: Samples, theirs: Floats, own_pairs: bool) -> Indices:
        """Doubts (3, D), as body, other body and interval, where the bounds overlap. Each pair's are together."""
        bounds, found = samples.bounds, [np.empty((3, 0), dtype=np.intp)]
        if own_pairs:
            a, b = self._course.rig.pairs
            which, intervals = ((bounds[a] + flipped(bounds)[b]).min(axis=2) >= 0).nonzero()
            found.append(np.array([a[which], b[which], intervals]))
        for first in range(0, len(bounds), _BODIES_AT_ONCE) if theirs.size else ():
            least = -samples.body_bounds[first : first + _BODIES_AT_ONCE].T
            a, b = (theirs[:, None] >= least[:, :, None]).all(axis=0).nonzero()
            a += first
            which, intervals = (theirs[:, b, None] >= -bounds.transpose(2, 0, 1)[:, a]).all(axis=0).nonzero()
            found.append(np.array([a[which], b[which] + len(bounds), intervals]))
        return np.concatenate(found, axis=1)

    def _examine(self, samples: Samples, table: Table, doubts: Indices) -> Indices:
        """The doubts that need shorter intervals."""
        a, b, intervals = doubts
        b_from_a = _relative_poses(samples, table, doubts)
        slack_m = samples.slack_m[table.frames[a], table.frames[b], intervals]
        apart_m = _box_gaps(b_from_a, table.half_m[a], table.half_m[b]) - slack_m
        near = (apart_m <= table.padding_m[a] + table.padding_m[b]).nonzero()[0]
        pair_keys = a[near] * len(table.members) + b[near]
        starts = [0, *((pair_keys[1:] != pair_keys[:-1]).nonzero()[0] + 1).tolist(), len(near)] if len(near) else []
        left: list[int] = []
        for start, stop in pairwise(starts):
            some = near[start:stop]
            first, second = table.members[a[some[0]]], table.members[b[some[0]]]
            pair = first.name, second.name
            if pair not in self._needs:
                self._needs[pair] = self._course.rig.rules.need(first, second, self._snapshot)
            if (need := self._needs[pair]) is None:
                continue
            some = some[apart_m[some] <= need.gap_m]
            if pair in self._met_at:
                some = some[samples.knots[intervals[some]] < self._met_at[pair]]
            if not len(some):
                continue
            unproven, touch = self._meet(first, second, b_from_a[some], slack_m[some], samples, intervals[some])
            if touch is not None:
                knot = int(intervals[some[touch.interval]]) + touch.end
                world_from_box = samples.frames[second.frame, knot] @ table.frame_from_box[b[some[0]]]
                self._record(first, second, samples, knot, touch, world_from_box)
            if unproven:
                travel_m = samples.travel_m[first.frame, second.frame, intervals[some[unproven]]]
                left += some[unproven][self._worth_splitting(pair, travel_m)].tolist()
        return doubts[:, left]

    def _meet(
        self, a: Member, b: Member, b_from_a: Floats, slack_m: Floats, samples: Samples, intervals: Indices
    ) -> tuple[list[int], Touch | None]:
        pair, rules = (a.name, b.name), self._course.rig.rules
        while (need := self._needs[pair]) is not None:
            gap_m = need.gap_m - (a.excess_m + b.excess_m if need.gap_m < 0 else 0.0)
            encounter = Encounter(self._gauge, a.volume.pieces, b.volume.pieces, b_from_a, slack_m, gap_m)
            unproven, touch = encounter.settle(self._last_reading)
            if touch is None:
                return unproven, None
            depth_m, at_start = -touch.reading.distance_m, samples.knots[intervals[touch.interval] + touch.end] == 0
            if rules.reconsider(a, b):
                self._needs[pair] = rules.need(a, b, self._snapshot)
            elif at_start and 0 < depth_m <= need.doubt_m:
                self._needs[pair] = need._replace(gap_m=-depth_m - TOUCH_M)
            else:
                return unproven, touch
        return [], None

    def _worth_splitting(self, pair: Pair, travel_m: Floats) -> Mask:
        """What is given up leaves the pair undecided, unless it has met."""
        shortest_m = _LOCATED_M if pair in self._met_at else _SHORTEST_M
        worth = (travel_m > shortest_m) & (self._gauge.readings < self._last_reading)
        if not worth.all():
            self._findings.undecided.add(pair)
        return worth

    def _record(self, a: Member, b: Member, samples: Samples, knot: int, touch: Touch, world_from_b: Floats) -> None:
        path, place = self._course.path, float(samples.knots[knot])
        x, y, z = transform_points(world_from_b, touch.reading.point_m[None])[0].tolist()
        self._met_at[a.name, b.name] = place
        self._findings.contacts[a.name, b.name] = Contact(
            a=a.name,
            b=b.name,
            waypoint=path.waypoint_at(place),
            fraction=place / path.length if place else 0.0,
            distance_m=touch.reading.distance_m,
            point_m=(x, y, z),
            positions=dict(zip(self._course.rig.leaders, samples.positions[knot].tolist(), strict=True)),
            possible=a.kind is not BodyKind.EXACT or b.kind is not BodyKind.EXACT,
        )

    def _split(self, samples: Samples, doubts: Indices) -> tuple[Samples, Indices]:
        course, intervals = self._course, doubts[2]
        knots = course.path.finer_knots(samples.knots, np.unique(intervals))
        firsts = np.searchsorted(knots, samples.knots[intervals])
        counts = np.searchsorted(knots, samples.knots[intervals + 1]) - firsts
        finer = np.repeat(doubts, counts, axis=1)
        finer[2] = np.arange(counts.sum()) + np.repeat(firsts - (np.cumsum(counts) - counts), counts)
        return Samples(course.rig, course.levers, knots, course.path.at(knots)), finer


def _relative_poses(samples: Samples, table: Table, doubts: Indices) -> Floats:
    """(D, 2, 4, 4): the first body's box in the second's, at both ends of the interval."""
    a, b, intervals = doubts
    knots = intervals[:, None] + _ENDS
    world_from_b = samples.frames[table.frames[b, None], knots].reshape(-1, 8, 4) @ table.frame_from_box[b]
    world_from_b = world_from_b.reshape(-1, 2, 4, 4)
    poses = samples.boxes[a[:, None], knots]
    poses[..., :3, 3] -= world_from_b[..., :3, 3]
    world_from_b[..., :3, 3] = 0.0
    b_from_a: Floats = np.ascontiguousarray(world_from_b.swapaxes(2, 3)) @ poses
    return b_from_a


def _box_gaps(b_from_a: Floats, half_a: Floats, half_b: Floats) -> Floats:
    """(D,): how far the first box is beyond one and the same face of the second at both ends."""
    at_ends = bounds_of(b_from_a, half_a)
    beyond = -np.maximum(at_ends[:, 0], at_ends[:, 1]).reshape(-1, 2, 3) - half_b[:, None]
    gaps: Floats = beyond.reshape(-1, 6).max(axis=1)
    return gaps
