"""What is known of an entity without observing it, and the rules that each entity must keep by itself."""

from collections.abc import Mapping
from dataclasses import dataclass

from cell_scene.registry.catalog.affordances import (
    GRASP_AFFORDANCE_CAPABILITY,
    Affordance,
    AntipodalAffordance,
    RelativeFrame,
)
from cell_scene.registry.catalog.refs import (
    REF_TYPES,
    SceneAffordanceRef,
    SceneArticulationRef,
    SceneCollisionRole,
    SceneDynamics,
    SceneEntityRef,
    SceneLinkRef,
    SceneObjectRef,
    check_identifier,
)
from cell_scene.registry.frozen import FrozenMapping

NO_DEFAULTS: Mapping[str, SceneAffordanceRef] = FrozenMapping()

_OWNER_TYPES = (SceneObjectRef, SceneArticulationRef, SceneLinkRef)
_PARENT_TYPES: dict[type[SceneEntityRef], tuple[type[SceneEntityRef], ...]] = {
    SceneLinkRef: (SceneArticulationRef,),
    SceneAffordanceRef: _OWNER_TYPES,
}


@dataclass(frozen=True, slots=True)
class SceneEntityMetadata:
    """A registration without its sources and payload. Aliases are sorted; `relative_pose` is 16 row-major numbers."""

    ref: SceneEntityRef
    aliases: tuple[str, ...] = ()
    parent: SceneEntityRef | None = None
    native_name: str | None = None
    dynamics: SceneDynamics = SceneDynamics.UNKNOWN
    collision_role: SceneCollisionRole = SceneCollisionRole.NONE
    semantic_type: str | None = None
    affordance_capabilities: frozenset[str] = frozenset()
    default_affordances: Mapping[str, SceneAffordanceRef] = NO_DEFAULTS
    affordance_payload_type: type[Affordance] | None = None
    affordance_revision: str | None = None
    relative_pose: tuple[float, ...] | None = None
    pose_source_revision: str | None = None
    relative_frame: RelativeFrame = "parent"

    def __post_init__(self) -> None:
        if type(self.ref) not in REF_TYPES:
            raise TypeError(f"ref must be a SceneEntityRef, not {self.ref!r}")
        self._own_collections()
        self._check_values()
        self._check_parent()
        if type(self.ref) is SceneAffordanceRef:
            self._check_affordance()
        else:
            self._check_no_affordance()

    @property
    def _name(self) -> str:
        return f"{self.ref.kind} {self.ref.entity_id!r}"

    def _own_collections(self) -> None:
        if isinstance(self.aliases, str | bytes) or isinstance(self.affordance_capabilities, str | bytes):
            raise TypeError(f"{self._name}: aliases and affordance_capabilities are collections, not one string")
        aliases = [alias for alias in self.aliases if alias != self.ref.entity_id]
        for alias in aliases:
            check_identifier(alias, "an alias")
        if len(set(aliases)) != len(aliases):
            raise ValueError(f"{self._name}: aliases must be unique, not {aliases}")
        object.__setattr__(self, "aliases", tuple(sorted(aliases)))
        object.__setattr__(self, "affordance_capabilities", frozenset(self.affordance_capabilities))
        if self.default_affordances is not NO_DEFAULTS:
            object.__setattr__(self, "default_affordances", FrozenMapping(self.default_affordances))
        if self.relative_pose is not None:
            # Adding zero turns -0.0 into 0.0, so that equal poses have equal digests.
            object.__setattr__(self, "relative_pose", tuple(float(value) + 0.0 for value in self.relative_pose))

    def _check_values(self) -> None:
        for field in ("native_name", "semantic_type", "affordance_revision", "pose_source_revision"):
            if (value := getattr(self, field)) is not None:
                check_identifier(value, f"{self._name}: {field}")
        for capability in (*self.affordance_capabilities, *self.default_affordances):
            check_identifier(capability, f"{self._name}: a capability")
        for capability in self.default_affordances:
            if type(self.default_affordances[capability]) is not SceneAffordanceRef:
                raise TypeError(f"{self._name}: the default for {capability!r} must be a SceneAffordanceRef")
        if not isinstance(self.dynamics, SceneDynamics):
            raise TypeError(f"{self._name}: dynamics must be a SceneDynamics, not {self.dynamics!r}")
        if not isinstance(self.collision_role, SceneCollisionRole):
            raise TypeError(f"{self._name}: collision_role must be a SceneCollisionRole, not {self.collision_role!r}")
        if self.dynamics is SceneDynamics.DYNAMIC and self.collision_role is SceneCollisionRole.STATIC:
            raise ValueError(
                f"{self._name} has dynamics 'dynamic', but no planner follows the collision_role 'static'; "
                "make its collision_role 'dynamic'"
            )
        if self.relative_frame not in ("parent", "world_axes"):
            raise ValueError(f"{self._name}: relative_frame must be 'parent' or 'world_axes'")

    def _check_parent(self) -> None:
        if self.parent is not None and type(self.parent) not in REF_TYPES:
            raise TypeError(f"{self._name}: parent must be a SceneEntityRef, not {self.parent!r}")
        allowed = _PARENT_TYPES.get(type(self.ref))
        if allowed is None:
            if self.parent is not None or self.native_name is not None:
                raise ValueError(f"{self._name} cannot have a parent or a native_name; only links and affordances do")
        elif type(self.parent) not in allowed or self.native_name is None:
            kinds = " or ".join(ref_type.kind for ref_type in allowed)
            raise ValueError(f"{self._name} needs a native_name and a parent that is an {kinds}")

    def _check_affordance(self) -> None:
        payload_type = self.affordance_payload_type
        if payload_type is None:
            raise ValueError(f"{self._name} needs an affordance payload")
        if not issubclass(payload_type, Affordance):
            raise TypeError(f"{self._name}: the payload must be an Affordance, not {payload_type.__name__}")
        if self.default_affordances:
            raise ValueError(f"{self._name} cannot have default_affordances; they belong to the parent")
        if self.affordance_capabilities and self.affordance_revision is None:
            raise ValueError(f"{self._name} has capabilities, so it needs an explicit affordance_revision")
        if GRASP_AFFORDANCE_CAPABILITY in self.affordance_capabilities and not issubclass(
            payload_type, AntipodalAffordance
        ):
            raise TypeError(f"{self._name}: {GRASP_AFFORDANCE_CAPABILITY!r} needs an AntipodalAffordance payload")

    def _check_no_affordance(self) -> None:
        for field in ("affordance_capabilities", "affordance_payload_type", "affordance_revision", "relative_pose"):
            if getattr(self, field):
                raise ValueError(f"{self._name} cannot have {field}; that needs a SceneAffordanceRef")
        if type(self.ref) not in _OWNER_TYPES and self.default_affordances:
            raise ValueError(f"{self._name} cannot have default_affordances; only objects, articulations and links do")
