"""Decides whether anything has changed, counts versions and revisions, and seals the snapshot."""

from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cell_scene.model.cell import Cell
from cell_scene.scene.entity_table import EntityTable
from cell_scene.scene.joints.module import ModuleTracker
from cell_scene.scene.joints.ranges import JointRanges
from cell_scene.scene.objects.tracker import ObjectTracker
from cell_scene.scene.parts.carriers import Carriers
from cell_scene.scene.snapshot import CellSnapshot, ModuleState, Reason


class Publisher:
    def __init__(self, cell: Cell, joints: JointRanges, objects: ObjectTracker, carriers: Carriers) -> None:
        self._cell = cell
        self._joints = joints
        self._objects = objects
        self._carriers = carriers
        self._moving: frozenset[str] = frozenset()
        self._moving_rows = objects.settled.moving
        self._table = EntityTable(cell)
        self._modules: MappingProxyType[str, ModuleState] = MappingProxyType({})
        self._notices: dict[str, tuple[Reason, ...]] = {}
        self._stale_robots: frozenset[str] = frozenset()
        self._said: tuple[list[Reason], list[Reason]] = [], []
        self._sorted: tuple[tuple[Reason, ...], tuple[Reason, ...]] = (), ()
        self._joint_arrays = self._sealed_joints()
        self.last: CellSnapshot | None = None

    def publish(self, epoch: int, now_ns: int, reported: Mapping[Reason, bool], *, stroke_began: bool) -> CellSnapshot:
        """``reported`` has what the sources say, each with whether it ends trust."""
        last = self.last if self.last is not None and self.last.epoch == epoch else None
        reshaped = self._settle(now_ns) or stroke_began
        carriers = self._carriers
        attachments = carriers.attachments.by_object
        engaged = carriers.gripping.holds.pairs
        supports = carriers.supports.by_object
        riders = carriers.supports.riders
        reasons = [*self._objects.reasons, *carriers.reasons()]
        notices = [notice for each in self._notices.values() for notice in each]
        for reason, ends_trust in reported.items():
            (reasons if ends_trust else notices).append(reason)
        if (reasons, notices) != self._said:
            self._said = (reasons, notices)
            self._sorted = (tuple(sorted(reasons)), tuple(sorted(notices)))
        words = *self._sorted, self._modules, self._stale_robots

        table = self._table
        reshaped |= table.leave_out(carriers.tools.absent, self._objects)
        if last is None:
            table.changed[:] = True
        else:
            for now, before in ((riders, last.riders), (supports, last.supports)):
                if now is not before and (handed_over := {name for name, _ in now.items() ^ before.items()}):
                    table.changed[[self._cell.entity_row[name] for name in handed_over]] = reshaped = True
            reshaped = reshaped or engaged != last.engaged
            same_words = words == (last.reasons, last.notices, last.modules, last.stale_robots)
            if same_words and not reshaped and not table.changed.any():
                return last
        table.carry_along(riders)
        for name in attachments:
            carriers.trails.note(name, table.poses[self._cell.entity_row[name], :3, 3], now_ns)
        entity_ids = self._cell.entity_ids
        self.last = CellSnapshot(
            cell=self._cell,
            epoch=epoch,
            version=0 if last is None else last.version + 1,
            revision=0 if last is None else last.revision + reshaped,
            stamp_ns=now_ns,
            poses=_sealed(table.poses),
            confidence=_sealed(table.confidence),
            presence=_sealed(table.presence),
            padding_m=_sealed(table.padding_m),
            error_m=_sealed(table.error_m),
            moving=self._moving,
            joint_ranges=self._joint_arrays[0],
            joint_positions=self._joint_arrays[1],
            joint_stray=self._joint_arrays[2],
            seen_joint_stray=self._joint_arrays[3],
            stale_robots=self._stale_robots,
            attachments=MappingProxyType(dict(attachments)),
            supports=supports,
            riders=riders,
            engaged=engaged,
            modules=self._modules,
            reasons=words[0],
            notices=words[1],
            changed=tuple([entity_ids[row] for row in table.changed.nonzero()[0].tolist()]),
        )
        table.changed[:] = False
        return self.last

    def _settle(self, now_ns: int) -> bool:
        """Brings the table up to date, and returns whether an obstacle changed."""
        changes = self._joints.settle()
        self._describe(changes.modules)
        if changes.joints or self.last is None:
            self._joint_arrays = self._sealed_joints()
            self._table.set_links(*self._joint_arrays)
        if (objects := self._objects.settle(now_ns)) is None:
            return changes.obstacles
        changed, reshaped = objects
        self._table.set_objects(self._objects, changed)
        if self._objects.settled.moving is not self._moving_rows:
            self._moving_rows = self._objects.settled.moving
            self._moving = frozenset(self._objects.specs[row].entity_id for row in np.flatnonzero(self._moving_rows))
        return changes.obstacles or bool(reshaped.any())

    def _sealed_joints(self) -> list[NDArray[np.float64]]:
        joints = self._joints
        return [_sealed(each) for each in (joints.ranges, joints.positions, joints.stray, joints.seen_stray)]

    def _describe(self, trackers: Iterable[ModuleTracker]) -> None:
        news = {}
        for tracker in trackers:
            name = tracker.instance.name
            running = tracker.machine.running
            is_stale = self._joints.is_stale_robot(tracker)
            basis = "it has no fresh joint states" if is_stale else tracker.basis
            state = ModuleState(int(tracker.machine.state or 0), running.name if running else "", basis)
            if state != self._modules.get(name):
                news[name] = state
            if (name in self._stale_robots) != is_stale:
                self._stale_robots ^= {name}
            notices = [Reason(code, joint, f"{text}.") for joint, (code, text) in self._joints.doubts[name].items()]
            if tracker.fault:
                notices.append(Reason(tracker.fault, name, f"{name}: {tracker.basis}."))
            if notices:
                self._notices[name] = tuple(notices)
            else:
                self._notices.pop(name, None)
        if news:
            self._modules = MappingProxyType(self._modules | news)


def _sealed(array: NDArray[Any]) -> NDArray[Any]:
    """A copy on immutable memory, so that not even `setflags` makes it writable."""
    return np.ndarray(array.shape, array.dtype, array.tobytes())
