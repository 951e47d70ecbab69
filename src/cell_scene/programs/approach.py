"""The motion of an `at:` step: to a standoff before the feature, straight in, and straight out again.

Tesseract's inverse kinematics give the postures, and its planners the way to the standoff where a straight line in
joint space is blocked. Each candidate is then proven like any other path.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, islice
from math import ceil, tau

import numpy as np

from cell_scene.cell.files.module_file import MotionEntry
from cell_scene.errors import CellSceneError
from cell_scene.geometry.poses import IDENTITY, Floats, invert, pose_from_xyz_rpy, rotation_about
from cell_scene.model.cell import Instance
from cell_scene.model.plan import Feature, OpStep
from cell_scene.planners.checks.checker import Checker
from cell_scene.planners.checks.pairs import Rules
from cell_scene.planners.checks.paths import Path
from cell_scene.planners.checks.results import Verdict
from cell_scene.planners.checks.trajectories import JointGroup
from cell_scene.programs.motions import CheckedPath
from cell_scene.scene.snapshot import CellSnapshot, Reason

_SPINS_RAD = tuple(tau * eighths / 8 for eighths in (0, 1, -1, 2, -2, 3, -3, 4))
_POSTURES_PER_SPIN = 8
_DETOURS_TRIED = 3
_LINE_STEP_M = 0.005
_LONGEST_LINE_M = 10.0
_JUMP = 0.5
"""A joint that goes farther than this in one step of a straight line has left its branch."""
_FACING = rotation_about((1.0, 0.0, 0.0), np.pi)


class _NoMotion(CellSceneError):
    def __init__(self, text: str, code: str = "OCM_PLAN_STEP_UNPLANNABLE") -> None:
        super().__init__(text)
        self.code = code


@dataclass(frozen=True, eq=False)
class _Tool:
    """The tip is the motion's frame, turned so that its Z is the direction of approach. Offsets are in the tip."""

    instance: Instance
    robot: str
    root_from_tip: Floats
    standoff_m: Floats
    retreat_m: Floats
    clearance_m: float


@dataclass(frozen=True, eq=False)
class _Work:
    """One way to do the work: the checked way in, and the way out."""

    approach: CheckedPath
    retreat: Floats


