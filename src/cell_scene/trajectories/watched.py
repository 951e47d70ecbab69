"""A trajectory's verdict and clearance, for one snapshot after another, from one and the same start."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from cell_scene.planners.checks import Checker, Clearance, Result, Start
from cell_scene.scene.snapshot import CellSnapshot

type StartGiven = Start | Literal["current"] | None

_START_IS_UNKNOWN = {"SCENE_ROBOT_STALE", "SCENE_START_UNKNOWN"}


class WatchedTrajectory:
    """Raises CheckRefused: at once, or at the update that shows the start if the fault lies in the way from there.

    arguments: The keywords of `Checker.watch`, without the start.
    start: "current" is taken from the first snapshot that says where the joints stand. None: there is no way to
        the first waypoint.
    measured_velocities: By cell-wide joint name. They are those of a current start; any other joint is at rest.
    """

    def __init__(
        self,
        checker: Checker,
        arguments: Mapping[str, Any],
        start: StartGiven,
        measured_velocities: Mapping[str, float],
    ) -> None:
        self._checker = checker
        self._arguments = arguments
        self._start = start
        self._measured_velocities = measured_velocities
        self._watch = checker.watch(**arguments, start=start)

    def update(self, snapshot: CellSnapshot) -> Result:
        result = self._watch.update(snapshot)
        if self._start != "current" or any(reason.code in _START_IS_UNKNOWN for reason in result.reasons):
            return result
        joints = self._arguments["joints"]
        start = self._checker.start_of(snapshot, joints, self._arguments.get("robot"))
        if any(velocities := self._velocities_of(joints)):
            start = replace(start, velocities=velocities)
            self._watch = self._checker.watch(**self._arguments, start=start)
            result = self._watch.update(snapshot)
        self._start = start
        return result

    def clearance(self, snapshot: CellSnapshot) -> Clearance:
        if self._start == "current":
            self.update(snapshot)
        return self._checker.clearance(snapshot, **self._arguments, start=self._start)

    def _velocities_of(self, joints: Sequence[str]) -> list[float]:
        cell = self._checker.cell
        robot = self._arguments.get("robot")
        names = {**cell.joint_names, **(cell.instances[robot].joints if robot else {})}
        return [self._measured_velocities.get(names.get(joint, joint), 0.0) for joint in joints]
