"""The provider's subscriptions. Each hands its raw messages to the feed, and notices when some cannot have come."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from rclpy.exceptions import InvalidTopicNameException
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message

from cell_scene.errors import CellSceneError
from cell_scene.ros.runtime import rcl
from cell_scene.ros.runtime.worker_loop import Entities, Inbox
from cell_scene.ros.topics import Topic, best_effort, latched
from cell_scene.sources.channels import Channel, Kind
from cell_scene.sources.feed import SceneFeed

SENSOR_DEPTH = 100
BURST_DEPTH = 1000
"""For topics that may carry a message for each frame or joint, all in the pause between two readings."""
STATUS_DEPTH = 256
# Detections need their transforms, and a gripper that closes needs to know where the part is.
READING_ORDER = (
    Kind.CLOCK, Kind.TF_STATIC, Kind.TF, Kind.JOINT_STATES, Kind.DETECTIONS, Kind.POSE, Kind.PACKML, Kind.MAPPED
)  # fmt: skip


def message_class(name: str) -> Any:
    package, _, message = name.rpartition("/")
    try:
        return getattr(import_module(package.replace("/", ".")), message)
    except (ImportError, AttributeError) as error:
        raise CellSceneError(f"The message type {name} is not installed. Install or source its package.") from error


def deserializer(topic: str, type_name: str) -> Callable[[bytes], Any]:
    wanted = message_class(type_name)

    def deserialize(raw: bytes) -> Any:
        try:
            return deserialize_message(raw, wanted)
        except (RuntimeError, MemoryError) as error:
            raise ValueError(f"it is no {type_name}") from error

    return deserialize


def open_input(entities: Entities, channel: Channel) -> "Input":
    kind = StatusInput if channel.kind in (Kind.PACKML, Kind.MAPPED) else Input
    try:
        opened = kind(entities, channel)
    except InvalidTopicNameException as error:
        raise CellSceneError(f"The cell file names a topic that ROS refuses. {error}") from error
    entities.callback(opened.close)
    return opened


class Input:
    """Poses and joint states. A message that is lost is made good by the next."""

    def __init__(self, entities: Entities, channel: Channel) -> None:
        self._node = entities.node
        self.channel = channel
        self.count = 0
        self._subscribe()

    @property
    def is_measurement(self) -> bool:
        return self.channel.kind in (Kind.TF, Kind.JOINT_STATES, Kind.DETECTIONS, Kind.POSE)

    def take(self) -> list[bytes]:
        messages = self.inbox.take()
        self.count += len(messages)
        return messages

    def deliver(self, messages: list[bytes], feed: SceneFeed, now_ns: int) -> None:
        for raw in messages:
            feed.feed(self.channel.topic, raw, now_ns)

    def wakes(self, *, resting: bool) -> bool:
        """Whether a message should wake the provider."""
        return self.is_measurement and not resting

    def close(self) -> None:
        self.inbox.close()

    def _subscribe(self) -> None:
        topic = Topic(self.channel.topic, message_class(self.channel.type), self._qos())
        self.inbox = Inbox(self._node, topic, raw=True)

    def _qos(self) -> QoSProfile:
        if self.channel.kind is Kind.TF_STATIC:
            return latched(BURST_DEPTH)
        if self.channel.kind in (Kind.TF, Kind.JOINT_STATES):
            return best_effort(BURST_DEPTH)
        return best_effort(1 if self.channel.kind is Kind.CLOCK else SENSOR_DEPTH)


class StatusInput(Input):
    """PackML. A message that is lost may have been a whole stroke, so every way of losing one is watched."""

    _losses: tuple[int, int]

    def deliver(self, messages: list[bytes], feed: SceneFeed, now_ns: int) -> None:
        super().deliver(messages, feed, now_ns)
        if why := self._loss(overflowed=len(messages) == STATUS_DEPTH):
            feed.topic_lost(self.channel.topic, now_ns, why=why)

    def wakes(self, *, resting: bool) -> bool:
        return True

    def _loss(self, overflowed: bool) -> str:
        departed_before, lost_before = self._losses
        departed = self._events.departed_publishers()
        lost = self._events.lost_messages()
        self._losses = departed, lost
        if self._events.incompatible_publishers() and self._qos() != self.inbox.topic.qos:
            self.close()
            self._subscribe()
            return "a publisher with another quality of service appeared"
        if departed > departed_before:
            return "a publisher of its status has gone"
        return "messages were lost" if overflowed or lost > lost_before else ""

    def close(self) -> None:
        self._events.close()
        super().close()

    def _subscribe(self) -> None:
        super()._subscribe()
        self._events = rcl.SubscriptionEvents(self.inbox.entity)
        self._losses = 0, 0

    def _qos(self) -> QoSProfile:
        """The most that every publisher offers: PLC gateways differ, and some are best-effort or latched."""
        name = self._node.resolve_topic_name(self.channel.topic)
        offers = [info.qos_profile for info in self._node.get_publishers_info_by_topic(name)]
        qos = QoSProfile(depth=STATUS_DEPTH)
        if any(offer.reliability == ReliabilityPolicy.BEST_EFFORT for offer in offers):
            qos.reliability = ReliabilityPolicy.BEST_EFFORT
        elif offers and all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers):
            qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
        return qos
