"""The cell file's `unknown_obstacles`: spare objects that cover detections which the cell has no name for."""

from collections.abc import Sequence
from dataclasses import replace

from cell_scene.cell.binding.bodies import ObjectDefaults
from cell_scene.cell.files.cell_file import CellFile
from cell_scene.geometry.shapes import Shape, Sphere
from cell_scene.model.cell import DEFAULT_SIGHTING_ERROR_M, SceneObject
from cell_scene.model.findings import Findings
from cell_scene.registry import (
    FixedGeometry,
    SceneCollisionRole,
    SceneDynamics,
    SceneEntityRegistration,
    SceneObjectRef,
    Unobserved,
)

SPARE_SHAPES: tuple[Shape, ...] = (Sphere(0.001),)
"""Its padding gives a spare the size of what it covers."""


def spare_objects(
    file: CellFile, registered: Sequence[SceneEntityRegistration], defaults: ObjectDefaults, findings: Findings
) -> dict[str, SceneObject]:
    """By ID. Each starts absent, and has no source of its own."""
    ids = [f"unknown_obstacle_{number}" for number in range(1, file.unknown_obstacles + 1)]
    taken = {name for each in registered for name in (each.ref.entity_id, *each.aliases)}
    if clashes := [name for name in ids if name in taken]:
        cause = f"A spare object would get the ID {clashes[0]!r}, which is taken."
        findings.add("SCENE_NAME_CONFLICT", file.place("unknown_obstacles"), cause, "Rename that entity or alias.")
        return {}
    error_m = DEFAULT_SIGHTING_ERROR_M if defaults.pose_error_m is None else defaults.pose_error_m
    spare = replace(defaults.limits, pose_error_m=error_m, sighting_error_m=error_m, present=False)
    return {name: replace(spare, entity_id=name) for name in ids}


def spare_registration(spare: SceneObject) -> SceneEntityRegistration:
    return SceneEntityRegistration(
        SceneObjectRef(spare.entity_id),
        state_provider=Unobserved(),
        dynamics=SceneDynamics.DYNAMIC,
        geometry_provider=FixedGeometry(SPARE_SHAPES),
        collision_role=SceneCollisionRole.DYNAMIC,
        semantic_type="unknown_obstacle",
        min_confidence=spare.min_confidence,
    )
