"""The gate between rclpy's own action client and a controller: a stand-in, and the real one where it is installed."""

import json
import time

import pytest
from action_msgs.msg import GoalStatus
from cell_scene_ros.msg import Decision
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rclpy.serialization import deserialize_message
from support.cells import box
from support.controllers import start_real, start_stand_in
from support.gated_arm import ABORTED, ABOVE_NEST, CANCELED, GATES, IN_NEST, SUCCEEDED, Arm
from support.live import DEADLINE_S, cell_scene, jaw_range
from support.live_cell import CLOSED, MAX_AGE_S, OPEN
from support.wall_cell import CORNER, CORNER_VELOCITIES, PARKED, trajectory, write_wall_cell

from cell_scene.ros.runtime.clock import stamp_of

OVER_NEST = {"name": "over_nest", "geometry": [box((200, 200, 200), (-400, 0, 200))]}
INTERLOCK = {"gates": GATES, "zones": [OVER_NEST]}


@pytest.fixture(scope="module", params=[start_stand_in, start_real], ids=["stand-in", "real"])
def running(request, new_rig):
    with new_rig() as rig:
        rig.plant.silent = {"driver", "camera"}
        cell = write_wall_cell(rig.folder, INTERLOCK, max_age_s=MAX_AGE_S)
        request.param(rig)
        rig.launch_nodes(cell)
        rig.launch_node("scene_gate", cell)
        arm = Arm(rig)
        arm.is_real = request.param is start_real
        yield arm


@pytest.fixture
def arm(running):
    running.rig.bring_to("unclamp", OPEN)
    running.rig.plant.enter("IDLE")
    if running.positions != pytest.approx(PARKED, abs=1e-6):
        running.go([running.positions[0], 0.2], PARKED)
    running.feedback.clear()
    return running


@pytest.fixture
def stand_in_arm(running, request):
    if running.is_real:
        pytest.skip("only the stand-in can be made to misbehave")
    return request.getfixturevalue("arm")


def test_a_clear_goal_passes_with_its_feedback_and_its_result(arm):
    status, words = arm.run(trajectory([PARKED, [0.3, 0.2]], [0, 1.5], [[0.0, 0.0]] * 2))
    assert (status, words) == (SUCCEEDED, "Goal successfully reached!")
    arm.rig.until(lambda: arm.positions == pytest.approx([0.3, 0.2], abs=1e-4))
    assert any(0.11 < each.feedback.desired.positions[0] < 0.29 for each in arm.feedback)


def late(motion):
    motion.header.stamp = stamp_of(time.time_ns() - 20 * 10**9)
    return motion


@pytest.mark.parametrize(
    ("motion", "words"),
    [
        (trajectory(**CORNER, velocities=CORNER_VELOCITIES), "wall1__origin"),
        (trajectory([[0.8, 0.1]], [2]), "wall1__origin"),
        (trajectory([[-0.1, 0.5]], [0.001]), "SCENE_SPEED_LIMIT"),
        (trajectory([[0.2, float("nan")]], [1]), "nan"),
        (trajectory([]), "no points"),
        (late(trajectory([[0.2, 0.1]], [1])), "s old"),
    ],
    ids=["cubic", "far start", "too fast", "nan", "empty", "old"],
)
def test_a_goal_that_is_not_clear_is_aborted_with_the_reason_and_never_forwarded(arm, motion, words):
    arm.go([0.1, 0.11], PARKED)
    arm.rig.until(lambda: arm.forwarded[-1] == SUCCEEDED)
    forwarded = len(arm.forwarded)
    status, reason = arm.run(motion)
    assert (status, words in reason) == (ABORTED, True), reason
    arm.go([0.11, 0.1])
    arm.rig.until(lambda: arm.forwarded[-1] == SUCCEEDED and len(arm.forwarded) > forwarded)
    assert len(arm.forwarded) == forwarded + 1


def test_a_goal_that_the_controller_rejects_is_aborted(arm):
    status, reason = arm.run(trajectory([[0.2, 0.1]], [1], [[0.1, 0.0]]))
    assert (status, "did not accept" in reason) == (ABORTED, True), reason


def test_a_cancel_passes_through(arm):
    handle = arm.send(trajectory([[0.4, 0.1]], [20]))
    arm.until_moving()
    assert arm.ask(handle.cancel_goal_async).goals_canceling
    assert arm.ending(handle)[0] == CANCELED
    arm.rig.until(lambda: arm.forwarded[-1] == CANCELED)
    assert arm.positions[0] < 0.39


def test_a_new_goal_preempts_the_running_one(arm):
    first = arm.send(trajectory([[0.4, 0.1]], [20]))
    arm.until_moving()
    assert arm.run(trajectory([[0.0, 0.3]], [1.5]))[0] == SUCCEEDED
    assert arm.ending(first)[0] == ABORTED


def test_a_path_withholds_only_the_permits_and_zones_that_it_could_meet(arm):
    with arm.listening("scene/permit/nest1/clamp") as permit, arm.listening("scene/zone/over_nest") as zone:
        permit(True)
        zone(True)
        since = len(permit.signals)
        arm.go([0.3, 0.2], [0.5, 0.4])
        assert all(each.data for each in permit.signals[since:])
        arm.go(ABOVE_NEST)
        zone(False)
        entering = arm.send(trajectory([IN_NEST], [3]))
        arm.until_moving()
        assert not permit.signals[-1].data
        assert arm.ending(entering)[0] == SUCCEEDED
        permit(False)
        leaving = arm.send(trajectory([ABOVE_NEST, [0.3, 0.2]], [1, 8]))
        permit(True)
        zone(True)
        assert arm.forwarded[-1] == GoalStatus.STATUS_EXECUTING, "What is behind the arm is given back as it goes."
        assert arm.ending(leaving)[0] == SUCCEEDED


