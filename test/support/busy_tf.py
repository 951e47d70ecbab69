"""The load of the speed targets: 200 moving frames in one message, a hundred times a second."""

import numpy as np

from cell_scene.sources.tf_message import encode_transforms
from support.messages import TF, ns

FRAMES = [f"frame_{i}" for i in range(200)]
START_NS = ns(1_800_000_000)


def pose_at(index, time_s):
    """Each frame circles at 0.1 m/s and turns as it goes, so that every message is news."""
    angle = time_s + index
    return (index + 0.1 * np.cos(angle), 0.1 * np.sin(angle), 0.5, 0.0, 0.0, np.sin(angle / 2), np.cos(angle / 2))


def busy_tf(seconds):
    """Yields (log time, topic, type, bytes)."""
    for step in range(round(seconds * 100)):
        stamp_ns = START_NS + ns(step / 100)
        rows = np.column_stack(np.broadcast_arrays(*pose_at(np.arange(len(FRAMES)), step / 100))).tolist()
        raw = encode_transforms((stamp_ns, "world", frame, row) for frame, row in zip(FRAMES, rows, strict=True))
        yield stamp_ns + ns(0.001), "/tf", TF, raw
