"""The joints of a whole cell as one tree, and its forward kinematics."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from math import inf, prod
from types import MappingProxyType

import numpy as np

from cell_scene.geometry.poses import IDENTITY, Floats, Indices, Mask, cross_matrix, frozen, rotation_about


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
    ``speed_limit`` is the URDF's velocity, in m/s or rad/s; None if it gives none above zero.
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
    speed_limit: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "parent_from_joint", frozen(self.parent_from_joint))

    def parent_from_child(self, position: Floats) -> Floats:
        """Poses (..., 4, 4) of a movable joint's child at each position."""
        if self.kind is not JointKind.PRISMATIC:
            return self.parent_from_joint @ rotation_about(self.axis, position)
        slide = np.zeros((4, 4))
        slide[:3, 3] = self.parent_from_joint[:3, :3] @ self.axis
        return self.parent_from_joint + position[..., None, None] * slide


class Chain:
    """Some movable joints of a tree, with everything between them made rigid.

    Frame 0 is the world, and frame ``i + 1`` is the child link of ``joints[i]``, which hangs in frame ``parents[i]``.
    ``placed`` gives for each link the frame that it rides on, and its pose in that frame.
    """

    def __init__(self, tree: Sequence[Joint], moving: Collection[str], held_at: Mapping[str, float]) -> None:
        """``tree`` has parents first. Movable joints that are not ``moving`` stay at ``held_at``."""
        self.joints = tuple(joint for joint in tree if joint.name in moving)
        placed: dict[str | None, tuple[int, Floats]] = {None: (0, IDENTITY)}
        parents = []
        origins = []
        for joint in tree:
            frame, above = placed[joint.parent]
            if joint.name in moving:
                parents.append(frame)
                origins.append(above @ joint.parent_from_joint)
                placed[joint.child] = len(parents), IDENTITY
            elif joint.kind is JointKind.FIXED:
                placed[joint.child] = frame, above @ joint.parent_from_joint
            else:
                placed[joint.child] = frame, above @ joint.parent_from_child(np.asarray(held_at[joint.name]))
        self.parents: Indices = np.array(parents, dtype=np.intp)
        self.parent_from_joint = frozen(np.reshape(origins, (-1, 4, 4)))
        self.sliding: Mask = np.array([joint.kind is JointKind.PRISMATIC for joint in self.joints], dtype=bool)
        self.placed: Mapping[str | None, tuple[int, Floats]] = placed
        terms = np.reshape([_motion_terms(joint) for joint in self.joints], (-1, 3, 4, 4))
        self._terms = (self.parent_from_joint[:, None] @ terms).reshape(-1, 3, 16)
        self._levels = _levels(parents)

    @cached_property
    def moved_by(self) -> Mask:
        """(J + 1, J): whether the joint lies between the world and the frame."""
        moved = np.eye(len(self.joints) + 1, len(self.joints), -1, dtype=bool)
        for below, above in self._levels:
            moved[below] |= moved[above]
        return moved

    def frames(self, positions: Floats) -> Floats:
        """World poses (J + 1, K, 4, 4) of the frames at positions (K, J)."""
        by_joint = positions.T
        weights = np.ones((*by_joint.shape, 3))
        weights[..., 1] = np.where(self.sliding[:, None], by_joint, np.sin(by_joint))
        weights[..., 2] -= np.cos(by_joint)
        frames = np.empty((len(by_joint) + 1, len(positions), 4, 4))
        frames[0] = IDENTITY
        frames[1:] = (weights @ self._terms).reshape(frames[1:].shape)
        for below, above in self._levels:
            frames[below] = frames[above] @ frames[below]
        return frames


def _motion_terms(joint: Joint) -> list[Floats]:
    """The joint's motion is the sum of these, weighted by 1, by its position or sine, and by one less its cosine."""
    if joint.kind is JointKind.PRISMATIC:
        slide = np.zeros((4, 4))
        slide[:3, 3] = joint.axis
        return [IDENTITY, slide, np.zeros((4, 4))]
    cross = cross_matrix(joint.axis)
    return [IDENTITY, cross, cross @ cross]


