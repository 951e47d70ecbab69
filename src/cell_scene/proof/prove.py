"""Proves moving bodies apart from obstacles and from each other along a path, or finds where they meet.

A candidate is a pair of bodies over an interval of the path. If a plane that is fixed to the second has the first
beyond it at both ends, by the gap plus the slack, it has it there all the way. Otherwise the far end is tested for a
contact, and the interval is halved, which quarters its slack. Halves are taken in order, so a first contact is found.
"""

from math import ceil, inf
from typing import NamedTuple

from cell_scene.proof.compile import entry, inlined, kernel
from cell_scene.proof.distance import is_nested, least_distance
from cell_scene.proof.motion import MOST_KNOTS, advance_to, drift_of, relative_pose, set_knot, set_strides, world_pose
from cell_scene.proof.records import (
    EVERY_OBSTACLE,
    NONE,
    Bodies,
    Body,
    Candidates,
    Curve,
    Flags,
    Gaps,
    Integers,
    JointTree,
    PairResults,
    Pose,
    Rows,
    Scratch,
    Scratches,
    Shapes,
    Tree,
)
from cell_scene.proof.tree import overlaps
from cell_scene.proof.vectors import (
    box_bounds,
    highest,
    length,
    lowest,
    minus,
    nearest_on_segment,
    placed,
    placed_back,
    pose_of,
    store_vector,
    vector_of,
)

RESOLUTION_M = 5e-5
"""A pair that comes this near to its gap is in contact. Without such a band, a graze could be refined for ever."""
CLEARANCE_ERROR_M = 8e-5
"""No pair comes nearer than the least distance found, less this."""
FIRST_FINDING, EVERY_FINDING, LEAST_DISTANCE, EVERY_DISTANCE = range(4)
"""What is asked: any one contact, each pair's first, the nearest pair, or where each pair is nearest."""
OUT_OF_ROOM = -1

_LONGEST_INTERVAL = 1.6
_COARSE_SLACK_M = 0.004
"""With more slack, a body that fails against one obstacle is halved without trying the others."""


class Job(NamedTuple):
    """All that a proof reads but its path, and its room to work in.

    bodies: Those that move. With the obstacles after them, they are numbered for ``candidates``, ``gaps`` and findings.
    meets: For each obstacle, whether it counts.
    gaps: Sorted by pair, which is ``a << 32 | b``. A gap of minus infinity is not checked. A pair that is not listed
        must keep its paddings and the lesser of its margins.
    open_candidates: Starts with the candidates to prove.
    latest: For each moving body, its latest finding.
    """

    shapes: Shapes
    motion: JointTree
    bodies: Bodies
    obstacles: Bodies
    tree: Tree
    meets: Flags
    gaps: Gaps
    candidates: Candidates
    open_candidates: Candidates
    findings: PairResults
    latest: Integers
    scratches: Scratches


@inlined
def _body(job: Job, number: int) -> Body:
    return job.bodies[number] if number < len(job.bodies) else job.obstacles[number - len(job.bodies)]


@inlined
def _widest_gap(a: Body, b: Body) -> float:
    return float(a.padding_m + b.padding_m + min(a.margin_m, b.margin_m))


@kernel
def _needed_gap(gaps: Gaps, pair: int, widest_m: float, start: float, end: float) -> float:
    """The most that the pair needs anywhere between two places."""
    first = 0
    last = len(gaps)
    while first < last:
        middle = (first + last) // 2
        gap = gaps[middle]
        if gap.pair == pair:
            return float(gap.end_gap_m if end <= gap.until or start >= gap.since else gap.gap_m)
        if gap.pair < pair:
            first = middle + 1
        else:
            last = middle
    return widest_m


@kernel
def _finding_of(findings: PairResults, latest: Integers, a: int, b: int) -> int:
    number: int = latest[a]
    while number != NONE and findings[number].b != b:
        number = findings[number].previous
    return number


@kernel
def _note(
    findings: PairResults,
    latest: Integers,
    scratch: Scratch,
    question: int,
    a: int,
    b: int,
    place: float,
    distance_m: float,
) -> None:
    """Keeps the earliest contact of each pair, or the least distance. An undecided pair has an infinite place."""
    if question == LEAST_DISTANCE and place < inf:
        number = 0 if distance_m < scratch.least_m else NONE
        scratch.least_m = min(scratch.least_m, distance_m)
    else:
        number = _finding_of(findings, latest, a, b)
        if number == NONE and scratch.findings == len(findings):
            scratch.is_full = True
        elif number == NONE:
            number = scratch.findings
            scratch.findings += 1
            findings[number].previous = latest[a]
            latest[a] = number
        elif question >= LEAST_DISTANCE:
            number = number if distance_m < findings[number].distance_m else NONE
        else:
            number = number if place < findings[number].place else NONE
    if number != NONE:
        finding = findings[number]
        finding.a = a
        finding.b = b
        finding.place = place
        finding.distance_m = distance_m


