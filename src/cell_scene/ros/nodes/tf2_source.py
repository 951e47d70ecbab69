"""Poses from a real `tf2_ros.Buffer`, for those who want tf2's own answers in place of our TF tree."""

from rclpy.time import Time

from cell_scene.errors import CellSceneError
from cell_scene.model.cell import Cell
from cell_scene.ros.nodes.inputs import SENSOR_DEPTH, message_class
from cell_scene.ros.runtime.worker_loop import Entities
from cell_scene.ros.topics import Topic, best_effort, latched
from cell_scene.sources.tf_buffer import BufferPoses


class Tf2Source:
    """Fills the buffer from the cell's TF topics; tf2's own listener knows only /tf, and runs in the executor."""

    def __init__(self, entities: Entities, cell: Cell) -> None:
        try:
            from tf2_ros import Buffer
        except ImportError as error:
            raise CellSceneError("pose_source is tf2_buffer, but tf2_ros is not installed.") from error
        self.buffer = Buffer()
        self.poses = BufferPoses(self.buffer, lambda time_ns: Time(nanoseconds=time_ns))
        message = message_class("tf2_msgs/msg/TFMessage")
        self.moving = entities.inbox(Topic(cell.topics.tf, message, best_effort(SENSOR_DEPTH)))
        self._static = entities.inbox(Topic(cell.topics.tf_static, message, latched(SENSOR_DEPTH)))

    def fill(self) -> int:
        """Returns the number of messages."""
        static = self._static.take()
        moving = self.moving.take()
        for messages, store in ((static, self.buffer.set_transform_static), (moving, self.buffer.set_transform)):
            for transform in (each for message in messages for each in message.transforms):
                store(transform, "cell_scene")
        return len(static) + len(moving)
