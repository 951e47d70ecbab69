"""Observes a registry's entities and publishes snapshots. All state that changes lives here."""

import logging
import math
import threading
from typing import Protocol

import numpy as np

from cell_scene.geometry.poses import Mask
from cell_scene.registry.catalog.refs import SceneCollisionRole, SceneCollisionWorldMode, SceneEntityRef
from cell_scene.registry.catalog.registration import SceneEntityRegistration, check_non_negative
from cell_scene.registry.frozen import sealed_view
from cell_scene.registry.motion import DEFAULT_ROTATION_THRESHOLD_RAD, DEFAULT_TRANSLATION_THRESHOLD_M, MotionThresholds
from cell_scene.registry.polling.baselines import Baselines
from cell_scene.registry.polling.faults import INVALID_POSE_MESSAGE, FaultKind, SceneFault, faults_where
from cell_scene.registry.polling.geometry_watch import GeometryWatch
from cell_scene.registry.polling.joints import JointTracker
from cell_scene.registry.polling.reading import PoseReader, PoseReading
from cell_scene.registry.polling.snapshot import SceneSnapshot
from cell_scene.registry.polling.watches import QualityWatch, SharedWatch, StaticWatch
from cell_scene.registry.state import EnvIds, FloatArray

_LOG = logging.getLogger("cell_scene.registry")

# With these, valid poses still arrive, and they alone decide the collision revision.
_POSES_STILL_ARRIVE = (FaultKind.LOW_CONFIDENCE, FaultKind.ROWS_DIFFER, FaultKind.STATIC_MOVED)
# With these there is no state, so its age and confidence are not worth a fault of their own.
_UNREAD = (FaultKind.SOURCE_FAILED, FaultKind.WRONG_FRAME, FaultKind.INVALID_POSE)


class Registered(Protocol):
    """What a provider reads of a registry."""

    collision_world_mode: SceneCollisionWorldMode | None
    dynamic_collision_entity_ids: tuple[str, ...]
    world_frame: str

    @property
    def registrations(self) -> tuple[SceneEntityRegistration, ...]: ...

    def resolve(self, identifier: str | SceneEntityRef) -> SceneEntityRef: ...

    def resolve_collision_world_mode(self, *, batch_size: int) -> SceneCollisionWorldMode | None: ...