@inlined
def _distance_to_beat(job: Job, question: int, a: int, b: int) -> float:
    if question == EVERY_DISTANCE:
        number = _finding_of(job.findings, job.latest, a, b)
        if number != NONE:
            return float(job.findings[number].distance_m)
    return float(job.scratches[0].least_m)


@kernel
def _test_knot(job: Job, question: int, number_a: int, number_b: int, place: float, pose: Pose, nests: bool) -> None:
    """If it ``nests``, one body may also lie wholly within the other."""
    scratch = job.scratches[0]
    a = job.bodies[number_a]
    b = _body(job, number_b)
    gap_m = _needed_gap(job.gaps, number_a << 32 | number_b, _widest_gap(a, b), place, place)
    band_m = RESOLUTION_M
    floor_m = inf
    if question >= LEAST_DISTANCE:
        if gap_m < 0:
            return
        gap_m = _distance_to_beat(job, question, number_a, number_b)
        band_m = floor_m = 0.0
    distance_m, is_opened = least_distance(job.shapes, scratch, a, b, pose, pose, False, gap_m, band_m, 0.0, floor_m)
    if nests and is_opened and is_nested(job.shapes, scratch, a, b, pose, gap_m):
        distance_m = 0.0
    if distance_m < inf:
        _note(job.findings, job.latest, scratch, question, number_a, number_b, place, distance_m)


@inlined
def _are_spheres_apart(job: Job, a: Body, b: Body, knot: int, enough_m: float) -> bool:
    """Most pairs of moving bodies are, and this needs no relative poses."""
    frames = job.motion.frames
    centre_a = vector_of(a.pose.origin)
    centre_b = vector_of(b.pose.origin)
    start = placed_back(pose_of(frames[0, b.frame].pose), placed(pose_of(frames[0, a.frame].pose), centre_a))
    end = placed_back(pose_of(frames[knot, b.frame].pose), placed(pose_of(frames[knot, a.frame].pose), centre_a))
    nearest = nearest_on_segment(minus(start, centre_b), minus(end, centre_b))
    return bool(length(nearest) > a.radius_m + b.radius_m + enough_m)


@kernel
def _settle_pair(
    job: Job, question: int, number_a: int, number_b: int, knot: int, at_start: bool, slack_m: float, travel_m: float
) -> bool:
    """Tries one candidate over the interval from knot 0 to this one. False if it needs shorter intervals."""
    scratch = job.scratches[0]
    shapes = job.shapes
    a = job.bodies[number_a]
    b = _body(job, number_b)
    near = job.motion.knots[0]
    far = job.motion.knots[knot]
    gap_m = _needed_gap(job.gaps, number_a << 32 | number_b, _widest_gap(a, b), near.place, far.place)
    if gap_m == -inf or (question >= LEAST_DISTANCE and gap_m < 0):
        return True
    if question >= LEAST_DISTANCE:
        gap_m = _distance_to_beat(job, question, number_a, number_b) - CLEARANCE_ERROR_M
        if gap_m <= 0:
            return True
    elif scratch.findings:
        finding = _finding_of(job.findings, job.latest, number_a, number_b)
        if finding != NONE and job.findings[finding].place <= near.place:
            return True
    end = relative_pose(job.motion, a, b, knot)
    start = relative_pose(job.motion, a, b, 0)
    # A body cannot get into a solid without crossing its surface, unless it may overlap it.
    nests = at_start or gap_m < 0
    if travel_m < RESOLUTION_M / 2:  # Either it meets at an end, or it keeps its gap all the way.
        if at_start:
            _test_knot(job, question, number_a, number_b, near.place, start, nests)
        if travel_m > 0 or not at_start:
            _test_knot(job, question, number_a, number_b, far.place, end, False)
        return True
    if least_distance(shapes, scratch, a, b, start, end, True, gap_m, slack_m, inf, inf)[0] == inf:
        return True
    may_halve = scratch.tests_left > 0 and knot < MOST_KNOTS - 1
    if may_halve and slack_m > RESOLUTION_M and scratch.lower_m > gap_m:  # Only the slack is too much.
        return False
    is_untested = far.is_new or slack_m <= _COARSE_SLACK_M
    if shapes.nodes[a.root].left != NONE or shapes.nodes[b.root].left != NONE:
        # Halving is cheaper than opening a root, and is enough wherever the roots themselves are apart.
        is_coarse = may_halve and slack_m > RESOLUTION_M
        if is_coarse and least_distance(shapes, scratch, a, b, end, end, False, gap_m, 0.0, inf, inf)[0] == inf:
            return False
        # A hull that is in a convex shape mostly means a contact, which saves the walk along the interval.
        if is_untested and question == FIRST_FINDING and shapes.nodes[b.root].left == NONE:
            _test_knot(job, question, number_a, number_b, far.place, end, False)
            is_untested = False
            if scratch.findings:
                return True
        if least_distance(shapes, scratch, a, b, start, end, True, gap_m, slack_m, 2 * slack_m, inf)[0] == inf:
            if nests and is_nested(shapes, scratch, a, b, start, gap_m):
                _note(job.findings, job.latest, scratch, question, number_a, number_b, near.place, 0.0)
            return True
    if is_untested:
        _test_knot(job, question, number_a, number_b, far.place, end, False)
    if not may_halve:
        _note(job.findings, job.latest, scratch, question, number_a, number_b, inf, 0.0)
    return not may_halve


