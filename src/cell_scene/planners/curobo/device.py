"""cuRobo 0.8's own stores: the tensors that its collision kernels read."""

from collections.abc import Collection
from typing import Any

import numpy as np
from curobo.scene import Scene as CuroboScene
from curobo.types import Pose

from cell_scene.errors import CellSceneError
from cell_scene.geometry.poses import Floats, invert
from cell_scene.planners.curobo.scenes import Scene, pose_list, pose_matrix


class CuroboDevice:
    """
    checker: The planner's ``SceneCollision``, with one environment.
    kinematics: Its robot's ``KinematicsParams``; needed only to attach bodies.
    """

    def __init__(self, checker: Any, kinematics: Any = None) -> None:
        if checker.num_envs != 1:
            raise CellSceneError("A cell is one environment. For a cuRobo planner with several, use CuroboWorldCfg.")
        self._checker = checker
        self._kinematics = kinematics
        self._stores = {"cuboid": checker.data.cuboids, "mesh": checker.data.meshes}

    def load(self, scene: Scene) -> None:
        for kind, store in self._stores.items():
            if (count := len(scene.get(kind, {}))) > (0 if store is None else store.max_n):
                raise CellSceneError(f"cuRobo has no room for {count} of kind {kind!r}. Raise its collision_cache.")
        if (meshes := self._stores["mesh"]) is not None:
            meshes.clear(clear_warp_cache=True)  # It keeps meshes by name, and would go on using the old ones.
        if (cuboids := self._stores["cuboid"]) is not None:
            cuboids.clear()
        for obstacle in CuroboScene.create(scene).objects:  # One by one, as loading a whole scene clears voxel maps.
            self._checker.data.add_obstacle(obstacle)

    def move(self, name: str, pose: list[float]) -> None:
        """Through the store, because ``update_obstacle_pose`` fails on a mesh if there is room for cuboids too."""
        for store in self._stores.values():
            if store is not None and name in store.names[0]:
                store.update_pose(name, Pose.from_list(pose, self._checker.device_cfg))

    def names(self) -> list[str]:
        return list(self._checker.get_obstacle_names())

    def read(self, names: Collection[str]) -> Scene:
        scene: Scene = {"cuboid": {}, "mesh": {}}
        for kind, store in ((kind, store) for kind, store in self._stores.items() if store is not None):
            enabled, poses, dims = (tensor[0].tolist() for tensor in (store.enable, store.inv_pose, store.dims))
            for index, name in enumerate(store.names[0][: int(store.count[0])]):
                if enabled[index] and name in names:
                    fields = {"dims": dims[index][:3]} if kind == "cuboid" else _mesh_fields(store.wp_cache[name])
                    scene[kind][name] = {**fields, "pose": pose_list(invert(pose_matrix(poses[index])))}
        return scene

    def link_spheres(self, link: str) -> Floats:
        if self._kinematics is None or link not in self._kinematics.link_name_to_idx_map:
            raise CellSceneError(f"cuRobo's robot has no link {link!r}, or its kinematics were not given.")
        return np.reshape(self._kinematics.get_link_spheres(link).tolist(), (-1, 4))

    def set_link_spheres(self, link: str, spheres: Floats) -> None:
        self._kinematics.update_link_spheres(link, self._checker.device_cfg.to_device(spheres))


def _mesh_fields(cached: Any) -> dict[str, Any]:
    return {"vertices": cached.vertices.numpy().tolist(), "faces": cached.faces.numpy().tolist()}
