"""The one entry to every check."""

from collections.abc import Hashable, Sequence
from functools import lru_cache, partial

import numpy as np
from numpy.typing import ArrayLike

from cell_scene.cell.model import Cell
from cell_scene.planners.checks.linkage import stale_robot
from cell_scene.planners.checks.proof import Course
from cell_scene.planners.checks.results import Result
from cell_scene.planners.checks.rig import Rig
from cell_scene.planners.checks.rules import RestRules
from cell_scene.planners.checks.strokes import Stroke
from cell_scene.planners.checks.trajectories import Group, Trajectory
from cell_scene.planners.checks.watch import Bench, Watch
from cell_scene.planners.world import World
from cell_scene.scene.snapshot import CellSnapshot, Reason


class Checker:
    """Answers for any snapshot of one cell. Keep it: it works out only what differs from the snapshot before.

    It is not thread-safe. A request that makes no sense raises ``CheckRefused``.
    """

    def __init__(self, cell: Cell) -> None:
        self.cell, self.bench = cell, Bench(cell)
        self._group = lru_cache(maxsize=32)(partial(Group, self.bench))
        self._strokes: dict[tuple[str, str], Watch] = {}

    def check_trajectory(
        self, snapshot: CellSnapshot, joints: Sequence[str], waypoints: ArrayLike, robot: str | None = None
    ) -> Result:
        """Checks the straight lines in joint space between waypoints (N, len(joints)), in radians and metres.

        Joints go by their cell-wide names, by those in JointState messages, or by the local ones of ``robot``. They may
        be several robots'. A joint that is not named stays where the snapshot has it.
        """
        return self.watch(joints, waypoints, robot).update(snapshot)

    def watch(self, joints: Sequence[str], waypoints: ArrayLike, robot: str | None = None) -> Watch:
        """The same check, to be repeated cheaply on each new snapshot."""
        group = self._group(tuple(joints), robot)
        return Watch(self.bench, Trajectory(group, group.accepted(waypoints)))

    def check_stroke(self, snapshot: CellSnapshot, instance: str, capability: str) -> Result:
        """May the capability run, with the robots and everything else where they are now? Asking again is cheap."""
        if (instance, capability) not in self._strokes:
            self._strokes[instance, capability] = Watch(self.bench, Stroke(self.bench, instance, capability))
        return self._strokes[instance, capability].update(snapshot)

    def check_state(self, snapshot: CellSnapshot) -> Result:
        """Does any body overlap another, or any robot stand within a padding?"""
        results = [Watch(self.bench, _AtRest(self.bench)).update(snapshot)]
        for robot, joints in self.bench.linkage.planned.items():
            if joints and robot not in snapshot.stale_robots:
                here = snapshot.joint_positions[None, [self.cell.kinematics.column[joint] for joint in joints]]
                results.append(Watch(self.bench, Trajectory(self._group(joints, robot), here)).update(snapshot))
        contacts = [contact for result in results for contact in result.contacts]
        reasons = [reason for result in results for reason in result.reasons]
        return Result.of(snapshot, contacts, [*map(stale_robot, sorted(snapshot.stale_robots)), *reasons])


class _AtRest:
    """Every body against every other, but for those that a stale robot carries."""

    robot = None

    def __init__(self, bench: Bench) -> None:
        self._bench = bench

    def unanswerable(self, snapshot: CellSnapshot) -> Sequence[Reason]:
        return ()

    def key(self, snapshot: CellSnapshot) -> Hashable:
        return snapshot

    inner_key = key

    def courses(self, world: World, key: Hashable) -> Sequence[Course]:
        snapshot, linkage = world.snapshot, self._bench.linkage
        placed = [name for name in world if snapshot.stale_robots.isdisjoint(linkage.robots_above(name, snapshot))]
        rig = Rig(snapshot, (), [world[name] for name in placed], RestRules(world, linkage, self._bench.fits))
        return [Course(rig, np.empty((1, 0)), ~rig.others)]
