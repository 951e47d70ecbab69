"""The bodies that a check moves, on the joints that move them."""

from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType

import numpy as np

from cell_scene.geometry.kinematics import Chain
from cell_scene.geometry.poses import Floats, Indices, Mask
from cell_scene.planners.checks.pairs import RequiredGap, Rules
from cell_scene.planners.checks.volumes import Member, Store, require_numbers
from cell_scene.proof.prover import Drive, Mechanism
from cell_scene.scene.snapshot import CellSnapshot
from cell_scene.world.robot import leader_of
from cell_scene.world.world import Body

_NOTHING: Mapping[str, float] = MappingProxyType({})


class Rig:
    """Bodies on the joints ``driven``, which are the columns of its paths. The snapshot places all other joints.

    held: The positions of the joints that belong with the driven ones, but stand still.
    others: (E,) the entities that are not among its bodies.
    """

    def __init__(
        self,
        store: Store,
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
        self._rules = rules
        self._clearances_m = clearances_m
        chain = kinematics.chain_of([*driven, *doubts], snapshot.joint_positions)
        self.members: list[Member] = []
        poses = []
        for body in bodies:
            frame, frame_from_link = _placement(chain, snapshot, body.carrier)
            self.members.append(store.member(body, frame))
            poses.append(frame_from_link @ body.pose)
        frame_from_body = np.reshape(poses, (-1, 4, 4))
        if any(doubts.values()):
            self._pad(chain, frame_from_body, snapshot, doubts)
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

    def need(self, a: Member, b: Member, snapshot: CellSnapshot) -> RequiredGap | None:
        """What the rules ask of a pair that has come near, as it applies to the shapes that stand for the two."""
        need = self._rules.need(a, b, snapshot)
        if need is None:
            return None
        if need.end_gap_m == need.gap_m >= 0 and b.name not in self.names:
            gap_m = max(need.gap_m, self._clearances_m.get(a.name, 0.0))
            return RequiredGap(gap_m, gap_m)
        return RequiredGap(*(gap_m - a.excess_m - b.excess_m if gap_m < 0 else gap_m for gap_m in need))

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

    def _pad(self, chain: Chain, frame_from_body: Floats, snapshot: CellSnapshot, doubts: Mapping[str, float]) -> None:
        """By each held joint's doubt times its lever, which is taken for the whole chain at full stretch."""
        kinematics = snapshot.cell.kinematics
        spread = np.array(
            [abs(each.multiplier) * doubts.get(each.leader, 0.0) for each in map(leader_of, chain.joints)]
        )
        columns = [kinematics.column[joint.name] for joint in chain.joints]
        extension_m = np.abs(np.hstack([kinematics.travel, snapshot.joint_ranges])[columns]).max(axis=1) + spread
        lengths_m = np.linalg.norm(chain.parent_from_joint[:, :3, 3], axis=1) + np.where(chain.sliding, extension_m, 0)
        for index, (member, pose) in enumerate(zip(self.members, frame_from_body, strict=True)):
            above = np.flatnonzero(chain.moved_by[member.frame])[::-1]
            centre = (pose @ member.volume.body_from_volume)[:3, 3]
            radius_m = np.linalg.norm(centre) + np.linalg.norm(member.volume.half_m)
            levers_m = radius_m + np.cumsum([0.0, *lengths_m[above]])[:-1]
            doubted = spread[above] > 0
            extra_m = np.where(chain.sliding[above], 1.0, levers_m)[doubted] @ spread[above][doubted]
            self.members[index] = member._replace(padding_m=member.padding_m + float(extra_m))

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


def _placement(chain: Chain, snapshot: CellSnapshot, link: str | None) -> tuple[int, Floats]:
    if link is None or link in chain.placed:
        return chain.placed[link]
    return 0, snapshot.poses[snapshot.cell.entity_row[link]]
