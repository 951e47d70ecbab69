"""Follows the signals that say which slots of a tray are filled. A slot that no signal tells of counts as filled."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from cell_scene.model.cell import Cell
from cell_scene.model.parts import FilledBit
from cell_scene.scene.joints.ranges import JointRanges
from cell_scene.scene.objects.freshness import NEVER_AGES
from cell_scene.scene.objects.tracker import ObjectTracker
from cell_scene.scene.parts.attachments import Attachments
from cell_scene.scene.parts.holds import Holds
from cell_scene.scene.parts.supports import Supports
from cell_scene.scene.snapshot import Reason


class Slots:
    """Only a change of a signal counts: it lags behind a robot that has just taken a part, or put one down."""

    def __init__(
        self,
        cell: Cell,
        joints: JointRanges,
        objects: ObjectTracker,
        attachments: Attachments,
        holds: Holds,
        supports: Supports,
    ) -> None:
        self._cell = cell
        self._joints = joints
        self._objects = objects
        self._attachments = attachments
        self._holds = holds
        self._supports = supports
        self._bits: defaultdict[tuple[str, str], dict[str, FilledBit]] = defaultdict(dict)
        for name, spec in cell.objects.items():
            if spec.slot is not None and (bit := spec.slot.filled) is not None:
                self._bits[bit.instance, bit.signal][name] = bit
        self._words: dict[tuple[str, str], int | None] = dict.fromkeys(self._bits)
        self._emptied: set[str] = set()
        self._unexplained: set[str] = set()

    def follow(self, now_ns: int) -> None:
        for (instance, signal), bits in self._bits.items():
            before = self._words[instance, signal]
            word = self._words[instance, signal] = self._word(instance, signal)
            if word == before:
                continue
            for name, bit in bits.items():
                is_filled = None if word is None else bool(word >> bit.bit & 1)
                if is_filled is False and (before is None or before >> bit.bit & 1):
                    self._empty(name, now_ns)
                elif is_filled is not False and name in self._emptied:
                    self._emptied.remove(name)
                    self._unexplained.add(name)
        for name in sorted(self._unexplained):
            if self._occupants(name, now_ns) or self._refill(name):
                self._unexplained.remove(name)

    def reasons(self) -> Iterator[Reason]:
        for name in self._unexplained:
            text = f"The slot of {name} may be filled again, while that part is still elsewhere in the cell."
            yield Reason("SCENE_SLOT_UNEXPLAINED", name, f"{text} If it has left the cell, set it absent.")

    def _word(self, instance: str, signal: str) -> int | None:
        """None if it is not reported, or is no whole number."""
        value = self._joints.signal(instance, signal)
        if value is None or isinstance(value, str) or not float(value).is_integer():
            return None
        return int(value)

    def _empty(self, name: str, now_ns: int) -> None:
        self._emptied.add(name)
        self._unexplained.discard(name)
        for occupant in self._occupants(name, now_ns):
            if not self._attachments.holders_of(occupant) and not self._holds.is_held(occupant):
                self._objects.set_absent(self._objects.index[occupant], True)

    def _refill(self, name: str) -> bool:
        """A slot's own part comes back as a blank, if neither that nor what was made of it is in the cell."""
        objects = self._objects
        spec = self._cell.objects[name]
        family = [name, spec.successor.entity_id] if spec.successor else [name]
        if spec.pose is None or not objects.freshness.absent[[objects.index[each] for each in family]].all():
            return False
        objects.place(objects.index[name], spec.pose, NEVER_AGES)
        objects.set_slip(objects.index[name], 0.0)
        return True

    def _occupants(self, name: str, now_ns: int) -> list[str]:
        """The parts whose middle is at the slot, held ones too."""
        objects = self._objects
        slot_xyz = self._supports.home_of(name)[:3, 3]
        places = objects.poses[:, :3, 3].copy()
        for held in self._attachments.by_object:
            places[objects.index[held]] = self._attachments.object_pose(held, now_ns)[0][:3, 3]
        is_near = np.linalg.norm(places - slot_xyz, axis=1) < objects.half_width_m[objects.index[name]]
        rows = np.flatnonzero(is_near & objects.freshness.located & ~objects.freshness.absent).tolist()
        own = self._cell.objects[name].groups
        return [objects.specs[row].entity_id for row in rows if not set(own).isdisjoint(objects.specs[row].groups)]
