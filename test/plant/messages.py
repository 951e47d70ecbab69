"""The plant's ROS messages, serialised by rosbags, and the network that delivers them."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

_START_NS = 1_800_000_000 * 10**9
_DEFINITIONS = {
    "vision_msgs/msg/ObjectHypothesis": "string class_id; float64 score",
    "vision_msgs/msg/ObjectHypothesisWithPose": "ObjectHypothesis hypothesis; geometry_msgs/PoseWithCovariance pose",
    "vision_msgs/msg/BoundingBox3D": "geometry_msgs/Pose center; geometry_msgs/Vector3 size",
    "vision_msgs/msg/Detection3D": (
        "std_msgs/Header header; ObjectHypothesisWithPose[] results; BoundingBox3D bbox; string id"
    ),
    "vision_msgs/msg/Detection3DArray": "std_msgs/Header header; Detection3D[] detections",
    "cell_scene_ros/msg/PackMLStatus": (
        "std_msgs/Header header; string instance; uint8 state; string capability; int32 mode; uint32 cycle;"
        "string[] signal_names; float64[] signal_values; string[] text_signal_names; string[] text_signal_values;"
        "float64 watchdog_s; bool source_lost; string why_unknown"
    ),
}
_STORE = get_typestore(Stores.ROS2_JAZZY)
for _name, _fields in _DEFINITIONS.items():
    _STORE.register(get_types_from_msg(_fields.replace(";", "\n"), _name))


class Sighting(NamedTuple):
    label: str
    position_m: np.ndarray
    quat_wxyz: np.ndarray
    size_m: Sequence[float]


def to_ns(time_s: float) -> int:
    return _START_NS + round(time_s * 1e6) * 1000


def _new(kind: str, *fields):
    return _STORE.types[kind.replace("/", "/msg/")](*fields)


def _serialised(kind: str, *fields) -> bytes:
    message = _new(kind, *fields)
    return bytes(_STORE.serialize_cdr(message, message.__msgtype__))


def _header(time_s: float, frame: str = ""):
    return _new("std_msgs/Header", _new("builtin_interfaces/Time", *divmod(to_ns(time_s), 10**9)), frame)


def _quaternion(wxyz: np.ndarray):
    return _new("geometry_msgs/Quaternion", *wxyz[1:], wxyz[0])


def joint_state(time_s: float, joints: list[str], positions: list[float]) -> bytes:
    values = np.array(positions)
    return _serialised("sensor_msgs/JointState", _header(time_s), joints, values, np.empty(0), np.empty(0))


def transform(time_s: float, parent: str, child: Sighting) -> bytes:
    pose = _new(
        "geometry_msgs/Transform", _new("geometry_msgs/Vector3", *child.position_m), _quaternion(child.quat_wxyz)
    )
    stamped = _new("geometry_msgs/TransformStamped", _header(time_s, parent), child.label, pose)
    return _serialised("tf2_msgs/TFMessage", [stamped])


def detections(time_s: float, frame: str, sightings: Sequence[Sighting]) -> bytes:
    header = _header(time_s, frame)
    rows = []
    for label, position_m, quat_wxyz, size_m in sightings:
        pose = _new("geometry_msgs/Pose", _new("geometry_msgs/Point", *position_m), _quaternion(quat_wxyz))
        hypothesis = _new("vision_msgs/ObjectHypothesis", label, 0.9)
        located = _new("geometry_msgs/PoseWithCovariance", pose, np.zeros(36))
        result = _new("vision_msgs/ObjectHypothesisWithPose", hypothesis, located)
        box = _new("vision_msgs/BoundingBox3D", pose, _new("geometry_msgs/Vector3", *size_m))
        rows.append(_new("vision_msgs/Detection3D", header, [result], box, ""))
    return _serialised("vision_msgs/Detection3DArray", header, rows)


def status(time_s: float, instance: str, state: int, capability: str, cycle: int, signals: dict[str, bool]) -> bytes:
    values = np.array(list(signals.values()), dtype=float)
    production = 1
    fields = instance, state, capability, production, cycle, list(signals), values, [], [], 0.0, False, ""
    return _serialised("cell_scene_ros/PackMLStatus", _header(time_s), *fields)


class Network:
    """Hands messages over in the order of their arrival."""

    def __init__(self) -> None:
        self._under_way: list[tuple[int, int, str, bytes]] = []
        self._numbers = count()

    def send(self, arrival_s: float, topic: str, raw: bytes) -> None:
        heapq.heappush(self._under_way, (to_ns(arrival_s), next(self._numbers), topic, raw))

    def arrived(self, time_s: float) -> Iterator[tuple[str, bytes, int]]:
        while self._under_way and self._under_way[0][0] <= to_ns(time_s):
            arrival_ns, _, topic, raw = heapq.heappop(self._under_way)
            yield topic, raw, arrival_ns
