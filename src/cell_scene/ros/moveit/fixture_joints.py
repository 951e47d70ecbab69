"""Steady joint states for the fixtures in MoveIt's robot model. MoveIt keeps no joint value that came any other way."""

import posixpath
from collections.abc import Mapping

from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import Header

from cell_scene.ros.runtime.cell_node import CellNode
from cell_scene.ros.runtime.clock import stamp_of
from cell_scene.ros.runtime.worker_loop import Entities, Wait
from cell_scene.ros.topics import Topic, reliable
from cell_scene.scene.snapshot import CellSnapshot
from cell_scene.sources.joint_states import OWN_FRAME_ID

_PERIOD_S = 0.05


class FixtureJoints:
    """Publishes on `joint_states` in move_group's namespace."""

    def __init__(self, node: Node, namespace: str) -> None:
        self._node = node
        self._entities = entities = Entities(node)
        topic = posixpath.join(namespace, "joint_states")
        self._publisher = entities.publisher(Topic(topic, JointState, reliable(10)))
        self._positions: dict[str, float] = {}
        entities.start_loop("fixture joints", self._publish)

    def follow(self, snapshot: CellSnapshot, columns: Mapping[str, int]) -> None:
        """A joint that can stray is being measured in motion, and we would only lag behind its driver."""
        self._positions = {
            name: float(snapshot.joint_positions[column])
            for name, column in columns.items()
            if not snapshot.joint_stray[column]
        }

    def close(self) -> None:
        self._entities.close()

    def _publish(self) -> Wait:
        if positions := self._positions:
            header = Header(stamp=stamp_of(self._now_ns()), frame_id=OWN_FRAME_ID)
            self._publisher.publish(JointState(header=header, name=list(positions), position=list(positions.values())))
        return _PERIOD_S, ()

    def _now_ns(self) -> int:
        """Our own nodes read /clock past rclpy, whose clock then stands still."""
        node = self._node
        return node.receiving_clock.now_ns() if isinstance(node, CellNode) else int(node.get_clock().now().nanoseconds)
