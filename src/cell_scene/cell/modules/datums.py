"""A manifest's named frames, and the datum at which it locates a carrier."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter

from cell_scene.cell.files.module_file import Constraint, LocatedEntry, Mechanical
from cell_scene.cell.units import METRES_PER, RADIANS_PER, UNITS, unit_factor
from cell_scene.geometry.poses import IDENTITY, Floats, frozen
from cell_scene.model.findings import Findings

_FREEDOMS = ("x", "y", "z", "rx", "ry", "rz")


def frames_of(mechanical: Mechanical, findings: Findings) -> dict[str, Floats]:
    """Each frame's pose in the root link, which `origin` stands for."""
    entries = {name: entry for name, entry in mechanical.frames.items() if name != "origin"}
    frames = {"origin": IDENTITY}
    if "origin" in mechanical.frames and (mechanical.frames["origin"].matrix() != IDENTITY).any():
        cause = "`origin` is the fragment's root link, so this offset moves nothing."
        remedy = "Set it to zero; to shift the module, change its `mount.pose` in the cell."
        findings.add("SCENE_ORIGIN_IGNORED", mechanical.place("frames", "origin"), cause, remedy)
    try:
        order = list(TopologicalSorter({name: [entry.parent] for name, entry in entries.items()}).static_order())
    except CycleError as error:
        looped = error.args[1][0]
        cause = f"The parents of frame {looped!r} lead back to it."
        findings.add("OCM_SCHEMA_INVALID", entries[looped].place("parent"), cause, "Let them end at `origin`.")
        return frames | dict.fromkeys(entries, IDENTITY)
    for name in (name for name in order if name in entries):
        entry = entries[name]
        if entry.parent not in frames and not mechanical.damaged:
            known = ["origin", *entries]
            findings.unknown("OCM_SCHEMA_INVALID", entry.place("parent"), "There is no frame", entry.parent, known)
        frames[name] = frozen(frames.get(entry.parent, IDENTITY) @ entry.matrix())
    return frames


def check_located(located: LocatedEntry, frames: Mapping[str, Floats], findings: Findings) -> None:
    """Each of the six degrees of freedom needs one feature, and a tolerance of the right kind."""
    if located.frame not in frames:
        findings.unknown(
            "OCM_LOCATED_FRAME_UNKNOWN", located.place("frame"), "There is no frame", located.frame, frames
        )
    governors: dict[str, Constraint] = {}
    for constraint in located.constraints:
        for freedom in constraint.governs:
            if (first := governors.setdefault(freedom, constraint)) is not constraint:
                cause = f"Both {first.feature!r} and {constraint.feature!r} govern {freedom}."
                findings.add("OCM_LOCATED_DOF_OVERCONSTRAINED", constraint.place("governs"), cause, "Leave it to one.")
            _check_tolerance(constraint, freedom, findings)
    if not located.damaged:
        for loose in (each for each in _FREEDOMS if each not in governors):
            remedy = "Add it to the `governs` of the feature that holds it."
            findings.add(
                "OCM_LOCATED_DOF_UNGOVERNED", located.place("constraints"), f"Nothing governs {loose}.", remedy
            )


def _check_tolerance(constraint: Constraint, freedom: str, findings: Findings) -> None:
    fitting = RADIANS_PER if freedom.startswith("r") else METRES_PER
    tolerance = constraint.tolerance.get(freedom)
    if tolerance is None:
        if not constraint.damaged:
            cause = f"{constraint.feature!r} governs {freedom}, but gives no tolerance for it."
            remedy = f"Add `{freedom}: {{value: ..., unit: {next(iter(fitting))}}}` to its `tolerance`."
            findings.add("OCM_LOCATED_TOLERANCE_MISSING", constraint.place("tolerance"), cause, remedy)
    elif unit_factor(tolerance.unit, UNITS, tolerance.place("unit"), findings) and tolerance.unit not in fitting:
        cause = f"A tolerance of {freedom} cannot be in {tolerance.unit}."
        findings.add("OCM_LOCATED_UNIT_MISMATCH", tolerance.place("unit"), cause, f"Use one of: {', '.join(fitting)}.")
