"""How fast the joints move now. A snapshot does not say, and the controller's first segment begins with it."""

import threading
from collections.abc import Mapping
from math import isfinite

from sensor_msgs.msg import JointState

from cell_scene.model.cell import Cell
from cell_scene.ros.runtime.worker_loop import Entities
from cell_scene.ros.topics import Topic, best_effort

_DEPTH = 16  # Several drivers may share a topic.


class MeasuredVelocities:
    """Reads the joint states only when it is asked."""

    def __init__(self, entities: Entities, cell: Cell) -> None:
        self._cell = cell
        topics = (Topic(name, JointState, best_effort(_DEPTH)) for name in cell.topics.joint_states)
        self._inboxes = [entities.inbox(topic) for topic in topics]
        self._latest: dict[str, float] = {}
        self._lock = threading.Lock()

    def latest(self) -> dict[str, float]:
        """By cell-wide joint name. A joint whose driver gives no velocity counts as at rest, as in the controller."""
        with self._lock:
            for inbox in self._inboxes:
                for state in inbox.take():
                    self._note(state, self._cell.joint_names_on(inbox.topic.name))
            return dict(self._latest)

    def _note(self, state: JointState, joints: Mapping[str, str]) -> None:
        velocities = state.velocity if len(state.velocity) == len(state.name) else [0.0] * len(state.name)
        for name, velocity in zip(state.name, velocities, strict=True):
            if name in joints:
                self._latest[joints[name]] = velocity if isfinite(velocity) else 0.0
