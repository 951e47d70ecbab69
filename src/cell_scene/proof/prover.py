"""The proof as Python sees it: a mechanism, obstacles, and the questions that can be asked about a curve."""

from collections.abc import Mapping
from functools import lru_cache
from math import inf
from typing import Any, NamedTuple

import numpy as np

from cell_scene.geometry.kinematics import Chain
from cell_scene.geometry.poses import IDENTITY, Floats, Indices, Mask, invert
from cell_scene.proof.curves import STRAIGHT
from cell_scene.proof.library import Library
from cell_scene.proof.motion import motion_of
from cell_scene.proof.placing import PlacedVolumes, Volume
from cell_scene.proof.prove import EVERY_DISTANCE, EVERY_FINDING, FIRST_FINDING, LEAST_DISTANCE, OUT_OF_ROOM, Job, prove
from cell_scene.proof.records import (
    BODY,
    CANDIDATE,
    EVERY_OBSTACLE,
    GAP,
    JOINT,
    NONE,
    PAIR_RESULT,
    SCRATCH,
    Curve,
    Records,
    stored_poses,
)
from cell_scene.proof.stretches import end_of_stretch
from cell_scene.proof.tree import NOWHERE, BoxTree

type Pair = tuple[int, int]
"""A moving body, and another or an obstacle. The obstacles are numbered after the moving bodies."""

AT_REST = Curve(np.zeros((2, 1)), np.zeros(2), STRAIGHT)
_NO_CHAIN = Chain((), (), {})


class PairResult(NamedTuple):
    """``place`` is infinite if the pair was neither proven apart nor found to meet. The rest is then not set."""

    pair: Pair
    place: float
    distance_m: float
    point_m: tuple[float, float, float]


class Drive(NamedTuple):
    """For each joint of a chain: its position is this column of a curve, times the multiplier, plus the offset."""

    columns: Indices
    multipliers: Floats
    offsets: Floats


_NO_DRIVE = Drive(np.zeros(0, dtype=np.intp), np.zeros(0), np.zeros(0))


class Mechanism:
    """Bodies on the frames of a chain. ``pairs`` (P, 2) are those of them that must be proven apart.

    all_candidates: Its pairs, and each body against the obstacles.
    obstacle_candidates: Without the pairs.
    moving_candidates: Without the bodies on frame 0 against the obstacles, which no curve has a bearing on.
    """

    def __init__(
        self, bodies: PlacedVolumes, frames: Indices, pairs: Indices, chain: Chain = _NO_CHAIN, drive: Drive = _NO_DRIVE
    ) -> None:
        # Each frame is turned so that its joint's axis is Z.
        z_from_frame = np.array([IDENTITY, *(_z_from_axis(joint.axis) for joint in chain.joints)])
        origins = z_from_frame[chain.parents] @ chain.parent_from_joint @ z_from_frame[1:].swapaxes(1, 2)
        joints = np.zeros(len(z_from_frame), dtype=JOINT)
        joints["pose"][1:] = stored_poses(origins)
        joints["spacing_m"][1:] = np.linalg.norm(origins[:, :3, 3], axis=1)
        joints["parent"][1:] = chain.parents
        joints["slides"][1:] = chain.sliding
        joints["column"][1:], joints["multiplier"][1:], joints["offset"][1:] = drive
        self.motion = motion_of(joints)
        self.bodies = np.empty(len(frames), dtype=BODY)
        on_frames = bodies._replace(poses=z_from_frame[frames] @ bodies.poses)
        on_frames.write(self.bodies, np.empty((len(frames), 6)), np.arange(len(frames)))
        self.bodies["frame"] = frames
        # The bodies farthest out are the likeliest to meet something, and come first.
        order = np.argsort(-frames, kind="stable")
        against_obstacles = np.column_stack([order, np.full(len(order), EVERY_OBSTACLE)])
        self.obstacle_candidates = _candidates(against_obstacles)
        self.all_candidates = _candidates(against_obstacles, pairs)
        self.moving_candidates = _candidates(against_obstacles[frames[order] > 0], pairs)
        self.scratches = np.zeros(1, dtype=SCRATCH)


