"""KDL's numerical inverse kinematics, through Tesseract, for any serial chain. It knows nothing of contacts."""

import json
from collections.abc import Sequence
from functools import lru_cache
from math import tau
from typing import Any

import numpy as np

from cell_scene.errors import CellSceneError
from cell_scene.geometry.kinematics import Joint, JointKind, Kinematics
from cell_scene.geometry.poses import IDENTITY, Floats, invert
from cell_scene.planners.tesseract.environment import apply_command, bare_environment

# isort: split
from tesseract_robotics.tesseract_common import Isometry3d, PluginInfo, PluginInfoContainer
from tesseract_robotics.tesseract_environment import AddKinematicsInformationCommand
from tesseract_robotics.tesseract_kinematics import KinGroupIKInput, KinGroupIKInputs
from tesseract_robotics.tesseract_srdf import KinematicsInformation

_SEEDS = 64
_REACHED = 1e-5
_NO_LIMIT = 1e3
_BASE = "base"
_TIP = "tip"

type _Shape = tuple[tuple[JointKind, tuple[float, float, float], bytes], ...]


class NoChain(CellSceneError):
    pass


class InverseKinematics:
    """Brings a tip, fixed to a link, to a pose. Postures are positions (J,) of all the cell's joints.

    columns: Of the joints that it solves for.
    """

    def __init__(
        self,
        kinematics: Kinematics,
        posture: Floats,
        joints: Sequence[str],
        link: str,
        link_from_tip: Floats = IDENTITY,
        *,
        spins_freely: bool = False,
    ) -> None:
        """
        Args:
            posture: Places the joints that it does not solve for.
            joints: Those that it may move. It solves for the ones that lie on the way to the link.
            spins_freely: Any rotation about the tip's Z will do, as an arm with fewer than six joints needs.

        Raises:
            NoChain: None of the joints moves the link, or one does so through a follower.
        """
        on_the_way = kinematics.moved_by[kinematics.link_row[link]] if link in kinematics.link_row else False
        self.columns = np.flatnonzero(on_the_way & kinematics.driven_by(joints))
        solved = [kinematics.movable[column] for column in self.columns]
        if not solved or any(joint.mimic for joint in solved):
            raise NoChain(f"{link!r} is not at the end of a chain of joints that the robot moves freely.")
        chain = kinematics.chain_of([joint.name for joint in solved], posture)
        origins = chain.parent_from_joint[[chain.joints.index(joint) for joint in solved]]
        self._base_from_world = invert(origins[0])
        self._turns = np.array([0.0 if joint.kind is JointKind.PRISMATIC else tau for joint in solved])
        self._travel = kinematics.travel[self.columns]
        self._spins_freely = spins_freely
        shape = [
            (joint.kind, joint.axis, origin) for joint, origin in zip(solved, [IDENTITY, *origins[1:]], strict=True)
        ]
        tip_kind = JointKind.CONTINUOUS if spins_freely else JointKind.FIXED
        shape.append((tip_kind, (0.0, 0.0, 1.0), chain.placed[link][1] @ link_from_tip))
        self._solver = _solver(tuple((kind, axis, (pose.round(12) + 0.0).tobytes()) for kind, axis, pose in shape))

    def nearest(self, world_from_tip: Floats, seed: Floats) -> Floats | None:
        """The posture that the solver reaches from this one, as along a line. It may be past a limit."""
        base_from_tip = self._base_from_world @ world_from_tip
        target = KinGroupIKInput()
        target.pose = Isometry3d(base_from_tip)
        target.tip_link_name = _TIP
        target.working_frame = _BASE
        request = KinGroupIKInputs()
        request.append(target)
        start = seed[self.columns]
        group = self._solver[1]
        for answer in group.calcInvKin(request, np.append(start, 0.0) if self._spins_freely else start):
            if np.abs(group.calcFwdKin(answer)[_TIP].matrix - base_from_tip).max() <= _REACHED:
                found = answer[: len(start)]
                posture = seed.copy()
                posture[self.columns] = found + self._turns * np.round((start - found) / tau)
                return posture
        return None

    def reachable(self, world_from_tip: Floats, start: Floats) -> Floats:
        """Distinct postures (N, J) from many seeds, always the same ones. They may be past limits."""
        seeds = np.tile(start, (_SEEDS + 1, 1))
        low, high = self._travel.T
        seeds[1:, self.columns] = np.random.default_rng(0).uniform(low, high, (_SEEDS, len(self.columns)))
        found = [posture for seed in seeds if (posture := self.nearest(world_from_tip, seed)) is not None]
        return np.reshape(found, (-1, len(start)))

    def within(self, postures: Floats, limits: Floats, start: Floats) -> Floats:
        """Those that whole turns bring within the limits (J, 2), as near as can be to ``start``; the nearest first."""
        low, high = limits[self.columns].T
        found = postures[:, self.columns]
        found = found + self._turns * (np.round((start[self.columns] - found) / tau) + np.arange(-2, 3)[:, None, None])
        is_allowed = (found >= low) & (found <= high)
        nearest = np.where(is_allowed, np.abs(found - start[self.columns]), np.inf).argmin(axis=0)
        postures = postures.copy()
        postures[:, self.columns] = np.take_along_axis(found, nearest[None], axis=0)[0]
        postures = postures[is_allowed.any(axis=0).all(axis=1)]
        postures = postures[np.argsort(np.linalg.norm(postures - start, axis=1), kind="stable")]
        distinct: Floats = postures[np.sort(np.unique(np.round(postures, 2) + 0.0, axis=0, return_index=True)[1])]
        return distinct


@lru_cache(maxsize=32)
def _solver(shape: _Shape) -> tuple[Any, Any]:
    """An Environment of one chain, without bodies or limits, and its kinematic group, which must not outlive it."""
    links = [_BASE, *(f"link {number}" for number in range(len(shape) - 1)), _TIP]
    joints = []
    for number, (kind, axis, origin) in enumerate(shape):
        pose = np.frombuffer(origin).reshape(4, 4)
        joints.append(
            Joint(f"joint {number}", kind, links[number], links[number + 1], pose, axis, -_NO_LIMIT, _NO_LIMIT)
        )
    environment = bare_environment(joints, _BASE)
    plugin = PluginInfo()
    plugin.class_name = "KDLInvKinChainLMAFactory"
    # KDL's defaults stop at a milliradian, which is a tenth of a millimetre at the end of a short tool.
    plugin.config = json.dumps({"base_link": _BASE, "tip_link": _TIP, "task_weights": [1.0] * 6, "eps": 1e-7})
    plugins = PluginInfoContainer()
    plugins.default_plugin = "LMA"
    plugins.plugins = {"LMA": plugin}
    groups = KinematicsInformation()
    info = groups.kinematics_plugin_info
    info.search_libraries = ["tesseract_kinematics_kdl_factories"]
    info.inv_plugin_infos = {_TIP: plugins}
    groups.kinematics_plugin_info = info
    groups.addChainGroup(_TIP, [(_BASE, _TIP)])
    apply_command(environment, AddKinematicsInformationCommand(groups), "the robot's chain")
    return environment, environment.getKinematicGroup(_TIP)
