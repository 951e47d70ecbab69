"""What sources report, and the protocols that they implement."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

type FloatArray = NDArray[np.floating[Any]]
type EnvIds = NDArray[np.int64]

_POSE_TYPES = frozenset(map(np.dtype, (np.float32, np.float64)))


def _as_poses(value: ArrayLike) -> FloatArray:
    """float32 stays float32, which halves the memory traffic of large batches. All else becomes float64."""
    array = np.asarray(value)
    return array if array.dtype in _POSE_TYPES else array.astype(np.float64)


def _check_confidences(confidences: FloatArray) -> None:
    if not (confidences.min(initial=1.0) >= 0.0 and confidences.max(initial=0.0) <= 1.0):
        raise ValueError(f"confidence must lie in [0, 1], not {confidences}")


@dataclass(frozen=True, slots=True, eq=False, init=False)
class EntityState:
    """One entity's world pose, in metres: (4, 4) for all environments, or (envs, 4, 4). The pose is copied.

    Raises:
        ValueError: A shape is wrong, the confidence is outside [0, 1], or the time is not finite.
    """

    pose: FloatArray
    confidence: float | FloatArray
    """In [0, 1]: one number, or one for each environment."""
    observed_at: float | None
    """When the pose was captured, on the clock of the snapshots' timestamps. Without it, nothing ages."""
    frame: str | None
    """The frame that the pose is given in. If stated, it must be the registry's `world_frame`."""

    def __init__(
        self, pose: ArrayLike, confidence: ArrayLike = 1.0, observed_at: float | None = None, frame: str | None = None
    ) -> None:
        owned = _as_poses(pose).copy()
        if owned.shape[-2:] != (4, 4) or owned.ndim > 3 or not owned.size:
            raise ValueError(f"a pose must have shape (4, 4) or (envs, 4, 4), not {owned.shape}")
        if type(confidence) is not float or not 0.0 <= confidence <= 1.0:
            values = np.array(confidence, dtype=np.float64)
            _check_confidences(values)
            if values.ndim > 1:
                raise ValueError(f"confidence must be one number or one for each environment, not {values.shape}")
            confidence = values if values.ndim else float(values)
        if observed_at is not None and not math.isfinite(observed_at):
            raise ValueError(f"observed_at must be finite, not {observed_at!r}")
        # Sources build one for each entity at each snapshot, and this is the quickest way past `frozen`.
        _set_pose(self, owned)
        _set_confidence(self, confidence)
        _set_observed_at(self, observed_at)
        _set_frame(self, frame)


_set_pose, _set_confidence, _set_observed_at, _set_frame = (
    vars(EntityState)[name].__set__ for name in ("pose", "confidence", "observed_at", "frame")
)


@dataclass(frozen=True, slots=True, eq=False, init=False)
class EntityStateBatch:
    """The states of many entities, in the order asked for. Nothing is copied: the provider does that, once."""

    poses: FloatArray
    """(entities, envs, 4, 4), or (entities, 4, 4) for all environments."""
    confidences: FloatArray | None
    """(entities,) or (entities, envs). None means 1."""
    observed_at: FloatArray | None
    """One capture time, or one for each entity."""
    frame: str | None

    def __init__(
        self,
        poses: ArrayLike,
        confidences: ArrayLike | None = None,
        observed_at: ArrayLike | None = None,
        frame: str | None = None,
    ) -> None:
        object.__setattr__(self, "poses", _as_poses(poses))
        object.__setattr__(self, "confidences", None if confidences is None else np.asarray(confidences, np.float64))
        object.__setattr__(self, "observed_at", None if observed_at is None else np.asarray(observed_at, np.float64))
        object.__setattr__(self, "frame", frame)
        if self.confidences is not None:
            _check_confidences(self.confidences)
        if self.observed_at is not None and not np.isfinite(self.observed_at).all():
            raise ValueError(f"observed_at must be finite, not {observed_at!r}")


@dataclass(frozen=True, slots=True, eq=False, init=False)
class ObservedArticulationJointState:
    """One joint's coordinates in radians or metres: (dof,) for all environments, or (envs, dof). They are copied.

    Raises:
        ValueError: A shape is wrong, or a position is not finite.
    """

    position: FloatArray
    valid_mask: NDArray[np.bool_] | None
    """(envs,): where the position was really observed. None means everywhere."""

    def __init__(self, position: ArrayLike, valid_mask: ArrayLike | None = None) -> None:
        owned = np.array(position, dtype=np.float64)
        if owned.ndim not in (1, 2) or not owned.size or not np.isfinite(owned).all():
            raise ValueError(f"a joint position must be finite, with shape (dof,) or (envs, dof); got {position!r}")
        mask = None if valid_mask is None else np.array(valid_mask, dtype=bool)
        if mask is not None and (owned.ndim != 2 or mask.shape != owned.shape[:1]):
            raise ValueError("valid_mask must have shape (envs,), beside a position of shape (envs, dof)")
        object.__setattr__(self, "position", owned)
        object.__setattr__(self, "valid_mask", mask)


class SceneEntityStateProvider(Protocol):
    """A source of one entity's pose."""

    def observe(self, *, timestamp: float, env_ids: EnvIds) -> EntityState:
        """Reads the entity.

        Args:
            timestamp: The time of the snapshot, in seconds.
            env_ids: (envs,) The environments, in the order of the rows.

        Returns:
            Its state. An exception becomes a fault of the snapshot.
        """


class SceneBatchStateProvider(Protocol):
    """A source of many poses. Make it the `state_provider` of each entity, and it is asked once for all of them."""

    def observe_batch(self, *, entity_ids: tuple[str, ...], timestamp: float, env_ids: EnvIds) -> EntityStateBatch:
        """Reads many entities.

        Args:
            entity_ids: Canonical, and in the order of their registration.
            timestamp: The time of the snapshot, in seconds.
            env_ids: (envs,) The environments, in the order of the rows.

        Returns:
            Their states, in that order.
        """


class SceneArticulationJointStateProvider(Protocol):
    """A source of one articulation's joint positions."""

    def observe_joints(self, *, timestamp: float, env_ids: EnvIds) -> Mapping[str, ObservedArticulationJointState]:
        """Reads the joints.

        Args:
            timestamp: The time of the snapshot, in seconds.
            env_ids: (envs,) The environments, in the order of the rows.

        Returns:
            The state of each joint, by name.
        """


class SceneGeometryProvider(Protocol):
    """A source of one entity's collision geometry."""

    def get_geometry(self) -> object:
        """Anything that the planner understands, except None. Providers call this to notice a change: keep it cheap."""


type PoseSource = SceneEntityStateProvider | SceneBatchStateProvider


class FixedPose:
    """The source of a pose that never changes.

    Args:
        world_from_entity: (4, 4) or (envs, 4, 4), in metres.
    """

    def __init__(self, world_from_entity: ArrayLike) -> None:
        self._state = EntityState(world_from_entity)

    def observe(self, *, timestamp: float, env_ids: EnvIds) -> EntityState:
        return self._state


class Unobserved:
    """Stands in where a catalog is built without a source. A provider reports such an entity as a fault."""

    def observe(self, *, timestamp: float, env_ids: EnvIds) -> EntityState:
        raise LookupError("no pose source was given for this entity")


@dataclass(frozen=True, eq=False)
class FixedGeometry:
    """The source of geometry that is known already."""

    geometry: object

    def get_geometry(self) -> object:
        return self.geometry
