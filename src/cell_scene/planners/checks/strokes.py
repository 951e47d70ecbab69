"""May this capability run, with everything else where it is now?"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from cell_scene.actuation.turns import stroke_targets
from cell_scene.errors import did_you_mean
from cell_scene.geometry.poses import Floats, invert
from cell_scene.planners.checks.context import CheckContext
from cell_scene.planners.checks.holds import pushes, stops, stroke_objections
from cell_scene.planners.checks.linkage import Dependencies, pinned, stale_robot, with_ranges
from cell_scene.planners.checks.moving_bodies import MovingBodies
from cell_scene.planners.checks.obstacles import Obstacles
from cell_scene.planners.checks.pairs import PushRules, StrokeRules
from cell_scene.planners.checks.paths import STANDING, Path
from cell_scene.planners.checks.results import CheckRefused
from cell_scene.planners.checks.verdicts import Objections
from cell_scene.planners.checks.watch import BodiesOnPath
from cell_scene.scene.snapshot import CellSnapshot, Reason
from cell_scene.world.world import world_of


class Stroke:
    """The joints go to their targets together, which tells whether the jaws meet each other.

    Where that one line does not cover all that the links can occupy, because the start is a range or several of the
    joints carry one link and may run in any order, their sweeps are checked against everything else too.
    """

    robot = None

    def __init__(self, context: CheckContext, instance: str, capability: str) -> None:
        cell = context.cell
        linkage = context.linkage
        kinematics = context.cell.kinematics
        if instance not in cell.instances:
            raise CheckRefused(f"The cell has no instance {instance!r}.{did_you_mean(instance, cell.instances)}")
        if capability not in (known := cell.instances[instance].capabilities):
            hint = did_you_mean(capability, known) or f" It has: {', '.join(known) or 'none'}."
            raise CheckRefused(f"{instance} has no capability {capability!r}.{hint}")
        self._context = context
        self._capability = known[capability]
        self._instance = cell.instances[instance]
        self.joints = tuple(self._capability.targets)
        self._columns = [kinematics.column[joint] for joint in self.joints]
        self._carriers = linkage.above(self.joints)
        self._carrier_columns = [kinematics.column[joint] for joint in self._carriers]
        self._carrying_modules = {linkage.owner(joint) for joint in self._carriers}
        self._chained = bool((sum((linkage.below([joint]) for joint in self.joints), np.zeros(1)) > 1).any())
        self._dependencies = Dependencies(linkage, self.joints)

    def unanswerable(self, snapshot: CellSnapshot) -> Sequence[Reason]:
        return [stale_robot(robot) for robot in sorted(snapshot.stale_robots & self._carrying_modules)]

    def key(self, snapshot: CellSnapshot) -> Hashable:
        stopped = tuple(stops(snapshot, self._instance, self._capability).values())
        pushed = tuple((name, poses.tobytes()) for name, poses in pushes(snapshot, self._instance, self._capability))
        return self._dependencies.key(snapshot), stopped, pushed

    def objections(self, snapshot: CellSnapshot) -> Objections:
        return stroke_objections(snapshot, self._instance, self._capability, Path.straight(self.waypoints(snapshot)))

    def waypoints(self, snapshot: CellSnapshot) -> Floats:
        """From where the joints stand to their targets; only the targets if the start is a range."""
        low, high = snapshot.joint_ranges[self._columns].T
        targets = self._targets(snapshot)
        for joint, stop in stops(snapshot, self._instance, self._capability).items():
            targets[self.joints.index(joint)] = stop
        return np.array([targets if (low != high).any() else low, targets])

    def motions(self, obstacles: Obstacles) -> Sequence[BodiesOnPath]:
        if not self.joints:
            return []
        world = obstacles.world
        snapshot = world.snapshot
        linkage = self._context.linkage
        rules = StrokeRules(world, linkage, self._context.designed, self._capability)
        ranged = snapshot.joint_ranges[:, 0] != snapshot.joint_ranges[:, 1]
        is_placed = not ranged[self._carrier_columns].any()
        exact = world_of(pinned(snapshot, [*self.joints, *self._carriers]))
        moving = MovingBodies(obstacles.store, snapshot, self.joints, linkage.riders(exact, self.joints), rules)
        motions = [BodiesOnPath(moving, Path.straight(self.waypoints(snapshot)), moving.others & is_placed)]
        if self._chained or not is_placed or ranged[self._columns].any():
            swept = world_of(with_ranges(snapshot, self._joined_ranges(snapshot)))
            bodies = [swept[name] for name in sorted(moving.names)]
            unpadded = [replace(body, padding_m=body.padding_m - world.cell.margin_m) for body in bodies]
            still = MovingBodies(obstacles.store, snapshot, (), unpadded, rules)
            motions.append(BodiesOnPath(still, STANDING, still.others))
        return [*motions, *self._pushed_parts(obstacles)]

    def _pushed_parts(self, obstacles: Obstacles) -> Iterator[BodiesOnPath]:
        """Each part that the jaws push, standing at each step of its way."""
        world = obstacles.world
        snapshot = world.snapshot
        rules = PushRules(world, self._context.linkage, self._context.designed, self._instance)
        for name, poses in pushes(snapshot, self._instance, self._capability):
            part_from_body = invert(snapshot.link_pose(name)) @ world[name].pose
            for pose in poses:
                body = replace(world[name], pose=pose @ part_from_body, padding_m=0.0)
                still = MovingBodies(obstacles.store, snapshot, (), [body], rules)
                yield BodiesOnPath(still, STANDING, still.others)

    def _targets(self, snapshot: CellSnapshot) -> list[float]:
        """A continuous joint may go whole turns beyond its target."""
        return stroke_targets(snapshot.cell.kinematics, self._instance, self._capability, snapshot.joint_ranges)

    def _joined_ranges(self, snapshot: CellSnapshot) -> Floats:
        ranges = snapshot.joint_ranges.copy()
        ranges[self._columns, 0] = np.minimum(ranges[self._columns, 0], self._targets(snapshot))
        ranges[self._columns, 1] = np.maximum(ranges[self._columns, 1], self._targets(snapshot))
        return ranges
