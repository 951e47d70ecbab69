"""The obstacles of one robot's world as the proof takes them, kept up to date from snapshot to snapshot."""

from itertools import count
from typing import NamedTuple

import numpy as np

from cell_scene.geometry.poses import Indices
from cell_scene.planners.checks.linkage import link_of
from cell_scene.planners.checks.volumes import CheckedBody, ShapeStore
from cell_scene.proof.prover import ObstacleTree
from cell_scene.scene.snapshot import CellSnapshot
from cell_scene.world.world import World, world_of

_serials = count(1)


class Obstacles(NamedTuple):
    """Those of one world. It never changes, so a result can be completed later. Rows follow ``cell.entity_ids``.

    serials: (E,) equal in two of these only where the row is the same in all that a check or a rule reads.
    """

    world: World
    store: ShapeStore
    members: list[CheckedBody | None]
    tree: ObstacleTree
    serials: Indices

    @classmethod
    def of(cls, snapshot: CellSnapshot, robot: str | None, store: ShapeStore, older: "Obstacles | None") -> "Obstacles":
        """``older`` is of the same robot and store. Only what differs from it is worked out."""
        world = world_of(snapshot, robot)
        row_of = world.cell.entity_row
        if older is None:
            older = cls(
                world, store, [None] * len(row_of), ObstacleTree.empty(len(row_of)), np.zeros(len(row_of), np.intp)
            )
            change = world.changes_since(None)
        else:
            change = world.changes_since(older.world)
        renewed = {*change.reshaped, *change.repadded, *change.removed}
        renewed.update(_judged_otherwise(snapshot, older.world.snapshot))
        changed = [row_of[name] for name in renewed.union(change.moved)]
        if not changed:
            return older._replace(world=world)
        members = older.members.copy()
        for name in renewed:
            body = world.get(name)
            members[row_of[name]] = None if body is None or body.carrier is not None else store.member(body)
        present = {row: member for row in changed if (member := members[row]) is not None}
        rows = np.fromiter(present, dtype=np.intp, count=len(present))
        emptied = np.array([row for row in changed if row not in present], dtype=np.intp)
        tree = older.tree.updated(rows, store.placed(list(present.values()), world.poses[rows]), emptied)
        serials = older.serials.copy()
        serials[changed] = next(_serials)
        return cls(world, store, members, tree, serials)


def _judged_otherwise(now: CellSnapshot, before: CellSnapshot) -> list[str]:
    """A body that turns stale or changes hands is the same to a planner, but other rules then hold for it."""
    differs = (now.presence != before.presence) | (now.error_m != before.error_m)
    if now.seen_joint_stray is not before.seen_joint_stray:
        below = now.cell.kinematics.links_below(now.seen_joint_stray != before.seen_joint_stray)
        differs[: len(below)] |= below
        for name, rider in now.riders.items():
            differs[now.cell.entity_row[name]] |= below[now.cell.entity_row[rider.link]]
    names = [now.cell.entity_ids[row] for row in differs.nonzero()[0].tolist()]
    names += [name for name in {*now.riders, *before.riders} if link_of(name, now) != link_of(name, before)]
    names += now.moving ^ before.moving
    if now.supports is not before.supports:
        names += [name for name, _ in now.supports.items() ^ before.supports.items()]
    return names
