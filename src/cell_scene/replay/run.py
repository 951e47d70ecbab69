"""Rebuilds the scene from a bag. The outcome depends on the bag, the cell and the options alone."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cell_scene.errors import CellSceneError
from cell_scene.model.cell import Cell
from cell_scene.replay.bags.bag import GAP, Bag
from cell_scene.replay.bags.storage import Message, Topic
from cell_scene.replay.episodes import Episodes
from cell_scene.replay.motion import RecordedMotion
from cell_scene.replay.options import ReplayOptions
from cell_scene.replay.players import JournalPlayer, Tick, TopicPlayer, readable_batches
from cell_scene.replay.result import ReplayResult
from cell_scene.replay.routing import (
    JOURNAL_TOPIC,
    JOURNAL_TYPE,
    SNAPSHOT_TOPIC,
    SNAPSHOT_TYPE,
    routes_for,
    unread_sightings,
    what_is_lacking,
)
from cell_scene.scene.snapshot import CellSnapshot, Reason
from cell_scene.sources.feed import SceneFeed
from cell_scene.timing import NEVER, SECOND_NS, to_ns

if TYPE_CHECKING:
    from cell_scene.replay.comparison import Comparison


def replay(cell: Cell, bag: Path | str, options: ReplayOptions | None = None) -> ReplayResult:
    return Replay(cell, bag, options).finish()


class Replay:
    """Iterate over it once for each new snapshot from the start time on; ``finish`` runs the rest and gives the result.

    Once the first has come, ``origin_ns`` is the bag's beginning on the snapshots' clock, and ``duration_s`` the time
    from there to the replay's end. ``on_progress`` is told the fraction done now and then.
    """

    def __init__(
        self,
        cell: Cell,
        bag: Path | str,
        options: ReplayOptions | None = None,
        on_progress: Callable[[float], object] | None = None,
    ) -> None:
        self.cell, self._path, self._options = cell, Path(bag), options or ReplayOptions()
        self._on_progress = on_progress
        self.origin_ns, self.duration_s = 0, 0.0
        self._problems: list[Reason] = []
        self._snapshots = self._run()

    def __iter__(self) -> Iterator[CellSnapshot]:
        return self._snapshots

    def ages_s(self) -> dict[str, float]:
        """Seconds since each source was heard, as of the snapshot just given."""
        return self._player.feed.ages_s(self._time_ns)

    def finish(self) -> ReplayResult:
        for _ in self._snapshots:
            pass
        return self._result

    def _run(self) -> Iterator[CellSnapshot]:
        with Bag(self._path) as self._bag:
            self._check_window()
            player, ticks = self._choose_player()
            self._player = player
            start_ns = self.origin_ns + to_ns(self._options.start_s) if self._options.start_s else 0
            motion = RecordedMotion(self.cell, self.origin_ns, start_ns)
            comparison = self._comparison(exact=isinstance(player, JournalPlayer))
            untrusted, notices, versions, last = Episodes(shortest_ns=1), Episodes(shortest_ns=1), 0, None
            time_ns = self.origin_ns
            for time_ns, snapshot in ticks:
                if motion.is_needed:
                    motion.follow(time_ns, snapshot, player.feed.joint_states.take_samples())
                if time_ns < start_ns:
                    continue
                if comparison is not None:
                    comparison.follow(time_ns, snapshot)
                if snapshot is not last:
                    if last is None or (snapshot.reasons, snapshot.notices) != (last.reasons, last.notices):
                        untrusted.update(time_ns, snapshot.reasons)
                        notices.update(time_ns, snapshot.notices)
                    versions, last, self._time_ns = versions + 1, snapshot, time_ns
                    yield snapshot
            if last is None:
                raise CellSceneError(f"The journal in {self._path} has no snapshot in that time. Try --no-journal.")
            contacts, unchecked = motion.finish(time_ns)
            if comparison is not None and comparison.unreadable:
                text = f"{comparison.unreadable} recorded snapshots are malformed, and were not compared."
                self._problems.append(Reason("SCENE_MESSAGE_MALFORMED", SNAPSHOT_TOPIC, text))
            lacking = what_is_lacking(player.feed, self._bag.topics, self._options)
            self._result = ReplayResult(
                origin_ns=self.origin_ns,
                end_ns=time_ns,
                messages=player.messages,
                versions=versions,
                snapshot=last,
                last_seen=player.feed.provider.last_seen(),
                contacts=contacts,
                unchecked=[*unchecked, *unread_sightings(player.feed, self._problems, self._options)],
                untrusted=untrusted,
                notices=notices,
                problems=[*self._bag.problems, *self._problems, *lacking],
                source=player.source,
                comparison=comparison if comparison is not None and comparison.recorded else None,
            )

    def _check_window(self) -> None:
        bag, options = self._bag, self._options
        length_s = (bag.end_ns - bag.start_ns) / SECOND_NS
        if options.start_s > length_s:
            raise CellSceneError(
                f"The start at {options.start_s:g} s is past the end of {self._path}, which lasts {length_s:.3f} s. "
                "Times count from the bag's first message."
            )
        self.duration_s = length_s if options.end_s is None else min(options.end_s, length_s)

    def _choose_player(self) -> tuple[TopicPlayer | JournalPlayer, Iterator[Tick]]:
        bag, options, feed = self._bag, self._options, self._new_feed(0, recorded=True)
        unreadable: list[Reason] = []
        routes = routes_for(feed.channels, bag.topics, options, unreadable)
        journal = self._our_topic(JOURNAL_TOPIC, JOURNAL_TYPE) if options.use_journal else {}
        if (origin_ns := self._journal_origin_ns(journal, has_inputs=bool(routes))) is not None:
            self.origin_ns, follower = origin_ns, JournalPlayer(self._new_feed, self._problems)
            end_ns = NEVER if options.end_s is None else origin_ns + to_ns(options.end_s)
            return follower, follower.play(self._with_progress(bag.messages(journal)), end_ns)
        self._problems += unreadable
        self.origin_ns, player = bag.start_ns, TopicPlayer(feed, options.period_s)
        end_ns = bag.end_ns if options.end_s is None else min(bag.end_ns, bag.start_ns + to_ns(options.end_s))
        start_ns = min(bag.start_ns + to_ns(options.start_s), end_ns)
        return player, player.play(self._with_progress(bag.messages(routes)), bag.start_ns, start_ns, end_ns)

    def _journal_origin_ns(self, journal: dict[Topic, Any], *, has_inputs: bool) -> int | None:
        """The bag's beginning on the provider's clock; None if the topics will serve better."""
        first = next((each for batch in self._bag.messages(journal) for each in batch if each[1] is not GAP), None)
        if first is None or (batch := next(readable_batches([[first]]), None)) is None:
            return None
        if batch.first_number and has_inputs:
            text = "The journal begins in the middle of a run, so the input topics were replayed instead."
            self._problems.append(Reason("SCENE_JOURNAL_GAP", "", text))
            return None
        return min(batch.entries[0].time_ns, batch.entries[-1].time_ns - (first[0] - self._bag.start_ns))

    def _new_feed(self, epoch: int, recorded: bool = False) -> SceneFeed:
        ros1 = any(topic.encoding == "ros1" for topic in self._bag.topics)
        feed = SceneFeed(self.cell, epoch, deserializer=self._deserializer, ros1=ros1, recorded=recorded)
        if any(planner.robot for planner in self.cell.planners):
            feed.joint_states.keep_samples()
        return feed

    def _deserializer(self, topic: str, type_name: str) -> Callable[[bytes], Any]:
        from cell_scene.replay.recorded_types import deserializer

        return deserializer(self._bag.topics, self._options.resolve(topic), type_name)

    def _comparison(self, *, exact: bool) -> Comparison | None:
        if not (recorded := self._our_topic(SNAPSHOT_TOPIC, SNAPSHOT_TYPE)):
            return None
        from cell_scene.replay.comparison import Comparison

        return Comparison(self.cell, self._bag.messages(recorded), exact=exact)

    def _our_topic(self, name: str, type_name: str) -> dict[Topic, Any]:
        wanted = self._options.resolve(name), type_name
        return {topic: name for topic in self._bag.topics if (topic.name, topic.type) == wanted}

    def _with_progress(self, batches: Iterator[list[Message]]) -> Iterator[list[Message]]:
        for batch in batches:
            if self._on_progress and batch and self.duration_s:
                self._on_progress(min((batch[0][0] - self._bag.start_ns) / SECOND_NS / self.duration_s, 1.0))
            yield batch
