"""The two ways to drive a feed from a bag: by its input topics, or by a live run's journal.

Each yields the time and the snapshot of every tick, changed or not.
"""

import json
from bisect import insort
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from operator import itemgetter

from cell_scene.errors import CellSceneError
from cell_scene.messages.cdr import Malformed
from cell_scene.messages.journal import Batch, Entry, EntryKind, decode_batch
from cell_scene.replay.bags.bag import GAP
from cell_scene.replay.bags.storage import Message
from cell_scene.replay.opening import Opening
from cell_scene.replay.options import DEFAULT_PERIOD_S
from cell_scene.replay.robot_samples import SampleRun
from cell_scene.replay.routing import Route
from cell_scene.scene.snapshot import CellSnapshot, Reason
from cell_scene.sources.channels import Kind
from cell_scene.sources.feed import News, SceneFeed
from cell_scene.sources.joint_states import Sample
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
        self.feed = feed
        self.messages = 0
        self._period_s = period_s
        self._period_ns = to_ns(DEFAULT_PERIOD_S if period_s is None else period_s)
        self._robot_can_wait = False
        self._ticked_ns = -NEVER
        self._due_ns = NEVER

    def play(
        self, batches: Iterable[list[Message]], first_ns: int, start_ns: int, end_ns: int, opening: Opening
    ) -> Iterator[Tick]:
        """There is a tick at ``start_ns`` and one at ``end_ns``, each after the messages of that moment."""
        feed = self.feed
        self._start_ns = start_ns
        self._due_ns = first_ns
        if opening.is_needed:
            batches = _with_marker(batches, (min(first_ns + opening.after_ns, end_ns), opening, b""))
        for time_ns, route, raw in chain.from_iterable(batches):
            if time_ns > end_ns:
                break
            while time_ns > self._due_ns:
                if not self._put_off():
                    yield self._tick(self._due_ns)
            if type(route) is Route:
                self.messages += 1
                is_urgent = feed.feed(route.topic, route.convert(raw) if route.convert else raw, time_ns)
                if not is_urgent and self._can_wait(time_ns):
                    continue
            elif route is GAP:
                lose_all_reports(feed, time_ns)
            else:
                opening.apply(feed, time_ns)
            yield self._tick(time_ns)
        while end_ns > self._due_ns:
            yield self._tick(self._due_ns)
        yield self._tick(end_ns)

    def take_samples(self) -> Sequence[Sample | SampleRun]:
        """The joint states since the last call."""
        return self.feed.joint_states.take_samples()

    def _can_wait(self, time_ns: int) -> bool:
        """If the feed's news can wait, sets the time for their tick."""
        news = self.feed.news(time_ns)
        if news is News.COVERED or (news is News.ROBOT and not self._robot_can_wait):
            self._wait(time_ns, self._period_ns)
        elif news is News.FILLING:
            self._wait(time_ns, min(self._period_ns, _FILLING_PERIOD_NS))
        return news is not News.URGENT

    def _wait(self, time_ns: int, period_ns: int) -> None:
        self._due_ns = min(self._due_ns, max(time_ns, self._ticked_ns + period_ns))
        self._robot_can_wait = False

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
        snapshot = self.feed.tick(time_ns)
        self._ticked_ns = time_ns
        self._due_ns = max(self.feed.next_deadline_ns, time_ns + 1)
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

    def play(self, batches: Iterable[list[Message]], first_ns: int, end_ns: int, opening: Opening) -> Iterator[Tick]:
        opening_ns = first_ns + opening.after_ns if opening.is_needed else NEVER
        for batch in readable_batches(batches):
            for entry in self._new_entries(batch):
                if entry.time_ns > end_ns:
                    return
                if entry.kind is EntryKind.TICK:
                    if entry.time_ns >= opening_ns:
                        opening.apply(self.feed, entry.time_ns)
                        opening_ns = NEVER
                    yield entry.time_ns, self.feed.tick(entry.time_ns)
                elif entry.kind is EntryKind.COMMAND:
                    with suppress(*_REFUSALS):  # The run refused it too.
                        self.feed.command(entry.name, json.loads(entry.data), entry.time_ns)
                elif entry.name in self._topics:
                    self.messages += 1
                    self.feed.feed(entry.name, entry.data, entry.time_ns)

    def take_samples(self) -> Sequence[Sample | SampleRun]:
        """The joint states since the last call."""
        return self.feed.joint_states.take_samples()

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


def _with_marker(batches: Iterable[list[Message]], marker: Message) -> Iterator[list[Message]]:
    """The marker comes after the messages of its time."""
    waiting = [marker]
    for batch in batches:
        if waiting and batch and batch[-1][0] > marker[0]:
            insort(batch, waiting.pop(), key=itemgetter(0))
        yield batch
    yield waiting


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
