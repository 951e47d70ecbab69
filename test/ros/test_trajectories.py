"""The services and the client prove what joint_trajectory_controller would run."""

import sys
import threading
import time
from math import isnan

import pytest
from cell_scene_ros import srv
from cell_scene_ros.msg import Verdict
from sensor_msgs.msg import JointState
from support.live import DEADLINE_S, ros_args, xyz_of
from support.live_cell import MAX_AGE_S
from support.wall_cell import CORNER, CORNER_VELOCITIES, JOINTS, MEETS_AT_S, PARKED, trajectory, write_wall_cell
from trajectory_msgs.msg import JointTrajectoryPoint

from cell_scene.planners.checks import Start
from cell_scene.ros.client import SceneClient
from cell_scene.ros.runtime.clock import stamp_of
from cell_scene.ros.runtime.peers import ROLES

BEHIND_THE_WALL = [[0.8, 0.1], [0.9, 0.1]]
WALL = "wall1__origin"


def ask(rig, motion, **fields):
    return rig.call(srv.CheckTrajectory, "scene/check_trajectory", trajectory=motion, **fields)


def check(rig, motion, **fields):
    response = ask(rig, motion, **fields)
    assert response.success, response.failure
    return response.result


def stand_at(rig, positions):
    rig.plant.positions = x, z = positions
    rig.snapshot(lambda each: each.trusted and xyz_of(each, "robot1__probe") == (x, 0, z) and not each.stale_robots)
    heard = len(rig.oks)
    rig.until(lambda: len(rig.oks) > heard + 5 and rig.oks[-1].data)


@pytest.fixture(scope="module")
def running(shared_rig):
    shared_rig.launch_suite(write_wall_cell(shared_rig.folder, max_age_s=MAX_AGE_S))
    return shared_rig


@pytest.fixture
def cell(running):
    running.plant.silent.clear()
    stand_at(running, PARKED)
    return running


def test_a_cubic_through_the_wall_is_blocked_at_its_time(cell):
    assert check(cell, trajectory(**CORNER)).verdict == "clear"
    result = check(cell, trajectory(**CORNER, velocities=CORNER_VELOCITIES))
    assert (result.verdict, result.contact_b) == ("blocked", [WALL])
    assert list(result.contact_time_s) == list(result.contact_waypoint) == pytest.approx([MEETS_AT_S], abs=0.005)


@pytest.mark.parametrize("motion", [([PARKED, [-0.4, 0.1]], [0, 0.001]), ([[0.1, 0.8], [0.1, 0.9]], [0, 1])])
def test_a_dash_or_a_jump_to_the_first_point_breaks_the_speed_limit(cell, motion):
    result = check(cell, trajectory(*motion))
    assert (result.verdict, result.reason_codes) == ("unknown", ["SCENE_SPEED_LIMIT"])


@pytest.mark.parametrize("times_s", [[2, 3], None])
def test_the_way_from_where_the_robot_stands_counts_unless_the_motion_is_for_later(cell, times_s):
    motion = trajectory(BEHIND_THE_WALL, times_s)
    result = check(cell, motion)
    assert (result.verdict, result.contact_waypoint[0]) == ("blocked", pytest.approx(0.41 / 0.7 - 1, abs=0.002))
    assert isnan(result.contact_time_s[0]) == (times_s is None)
    assert "`later`" in result.reason
    assert check(cell, motion, later=True).verdict == "clear"
    assert check(cell, motion, start=JointTrajectoryPoint(positions=[0.7, 0.1])).verdict == "clear"
    assert check(cell, motion, start=JointTrajectoryPoint(positions=[0.3, 0.1])).verdict == "blocked"


def test_a_stamp_is_read_as_the_controller_reads_it(cell):
    """Arriving at -0.1 m/s, the cubic first swings towards the wall by 4/27 of that speed times its duration."""
    stand_at(cell, [0.45, 0.1])
    motion = trajectory([[0.45, 0.1], [0.4, 0.1]], [1, 2], [[-0.1, 0.0], [0.0, 0.0]])
    assert check(cell, motion).verdict == "clear"
    motion.header.stamp = stamp_of(time.time_ns() + 20 * 10**9)
    assert check(cell, motion).verdict == "blocked"
    motion.header.stamp = stamp_of(time.time_ns() - 20 * 10**9)
    assert "s old" in ask(cell, motion).failure.message


def test_the_first_segment_begins_at_the_measured_velocity(cell):
    stand_at(cell, [0.45, 0.1])
    halt = trajectory([[0.45, 0.1]], [2], [[0.0, 0.0]])
    assert check(cell, halt).verdict == "clear"
    cell.plant.silent.add("driver")
    finished = threading.Event()

    def report_motion():
        while not finished.wait(0.1):
            state = JointState(name=JOINTS, position=[0.45, 0.1], velocity=[0.5, 0.0])
            state.header.stamp = cell.plant.stamp("driver")
            cell.plant.joint_states.publish(state)

    threading.Thread(target=report_motion).start()
    try:
        cell.until(lambda: check(cell, halt).contact_b == [WALL])
    finally:
        finished.set()


def test_clearance_is_measured_when_asked_for(cell):
    motion = trajectory([PARKED, [0.5, 0.1], PARKED], [0, 2, 4])
    assert not check(cell, motion).clearance.measured
    least = check(cell, motion, measure_clearance=True).clearance
    assert (least.measured, least.a, least.b) == (True, "robot1__probe", WALL)
    assert 0.0099 - 1e-9 <= least.distance_m <= 0.01 + 1e-9
    assert (least.time_s, least.waypoint) == pytest.approx((2, 1), abs=0.01)