def _levels(parents: list[int]) -> list[tuple[Indices | int, Indices | int]]:
    """Frames and their parents, by depth, so that one product serves every module of a cell. Roots need none."""
    depths = [0]
    by_depth = defaultdict(list)
    for frame, parent in enumerate(parents, start=1):
        depths.append(depths[parent] + 1)
        if parent:
            by_depth[depths[frame]].append((frame, parent))
    levels = (by_depth[depth] for depth in sorted(by_depth))
    return [level[0] if len(level) == 1 else (np.array(level)[:, 0], np.array(level)[:, 1]) for level in levels]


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
        self._has_followers = any(joint.mimic for joint in self.movable)

    def with_followers(self, positions: Floats) -> Floats:
        """Positions (..., J) with each follower computed from its leader."""
        if self._has_followers:
            positions = positions.take(self._leaders, axis=-1) * self._multipliers
        return positions + self._offsets

    def ranges_with_followers(self, ranges: Floats) -> Floats:
        ends = self.with_followers(ranges.T).T
        return np.sort(ends, axis=1) if self._has_followers else ends

    @cached_property
    def travel(self) -> Floats:
        """Each joint's whole range (J, 2): one turn if continuous, and for a follower whatever its leader gives it."""
        limits = [(-np.pi, np.pi) if j.kind is JointKind.CONTINUOUS else (j.lower, j.upper) for j in self.movable]
        return frozen(self.ranges_with_followers(np.reshape(limits, (-1, 2))))

    @cached_property
    def moved_by(self) -> Mask:
        """(L, J): whether the joint lies between the world and the link."""
        moved = np.asfortranarray(self._chain.moved_by[self._placement[0]])  # It is read by joint.
        moved.flags.writeable = False
        return moved

    def links_below(self, joints: Mask) -> Mask:
        """(L,): the links that any of these joints (J,) moves."""
        below: Mask = np.logical_or.reduce(self.moved_by.T.compress(joints, axis=0))
        return below

    def forward(self, positions: Floats) -> Floats:
        """World poses (..., L, 4, 4) of every link at positions (..., J). Followers obey their leaders."""
        (frame_of_link, frame_from_link) = self._placement
        batch = positions.shape[:-1]
        links = len(self.joints)
        count = prod(batch)
        frames = self._chain.frames(self.with_followers(positions).reshape(count, len(self.movable)))
        world_from_link = frames.take(frame_of_link, axis=0).reshape(links, 4 * count, 4) @ frame_from_link
        return world_from_link.reshape(links, count, 4, 4).swapaxes(0, 1).reshape(*batch, links, 4, 4)

    def driven_by(self, leaders: Iterable[str]) -> Mask:
        """(J,): these joints and their followers."""
        chosen = np.zeros(len(self.movable), dtype=bool)
        chosen[[self.column[name] for name in leaders]] = True
        return chosen[self._leaders]

    def chain_of(self, leaders: Iterable[str], positions: Floats) -> Chain:
        """The links above and below these joints and their followers, with other joints held at positions (J,)."""
        driven = self.driven_by(leaders)
        rows = set(np.flatnonzero(self.links_below(driven)).tolist())
        for row in list(rows):
            while (parent := self.joints[row].parent) is not None and (row := self.link_row[parent]) not in rows:
                rows.add(row)
        tree = [self.joints[row] for row in sorted(rows)]
        held = self.with_followers(positions)
        columns = {joint.name: self.column[joint.name] for joint in tree if joint.name in self.column}
        moving = {name for name, column in columns.items() if driven[column]}
        return Chain(tree, moving, {name: held[column] for name, column in columns.items()})

    @cached_property
    def _chain(self) -> Chain:
        return Chain(self.joints, self.column, {})

    @cached_property
    def _placement(self) -> tuple[Indices, Floats]:
        placed = [self._chain.placed[link] for link in self.link_ids]
        frames = np.array([frame for frame, _ in placed], dtype=np.intp)
        return frames, np.reshape([pose for _, pose in placed], (-1, 4, 4))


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
