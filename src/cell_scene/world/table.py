"""The bodies of a world as rows of a table. From one snapshot to the next, only rows that can differ are worked out."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cell_scene.geometry.poses import Floats, Indices, Mask
from cell_scene.scene.snapshot import CellSnapshot, joint_state
from cell_scene.world.placement import Form, PlacedBody, Placer

_MOST_REMEMBERED = 8192


class BodyTable(NamedTuple):
    """All of a world but the poses that it takes from the snapshot as they are. Rows follow ``cell.entity_ids``.

    joints: The snapshot's ranges, positions and strays, a column for each joint.
    geometry_names: The digest of a body's shapes, and its carrier. Empty where there is no body.
    own_poses: (E, 4, 4) the poses that are not the snapshot's, in the rows ``own_pose_rows``.
    """

    snapshot: CellSnapshot
    joints: Floats
    forms: list[Form | None]
    geometry_names: NDArray[np.object_]
    has_body: Mask
    padding_m: Floats
    own_poses: Floats
    own_pose_rows: Indices
    exempt: frozenset[frozenset[str]]


class LinkMemory:
    """A cell repeats its cycle, so a link mostly returns to joint ranges for which its body is known."""

    def __init__(self, placer: Placer) -> None:
        self._placer = placer
        cell = placer.cell
        solid = (link for link in cell.kinematics.link_ids if link in cell.shapes)
        self._columns = {cell.entity_row[link]: placer.columns_read_for(link) for link in solid}
        self._bodies: dict[tuple[int, int, float, bytes], PlacedBody | None] = {}

    def place(self, row: int, snapshot: CellSnapshot, joints: Floats) -> PlacedBody | None:
        """What ``Placer.place`` gives, for any row."""
        if (columns := self._columns.get(row)) is None:
            return self._placer.place(row, snapshot)
        inputs = row, snapshot.presence.item(row), snapshot.padding_m.item(row), joints.take(columns, axis=1).tobytes()
        if (body := self._bodies.get(inputs)) is None:
            if len(self._bodies) >= _MOST_REMEMBERED:
                self._bodies.clear()
            body = self._bodies[inputs] = self._placer.place(row, snapshot)
        return body


class BodyTables:
    """Makes each table from the last. Tables are immutable, so callers may take snapshots in any order."""

    def __init__(self, placer: Placer) -> None:
        self.placer = placer
        cell = placer.cell
        self.entity_ids = np.array(cell.entity_ids, dtype=object)
        self._is_solid = np.array([name in cell.shapes for name in cell.entity_ids], dtype=bool)
        self._columns_under_base = [cell.kinematics.column[joint.name] for joint in placer.chains[None].movable]
        self._memory = LinkMemory(placer)
        self._last: BodyTable | None = None

    def at(self, snapshot: CellSnapshot) -> BodyTable:
        last = self._last
        if last is not None and not self._columns_under_base and _same_but_for_poses(last.snapshot, snapshot):
            return last
        joints = joint_state(snapshot.joint_ranges, snapshot.joint_positions, snapshot.joint_stray)
        if last is None:
            table = self._updated(_empty_table(snapshot, joints), self._is_solid, snapshot, joints)
        else:
            table = self._updated(last, self._is_solid & self._may_differ(last, snapshot, joints), snapshot, joints)
        self._last = table
        return table

    def _updated(self, last: BodyTable, rows: Mask, snapshot: CellSnapshot, joints: Floats) -> BodyTable:
        forms = last.forms.copy()
        names = last.geometry_names.copy()
        has_body = last.has_body.copy()
        padding_m = last.padding_m.copy()
        poses = last.own_poses.copy()
        has_own_pose = np.zeros(len(forms), dtype=bool)
        has_own_pose[last.own_pose_rows] = True
        for row in rows.nonzero()[0].tolist():
            body = self._memory.place(row, snapshot, joints)
            has_body[row] = body is not None
            has_own_pose[row] = body is not None and body.pose is not None
            if body is None:
                forms[row] = None
                names[row] = ""
                padding_m[row] = 0.0
                continue
            forms[row] = body.form
            names[row] = f"{body.form.key} {body.form.carrier or ''}"
            padding_m[row] = body.padding_m
            if body.pose is not None:
                poses[row] = body.pose if body.start_row is None else snapshot.poses[body.start_row] @ body.pose
        padding_m.setflags(write=False)
        exempt = last.exempt if _same_grips(last.snapshot, snapshot) else _exempt_pairs(snapshot)
        return BodyTable(snapshot, joints, forms, names, has_body, padding_m, poses, has_own_pose.nonzero()[0], exempt)

    def _may_differ(self, last: BodyTable, now: CellSnapshot, joints: Floats) -> Mask:
        """The rows whose body may differ by more than the snapshot's pose."""
        cell = self.placer.cell
        before = last.snapshot
        link_count = len(cell.kinematics.link_ids)
        changed_joints = np.logical_or.reduce(last.joints != joints)
        rows: Mask = (before.presence != now.presence) | (before.padding_m != now.padding_m)
        if under_base := self._columns_under_base:
            if changed_joints[under_base].any():
                return np.ones_like(rows)
            ranges = now.joint_ranges[under_base]
            if (ranges[:, 0] != ranges[:, 1]).any() or now.joint_stray[under_base].any():
                # Then an obstacle is swept or padded for the base's motion, which depends on where it stands.
                rows[link_count:] |= (before.poses[link_count:] != now.poses[link_count:]).any(axis=(1, 2))
        rows[:link_count] |= cell.kinematics.links_below(changed_joints & self.placer.is_unplanned)
        for name in {*before.riders, *now.riders}:
            rider = now.riders.get(name)
            if rider is None or rider is not before.riders.get(name) or rows[cell.entity_row[rider.link]]:
                rows[cell.entity_row[name]] = True
        return rows


def _empty_table(snapshot: CellSnapshot, joints: Floats) -> BodyTable:
    count = len(snapshot.poses)
    return BodyTable(
        snapshot,
        joints,
        forms=[None] * count,
        geometry_names=np.full(count, "", dtype=object),
        has_body=np.zeros(count, dtype=bool),
        padding_m=np.zeros(count),
        own_poses=np.zeros((count, 4, 4)),
        own_pose_rows=np.zeros(0, dtype=np.intp),
        exempt=_exempt_pairs(snapshot),
    )


def _same_but_for_poses(a: CellSnapshot, b: CellSnapshot) -> bool:
    return (
        a.presence.tobytes() == b.presence.tobytes()
        and a.padding_m.tobytes() == b.padding_m.tobytes()
        and a.joint_ranges.tobytes() == b.joint_ranges.tobytes()
        and a.joint_positions.tobytes() == b.joint_positions.tobytes()
        and a.joint_stray.tobytes() == b.joint_stray.tobytes()
        and _same_grips(a, b)
    )


def _same_grips(a: CellSnapshot, b: CellSnapshot) -> bool:
    return a.riders == b.riders and a.engaged == b.engaged


def _exempt_pairs(snapshot: CellSnapshot) -> frozenset[frozenset[str]]:
    held = {frozenset((name, grip.link)) for name, grip in snapshot.riders.items()}
    return snapshot.cell.allowed_contacts | snapshot.engaged | held