class ObstacleTree:
    """Obstacles in the world, in numbered rows, of which any may be empty. It never changes."""

    def __init__(self, bodies: Records, boxes: Floats, older: BoxTree | None = None) -> None:
        self.bodies = bodies
        self._boxes = boxes
        self.tree = BoxTree(boxes, older)

    @classmethod
    def empty(cls, rows: int) -> "ObstacleTree":
        bodies = np.zeros(rows, dtype=BODY)
        bodies["root"] = NONE
        return cls(bodies, np.tile(NOWHERE, (rows, 1)))

    def updated(self, rows: Indices, obstacles: PlacedVolumes, emptied: Indices) -> "ObstacleTree":
        """With these obstacles in these rows, and other rows emptied. The tree is fitted to them, not built anew."""
        bodies = self.bodies.view(np.uint8).copy().view(BODY)
        boxes = self._boxes.copy()
        if len(emptied):
            bodies["root"][emptied] = NONE
            boxes[emptied] = NOWHERE
        obstacles.write(bodies, boxes, rows)
        return ObstacleTree(bodies, boxes, self.tree)


def gap_table(gaps: Mapping[Pair, tuple[float, float, float, float]]) -> Records:
    """From each pair's gap, its end gap, and the places until and since which the end gap holds."""
    return np.array(sorted((a << 32 | b, *gap) for (a, b), gap in gaps.items()), dtype=GAP)


NO_GAPS = gap_table({})


class Prover:
    """A mechanism among those obstacles that ``meets`` (E,) picks. Provers of one mechanism must not run at once.

    In each question, ``windows`` (K, 2) are spans of places on the curve, and ``gaps`` come from `gap_table`. A pair
    that is still open after ``most_tests`` of convex shapes in one window is undecided.
    """

    def __init__(self, library: Library, mechanism: Mechanism, obstacles: ObstacleTree, meets: Mask) -> None:
        self._library = library
        self._mechanism = mechanism
        self._fixed = mechanism.motion, mechanism.bodies, obstacles.bodies, obstacles.tree.branches, meets
        self._open_candidates = np.empty(8 * len(mechanism.all_candidates) + 64, dtype=CANDIDATE)
        self._findings = np.zeros(16, dtype=PAIR_RESULT)
        self._latest = np.empty(len(mechanism.bodies), dtype=np.int32)
        self._job: Job | None = None

    def first_finding(
        self, curve: Curve, windows: Floats, gaps: Records, candidates: Records, most_tests: int
    ) -> PairResult | None:
        """Any one contact or undecided pair in the only window, unmeasured. None if there is none."""
        if not self._prove(curve, windows, gaps, candidates, FIRST_FINDING, 0, most_tests):
            return None
        return self._finding(0)

    def first_pairs(
        self, curve: Curve, windows: Floats, gaps: Records, candidates: Records, most_tests: int
    ) -> Indices:
        """(K, 2): the pair of any one finding in each window. It starts with NONE where there is none."""
        if len(self._findings) < len(windows):
            self._make_room(len(windows), len(self._open_candidates))
        self._prove(curve, windows, gaps, candidates, FIRST_FINDING, 0, most_tests)
        found = self._findings[: len(windows)]
        return np.column_stack([found["a"], found["b"]])

    def every_finding(
        self,
        curve: Curve,
        windows: Floats,
        gaps: Records,
        candidates: Records,
        most_tests: int,
        known: PairResult | None,
    ) -> list[PairResult]:
        """Each pair's first contact in the only window, measured. A known contact is among them, or an earlier one."""
        if known is not None:
            self._findings[0] = known.place, 0.0, (0.0, 0.0, 0.0), *known.pair, NONE
        count = self._prove(curve, windows, gaps, candidates, EVERY_FINDING, int(known is not None), most_tests)
        return [self._finding(number) for number in range(count)]

    def nearest(self, curve: Curve, windows: Floats, gaps: Records, most_tests: int) -> list[PairResult]:
        """The nearest of the pairs whose gap is not negative, if there is any, and those that are undecided.

        No pair comes nearer than its distance less CLEARANCE_ERROR_M.
        """
        # A look at the start gives a distance to beat, before anything is proven. Windows are taken last first.
        start, end = windows[0].tolist()
        windows = np.array([[start, end], [start, start]])
        count = self._prove(curve, windows, gaps, self._mechanism.all_candidates, LEAST_DISTANCE, 0, most_tests)
        findings = map(self._finding, range(count))
        return [finding for finding in findings if finding.pair[0] != NONE]

    def every_near(
        self, curve: Curve, windows: Floats, gaps: Records, most_tests: int, within_m: float
    ) -> list[PairResult]:
        """As `nearest`, for each pair that comes within this distance."""
        candidates = self._mechanism.all_candidates
        count = self._prove(curve, windows, gaps, candidates, EVERY_DISTANCE, 0, most_tests, within_m)
        return [self._finding(number) for number in range(count)]

    def end_of_stretch(self, curve: Curve, pair: Pair, gap_m: float, start: float, end: float) -> float:
        """Where, going from ``start`` to ``end``, the pair first leaves the gap. Infinite that way if it does not."""
        both = np.array(self._bodies(pair), dtype=BODY)
        motion = self._mechanism.motion
        return end_of_stretch(self._library.shapes, self._mechanism.scratches, motion, curve, both, gap_m, start, end)

    def widest_gap_m(self, pair: Pair) -> float:
        """What the pair must keep unless ``gaps`` says otherwise."""
        a, b = self._bodies(pair)
        return float(a["padding_m"] + b["padding_m"] + min(a["margin_m"], b["margin_m"]))

    def _bodies(self, pair: Pair) -> list[np.void]:
        _, moving, obstacles, _, _ = self._fixed
        return [moving[number] if number < len(moving) else obstacles[number - len(moving)] for number in pair]

    def _prove(
        self,
        curve: Curve,
        windows: Floats,
        gaps: Records,
        candidates: Records,
        question: int,
        known: int,
        most_tests: int,
        within_m: float = inf,
    ) -> int:
        while True:
            job = self._job
            if (
                job is None
                or job.gaps is not gaps
                or job.candidates is not candidates
                or job.shapes is not self._library.shapes
            ):
                room = self._open_candidates, self._findings, self._latest, self._mechanism.scratches
                job = self._job = Job(self._library.shapes, *self._fixed, gaps, candidates, *room)
            count = prove(job, curve, windows, question, known, within_m, most_tests)
            if count != OUT_OF_ROOM:
                return count
            self._make_room(4 * len(self._findings), 4 * len(self._open_candidates))

    def _make_room(self, findings: int, candidates: int) -> None:
        self._findings = np.resize(self._findings, findings)
        self._open_candidates = np.empty(candidates, dtype=CANDIDATE)
        self._job = None

    def _finding(self, number: int) -> PairResult:
        fields: Any = self._findings.item(number)
        place, distance_m, point_m, a, b, _ = fields
        return PairResult((a, b), place, distance_m, point_m)


