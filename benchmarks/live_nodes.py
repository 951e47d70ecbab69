"""Prints one JSON ratio a line. Run it where rclpy is: scripts/bench nodes.

Latency: from publishing a PackML state to hearing the revision that Tesseract has applied, through the provider's and
    the bridge's processes. The peer is two processes that only republish. Both are timed in turn by one observer.
Long check: the same latency while the bridge is kept busy with a long trajectory, against that of an idle bridge.
Memory: the provider's resident set after a tenth of a flood of TF messages, against that at the end.
"""

import itertools
import json
import os
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

import numpy as np
from cell_scene_ros import srv
from cell_scene_ros.msg import AppliedRevision, PackMLStatus
from diagnostic_msgs.msg import DiagnosticArray
from harness import HERE, Ratio
from rclpy.executors import SingleThreadedExecutor

sys.path.append(str(HERE.parent / "test"))

from support.live import DEADLINE_S, Rig, trajectory
from support.live_cell import STROKE, ZIGZAG, write_cell

from cell_scene.ros.process import private_node
from cell_scene.sources.tf_message import encode_transforms

EMULATED = os.environ["CELL_SCENE_ROS"] == "emulated"
SAMPLES = 300 if EMULATED else 1000
FLOOD = 100_000 if EMULATED else 1_000_000


class Observer:
    """A plain rclpy node that publishes a state and spins until the answer comes."""

    def __init__(self, node):
        self._executor = SingleThreadedExecutor(context=node.context)
        self._executor.add_node(node)
        self._packml = node.create_publisher(PackMLStatus, "packml", 10)
        self._relay = node.create_publisher(PackMLStatus, "/relay_in", 10)
        self._revision, self._echoes = None, 0
        node.create_subscription(AppliedRevision, "scene/applied", self._hear_applied, 10)
        node.create_subscription(PackMLStatus, "/relay_out", self._hear_echo, 10)
        self._states = itertools.cycle(
            PackMLStatus(instance="nest1", state=state, capability=capability, watchdog_s=600.0)
            for capability in ("clamp", "unclamp")
            for state in (PackMLStatus.EXECUTE, PackMLStatus.COMPLETE)
        )
        while not (self._echoes and self._revision is not None and self._packml.get_subscription_count()):
            self._relay.publish(PackMLStatus())
            self._rest(0.2)
        self._packml.publish(PackMLStatus(instance="nest1", state=PackMLStatus.IDLE, watchdog_s=600.0))
        self._rest(1.0)

    def ours_ms(self):
        return self._time(self._packml, next(self._states), lambda: self._revision)

    def bare_ms(self):
        return self._time(self._relay, PackMLStatus(instance="nest1", capability="clamp"), lambda: self._echoes)

    def _time(self, publisher, message, counter):
        self._rest(0.01)
        before, start_s = counter(), time.perf_counter()
        publisher.publish(message)
        while counter() == before:
            assert time.perf_counter() - start_s < DEADLINE_S
            self._executor.spin_once(timeout_sec=1.0)
        return (time.perf_counter() - start_s) * 1e3

    def _rest(self, seconds):
        end_s = time.monotonic() + seconds
        while (left_s := end_s - time.monotonic()) > 0:
            self._executor.spin_once(timeout_sec=left_s)

    def _hear_applied(self, applied):
        self._revision = applied.collision_revision

    def _hear_echo(self, _):
        self._echoes += 1


def latency_ratios(rig):
    """The plant stands silent, so that each revision is the answer to one PackML state."""
    for names in (("relay_in", "relay_middle"), ("relay_middle", "relay_out")):
        rig.launch(names[1], [sys.executable, HERE / "bare_relay.py", *names])
    rig.plant.silent = {"plc", "camera", "driver"}
    rig.snapshot(lambda each: each.stale_robots and not each.trusted)
    rig.stop_recording()
    with private_node(rig.namespace) as node:
        observer = Observer(node)
        ours, bare = np.array([(observer.ours_ms(), observer.bare_ms()) for _ in range(SAMPLES + 8)])[8:].T
        for name, share in (("median", 50), ("99th percentile", 99)):
            ours_ms, bare_ms = np.percentile(ours, share), np.percentile(bare, share)
            detail = f"{ours_ms:.2f} ms against {bare_ms:.2f} ms"
            yield Ratio(f"nodes: PackML to applied revision, {name}, vs a bare relay", bare_ms / ours_ms, 0.5, detail)
        busy, checks = [], []
        while len(busy) < SAMPLES // 5:
            checks = [check for check in checks if not check.done()]
            if len(checks) < 2:
                checks.append(rig.ask(srv.CheckTrajectory, "scene/check_trajectory", trajectory=trajectory(ZIGZAG)))
            busy.append(observer.ours_ms())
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
    with tempfile.TemporaryDirectory() as folder:
        for ratio in ratios(Path(folder)):
            print(json.dumps(asdict(ratio) | {"name": ratio.name + (" (emulated)" if EMULATED else "")}), flush=True)
