"""An entry's geometry, and how its pose is followed."""

import math
from dataclasses import dataclass, replace
from typing import Any

from cell_scene.cell.files.binding_file import BodyEntry, RigidizedArticulationEntry, matrix_of
from cell_scene.geometry.shapes import Shape, radius_of
from cell_scene.model.cell import DEFAULT_SIGHTING_ERROR_M, SceneObject
from cell_scene.model.findings import Findings
from cell_scene.registry import SceneCollisionRole, SceneDynamics

_POSE_SOURCES = ("frame", "pose_topic", "pose", "pool")
_ROLE_CONFLICT = "SCENE_COLLISION_ROLE_CONFLICT"


@dataclass(frozen=True)
class ObjectDefaults:
    """What holds for an object that does not say otherwise. ``pose_error_m`` is None if the file states none."""

    limits: SceneObject = SceneObject("")  # noqa: RUF009  It is frozen.
    pose_error_m: float | None = None
    pose_error_rad: float = 0.0


def collision_role(entry: BodyEntry, has_geometry: bool, findings: Findings) -> SceneCollisionRole:
    """The role to register: the one stated, unless that is refused."""
    name = repr(entry.entity_id)
    role = entry.collision_role
    place = entry.place("collision_role")
    if entry.geometry and "collision_role" not in entry.model_fields_set and not entry.damaged:
        cause = f"{name} has geometry but no collision_role, so no planner would see it."
        remedy = "Add `collision_role: dynamic` if it can move, `static` if it cannot, or `none` to leave it out."
        findings.add("SCENE_COLLISION_ROLE_MISSING", entry.place("geometry"), cause, remedy)
    if role is SceneCollisionRole.NONE:
        return role
    if isinstance(entry, RigidizedArticulationEntry):
        cause = f"{name} is a rigidized articulation, which cannot have a collision_role."
        findings.add(_ROLE_CONFLICT, place, cause, "List it under `rigid_objects` or `articulations`, with geometry.")
        return SceneCollisionRole.NONE
    if not has_geometry:
        if not entry.geometry and not entry.damaged:
            cause = f"{name} has the collision_role {role.value!r} but no geometry."
            findings.add("SCENE_GEOMETRY_MISSING", place, cause, "Add `geometry:` with shapes that cover it.")
        return SceneCollisionRole.NONE
    if role is SceneCollisionRole.STATIC and (sign := _sign_of_moving(entry)):
        cause = f"{name} has {sign}, but no planner follows an obstacle whose collision_role is 'static'."
        findings.add(_ROLE_CONFLICT, place, cause, "Write `collision_role: dynamic`.")
        return SceneCollisionRole.DYNAMIC
    return role


def _sign_of_moving(entry: BodyEntry) -> str | None:
    signs = {
        "`dynamics: dynamic`": entry.dynamics is SceneDynamics.DYNAMIC,
        "a `pool`": entry.pool is not None,
        "`present: false`": entry.present is False,
    }
    return next((sign for sign, shown in signs.items() if shown), None)


def stated_limits(entry: BodyEntry) -> dict[str, Any]:
    """The limits that the entry gives, under the names and in the units of a SceneObject."""
    limits = {
        "max_age_s": (entry.max_age_s, 1.0),
        "min_confidence": (entry.min_confidence, 1.0),
        "max_speed_m_s": (entry.max_speed_mm_s, 1e-3),
        "translation_threshold_m": (entry.translation_threshold_mm, 1e-3),
        "rotation_threshold_rad": (entry.rotation_threshold_deg, math.pi / 180),
    }
    return {name: value * factor for name, (value, factor) in limits.items() if value is not None}


def _errors_m(entry: BodyEntry, shapes: tuple[Shape, ...], defaults: ObjectDefaults) -> tuple[float, float]:
    """Of the object's pose, and of a sighting of it."""
    stated_m = defaults.pose_error_m if entry.pose_error_mm is None else entry.pose_error_mm / 1000
    angle_rad = defaults.pose_error_rad if entry.pose_error_deg is None else math.radians(entry.pose_error_deg)
    turned_m = min(angle_rad, 2.0) * radius_of(shapes)
    if stated_m is not None:
        return stated_m + turned_m, stated_m + turned_m
    sighting_m = DEFAULT_SIGHTING_ERROR_M + turned_m
    return sighting_m if entry.pose is None else turned_m, sighting_m


def scene_object(
    entry: BodyEntry, shapes: tuple[Shape, ...], region: tuple[Shape, ...], defaults: ObjectDefaults, findings: Findings
) -> SceneObject:
    sources = [key for key in _POSE_SOURCES if getattr(entry, key) is not None]
    if len(sources) > 1:
        cause = f"{entry.entity_id!r} takes its pose from both `{sources[0]}` and `{sources[1]}`."
        remedy = "Keep one. To say where an observed object usually is, write `nominal_pose`."
        findings.add("SCENE_POSE_SOURCE_CONFLICT", entry.place(sources[1]), cause, remedy)
    elif entry.pose is not None and entry.nominal_pose is not None:
        cause = f"{entry.entity_id!r} has a fixed `pose`, so its `nominal_pose` would never be used."
        findings.add("SCENE_POSE_SOURCE_CONFLICT", entry.place("nominal_pose"), cause, "Keep one of them.")
    pose_error_m, sighting_error_m = _errors_m(entry, shapes, defaults)
    return replace(
        defaults.limits,
        pose_error_m=pose_error_m,
        sighting_error_m=sighting_error_m,
        entity_id=entry.entity_id,
        frame=entry.frame,
        pose_topic=entry.pose_topic,
        pose=None if entry.pose is None else matrix_of(entry.pose),
        nominal_pose=None if entry.nominal_pose is None else matrix_of(entry.nominal_pose),
        region=region,
        pool=entry.pool,
        present=entry.pool is None if entry.present is None else entry.present,
        **stated_limits(entry),
    )


def check_region(entry: BodyEntry, tracked: SceneObject, shapes: tuple[Shape, ...], findings: Findings) -> None:
    """The region stands in for the object when that is lost, so it must hold all of it, not only its origin."""
    pose = tracked.nominal_pose if tracked.pose is None else tracked.pose
    if pose is None or not tracked.region:
        return
    if tracked.pose is not None and not tracked.is_in_region(pose):
        return  # It is a bin, in which the part is dropped later.
    from cell_scene.geometry.containment import Enclosure
    from cell_scene.geometry.solids import NotASolid

    place = entry.place("region")
    code = "SCENE_REGION_INVALID"
    try:
        enclosure = Enclosure(tracked.region)
    except NotASolid as error:
        findings.add(code, place, f"The region of {entry.entity_id!r} is no solid: {error.cause}", "Use closed shapes.")
        return
    placed = (replace(shape, body_from_shape=pose @ shape.body_from_shape) for shape in shapes)
    if distances := [protrusion.distance_m for shape in placed if (protrusion := enclosure.protrusion(shape))]:
        cause = (
            f"At the pose given for it, {entry.entity_id!r} sticks {max(distances) * 1000:.1f} mm out of its region."
        )
        findings.add(code, place, cause, "Enlarge the region, which is in the world frame, to hold the whole object.")
