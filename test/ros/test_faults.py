"""The three nodes as three processes. After each fault no planner calls a smaller world trusted, and all recovers."""

import time

import pytest
from cell_scene_ros import srv
from cell_scene_ros.msg import PackMLStatus
from geometry_msgs.msg import Pose
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import serialize_message
from sensor_msgs.msg import JointState
from support.live import DEADLINE_S, codes, jaw_range, xyz_of
from support.live_cell import CLOSED, MAX_AGE_S, OPEN, STROKE, write_cell
from tf2_msgs.msg import TFMessage

from cell_scene.ros.client import SceneClient
from cell_scene.ros.nodes.inputs import STATUS_DEPTH
from cell_scene.ros.runtime.peers import ROLES
from cell_scene.timing import SECOND_NS


@pytest.fixture(scope="module")
def running(shared_rig):
    shared_rig.launch_nodes(write_cell(shared_rig.folder))
    shared_rig.settled(STROKE)
    return shared_rig


@pytest.fixture
def cell(running):
    running.plant.silent.clear()
    running.bring_to("unclamp", OPEN)
    return running


@pytest.mark.parametrize("role", ROLES)
def test_a_node_is_killed_and_restarted_in_mid_stroke(cell, role):
    cell.plant.begin("clamp")
    before = cell.settled(STROKE)
    since = len(cell.applied)
    cell.until(lambda: "Serving" in cell.programs[role].output)
    cell.programs[role].kill()
    if role == "scene_provider":
        cell.until_ok(False)
        cell.until(lambda: "SCENE_PROVIDER_QUIET" in cell.applied[-1].problem)
        assert cell.check([[0.0, 0.3], [0.1, 0.3]]).verdict == "unknown"
    cell.programs[role].start()
    cell.until(lambda: cell.programs[role].output.count("Serving") == 2)
    after = cell.snapshot(lambda each: (each.epoch != before.epoch) == (role == "scene_provider"))
    cell.settled(STROKE)
    assert after.digest == before.digest
    assert cell.trusted_jaw_ranges(since) == {STROKE}
    assert cell.check().verdict == "blocked"
    assert cell.call(srv.ResolveName, "scene/resolve_name", name="carrier_7").entity_id == "pallet"
    cell.bring_to("clamp", CLOSED)


def test_a_restarted_provider_keeps_a_carried_part_and_doubts_it(cell):
    grip = Pose()
    grip.position.z = -0.02
    assert cell.call(srv.Attach, "scene/attach", object="part", link="robot1__tool", use_pose=True, pose=grip).success
    epoch = cell.settled(OPEN).epoch
    quiet = []
    with SceneClient(cell.folder / "cell.yaml", node=cell.node, on_quiet=quiet.append) as scene:
        scene.wait_until_trusted(DEADLINE_S)
        cell.programs["scene_provider"].kill()
        cell.until(lambda: quiet and not scene.provider_alive)
        assert not scene.snapshot.trusted
        cell.programs["scene_provider"].start()
        cell.snapshot(lambda each: each.epoch != epoch)
        first = next(each for each in cell.snapshots if each.epoch > epoch)
        assert first.attached_ids == ["part"]
        assert "SCENE_ATTACHMENT_UNKNOWN" in codes(first.reasons)
        assert cell.call(srv.SetPresence, "scene/set_presence", object="part", present=False).success
        assert scene.wait_until_trusted(DEADLINE_S).epoch == first.epoch


def test_a_silent_camera_leaves_the_pallet_in_place_and_ends_trust(cell):
    cell.plant.silent.add("camera")
    stale = cell.snapshot(lambda each: not each.trusted)
    assert [reason.subject for reason in stale.reasons] == ["pallet"]
    assert xyz_of(stale, "pallet") == cell.plant.pallet_xyz
    cell.until_ok(False)
    assert cell.check().verdict == "unknown"
    cell.plant.silent.clear()
    cell.settled(OPEN)


def test_poses_that_waited_out_a_stalled_provider_are_not_fresh(cell):
    with cell.programs["scene_provider"].frozen():
        cell.until_ok(False)
        cell.plant.silent.add("camera")
        stalled_until_s = time.monotonic() + 1.5 * MAX_AGE_S
        cell.until(lambda: time.monotonic() > stalled_until_s)
        since = len(cell.applied)
    cell.until(lambda: "SCENE_STALE" in cell.applied[-1].problem)
    assert not cell.trusted_jaw_ranges(since)
    cell.plant.silent.clear()
    cell.bring_to("unclamp", OPEN)


def test_a_silent_plc_gives_the_jaws_their_whole_travel_while_the_arm_talks(cell, monkeypatch):
    monkeypatch.setattr(cell.plant.status, "watchdog_s", 1.0)
    cell.plant.enter("IDLE")
    cell.plant.silent.add("plc")
    assert not cell.settled(STROKE).stale_robots
    assert cell.check().verdict == "blocked"


