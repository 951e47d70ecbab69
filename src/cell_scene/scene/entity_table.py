"""Lays links, objects and whatever hangs on them into a snapshot's rows."""

from collections.abc import Mapping

import numpy as np

from cell_scene.geometry.poses import IDENTITY, Floats, Mask
from cell_scene.model.cell import Cell
from cell_scene.registry.relative import placed_on_parents
from cell_scene.scene.objects.tracker import ObjectTracker
from cell_scene.scene.snapshot import Attachment, Presence, joint_state


class EntityTable:
    """The arrays are working copies. ``changed`` gathers rows until the owner clears it."""

    def __init__(self, cell: Cell) -> None:
        self._cell = cell
        count = len(cell.entity_ids)
        link_count = len(cell.kinematics.link_ids)
        self._links = slice(link_count)
        self._objects = slice(link_count, link_count + len(cell.objects))
        self.poses = np.tile(IDENTITY, (count, 1, 1))
        self.presence = np.full(count, Presence.UNSEEN, dtype=np.uint8)
        self.confidence, self.padding_m, self.error_m = np.zeros((3, count))
        self.presence[self._links] = Presence.KNOWN
        self.confidence[self._links] = 1.0
        self.changed = np.ones(count, dtype=bool)
        self._left_out: frozenset[str] = frozenset()
        self._joint_state = np.full((5, len(cell.kinematics.movable)), np.nan)

        # An instance stands where its root link does, and an affordance at an offset from its owner.
        anchors = {name: (instance.root_link, IDENTITY, False) for name, instance in cell.instances.items()}
        for entry in cell.registry.entity_metadata:
            if entry.parent is not None and entry.relative_pose is not None:
                owner = anchors.get(entry.parent.entity_id, (entry.parent.entity_id,))[0]
                offset = np.reshape(entry.relative_pose, (4, 4))
                anchors[entry.ref.entity_id] = owner, offset, entry.relative_frame == "world_axes"
        anchors = {name: anchor for name, anchor in anchors.items() if name in cell.entity_row}
        self._followers = np.array([cell.entity_row[name] for name in anchors], dtype=np.intp)
        self._owners = np.array([cell.entity_row[owner] for owner, _, _ in anchors.values()], dtype=np.intp)
        self._offsets = np.reshape([offset for _, offset, _ in anchors.values()], (-1, 4, 4))
        self._in_world_axes = np.flatnonzero([world_axes for _, _, world_axes in anchors.values()])

    def set_links(self, ranges: Floats, positions: Floats, stray: Floats, seen_stray: Floats) -> None:
        kinematics = self._cell.kinematics
        before = self._joint_state
        self._joint_state = np.concatenate([joint_state(ranges, positions, stray), seen_stray[None]])
        self.poses[self._links] = kinematics.forward(positions)
        self.changed[self._links] |= kinematics.links_below(np.logical_or.reduce(before != self._joint_state))

    def set_objects(self, objects: ObjectTracker, changed: Mask) -> None:
        rows = self._objects
        self.changed[rows] |= changed | (self.confidence[rows] != objects.confidence)
        self.poses[rows] = objects.poses
        self.presence[rows] = objects.presence
        self.confidence[rows] = objects.confidence
        self.padding_m[rows] = objects.settled.padding_m
        self.error_m[rows] = objects.settled.error_m

    def leave_out(self, absent: frozenset[str], objects: ObjectTracker) -> bool:
        """These links and objects are in no world, whatever else is known of them. Returns whether that is news."""
        differing = [self._cell.entity_row[name] for name in absent ^ self._left_out]
        self._left_out = absent
        if differing:
            self.changed[differing] = True
            self.presence[self._links] = Presence.KNOWN
            self.presence[self._objects] = objects.presence
        if absent:
            self.presence[[self._cell.entity_row[name] for name in absent]] = Presence.ABSENT
        return bool(differing)

    def carry_along(self, riders: Mapping[str, Attachment]) -> None:
        """Riders follow their links, then instances and affordances their owners."""
        for name, attachment in riders.items():
            row = self._cell.entity_row[name]
            link_row = self._cell.entity_row[attachment.link]
            self.poses[row] = self.poses[link_row] @ attachment.link_from_object
            self.changed[row] |= self.changed[link_row]
        if not self._followers.size:
            return
        world_from_owner = self.poses.take(self._owners, axis=0)
        self.poses[self._followers] = placed_on_parents(world_from_owner, self._offsets, self._in_world_axes)
        for column in (self.presence, self.confidence, self.changed):
            column[self._followers] = column[self._owners]