class RegistrySceneProvider:
    """Observes a registry's entities and publishes snapshots. Threads may share one.

    `SceneRegistry.make_scene_provider` makes one, and describes the arguments.
    """

    def __init__(
        self,
        registry: Registered,
        *,
        translation_threshold: float = DEFAULT_TRANSLATION_THRESHOLD_M,
        rotation_threshold: float = DEFAULT_ROTATION_THRESHOLD_RAD,
        batch_size: int | None = None,
        robot_base: str | SceneEntityRef | None = None,
    ) -> None:
        check_non_negative(translation_threshold, "translation_threshold")
        check_non_negative(rotation_threshold, "rotation_threshold")
        self.registry = registry
        self.translation_threshold = float(translation_threshold)
        self.rotation_threshold = float(rotation_threshold)
        self.collision_entity_ids = registry.dynamic_collision_entity_ids
        self.collision_world_mode = registry.collision_world_mode
        if batch_size is not None:
            self.collision_world_mode = self._mode_for(batch_size)
        self._batch_size = batch_size

        items = registry.registrations
        self._entity_ids = tuple(item.ref.entity_id for item in items)
        self._index = {entity_id: index for index, entity_id in enumerate(self._entity_ids)}
        self._base = None if robot_base is None else self._index[registry.resolve(robot_base).entity_id]
        self._collides = np.array([item.collision_role is not SceneCollisionRole.NONE for item in items], dtype=bool)
        self._thresholds = MotionThresholds(
            [translation_threshold if i.translation_threshold is None else i.translation_threshold for i in items],
            [rotation_threshold if i.rotation_threshold is None else i.rotation_threshold for i in items],
        )
        self._reader = PoseReader(items, registry.world_frame)
        self._joints = (
            JointTracker(items, self._thresholds) if any(i.joint_state_provider is not None for i in items) else None
        )
        self._static = StaticWatch(items, self._thresholds)
        self._quality = QualityWatch(items, self._collides)
        self._geometry = GeometryWatch(items)

        self._lock = threading.Lock()
        self._latest: SceneSnapshot | None = None
        self._confidences: FloatArray | None = None
        self._low_confidence: list[SceneFault] = []

    def padding_m(self, identifier: str | SceneEntityRef, *, radius_m: float) -> float:
        """Works out what a planner must add around an entity, to cover the moves that are not published.

        Args:
            identifier: A canonical ID, an alias, or a typed reference.
            radius_m: How far the entity's farthest point is from its origin.

        Returns:
            The padding in metres.

        Raises:
            KeyError: No entity has that name.
        """
        index = self._index[self.registry.resolve(identifier).entity_id]
        return float(self._thresholds[[index]].padding_m(radius_m)[0])

    def snapshot(self, *, timestamp: float, env_ids: EnvIds) -> SceneSnapshot:
        """Observes every entity.

        Args:
            timestamp: In seconds. It never goes back.
            env_ids: (envs,) int64: the environments, in the order of the rows. The first snapshot fixes them.

        Returns:
            The snapshot. What has gone wrong in the world or in a source is in its `faults`.

        Raises:
            ValueError: An argument is bad, or a source answers with the wrong shape. The provider stays as it was.
            TypeError: A source answers with the wrong type.
        """
        if not isinstance(timestamp, float | int) or isinstance(timestamp, bool) or not 0.0 <= timestamp < math.inf:
            raise ValueError(f"timestamp must be a finite, non-negative float or int, not {timestamp!r}")
        if not isinstance(env_ids, np.ndarray) or env_ids.dtype != np.int64 or env_ids.ndim != 1 or not env_ids.size:
            raise ValueError(f"env_ids must be a non-empty 1-D int64 array, such as numpy.arange(1), not {env_ids!r}")
        with self._lock:
            if self._latest is None:
                self._start(env_ids)
            elif timestamp < self._latest.timestamp:
                raise ValueError(f"timestamps must be monotonic, but {timestamp} follows {self._latest.timestamp}")
            elif env_ids.tobytes() != self._env_bytes:
                raise ValueError(f"env_ids must remain stable and ordered: {env_ids} follows {self._env_ids}")
            self._latest = self._observe(float(timestamp), self._latest)
            return self._latest

    def _mode_for(self, batch_size: int) -> SceneCollisionWorldMode | None:
        return self.registry.resolve_collision_world_mode(batch_size=batch_size) or self.registry.collision_world_mode

    def _start(self, env_ids: EnvIds) -> None:
        envs = len(env_ids)
        if len(set(env_ids.tolist())) != envs:
            raise ValueError(f"env_ids must be unique, not {env_ids}")
        if self._batch_size not in (None, envs):
            raise ValueError(f"the provider was made for batch_size={self._batch_size}, but env_ids has {envs} rows")
        self.collision_world_mode = self._mode_for(envs)
        self._env_ids = sealed_view(env_ids.copy())
        self._env_bytes = env_ids.tobytes()
        self._baselines = Baselines(self._thresholds, self._collides, envs)
        self._revisions = np.zeros(envs, dtype=np.int64)
        self._shared = None
        if envs > 1 and self.collision_world_mode is SceneCollisionWorldMode.SHARED:
            self._shared = SharedWatch(self._entity_ids, self._collides, self._thresholds, self._base)

    def _observe(self, timestamp: float, previous: SceneSnapshot | None) -> SceneSnapshot:
        reading = self._reader.read(timestamp, self._env_ids)
        joints = self._joints.read(timestamp, self._env_ids) if self._joints else []
        changed, changed_rows, publish, invalid = self._baselines.advance(reading.poses)
        faults = reading.faults
        if invalid is not None:
            faults += self._keep_last_good(reading, invalid, previous)
        faults += self._static.faults(reading.poses, changed)
        if self._shared:
            faults += self._shared.faults(reading.poses, changed)
        if self._joints:
            faults += self._joints.advance(joints, changed, changed_rows, shared=self._shared is not None)
            publish = bool(changed.any())
        publish |= self._note_confidences(reading.confidences, changed)
        doubts = self._low_confidence + self._quality.stale(timestamp, reading.observed_at)
        if doubts:
            unread = {fault.entity_id for fault in faults if fault.kind in _UNREAD and not fault.rows}
            faults += [fault for fault in doubts if fault.entity_id not in unread]
        faults += self._geometry.faults()
        if faults or (previous and previous.faults):
            publish |= self._note_faults(faults, previous.faults if previous else (), changed, changed_rows)

        revisions: int | tuple[int, ...]
        if previous is None:
            version = 0
            revisions = (0,) * len(changed_rows)
            changed[:] = True
        else:
            version = previous.version + publish
            revisions = previous.collision_world_revision
            if publish and np.count_nonzero(changed_rows):
                self._revisions += changed_rows
                revisions = tuple(self._revisions.tolist())
        return SceneSnapshot.from_arrays(
            timestamp=timestamp,
            version=version,
            entity_ids=self._entity_ids,
            poses=reading.poses,
            confidences=reading.confidences,
            collision_world_revision=revisions,
            collision_entity_ids=self.collision_entity_ids,
            articulation_joints=self._joints.states() if self._joints else {},
            observed_at=reading.observed_at,
            changed=changed,
            world_frame=self.registry.world_frame,
            faults=tuple(faults),
        )

    def _keep_last_good(self, reading: PoseReading, invalid: Mask, previous: SceneSnapshot | None) -> list[SceneFault]:
        reading.poses[invalid] = np.nan if previous is None else previous.poses[invalid]
        invalid[[self._index[fault.entity_id] for fault in reading.faults]] = False  # Their cause is known.
        return faults_where(invalid, self._entity_ids, FaultKind.INVALID_POSE, INVALID_POSE_MESSAGE)

    def _note_confidences(self, confidences: FloatArray, changed: Mask) -> bool:
        """Marks the entities whose confidence changed at all. Returns whether there are any."""
        before = self._confidences
        if before is not None and (confidences is before or confidences.tobytes() == before.tobytes()):
            return False
        self._confidences = confidences
        self._low_confidence = self._quality.low_confidence(confidences)
        if before is None or not len(changed):
            return False
        differs = (confidences.reshape(len(changed), -1) != before.reshape(len(changed), -1)).any(axis=1)
        changed |= differs
        return bool(differs.any())

    def _note_faults(
        self, faults: list[SceneFault], before: tuple[SceneFault, ...], changed: Mask, changed_rows: Mask
    ) -> bool:
        """Marks the entities and rows where a fault came or went. Returns whether there are any."""
        now = {(fault.entity_id, fault.kind, fault.rows): fault for fault in faults}
        then = {(fault.entity_id, fault.kind, fault.rows) for fault in before}
        if new := [str(fault) for key, fault in now.items() if key not in then]:
            _LOG.warning("the scene cannot be trusted: %s%s", "; ".join(new[:5]), "; ..." if len(new) > 5 else "")
        differences = now.keys() ^ then
        for entity_id, kind, rows in differences:
            changed[self._index[entity_id]] = True
            if self._collides[self._index[entity_id]] and kind not in _POSES_STILL_ARRIVE:
                changed_rows[list(rows) or slice(None)] = True
        return bool(differences)
