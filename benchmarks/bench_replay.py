"""A whole replay, from opening the bag to the result, against rosbags merely deserialising the same topics.

CPU time in one process, best of several, with the cell loaded and the imports done. The busy bag has 200 frames that
all move, at 100 Hz: in one message, or in one of the other shapes of `support.busy_tf`. Peak memory is that of a
`cell-scene replay` process.
"""

import subprocess
import sys
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from harness import Ratio, best_seconds, lacks
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore
from support.bags import write_bag
from support.busy_tf import SHAPES, busy_tf, target_of, tracked_frames
from support.cells import copy_example
from support.fed_cell import objects_cell
from support.real_bags import ABITOBOT_JOINTS, PR2_JOINTS, arm_cell
from support.shared_data import REPOSITORY
from support.shifts import joint_states, picking_shift, without_parts

from cell_scene.cell.load import load_cell
from cell_scene.example import EXAMPLE_CELL, TENDING_CELL
from cell_scene.messages.definitions import typestore
from cell_scene.replay import ReplayOptions, replay

SECONDS = 6
REAL_BAGS = REPOSITORY.parent / "shared/data/bags"
TOPICS = {"tf", "tf_static", "clock", "joint_states"}

cached_typestore = cache(get_typestore)


def deserialise(bag, topics=TOPICS):
    """Returns the last message."""
    reader = rosbag2 if bag.is_dir() else rosbag1
    parse = typestore().deserialize_cdr if bag.is_dir() else cached_typestore(Stores.ROS1_NOETIC).deserialize_ros1
    with reader.Reader(bag) as opened:
        for connection, _, raw in opened.messages([c for c in opened.connections if c.topic.lstrip("/") in topics]):
            message = parse(raw, connection.msgtype)
    return message


def against(name, theirs_s, work, target):
    ours_s = best_seconds(work, repeats=3)
    return Ratio(name, theirs_s / ours_s, target, f"{ours_s * 1e3:.0f} ms; rosbags {theirs_s * 1e3:.0f} ms")


def peak_memory_mb(*arguments):
    printed = subprocess.check_output([sys.executable, "-c", _PEAK, "replay", *arguments], text=True)
    return int(printed.split()[-1]) / 1024


def flat_memory(name, cell, bag, longer, *options):
    peak_memory_mb(cell.path, bag, *options)  # The first run may compile the proof.
    short_mb, long_mb = (peak_memory_mb(cell.path, each, *options) for each in (bag, longer))
    label = f"replay: {name}, 110% of peak memory, over that at ten times the length"
    return Ratio(label, 1.1 * short_mb / long_mb, 1, f"{short_mb:.0f} MB, then {long_mb:.0f} MB")


# The kernel's own high-water mark: getrusage would report the parent's, which the child inherits.
_PEAK = """
import re
from cell_scene.cli.main import main
main()
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def against_busy(folder, bag, label, target):
    theirs_s, last = best_seconds(partial(deserialise, bag), repeats=3), deserialise(bag).transforms[-1]
    for tracked in (200, 5):
        cell, xyz = load_cell(objects_cell(folder, tracked_frames(tracked))), last.transform.translation
        assert np.allclose(replay(cell, bag).as_json()["entities"][last.child_frame_id]["xyz"], [xyz.x, xyz.y, xyz.z])
        yield against(f"replay: 200 frames, {tracked} tracked, {label}", theirs_s, partial(replay, cell, bag), target)


def busy_bags(folder):
    for number, shape in enumerate(SHAPES):
        bag = write_bag(folder / f"shape{number}", busy_tf(SECONDS, shape))
        yield from against_busy(folder, bag, shape, target_of(shape))
    bag = write_bag(folder / "sqlite3", busy_tf(SECONDS), "sqlite3")
    yield from against_busy(folder, bag, "one message, sqlite3", target_of("one message"))
    cell, bag = load_cell(objects_cell(folder, tracked_frames(5))), folder / "shape0"
    theirs_s = best_seconds(partial(deserialise, bag), repeats=3)
    every_message = partial(replay, cell, bag, ReplayOptions(period_s=0))
    yield against("replay: 200 frames, 5 tracked, a snapshot for every message", theirs_s, every_message, 2)

    longer = write_bag(folder / "longer", busy_tf(10 * SECONDS))
    short_s, long_s = (
        best_seconds(partial(replay, cell, each), calls=calls) for each, calls in ((bag, 10), (longer, 1))
    )
    yield Ratio(
        "replay: 11 times the time, over that at ten times the length",
        11 * short_s / long_s,
        1,
        f"grew {long_s / short_s:.1f}-fold",
    )
    yield flat_memory("200 frames", cell, bag, longer)


def real_bags(folder):
    cases = [
        ("turtlebot3_clean", objects_cell(folder, ["base_scan"], world="odom"), TOPICS - {"joint_states"}),
        ("abitobot_arm", arm_cell(folder / "abitobot", ABITOBOT_JOINTS), TOPICS),
        ("pr2_joint_states/joint_states_indexed.bag", arm_cell(folder / "pr2", PR2_JOINTS), TOPICS),
    ]
    for name, cell_file, topics in cases:
        cell, bag = load_cell(cell_file), REAL_BAGS / name
        assert replay(cell, bag).verdict == "clear"
        theirs_s = best_seconds(partial(deserialise, bag, topics))
        yield against(f"replay: {name.split('/')[0]}", theirs_s, partial(replay, cell, bag), 1)


def shifts(folder):
    """The example's arm with no part to handle, and both examples at work. All include the check of the motion."""
    example = load_cell(EXAMPLE_CELL)
    tending = load_cell(TENDING_CELL)
    alone = load_cell(without_parts(copy_example(folder)))
    times_s = np.arange(125 * 240)[:, None] / 125
    path = [0, 0.2, 1.5, 0, 1.15, 0] + np.sin(times_s * [0.9, 1.1, 0.7, 1.3, 0.5, 1.7]) * [1, 0.2, 0.2, 0.5, 0.3, 1]
    cases = [
        ("an arm that only moves", alone, joint_states(alone, path), 2),
        ("a cell that picks and clamps", example, picking_shift(example, 10), 0.5),
        ("a cell that tends a machine", tending, picking_shift(tending, 1), 0.5),
    ]
    for number, (name, cell, recorded, target) in enumerate(cases):
        bag = write_bag(folder / f"shift{number}", recorded)
        assert replay(cell, bag).verdict == "clear"
        theirs_s = best_seconds(partial(deserialise, bag, TOPICS | {"packml", "detections"}), repeats=3)
        yield against(f"replay: {name}, joint states at 125 Hz", theirs_s, partial(replay, cell, bag), target)
    longer = write_bag(folder / "long_shift", picking_shift(example, 100))
    yield flat_memory("a cell that picks and clamps", example, folder / "shift1", longer, "--near-miss", "10")


def measure():
    with TemporaryDirectory() as folder:
        yield from shifts(Path(folder))
        yield from busy_bags(Path(folder))
        if REAL_BAGS.is_dir():
            yield from real_bags(Path(folder))
        else:
            lacks("replay of real bags needs ../shared/data/bags")
