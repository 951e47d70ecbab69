"""A detection's box, covariance and ID; a detection against TF; and things that the cell lacks."""

from itertools import product

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import messages
from support.fed_cell import BOX, FAR, MORE, Fed, codes, fed_cell, xyz
from support.gripper_cell import padding_m
from support.messages import row, seen

from cell_scene.geometry.poses import pose_from_xyz_rpy, pose_from_xyz_xyzw, transform_points
from cell_scene.geometry.shapes import Box, Cylinder, Sphere
from cell_scene.messages.detections import decode_detections
from cell_scene.sources.cameras.evidence import BodyExtent

SIZE = np.array([0.04, 0.04, 0.06])
STANDING = pose_from_xyz_rpy((0, 0, 0.03))
BLOCK = BodyExtent([Box(tuple(SIZE), body_from_shape=STANDING)])
CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))
CUBE = (0.1, 0.1, 0.1)
UNKNOWN, COVERED = "SCENE_DETECTION_UNKNOWN", "SCENE_DETECTION_COVERED"


def placed(body, found):
    (detection,) = decode_detections(messages.detections(1, "world", found))[1]
    return body.place(detection, pose_from_xyz_xyzw(detection.row))


def random_row(rng, near=(0, 0, 0), spread_m=1.0):
    return (*(near + rng.uniform(-spread_m, spread_m, 3)), *Rotation.random(random_state=rng).as_quat())


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    numbered = f"  - {{entity_id: wedge, aliases: ['3'], present: false, {BOX}}}\n"
    more = numbered + MORE.replace("[person]", "[person, '4']") + "unknown_obstacles: 2\n"
    return fed_cell(tmp_path_factory.mktemp("cell"), more=more)


@pytest.fixture
def fed(cell):
    return Fed(cell).static("pallet_link", FAR)


def test_an_axis_aligned_box_of_the_right_part_costs_nothing():
    rng = np.random.default_rng(0)
    for _ in range(20):
        pose = random_row(rng)
        corners = transform_points(pose_from_xyz_xyzw(pose) @ STANDING, CORNERS * SIZE)
        found = seen(pose, box=row(*corners.mean(axis=0)), size=np.ptp(corners, axis=0))
        assert placed(BLOCK, found)[1] == pytest.approx(0, abs=1e-9)


def test_a_box_along_the_bodys_axes_is_covered_to_its_corners_and_no_further():
    rng = np.random.default_rng(1)
    for _ in range(50):
        pose, size, offset = random_row(rng), SIZE * rng.uniform(0.5, 3, 3), rng.uniform(-0.02, 0.02, 3)
        centre = transform_points(pose_from_xyz_xyzw(pose) @ STANDING, offset[None])[0]
        outside_m = np.linalg.norm(np.maximum(np.abs(offset + CORNERS * size) - SIZE / 2, 0), axis=1).max()
        assert placed(BLOCK, seen(pose, box=(*centre, *pose[3:]), size=size))[1] == pytest.approx(outside_m)


@pytest.mark.parametrize("shape", [Cylinder(0.025, 0.05), Sphere(0.025)])
def test_a_round_body_is_no_wider_for_being_turned(shape):
    found = seen(row(1.0, yaw=np.pi / 4), box=row(1.0), size=(0.07, 0.05, 0.05))
    assert placed(BodyExtent([shape]), found)[1] == pytest.approx(0.01, abs=1e-4)


def test_a_size_without_a_centre_is_taken_about_the_bodys_own():
    assert placed(BLOCK, seen(row(1.0), size=(0.04, 0.04, 0.08)))[1] == pytest.approx(0.01)


@pytest.mark.parametrize(("height_m", "error_m"), [(0.06, 0), (0, 0), (0.02, 0.02), (0.1, 0.02)])
def test_a_box_alone_gives_the_middle_of_the_body_and_not_its_origin(height_m, error_m):
    pose, error = placed(BLOCK, seen(row(), box=row(1.0, z=0.06), size=(0.04, 0.04, height_m)))
    assert (*pose[:3, 3], error) == pytest.approx((1.0, 0, 0.03, error_m))


def test_a_box_alone_does_not_say_which_way_round_a_bracket_lies():
    upright = Box((0.01, 0.02, 0.06), body_from_shape=pose_from_xyz_rpy((-0.045, 0, 0.025)))
    bracket = BodyExtent([Box((0.1, 0.02, 0.01)), upright])
    assert placed(bracket, seen(row(), box=row(1.0), size=(0.1, 0.02, 0.06)))[1] == pytest.approx(0.05, abs=0.002)


def test_three_sigma_count_in_the_worst_direction_and_at_the_farthest_corner():
    covariance = np.zeros((6, 6))
    covariance[:2, :2] = 0.003**2 / 2  # All of it along one diagonal.
    assert placed(BLOCK, seen(row(1.0), covariance=covariance))[1] == pytest.approx(0.009)
    radius_m = np.linalg.norm([0.02, 0.02, 0.06])
    for variance, turned_m in ((0.01**2, 0.03 * radius_m), (1e6, 2 * radius_m)):
        covariance[5, 5] = variance
        assert placed(BLOCK, seen(row(1.0), covariance=covariance))[1] == pytest.approx(0.009 + turned_m, rel=1e-4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e300])
@pytest.mark.parametrize("field", ["size", "covariance", "box"])
def test_a_number_that_is_no_measurement_spoils_the_sighting(fed, field, bad):
    fields = {"size": (bad, 0.1, 0.1), "covariance": np.diag([bad] * 6), "box": row(bad)}
    snapshot = fed.see(seen(row(1.0), "part", **({"size": CUBE, "box": row(1.0)} | {field: fields[field]}))).tick()
    assert codes(snapshot.reasons) == ["SCENE_POSE_INVALID"]


