"""Which object a capability closes on: the one between its jaws, or against its face."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import compress

import numpy as np

from cell_scene.cell.build.contacts import hand_links
from cell_scene.geometry.poses import Floats, invert, transform_points
from cell_scene.geometry.shapes import outline_of, radius_of
from cell_scene.model.cell import Capability, Cell, Instance
from cell_scene.scene.objects.tracker import ObjectTracker
from cell_scene.scene.parts.attachments import Attachments

REACH_M = 0.005
"""An object this near to the grip, beyond its own padding, is at hand."""

UNMOVED_M = 5e-4
"""A hand that shifts its part by less than this stands still, but for its encoders' noise."""

_FAR_M = 0.05
"""Beyond this, the gap to an object is that to the sphere around it."""

_STROKE_SAMPLES = 5


def links_moved_by(cell: Cell, instance: Instance, capability: Capability) -> list[str]:
    """The links with geometry that the capability moves; those of its hand if it moves none, as with suction."""
    kinematics = cell.kinematics
    driven = [(joint.mimic.leader if joint.mimic else joint.name) in capability.targets for joint in kinematics.movable]
    solid = [link for link in instance.links if link in cell.shapes]
    moved = [link for link in solid if kinematics.moved_by[kinematics.link_row[link], driven].any()]
    return moved or [link for link in hand_links(kinematics, instance, capability) if link in cell.shapes]


def grips_of_the_same_hand(instance: Instance, capability: Capability) -> set[str]:
    """The module's attaching capabilities that work the same jaws or cup. A dual gripper has two hands."""
    grips = [grip for grip in instance.capabilities.values() if grip.attaches]
    by_joint = {grip.name for grip in grips if grip.targets.keys() & capability.targets.keys()}
    by_link = {grip.name for grip in grips if grip.attach_link == capability.attach_link}
    by_object = {grip.name for grip in grips if set(grip.attaches) & set(capability.releases)}
    return by_joint or by_link or by_object or {grip.name for grip in grips}


class Grip:
    """The box, in the attach link's frame, around all that a capability's links can reach."""

    def __init__(self, cell: Cell, instance: Instance, capability: Capability) -> None:
        kinematics = cell.kinematics
        self._cell = cell
        self.link = capability.attach_link or instance.root_link
        self.moved_links = links_moved_by(cell, instance, capability)
        stroke = np.tile(cell.initial_positions, (_STROKE_SAMPLES, 1))
        for column in (kinematics.column[joint] for joint in capability.targets):
            stroke[:, column] = np.linspace(kinematics.travel[column, 0], kinematics.travel[column, 1], _STROKE_SAMPLES)
        world_from_link = kinematics.forward(stroke)
        grip_from_world = invert(world_from_link[:, kinematics.link_row[self.link]])
        points = [
            transform_points(
                grip_from_world @ world_from_link[:, kinematics.link_row[link]], outline_of(cell.shapes[link])
            )
            for link in self.moved_links
        ]
        corners = np.concatenate([each.reshape(-1, 3) for each in points]) if points else np.zeros((1, 3))
        self._low = corners.min(axis=0)
        self._high = corners.max(axis=0)

    def gaps_m(self, world_from_link: Floats, names: Sequence[str], world_from_objects: Floats) -> Floats:
        """The gap between the grip's box and each object's box; negative where they overlap."""
        link_from_objects = invert(world_from_link) @ world_from_objects
        outlines, radius_m = _outlines(self._cell)
        radii_m = np.array([radius_m[name] for name in names])
        centres = link_from_objects[:, :3, 3]
        gaps_m: Floats = np.maximum(self._low - centres, centres - self._high).max(axis=1) - radii_m
        for i in np.flatnonzero(gaps_m < _FAR_M).tolist():
            points = transform_points(link_from_objects[i], outlines[names[i]])
            gaps_m[i] = np.maximum(self._low - points.max(axis=0), points.min(axis=0) - self._high).max()
        return gaps_m


@lru_cache(maxsize=32)
def _outlines(cell: Cell) -> tuple[dict[str, Floats], dict[str, float]]:
    """Points around each object, and its radius."""
    points = {name: outline_of(cell.shapes[name]) if name in cell.shapes else np.zeros((1, 3)) for name in cell.objects}
    return points, {name: radius_of(cell.shapes.get(name, ())) for name in cell.objects}


@lru_cache(maxsize=256)
def grip_of(cell: Cell, instance: str, capability: str) -> Grip:
    return Grip(cell, cell.instances[instance], cell.instances[instance].capabilities[capability])


class Reach:
    """Measures from grips to objects, as both stand now."""

    def __init__(self, cell: Cell, objects: ObjectTracker, attachments: Attachments) -> None:
        self._cell = cell
        self._objects = objects
        self._attachments = attachments

    def grip(self, instance: Instance, capability: Capability) -> Grip:
        return grip_of(self._cell, instance.name, capability.name)

    def gaps_m(self, grip: Grip, names: Sequence[str], now_ns: int) -> dict[str, float]:
        """From the grip to each of these objects whose place is known; to none if the grip's own place is not."""
        world_from_link, exact = self._attachments.link_pose(grip.link)
        if not exact:
            return {}
        poses, is_known = self._attachments.object_poses(names, now_ns)
        known = list(compress(names, is_known.tolist()))
        return dict(zip(known, grip.gaps_m(world_from_link, known, poses[is_known]).tolist(), strict=True))

    def at_hand(self, grip: Grip, names: Sequence[str], now_ns: int) -> list[str]:
        """Those inside the grip or, if there are none, those within reach of it."""
        gaps = self.gaps_m(grip, names, now_ns)
        found = [name for name, gap_m in gaps.items() if gap_m < 0]
        if not found:
            paddings_m = self.paddings_m(list(gaps)).tolist()
            found = [name for name, spare_m in zip(gaps, paddings_m, strict=True) if gaps[name] <= REACH_M + spare_m]
        return list(dict.fromkeys(shape for name in found for shape in self.shapes_of(name)))

    def shapes_of(self, name: str) -> list[str]:
        """The objects that stand for this part. Unless its making was seen to finish, that is two at one place."""
        other = self._cell.other_shape.get(name)
        if other is None or self._objects.freshness.absent[self._objects.index[other]]:
            return [name]
        apart_m = self._attachments.likeliest_pose(name)[:3, 3] - self._attachments.likeliest_pose(other)[:3, 3]
        return [name, other] if np.abs(apart_m).max() <= REACH_M else [name]

    def paddings_m(self, names: Sequence[str]) -> Floats:
        """Of a part at rest only its error counts, whatever speed it could start off with."""
        settled = self._objects.settled
        rows = [self._objects.index[name] for name in names]
        return np.where(settled.moving, settled.padding_m, settled.error_m)[rows]
