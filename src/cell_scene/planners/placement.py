"""Works out each entity's body from a snapshot, going over only those that a change can have touched."""

from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cell_scene.cell.model import Cell
from cell_scene.geometry.poses import IDENTITY, Floats, Indices, Mask
from cell_scene.geometry.shapes import Shape, digest_of, radius_of
from cell_scene.geometry.sweeps import sweep
from cell_scene.planners.bodies import BodyKind
from cell_scene.planners.chains import Chain, Robot, follow, leader_of, stray_m
from cell_scene.scene.snapshot import CellSnapshot, Presence

_PADDING_STEPS = 8
"""A padding that depends on where a body is comes in this many steps for each doubling, so that it seldom changes."""

_TOOL_PADDING_STEP_M = 1e-4
"""A tool's padding is built into its shapes, which is too slow to repeat at each flicker of a finger's encoder."""


class Form(NamedTuple):
    """A body without its pose and padding."""

    shapes: tuple[Shape, ...]
    key: str
    kind: BodyKind
    carrier: str | None
    dynamic: bool


@dataclass(frozen=True, eq=False)
class Layout:
    """All of a world but the poses that it takes from the snapshot as they are. Rows follow ``cell.entity_ids``.

    form_ids: Equal where key and carrier are; 0 where there is no body.
    placed: The poses that are not the snapshot's, by row.
    """

    snapshot: CellSnapshot
    forms: list[Form | None]
    form_ids: NDArray[np.int64]
    held: Mask
    padding_m: Floats
    placed: dict[int, Floats]
    placed_rows: Indices
    placed_poses: Floats
    exempt: frozenset[frozenset[str]]


