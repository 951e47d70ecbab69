"""Joint states straight from the drivers, for what cannot wait for a snapshot or is not in one."""

import threading
from collections.abc import Iterator, Mapping
from math import isfinite
from typing import Any

from sensor_msgs.msg import JointState

from cell_scene.model.cell import Cell
from cell_scene.ros.runtime.worker_loop import Entities
from cell_scene.ros.topics import Topic, best_effort

_DEPTH = 16  # Several drivers may share a topic.


class JointStateReader:
    """Reads the cell's joint state topics only when it is asked. Joints go by their cell-wide names."""

    def __init__(self, entities: Entities, cell: Cell) -> None:
        self._cell = cell
        topics = (Topic(name, JointState, best_effort(_DEPTH)) for name in cell.topics.joint_states)
        self._inboxes = [entities.inbox(topic) for topic in topics]
        self._velocities: dict[str, float] = {}
        self._lock = threading.Lock()

    def take_positions(self) -> list[dict[str, float]]:
        """Of each message since the last call, oldest first on each topic."""
        with self._lock:
            found = (_by_joint(state.name, state.position, joints) for state, joints in self._take())
            return [positions for positions in found if positions]

    def latest_velocities(self) -> dict[str, float]:
        """A joint whose driver gives no velocity is left out, and so counts as at rest, as in the controller."""
        with self._lock:
            for state, joints in self._take():
                for name in state.name:
                    self._velocities.pop(joints.get(name, ""), None)
                self._velocities |= _by_joint(state.name, state.velocity, joints)
            return dict(self._velocities)

    def _take(self) -> Iterator[tuple[Any, Mapping[str, str]]]:
        for inbox in self._inboxes:
            joints = self._cell.joint_names_on(inbox.topic.name)
            for state in inbox.take():
                yield state, joints


def _by_joint(names: list[str], values: list[float], joints: Mapping[str, str]) -> dict[str, float]:
    if len(values) != len(names):
        return {}
    return {
        joints[name]: value for name, value in zip(names, values, strict=True) if name in joints and isfinite(value)
    }
