"""Poses from a `tf2_ros.Buffer`, in place of our own tree. Nothing here imports ROS."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from cell_scene.messages.pose_rows import Row
from cell_scene.messages.tf import encode_transforms
from cell_scene.timing import SECOND_NS


class BufferPoses:
    """Asks the buffer for frames in the world, and words its answers as TF messages, so that they replay as any other.

    Args:
        buffer: A `tf2_ros.Buffer` that something else fills.
        time_from_ns: Makes the buffer's time type from nanoseconds: ``lambda ns: rclpy.time.Time(nanoseconds=ns)``.
    """

    def __init__(self, buffer: Any, time_from_ns: Callable[[int], object]) -> None:
        self._buffer = buffer
        self._time_from_ns = time_from_ns
        self._answers: dict[str, tuple[int, Row]] = {}

    def poll(self, world: str, wanted: Iterable[tuple[str, int]]) -> Iterator[tuple[bool, bytes]]:
        """For frames with their times (0 for the latest), each new answer as a message, and whether it is static."""
        for frame, time_ns in wanted:
            time = self._time_from_ns(time_ns)
            if frame == world or not self._buffer.can_transform(world, frame, time):
                continue
            try:
                answer = self._buffer.lookup_transform(world, frame, time)
            except Exception:  # Its listener's thread cleared it meanwhile; tf2's error types need ROS.
                continue
            stamp = answer.header.stamp
            move = answer.transform.translation
            turn = answer.transform.rotation
            stamp_ns = stamp.sec * SECOND_NS + stamp.nanosec
            row = (move.x, move.y, move.z, turn.x, turn.y, turn.z, turn.w)
            if self._answers.get(frame) != (stamp_ns, row):
                self._answers[frame] = stamp_ns, row
                yield stamp_ns == 0, encode_transforms([(stamp_ns, world, frame, row)])
