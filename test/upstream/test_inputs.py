"""The inputs and replay against parts of ROS 2 that have no wheels: tf2_ros, vision_msgs and ros2 bag."""

import json
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from support.fed_cell import FAR, WALL_S, Fed, fed_cell, xyz
from support.messages import ns, row, seen, tf

from cell_scene.cli.main import main
from cell_scene.example import EXAMPLE_CELL
from cell_scene.messages.definitions import typestore
from cell_scene.sources.tf_buffer import BufferPoses

tf2_ros = pytest.importorskip("tf2_ros", reason="needs a ROS 2 install with tf2_ros")


def test_a_real_buffer_gives_the_scene_that_our_tree_gives(tmp_path):
    from rclpy.serialization import deserialize_message, serialize_message
    from rclpy.time import Time
    from tf2_msgs.msg import TFMessage

    cell, buffer = fed_cell(tmp_path), tf2_ros.Buffer()
    ours, theirs = Fed(cell), Fed(cell, buffer=BufferPoses(buffer, lambda time_ns: Time(nanoseconds=time_ns)))

    def publish(topic, *transforms):
        message = deserialize_message(tf(*transforms), TFMessage)
        ours.send(topic, serialize_message(message))
        for transform in message.transforms:
            (buffer.set_transform if topic == "/tf" else buffer.set_transform_static)(transform, "test")

    publish("/tf_static", (0, "world", "belt", FAR), (0, "wrist", "camera", row(z=-0.1)))
    for now_s in np.arange(0, 2, 0.1).tolist():
        for fed in (ours, theirs):
            fed.at(now_s).see(*[seen(row(0.2), "part")] * (now_s > 0.1), frame="camera", stamp_s=WALL_S + now_s - 0.125)
        if now_s < 1:
            publish("/tf", (ours.now_ns, "belt", "pallet_link", row(now_s / 10)))
        publish("/tf", (ns(WALL_S) + ns(now_s), "world", "wrist", row(now_s / 10, z=1.0, yaw=now_s / 10)))
        expected, found = ours.tick(), theirs.tick()
        np.testing.assert_allclose(found.poses, expected.poses, atol=1e-6)
        assert found.reasons == expected.reasons
        assert found.trusted == (now_s < 1.45)
    assert xyz(found, "part")[2] == pytest.approx(0.9)


def test_our_vision_msgs_have_upstreams_type_hashes():
    index = pytest.importorskip("ament_index_python")
    description = Path(index.get_package_share_directory("vision_msgs"), "msg/Detection3DArray.json")
    hashes = {each["type_name"]: each["hash_string"] for each in json.loads(description.read_text())["type_hashes"]}
    assert sum(name.startswith("vision_msgs/") for name in hashes) == 5
    assert {name: typestore().hash_rihs01(name) for name in hashes} == hashes


def ros2_bag(*arguments):
    if not shutil.which("ros2") or subprocess.run(["ros2", "bag", "-h"], capture_output=True).returncode:
        pytest.skip("needs ros2 bag")
    return subprocess.run(["ros2", "bag", *map(str, arguments)], capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(
    "settings",
    [
        {"storage_id": "mcap", "max_bagfile_duration": 2, "storage_preset_profile": "zstd_small"},
        {"storage_id": "mcap", "storage_preset_profile": "fastwrite"},
        {"storage_id": "sqlite3", "max_bagfile_duration": 2},
    ],
)
def test_a_bag_that_rosbag2_rewrote_replays_the_same(tmp_path, capsys, settings):
    def replayed(bag):
        capsys.readouterr()
        assert main(["replay", str(EXAMPLE_CELL), str(bag), "--json"]) == 0
        return capsys.readouterr().out

    main(["demo", "--keep", str(tmp_path / "ours")])
    output = {"uri": str(tmp_path / "theirs"), "all_topics": True, **settings}
    (tmp_path / "convert.yaml").write_text(json.dumps({"output_bags": [output]}))
    ros2_bag("convert", "-i", tmp_path / "ours", "-o", tmp_path / "convert.yaml")
    assert replayed(tmp_path / "theirs") == replayed(tmp_path / "ours")


def test_ros2_bag_plays_our_snapshots(tmp_path, capsys):
    import rclpy
    from cell_scene_ros.msg import SceneSnapshot
    from rclpy.qos import DurabilityPolicy, QoSProfile

    main(["demo", "--keep", str(tmp_path / "cycle")])
    main(["replay", str(EXAMPLE_CELL), str(tmp_path / "cycle"), "--out", str(tmp_path / "out"), "--json"])
    result = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert f"Count: {result['versions']} " in ros2_bag("info", tmp_path / "out")
    rclpy.init(context=(context := rclpy.Context()))
    node, received = rclpy.create_node("listener", context=context), []
    latched = QoSProfile(depth=1000, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    node.create_subscription(SceneSnapshot, "/scene/snapshot", received.append, latched)
    executor = rclpy.executors.SingleThreadedExecutor(context=context)
    executor.add_node(node)
    ros2_bag(
        "play", tmp_path / "out", "--rate", 5, "--delay", 3, "--wait-for-all-acked", 0, "--disable-keyboard-controls"
    )
    for _ in range(2 * result["versions"]):
        executor.spin_once(timeout_sec=0.01)
    context.shutdown()
    assert (received[-1].version, received[-1].trusted) == (result["versions"] - 1, True)


def test_a_recording_of_a_live_run_replays_to_what_it_published(tmp_path, capsys):
    from support.live import until

    from cell_scene.ros import topics
    from cell_scene.ros.runtime.process import private_node
    from cell_scene.ros.runtime.worker_loop import Entities

    ros2_bag("list", "storage")
    bag = tmp_path / "bag"
    recorder = subprocess.Popen(["ros2", "bag", "record", "--all", "-o", bag], stdin=subprocess.DEVNULL)
    nodes = subprocess.Popen([sys.executable, "-m", "cell_scene", "run", "--example"])
    try:
        with private_node("example") as node, Entities(node) as entities:
            snapshots, seen_too = entities.inbox(topics.SNAPSHOT), []
            subscribers = partial(node.get_subscriptions_info_by_topic, "/example/scene/snapshot")
            until(lambda: any(each.node_name == "rosbag2_recorder" for each in subscribers()))
            until(lambda: seen_too.extend(snapshots.take()) or len(seen_too) > 80)  # Any stretch of the run will do.
    finally:
        for process in (nodes, recorder):
            process.terminate()
            process.wait(30)
    main(["replay", str(EXAMPLE_CELL), str(bag), "--namespace", "example", "--json"])
    result = json.loads(capsys.readouterr().out)
    assert (result["source"], result["comparison"]["differences"]) == ("journal", [])
    assert result["comparison"]["recorded"] > 50
