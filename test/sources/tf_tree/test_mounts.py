"""TF against the cell file's mounts, and against the joint values that we make up for MoveIt."""

from dataclasses import replace

import pytest
from support.cells import copy_example
from support.fed_cell import FAR, Fed, codes, fed_cell, xyz
from support.messages import row, seen

from cell_scene.cell.load import load_cell
from cell_scene.geometry.poses import invert, xyz_xyzw_from_pose
from cell_scene.model.cell import Planner
from cell_scene.sources.feed import News
from cell_scene.sources.joint_states import OWN_FRAME_ID

DISAGREES, GUESSED = "SCENE_TF_DISAGREES", "SCENE_TF_GUESSED"


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    return fed_cell(tmp_path_factory.mktemp("cell"))


@pytest.fixture
def fed(cell):
    return Fed(cell).static("pallet_link", FAR)


def local(link):
    return link.partition("__")[2]


@pytest.fixture(scope="module")
def base(cell):
    return local(cell.instances["robot1"].root_link)


@pytest.fixture(scope="module")
def jaw(cell):
    return local(cell.kinematics.movable[cell.kinematics.column["nest1__jaw_left"]].child)


def disagreeing(snapshot):
    return [reason.subject for reason in snapshot.reasons if reason.code == DISAGREES]


@pytest.mark.parametrize(
    ("pose", "agrees"), [(row(z=0.001), True), (row(yaw=0.0016), True), (row(z=0.8), False), (row(yaw=0.01), False)]
)
def test_a_robot_must_stand_where_tf_has_it(fed, base, pose, agrees):
    assert disagreeing(fed.static(base, pose).tick()) == [base] * (not agrees)
    assert fed.static(base, row()).tick().trusted


def test_the_complaint_gives_the_link_and_the_distance(fed, base):
    (reason,) = fed.static(base, row(z=0.8)).static("pallet_link", FAR, base).tick().reasons
    assert all(words in reason.message for words in (f"robot1__{base}", "800.0 mm and 0.00 degrees", "foreign_frames"))


def test_a_base_that_carries_only_a_camera_is_compared_once_that_reports(fed, base):
    assert fed.static(base, row(z=0.8)).static("camera", row(), base).tick().trusted
    assert disagreeing(fed.see(frame="camera").tick()) == [base]


def test_a_base_that_only_tf_moves_is_news_at_once(fed, base):
    assert fed.tf(base, row()).tick().trusted
    assert fed.at(0.1).tf(base, row()).feed.news(fed.now_ns) is News.NONE
    assert fed.at(0.2).tf(base, row(0.01)).feed.news(fed.now_ns) is News.URGENT
    assert disagreeing(fed.tick()) == [base]


def test_a_fixture_is_known_by_its_id_or_by_a_link_under_it(cell, jaw):
    root = cell.instances["nest1"].root_link
    assert disagreeing(Fed(cell).static(root, row(0.4)).tick()) == []
    assert disagreeing(Fed(cell).static(root, row(0.5)).tick()) == [root]
    assert disagreeing(Fed(cell).static(f"nest1/{local(root)}", row(0.5)).tick()) == [f"nest1/{local(root)}"]
    fed = Fed(cell).static(local(root), row(0.5)).static("shelf", row(), local(root))
    assert disagreeing(fed.tick()) == []
    assert disagreeing(fed.tf(jaw, row(), local(root)).tick()) == [local(root)]


def test_frames_that_only_share_a_name_raise_no_alarm(cell, fed, base):
    assert fed.tf(base, row(3.0)).static("wheel", row(), base).tick().trusted  # A vehicle.
    assert not disagreeing(Fed(cell).static(base, row(3.0), "another_world").tick())
    assert not disagreeing(Fed(replace(cell, foreign_frames={base})).static(base, row(3.0)).tick())


@pytest.mark.parametrize("shift_m", [0.0, 0.01])
def test_a_whole_robot_in_tf_agrees_but_for_a_tool_that_is_mounted_otherwise(tmp_path, shift_m):
    cell = load_cell(copy_example(tmp_path))
    fed, poses = Fed(cell), cell.kinematics.forward(cell.initial_positions + 0.003)
    for joint, pose in zip(cell.kinematics.joints, poses, strict=True):
        if joint.child.startswith(("robot1", "gripper1")):
            in_parent = invert(poses[cell.kinematics.link_row[joint.parent]]) @ pose if joint.parent else pose.copy()
            in_parent[2, 3] += shift_m * (joint.child == "gripper1__body")
            parent = local(joint.parent) if str(joint.parent).startswith(("robot1", "gripper1")) else "world"
            fed.tf(local(joint.child), tuple(xyz_xyzw_from_pose(in_parent)), parent)
    assert ("body" in disagreeing(fed.tick())) == bool(disagreeing(fed.tick())) == bool(shift_m)


@pytest.fixture(params=["planner", "heard"])
def echoing(request, cell):
    """We publish fixture joints: the cell has MoveIt, or our own joint states have come in."""
    if request.param == "planner":
        return Fed(replace(cell, planners=(Planner("arm", "moveit", "robot1"),)))
    return Fed(cell).joints(frame=OWN_FRAME_ID, jaw_left=0.003)


def test_an_object_does_not_rest_on_a_joint_value_that_we_made_up(echoing, jaw):
    fed = echoing.static("pallet_link", FAR, jaw).tf(jaw, row())
    assert codes(fed.tick().reasons) == [GUESSED]
    fed.run("clamp").tick()
    assert fed.feed.next_deadline_ns == fed.now_ns
    assert fed.tick().trusted
    fed.status(6, "unclamp").tick()
    assert codes(fed.tick().reasons) == [GUESSED]


def test_nor_does_a_picture_that_was_taken_meanwhile(echoing, jaw):
    fed = echoing.static("pallet_link", FAR).static("camera", row(), jaw)
    fed.tf(jaw, row()).tick()
    fed.at(0.1).tf(jaw, row()).run("clamp").tick()
    snapshot = (
        fed.at(0.2)
        .tf(jaw, row())
        .see(seen(row(1.0), label="bolt"), frame="camera", stamp_s=fed.now_ns / 1e9 - 0.15)
        .tick()
    )
    assert (codes(snapshot.reasons), snapshot.pose_of("bolt_1")) == (["SCENE_DETECTION_UNPLACED"], None)
    snapshot = fed.at(0.4).tf(jaw, row()).see(seen(row(1.0), label="bolt"), frame="camera").tick()
    assert (snapshot.trusted, xyz(snapshot, "bolt_1")) == (True, [1.0, 0.0, 0.0])


def test_without_moveit_such_a_frame_is_somebody_elses_measurement(cell, jaw):
    assert Fed(cell).static("pallet_link", FAR, jaw).tf(jaw, row()).tick().trusted
