"""Typed references into the registry's one flat namespace, and the enums that describe an entity."""

from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar


def check_identifier(value: object, what: str) -> None:
    """An identifier is a non-empty string with no whitespace at either end. Nothing is normalised."""
    if not isinstance(value, str) or not value or value != value.strip():
        raise ValueError(f"{what} must be a non-empty string with no whitespace at either end, not {value!r}")


@dataclass(frozen=True, slots=True)
class SceneEntityRef:
    """The canonical ID of an entity. References of different types are never equal."""

    kind: ClassVar[str] = "entity"
    entity_id: str

    def __post_init__(self) -> None:
        check_identifier(self.entity_id, "entity_id")


@dataclass(frozen=True, slots=True)
class SceneObjectRef(SceneEntityRef):
    """A rigid object."""

    kind: ClassVar[str] = "object"


@dataclass(frozen=True, slots=True)
class SceneArticulationRef(SceneEntityRef):
    """A mechanism with links and joints."""

    kind: ClassVar[str] = "articulation"


@dataclass(frozen=True, slots=True)
class SceneLinkRef(SceneEntityRef):
    """One link of an articulation."""

    kind: ClassVar[str] = "link"


@dataclass(frozen=True, slots=True)
class SceneAffordanceRef(SceneEntityRef):
    """A place on an object, articulation or link where something can be done."""

    kind: ClassVar[str] = "affordance"


REF_TYPES = (SceneEntityRef, SceneObjectRef, SceneArticulationRef, SceneLinkRef, SceneAffordanceRef)


class SceneDynamics(StrEnum):
    """What moves an entity: nothing, a controller, or physics."""

    UNKNOWN = "unknown"
    STATIC = "static"
    KINEMATIC = "kinematic"
    DYNAMIC = "dynamic"


class SceneCollisionRole(StrEnum):
    """How a planner holds an entity: not at all, at a fixed pose, or at the pose of each snapshot."""

    NONE = "none"
    STATIC = "static"
    DYNAMIC = "dynamic"


class SceneCollisionWorldMode(StrEnum):
    """Whether all environments plan in one collision world, or each in its own."""

    SHARED = "shared"
    PER_ENV = "per_env"
