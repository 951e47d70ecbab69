"""A MoveIt configuration's joint_limits.yaml."""

from collections.abc import Mapping
from dataclasses import replace
from math import isfinite, nan
from pathlib import Path
from typing import Any

from cell_scene.cell.files.ros_yaml import mappings_in, read_ros_yaml
from cell_scene.cell.modules.semantics import leaders_of
from cell_scene.cell.urdf import Fragment
from cell_scene.model.cell import JointLimits
from cell_scene.model.findings import Findings, Place

_KEYS = {
    "lower": ("has_position_limits", "min_position"),
    "upper": ("has_position_limits", "max_position"),
    "speed": ("has_velocity_limits", "max_velocity"),
    "acceleration": ("has_acceleration_limits", "max_acceleration"),
}


def read_planning_limits(path: Path, fragment: Fragment, findings: Findings) -> dict[str, JointLimits]:
    """By local joint name. Like MoveIt, it passes over joints that the fragment lacks."""
    document = read_ros_yaml(path, findings)
    stated = next((each for key, each in mappings_in(document) if key == "joint_limits"), {})
    entries = {name: stated[name] for name in leaders_of(fragment) if isinstance(stated.get(name), dict)}
    if document is not None and not entries:
        cause = f"{path.name} gives limits for no joint of {fragment.path.name}."
        findings.ignored(Place(path), cause, "Correct the joints' names, or name another file.", hides=False)
    return {name: _limits_of(entry) for name, entry in entries.items()}


def _limits_of(entry: Mapping[Any, Any]) -> JointLimits:
    values = {}
    for field, (switch, key) in _KEYS.items():
        value = _number(entry.get(key))
        is_position = switch == "has_position_limits"
        if entry.get(switch) is not False and isfinite(value) and (is_position or value > 0):
            values[field] = value
    return JointLimits(**values)


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return nan


def with_higher_speeds(fragment: Fragment, limits: Mapping[str, JointLimits]) -> Fragment:
    """A joint that MoveIt may move faster than its URDF says can be that fast."""
    joints = dict(fragment.joints)
    for name, stated in limits.items():
        urdf_limit = joints[name].speed_limit
        if urdf_limit is not None and stated.speed is not None and stated.speed > urdf_limit:
            joints[name] = replace(joints[name], speed_limit=stated.speed)
    return replace(fragment, joints=joints)
