"""The three nodes on a small cell, against bare rclpy.

Latency: from publishing a PackML state to hearing the revision that Tesseract has applied, through the provider's and
    the bridge's processes. The peer is two processes that only republish. Both are timed in turn by one observer.
Long check: the same latency while the bridge is kept busy with a long trajectory, against that of an idle bridge.
Memory: the provider's resident set after a tenth of a flood of TF messages, against that at the end.
"""

import itertools
import os
import sys
import time
from pathlib import Path

import numpy as np
from cell_scene_ros import srv
from diagnostic_msgs.msg import DiagnosticArray
from harness import HERE, Ratio
from live_observer import EMULATED, Observer, print_ratios
from support.live import Rig, trajectory
from support.live_cell import STROKE, ZIGZAG, write_cell

from cell_scene.messages.tf import encode_transforms
from cell_scene.ros.runtime.process import private_node

SAMPLES = 300 if EMULATED else 1000
FLOOD = 100_000 if EMULATED else 1_000_000


def latency_ratios(rig):
    """The plant stands silent, so that each revision is the answer to one PackML state."""
    for names in (("relay_in", "relay_middle"), ("relay_middle", "relay_out")):
        rig.launch(names[1], [sys.executable, HERE / "bare_relay.py", *names])
    rig.plant.silent = {"plc", "camera", "driver"}
    rig.snapshot(lambda each: each.stale_robots and not each.trusted)
    rig.stop_recording()
    with private_node(rig.namespace) as node:
        observer = Observer(node)
        observer.wait_for_the_relay()
        observer.ready_the_nest()
        ours, bare = np.array([(observer.applied_ms(), observer.relayed_ms()) for _ in range(SAMPLES + 8)])[8:].T
        for name, share in (("median", 50), ("99th percentile", 99)):
            ours_ms, bare_ms = np.percentile(ours, share), np.percentile(bare, share)
            detail = f"{ours_ms:.2f} ms against {bare_ms:.2f} ms"
            yield Ratio(f"nodes: PackML to applied revision, {name}, vs a bare relay", bare_ms / ours_ms, 0.5, detail)
        busy, checks = [], []
        while len(busy) < SAMPLES // 5:
            checks = [check for check in checks if not check.done()]
            if len(checks) < 2:
                checks.append(rig.ask(srv.CheckTrajectory, "scene/check_trajectory", trajectory=trajectory(ZIGZAG)))
            busy.append(observer.applied_ms())
        detail = f"{np.median(busy):.2f} ms against {np.median(ours):.2f} ms"
        yield Ratio(
            "nodes: PackML to applied revision during long checks, vs idle",
            np.median(ours) / np.median(busy),
            0.5,
            detail,
        )


def memory_ratio(rig):
    statm = Path(f"/proc/{rig.programs['scene_provider'].process.pid}/statm")
    reports, steps = rig.record(DiagnosticArray, "/diagnostics"), itertools.count()

    def taken():
        inputs = [each for report in reports[-3:] for each in report.status if each.name.endswith(": inputs")]
        return max((int(pair.value) for each in inputs for pair in each.values if pair.key == "/tf"), default=0)

    def resident_mb_after(count):
        while taken() < count:
            for step in itertools.islice(steps, 100):
                pose = (step % 1000 * 1e-4, 0.6, 0.02, 0.0, 0.0, 0.0, 1.0)
                rig.plant.tf.publish(encode_transforms([(time.time_ns(), "world", "pallet_link", pose)]))
            time.sleep(0.005)
        return int(statm.read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6

    early_mb, late_mb = resident_mb_after(FLOOD // 10), resident_mb_after(FLOOD)
    detail = f"{early_mb:.0f} MB, then {late_mb:.0f} MB"
    return Ratio(
        f"nodes: provider's memory after {FLOOD // 10:,} messages, vs after {FLOOD:,}", early_mb / late_mb, 0.95, detail
    )


def ratios(folder):
    with Rig(folder, "bench") as rig:
        rig.launch_nodes(write_cell(folder))
        rig.settled(STROKE)
        yield from latency_ratios(rig)
        yield memory_ratio(rig)


if __name__ == "__main__":
    print_ratios(ratios)
