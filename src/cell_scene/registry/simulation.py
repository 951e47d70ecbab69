"""The small protocol through which a simulator's entities are registered."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike

from cell_scene.geometry.poses import invert
from cell_scene.registry.catalog.refs import (
    SceneArticulationRef,
    SceneCollisionRole,
    SceneEntityRef,
    SceneObjectRef,
    check_identifier,
)
from cell_scene.registry.catalog.registration import SceneEntityRegistration
from cell_scene.registry.state import (
    EntityState,
    EnvIds,
    FixedGeometry,
    FloatArray,
    ObservedArticulationJointState,
    SceneGeometryProvider,
)


class SimulatedBody(Protocol):
    def get_local_pose(self, to_matrix: Literal[True]) -> ArrayLike:
        """The pose in its environment's frame: (4, 4), or (envs, 4, 4) with a row for every environment ID."""


class SimulatedArticulation(SimulatedBody, Protocol):
    @property
    def joint_names(self) -> Sequence[str]: ...

    def get_qpos(self, target: Literal[False]) -> ArrayLike:
        """The measured joint positions, (envs, joints)."""

    @property
    def link_names(self) -> Sequence[str]: ...

    def get_link_pose(self, link_name: str, to_matrix: Literal[True]) -> ArrayLike:
        """As `get_local_pose`, for one link. Needed only where a scene binding names links."""


class Simulation(Protocol):
    """Finds entities by UID, and answers None for a UID that it does not have."""

    def get_rigid_object(self, uid: str) -> SimulatedBody | None: ...

    def get_articulation(self, uid: str) -> SimulatedArticulation | None: ...


def _rows(values: FloatArray, env_ids: EnvIds) -> FloatArray:
    if env_ids.min() < 0 or env_ids.max() >= len(values):
        raise ValueError(f"env_ids {env_ids.tolist()} do not all name one of the {len(values)} simulated environments")
    return values[env_ids]


def _check_links(articulation: SimulatedArticulation, names: Sequence[str]) -> None:
    if unknown := [name for name in names if name not in articulation.link_names]:
        raise KeyError(f"the simulated articulation has no link {unknown[0]!r}; it has {list(articulation.link_names)}")


def _pose_rows(pose: ArrayLike, env_ids: EnvIds) -> FloatArray:
    array = np.asarray(pose)
    return _rows(array, env_ids) if array.ndim == 3 else array


@dataclass(frozen=True)
class SimulatedPose:
    """The pose source of a simulated body."""

    body: SimulatedBody

    def observe(self, *, timestamp: float, env_ids: EnvIds) -> EntityState:
        return EntityState(_pose_rows(self.body.get_local_pose(to_matrix=True), env_ids))


@dataclass(frozen=True)
class SimulatedLinkPose:
    """The pose source of one link of a simulated articulation."""

    articulation: SimulatedArticulation
    link_name: str

    def __post_init__(self) -> None:
        _check_links(self.articulation, [self.link_name])

    def observe(self, *, timestamp: float, env_ids: EnvIds) -> EntityState:
        return EntityState(_pose_rows(self.articulation.get_link_pose(self.link_name, to_matrix=True), env_ids))


