"""The definitions of all messages that we read or write, for bags. Live nodes never need this module."""

from functools import cache

from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from cell_scene.package_data import MSG_DIR

_OURS = ("PackMLStatus", "Reason", "SceneSnapshot", "JournalEntry", "Journal")
_VISION = {
    "BoundingBox3D": "geometry_msgs/Pose center\ngeometry_msgs/Vector3 size",
    "ObjectHypothesis": "string class_id\nfloat64 score",
    "ObjectHypothesisWithPose": "ObjectHypothesis hypothesis\ngeometry_msgs/PoseWithCovariance pose",
    "Detection3D": "std_msgs/Header header\nObjectHypothesisWithPose[] results\nBoundingBox3D bbox\nstring id",
    "Detection3DArray": "std_msgs/Header header\nDetection3D[] detections",
}


@cache
def typestore() -> Typestore:
    """ROS 2 Jazzy's standard types, vision_msgs' 3D detections, and ours."""
    texts = {f"cell_scene_ros/msg/{name}": (MSG_DIR / f"{name}.msg").read_text("utf-8") for name in _OURS}
    texts |= {f"vision_msgs/msg/{name}": text for name, text in _VISION.items()}
    store = get_typestore(Stores.ROS2_JAZZY)
    store.register(
        {name: fields for each, text in texts.items() for name, fields in get_types_from_msg(text, each).items()}
    )
    return store
