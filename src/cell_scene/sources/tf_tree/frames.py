"""The world poses of all objects that follow a TF frame, worked out together."""

from collections import defaultdict
from dataclasses import dataclass
from functools import reduce
from itertools import groupby
from math import hypot, nan
from operator import attrgetter

import numpy as np

from cell_scene.geometry.poses import IDENTITY, Floats, invert
from cell_scene.geometry.shapes import radius_of
from cell_scene.messages.pose_rows import checked_poses
from cell_scene.model.cell import Cell
from cell_scene.scene.provider import NEVER_AGES, CellProvider
from cell_scene.scene.snapshot import CellSnapshot
from cell_scene.sources.reports import Reports
from cell_scene.sources.tf_tree.margins import MOST_EDGES, Leg, Margins
from cell_scene.sources.tf_tree.tracks import Track, TransformUnavailable, pack_rows
from cell_scene.sources.tf_tree.tree import TfTree
from cell_scene.timing import to_ns

type Step = tuple[str, bool]
"""An edge by its child frame, and whether the chain runs through it from child to parent."""

_UNREAD = pack_rows([(nan,) * 7])  # No margin holds around it.
_MANY_REASONS = 32


@dataclass(eq=False, slots=True)
class _Group:
    """Objects whose chains have the same tracks, and so the same time and age.

    number: Its place among the groups.
    legs: For each object; empty if the group has too many edges for `Margins`.
    """

    number: int
    children: list[tuple[Track, tuple[str, ...]]]
    objects: list[int]
    legs: list[list[Leg]]
    rows: bytes
    updates: int = -1
    fresh_ns: int = NEVER_AGES
    lag_ns: int = 0

    def newest_rows(self) -> bytes:
        """At the latest time that all its tracks cover."""
        if len(self.children) == 1:
            track, children = self.children[0]
            return track.newest_rows(children)
        time_ns = min([track.watch.newest_ns for track, _ in self.children])
        return b"".join([_rows_at(track, children, time_ns) for track, children in self.children])