def test_a_goal_waits_for_a_running_stroke_and_the_journal_and_the_status_say_so(arm):
    arm.go([0.1, 0.2], ABOVE_NEST)
    arm.rig.bring_to("clamp", CLOSED)
    arm.rig.plant.begin("unclamp")
    arm.rig.snapshot(lambda each: jaw_range(each) != CLOSED)
    handle = arm.send(trajectory([IN_NEST], [1]))
    arm.rig.until(lambda: any(wait.who == "robot1" for wait in arm.decisions[-1].waits))

    def is_journalled():
        entries = (entry for batch in arm.journal for entry in batch.entries if entry.name == "scene/decisions")
        return any(deserialize_message(bytes(entry.data), Decision).waits for entry in entries)

    arm.rig.until(is_journalled)
    status = json.loads(cell_scene("status", "--json", "--namespace", arm.rig.namespace, "--timeout", 60).stdout)
    assert status["gates"]["arm_gate"]["state"] == "waiting"
    assert any("robot1 waits for nest1" in note for note in status["interlock"]["notes"])
    assert arm.positions == pytest.approx(ABOVE_NEST)
    arm.rig.plant.enter("COMPLETE", "unclamp")
    assert arm.ending(handle)[0] == SUCCEEDED


def test_a_stroke_without_a_permit_stops_the_arm(arm):
    arm.go([0.1, 0.2], ABOVE_NEST)
    handle = arm.send(trajectory([IN_NEST], [20]))
    arm.until_moving()
    arm.rig.plant.begin("clamp")
    status, reason = arm.ending(handle)
    assert (status, "nest1" in reason) == (ABORTED, True), reason
    arm.rig.until(lambda: arm.forwarded[-1] == CANCELED)
    assert arm.positions[1] > 0.06


@pytest.mark.parametrize("role", ["scene_provider", "actuation_bridge"])
def test_the_arm_is_stopped_when_a_node_falls_silent(arm, role):
    handle = arm.send(trajectory([[0.4, 0.1]], [60]))
    arm.until_moving()
    with arm.rig.programs[role].frozen():
        assert arm.ending(handle)[0] == ABORTED
        arm.rig.until(lambda: arm.forwarded[-1] == CANCELED)


def test_motion_past_the_gate_withholds_permits_until_the_arm_stands(arm):
    with arm.listening("scene/permit/nest1/clamp") as permit:
        permit(True)
        bypass = arm.send(trajectory([[0.1, 0.9]], [8]), through=arm.controller)
        permit(False)
        arm.ending(bypass)
        permit(True)


def test_a_dead_gate_s_permits_stay_withheld_until_the_arm_is_seen_to_stand(arm):
    arm.go([0.1, 0.2], ABOVE_NEST)
    with arm.listening("scene/permit/nest1/clamp") as permit:
        arm.send(trajectory([IN_NEST, ABOVE_NEST], [5, 6]))
        arm.until_moving()
        gate = arm.rig.programs["scene_gate"]
        gate.kill()
        since = len(permit.signals)
        arm.rig.until(lambda: arm.positions[1] < 0.06)
        assert not any(each.data for each in permit.signals[since:])
        arm.rig.until(lambda: arm.forwarded[-1] == SUCCEEDED)
        gate.start()
        arm.rig.until(lambda: gate.output.count("Serving") > 1)
        permit(True)


def test_an_arm_that_leaves_its_tube_is_stopped(stand_in_arm):
    handle = stand_in_arm.send(trajectory([[0.4, 0.1]], [60]))
    stand_in_arm.until_moving()
    assert stand_in_arm.set_parameter("push", 0.02)
    assert stand_in_arm.ending(handle)[0] == ABORTED
    stand_in_arm.rig.until(lambda: stand_in_arm.forwarded[-1] == CANCELED)
    assert stand_in_arm.set_parameter("push", 0.0)


def test_a_controller_that_steps_from_point_to_point_gets_no_goal(stand_in_arm):
    assert stand_in_arm.set_parameter("interpolation_method", "none")
    stand_in_arm.rig.until(lambda: "interpolation_method" in stand_in_arm.run(trajectory([PARKED], [0.1]))[1])
    assert stand_in_arm.set_parameter("interpolation_method", "splines")


def test_a_reload_takes_the_gate_along(arm):
    served = arm.rig.programs["scene_gate"].output.count("Serving")
    reloaded = cell_scene("reload", "--namespace", arm.rig.namespace, "--timeout", DEADLINE_S)
    assert reloaded.returncode == 0, reloaded.stderr
    assert arm.rig.programs["scene_gate"].output.count("Serving") == served + 1
    arm.rig.bring_to("unclamp", OPEN)
    arm.go([0.2, 0.1])


def test_a_goal_that_comes_as_the_gate_starts_waits_for_it(arm):
    for label in ("deactivate", "activate"):
        assert arm.rig.call(ChangeState, "scene_gate/change_state", transition=Transition(label=label)).success
    assert arm.run(trajectory([[0.2, 0.1]], [0.5])) == (SUCCEEDED, "Goal successfully reached!")


def test_a_gate_that_the_cell_does_not_have_is_refused(rig):
    gate = rig.launch_node("scene_gate", write_wall_cell(rig.folder, INTERLOCK), gate="arm_gat")
    assert gate.wait() == 1
    assert "Did you mean 'arm_gate'" in gate.output
