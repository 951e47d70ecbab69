"""Puts placed modules, the scene binding and the settings together as one Cell."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import radians
from pathlib import Path
from types import MappingProxyType

import numpy as np

from cell_scene.cell.binding import bind_scene
from cell_scene.cell.binding.bodies import ObjectDefaults
from cell_scene.cell.binding.docks import docked_shapes, with_dock_contacts
from cell_scene.cell.binding.references import with_references
from cell_scene.cell.build.contacts import allowed_contacts_of, gripping_contacts_of
from cell_scene.cell.build.frames import FrameTable
from cell_scene.cell.build.instances import instance_of
from cell_scene.cell.build.interlock_settings import with_interlock
from cell_scene.cell.build.joint_names import joint_names_of
from cell_scene.cell.build.layout import check_layout
from cell_scene.cell.build.margins import pair_margins_of
from cell_scene.cell.build.names import EntityNames
from cell_scene.cell.build.placed import Placement, Placements
from cell_scene.cell.build.plan_reading import read_plan
from cell_scene.cell.build.planner_settings import planners_of
from cell_scene.cell.build.plc_sources import plc_source_of
from cell_scene.cell.build.surroundings import with_surroundings_apart
from cell_scene.cell.build.topics import topics_of
from cell_scene.cell.build.unknown_obstacles import SPARE_SHAPES, spare_objects, spare_registration
from cell_scene.cell.build.unread import judge_unread
from cell_scene.cell.files.cell_file import CellFile, Defaults
from cell_scene.cell.files.packml_sources import check_sources
from cell_scene.geometry.kinematics import JointKind, Kinematics
from cell_scene.geometry.poses import frozen
from cell_scene.model.cell import Cell, SceneObject
from cell_scene.model.findings import Findings
from cell_scene.registry import (
    FixedGeometry,
    SceneArticulationRef,
    SceneCollisionRole,
    SceneDynamics,
    SceneEntityRegistration,
    SceneLinkRef,
    SceneRegistry,
    Unobserved,
)


def assemble(
    path: Path, file: CellFile, placements: Placements, package_paths: Sequence[Path], findings: Findings
) -> Cell:
    """Runs every check that is left. The cell is sound only if nothing was refused, and has no digest yet."""
    placed = placements.placed
    kinematics = Kinematics(joint for each in placed.values() for joint in each.tree())
    initial = {each.id_of(joint): position for each in placed.values() for joint, position in each.initial.items()}
    positions = frozen(kinematics.with_followers(np.array([initial.get(name, 0.0) for name in kinematics.column])))
    frames = FrameTable(file, placements, findings)
    shapes = {each.id_of(link): body for each in placed.values() for link, body in each.module.shapes.items()}
    registrations = list(_registrations(placed, kinematics))
    objects: Mapping[str, SceneObject] = {}
    resting = frozenset[frozenset[str]]()
    mode = None
    before = findings.refusal_count
    defaults = _object_defaults(file.defaults)
    if file.scene_binding is not None:
        links = {name: [each.id_of(each.fragment.root), *map(each.id_of, each.links)] for name, each in placed.items()}
        tool_shapes = partial(docked_shapes, links, kinematics, shapes)
        bound = bind_scene(
            file.scene_binding,
            registrations,
            findings,
            package_paths=package_paths,
            defaults=defaults,
            frames=frames.initial_poses(kinematics, positions),
            tool_shapes=tool_shapes,
        )
        registrations = list(bound.registrations)
        objects = bound.objects
        resting = frozenset(bound.resting)
        mode = bound.mode
        shapes |= bound.shapes
    spares = spare_objects(file, registrations, defaults, findings)
    registrations += map(spare_registration, spares.values())
    objects = {**objects, **spares}
    shapes |= dict.fromkeys(spares, SPARE_SHAPES)
    registry = SceneRegistry(registrations, collision_world_mode=mode, world_frame=file.world_frame)
    has_all_modules = len(placed) == len(placements.modules) and not placements.lost_some
    binding_is_damaged = file.lost("scene_binding") or (file.scene_binding is not None and file.scene_binding.damaged)
    has_all_entities = has_all_modules and findings.refusal_count == before and not binding_is_damaged
    names = EntityNames(registry, objects, placements, findings, is_whole=has_all_entities)
    instances = {
        name: instance_of(each, placements, names, file.defaults.max_age_s, findings) for name, each in placed.items()
    }
    if file.scene_binding is not None and has_all_modules:
        objects = with_references(objects, file.scene_binding, instances, findings)
    allowed, overlap_only = allowed_contacts_of(file, placements, kinematics, shapes, names, findings)
    joint_names, by_topic = joint_names_of(instances.values(), file.topics.joint_states, placements, findings)
    cell = Cell(
        path=path,
        name=file.id or path.stem,
        digest="",
        registry=registry,
        kinematics=kinematics,
        instances=MappingProxyType(instances),
        objects=MappingProxyType(dict(objects)),
        shapes=MappingProxyType(shapes),
        initial_positions=positions,
        frames=frames.named,
        visual_sources=tuple(source for each in placed.values() if (source := each.visual_source)),
        joint_names=joint_names,
        joint_names_by_topic=by_topic,
        planners=planners_of(file, placements, findings),
        allowed_contacts=allowed,
        overlap_only_contacts=overlap_only,
        resting_contacts=resting | gripping_contacts_of(file, instances, kinematics, shapes, findings),
        world_frame=file.world_frame,
        margin_m=file.margin_mm / 1000,
        pair_margins_m=pair_margins_of(file, placed, shapes, allowed, names, findings),
        topics=topics_of(file, instances.values(), objects.values(), findings),
        triggered_cameras=frozenset(file.triggered_cameras),
        own_clocks=frozenset(file.own_clocks),
        foreign_frames=frozenset(file.foreign_frames),
        unknown_obstacle_ids=tuple(spares),
        ignored_detections=frozenset(file.ignored_detections),
        packml_sources=tuple(plc_source_of(source) for source in file.packml_sources if not source.damaged),
    )
    cell = with_dock_contacts(cell)
    if has_all_modules:
        check_sources(file.packml_sources, instances, findings)
        cell = with_interlock(cell, file.gates, file.zones, file.plc_outputs, package_paths, findings)
    if placements.is_whole:
        check_layout(cell, placed, findings)
    cell = replace(cell, plan=read_plan(file, cell, placements, frames, findings))
    judge_unread(file, cell, placements, findings)
    return with_surroundings_apart(cell, placed, findings)


def _registrations(placed: Mapping[str, Placement], kinematics: Kinematics) -> Iterator[SceneEntityRegistration]:
    """Each instance is an articulation. A link that some joint can move is a dynamic collision entity."""
    moving = set()
    for joint in kinematics.joints:
        if joint.kind is not JointKind.FIXED or joint.parent in moving:
            moving.add(joint.child)
    source = Unobserved()
    for name, placement in placed.items():
        parent = SceneArticulationRef(name)
        dynamics = _dynamics(not moving.isdisjoint(map(placement.id_of, placement.links)))
        yield SceneEntityRegistration(parent, source, dynamics=dynamics, semantic_type=placement.module.kind)
        for local in placement.links:
            link = placement.id_of(local)
            body = placement.module.shapes.get(local)
            role = SceneCollisionRole.DYNAMIC if link in moving else SceneCollisionRole.STATIC
            yield SceneEntityRegistration(
                SceneLinkRef(link),
                source,
                parent=parent,
                native_name=local,
                dynamics=_dynamics(link in moving),
                geometry_provider=FixedGeometry(body) if body else None,
                collision_role=role if body else SceneCollisionRole.NONE,
            )


def _dynamics(moves: bool) -> SceneDynamics:
    return SceneDynamics.KINEMATIC if moves else SceneDynamics.STATIC


def _object_defaults(defaults: Defaults) -> ObjectDefaults:
    speed = defaults.max_speed_mm_s
    rotation = defaults.rotation_threshold_deg
    limits = SceneObject(
        "",
        max_age_s=defaults.max_age_s,
        min_confidence=defaults.min_confidence,
        max_speed_m_s=None if speed is None else speed / 1000,
        translation_threshold_m=defaults.translation_threshold_mm / 1000,
        rotation_threshold_rad=SceneObject.rotation_threshold_rad if rotation is None else radians(rotation),
    )
    pose_error_m = None if defaults.pose_error_mm is None else defaults.pose_error_mm / 1000
    return ObjectDefaults(limits, pose_error_m, radians(defaults.pose_error_deg))