class FeatureApproach:
    """``number`` counts the plan's `at:` steps, to name their standoffs."""

    def __init__(self, checker: Checker, step: OpStep, feature: Feature, number: int) -> None:
        self._checker, self._step, self._feature, self._number = checker, step, feature, number
        self._at_work: tuple[JointGroup, Floats] | None = None

    def approach(self, snapshot: CellSnapshot) -> CheckedPath:
        """The first clear way to the feature. If there is none, the most direct one, with what stands in its way."""
        try:
            tool = _tool_of(self._checker, snapshot, self._step)
            group = self._working_group(tool)
            transit, work = self._best(snapshot, tool, group)
        except _NoMotion as failure:
            return CheckedPath.none(snapshot, Reason(failure.code, self._step.instance, str(failure)))
        self._at_work = group, work.retreat
        return CheckedPath.joined([transit, work.approach], snapshot)

    def retract(self, snapshot: CellSnapshot) -> CheckedPath:
        """With whatever the capability has changed or picked up."""
        return CheckedPath.none(snapshot) if self._at_work is None else self._checked(snapshot, *self._at_work)

    def _best(self, snapshot: CellSnapshot, tool: _Tool, group: JointGroup) -> tuple[CheckedPath, _Work]:
        start = snapshot.joint_positions[[snapshot.cell.kinematics.column[joint] for joint in group.named]]
        free, first = JointGroup(self._checker.context, group.named, tool.robot), None
        workable: list[tuple[CheckedPath, _Work]] = []
        for work in self._works(snapshot, tool, group, start):
            first = first or work
            if not work.approach.result.contacts:
                straight = self._checked(snapshot, free, np.array([start, work.approach.waypoints[0]]))
                if not (contacts := straight.result.contacts) or contacts[0].fraction == 0:
                    return straight, work  # No other way is any better for a robot that starts in contact.
                workable.append((straight, work))
        if first is None:
            raise self._unreachable(snapshot, tool)
        for straight, work in islice(cycle(workable), _DETOURS_TRIED):
            if (detour := self._detour(snapshot, tool, free, straight)) is not None:
                return detour, work
        if workable:
            return workable[0]
        return self._checked(snapshot, free, np.array([start, first.approach.waypoints[0]])), first

    def _unreachable(self, snapshot: CellSnapshot, tool: _Tool) -> _NoMotion:
        place = ", ".join(f"{1000 * each:.0f}" for each in self._world_from_feature(snapshot)[:3, 3])
        return _NoMotion(
            f"{tool.robot} cannot bring {tool.instance.name} to standoff_{self._number} and straight on to "
            f"{self._feature.name}, at ({place}) mm, within its joint limits. Move the part or the robot.",
            "OCM_POSE_UNREACHABLE",
        )

    def _works(self, snapshot: CellSnapshot, tool: _Tool, group: JointGroup, start: Floats) -> Iterator[_Work]:
        """The tool may spin about its axis. The least spin comes first; a free one serves arms with few joints."""
        from cell_scene.planners.tesseract.inverse import InverseKinematics, NoChain

        try:
            inverse = InverseKinematics(snapshot, tool.robot, tool.instance.root_link, tool.root_from_tip)
        except NoChain as error:
            raise _NoMotion(str(error)) from error
        facing = self._world_from_feature(snapshot) @ _FACING
        now = invert(facing) @ snapshot.poses[snapshot.cell.entity_row[tool.instance.root_link]] @ tool.root_from_tip
        least_rad = np.arctan2(now[1, 0] - now[0, 1], now[0, 0] + now[1, 1])
        for spin_rad, free_spin in (*((each, False) for each in _SPINS_RAD), (0.0, True)):
            at_work = facing @ rotation_about((0.0, 0.0, 1.0), least_rad + spin_rad)
            nearest = partial(inverse.nearest, free_spin=free_spin)
            for posture in islice(inverse.solutions(at_work, start, free_spin=free_spin), _POSTURES_PER_SPIN):
                out, away = (_line(nearest, at_work, each, posture) for each in (tool.standoff_m, tool.retreat_m))
                if out is not None and away is not None:
                    yield _Work(self._checked(snapshot, group, out[::-1]), away)

    def _detour(
        self, snapshot: CellSnapshot, tool: _Tool, group: JointGroup, straight: CheckedPath
    ) -> CheckedPath | None:
        from cell_scene.planners.tesseract.planning import NoPlan, plan_to_joints

        goal = dict(zip(straight.joints, straight.waypoints[-1].tolist(), strict=True))
        lenient = snapshot
        for _ in ("as it is", "past the start", "past the goal"):
            try:
                detour = self._checked(snapshot, group, plan_to_joints(lenient, tool.robot, goal))
            except NoPlan as failure:
                if not failure.contacts:
                    break
                # Both ends are proven, so these pairs touch by design. The planner may ignore them; the proof does not.
                touching = {frozenset((touch.a, touch.b)) for touch in failure.contacts}
                lenient = replace(lenient, engaged=lenient.engaged | touching)
            else:
                return detour if detour.result.verdict is Verdict.CLEAR else None
        return None

    def _working_group(self, tool: _Tool) -> JointGroup:
        """On its way in and out, the tool may touch the feature's module and the objects, but not press into them.

        From all other obstacles, it and what it carries keep the capability's clearance.
        """
        cell, context = self._checker.cell, self._checker.context
        worked_on = (*cell.instance_of_link[self._feature.link].links, *context.linkage.movable_objects)
        resting = frozenset(frozenset((link, name)) for link in tool.instance.links for name in worked_on)
        clearances_m = dict.fromkeys((*tool.instance.links, *context.linkage.movable_objects), tool.clearance_m)
        joints = context.linkage.planned[tool.robot]
        return JointGroup(context, joints, tool.robot, partial(Rules, resting=resting), clearances_m)

    def _checked(self, snapshot: CellSnapshot, group: JointGroup, waypoints: Floats) -> CheckedPath:
        return CheckedPath(tuple(group.named), waypoints, group.check(snapshot, Path.straight(waypoints)))

    def _world_from_feature(self, snapshot: CellSnapshot) -> Floats:
        cell, link = snapshot.cell, self._feature.link
        if np.ptp(snapshot.joint_ranges[cell.kinematics.moved_by[cell.entity_row[link]]], axis=1).any():
            raise _NoMotion(f"{self._feature.name} has no known place: a joint above {link} is known only as a range.")
        pose: Floats = snapshot.poses[cell.entity_row[link]] @ self._feature.link_from_feature
        return pose


