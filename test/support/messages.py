"""Serialised ROS messages, made by rosbags so that they are independent of our own codecs."""

from functools import cache

import numpy as np
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from cell_scene.messages.definitions import typestore

ENCODINGS = ("little", "big", "ros1")
TF, JOINTS = "tf2_msgs/msg/TFMessage", "sensor_msgs/msg/JointState"
POSE, CLOCK = "geometry_msgs/msg/PoseStamped", "rosgraph_msgs/msg/Clock"
DETECTIONS, STATUS = "vision_msgs/msg/Detection3DArray", "cell_scene_ros/msg/PackMLStatus"


def ns(seconds):
    return round(seconds * 1e9)


def row(x=0.0, y=0.0, z=0.0, yaw=0.0):
    return (x, y, z, 0.0, 0.0, float(np.sin(yaw / 2)), float(np.cos(yaw / 2)))


@cache
def store_for(encoding):
    if encoding != "ros1":
        return typestore()
    store = get_typestore(Stores.ROS1_NOETIC)
    store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF))
    return store


class Builder:
    def __init__(self, encoding="little", store=None):
        self.encoding, self.store = encoding, store or store_for(encoding)

    def make(self, type_name, *fields, **named):
        package, _, name = type_name.replace("/msg/", "/").partition("/")
        return self.store.types[f"{package}/msg/{name}"](*fields, **named)

    def time(self, stamp_ns):
        return self.make("builtin_interfaces/Time", *divmod(stamp_ns, 10**9))

    def header(self, stamp_ns, frame=""):
        return self.make("std_msgs/Header", *([7] if self.encoding == "ros1" else []), self.time(stamp_ns), frame)

    def pose(self, pose, kind="Pose", point="Point"):
        parts = self.make(f"geometry_msgs/{point}", *pose[:3]), self.make("geometry_msgs/Quaternion", *pose[3:])
        return self.make(f"geometry_msgs/{kind}", *parts)

    def serialize(self, type_name, *fields, **named):
        message = self.make(type_name, *fields, **named)
        if self.encoding == "ros1":
            return bytes(self.store.serialize_ros1(message, type_name))
        return bytes(self.store.serialize_cdr(message, type_name, little_endian=self.encoding == "little"))


def tf(*transforms, encoding="little"):
    """Each is (stamp_ns, parent, child, row)."""
    b = Builder(encoding)
    stamped = [
        b.make("geometry_msgs/TransformStamped", b.header(stamp, parent), child, b.pose(pose, "Transform", "Vector3"))
        for stamp, parent, child, pose in transforms
    ]
    return b.serialize(TF, stamped)


def joints(stamp_ns, positions, frame="", encoding="little"):
    b, values = Builder(encoding), np.array(list(positions.values()), dtype=float)
    return b.serialize(JOINTS, b.header(stamp_ns, frame), list(positions), values, np.zeros(len(values)), np.empty(0))


def pose_stamped(stamp_ns, frame, pose, encoding="little"):
    b = Builder(encoding)
    return b.serialize(POSE, b.header(stamp_ns, frame), b.pose(pose))


def clock(stamp_ns, encoding="little"):
    b = Builder(encoding)
    return b.serialize(CLOCK, b.time(stamp_ns))


def seen(pose, instance="", label="", score=0.9, box=None, others=(), size=(0.0, 0.0, 0.0), covariance=None):
    """One detection. ``others`` are further hypotheses as (label, score, row); a pose of None gives it none at all."""
    best = [] if pose is None else [(label, score, pose, covariance)]
    return instance, [*others, *best], box or row(), size


def detections(stamp_ns, frame, *found, encoding="little"):
    b = Builder(encoding)

    def hypothesis(label, score, pose, covariance=None):
        numbers = np.zeros(36) if covariance is None else np.ravel(covariance).astype(float)
        with_covariance = b.make("geometry_msgs/PoseWithCovariance", b.pose(pose), numbers)
        return b.make(
            "vision_msgs/ObjectHypothesisWithPose",
            b.make("vision_msgs/ObjectHypothesis", label, score),
            with_covariance,
        )

    def detection(instance, hypotheses, centre, size):
        box = b.make("vision_msgs/BoundingBox3D", b.pose(centre), b.make("geometry_msgs/Vector3", *size))
        return b.make("vision_msgs/Detection3D", b.header(0), [hypothesis(*each) for each in hypotheses], box, instance)

    return b.serialize(DETECTIONS, b.header(stamp_ns, frame), [detection(*each) for each in found])


def status(stamp_ns, instance, state, capability="", encoding="little", **optional):
    b = Builder(encoding)
    fields = {
        "mode": 0,
        "cycle": 0,
        "signal_names": [],
        "signal_values": np.empty(0),
        "text_signal_names": [],
        "text_signal_values": [],
        "watchdog_s": 0.0,
        "source_lost": False,
        "why_unknown": "",
    }
    return b.serialize(STATUS, b.header(stamp_ns), instance, int(state), capability, **(fields | optional))
