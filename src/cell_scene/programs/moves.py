"""The motion of a `move`, a `ptp` or a `lin`."""

from collections.abc import Iterator

import numpy as np

from cell_scene.geometry.poses import Floats, invert
from cell_scene.model.cell import Cell
from cell_scene.model.plan import Frame, MoveStep, Target, TargetStep
from cell_scene.planners.checks.checker import Checker
from cell_scene.planners.checks.results import CheckRefused, Verdict
from cell_scene.programs.arms import Arm, joints_above, poses_of, tool_point_of
from cell_scene.programs.failures import NoMotion, millimetres
from cell_scene.programs.lines import Line, fixed_to_others
from cell_scene.programs.motions import Leg
from cell_scene.scene.snapshot import CellSnapshot


def joint_move(checker: Checker, snapshot: CellSnapshot, step: MoveStep) -> Leg:
    """Raises NoMotion if the path cannot be checked."""
    kinematics = snapshot.cell.kinematics
    start = snapshot.joint_positions[[kinematics.column[joint] for joint in step.joints]]
    try:
        leg = Leg.checked(checker.group(step.joints, step.instance), snapshot, np.vstack([start, step.path]))
    except CheckRefused as refusal:
        posture = _with(snapshot.cell, snapshot.joint_positions, dict(zip(step.joints, step.path[-1], strict=True)))
        raise NoMotion(str(refusal), posture=posture) from refusal
    return _searched(leg, list(step.joints)) if step.searches else leg


def target_move(checker: Checker, snapshot: CellSnapshot, step: TargetStep) -> Leg:
    """Raises NoMotion if the arm cannot get there."""
    cell = snapshot.cell
    failures = []
    for arm in _arms(checker, snapshot, step):
        try:
            postures, least_s = _postures(arm, snapshot.joint_positions, step)
        except NoMotion as failure:
            failures.append(failure)
            continue
        own = checker.context.linkage.planned[step.instance]
        joints = list(dict.fromkeys([*(each for each in (*arm.joints, *step.target.joints) if each not in own), *own]))
        waypoints = postures[:, [cell.kinematics.column[joint] for joint in joints]]
        leg = Leg.checked(checker.group(joints, step.instance), snapshot, waypoints, least_s)
        return _searched(leg, arm.joints) if step.searches else leg
    raise next((failure for failure in failures if failure.code != "OCM_POSE_UNREACHABLE"), failures[-1])


def require_placed(snapshot: CellSnapshot, frame: Frame) -> None:
    kinematics = snapshot.cell.kinematics
    for joint in joints_above(snapshot.cell, frame.link):
        if np.ptp(snapshot.joint_ranges[kinematics.column[joint]]):
            raise NoMotion(f"{frame.name} has no known place: {joint} is known only as a range.")


def _searched(leg: Leg, free: list[str]) -> Leg:
    return leg.searched(free) if leg.result.verdict is Verdict.BLOCKED and leg.has_free_ends() else leg


def _arms(checker: Checker, snapshot: CellSnapshot, step: TargetStep) -> Iterator[Arm]:
    """The robot's own joints; then, for when those will not do, also the axes that carry it."""
    cell = snapshot.cell
    target = step.target
    own = checker.context.linkage.planned.get(step.instance)
    if not own:
        raise NoMotion(f"{step.instance} is no robot, so it has no tool point. Name the robot in `module`.")
    tool = target.tool or tool_point_of(snapshot, step.instance)
    if set(own).isdisjoint(joints_above(cell, tool.link)):
        raise NoMotion(f"{step.instance} does not carry {tool.name}. Name one of its own frames in `tool`.")
    if tool.link is not None and snapshot.pose_of(tool.link) is None:
        raise NoMotion(f"{step.instance} does not have {tool.name} at this step. Take that tool first.")
    require_placed(snapshot, tool)
    require_placed(snapshot, target.frame)
    solved = [joint for joint in own if joint not in target.joints]
    yield Arm(cell, tool, solved, spins_freely=target.spins_freely)
    driven = {joint for each in cell.instances.values() for own in each.capabilities.values() for joint in own.targets}
    taken = {*driven, *own, *target.joints, *joints_above(cell, target.frame.link)}
    if carriers := [joint for joint in checker.context.linkage.above(own) if joint not in taken]:
        yield Arm(cell, tool, [*carriers, *solved], spins_freely=target.spins_freely)


def _postures(arm: Arm, start: Floats, step: TargetStep) -> tuple[Floats, Floats | float]:
    """(N, J) from the start, and the least time for each segment."""
    cell = arm.cell
    target = step.target
    frame = fixed_to_others(arm, target.frame, start)
    frame_from_goal = _goal_in(frame, target, arm, start)
    end = _with(cell, start, dict(target.joints))
    world_from_goal = poses_of(cell, frame, end) @ frame_from_goal
    failure = None
    if step.is_straight:
        try:
            line = Line(arm, frame, frame_from_goal, start, end)
            shares, postures = line.follow()
        except NoMotion as error:
            failure = error
        else:
            return postures, np.diff(shares) * line.length_m / (step.speed_m_s or np.inf)
    near = _with(cell, end, {joint: value for joint, value in target.near.items() if joint in arm.joints})
    goal = arm.nearest_posture(world_from_goal, near)
    if goal is None:
        text = f"{step.instance} cannot bring {arm.tool.name} to its target, at {millimetres(world_from_goal)}."
        remedy = "Check the target and its frame, or move the robot."
        raise NoMotion(f"{text} {arm.why_unreachable(world_from_goal, near)} {remedy}", "OCM_POSE_UNREACHABLE")
    if failure is not None:
        raise NoMotion(str(failure), failure.code, goal)
    return np.array([start, goal]), 0.0


def _goal_in(frame: Frame, target: Target, arm: Arm, start: Floats) -> Floats:
    if target.frame_from_tool is not None:
        return target.frame_from_tool
    goal: Floats = invert(poses_of(arm.cell, frame, start)) @ poses_of(arm.cell, arm.tool, start)
    goal[:3, 3] += target.shift_m
    return goal


def _with(cell: Cell, posture: Floats, positions: dict[str, float]) -> Floats:
    changed = posture.copy()
    changed[[cell.kinematics.column[joint] for joint in positions]] = list(positions.values())
    return changed
