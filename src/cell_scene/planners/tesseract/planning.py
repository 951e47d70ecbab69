"""Motions from Tesseract's own inverse kinematics, OMPL and TrajOpt, in the world of one snapshot.

The planners test only samples along a path, so none is returned until the checks have proved it clear.
"""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from math import ceil

import numpy as np

from cell_scene.errors import CellSceneError
from cell_scene.geometry.poses import Floats
from cell_scene.planners.checks import Checker, Verdict
from cell_scene.planners.tesseract.environment import apply_command, build_environment, set_joints
from cell_scene.planners.tesseract.inverse import InverseKinematics
from cell_scene.planners.tesseract.manager import LiveManager, Touch
from cell_scene.planners.tesseract.postures import posture_of
from cell_scene.planners.tesseract.solvers import Problem, solve_ompl, solve_trajopt
from cell_scene.scene.snapshot import CellSnapshot
from cell_scene.world.world import world_of

# isort: split
from tesseract_robotics.tesseract_environment import AddKinematicsInformationCommand
from tesseract_robotics.tesseract_srdf import KinematicsInformation

_OMPL_STEPS = (0.01, 0.002, 0.002, 0.0005)
"""The distance between OMPL's samples at each try, in radians or metres. Coarse ones are quick, and mostly enough."""
_TRAJOPT_STEP = 0.1
_GOALS_TRIED = 3


class NoPlan(CellSceneError):
    """``contacts`` holds what the robot touches at the start or at the goal, if that is the cause."""

    def __init__(self, text: str, contacts: tuple[Touch, ...] = ()) -> None:
        super().__init__(text)
        self.contacts = contacts


@dataclass(frozen=True)
class PlanOptions:
    """
    smooth: Pass OMPL's path through TrajOpt.
    time_s: How long OMPL may search, for each goal.
    """

    smooth: bool = False
    time_s: float = 3.0


_DEFAULTS = PlanOptions()


def plan_to_joints(
    snapshot: CellSnapshot,
    robot: str,
    goal: Mapping[str, float],
    start: Mapping[str, float] | None = None,
    options: PlanOptions = _DEFAULTS,
) -> Floats:
    """Waypoints (N, len(world.joints)). Joints that ``start`` leaves out are where the snapshot has them."""
    scene = _Scene(snapshot, robot, start or {})
    return scene.plan(posture_of(scene.world, {**(start or {}), **goal})[None, scene.columns], options)


def plan_to_pose(
    snapshot: CellSnapshot,
    robot: str,
    link: str,
    world_from_link: Floats,
    start: Mapping[str, float] | None = None,
    options: PlanOptions = _DEFAULTS,
) -> Floats:
    """Waypoints that bring a link of the robot, or of what is mounted on it, to a pose."""
    if np.shape(world_from_link) != (4, 4) or not np.isfinite(world_from_link).all():
        raise NoPlan(f"The goal for {link} is not a 4x4 pose of finite numbers.")
    scene = _Scene(snapshot, robot, start or {})
    goals = scene.postures_for(link, np.asarray(world_from_link))
    if not len(goals):
        raise NoPlan(f"{robot} cannot reach that pose with {link} within its joint limits.")
    return scene.plan(goals, options)


