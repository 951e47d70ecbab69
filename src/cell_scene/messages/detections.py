"""vision_msgs/Detection3DArray (4.x) and geometry_msgs/PoseStamped."""

from collections.abc import Sequence
from typing import NamedTuple

from cell_scene.messages.cdr import Malformed, Reader, Writer
from cell_scene.messages.pose_rows import IDENTITY_ROW, Row

MAX_DETECTIONS = 10_000

_COVARIANCE_BYTES = 36 * 8
_SIZE_BYTES = 3 * 8


class Detection(NamedTuple):
    """``label``, ``score``, ``row`` and ``covariance`` are those of its best hypothesis.

    covariance: Its 36 numbers, or none if all are zero.
    size: Of the bounding box, in metres; zero where it is not stated.
    box: The pose of the box's centre, or None if it is not stated.
    is_box_only: The hypothesis has no pose, so ``row`` is the box's centre and not the body's origin.
    """

    stamp_ns: int
    frame: str
    instance: str
    label: str
    score: float
    row: Row
    covariance: tuple[float, ...] = ()
    size: tuple[float, ...] = (0.0, 0.0, 0.0)
    box: Row | None = None
    is_box_only: bool = False


def decode_pose(raw: bytes, ros1: bool = False) -> Detection:
    reader = Reader(raw, ros1)
    stamp_ns, frame = reader.header()
    row = reader.doubles(7)
    reader.end()
    return Detection(stamp_ns, frame.removeprefix("/"), "", "", 1.0, row)


def decode_detections(raw: bytes) -> tuple[str, list[Detection]]:
    """The array's frame, and its detections. Whatever a detection's own header leaves empty is the array's."""
    reader = Reader(raw)
    stamp_ns, frame = reader.header()
    if (count := reader.count()) > MAX_DETECTIONS:
        raise Malformed(f"it has {count} detections, and the limit is {MAX_DETECTIONS}")
    detections = [_detection(reader, stamp_ns, frame) for _ in range(count)]
    reader.end()
    return frame.removeprefix("/"), detections


def _detection(reader: Reader, array_stamp_ns: int, array_frame: str) -> Detection:
    stamp_ns, frame = reader.header()
    hypotheses = [_hypothesis(reader) for _ in range(reader.count())]
    centre = reader.doubles(7)
    size = tuple(map(abs, reader.doubles(3)))
    instance = reader.string()
    label, score, row, covariance = max(hypotheses, key=lambda each: each[1], default=("", 1.0, IDENTITY_ROW, ()))
    box = None
    if any(centre[:6]):
        box = centre if any(centre[3:]) else (*centre[:3], *IDENTITY_ROW[3:])  # No orientation: along the frame's axes.
    is_box_only = False
    if not any(row[:6]) and any(centre):  # Many detectors fill in the box alone.
        row = box or centre
        is_box_only = box is not None or any(size)
    frame = (frame or array_frame).removeprefix("/")
    return Detection(stamp_ns or array_stamp_ns, frame, instance, label, score, row, covariance, size, box, is_box_only)


def _hypothesis(reader: Reader) -> tuple[str, float, Row, tuple[float, ...]]:
    label = reader.string()
    numbers = reader.doubles(8)
    covariance = reader.doubles(36)
    return label, numbers[0], numbers[1:], covariance if any(covariance) else ()


def encode_pose(pose: Detection) -> bytes:
    writer = Writer()
    writer.header(pose.stamp_ns, pose.frame)
    writer.doubles(pose.row)
    return writer.finish()


def encode_detections(stamp_ns: int, frame: str, detections: Sequence[Detection]) -> bytes:
    """With one hypothesis each, no covariance and a box of no size."""
    writer = Writer()
    writer.header(stamp_ns, frame)
    writer.number("I", len(detections))
    for detection in detections:
        writer.header(detection.stamp_ns, detection.frame)
        writer.number("I", 1)
        writer.string(detection.label)
        writer.doubles((detection.score, *detection.row))
        writer.put(bytes(_COVARIANCE_BYTES))
        writer.doubles(detection.row)
        writer.put(bytes(_SIZE_BYTES))
        writer.string(detection.instance)
    return writer.finish()
