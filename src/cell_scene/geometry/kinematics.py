"""The joints of a whole cell as one tree, and its forward kinematics."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from math import inf
from types import MappingProxyType

import numpy as np

from cell_scene.geometry.poses import IDENTITY, Floats, Mask, frozen, rotation_about


class JointKind(StrEnum):
    FIXED = "fixed"
    PRISMATIC = "prismatic"
    REVOLUTE = "revolute"
    CONTINUOUS = "continuous"


@dataclass(frozen=True)
class Mimic:
    """A follower's position is ``multiplier * leader + offset``. The leader is never a follower itself."""

    leader: str
    multiplier: float = 1.0
    offset: float = 0.0


@dataclass(frozen=True, eq=False)
class Joint:
    """Places link ``child`` on link ``parent``, or in the world where ``parent`` is None.

    ``axis`` is a unit vector in the joint's frame. A continuous joint has infinite limits.
    """

    name: str
    kind: JointKind
    parent: str | None
    child: str
    parent_from_joint: Floats = field(default_factory=lambda: IDENTITY)
    axis: tuple[float, float, float] = (1.0, 0.0, 0.0)
    lower: float = -inf
    upper: float = inf
    mimic: Mimic | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "parent_from_joint", frozen(self.parent_from_joint))

    def parent_from_child(self, position: Floats) -> Floats:
        """Poses (..., 4, 4) of a movable joint's child at each position."""
        if self.kind is not JointKind.PRISMATIC:
            return self.parent_from_joint @ rotation_about(self.axis, position)
        slide = np.zeros((4, 4))
        slide[:3, 3] = self.parent_from_joint[:3, :3] @ self.axis
        return self.parent_from_joint + position[..., None, None] * slide


class Kinematics:
    """An immutable forest of links. Each link has one joint above it: ``joints[row]`` places ``link_ids[row]``.

    Parents come before their children. Position vectors (..., J) and ranges (J, 2) have one column for each
    of ``movable``, followers included.
    """

    def __init__(self, joints: Iterable[Joint]) -> None:
        self.joints = _parents_first(list(joints))
        self.link_ids = tuple(joint.child for joint in self.joints)
        self.link_row: Mapping[str, int] = MappingProxyType({link: row for row, link in enumerate(self.link_ids)})
        self.movable = tuple(joint for joint in self.joints if joint.kind is not JointKind.FIXED)
        self.column: Mapping[str, int] = MappingProxyType({joint.name: i for i, joint in enumerate(self.movable)})
        follows = [joint.mimic or Mimic(joint.name) for joint in self.movable]
        self._leaders = np.array([self.column[mimic.leader] for mimic in follows], dtype=np.intp)
        self._multipliers = frozen([mimic.multiplier for mimic in follows])
        self._offsets = frozen([mimic.offset for mimic in follows])

    def with_followers(self, positions: Floats) -> Floats:
        """Positions (..., J) with each follower computed from its leader."""
        return positions[..., self._leaders] * self._multipliers + self._offsets

    def ranges_with_followers(self, ranges: Floats) -> Floats:
        return np.sort(self.with_followers(ranges.T).T, axis=1)

    @cached_property
    def travel(self) -> Floats:
        """Each joint's whole range (J, 2): one turn if continuous, and for a follower whatever its leader gives it."""
        limits = [(-np.pi, np.pi) if j.kind is JointKind.CONTINUOUS else (j.lower, j.upper) for j in self.movable]
        return frozen(self.ranges_with_followers(np.reshape(limits, (-1, 2))))

    @cached_property
    def moved_by(self) -> Mask:
        """(L, J): whether the joint lies between the world and the link."""
        moved = np.zeros((len(self.joints), len(self.movable)), dtype=bool)
        for row, joint in enumerate(self.joints):
            if joint.parent is not None:
                moved[row] = moved[self.link_row[joint.parent]]
            if joint.name in self.column:
                moved[row, self.column[joint.name]] = True
        moved.flags.writeable = False
        return moved

    def forward(self, positions: Floats) -> Floats:
        """World poses (..., L, 4, 4) of every link at positions (..., J). Followers obey their leaders."""
        positions = self.with_followers(positions)
        world_from_link = np.empty((*positions.shape[:-1], len(self.joints), 4, 4))
        for row, joint in enumerate(self.joints):
            column = self.column.get(joint.name)
            local = joint.parent_from_joint if column is None else joint.parent_from_child(positions[..., column])
            above = IDENTITY if joint.parent is None else world_from_link[..., self.link_row[joint.parent], :, :]
            world_from_link[..., row, :, :] = above @ local
        return world_from_link


def _parents_first(joints: list[Joint]) -> tuple[Joint, ...]:
    below: defaultdict[str | None, list[Joint]] = defaultdict(list)
    for joint in reversed(joints):
        below[joint.parent].append(joint)
    ordered: list[Joint] = []
    waiting = below.pop(None, [])
    while waiting:
        ordered.append(waiting.pop())
        waiting += below.pop(ordered[-1].child, [])
    if len({joint.child for joint in ordered}) != len(joints):
        raise ValueError("the joints do not form a tree: a link has two parents, or none that leads to the world")
    return tuple(ordered)
