"""Serialised messages and commands in, snapshots out. The provider node and replay are both thin shells around this."""

import json
from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import partial
from typing import Any

import numpy as np

from cell_scene.errors import CellSceneError
from cell_scene.geometry.poses import Floats
from cell_scene.messages.cdr import Malformed, Reader
from cell_scene.messages.detections import decode_detections, decode_pose
from cell_scene.messages.journal import EntryKind, Journal, JournalEntry
from cell_scene.messages.snapshot import SnapshotCodec
from cell_scene.model.cell import Cell
from cell_scene.scene.provider import CellProvider
from cell_scene.scene.snapshot import CellSnapshot
from cell_scene.sources.cameras.detections import Detections
from cell_scene.sources.cameras.silence import Silence
from cell_scene.sources.channels import TYPES, Channel, Kind
from cell_scene.sources.joint_states import JointStates
from cell_scene.sources.packml import MappedTopic, mapped_topics
from cell_scene.sources.reports import NOTICE_NS, Reports
from cell_scene.sources.stamps import Timebase, TimeJumpedBack
from cell_scene.sources.status import StatusTopic
from cell_scene.sources.tf_buffer import BufferPoses
from cell_scene.sources.tf_tree.cover import EdgeBounds, FrameCover
from cell_scene.sources.tf_tree.frames import FrameFollower
from cell_scene.sources.tf_tree.guesses import GuessedFrames
from cell_scene.sources.tf_tree.mounts import MountWatch
from cell_scene.sources.tf_tree.tree import HISTORY_NS, TfTree
from cell_scene.timing import NEVER, SECOND_NS, to_ns

type Handler = Callable[[bytes, int], None]
type Deserializer = Callable[[str, str], Callable[[bytes], Any]]
"""Given a topic and its type, the function that makes a message object of its bytes."""

_MALFORMED = "SCENE_MESSAGE_MALFORMED"
_URGENT = (Kind.PACKML, Kind.MAPPED)


class News(Enum):
    """What waits for a tick."""

    NONE = auto()
    AT_REST = auto()  # Obstacles are seen where they stand. Only the cell's one planned robot may have moved.
    COVERED = auto()  # Motion of obstacles that the last snapshot's padding still contains.
    FILLING = auto()  # First sightings among many that TF still owes, so no snapshot could be trusted yet.
    URGENT = auto()


