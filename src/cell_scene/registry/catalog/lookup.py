"""Names and topology: what a registry and its manifest can both answer, and the rules between entities."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import FrozenInstanceError
from types import MappingProxyType
from typing import NamedTuple, overload

from cell_scene.errors import did_you_mean
from cell_scene.registry.catalog.metadata import SceneEntityMetadata
from cell_scene.registry.catalog.refs import (
    SceneAffordanceRef,
    SceneCollisionWorldMode,
    SceneEntityRef,
    check_identifier,
)
from cell_scene.registry.errors import AmbiguousSceneAffordanceError, UnsupportedSceneAffordanceError


class Conflict(NamedTuple):
    """A rule that one entry breaks against the others."""

    position: int
    field: str
    name: str
    """The value in dispute."""
    error: ValueError | TypeError


def find_conflicts(entries: Sequence[SceneEntityMetadata]) -> Iterator[Conflict]:
    """Every conflict, each laid to the later of the entries concerned."""
    by_id: dict[str, SceneEntityMetadata] = {}
    for position, entry in enumerate(entries):
        entity_id = entry.ref.entity_id
        if entity_id in by_id:
            yield Conflict(position, "ref", entity_id, ValueError(f"duplicate canonical ID {entity_id!r}"))
        by_id.setdefault(entity_id, entry)
    yield from _alias_conflicts(entries, by_id)
    yield from _parent_conflicts(entries, by_id)
    for position, entry in enumerate(entries):
        for capability in entry.default_affordances:
            if error := _default_error(entry, capability, by_id):
                yield Conflict(position, "default_affordances", capability, error)


def _alias_conflicts(
    entries: Sequence[SceneEntityMetadata], by_id: Mapping[str, SceneEntityMetadata]
) -> Iterator[Conflict]:
    owners: dict[str, str] = {}
    for position, entry in enumerate(entries):
        entity_id = entry.ref.entity_id
        for alias in entry.aliases:
            if alias in by_id:
                message = f"alias {alias!r} of {entity_id!r} collides with the canonical ID of another entity"
            elif owners.setdefault(alias, entity_id) != entity_id:
                message = f"alias {alias!r} is ambiguous: it names both {owners[alias]!r} and {entity_id!r}"
            else:
                continue
            yield Conflict(position, "aliases", alias, ValueError(message))


def _parent_conflicts(
    entries: Sequence[SceneEntityMetadata], by_id: Mapping[str, SceneEntityMetadata]
) -> Iterator[Conflict]:
    members: dict[tuple[str, str, str], str] = {}
    for position, entry in enumerate(entries):
        if entry.parent is None or entry.native_name is None:
            continue
        entity_id = entry.ref.entity_id
        parent_id = entry.parent.entity_id
        parent = by_id.get(parent_id)
        if parent is None or parent is entry:
            yield Conflict(
                position, "parent", parent_id, ValueError(f"{entity_id!r} has the unregistered parent {parent_id!r}")
            )
        elif parent.ref != entry.parent:
            yield Conflict(position, "parent", parent_id, _wrong_type(parent.ref, type(entry.parent)))
        first = members.setdefault((entry.ref.kind, parent_id, entry.native_name), entity_id)
        if first != entity_id:
            message = f"the native_name {entry.native_name!r} of {parent_id!r} is already registered as {first!r}"
            yield Conflict(position, "native_name", entry.native_name, ValueError(message))


def _default_error(
    entry: SceneEntityMetadata, capability: str, by_id: Mapping[str, SceneEntityMetadata]
) -> ValueError | TypeError | None:
    default_id = entry.default_affordances[capability].entity_id
    default = by_id.get(default_id)
    subject = f"the default affordance {default_id!r} of {entry.ref.entity_id!r}"
    if default is None:
        return ValueError(f"{subject} is unknown")
    if not isinstance(default.ref, SceneAffordanceRef):
        return _wrong_type(default.ref, SceneAffordanceRef)
    if default.parent != entry.ref:
        return ValueError(f"{subject} is not a direct child of it")
    if capability not in default.affordance_capabilities:
        return ValueError(f"{subject} does not have the capability {capability!r}")
    return None


def _wrong_type(registered: SceneEntityRef, wanted: type[SceneEntityRef]) -> TypeError:
    return TypeError(f"{registered.entity_id!r} is registered as {type(registered).__name__}, not {wanted.__name__}")


class SceneCatalog:
    """An immutable index of entity metadata."""

    entity_metadata: tuple[SceneEntityMetadata, ...]
    entity_refs: tuple[SceneEntityRef, ...]
    collision_world_mode: SceneCollisionWorldMode | None
    world_frame: str
    _metadata: dict[str, SceneEntityMetadata]
    _aliases: dict[str, str]
    _children: dict[tuple[str, str], tuple[SceneAffordanceRef, ...]]

    def __init__(
        self,
        entries: Iterable[SceneEntityMetadata] = (),
        *,
        collision_world_mode: SceneCollisionWorldMode | None = None,
        world_frame: str = "world",
    ) -> None:
        entries = tuple(entries)
        if not isinstance(collision_world_mode, SceneCollisionWorldMode | None):
            raise TypeError(f"collision_world_mode must be a SceneCollisionWorldMode, not {collision_world_mode!r}")
        check_identifier(world_frame, "world_frame")
        for conflict in find_conflicts(entries):
            raise conflict.error
        vars(self).update(
            entity_metadata=entries,
            entity_refs=tuple(entry.ref for entry in entries),
            collision_world_mode=collision_world_mode,
            world_frame=world_frame,
            _metadata={entry.ref.entity_id: entry for entry in entries},
            _aliases={alias: entry.ref.entity_id for entry in entries for alias in entry.aliases},
            _children=_children_by_capability(entries),
        )

    def __setattr__(self, name: str, value: object) -> None:
        raise FrozenInstanceError(f"a {type(self).__name__} cannot be altered (tried to set {name!r})")

    def __delattr__(self, name: str) -> None:
        raise FrozenInstanceError(f"a {type(self).__name__} cannot be altered (tried to delete {name!r})")

    def __len__(self) -> int:
        return len(self.entity_refs)

    def __iter__(self) -> Iterator[SceneEntityRef]:
        return iter(self.entity_refs)

    def __contains__(self, identifier: object) -> bool:
        """Whether `resolve` would find this ID, alias or typed reference."""
        if isinstance(identifier, SceneEntityRef):
            entry = self._metadata.get(identifier.entity_id)
            return entry is not None and entry.ref == identifier
        return isinstance(identifier, str) and (identifier in self._metadata or identifier in self._aliases)

    @property
    def aliases(self) -> Mapping[str, str]:
        """The canonical ID of each alias."""
        return MappingProxyType(self._aliases)

    @overload
    def resolve(self, identifier: str | SceneEntityRef) -> SceneEntityRef: ...
    @overload
    def resolve[R: SceneEntityRef](self, identifier: str | SceneEntityRef, *, expected_type: type[R]) -> R: ...
    def resolve(
        self, identifier: str | SceneEntityRef, *, expected_type: type[SceneEntityRef] = SceneEntityRef
    ) -> SceneEntityRef:
        """Finds the canonical reference of a name.

        Args:
            identifier: A canonical ID or an alias. A typed reference must be canonical.
            expected_type: The kind of reference that it must be.

        Returns:
            The typed reference.

        Raises:
            KeyError: No entity has that name.
            TypeError: The entity is of another type.
        """
        if isinstance(identifier, str):
            entry = self._metadata.get(self._aliases.get(identifier, identifier))
        elif isinstance(identifier, SceneEntityRef):
            entry = self._metadata.get(identifier.entity_id)
            if entry is not None and type(entry.ref) is not type(identifier):
                raise _wrong_type(entry.ref, type(identifier))
        else:
            raise TypeError(f"an entity is named by a string or a SceneEntityRef, not {identifier!r}")
        if entry is None:
            raise self._unknown(identifier if isinstance(identifier, str) else identifier.entity_id)
        if not isinstance(entry.ref, expected_type):
            raise _wrong_type(entry.ref, expected_type)
        return entry.ref

    def affordances(self, parent: str | SceneEntityRef, *, capability: str) -> tuple[SceneAffordanceRef, ...]:
        """Lists what can be done at an entity.

        Args:
            parent: The object, articulation or link, by ID, alias or reference.
            capability: Such as `GRASP_AFFORDANCE_CAPABILITY`.

        Returns:
            Its direct children that have the capability, in the order of their IDs.

        Raises:
            KeyError: No entity has that name.
        """
        check_identifier(capability, "a capability")
        return self._children.get((self.resolve(parent).entity_id, capability), ())

    def resolve_affordance(
        self, parent: str | SceneEntityRef, *, capability: str, explicit: str | SceneAffordanceRef | None = None
    ) -> SceneAffordanceRef:
        """Chooses one affordance of an entity. Order never decides.

        Args:
            parent: The object, articulation or link, by ID, alias or reference.
            capability: Such as `GRASP_AFFORDANCE_CAPABILITY`.
            explicit: The affordance to use.

        Returns:
            The explicit one, else the only one that fits, else the parent's default.

        Raises:
            UnsupportedSceneAffordanceError: None fits, or the explicit one does not.
            AmbiguousSceneAffordanceError: Several fit, and none is the default.
        """
        parent_id = self.resolve(parent).entity_id
        candidates = self.affordances(parent_id, capability=capability)
        names = [candidate.entity_id for candidate in candidates]
        if explicit is not None:
            if explicit in self and self.resolve(explicit) in candidates:
                return self.resolve(explicit, expected_type=SceneAffordanceRef)
            raise UnsupportedSceneAffordanceError(
                f"{explicit!r} is not a direct child of {parent_id!r} with the capability {capability!r}; "
                f"those are: {names}"
            )
        if not candidates:
            raise UnsupportedSceneAffordanceError(f"{parent_id!r} has no affordance with the capability {capability!r}")
        if len(candidates) == 1:
            return candidates[0]
        if default := self._metadata[parent_id].default_affordances.get(capability):
            return default
        raise AmbiguousSceneAffordanceError(
            f"{parent_id!r} has multiple affordances with the capability {capability!r}: {names}; "
            "name one, or make one the default"
        )

    def _unknown(self, name: str) -> KeyError:
        check_identifier(name, "an entity's name")
        if name in self._aliases:
            return KeyError(
                f"{name!r} is an alias of {self._aliases[name]!r}; a typed reference needs the canonical ID"
            )
        # Guessing takes time in proportion to the catalog, and callers may probe for names in a loop.
        hint = did_you_mean(name, [*self._metadata, *self._aliases]) if len(self) <= 200 else ""
        return KeyError(f"Unknown scene entity {name!r}.{hint}")


def _children_by_capability(
    entries: Iterable[SceneEntityMetadata],
) -> dict[tuple[str, str], tuple[SceneEntityRef, ...]]:
    children = defaultdict(list)
    for entry in entries:
        if entry.parent is not None:
            for capability in entry.affordance_capabilities:
                children[entry.parent.entity_id, capability].append(entry.ref)
    return {key: tuple(sorted(refs, key=lambda ref: ref.entity_id)) for key, refs in children.items()}
