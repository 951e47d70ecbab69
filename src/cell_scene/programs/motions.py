"""The checked legs of a step's motion, and several joined into one path."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from cell_scene.geometry.poses import Floats, Mask
from cell_scene.planners.checks.paths import Path
from cell_scene.planners.checks.results import Clearance, Contact, Result, Verdict
from cell_scene.planners.checks.trajectories import JointGroup
from cell_scene.programs.limits import limits_of
from cell_scene.programs.search import MOST_ROUNDS, find_way
from cell_scene.scene.snapshot import CellSnapshot, Reason


@dataclass(frozen=True, eq=False)
class Leg:
    """Waypoints (N, len(group.named)) from rest to rest, as checked. No segment takes less than ``least_s``."""

    group: JointGroup
    snapshot: CellSnapshot
    waypoints: Floats
    result: Result
    least_s: Floats | float = 0.0

    @classmethod
    def checked(
        cls, group: JointGroup, snapshot: CellSnapshot, waypoints: Floats, least_s: Floats | float = 0.0
    ) -> "Leg":
        return cls(group, snapshot, waypoints, group.check(snapshot, Path.straight(waypoints)), least_s)

    def has_free_ends(self) -> bool:
        """Whether another way could do better than this one."""
        ends = (self.group.check(self.snapshot, Path.straight(each[None])) for each in self.waypoints[[0, -1]])
        return all(end.verdict is Verdict.CLEAR for end in ends)

    def searched(self, free: Sequence[str]) -> "Leg":
        """A clear way between its ends, on which the ``free`` joints may go anywhere. Else itself, as unknown."""
        snapshot = self.snapshot
        start, goal = self.waypoints[[0, -1]]
        limits = limits_of(snapshot.cell).positions[_columns(snapshot, self.group.named)]
        bounds = np.where(np.isfinite(limits), limits, start[:, None] + [-np.pi, np.pi])
        bounds = np.where(np.isin(self.group.named, free)[:, None], bounds, start[:, None])

        def are_clear(starts: Floats, ends: Floats, has_ends: Mask) -> Mask:
            return self.group.clear_edges(snapshot, Path.edges(starts, ends), has_ends)

        way = find_way(are_clear, start, goal, bounds)
        if way is not None and (leg := Leg.checked(self.group, snapshot, way)).result.verdict is Verdict.CLEAR:
            return leg
        text = (
            f"The search found no way in {MOST_ROUNDS} rounds, though there may be one. On the direct way, "
            f"{self.result.contacts[0]}. Add a move through the gap before this step."
        )
        subject = self.group.robot or self.group.named[0]
        return replace(self, result=Result.of(snapshot, reasons=[Reason("SCENE_SEARCH_FAILED", subject, text)]))


@dataclass(frozen=True, eq=False)
class CheckedPath:
    """Waypoints (N, len(joints)), and when each is reached. Without joints, nothing moves."""

    joints: tuple[str, ...] = ()
    waypoints: Floats = field(default_factory=lambda: np.empty((0, 0)))
    times_s: Floats = field(default_factory=lambda: np.empty(0))
    contacts: tuple[Contact, ...] = ()
    reasons: tuple[Reason, ...] = ()
    clearance: Clearance | None = None

    @classmethod
    def joined(cls, legs: Sequence[Leg]) -> "CheckedPath":
        """Each leg starts where the one before ends. The places of contacts are then along the whole."""
        if not legs:
            return cls()
        joints = legs[0].group.named
        columns = _columns(legs[0].snapshot, joints)
        limits = limits_of(legs[0].snapshot.cell)
        waypoints = np.vstack([legs[0].waypoints[:1], *(leg.waypoints[1:] for leg in legs)])
        lengths = np.cumsum([0.0, *np.abs(np.diff(waypoints, axis=0)).sum(axis=1)])

        def along[Found: (Contact, Clearance)](found: Found, first: int) -> Found:
            length = float(np.interp(first + found.waypoint, np.arange(len(lengths)), lengths))
            return replace(
                found, waypoint=first + found.waypoint, fraction=length / lengths.item(-1) if length else 0.0
            )

        times_s = [0.0]
        contacts: list[Contact] = []
        clearances = []
        for leg in legs:
            first = len(times_s) - 1
            contacts += (along(contact, first) for contact in leg.result.contacts)
            clearances.append(along(leg.group.clearance(leg.snapshot, Path.straight(leg.waypoints)), first))
            times_s += (times_s[-1] + limits.times_s(columns, leg.waypoints, leg.least_s)[1:]).tolist()
        reasons = tuple(reason for leg in legs for reason in leg.result.reasons)
        least = min(clearances, key=lambda clearance: clearance.distance_m)
        return cls(tuple(joints), waypoints, np.array(times_s), tuple(contacts), reasons, least)


def _columns(snapshot: CellSnapshot, joints: Sequence[str]) -> list[int]:
    return [snapshot.cell.kinematics.column[joint] for joint in joints]
