"""What the checks need to know about which joints move which bodies."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from cell_scene.geometry.poses import Floats, Mask, invert
from cell_scene.model.cell import Cell
from cell_scene.scene.snapshot import CellSnapshot, Reason
from cell_scene.world.robot import Robot, leader_of
from cell_scene.world.world import Body, World


class Linkage:
    def __init__(self, cell: Cell) -> None:
        self.cell = cell
        self._kinematics = cell.kinematics
        planned = {planner.robot for planner in cell.planners}
        robots = [name for name, instance in cell.instances.items() if instance.kind == "robot" or name in planned]
        self.planned = {name: Robot(cell, name).joints for name in robots}
        """The joints that a planner moves, by robot."""
        self.movable_objects = frozenset(cell.objects) & frozenset(cell.registry.dynamic_collision_entity_ids)
        modules = {cell.instances[name].module for name in robots}
        described = (each for each in cell.instances.values() if each.module in modules)
        self.in_robot_modules = frozenset(link for each in described for link in each.links)
        """The robots' links, and those of their surroundings."""
        self._moved_by_robot = {name: self.below(joints) for name, joints in self.planned.items()}

    def owner(self, joint: str) -> str:
        return self.cell.instance_of_link[self._kinematics.movable[self._kinematics.column[joint]].child].name

    def below(self, leaders: Collection[str]) -> Mask:
        """(L,): the links that these joints move."""
        below: Mask = self._kinematics.moved_by[:, self._kinematics.driven_by(leaders)].any(axis=1)
        return below

    def above(self, leaders: Collection[str]) -> list[str]:
        """The other joints that carry these."""
        kinematics = self._kinematics
        driven = np.flatnonzero(kinematics.driven_by(leaders)).tolist()
        rows = [kinematics.link_row[kinematics.movable[column].child] for column in driven]
        return [name for name in self.leaders_in(kinematics.moved_by[rows].any(axis=0)) if name not in leaders]

    def leaders_in(self, columns: Mask) -> list[str]:
        return list(dict.fromkeys(leader_of(self._kinematics.movable[i]).leader for i in np.flatnonzero(columns)))

    def between(self, a: str, b: str) -> Mask:
        """(J,): the joints that move one link relative to the other."""
        moved_by = self._kinematics.moved_by
        row = self._kinematics.link_row
        between: Mask = moved_by[row[a]] != moved_by[row[b]]
        return between

    def of_one_module(self, a: str, b: str) -> bool:
        instance = self.cell.instance_of_link.get(a)
        other = self.cell.instance_of_link.get(b)
        if instance is None or other is None:
            return False
        return (instance.whole or instance.name) == (other.whole or other.name)

    def robots_above(self, name: str, snapshot: CellSnapshot) -> list[str]:
        row = self._kinematics.link_row.get(link_of(name, snapshot))
        return [] if row is None else [robot for robot, moved in self._moved_by_robot.items() if moved[row]]

    def riders(self, world: World, leaders: Collection[str]) -> list[Body]:
        """The bodies of a world without a robot that these joints move, each on its link and without the margin."""
        snapshot = world.snapshot
        link_ids = self._kinematics.link_ids
        bodies = []
        links = [link_ids[row] for row in np.flatnonzero(self.below(leaders))]
        for name in (*links, *(name for name, grip in snapshot.riders.items() if grip.link in links)):
            if (body := world.get(name)) is not None:
                link = link_of(name, snapshot)
                pose = invert(snapshot.poses[self.cell.entity_row[link]]) @ body.pose
                bodies.append(replace(body, carrier=link, pose=pose, padding_m=body.padding_m - self.cell.margin_m))
        return bodies


class Dependencies:
    """All in a snapshot that the bodies on some joints depend on, but for the joints that a path overrides."""

    def __init__(self, linkage: Linkage, leaders: Sequence[str], overridden: Collection[str] = ()) -> None:
        self._cell = linkage.cell
        kinematics = linkage.cell.kinematics
        below = linkage.below(leaders)
        self._columns = np.flatnonzero(kinematics.moved_by[below].any(axis=0) & ~kinematics.driven_by(overridden))
        own = (link for joint in leaders for link in self._cell.instances[linkage.owner(joint)].links)
        self._links = frozenset([*own, *(kinematics.link_ids[row] for row in np.flatnonzero(below))])

    def key(self, snapshot: CellSnapshot) -> Hashable:
        joints = snapshot.joint_ranges, snapshot.joint_positions, snapshot.joint_stray, snapshot.seen_joint_stray
        carried = {
            name: (grip.link, grip.link_from_object.tobytes(), _state_of(name, snapshot))
            for name, grip in snapshot.riders.items()
            if grip.link in self._links
        }
        engaged = (pair for pair in snapshot.engaged if any(each in self._links or each in carried for each in pair))
        return (
            b"".join(each[self._columns].tobytes() for each in joints),
            frozenset(carried.items()),
            frozenset(engaged),
        )


def link_of(name: str, snapshot: CellSnapshot) -> str:
    """The link that an object rides on, or else the name itself."""
    return snapshot.riders[name].link if name in snapshot.riders else name


def _state_of(name: str, snapshot: CellSnapshot) -> Hashable:
    """All that decides an object's body and rules, but for its pose."""
    row = snapshot.cell.entity_row[name]
    numbers = snapshot.padding_m.item(row), snapshot.error_m.item(row), snapshot.presence.item(row)
    return numbers, name in snapshot.moving, snapshot.supports.get(name)


def with_ranges(snapshot: CellSnapshot, ranges: Floats) -> CellSnapshot:
    """What the snapshot would be if the joints had these ranges, each of which holds its position."""
    ranges = snapshot.cell.kinematics.ranges_with_followers(ranges)
    return snapshot if np.array_equal(ranges, snapshot.joint_ranges) else replace(snapshot, joint_ranges=ranges)


def pinned(snapshot: CellSnapshot, leaders: Collection[str]) -> CellSnapshot:
    """What the snapshot would be if these joints were known to stand at their positions."""
    columns = snapshot.cell.kinematics.driven_by(leaders)[:, None]
    return with_ranges(snapshot, np.where(columns, snapshot.joint_positions[:, None], snapshot.joint_ranges))


@lru_cache(maxsize=4)
def as_seen(snapshot: CellSnapshot) -> CellSnapshot:
    """The snapshot with its joints padded only for the motion that they have shown.

    A permit is for everything where it is now: a robot that starts off must have a clear path of its own.
    """
    if np.array_equal(snapshot.joint_stray, snapshot.seen_joint_stray):
        return snapshot
    return replace(snapshot, joint_stray=snapshot.seen_joint_stray)


def stale_robot(robot: str) -> Reason:
    return Reason("SCENE_ROBOT_STALE", robot, f"It is not known where {robot} stands: it has no fresh joint states.")


def unplaced_joint(joint: str) -> Reason:
    return Reason("SCENE_START_UNKNOWN", joint, f"{joint} is known only as a range, so the move has no known start.")
