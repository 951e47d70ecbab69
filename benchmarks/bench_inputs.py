"""The provider's inputs: CPU from bytes to snapshot, and memory over a million messages.

The peer is real rclpy merely deserialising the same 200 moving TF frames, which is the floor of any tf2_ros listener in
Python. They come in each shape of `support.busy_tf`. Ours makes a new snapshot from every round of them, and keeps the
journal. Both run in one process.
"""

import json
import platform
import resource
import subprocess
from itertools import cycle
from pathlib import Path
from struct import pack
from tempfile import TemporaryDirectory

from harness import HERE, Ratio, lacks
from support import messages
from support.busy_tf import target_of
from support.fed_cell import FAR, WALL_S, fed_cell
from support.messages import ns, row, seen

from cell_scene.sources.feed import SceneFeed


def against_rclpy():
    command = [HERE.parent / "scripts/with-ros", "python", HERE / "rclpy_inputs.py"]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        lacks("CPU per message needs scripts/with-ros to work")
        return
    result = json.loads(done.stdout.splitlines()[-1])
    emulated = "" if result["machine"] == platform.machine() else ", emulated"
    for shape, seconds in result["seconds"].items():
        theirs_s = seconds.pop("rclpy")
        for tracked, ours_s in seconds.items():
            name = f"inputs: 200 frames to a snapshot, {tracked} tracked, {shape}{emulated}"
            yield Ratio(
                name, theirs_s / ours_s, target_of(shape), f"{ours_s * 1e6:.0f} us; rclpy {theirs_s * 1e6:.0f} us"
            )


def resident_mb():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def mixed_traffic():
    """Endless. Each has its topic, and the bytes before and after its stamp."""
    kinds = [
        *[
            ("/tf", messages.tf((0, "world", "pallet_link", FAR)), 8),
            ("/tf", messages.tf((0, "world", "camera", row())), 8),
        ]
        * 3,
        *[("joint_states", messages.joints(0, {"x": 0.1, "z": 0.3}), 4), ("/clock", messages.clock(0), 4)] * 3,
        ("detections", messages.detections(0, "camera", seen(row(1.0), "part")), 4),
        ("/tf", b"\0\1\0\0malformed", 4),
    ]
    return cycle([(topic, raw[:at], raw[at + 8 :]) for topic, raw, at in kinds])


def memory_over_a_million():
    with TemporaryDirectory() as folder:
        feed = SceneFeed(fed_cell(Path(folder)), journal=True)
    for number, (topic, before, after) in zip(range(1_000_000), mixed_traffic(), strict=False):
        now_ns = ns(WALL_S) + number * 500_000
        feed.feed(topic, before + pack("<iI", *divmod(now_ns, 10**9)) + after, now_ns)
        if number % 100 == 99:
            state, verb = (6, 17)[number // 100 % 2], ("clamp", "unclamp")[number // 200 % 2]
            feed.feed("packml", messages.status(now_ns, "nest1", state, verb), now_ns)
            snapshot = feed.tick(now_ns)
            feed.take_journal()
        if number == 100_000:
            early_mb = resident_mb()
    assert snapshot.trusted
    late_mb = resident_mb()
    detail = f"{early_mb:.1f} MB, then {late_mb:.1f} MB"
    return Ratio("inputs: memory after 100,000 messages, over that after a million", early_mb / late_mb, 0.98, detail)


def measure():
    yield from against_rclpy()
    yield memory_over_a_million()
