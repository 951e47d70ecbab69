"""vision_msgs/Detection3DArray (4.x) and geometry_msgs/PoseStamped."""

from collections.abc import Sequence
from typing import NamedTuple

from cell_scene.sources.cdr import Malformed, Reader, Writer
from cell_scene.sources.pose_rows import Row

MAX_DETECTIONS = 10_000

_COVARIANCE_BYTES = 36 * 8
_SIZE_BYTES = 3 * 8


class Detection(NamedTuple):
    """``label`` and ``score`` are those of its best hypothesis."""

    stamp_ns: int
    frame: str
    instance: str
    label: str
    score: float
    row: Row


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
    box_centre = reader.doubles(7)
    reader.skip(_SIZE_BYTES)
    label, score, row = max(hypotheses, key=lambda hypothesis: hypothesis[1], default=("", 1.0, box_centre))
    if not any(row[:6]) and any(box_centre):  # Many detectors fill in the box alone.
        row = box_centre
    frame = (frame or array_frame).removeprefix("/")
    return Detection(stamp_ns or array_stamp_ns, frame, reader.string(), label, score, row)


def _hypothesis(reader: Reader) -> tuple[str, float, Row]:
    label, numbers = reader.string(), reader.doubles(8)
    reader.skip(_COVARIANCE_BYTES)
    return label, numbers[0], numbers[1:]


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
