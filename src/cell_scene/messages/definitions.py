"""The definitions of the messages that we read or write, as rosbags takes them. It is imported at the first need."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

from cell_scene.messages.cdr import Malformed
from cell_scene.package_data import MSG_DIR

if TYPE_CHECKING:
    from rosbags.typesys.store import Typestore

_WITH_HEADERS = ("PackMLStatus", "Reason", "SceneSnapshot")
_STANDALONE = ("JournalEntry", "Journal", "Grant", "Wait", "Decision")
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
    vision = {f"vision_msgs/msg/{name}": text for name, text in _VISION.items()}
    return _store_of("ros2_jazzy", _texts_of(*_WITH_HEADERS, *_STANDALONE) | vision)


@cache
def own_typestore() -> Typestore:
    """Those of our types that need no others. A node starts sooner with these alone."""
    return _store_of("empty", _texts_of(*_STANDALONE))


def decode_own(raw: bytes, type_name: str) -> Any:
    """A message of one of the types of `own_typestore`. Raises Malformed."""
    try:
        return own_typestore().deserialize_cdr(raw, type_name)
    except Exception:  # Its generated code fails in many ways.
        raise Malformed(f"it is no {type_name}") from None


def _texts_of(*names: str) -> dict[str, str]:
    return {f"cell_scene_ros/msg/{name}": (MSG_DIR / f"{name}.msg").read_text("utf-8") for name in names}


def _store_of(standard: str, texts: Mapping[str, str]) -> Typestore:
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    store = get_typestore(Stores(standard))
    store.register(
        {name: fields for each, text in texts.items() for name, fields in get_types_from_msg(text, each).items()}
    )
    return store
