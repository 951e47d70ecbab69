"""Drives a feed by a live run's journal. It yields the time and the snapshot of every tick, changed or not."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain

from cell_scene.errors import CellSceneError
from cell_scene.messages.cdr import Malformed
from cell_scene.messages.journal import Batch, EntryKind, JournalEntry, decode_batch
from cell_scene.replay.bags.storage import Message
from cell_scene.replay.robot_samples import SampleRun
from cell_scene.replay.start_state import StartState
from cell_scene.replay.topic_player import Tick, lose_all_reports
from cell_scene.replay.waits import DECISIONS_TOPIC, Waits
from cell_scene.scene.snapshot import Reason
from cell_scene.sources.feed import SceneFeed
from cell_scene.sources.joint_states import Sample
from cell_scene.timing import NEVER

_REFUSALS = CellSceneError, ValueError, TypeError, OverflowError, RecursionError


class JournalPlayer:
    """Times are the provider's. ``new_feed`` makes a feed that begins with a given epoch."""

    def __init__(self, new_feed: Callable[[int], SceneFeed], waits: Waits, problems: list[Reason]) -> None:
        self._new_feed = new_feed
        self._waits = waits
        self._problems = problems
        self.feed = new_feed(0)
        topics = self.feed.cell.topics
        self._topics = {topics.tf, topics.tf_static, *(channel.topic for channel in self.feed.channels)}
        self._run: int | None = None
        self._next_number = 0
        self.messages = 0
        self.source = "journal"

    def play(
        self, batches: Iterable[list[Message]], first_ns: int, end_ns: int, start_state: StartState
    ) -> Iterator[Tick]:
        start_state_ns = first_ns + start_state.after_ns if start_state.is_needed else NEVER
        for batch in readable_batches(batches):
            for entry in self._new_entries(batch):
                if entry.time_ns > end_ns:
                    return
                if entry.kind is EntryKind.TICK:
                    if entry.time_ns >= start_state_ns:
                        start_state.apply(self.feed, entry.time_ns)
                        start_state_ns = NEVER
                    yield entry.time_ns, self.feed.tick(entry.time_ns)
                elif entry.kind is EntryKind.COMMAND:
                    with suppress(*_REFUSALS):  # The run refused it too.
                        self.feed.command(entry.name, json.loads(entry.data), entry.time_ns)
                elif entry.name == DECISIONS_TOPIC:
                    self._waits.hear(entry.data, entry.time_ns)
                elif entry.name in self._topics:
                    self.messages += 1
                    self.feed.feed(entry.name, entry.data, entry.time_ns)

    def take_samples(self) -> Sequence[Sample | SampleRun]:
        """The joint states since the last call."""
        return self.feed.joint_states.take_samples()

    def _new_entries(self, batch: Batch) -> list[JournalEntry]:
        if batch.run != self._run:
            self._run = batch.run
            self._next_number = 0
            self.feed = self._new_feed(batch.run)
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
