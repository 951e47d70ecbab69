"""The one entry to every check."""

from collections.abc import Hashable, Sequence
from functools import lru_cache, partial
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from cell_scene.geometry.poses import Mask
from cell_scene.model.cell import Cell
from cell_scene.planners.checks.context import CheckContext
from cell_scene.planners.checks.linkage import as_seen, stale_robot
from cell_scene.planners.checks.moving_bodies import MovingBodies
from cell_scene.planners.checks.obstacles import Obstacles
from cell_scene.planners.checks.pairs import RestRules
from cell_scene.planners.checks.paths import STANDING, Path
from cell_scene.planners.checks.results import CheckRefused, Clearance, Result
from cell_scene.planners.checks.strokes import Stroke
from cell_scene.planners.checks.timing import Derivatives, Start
from cell_scene.planners.checks.trajectories import JointGroup, Trajectory
from cell_scene.planners.checks.verdicts import Objections
from cell_scene.planners.checks.watch import BodiesOnPath, Watch
from cell_scene.scene.snapshot import CellSnapshot, Reason

type StartGiven = Start | Literal["current"] | None
type _TimingGiven = tuple[ArrayLike | None, Derivatives, Derivatives]


class Checker:
    """Answers for any snapshot of one cell. Keep it: it works out only what differs from the snapshot before.

    Threads may share one, but then take turns. With one each they run at once, since the proof releases the GIL.
    """

    def __init__(self, cell: Cell) -> None:
        self.cell = cell
        self.context = CheckContext(cell)
        self._group = lru_cache(maxsize=32)(partial(JointGroup, self.context))
        self._strokes: dict[tuple[str, str], Watch] = {}

    def check_trajectory(
        self,
        snapshot: CellSnapshot,
        joints: Sequence[str],
        waypoints: ArrayLike,
        robot: str | None = None,
        *,
        times_s: ArrayLike | None = None,
        velocities: Derivatives = None,
        accelerations: Derivatives = None,
        start: StartGiven = None,
    ) -> Result:
        """Checks a path: straight lines in joint space, or the curve that joint_trajectory_controller would run.

        Args:
            snapshot: The state of the cell. A joint that the path does not name stays where this has it.
            joints: By their cell-wide names, by those in JointState messages, or by the local ones of ``robot``. They
                may be several robots'.
            waypoints: (N, len(joints)), in radians and metres.
            robot: The instance whose local names are meant.
            times_s: (N,) from the start, rising. With them, speed limits are checked and contacts have a time.
            velocities: (N, len(joints)). A segment is a cubic if both its ends have them. A row may be None or empty.
            accelerations: Likewise. With them too, a segment is a quintic.
            start: Adds the controller's segment from this state, at time 0, to the first waypoint. "current" is where
                the snapshot has the joints, at rest.

        Returns:
            The verdict and any contacts. An untrusted snapshot or a broken speed limit never gives "clear".

        Raises:
            CheckRefused: The path names no joints of this cell, leaves their limits, or would be misread.
        """
        group = self._group(tuple(joints), robot)
        if isinstance(start, str):
            timing = times_s, velocities, accelerations
            question = _trajectory(group, waypoints, start, timing)
            if reasons := self._unanswerable(question, snapshot):
                return Result.of(snapshot, reasons=reasons)
            return group.check(snapshot, question.path(snapshot))
        return group.check(snapshot, group.reader.path(waypoints, times_s, velocities, accelerations, start))

    def watch(
        self,
        joints: Sequence[str],
        waypoints: ArrayLike,
        robot: str | None = None,
        *,
        times_s: ArrayLike | None = None,
        velocities: Derivatives = None,
        accelerations: Derivatives = None,
        start: StartGiven = None,
    ) -> Watch:
        """The check of `check_trajectory`, to be repeated cheaply on each new snapshot.

        A start of "current" is taken from the first snapshot that says where the joints stand, and is kept.
        """
        timing = times_s, velocities, accelerations
        return Watch(self.context, _trajectory(self._group(tuple(joints), robot), waypoints, start, timing))

    def clearance(
        self,
        snapshot: CellSnapshot,
        joints: Sequence[str],
        waypoints: ArrayLike,
        robot: str | None = None,
        *,
        times_s: ArrayLike | None = None,
        velocities: Derivatives = None,
        accelerations: Derivatives = None,
        start: StartGiven = None,
    ) -> Clearance:
        """Finds where a path comes nearest to anything that it must keep apart from.

        Arguments and errors are those of `check_trajectory`.

        Returns:
            The distance without padding, which is up to 0.1 mm too small and never too large, its pair and its place.
        """
        group = self._group(tuple(joints), robot)
        timing = times_s, velocities, accelerations
        question = _trajectory(group, waypoints, start, timing)
        if reasons := self._unanswerable(question, snapshot):
            return Clearance(0.0, reasons=(*reasons, *snapshot.reasons))
        return group.clearance(snapshot, question.path(snapshot))

    def check_edges(
        self,
        snapshot: CellSnapshot,
        joints: Sequence[str],
        starts: ArrayLike,
        ends: ArrayLike,
        robot: str | None = None,
    ) -> Mask:
        """Checks many straight edges in one call, for a planner.

        Args:
            snapshot: The state of the cell.
            joints: As for `check_trajectory`.
            starts: (N, len(joints)), in radians and metres.
            ends: Likewise.
            robot: The instance whose local names are meant.

        Returns:
            (N,) True for each edge that `check_trajectory` would call clear.

        Raises:
            CheckRefused: As `check_trajectory` would for any of the edges.
        """
        group = self._group(tuple(joints), robot)
        self.context.require_own(snapshot)
        if all(isinstance(each, np.ndarray | list | tuple) and not len(each) for each in (starts, ends)):
            return np.zeros(0, dtype=bool)
        return group.clear_edges(snapshot, group.reader.edges(starts, ends))

    def group(self, joints: Sequence[str], robot: str | None = None) -> JointGroup:
        """For the checks of `cell_scene.programs`, whose paths need no reading."""
        return self._group(tuple(joints), robot)

    def start_of(self, snapshot: CellSnapshot, joints: Sequence[str], robot: str | None = None) -> Start:
        """Where the snapshot has these joints, at rest. It does not say whether that is fresh."""
        self.context.require_own(snapshot)
        return self._group(tuple(joints), robot).start(snapshot)

    def check_stroke(self, snapshot: CellSnapshot, instance: str, capability: str) -> Result:
        """Checks whether a module can run a capability, with everything else where it is now. Asking again is cheap.

        Args:
            snapshot: The state of the cell.
            instance: The module's name in the cell file, such as "nest1".
            capability: One of its capabilities, such as "clamp".

        Returns:
            The verdict and any contacts. An untrusted snapshot never gives "clear".

        Raises:
            CheckRefused: The cell has no such instance or capability.
        """
        if (instance, capability) not in self._strokes:
            self._strokes[instance, capability] = Watch(self.context, Stroke(self.context, instance, capability))
        return self._strokes[instance, capability].update(as_seen(snapshot))

    def check_state(self, snapshot: CellSnapshot) -> Result:
        """Checks whether any body overlaps another, or any robot stands within a padding.

        Args:
            snapshot: The state of the cell.

        Returns:
            The verdict and any contacts. A robot without fresh joint states makes it "unknown".

        Raises:
            CheckRefused: The snapshot is of another cell.
        """
        results = [Watch(self.context, _AtRest(self.context)).update(snapshot)]
        for robot, joints in self.context.linkage.planned.items():
            if joints and robot not in snapshot.stale_robots:
                here = snapshot.joint_positions[None, [self.cell.kinematics.column[joint] for joint in joints]]
                results.append(self._group(joints, robot).check(snapshot, Path.straight(here)))
        contacts = [contact for result in results for contact in result.contacts]
        reasons = [reason for result in results for reason in result.reasons]
        return Result.of(snapshot, contacts, [*map(stale_robot, sorted(snapshot.stale_robots)), *reasons])

    def _unanswerable(self, question: Trajectory, snapshot: CellSnapshot) -> Sequence[Reason]:
        self.context.require_own(snapshot)
        return question.unanswerable(snapshot)


