"""A thread that takes messages in batches, past rclpy's executor.

The executor builds a wait set of all the node's entities for each message, which costs more than all our work on it.
It also hands over one message at a time, so under load every stale one would be acted on.
"""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from typing import Any, Protocol

from rclpy.callback_groups import CallbackGroup
from rclpy.node import Node

from cell_scene.ros.runtime import rcl
from cell_scene.ros.topics import Topic

_LATCHED_WAIT_S = 5.0
_LINGER_S = 0.1


class _LeftAlone(CallbackGroup):
    def can_execute(self, entity: object) -> bool:
        return False


LEFT_ALONE = _LeftAlone()
"""Executors do not touch the entities of this callback group."""


class Inbox:
    """A subscription that is read on demand. Its queue is bounded by the topic's depth, and keeps the newest."""

    def __init__(self, node: Node, topic: Topic, *, raw: bool = False) -> None:
        self._node = node
        self._raw = raw
        self.topic = topic
        self.entity = node.create_subscription(
            topic.type, topic.name, lambda _: None, topic.qos, callback_group=LEFT_ALONE, raw=raw
        )

    def take(self) -> list[Any]:
        """What has arrived, oldest first: at most one queueful, so that a flood cannot hold the caller."""
        return rcl.take_messages(self.entity, self.topic.qos.depth, raw=self._raw)

    def close(self) -> None:
        self._node.destroy_subscription(self.entity)


class Waitable(Protocol):
    entity: rcl.Entity


type Wait = tuple[float, Sequence[Waitable]]
"""For how many seconds to sleep at most, and the inboxes and services that end the sleep."""


class WorkerLoop:
    """Calls ``step`` again and again from a thread of its own. If it raises, the thread ends, and so does its lease."""

    def __init__(self, node: Node, name: str, step: Callable[[], Wait]) -> None:
        self._node = node
        self._step = step
        self._guard = node.create_guard_condition(lambda: None, LEFT_ALONE)
        self._running = True
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._running = False
        self._guard.trigger()
        self._thread.join()
        self._node.destroy_guard_condition(self._guard)

    def _run(self) -> None:
        wait_set = rcl.WaitSet(self._node.context)
        while self._running and self._node.context.ok():
            seconds, waitables = self._step()
            wait_set.wait([self._guard, *(waitable.entity for waitable in waitables)], seconds)


class Entities(ExitStack):
    """Makes a node's publishers, inboxes and worker loops, and destroys them in reverse order when closed."""

    def __init__(self, node: Node) -> None:
        super().__init__()
        self.node = node

    def publisher(self, topic: Topic) -> Any:
        publisher = self.node.create_publisher(topic.type, topic.name, topic.qos)
        self.callback(self.node.destroy_publisher, publisher)
        return publisher

    def on_close(self, speak: Callable[[], object]) -> None:
        """Last words. Their publishers stay a moment longer, since DDS drops unread messages once one is gone."""
        self.callback(time.sleep, _LINGER_S)
        self.callback(speak)

    def inbox(self, topic: Topic, *, raw: bool = False) -> Inbox:
        return self.enter_context(closing(Inbox(self.node, topic, raw=raw)))

    def start_loop(self, name: str, step: Callable[[], Wait]) -> None:
        """Already running, so make it after all that ``step`` uses."""
        self.callback(WorkerLoop(self.node, name, step).close)


class Alarm:
    """Lets another thread end a worker loop's sleep."""

    def __init__(self, entities: Entities) -> None:
        self.entity = entities.node.create_guard_condition(lambda: None, LEFT_ALONE)
        entities.callback(entities.node.destroy_guard_condition, self.entity)

    def ring(self) -> None:
        self.entity.trigger()


def first_message(node: Node, topic: Topic, timeout_s: float, *, raw: bool = False) -> Any | None:
    with closing(Inbox(node, topic, raw=raw)) as inbox:
        deadline_s = time.monotonic() + timeout_s
        while not (messages := inbox.take()) and time.monotonic() < deadline_s:
            time.sleep(0.01)
    return messages[0] if messages else None


def latched_bytes(node: Node, topic: Topic) -> bytes:
    """What a latched topic holds; empty, and without a wait, if nobody publishes it."""
    if not node.count_publishers(node.resolve_topic_name(topic.name)):
        return b""
    return first_message(node, topic, _LATCHED_WAIT_S, raw=True) or b""


class Every:
    """Tells a loop when a periodic job is due, on the steady clock."""

    def __init__(self, period_s: float) -> None:
        self._period_s = period_s
        self._next_s = 0.0

    def due(self) -> bool:
        now_s = time.monotonic()
        if now_s < self._next_s:
            return False
        self._next_s = now_s + self._period_s
        return True

    @property
    def remaining_s(self) -> float:
        return self._next_s - time.monotonic()
