"""Where the modules stand: over the base, and outside each other's service clearance."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from cell_scene.cell.build.placed import BASE, Placement
from cell_scene.geometry.poses import Floats, invert, pose_from_xyz_rpy, transform_points
from cell_scene.geometry.shapes import Box, Cylinder, Shape, Sphere
from cell_scene.model.cell import Cell
from cell_scene.model.findings import Findings

_OVERHANG_M = 1e-6
_INTRUSION_M = 1e-4


def check_layout(cell: Cell, placed: Mapping[str, Placement], findings: Findings) -> None:
    """In the initial state."""
    world_from = dict(zip(cell.kinematics.link_ids, cell.initial_poses, strict=True))
    bounds = {link: _bounds(cell.shapes[link], pose) for link, pose in world_from.items() if link in cell.shapes}
    if BASE in placed:
        _check_overhang(cell, placed, bounds, findings)
    guarded = [
        each for each in placed.values() if each.module.manifest.mechanical.mount.keepout_mm and each.name != BASE
    ]
    if guarded:
        _check_keepouts(cell, guarded, placed, world_from, bounds, findings)


def _bounds(shapes: Sequence[Shape], frame_from_body: Floats) -> Floats:
    """The exact lowest and highest corner (2, 3), round shapes included."""
    points = []
    for shape in shapes:
        if isinstance(shape, Sphere | Cylinder):
            pose = frame_from_body @ shape.body_from_shape
            reach = np.full(3, shape.radius_m)
            if isinstance(shape, Cylinder):
                reach = shape.radius_m * np.hypot(pose[:3, 0], pose[:3, 1]) + shape.length_m / 2 * np.abs(pose[:3, 2])
            points.append(np.array([pose[:3, 3] - reach, pose[:3, 3] + reach]))
        else:
            points.append(transform_points(frame_from_body, shape.outline))
    return _around(points)


def _around(points: Sequence[Floats]) -> Floats:
    stacked = np.concatenate(points)
    return np.array([stacked.min(axis=0), stacked.max(axis=0)])


def _check_overhang(
    cell: Cell, placed: Mapping[str, Placement], bounds: Mapping[str, Floats], findings: Findings
) -> None:
    by_instance = {
        name: _around(found)
        for name, instance in cell.instances.items()
        if (found := [bounds[link] for link in instance.links if link in bounds])
    }
    base = by_instance.pop(BASE, None)
    for name, (low, high) in by_instance.items():
        if base is None or cell.instances[name].kind == "robot":
            continue
        beyond_m = zip(("-X", "-Y", "+X", "+Y"), (*(base[0] - low)[:2], *(high - base[1])[:2]), strict=True)
        if sides := [f"{each * 1000:.4g} mm in {side}" for side, each in beyond_m if each > _OVERHANG_M]:
            cause = f"{name!r} overhangs the base by {' and '.join(sides)}."
            remedy = "Move it, or change the `joint_state` of what carries it."
            findings.add("OCM_WORKSPACE_OVERHANG", placed[name].entry.place("mount"), cause, remedy)


def _check_keepouts(
    cell: Cell,
    guarded: Sequence[Placement],
    placed: Mapping[str, Placement],
    world_from: Mapping[str, Floats],
    bounds: Mapping[str, Floats],
    findings: Findings,
) -> None:
    """A robot's moving links pass by and do not stand there; nor does a module's host or what it carries intrude."""
    from cell_scene.geometry.overlap import reaches_into

    links = list(bounds)
    lows, highs = np.reshape([bounds[link] for link in links], (-1, 2, 3)).swapaxes(0, 1)
    for placement in (each for each in guarded if each.module.shapes):
        root = cell.instances[placement.name].root_link
        zone = _zone(cell, placement, world_from)
        low, high = _bounds([zone], world_from[root])
        for link in (links[row] for row in np.flatnonzero(((lows < high) & (highs > low)).all(axis=1))):
            other = placed[cell.instance_of_link[link].name]
            if other is placement or other.host == placement.name or placement.host == other.name:
                continue
            if _robot_joints_above(cell, link) != _robot_joints_above(cell, root):
                continue
            link_from_zone = invert(world_from[link]) @ world_from[root] @ zone.body_from_shape
            space = replace(zone, body_from_shape=link_from_zone)
            if any(reaches_into(space, shape) for shape in cell.shapes[link]):
                keepout_mm = placement.module.manifest.mechanical.mount.keepout_mm
                cause = (
                    f"{other.name!r} stands within the {keepout_mm:g} mm that {placement.name!r} needs free around it."
                )
                findings.add("SCENE_KEEPOUT_VIOLATED", placement.entry.place("mount"), cause, "Move them apart.")
                break


def _zone(cell: Cell, placement: Placement, world_from: Mapping[str, Floats]) -> Box:
    """In the root link: the footprint and the geometry, widened by the keepout, from the mounting plane up."""
    mount = placement.module.manifest.mechanical.mount
    instance = cell.instances[placement.name]
    root_from_world = invert(world_from[instance.root_link])
    half_m = np.array([*mount.footprint_mm, 0.0]) / 2000
    solid = [link for link in instance.links if link in cell.shapes]
    low, high = _around(
        [
            np.array([-half_m, half_m]),
            *(_bounds(cell.shapes[each], root_from_world @ world_from[each]) for each in solid),
        ]
    )
    low[2] = 0.0
    x, y, z = np.maximum(high - low + np.array([2, 2, 0]) * mount.keepout_mm / 1000 - 2 * _INTRUSION_M, _INTRUSION_M)
    return Box((x, y, z), body_from_shape=pose_from_xyz_rpy((low + high) / 2))


def _robot_joints_above(cell: Cell, link: str) -> list[str]:
    kinematics = cell.kinematics
    above = (kinematics.movable[column] for column in np.flatnonzero(kinematics.moved_by[kinematics.link_row[link]]))
    return [joint.name for joint in above if cell.instance_of_link[joint.child].kind == "robot"]
