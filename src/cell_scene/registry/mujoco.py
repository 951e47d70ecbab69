"""MuJoCo as a `Simulation`. It needs the extra: `pip install cell-scene[mujoco]`."""

from collections.abc import Sequence
from typing import Literal

import mujoco
import numpy as np

from cell_scene.geometry.poses import Floats, pose_from_xyz_rpy, pose_from_xyz_xyzw
from cell_scene.geometry.shapes import Box, Cylinder, Mesh, Shape, Sphere

_BALL_PARTS = (".w", ".x", ".y", ".z")


def _poses(xyz: Floats, wxyz: Floats) -> Floats:
    return pose_from_xyz_xyzw(np.concatenate([xyz, wxyz[..., 1:], wxyz[..., :1]], axis=-1))


class MujocoSimulation:
    """A UID is a body's name, and environment `i` is the `i`th `MjData`. The caller steps them; this only reads.

    Args:
        model: The model that all environments share.
        data: One `MjData`, or one for each environment.
    """

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData | Sequence[mujoco.MjData]) -> None:
        self.model = model
        self.environments = (data,) if isinstance(data, mujoco.MjData) else tuple(data)
        self._scratch = mujoco.MjData(model)
        self._state = b""
        self._world_from_body = np.empty((len(self.environments), model.nbody, 4, 4))

    def get_rigid_object(self, uid: str) -> "MujocoRigidObject | None":
        """Finds a body, with whatever is welded to it.

        Args:
            uid: The body's name.

        Returns:
            None if the model has no such body.

        Raises:
            ValueError: It has moving parts, so no one shape would cover it.
        """
        body_id = mujoco.mj_name2id(self.model, mujoco.mjtObj.mjOBJ_BODY, uid)
        return None if body_id < 0 else MujocoRigidObject(self, body_id)

    def get_articulation(self, uid: str) -> "MujocoArticulation | None":
        """Finds a body, with its joints.

        Args:
            uid: The body's name.

        Returns:
            None if the model has no such body.
        """
        body_id = mujoco.mj_name2id(self.model, mujoco.mjtObj.mjOBJ_BODY, uid)
        return None if body_id < 0 else MujocoArticulation(self, body_id)

    def world_from_body(self, body_id: int) -> Floats:
        """(envs, 4, 4). After `mj_step`, MuJoCo's own `xpos` is one step old, so poses are worked out from `qpos`."""
        model = self.model
        scratch = self._scratch
        coordinates = [array for data in self.environments for array in (data.qpos, data.mocap_pos, data.mocap_quat)]
        if (state := b"".join([*coordinates, model.body_pos, model.body_quat])) != self._state:
            for row, data in enumerate(self.environments):
                scratch.qpos[:] = data.qpos
                scratch.mocap_pos[:] = data.mocap_pos
                scratch.mocap_quat[:] = data.mocap_quat
                mujoco.mj_kinematics(model, scratch)
                self._world_from_body[row] = _poses(scratch.xpos, scratch.xquat)
            self._state = state
        return self._world_from_body[:, body_id].copy()


class _Subtree:
    """A body and all below it."""

    def __init__(self, simulation: MujocoSimulation, body_id: int) -> None:
        self._simulation = simulation
        self._model = simulation.model
        self._root = body_id
        self.uid: str = self._model.body(body_id).name
        self._bodies = [body_id]
        for child in range(body_id + 1, self._model.nbody):  # MuJoCo numbers bodies depth first.
            if self._model.body_parentid[child] < body_id:
                break
            self._bodies.append(child)
        self._joints: list[int] = np.flatnonzero(np.isin(self._model.jnt_bodyid, self._bodies)).tolist()

    def get_local_pose(self, to_matrix: Literal[True] = True) -> Floats:
        return self._simulation.world_from_body(self._root)


