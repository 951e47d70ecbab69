"""Turns what the proof has found into a Result or a Clearance."""

from collections.abc import Sequence
from functools import partial
from math import inf

from cell_scene.planners.checks.context import CheckContext
from cell_scene.planners.checks.linkage import stale_robot
from cell_scene.planners.checks.proofs import PathProof
from cell_scene.planners.checks.results import Clearance, Contact, Result
from cell_scene.proof.prove import CLEARANCE_ERROR_M
from cell_scene.proof.prover import PairResult
from cell_scene.scene.snapshot import CellSnapshot, Reason

type Found = tuple[PathProof, PairResult]
"""A proof that has failed, with its first finding."""
type Objections = tuple[Sequence[Contact], Sequence[Reason]]
"""What speaks against a motion, apart from what the proof finds."""


def result_of(context: CheckContext, snapshot: CellSnapshot, found: Sequence[Found], objections: Objections) -> Result:
    """One sure contact decides. The others are sought only when somebody reads them."""
    if not found:
        return Result.of(snapshot, *objections)
    complete = partial(_complete, context, snapshot, found, objections)
    for proof, first in found:
        if first.place < inf and not _stale_carriers(context, snapshot, proof, first):
            return Result.blocked(snapshot, complete)
    return complete()


def clearance_of(context: CheckContext, snapshot: CellSnapshot, proof: PathProof) -> Clearance:
    findings = proof.nearest()
    if not findings:
        return Clearance(inf, reasons=(*proof.path.reasons, *snapshot.reasons))
    return _clearance(context, snapshot, proof, findings[-1])  # An undecided pair comes last, and counts.


def nearnesses(context: CheckContext, snapshot: CellSnapshot, proof: PathProof, within_m: float) -> list[Clearance]:
    """The clearance of each pair that must keep apart, and comes within this distance."""
    findings = proof.nearest(within_m + CLEARANCE_ERROR_M)
    return [_clearance(context, snapshot, proof, finding) for finding in findings]


def _clearance(context: CheckContext, snapshot: CellSnapshot, proof: PathProof, finding: PairResult) -> Clearance:
    reasons = (*proof.path.reasons, *snapshot.reasons)
    a, b = proof.setup.members(finding.pair)
    if finding.place == inf:  # No distance at all is proven of an undecided pair.
        return Clearance(0.0, a.name, b.name, reasons=(_undecided(proof, finding), *reasons))
    if stale := _stale_carriers(context, snapshot, proof, finding):
        reasons = tuple(dict.fromkeys((*reasons, *map(stale_robot, stale))))
    waypoint, fraction, time_s, positions = proof.path.spot(finding.place)
    distance_m = max(finding.distance_m - CLEARANCE_ERROR_M, 0.0)
    named = proof.setup.moving.positions(positions)
    return Clearance(distance_m, a.name, b.name, waypoint, fraction, time_s, named, finding.point_m, reasons)


def _complete(context: CheckContext, snapshot: CellSnapshot, found: Sequence[Found], objections: Objections) -> Result:
    contacts = list(objections[0])
    reasons = list(objections[1])
    with context.lock:
        for proof, _ in found:
            for finding in proof.every_finding():
                if finding.place == inf:
                    reasons.append(_undecided(proof, finding))
                elif stale := _stale_carriers(context, snapshot, proof, finding):
                    reasons += map(stale_robot, stale)
                else:
                    contacts.append(proof.contact(finding))
    return Result.of(snapshot, contacts, reasons)


def _stale_carriers(context: CheckContext, snapshot: CellSnapshot, proof: PathProof, finding: PairResult) -> list[str]:
    """A stale robot is wherever it can reach, which says nothing about where it is."""
    if not snapshot.stale_robots:
        return []
    other = proof.setup.members(finding.pair)[1].name
    if other in proof.setup.moving.names:
        return []
    return sorted(snapshot.stale_robots.intersection(context.linkage.robots_above(other, snapshot)))


def _undecided(proof: PathProof, finding: PairResult) -> Reason:
    a, b = proof.setup.members(finding.pair)
    text = f"{a.name} could not be proven clear of {b.name} in bounded time. Give them more room, or simpler shapes."
    return Reason("SCENE_CHECK_UNDECIDED", a.name, text)
