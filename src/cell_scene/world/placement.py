"""Works out each entity's body from a snapshot, going over only those that a change can have touched."""

from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cell_scene.geometry.poses import IDENTITY, Floats, Indices, Mask
from cell_scene.geometry.shapes import Shape, digest_of
from cell_scene.geometry.sweeps import sweep
from cell_scene.model.cell import Cell
from cell_scene.scene.snapshot import CellSnapshot, Presence, joint_state
from cell_scene.world.bodies import BodyKind
from cell_scene.world.robot import Chain, Robot, follow, has_a_range, leader_of, reach_m, strays_m

_PADDING_STEPS = 8
"""A padding that depends on where a body is comes in this many steps for each doubling, so that it seldom changes."""

_TOOL_PADDING_STEP_M = 1e-4
"""A tool's padding is built into its shapes, which is too slow to repeat at each flicker of a finger's encoder."""

_REMEMBERED = 8192


class Form(NamedTuple):
    """A body without its pose and padding."""

    shapes: tuple[Shape, ...]
    key: str
    kind: BodyKind
    carrier: str | None
    dynamic: bool


class _Placing(NamedTuple):
    """``pose`` is None where it is the snapshot's. Else it is from the entity in row ``start``, if there is one."""

    form: Form | None
    padding_m: float
    pose: Floats | None
    start: int | None


class Layout(NamedTuple):
    """All of a world but the poses that it takes from the snapshot as they are. Rows follow ``cell.entity_ids``.

    form_ids: Equal where key and carrier are; 0 where there is no body.
    placed: (E, 4, 4) the poses that are not the snapshot's, in the rows ``placed_rows``.
    """

    snapshot: CellSnapshot
    joints: Floats
    forms: list[Form | None]
    form_ids: NDArray[np.int64]
    held: Mask
    padding_m: Floats
    is_placed: Mask
    placed: Floats
    placed_rows: Indices
    exempt: frozenset[frozenset[str]]