class _Scene:
    """Postures here are rows of the planned joints."""

    def __init__(self, snapshot: CellSnapshot, robot: str, start: Mapping[str, float]) -> None:
        if not snapshot.trusted:
            raise NoPlan(f"The snapshot is untrusted. {' '.join(map(str, snapshot.reasons))}")
        self.world = world_of(snapshot, robot)
        self._kinematics = snapshot.cell.kinematics
        self.columns = [self._kinematics.column[joint] for joint in self.world.joints]
        self._all_joints = posture_of(self.world, start)
        self.start = self._all_joints[self.columns]
        self._live = LiveManager(self.world)
        self._checker = Checker(snapshot.cell)

    def postures_for(self, link: str, world_from_link: Floats) -> Floats:
        """Those within the limits that bring the link there, the nearest to the start first."""
        start = self._all_joints
        inverse = InverseKinematics(self._kinematics, start, self.world.joints, link)
        limits = np.array([(joint.lower, joint.upper) for joint in self._kinematics.movable])
        return inverse.within(inverse.reachable(world_from_link, start), limits, start)[:, self.columns]

    def plan(self, goals: Floats, options: PlanOptions) -> Floats:
        self._without_contacts("start", self.start[None])
        goals = self._without_contacts("goal", goals)[:_GOALS_TRIED]
        cause = f"No way for {self.world.robot} was found in {options.time_s:g} s."
        for path in filter(self._is_clear, self._paths(goals, options.time_s)):
            if not options.smooth or np.array_equal(path[0], path[-1]):
                return path
            problem, slots = self._problem(path)
            smooth = solve_trajopt(problem, _subdivided(path)[:, slots])
            if smooth is not None and self._is_clear(smooth := self._filled(slots, smooth)):
                return smooth
            cause = "TrajOpt found no clear path near OMPL's. Plan without smoothing."
        raise NoPlan(cause)

    def _paths(self, goals: Floats, time_s: float) -> Iterator[Floats]:
        yield np.array([self.start, goals[0]])
        problem, slots = self._problem(goals)
        for goal in goals:
            for step in _ompl_steps(time_s):
                if (path := solve_ompl(problem, self.start[slots], goal[slots], step, time_s)) is None:
                    break
                yield self._filled(slots, path)

    def _problem(self, postures: Floats) -> tuple[Problem, list[int]]:
        """A joint with followers stays still unless these postures move it, as Tesseract would leave those behind."""
        leaders = {joint.mimic.leader for joint in self._kinematics.movable if joint.mimic}
        needed = (postures != self.start).any(axis=0)
        slots = [slot for slot, joint in enumerate(self.world.joints) if needed[slot] or joint not in leaders]
        joints = [self.world.joints[slot] for slot in slots]
        environment = build_environment(self.world)
        groups = KinematicsInformation()
        set_joints(environment, self.world, self._all_joints)
        groups.addJointGroup("moving", joints)
        apply_command(environment, AddKinematicsInformationCommand(groups), "the robot's joints")
        return Problem(environment, "moving", joints, self._kinematics.movable[self.columns[slots[-1]]].child), slots

    def _filled(self, slots: list[int], positions: Floats) -> Floats:
        postures = np.tile(self.start, (len(positions), 1))
        postures[:, slots] = positions
        return postures

    def _without_contacts(self, which: str, postures: Floats) -> Floats:
        every_joint = np.tile(self._all_joints, (len(postures), 1))
        every_joint[:, self.columns] = postures
        touches = [self._live.touches(positions) for positions in every_joint]
        if all(touches):
            pairs = ", ".join(f"{touch.a} with {touch.b}" for touch in touches[0][:5])
            raise NoPlan(f"{self.world.robot} is in contact at the {which}: {pairs}.", tuple(touches[0]))
        free: Floats = postures[[not found for found in touches]]
        return free

    def _is_clear(self, path: Floats) -> bool:
        world = self.world
        return self._checker.check_trajectory(world.snapshot, world.joints, path, world.robot).verdict is Verdict.CLEAR


def _ompl_steps(time_s: float) -> Iterator[float]:
    """A path may cut a corner between even the finest samples, so those are tried again while there is time."""
    deadline_s = time.monotonic() + time_s
    yield from _OMPL_STEPS
    while time.monotonic() < deadline_s:
        yield _OMPL_STEPS[-1]


def _subdivided(path: Floats) -> Floats:
    """TrajOpt's smoothing needs five waypoints at least."""
    step = min(_TRAJOPT_STEP, float(np.ptp(path, axis=0).max()) / 8)
    legs = (np.linspace(a, b, ceil(np.abs(b - a).max() / step), endpoint=False) for a, b in pairwise(path))
    return np.concatenate([*legs, path[-1:]])
