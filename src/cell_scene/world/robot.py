"""The joints between a planner's robot and each body, and what they make of the body: a pose, a sweep, a padding.

A planner holds its robot's base at one place. If the base itself is somewhere in a range, as on a rail, the way to an
obstacle leads backwards through those joints, so the obstacle is swept instead. Joints that carry both cancel.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil, floor, hypot

import numpy as np

from cell_scene.errors import CellSceneError, did_you_mean
from cell_scene.geometry.kinematics import Joint, JointKind, Mimic
from cell_scene.geometry.poses import IDENTITY, Floats, invert
from cell_scene.geometry.shapes import Shape, radius_of
from cell_scene.geometry.sweeps import JointMove
from cell_scene.model.cell import Cell
from cell_scene.scene.snapshot import CellSnapshot

_MEASURED_STEP_RAD = 2.0**-10
"""A measured range is widened to whole steps, so that each cycle's noise does not ask for a new sweep."""


@dataclass(frozen=True, eq=False)
class ChainToBody:
    """The way from ``start`` (a link, or None for the world) to a link: up through some joints, then down."""

    start: str | None
    carrier: str | None
    up: tuple[Joint, ...]
    down: tuple[Joint, ...]

    @property
    def movable(self) -> list[Joint]:
        return [joint for joint in (*self.up, *self.down) if joint.kind is not JointKind.FIXED]

    @cached_property
    def levers(self) -> list[tuple[Joint, float]]:
        """The movable joints from the end backwards, each with the length that it adds to the lever arm.

        What lies along a joint's own axis does not lengthen its lever, and is handed on to the next.
        """
        levers = []
        centre = np.array([0.0, 0.0, 0.0, 1.0])  # Of all that the end can reach, in the frame that the walk is in.
        for joint in reversed((*self.up, *self.down)):
            is_upwards = joint in self.up
            if is_upwards:
                centre = invert(joint.parent_from_joint) @ centre
            if joint.kind is JointKind.PRISMATIC:
                levers.append((joint, 0.0))
            elif joint.kind is not JointKind.FIXED:
                on_axis = np.dot(centre[:3], joint.axis) * np.array(joint.axis)
                levers.append((joint, hypot(*(centre[:3] - on_axis).tolist())))
                centre[:3] = on_axis
            if not is_upwards:
                centre = joint.parent_from_joint @ centre
        return levers


class Robot:
    """What one planner moves: the robot's joints that no capability drives, and whatever hangs below them."""

    def __init__(self, cell: Cell, name: str | None) -> None:
        if name is not None and name not in cell.instances:
            raise CellSceneError(f"The cell has no instance {name!r}.{did_you_mean(name, cell.instances)}")
        self._cell = cell
        kinematics = cell.kinematics
        instance = None if name is None else cell.instances[name]
        own = set(instance.joints.values()) if instance else set()
        driven = (
            {joint for capability in instance.capabilities.values() for joint in capability.targets}
            if instance
            else set()
        )
        moved = [joint for joint in kinematics.movable if leader_of(joint).leader in own - driven]
        self.joints = tuple(joint.name for joint in moved if joint.mimic is None)
        self.moves = frozenset(joint.name for joint in moved)
        """``joints`` and their followers."""
        self._links = frozenset(instance.links if instance else ())
        self.base = None if instance is None else self._link_above(moved) or instance.root_link
        self._to_base = self._path(self.base)
        self.rides = any(joint.kind is not JointKind.FIXED for joint in self._to_base)

    def chain_to(self, link: str | None) -> ChainToBody:
        """From the link's carrier if the robot moves it, else from the robot's base. None leads to the world."""
        path = self._path(link)
        planned = [depth for depth, joint in enumerate(path) if joint.name in self.moves]
        if planned:
            depth = planned[-1] + 1
            while depth < len(path) and path[depth].kind is JointKind.FIXED and path[depth].child in self._links:
                depth += 1
            return ChainToBody(path[depth - 1].child, path[depth - 1].child, (), tuple(path[depth:]))
        shared = sum(mine is other for mine, other in zip(path, self._to_base, strict=False))
        chain = ChainToBody(self.base, None, tuple(reversed(self._to_base[shared:])), tuple(path[shared:]))
        if link in self._links and not chain.movable:
            return ChainToBody(link, link, (), ())
        if not self.rides:
            return ChainToBody(None, None, (), tuple(path))
        return chain

    def base_to(self, carrier: str) -> ChainToBody:
        """From the base down to a link that the robot moves."""
        return ChainToBody(self.base, None, (), tuple(self._path(carrier)[len(self._to_base) :]))

    def _path(self, link: str | None) -> list[Joint]:
        kinematics = self._cell.kinematics
        joints = []
        while link is not None:
            joints.append(kinematics.joints[kinematics.link_row[link]])
            link = joints[-1].parent
        return joints[::-1]

    def _link_above(self, joints: list[Joint]) -> str | None:
        paths = [self._path(joint.parent) for joint in joints]
        shared = [level[0].child for level in zip(*paths, strict=False) if len(set(level)) == 1]
        return shared[-1] if shared else None


