"""Run by bench_inputs.py where ROS is. Prints CPU seconds for one message, of rclpy and of the feed, as JSON."""

import json
import platform
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from harness import best_seconds
from rclpy.serialization import deserialize_message
from tf2_msgs.msg import TFMessage

sys.path.append(str(Path(__file__).parents[1] / "test"))

from support.busy_tf import FRAMES, busy_tf
from support.fed_cell import objects_cell

from cell_scene.cell.load import load_cell
from cell_scene.sources.feed import SceneFeed

MESSAGES = list(busy_tf(3))


def deserialise(count):
    for _, _, _, raw in MESSAGES[-count:]:
        message = deserialize_message(raw, TFMessage)
    return message


def to_snapshots(cell):
    feed = SceneFeed(cell, journal=True)
    for time_ns, topic, _, raw in MESSAGES:
        feed.feed(topic, raw, time_ns)
        snapshot = feed.tick(time_ns)
        feed.take_journal()
    assert snapshot.version == len(MESSAGES) - 1
    return snapshot


def main():
    seconds = {"rclpy": best_seconds(partial(deserialise, 30), repeats=3) / 30}
    last = deserialise(1).transforms[4].transform.translation
    with TemporaryDirectory() as folder:
        for tracked in (5, 200):
            cell = load_cell(objects_cell(Path(folder), FRAMES[:tracked]))
            assert np.allclose(to_snapshots(cell).pose_of(FRAMES[4])[:3, 3], [last.x, last.y, last.z])
            seconds[tracked] = best_seconds(partial(to_snapshots, cell), repeats=3) / len(MESSAGES)
    print(json.dumps({"machine": platform.machine(), "seconds": seconds}))


if __name__ == "__main__":
    main()
