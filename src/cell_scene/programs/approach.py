"""The motion of an `at:` step: to a standoff before the feature, straight in, and straight out again."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from math import tau
from typing import NamedTuple

import numpy as np

from cell_scene.geometry.poses import Floats, invert, pose_from_xyz_rpy, rotation_about
from cell_scene.model.cell import Instance
from cell_scene.model.plan import Feature, Frame, OpStep, ToolMotion
from cell_scene.planners.checks.checker import Checker
from cell_scene.planners.checks.pairs import Rules
from cell_scene.planners.checks.results import Verdict
from cell_scene.planners.checks.trajectories import JointGroup
from cell_scene.programs.arms import Arm, poses_of
from cell_scene.programs.failures import NoMotion, millimetres
from cell_scene.programs.lines import Line
from cell_scene.programs.motions import Leg
from cell_scene.programs.moves import require_placed
from cell_scene.scene.snapshot import CellSnapshot

_SPINS_RAD = tuple(tau * eighths / 8 for eighths in (0, 1, -1, 2, -2, 3, -3, 4))
_POSTURES_PER_SPIN = 8
_SEARCHES = 3
_LONGEST_LINE_M = 10.0
_FACING = rotation_about((1.0, 0.0, 0.0), np.pi)
_WORLD = Frame("the world")


class _Work(NamedTuple):
    """One way to do the work: the checked line in, and the waypoints of the line out."""

    line_in: Leg
    line_out: Floats


class FeatureApproach:
    """``way_in`` is the first clear way to the feature. If there is none, it is the most direct one.

    Raises:
        NoMotion: No robot carries the tool, or it cannot reach the feature.
    """

    def __init__(self, checker: Checker, snapshot: CellSnapshot, step: OpStep, feature: Feature, number: int) -> None:
        """``number`` counts the plan's `at:` steps, to name their standoffs."""
        cell = checker.cell
        linkage = checker.context.linkage
        self._snapshot = snapshot
        self._motion = motion = cell.instances[step.instance].capabilities[step.capability].motion or ToolMotion()
        tool = _tool_of(checker, snapshot, step, motion)
        robots = linkage.robots_above(tool.root_link, snapshot)
        robot = max(robots, key=lambda name: cell.entity_row[cell.instances[name].root_link])
        self._joints = linkage.planned[robot]
        self._columns = [cell.kinematics.column[joint] for joint in self._joints]
        # The tip is the motion's frame, turned so that its Z is the direction of approach.
        x, y, z = motion.approach
        frame_from_tip = pose_from_xyz_rpy(rpy_rad=(0.0, np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)))
        self._tip = Frame(f"{tool.name}.{motion.frame}", tool.root_link, tool.frames[motion.frame] @ frame_from_tip)
        self._retreat_m = frame_from_tip[:3, :3].T @ motion.retreat / np.linalg.norm(motion.retreat) * motion.retreat_m
        place = Frame(feature.name, feature.link, feature.link_from_feature)
        require_placed(snapshot, place)
        self._world_from_feature = poses_of(cell, place, snapshot.joint_positions)
        self._free = checker.group(self._joints, robot)
        self._working = _working_group(checker, robot, tool, feature, motion.clearance_m)
        best = self._best()
        if best is None:
            raise NoMotion(
                f"{robot} cannot bring {tool.name} to standoff_{number} and straight on to {feature.name}, at "
                f"{millimetres(self._world_from_feature)}, within its joint limits. Move the part or the robot.",
                "OCM_POSE_UNREACHABLE",
            )
        self.way_in = [best[0], best[1].line_in]
        self._line_out = best[1].line_out

    def way_out(self, snapshot: CellSnapshot) -> Leg:
        """With whatever the capability has changed or picked up."""
        return Leg.checked(self._working, snapshot, self._line_out)

    def _best(self) -> tuple[Leg, _Work] | None:
        first = None
        workable: list[tuple[Leg, _Work]] = []
        for work in self._works():
            first = first or work
            if work.line_in.result.verdict is not Verdict.BLOCKED:
                direct = self._direct(work)
                if direct.result.verdict is not Verdict.BLOCKED or direct.result.contacts[0].fraction == 0:
                    return direct, work  # No other way is any better for a robot that starts in contact.
                workable.append((direct, work))
        searched = []
        for direct, work in islice((each for each in workable if each[0].has_free_ends()), _SEARCHES):
            searched.append((direct.searched(Arm(self._snapshot.cell, self._tip, self._joints).joints), work))
            if searched[-1][0].result.verdict is Verdict.CLEAR:
                return searched[-1]
        if searched or workable:
            return (searched or workable)[0]
        return first and (self._direct(first), first)

    def _direct(self, work: _Work) -> Leg:
        start = self._snapshot.joint_positions[self._columns]
        return Leg.checked(self._free, self._snapshot, np.array([start, work.line_in.waypoints[0]]))

    def _works(self) -> Iterator[_Work]:
        """The tool may spin about its axis. The least spin comes first; a free one serves arms with few joints."""
        cell = self._snapshot.cell
        start = self._snapshot.joint_positions
        facing = self._world_from_feature @ _FACING
        now = invert(facing) @ poses_of(cell, self._tip, start)
        least_rad = np.arctan2(now[1, 0] - now[0, 1], now[0, 0] + now[1, 1])
        for spin_rad, spins_freely in (*((each, False) for each in _SPINS_RAD), (0.0, True)):
            arm = Arm(cell, self._tip, self._joints, spins_freely=spins_freely)
            at_work = facing @ rotation_about((0.0, 0.0, 1.0), least_rad + spin_rad)
            for posture in arm.postures(at_work, start)[:_POSTURES_PER_SPIN]:
                try:
                    line_in, lengths_m = self._line(arm, at_work, (0.0, 0.0, -self._motion.approach_m), posture)
                    line_out, _ = self._line(arm, at_work, self._retreat_m, posture)
                except NoMotion:
                    continue
                least_s = lengths_m[::-1] / (self._motion.approach_speed_m_s or np.inf)
                yield _Work(Leg.checked(self._working, self._snapshot, line_in[::-1], least_s), line_out)

    def _line(
        self, arm: Arm, at_work: Floats, offset_m: Floats | tuple[float, float, float], posture: Floats
    ) -> tuple[Floats, Floats]:
        """Waypoints away from the work along an offset in the tip, and the lengths between them."""
        if not np.any(offset_m):
            return posture[None, self._columns], np.empty(0)
        line = Line(arm, _WORLD, at_work @ pose_from_xyz_rpy(offset_m), posture, posture)
        shares, postures = line.follow()
        return postures[:, self._columns], np.diff(shares) * line.length_m


