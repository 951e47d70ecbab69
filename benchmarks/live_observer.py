"""What the live benchmarks share: a plain rclpy client with a stopwatch, and their way of printing."""

import itertools
import json
import os
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

from cell_scene_ros.msg import AppliedRevision, PackMLStatus
from rclpy.executors import SingleThreadedExecutor
from std_msgs.msg import Bool
from support.live import DEADLINE_S

EMULATED = os.environ["CELL_SCENE_ROS"] == "emulated"


class Observer:
    """Publishes or asks, and spins until the answer comes."""

    def __init__(self, node):
        self._node, self._executor = node, SingleThreadedExecutor(context=node.context)
        self._executor.add_node(node)
        self._packml = node.create_publisher(PackMLStatus, "packml", 10)
        self._relay = node.create_publisher(PackMLStatus, "/relay_in", 10)
        self._revision, self._echoes, self._clients = None, 0, {}
        node.create_subscription(AppliedRevision, "scene/applied", self._hear_applied, 10)
        node.create_subscription(PackMLStatus, "/relay_out", self._hear_echo, 10)
        self._states = itertools.cycle(
            PackMLStatus(instance="nest1", state=state, capability=capability, watchdog_s=600.0)
            for capability in ("clamp", "unclamp")
            for state in (PackMLStatus.EXECUTE, PackMLStatus.COMPLETE)
        )

    def wait_until_ok(self):
        oks = []
        subscription = self._node.create_subscription(Bool, "scene/ok", lambda ok: oks.append(ok.data), 1)
        self._spin_until(lambda: oks and oks[-1])
        self._node.destroy_subscription(subscription)

    def wait_for_the_relay(self):
        while not self._echoes:
            self._relay.publish(PackMLStatus())
            self.rest(0.2)

    def ready_the_nest(self):
        self._spin_until(lambda: self._revision is not None and self._packml.get_subscription_count())
        self._packml.publish(PackMLStatus(instance="nest1", state=PackMLStatus.IDLE, watchdog_s=600.0))
        self.rest(1.0)

    def applied_ms(self):
        return self._answer_ms(self._packml, next(self._states), lambda: self._revision)

    def relayed_ms(self):
        return self._answer_ms(self._relay, PackMLStatus(instance="nest1", capability="clamp"), lambda: self._echoes)

    def call_ms(self, service_type, service, /, **fields):
        if service not in self._clients:
            self._clients[service] = self._node.create_client(service_type, service)
            assert self._clients[service].wait_for_service(DEADLINE_S)
        self.rest(0.05)
        request, start_s = service_type.Request(**fields), time.perf_counter()
        future = self._clients[service].call_async(request)
        self._spin_until(future.done)
        assert getattr(future.result(), "success", True), future.result().failure
        return (time.perf_counter() - start_s) * 1e3

    def rest(self, seconds):
        end_s = time.monotonic() + seconds
        while (left_s := end_s - time.monotonic()) > 0:
            self._executor.spin_once(timeout_sec=left_s)

    def _answer_ms(self, publisher, message, counter):
        self.rest(0.01)
        before, start_s = counter(), time.perf_counter()
        publisher.publish(message)
        self._spin_until(lambda: counter() != before)
        return (time.perf_counter() - start_s) * 1e3

    def _spin_until(self, condition):
        deadline_s = time.monotonic() + DEADLINE_S
        while not condition():
            assert time.monotonic() < deadline_s
            self._executor.spin_once(timeout_sec=1.0)

    def _hear_applied(self, applied):
        self._revision = applied.collision_revision

    def _hear_echo(self, _):
        self._echoes += 1


def print_ratios(ratios):
    """One JSON object a line. ``ratios`` is given an empty folder."""
    with tempfile.TemporaryDirectory() as folder:
        for ratio in ratios(Path(folder)):
            print(json.dumps(asdict(ratio) | {"name": ratio.name + (" (emulated)" if EMULATED else "")}), flush=True)