@inlined
def _reopen(job: Job, a: int, b: int) -> None:
    scratch = job.scratches[0]
    if scratch.candidates == len(job.open_candidates):
        scratch.is_full = True
        return
    job.open_candidates[scratch.candidates].a = a
    job.open_candidates[scratch.candidates].b = b
    scratch.candidates += 1


@inlined
def _is_answered(scratch: Scratch, question: int) -> bool:
    if question == FIRST_FINDING:
        return bool(scratch.findings > 0 or scratch.is_full)
    return bool(scratch.least_m <= CLEARANCE_ERROR_M or scratch.is_full)


@inlined
def _try_obstacles(job: Job, question: int, number: int, knot: int, at_start: bool) -> None:
    scratch = job.scratches[0]
    body = job.bodies[number]
    root = job.shapes.nodes[body.root]
    slack_m, travel_m = drift_of(job.motion, body, 0, knot)
    low, high = box_bounds(world_pose(job.motion, body, 0), vector_of(root.centre), vector_of(root.half))
    far_low, far_high = box_bounds(world_pose(job.motion, body, knot), vector_of(root.centre), vector_of(root.half))
    low = lowest(low, far_low)
    high = highest(high, far_high)
    candidates_before = scratch.candidates
    index = 0
    while index < len(job.tree):
        branch = job.tree[index]
        gap_m = scratch.least_m if question >= LEAST_DISTANCE else body.padding_m + body.margin_m
        if not overlaps(branch, low, high, slack_m + gap_m + root.radius_m):
            index = branch.after
            continue
        index += 1
        if branch.item == NONE or not job.meets[branch.item] or job.obstacles[branch.item].root == NONE:
            continue
        obstacle = len(job.bodies) + branch.item
        if not _settle_pair(job, question, number, obstacle, knot, at_start, slack_m, travel_m):
            if slack_m > _COARSE_SLACK_M:
                scratch.candidates = candidates_before
                _reopen(job, number, EVERY_OBSTACLE)
                return
            _reopen(job, number, obstacle)
        if _is_answered(scratch, question):
            return


@inlined
def _try_interval(job: Job, question: int, knot: int, at_start: bool) -> None:
    """Appends the candidates that stay open to those of the interval."""
    scratch = job.scratches[0]
    far = job.motion.knots[knot]
    scratch.candidates = far.last_candidate
    for index in range(far.first_candidate, far.last_candidate):
        candidate = job.open_candidates[index]
        if candidate.b == EVERY_OBSTACLE:
            _try_obstacles(job, question, candidate.a, knot, at_start)
        else:
            a = job.bodies[candidate.a]
            b = _body(job, candidate.b)
            slack_m, travel_m = drift_of(job.motion, a, b.frame, knot)
            gap_m = scratch.least_m if question >= LEAST_DISTANCE else _widest_gap(a, b)
            if _are_spheres_apart(job, a, b, knot, gap_m + slack_m):
                continue
            if not _settle_pair(job, question, candidate.a, candidate.b, knot, at_start, slack_m, travel_m):
                _reopen(job, candidate.a, candidate.b)
        if _is_answered(scratch, question):
            return


