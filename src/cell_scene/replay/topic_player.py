"""Drives a feed by a bag's input topics. It yields the time and the snapshot of every tick, changed or not."""

from bisect import insort
from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import itemgetter

import numpy as np

from cell_scene.messages.cdr import Malformed, Reader
from cell_scene.replay.bags.bag import GAP
from cell_scene.replay.bags.storage import Message
from cell_scene.replay.options import DEFAULT_PERIOD_S
from cell_scene.replay.quiet_joints import QuietJoints, Unfed
from cell_scene.replay.quiet_tf import EdgeNumbers, QuietTf
from cell_scene.replay.robot_samples import SampleRun
from cell_scene.replay.routing import Route
from cell_scene.replay.start_state import StartState
from cell_scene.replay.waits import Waits
from cell_scene.scene.snapshot import CellSnapshot, ModuleState
from cell_scene.sources.channels import Kind
from cell_scene.sources.feed import News, SceneFeed
from cell_scene.sources.joint_states import Sample
from cell_scene.timing import NEVER, SECOND_NS, to_ns

type Tick = tuple[int, CellSnapshot]

_RESTING_PERIOD_NS = 2 * SECOND_NS
_FILLING_PERIOD_NS = SECOND_NS // 100  # As live. A tick for each first sighting would cost the square of their number.
_FIRST_BATCH = 4
_LONGEST_BATCH = 16_384
_LARGEST_BATCH_BYTES = 2**21


