"""Whether the last snapshot's padding still covers what TF says. While it does, replay leaves out ticks."""

from collections.abc import Collection
from math import hypot, inf
from typing import NamedTuple

import numpy as np

from cell_scene.geometry.poses import Floats, Indices, Mask, Nanoseconds
from cell_scene.geometry.shapes import radius_of
from cell_scene.messages.pose_rows import IDENTITY_ROW, ROW_BYTES
from cell_scene.model.cell import Cell
from cell_scene.scene.provider import CellProvider
from cell_scene.scene.snapshot import CellSnapshot
from cell_scene.sources.stamps import StampWatch
from cell_scene.sources.tf_tree.chains import ChainGroup, Chains
from cell_scene.sources.tf_tree.frames import FrameFollower
from cell_scene.sources.tf_tree.margins import CHORD_PER_QUATERNION, MOST_EDGES, Leg, Margins
from cell_scene.sources.tf_tree.tracks import TransformUnavailable
from cell_scene.sources.tf_tree.tree import TfTree

_MANY_REASONS = 32
_MANY_TRACKS = 16


class EdgeBounds(NamedTuple):
    """How far each of the tree's moving edges may go and still be no news. All have a row for each edge.

    Attributes:
        names: Each edge's parent and child. It is the same object for as long as the tree keeps its shape.
        is_needed: Every message of the edge counts: its history is asked for, or no simple bound holds.
        is_alone: It shares its history with no other edge.
        rows: Its transform as the last snapshot has it.
        lever_m: A change of its quaternion moves an object by up to this many times as much.
        spare_m: Its shift, plus that, may come to this. Infinite if no object uses the edge.
        newest_ns: The newest stamp of an edge that is used.
        fresh_ns: When that came.
        allowed_lag_ns: How far its lag may grow.
    """

    names: list[tuple[str, str]]
    is_needed: Mask
    is_alone: Mask
    rows: Floats
    lever_m: Floats
    spare_m: Floats
    newest_ns: Nanoseconds
    fresh_ns: Nanoseconds
    allowed_lag_ns: Nanoseconds


class _Edges:
    """What holds of the tree's moving edges until it changes shape. An object is simple if one edge alone moves it."""

    def __init__(self, tree: TfTree, chains: Chains, legs: dict[int, list[Leg]], needed: Collection[str]) -> None:
        self.names = [(track.parents[child], child) for child, track in tree.tracks.items()]
        number_of = {child: number for number, (_, child) in enumerate(self.names)}
        self.is_needed = np.array([child in needed for child in number_of], dtype=bool)
        self.is_alone = np.array([len(track.parents) == 1 for track in tree.tracks.values()], dtype=bool)
        self.lever_m = np.zeros(len(number_of))
        objects = []
        edges = []
        for group in chains.groups:
            numbers = [number_of[child] for child in group.edges]
            for row in group.objects:
                (leg, is_inverted, static_m), *others = legs[row]
                if others or is_inverted or len(group.children) > 1:
                    self.is_needed[numbers] = True
                    continue
                objects.append(row)
                edges.append(numbers[leg])
                self.lever_m[numbers[leg]] = max(self.lever_m[numbers[leg]], CHORD_PER_QUATERNION * static_m)
        self.simple_objects: Indices = np.array(objects, dtype=np.intp)
        self.their_edges: Indices = np.array(edges, dtype=np.intp)
        used = [child for group in chains.groups for child in group.edges]
        self.used: Indices = np.array([number_of[child] for child in used], dtype=np.intp)
        self.watches: list[StampWatch] = [tree.tracks[child].watch for child in used]
        self.allowed_lag_ns = np.zeros(len(number_of), dtype=np.int64)
        self.allowed_lag_ns[self.used] = [watch.allowed_lag_ns or 0 for watch in self.watches]