class SceneFeed:
    """Keeps a cell's scene from its serialised messages. It reads no clock, needs no ROS, and is not thread-safe.

    Every ``now_ns`` is a time in nanoseconds on the receiving clock.

    Args:
        cell: The cell.
        epoch: That of the first snapshot.
        journal: Keep every input, command and tick until ``take_journal``.
        buffer: Take transforms from a tf2 buffer, at each tick, and not from the TF topics.
        deserializer: Needed for the PackML topics of other types that the cell file maps.
        ros1: TF, joint states, poses and the clock come in ROS 1's encoding.
        recorded: The messages come from a bag's topics, so stamps far from the receiving clock may run at any rate.

    Raises:
        CellSceneError: The cell names one topic for two purposes, or a mapped topic has no ``deserializer``.
    """

    def __init__(
        self,
        cell: Cell,
        epoch: int = 0,
        *,
        journal: bool = False,
        buffer: BufferPoses | None = None,
        deserializer: Deserializer | None = None,
        ros1: bool = False,
        recorded: bool = False,
    ) -> None:
        self.cell = cell
        self._buffer = buffer
        self._deserializer = deserializer
        self._ros1 = ros1
        self._journal = Journal(epoch, cell.digest) if journal else None
        self.provider = provider = CellProvider(cell, epoch)
        self._reports = reports = Reports(provider)
        self._timebase = timebase = Timebase(reports, recorded, cell.own_clocks)
        self._tree = TfTree(timebase, _history_ns(cell), ros1, cell.topics.tf)
        self.frames = FrameFollower(cell, self._tree, provider, reports)
        self.frame_cover = FrameCover(cell, self._tree, self.frames, provider)
        self.joint_states = JointStates(cell, provider, timebase, ros1)
        self._silence = Silence(cell, provider, reports, self.frames.is_static)
        self._guesses = GuessedFrames(cell, self._tree, reports, self.frames.frames, self.joint_states.guessed_columns)
        self._detections = Detections(cell, self._tree, provider, reports, timebase, self._silence, self._guesses)
        self._mounts = MountWatch(cell, self._tree, reports, self._detections.frames)
        self._snapshot: CellSnapshot | None = None
        self.statuses = StatusTopic(cell, provider, reports, timebase)
        self._mapped = mapped_topics(cell)
        self._routes: dict[str, tuple[Channel, Handler, bool]] = {}
        self._now_ns = -NEVER
        self._confirmed: set[str] = set()
        self.topics_heard: set[str] = set()
        self._add_routes()

    @property
    def channels(self) -> list[Channel]:
        """The topics that it wants, with their types."""
        polled = (Kind.TF, Kind.TF_STATIC) if self._buffer else ()
        return [channel for channel, _, _ in self._routes.values() if channel.kind not in polled]

    def feed(self, topic: str, raw: bytes, now_ns: int) -> bool:
        """Takes one message. Bad bytes raise nothing: the next snapshot reports them.

        Args:
            topic: One of ``channels``, as the cell file spells it.
            raw: The serialised message.
            now_ns: When it arrived.

        Returns:
            Whether a tick is due at once. Poses only wait for the next one, where the newest wins.

        Raises:
            KeyError: The topic is none of its channels.
        """
        channel, handle, urgent = self._routes[topic]
        if self._journal:
            self._journal.add(JournalEntry(EntryKind.INPUT, now_ns, topic, raw))
        if now_ns < self._now_ns:
            self._begin_epoch("the receiving clock went back", now_ns)
        self._now_ns = now_ns
        self.topics_heard.add(topic)
        try:
            try:
                handle(raw, now_ns)
            except TimeJumpedBack as jump:
                self._begin_epoch(str(jump), now_ns)
                urgent = True
                handle(raw, now_ns)
        except (Malformed, TimeJumpedBack) as error:
            self._report_malformed(channel, str(error), now_ns)
            return True
        return urgent

    def note(self, topic: str, raw: bytes, now_ns: int) -> None:
        """Keeps in the journal a message that has no bearing on the scene, such as a decision of the interlock."""
        if self._journal:
            self._journal.add(JournalEntry(EntryKind.INPUT, now_ns, topic, raw))

    def tick(self, now_ns: int) -> CellSnapshot:
        """Works in all that has come, and all that has timed out.

        Args:
            now_ns: The present. If it goes back, a new epoch begins.

        Returns:
            The snapshot. It is the same object as before, unless something changed.
        """
        if self._buffer:
            self._poll(self._buffer, now_ns)
        if self._journal:
            self._journal.add(JournalEntry(EntryKind.TICK, now_ns))
        self._catch_up(now_ns)
        self._reports.expire(now_ns)
        self._silence.judge(now_ns)
        self._reports.has_news = False
        snapshot = self._snapshot = self._detections.disagreements.snapshot = self.provider.tick(now_ns)
        self.frame_cover.note_tick()
        self._silence.follow(snapshot.attachments.keys(), now_ns)
        self._guesses.follow(snapshot, now_ns)
        return snapshot

    def news(self, now_ns: int) -> News:
        """How much the inputs since the last tick would change. Replay asks this to leave out ticks."""
        joints = self.joint_states
        waiting = self._tree.news or joints.moves_obstacles or self._detections.deadline_ns != NEVER
        if not (waiting or self._reports.has_news or self.frames.has_new_shape or self._mounts.has_news):
            return News.AT_REST if joints.waiting else News.NONE
        snapshot = self._snapshot
        if snapshot is None:
            return News.URGENT
        if self.frame_cover.is_filling(snapshot):
            return News.FILLING
        if not joints.are_covered_by(snapshot):
            return News.URGENT
        if not self.frame_cover.holds():
            self.frames.flush(now_ns)
        self._flush_evidence(now_ns)
        if self._reports.has_news or not self.provider.covers_sightings():
            return News.URGENT
        return News.AT_REST if self.provider.objects_stand and not joints.moves_obstacles else News.COVERED

    def tf_bounds(self) -> EdgeBounds | None:
        """How far each TF edge may move and be no `news`. None if that is not known, or not worth knowing."""
        tree = self._tree
        if not self.frame_cover.is_crowded or self._mounts.has_news:
            return None
        above_cameras = {frame for camera in self._detections.frames for frame in tree.ancestors(camera)}
        above_world = tree.ancestors(self.cell.world_frame.removeprefix("/"))
        return self.frame_cover.bounds(above_cameras.union(above_world, self._mounts.moving_edges))

    @property
    def next_deadline_ns(self) -> int:
        """With no further input, no tick before this time gives a new snapshot."""
        if self._reports.has_news:
            return self._now_ns
        waiting_ns = min(self._reports.deadline_ns, self._detections.deadline_ns, self._silence.deadline_ns)
        return min(self.provider.next_deadline_ns, waiting_ns)

    def ages_s(self, now_ns: int) -> dict[str, float]:
        """Seconds since each observed object, measured joint, PackML instance and camera was last heard of."""
        return self.provider.ages_s(now_ns) | self._detections.ages_s(now_ns)

    def instances_on(self, topic: str) -> list[str]:
        """The modules that report their PackML state on a topic."""
        if topic == self.cell.topics.packml:
            return list(self.statuses.instances)
        return [name for source in self._mapped if source.topic == topic for name in source.instances]

    def take_journal(self) -> bytes | None:
        """A Journal message of all that happened since the last call, if anything did."""
        return self._journal.take() if self._journal else None

    def attach(self, entity: str, link: str, now_ns: int, link_from_object: Floats | None = None) -> None:
        pose = None if link_from_object is None else np.asarray(link_from_object, dtype=np.float64).tolist()
        self.command("attach", [entity, link, pose], now_ns)

    def detach(self, entity: str, now_ns: int) -> None:
        self.command("detach", [entity], now_ns)

    def set_presence(self, entity: str, present: bool, now_ns: int) -> None:
        self.command("set_presence", [entity, bool(present)], now_ns)

    def confirm_state(self, instance: str, capability: str, now_ns: int) -> None:
        self.command("confirm_state", [instance, capability], now_ns)

    def assume_completed(self, instance: str, capability: str, now_ns: int) -> None:
        """Says which capability a module had last completed when its recording began."""
        self.command("assume_completed", [instance, capability], now_ns)

    def source_lost(self, instance: str, now_ns: int, why: str = "its source is gone") -> None:
        self.command("source_lost", [instance, why], now_ns)

    def topic_lost(self, topic: str, now_ns: int, why: str = "messages were lost") -> None:
        """Gives every module that reports on this PackML topic its whole travel."""
        self.command("topic_lost", [topic, why], now_ns)

    def recover(self, raw_snapshot: bytes, now_ns: int, previous_cell: Cell | None = None) -> None:
        """Take over attachments and put-down parts from an earlier provider's last SceneSnapshot.

        If the cell file has changed since, give the earlier cell. Without it, a part that stands elsewhere than the
        file says may have been moved or recalibrated, and stays in doubt.
        """
        message = SnapshotCodec(self.cell).read(raw_snapshot)
        placed = {name: spec.pose for name, spec in self.cell.objects.items() if spec.pose is not None}
        doubted = []
        replaced = []
        if previous_cell is not None:
            earlier = {name: spec.pose for name, spec in previous_cell.objects.items() if spec.pose is not None}
            replaced = [name for name, pose in placed.items() if not np.array_equal(pose, earlier.get(name, ()))]
        elif message.digest != self.cell.digest:
            seen = dict(zip(message.entity_ids, message.poses, strict=True))
            doubted = [name for name, pose in placed.items() if not np.allclose(pose, seen.get(name, pose))]
        self.command("recover", [raw_snapshot.hex(), doubted, replaced], now_ns)

    def lose_objects(self, names: Sequence[str], now_ns: int) -> None:
        """These objects are in the cell at unknown places, until each is seen, attached, or set present or absent."""
        self.command("lose_objects", list(names), now_ns)

    def command(self, name: str, arguments: list[Any], now_ns: int) -> None:
        """A command in the form that the journal holds. One that is refused is journalled too, and replays as such."""
        if self._journal:
            self._journal.add(JournalEntry(EntryKind.COMMAND, now_ns, name, json.dumps(arguments).encode()))
        self._catch_up(now_ns)
        provider = self.provider
        provider.set_time(now_ns)
        match name, arguments:
            case "attach", [str(entity), str(link), pose]:
                provider.attach(entity, link, None if pose is None else np.array(pose, dtype=np.float64))
            case "detach", [str(entity)]:
                provider.detach(entity)
            case "set_presence", [str(entity), bool(present)]:
                provider.set_presence(entity, present)
                self._silence.hear_absence([self.cell.registry.resolve(entity).entity_id], now_ns)
            case "confirm_state", [str(instance), str(capability)]:
                provider.confirm_state(instance, capability)
                self._confirmed.add(instance)
            case "assume_completed", [str(instance), str(capability)]:
                provider.assume_completed(instance, capability)
                self._confirmed.add(instance)
            case "lose_objects", names:
                provider.lose_objects(map(str, names))
            case "source_lost", [str(instance), str(why)]:
                provider.source_lost(instance, why)
            case "topic_lost", [str(topic), str(why)]:
                self._lose_topic(topic, why)
            case "recover", [str(snapshot), list(doubted), list(replaced)]:
                codec = SnapshotCodec(self.cell)
                provider.recover(codec.adopt(codec.read(bytes.fromhex(snapshot)), doubted, replaced))
                self._silence.hear_absence(self.cell.objects, -NEVER)
            case _:
                raise Malformed(f"{name!r} with these arguments is not a command.")
        self._detections.unknown.release_absent()

    def _add_routes(self) -> None:
        topics = self.cell.topics
        self._route(topics.tf, Kind.TF, self._tree.add_moving)
        self._route(topics.tf_static, Kind.TF_STATIC, self._tree.add_static)
        self._route(topics.clock, Kind.CLOCK, self._hear_clock)
        self._route(topics.packml, Kind.PACKML, self._hear_status)
        for topic in topics.joint_states if self.cell.joint_names else ():
            self._route(topic, Kind.JOINT_STATES, partial(self.joint_states.hear, topic))
        for topic in topics.detections:
            self._route(topic, Kind.DETECTIONS, partial(self._hear_detections, topic))
        specs = list(self.cell.objects.values())
        for topic in dict.fromkeys(spec.pose_topic for spec in specs if spec.pose_topic):
            rows = [row for row, spec in enumerate(specs) if spec.pose_topic == topic]
            self._route(topic, Kind.POSE, partial(self._hear_pose, topic, rows))
        for topic, type_name in dict.fromkeys((source.topic, source.type) for source in self._mapped):
            if self._deserializer is None:
                raise CellSceneError(f"To read PackML from {topic}, a {type_name}, give the feed a deserializer.")
            sources = [source for source in self._mapped if source.topic == topic]
            handle = partial(self._hear_mapped, sources, self._deserializer(topic, type_name))
            self._route(topic, Kind.MAPPED, handle, type_name)

    def _route(self, topic: str, kind: Kind, handle: Handler, type_name: str = "") -> None:
        channel = Channel(topic, type_name or TYPES[kind], kind)
        if (other := self._routes.setdefault(topic, (channel, handle, kind in _URGENT))[0]) != channel:
            raise CellSceneError(f"{self.cell.path} names {topic} both for {other.kind} and for {kind}. Rename one.")

    def _hear_clock(self, raw: bytes, _now_ns: int) -> None:
        reader = Reader(raw, self._ros1)
        clock_ns = reader.stamp()
        reader.end()
        self._timebase.set_clock(clock_ns)

    def _hear_status(self, raw: bytes, now_ns: int) -> None:
        self._catch_up(now_ns)  # A gripper that closes takes the part from where both are now.
        self.statuses.hear(raw, now_ns)

    def _hear_mapped(self, sources: list[MappedTopic], parse: Callable[[bytes], Any], raw: bytes, now_ns: int) -> None:
        try:
            message = parse(raw)
        except Exception as error:  # Each deserialiser has errors of its own.
            raise Malformed(str(error)) from None
        self._catch_up(now_ns)
        for source in sources:
            source.hear(message, self.provider, now_ns)

    def _hear_detections(self, topic: str, raw: bytes, now_ns: int) -> None:
        frame, detections = decode_detections(raw)
        self._detections.hear(topic, Reader(raw).stamp(), frame, detections, now_ns)

    def _hear_pose(self, topic: str, rows: list[int], raw: bytes, now_ns: int) -> None:
        try:
            pose = decode_pose(raw, self._ros1)
        except Malformed:
            self.provider.suspect(rows)
            raise
        self._detections.hear_pose(topic, rows, pose, now_ns)

    def _poll(self, buffer: BufferPoses, now_ns: int) -> None:
        latest = ((frame, 0) for frame in (*self.frames.frames.values(), *self._mounts.frames))
        wanted = [*self._detections.wanted_transforms(), *latest]
        for is_static, raw in buffer.poll(self.cell.world_frame.removeprefix("/"), wanted):
            self.feed(self.cell.topics.tf_static if is_static else self.cell.topics.tf, raw, now_ns)

    def _catch_up(self, now_ns: int) -> None:
        if now_ns < self._now_ns:
            self._begin_epoch("the receiving clock went back", now_ns)
        self._now_ns = now_ns
        self.joint_states.flush()
        self.frames.flush(now_ns)
        self._flush_evidence(now_ns)

    def _flush_evidence(self, now_ns: int) -> None:
        self._mounts.flush()
        self._guesses.follow(self._snapshot, now_ns)
        self._detections.flush(now_ns)

    def _begin_epoch(self, why: str, now_ns: int) -> None:
        self.provider.new_epoch()
        self._tree.forget_moving()
        self._timebase.reset()
        self.joint_states.forget()
        self._detections.forget(now_ns)
        self._silence.forget()
        self._guesses.forget()
        self._snapshot = None
        self.statuses.forget()
        for source in self._mapped:
            source.forget()
        self._reports.end_timed()
        self._reports.notice("SCENE_TIME_JUMPED", "", f"A new epoch began: {why}.", now_ns)

    def _lose_topic(self, topic: str, why: str) -> None:
        for source in self._mapped:
            if source.topic == topic:
                source.forget()
        # The lost message may have been the first of a module that an operator has confirmed.
        mapped = {name for source in self._mapped for name in source.instances}
        unheard = sorted(self._confirmed - mapped) if topic == self.cell.topics.packml else []
        for instance in dict.fromkeys([*self.instances_on(topic), *unheard]):
            self.provider.source_lost(instance, why)

    def _report_malformed(self, channel: Channel, cause: str, now_ns: int) -> None:
        """Age covers a lost pose. A lost detection or PackML report may have been the only word of a change."""
        text = f"A message on {channel.topic} was dropped: {cause}. Check that it is a {channel.type}."
        if channel.kind is Kind.DETECTIONS:
            self._reports.distrust(_MALFORMED, channel.topic, text, now_ns + NOTICE_NS)
        else:
            self._reports.notice(_MALFORMED, channel.topic, text, now_ns)
        self._lose_topic(channel.topic, "a malformed message may have been about it")


def _history_ns(cell: Cell) -> int:
    """Only detections look far into the past."""
    specs = cell.objects.values()
    dynamic = set(cell.registry.dynamic_collision_entity_ids)
    if any(not spec.frame and (spec.pose is None or spec.entity_id in dynamic) for spec in specs):
        return HISTORY_NS
    return min(HISTORY_NS, 2 * SECOND_NS + to_ns(max((spec.max_age_s for spec in specs), default=0.0)))
