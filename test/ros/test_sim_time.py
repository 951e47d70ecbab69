"""`use_sim_time`, as under a simulator or `ros2 bag play --loop`."""

import threading
import time

import pytest
from rosgraph_msgs.msg import Clock
from support.live import codes
from support.live_cell import OPEN, STROKE, write_cell

from cell_scene.ros.runtime.clock import stamp_of
from cell_scene.timing import SECOND_NS


class SimulatedClock:
    """Runs from 100 s, and is published at up to 1 kHz."""

    def __init__(self, node):
        self.rewind()
        self.silent, self._stop = False, threading.Event()
        self._publisher = node.create_publisher(Clock, "clock", 1)
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def rewind(self):
        self._start_ns = time.monotonic_ns()

    def now_ns(self):
        return 100 * SECOND_NS + time.monotonic_ns() - self._start_ns

    def close(self):
        self._stop.set()
        self._thread.join()

    def _run(self):
        while not self._stop.wait(0.001):
            if not self.silent:
                self._publisher.publish(Clock(clock=stamp_of(self.now_ns())))


@pytest.fixture(scope="module")
def clock(shared_rig):
    shared_rig.plant.silent = {"camera", "driver"}
    made = SimulatedClock(shared_rig.node)
    shared_rig.callback(made.close)
    shared_rig.plant.time_ns = made.now_ns
    shared_rig.launch_suite(write_cell(shared_rig.folder), use_sim_time="true")
    shared_rig.plant.silent.clear()
    shared_rig.settled(STROKE)
    return made


def test_a_looping_bag_begins_a_new_epoch_in_which_nothing_old_is_fresh(shared_rig, clock):
    before = shared_rig.bring_to("unclamp", OPEN)
    assert 100 <= before.header.stamp.sec < 1000
    shared_rig.plant.silent.add("camera")
    shared_rig.until(lambda: clock.now_ns() > 103 * SECOND_NS)
    clock.rewind()
    looped = shared_rig.snapshot(lambda each: each.epoch > before.epoch)
    assert "SCENE_STALE" in codes(looped.reasons)
    shared_rig.plant.silent.clear()
    assert shared_rig.settled(STROKE).epoch > before.epoch


def test_trust_ends_when_the_clock_falls_silent(shared_rig, clock):
    shared_rig.settled(STROKE)
    clock.silent = True
    shared_rig.until_ok(False)
    clock.silent = False
    shared_rig.settled(STROKE)
