"""Asks every pose source once, and gathers the answers into arrays."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from cell_scene.registry.catalog.registration import SceneEntityRegistration
from cell_scene.registry.polling.faults import FaultKind, SceneFault, source_failure
from cell_scene.registry.relative import placed_on_parents
from cell_scene.registry.state import EntityState, EntityStateBatch, EnvIds, FloatArray

# What a source that failed is taken to have said. float32, so that it never widens the others.
_NOTHING = EntityState(np.full((4, 4), np.nan, dtype=np.float32), 0.0)


class PoseReading(NamedTuple):
    """New arrays that nothing else refers to. An entity with a fault has a NaN pose."""

    poses: FloatArray
    confidences: FloatArray
    observed_at: FloatArray | None
    """NaN where a source gave no capture time; None if none did."""
    faults: list[SceneFault]


def _wrong_frame(entity_id: str, frame: str, world_frame: str) -> SceneFault:
    return SceneFault(entity_id, FaultKind.WRONG_FRAME, f"its pose is given in {frame!r}, not in {world_frame!r}")


class _Callbacks:
    """The entities that each have a source of their own."""

    def __init__(self, entity_ids: tuple[str, ...], sources: Sequence[Any], world_frame: str) -> None:
        self._entity_ids = entity_ids
        self._world_frame = world_frame
        self._sources = tuple(sources)

    def read(self, timestamp: float, env_ids: EnvIds) -> PoseReading:
        states: list[EntityState] = []
        faults = []
        for source in self._sources:
            try:
                states.append(source.observe(timestamp=timestamp, env_ids=env_ids))
            except Exception as error:
                faults.append(source_failure(self._entity_ids[len(states)], error))
                states.append(_NOTHING)
        observed_at = None
        if [s for s in states if type(s) is not EntityState or s.observed_at is not None or s.frame is not None]:
            faults += self._reject_strangers(states)
            observed_at = np.array([state.observed_at for state in states], dtype=np.float64)
        return PoseReading(
            self._stack([state.pose for state in states], "pose", (4, 4), len(env_ids)),
            self._stack([state.confidence for state in states], "confidence", (), len(env_ids)),
            observed_at,
            faults,
        )

    def _reject_strangers(self, states: list[EntityState]) -> list[SceneFault]:
        faults = []
        for index, (entity_id, state) in enumerate(zip(self._entity_ids, states, strict=True)):
            if not isinstance(state, EntityState):
                raise TypeError(f"the state_provider of {entity_id!r} must return an EntityState, not {state!r}")
            if state.frame is not None and state.frame != self._world_frame:
                faults.append(_wrong_frame(entity_id, state.frame, self._world_frame))
                states[index] = _NOTHING
        return faults

    def _stack(self, values: list[Any], what: str, shape: tuple[int, ...], envs: int) -> FloatArray:
        """(entities, *shape) if every value is one for all environments, else (entities, envs, *shape)."""
        allowed = (shape, (envs, *shape))
        with suppress(ValueError):  # The shapes are mixed.
            if (stacked := np.array(values)).shape[1:] in allowed:
                return stacked
        stacked = np.empty((len(values), envs, *shape), np.result_type(*{np.asarray(v).dtype for v in values}))
        for index, value in enumerate(values):
            if np.shape(value) not in allowed:
                raise ValueError(
                    f"the {what} of {self._entity_ids[index]!r} must have shape {allowed[0]} or {allowed[1]}, "
                    f"not {np.shape(value)}"
                )
            stacked[index] = value
        return stacked


class _Batch:
    """The entities that share one batched source."""

    def __init__(self, entity_ids: tuple[str, ...], source: Any, world_frame: str) -> None:
        self._entity_ids = entity_ids
        self._source = source
        self._world_frame = world_frame
        self._certain: FloatArray = np.ones(len(entity_ids))

    def read(self, timestamp: float, env_ids: EnvIds) -> PoseReading:
        entity_ids = self._entity_ids
        try:
            batch = self._source.observe_batch(entity_ids=entity_ids, timestamp=timestamp, env_ids=env_ids)
        except Exception as error:
            return self._nothing([source_failure(entity_id, error) for entity_id in entity_ids])
        if not isinstance(batch, EntityStateBatch):
            raise TypeError(f"the batched source of {entity_ids[0]!r} must return an EntityStateBatch, not {batch!r}")
        if batch.frame is not None and batch.frame != self._world_frame:
            return self._nothing([_wrong_frame(entity_id, batch.frame, self._world_frame) for entity_id in entity_ids])
        count = len(entity_ids)
        envs = len(env_ids)
        poses = self._copy(batch.poses, "poses", (count, envs, 4, 4), (count, 4, 4))
        confidences = self._certain
        observed_at = None
        if batch.confidences is not None:
            confidences = self._copy(batch.confidences, "confidences", (count,), (count, envs))
        if batch.observed_at is not None:
            observed_at = np.full(count, self._copy(batch.observed_at, "observed_at", (), (count,)))
        return PoseReading(poses, confidences, observed_at, [])

    def _copy(self, array: FloatArray, what: str, *allowed: tuple[int, ...]) -> FloatArray:
        if array.shape not in allowed:
            raise ValueError(
                f"the {what} from the batched source of {self._entity_ids[0]!r} must have shape "
                f"{allowed[0]} or {allowed[1]}, not {array.shape}"
            )
        return array.copy()

    def _nothing(self, faults: list[SceneFault]) -> PoseReading:
        return PoseReading(np.tile(_NOTHING.pose, (len(faults), 1, 1)), np.zeros(len(faults)), None, faults)


class PoseReader:
    """Reads all entities, in the order of their registration, and derives the parent-relative ones."""

    def __init__(self, registrations: Sequence[SceneEntityRegistration], world_frame: str) -> None:
        self._count = len(registrations)
        entity_ids = [item.ref.entity_id for item in registrations]
        rows_by_source = defaultdict(list)  # None gathers the sources that are not batched.
        for row, item in enumerate(registrations):
            if (source := item.state_provider) is not None:
                rows_by_source[id(source) if hasattr(source, "observe_batch") else None].append(row)
        self._groups: list[_Callbacks | _Batch] = []
        self._rows = [np.array(rows) for rows in rows_by_source.values()]
        for key, rows in rows_by_source.items():
            names = tuple(entity_ids[r] for r in rows)
            sources = [registrations[r].state_provider for r in rows]
            self._groups.append(
                _Callbacks(names, sources, world_frame) if key is None else _Batch(names, sources[0], world_frame)
            )
        row_of = {item.ref: row for row, item in enumerate(registrations)}
        derived = [item for item in registrations if item.relative_pose is not None]
        self._derived = np.array([row_of[item.ref] for item in derived], dtype=np.intp)
        self._parents = np.array([row_of[item.parent] for item in derived if item.parent], dtype=np.intp)
        self._offsets = np.array([item.relative_pose for item in derived]).reshape(-1, 1, 4, 4)
        self._world_axes = np.flatnonzero([item.relative_frame == "world_axes" for item in derived])
        self._one_group = len(self._groups) == 1 and not derived

    def read(self, timestamp: float, env_ids: EnvIds) -> PoseReading:
        """Poses come back as (entities, envs, 4, 4)."""
        if not self._one_group:
            return self._merge([group.read(timestamp, env_ids) for group in self._groups], len(env_ids))
        reading = self._groups[0].read(timestamp, env_ids)
        if reading.poses.ndim == 4:
            return reading
        return PoseReading(reading.poses[:, None].repeat(len(env_ids), axis=1), *reading[1:])

    def _merge(self, parts: list[PoseReading], envs: int) -> PoseReading:
        poses = np.empty((self._count, envs, 4, 4), np.result_type(np.float32, *{p.poses.dtype for p in parts}))
        by_row = any(part.confidences.ndim == 2 for part in parts)
        confidences = np.empty((self._count, envs if by_row else 1))
        observed_at = np.full(self._count, np.nan)
        for rows, part in zip(self._rows, parts, strict=True):
            poses[rows] = part.poses.reshape(len(rows), -1, 4, 4)
            confidences[rows] = part.confidences.reshape(len(rows), -1)
            if part.observed_at is not None:
                observed_at[rows] = part.observed_at
        if len(self._derived):
            with np.errstate(invalid="ignore", over="ignore"):  # A bad parent pose is reported by the tracker.
                poses[self._derived] = placed_on_parents(poses[self._parents], self._offsets, self._world_axes)
            confidences[self._derived] = confidences[self._parents]
            observed_at[self._derived] = observed_at[self._parents]
        return PoseReading(
            poses,
            confidences if by_row else confidences[:, 0],
            observed_at if any(part.observed_at is not None for part in parts) else None,
            [fault for part in parts for fault in part.faults],
        )
