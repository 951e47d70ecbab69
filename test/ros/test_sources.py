"""Each further kind of input reaches a running provider, and its journal replays to the same snapshots."""

import pytest
from cell_scene_ros.msg import Journal, PackMLStatus, SceneSnapshot
from geometry_msgs.msg import Point, PoseStamped
from rclpy.qos import QoSProfile
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState
from std_msgs.msg import Int32
from support.live import LATCHED, codes, jaw_range, xyz_of
from support.live_cell import CLOSED, STROKE, write_cell
from support.opcua_server import Server
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection3D, Detection3DArray

from cell_scene.cell.load import load_cell
from cell_scene.replay import Replay
from cell_scene.replay.bags.writer import new_bag
from cell_scene.sources.wire import SnapshotCodec

NESTS = "".join(
    f"- {{instance: {name}, module: test.nest@1.0.0, mount: {{pose: {{xyz_mm: [{x_mm}, -600, 0]}}}}}}\n"
    for name, x_mm in (("by_opcua", 0), ("by_integer", 400), ("measured", 800))
)
BOX = "collision_role: dynamic, present: false, max_age_s: 3600, geometry: [{shape: box, size: [9, 9, 9], units: mm}]"
MORE = """\
  - {{entity_id: tray, pose_topic: tray_pose, {box}}}
  - {{entity_id: post, frame: post_link, {box}}}
topics: {{joint_states: [joint_states, nest/joint_states]}}
packml_sources:
- {{opcua: {{url: "{url}"}}, state: State, codes: standard, watchdog_s: 10,
   modules: {{by_opcua: {{always_runs: clamp}}}}}}
- {{topic: plc_state, type: std_msgs/msg/Int32, codes: standard, modules: {{by_integer: {{always_runs: clamp}}}}}}
"""


@pytest.fixture(scope="module")
def plc():
    server = Server()
    server.start({"State": PackMLStatus.IDLE})
    yield server
    server.kill()


@pytest.fixture(scope="module")
def cell(shared_rig, plc):
    everything = QoSProfile(depth=10_000, durability=LATCHED.durability)
    shared_rig.journal = shared_rig.record(Journal, "scene/journal", everything, raw=True)
    shared_rig.launch_suite(write_cell(shared_rig.folder, modules=NESTS, more=MORE.format(box=BOX, url=plc.url)))
    shared_rig.settled(STROKE)
    return shared_rig


def repeat(cell, topic, message, wanted):
    """Publishes until the snapshot is as wanted, since a new publisher's first messages may find no reader."""
    publisher = cell.node.create_publisher(type(message), topic, 10)

    def heard(snapshot):
        if hasattr(message, "header"):
            message.header.frame_id, message.header.stamp = (
                message.header.frame_id or "world",
                cell.plant.stamp("camera"),
            )
        publisher.publish(message)
        return wanted(snapshot)

    return cell.snapshot(heard)


def state_of(snapshot, instance):
    return snapshot.module_states[snapshot.module_names.index(instance)]


def test_a_static_transform_that_was_sent_once_is_used(cell):
    latched = cell.node.create_publisher(TFMessage, "tf_static", LATCHED)
    latched.publish(TFMessage(transforms=[cell.plant.transform("post_link", (1.0, 1.0, 0.5))]))
    cell.snapshot(lambda each: xyz_of(each, "post") == (1.0, 1.0, 0.5))


def test_a_pose_in_a_moving_frame_is_placed_in_the_world(cell):
    message = PoseStamped()
    message.header.frame_id, message.pose.position = "pallet_link", Point(z=0.1)
    repeat(cell, "tray_pose", message, lambda each: xyz_of(each, "tray") == (0.0, 0.6, 0.12))


def test_a_second_joint_driver_measures_a_fixture(cell):
    message = JointState(name=["measured__jaw_left"], position=[0.002])
    snapshot = repeat(cell, "nest/joint_states", message, lambda each: jaw_range(each, "measured") == (0.002, 0.002))
    assert not snapshot.stale_robots


def test_a_plain_integer_topic_drives_a_module(cell):
    for state in (PackMLStatus.EXECUTE, PackMLStatus.COMPLETE):
        snapshot = repeat(cell, "plc_state", Int32(data=state), lambda each, s=state: state_of(each, "by_integer") == s)
    assert jaw_range(snapshot, "by_integer") == CLOSED


def test_an_opc_ua_server_drives_a_module_until_it_dies(cell, plc):
    for state in (PackMLStatus.EXECUTE, PackMLStatus.COMPLETE):
        plc.set({"State": state})
        snapshot = cell.snapshot(lambda each, state=state: state_of(each, "by_opcua") == state)
    assert jaw_range(snapshot, "by_opcua") == CLOSED
    plc.kill()
    cell.snapshot(lambda each: jaw_range(each, "by_opcua") == STROKE)


def test_two_detections_that_claim_one_part_are_reported(cell):
    claims = [Detection3D(id="part"), Detection3D(id="tag_12")]
    claims[1].bbox.center.position.x = 0.5
    message = Detection3DArray(detections=claims)
    snapshot = repeat(cell, "detections", message, lambda each: "SCENE_DETECTION_CONFLICT" in codes(each.reasons))
    assert xyz_of(snapshot, "part")[0] != 0.25


def test_the_journal_of_all_that_replays_to_the_same_snapshots(cell):
    """Last in this file."""
    cell.plant.run("clamp")
    last = cell.snapshot(lambda each: jaw_range(each) == CLOSED)
    heard = len(cell.journal)
    cell.until(
        lambda: (
            len(cell.journal) > heard
            and deserialize_message(cell.journal[-1], Journal).entries[-1].time_ns
            > last.header.stamp.sec * 10**9 + last.header.stamp.nanosec
        )
    )
    with new_bag(cell.folder / "bag") as write:
        for number, raw in enumerate(list(cell.journal), 1):
            write(number, "/scene/journal", "cell_scene_ros/msg/Journal", raw)
    loaded = load_cell(cell.folder / "cell.yaml")
    encode = SnapshotCodec(loaded).encode
    replayed = {
        each.version: deserialize_message(encode(each), SceneSnapshot) for each in Replay(loaded, cell.folder / "bag")
    }
    live = [each for each in cell.snapshots if each.version <= last.version]
    assert len(live) > 5
    assert [replayed[each.version] for each in live] == live
