"""A registry's metadata, for checking an integration before anything is observed."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

from cell_scene.registry.catalog.lookup import SceneCatalog
from cell_scene.registry.catalog.metadata import SceneEntityMetadata
from cell_scene.registry.catalog.refs import SceneEntityRef
from cell_scene.registry.errors import SemanticValidationError

_SCENE_FIELDS = ("collision_world_mode", "world_frame")
_ENTITY_FIELDS = tuple(field.name for field in fields(SceneEntityMetadata))


@dataclass(frozen=True)
class ManifestDifference:
    """One field that differs. `entity_id` is None for a field of the whole scene."""

    entity_id: str | None
    field: str
    expected: object
    found: object

    def __str__(self) -> str:
        return (
            f"{self.entity_id or 'the scene'}: {self.field} is {self.found!r}, but the manifest has {self.expected!r}"
        )


def _plain(value: object) -> object:
    """A metadata value as JSON holds it, in an order that does not depend on how it was declared."""
    match value:
        case SceneEntityRef():
            return f"{value.kind} {value.entity_id}"
        case type():
            return value.__qualname__
        case str():
            return str(value)
        case frozenset():
            return sorted(value)
        case Mapping():
            return {key: _plain(value[key]) for key in sorted(value)}
    return value


class SceneManifest(SceneCatalog):
    """Resolves names and affordances as its registry does, but holds no sources, payloads or geometry."""

    @classmethod
    def from_registry(cls, registry: SceneCatalog) -> Self:
        """Records what a registry holds, without reading any source.

        Args:
            registry: A registry, or another manifest.

        Returns:
            The manifest.
        """
        return cls(
            registry.entity_metadata,
            collision_world_mode=registry.collision_world_mode,
            world_frame=registry.world_frame,
        )

    @property
    def entries(self) -> tuple[SceneEntityMetadata, ...]:
        """The metadata of every entity, in the order of registration."""
        return self.entity_metadata

    def lookup(
        self, identifier: str | SceneEntityRef, *, expected_type: type[SceneEntityRef] = SceneEntityRef
    ) -> SceneEntityMetadata:
        """Finds the metadata of an entity.

        Args:
            identifier: A canonical ID, an alias, or a typed reference.
            expected_type: The kind of reference that it must be.

        Returns:
            Its entry.

        Raises:
            KeyError: No entity has that name.
            TypeError: The entity is of another type.
        """
        return self._metadata[self.resolve(identifier, expected_type=expected_type).entity_id]

    def as_json(self) -> dict[str, object]:
        """The whole content, as plain values."""
        entities = {
            entity_id: {name: _plain(getattr(entry, name)) for name in _ENTITY_FIELDS}
            for entity_id, entry in sorted(self._metadata.items())
        }
        return {**{name: _plain(getattr(self, name)) for name in _SCENE_FIELDS}, "entities": entities}

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the content. It is the same in every process, and for any order of entities and aliases."""
        return hashlib.sha256(json.dumps(self.as_json()).encode()).hexdigest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SceneManifest) and not self.differences(other)

    def __hash__(self) -> int:
        return hash(self.digest)

    def differences(self, live: SceneCatalog) -> list[ManifestDifference]:
        """Compares the manifest with a scene.

        Args:
            live: A registry, or another manifest.

        Returns:
            Every entity and field that differs. A missing entity differs in `ref`.
        """
        differences = _differing_fields(None, self, live, _SCENE_FIELDS)
        for entity_id in sorted(self._metadata.keys() | live._metadata.keys()):
            expected = self._metadata.get(entity_id)
            found = live._metadata.get(entity_id)
            if expected != found:
                names = _ENTITY_FIELDS if expected and found else ("ref",)
                differences += _differing_fields(entity_id, expected, found, names)
        return differences

    def validate_registry(self, registry: SceneCatalog) -> None:
        """Checks that a registry is still the one that this manifest records.

        Args:
            registry: The live registry.

        Raises:
            SemanticValidationError: It differs. The `problems` are the `differences`.
        """
        if differences := self.differences(registry):
            raise SemanticValidationError(differences)


def _differing_fields(
    entity_id: str | None, expected: object, found: object, names: tuple[str, ...]
) -> list[ManifestDifference]:
    pairs = ((name, getattr(expected, name, None), getattr(found, name, None)) for name in names)
    return [ManifestDifference(entity_id, name, _plain(a), _plain(b)) for name, a, b in pairs if a != b]
