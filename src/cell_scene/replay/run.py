"""Rebuilds the scene from a bag. The outcome depends on the bag, the cell and the options alone."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cell_scene.errors import CellSceneError
from cell_scene.messages.journal import JOURNAL_TYPE
from cell_scene.model.cell import Cell
from cell_scene.replay.bags.bag import GAP, Bag
from cell_scene.replay.bags.storage import Message, Topic
from cell_scene.replay.episodes import Episodes
from cell_scene.replay.journal_player import JournalPlayer, readable_batches
from cell_scene.replay.motion import RecordedMotion, planned_robots
from cell_scene.replay.near_misses import NearMisses
from cell_scene.replay.options import ReplayOptions
from cell_scene.replay.result import ReplayResult
from cell_scene.replay.routing import (
    JOURNAL_TOPIC,
    SNAPSHOT_TOPIC,
    SNAPSHOT_TYPE,
    routes_for,
    unread_sightings,
    what_is_lacking,
)
from cell_scene.replay.start_state import StartState
from cell_scene.replay.time_spent import TimeSheet
from cell_scene.replay.topic_player import Tick, TopicPlayer
from cell_scene.replay.waits import DECISION_TYPE, DECISIONS_TOPIC, Waits
from cell_scene.scene.snapshot import CellSnapshot, Reason
from cell_scene.sources.feed import SceneFeed
from cell_scene.timing import NEVER, SECOND_NS, to_ns

if TYPE_CHECKING:
    from cell_scene.replay.comparison import Comparison


def replay(cell: Cell, bag: Path | str, options: ReplayOptions | None = None) -> ReplayResult:
    """Rebuilds the scene from a bag, and checks the recorded motion against it.

    Args:
        cell: The cell that was recorded, or a corrected one.
        bag: A rosbag2 folder, or one `.mcap`, `.db3` or ROS 1 `.bag` file.
        options: How to replay it.

    Returns:
        The verdict, the contacts, and all else that was found.

    Raises:
        CellSceneError: Nothing can be read from the bag, or an option does not fit it or the cell.
    """
    return Replay(cell, bag, options).finish()


class Replay:
    """A replay step by step. Iterate over it for each new snapshot from the start time on, then call ``finish``.

    Args:
        cell: As for `replay`. Errors are raised when the first snapshot is asked for.
        bag: As for `replay`.
        options: As for `replay`.
        on_progress: Is told the fraction done now and then.

    Attributes:
        origin_ns: The bag's beginning on the snapshots' clock, once the first snapshot has come.
        duration_s: The time from there to the replay's end, likewise.
    """

    def __init__(
        self,
        cell: Cell,
        bag: Path | str,
        options: ReplayOptions | None = None,
        on_progress: Callable[[float], object] | None = None,
    ) -> None:
        self.cell = cell
        self._path = Path(bag)
        self._options = options or ReplayOptions()
        self._on_progress = on_progress
        self.origin_ns = 0
        self.duration_s = 0.0
        self._problems: list[Reason] = []
        self._snapshots = self._run()

    def __iter__(self) -> Iterator[CellSnapshot]:
        return self._snapshots

    def ages_s(self) -> dict[str, float]:
        """Seconds since each source was heard, as of the snapshot just given."""
        return self._player.feed.ages_s(self._time_ns)

    def finish(self) -> ReplayResult:
        """Runs the rest of the replay, and returns what it found."""
        for _ in self._snapshots:
            pass
        return self._result

    def _run(self) -> Iterator[CellSnapshot]:
        with Bag(self._path) as self._bag:
            self._check_window()
            self._player, ticks = self._choose_player()
            start_ns = self._start_ns
            self._comparison = self._new_comparison(exact=isinstance(self._player, JournalPlayer))
            last = None
            time_ns = self.origin_ns
            for time_ns, snapshot in ticks:
                if self._motion.is_needed:
                    self._motion.follow(time_ns, snapshot, self._player.take_samples())
                if time_ns < start_ns:
                    continue
                if self._comparison is not None:
                    self._comparison.follow(time_ns, snapshot)
                if snapshot is not last:
                    self._note(time_ns, snapshot, last)
                    last = snapshot
                    yield snapshot
            if last is None:
                raise CellSceneError(f"The journal in {self._path} has no snapshot in that time. Try --no-journal.")
            self._result = self._sum_up(time_ns, last)

    def _prepare(self, origin_ns: int) -> None:
        self.origin_ns = origin_ns
        start_ns = self._start_ns = origin_ns + to_ns(self._options.start_s) if self._options.start_s else 0
        near_m = self._options.near_miss_m
        self._near_misses = NearMisses(self.cell, start_ns or self.origin_ns, self.origin_ns + to_ns(self.duration_s))
        self._time_sheet = TimeSheet(planned_robots(self.cell))
        near = None if near_m is None else (near_m, self._near_misses.add)
        self._motion = RecordedMotion(self.cell, self.origin_ns, start_ns, self._time_sheet, near)
        self._waits = Waits(self._time_sheet, start_ns)
        self._untrusted = Episodes(shortest_ns=1)
        self._notices = Episodes(shortest_ns=1)
        self._versions = 0

    def _note(self, time_ns: int, snapshot: CellSnapshot, before: CellSnapshot | None) -> None:
        self._versions += 1
        self._time_ns = time_ns
        self._time_sheet.follow(time_ns, snapshot)
        if before is None or (snapshot.reasons, snapshot.notices) != (before.reasons, before.notices):
            self._untrusted.update(time_ns, snapshot.reasons)
            self._notices.update(time_ns, snapshot.notices)

    def _sum_up(self, end_ns: int, last: CellSnapshot) -> ReplayResult:
        player = self._player
        comparison = self._comparison
        contacts, unchecked = self._motion.finish(end_ns)
        if comparison is not None and comparison.unreadable:
            text = f"{comparison.unreadable} recorded snapshots are malformed, and were not compared."
            self._problems.append(Reason("SCENE_MESSAGE_MALFORMED", SNAPSHOT_TOPIC, text))
        lacking = what_is_lacking(player.feed, self._bag.topics, self._options)
        return ReplayResult(
            origin_ns=self.origin_ns,
            end_ns=end_ns,
            messages=player.messages,
            versions=self._versions,
            snapshot=last,
            last_seen=player.feed.provider.last_seen(),
            contacts=contacts,
            unchecked=[*unchecked, *unread_sightings(player.feed, self._problems, self._options)],
            untrusted=self._untrusted,
            notices=self._notices,
            problems=[*self._bag.problems, *self._problems, *lacking],
            source=player.source,
            comparison=comparison if comparison is not None and comparison.recorded else None,
            waits=self._waits.finish(end_ns),
            time_spent=self._time_sheet.finish(end_ns),
            near_miss_m=self._options.near_miss_m,
            near_misses=self._near_misses.by_pair.finish(),
            near_misses_by_kind=self._near_misses.by_kind.finish(),
        )

    def _check_window(self) -> None:
        bag = self._bag
        options = self._options
        length_s = (bag.end_ns - bag.start_ns) / SECOND_NS
        if options.start_s > length_s:
            raise CellSceneError(
                f"The start at {options.start_s:g} s is past the end of {self._path}, which lasts {length_s:.3f} s. "
                "Times count from the bag's first message."
            )
        self.duration_s = length_s if options.end_s is None else min(options.end_s, length_s)

    def _choose_player(self) -> tuple[TopicPlayer | JournalPlayer, Iterator[Tick]]:
        bag = self._bag
        options = self._options
        feed = self._new_feed(0, recorded=True)
        unreadable: list[Reason] = []
        routes = routes_for(feed.channels, bag.topics, options, unreadable)
        journal = self._our_topic(JOURNAL_TOPIC, JOURNAL_TYPE) if options.use_journal else {}
        if (beginning := self._journal_beginning(journal, has_inputs=bool(routes))) is not None:
            origin_ns, is_whole = beginning
            self._prepare(origin_ns)
            follower = JournalPlayer(self._new_feed, self._waits, self._problems)
            end_ns = NEVER if options.end_s is None else self.origin_ns + to_ns(options.end_s)
            batches = self._with_progress(bag.messages(journal))
            start_state = self._start_state(from_snapshot=not is_whole)
            return follower, follower.play(batches, self.origin_ns, end_ns, start_state)
        self._problems += unreadable
        self._prepare(bag.start_ns)
        end_ns = bag.end_ns if options.end_s is None else min(bag.end_ns, bag.start_ns + to_ns(options.end_s))
        start_ns = min(bag.start_ns + to_ns(options.start_s), end_ns)
        player = TopicPlayer(feed, routes.values(), options.period_s, start_ns, end_ns)
        decisions = dict.fromkeys(self._our_topic(DECISIONS_TOPIC, DECISION_TYPE), self._waits)
        batches = self._with_progress(bag.messages({**routes, **decisions}))
        return player, player.play(batches, bag.start_ns, self._start_state(from_snapshot=bool(routes)))

    def _start_state(self, *, from_snapshot: bool) -> StartState:
        recorded = self._our_topic(SNAPSHOT_TOPIC, SNAPSHOT_TYPE) if from_snapshot else {}
        return StartState(self.cell, self._options, self._bag.messages(recorded), self._bag.start_ns, self._problems)

    def _journal_beginning(self, journal: dict[Topic, Any], *, has_inputs: bool) -> tuple[int, bool] | None:
        """The bag's start on the provider's clock, and whether the run starts there. None if topics serve better."""
        first = next((each for batch in self._bag.messages(journal) for each in batch if each[1] is not GAP), None)
        if first is None or (batch := next(readable_batches([[first]]), None)) is None:
            return None
        if batch.first_number and has_inputs:
            text = "The journal begins in the middle of a run, so the input topics were replayed instead."
            self._problems.append(Reason("SCENE_JOURNAL_GAP", "", text))
            return None
        origin_ns = min(batch.entries[0].time_ns, batch.entries[-1].time_ns - (first[0] - self._bag.start_ns))
        return origin_ns, not batch.first_number

    def _new_feed(self, epoch: int, recorded: bool = False) -> SceneFeed:
        ros1 = any(topic.encoding == "ros1" for topic in self._bag.topics)
        feed = SceneFeed(self.cell, epoch, deserializer=self._deserializer, ros1=ros1, recorded=recorded)
        if any(planner.robot for planner in self.cell.planners):
            feed.joint_states.keep_samples()
        return feed

    def _deserializer(self, topic: str, type_name: str) -> Callable[[bytes], Any]:
        from cell_scene.replay.recorded_types import deserializer

        return deserializer(self._bag.topics, self._options.resolve(topic), type_name)

    def _new_comparison(self, *, exact: bool) -> Comparison | None:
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
