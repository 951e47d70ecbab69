import numpy as np
import pytest
from support.fed_cell import FAR, WALL_S, Fed, codes, fed_cell, xyz
from support.messages import pose_stamped, row, seen
from support.shared_data import REPOSITORY

from cell_scene.messages.definitions import typestore


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    return fed_cell(tmp_path_factory.mktemp("cell"))


@pytest.fixture
def fed(cell):
    return Fed(cell).static("pallet_link", FAR)


@pytest.mark.parametrize(("instance", "label"), [("part", ""), ("tag_12", "bolt"), ("", "part"), ("17", "tag_12")])
def test_the_instance_id_decides_and_then_the_class(fed, instance, label):
    snapshot = fed.see(seen(row(1.0), instance, label, score=0.8)).tick()
    assert (snapshot.trusted, xyz(snapshot, "part"), snapshot.pose_of("bolt_1")) == (True, [1.0, 0.0, 0.0], None)
    assert snapshot.confidence[fed.feed.cell.entity_row["part"]] == 0.8


def test_the_best_hypothesis_wins_and_the_box_serves_where_it_has_no_pose(fed):
    assert (
        xyz(fed.see(seen(row(1.0), label="bolt", score=0.2, others=[("part", 0.7, row(2.0))])).tick(), "part")[0] == 2
    )
    assert xyz(fed.at(0.1).see(seen(row(), "part", box=row(3.0))).tick(), "part")[0] == 3
    assert xyz(fed.at(0.2).see(seen(None, "part", box=row(4.0))).tick(), "part")[0] == 4


def test_a_wrist_camera_is_taken_where_it_stood_at_the_stamp(fed):
    fed.static("camera", row(z=-0.1), parent="wrist")
    for now_s in (0.0, 0.1, 0.2, 0.3):
        fed.at(now_s).tf("wrist", row(now_s, z=1.0, yaw=np.pi / 2))
    snapshot = fed.see(seen(row(0.2, z=-0.9), "part"), frame="camera", stamp_s=WALL_S + 0.125).tick()
    assert xyz(snapshot, "part") == pytest.approx([0.125, 0.2, 0.0], abs=1e-6)


def test_a_detection_waits_briefly_for_its_transform(fed):
    snapshot = fed.tf("camera", row()).at(0.1).see(seen(row(), "part"), frame="camera").tick()
    assert (snapshot.trusted, snapshot.pose_of("part")) == (True, None)
    assert xyz(fed.at(0.2).tf("camera", row(0.04)).tick(), "part")[0] == pytest.approx(0.02)
    assert fed.at(0.3).see(seen(row(), "part"), frame="camera").tick().trusted
    assert codes(fed.at(0.6).tick().reasons) == ["SCENE_DETECTION_UNPLACED"]
    assert fed.tf("camera", row(0.04)).see(seen(row(), "part"), frame="camera").tick().trusted


def test_one_pose_in_an_unknown_frame_does_not_end_trust_for_good(fed):
    fed.send("tray_pose", pose_stamped(fed.now_ns, "typo", row()))
    assert "SCENE_DETECTION_UNPLACED" in codes(fed.at(0.3).tick().reasons)
    assert fed.at(0.8).send("tray_pose", pose_stamped(fed.now_ns, "world", row())).tick().trusted


def test_two_claims_are_reported_and_not_averaged(fed):
    fed.see(seen(row(1.0), "part")).tick()
    snapshot = fed.at(0.1).see(seen(row(2.0), "part"), seen(row(4.0), "tag_12")).tick()
    assert (codes(snapshot.reasons), xyz(snapshot, "part")[0]) == (["SCENE_DETECTION_CONFLICT"], 1.0)
    assert fed.at(0.7).see(seen(row(1.0), "part")).tick().trusted


@pytest.mark.parametrize(("second_x", "trusted"), [(1.003, True), (1.5, False)])
def test_two_cameras_may_see_one_part_but_not_in_two_places(fed, second_x, trusted):
    fed.static("left", row()).static("right", row())
    fed.see(seen(row(1.0), "part"), frame="left").see(seen(row(second_x), "part"), frame="right")
    assert fed.tick().trusted == trusted


def test_an_unknown_name_ends_trust_until_its_camera_shows_it_gone(fed):
    (reason,) = fed.see(seen(row(), label="prat"), seen(row(), "7", "person")).tick().reasons
    assert reason.code == "SCENE_DETECTION_UNKNOWN"
    assert "Did you mean 'part'" in reason.message
    assert not fed.at(0.1).see().tick().trusted
    assert not fed.at(60).see(frame="another_camera").tick().trusted
    assert fed.see().tick().trusted


def test_a_flood_of_unknown_names_stays_bounded(fed):
    for step in range(20):
        snapshot = fed.at(step / 100).see(*(seen(row(), label=f"{step}_{i}") for i in range(50))).tick()
    assert 0 < len(snapshot.reasons) < 100
    assert fed.at(1).see().tick().trusted


def test_identical_parts_fill_a_pool(fed):
    snapshot = fed.see(seen(row(1.0), "4", "bolt"), seen(row(2.0), "5", "bolt")).tick()
    assert (snapshot.trusted, xyz(snapshot, "bolt_1")[0], xyz(snapshot, "bolt_2")[0]) == (True, 1.0, 2.0)
    assert not fed.at(0.1).see(*(seen(row(x), label="bolt") for x in (1.0, 2.0, 3.0))).tick().trusted


def test_a_held_part_that_the_camera_still_reports_has_one_owner(fed):
    fed.joints(x=0.1, z=0.2).see(seen(row(0.1, z=0.18), "part"))
    fed.feed.attach("part", "robot1__tool", fed.now_ns)
    snapshot = fed.at(0.1).joints(x=0.3, z=0.2).see(seen(row(0.3, z=0.18), "tag_12")).tick()
    assert (list(snapshot.attachments), xyz(snapshot, "part")) == (["part"], [0.3, 0.0, 0.18])


def test_a_slow_detector_beside_a_fast_one_is_no_jump_in_time(fed):
    for now_s in np.arange(0, 2, 0.1).tolist():
        fed.at(now_s).see(seen(row(), "part")).see(seen(row(1.0), label="bolt"), stamp_s=WALL_S + now_s - 1.5)
        assert (fed.tick().epoch, fed.tick().trusted) == (0, True)


def test_our_field_lists_are_those_of_the_stand_in_package():
    from rosbags.typesys import get_types_from_msg

    for file in (files := list((REPOSITORY / "test/interfaces/vision_msgs/msg").glob("*.msg"))):
        name = f"vision_msgs/msg/{file.stem}"
        assert get_types_from_msg(file.read_text(), name)[name][1] == typestore().fielddefs[name][1]
    assert len(files) == 5
