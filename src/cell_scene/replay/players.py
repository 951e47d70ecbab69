"""The two ways to drive a feed from a bag: by its input topics, or by a live run's journal.

Each yields the time and the snapshot of every tick, changed or not.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from cell_scene.errors import CellSceneError
from cell_scene.replay.bags.bag import GAP
from cell_scene.replay.bags.storage import Message
from cell_scene.replay.options import DEFAULT_PERIOD_S
from cell_scene.scene.snapshot import CellSnapshot, Reason
from cell_scene.sources.cdr import Malformed
from cell_scene.sources.feed import SceneFeed
from cell_scene.sources.journal import Batch, Entry, EntryKind, decode_batch
from cell_scene.timing import NEVER, to_ns

type Tick = tuple[int, CellSnapshot]


class TopicPlayer:
    """Log time is the receiving clock. Ticks come when a live provider's would: on news, and when a timer runs out."""

    source = "topics"

    def __init__(self, feed: SceneFeed, period_s: float | None) -> None:
        self.feed, self._period_s = feed, period_s
        self._period_ns = to_ns(DEFAULT_PERIOD_S if period_s is None else period_s)
        self._robot_can_wait = False
        self.messages = 0
        self._ticked_ns = -NEVER
        self._due_ns = NEVER

    def play(self, batches: Iterable[list[Message]], first_ns: int, start_ns: int, end_ns: int) -> Iterator[Tick]:
        """There is a tick at ``start_ns`` and one at ``end_ns``, each after the messages of that moment."""
        feed, self._start_ns = self.feed, start_ns
        self._due_ns, has_news = first_ns, False
        for time_ns, route, raw in (message for batch in batches for message in batch):
            if time_ns > end_ns:
                break
            while time_ns > self._due_ns:
                yield self._tick(self._due_ns)
                has_news = False
            if route is GAP:
                lose_all_reports(feed, time_ns)
            else:
                self.messages += 1
            if route is GAP or feed.feed(route.topic, route.convert(raw) if route.convert else raw, time_ns):
                yield self._tick(time_ns)
                has_news = False
            elif not has_news and (feed.has_obstacle_news if self._robot_can_wait else feed.has_news):
                self._due_ns, has_news = min(self._due_ns, max(time_ns, self._ticked_ns + self._period_ns)), True
        while end_ns > self._due_ns:
            yield self._tick(self._due_ns)
        yield self._tick(end_ns)

    def _tick(self, time_ns: int) -> Tick:
        snapshot = self.feed.tick(time_ns)
        self._ticked_ns, self._due_ns = time_ns, max(self.feed.next_deadline_ns, time_ns + 1)
        self._robot_can_wait = self._period_s is None and not snapshot.stale_robots and not snapshot.attachments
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
                    with suppress(CellSceneError, ValueError, TypeError):  # The run refused it too.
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
    for _, _, raw in (message for batch in batches for message in batch):
        try:
            batch = decode_batch(raw)
        except Malformed:
            continue
        if batch.entries:
            yield batch


def lose_all_reports(feed: SceneFeed, time_ns: int) -> None:
    for channel in feed.channels:
        if feed.instances_on(channel.topic):
            feed.topic_lost(channel.topic, time_ns, "the recording has a gap")