def keep_gap(library: Library, a: Volume, b: Volume, b_from_a: Floats, gap_m: float) -> bool:
    """Whether two bodies at rest are not in contact at this gap. A negative gap lets them overlap."""
    if gap_m < 0:
        library.prepare_to_shrink(a)
        library.prepare_to_shrink(b)
    bodies = PlacedVolumes([a, b], np.array([b_from_a, IDENTITY]), np.zeros(2), np.zeros(2))
    mechanism = Mechanism(bodies, np.zeros(2, dtype=np.intp), np.array([[0, 1]]))
    prover = Prover(library, mechanism, _no_obstacles(), np.zeros(0, dtype=bool))
    gaps = gap_table({(0, 1): (gap_m, gap_m, 0.0, 0.0)})
    return prover.first_finding(AT_REST, np.zeros((1, 2)), gaps, mechanism.all_candidates, 1) is None


@lru_cache(maxsize=1)
def _no_obstacles() -> ObstacleTree:
    return ObstacleTree.empty(0)


def _candidates(*pairs: Indices) -> Records:
    return np.concatenate(pairs).astype(np.int32, order="C").view(CANDIDATE)[:, 0]


@lru_cache(maxsize=256)
def _z_from_axis(axis: tuple[float, float, float]) -> Floats:
    z = np.array(axis) / np.linalg.norm(axis)
    y = np.cross(z, np.eye(3)[np.abs(z).argmin()])
    y /= np.linalg.norm(y)
    frame_from_z = IDENTITY.copy()
    frame_from_z[:3, :3] = np.column_stack([np.cross(y, z), y, z])
    return invert(frame_from_z)
