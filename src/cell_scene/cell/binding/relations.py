"""The rules between a binding's entities: unique names, pools, and what rests on what."""

from collections import defaultdict
from dataclasses import dataclass, replace

from cell_scene.cell.files.binding_file import BodyEntry, NamedEntry, SceneBindingFile
from cell_scene.geometry.shapes import Shape, digest_of
from cell_scene.model.cell import SceneObject
from cell_scene.model.findings import Findings, Place
from cell_scene.registry import SceneCollisionRole, SceneEntityRegistration
from cell_scene.registry.catalog.lookup import Conflict, find_conflicts

# For each field of a registration that the file can get wrong: the code, its keys in the file, and the remedy.
_CONFLICTS = {
    "ref": ("SCENE_ID_DUPLICATE", ("entity_id",), "Give each entity, affordances included, an ID of its own."),
    "aliases": ("SCENE_ALIAS_CONFLICT", ("aliases", "simulation_uid"), "Let each alias and UID name one entity."),
    "native_name": (
        "SCENE_NATIVE_NAME_DUPLICATE",
        ("native_name", "native_link_name", "grasp_link"),
        "Make one an alias of the other, or give it another native name.",
    ),
}


@dataclass(frozen=True)
class Declared:
    """A registration, with the entry that it came from. A module's has none, unless the binding adds to it."""

    registration: SceneEntityRegistration
    entry: NamedEntry | None = None
    tracked: SceneObject | None = None
    shapes: tuple[Shape, ...] = ()

    @property
    def entity_id(self) -> str:
        return self.registration.ref.entity_id


def without_conflicts(declared: list[Declared], binding: SceneBindingFile, findings: Findings) -> list[Declared]:
    """Reports conflicts and takes out what causes them. Parents and defaults lost by that are not reported."""
    while conflicts := list(find_conflicts([each.registration.metadata for each in declared])):
        settled = dict(enumerate(declared))
        for conflict in conflicts:
            each = declared[conflict.position]
            if conflict.field in _CONFLICTS:
                code, keys, remedy = _CONFLICTS[conflict.field]
                place = binding.place() if each.entry is None else _place_of(each.entry, keys, conflict)
                cause = str(conflict.error)
                findings.add(code, place, f"{cause[0].upper()}{cause[1:]}.", remedy)
            if conflict.field not in ("aliases", "default_affordances"):
                settled.pop(conflict.position, None)
            elif conflict.position in settled:
                settled[conflict.position] = replace(each, registration=_emptied(each.registration, conflict.field))
        declared = list(settled.values())
    return declared


def _emptied(registration: SceneEntityRegistration, field: str) -> SceneEntityRegistration:
    return replace(registration, aliases=()) if field == "aliases" else replace(registration, default_affordances={})


def _place_of(entry: NamedEntry, keys: tuple[str, ...], conflict: Conflict) -> Place:
    """Of the key that holds the name in dispute."""
    for key in keys:
        value = getattr(entry, key, None)
        if value == conflict.name:
            return entry.place(key)
        if isinstance(value, tuple) and conflict.name in value:
            return entry.place(key, value.index(conflict.name))
    return entry.place()


def _canonical_ids(declared: list[Declared]) -> dict[str, str]:
    return {name: each.entity_id for each in declared for name in (each.entity_id, *each.registration.aliases)}


def check_pools(declared: list[Declared], findings: Findings) -> None:
    """A detection of the class may be given to any member, so all must have one shape."""
    names = _canonical_ids(declared)
    first_members = dict[str, Declared]()
    for each in declared:
        if not isinstance(entry := each.entry, BodyEntry) or entry.pool is None or entry.damaged:
            continue
        first = first_members.setdefault(entry.pool, each)
        if first is each and entry.pool in names:
            cause = f"{entry.pool!r} names both a pool and the entity {names[entry.pool]!r}."
            findings.add("SCENE_POOL_INVALID", entry.place("pool"), cause, "Rename the entity or its alias.")
        if digest_of(first.shapes) != digest_of(each.shapes):
            cause = f"{each.entity_id!r} shares a pool with {first.entity_id!r}, but not its collision geometry."
            remedy = "Give all members the same geometry, or put them in different pools."
            findings.add("SCENE_POOL_INVALID", entry.place("pool"), cause, remedy)


def supports_of(declared: list[Declared], binding: SceneBindingFile, findings: Findings) -> dict[str, tuple[str, ...]]:
    """What each entity may rest on. An articulation, a module instance or a pool stands for each of its bodies."""
    names = _canonical_ids(declared)
    bodies_of = defaultdict(list)
    for each in declared:
        item = each.registration
        if item.collision_role is not SceneCollisionRole.NONE:
            for group in (each.entity_id, item.parent and item.parent.entity_id, each.tracked and each.tracked.pool):
                bodies_of[group].append(each.entity_id)
            for group in each.tracked.groups if each.tracked else ():
                bodies_of[group].append(each.entity_id)
    found: defaultdict[str, set[str]] = defaultdict(set)
    for each in declared:
        if not isinstance(entry := each.entry, BodyEntry):
            continue
        for name in (entry.rests_on,) if isinstance(entry.rests_on, str) else entry.rests_on:
            if supports := bodies_of.get(names.get(name, name)):
                found[each.entity_id] |= set(supports) - {each.entity_id}
            elif name not in names and not binding.damaged:
                what = "There is no entity, instance or pool"
                findings.unknown("SCENE_ENTITY_UNKNOWN", entry.place("rests_on"), what, name, names)
    return {name: tuple(sorted(supports)) for name, supports in found.items()}