def leader_of(joint: Joint) -> Mimic:
    return joint.mimic or Mimic(joint.name)


def has_a_range(chain: ChainToBody, snapshot: CellSnapshot) -> bool:
    column = snapshot.cell.kinematics.column
    ranges = snapshot.joint_ranges
    return any(ranges.item(column[joint.name], 0) != ranges.item(column[joint.name], 1) for joint in chain.movable)


def follow(chain: ChainToBody, snapshot: CellSnapshot, link_from_body: Floats) -> tuple[Floats, list[JointMove]]:
    """The pose, from the chain's start, of the first joint that is a range (else of the body), and the motions on."""
    fixed = [IDENTITY]
    motions = []
    for sign, joints in ((-1.0, chain.up), (1.0, chain.down)):
        for joint in joints:
            if sign > 0:
                fixed[-1] = fixed[-1] @ joint.parent_from_joint
            if joint.kind is not JointKind.FIXED:
                motion = _motion(joint, sign, snapshot)
                if motion.start == motion.end:
                    fixed[-1] = fixed[-1] @ motion.at(np.zeros(1))[0]
                else:
                    motions.append(motion)
                    fixed.append(IDENTITY)
            if sign < 0:
                fixed[-1] = fixed[-1] @ invert(joint.parent_from_joint)
    fixed[-1] = fixed[-1] @ link_from_body
    return fixed[0], [replace(motion, moved_from_next=after) for motion, after in zip(motions, fixed[1:], strict=True)]


def reach_m(shapes: tuple[Shape, ...], link_from_body: Floats, padding_m: float) -> float:
    """How far a padded body's points lie from its link, at most."""
    return radius_of(shapes) + hypot(*link_from_body[:3, 3].tolist()) + padding_m


def strays_m(chain: ChainToBody, stray: Floats, snapshot: CellSnapshot, radius_m: float) -> Floats:
    """(J,): the most that each joint moves a point within ``radius_m`` of the chain's end, if it is off by ``stray``.

    The lever arms hold in any posture, so that the padding stays the same while the joints move.
    """
    kinematics = snapshot.cell.kinematics
    moved_m = np.zeros(len(stray))
    for joint, off_axis_m in chain.levers:
        column = kinematics.column[joint.name]
        if joint.kind is JointKind.PRISMATIC:
            ends = np.concatenate([kinematics.travel[column], snapshot.joint_ranges[column]])
            moved_m[column] += stray[column]
            radius_m += np.abs(ends[np.isfinite(ends)]).max() + stray[column]
        else:
            radius_m += off_axis_m
            moved_m[column] += radius_m * min(stray.item(column), 2.0)
    return moved_m


def _motion(joint: Joint, sign: float, snapshot: CellSnapshot) -> JointMove:
    kinematics = snapshot.cell.kinematics
    mimic = leader_of(joint)
    column = kinematics.column[mimic.leader]
    low, high = snapshot.joint_ranges[column].tolist()
    turns = joint.kind is not JointKind.PRISMATIC
    if low != high and snapshot.joint_stray[column] and kinematics.movable[column].kind is not JointKind.PRISMATIC:
        low = floor(low / _MEASURED_STEP_RAD) * _MEASURED_STEP_RAD
        high = ceil(high / _MEASURED_STEP_RAD) * _MEASURED_STEP_RAD
    start, end = (sign * (mimic.multiplier * position + mimic.offset) for position in (low, high))
    return JointMove(mimic.leader, turns, joint.axis, start, end)
