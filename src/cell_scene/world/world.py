"""What a planner must hold at one snapshot. Back ends, checks, markers and the viewer all read this one result."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from cell_scene.geometry.poses import IDENTITY, Floats, Indices, invert
from cell_scene.model.cell import Cell
from cell_scene.scene.snapshot import CellSnapshot
from cell_scene.world.bodies import Body, BodyKind
from cell_scene.world.placement import Placer
from cell_scene.world.table import BodyTable, BodyTables

__all__ = ["Body", "BodyKind", "Change", "Pairs", "World", "world_of"]

type Pairs = frozenset[frozenset[str]]


class Change(NamedTuple):
    """What differs between two worlds, by ID. A reshaped body is in no other list.

    Attributes:
        reshaped: New, or with other shapes or another carrier.
        repadded: With another padding.
        moved: With another pose.
        removed: No longer there.
        pairs: The exempt pairs differ.
        whole: There is no older world, so every body counts as reshaped.
    """

    reshaped: tuple[str, ...] = ()
    repadded: tuple[str, ...] = ()
    moved: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    pairs: bool = False
    whole: bool = False


@dataclass(eq=False)
class World(Mapping[str, Body]):
    """Every body by canonical ID. An object that is absent or was never seen has none. Treat it as immutable.

    ``poses`` (E, 4, 4) and ``padding_m`` (E,) hold the bodies' poses and paddings in the rows of ``cell.entity_row``.
    """

    snapshot: CellSnapshot
    robot: str | None
    poses: Floats
    _tables: BodyTables
    _table: BodyTable

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __getitem__(self, entity_id: str) -> Body:
        row = self.cell.entity_row[entity_id]
        if (form := self._table.forms[row]) is None:
            raise KeyError(entity_id)
        return Body(entity_id, *form, self.poses[row], float(self.padding_m[row]))

    def __contains__(self, entity_id: object) -> bool:
        row = self.cell.entity_row.get(entity_id) if isinstance(entity_id, str) else None
        return row is not None and self._table.forms[row] is not None

    def __iter__(self) -> Iterator[str]:
        return (name for name, form in zip(self.cell.entity_ids, self._table.forms, strict=True) if form is not None)

    def __len__(self) -> int:
        return int(self._table.has_body.sum())

    @property
    def cell(self) -> Cell:
        """The cell that the snapshot is of."""
        return self.snapshot.cell

    @property
    def padding_m(self) -> Floats:
        """(E,) each body's padding, with the cell's margin for an obstacle."""
        return self._table.padding_m

    @property
    def bodies(self) -> Mapping[str, Body]:
        return self

    @cached_property
    def obstacles(self) -> Mapping[str, Body]:
        """What the planned joints do not move, other robots included."""
        return {name: body for name, body in self.items() if body.carrier is None}

    @cached_property
    def links(self) -> Mapping[str, Body]:
        """The robot's own links, which a planner has from its robot model."""
        return {name: self[name] for name in self._tables.placer.own_links}

    @cached_property
    def mounted(self) -> Mapping[str, Body]:
        """What rides on the robot: its tool, the fingers over their ranges, a carried part."""
        riders = (name for name in (*self._tables.placer.mounted_links, *self.snapshot.riders) if name in self)
        return {name: body for name in riders if (body := self[name]).carrier is not None}

    @property
    def joints(self) -> tuple[str, ...]:
        """The joints that the planner moves: the robot's, but for followers and those that a capability drives."""
        return self._tables.placer.robot.joints

    @property
    def moving_columns(self) -> list[int]:
        """The kinematics' columns of ``joints`` and their followers."""
        return sorted(self.cell.kinematics.column[joint] for joint in self._tables.placer.robot.moves)

    @property
    def base(self) -> str | None:
        """The robot's link above all of ``joints``."""
        return self._tables.placer.robot.base

    @property
    def world_from_base(self) -> Floats:
        """Where the planner must hold the base. If a rail leaves that open, the obstacles are swept to make up."""
        return IDENTITY if self.base is None else self.snapshot.poses[self.cell.entity_row[self.base]]

    @property
    def exempt(self) -> Pairs:
        """Pairs that are never checked: the cell's, those that a capability closes on, and a part with its holder."""
        return self._table.exempt

    @property
    def resting(self) -> Pairs:
        """Pairs that may touch but not penetrate, so they are checked without padding."""
        return self.cell.resting_contacts

    @property
    def root_link(self) -> str:
        """A name for the world as a link: the cell's world frame, unless an entity has that ID."""
        name = self.cell.world_frame
        while name in self.cell.entity_row:
            name += "_"
        return name

    def link_from_body(self, link: str) -> Floats:
        """The identity but for a sweep, which stays where it is although its link stands at one joint position."""
        if (body := self.get(link)) is None or body.kind is not BodyKind.SWEEP:
            return IDENTITY
        poses = self.snapshot.poses
        row = self.cell.entity_row
        world_from_body = body.pose if body.carrier is None else poses[row[body.carrier]] @ body.pose
        return invert(poses[row[link]]) @ world_from_body

    def carrier_of(self, link: str) -> str | None:
        """The robot link that a link of the cell rides on, whether or not it has geometry."""
        return self._tables.placer.chains[link].carrier

    def changes_since(self, older: "World | None") -> Change:
        """Compares two worlds.

        Args:
            older: The world that a planner holds now. With None, or another planner's, everything counts as new.

        Returns:
            What a back end must change to hold this one.
        """
        if older is None or older.cell is not self.cell or older.robot != self.robot:
            return Change(reshaped=tuple(self), pairs=True, whole=True)
        # Reading the 16 flags of a pose as two integers is several times faster than `any` over an axis.
        moved = (self.poses != older.poses).reshape(-1, 16).view(np.uint64)
        moved = moved[:, 0] | moved[:, 1]
        new = self._table
        old = older._table
        if new is old:
            return Change(moved=self._names((moved * new.has_body).nonzero()[0]))
        reshaped = new.has_body & (new.geometry_names != old.geometry_names)
        kept = new.has_body & ~reshaped
        return Change(
            reshaped=self._names(reshaped.nonzero()[0]),
            repadded=self._names((kept & (new.padding_m != old.padding_m)).nonzero()[0]),
            moved=self._names((moved * kept).nonzero()[0]),
            removed=self._names((old.has_body & ~new.has_body).nonzero()[0]),
            pairs=new.exempt is not old.exempt and new.exempt != old.exempt,
        )

    def _names(self, rows: Indices) -> tuple[str, ...]:
        return tuple(self._tables.entity_ids[rows].tolist())


def world_of(snapshot: CellSnapshot, robot: str | None = None) -> World:
    """Gives the world of one planner. It depends on the arguments alone, and is cheap if little has changed.

    Args:
        snapshot: The state of the cell.
        robot: The instance that the planner moves. With None, everything is an obstacle.

    Returns:
        Every body by its canonical ID, with its shapes, pose and padding in metres.

    Raises:
        CellSceneError: The cell has no such instance.
    """
    tables = _tables_of(snapshot.cell, robot)
    table = tables.at(snapshot)
    poses = snapshot.poses
    if len(table.own_pose_rows):
        poses = poses.copy()
        poses[table.own_pose_rows] = table.own_poses.take(table.own_pose_rows, axis=0)
        poses.setflags(write=False)
    return World(snapshot, robot, poses, tables, table)


@lru_cache(maxsize=32)
def _tables_of(cell: Cell, robot: str | None) -> BodyTables:
    return BodyTables(Placer(cell, robot))
