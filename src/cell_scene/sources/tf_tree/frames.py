"""Tells the provider where the objects are that follow a TF frame."""

from operator import attrgetter

import numpy as np

from cell_scene.model.cell import Cell
from cell_scene.scene.provider import NEVER_AGES, CellProvider
from cell_scene.sources.reports import Reports
from cell_scene.sources.tf_tree.chains import ChainGroup, Chains, Step
from cell_scene.sources.tf_tree.tracks import TransformUnavailable
from cell_scene.sources.tf_tree.tree import TfTree
from cell_scene.timing import to_ns


class FrameFollower:
    """At ``flush`` each object's newest transforms win.

    Attributes:
        frames: Each object's frame, by its row.
        chains: As of the last flush.
        unread: Groups that the next flush reads, beside those whose tracks the tree lists as news.
    """

    def __init__(self, cell: Cell, tree: TfTree, provider: CellProvider, reports: Reports) -> None:
        self._tree = tree
        self._provider = provider
        self._reports = reports
        self._world = cell.world_frame.removeprefix("/")
        self._specs = list(cell.objects.values())
        self.frames = {row: spec.frame.removeprefix("/") for row, spec in enumerate(self._specs) if spec.frame}
        self.chains = Chains(tree, {})
        self.unread: set[ChainGroup] = set()
        self._shape = -1
        self._compiled_from: object = None
        self._unconnected: set[int] = set()

    @property
    def has_new_shape(self) -> bool:
        """Whether the tree has changed so that ``chains`` may be out of date."""
        return self._shape != self._tree.shape and bool(self.frames)

    def flush(self, now_ns: int) -> None:
        if self.has_new_shape:
            self._compile(now_ns)
        if not (self.unread or self._tree.news):
            return
        news = [group for group in self._take_unread() if self._read(group, now_ns)]
        if not news:
            return
        chains = self.chains
        poses = chains.poses()
        if len(chains.groups) == 1:
            (only,) = news
            self._provider.observe_poses(chains.objects, poses, only.fresh_ns, now_ns=now_ns, lag_ns=only.lag_ns)
            return
        place_in_news = np.full(len(chains.groups), -1)
        place_in_news[[group.number for group in news]] = np.arange(len(news))
        places = place_in_news[chains.group_of]
        chosen = places >= 0
        times_ns = np.array([[group.fresh_ns for group in news], [group.lag_ns for group in news]])
        fresh_ns, lag_ns = times_ns[:, places[chosen]]
        self._provider.observe_poses(chains.objects[chosen], poses[chosen], fresh_ns, now_ns=now_ns, lag_ns=lag_ns)

    def is_static(self, row: int) -> bool:
        """Whether static transforms alone place the object, as of the last flush."""
        return row in self.chains.fixed

    def unconnected(self) -> dict[str, str]:
        """For each object whose frame TF does not connect to the world, why."""
        lost = [row for row, frame in self.frames.items() if self._chain(frame) is None]
        return {self._specs[row].entity_id: self._tree.explain(self.frames[row], self._world) for row in lost}

    def _take_unread(self) -> list[ChainGroup]:
        """The groups that may have news. If many may, reading all costs less than picking them out."""
        groups = self.chains.groups
        tracks = self._tree.news
        if 4 * (len(self.unread) + len(tracks)) < len(groups):
            unread = self.unread.union(*(self.chains.groups_on.get(track, ()) for track in tracks))
            groups = sorted(unread, key=attrgetter("number"))
        self.unread.clear()
        tracks.clear()
        return groups

    def _read(self, group: ChainGroup, now_ns: int) -> bool:
        """Fetches a group's newest transforms. Returns whether they are a sighting."""
        if len(group.children) > 1:
            return self._read_several(group, now_ns)
        track, children = group.children[0]
        before = group.rows, group.fresh_ns
        group.rows = track.newest_rows(children)
        group.fresh_ns = track.watch.fresh_ns
        group.lag_ns = track.watch.delay_ns
        return (group.rows, group.fresh_ns) != before

    def _read_several(self, group: ChainGroup, now_ns: int) -> bool:
        """While a hidden object's own edge is silent, the moving edges of the camera above it are no sighting."""
        updates = sum([track.updates for track, _ in group.children])
        if updates == group.updates:
            return False
        before = group.rows, group.fresh_ns
        watches = [track.watch for track, _ in group.children]
        group.updates = updates
        group.fresh_ns = min([watch.fresh_ns for watch in watches])
        try:
            group.rows = group.newest_rows()
        except TransformUnavailable as failure:
            name = self._specs[group.objects[0]].entity_id
            text = f"The transforms that place {name} share no moment: {failure}. Check their publishers' clocks."
            self._reports.notice("SCENE_TF_NO_COMMON_TIME", name, text, now_ns)
            if group.fresh_ns != before[1]:
                self._provider.suspect(group.objects)
            return False
        time_ns = min([watch.newest_ns for watch in watches])
        true_at_ns = [watch.fresh_ns - watch.delay_ns - (watch.newest_ns - time_ns) for watch in watches]
        group.lag_ns = group.fresh_ns - min(true_at_ns)
        return (group.rows, group.fresh_ns) != before

    def _chain(self, frame: str) -> list[Step] | None:
        try:
            down, up = self._tree.chain(self._world, frame)
        except TransformUnavailable:
            return None
        return [(child, True) for child in down] + [(child, False) for child in reversed(up)]

    def _compile(self, now_ns: int) -> None:
        tree = self._tree
        self._shape = tree.shape
        steps = {row: chain for row, frame in self.frames.items() if (chain := self._chain(frame)) is not None}
        unconnected = {row for row in self.frames.keys() - steps.keys() if tree.parent_of(self.frames[row])}
        self._provider.suspect(unconnected - self._unconnected)
        self._unconnected = unconnected
        edges = dict.fromkeys(child for chain in steps.values() for child, _ in chain)
        compiled_from = steps, [tree.tracks.get(child) or tree.static[child] for child in edges]
        if compiled_from == self._compiled_from:  # Other frames changed, and that is no new sighting of ours.
            return
        self._compiled_from = compiled_from
        was_fixed = self.chains.fixed
        self.chains = Chains(tree, steps)
        self.unread = set(self.chains.groups)
        for group in self.chains.groups:
            max_age_ns = to_ns(min(self._specs[row].max_age_s for row in group.objects))
            for track, children in group.children:
                track.watch.name = f"TF frame {children[0]!r}"
                track.watch.rely(max_age_ns)
        # Objects on static edges alone never age, so one whose chain is static no more must lose its pose.
        lost = {row: np.full((4, 4), np.nan) for row in sorted(was_fixed.keys() - self.chains.fixed.keys())}
        if poses := lost | self.chains.fixed:
            self._provider.observe_poses(list(poses), np.array(list(poses.values())), NEVER_AGES, now_ns=now_ns)