class FrameFollower:
    """The chains are compiled into one table of poses, and again whenever the tree changes shape."""

    def __init__(self, cell: Cell, tree: TfTree, provider: CellProvider, reports: Reports) -> None:
        self._tree, self._provider, self._reports = tree, provider, reports
        self._world = cell.world_frame.removeprefix("/")
        self._specs = list(cell.objects.values())
        self._radii_m = [radius_of(cell.shapes.get(name, ())) for name in cell.objects]
        self.frames = {row: spec.frame.removeprefix("/") for row, spec in enumerate(self._specs) if spec.frame}
        self._shape = -1
        self._compiled: object = None
        self._groups: list[_Group] = []
        self._groups_on: dict[Track, list[_Group]] = {}
        self._margins: dict[_Group, Margins] = {}
        self._margins_of: CellSnapshot | None = None
        self._margins_from: tuple[list[bytes], list[float]] = [], []
        self._behind: set[_Group] = set()
        self._awaited: list[str] = []
        self._awaited_by: CellSnapshot | None = None
        self._fixed: set[int] = set()
        self._unconnected: set[int] = set()

    @property
    def has_news(self) -> bool:
        """Whether anything has come since the last flush that is not yet known to be covered."""
        return bool(self._tree.news or (self._shape != self._tree.shape and self.frames))

    def flush(self, now_ns: int) -> None:
        if not (self._behind or self.has_news):
            return
        if self._shape != self._tree.shape:
            self._compile(now_ns)
        news = [group for group in self._take_unread() if self._read(group, now_ns)]
        if not news:
            return
        moving = checked_poses(np.frombuffer(b"".join([group.rows for group in self._groups]), "<f8").reshape(-1, 7))
        self._table[: len(moving)] = moving
        if self._inverted.size:
            self._table[len(moving) : len(moving) + len(self._inverted)] = invert(moving[self._inverted])
        poses = reduce(np.matmul, self._table.take(self._steps, axis=0))
        if len(self._groups) == 1:
            (only,) = news
            self._provider.observe_poses(self._objects, poses, only.fresh_ns, now_ns=now_ns, lag_ns=only.lag_ns)
            return
        place_in_news = np.full(len(self._groups), -1)
        place_in_news[[group.number for group in news]] = np.arange(len(news))
        chosen = (places := place_in_news[self._group_of]) >= 0
        fresh_ns, lag_ns = np.array([[g.fresh_ns for g in news], [g.lag_ns for g in news]])[:, places[chosen]]
        self._provider.observe_poses(self._objects[chosen], poses[chosen], fresh_ns, now_ns=now_ns, lag_ns=lag_ns)

    def is_surely_covered(self, snapshot: CellSnapshot) -> bool:
        """True only if the padding of the last tick's snapshot covers what a flush would give."""
        if self._shape != self._tree.shape:
            return not self.frames
        if len(self._tree.news) > MOST_EDGES:
            return False
        if snapshot is not self._margins_of:
            self._margins_of, self._margins = snapshot, {}
            self._margins_from = [group.rows for group in self._groups], self._provider.spare_m().tolist()
        try:
            for track in self._tree.news:
                for group in self._groups_on.get(track, ()):
                    if not group.legs:
                        return False
                    if not (self._margins.get(group) or self._new_margins(group)).hold(group.newest_rows()):
                        return False
                    self._behind.add(group)
        except TransformUnavailable:
            return False
        self._tree.news.clear()
        return True

    def is_filling(self, snapshot: CellSnapshot) -> bool:
        """Whether the last tick had many reasons, and TF still lacks a never-seen object's frame: no trust can come."""
        if len(snapshot.reasons) <= _MANY_REASONS:
            return False
        if snapshot is not self._awaited_by:
            unseen = {reason.subject for reason in snapshot.reasons if reason.code == "SCENE_NEVER_SEEN"}
            frames = [frame for row, frame in self.frames.items() if self._specs[row].entity_id in unseen]
            self._awaited_by, self._awaited = snapshot, frames
        while self._awaited and self._tree.parent_of(self._awaited[-1]):
            self._awaited.pop()
        return bool(self._awaited)

    def is_static(self, row: int) -> bool:
        """Whether static transforms alone place the object, as of the last flush."""
        return row in self._fixed

    def unconnected(self) -> dict[str, str]:
        """For each object whose frame TF does not connect to the world, why."""
        lost = [row for row, frame in self.frames.items() if self._chain(frame) is None]
        return {self._specs[row].entity_id: self._tree.explain(self.frames[row], self._world) for row in lost}

    def _new_margins(self, group: _Group) -> Margins:
        """From how things stood at the last tick, although a flush may have come since."""
        rows, spare_m = self._margins_from
        objects = zip(group.legs, [spare_m[row] for row in group.objects], strict=True)
        margins = self._margins[group] = Margins(rows[group.number], objects)
        return margins

    def _take_unread(self) -> list[_Group]:
        """The groups that may have news. If many may, reading all costs less than picking them out."""
        groups, behind, tracks = self._groups, self._behind, self._tree.news
        if 4 * (len(behind) + len(tracks)) < len(groups):
            unread = behind.union(*(self._groups_on.get(track, ()) for track in tracks))
            groups = sorted(unread, key=attrgetter("number"))
        behind.clear()
        tracks.clear()
        return groups

    def _read(self, group: _Group, now_ns: int) -> bool:
        """Fetches a group's transforms at the latest time that all its tracks cover; returns whether they are news.

        While a hidden object's own edge is silent, the moving edges of the camera above it are no sighting.
        """
        before = group.rows, group.fresh_ns
        if len(group.children) == 1:
            watch = group.children[0][0].watch
            group.rows, group.fresh_ns, group.lag_ns = group.newest_rows(), watch.fresh_ns, watch.delay_ns
            return (group.rows, group.fresh_ns) != before
        if (updates := sum([track.updates for track, _ in group.children])) == group.updates:
            return False
        group.updates, watches = updates, [track.watch for track, _ in group.children]
        time_ns, fresh_ns = min([each.newest_ns for each in watches]), min([each.fresh_ns for each in watches])
        try:
            group.rows = group.newest_rows()
        except TransformUnavailable as failure:
            name = self._specs[group.objects[0]].entity_id
            text = f"The transforms that place {name} share no moment: {failure}. Check their publishers' clocks."
            self._reports.notice("SCENE_TF_NO_COMMON_TIME", name, text, now_ns)
            if fresh_ns != group.fresh_ns:
                self._provider.suspect(group.objects)
            group.fresh_ns = fresh_ns
            return False
        group.fresh_ns = fresh_ns
        true_at_ns = [each.fresh_ns - each.delay_ns - (each.newest_ns - time_ns) for each in watches]
        group.lag_ns = fresh_ns - min(true_at_ns)
        return (group.rows, fresh_ns) != before

    def _chain(self, frame: str) -> list[Step] | None:
        try:
            down, up = self._tree.chain(self._world, frame)
        except TransformUnavailable:
            return None
        return [(child, True) for child in down] + [(child, False) for child in reversed(up)]

    def _compile(self, now_ns: int) -> None:
        tracks, self._shape = self._tree.tracks, self._tree.shape
        chains = {row: chain for row, frame in self.frames.items() if (chain := self._chain(frame)) is not None}
        unconnected = {row for row in self.frames.keys() - chains.keys() if self._tree.parent_of(self.frames[row])}
        self._provider.suspect(unconnected - self._unconnected)
        self._unconnected = unconnected
        edges = dict.fromkeys(child for chain in chains.values() for child, _ in chain)
        compiled = chains, [tracks.get(child) or self._tree.static[child] for child in edges]
        if compiled == self._compiled:  # Other frames changed, and that is no new sighting of ours.
            return
        self._compiled = compiled
        by_tracks: defaultdict[frozenset[Track], list[int]] = defaultdict(list)
        for row, chain in chains.items():
            by_tracks[frozenset(tracks[child] for child, _ in chain if child in tracks)].append(row)
        self._place_fixed({row: chains[row] for row in by_tracks.pop(frozenset(), [])}, now_ns)
        self._groups = [self._group(number, rows, chains) for number, rows in enumerate(by_tracks.values())]
        self._groups_on, self._margins_of, self._behind = {}, None, set(self._groups)
        for group in self._groups:
            for track, _ in group.children:
                self._groups_on.setdefault(track, []).append(group)
        self._objects = np.array([row for group in self._groups for row in group.objects], dtype=np.intp)
        self._group_of = np.repeat(np.arange(len(self._groups)), [len(group.objects) for group in self._groups])
        self._lay_out_table(chains)

    def _place_fixed(self, chains: dict[int, list[Step]], now_ns: int) -> None:
        """Objects on static edges alone never age, so one whose chain is static no more must lose its pose."""
        poses = {row: np.full((4, 4), np.nan) for row in sorted(self._fixed - chains.keys())}
        poses |= {row: self._static_pose(chain) for row, chain in chains.items()}
        self._fixed = set(chains)
        if poses:
            self._provider.observe_poses(list(poses), np.array(list(poses.values())), NEVER_AGES, now_ns=now_ns)

    def _group(self, number: int, rows: list[int], chains: dict[int, list[Step]]) -> _Group:
        tracks, children = self._tree.tracks, {}
        used = dict.fromkeys(child for row in rows for child, _ in chains[row] if child in tracks)
        max_age_ns = to_ns(min(self._specs[row].max_age_s for row in rows))
        for track in dict.fromkeys(tracks[child] for child in used):
            children[track] = tuple(child for child in track.parents if child in used)
            track.watch.name = f"TF frame {children[track][0]!r}"
            track.watch.rely(max_age_ns)
        edges = [child for each in children.values() for child in each]
        legs = [self._legs(row, chains[row], edges) for row in rows] if len(edges) <= MOST_EDGES else []
        return _Group(number, list(children.items()), rows, legs, _UNREAD * len(edges))

    def _legs(self, row: int, chain: list[Step], edges: list[str]) -> list[Leg]:
        legs, static_m = [], self._radii_m[row]
        for child, is_inverted in reversed(chain):
            if child in self._tree.tracks:
                legs.append((edges.index(child), is_inverted, static_m))
                static_m = 0.0
            else:
                static_m += hypot(*self._tree.static[child][1][:3])
        return legs

    def _lay_out_table(self, chains: dict[int, list[Step]]) -> None:
        """The table has each group's moving edges, then the inverses that are needed, then the constant poses."""
        edges = [(i, child) for i, group in enumerate(self._groups) for _, each in group.children for child in each]
        entry = {(i, (child, False)): index for index, (i, child) in enumerate(edges)}
        members = list(zip(self._group_of.tolist(), self._objects.tolist(), strict=True))
        backwards = ((i, child) for i, row in members for child, is_inverted in chains[row] if is_inverted)
        inverted = [(i, child) for i, child in dict.fromkeys(backwards) if child in self._tree.tracks]
        self._inverted = np.array([entry[i, (child, False)] for i, child in inverted], dtype=np.intp)
        entry |= {(i, (child, True)): len(edges) + index for index, (i, child) in enumerate(inverted)}
        table, lines = [IDENTITY] * (len(entry) + 1), []
        for i, row in members:
            line = []
            for moves, steps in groupby(chains[row], key=lambda step: step[0] in self._tree.tracks):
                if moves:
                    line += [entry[i, step] for step in steps]
                else:
                    line.append(len(table))
                    table.append(self._static_pose(list(steps)))
            lines.append(line)
        depth = max(map(len, lines), default=0)
        self._table = np.array(table)
        self._steps = np.array([line + [len(entry)] * (depth - len(line)) for line in lines], dtype=np.intp).T

    def _static_pose(self, steps: list[Step]) -> Floats:
        pose = IDENTITY
        for child, inverted in steps:
            parent_from_child = checked_poses(np.array([self._tree.static[child][1]]))[0]
            pose = pose @ (invert(parent_from_child) if inverted else parent_from_child)
        return pose


def _rows_at(track: Track, children: tuple[str, ...], time_ns: int) -> bytes:
    if track.watch.newest_ns == time_ns:
        return track.newest_rows(children)
    edges = [track.edge_at(child, time_ns) for child in children]
    if [parent for parent, _ in edges] != [track.parents[child] for child in children]:
        raise TransformUnavailable(f"frame {children[0]!r} has had a new parent since")
    return pack_rows(row for _, row in edges)
