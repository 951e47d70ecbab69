"""One published state of the scene. Nothing that a caller does can alter it."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import FrozenInstanceError
from functools import cached_property, lru_cache
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from cell_scene.geometry.poses import rigid
from cell_scene.registry.catalog.refs import check_identifier
from cell_scene.registry.errors import UntrustedSceneError
from cell_scene.registry.frozen import FrozenMapping, sealed_view
from cell_scene.registry.polling.faults import INVALID_POSE_MESSAGE, FaultKind, SceneFault, faults_where
from cell_scene.registry.state import EntityState, EnvIds, FloatArray, ObservedArticulationJointState

type JointStates = Mapping[tuple[str, str], ObservedArticulationJointState]

_NO_JOINTS: JointStates = FrozenMapping()


class SceneSnapshot:
    """Poses, confidences and joints at one time, by canonical ID, with the counters that tell when they changed.

    `entities[ID]` gives a copy of one state. `poses` gives all of them at once, read-only and without copying.
    """

    timestamp: float
    version: int
    collision_world_revision: int | tuple[int, ...]
    """A provider gives one revision for each environment."""
    collision_entity_ids: tuple[str, ...]
    """The dynamic obstacles."""
    entity_ids: tuple[str, ...]
    """The order of `poses` and `confidences`."""
    world_frame: str
    faults: tuple[SceneFault, ...]
    """What is wrong now. An entity whose source failed keeps its last good pose, or NaN if it never had one."""
    _poses: FloatArray
    _confidences: FloatArray
    _observed_at: FloatArray | None
    _joints: JointStates
    _changed: NDArray[np.bool_] | None
    _unbatched: frozenset[str] = frozenset()

    def __init__(
        self,
        timestamp: float,
        version: int,
        entities: Mapping[str, EntityState] | None = None,
        collision_world_revision: int | tuple[int, ...] = 0,
        collision_entity_ids: Iterable[str] = (),
        articulation_joints: JointStates | None = None,
        *,
        world_frame: str = "world",
        faults: Iterable[SceneFault] = (),
    ) -> None:
        """Checks and copies the states given. This is how a provider of your own publishes.

        Args:
            timestamp: In seconds.
            version: Rises with every material change.
            entities: Their states, by canonical ID.
            collision_world_revision: Rises when an obstacle moves. One for all environments, or one for each.
            collision_entity_ids: The dynamic obstacles.
            articulation_joints: By articulation ID and joint name.
            world_frame: The frame in which all poses are given.
            faults: What is wrong now. A pose that is not valid is added to them.

        Raises:
            ValueError: A counter is negative, an obstacle has no state, or the states disagree on the environments.
        """
        states = dict(entities or {})
        obstacles = tuple(collision_entity_ids)
        _check_counters(timestamp, version, collision_world_revision)
        _check_entities(states, obstacles)
        poses, confidences = _stack(states)
        times = [state.observed_at for state in states.values()]
        built = self.from_arrays(
            timestamp=timestamp,
            version=version,
            entity_ids=tuple(states),
            poses=poses,
            confidences=confidences,
            collision_world_revision=collision_world_revision,
            collision_entity_ids=obstacles,
            articulation_joints=FrozenMapping(_JointCopies(articulation_joints or {})),
            observed_at=np.array(times, dtype=np.float64),
            world_frame=world_frame,
            faults=(*faults, *_pose_faults(tuple(states), poses)),
        )
        unbatched = frozenset(entity_id for entity_id, state in states.items() if state.pose.ndim == 2)
        vars(self).update(vars(built), _unbatched=unbatched)

    @classmethod
    def from_arrays(
        cls,
        *,
        timestamp: float,
        version: int,
        entity_ids: tuple[str, ...],
        poses: FloatArray,
        confidences: FloatArray,
        collision_world_revision: tuple[int, ...] | int,
        collision_entity_ids: tuple[str, ...],
        articulation_joints: JointStates = _NO_JOINTS,
        observed_at: FloatArray | None = None,
        changed: NDArray[np.bool_] | None = None,
        world_frame: str = "world",
        faults: tuple[SceneFault, ...] = (),
    ) -> Self:
        """Take over arrays without checking or copying them. The caller must never write to them again.

        `poses` is (entities, envs, 4, 4) and `confidences` (entities,) or (entities, envs). `observed_at` (NaN
        where not known) and the mask `changed` are (entities,).
        """
        snapshot = object.__new__(cls)
        vars(snapshot).update(
            timestamp=timestamp,
            version=version,
            entity_ids=entity_ids,
            collision_world_revision=collision_world_revision,
            collision_entity_ids=collision_entity_ids,
            world_frame=world_frame,
            faults=faults,
            _poses=poses,
            _confidences=confidences,
            _observed_at=observed_at,
            _joints=articulation_joints,
            _changed=changed,
        )
        return snapshot

    @classmethod
    def empty(cls) -> Self:
        """A snapshot of no entities, at time 0."""
        return cls(timestamp=0.0, version=0)

    def __setattr__(self, name: str, value: object) -> None:
        raise FrozenInstanceError(f"a snapshot cannot be altered (tried to set {name!r})")

    def __delattr__(self, name: str) -> None:
        raise FrozenInstanceError(f"a snapshot cannot be altered (tried to delete {name!r})")

    def __repr__(self) -> str:
        return (
            f"SceneSnapshot(timestamp={self.timestamp}, version={self.version}, "
            f"entities={len(self.entity_ids)}, trusted={self.trusted})"
        )

    @property
    def entities(self) -> Mapping[str, EntityState]:
        """A copy of each state, by canonical ID."""
        return _StateCopies(self)

    @property
    def articulation_joints(self) -> JointStates:
        """Joint states, by articulation ID and joint name."""
        return _JointCopies(self._joints)

    @property
    def poses(self) -> FloatArray:
        """All world poses, (entities, envs, 4, 4)."""
        return sealed_view(self._poses)

    @property
    def confidences(self) -> FloatArray:
        """(entities,), or (entities, envs) if any source reports them by environment."""
        return sealed_view(self._confidences)

    @property
    def changed_entity_ids(self) -> tuple[str, ...]:
        """The entities that raised the version since the provider's previous snapshot. In its first, all."""
        if self._changed is None:
            return ()
        return tuple(self.entity_ids[index] for index in np.flatnonzero(self._changed).tolist())

    @property
    def trusted(self) -> bool:
        """Whether it has no faults."""
        return not self.faults

    @property
    def reasons(self) -> tuple[str, ...]:
        """The faults, as text."""
        return tuple(map(str, self.faults))

    def get_articulation_joint_state(
        self, articulation_id: str, joint_id: str
    ) -> ObservedArticulationJointState | None:
        """Finds one joint.

        Args:
            articulation_id: A canonical ID.
            joint_id: The name of the joint within it.

        Returns:
            A copy of its state, in radians or metres; None if the snapshot has none.
        """
        return self.articulation_joints.get((articulation_id, joint_id))

    def collision_world_revisions(self, batch_size: int) -> tuple[int, ...]:
        """Spreads the revision over a batch.

        Args:
            batch_size: The number of environments.

        Returns:
            One revision for each environment.

        Raises:
            ValueError: The snapshot is of another number of environments.
        """
        revision = self.collision_world_revision
        revisions = revision if isinstance(revision, tuple) else (revision,)
        if batch_size < 1 or len(revisions) not in (1, batch_size):
            raise ValueError(f"the snapshot has {len(revisions)} revisions, which do not fit a batch of {batch_size}")
        return revisions * (batch_size // len(revisions))

    def collision_obstacle_poses(self, *, batch_size: int) -> Mapping[str, FloatArray]:
        """Gives a planner the poses of the dynamic obstacles.

        Args:
            batch_size: The number of environments.

        Returns:
            (batch_size, 4, 4) in metres, by canonical ID.

        Raises:
            UntrustedSceneError: The snapshot has a fault.
        """
        if self.faults:
            raise UntrustedSceneError(self.faults)
        return FrozenMapping(
            (entity_id, np.broadcast_to(self._poses[self._index[entity_id]], (batch_size, 4, 4)).copy())
            for entity_id in self.collision_entity_ids
        )

    @cached_property
    def _index(self) -> dict[str, int]:
        return _index_of(self.entity_ids)

    def _copy_state(self, entity_id: str) -> EntityState:
        index = self._index[entity_id]
        pose = self._poses[index, 0] if entity_id in self._unbatched else self._poses[index]
        confidence: Any = self._confidences[index]
        if confidence.ndim and confidence.min() == confidence.max():
            confidence = confidence[0]
        observed_at = math.nan if self._observed_at is None else float(self._observed_at[index])
        return EntityState(
            pose,
            confidence if confidence.ndim else float(confidence),
            None if math.isnan(observed_at) else observed_at,
            self.world_frame,
        )


class SceneProvider(Protocol):
    """Anything that publishes snapshots."""

    @property
    def collision_entity_ids(self) -> tuple[str, ...]:
        """The dynamic obstacles whose poses it delivers."""

    def snapshot(self, *, timestamp: float, env_ids: EnvIds) -> SceneSnapshot:
        """Observes the scene.

        Args:
            timestamp: The time of the snapshot, in seconds.
            env_ids: (envs,) The environments, in the order of the rows.

        Returns:
            Its state now.
        """


class _StateCopies(Mapping[str, EntityState]):
    def __init__(self, snapshot: SceneSnapshot) -> None:
        self._snapshot = snapshot

    def __getitem__(self, entity_id: str) -> EntityState:
        return self._snapshot._copy_state(entity_id)

    def __contains__(self, entity_id: object) -> bool:
        return entity_id in self._snapshot._index

    def __iter__(self) -> Iterator[str]:
        return iter(self._snapshot.entity_ids)

    def __len__(self) -> int:
        return len(self._snapshot.entity_ids)


class _JointCopies(Mapping[tuple[str, str], ObservedArticulationJointState]):
    def __init__(self, joints: JointStates) -> None:
        self._joints = joints

    def __getitem__(self, key: tuple[str, str]) -> ObservedArticulationJointState:
        state = self._joints[key]
        return ObservedArticulationJointState(state.position, state.valid_mask)

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return iter(self._joints)

    def __len__(self) -> int:
        return len(self._joints)


@lru_cache(maxsize=16)  # Every snapshot of one provider has the same IDs.
def _index_of(entity_ids: tuple[str, ...]) -> dict[str, int]:
    return {entity_id: index for index, entity_id in enumerate(entity_ids)}


def _check_counters(timestamp: float, version: int, revision: int | tuple[int, ...]) -> None:
    if not 0.0 <= timestamp < math.inf:
        raise ValueError(f"timestamp must be finite and not negative, not {timestamp!r}")
    counters = (version, *revision) if isinstance(revision, tuple) else (version, revision)
    if len(counters) < 2 or any(isinstance(n, bool) or not isinstance(n, int | np.integer) for n in counters):
        raise TypeError("version must be an integer, and collision_world_revision one or a non-empty tuple of them")
    if min(counters) < 0:
        raise ValueError("version and collision_world_revision cannot be negative")


def _check_entities(states: Mapping[str, EntityState], obstacles: tuple[str, ...]) -> None:
    for entity_id, state in states.items():
        check_identifier(entity_id, "an entity ID")
        if not isinstance(state, EntityState):
            raise TypeError(f"the state of {entity_id!r} must be an EntityState, not {type(state).__name__}")
    if len(set(obstacles)) != len(obstacles):
        raise ValueError(f"collision_entity_ids must be unique: {obstacles}")
    if missing := sorted(set(obstacles) - states.keys()):
        raise ValueError(f"collision_entity_ids names entities that are missing from the snapshot: {missing}")


def _stack(states: Mapping[str, EntityState]) -> tuple[FloatArray, FloatArray]:
    sizes = {len(state.pose) for state in states.values() if state.pose.ndim == 3}
    sizes |= {len(state.confidence) for state in states.values() if isinstance(state.confidence, np.ndarray)}
    if len(sizes) > 1:
        raise ValueError(f"the states disagree on the number of environments: {sorted(sizes)}")
    shape = (len(states), max(sizes, default=1))
    by_row = any(isinstance(state.confidence, np.ndarray) for state in states.values())
    poses = np.empty((*shape, 4, 4))
    confidences = np.empty(shape if by_row else shape[:1])
    for index, state in enumerate(states.values()):
        poses[index] = state.pose
        confidences[index] = state.confidence
    return poses, confidences


def _pose_faults(entity_ids: tuple[str, ...], poses: FloatArray) -> list[SceneFault]:
    return faults_where(~rigid(poses), entity_ids, FaultKind.INVALID_POSE, INVALID_POSE_MESSAGE)
