"""The bodies that a check moves, on the joints that move them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType

import numpy as np

from cell_scene.geometry.kinematics import Chain
from cell_scene.geometry.poses import Floats, Indices, Mask
from cell_scene.planners.checks.pairs import RequiredGap, Rules
from cell_scene.planners.checks.volumes import CheckedBody, ShapeStore, require_numbers
from cell_scene.proof.prover import Drive, Mechanism
from cell_scene.scene.snapshot import CellSnapshot
from cell_scene.world.robot import Robot, leader_of, reach_m, strays_m
from cell_scene.world.world import Body

_NOTHING: Mapping[str, float] = MappingProxyType({})


class MovingBodies:
    """Bodies on the joints ``driven``, which are the columns of its paths. The snapshot places all other joints.

    held: The positions of the joints that belong with the driven ones, but stand still.
    others: (E,) the entities that are not among its bodies.
    """

    def __init__(
        self,
        store: ShapeStore,
        snapshot: CellSnapshot,
        driven: Sequence[str],
        bodies: Iterable[Body],
        rules: Rules,
        doubts: Mapping[str, float] = _NOTHING,
        clearances_m: Mapping[str, float] = _NOTHING,
    ) -> None:
        """
        Args:
            doubts: The held joints, and how far each may be from its position. The bodies are padded for that.
            clearances_m: Bodies that keep at least this far from every obstacle that they may not come near.
        """
        kinematics = snapshot.cell.kinematics
        self.store = store
        self.driven = tuple(driven)
        self.held = {name: snapshot.joint_positions.item(kinematics.column[name]) for name in doubts}
        self.cause = rules.cause
        self._rules = rules
        self._clearances_m = clearances_m
        chain = kinematics.chain_of([*driven, *doubts], snapshot.joint_positions)
        self.members: list[CheckedBody] = []
        poses = []
        mimics = map(leader_of, kinematics.movable)
        doubt = np.array([abs(mimic.multiplier) * doubts.get(mimic.leader, 0.0) for mimic in mimics])
        for body in bodies:
            frame, frame_from_link = _placement(chain, snapshot, body.carrier)
            self.members.append(store.member(_padded(body, doubt, snapshot), frame))
            poses.append(frame_from_link @ body.pose)
        frame_from_body = np.reshape(poses, (-1, 4, 4))
        self.names = frozenset(member.name for member in self.members)
        self.others: Mask = np.ones(len(snapshot.cell.entity_ids), dtype=bool)
        self.others[[snapshot.cell.entity_row[name] for name in self.names]] = False
        placed = store.placed(self.members, frame_from_body)
        placed.padding_m[:] += [clearances_m.get(member.name, 0.0) for member in self.members]
        drive = self._drive(chain)
        require_numbers(chain.parent_from_joint, drive.offsets)
        frames = np.array([member.frame for member in self.members], dtype=np.intp)
        self.mechanism = Mechanism(placed, frames, self._own_pairs(), chain, drive)

    def positions(self, driven: Sequence[float]) -> dict[str, float]:
        """Of all its joints by name, from those of a path's columns."""
        return dict(zip(self.driven, driven, strict=True)) | self.held

    def required_gap(self, a: CheckedBody, b: CheckedBody, snapshot: CellSnapshot) -> RequiredGap | None:
        """What the rules ask of a pair that has come near, as it applies to the shapes that stand for the two."""
        gap = self._rules.required_gap(a, b, snapshot)
        if gap is None:
            return None
        if gap.end_gap_m == gap.gap_m >= 0 and b.name not in self.names:
            gap_m = max(gap.gap_m, self._clearances_m.get(a.name, 0.0))
            return RequiredGap(gap_m, gap_m)
        return RequiredGap(*(gap_m - a.excess_m - b.excess_m if gap_m < 0 else gap_m for gap_m in gap))

    def _drive(self, chain: Chain) -> Drive:
        count = len(chain.joints)
        drive = Drive(np.zeros(count, dtype=np.intp), np.zeros(count), np.zeros(count))
        for index, mimic in enumerate(map(leader_of, chain.joints)):
            if mimic.leader in self.held:
                drive.offsets[index] = mimic.multiplier * self.held[mimic.leader] + mimic.offset
            else:
                drive.columns[index] = self.driven.index(mimic.leader)
                drive.multipliers[index] = mimic.multiplier
                drive.offsets[index] = mimic.offset
        return drive

    def _own_pairs(self) -> Indices:
        """(P, 2): those of its bodies that can meet each other, the one farther from the world first."""
        pairs = [
            (number_a, number_b)
            for number_a, a in enumerate(self.members)
            if a.frame
            for number_b, b in enumerate(self.members)
            if b.frame < a.frame and not self._rules.exempts(a.name, b.name)
        ]
        return np.array(pairs, dtype=np.intp).reshape(-1, 2)


def _padded(body: Body, doubt: Floats, snapshot: CellSnapshot) -> Body:
    """For each joint's being off by its ``doubt`` (J,)."""
    if not doubt.any():
        return body
    chain = Robot(snapshot.cell, None).chain_to(body.carrier)
    moved_m = strays_m(chain, doubt, snapshot, reach_m(body.shapes, body.pose, 0.0))
    return replace(body, padding_m=body.padding_m + float(moved_m.sum()))


def _placement(chain: Chain, snapshot: CellSnapshot, link: str | None) -> tuple[int, Floats]:
    if link is None or link in chain.placed:
        return chain.placed[link]
    return 0, snapshot.poses[snapshot.cell.entity_row[link]]
