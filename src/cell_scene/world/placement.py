"""Works out one entity's body from a snapshot. Nothing here is remembered."""

from dataclasses import replace
from math import ceil
from typing import NamedTuple

import numpy as np

from cell_scene.geometry.poses import IDENTITY, Floats, Indices
from cell_scene.geometry.shapes import Shape, digest_of
from cell_scene.geometry.sweeps import sweep
from cell_scene.model.cell import Cell
from cell_scene.scene.snapshot import CellSnapshot, Presence
from cell_scene.world.bodies import BodyKind
from cell_scene.world.robot import ChainToBody, Robot, follow, has_a_range, leader_of, reach_m, strays_m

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


class PlacedBody(NamedTuple):
    """``pose`` is None where it is the snapshot's. Else it is from the entity in ``start_row``, if there is one."""

    form: Form
    padding_m: float
    pose: Floats | None = None
    start_row: int | None = None


class _Volume(NamedTuple):
    """What an entity occupies before any joint is considered.

    link: What it moves with; None for the world.
    offset: Its pose in that link, or in the world.
    """

    shapes: tuple[Shape, ...]
    kind: BodyKind
    link: str | None
    offset: Floats
    padding_m: float


class Placer:
    """For one cell and one planner's robot.

    chains: The way to each link, and under None to the world.
    own_links, mounted_links: The solid links of the robot itself, and those that ride on it.
    is_unplanned: (J,) whether the planner leaves a joint to others.
    """

    def __init__(self, cell: Cell, robot: str | None) -> None:
        self.cell = cell
        self.robot = Robot(cell, robot)
        kinematics = cell.kinematics
        self._dynamic = frozenset(cell.registry.dynamic_collision_entity_ids)
        self.is_unplanned = np.array([joint.name not in self.robot.moves for joint in kinematics.movable], dtype=bool)
        self.chains = {link: self.robot.chain_to(link) for link in (None, *kinematics.link_ids)}
        carriers = {link: self.chains[link].carrier for link in kinematics.link_ids if link in cell.shapes}
        self.own_links = tuple(link for link, carrier in carriers.items() if carrier == link)
        self.mounted_links = tuple(link for link, carrier in carriers.items() if carrier not in (link, None))

    def place(self, row: int, snapshot: CellSnapshot) -> PlacedBody | None:
        """The body of the solid entity in this row; None if it is absent or was never seen."""
        volume = self._volume_of(row, snapshot)
        if volume is None:
            return None
        chain = self.chains[volume.link]
        padding_m = volume.padding_m + self._stray_m(chain, volume, snapshot)
        is_dynamic = self.cell.entity_ids[row] in self._dynamic
        form = Form(volume.shapes, digest_of(volume.shapes), volume.kind, chain.carrier, is_dynamic)
        if chain.carrier is not None:
            form, pose = _through(chain, form, volume, snapshot)
            return PlacedBody(form, padding_m, pose)
        padding_m += self.cell.margin_m
        if has_a_range(chain, snapshot):
            swept, pose = _through(chain, form, volume, snapshot)
            if swept is not form:
                start_row = None if chain.start is None else self.cell.entity_row[chain.start]
                return PlacedBody(swept, padding_m, pose, start_row)
        return PlacedBody(form, padding_m, volume.offset if volume.kind is BodyKind.REGION else None)

    def columns_read_for(self, link: str) -> Indices:
        """Of every joint that ``place`` reads for a link, but for those that the planner moves."""
        chain = self.chains[link]
        above = [] if chain.carrier is None else self.robot.base_to(chain.carrier).movable
        names = {name for joint in (*above, *chain.movable) for name in (joint.name, leader_of(joint).leader)}
        if chain.carrier is not None:
            names -= self.robot.moves
        return np.array([self.cell.kinematics.column[name] for name in sorted(names)], dtype=np.intp)

    def _volume_of(self, row: int, snapshot: CellSnapshot) -> _Volume | None:
        name = self.cell.entity_ids[row]
        presence = Presence(snapshot.presence[row])
        shapes = self.cell.shapes[name]
        padding_m = float(snapshot.padding_m[row])
        if presence is Presence.ABSENT:  # A link is, while its tool is in its dock.
            return None
        if name in self.cell.kinematics.link_row:
            return _Volume(shapes, BodyKind.EXACT, name, IDENTITY, padding_m)
        if presence is Presence.IN_REGION:
            return _Volume(self.cell.objects[name].region, BodyKind.REGION, None, IDENTITY, 0.0)
        if presence is Presence.UNSEEN:
            return None
        kind = BodyKind.STALE if presence is Presence.STALE else BodyKind.EXACT
        if rider := snapshot.riders.get(name):
            return _Volume(shapes, kind, rider.link, rider.link_from_object, padding_m)
        return _Volume(shapes, kind, None, snapshot.poses[row], padding_m)

    def _stray_m(self, chain: ChainToBody, volume: _Volume, snapshot: CellSnapshot) -> float:
        """How far joints that the planner does not move can have taken the volume unreported."""
        if chain.carrier is None and not chain.movable:
            return 0.0
        stray = snapshot.joint_stray * self.is_unplanned
        if chain.carrier is not None:
            # A range between two planned joints has no sweep: it counts as a stray from the joint's position.
            above = self.robot.base_to(chain.carrier)
            slack = np.abs(snapshot.joint_ranges - snapshot.joint_positions[:, None]).max(axis=1, initial=0.0)
            for joint in above.movable:
                if leader_of(joint).leader not in self.robot.joints:
                    column = self.cell.kinematics.column[joint.name]
                    stray[column] += slack[column]
            chain = replace(chain, start=above.start, up=(), down=above.down + chain.down)
        if not stray.any():
            return 0.0
        radius_m = reach_m(volume.shapes, volume.offset, volume.padding_m)
        if chain.up and radius_m:
            radius_m = 2.0 ** (np.ceil(np.log2(radius_m) * _PADDING_STEPS) / _PADDING_STEPS)
        moved_m = float(strays_m(chain, stray, snapshot, radius_m).sum())
        if chain.carrier is None:
            return moved_m
        return ceil(moved_m / _TOOL_PADDING_STEP_M) * _TOOL_PADDING_STEP_M


def _through(chain: ChainToBody, form: Form, volume: _Volume, snapshot: CellSnapshot) -> tuple[Form, Floats]:
    """The form, swept by each joint of the chain that is known only as a range, and its pose from the chain's start."""
    pose, moves = follow(chain, snapshot, volume.offset)
    if not moves:
        return form, pose
    cover = sweep(form.shapes, moves)
    kind = BodyKind.SWEEP if form.kind is BodyKind.EXACT else form.kind
    return form._replace(shapes=cover.shapes, key=cover.key, kind=kind), pose