@pytest.mark.parametrize(("label", "name"), [("part", "part"), ("bolt", "bolt_1")])
def test_what_the_message_says_of_size_and_error_reaches_the_padding(fed, label, name):
    found = seen(row(1.0), label=label, box=row(1.0), size=(0.3, 0.02, 0.02), covariance=np.diag([1e-4] * 3 + [0] * 3))
    snapshot = fed.see(found).tick()
    assert snapshot.trusted
    assert padding_m(snapshot, name) >= 0.14 + 0.03


@pytest.mark.parametrize("serial", ["3", "4", "person", "bolt"])
def test_a_tracking_id_is_no_class(fed, serial):
    snapshot = fed.see(seen(row(1.0), serial, "toolbox")).tick()
    assert (codes(snapshot.reasons), snapshot.pose_of("wedge"), snapshot.pose_of("bolt_1")) == ([UNKNOWN], None, None)


def test_a_serial_number_does_not_outweigh_the_class(fed):
    snapshot = fed.see(seen(row(1.0), "3", "part"), seen(row(2.0), "9", "3")).tick()
    assert (xyz(snapshot, "part")[0], xyz(snapshot, "wedge")[0]) == (1, 2)


@pytest.mark.parametrize(
    ("pose", "agrees"), [(row(0.001, 2.0), True), (row(0, 2.0, yaw=np.pi / 2), True), (row(0.2, 2.0), False)]
)
def test_a_detection_is_compared_with_tf_and_moves_nothing(fed, pose, agrees):
    fed.tick()
    snapshot = fed.at(0.1).see(seen(pose, "pallet")).tick()
    assert codes(snapshot.reasons) == ["SCENE_DETECTION_CONFLICT"] * (not agrees)
    assert xyz(snapshot, "pallet") == [0.0, 2.0, 0.0]
    assert fed.at(0.7).see().tick().trusted


@pytest.mark.parametrize(("ahead_m", "agrees"), [(0.0, True), (0.5, False)])
def test_a_late_picture_of_a_moving_object_is_compared_fairly(fed, ahead_m, agrees):
    for now_s in np.arange(30) / 10:
        fed.at(now_s).send("tray_pose", messages.pose_stamped(fed.now_ns, "world", row(0.1 * now_s)))
        found = [seen(row(0.1 * (now_s - 0.3) + ahead_m), "tray")] * bool(now_s > 1)
        snapshot = fed.see(*found, stamp_s=fed.now_ns / 1e9 - 0.3).tick()
    assert snapshot.trusted == agrees


def toolbox(x=1.0, **more):
    return seen(row(), label="toolbox", **({"box": row(x), "size": CUBE} | more))


def test_an_unknown_thing_is_covered_where_it_is_until_its_camera_shows_it_gone(fed):
    fed.static("camera", row(z=1.0)).static("other", row(z=2.0))
    for step in range(20):
        found = [toolbox()] * (step in (0, 1, 5, 9))
        snapshot = fed.at(step / 10).see(*found, frame="camera").see(frame="other").tick()
        assert (snapshot.trusted, snapshot.pose_of("unknown_obstacle_2")) == (True, None)
        if step < 14:
            assert (codes(snapshot.notices), xyz(snapshot, "unknown_obstacle_1")) == ([COVERED], [1.0, 0.0, 1.0])
            assert padding_m(snapshot, "unknown_obstacle_1") >= np.linalg.norm(CUBE) / 2
        else:
            assert (snapshot.notices, snapshot.pose_of("unknown_obstacle_1")) == ((), None)


@pytest.mark.parametrize(
    "found",
    [[toolbox(size=(0.1, 0.1, 0))], [toolbox(box=row())], [toolbox(1.0), toolbox(1.01), toolbox(1.02)]],
    ids=["no size", "no place", "no spare ID"],
)
def test_what_cannot_be_covered_ends_trust_and_names_the_key(fed, found):
    (reason,) = fed.see(*found).tick().reasons
    assert (reason.code, "unknown_obstacles" in reason.message) == (UNKNOWN, True)
    assert fed.at(0.5).see().tick().trusted


def test_a_ghost_that_cannot_be_placed_does_not_stop_the_cell_for_good(fed):
    fed.see(toolbox(), frame="lost")
    assert codes(fed.at(0.3).tick().reasons) == ["SCENE_DETECTION_UNPLACED"]
    assert fed.at(0.8).see(frame="lost").tick().trusted


def test_a_cover_outlasts_a_jump_in_time_and_yields_to_an_operator(fed):
    fed.at(100).see(toolbox()).tick()
    assert xyz(fed.at(1).see().tick(), "unknown_obstacle_1") == [1.0, 0.0, 0.0]
    fed.feed.set_presence("unknown_obstacle_1", False, fed.now_ns)
    assert fed.at(1.1).see().tick().pose_of("unknown_obstacle_1") is None


def test_a_pool_is_exhausted_no_more_when_its_camera_shows_none(fed):
    assert "SCENE_POOL_EXHAUSTED" in codes(fed.see(*(seen(row(x), label="bolt") for x in (1, 2, 3))).tick().reasons)
    assert "SCENE_POOL_EXHAUSTED" not in codes(fed.at(0.1).see().tick().reasons)


def test_a_fast_detector_says_nothing_of_a_slow_ones_class(fed):
    fed.see().see(*(seen(row(x), label="bolt") for x in (1, 2, 3)), stamp_s=fed.now_ns / 1e9 - 0.3).tick()
    assert "SCENE_POOL_EXHAUSTED" in codes(fed.at(0.1).see().tick().reasons)