def _tool_of(checker: Checker, snapshot: CellSnapshot, step: OpStep) -> _Tool:
    cell, linkage = checker.cell, checker.context.linkage
    instance = cell.instances[step.instance]
    motion = instance.capabilities[step.capability].motion or MotionEntry()
    if step.instance in linkage.planned:
        instance = _mounted_with(motion.frame, step.instance, checker, snapshot) or instance
    if not (robots := linkage.robots_above(instance.root_link, snapshot)):
        raise _NoMotion(f"No robot carries {instance.name}, so nothing can bring it to a feature. Remove the `at`.")
    if motion.frame not in instance.frames:
        raise _NoMotion(f"{instance.name} has no frame {motion.frame!r} to bring to the feature. Add it to `frames`.")
    approach = np.array(motion.approach_vec or (0.0, 0.0, 1.0))
    retreat = np.array(motion.retract_vec or -approach)
    if not (approach.any() and retreat.any()) or max(motion.approach_mm, motion.retract_mm) > 1000 * _LONGEST_LINE_M:
        raise _NoMotion(f"The `motion` of {step.capability} needs directions that are not zero, and under 10 m each.")
    x, y, z = approach
    frame_from_tip = pose_from_xyz_rpy(rpy_rad=(0.0, np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)))
    retreat_m = frame_from_tip[:3, :3].T @ retreat / np.linalg.norm(retreat) * motion.retract_mm / 1000
    robot = max(robots, key=lambda name: cell.entity_row[cell.instances[name].root_link])
    standoff_m = np.array([0.0, 0.0, -motion.approach_mm / 1000])
    root_from_tip = instance.frames[motion.frame] @ frame_from_tip
    return _Tool(instance, robot, root_from_tip, standoff_m, retreat_m, motion.clearance_mm / 1000)


def _mounted_with(frame: str, robot: str, checker: Checker, snapshot: CellSnapshot) -> Instance | None:
    """A robot's own capability works with the one tool on it that has the frame."""
    tools = [
        each
        for each in checker.cell.instances.values()
        if frame in each.frames and robot in checker.context.linkage.robots_above(each.root_link, snapshot)
    ]
    return tools[0] if len(tools) == 1 else None


def _line(nearest: "partial[Floats | None]", start: Floats, offset_m: Floats, posture: Floats) -> Floats | None:
    """Postures that take the tip from ``start`` straight along an offset; None if the arm cannot follow."""
    postures, step = [posture], IDENTITY.copy()
    for share in np.linspace(0.0, 1.0, ceil(np.linalg.norm(offset_m) / _LINE_STEP_M) + 1)[1:]:
        step[:3, 3] = share * offset_m
        following = nearest(start @ step, postures[-1])
        if following is None or np.abs(following - postures[-1]).max() > _JUMP:
            return None
        postures.append(following)
    return np.array(postures)
