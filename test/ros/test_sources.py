"""Each further kind of input reaches a running provider, and its journal replays to the same snapshots."""

import time
from math import pi

import numpy as np
import pytest
from cell_scene_ros import srv
from cell_scene_ros.msg import JointRanges, Journal, PackMLStatus, SceneSnapshot
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import Point, Pose, PoseStamped
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState
from std_msgs.msg import Int32
from support.cells import CellFiles, capability, joint, link
from support.live import LATCHED, codes, jaw_range, xyz_of
from support.live_cell import CLOSED, NEST_URDF, OPEN, STROKE, write_cell
from support.messages import detections, ns, row, seen, tf
from support.opcua_server import Server
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection3D, Detection3DArray
from visualization_msgs.msg import MarkerArray

from cell_scene.cell.load import load_cell
from cell_scene.messages.snapshot import SnapshotCodec
from cell_scene.replay import Replay
from cell_scene.replay.bags.writer import new_bag

NESTS = "".join(
    f"- {{instance: {name}, module: test.nest@1.0.0, mount: {{pose: {{xyz_mm: [{x_mm}, -600, 0]}}}}}}\n"
    for name, x_mm in (("by_opcua", 0), ("by_integer", 400), ("measured", 800))
)
# The tool has 1 mm on each side: from the leader when it is closed, and from the follower when it is open.
LINKED = "- {instance: linked, module: test.linked@1.0.0, mount: {pose: {xyz_mm: [100, -3, 0]}}, trust_silence: true}\n"
INTO_LINKED = [[0.1, 0.3], [0.1, 0.05]]
TURNTABLE = "- {instance: table, module: test.table@1.0.0, mount: {pose: {xyz_mm: [0, 3000, 0]}}, max_age_s: 3600}\n"
BOX = "collision_role: dynamic, present: false, max_age_s: 3600, geometry: [{shape: box, size: [9, 9, 9], units: mm}]"
REPEAT_S = 0.2  # Quicker repeats would only lengthen the journal.
GRASP = "affordance.grasp"
MORE = """\
  - {{entity_id: tray, pose_topic: tray_pose, {box}}}
  - {{entity_id: post, frame: post_link, {box}}}
  - {{entity_id: bolt, {box}}}
  - {{entity_id: nut_a, pool: nut, {box}}}
  - {{entity_id: nut_b, pool: nut, {box}}}
  - {{entity_id: crate, collision_role: dynamic, geometry: [{{shape: sphere, radius: 9, units: mm}}],
     region: [{{shape: sphere, radius: 90, units: mm, pose: {{xyz: [0, -3000, 0]}}}}]}}
  - {{entity_id: blank, {box},
     affordances: [{{entity_id: blank_grasp, kind: antipodal_grasp, relative_pose: {{xyz_mm: [10, 0, 5]}}}}]}}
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


def write_modules(folder):
    files = CellFiles(folder)
    follower = '<limit lower="-0.006"'
    files.module(
        "linked",
        NEST_URDF.replace(follower, f'<mimic joint="jaw_left" multiplier="-1"/>{follower}'),
        capabilities=[
            capability(name, ("jaw_left", to_mm, "mm"), timeout_s=600) for name, to_mm in (("clamp", 6), ("unclamp", 0))
        ],
    )
    turn = joint("turn", "revolute", "foot", "top", axis=(0, 0, 1), limits=(-2, 2))
    files.module("table", link("foot") + link("top", (0.1, 0.1, 0.01)) + turn, mechanical={"measured_joints": ["turn"]})


@pytest.fixture(scope="module")
def cell(shared_rig, plc):
    everything = QoSProfile(depth=10_000, durability=LATCHED.durability)
    shared_rig.journal = shared_rig.record(Journal, "scene/journal", everything, raw=True)
    write_modules(shared_rig.folder)
    more = MORE.format(box=BOX, url=plc.url)
    modules, triggered = NESTS + LINKED + TURNTABLE, ["detections", "/tf", "tray_pose"]
    shared_rig.launch_suite(write_cell(shared_rig.folder, modules=modules, more=more, triggered=triggered))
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
        time.sleep(REPEAT_S)
        return wanted(snapshot)

    return cell.snapshot(heard)


def state_of(snapshot, instance):
    return snapshot.module_states[snapshot.module_names.index(instance)]


def pose_of(snapshot, entity_id):
    """As `row` gives it: of a quaternion's two signs, the one with w positive."""
    pose = np.reshape(snapshot.poses, (-1, 7))[snapshot.entity_ids.index(entity_id)]
    return (*pose[:3], *np.sign(pose[6]) * pose[3:])


def near(pose):
    return pytest.approx(pose, abs=1e-6)


def test_a_mimic_joint_follows_its_leader_into_the_planner(cell):
    def reach(name, states, leader, follower):
        for state in states:
            cell.plant.packml.publish(PackMLStatus(instance="linked", state=state, capability=name))
        cell.snapshot(lambda each: jaw_range(each, "linked") == leader)
        cell.until(lambda: ranges and follower_in(ranges[-1]) == near(follower))
        result = cell.check(INTO_LINKED)
        return result.verdict, set(result.contact_b)

    def follower_in(message):
        column = message.names.index("linked__jaw_right")
        return message.low[column], message.high[column]

    start, end = (PackMLStatus.IDLE, PackMLStatus.EXECUTE), (PackMLStatus.COMPLETE,)
    ranges = cell.record(JointRanges, "scene/joint_ranges", LATCHED)
    cell.snapshot(lambda each: state_of(each, "nest1"))
    # Late joint states pad the tool by more than its millimetre of room, so this one may have to be asked again.
    cell.until(lambda: reach("unclamp", start + end, OPEN, (0, 0)) == ("clear", set()))
    assert reach("clamp", start, STROKE, (-0.006, 0)) == ("blocked", {"linked__right"})
    assert reach("clamp", end, CLOSED, (-0.006, -0.006)) == ("blocked", {"linked__right"})


