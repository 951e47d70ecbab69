"""Values that files give to joints: each is checked for its joint, its unit and its limits."""

from collections.abc import Mapping
from math import isclose
from typing import NamedTuple

from cell_scene.cell.units import METRES_PER, RADIANS_PER, UNITS, unit_factor
from cell_scene.cell.urdf import Fragment
from cell_scene.geometry.kinematics import Joint, JointKind
from cell_scene.model.findings import Findings, Place

_ROUNDING = 1e-12
"""9 mm times 0.001 is not quite 0.009."""


class Codes(NamedTuple):
    unknown: str
    fixed: str
    out_of_limit: str


ACTUATION = Codes("OCM_ACTUATION_JOINT_UNKNOWN", "OCM_ACTUATION_JOINT_FIXED", "OCM_ACTUATION_OUT_OF_LIMIT")
JOINT_STATE = Codes("OCM_CELL_INVALID", "OCM_CELL_INVALID", "OCM_JOINT_STATE_OUT_OF_LIMIT")
MOVE = Codes("SCENE_PLAN_INVALID", "SCENE_PLAN_INVALID", "SCENE_MOVE_OUT_OF_LIMIT")


class JointValues:
    """Each method gives None once it has added a finding."""

    def __init__(self, fragment: Fragment, codes: Codes, findings: Findings) -> None:
        self._fragment = fragment
        self._codes = codes
        self._findings = findings

    def movable(self, name: str, place: Place) -> Joint | None:
        joints = self._fragment.joints
        if name not in joints:
            movable = [each for each, joint in joints.items() if joint.kind is not JointKind.FIXED]
            self._findings.unknown(self._codes.unknown, place, "The module's fragment has no joint", name, movable)
            return None
        if joints[name].kind is JointKind.FIXED:
            remedy = f"Name a movable joint, or change its type in {self._fragment.path.name}."
            self._findings.add(self._codes.fixed, place, f"Joint {name!r} is fixed, so it has no position.", remedy)
            return None
        return joints[name]

    def leader(self, name: str, place: Place) -> Joint | None:
        joint = self.movable(name, place)
        if joint is not None and joint.mimic is not None:
            self._refuse_follower(joint, place)
            return None
        return joint

    def converted(self, joint: Joint, value: float, unit: str, place: Place) -> float | None:
        """In metres or radians, and within the joint's limits."""
        factor = unit_factor(unit, UNITS, place, self._findings)
        if factor is None:
            return None
        fitting = METRES_PER if joint.kind is JointKind.PRISMATIC else RADIANS_PER
        if unit not in fitting:
            quantity = "a length" if unit in METRES_PER else "an angle"
            cause = f"Joint {joint.name!r} is {joint.kind}, but {value:g} {unit} is {quantity}."
            self._findings.add("OCM_ACTUATION_UNIT_MISMATCH", place, cause, f"Use one of: {', '.join(fitting)}.")
            return None
        return self.within_limits(joint, value * factor, place, unit)

    def within_limits(self, joint: Joint, position: float, place: Place, unit: str | None = None) -> float | None:
        """``unit`` is the one in which the user wrote it; None for a bare number."""
        if joint.name in self._fragment.limit_faults:
            cause = f"Joint {joint.name!r} {self._fragment.limit_faults[joint.name]}, so no position can be checked."
            where = self._fragment.joint_places[joint.name]
            remedy = f'Add <limit lower="..." upper="..."/> at {where.file.name}:{where.line}.'
            self._findings.add(self._codes.out_of_limit, place, cause, remedy)
            return None
        if joint.lower - _ROUNDING <= position <= joint.upper + _ROUNDING:
            return min(max(position, joint.lower), joint.upper)
        shown = unit or ("m" if joint.kind is JointKind.PRISMATIC else "rad")
        value, low, high = (f"{each / UNITS[shown]:.10g}" for each in (position, joint.lower, joint.upper))
        cause = f"{value} {shown} is outside the limits of joint {joint.name!r}: {low} to {high} {shown}."
        remedy = "Correct the value or the limit." if unit else f"A bare number is in {shown}: correct it or the limit."
        self._findings.add(self._codes.out_of_limit, place, cause + _other_unit(joint, position, shown), remedy)
        return None

    def of_leaders(self, positions: Mapping[str, float], places: Mapping[str, Place]) -> dict[str, float]:
        """A follower may be listed too, if only to repeat what its leader gives it."""
        for name, position in positions.items():
            joint = self._fragment.joints[name]
            if mimic := joint.mimic:
                given = positions.get(mimic.leader)
                if given is None or not isclose(given * mimic.multiplier + mimic.offset, position, abs_tol=1e-6):
                    self._refuse_follower(joint, places[name])
        return {name: position for name, position in positions.items() if not self._fragment.joints[name].mimic}

    def _refuse_follower(self, joint: Joint, place: Place) -> None:
        assert joint.mimic is not None
        cause = f"Joint {joint.name!r} mimics {joint.mimic.leader!r}, so it has no position of its own."
        self._findings.add("SCENE_JOINT_FOLLOWS", place, cause, f"Give the position of {joint.mimic.leader!r} instead.")


def _other_unit(joint: Joint, position: float, unit: str) -> str:
    small = "mm" if joint.kind is JointKind.PRISMATIC else "deg"
    value = position / UNITS[unit]
    fits = joint.lower - _ROUNDING <= value * UNITS[small] <= joint.upper + _ROUNDING
    return f" Did you mean {value:g} {small}?" if fits and value else ""
