"""The bodies that a check moves, and bounds on how they move between two knots.

Let a joint's lever be the greatest distance of a body's points from it, or 1 if it slides. While the joints go along a
straight line, a point travels at most ``travel``, the sum of each joint's step times its lever. Its acceleration is at
most ``2 * turn * travel``, where ``turn`` sums the turning joints' steps. So it stays within ``turn * travel / 4`` of
the chord between its two ends. That is the slack. Seen from another moving body, the same holds with only the joints
that lie between the two.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from cell_scene.geometry.kinematics import Chain, Mimic
from cell_scene.geometry.poses import Floats, Indices, Mask
from cell_scene.planners.checks.rules import Rules
from cell_scene.planners.checks.volumes import Member, Table, bounds_of
from cell_scene.planners.world import Body
from cell_scene.scene.snapshot import CellSnapshot


class Rig:
    """Bodies on the joints ``leaders``, which are the columns of its paths. The snapshot places all other joints.

    others: (E,) the entities that are not among its bodies.
    pairs: (2, N) those of its bodies that can meet each other, the one farther from the world first.
    """

    def __init__(
        self,
        snapshot: CellSnapshot,
        leaders: Sequence[str],
        bodies: Iterable[Body],
        rules: Rules,
        doubt: Floats | None = None,
    ) -> None:
        """``doubt`` is how far each leader may be from where a path puts it. The bodies are padded for it."""
        self.leaders, self.rules = tuple(leaders), rules
        self.chain = chain = snapshot.cell.kinematics.chain_of(leaders, snapshot.joint_positions)
        self._gearing, self._offsets = _gearing(chain, self.leaders)
        members, frame_from_body = [], []
        for body in bodies:
            frame, frame_from_link = _placement(chain, snapshot, body.carrier)
            members.append(Member.of(body, frame))
            frame_from_body.append(frame_from_link @ body.pose)
        self.table = Table.of(members, frame_from_body)
        self.names = frozenset(member.name for member in members)
        self.others: Mask = np.ones(len(snapshot.cell.entity_ids), dtype=bool)
        self.others[[snapshot.cell.entity_row[name] for name in self.names]] = False
        self._between = (chain.moved_by[:, None] != chain.moved_by).astype(np.float64)
        self.turning = self._between * ~chain.sliding
        self._spacing_m = np.linalg.norm(chain.parent_from_joint[:, :3, 3], axis=1)
        self._radius_m = np.zeros(len(chain.moved_by))
        box_radius_m = np.linalg.norm(self.table.frame_from_box[:, :3, 3], axis=1)
        np.maximum.at(self._radius_m, self.table.frames, box_radius_m + np.linalg.norm(self.table.half_m, axis=1))
        if doubt is not None and doubt.any():
            self._pad(members, frame_from_body, snapshot, doubt)
        self.pairs = self._own_pairs(members)

    def geared(self, positions: Floats) -> Floats:
        """The chain's joints (..., J), followers included, from the leaders'."""
        return positions @ self._gearing + self._offsets

    def spread(self, amounts: Floats) -> Floats:
        """How far the chain's joints move (..., J) if the leaders move by these amounts."""
        return np.abs(amounts @ self._gearing)

    def levers_along(self, waypoints: Floats) -> Floats:
        if not self.chain.sliding.any():
            return self._fixed_levers
        return self._levers(np.abs(self.geared(waypoints)).max(axis=0))

    @cached_property
    def _fixed_levers(self) -> Floats:
        return self._levers(np.zeros(len(self.chain.joints)))

    def _levers(self, extension: Floats) -> Floats:
        """(F, F, J): each joint's lever on the first frame's bodies if it lies between the two frames, else 0.

        No sliding joint goes farther from zero than ``extension`` (J,).
        """
        sliding = self.chain.sliding
        reach_m = self._between[:, 1:] @ (self._spacing_m + sliding * extension) + self._radius_m[:, None]
        levers: Floats = self._between * np.where(sliding, 1.0, reach_m)[:, None]
        return levers

    def _pad(self, members: list[Member], poses: list[Floats], snapshot: CellSnapshot, doubt: Floats) -> None:
        kinematics = snapshot.cell.kinematics
        columns = [kinematics.column[joint.name] for joint in self.chain.joints]
        extension = np.abs(np.hstack([kinematics.travel, snapshot.joint_ranges])[columns]).max(axis=1)
        extra_m = self._levers(extension + self.spread(doubt))[:, 0] @ self.spread(doubt)
        members[:] = [each._replace(padding_m=each.padding_m + float(extra_m[each.frame])) for each in members]
        self.table = Table.of(members, poses)

    def _own_pairs(self, members: list[Member]) -> Indices:
        frames = self.table.frames
        candidates = (
            (a, b) for a in np.flatnonzero(frames).tolist() for b in np.flatnonzero(frames < frames[a]).tolist()
        )
        pairs = [(a, b) for a, b in candidates if not self.rules.exempts(members[a].name, members[b].name)]
        return np.array(pairs, dtype=np.intp).reshape(-1, 2).T


def _placement(chain: Chain, snapshot: CellSnapshot, link: str | None) -> tuple[int, Floats]:
    if link is None or link in chain.placed:
        return chain.placed[link]
    return 0, snapshot.poses[snapshot.cell.entity_row[link]]


def _gearing(chain: Chain, leaders: tuple[str, ...]) -> tuple[Floats, Floats]:
    gearing, offsets = np.zeros((len(leaders), len(chain.joints))), np.zeros(len(chain.joints))
    for column, joint in enumerate(chain.joints):
        mimic = joint.mimic or Mimic(joint.name)
        gearing[leaders.index(mimic.leader), column], offsets[column] = mimic.multiplier, mimic.offset
    return gearing, offsets


class Samples:
    """A rig at the K + 1 knots of a path. Interval ``k`` lies between knots ``k`` and ``k + 1``.

    frames: (F, K + 1, 4, 4) the chain's frames in the world.
    boxes: (M, K + 1, 4, 4) the bodies' boxes in the world.
    travel_m, slack_m: (F, F, K) for the first frame's bodies, seen from the second.
    """

    def __init__(self, rig: Rig, levers: Floats, knots: Floats, positions: Floats, bow: Floats | None = None) -> None:
        self.knots, self.positions, self._table = knots, positions, rig.table
        geared = rig.geared(positions)
        self.frames = rig.chain.frames(geared)
        stacked = self.frames[rig.table.frames].reshape(-1, 4 * len(knots), 4)
        self.boxes = (stacked @ rig.table.frame_from_box).reshape(-1, len(knots), 4, 4)
        steps = np.abs(geared[1:] - geared[:-1]).T
        self.travel_m = levers @ steps
        self.slack_m = self.travel_m * (rig.turning @ steps) / 4
        if bow is not None:
            astray_m = levers @ rig.spread(bow).T
            self.slack_m += astray_m
            self.travel_m += 2 * astray_m

    @cached_property
    def bounds(self) -> Floats:
        """(M, K, 6) around each padded body over each interval."""
        table = self._table
        at_knots = bounds_of(self.boxes, table.half_m)
        spare_m = self.slack_m[table.frames, 0] + table.padding_m[:, None]
        bounds: Floats = np.maximum(at_knots[:, :-1], at_knots[:, 1:]) + spare_m[..., None]
        return bounds

    @cached_property
    def body_bounds(self) -> Floats:
        """(M, 6) over all intervals."""
        bounds: Floats = self.bounds.max(axis=1)
        return bounds
