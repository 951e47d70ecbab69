"""A fixed camera that looks down, at 10 frames a second."""

from math import radians

import mujoco
import numpy as np

from plant import messages
from plant.conditions import Conditions
from plant.messages import Network, Sighting
from plant.physics import Physics

_FRAME = "camera"
_LOOKING_DOWN_WXYZ = np.array([0.0, 1.0, 0.0, 0.0])
_CAMERA_FROM_WORLD = np.diag([1.0, -1.0, -1.0])
_TOP_FACE = np.array([[x, y, 0.5] for x in (-0.45, 0, 0.45) for y in (-0.45, 0, 0.45)])
_SHARE_TO_DETECT = 2 / 3
_SHARE_TO_TRACK = 1 / 3
"""A pallet has markers all over, and a few of them give its pose."""


def _product(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    result = np.empty(4)
    mujoco.mju_mulQuat(result, first, second)
    return result


class Camera:
    def __init__(self, physics: Physics, conditions: Conditions, network: Network, rng: np.random.Generator) -> None:
        self._physics = physics
        self._conditions = conditions
        self._network = network
        self._rng = rng
        self._at = np.array(physics.layout.camera_at)
        self._last_arrival_s = 0.0
        mount = Sighting(_FRAME, self._at, _LOOKING_DOWN_WXYZ, ())
        network.send(0.0, "/tf_static", messages.transform(0.0, "world", mount))

    def sees(self, name: str) -> bool:
        """Whether enough rays to the top of a part reach it."""
        physics = self._physics
        part = physics.layout.parts[name]
        pose = physics.pose(name)
        rays = (_TOP_FACE * part.size) @ pose[:3, :3].T + pose[:3, 3] - self._at
        own = physics.model.body(name).geomadr[0]
        met = np.empty(1, dtype=np.int32)
        reached = 0
        for ray in rays:
            mujoco.mj_ray(physics.model, physics.data, self._at, ray, None, True, -1, met)
            reached += met[0] == own
        return reached >= len(rays) * (_SHARE_TO_TRACK if part.by_tf else _SHARE_TO_DETECT)

    def sighting(self, name: str) -> Sighting:
        """A part as the camera reports it, in the camera's frame."""
        part = self._physics.layout.parts[name]
        body = self._physics.data.body(name)
        error_m = self._rng.uniform(-1, 1, 3) * self._conditions.noise_mm / 1000
        error_rad = self._rng.uniform(-1, 1, 3) * radians(self._conditions.noise_deg)
        turn = _product(_LOOKING_DOWN_WXYZ, body.xquat)
        mujoco.mju_quatIntegrate(turn, error_rad, 1.0)
        return Sighting(part.label, _CAMERA_FROM_WORLD @ (body.xpos - self._at) + error_m, turn, part.size)

    def shoot(self, time_s: float) -> str:
        """Takes a frame and sends it. Returns what a trace should say of it, if anything."""
        conditions = self._conditions
        if self._rng.random() < conditions.lost:
            return ""
        # Frames leave the detector in the order in which they were taken.
        arrival_s = max(time_s + self._rng.uniform(*conditions.latency_s), self._last_arrival_s)
        self._last_arrival_s = arrival_s
        detected = []
        for name, part in self._physics.layout.parts.items():
            if conditions.occlusion and not self.sees(name):
                continue
            if part.by_tf:
                self._network.send(arrival_s, "/tf", messages.transform(time_s, _FRAME, self.sighting(name)))
            else:
                detected.append(self.sighting(name))
        remark = ""
        if self._rng.random() < conditions.ghosts:
            size_m = self._rng.uniform(0.02, 0.06, 3)
            place = np.array([self._rng.uniform(0.2, 0.8), self._rng.uniform(-0.4, 0.4), size_m[2] / 2])
            detected.append(Sighting("glare", _CAMERA_FROM_WORLD @ (place - self._at), _LOOKING_DOWN_WXYZ, size_m))
            remark = f"the camera sees a ghost at {np.round(1000 * place).tolist()} mm"
        self._network.send(arrival_s, "detections", messages.detections(time_s, _FRAME, detected))
        return remark