class FrameCover:
    """Each question is about the last tick's snapshot, and is answered without working out a pose."""

    def __init__(self, cell: Cell, tree: TfTree, follower: FrameFollower, provider: CellProvider) -> None:
        self._tree = tree
        self._follower = follower
        self._provider = provider
        self._names = list(cell.objects)
        self._radii_m = [radius_of(cell.shapes.get(name, ())) for name in cell.objects]
        self._chains: Chains | None = None
        self._legs: dict[int, list[Leg]] = {}
        self._is_measured = False
        self._rows: list[bytes] = []
        self._spare_m: Floats = np.empty(0)
        self._margins: dict[ChainGroup, Margins | None] = {}
        self._edges: tuple[object, _Edges] | None = None
        self._awaited: tuple[CellSnapshot | None, list[str]] = None, []

    @property
    def is_crowded(self) -> bool:
        """Whether TF has so many histories, or objects, that `bounds` saves more than it costs."""
        tracks = self._tree.tracks
        return len(set(tracks.values())) >= _MANY_TRACKS or min(len(tracks), len(self._follower.frames)) > MOST_EDGES

    def note_tick(self) -> None:
        self._is_measured = False

    def holds(self) -> bool:
        """True only if the snapshot covers what a flush would give. Those transforms are then no news any more."""
        news = self._tree.news
        if self._follower.has_new_shape or len(news) > MOST_EDGES:
            return False
        self._measure()
        try:
            for track in news:
                for group in self._follower.chains.groups_on.get(track, ()):
                    margins = self._margins.get(group) or self._new_margins(group)
                    if margins is None or not margins.hold(group.newest_rows()):
                        return False
                    self._follower.unread.add(group)
        except TransformUnavailable:
            return False
        news.clear()
        return True

    def bounds(self, needed: Collection[str]) -> EdgeBounds | None:
        """The same for many messages at once. ``needed`` are edges that others watch. None if the tree has changed."""
        if self._follower.has_new_shape:
            return None
        self._measure()
        key = self._tree.shape, self._chains, needed
        if self._edges is None or self._edges[0] != key:
            self._edges = key, _Edges(self._tree, self._follower.chains, self._legs, needed)
        edges = self._edges[1]
        count = len(edges.names)
        rows = np.tile(IDENTITY_ROW, (count, 1))
        rows[edges.used] = np.frombuffer(b"".join(self._rows), "<f8").reshape(-1, 7)
        spare_m = np.full(count, inf)
        np.minimum.at(spare_m, edges.their_edges, self._spare_m[edges.simple_objects])
        times_ns = np.zeros((2, count), dtype=np.int64)
        times_ns[0, edges.used] = [watch.newest_ns for watch in edges.watches]
        times_ns[1, edges.used] = [watch.fresh_ns for watch in edges.watches]
        newest_ns, fresh_ns = times_ns
        return EdgeBounds(
            edges.names,
            edges.is_needed,
            edges.is_alone,
            rows,
            edges.lever_m,
            spare_m,
            newest_ns,
            fresh_ns,
            edges.allowed_lag_ns,
        )

    def is_filling(self, snapshot: CellSnapshot) -> bool:
        """Whether it has many reasons, and TF still lacks a never-seen object's frame, so that no trust can come."""
        if len(snapshot.reasons) <= _MANY_REASONS:
            return False
        if snapshot is not self._awaited[0]:
            unseen = {reason.subject for reason in snapshot.reasons if reason.code == "SCENE_NEVER_SEEN"}
            frames = self._follower.frames
            self._awaited = snapshot, [frame for row, frame in frames.items() if self._names[row] in unseen]
        awaited = self._awaited[1]
        while awaited and self._tree.parent_of(awaited[-1]):
            awaited.pop()
        return bool(awaited)

    def _measure(self) -> None:
        """Notes how things stand at the first question after a tick, since a flush may come before the next."""
        chains = self._follower.chains
        if chains is not self._chains:
            self._chains = chains
            self._is_measured = False
            self._legs = {}
            for group in chains.groups:
                place_of = {child: place for place, child in enumerate(group.edges)}
                self._legs |= {row: self._legs_of(row, place_of) for row in group.objects}
        if not self._is_measured:
            self._is_measured = True
            self._rows = [group.rows for group in chains.groups]
            self._spare_m = self._provider.spare_m()
            self._margins = {}

    def _new_margins(self, group: ChainGroup) -> Margins | None:
        if len(group.rows) > MOST_EDGES * ROW_BYTES:
            return None
        objects = [(self._legs[row], self._spare_m.item(row)) for row in group.objects]
        margins = self._margins[group] = Margins(self._rows[group.number], objects)
        return margins

    def _legs_of(self, row: int, place_of: dict[str, int]) -> list[Leg]:
        legs = []
        static_m = self._radii_m[row]
        for child, is_inverted in reversed(self._follower.chains.steps[row]):
            if child in place_of:
                legs.append((place_of[child], is_inverted, static_m))
                static_m = 0.0
            else:
                static_m += hypot(*self._tree.static[child][1][:3])
        return legs