def test_a_silent_joint_driver_makes_a_stroke_unknown(cell):
    def stroke():
        return cell.call(srv.CheckStroke, "scene/check_stroke", instance="nest1", capability="clamp").result.verdict

    cell.plant.silent.add("driver")
    cell.snapshot(lambda each: each.stale_robots == ["robot1"])
    assert stroke() == "unknown"
    cell.plant.silent.clear()
    cell.snapshot(lambda each: not each.stale_robots)
    cell.until(lambda: stroke() == "clear")


def test_hosts_whose_clocks_disagree_are_trusted_and_a_step_back_begins_an_epoch(cell):
    epoch = cell.snapshot().epoch
    cell.plant.skew_ns = {"camera": -12 * SECOND_NS, "driver": 3 * SECOND_NS}
    cell.snapshot(lambda each: each.epoch != epoch and each.trusted and not each.stale_robots)
    cell.bring_to("unclamp", OPEN)
    cell.plant.silent.add("driver")  # Its stamps lie in the future, and must not keep it fresh.
    cell.snapshot(lambda each: each.stale_robots == ["robot1"])


def test_malformed_messages_are_reported_and_widen_the_range(cell):
    plant = cell.plant
    status = serialize_message(PackMLStatus(instance="nest1", state=PackMLStatus.EXECUTE, capability="clamp"))
    plant.tf.publish(serialize_message(TFMessage(transforms=[plant.transform("pallet_link", (9.0, 9.0, 9.0))]))[:40])
    plant.tf.publish(TFMessage(transforms=[plant.transform("pallet_link", (float("inf"), 0.0, 0.0))]))
    plant.joint_states.publish(JointState(name=["x", "z"], position=[0.1]))
    plant.packml.publish(status[:28])
    snapshot = cell.snapshot(
        lambda each: "SCENE_MESSAGE_MALFORMED" in codes(each.notices) and jaw_range(each) == STROKE
    )
    assert xyz_of(snapshot, "pallet") == plant.pallet_xyz
    cell.bring_to("unclamp", OPEN)


@pytest.mark.parametrize("code", [99, 100])
def test_an_unknown_state_code_gives_the_whole_travel(cell, code):
    cell.plant.packml.publish(PackMLStatus(instance="nest1", state=code))
    cell.settled(STROKE)


def test_in_a_tf_flood_the_newest_pose_wins_and_a_stroke_gets_through(cell):
    plant = cell.plant
    clutter = [plant.transform(f"clutter_{index}", (0.0, 0.0, 0.0)) for index in range(199)]
    message = serialize_message(TFMessage(transforms=clutter))
    plant.begin("clamp")
    plant.pallet_xyz = (0.1, 0.6, 0.02)
    deadline_s = time.monotonic() + DEADLINE_S
    while not (jaw_range(latest := cell.snapshots[-1]) == STROKE and xyz_of(latest, "pallet") == plant.pallet_xyz):
        assert time.monotonic() < deadline_s
        for _ in range(200):
            plant.tf.publish(message)
        plant.tf.publish(TFMessage(transforms=[plant.transform("pallet_link", plant.pallet_xyz)]))
    cell.settled(STROKE)


def test_packml_that_overflows_the_queue_widens_the_range(cell):
    """While the provider is stopped, a whole clamp is buried under more repeats than any queue on the way can hold."""
    cell.plant.enter("IDLE")
    assert jaw_range(cell.snapshot(lambda each: PackMLStatus.IDLE in each.module_states)) == OPEN
    since = len(cell.snapshots)
    with cell.programs["scene_provider"].frozen():
        for _ in range(8 * STATUS_DEPTH):
            cell.plant.enter("IDLE")
        cell.plant.run("clamp")
        for _ in range(8 * STATUS_DEPTH):
            cell.plant.enter("IDLE")
    cell.snapshot(lambda each: jaw_range(each) == STROKE)
    assert {state for each in cell.snapshots[since:] for state in each.module_states}.isdisjoint(
        (PackMLStatus.EXECUTE, PackMLStatus.COMPLETE)
    ), "The clamp was heard, so it was not the loss that widened the range."
    cell.plant.enter("ABORTED")  # Once that is heard, the backlog is gone.
    cell.snapshot(lambda each: PackMLStatus.ABORTED in each.module_states)


def test_a_best_effort_plc_is_heard_and_its_departure_widens_the_range(cell):
    cell.plant.silent.add("plc")
    gateway = cell.node.create_publisher(PackMLStatus, "packml", qos_profile_sensor_data)

    def says(state, jaws):
        def heard(snapshot):
            gateway.publish(PackMLStatus(instance="nest1", state=state, capability="clamp", watchdog_s=3600.0))
            return state in snapshot.module_states and jaw_range(snapshot) == jaws

        cell.snapshot(heard)

    says(PackMLStatus.EXECUTE, STROKE)
    says(PackMLStatus.COMPLETE, CLOSED)
    cell.node.destroy_publisher(gateway)
    cell.settled(STROKE)


def test_sigterm_ends_every_node_cleanly(rig):
    rig.launch_nodes(write_cell(rig.folder))
    rig.settled(STROKE)
    for program in rig.programs.values():
        assert program.stop() == 0
        assert "Traceback" not in program.output