def _trajectory(group: JointGroup, waypoints: ArrayLike, start: StartGiven, timing: _TimingGiven) -> Trajectory:
    if not isinstance(start, str):
        return Trajectory(group, group.reader.path(waypoints, *timing, start))
    if start != "current":
        raise CheckRefused(f'`start` is a Start, "current" or None, and not {start!r}.')
    return Trajectory(group, group.reader.awaiting_start(waypoints, *timing))


class _AtRest:
    """Every body against every other, but for those that a stale robot carries."""

    robot = None

    def __init__(self, context: CheckContext) -> None:
        self._context = context

    def unanswerable(self, snapshot: CellSnapshot) -> Sequence[Reason]:
        return ()

    def key(self, snapshot: CellSnapshot) -> Hashable:
        return snapshot

    def motions(self, obstacles: Obstacles) -> Sequence[BodiesOnPath]:
        world = obstacles.world
        snapshot = world.snapshot
        linkage = self._context.linkage
        placed = [name for name in world if snapshot.stale_robots.isdisjoint(linkage.robots_above(name, snapshot))]
        rules = RestRules(world, linkage, self._context.designed)
        moving = MovingBodies(obstacles.store, snapshot, (), [world[name] for name in placed], rules)
        return [BodiesOnPath(moving, STANDING, ~moving.others)]

    def objections(self, snapshot: CellSnapshot) -> Objections:
        return (), ()