@dataclass(frozen=True)
class RigidizedPose:
    """The pose source of an articulation that is handled as one object. It fails while that is not true of it."""

    articulation: SimulatedArticulation
    locked_qpos: Mapping[str, float]
    joint_position_tolerance: float
    grasp_links: tuple[str, ...]
    link_transform_tolerance: float

    def __post_init__(self) -> None:
        _check_links(self.articulation, self.grasp_links)
        if set(self.locked_qpos) != set(self.articulation.joint_names):
            raise ValueError(
                f"locked_qpos names {sorted(self.locked_qpos)}, "
                f"but the simulated articulation has the joints {sorted(self.articulation.joint_names)}"
            )

    def observe(self, *, timestamp: float, env_ids: EnvIds) -> EntityState:
        for name, joint in (
            SimulatedJoints(self.articulation).observe_joints(timestamp=timestamp, env_ids=env_ids).items()
        ):
            if np.abs(joint.position - self.locked_qpos[name]).max() > self.joint_position_tolerance:
                raise ValueError(f"joint {name!r} has left its locked position {self.locked_qpos[name]}")
        world_from_root = _pose_rows(self.articulation.get_local_pose(to_matrix=True), env_ids)
        for link in self.grasp_links:
            world_from_link = _pose_rows(self.articulation.get_link_pose(link, to_matrix=True), env_ids)
            root_from_link = (invert(world_from_root.astype(float)) @ world_from_link).reshape(-1, 16)
            if np.ptp(root_from_link, axis=0).max() > self.link_transform_tolerance:
                raise ValueError(f"link {link!r} does not sit alike on the root in all environments")
        return EntityState(world_from_root)


@dataclass(frozen=True)
class SimulatedJoints:
    """The joint source of a simulated articulation."""

    articulation: SimulatedArticulation

    def observe_joints(self, *, timestamp: float, env_ids: EnvIds) -> dict[str, ObservedArticulationJointState]:
        positions = _rows(np.asarray(self.articulation.get_qpos(target=False)), env_ids)
        return {
            name: ObservedArticulationJointState(column[:, None])
            for name, column in zip(self.articulation.joint_names, positions.T, strict=True)
        }


def geometry_source(body: Any) -> SceneGeometryProvider:
    """A rigid object that has `get_geometry` describes itself. Any other is handed to the planner as it is."""
    return body if hasattr(body, "get_geometry") else FixedGeometry(body)


def simulation_registrations(
    simulation: Simulation,
    *,
    rigid_objects: Mapping[str, str],
    articulation_objects: Mapping[str, str],
    articulations: Mapping[str, str],
    collision_roles: Mapping[str, SceneCollisionRole],
    geometry_providers: Mapping[str, SceneGeometryProvider],
) -> list[SceneEntityRegistration]:
    """The registrations behind `SceneRegistry.from_simulation`."""
    selected = {*rigid_objects, *articulation_objects, *articulations}
    if unselected := sorted({*collision_roles, *geometry_providers} - selected):
        raise KeyError(f"collision_roles or geometry_providers name {unselected}, which are not selected registry IDs")

    def register(
        ref: SceneEntityRef,
        uid: str,
        body: SimulatedBody,
        geometry: SceneGeometryProvider | None = None,
        joints: SimulatedJoints | None = None,
    ) -> SceneEntityRegistration:
        return SceneEntityRegistration(
            ref=ref,
            state_provider=SimulatedPose(body),
            aliases=(uid,),
            geometry_provider=geometry_providers.get(ref.entity_id, geometry),
            collision_role=collision_roles.get(ref.entity_id, SceneCollisionRole.NONE),
            joint_state_provider=joints,
        )

    registrations = []
    for entity_id, uid in rigid_objects.items():
        body = find_entity(simulation.get_rigid_object, "rigid object", entity_id, uid)
        registrations.append(register(SceneObjectRef(entity_id), uid, body, geometry=geometry_source(body)))
    for entity_id, uid in articulation_objects.items():
        body = find_entity(simulation.get_articulation, "articulation", entity_id, uid)
        registrations.append(register(SceneObjectRef(entity_id), uid, body))
    for entity_id, uid in articulations.items():
        mechanism = find_entity(simulation.get_articulation, "articulation", entity_id, uid)
        registrations.append(
            register(SceneArticulationRef(entity_id), uid, mechanism, joints=SimulatedJoints(mechanism))
        )
    return registrations


def find_entity[T](find: Callable[[str], T | None], kind: str, entity_id: str, uid: str) -> T:
    check_identifier(uid, f"the UID of {entity_id!r}")
    if (entity := find(uid)) is None:
        raise KeyError(f"the simulation has no {kind} with the UID {uid!r}, which was selected for {entity_id!r}")
    return entity
