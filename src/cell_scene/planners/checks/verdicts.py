"""Turns what the proof has found into a Result or a Clearance."""

from collections.abc import Sequence
from functools import partial
from math import inf

from cell_scene.planners.checks.context import CheckContext
from cell_scene.planners.checks.linkage import stale_robot
from cell_scene.planners.checks.results import Clearance, Contact, Result
from cell_scene.planners.checks.stages import Inquiry
from cell_scene.proof.prove import CLEARANCE_ERROR_M
from cell_scene.proof.prover import Finding
from cell_scene.scene.snapshot import CellSnapshot, Reason

type Found = tuple[Inquiry, Finding]
"""An inquiry that is not proven, with its first finding."""
type Objections = tuple[Sequence[Contact], Sequence[Reason]]
"""What speaks against a motion, apart from what the proof finds."""


def result_of(bench: CheckContext, snapshot: CellSnapshot, found: Sequence[Found], objections: Objections) -> Result:
    """One sure contact decides. The others are sought only when somebody reads them."""
    if not found:
        return Result.of(snapshot, *objections)
    complete = partial(_complete, bench, snapshot, found, objections)
    for inquiry, first in found:
        if first.place < inf and not _stale_carriers(bench, snapshot, inquiry, first):
            return Result.blocked(snapshot, complete)
    return complete()


def clearance_of(bench: CheckContext, snapshot: CellSnapshot, inquiry: Inquiry) -> Clearance:
    findings = inquiry.nearest()
    if not findings:
        return Clearance(inf, reasons=(*inquiry.path.reasons, *snapshot.reasons))
    return _clearance(bench, snapshot, inquiry, findings[-1])  # An undecided pair comes last, and counts.


def nearnesses(bench: CheckContext, snapshot: CellSnapshot, inquiry: Inquiry, within_m: float) -> list[Clearance]:
    """The clearance of each pair that must keep apart, and comes within this distance."""
    findings = inquiry.nearest(within_m + CLEARANCE_ERROR_M)
    return [_clearance(bench, snapshot, inquiry, finding) for finding in findings]


def _clearance(bench: CheckContext, snapshot: CellSnapshot, inquiry: Inquiry, finding: Finding) -> Clearance:
    reasons = (*inquiry.path.reasons, *snapshot.reasons)
    a, b = inquiry.stage.members(finding.pair)
    if finding.place == inf:  # No distance at all is proven of an undecided pair.
        return Clearance(0.0, a.name, b.name, reasons=(_undecided(inquiry, finding), *reasons))
    if stale := _stale_carriers(bench, snapshot, inquiry, finding):
        reasons = tuple(dict.fromkeys((*reasons, *map(stale_robot, stale))))
    waypoint, fraction, time_s, positions = inquiry.path.spot(finding.place)
    distance_m = max(finding.distance_m - CLEARANCE_ERROR_M, 0.0)
    named = inquiry.stage.rig.positions(positions)
    return Clearance(distance_m, a.name, b.name, waypoint, fraction, time_s, named, finding.point_m, reasons)


def _complete(bench: CheckContext, snapshot: CellSnapshot, found: Sequence[Found], objections: Objections) -> Result:
    contacts = list(objections[0])
    reasons = list(objections[1])
    with bench.lock:
        for inquiry, _ in found:
            for finding in inquiry.every_finding():
                if finding.place == inf:
                    reasons.append(_undecided(inquiry, finding))
                elif stale := _stale_carriers(bench, snapshot, inquiry, finding):
                    reasons += map(stale_robot, stale)
                else:
                    contacts.append(inquiry.contact(finding))
    return Result.of(snapshot, contacts, reasons)


def _stale_carriers(bench: CheckContext, snapshot: CellSnapshot, inquiry: Inquiry, finding: Finding) -> list[str]:
    """A stale robot is wherever it can reach, which says nothing about where it is."""
    if not snapshot.stale_robots:
        return []
    other = inquiry.stage.members(finding.pair)[1].name
    if other in inquiry.stage.rig.names:
        return []
    return sorted(snapshot.stale_robots.intersection(bench.linkage.robots_above(other, snapshot)))


def _undecided(inquiry: Inquiry, finding: Finding) -> Reason:
    a, b = inquiry.stage.members(finding.pair)
    text = f"{a.name} could not be proven clear of {b.name} in bounded time. Give them more room, or simpler shapes."
    return Reason("SCENE_CHECK_UNDECIDED", a.name, text)
