"""Why an object's pose cannot be trusted, in words."""

from cell_scene.model.cell import SceneObject
from cell_scene.scene.snapshot import Reason

_FIND_IT = "Put it where the cell file has it and set it present, or attach it with a pose, or set it absent."


def low_confidence(spec: SceneObject) -> Reason:
    text = f"{spec.entity_id} was last seen with a confidence below its {spec.min_confidence:g}."
    return Reason("SCENE_CONFIDENCE_LOW", spec.entity_id, text)


def invalid_pose(spec: SceneObject) -> Reason:
    text = f"{spec.entity_id} came with a pose that is not valid. Check {_source(spec)}."
    return Reason("SCENE_POSE_INVALID", spec.entity_id, text)


def never_seen(spec: SceneObject) -> Reason:
    text = f"{spec.entity_id} has never been seen. Check {_source(spec)}, or give it a region."
    return Reason("SCENE_NEVER_SEEN", spec.entity_id, text)


def not_seen_lately(spec: SceneObject) -> Reason:
    text = f"{spec.entity_id} has not been seen for over {spec.max_age_s:g} s. Check {_source(spec)}."
    return Reason("SCENE_STALE", spec.entity_id, text)


def left_somewhere(spec: SceneObject) -> Reason:
    return Reason("SCENE_STALE", spec.entity_id, f"It is not known where {spec.entity_id} was left. {_FIND_IT}")


def off_its_support(spec: SceneObject) -> Reason:
    text = f"{spec.entity_id} moves with {' or '.join(spec.rests_on[:3])}, which is not known to be under it."
    return Reason("SCENE_STALE", spec.entity_id, f"{text} Check its `pose` and `rests_on`, or set it absent.")


def dropped(name: str, below: str | None, drop_m: float) -> Reason:
    where = f"{drop_m * 1e3:.0f} mm above {below}" if below else "with nothing under it"
    remedy = "Put it down on its support. If it is meant to drop, give it a `region` that holds its fall."
    return Reason("SCENE_PART_DROPPED", name, f"{name} is let go {where}, and falls. {remedy}")


def tool_misaligned(tool: str, off_m: float) -> Reason:
    text = f"The changer is {off_m * 1e3:.1f} mm from where it couples {tool}."
    return Reason("SCENE_TOOL_MISALIGNED", tool, f"{text} Correct the target, or the tool's pose in its dock.")


def too_fast(spec: SceneObject, speed_m_s: float, bound_m_s: float) -> Reason:
    seen = f"{spec.entity_id} moves at about {speed_m_s * 1e3:.0f} mm/s, and is padded for {bound_m_s * 1e3:.0f} mm/s."
    remedy = "If it can move, raise its max_speed_mm_s. If that is noise, raise its pose_error_mm or pose_error_deg."
    return Reason("SCENE_TOO_FAST", spec.entity_id, f"{seen} {remedy}")


def _source(spec: SceneObject) -> str:
    if spec.frame:
        return f"TF frame {spec.frame!r}"
    return f"topic {spec.pose_topic!r}" if spec.pose_topic else "its detections"
