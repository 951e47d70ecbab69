"""Leaves out the TF messages that a later one makes redundant before the next tick, where there are many frames.

A message is left out only if each of its transforms is valid, on time, and within the padding of the snapshot that
stands. All that is fed takes the ordinary way, so the provider's logic exists once.
"""

from bisect import bisect_left, bisect_right
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from cell_scene.geometry.poses import Indices, Mask
from cell_scene.messages.pose_rows import valid_rows
from cell_scene.messages.tf_columns import TfColumns, decode_columns, edge_keys
from cell_scene.replay.bags.storage import Message
from cell_scene.replay.quiet_joints import Unfed
from cell_scene.replay.routing import Route
from cell_scene.sources.channels import Kind
from cell_scene.sources.tf_tree.cover import EdgeBounds

_PARTS = np.array([[1.0, 1, 1, 0, 0, 0, 0], [0, 0, 0, 1, 1, 1, 1]])
_BESIDE_TF = (Kind.JOINT_STATES, Kind.CLOCK)  # Any other message may be judged by where TF has things just then.


class Window(NamedTuple):
    """A run of messages in which TF says nothing new.

    Attributes:
        end: The place after its last message.
        fed: What the feed must have: whole messages, or single transforms from them.
        are_covered: For each of those, whether it is known to be no news.
    """

    end: int
    fed: list[Message]
    are_covered: list[bool]


class QuietTf:
    """For one batch of messages."""

    def __init__(self, batch: list[Message], edges: "EdgeNumbers") -> None:
        self._batch = batch
        self._edges = edges
        self._times_ns = [message[0] for message in batch]
        kinds = [label.kind if type(label) is Route else label for _, label, _ in batch]
        self._is_tf = np.array([kind is Kind.TF for kind in kinds], dtype=bool)
        tf_places = np.flatnonzero(self._is_tf)
        self._columns = decode_columns([batch[place][2] for place in tf_places.tolist()])
        self._places = tf_places[self._columns.messages]
        self._received_ns = np.array(self._times_ns)[self._places]
        others = np.flatnonzero(~self._is_tf).tolist()
        stops = [place for place in others if type(kinds[place]) is not Unfed and kinds[place] not in _BESIDE_TF]
        self._stops = sorted([*stops, *tf_places[~self._columns.is_plain].tolist(), len(batch)])

    def is_stop(self, place: int) -> bool:
        """Whether no window can hold this message."""
        return self._stops[bisect_left(self._stops, place)] == place

    def place_after(self, first: int, duration_ns: int) -> int:
        """The place after a message that no window can hold; after any other, that of the first one so much later."""
        if self.is_stop(first):
            return first + 1
        return bisect_right(self._times_ns, self._times_ns[first] + duration_ns)

    def window(self, first: int, until_ns: int, bounds: EdgeBounds) -> Window | None:
        """The longest from ``first`` on, and up to a time."""
        end = min(bisect_right(self._times_ns, until_ns), self._stops[bisect_left(self._stops, first)])
        if end <= first:
            return None
        span = slice(*np.searchsorted(self._places, (first, end)))
        edges, is_known = self._edges.numbers(bounds.names, self._columns.keys[span])
        places = self._places[span]
        is_quiet = is_known & self._is_quiet(self._columns, span, edges, bounds)
        if not is_quiet.all():
            end = places.item(is_quiet.argmin())
            edges = edges[places < end]
            places = places[: len(edges)]
        if end == first:
            return None
        is_news = ~self._is_tf[first:end]
        is_news[places[bounds.is_needed[edges]] - first] = True
        last = np.full(len(bounds.names), -1)
        np.maximum.at(last, edges, np.arange(len(edges)))
        newest = np.sort(last[last >= 0])
        holders = places[newest] - first
        # A message is fed whole if all of it is needed, or if an edge must not be parted from the others in it.
        sizes = np.bincount(places - first, minlength=end - first)
        is_whole = is_news | (np.bincount(holders, minlength=end - first) == np.maximum(sizes, 1))
        is_whole[holders[~bounds.is_alone[edges[newest]]]] = True
        fed = [(place, self._batch[place]) for place in (np.flatnonzero(is_whole) + first).tolist()]
        for transform in (newest[~is_whole[holders]] + span.start).tolist():
            place = self._places.item(transform)
            time_ns, route, _ = self._batch[place]
            fed.append((place, (time_ns, route, self._columns.alone(transform))))
        fed.sort(key=itemgetter(0))
        are_covered = (~is_news).tolist()
        return Window(end, [message for _, message in fed], [are_covered[place - first] for place, _ in fed])

    def _is_quiet(self, columns: TfColumns, span: slice, edges: Indices, bounds: EdgeBounds) -> Mask:
        is_quiet: Mask = (bounds.is_needed | np.isinf(bounds.spare_m))[edges]
        used = np.flatnonzero(~is_quiet)
        edges = edges[used]
        transforms = used + span.start
        rows = columns.rows.take(transforms, axis=0)
        with np.errstate(all="ignore"):
            squares = np.square(rows - bounds.rows.take(edges, axis=0))
            shift_m, turn = np.sqrt(_PARTS @ squares.T)
            is_covered = shift_m + turn * bounds.lever_m[edges] <= bounds.spare_m[edges]
        step_ns = columns.stamps_ns[transforms] - bounds.newest_ns[edges]
        growth_ns = self._received_ns[transforms] - bounds.fresh_ns[edges] - step_ns
        is_on_time = (step_ns > 0) & (4 * np.abs(growth_ns) <= bounds.allowed_lag_ns[edges])
        is_quiet[used] = is_covered & is_on_time & valid_rows(rows)
        return is_quiet


class EdgeNumbers:
    """Finds the edge that each key stands for."""

    def __init__(self) -> None:
        self._names: list[tuple[str, str]] = []
        self._order: Indices = np.empty(0, dtype=np.intp)
        self._keys = edge_keys([])

    def numbers(self, names: list[tuple[str, str]], keys: np.ndarray) -> tuple[Indices, Mask]:
        """Each key's place among ``names``, and whether it has one."""
        if names is not self._names:
            self._names = names
            unsorted = edge_keys(names)
            self._order = np.argsort(unsorted)
            self._keys = unsorted[self._order]
        found = np.searchsorted(self._keys, keys).clip(max=len(names) - 1)
        return self._order[found], self._keys[found] == keys
