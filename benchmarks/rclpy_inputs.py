"""Run by bench_inputs.py where ROS is. Prints, as JSON, rclpy's and the feed's CPU seconds for 200 frames."""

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

from support.busy_tf import SHAPES, busy_rounds, tracked_frames
from support.fed_cell import objects_cell

from cell_scene.cell.load import load_cell
from cell_scene.sources.feed import SceneFeed

WARM_UP = 20


def deserialise(rounds):
    for messages in rounds:
        for _, _, _, raw in messages:
            message = deserialize_message(raw, TFMessage)
    return message


def to_snapshots(feed, rounds):
    for messages in rounds:
        for time_ns, topic, _, raw in messages:
            feed.feed(topic, raw, time_ns)
        snapshot = feed.tick(time_ns)
        feed.take_journal()
    return snapshot


def seconds_for(folder, shape):
    rounds = list(busy_rounds(2, shape))
    seconds = {"rclpy": best_seconds(partial(deserialise, rounds[-10:]), repeats=3) / 10}
    last = deserialise(rounds[-1:]).transforms[-1]
    for tracked in (5, 200):
        cell, xyz, tries = load_cell(objects_cell(folder, tracked_frames(tracked))), last.transform.translation, []
        for _ in range(3):
            to_snapshots(feed := SceneFeed(cell, journal=True), rounds[:WARM_UP])
            tries.append(best_seconds(partial(to_snapshots, feed, rounds[WARM_UP:]), repeats=1))
        snapshot = feed.tick(rounds[-1][-1][0])
        assert snapshot.version >= len(rounds) - 2
        assert np.allclose(snapshot.pose_of(last.child_frame_id)[:3, 3], [xyz.x, xyz.y, xyz.z])
        seconds[tracked] = min(tries) / (len(rounds) - WARM_UP)
    return seconds


def main():
    with TemporaryDirectory() as folder:
        seconds = {shape: seconds_for(Path(folder), shape) for shape in SHAPES}
    print(json.dumps({"machine": platform.machine(), "seconds": seconds}))


if __name__ == "__main__":
    main()
