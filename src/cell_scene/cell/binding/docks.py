"""A tool that a robot can put down. While it is in its dock, one object stands for the whole module."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from cell_scene.geometry.convex.hulls import Hull
from cell_scene.geometry.kinematics import Kinematics
from cell_scene.geometry.poses import Floats, Mask, invert, transform_points
from cell_scene.geometry.shapes import Shape, outline_of
from cell_scene.model.cell import Cell

_POSTURES = 33


def docked_shapes(
    links_of: Mapping[str, Sequence[str]], kinematics: Kinematics, shapes: Mapping[str, tuple[Shape, ...]], tool: str
) -> tuple[Shape, ...]:
    """A module's geometry in the frame of its root, which is its first link. Each finger is covered over its travel.

    It is empty unless ``tool`` is an instance on a moving link.
    """
    links = list(dict.fromkeys(links_of.get(tool, ())))
    if not links or not kinematics.moved_by[root := kinematics.link_row[links[0]]].any():
        return ()
    found: list[Shape] = []
    for link in (link for link in links if link in shapes):
        row = kinematics.link_row[link]
        is_inner = kinematics.moved_by[row] & ~kinematics.moved_by[root]
        poses = kinematics.forward(_postures(kinematics, is_inner))
        root_from_link = invert(poses[:, root]) @ poses[:, row]
        if is_inner.any():
            corners = transform_points(root_from_link, Hull.of(outline_of(shapes[link])).vertices)
            found.append(Hull.of(corners.reshape(-1, 3)).as_shape(label=link))
        else:
            found += [replace(each, body_from_shape=root_from_link[0] @ each.body_from_shape) for each in shapes[link]]
    return tuple(found)


def with_dock_contacts(cell: Cell) -> Cell:
    """A tool's own links may touch its dock, as the object that stands for it may."""
    tools = [spec for spec in cell.objects.values() if spec.tool in cell.instances]
    pairs = {
        frozenset((link, support))
        for spec in tools
        for link in cell.instances[str(spec.tool)].links
        for support in spec.rests_on
        if link in cell.shapes
    }
    return replace(cell, resting_contacts=cell.resting_contacts | pairs) if pairs else cell


def _postures(kinematics: Kinematics, is_inner: Mask) -> Floats:
    """Every combination of the leaders of these joints, in as many steps as a bounded number allows."""
    movable = [joint for joint, is_taken in zip(kinematics.movable, is_inner, strict=True) if is_taken]
    leaders = sorted({kinematics.column[joint.mimic.leader if joint.mimic else joint.name] for joint in movable})
    steps = max(round(_POSTURES ** (2 / max(len(leaders), 2))), 3)
    axes = [np.linspace(kinematics.travel[column, 0], kinematics.travel[column, 1], steps) for column in leaders]
    grid = np.reshape(np.meshgrid(*axes), (len(leaders), -1)).T if leaders else np.zeros((1, 0))
    postures = np.zeros((len(grid), len(kinematics.movable)))
    postures[:, leaders] = grid
    return postures
