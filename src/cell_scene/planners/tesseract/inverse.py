"""Tesseract's numerical inverse kinematics, for any chain of a robot's joints. It knows nothing of contacts."""

import json
from math import tau
from typing import Any

import numpy as np

from cell_scene.errors import CellSceneError
from cell_scene.geometry.kinematics import JointKind
from cell_scene.geometry.poses import IDENTITY, Floats, invert
from cell_scene.planners.tesseract.environment import apply_command, build_environment
from cell_scene.scene.snapshot import CellSnapshot
from cell_scene.world.robot import Robot
from cell_scene.world.world import world_of

# isort: split
from tesseract_robotics import tesseract_scene_graph as graphs
from tesseract_robotics.tesseract_common import Isometry3d, PluginInfo, PluginInfoContainer
from tesseract_robotics.tesseract_environment import AddKinematicsInformationCommand, AddLinkCommand
from tesseract_robotics.tesseract_kinematics import KinGroupIKInput, KinGroupIKInputs
from tesseract_robotics.tesseract_srdf import KinematicsInformation

_SEEDS = 64
_REACHED = 1e-5
_TIP = " tip"
_SPINNING_TIP = " spinning tip"


class NoChain(CellSceneError):
    pass


class InverseKinematics:
    """Brings a tip, fixed to a link on the robot, to a pose. Postures are rows of the robot's planned ``joints``.

    With ``free_spin``, any rotation about the tip's Z will do, as an arm with fewer than six joints needs.
    """

    def __init__(self, snapshot: CellSnapshot, robot: str, link: str, link_from_tip: Floats = IDENTITY) -> None:
        self._world = world = world_of(snapshot, robot)
        self._kinematics = world.cell.kinematics
        self.joints = world.joints
        carrier = world.carrier_of(link) if link in self._kinematics.link_row else None
        chain = Robot(world.cell, robot).base_to(carrier).movable if carrier else []
        if carrier is None or world.base is None or not chain or any(joint.name not in world.joints for joint in chain):
            raise NoChain(f"{link!r} is not at the end of a chain of joints that {robot} moves freely.")
        self._base = world.base
        self.chain = [joint.name for joint in chain]
        self._slots = [self.joints.index(name) for name in self.chain]
        self._limits = np.array([(joint.lower, joint.upper) for joint in chain]).T
        self._turns = np.array([0.0 if joint.kind is JointKind.PRISMATIC else tau for joint in chain])
        self._row = self._kinematics.link_row[carrier]
        self._carrier_from_tip = invert(snapshot.poses[self._row]) @ snapshot.poses[world.cell.entity_row[link]]
        self._carrier_from_tip = self._carrier_from_tip @ link_from_tip
        self._environment = build_environment(world)
        self._groups = {False: self._add_tip(_TIP, carrier), True: self._add_tip(_SPINNING_TIP, carrier)}

    def solutions(self, world_from_tip: Floats, start: Floats, *, free_spin: bool = False) -> Floats:
        """Distinct postures (N, len(joints)) within the limits, the nearest to ``start`` first."""
        low, high = self._kinematics.travel[[self._kinematics.column[name] for name in self.chain]].T
        seeds = np.random.default_rng(0).uniform(low, high, (_SEEDS, len(low)))
        found = self._solve(world_from_tip, np.vstack([start[self._slots], seeds]), start, free_spin)
        found = found[np.argsort(np.linalg.norm(found - start, axis=1), kind="stable")]
        return found[np.sort(np.unique(np.round(found, 2) + 0.0, axis=0, return_index=True)[1])]

    def nearest(self, world_from_tip: Floats, seed: Floats, *, free_spin: bool = False) -> Floats | None:
        """The posture that the solver reaches from this one, as along a line."""
        found = self._solve(world_from_tip, seed[None, self._slots], seed, free_spin)
        return found[0] if len(found) else None

    def _solve(self, world_from_tip: Floats, seeds: Floats, start: Floats, free_spin: bool) -> Floats:
        request = KinGroupIKInputs()
        target = KinGroupIKInput()
        target.pose = Isometry3d(invert(self._world.world_from_base) @ world_from_tip)
        target.tip_link_name = _SPINNING_TIP if free_spin else _TIP
        target.working_frame = self._base
        request.append(target)
        seeds = np.hstack([seeds, np.zeros((len(seeds), int(free_spin)))])
        answers = [each for seed in seeds for each in self._groups[free_spin].calcInvKin(request, seed)]
        found = self._within_limits(np.reshape(answers, (-1, seeds.shape[1]))[:, : len(self.chain)], start)
        postures = np.tile(start, (len(found), 1))
        postures[:, self._slots] = found
        miss = np.abs(self._tips(postures) - world_from_tip)[:, :, 2 if free_spin else 0 :]
        return postures[miss.max(axis=(1, 2)) <= _REACHED]

    def _within_limits(self, found: Floats, start: Floats) -> Floats:
        """Of the angles a whole turn apart, the one within the limits that is nearest to the start."""
        each = found + np.arange(-2, 3)[:, None, None] * self._turns
        allowed = (each >= self._limits[0]) & (each <= self._limits[1])
        nearest = np.where(allowed, np.abs(each - start[self._slots]), np.inf).argmin(axis=0)
        within: Floats = np.take_along_axis(each, nearest[None], axis=0)[0][allowed.any(axis=0).all(axis=1)]
        return within

    def _tips(self, postures: Floats) -> Floats:
        positions = np.tile(self._world.snapshot.joint_positions, (len(postures), 1))
        positions[:, [self._kinematics.column[name] for name in self.joints]] = postures
        tips: Floats = self._kinematics.forward(positions)[:, self._row] @ self._carrier_from_tip
        return tips

    def _add_tip(self, tip: str, carrier: str) -> Any:
        joint = graphs.Joint(tip)
        joint.type = graphs.JointType.FIXED
        joint.parent_link_name = carrier
        joint.child_link_name = tip
        joint.parent_to_joint_origin_transform = Isometry3d(self._carrier_from_tip)
        if tip == _SPINNING_TIP:
            joint.type = graphs.JointType.CONTINUOUS
            joint.axis = np.array([0.0, 0.0, 1.0])
            joint.limits = graphs.JointLimits(-tau, tau, 1.0, 1.0, 1.0, 1.0)
        apply_command(self._environment, AddLinkCommand(graphs.Link(tip), joint), "the tool's tip")
        plugin = PluginInfo()
        plugins = PluginInfoContainer()
        groups = KinematicsInformation()
        plugin.class_name = "KDLInvKinChainLMAFactory"
        # KDL's defaults stop at a milliradian, which is a tenth of a millimetre at the end of a short tool.
        settings = {"base_link": self._base, "tip_link": tip, "task_weights": [1.0] * 6, "eps": 1e-7}
        plugin.config = json.dumps(settings)
        plugins.default_plugin = "LMA"
        plugins.plugins = {"LMA": plugin}
        info = groups.kinematics_plugin_info
        info.search_libraries = ["tesseract_kinematics_kdl_factories"]
        info.inv_plugin_infos = {tip: plugins}
        groups.kinematics_plugin_info = info
        groups.addChainGroup(tip, [(self._base, tip)])
        apply_command(self._environment, AddKinematicsInformationCommand(groups), "the robot's chain")
        return self._environment.getKinematicGroup(tip)
