"""The chains from the world to the objects' frames, as one table from which all poses are worked out at once."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import groupby
from math import nan

import numpy as np

from cell_scene.geometry.poses import IDENTITY, Floats, Indices, invert
from cell_scene.messages.pose_rows import checked_poses
from cell_scene.scene.provider import NEVER_AGES
from cell_scene.sources.tf_tree.tracks import Track, TransformUnavailable, pack_rows
from cell_scene.sources.tf_tree.tree import TfTree

type Step = tuple[str, bool]
"""An edge by its child frame, and whether the chain runs through it from child to parent."""

_UNREAD = pack_rows([(nan,) * 7])


@dataclass(eq=False, slots=True)
class ChainGroup:
    """Objects whose chains have the same tracks, and so the same time and age.

    Attributes:
        number: Its place among the groups.
        children: Each track, with those of its edges that the chains use.
        objects: Their rows.
        rows: The packed transforms of those edges as last read, with the ``fresh_ns`` and ``lag_ns`` of that.
        updates: The sum of its tracks' updates by then.
    """

    number: int
    children: list[tuple[Track, tuple[str, ...]]]
    objects: list[int]
    rows: bytes
    updates: int = -1
    fresh_ns: int = NEVER_AGES
    lag_ns: int = 0

    @property
    def edges(self) -> list[str]:
        return [child for _, children in self.children for child in children]

    def newest_rows(self) -> bytes:
        """At the latest time that all its tracks cover. Raises TransformUnavailable if there is none."""
        if len(self.children) == 1:
            track, children = self.children[0]
            return track.newest_rows(children)
        time_ns = min([track.watch.newest_ns for track, _ in self.children])
        return b"".join([_rows_at(track, children, time_ns) for track, children in self.children])


class Chains:
    """It holds for one shape of the tree. ``steps`` has each object's chain from the world, by its row.

    Attributes:
        fixed: The pose of each object that static transforms alone place.
        groups: The other objects.
        groups_on: The groups that use each track.
        objects: The rows of all groups, in the order of ``poses``.
        group_of: For each of those, its group's number.
    """

    def __init__(self, tree: TfTree, steps: Mapping[int, Sequence[Step]]) -> None:
        self._tree = tree
        self.steps = steps
        by_tracks: defaultdict[frozenset[Track], list[int]] = defaultdict(list)
        for row, chain in steps.items():
            by_tracks[frozenset(tree.tracks[child] for child, _ in chain if child in tree.tracks)].append(row)
        self.fixed = {row: self._static_pose(steps[row]) for row in by_tracks.pop(frozenset(), [])}
        self.groups = [self._group(number, rows) for number, rows in enumerate(by_tracks.values())]
        self.groups_on: dict[Track, list[ChainGroup]] = {}
        for group in self.groups:
            for track, _ in group.children:
                self.groups_on.setdefault(track, []).append(group)
        self.objects: Indices = np.array([row for group in self.groups for row in group.objects], dtype=np.intp)
        self.group_of = np.repeat(np.arange(len(self.groups)), [len(group.objects) for group in self.groups])
        self._lay_out_table()

    def poses(self) -> Floats:
        """(N, 4, 4): where the groups' ``rows`` put the objects in the world. NaN where a transform is not valid."""
        rows = np.frombuffer(b"".join([group.rows for group in self.groups]), "<f8").reshape(-1, 7)
        moving = checked_poses(rows)
        self._table[: len(moving)] = moving
        if self._inverted.size:
            self._table[len(moving) : len(moving) + len(self._inverted)] = invert(moving[self._inverted])
        return np.asarray(reduce(np.matmul, self._table.take(self._lines, axis=0)))

    def _group(self, number: int, rows: list[int]) -> ChainGroup:
        tracks = self._tree.tracks
        used = dict.fromkeys(child for row in rows for child, _ in self.steps[row] if child in tracks)
        children = [
            (track, tuple(child for child in track.parents if child in used))
            for track in dict.fromkeys(tracks[child] for child in used)
        ]
        return ChainGroup(number, children, rows, _UNREAD * len(used))

    def _lay_out_table(self) -> None:
        """The table has each group's moving edges, then the inverses that are needed, then the constant poses."""
        tracks = self._tree.tracks
        edges = [(group.number, child) for group in self.groups for child in group.edges]
        place = {(number, (child, False)): index for index, (number, child) in enumerate(edges)}
        members = list(zip(self.group_of.tolist(), self.objects.tolist(), strict=True))
        backwards = (
            (number, child) for number, row in members for child, is_inverted in self.steps[row] if is_inverted
        )
        inverted = [(number, child) for number, child in dict.fromkeys(backwards) if child in tracks]
        self._inverted = np.array([place[number, (child, False)] for number, child in inverted], dtype=np.intp)
        place |= {(number, (child, True)): len(edges) + index for index, (number, child) in enumerate(inverted)}
        identity_at = len(place)
        table = [IDENTITY] * (identity_at + 1)
        lines = []
        for number, row in members:
            line = []
            for moves, steps in groupby(self.steps[row], key=lambda step: step[0] in tracks):
                if moves:
                    line += [place[number, step] for step in steps]
                else:
                    line.append(len(table))
                    table.append(self._static_pose(list(steps)))
            lines.append(line)
        depth = max(map(len, lines), default=0)
        self._table = np.array(table)
        self._lines = np.array([line + [identity_at] * (depth - len(line)) for line in lines], dtype=np.intp).T

    def _static_pose(self, steps: Sequence[Step]) -> Floats:
        pose = IDENTITY
        for child, is_inverted in steps:
            parent_from_child = checked_poses(np.array([self._tree.static[child][1]]))[0]
            pose = pose @ (invert(parent_from_child) if is_inverted else parent_from_child)
        return pose


def _rows_at(track: Track, children: tuple[str, ...], time_ns: int) -> bytes:
    if track.watch.newest_ns == time_ns:
        return track.newest_rows(children)
    edges = [track.edge_at(child, time_ns) for child in children]
    if [parent for parent, _ in edges] != [track.parents[child] for child in children]:
        raise TransformUnavailable(f"frame {children[0]!r} has had a new parent since")
    return pack_rows(row for _, row in edges)
