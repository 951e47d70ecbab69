"""The two ways to drive a feed from a bag: by its input topics, or by a live run's journal.

Each yields the time and the snapshot of every tick, changed or not.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain

from cell_scene.errors import CellSceneError
from cell_scene.messages.cdr import Malformed
from cell_scene.messages.journal import Batch, Entry, EntryKind, decode_batch
from cell_scene.replay.bags.bag import GAP
from cell_scene.replay.bags.storage import Message
from cell_scene.replay.options import DEFAULT_PERIOD_S
from cell_scene.scene.snapshot import CellSnapshot, Reason
from cell_scene.sources.channels import Kind
from cell_scene.sources.feed import SceneFeed
from cell_scene.timing import NEVER, SECOND_NS, to_ns

type Tick = tuple[int, CellSnapshot]

_ROBOT_PERIOD_NS = 2 * SECOND_NS
_FILLING_PERIOD_NS = SECOND_NS // 100  # As live. A tick for each first sighting would cost the square of their number.
_REFUSALS = CellSceneError, ValueError, TypeError, OverflowError, RecursionError


class TopicPlayer:
    """Log time is the receiving clock. Ticks come when a live provider's would: on news, and when a timer runs out.

    Motion may wait for the period to pass, but only while the last snapshot's padding still covers it.
    """

    source = "topics"

    def __init__(self, feed: SceneFeed, period_s: float | None) -> None:
        self.feed, self._period_s = feed, period_s
        self._period_ns = to_ns(DEFAULT_PERIOD_S if period_s is None else period_s)
        self._robot_can_wait = False
        self._snapshot: CellSnapshot | None = None
        self.messages = 0
        self._ticked_ns = -NEVER
        self._due_ns = NEVER

    def play(self, batches: Iterable[list[Message]], first_ns: int, start_ns: int, end_ns: int) -> Iterator[Tick]:
        """There is a tick at ``start_ns`` and one at ``end_ns``, each after the messages of that moment."""
        feed, self._start_ns = self.feed, start_ns
        self._due_ns = first_ns
        for time_ns, route, raw in chain.from_iterable(batches):
            if time_ns > end_ns:
                break
            while time_ns > self._due_ns:
                if not self._put_off():
                    yield self._tick(self._due_ns)
            if route is GAP:
                lose_all_reports(feed, time_ns)
            else:
                self.messages += 1
            if route is GAP or feed.feed(route.topic, route.convert(raw) if route.convert else raw, time_ns):
                yield self._tick(time_ns)
            elif feed.has_obstacle_news:
                if self._snapshot is not None and feed.frames.is_filling(self._snapshot):
                    self._wait(time_ns, min(self._period_ns, _FILLING_PERIOD_NS))
                elif self._snapshot is not None and feed.is_covered_by(self._snapshot, time_ns):
                    self._wait(time_ns, self._period_ns)
                else:
                    yield self._tick(time_ns)
            elif feed.joint_states.waiting and not self._robot_can_wait:
                self._wait(time_ns, self._period_ns)
        while end_ns > self._due_ns:
            yield self._tick(self._due_ns)
        yield self._tick(end_ns)

    def _wait(self, time_ns: int, period_ns: int) -> None:
        self._due_ns, self._robot_can_wait = min(self._due_ns, max(time_ns, self._ticked_ns + period_ns)), False

    def _put_off(self) -> bool:
        """A tick that would only keep the planned robot fresh is not needed, unless the last was long ago."""
        if not self._robot_can_wait or self._ticked_ns < self._start_ns:
            return False
        self.feed.joint_states.flush()
        later_ns = min(self.feed.next_deadline_ns, self._ticked_ns + _ROBOT_PERIOD_NS)
        if later_ns <= self._due_ns:
            return False
        self._due_ns = later_ns
        return True

    def _tick(self, time_ns: int) -> Tick:
        snapshot = self._snapshot = self.feed.tick(time_ns)
        self._ticked_ns, self._due_ns = time_ns, max(self.feed.next_deadline_ns, time_ns + 1)
        self._robot_can_wait = self._period_s is None and not (
            snapshot.stale_robots or self.feed.provider.follows_links
        )
        if time_ns < self._start_ns:
            self._due_ns = min(self._due_ns, self._start_ns)
        return time_ns, snapshot


class JournalPlayer:
    """Times are the provider's."""

    def __init__(self, new_feed: Callable[[int], SceneFeed], problems: list[Reason]) -> None:
        self._new_feed, self._problems = new_feed, problems
        self.feed = new_feed(0)
        self._topics = {channel.topic for channel in self.feed.channels} | {
            self.feed.cell.topics.tf,
            self.feed.cell.topics.tf_static,
        }
        self._run: int | None = None
        self._next_number = self.messages = 0
        self.source = "journal"

    def play(self, batches: Iterable[list[Message]], end_ns: int) -> Iterator[Tick]:
        for batch in readable_batches(batches):
            for entry in self._new_entries(batch):
                if entry.time_ns > end_ns:
                    return
                if entry.kind is EntryKind.TICK:
                    yield entry.time_ns, self.feed.tick(entry.time_ns)
                elif entry.kind is EntryKind.COMMAND:
                    with suppress(*_REFUSALS):  # The run refused it too.
                        self.feed.command(entry.name, json.loads(entry.data), entry.time_ns)
                elif entry.name in self._topics:
                    self.messages += 1
                    self.feed.feed(entry.name, entry.data, entry.time_ns)

    def _new_entries(self, batch: Batch) -> list[Entry]:
        if batch.run != self._run:
            self._run, self._next_number, self.feed = batch.run, 0, self._new_feed(batch.run)
        missing = batch.first_number - self._next_number
        if missing > 0:
            lose_all_reports(self.feed, batch.entries[0].time_ns)
            text = f"The journal lacks entries {self._next_number} to {batch.first_number - 1}"
            if self.source == "journal":
                self._problems.append(
                    Reason("SCENE_JOURNAL_GAP", "", f"{text}, so from there the replay is not exact.")
                )
            self.source = "partial journal"
        self._next_number = max(self._next_number, batch.first_number + len(batch.entries))
        return batch.entries[max(-missing, 0) :]


def readable_batches(batches: Iterable[list[Message]]) -> Iterator[Batch]:
    """One that is left out shows as a gap in the numbers."""
    for _, _, raw in chain.from_iterable(batches):
        try:
            batch = decode_batch(raw)
        except Malformed:
            continue
        if batch.entries:
            yield batch


def lose_all_reports(feed: SceneFeed, time_ns: int) -> None:
    for channel in feed.channels:
        if channel.kind in (Kind.PACKML, Kind.MAPPED):
            feed.topic_lost(channel.topic, time_ns, "the recording has a gap")
