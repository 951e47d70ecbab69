"""Bags that other people recorded."""

import json

import numpy as np
import pytest
from rosbags import rosbag1
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation
from support.cells import edit
from support.fed_cell import objects_cell
from support.real_bags import ABITOBOT_JOINTS, PR2_JOINTS, arm_cell
from support.shared_data import shared_data

from cell_scene.cli.main import main


@pytest.fixture
def cli(capsys):
    def run(cell, bag, *options):
        code = main(["replay", str(cell), str(shared_data(f"bags/{bag}")), "--json", *options])
        return code, json.loads(capsys.readouterr().out)

    return run


def messages_of(bag, *topics):
    path = shared_data(f"bags/{bag}")
    if path.is_file():
        with rosbag1.Reader(path) as reader:
            store = get_typestore(Stores.ROS1_NOETIC)
            return [store.deserialize_ros1(raw, c.msgtype) for c, _, raw in reader.messages() if c.topic in topics]
    with AnyReader([path], default_typestore=get_typestore(Stores.ROS2_HUMBLE)) as reader:
        return [reader.deserialize(raw, c.msgtype) for c, _, raw in reader.messages() if c.topic in topics]


def test_the_turtlebots_scanner_stays_trusted_and_ends_where_scipy_puts_it(tmp_path, cli):
    code, result = cli(objects_cell(tmp_path, ["base_scan"], world="odom"), "turtlebot3_clean")
    newest = {t.child_frame_id: t for m in messages_of("turtlebot3_clean", "/tf", "/tf_static") for t in m.transforms}
    frame, xyz, rotation = "base_scan", np.zeros(3), Rotation.identity()
    while frame != "odom":
        move, turn = newest[frame].transform.translation, newest[frame].transform.rotation
        step = Rotation.from_quat([turn.x, turn.y, turn.z, turn.w])
        frame, xyz, rotation = (
            newest[frame].header.frame_id,
            step.apply(xyz) + np.array([move.x, move.y, move.z]),
            step * rotation,
        )
    assert (code, result["trusted"], result["epoch"], result["problems"], result["notices"]) == (0, True, 0, [], [])
    assert [(each["code"], each["start_s"]) for each in result["untrusted"]] == [("SCENE_NEVER_SEEN", 0.0)]
    assert result["entities"]["base_scan"]["xyz"] == pytest.approx(xyz, abs=1e-9)
    assert result["entities"]["base_scan"]["xyzw"] == pytest.approx(rotation.as_quat(canonical=True), abs=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("world", ["base_footprint", "odom"])
def test_the_turtlebots_frames_agree_with_its_urdf_but_for_its_driving(tmp_path, cli, capsys, world):
    (tmp_path / "robot.urdf").write_text(messages_of("turtlebot3_clean", "/robot_description")[0].data)
    assert main(["init", str(tmp_path / "robot.urdf"), "--out", str(tmp_path / "cell")]) == 0
    capsys.readouterr()
    cell = edit(tmp_path / "cell/cell.yaml", "world_frame: base_footprint", f"world_frame: {world}")
    _, result = cli(cell, "turtlebot3_clean")
    assert {each["code"] for each in result["untrusted"]} == ({"SCENE_TF_DISAGREES"} if world == "odom" else set())


@pytest.mark.parametrize(
    ("bag", "topic", "joints", "max_age_s"),
    [
        ("abitobot_arm", "/joint_states", ABITOBOT_JOINTS, 0.5),
        ("pr2_joint_states/joint_states_indexed.bag", "joint_states", PR2_JOINTS, 0.5),
        ("calibration_arm_poses/calibration_poses.bag", "calibration_joint_states", None, 120),
    ],
)
def test_an_arm_is_followed_to_its_last_position(tmp_path, cli, bag, topic, joints, max_age_s):
    last = messages_of(bag, topic)[-1]
    joints = joints or last.name[:3]
    code, result = cli(arm_cell(tmp_path, joints, max_age_s), bag, "--remap", f"joint_states:={topic}")
    assert (code, result["untrusted"], result["problems"], result["epoch"]) == (0, [], [], 0)
    assert result["joints"]["robot1"] == {name: [last.position[last.name.index(name)]] * 2 for name in joints}


def test_joints_that_the_abitobots_urdf_spells_otherwise_are_named(tmp_path, cli):
    code, result = cli(arm_cell(tmp_path, ["arm.1_link_joint", "gripper_link_joint"]), "abitobot_arm")
    (problem,) = [each for each in result["problems"] if each["code"] == "SCENE_JOINT_MISSING"]
    assert (code, result["verdict"]) == (1, "unknown")
    assert "'arm.1_link_joint'. Did you mean 'arm_1_link_joint'" in problem["message"]


def test_a_bag_with_nothing_for_the_cell_opens_and_says_so(tmp_path, cli):
    code, result = cli(objects_cell(tmp_path, ["marker"]), "aruco_markers/aruco_transforms.bag")
    assert (code, result["messages"], result["trusted"]) == (1, 0, False)
    assert [each["code"] for each in result["problems"]] == ["SCENE_TOPIC_MISSING", "SCENE_FRAME_MISSING"]
