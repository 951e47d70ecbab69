"""Is this path of these joints clear?"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from cell_scene.cell.model import Cell
from cell_scene.errors import did_you_mean
from cell_scene.geometry.kinematics import Mimic
from cell_scene.geometry.poses import Floats
from cell_scene.planners.checks.fits import Fits
from cell_scene.planners.checks.linkage import Dependencies, Linkage, pinned, stale_robot
from cell_scene.planners.checks.proof import Course
from cell_scene.planners.checks.results import CheckRefused
from cell_scene.planners.checks.rig import Rig
from cell_scene.planners.checks.rules import Rules
from cell_scene.planners.checks.watch import Bench
from cell_scene.planners.world import Body, World, world_of
from cell_scene.scene.snapshot import CellSnapshot, Reason

MAX_WAYPOINTS = 1_000_000
_LIMIT_TOLERANCE = 1e-4

type MakeRules = Callable[[World, Linkage, Fits], Rules]


class Group:
    """The joints that a path names, with the others that it depends on. It keeps its rig while that stays the same.

    leaders: The named joints, then the rest of their robots', which stay where the snapshot has them.
    robot: The one robot whose planned joints they are; None if they are several robots', or a capability's too.
    """

    def __init__(self, bench: Bench, names: Sequence[str], robot: str | None, rules: MakeRules = Rules) -> None:
        self._bench, self._rules, linkage, kinematics = bench, rules, bench.linkage, bench.cell.kinematics
        self._given = [kinematics.movable[kinematics.column[name]] for name in _resolved(bench.cell, names, robot)]
        self._taken = [i for i, joint in enumerate(self._given) if joint.mimic is None]
        self.named = [self._given[i].name for i in self._taken]
        self._limits = np.array([(self._given[i].lower, self._given[i].upper) for i in self._taken]).T
        for joint in self._given:
            if joint.mimic is not None and joint.mimic.leader not in self.named:
                raise CheckRefused(f"{joint.name} only follows {joint.mimic.leader}. Name that joint in the path.")
        owners = list(dict.fromkeys([*([robot] if robot else []), *map(linkage.owner, self.named)]))
        leaders = list(
            dict.fromkeys([*self.named, *(name for each in owners for name in linkage.planned.get(each, ()))])
        )
        self.robot = owners[0] if set(leaders) == set(linkage.planned.get(owners[0], ())) else None
        self.leaders = leaders if self.robot else [*leaders, *linkage.above(leaders)]
        self._held = [kinematics.column[name] for name in self.leaders[len(self.named) :]]
        self._held_robots = {linkage.owner(name) for name in self.leaders[len(self.named) :]}
        self.dependencies = Dependencies(linkage, self.leaders, self.named)
        self._rig: tuple[Hashable, Rig] | None = None

    def accepted(self, waypoints: ArrayLike) -> Floats:
        """A copy of the waypoints without their followers. Raises CheckRefused unless they can be driven."""
        try:
            given = np.array(waypoints, dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise CheckRefused(f"Each waypoint must be {len(self._given)} numbers, one for each joint.") from error
        if given.ndim != 2 or given.shape[1] != len(self._given) or not 0 < len(given) <= MAX_WAYPOINTS:
            wanted = f"1 to {MAX_WAYPOINTS:,} waypoints of {len(self._given)} numbers each"
            raise CheckRefused(f"A path needs {wanted}, but this one has the shape {given.shape}.")
        if not np.isfinite(given).all():
            self._refuse(given, ~np.isfinite(given), "which is no position")
        taken = given if len(self._taken) == len(self._given) else self._without_followers(given)
        if (
            outside := (taken < self._limits[0] - _LIMIT_TOLERANCE) | (taken > self._limits[1] + _LIMIT_TOLERANCE)
        ).any():
            row, column = np.argwhere(outside)[0].tolist()
            low, high = self._limits[:, column]
            where = f"Waypoint {row} puts {self.named[column]} at {taken[row, column]:g}"
            raise CheckRefused(f"{where}, outside its limits of {low:g} to {high:g}. Paths are in radians and metres.")
        return taken

    def stale(self, snapshot: CellSnapshot) -> list[Reason]:
        """The stale robots of which the path leaves a joint unnamed."""
        return [stale_robot(robot) for robot in sorted(snapshot.stale_robots & self._held_robots)]

    def course(self, world: World, key: Hashable, waypoints: Floats) -> Course:
        rig = self._rig[1] if self._rig is not None and self._rig[0] == key else self._new_rig(world)
        if self._held:
            waypoints = np.hstack([waypoints, np.tile(world.snapshot.joint_positions[self._held], (len(waypoints), 1))])
        course, self._rig = Course(rig, waypoints), (key, rig)
        return course

    def _new_rig(self, world: World) -> Rig:
        snapshot, held = world.snapshot, self._held
        doubt = np.zeros(len(self.leaders))
        spread = np.abs(snapshot.joint_ranges[held] - snapshot.joint_positions[held, None]).max(axis=1)
        doubt[len(self.named) :] = spread + snapshot.joint_stray[held]
        rules = self._rules(world, self._bench.linkage, self._bench.fits)
        return Rig(snapshot, self.leaders, self._bodies(world), rules, doubt)

    def _bodies(self, world: World) -> list[Body]:
        if self.robot is not None:
            return [*world.links.values(), *world.mounted.values()]
        stray = world.snapshot.joint_stray * ~world.cell.kinematics.driven_by(self.leaders)
        exact = replace(pinned(world.snapshot, self.leaders), joint_stray=stray)
        return self._bench.linkage.riders(world_of(exact), self.leaders)

    def _without_followers(self, given: Floats) -> Floats:
        taken = given[:, self._taken]
        mimics = [joint.mimic or Mimic(joint.name) for joint in self._given]
        due = [taken[:, self.named.index(mimic.leader)] * mimic.multiplier + mimic.offset for mimic in mimics]
        if (astray := np.abs(given - np.transpose(due)) > _LIMIT_TOLERANCE).any():
            self._refuse(given, astray, "which is not where the joint that it follows puts it")
        return taken

    def _refuse(self, given: Floats, wrong: ArrayLike, why: str) -> None:
        row, column = np.argwhere(wrong)[0].tolist()
        raise CheckRefused(f"Waypoint {row} puts {self._given[column].name} at {given[row, column]:g}, {why}.")


@dataclass(frozen=True, eq=False)
class Trajectory:
    group: Group
    waypoints: Floats

    @property
    def robot(self) -> str | None:
        return self.group.robot

    def unanswerable(self, snapshot: CellSnapshot) -> Sequence[Reason]:
        return self.group.stale(snapshot)

    def key(self, snapshot: CellSnapshot) -> Hashable:
        return self.group.dependencies.key(snapshot)

    inner_key = key

    def courses(self, world: World, key: Hashable) -> Sequence[Course]:
        return [self.group.course(world, key, self.waypoints)]


def _resolved(cell: Cell, names: Sequence[str], robot: str | None) -> list[str]:
    """Cell-wide names for those that are cell-wide, a JointState's, or local to the robot."""
    if robot is not None and robot not in cell.instances:
        raise CheckRefused(f"The cell has no instance {robot!r}.{did_you_mean(robot, cell.instances)}")
    local = cell.instances[robot].joints if robot else {}
    known = {**cell.joint_names, **local, **{name: name for name in cell.kinematics.column}}
    if not names:
        raise CheckRefused("The path names no joint.")
    joints: list[str] = []
    for name in names:
        if name not in known:
            raise CheckRefused(f"The cell has no movable joint {name!r}.{did_you_mean(name, known)}")
        if known[name] in joints:
            raise CheckRefused(f"The path names {known[name]} twice.")
        joints.append(known[name])
    return joints
