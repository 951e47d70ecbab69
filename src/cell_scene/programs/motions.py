"""A checked path, and several joined into one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cell_scene.geometry.poses import Floats
from cell_scene.planners.checks.results import Result
from cell_scene.scene.snapshot import CellSnapshot, Reason


@dataclass(frozen=True, eq=False)
class CheckedPath:
    """``waypoints`` is (N, len(joints)). Without joints, nothing moves."""

    joints: tuple[str, ...]
    waypoints: Floats
    result: Result

    @classmethod
    def none(cls, snapshot: CellSnapshot, *reasons: Reason) -> "CheckedPath":
        return cls((), np.empty((0, 0)), Result.of(snapshot, reasons=reasons))

    @classmethod
    def joined(cls, legs: Sequence["CheckedPath"], snapshot: CellSnapshot) -> "CheckedPath":
        """Each leg starts where the one before ends. The contacts' places are then along the whole."""
        reasons = [reason for leg in legs for reason in leg.result.reasons]
        if not (legs := [leg for leg in legs if leg.joints]):
            return cls.none(snapshot, *reasons)
        waypoints = np.vstack([legs[0].waypoints[:1], *(leg.waypoints[1:] for leg in legs)])
        places = np.cumsum([0.0, *np.abs(np.diff(waypoints, axis=0)).sum(axis=1)])
        contacts, first = [], 0
        for leg in legs:
            for contact in leg.result.contacts:
                place = float(np.interp(first + contact.waypoint, np.arange(len(places)), places))
                fraction = place / float(places[-1]) if place else 0.0
                contacts.append(replace(contact, waypoint=first + contact.waypoint, fraction=fraction))
            first += len(leg.waypoints) - 1
        return cls(legs[0].joints, waypoints, Result.of(snapshot, contacts, reasons))