@inlined
def _prove_window(job: Job, curve: Curve, question: int, start: float, end: float) -> None:
    """The knots are a stack: knot 0 is where the proof has got to, and the top one ends the interval that is next."""
    scratch = job.scratches[0]
    motion = job.motion
    knots = motion.knots
    count = max(ceil((end - start) / _LONGEST_INTERVAL), 1)
    for turn in range(count):
        # A contact or a near pass is likelier in the middle, so that comes first unless the earliest is wanted.
        piece = turn if question == EVERY_FINDING else (count - 1) // 2 + (turn + 1) // 2 * (1 if turn % 2 else -1)
        top = 1
        set_knot(motion, curve, 0, start + (end - start) * piece / count)
        set_knot(motion, curve, top, end if piece == count - 1 else start + (end - start) * (piece + 1) / count)
        knots[top].first_candidate = 0
        knots[top].last_candidate = len(job.candidates)
        while top:
            set_strides(motion, curve, top)
            _try_interval(job, question, top, knots[0].place == start)
            if _is_answered(scratch, question):
                return
            if scratch.candidates == knots[top].last_candidate:
                advance_to(motion, top)
                top -= 1
                continue
            knots[top].is_new = False
            knots[top + 1].first_candidate = knots[top].first_candidate = knots[top].last_candidate
            knots[top + 1].last_candidate = knots[top].last_candidate = scratch.candidates
            set_knot(motion, curve, top + 1, (knots[0].place + knots[top].place) / 2)
            top += 1


@inlined
def _measure(job: Job, curve: Curve, number: int) -> None:
    """Fills in a finding's distance and its point in the world."""
    scratch = job.scratches[0]
    finding = job.findings[number]
    a = job.bodies[finding.a]
    b = _body(job, finding.b)
    set_knot(job.motion, curve, 0, finding.place)
    pose = relative_pose(job.motion, a, b, 0)
    floor_m = 0.0 if a.has_mesh and b.has_mesh else -inf  # The depth of one triangle in another says nothing.
    distance_m, is_opened = least_distance(job.shapes, scratch, a, b, pose, pose, False, inf, 0.0, 0.0, floor_m)
    if distance_m > 0 and is_opened and is_nested(job.shapes, scratch, a, b, pose, 0.0):
        distance_m = -distance_m
    finding.distance_m = distance_m
    store_vector(finding.point, placed(world_pose(job.motion, b, 0), vector_of(scratch.point)))


@entry
def prove(job: Job, curve: Curve, windows: Rows, question: int, known: int, within_m: float, most_tests: int) -> int:
    """Answers a question about windows (K, 2) of a curve, each from one place to another, or to the end.

    For FIRST_FINDING, finding ``k`` is that of window ``k``, and its ``a`` is NONE if the window is proven.
    For EVERY_FINDING, the first ``known`` findings are contacts that were found before.
    For LEAST_DISTANCE, finding 0 is the nearest pair, or has NONE; any others are undecided.
    Distances of ``within_m`` or more are passed over; it is infinite where contacts are asked for.

    Returns:
        How many findings there are, or OUT_OF_ROOM if they or the open candidates need longer arrays.
    """
    scratch = job.scratches[0]
    findings = job.findings
    scratch.is_full = False
    scratch.least_m = within_m
    scratch.findings = 0
    for number in range(len(job.candidates)):
        job.open_candidates[number].a = job.candidates[number].a
        job.open_candidates[number].b = job.candidates[number].b
    for number in range(len(job.latest)):
        job.latest[number] = NONE
    for number in range(known):
        finding = findings[number]
        _note(findings, job.latest, scratch, question, finding.a, finding.b, finding.place, 0.0)
    if question == LEAST_DISTANCE:
        findings[0].a = NONE
        scratch.findings = 1
    count = 0
    for window in range(len(windows) - 1, -1, -1):  # Backwards, since each window's search uses the first findings.
        scratch.tests_left = most_tests
        _prove_window(job, curve, question, windows[window, 0], min(windows[window, 1], curve.places[-1]))
        if scratch.is_full:
            return OUT_OF_ROOM
        if question == FIRST_FINDING:
            for number in range(scratch.findings):
                job.latest[findings[number].a] = NONE
            findings[window].a = findings[0].a if scratch.findings else NONE
            findings[window].b = findings[0].b
            findings[window].place = findings[0].place
            count += min(scratch.findings, 1)
            scratch.findings = 0
    for number in range(scratch.findings):
        if findings[number].a != NONE and findings[number].place < inf:
            _measure(job, curve, number)
    return int(count + scratch.findings)