def test_a_watch_waits_for_the_start_and_then_keeps_it(cell):
    cell.plant.silent.add("driver")
    motion = trajectory([[0.5, 0.1]], [2])
    cell.until(lambda: "SCENE_ROBOT_STALE" in check(cell, motion).reason_codes)
    with cell.recording(Verdict, "scene/watched") as verdicts:
        fields = {"watch_id": "near", "trajectory": motion, "measure_clearance": True}
        assert cell.call(srv.WatchTrajectory, "scene/watch_trajectory", **fields).result.verdict == "unknown"
        cell.plant.silent.clear()
        cell.until(lambda: verdicts and verdicts[-1].verdict == "clear")
        stand_at(cell, BEHIND_THE_WALL[0])
        version = cell.snapshot().version
        cell.until(lambda: verdicts[-1].version >= version and verdicts[-1].verdict == "clear")
        assert verdicts[-1].clearance.distance_m == pytest.approx(0.01, abs=1.1e-4)
    assert check(cell, motion).verdict == "blocked"
    assert cell.call(srv.WatchTrajectory, "scene/watch_trajectory", watch_id="near").success


def test_a_watch_whose_start_turns_out_to_be_refused_says_so_and_the_bridge_lives(cell):
    cell.plant.silent.add("driver")
    overshoot = trajectory([[0.1, 0.1], [0.1, 0.3]], [10, 11], [[0.0, 0.5], [0.0, 0.0]])
    cell.until(lambda: "SCENE_ROBOT_STALE" in check(cell, trajectory([PARKED])).reason_codes)
    with cell.recording(Verdict, "scene/watched") as verdicts:
        assert cell.call(srv.WatchTrajectory, "scene/watch_trajectory", watch_id="low", trajectory=overshoot).success
        cell.plant.silent.clear()
        cell.until(lambda: verdicts and "limit" in verdicts[-1].reason)
        assert verdicts[-1].verdict == "unknown"
    assert cell.call(srv.WatchTrajectory, "scene/watch_trajectory", watch_id="low").success


def test_what_the_controller_would_misread_is_refused(cell):
    motion = trajectory(**CORNER)
    for point in motion.points:
        point.accelerations = [0.0, 0.0]
    for refused, words in ((motion, "accelerations"), (trajectory([PARKED, PARKED], [1, 1]), "do not rise")):
        response = ask(cell, refused)
        assert (response.success, response.failure.code) == (False, "SCENE_REQUEST_REFUSED")
        assert words in response.failure.message


def test_the_client_checks_the_same_curve_from_the_same_start(cell):
    with SceneClient(namespace=cell.namespace, timeout_s=DEADLINE_S) as scene:
        scene.wait_until_trusted(DEADLINE_S)
        corner = {"joints": JOINTS, "waypoints": CORNER["positions"], "times_s": CORNER["times_s"]}
        assert scene.check(**corner).verdict == "clear"
        assert scene.clearance(**corner).distance_m == pytest.approx(0.01, abs=1.1e-4)
        (contact,) = scene.check(**corner, velocities=CORNER_VELOCITIES).contacts
        assert contact.time_s == pytest.approx(MEETS_AT_S, abs=0.005)
        assert scene.check(JOINTS, BEHIND_THE_WALL).verdict == "blocked"
        assert scene.clearance(JOINTS, BEHIND_THE_WALL).distance_m == 0
        assert scene.check(JOINTS, BEHIND_THE_WALL, start=None).verdict == "clear"
        assert scene.check(JOINTS, BEHIND_THE_WALL, start=Start([0.7, 0.1])).verdict == "clear"


SPIED_ON = """
import sys
import numba.core.caching, numba.core.dispatcher
from cell_scene.ros.main import main

def announced(method):
    return lambda *arguments: print("numba is at work", file=sys.stderr, flush=True) or method(*arguments)

numba.core.dispatcher.Dispatcher.compile = announced(numba.core.dispatcher.Dispatcher.compile)
numba.core.caching.Cache._load_overload = announced(numba.core.caching.Cache._load_overload)
sys.exit(main(sys.argv[1:]))
"""


def test_an_active_node_neither_compiles_nor_loads_a_kernel(rig):
    path = write_wall_cell(rig.folder, max_age_s=MAX_AGE_S)
    arguments = ros_args(rig.namespace, cell=path)
    nodes = {role: rig.launch(role, [sys.executable, "-c", SPIED_ON, role, *arguments]) for role in ROLES}
    rig.until(lambda: all("Serving" in node.output for node in nodes.values()))
    stand_at(rig, PARKED)
    cubic = trajectory(**CORNER, velocities=CORNER_VELOCITIES)
    assert check(rig, cubic, measure_clearance=True).verdict == "blocked"
    assert rig.call(srv.WatchTrajectory, "scene/watch_trajectory", watch_id="a", trajectory=cubic).success
    assert rig.call(srv.CheckStroke, "scene/check_stroke", instance="nest1", capability="clamp").success
    for role, node in nodes.items():
        before, after = node.output.split("Serving")
        assert ("numba is at work" in before) == (role == "actuation_bridge")
        assert "numba is at work" not in after