class Placer:
    """Keeps only the last layout, which is immutable, so callers may take snapshots in any order."""

    def __init__(self, cell: Cell, robot: str | None) -> None:
        self._cell, self.robot = cell, Robot(cell, robot)
        self.entity_ids = np.array(cell.entity_ids, dtype=object)
        kinematics = cell.kinematics
        self._dynamic = frozenset(cell.registry.dynamic_collision_entity_ids)
        self._solid = np.array([name in cell.shapes for name in cell.entity_ids], dtype=bool)
        self._unplanned = np.array([joint.name not in self.robot.moves for joint in kinematics.movable], dtype=bool)
        self.chains = {link: self.robot.chain_to(link) for link in (None, *kinematics.link_ids)}
        carriers = {link: self.chains[link].carrier for link in kinematics.link_ids if link in cell.shapes}
        self.own_links = tuple(link for link, carrier in carriers.items() if carrier == link)
        self.mounted_links = tuple(link for link, carrier in carriers.items() if carrier not in (link, None))
        self._riding = [kinematics.column[joint.name] for joint in self.chains[None].movable]
        self._last: Layout | None = None

    def layout_at(self, snapshot: CellSnapshot) -> Layout:
        last = self._last
        if last is not None and not self._riding and _same_but_for_poses(last.snapshot, snapshot):
            return last
        self._last = layout = self._updated(last, snapshot)
        return layout

    def _updated(self, last: Layout | None, snapshot: CellSnapshot) -> Layout:
        count = len(self.entity_ids)
        if last is None:
            forms: list[Form | None] = [None] * count
            form_ids, padding_m, placed = np.zeros(count, dtype=np.int64), np.zeros(count), {}
        else:
            forms, placed = last.forms.copy(), last.placed.copy()
            form_ids, padding_m = last.form_ids.copy(), last.padding_m.copy()
        touched = self._solid if last is None else self._solid & self._touched(last.snapshot, snapshot)
        for row in touched.nonzero()[0].tolist():
            form, pose, padding_m[row] = self._place(row, snapshot)
            forms[row], form_ids[row] = form, 0 if form is None else hash((form.key, form.carrier))
            if pose is None:
                placed.pop(row, None)
            else:
                placed[row] = pose
        padding_m.flags.writeable = False
        same_grips = last is not None and _same_grips(last.snapshot, snapshot)
        return Layout(
            snapshot=snapshot,
            forms=forms,
            form_ids=form_ids,
            held=form_ids != 0,
            padding_m=padding_m,
            placed=placed,
            placed_rows=np.fromiter(placed, dtype=np.intp),
            placed_poses=np.reshape(list(placed.values()), (-1, 4, 4)),
            exempt=last.exempt if last is not None and same_grips else _exempt_pairs(snapshot),
        )

    def _touched(self, before: CellSnapshot, now: CellSnapshot) -> Mask:
        """The rows whose body may differ by more than the snapshot's pose."""
        cell = self._cell
        joints = (before.joint_ranges != now.joint_ranges).any(axis=1) | (before.joint_stray != now.joint_stray)
        joints |= before.joint_positions != now.joint_positions
        touched: Mask = (before.presence != now.presence) | (before.padding_m != now.padding_m)
        if self._riding:
            ranges = now.joint_ranges[self._riding]
            if joints[self._riding].any():
                return np.ones_like(touched)
            if (ranges[:, 0] != ranges[:, 1]).any() or now.joint_stray[self._riding].any():
                links = len(cell.kinematics.link_ids)
                touched[links:] |= (before.poses[links:] != now.poses[links:]).any(axis=(1, 2))
        moved_by = cell.kinematics.moved_by
        touched[: len(moved_by)] = moved_by[:, joints & self._unplanned].any(axis=1)
        for name in {*before.attachments, *now.attachments}:
            grip = now.attachments.get(name)
            regripped = grip is None or grip is not before.attachments.get(name)
            touched[cell.entity_row[name]] |= regripped or (grip is not None and touched[cell.entity_row[grip.link]])
        return touched

    def _place(self, row: int, snapshot: CellSnapshot) -> tuple[Form | None, Floats | None, float]:
        """One body's form, its pose unless that is the snapshot's, and its padding."""
        cell = self._cell
        name, presence = cell.entity_ids[row], Presence(snapshot.presence[row])
        shapes, padding_m, kind = cell.shapes[name], float(snapshot.padding_m[row]), BodyKind.EXACT
        link, link_from_body = None, None
        if name in cell.kinematics.link_row:
            link, link_from_body = name, IDENTITY
        elif grip := snapshot.attachments.get(name):
            link, link_from_body = grip.link, grip.link_from_object
        elif presence is Presence.IN_REGION:
            shapes, link_from_body, padding_m, kind = cell.objects[name].region, IDENTITY, 0.0, BodyKind.REGION
        elif presence is Presence.STALE:
            kind = BodyKind.STALE
        elif presence is not Presence.KNOWN:
            return None, None, 0.0
        chain, key = self.chains[link], digest_of(shapes)
        offset = snapshot.poses[row] if link_from_body is None else link_from_body
        pose = link_from_body if link is None else None
        if chain.carrier is not None or chain.movable:
            padding_m += self._stray_m(chain, snapshot, shapes, offset, padding_m)
            from_start, motions = follow(chain, snapshot, offset)
            if motions:
                cover = sweep(shapes, motions)
                shapes, key, kind = cover.shapes, cover.key, BodyKind.SWEEP if kind is BodyKind.EXACT else kind
            if chain.carrier is not None or (motions and chain.start is None):
                pose = from_start
            elif motions and chain.start is not None:
                pose = snapshot.poses[cell.entity_row[chain.start]] @ from_start
        margin_m = cell.margin_m if chain.carrier is None else 0.0
        return Form(shapes, key, kind, chain.carrier, name in self._dynamic), pose, padding_m + margin_m

    def _stray_m(
        self, chain: Chain, snapshot: CellSnapshot, shapes: tuple[Shape, ...], offset: Floats, padding_m: float
    ) -> float:
        stray = snapshot.joint_stray * self._unplanned
        if chain.carrier is not None:
            # A range between two planned joints has no sweep: it counts as a stray from the joint's position.
            above = self.robot.base_to(chain.carrier)
            slack = np.abs(snapshot.joint_ranges - snapshot.joint_positions[:, None]).max(axis=1, initial=0.0)
            for joint in above.movable:
                if leader_of(joint).leader not in self.robot.joints:
                    column = self._cell.kinematics.column[joint.name]
                    stray[column] += slack[column]
            chain = Chain(above.start, chain.carrier, (), above.down + chain.down)
        if not stray.any():
            return 0.0
        radius_m = radius_of(shapes) + float(np.linalg.norm(offset[:3, 3])) + padding_m
        if chain.up and radius_m:
            radius_m = 2.0 ** (np.ceil(np.log2(radius_m) * _PADDING_STEPS) / _PADDING_STEPS)
        moved_m = stray_m(chain, stray, snapshot, radius_m)
        return moved_m if chain.carrier is None else ceil(moved_m / _TOOL_PADDING_STEP_M) * _TOOL_PADDING_STEP_M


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
    return a.attachments == b.attachments and a.engaged == b.engaged


def _exempt_pairs(snapshot: CellSnapshot) -> frozenset[frozenset[str]]:
    held = {frozenset((name, grip.link)) for name, grip in snapshot.attachments.items()}
    return snapshot.cell.allowed_contacts | snapshot.engaged | held