def test_a_wrist_camera_s_detection_is_placed_where_the_camera_stood_at_its_stamp(cell):
    """The picture is taken half way between two transforms, and arrives after the wrist has moved on."""
    mount = cell.node.create_publisher(TFMessage, "tf_static", LATCHED)
    mount.publish(tf((0, "wrist", "camera", row(x=0.05))))
    camera = cell.node.create_publisher(Detection3DArray, "detections", 10)
    cell.until(lambda: mount.get_subscription_count() and camera.get_subscription_count())
    before, after = row(1.0, 2.0, 0.5), row(1.2, 2.0, 0.5, yaw=pi / 2)
    half_way = row(1.1 + 0.25 * 0.5**0.5, 2.0 + 0.25 * 0.5**0.5, 0.1, yaw=pi / 4)

    def sighted(snapshot):
        now_ns = cell.plant.time_ns()
        cell.plant.tf.publish(tf((now_ns - ns(0.1), "world", "wrist", before), (now_ns, "world", "wrist", after)))
        camera.publish(detections(now_ns - ns(0.05), "camera", seen(row(0.2, 0, -0.4), "bolt")))
        time.sleep(REPEAT_S)
        return snapshot.trusted and pose_of(snapshot, "bolt") == near(half_way)

    cell.snapshot(sighted)
    assert cell.call(srv.SetPresence, "scene/set_presence", object="bolt", present=False).success


def test_a_part_s_grasp_frame_follows_it_through_a_turn_and_a_detach(cell):
    def turn_to(angle):
        message = JointState(name=["table__turn"], position=[angle])
        turned = near(row(0, 3, 0, yaw=angle))
        return repeat(cell, "nest/joint_states", message, lambda each: pose_of(each, "table__top") == turned)

    def poses(snapshot):
        return [*pose_of(snapshot, "blank"), *pose_of(snapshot, "blank_grasp")]

    turn_to(0.0)
    on_top = Pose(position=Point(x=0.03, z=0.0095))
    attached = cell.call(srv.Attach, "scene/attach", object="blank", link="table__top", use_pose=True, pose=on_top)
    held = cell.snapshot(lambda each: each.version >= attached.version)
    unturned = near([*row(0.03, 3, 0.0095), *row(0.04, 3, 0.0145)])
    assert poses(held) == unturned

    turned = turn_to(pi / 2)
    assert poses(turned) == near([*row(0, 3.03, 0.0095, yaw=pi / 2), *row(0, 3.04, 0.0145, yaw=pi / 2)])
    assert cell.call(srv.Detach, "scene/detach", object="blank").success
    last = turn_to(0.0)
    assert (turned.attached_ids, last.attached_ids) == (["blank"], [])
    assert poses(last) == unturned, "It lies on the table, and so turns with it."
    grasp = cell.call(
        srv.ResolveAffordance, "scene/resolve_affordance", entity="blank", capability=GRASP, ground=True
    ).pose.pose.position
    assert (grasp.x, grasp.y, grasp.z) == near((0.04, 3, 0.0145))
    assert cell.call(srv.SetPresence, "scene/set_presence", object="blank", present=False).success


def test_identical_parts_take_the_ids_of_a_pool(cell):
    places = {(0.0, 2.0, 0.0), (0.5, 2.0, 0.0)}
    message = deserialize_message(
        detections(0, "world", *(seen(row(*xyz), label="nut") for xyz in places)), Detection3DArray
    )
    repeat(cell, "detections", message, lambda each: {xyz_of(each, "nut_a"), xyz_of(each, "nut_b")} == places)


def test_markers_and_diagnostics_set_a_stale_body_apart_from_one_in_its_region(cell):
    def drawn_as(namespace):
        return {each.text for each in arrays[-1].markers if each.ns == namespace}

    def errors():
        ours = (each for array in reports for each in array.status if each.hardware_id == f"/{cell.namespace}")
        return [each.message for each in ours if each.level == DiagnosticStatus.ERROR and each.name.endswith("trust")]

    with (
        cell.recording(MarkerArray, "scene/markers") as arrays,
        cell.recording(DiagnosticArray, "/diagnostics") as reports,
    ):
        cell.plant.silent.add("camera")
        cell.until(lambda: arrays and drawn_as("stale") and any("pallet" in each for each in errors()))
        assert (drawn_as("stale"), drawn_as("region")) == ({"pallet"}, {"crate"})
    cell.plant.silent.clear()
    snapshot = cell.snapshot(lambda each: each.trusted)
    assert snapshot.presence[snapshot.entity_ids.index("crate")] == SceneSnapshot.IN_REGION


@pytest.mark.parametrize("topic", ["heartbeat", "applied", "ok", "watched", "permit/nest1/clamp"])
def test_what_grants_trust_is_never_latched(cell, topic):
    (publisher, *_) = cell.until(lambda: cell.node.get_publishers_info_by_topic(f"/{cell.namespace}/scene/{topic}"))
    assert publisher.qos_profile.durability == DurabilityPolicy.VOLATILE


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
    assert cell.call(srv.SetPresence, "scene/set_presence", object="part", present=False).success


def test_the_journal_of_all_that_replays_to_the_same_snapshots(cell):
    """With whatever the other tests have sent before it."""
    for name, jaws in (("unclamp", OPEN), ("clamp", CLOSED)) * 2:
        cell.plant.run(name)
        cell.snapshot(lambda each, jaws=jaws: jaw_range(each) == jaws)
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