class TopicPlayer:
    """Log time is the receiving clock. Ticks come when a live provider's would: on news, and when a timer runs out.

    Motion may wait for the period to pass, but only while the last snapshot's padding still covers it. There is a
    tick at ``start_ns`` and one at ``end_ns``, each after the messages of that moment.
    """

    source = "topics"

    def __init__(
        self, feed: SceneFeed, routes: Iterable[Route], period_s: float | None, start_ns: int, end_ns: int
    ) -> None:
        self.feed = feed
        self.messages = 0
        self._cameras = {route.topic for route in routes if route.kind in (Kind.DETECTIONS, Kind.POSE)}
        self._period_s = period_s
        self._period_ns = to_ns(DEFAULT_PERIOD_S if period_s is None else period_s)
        self._start_ns = start_ns
        self._end_ns = end_ns
        self._quiet_joints = QuietJoints(feed, period_s, (start_ns, end_ns))
        self._edge_numbers = EdgeNumbers()
        self._samples: list[Sample | SampleRun] = []
        self._modules: Mapping[str, ModuleState] = {}
        self._reports: dict[str, tuple[bytes, ModuleState]] = {}
        self._ticked_ns = -NEVER
        self._latest_ns = -NEVER  # The next tick is not put off beyond this.
        self._due_ns = NEVER

    def play(self, batches: Iterable[list[Message]], first_ns: int, start_state: StartState) -> Iterator[Tick]:
        self._due_ns = first_ns
        if start_state.is_needed:
            batches = _with_marker(batches, (min(first_ns + start_state.after_ns, self._end_ns), start_state, b""))
        for batch in _resized(batches):
            has_ended = batch[-1][0] > self._end_ns
            if has_ended:
                batch = [message for message in batch if message[0] <= self._end_ns]
            yield from self._play_batch(self._quiet_joints.thinned(batch))
            if has_ended:
                break
        while self._end_ns > self._due_ns:
            yield self._tick(self._due_ns)
        yield self._tick(self._end_ns)

    def take_samples(self) -> Sequence[Sample | SampleRun]:
        """The joint states since the last call, up to the last tick."""
        samples = self._samples + self.feed.joint_states.take_samples()
        self._samples = []
        if samples and isinstance(run := samples[-1], SampleRun) and run.times_ns[-1] > self._ticked_ns:
            count = int(np.searchsorted(run.times_ns, self._ticked_ns, side="right"))
            samples[-1:] = [run.part(slice(count))] if count else []
            self._samples.append(run.part(slice(count, None)))
        return samples

    def _play_batch(self, batch: list[Message]) -> Iterator[Tick]:
        # Where a camera stood is looked up in TF's history, so its frame must be known before any of that is left out.
        if self._period_ns and self._cameras <= self.feed.topics_heard and self.feed.tf_bounds():
            return self._play_without_quiet_tf(batch)
        return self._play(batch)

    def _play(self, messages: Iterable[Message]) -> Iterator[Tick]:
        feed = self.feed
        for time_ns, label, raw in messages:
            if time_ns > self._due_ns:
                yield from self._ticks_before(time_ns)
            if type(label) is Route:
                self.messages += 1
                message = label.convert(raw) if label.convert else raw
                is_urgent = feed.feed(label.topic, message, time_ns)
                if label.kind is Kind.PACKML and self._period_ns:
                    yield from self._after_report(message, time_ns)
                elif is_urgent or not self._can_wait(time_ns):
                    yield self._tick(time_ns)
            elif type(label) is Unfed and label.follows_on():
                self.messages += len(label.messages)
                self._samples += feed.joint_states.take_samples()
                self._samples.append(label.run)
            elif type(label) is Unfed:
                yield from self._play(label.messages)
            elif type(label) is Waits:
                label.hear(raw, time_ns)
            elif label is GAP:
                lose_all_reports(feed, time_ns)
                yield self._tick(time_ns)
            else:
                label.apply(feed, time_ns)
                yield self._tick(time_ns)

    def _after_report(self, raw: bytes, time_ns: int) -> Iterator[Tick]:
        """A report needs no tick if it repeats its module's last, and the module has not changed since that had one."""
        try:
            reader = Reader(raw)
            reader.header()
            content = raw[reader.at :]
            instance = reader.string()
        except Malformed:
            content = b""
            instance = ""
        if self._reports.get(instance) == (content, self._modules.get(instance)) and self._can_wait(time_ns):
            self._due_ns = min(self._due_ns, max(self.feed.next_deadline_ns, time_ns))
            return
        yield self._tick(time_ns)
        if instance in self._modules:
            self._reports[instance] = content, self._modules[instance]

    def _play_without_quiet_tf(self, batch: list[Message]) -> Iterator[Tick]:
        quiet_tf = QuietTf(batch, self._edge_numbers)
        place = 0
        while place < len(batch):
            time_ns = batch[place][0]
            yield from self._ticks_before(time_ns)
            next_tick_ns = self._ticked_ns + self._period_ns
            until_ns = min(self._due_ns, next_tick_ns if time_ns <= next_tick_ns else time_ns + self._period_ns)
            bounds = None if quiet_tf.is_stop(place) else self.feed.tf_bounds()
            window = quiet_tf.window(place, until_ns, bounds) if bounds else None
            if window is None:  # A search costs as much as many messages, so the next is not made at once.
                end = quiet_tf.place_after(place, self._period_ns // 20)
                yield from self._play(batch[place:end])
            else:
                end = window.end
                self.messages += end - place - len(window.fed)  # Those that are fed are counted then.
                yield from self._play_window(window.fed, window.are_covered)
            place = end

    def _play_window(self, messages: list[Message], are_covered: list[bool]) -> Iterator[Tick]:
        """What is known to be covered needs no question each, until a tick makes another snapshot."""
        ticked_ns = self._ticked_ns
        for message, is_covered in zip(messages, are_covered, strict=True):
            time_ns, route, raw = message
            if not is_covered or self._ticked_ns != ticked_ns or time_ns > self._due_ns:
                yield from self._play([message])
                continue
            self.messages += 1
            if self.feed.feed(route.topic, raw, time_ns):
                yield self._tick(time_ns)
        if messages and not self._can_wait(messages[-1][0]):
            yield self._tick(messages[-1][0])

    def _ticks_before(self, time_ns: int) -> Iterator[Tick]:
        while time_ns > self._due_ns:
            if not self._put_off():
                yield self._tick(self._due_ns)

    def _can_wait(self, time_ns: int) -> bool:
        """If the feed's news can wait, sets the time for their tick."""
        news = self.feed.news(time_ns)
        if news is News.AT_REST:
            self._wait(time_ns, self._latest_ns)
        elif news is News.COVERED:
            self._wait(time_ns, self._ticked_ns + self._period_ns)
        elif news is News.FILLING:
            self._wait(time_ns, self._ticked_ns + min(self._period_ns, _FILLING_PERIOD_NS))
        return news is not News.URGENT

    def _wait(self, time_ns: int, until_ns: int) -> None:
        self._latest_ns = min(self._latest_ns, until_ns)
        self._due_ns = min(self._due_ns, max(time_ns, until_ns))

    def _put_off(self) -> bool:
        """A tick that would only keep the planned robot fresh is not needed, unless the last was long ago."""
        if self._latest_ns <= max(self._due_ns, self._ticked_ns + self._period_ns) or self._ticked_ns < self._start_ns:
            return False
        self.feed.joint_states.flush()
        later_ns = min(self.feed.next_deadline_ns, self._latest_ns)
        if later_ns <= self._due_ns:
            return False
        self._due_ns = later_ns
        return True

    def _tick(self, time_ns: int) -> Tick:
        snapshot = self.feed.tick(time_ns)
        self._modules = snapshot.modules
        self._ticked_ns = time_ns
        self._due_ns = max(self.feed.next_deadline_ns, time_ns + 1)
        self._latest_ns = time_ns + self._period_ns
        if self._period_s is None and not snapshot.stale_robots:
            matters_ns = self.feed.provider.robot_matters_from_ns + 1
            self._latest_ns = max(self._latest_ns, min(matters_ns, time_ns + _RESTING_PERIOD_NS))
        if time_ns < self._start_ns:
            self._due_ns = min(self._due_ns, self._start_ns)
        return time_ns, snapshot


def lose_all_reports(feed: SceneFeed, time_ns: int) -> None:
    for channel in feed.channels:
        if channel.kind in (Kind.PACKML, Kind.MAPPED):
            feed.topic_lost(channel.topic, time_ns, "the recording has a gap")


def _with_marker(batches: Iterable[list[Message]], marker: Message) -> Iterator[list[Message]]:
    """The marker comes after the messages of its time."""
    waiting = [marker]
    for batch in batches:
        if waiting and batch and batch[-1][0] > marker[0]:
            insort(batch, waiting.pop(), key=itemgetter(0))
        yield batch
    yield waiting


def _resized(batches: Iterable[list[Message]]) -> Iterator[list[Message]]:
    """Batches large enough for numpy. The first are small, since each is sorted out by what came before it."""
    waiting: list[Message] = []
    count = _FIRST_BATCH
    size = 0
    for batch in batches:
        waiting += batch
        size += sum(map(len, map(itemgetter(2), batch)))
        while waiting and (len(waiting) >= count or size > _LARGEST_BATCH_BYTES):
            ready = waiting[:count]
            del waiting[:count]
            size = size * len(waiting) // (len(waiting) + len(ready))
            count = min(4 * count, _LONGEST_BATCH)
            yield ready
    if waiting:
        yield waiting
