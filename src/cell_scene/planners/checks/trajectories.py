"""Is this path of these joints clear?"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType

import numpy as np

from cell_scene.geometry.poses import Mask
from cell_scene.planners.checks.context import CheckContext
from cell_scene.planners.checks.designed_contacts import DesignedContacts
from cell_scene.planners.checks.holds import partings
from cell_scene.planners.checks.linkage import Dependencies, Linkage, pinned, stale_robot, unplaced_joint
from cell_scene.planners.checks.moving_bodies import MovingBodies
from cell_scene.planners.checks.obstacles import Obstacles
from cell_scene.planners.checks.pairs import Rules
from cell_scene.planners.checks.path_reader import PathReader
from cell_scene.planners.checks.paths import Path
from cell_scene.planners.checks.proofs import PathProof, ProofSetup
from cell_scene.planners.checks.results import Clearance, Result
from cell_scene.planners.checks.timing import Start
from cell_scene.planners.checks.verdicts import Objections, clearance_of, result_of
from cell_scene.planners.checks.watch import BodiesOnPath
from cell_scene.proof.records import Curve
from cell_scene.scene.snapshot import CellSnapshot, Reason
from cell_scene.world.world import Body, World, world_of

type MakeRules = Callable[[World, Linkage, DesignedContacts, Sequence[str]], Rules]


class JointGroup:
    """The joints that a path names, with the others that it depends on. It keeps their bodies while it can.

    named: The columns of its paths.
    leaders: Those, then the rest of their robots' joints, which stay where the snapshot has them.
    robot: The one robot whose planned joints they are; None if they are several robots', or a capability's too.
    """

    def __init__(
        self,
        context: CheckContext,
        names: Sequence[str],
        robot: str | None,
        rules: MakeRules = Rules,
        clearances_m: Mapping[str, float] = MappingProxyType({}),
        *,
        is_recorded: bool = False,
    ) -> None:
        """``clearances_m`` is as for MovingBodies."""
        linkage = context.linkage
        self._context = context
        self._is_recorded = is_recorded
        self._rules = rules
        self._clearances_m = clearances_m
        self.reader = PathReader(context.cell, names, robot)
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
        self._setup: ProofSetup | None = None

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
        if stale := snapshot.stale_robots.intersection(map(self._context.linkage.owner, self.leaders)):
            return [stale_robot(robot) for robot in sorted(stale)]
        ranges = snapshot.joint_ranges[[snapshot.cell.kinematics.column[name] for name in self.named]]
        return [unplaced_joint(name) for name, (low, high) in zip(self.named, ranges, strict=True) if low != high]

    def setup(self, snapshot: CellSnapshot) -> ProofSetup:
        """Its bodies among the snapshot's obstacles."""
        older = self._setup
        if older is not None and older.obstacles.world.snapshot is snapshot:
            return older
        self._context.require_own(snapshot)
        obstacles = self._context.obstacles(snapshot, self.robot)
        key = obstacles.store, self.dependencies.key(snapshot)
        if older is not None and key == self._key:
            self._setup = ProofSetup(older.moving, obstacles, older.moving.others, older)
        else:
            moving = self._moving_bodies(obstacles)
            self._setup = ProofSetup(moving, obstacles, moving.others)
            self._key = key
        return self._setup

    def check(self, snapshot: CellSnapshot, path: Path) -> Result:
        """As the first update of a Watch would answer."""
        with self._context.lock:
            if reasons := self.stale(snapshot):
                self._context.require_own(snapshot)
                return Result.of(snapshot, reasons=reasons)
            proof = PathProof(self.setup(snapshot), path)
            first = proof.first_finding()
            found = () if first is None else ((proof, first),)
            return result_of(self._context, snapshot, found, self.objections(snapshot, path))

    def clearance(self, snapshot: CellSnapshot, path: Path) -> Clearance:
        with self._context.lock:
            return clearance_of(self._context, snapshot, PathProof(self.setup(snapshot), path))

    def objections(self, snapshot: CellSnapshot, path: Path) -> Objections:
        if not snapshot.engaged:
            return (), path.reasons
        torn, early = partings(snapshot, self.named, path)
        # A recorded robot may have left after a stroke that we heard of late. The part's padding covers that.
        return torn, path.reasons if self._is_recorded else (*path.reasons, *early)

    def clear_edges(self, snapshot: CellSnapshot, edges: Curve, has_ends: Mask | None = None) -> Mask:
        """Whether `check` would call each edge clear. The arguments are as for a ProofSetup."""
        if snapshot.reasons or self.stale(snapshot):
            return np.zeros(len(edges.points) // 2, dtype=bool)
        with self._context.lock:
            clear = self.setup(snapshot).clear_edges(edges, has_ends)
        if any(self.objections(snapshot, Path(edges, 0.0))):  # Mostly nothing speaks against all of them in a row.
            for edge in np.flatnonzero(clear):
                path = Path.straight(edges.points[2 * edge : 2 * edge + 2])
                clear[edge] = not any(self.objections(snapshot, path))
        return clear

    def _moving_bodies(self, obstacles: Obstacles) -> MovingBodies:
        world = obstacles.world
        snapshot = world.snapshot
        held = [snapshot.cell.kinematics.column[name] for name in self._held]
        spread = np.abs(snapshot.joint_ranges[held] - snapshot.joint_positions[held, None]).max(axis=1)
        doubts = dict(zip(self._held, (spread + snapshot.joint_stray[held]).tolist(), strict=True))
        rules = self._rules(world, self._context.linkage, self._context.designed, self.named)
        return MovingBodies(
            obstacles.store, snapshot, self.named, self._bodies(world), rules, doubts, self._clearances_m
        )

    def _bodies(self, world: World) -> list[Body]:
        if self.robot is not None:
            return [*world.links.values(), *world.mounted.values()]
        stray = world.snapshot.joint_stray * ~world.cell.kinematics.driven_by(self.leaders)
        exact = replace(pinned(world.snapshot, self.leaders), joint_stray=stray)
        return self._context.linkage.riders(world_of(exact), self.leaders)


class Trajectory:
    """A path of a group, as a question to watch.

    ``path`` may be a function of the start. It is then taken from the first snapshot that says where the joints stand.
    """

    def __init__(self, group: JointGroup, path: Path | Callable[[Start], Path]) -> None:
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

    def motions(self, obstacles: Obstacles) -> Sequence[BodiesOnPath]:
        snapshot = obstacles.world.snapshot
        moving = self._group.setup(snapshot).moving
        return [BodiesOnPath(moving, self.path(snapshot), moving.others)]

    def objections(self, snapshot: CellSnapshot) -> Objections:
        return self._group.objections(snapshot, self.path(snapshot))
