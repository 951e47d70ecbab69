"""A SceneRegistry from a file's `scene_binding`, with the caller's sources."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from cell_scene.cell.binding.bind import bind_scene
from cell_scene.cell.binding.deployment import check_contract, check_environment
from cell_scene.cell.files.binding_file import LinkGraspEntry, Requirements, SceneBindingFile
from cell_scene.cell.files.entry import Name, OpenEntry
from cell_scene.cell.files.validation import validate
from cell_scene.cell.files.yaml_reader import read_yaml
from cell_scene.cell.refused import CellRefused
from cell_scene.model.findings import Findings
from cell_scene.registry import SceneArticulationJointStateProvider, SceneGeometryProvider, SceneRegistry
from cell_scene.registry.simulation import (
    RigidizedPose,
    SimulatedJoints,
    SimulatedLinkPose,
    SimulatedPose,
    Simulation,
    find_entity,
    geometry_source,
)
from cell_scene.registry.state import PoseSource

_CELL_KEYS = ("extends", "base", "modules")


class _IntegrationFile(OpenEntry):
    scene_binding: SceneBindingFile
    requires: Requirements | None = None
    world_frame: Name = "world"


class _Sources:
    """By canonical ID."""

    def __init__(self) -> None:
        self.poses: dict[str, PoseSource] = {}
        self.joints: dict[str, SceneArticulationJointStateProvider] = {}
        self.geometry: dict[str, SceneGeometryProvider] = {}

    def add_simulated(self, binding: SceneBindingFile, simulation: Simulation) -> None:
        for entry in binding.rigid_objects:
            body = find_entity(simulation.get_rigid_object, "rigid object", entry.entity_id, entry.uid)
            self.poses[entry.entity_id] = SimulatedPose(body)
            self.geometry[entry.entity_id] = geometry_source(body)
        mechanisms = {
            entry.entity_id: find_entity(simulation.get_articulation, "articulation", entry.entity_id, entry.uid)
            for entry in (*binding.rigidized_articulations, *binding.articulations)
        }
        for locked in binding.rigidized_articulations:
            self.poses[locked.entity_id] = RigidizedPose(
                mechanisms[locked.entity_id],
                locked.locked_qpos,
                locked.joint_position_tolerance,
                tuple(child.grasp_link for child in locked.affordances if isinstance(child, LinkGraspEntry)),
                locked.link_transform_tolerance,
            )
        for name in (entry.entity_id for entry in binding.articulations):
            self.poses[name] = SimulatedPose(mechanisms[name])
            self.joints[name] = SimulatedJoints(mechanisms[name])
        for link in binding.links:
            if (mechanism := mechanisms.get(link.articulation_id)) is not None:
                self.poses[link.entity_id] = SimulatedLinkPose(mechanism, link.native_link_name)


def load_scene_registry(
    path: str | Path,
    *,
    simulation: Simulation | None = None,
    state_providers: Mapping[str, PoseSource] | None = None,
    joint_state_providers: Mapping[str, SceneArticulationJointStateProvider] | None = None,
    geometry_providers: Mapping[str, SceneGeometryProvider] | None = None,
    environment: str | Path | None = None,
) -> SceneRegistry:
    """Raises CellRefused with every fault of the file.

    An entity's pose comes from `state_providers`, else the `simulation`, else its `pose` in the file; with none of
    these it is a fault of every snapshot. Geometry comes from the file, else `geometry_providers`, else the
    `simulation`. The mappings are keyed by canonical ID.
    """
    path = Path(path)
    findings = Findings()
    sources = _Sources()
    file = _read(path, findings)
    binding = file.scene_binding
    check_contract(binding, file.requires, findings)
    if environment is not None:
        check_environment(binding, Path(environment), findings)
    if simulation is not None and not findings.refusal_count:
        sources.add_simulated(binding, simulation)
    poses = {**sources.poses, **(state_providers or {})}
    joints = {**sources.joints, **(joint_state_providers or {})}
    geometry = {**sources.geometry, **(geometry_providers or {})}
    bound = bind_scene(binding, (), findings, geometry_providers=geometry)
    if findings.refusal_count:
        raise CellRefused(path, findings)
    if unknown := sorted({*poses, *joints, *geometry} - bound.objects.keys()):
        raise KeyError(
            f"sources were given for {unknown}, which are not IDs of objects, articulations or links in {path}"
        )
    registrations = (
        replace(
            item,
            state_provider=poses.get(item.ref.entity_id, item.state_provider),
            joint_state_provider=joints.get(item.ref.entity_id),
        )
        if item.ref.entity_id in poses or item.ref.entity_id in joints
        else item
        for item in bound.registrations
    )
    return SceneRegistry(registrations, collision_world_mode=bound.mode, world_frame=file.world_frame)


def _read(path: Path, findings: Findings) -> _IntegrationFile:
    document = read_yaml(path, findings)
    file = None if document is None else validate(_IntegrationFile, document, findings)
    if file is None:
        raise CellRefused(path, findings)
    for key in _CELL_KEYS:
        if key in file.written:
            cause = f"With `{key}` this is a cell, and its scene_binding alone would leave geometry out."
            findings.add("OCM_SCHEMA_INVALID", file.place(key), cause, "Use `load_cell(path).registry`.")
    return file
