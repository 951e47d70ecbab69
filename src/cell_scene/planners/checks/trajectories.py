"""Is this path of these joints clear?"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType

import numpy as np

from cell_scene.planners.checks.context import CheckContext
from cell_scene.planners.checks.fits import DesignedContacts
from cell_scene.planners.checks.holds import partings
from cell_scene.planners.checks.linkage import Dependencies, Linkage, pinned, stale_robot, unplaced_joint
from cell_scene.planners.checks.moving_bodies import Rig
from cell_scene.planners.checks.obstacles import Obstacles
from cell_scene.planners.checks.pairs import Rules
from cell_scene.planners.checks.paths import Path
from cell_scene.planners.checks.reading import PathReader
from cell_scene.planners.checks.results import Result
from cell_scene.planners.checks.stages import Inquiry, Stage
from cell_scene.planners.checks.timing import Start
from cell_scene.planners.checks.verdicts import Objections, result_of
from cell_scene.planners.checks.watch import Course
from cell_scene.scene.snapshot import CellSnapshot, Reason
from cell_scene.world.world import Body, World, world_of

type MakeRules = Callable[[World, Linkage, DesignedContacts], Rules]


class Group:
    """The joints that a path names, with the others that it depends on. It keeps its rig while that stays the same.

    named: The columns of its paths.
    leaders: Those, then the rest of their robots' joints, which stay where the snapshot has them.
    robot: The one robot whose planned joints they are; None if they are several robots', or a capability's too.
    """

    def __init__(
        self,
        bench: CheckContext,
        names: Sequence[str],
        robot: str | None,
        rules: MakeRules = Rules,
        clearances_m: Mapping[str, float] = MappingProxyType({}),
        *,
        is_recorded: bool = False,
    ) -> None:
        self._is_recorded = is_recorded
        """``clearances_m`` is as for a Rig."""
        linkage = bench.linkage
        self._bench = bench
        self._rules = rules
        self._clearances_m = clearances_m
        self.reader = PathReader(bench.cell, names, robot)
        self.named = self.reader.named
        owners = list(dict.fromkeys([*([robot] if robot else []), *map(linkage.owner, self.named)]))
        planned = (name for owner in owners for name in linkage.planned.get(owner, ()))
        leaders = list(dict.fromkeys([*self.named, *planned]))
        self.robot = owners[0] if set(leaders) == set(linkage.planned.get(owners[0], ())) else None
        self.leaders = leaders if self.robot else [*leaders, *linkage.above(leaders)]
        self._held = self.leaders[len(self.named) :]
        self._held_robots = {linkage.owner(name) for name in self._held}
        self.dependencies = Dependencies(linkage, self.leaders, self.named)
        self._key: Hashable = None
        self._stage: Stage | None = None

    def stale(self, snapshot: CellSnapshot) -> list[Reason]:
        """The stale robots of which the path leaves a joint unnamed."""
        if not snapshot.stale_robots:
            return []
        return [stale_robot(robot) for robot in sorted(snapshot.stale_robots & self._held_robots)]

    def start(self, snapshot: CellSnapshot) -> Start:
        """Where the snapshot has the joints, at rest."""
        return Start(snapshot.joint_positions[[snapshot.cell.kinematics.column[name] for name in self.reader.given]])

    def doubts_of_start(self, snapshot: CellSnapshot) -> list[Reason]:
        """Why the snapshot does not say where the joints stand, if it does not."""
        if stale := snapshot.stale_robots.intersection(map(self._bench.linkage.owner, self.leaders)):
            return [stale_robot(robot) for robot in sorted(stale)]
        ranges = snapshot.joint_ranges[[snapshot.cell.kinematics.column[name] for name in self.named]]
        return [unplaced_joint(name) for name, (low, high) in zip(self.named, ranges, strict=True) if low != high]

    def stage(self, snapshot: CellSnapshot) -> Stage:
        """Its rig among the snapshot's obstacles."""
        older = self._stage
        if older is not None and older.obstacles.world.snapshot is snapshot:
            return older
        self._bench.require_own(snapshot)
        obstacles = self._bench.obstacles(snapshot, self.robot)
        key = obstacles.store, self.dependencies.key(snapshot)
        if older is not None and key == self._key:
            self._stage = Stage(older.rig, obstacles, older.rig.others, older)
        else:
            rig = self._rig(obstacles)
            self._stage = Stage(rig, obstacles, rig.others)
            self._key = key
        return self._stage

    def check(self, snapshot: CellSnapshot, path: Path) -> Result:
        """As the first update of a Watch would answer."""
        with self._bench.lock:
            if reasons := self.stale(snapshot):
                self._bench.require_own(snapshot)
                return Result.of(snapshot, reasons=reasons)
            inquiry = Inquiry(self.stage(snapshot), path)
            first = inquiry.first_finding()
            found = () if first is None else ((inquiry, first),)
            return result_of(self._bench, snapshot, found, self.objections(snapshot, path))

    def objections(self, snapshot: CellSnapshot, path: Path) -> Objections:
        if not snapshot.engaged:
            return (), path.reasons
        torn, early = partings(snapshot, self.named, path)
        # A recorded robot may have left after a stroke that we heard of late. The part's padding covers that.
        return torn, path.reasons if self._is_recorded else (*path.reasons, *early)

    def _rig(self, obstacles: Obstacles) -> Rig:
        world = obstacles.world
        snapshot = world.snapshot
        held = [snapshot.cell.kinematics.column[name] for name in self._held]
        spread = np.abs(snapshot.joint_ranges[held] - snapshot.joint_positions[held, None]).max(axis=1)
        doubts = dict(zip(self._held, (spread + snapshot.joint_stray[held]).tolist(), strict=True))
        rules = self._rules(world, self._bench.linkage, self._bench.fits)
        return Rig(obstacles.store, snapshot, self.named, self._bodies(world), rules, doubts, self._clearances_m)

    def _bodies(self, world: World) -> list[Body]:
        if self.robot is not None:
            return [*world.links.values(), *world.mounted.values()]
        stray = world.snapshot.joint_stray * ~world.cell.kinematics.driven_by(self.leaders)
        exact = replace(pinned(world.snapshot, self.leaders), joint_stray=stray)
        return self._bench.linkage.riders(world_of(exact), self.leaders)


class Trajectory:
    """A path of a group, as a question to watch.

    ``path`` may be a function of the start. It is then taken from the first snapshot that says where the joints stand.
    """

    def __init__(self, group: Group, path: Path | Callable[[Start], Path]) -> None:
        self._group = group
        self._path = path
        self.robot = group.robot

    def path(self, snapshot: CellSnapshot) -> Path:
        if not isinstance(self._path, Path):
            self._path = self._path(self._group.start(snapshot))
        return self._path

    def unanswerable(self, snapshot: CellSnapshot) -> Sequence[Reason]:
        if isinstance(self._path, Path):
            return self._group.stale(snapshot)
        return self._group.doubts_of_start(snapshot)

    def key(self, snapshot: CellSnapshot) -> Hashable:
        return self._group.dependencies.key(snapshot)

    def courses(self, obstacles: Obstacles) -> Sequence[Course]:
        snapshot = obstacles.world.snapshot
        rig = self._group.stage(snapshot).rig
        return [Course(rig, self.path(snapshot), rig.others)]

    def objections(self, snapshot: CellSnapshot) -> Objections:
        return self._group.objections(snapshot, self.path(snapshot))
