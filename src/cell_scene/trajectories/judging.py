"""Checks a trajectory from a file or a bag, and puts any refusal at its line."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from cell_scene.errors import CellSceneError
from cell_scene.model.cell import Cell
from cell_scene.planners.checks import Checker, Clearance, Result, Start, Verdict
from cell_scene.scene.snapshot import CellSnapshot, Reason
from cell_scene.trajectories.found import Found
from cell_scene.trajectories.watched import StartGiven


@dataclass(frozen=True)
class Judgement:
    """A refused trajectory has an ``error``, and neither result nor clearance.

    start: "scene" if it was checked from where the snapshot has the robot, "message" if from the state that came with
        it, and else "first waypoint".
    """

    found: Found
    start: str
    result: Result | None = None
    clearance: Clearance | None = None
    error: str = ""

    @property
    def verdict(self) -> Verdict:
        return Verdict.UNKNOWN if self.result is None else self.result.verdict

    def as_json(self) -> dict[str, object]:
        trajectory = self.found.trajectory
        return {
            "where": self.found.where,
            "joints": list(trajectory.joints),
            "waypoints": len(trajectory.points),
            "duration_s": trajectory.points[-1].time_s if trajectory.is_timed and not self.error else None,
            "start": self.start,
            **(self.result.as_json() if self.result else {"verdict": "unknown", "contacts": [], "reasons": []}),
            "clearance": self.clearance.as_json() if self.clearance else None,
            "error": self.error or None,
        }


def judge(
    checker: Checker,
    snapshot: CellSnapshot,
    found: Found,
    robot: str | None,
    *,
    from_scene: bool,
    received_ns: int | None = None,
) -> Judgement:
    """
    Args:
        robot: The instance whose local joint names are meant.
        from_scene: Whether the snapshot says where the robot stood. The message's own state goes before it.
        received_ns: When the controller got it, on the clock of its stamp. If None, the stamp is not read.
    """
    trajectory = found.trajectory
    start: StartGiven = "current" if from_scene else None
    start_name = "scene" if from_scene else "first waypoint"
    if found.state.keys() >= set(trajectory.joints):
        start = Start([found.state[joint] for joint in trajectory.joints])
        start_name = "message"
    try:
        arguments = (trajectory if received_ns is None else trajectory.received_at(received_ns)).arguments()
        result = checker.check_trajectory(snapshot, **arguments, robot=robot, start=start)
        clearance = checker.clearance(snapshot, **arguments, robot=robot, start=start)
    except CellSceneError as refusal:
        return Judgement(found, start_name, error=f"{_place_of(str(refusal), found)}: {refusal}")
    if doubts := _unknown_loads(found, snapshot):
        result = Result.of(snapshot, result.contacts, [*doubts, *result.reasons])
    return Judgement(found, start_name, result, clearance)


def stated_positions(cell: Cell, found: Found, robot: str | None) -> Mapping[str, float]:
    """The message's state, for those of its joints that the cell has, by their cell-wide names."""
    local = cell.instances[robot].joints if robot and robot in cell.instances else {}
    names = {**{name: name for name in cell.kinematics.column}, **cell.joint_names, **local}
    return {names[name]: position for name, position in found.state.items() if name in names}


def _unknown_loads(found: Found, snapshot: CellSnapshot) -> list[Reason]:
    """MoveIt also holds the robot's tool as attached objects, under the IDs of its links."""
    carried = {*snapshot.attachments, *snapshot.cell.kinematics.link_ids}
    return [
        Reason("SCENE_MOTION_UNCHECKED", name, f"The robot holds {name!r} in the message, but not in the scene.")
        for name in found.attached
        if name not in carried
    ]


def _place_of(refusal: str, found: Found) -> str:
    """The line of the waypoint that the refusal names, if it names one."""
    named = re.search(r"\b(?:[Ww]aypoint|Row) (\d+)", refusal)
    return found.point_places[int(named[1])] if named and int(named[1]) < len(found.point_places) else found.where