class Placer:
    """All that it keeps is immutable, so callers may take snapshots in any order."""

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
        self._deciding = {cell.entity_row[link]: self._deciding_columns(link) for link in carriers}
        self._remembered: dict[tuple[int, int, float, bytes], _Placing] = {}
        self._last: Layout | None = None

    def layout_at(self, snapshot: CellSnapshot) -> Layout:
        last = self._last
        if last is not None and not self._riding and _same_but_for_poses(last.snapshot, snapshot):
            return last
        self._last = layout = self._updated(last, snapshot)
        return layout

    def _updated(self, last: Layout | None, snapshot: CellSnapshot) -> Layout:
        count = len(self.entity_ids)
        joints = joint_state(snapshot.joint_ranges, snapshot.joint_positions, snapshot.joint_stray)
        if last is None:
            forms: list[Form | None] = [None] * count
            form_ids, padding_m = np.zeros(count, dtype=np.int64), np.zeros(count)
            is_placed, placed = np.zeros(count, dtype=bool), np.zeros((count, 4, 4))
        else:
            forms, form_ids, padding_m = last.forms.copy(), last.form_ids.copy(), last.padding_m.copy()
            is_placed, placed = last.is_placed.copy(), last.placed.copy()
        touched = self._solid if last is None else self._solid & self._touched(last, snapshot, joints)
        for row in touched.nonzero()[0].tolist():
            form, padding_m[row], pose, start = self._recall(row, snapshot, joints)
            forms[row], form_ids[row] = form, 0 if form is None else hash((form.key, form.carrier))
            is_placed[row] = pose is not None
            if pose is not None:
                placed[row] = pose if start is None else snapshot.poses[start] @ pose
        padding_m.setflags(write=False)
        exempt = last.exempt if last is not None and _same_grips(last.snapshot, snapshot) else _exempt_pairs(snapshot)
        return Layout(
            snapshot,
            joints,
            forms,
            form_ids,
            form_ids != 0,
            padding_m,
            is_placed,
            placed,
            is_placed.nonzero()[0],
            exempt,
        )

    def _touched(self, last: Layout, now: CellSnapshot, joint_state: Floats) -> Mask:
        """The rows whose body may differ by more than the snapshot's pose."""
        cell, before, links = self._cell, last.snapshot, len(self._cell.kinematics.link_ids)
        joints = np.logical_or.reduce(last.joints != joint_state)
        touched: Mask = (before.presence != now.presence) | (before.padding_m != now.padding_m)
        if self._riding:
            ranges = now.joint_ranges[self._riding]
            if joints[self._riding].any():
                return np.ones_like(touched)
            if (ranges[:, 0] != ranges[:, 1]).any() or now.joint_stray[self._riding].any():
                touched[links:] |= (before.poses[links:] != now.poses[links:]).any(axis=(1, 2))
        touched[:links] |= cell.kinematics.links_below(joints & self._unplanned)
        for name in {*before.riders, *now.riders}:
            grip = now.riders.get(name)
            regripped = grip is None or grip is not before.riders.get(name)
            touched[cell.entity_row[name]] |= regripped or (grip is not None and touched[cell.entity_row[grip.link]])
        return touched

    def _recall(self, row: int, snapshot: CellSnapshot, joints: Floats) -> _Placing:
        """A cell repeats its cycle, so a link mostly returns to joint ranges that it has had before."""
        if (columns := self._deciding.get(row)) is None:
            return self._place(row, snapshot)
        key = row, snapshot.presence.item(row), snapshot.padding_m.item(row), joints.take(columns, axis=1).tobytes()
        if (placing := self._remembered.get(key)) is None:
            if len(self._remembered) >= _REMEMBERED:
                self._remembered.clear()
            placing = self._remembered[key] = self._place(row, snapshot)
        return placing

    def _deciding_columns(self, link: str) -> Indices:
        """Of every joint that `_place` reads for a link, but for those that the planner moves."""
        chain, column = self.chains[link], self._cell.kinematics.column
        above = [] if chain.carrier is None else self.robot.base_to(chain.carrier).movable
        names = {name for joint in (*above, *chain.movable) for name in (joint.name, leader_of(joint).leader)}
        if chain.carrier is not None:
            names -= self.robot.moves
        return np.array([column[name] for name in sorted(names)], dtype=np.intp)

    def _place(self, row: int, snapshot: CellSnapshot) -> _Placing:
        cell = self._cell
        name, presence = cell.entity_ids[row], Presence(snapshot.presence[row])
        shapes, padding_m, kind = cell.shapes[name], float(snapshot.padding_m[row]), BodyKind.EXACT
        link, link_from_body = None, None
        if presence is Presence.ABSENT:  # A link is, while its tool is in its dock.
            return _Placing(None, 0.0, None, None)
        if name in cell.kinematics.link_row:
            link, link_from_body = name, IDENTITY
        elif (rider := snapshot.riders.get(name)) and presence <= Presence.STALE:
            link, link_from_body = rider.link, rider.link_from_object
            kind = BodyKind.STALE if presence is Presence.STALE else kind
        elif presence is Presence.IN_REGION:
            shapes, link_from_body, padding_m, kind = cell.objects[name].region, IDENTITY, 0.0, BodyKind.REGION
        elif presence is Presence.STALE:
            kind = BodyKind.STALE
        elif presence is not Presence.KNOWN:
            return _Placing(None, 0.0, None, None)
        chain, key, start = self.chains[link], digest_of(shapes), None
        offset = snapshot.poses[row] if link_from_body is None else link_from_body
        pose = link_from_body if link is None else None
        if chain.carrier is not None or chain.movable:
            padding_m += self._stray_m(chain, snapshot, shapes, offset, padding_m)
        if chain.carrier is not None or has_a_range(chain, snapshot):
            from_start, motions = follow(chain, snapshot, offset)
            if motions:
                cover = sweep(shapes, motions)
                shapes, key, kind = cover.shapes, cover.key, BodyKind.SWEEP if kind is BodyKind.EXACT else kind
            if chain.carrier is not None or motions:
                pose = from_start
            if motions and chain.carrier is None and chain.start is not None:
                start = cell.entity_row[chain.start]
        margin_m = cell.margin_m if chain.carrier is None else 0.0
        form = Form(shapes, key, kind, chain.carrier, name in self._dynamic)
        return _Placing(form, padding_m + margin_m, pose, start)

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
        radius_m = reach_m(shapes, offset, padding_m)
        if chain.up and radius_m:
            radius_m = 2.0 ** (np.ceil(np.log2(radius_m) * _PADDING_STEPS) / _PADDING_STEPS)
        moved_m = float(strays_m(chain, stray, snapshot, radius_m).sum())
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
    return a.riders == b.riders and a.engaged == b.engaged


def _exempt_pairs(snapshot: CellSnapshot) -> frozenset[frozenset[str]]:
    held = {frozenset((name, grip.link)) for name, grip in snapshot.riders.items()}
    return snapshot.cell.allowed_contacts | snapshot.engaged | held
