"""`scene_provider`: inputs and commands in; snapshots, heartbeats and the journal out."""

import os
import time
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from cell_scene_ros import srv
from cell_scene_ros.msg import Heartbeat
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.serialization import deserialize_message

from cell_scene.errors import CellSceneError
from cell_scene.geometry.poses import pose_from_xyz_xyzw
from cell_scene.messages.geometry import xyz_xyzw_of
from cell_scene.messages.snapshot import SnapshotCodec
from cell_scene.model.cell import Cell
from cell_scene.ros import topics
from cell_scene.ros.nodes.decision_log import DecisionLog
from cell_scene.ros.nodes.inputs import READING_ORDER, StatusInput, deserializer, open_input
from cell_scene.ros.nodes.markers import MarkerPublisher
from cell_scene.ros.nodes.tf2_source import Tf2Source
from cell_scene.ros.runtime.cell_node import CellNode, Diagnose, NodeRefused, declare, number
from cell_scene.ros.runtime.peers import REPEAT_S
from cell_scene.ros.runtime.services import Fields, Refusal, Service, require_capability, resolve
from cell_scene.ros.runtime.worker_loop import Entities, Every, Wait, Waitable, latched_bytes
from cell_scene.scene.moved_parts_file import MovedPartsFile
from cell_scene.scene.snapshot import CellSnapshot
from cell_scene.sources.feed import SceneFeed
from cell_scene.timing import SECOND_NS

POSE_SOURCES = ("tf", "tf2_buffer")
_LONGEST_SLEEP_S = 0.1
_JOURNAL_PERIOD_S = 0.05


class ProviderNode(CellNode):
    role = "scene_provider"
    last_published: tuple[bytes, Cell] | None = None  # Outlives a reload.

    def declare_own_parameters(self) -> None:
        declare(self, "lease_s", 0.5, "Readers stop trusting this long after the last heartbeat.")
        declare(self, "max_rate_hz", 100.0, "Most snapshots a second for poses and joint states. PackML never waits.")
        declare(self, "pose_source", "tf", "`tf` decodes TF itself; `tf2_buffer` asks a tf2_ros.Buffer, at more cost.")
        declare(self, "journal", True, "Publish the accepted inputs on scene/journal, for exact replay.")

    def serve(self, cell: Cell, entities: Entities) -> Diagnose:
        if self.value("pose_source") not in POSE_SOURCES:
            raise NodeRefused(f"pose_source must be {' or '.join(POSE_SOURCES)}, not {self.value('pose_source')!r}.")
        provision = _Provision(self, cell, entities)
        markers = MarkerPublisher(entities, lambda: provision.snapshot)
        entities.start_loop("provider", provision.step)
        entities.start_loop("markers", markers.step)
        return provision.diagnose


