"""Reads articulations' joints, and tells which of them changed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from cell_scene.geometry.poses import Mask
from cell_scene.registry.catalog.refs import SceneCollisionRole, check_identifier
from cell_scene.registry.catalog.registration import SceneEntityRegistration
from cell_scene.registry.motion import MotionThresholds
from cell_scene.registry.polling.faults import FaultKind, SceneFault, faults_where, source_failure
from cell_scene.registry.state import EnvIds, ObservedArticulationJointState, SceneArticulationJointStateProvider

type Joints = dict[str, ObservedArticulationJointState]


@dataclass
class _Articulation:
    index: int
    entity_id: str
    source: SceneArticulationJointStateProvider
    role: SceneCollisionRole
    tolerance: float
    latest: Joints = field(default_factory=dict)
    first: Joints = field(default_factory=dict)

    def read(self, timestamp: float, env_ids: EnvIds) -> Joints | SceneFault:
        try:
            supplied = self.source.observe_joints(timestamp=timestamp, env_ids=env_ids)
        except Exception as error:
            return source_failure(self.entity_id, error, "joint")
        if not isinstance(supplied, Mapping):
            raise TypeError(f"the joint source of {self.entity_id!r} must return a mapping, not {supplied!r}")
        return {name: self._by_row(name, state, len(env_ids)) for name, state in supplied.items()}

    def _by_row(self, name: str, state: ObservedArticulationJointState, envs: int) -> ObservedArticulationJointState:
        check_identifier(name, f"a joint name of {self.entity_id!r}")
        if not isinstance(state, ObservedArticulationJointState):
            raise TypeError(f"joint {name!r} of {self.entity_id!r} must be an ObservedArticulationJointState")
        position = state.position if state.position.ndim == 2 else np.tile(state.position, (envs, 1))
        if len(position) != envs:
            raise ValueError(f"joint {name!r} of {self.entity_id!r} must have {envs} rows, not {len(position)}")
        return ObservedArticulationJointState(position, np.ones(envs) if state.valid_mask is None else state.valid_mask)

    def faults(self, envs: int, shared: bool) -> list[SceneFault]:
        """Only the joints of a collision entity can make a planner's world wrong."""
        unseen, displaced, unequal = np.zeros((3, 1, envs), dtype=bool)
        unseen |= bool(self.first.keys() - self.latest.keys())
        for name, state in self.latest.items():
            unseen |= state.valid_mask is not None and ~state.valid_mask
            if self.role is SceneCollisionRole.STATIC:
                displaced |= _differs(state, self.first[name], self.tolerance)
            if shared:
                unequal |= (np.abs(state.position - state.position[0]) > self.tolerance).any(axis=1)
        names = [self.entity_id]
        return [
            *faults_where(unseen, names, FaultKind.INVALID_JOINT, "not all of its joints were observed"),
            *faults_where(displaced, names, FaultKind.STATIC_MOVED, "it is a static obstacle, but its joints moved"),
            *faults_where(unequal, names, FaultKind.ROWS_DIFFER, "its joints differ from row 0 in SHARED mode"),
        ]


def _differs(now: ObservedArticulationJointState, then: ObservedArticulationJointState, tolerance: float) -> Mask:
    if now.position.shape != then.position.shape:
        return np.ones(len(now.position), dtype=bool)
    return np.asarray((np.abs(now.position - then.position) > tolerance).any(axis=1))


def _changed_rows(now: Joints, then: Joints, envs: int) -> Mask:
    changed = np.full(envs, now.keys() != then.keys())
    for name in now.keys() & then.keys():
        changed |= _differs(now[name], then[name], 0.0) | (now[name].valid_mask != then[name].valid_mask)
    return changed


class JointTracker:
    """Any change of a joint counts, however small: nothing here knows how far the joint reaches."""

    def __init__(self, registrations: Sequence[SceneEntityRegistration], thresholds: MotionThresholds) -> None:
        tolerances = np.minimum(thresholds.translation_m, thresholds.rotation_rad)
        self._articulations = [
            _Articulation(index, item.ref.entity_id, item.joint_state_provider, item.collision_role, tolerances[index])
            for index, item in enumerate(registrations)
            if item.joint_state_provider is not None
        ]

    def read(self, timestamp: float, env_ids: EnvIds) -> list[Joints | SceneFault]:
        """Changes nothing, so that a source that breaks the protocol leaves the provider as it was."""
        return [articulation.read(timestamp, env_ids) for articulation in self._articulations]

    def advance(
        self, readings: list[Joints | SceneFault], changed_entities: Mask, changed_rows: Mask, *, shared: bool
    ) -> list[SceneFault]:
        """Takes in what `read` gave, and marks the changes in the two masks."""
        faults = []
        for articulation, joints in zip(self._articulations, readings, strict=True):
            if isinstance(joints, SceneFault):
                faults.append(joints)
                continue
            rows = _changed_rows(joints, articulation.latest, len(changed_rows))
            articulation.latest = joints
            articulation.first = joints | articulation.first
            changed_entities[articulation.index] |= rows.any()
            if articulation.role is not SceneCollisionRole.NONE:
                changed_rows |= rows
                faults += articulation.faults(len(changed_rows), shared)
        return faults

    def states(self) -> dict[tuple[str, str], ObservedArticulationJointState]:
        return {(each.entity_id, name): state for each in self._articulations for name, state in each.latest.items()}
