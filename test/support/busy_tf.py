"""The load of the speed targets: 200 moving frames, a hundred times a second, in the shapes that publishers use."""

import numpy as np

from cell_scene.messages.tf import encode_transforms
from support.messages import TF, ns

FRAMES = [f"frame_{i}" for i in range(200)]
START_NS = ns(1_800_000_000)

# For each shape: the frames in one message, those under one stamp, and the share that is left out of each round.
SHAPES = {
    "one message": (200, 200, 0.0),
    "a stamp for each frame": (200, 1, 0.0),
    "40 broadcasters": (5, 5, 0.0),
    "a message for each frame": (1, 1, 0.0),
    "frames that come and go": (200, 200, 0.2),
}


def target_of(shape):
    """In the other shapes each frame, or each few, has a history and an age of its own."""
    return 5 if shape == "one message" else 2


def tracked_frames(count):
    """Spread over the publishers, and ending with the last frame."""
    step = len(FRAMES) // count
    return FRAMES[step - 1 :: step]


def pose_at(index, time_s):
    """Each frame circles at 0.1 m/s and turns as it goes, so that every message is news."""
    angle = time_s + index
    return (index + 0.1 * np.cos(angle), 0.1 * np.sin(angle), 0.5, 0.0, 0.0, np.sin(angle / 2), np.cos(angle / 2))


def busy_rounds(seconds, shape="one message"):
    """Yields a list of (log time, topic, type, bytes) for every 10 ms. The first and the last have every frame."""
    per_message, per_stamp, left_out = SHAPES[shape]
    rng, steps, indices = np.random.default_rng(0), round(seconds * 100), np.arange(len(FRAMES))
    for step in range(steps):
        rows = np.column_stack(np.broadcast_arrays(*pose_at(indices, step / 100))).tolist()
        stamps_ns = (START_NS + ns(step / 100) + indices // per_stamp * per_stamp * 20_000).tolist()
        is_sent = rng.random(len(FRAMES)) >= (left_out if 0 < step < steps - 1 else 0.0)
        messages = []
        for sent in (part[is_sent[part]] for part in indices.reshape(-1, per_message)):
            raw = encode_transforms((stamps_ns[i], "world", FRAMES[i], rows[i]) for i in sent)
            messages.append((stamps_ns[sent[-1]] + ns(0.001), "/tf", TF, raw))
        yield messages


def busy_tf(seconds, shape="one message"):
    return (message for messages in busy_rounds(seconds, shape) for message in messages)
