"""Turns a `scene_binding` into registrations, geometry and tracked objects."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import MappingProxyType

from cell_scene.cell.binding.affordances import CAPABILITY_OF_KIND, affordance_registration, default_affordances
from cell_scene.cell.binding.bodies import ObjectDefaults, check_region, collision_role, scene_object, stated_limits
from cell_scene.cell.binding.families import Member, members_of
from cell_scene.cell.binding.relations import Declared, check_pools, supports_of, without_conflicts
from cell_scene.cell.files.binding_file import (
    ArticulationEntry,
    LinkEntry,
    OwnerEntry,
    RigidObjectEntry,
    SceneBindingFile,
)
from cell_scene.cell.files.geometry import ShapeEntry
from cell_scene.cell.shapes import shapes_of
from cell_scene.geometry.poses import Floats
from cell_scene.geometry.shapes import Shape
from cell_scene.model.cell import SceneObject
from cell_scene.model.findings import Findings
from cell_scene.registry import (
    FixedGeometry,
    FixedPose,
    SceneArticulationRef,
    SceneCollisionRole,
    SceneCollisionWorldMode,
    SceneEntityRef,
    SceneEntityRegistration,
    SceneGeometryProvider,
    SceneLinkRef,
    SceneObjectRef,
    Unobserved,
)

_MODULE_LINK_KEYS = {"entity_id", "articulation_id", "native_link_name", "aliases", "semantic_type", "affordances"}


@dataclass(frozen=True)
class BoundScene:
    """Whatever was refused is left out, so the registrations always make a SceneRegistry.

    shapes: Of each STATIC or DYNAMIC entity that the binding declares.
    resting: Pairs of IDs that may touch but not penetrate.
    """

    registrations: tuple[SceneEntityRegistration, ...]
    shapes: Mapping[str, tuple[Shape, ...]]
    objects: Mapping[str, SceneObject]
    resting: frozenset[frozenset[str]]
    mode: SceneCollisionWorldMode | None


def bind_scene(
    binding: SceneBindingFile,
    registrations: Sequence[SceneEntityRegistration],
    findings: Findings,
    *,
    package_paths: Sequence[Path] = (),
    defaults: ObjectDefaults | None = None,
    geometry_providers: Mapping[str, SceneGeometryProvider] | None = None,
    frames: Mapping[str, Floats] = MappingProxyType({}),
    tool_shapes: Callable[[str], tuple[Shape, ...]] = lambda _: (),
) -> BoundScene:
    """Adds the binding's entities to `registrations`, which are the cell's instances and their links.

    defaults: The limits of an object that states none.
    geometry_providers: Geometry for entities that the file gives none.
    frames: The world pose of each named frame, in the initial state.
    tool_shapes: The geometry of a module instance in its dock; empty if there is no such tool.
    """
    binder = _Binder(binding, registrations, findings, package_paths, defaults, geometry_providers or {})
    owners: list[tuple[OwnerEntry, SceneEntityRef]] = []
    for entry in binding.owners:
        if isinstance(entry, RigidObjectEntry):
            owners += [
                (each.entry, binder.add_member(each, tool_shapes)) for each in members_of(entry, frames, findings)
            ]
        elif ref := binder.add_owner(entry):
            owners.append((entry, ref))
    affordances = [
        Declared(affordance_registration(child, ref), child)
        for kind in CAPABILITY_OF_KIND
        for entry, ref in owners
        for child in entry.affordances
        if child.kind == kind
    ]
    kept = without_conflicts([*binder.declared, *affordances], binding, findings)
    check_pools(kept, findings)
    supports = supports_of(kept, binding, findings)
    tracked = [each.tracked for each in kept if each.tracked]
    return BoundScene(
        registrations=tuple(each.registration for each in kept),
        shapes={each.entity_id: each.shapes for each in kept if each.shapes},
        objects={each.entity_id: replace(each, rests_on=supports.get(each.entity_id, ())) for each in tracked},
        resting=frozenset(frozenset((name, other)) for name, others in supports.items() for other in others),
        mode=binding.collision_world_mode,
    )


class _Binder:
    """Declares the entities that can own affordances."""

    def __init__(
        self,
        binding: SceneBindingFile,
        modules: Sequence[SceneEntityRegistration],
        findings: Findings,
        package_paths: Sequence[Path],
        defaults: ObjectDefaults | None,
        geometry_providers: Mapping[str, SceneGeometryProvider],
    ) -> None:
        self._binding = binding
        self._findings = findings
        self._package_paths = package_paths
        self._defaults = defaults or ObjectDefaults()
        self._geometry_providers = geometry_providers
        self._shapes: dict[int, tuple[Shape, ...]] = {}
        self.declared = [Declared(item) for item in modules]
        self._articulations = dict.fromkeys(entry.entity_id for entry in binding.articulations)
        self._module_links: dict[str, dict[str, int]] = {}
        for position, item in enumerate(modules):
            if item.parent is not None and item.native_name is not None:
                self._module_links.setdefault(item.parent.entity_id, {})[item.native_name] = position

    def add_owner(self, entry: OwnerEntry) -> SceneEntityRef | None:
        """None if it is refused, so that its affordances raise no further findings."""
        if not isinstance(entry, LinkEntry):
            ref_type = SceneArticulationRef if isinstance(entry, ArticulationEntry) else SceneObjectRef
            return self._add_body(entry, ref_type(entry.entity_id), (entry.uid, *entry.aliases))
        if entry.articulation_id in self._articulations:
            return self._add_body(entry, SceneLinkRef(entry.entity_id), entry.aliases)
        if entry.articulation_id in self._module_links:
            return self._amend_module_link(entry)
        if not self._binding.damaged:
            what = "There is no articulation or module instance"
            known = [*self._articulations, *self._module_links]
            place = entry.place("articulation_id")
            self._findings.unknown("SCENE_PARENT_UNKNOWN", place, what, entry.articulation_id, known)
        return None

    def add_member(self, member: Member, tool_shapes: Callable[[str], tuple[Shape, ...]]) -> SceneEntityRef:
        entry = member.entry
        docked: tuple[Shape, ...] = ()
        if entry.tool is not None:
            docked = tool_shapes(entry.tool)
            entry = entry.variant(collision_role=SceneCollisionRole.DYNAMIC)
            if not docked:
                cause = f"{entry.tool!r} is no module with geometry that is mounted on a moving link."
                remedy = "Name the tool's instance, and mount that where the changer holds it."
                self._findings.add("SCENE_TOOL_INVALID", entry.place("tool"), cause, remedy)
                entry = entry.variant(collision_role=SceneCollisionRole.NONE, geometry=())
        ref = self._add_body(entry, SceneObjectRef(entry.entity_id), (entry.uid, *entry.aliases), docked)
        added = self.declared[-1]
        assert added.tracked is not None
        self.declared[-1] = replace(added, tracked=replace(added.tracked, tool=entry.tool, **member.fields))
        return ref

    def _shapes_of(self, entries: tuple[ShapeEntry, ...]) -> tuple[Shape, ...]:
        """A tray's parts share their entries, which are read once."""
        if id(entries) not in self._shapes:
            self._shapes[id(entries)] = shapes_of(entries, self._findings, self._package_paths)
        return self._shapes[id(entries)]

    def _add_body(
        self, entry: OwnerEntry, ref: SceneEntityRef, aliases: tuple[str, ...], more_shapes: tuple[Shape, ...] = ()
    ) -> SceneEntityRef:
        findings = self._findings
        shapes = self._shapes_of(entry.geometry) + more_shapes
        geometry = FixedGeometry(shapes) if shapes else self._geometry_providers.get(entry.entity_id)
        role = collision_role(entry, geometry is not None, findings)
        region = self._shapes_of(entry.region)
        tracked = scene_object(entry, shapes, region, self._defaults, findings)
        if not entry.damaged:
            check_region(entry, tracked, shapes, findings)
        limits = stated_limits(entry)
        registration = SceneEntityRegistration(
            ref,
            state_provider=Unobserved() if tracked.pose is None else FixedPose(tracked.pose),
            aliases=tuple(dict.fromkeys(aliases)),
            parent=SceneArticulationRef(entry.articulation_id) if isinstance(entry, LinkEntry) else None,
            native_name=entry.native_link_name if isinstance(entry, LinkEntry) else None,
            dynamics=entry.dynamics,
            geometry_provider=geometry,
            collision_role=role,
            semantic_type=entry.semantic_type,
            default_affordances=default_affordances(entry, findings),
            translation_threshold=limits.get("translation_threshold_m"),
            rotation_threshold=limits.get("rotation_threshold_rad"),
            max_age_s=entry.max_age_s if tracked.pose is None else None,
            min_confidence=tracked.min_confidence,
        )
        self.declared.append(Declared(registration, entry, tracked, () if role is SceneCollisionRole.NONE else shapes))
        return ref

    def _amend_module_link(self, entry: LinkEntry) -> SceneEntityRef | None:
        """Its module says where it is and what shape it has. The binding can only add names and affordances."""
        findings = self._findings
        links = self._module_links[entry.articulation_id]
        if entry.native_link_name not in links:
            what = f"The instance {entry.articulation_id!r} has no link"
            findings.unknown("SCENE_LINK_UNKNOWN", entry.place("native_link_name"), what, entry.native_link_name, links)
            return None
        link = self.declared[links[entry.native_link_name]]
        if link.entry is not None:
            cause = f"The link {link.entity_id!r} is already listed, at line {link.entry.place().line}."
            findings.add("SCENE_ID_DUPLICATE", entry.place("native_link_name"), cause, "Merge the two entries.")
            return None
        if entry.entity_id != link.entity_id:
            cause = f"This link is already registered, as {link.entity_id!r}, and one link has one canonical ID."
            remedy = f"Write `entity_id: {link.entity_id}` and `aliases: [{entry.entity_id}]`."
            findings.add("SCENE_NATIVE_NAME_DUPLICATE", entry.place("entity_id"), cause, remedy)
        for key in sorted(entry.model_fields_set - _MODULE_LINK_KEYS):
            cause = f"{link.entity_id!r} takes its pose and geometry from its module, so `{key}` has no place here."
            findings.add("OCM_SCHEMA_INVALID", entry.place(key), cause, "Remove it, or change the module.")
        amended = replace(
            link.registration,
            aliases=tuple(dict.fromkeys([*link.registration.aliases, *entry.aliases])),
            semantic_type=entry.semantic_type or link.registration.semantic_type,
            default_affordances=default_affordances(entry, findings),
        )
        self.declared[links[entry.native_link_name]] = Declared(amended, entry)
        return amended.ref
