"""The immutable catalog of a scene: canonical IDs, their sources, and the way to providers and planners."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Self

from cell_scene.registry.catalog.affordances import ObjectSemantics
from cell_scene.registry.catalog.collision import (
    CollisionPlanner,
    CollisionWorldInfo,
    DynamicObstacleSource,
    contract_violations,
)
from cell_scene.registry.catalog.lookup import SceneCatalog
from cell_scene.registry.catalog.refs import (
    SceneAffordanceRef,
    SceneCollisionRole,
    SceneCollisionWorldMode,
    SceneEntityRef,
    SceneObjectRef,
)
from cell_scene.registry.catalog.registration import SceneEntityRegistration
from cell_scene.registry.errors import CollisionContractError, UnsupportedSceneAffordanceError
from cell_scene.registry.frozen import FrozenMapping
from cell_scene.registry.motion import DEFAULT_ROTATION_THRESHOLD_RAD, DEFAULT_TRANSLATION_THRESHOLD_M
from cell_scene.registry.polling.provider import RegistrySceneProvider
from cell_scene.registry.simulation import Simulation, simulation_registrations
from cell_scene.registry.state import SceneGeometryProvider


class SceneRegistry(SceneCatalog):
    """Register each entity once; resolve outside names here; use only canonical IDs from then on.

    All that changes lives in the providers, so any number of runtimes can share one registry.

    Args:
        registrations: One for each entity.
        collision_world_mode: Whether all environments share one collision world. Several with dynamic obstacles need
            it.
        world_frame: The frame in which all poses are given.

    Raises:
        ValueError: IDs or aliases clash, or a parent or a default affordance is unknown.
        TypeError: An argument or a parent is of the wrong type.
    """

    collision_world_entity_ids: tuple[str, ...]
    """The STATIC and DYNAMIC entities. Like every tuple of IDs here, in the order of registration."""
    dynamic_collision_entity_ids: tuple[str, ...]
    static_collision_entity_ids: tuple[str, ...]
    _registrations: dict[str, SceneEntityRegistration]

    def __init__(
        self,
        registrations: Iterable[SceneEntityRegistration] = (),
        *,
        collision_world_mode: SceneCollisionWorldMode | None = None,
        world_frame: str = "world",
    ) -> None:
        given = tuple(registrations)
        for item in given:
            if not isinstance(item, SceneEntityRegistration):
                raise TypeError(f"registrations must be SceneEntityRegistration values, not {item!r}")
        super().__init__(
            (item.metadata for item in given), collision_world_mode=collision_world_mode, world_frame=world_frame
        )

        def ids_with(*roles: SceneCollisionRole) -> tuple[str, ...]:
            return tuple(item.ref.entity_id for item in given if item.collision_role in roles)

        vars(self).update(
            _registrations={item.ref.entity_id: item.detached() for item in given},
            collision_world_entity_ids=ids_with(SceneCollisionRole.STATIC, SceneCollisionRole.DYNAMIC),
            dynamic_collision_entity_ids=ids_with(SceneCollisionRole.DYNAMIC),
            static_collision_entity_ids=ids_with(SceneCollisionRole.STATIC),
        )

    @classmethod
    def from_simulation(
        cls,
        simulation: Simulation,
        *,
        rigid_objects: Mapping[str, str] | None = None,
        articulation_objects: Mapping[str, str] | None = None,
        articulations: Mapping[str, str] | None = None,
        collision_roles: Mapping[str, SceneCollisionRole] | None = None,
        geometry_providers: Mapping[str, SceneGeometryProvider] | None = None,
        collision_world_mode: SceneCollisionWorldMode | None = None,
    ) -> Self:
        """Registers the simulator's entities that are listed, and no others.

        Args:
            simulation: The simulator.
            rigid_objects: From each canonical ID to the simulator's UID, which becomes an alias.
            articulation_objects: Likewise, for articulations that are handled as one object.
            articulations: Likewise, for articulations with their joints.
            collision_roles: By canonical ID. The default is NONE.
            geometry_providers: By canonical ID. A rigid object is its own by default.
            collision_world_mode: Whether all environments share one collision world. Several with dynamic obstacles
                need it.

        Returns:
            A registry whose sources read the simulator.

        Raises:
            KeyError: The simulator has no such UID, or an ID is not among those listed.
        """
        registrations = simulation_registrations(
            simulation,
            rigid_objects=rigid_objects or {},
            articulation_objects=articulation_objects or {},
            articulations=articulations or {},
            collision_roles=collision_roles or {},
            geometry_providers=geometry_providers or {},
        )
        return cls(registrations, collision_world_mode=collision_world_mode)

    def __getitem__(self, identifier: str | SceneEntityRef) -> SceneEntityRegistration:
        return self.lookup(identifier)

    def __repr__(self) -> str:
        return f"SceneRegistry({len(self)} entities, {len(self.collision_world_entity_ids)} in the collision world)"

    @property
    def registrations(self) -> tuple[SceneEntityRegistration, ...]:
        """Copies of all registrations, in their order."""
        return tuple(item.detached() for item in self._registrations.values())

    def lookup(
        self, identifier: str | SceneEntityRef, *, expected_type: type[SceneEntityRef] = SceneEntityRef
    ) -> SceneEntityRegistration:
        """Finds the registration of an entity.

        Args:
            identifier: A canonical ID, an alias, or a typed reference.
            expected_type: The kind of reference that it must be.

        Returns:
            A copy. Altering its payload or pose leaves the registry as it is.

        Raises:
            KeyError: No entity has that name.
            TypeError: The entity is of another type.
        """
        return self._registrations[self.resolve(identifier, expected_type=expected_type).entity_id].detached()

    def with_entities(self, registrations: Iterable[SceneEntityRegistration]) -> Self:
        """Adds entities to a copy of this registry.

        Args:
            registrations: The new entities.

        Returns:
            The new registry.

        Raises:
            ValueError: They clash with those that it holds.
        """
        return self._holding([*self._registrations.values(), *registrations])

    def without_entities(self, identifiers: Iterable[str | SceneEntityRef]) -> Self:
        """Takes entities, with their links and affordances, out of a copy of this registry.

        Args:
            identifiers: Canonical IDs, aliases or typed references.

        Returns:
            The new registry.

        Raises:
            KeyError: No entity has that name.
        """
        names = [identifiers] if isinstance(identifiers, str) else identifiers
        gone = {self.resolve(name) for name in names}
        while orphans := {item.ref for item in self.entity_metadata if item.parent in gone} - gone:
            gone |= orphans
        return self._holding(
            replace(
                item, default_affordances={c: ref for c, ref in item.default_affordances.items() if ref not in gone}
            )
            for item in self._registrations.values()
            if item.ref not in gone
        )

    def object_semantics(
        self, object_ref: str | SceneObjectRef, *, affordance: str | SceneAffordanceRef
    ) -> ObjectSemantics:
        """Describes an object and one of its affordances, for an action to keep.

        Args:
            object_ref: The object.
            affordance: One of its direct children.

        Returns:
            The object's canonical ID and label, with a copy of the affordance's payload.

        Raises:
            KeyError: No entity has that name.
            TypeError: The entity is of another type.
            UnsupportedSceneAffordanceError: The affordance is not the object's.
        """
        owner = self.lookup(object_ref, expected_type=SceneObjectRef)
        child = self.lookup(affordance, expected_type=SceneAffordanceRef)
        if child.parent != owner.ref or child.affordance is None:
            raise UnsupportedSceneAffordanceError(
                f"{child.ref.entity_id!r} is not a direct child of {owner.ref.entity_id!r}"
            )
        child.affordance.object_label = label = owner.semantic_type or "none"
        return ObjectSemantics(affordance=child.affordance, entity_id=owner.ref.entity_id, label=label)

    def make_scene_provider(
        self,
        *,
        translation_threshold: float = DEFAULT_TRANSLATION_THRESHOLD_M,
        rotation_threshold: float = DEFAULT_ROTATION_THRESHOLD_RAD,
        batch_size: int | None = None,
        robot_base: str | SceneEntityRef | None = None,
    ) -> RegistrySceneProvider:
        """Makes a provider, for consumers that have no planner to agree with.

        Args:
            translation_threshold: In metres. A smaller move is not published, so a planner must pad for it.
            rotation_threshold: The same for a turn, in radians.
            batch_size: The number of environments. By default the first snapshot fixes it.
            robot_base: In SHARED mode, environments are compared in the frame of this entity. Without one, their world
                frames are taken to be the same.

        Returns:
            A new provider, which shares no state with any other.

        Raises:
            ValueError: A threshold is negative, or the batch needs a `collision_world_mode`.
        """
        return RegistrySceneProvider(
            self,
            translation_threshold=translation_threshold,
            rotation_threshold=rotation_threshold,
            batch_size=batch_size,
            robot_base=robot_base,
        )

    def make_planning_scene_provider(
        self,
        motion_generator: CollisionPlanner,
        *,
        batch_size: int,
        translation_threshold: float = DEFAULT_TRANSLATION_THRESHOLD_M,
        rotation_threshold: float = DEFAULT_ROTATION_THRESHOLD_RAD,
        robot_base: str | SceneEntityRef | None = None,
    ) -> RegistrySceneProvider:
        """Makes a provider, once the collision contract with a planner is seen to hold.

        Args:
            motion_generator: The planner. Its `collision_world_info` says what it holds.
            batch_size: The number of environments.
            translation_threshold: In metres. A smaller move is not published, so a planner must pad for it.
            rotation_threshold: The same for a turn, in radians.
            robot_base: In SHARED mode, environments are compared in the frame of this entity. Without one, their world
                frames are taken to be the same.

        Returns:
            A new provider, which shares no state with any other.

        Raises:
            CollisionContractError: The planner holds another world.
            ValueError: As `make_scene_provider`.
        """
        provider = self.make_scene_provider(
            translation_threshold=translation_threshold,
            rotation_threshold=rotation_threshold,
            batch_size=batch_size,
            robot_base=robot_base,
        )
        self.validate_collision_integration(motion_generator, batch_size=batch_size, scene_provider=provider)
        return provider

    def collision_geometry_by_id(self, role: SceneCollisionRole | None = None) -> Mapping[str, object]:
        """Reads the geometry that a planner must hold.

        Args:
            role: Only the entities with this role. By default the STATIC and the DYNAMIC ones.

        Returns:
            What each geometry provider gives, by canonical ID.

        Raises:
            ValueError: One of them gave None.
        """
        geometry = self._read_geometry(role)
        if bare := [entity_id for entity_id, value in geometry.items() if value is None]:
            raise ValueError(f"the geometry_provider of {bare} returned None; a planner would miss these entities")
        return FrozenMapping(geometry)

    def resolve_collision_world_mode(self, *, batch_size: int) -> SceneCollisionWorldMode | None:
        """Works out the mode that is in effect.

        Args:
            batch_size: The number of environments.

        Returns:
            None without dynamic obstacles. Otherwise the stated mode, or SHARED for one environment.

        Raises:
            ValueError: Several environments have dynamic obstacles, and no mode is stated.
        """
        if isinstance(batch_size, bool) or not isinstance(batch_size, Integral):
            raise TypeError(f"batch_size must be an integer, not {batch_size!r}")
        if batch_size < 1:
            raise ValueError(f"batch_size must be positive, not {batch_size}")
        if not self.dynamic_collision_entity_ids:
            return None
        if self.collision_world_mode is None and batch_size > 1:
            raise ValueError(
                f"dynamic obstacles in {batch_size} environments need an explicit collision_world_mode: "
                "SHARED if they stand alike in all of them, else PER_ENV"
            )
        return self.collision_world_mode or SceneCollisionWorldMode.SHARED

    def validate_collision_integration(
        self,
        motion_generator: CollisionPlanner,
        *,
        batch_size: int,
        scene_provider: DynamicObstacleSource | None = None,
    ) -> SceneCollisionWorldMode | None:
        """Checks that registry, planner and provider describe one collision world.

        Args:
            motion_generator: The planner. Its `collision_world_info` says what it holds.
            batch_size: The number of environments.
            scene_provider: The provider, if there is one to compare.

        Returns:
            The mode in effect.

        Raises:
            CollisionContractError: They do not. It lists every breach.
        """
        mode = self.resolve_collision_world_mode(batch_size=batch_size)
        if not hasattr(motion_generator, "collision_world_info"):
            raise TypeError("motion_generator must have the attribute collision_world_info")
        if scene_provider is not None and getattr(scene_provider, "collision_entity_ids", None) is None:
            raise TypeError("scene_provider must have the attribute collision_entity_ids")
        if violations := contract_violations(
            motion_generator.collision_world_info or CollisionWorldInfo(),
            world_ids=self.collision_world_entity_ids,
            dynamic_ids=self.dynamic_collision_entity_ids,
            ids_with_geometry=[name for name, value in self._read_geometry(None).items() if value is not None],
            mode=mode,
            provider_ids=None if scene_provider is None else scene_provider.collision_entity_ids,
            aliases=self._aliases,
        ):
            raise CollisionContractError(violations)
        return mode

    def _read_geometry(self, role: SceneCollisionRole | None) -> dict[str, object]:
        if not isinstance(role, SceneCollisionRole | None):
            raise TypeError(f"role must be a SceneCollisionRole, not {role!r}")
        roles = (SceneCollisionRole.STATIC, SceneCollisionRole.DYNAMIC) if role is None else (role,)
        return {
            entity_id: item.geometry_provider.get_geometry()
            for entity_id, item in self._registrations.items()
            if item.collision_role in roles and item.geometry_provider is not None
        }

    def _holding(self, registrations: Iterable[SceneEntityRegistration]) -> Self:
        return type(self)(registrations, collision_world_mode=self.collision_world_mode, world_frame=self.world_frame)
