"""The obstacles of one robot's world as arrays, kept up to date from snapshot to snapshot."""

import numpy as np

from cell_scene.cell.model import Cell
from cell_scene.geometry.poses import IDENTITY, Floats, Indices
from cell_scene.planners.checks.linkage import link_of
from cell_scene.planners.checks.volumes import Member, Table, bounds_of, flipped, require_numbers
from cell_scene.planners.world import Change, World, world_of
from cell_scene.scene.snapshot import CellSnapshot


class Obstacles:
    """Rows follow ``cell.entity_ids``. ``flipped_bounds`` (6, E) are padded, and overlap nothing where no body is."""

    def __init__(self, cell: Cell, robot: str | None) -> None:
        self._cell, self._robot = cell, robot
        count = len(cell.entity_ids)
        self._body_from_box = np.tile(IDENTITY, (count, 1, 1))
        self.table = Table(
            np.empty(count, dtype=object),
            np.zeros(count, dtype=np.intp),
            self._body_from_box.copy(),
            np.zeros((count, 3)),
            np.full(count, -np.inf),
        )
        self.flipped_bounds = np.full((6, count), -np.inf)
        self._world: World | None = None
        self._before: World | None = None
        self._changed = np.arange(count)

    def follow(self, snapshot: CellSnapshot) -> World:
        if self._world is not None and self._world.snapshot is snapshot:
            return self._world
        world = world_of(snapshot, self._robot)
        change = _changes(world, self._world)
        self._before, self._world = self._world, None  # If anything below raises, the next call starts afresh.
        if change.whole:
            self.table.padding_m[:] = self.flipped_bounds[:] = -np.inf
        for name in (*change.reshaped, *change.repadded, *change.removed):
            self._hold(world, name)
        self._changed = rows = self._rows(change)
        if len(rows):
            self.table.frame_from_box[rows] = poses = world.poses[rows] @ self._body_from_box[rows]
            bounds = bounds_of(poses[:, None], self.table.half_m[rows])[:, 0] + self.table.padding_m[rows, None]
            require_numbers(bounds)
            self.flipped_bounds[:, rows] = flipped(bounds).T
        self._world = world
        return world

    def changed_since(self, older: World) -> Indices:
        """The rows that differ between an older world and the one followed last."""
        assert self._world is not None
        return self._changed if older is self._before else self._rows(_changes(self._world, older))

    def near(self, bounds: Floats, rows: Indices | None = None) -> Indices:
        """Those of ``rows``, or of all, that overlap the bounds."""
        theirs = self.flipped_bounds if rows is None else self.flipped_bounds[:, rows]
        overlap = (theirs >= -bounds[:, None]).all(axis=0)
        return overlap.nonzero()[0] if rows is None else rows[overlap]

    def _hold(self, world: World, name: str) -> None:
        row, body, table = self._cell.entity_row[name], world.get(name), self.table
        if body is None or body.carrier is not None:
            table.members[row], table.padding_m[row] = None, -np.inf
            return
        table.members[row] = member = Member.of(body)
        self._body_from_box[row], table.half_m[row] = member.volume.body_from_box, member.volume.half_m
        table.padding_m[row] = body.padding_m

    def _rows(self, change: Change) -> Indices:
        names = dict.fromkeys((*change.reshaped, *change.repadded, *change.moved, *change.removed))
        return np.fromiter(map(self._cell.entity_row.__getitem__, names), dtype=np.intp, count=len(names))


def _changes(world: World, older: World | None) -> Change:
    """A body that turns stale or changes hands is the same to a planner, but other rules then hold for it."""
    change = world.changes_since(older)
    if older is None:
        return change
    now, before = world.snapshot, older.snapshot
    names = [world.cell.entity_ids[row] for row in (now.presence != before.presence).nonzero()[0].tolist()]
    if now.attachments or before.attachments:
        names += [
            name for name in {*now.attachments, *before.attachments} if link_of(name, now) != link_of(name, before)
        ]
    return change._replace(repadded=(*change.repadded, *names)) if names else change
