"""cuRobo on the CPU where it imports, and a stand-in for its stores where it does not."""

import copy
import importlib.util
from pathlib import Path

import numpy as np
import pytest

needs_curobo = pytest.mark.skipif(
    importlib.util.find_spec("curobo") is None, reason="lacks cuRobo 0.8, which has no wheel (no GPU is needed)"
)
SPARE_SPHERES = 160


class StandInDevice:
    """Holds what it is given, in single precision."""

    def __init__(self):
        self._scene = {"cuboid": {}, "mesh": {}}
        self._spheres = np.zeros((SPARE_SPHERES, 4), dtype=np.float32)

    def load(self, scene):
        self._scene = copy.deepcopy(scene)

    def move(self, name, pose):
        for obstacles in self._scene.values():
            if name in obstacles:
                obstacles[name]["pose"] = pose

    def names(self):
        return [name for obstacles in self._scene.values() for name in obstacles]

    def read(self, names):
        return {
            kind: {name: _single(fields) for name, fields in obstacles.items() if name in names}
            for kind, obstacles in self._scene.items()
        }

    def link_spheres(self, link):
        return self._spheres.astype(float)

    def set_link_spheres(self, link, spheres):
        self._spheres[:] = spheres


def _single(fields):
    return {key: value if key == "faces" else np.float32(value).tolist() for key, value in fields.items()}


def _cpu():
    import torch
    from curobo.types import DeviceCfg

    return DeviceCfg(device=torch.device("cpu"))


def real_checker(scenes=None, kinds=("cuboid", "mesh")):
    """cuRobo's collision checker, filled by its own parser from one world dictionary or a list of them."""
    from curobo._src.geom.collision.collision_scene import SceneCollision, SceneCollisionCfg
    from curobo.scene import Scene

    model = list(map(Scene.create, scenes)) if isinstance(scenes, list) else scenes and Scene.create(scenes)
    cache = dict.fromkeys(kinds, 40)
    return SceneCollision.from_config(SceneCollisionCfg(device_cfg=_cpu(), scene_model=model, cache=cache))


def real_kinematics(urdf: Path, base, tip):
    """cuRobo's robot model, with spare spheres on the tip."""
    from curobo._src.robot.kinematics.kinematics_cfg import KinematicsCfg

    robot = {
        "urdf_path": str(urdf),
        "base_link": base,
        "tool_frames": [tip],
        "collision_link_names": [base, tip],
        "collision_spheres": {
            base: [{"center": [0, 0, 0], "radius": 0.1}],
            tip: [{"center": [0, 0, 0], "radius": -100.0}] * SPARE_SPHERES,
        },
        "self_collision_ignore": {},
        "self_collision_buffer": {},
    }
    return KinematicsCfg.from_data_dict(robot, device_cfg=_cpu()).kinematics_config


def collides(checker, points):
    """Whether cuRobo's own kernel finds a half-millimetre sphere in collision, at each point (N, 3)."""
    from curobo._src.geom.collision.buffer_collision import CollisionBuffer

    cpu = checker.device_cfg
    spheres = cpu.to_device([[[[*point, 0.0005] for point in points]]])
    buffer = CollisionBuffer.from_shape(spheres.shape, cpu)
    cost = checker.get_sphere_distance_raw(spheres, buffer, cpu.to_device([1.0]), cpu.to_device([0.0]))
    return (cost.flatten() > 0).tolist()
