"""The collision contract: registry, provider and planner must describe one world, under canonical IDs."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol

from cell_scene.registry.catalog.refs import SceneCollisionWorldMode


@dataclass(frozen=True, slots=True)
class CollisionWorldInfo:
    """What a planner really holds. Spheres, sweeps and other derived bodies count under their source's ID.

    Attributes:
        entity_ids: The canonical IDs of all its obstacles.
        dynamic_entity_ids: Those whose poses it takes from snapshots.
        batch_mode: Whether its environments share one world.
        supports_updates: Whether it can move an obstacle at all.
    """

    entity_ids: tuple[str, ...] = ()
    dynamic_entity_ids: tuple[str, ...] = ()
    batch_mode: SceneCollisionWorldMode | str | None = None
    supports_updates: bool = False


class CollisionPlanner(Protocol):
    """A motion generator, as the registry sees it. None means that it holds no collision world."""

    @property
    def collision_world_info(self) -> CollisionWorldInfo | None: ...


class DynamicObstacleSource(Protocol):
    """A scene provider, as the contract sees it."""

    @property
    def collision_entity_ids(self) -> tuple[str, ...]: ...


def contract_violations(
    planner: CollisionWorldInfo,
    *,
    world_ids: Collection[str],
    dynamic_ids: Collection[str],
    ids_with_geometry: Collection[str],
    mode: SceneCollisionWorldMode | None,
    provider_ids: Collection[str] | None = None,
    aliases: Mapping[str, str] | None = None,
) -> list[str]:
    """Every breach of the contract's five points, as sentences. The keywords describe the world that is expected."""
    aliases = aliases or {}
    violations = [
        *_differences("collision world", world_ids, "planner", planner.entity_ids, aliases),
        *_differences("dynamic obstacles", dynamic_ids, "planner", planner.dynamic_entity_ids, aliases),
    ]
    if provider_ids is not None:
        violations += _differences("dynamic obstacles", dynamic_ids, "provider", provider_ids, aliases)
    if bare := sorted(set(world_ids) - set(ids_with_geometry)):
        violations.append(f"no geometry is registered for {bare}")
    if dynamic_ids and planner.supports_updates is not True:
        violations.append(f"the planner does not support dynamic collision updates, which {sorted(dynamic_ids)} need")
    if dynamic_ids and planner.batch_mode != mode:
        violations.append(
            f"the collision world mode is '{mode}' in the registry, but '{planner.batch_mode}' in the planner"
        )
    return violations


def _differences(
    what: str, expected: Collection[str], holder: str, held: Collection[str], aliases: Mapping[str, str]
) -> Iterator[str]:
    if isinstance(held, str) or not isinstance(held, Collection) or not all(isinstance(name, str) for name in held):
        raise TypeError(f"the {holder} must list its {what} as a collection of IDs, not {held!r}")
    if missing := sorted(set(expected) - set(held)):
        yield f"{what}: {missing} missing from the {holder}"
    if extra := sorted(set(held) - set(expected)):
        hints = "".join(f"; {name!r} is an alias, use {aliases[name]!r}" for name in extra if name in aliases)
        yield f"{what}: the {holder} holds {extra}, which the registry does not list there{hints}"
    if repeated := sorted(name for name, count in Counter(held).items() if count > 1):
        yield f"{what}: the {holder} lists {repeated} more than once; IDs must be unique"
