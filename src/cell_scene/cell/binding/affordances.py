"""Affordance entries as registrations."""

from collections.abc import Sequence

from cell_scene.cell.files.binding_file import GraspEntry, LinkGraspEntry, OwnerEntry, PlacementEntry, matrix_of
from cell_scene.model.findings import Findings
from cell_scene.registry import (
    GRASP_AFFORDANCE_CAPABILITY,
    PLACE_IN_AFFORDANCE_CAPABILITY,
    PLACE_ON_AFFORDANCE_CAPABILITY,
    AntipodalAffordance,
    AxisAlignAffordance,
    ContainerAffordance,
    SceneAffordanceRef,
    SceneEntityRef,
    SceneEntityRegistration,
    SupportSurfaceAffordance,
)
from cell_scene.registry.catalog.affordances import DEFAULT_AFFORDANCE_REVISION

CAPABILITY_OF_KIND = {
    "antipodal_grasp": GRASP_AFFORDANCE_CAPABILITY,
    "support_surface": PLACE_ON_AFFORDANCE_CAPABILITY,
    "container": PLACE_IN_AFFORDANCE_CAPABILITY,
}
"""Also the order in which affordances are registered."""

_BAD_DEFAULT = "SCENE_DEFAULT_AFFORDANCE_INVALID"


def affordance_registration(entry: GraspEntry | PlacementEntry, parent: SceneEntityRef) -> SceneEntityRegistration:
    if isinstance(entry, GraspEntry):
        payload = _grasp_payload(entry)
        return SceneEntityRegistration(
            SceneAffordanceRef(entry.entity_id),
            aliases=tuple(dict.fromkeys(entry.aliases)),
            parent=parent,
            native_name=entry.native_name or payload.grasp_link or entry.entity_id,
            affordance=payload,
            affordance_capabilities=frozenset({GRASP_AFFORDANCE_CAPABILITY}),
            affordance_revision=entry.revision,
            relative_pose=matrix_of(entry.relative_pose),
        )
    payload_type = ContainerAffordance if entry.kind == "container" else SupportSurfaceAffordance
    return SceneEntityRegistration(
        SceneAffordanceRef(entry.entity_id),
        aliases=tuple(dict.fromkeys(entry.aliases)),
        parent=parent,
        native_name=entry.native_name,
        affordance=payload_type(minimum_confidence=entry.minimum_confidence),
        affordance_capabilities=frozenset({CAPABILITY_OF_KIND[entry.kind]}),
        affordance_revision=DEFAULT_AFFORDANCE_REVISION,
        relative_pose=matrix_of(entry.object_target_pose),
        relative_frame=entry.object_target_frame,
    )


def _grasp_payload(entry: GraspEntry) -> AntipodalAffordance:
    link = entry.grasp_link if isinstance(entry, LinkGraspEntry) else None
    if entry.internal_axis and any(entry.internal_axis):
        return AxisAlignAffordance(mesh_env_id=entry.mesh_env_id, grasp_link=link, internal_axis=entry.internal_axis)
    return AntipodalAffordance(mesh_env_id=entry.mesh_env_id, grasp_link=link)


def default_affordances(owner: OwnerEntry, findings: Findings) -> dict[str, SceneAffordanceRef]:
    children: Sequence[GraspEntry | PlacementEntry] = owner.affordances
    defaults: dict[str, SceneAffordanceRef] = {}
    grasps = [child.entity_id for child in children if isinstance(child, GraspEntry)]
    if (name := getattr(owner, "default_grasp_affordance", None)) in grasps:
        defaults[GRASP_AFFORDANCE_CAPABILITY] = SceneAffordanceRef(name)
    elif name is not None and not owner.damaged:
        place = owner.place("default_grasp_affordance")
        findings.unknown(_BAD_DEFAULT, place, f"{owner.entity_id!r} has no grasp", name, grasps)
    for child in children:
        if isinstance(child, PlacementEntry) and child.is_default:
            first = defaults.setdefault(CAPABILITY_OF_KIND[child.kind], SceneAffordanceRef(child.entity_id))
            if first.entity_id != child.entity_id:
                cause = f"{first.entity_id!r} is already the default {child.kind} of {owner.entity_id!r}."
                findings.add(_BAD_DEFAULT, child.place("is_default"), cause, "Keep `is_default` on one of them.")
    return defaults