class _Provision:
    """Inputs, commands and ticks share one thread, so their order is the journal's and nothing needs a lock."""

    def __init__(self, node: ProviderNode, cell: Cell, entities: Entities) -> None:
        self._node = node
        self._cell = cell
        self._clock = node.receiving_clock
        self._lease_s = number(node, "lease_s")
        self._least_period_s = 1 / number(node, "max_rate_hz")
        self._tf2 = Tf2Source(entities, cell) if node.value("pose_source") == "tf2_buffer" else None
        self._feed = SceneFeed(
            cell,
            epoch=time.time_ns(),
            journal=node.value("journal"),
            buffer=self._tf2.poses if self._tf2 else None,
            deserializer=deserializer,
        )
        self._codec = SnapshotCodec(cell)
        self._moved_parts = MovedPartsFile(cell, _moved_parts_path(node, cell))
        self._recover(*node.last_published or (_kept_by_bridge(node), None))
        channels = sorted(self._feed.channels, key=lambda channel: READING_ORDER.index(channel.kind))
        self._inputs = [open_input(entities, channel) for channel in channels]
        self._snapshots = entities.publisher(topics.SNAPSHOT)
        self._heartbeats = entities.publisher(topics.HEARTBEAT)
        self._journal = entities.publisher(topics.JOURNAL)
        entities.on_close(self._publish_journal)
        self._decision_log = DecisionLog(entities) if node.value("journal") else None
        self._services = [
            Service(entities, "scene/attach", srv.Attach, self._attach),
            Service(entities, "scene/detach", srv.Detach, self._detach),
            Service(entities, "scene/set_presence", srv.SetPresence, self._set_presence),
            Service(entities, "scene/confirm_state", srv.ConfirmState, self._confirm_state),
        ]
        self._heartbeat_due = Every(min(self._lease_s / 5, _LONGEST_SLEEP_S))
        self._journal_due = Every(_JOURNAL_PERIOD_S)
        self._ages_due = Every(0.5)
        self._now_ns = self._clock.now_ns()
        self._ages_s: dict[str, float] = {}
        self._rested_s = 0.0
        self._read_s = time.monotonic()
        self._cut_off = False
        self.snapshot: CellSnapshot | None = None

    def step(self) -> Wait:
        self._read_inputs()
        self._suspect_partition()
        self._publish()
        for service in self._services:
            service.answer_one()
        if self._journal_due.due():
            self._publish_journal()
        if self._ages_due.due():
            self._ages_s = self._feed.ages_s(self._now_ns)
        return self._wait()

    def diagnose(self) -> Iterator[Any]:
        if (snapshot := self.snapshot) is None:
            return
        problems = [*self._withheld(), *map(str, snapshot.reasons)]
        facts = {"epoch": snapshot.epoch, "version": snapshot.version, "collision_revision": snapshot.revision}
        level = DiagnosticStatus.WARN if snapshot.notices else DiagnosticStatus.OK
        message = "\n".join([*problems, *map(str, snapshot.notices)]) or "trusted"
        yield self._node.status("trust", DiagnosticStatus.ERROR if problems else level, message, facts)
        ages = {name: f"{age_s:.3f}" for name, age_s in self._ages_s.items()}
        yield self._node.status("ages", DiagnosticStatus.OK, "seconds since each source was heard", ages)
        counts = {each.channel.topic: each.count for each in self._inputs}
        yield self._node.status("inputs", DiagnosticStatus.OK, "messages taken from each topic", counts)

    def _read_inputs(self) -> None:
        began_s = time.monotonic()
        taken = self._tf2.fill() if self._tf2 else 0
        batches = [each.take() for each in self._inputs]
        self._now_ns = self._clock.now_ns()  # Read last, or a message could seem to have come before it was sent.
        stalled = time.monotonic() - self._read_s > self._lease_s
        self._read_s = began_s
        for each, messages in zip(self._inputs, batches, strict=True):
            # How long a measurement waited out a stall is not known, so it must not count as fresh.
            each.deliver([] if stalled and each.is_measurement else messages, self._feed, self._now_ns)
        if taken or any(batches):
            self._rested_s = began_s + self._least_period_s

    def _wait(self) -> Wait:
        """Sensors wake the loop at most at the maximum rate. What they sent meanwhile is read in one batch."""
        seconds = min(
            self._heartbeat_due.remaining_s, max((self._feed.next_deadline_ns - self._now_ns) / SECOND_NS, 0.001)
        )
        resting_s = self._rested_s - time.monotonic()
        waking: list[Waitable] = [*self._services]
        waking += [each.inbox for each in self._inputs if each.wakes(resting=resting_s > 0)]
        if self._tf2 is not None and resting_s <= 0:
            waking.append(self._tf2.moving)
        return (min(seconds, resting_s) if resting_s > 0 else seconds), waking

    def _publish(self) -> Fields:
        before = self.snapshot
        snapshot = self._feed.tick(self._now_ns)
        if snapshot is not before:
            self._keep(snapshot)
            raw = self._codec.encode(snapshot)
            self._snapshots.publish(raw)
            self.snapshot = snapshot
            self._node.last_published = (raw, self._cell)
            if self._tf2 is not None and before is not None and before.epoch != snapshot.epoch:
                self._tf2.buffer.clear()
        is_outdated = time.monotonic() - self._read_s > self._lease_s  # The process stalled after it read its inputs.
        if not is_outdated and self._heartbeat_due.due() and not self._withheld():
            self._heartbeats.publish(
                Heartbeat(
                    epoch=snapshot.epoch, version=snapshot.version, digest=self._cell.digest, lease_s=self._lease_s
                )
            )
        return {"epoch": snapshot.epoch, "version": snapshot.version}

    def _suspect_partition(self) -> None:
        """If the bridge falls silent, a PLC may be cut off too, and its reports would come later than our heartbeat."""
        was_cut_off = self._cut_off
        self._cut_off = self._node.peers.silence_s.get("actuation_bridge", 0.0) > max(self._lease_s, 3 * REPEAT_S)
        if self._cut_off and not was_cut_off:
            self._node.get_logger().warning("Lost contact with actuation_bridge. Every module has its whole travel.")
            for each in (each for each in self._inputs if isinstance(each, StatusInput)):
                self._feed.topic_lost(each.channel.topic, self._now_ns, why="the network may have been cut")

    def _withheld(self) -> list[str]:
        """Why no heartbeat goes out."""
        if self._clock.silent_s > self._lease_s:
            return ["SCENE_CLOCK_SILENT: use_sim_time is set and /clock is silent, so nothing would grow stale."]
        return self._node.conflicts

    def _publish_journal(self) -> None:
        if self._decision_log is not None:
            for topic, raw in self._decision_log.take_news():
                self._feed.note(topic, raw, self._now_ns)
        if entries := self._feed.take_journal():
            self._journal.publish(entries)

    def _recover(self, earlier: bytes, earlier_cell: Cell | None) -> None:
        try:
            astray = self._moved_parts.read()
        except OSError as error:
            raise NodeRefused(f"What the last run left cannot be read: {error}. Check ROS_HOME.") from error
        try:
            if earlier:
                self._feed.recover(earlier, self._clock.now_ns(), earlier_cell)
                return
        except CellSceneError as error:
            self._node.get_logger().warning(f"What the last provider knew could not be taken over: {error}")
        if astray:
            self._feed.lose_objects(astray, self._clock.now_ns())

    def _keep(self, snapshot: CellSnapshot) -> None:
        try:
            self._moved_parts.follow(snapshot)
        except OSError as error:
            self._node.get_logger().error(f"A restart would forget which parts were moved: {error}. Check ROS_HOME.")

    def _attach(self, request: Any) -> Fields:
        name, link = (resolve(self._cell, each).entity_id for each in (request.object, request.link))
        numbers = np.array(xyz_xyzw_of(request.pose))
        if request.use_pose and not (np.isfinite(numbers).all() and abs(np.linalg.norm(numbers[3:]) - 1) < 0.01):
            raise Refusal("SCENE_POSE_INVALID", "The pose needs finite numbers and a quaternion of length 1.")
        self._feed.attach(name, link, self._now_ns, pose_from_xyz_xyzw(numbers) if request.use_pose else None)
        return self._publish()

    def _detach(self, request: Any) -> Fields:
        self._feed.detach(resolve(self._cell, request.object).entity_id, self._now_ns)
        return self._publish()

    def _set_presence(self, request: Any) -> Fields:
        self._feed.set_presence(resolve(self._cell, request.object).entity_id, request.present, self._now_ns)
        return self._publish()

    def _confirm_state(self, request: Any) -> Fields:
        require_capability(self._cell, request.instance, request.capability)
        self._feed.confirm_state(request.instance, request.capability, self._now_ns)
        return self._publish()


def _moved_parts_path(node: CellNode, cell: Cell) -> Path:
    """One for each cell file in each domain and namespace."""
    place = f"{node.context.get_domain_id()} {node.get_namespace()} {cell.path.resolve()}"
    home = Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser()
    return home / "cell_scene" / f"{sha256(os.fsencode(place)).hexdigest()[:16]}.txt"


def _kept_by_bridge(node: CellNode) -> bytes:
    """An earlier provider's last snapshot. It is waited for, since a first snapshot without it could lack a part."""
    raw = latched_bytes(node, topics.RECOVERY)
    return raw if raw and deserialize_message(raw, topics.RECOVERY.type).digest else b""
