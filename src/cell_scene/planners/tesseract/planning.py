"""Motions from Tesseract's own inverse kinematics, OMPL and TrajOpt, in the world of one snapshot.

The planners test samples along a path. Prove the result with the checks before running it.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice, pairwise
from math import ceil
from typing import Any

import numpy as np

from cell_scene.errors import CellSceneError
from cell_scene.geometry.kinematics import JointKind
from cell_scene.geometry.poses import Floats, invert
from cell_scene.planners.chains import Robot
from cell_scene.planners.tesseract.environment import apply_command, build_environment, set_joints
from cell_scene.planners.tesseract.manager import LiveManager, Touch
from cell_scene.planners.tesseract.postures import posture_of
from cell_scene.planners.tesseract.solvers import Problem, solve_ompl, solve_trajopt
from cell_scene.planners.world import World, world_of
from cell_scene.scene.snapshot import CellSnapshot

# isort: split
from tesseract_robotics.tesseract_common import Isometry3d, PluginInfo, PluginInfoContainer
from tesseract_robotics.tesseract_environment import AddKinematicsInformationCommand
from tesseract_robotics.tesseract_kinematics import KinGroupIKInput, KinGroupIKInputs
from tesseract_robotics.tesseract_srdf import KinematicsInformation

_SAMPLE_STEP = 0.002
"""A path is tested again at samples this far apart, in radians or metres."""
_SEEDS = 64
_GOALS_TRIED = 3
_REACHED = 1e-4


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


def plan_to_joints(
    snapshot: CellSnapshot,
    robot: str,
    goal: Mapping[str, float],
    start: Mapping[str, float] | None = None,
    options: PlanOptions = PlanOptions(),
) -> Floats:
    """Waypoints (N, len(world.joints)). Joints that ``start`` leaves out are where the snapshot has them."""
    scene = _Scene(snapshot, robot, start or {})
    return scene.plan([posture_of(scene.world, {**(start or {}), **goal})], list(goal), options)


def plan_to_pose(
    snapshot: CellSnapshot,
    robot: str,
    link: str,
    world_from_link: Floats,
    start: Mapping[str, float] | None = None,
    options: PlanOptions = PlanOptions(),
) -> Floats:
    """Waypoints that bring a link of the robot, or of what is mounted on it, to a pose."""
    scene = _Scene(snapshot, robot, start or {})
    joints, goals = scene.solutions(link, world_from_link)
    return scene.plan(goals, joints, options)


class _Scene:
    def __init__(self, snapshot: CellSnapshot, robot: str, start: Mapping[str, float]) -> None:
        if not snapshot.trusted:
            raise NoPlan(f"The snapshot is untrusted. {' '.join(map(str, snapshot.reasons))}")
        self.world: World = world_of(snapshot, robot)
        self._kinematics = snapshot.cell.kinematics
        self._start = posture_of(self.world, start)
        self._live = LiveManager(self.world)
        self._environment = build_environment(self.world)
        set_joints(self._environment, self.world, self._start)

    def plan(self, goals: list[Floats], joints: list[str], options: PlanOptions) -> Floats:
        self._require_free("start", [self._start])
        goals = self._require_free("goal", goals)[:_GOALS_TRIED]
        path = next((path for path in self._paths(goals, joints, options) if self._is_free(path)), None)
        if path is None:
            raise NoPlan(f"No way for {self.world.robot} was found in {options.time_s:g} s.")
        if options.smooth and not np.array_equal(path[0], path[-1]):
            problem, columns = self._problem(self._moving(joints))
            smooth = solve_trajopt(problem, _subdivided(path, 50 * _SAMPLE_STEP)[:, columns])
            if smooth is None or not self._is_free(path := self._postures(columns, smooth)):
                raise NoPlan("TrajOpt found no free path near OMPL's. Plan without smoothing.")
        return path[:, [self._kinematics.column[joint] for joint in self.world.joints]]

    def solutions(self, link: str, world_from_link: Floats) -> tuple[list[str], list[Floats]]:
        """The joints that move the link, and postures that put it at the pose, the nearest to the start first."""
        world, kinematics = self.world, self._kinematics
        carrier = world.carrier_of(link) if link in kinematics.link_row else None
        chain = Robot(world.cell, world.robot).base_to(carrier).movable if carrier else []
        if carrier is None or not chain or any(joint.name not in world.joints for joint in chain):
            raise NoPlan(f"{link!r} is not at the end of a chain of joints that {world.robot} moves freely.")
        if np.shape(world_from_link) != (4, 4) or not np.isfinite(world_from_link).all():
            raise NoPlan(f"The goal for {link} is not a 4x4 pose of finite numbers.")
        poses, row = kinematics.forward(self._start), kinematics.link_row
        world_from_carrier = world_from_link @ invert(poses[row[link]]) @ poses[row[carrier]]
        columns = [kinematics.column[joint.name] for joint in chain]
        postures = self._postures(columns, self._inverse(carrier, columns, world_from_carrier))
        miss = np.abs(kinematics.forward(postures)[:, row[carrier]] - world_from_carrier).max(axis=(1, 2))
        found = sorted(postures[miss <= _REACHED], key=lambda posture: float(np.linalg.norm(posture - self._start)))
        if not found:
            raise NoPlan(f"{world.robot} cannot reach that pose with {link} within its joint limits.")
        distinct = {(np.round(posture, 2) + 0.0).tobytes(): posture for posture in found}
        return [joint.name for joint in chain], list(distinct.values())

    def _inverse(self, tip: str, columns: list[int], world_from_tip: Floats) -> Floats:
        group, request, target = self._chain_group(tip), KinGroupIKInputs(), KinGroupIKInput()
        target.pose = Isometry3d(invert(self.world.world_from_base) @ world_from_tip)
        target.tip_link_name, target.working_frame = tip, self.world.base
        request.append(target)
        low, high = self._kinematics.travel[columns].T
        seeds = [self._start[columns], *np.random.default_rng(0).uniform(low, high, (_SEEDS, len(columns)))]
        found = np.reshape([each for seed in seeds for each in group.calcInvKin(request, seed)], (-1, len(columns)))
        # Of the angles a whole turn apart, the one within the limits that is nearest to the start.
        joints = [self._kinematics.movable[column] for column in columns]
        turns = np.arange(-2, 3)[:, None, None] * [0 if j.kind is JointKind.PRISMATIC else 2 * np.pi for j in joints]
        each = found + turns
        allowed = (each >= [joint.lower for joint in joints]) & (each <= [joint.upper for joint in joints])
        nearest = np.where(allowed, np.abs(each - self._start[columns]), np.inf).argmin(axis=0)
        within: Floats = np.take_along_axis(each, nearest[None], axis=0)[0][allowed.any(axis=0).all(axis=1)]
        return within

    def _chain_group(self, tip: str) -> Any:
        plugin, plugins, groups = PluginInfo(), PluginInfoContainer(), KinematicsInformation()
        plugin.class_name = "KDLInvKinChainLMAFactory"
        # KDL's defaults stop at a milliradian, which is a tenth of a millimetre at the end of a short tool.
        weights = [1.0] * 6
        plugin.config = json.dumps(
            {"base_link": self.world.base, "tip_link": tip, "task_weights": weights, "eps": 1e-7}
        )
        plugins.default_plugin, plugins.plugins = "LMA", {"LMA": plugin}
        info = groups.kinematics_plugin_info
        info.search_libraries, info.inv_plugin_infos = ["tesseract_kinematics_kdl_factories"], {"chain": plugins}
        groups.kinematics_plugin_info = info
        groups.addChainGroup("chain", [(self.world.base, tip)])
        apply_command(self._environment, AddKinematicsInformationCommand(groups), "the robot's chain")
        return self._environment.getKinematicGroup("chain")

    def _paths(self, goals: list[Floats], joints: list[str], options: PlanOptions) -> Iterator[Floats]:
        yield np.array([self._start, goals[0]])
        problem, columns = self._problem(self._moving(joints))
        for goal in goals:
            for step in (0.01, _SAMPLE_STEP):  # Coarse samples are quick, and mostly enough.
                path = solve_ompl(problem, self._start[columns], goal[columns], step, options.time_s)
                if path is None:
                    break
                yield self._postures(columns, path)

    def _moving(self, needed: list[str]) -> list[str]:
        """A joint with followers stays still unless it is needed, because Tesseract would leave those behind."""
        leaders = {joint.mimic.leader for joint in self._kinematics.movable if joint.mimic}
        return [joint for joint in self.world.joints if joint in needed or joint not in leaders]

    def _problem(self, joints: list[str]) -> tuple[Problem, list[int]]:
        environment, groups = self._environment.clone(), KinematicsInformation()
        groups.addJointGroup("moving", joints)
        apply_command(environment, AddKinematicsInformationCommand(groups), "the robot's joints")
        columns = [self._kinematics.column[joint] for joint in joints]
        tip = self._kinematics.movable[columns[-1]].child
        return Problem(environment, "moving", joints, tip), columns

    def _postures(self, columns: list[int], positions: Floats) -> Floats:
        postures = np.tile(self._start, (len(positions), 1))
        postures[:, columns] = positions
        return self._kinematics.with_followers(postures)

    def _require_free(self, which: str, postures: list[Floats]) -> list[Floats]:
        touches = [self._live.touches(posture[None]) for posture in postures]
        if free := [posture for posture, found in zip(postures, touches, strict=True) if found is None]:
            return free
        contacts = tuple(touches[0][1] if touches[0] else ())
        pairs = ", ".join(f"{touch.a} with {touch.b}" for touch in islice(contacts, 5))
        raise NoPlan(f"{self.world.robot} is in contact at the {which}: {pairs}.", contacts)

    def _is_free(self, path: Floats) -> bool:
        return self._live.touches(_subdivided(path, _SAMPLE_STEP)) is None


def _subdivided(path: Floats, step: float) -> Floats:
    legs = (np.linspace(a, b, ceil(np.abs(b - a).max() / step), endpoint=False) for a, b in pairwise(path))
    return np.concatenate([*legs, path[-1:]])
