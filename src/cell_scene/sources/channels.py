"""The topics that a cell listens to."""

from enum import StrEnum
from typing import NamedTuple


class Kind(StrEnum):
    TF = "tf"
    TF_STATIC = "tf_static"
    CLOCK = "clock"
    PACKML = "packml"
    JOINT_STATES = "joint_states"
    DETECTIONS = "detections"
    POSE = "pose"
    MAPPED = "mapped"


TYPES = {
    Kind.TF: "tf2_msgs/msg/TFMessage",
    Kind.TF_STATIC: "tf2_msgs/msg/TFMessage",
    Kind.CLOCK: "rosgraph_msgs/msg/Clock",
    Kind.PACKML: "cell_scene_ros/msg/PackMLStatus",
    Kind.JOINT_STATES: "sensor_msgs/msg/JointState",
    Kind.DETECTIONS: "vision_msgs/msg/Detection3DArray",
    Kind.POSE: "geometry_msgs/msg/PoseStamped",
}


class Channel(NamedTuple):
    """``topic`` is as the cell file names it, before any namespace or remap."""

    topic: str
    type: str
    kind: Kind
