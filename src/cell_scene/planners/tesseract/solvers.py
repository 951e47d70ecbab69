"""Calls to OMPL and TrajOpt. Their default margins of a centimetre and more would close every nest."""

from typing import Any, NamedTuple

import numpy as np

from cell_scene.geometry.poses import Floats
from cell_scene.planners.tesseract.loading import require_tesseract

require_tesseract()

from tesseract_robotics import tesseract_command_language as language  # noqa: E402
from tesseract_robotics import tesseract_motion_planners_ompl as ompl  # noqa: E402
from tesseract_robotics import tesseract_motion_planners_trajopt as trajopt  # noqa: E402
from tesseract_robotics.tesseract_collision import CollisionEvaluatorType  # noqa: E402
from tesseract_robotics.tesseract_common import ManipulatorInfo  # noqa: E402
from tesseract_robotics.tesseract_motion_planners import PlannerRequest  # noqa: E402

_PROFILE = "DEFAULT"
_TRAJOPT_MARGIN_M = 0.001


class Problem(NamedTuple):
    environment: Any
    group: str
    joints: list[str]
    tip: str


def solve_ompl(problem: Problem, start: Floats, goal: Floats, step: float, time_s: float) -> Floats | None:
    """``step`` is the distance between the samples that it tests, in joint space."""
    profile = ompl.OMPLRealVectorMoveProfile()
    profile.solver_config.planning_time = time_s
    profile.solver_config.optimize = False
    profile.solver_config.max_solutions = 1
    profile.solver_config.simplify = True
    profile.collision_check_config.type = CollisionEvaluatorType.LVS_DISCRETE
    profile.collision_check_config.longest_valid_segment_length = step
    return _solve(ompl.OMPLMotionPlanner("OMPL"), [profile], problem, np.array([start, goal]))


def solve_trajopt(problem: Problem, seed: Floats) -> Floats | None:
    """Smooths a path between its two ends."""
    whole = trajopt.TrajOptDefaultCompositeProfile()
    whole.collision_cost_config.enabled = False
    collision = whole.collision_constraint_config
    collision.enabled = True
    collision.collision_margin_buffer = 0.01
    collision.contact_manager_config.default_margin = _TRAJOPT_MARGIN_M
    collision.collision_check_config.type = CollisionEvaluatorType.LVS_CONTINUOUS
    collision.collision_check_config.longest_valid_segment_length = 0.02
    profiles = [trajopt.TrajOptDefaultMoveProfile(), whole, trajopt.TrajOptOSQPSolverProfile()]
    return _solve(trajopt.TrajOptMotionPlanner("TrajOpt"), profiles, problem, seed)


def _solve(planner: Any, profiles: list[Any], problem: Problem, waypoints: Floats) -> Floats | None:
    manipulator = ManipulatorInfo()
    manipulator.manipulator = problem.group
    manipulator.tcp_frame = problem.tip
    manipulator.working_frame = problem.environment.getRootLinkName()
    program = language.CompositeInstruction(_PROFILE)
    program.setManipulatorInfo(manipulator)
    for index, positions in enumerate(waypoints):
        waypoint = language.JointWaypoint(problem.joints, positions, index in (0, len(waypoints) - 1))
        wrapped = language.JointWaypointPoly_wrap_JointWaypoint(waypoint)
        move = language.MoveInstruction(wrapped, language.MoveInstructionType_FREESPACE, _PROFILE)
        program.appendMoveInstruction(language.MoveInstructionPoly_wrap_MoveInstruction(move))
    dictionary = language.ProfileDictionary()
    for profile in profiles:
        dictionary.addProfile(planner.getName(), _PROFILE, profile)
    request = PlannerRequest()
    request.instructions = program
    request.env = problem.environment
    request.profiles = dictionary
    response = planner.solve(request)
    if not response.successful:
        return None
    results = response.results
    path = np.array([_positions(instruction) for instruction in results.getInstructions()])
    path[[0, -1]] = waypoints[[0, -1]]  # TrajOpt meets its ends only to a tolerance.
    return path


def _positions(instruction: Any) -> Floats:
    move = language.InstructionPoly_as_MoveInstructionPoly(instruction)
    return np.array(language.WaypointPoly_as_StateWaypointPoly(move.getWaypoint()).getPosition())
