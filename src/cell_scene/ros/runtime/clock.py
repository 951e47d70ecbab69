"""The receiving clock: simulation time under `use_sim_time`, else a wall clock that is never stepped."""

import threading
import time

from builtin_interfaces.msg import Time
from rclpy.node import Node
from rosgraph_msgs.msg import Clock

from cell_scene.ros.runtime import rcl
from cell_scene.ros.runtime.worker_loop import LEFT_ALONE
from cell_scene.timing import SECOND_NS


class ReceivingClock:
    """Reads /clock only when asked for the time. Left to the executor, a 1 kHz clock takes a third of a core."""

    def __init__(self, node: Node) -> None:
        self._wall_minus_steady_ns = time.time_ns() - time.monotonic_ns()
        self._subscription = next((each for each in node.subscriptions if each.msg_type is Clock), None)
        self._lock = threading.Lock()
        self._simulated_ns = 0
        self._heard_s = -float("inf")
        if self._subscription is not None:
            self._subscription.callback_group = LEFT_ALONE

    def now_ns(self) -> int:
        if self._subscription is None:
            return time.monotonic_ns() + self._wall_minus_steady_ns
        with self._lock:
            if taken := rcl.take_messages(self._subscription, 1):
                self._simulated_ns = taken[0].clock.sec * SECOND_NS + taken[0].clock.nanosec
                self._heard_s = time.monotonic()
            return self._simulated_ns

    @property
    def silent_s(self) -> float:
        """For how long the simulation's clock has not been heard. Nothing would age without it."""
        return 0.0 if self._subscription is None else time.monotonic() - self._heard_s


def stamp_of(time_ns: int) -> Time:
    seconds, nanoseconds = divmod(time_ns, SECOND_NS)
    return Time(sec=seconds, nanosec=nanoseconds)
