"""One entity as it is registered: its identity, its sources, and how closely it is watched."""

import copy
import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from numbers import Real

import numpy as np

from cell_scene.geometry.poses import rigid
from cell_scene.registry.catalog.affordances import Affordance, RelativeFrame
from cell_scene.registry.catalog.metadata import NO_DEFAULTS, SceneEntityMetadata
from cell_scene.registry.catalog.refs import (
    SceneAffordanceRef,
    SceneArticulationRef,
    SceneCollisionRole,
    SceneDynamics,
    SceneEntityRef,
)
from cell_scene.registry.state import FloatArray, PoseSource, SceneArticulationJointStateProvider, SceneGeometryProvider


def check_non_negative(value: object, what: str) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0.0 <= float(value) < math.inf:
        raise ValueError(f"{what} must be a finite, non-negative number, not {value!r}")


@dataclass(frozen=True, slots=True, eq=False)
class SceneEntityRegistration:
    """Static data about one entity. `dataclasses.replace` makes a changed copy.

    Attributes:
        ref: Its canonical ID and its kind.
        state_provider: The source of its pose. An affordance may have a `relative_pose` instead.
        aliases: Other names that resolve to it.
        parent: Of a link or an affordance.
        native_name: A link's or an affordance's name within its parent.
        dynamics: What moves it.
        geometry_provider: The source of its shape. A collision role needs one.
        collision_role: How a planner holds it.
        semantic_type: A label.
        affordance: An affordance's payload.
        affordance_capabilities: What can be done at an affordance.
        default_affordances: For each capability, the child to use if several have it.
        affordance_revision: The version of the payload's meaning, which a grounder must match.
        relative_pose: (4, 4) An affordance in its parent, in metres.
        joint_state_provider: The source of an articulation's joints.
        pose_source_revision: A version of the pose source, which the manifest records.

    Raises:
        ValueError: The fields contradict each other, or a number is out of range.
        TypeError: A source lacks its method.
    """

    ref: SceneEntityRef
    state_provider: PoseSource | None = None
    aliases: tuple[str, ...] = ()
    parent: SceneEntityRef | None = None
    native_name: str | None = None
    dynamics: SceneDynamics = SceneDynamics.UNKNOWN
    geometry_provider: SceneGeometryProvider | None = None
    collision_role: SceneCollisionRole = SceneCollisionRole.NONE
    semantic_type: str | None = None
    affordance: Affordance | None = None
    affordance_capabilities: frozenset[str] = frozenset()
    default_affordances: Mapping[str, SceneAffordanceRef] = NO_DEFAULTS
    affordance_revision: str | None = None
    relative_pose: FloatArray | None = None
    joint_state_provider: SceneArticulationJointStateProvider | None = None
    pose_source_revision: str | None = None
    _: KW_ONLY
    relative_frame: RelativeFrame = "parent"
    """With "world_axes", `relative_pose` is added to the parent's position and ignores the parent's rotation."""
    translation_threshold: float | None = None
    """Metres, in place of the provider's. Higher keeps a noisy source quiet, but needs more padding."""
    rotation_threshold: float | None = None
    """Radians, in place of the provider's."""
    max_age_s: float | None = None
    """An older `observed_at` is a fault; so is none, if this is set. By default 0.5 s. Lower notices a dead camera
    sooner but trips on jitter."""
    min_confidence: float = 0.0
    """A confidence below this is a fault. For a collision entity, so is a confidence of zero."""
    metadata: SceneEntityMetadata = field(init=False, repr=False)

    def __post_init__(self) -> None:
        if self.relative_pose is not None:
            object.__setattr__(self, "relative_pose", _rigid_copy(self.relative_pose))
        aliases = self.aliases if isinstance(self.aliases, str | bytes) else tuple(self.aliases)
        metadata = SceneEntityMetadata(
            ref=self.ref,
            aliases=aliases,
            parent=self.parent,
            native_name=self.native_name,
            dynamics=self.dynamics,
            collision_role=self.collision_role,
            semantic_type=self.semantic_type,
            affordance_capabilities=self.affordance_capabilities,
            default_affordances=self.default_affordances,
            affordance_payload_type=None if self.affordance is None else type(self.affordance),
            affordance_revision=self.affordance_revision,
            relative_pose=None if self.relative_pose is None else tuple(self.relative_pose.ravel().tolist()),
            pose_source_revision=self.pose_source_revision,
            relative_frame=self.relative_frame,
        )
        object.__setattr__(self, "metadata", metadata)
        object.__setattr__(self, "aliases", tuple(alias for alias in aliases if alias != self.ref.entity_id))
        object.__setattr__(self, "affordance_capabilities", metadata.affordance_capabilities)
        object.__setattr__(self, "default_affordances", metadata.default_affordances)
        name = f"{self.ref.kind} {self.ref.entity_id!r}"
        self._check_sources(name)
        self._check_limits(name)

    def detached(self) -> "SceneEntityRegistration":
        """A registration that shares nothing alterable with this one, apart from its live sources."""
        if self.affordance is None:
            return self
        duplicate = copy.copy(self)
        object.__setattr__(duplicate, "affordance", copy.deepcopy(self.affordance))
        object.__setattr__(duplicate, "relative_pose", copy.copy(self.relative_pose))
        return duplicate

    def _check_sources(self, name: str) -> None:
        _check_protocol(self.state_provider, name, "state_provider", "observe", "observe_batch")
        _check_protocol(self.geometry_provider, name, "geometry_provider", "get_geometry")
        _check_protocol(self.joint_state_provider, name, "joint_state_provider", "observe_joints")
        if self.state_provider is not None and self.relative_pose is not None:
            raise ValueError(f"{name}: state_provider and relative_pose are mutually exclusive; give one")
        if self.state_provider is None and self.relative_pose is None:
            alternative = " or relative_pose" if isinstance(self.ref, SceneAffordanceRef) else ""
            raise ValueError(f"{name} needs a state_provider{alternative}")
        if self.pose_source_revision is not None and self.state_provider is None:
            raise ValueError(f"{name}: pose_source_revision needs a state_provider")
        if self.relative_frame != "parent" and self.relative_pose is None:
            raise ValueError(f"{name}: relative_frame needs a relative_pose")
        if self.joint_state_provider is not None and not isinstance(self.ref, SceneArticulationRef):
            raise ValueError(f"{name}: joint_state_provider needs a SceneArticulationRef")
        if self.collision_role is not SceneCollisionRole.NONE and self.geometry_provider is None:
            raise ValueError(
                f"{name} has collision_role {self.collision_role.value!r}, so it needs a geometry_provider"
            )

    def _check_limits(self, name: str) -> None:
        for limit in ("translation_threshold", "rotation_threshold", "max_age_s"):
            if (value := getattr(self, limit)) is not None:
                check_non_negative(value, f"{name}: {limit}")
        if not 0.0 <= self.min_confidence <= 1.0:
            raise ValueError(f"{name}: min_confidence must lie in [0, 1], not {self.min_confidence!r}")


def _check_protocol(source: object, name: str, role: str, *methods: str) -> None:
    for method in methods:
        if source is None or callable(getattr(source, method, None)):
            return
    raise TypeError(f"{name}: {role} must have the method {' or '.join(methods)}, which {source!r} lacks")


def _rigid_copy(pose: FloatArray) -> FloatArray:
    owned = np.array(pose, dtype=np.float64)
    if owned.shape != (4, 4) or not rigid(owned):
        raise ValueError(f"relative_pose must be a finite, rigid transform of shape (4, 4), not {owned.tolist()}")
    return owned