def _working_group(checker: Checker, robot: str, tool: Instance, feature: Feature, clearance_m: float) -> JointGroup:
    """On its way in and out, the tool may touch the feature's module and the objects, but not press into them.

    From all other obstacles, it and what it carries keep the capability's clearance.
    """
    linkage = checker.context.linkage
    worked_on = (*checker.cell.instance_of_link[feature.link].links, *linkage.movable_objects)
    resting = frozenset(frozenset((link, name)) for link in tool.links for name in worked_on)
    clearances_m = dict.fromkeys((*tool.links, *linkage.movable_objects), clearance_m)
    return JointGroup(checker.context, linkage.planned[robot], robot, partial(Rules, resting=resting), clearances_m)


def _tool_of(checker: Checker, snapshot: CellSnapshot, step: OpStep, motion: ToolMotion) -> Instance:
    """The step's module. A robot's own capability works with the one tool on it that has the frame."""
    linkage = checker.context.linkage
    tool = checker.cell.instances[step.instance]
    mounted = [
        each
        for each in checker.cell.instances.values()
        if motion.frame in each.frames
        and step.instance in linkage.robots_above(each.root_link, snapshot)
        and snapshot.pose_of(each.root_link) is not None
    ]
    tool = mounted[0] if len(mounted) == 1 else tool
    if not linkage.robots_above(tool.root_link, snapshot) or snapshot.pose_of(tool.root_link) is None:
        raise NoMotion(f"No robot carries {tool.name}, so nothing can bring it to a feature. Remove the `at`.")
    if motion.frame not in tool.frames:
        raise NoMotion(f"{tool.name} has no frame {motion.frame!r} to bring to the feature. Add it to `frames`.")
    if not (any(motion.approach) and any(motion.retreat)) or max(motion.approach_m, motion.retreat_m) > _LONGEST_LINE_M:
        raise NoMotion(f"The `motion` of {step.capability} needs directions that are not zero, and under 10 m each.")
    return tool