class MujocoRigidObject(_Subtree):
    """A body with whatever is welded to it."""

    def __init__(self, simulation: MujocoSimulation, body_id: int) -> None:
        super().__init__(simulation, body_id)
        if any(self._model.jnt_bodyid[joint] != body_id for joint in self._joints):
            raise ValueError(f"the MuJoCo body {self.uid!r} has moving parts; register it as an articulation")
        self._geoms = np.flatnonzero(np.isin(self._model.geom_bodyid, self._bodies))
        self._description = b""
        self._shapes: tuple[Shape, ...] | None = None

    def get_geometry(self) -> tuple[Shape, ...] | None:
        """Shapes in the body's frame that cover its geoms, or None if it has none.

        Visual geoms count too: a contact pair can make any geom collide, and too much geometry is the safe side.
        """
        model = self._model
        geoms = self._geoms
        description = b"".join([model.geom_size[geoms], model.geom_pos[geoms], model.geom_quat[geoms]])
        if description != self._description:
            self._shapes = tuple(shape for geom in geoms.tolist() for shape in self._cover(geom))
            self._description = description
        return self._shapes

    def _root_from_geom(self, geom: int) -> Floats:
        model = self._model
        pose = _poses(model.geom_pos[geom], model.geom_quat[geom])
        body = model.geom_bodyid[geom]
        while body != self._root:
            pose = _poses(model.body_pos[body], model.body_quat[body]) @ pose
            body = model.body_parentid[body]
        return pose

    def _cover(self, geom: int) -> list[Shape]:
        model = self._model
        kinds = mujoco.mjtGeom
        pose = self._root_from_geom(geom)
        (a, b, c) = model.geom_size[geom].tolist()
        match kinds(model.geom_type[geom]):
            case kinds.mjGEOM_BOX | kinds.mjGEOM_ELLIPSOID:
                return [Box((2 * a, 2 * b, 2 * c), body_from_shape=pose)]
            case kinds.mjGEOM_SPHERE:
                return [Sphere(a, body_from_shape=pose)]
            case kinds.mjGEOM_CYLINDER:
                return [Cylinder(a, 2 * b, body_from_shape=pose)]
            case kinds.mjGEOM_CAPSULE:
                ends = [Sphere(a, body_from_shape=pose @ pose_from_xyz_rpy((0, 0, z))) for z in (-b, b)]
                return [Cylinder(a, 2 * b, body_from_shape=pose), *ends]
            case kinds.mjGEOM_MESH:
                mesh = model.geom_dataid[geom]
                vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
                faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
                return [Mesh(vertices, faces, body_from_shape=pose)]
            case kind:
                raise ValueError(
                    f"the MuJoCo body {self.uid!r} has a geom of type {kind.name}, which no finite shape describes; "
                    "pass its geometry in geometry_providers"
                )


class MujocoArticulation(_Subtree):
    """A body with its joints. A free joint is the pose, not a joint; a ball joint `j` gives `j.w` to `j.z`."""

    def __init__(self, simulation: MujocoSimulation, body_id: int) -> None:
        super().__init__(simulation, body_id)
        model = self._model
        self._columns: dict[str, int] = {}
        for joint in self._joints:
            kind = mujoco.mjtJoint(model.jnt_type[joint])
            if kind != mujoco.mjtJoint.mjJNT_FREE:
                name = model.joint(joint).name or f"joint{joint}"
                parts = _BALL_PARTS if kind == mujoco.mjtJoint.mjJNT_BALL else ("",)
                self._columns |= {name + part: model.jnt_qposadr[joint] + k for k, part in enumerate(parts)}
        self._links = {model.body(body).name: body for body in self._bodies if model.body(body).name}
        self.joint_names = tuple(self._columns)
        self.link_names = tuple(self._links)

    def get_qpos(self, target: Literal[False] = False) -> Floats:
        return np.array([data.qpos[list(self._columns.values())] for data in self._simulation.environments])

    def get_link_pose(self, link_name: str, to_matrix: Literal[True] = True) -> Floats:
        return self._simulation.world_from_body(self._links[link_name])
