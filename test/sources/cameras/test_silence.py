"""Cameras that die, freeze or never start, and sources that cannot say that they see nothing."""

from dataclasses import replace

import numpy as np
import pytest
from support import messages
from support.bags import write_bag
from support.fed_cell import BOX, FAR, MORE, WALL_S, Fed, fed_cell
from support.messages import ns, row, seen

from cell_scene.replay import replay

SILENT = "SCENE_SOURCE_SILENT"
CAMERA = "detections (frame 'world')"


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    return fed_cell(tmp_path_factory.mktemp("cell"), triggered=["/tf", "tray_pose"])


@pytest.fixture
def fed(cell):
    return Fed(cell).static("pallet_link", FAR)


def tenths(start_s, end_s):
    return [step / 10 for step in range(round(start_s * 10), round(end_s * 10))]


def silent(snapshot):
    return [reason.subject for reason in snapshot.reasons if reason.code == SILENT]


def test_a_camera_that_never_starts_proves_nothing(fed):
    (reason,) = fed.tick().reasons
    assert (reason.code, reason.subject) == (SILENT, "detections")
    assert "triggered_cameras" in reason.message
    assert fed.at(60).see().tick().trusted


def test_a_camera_that_dies_over_an_empty_pool_ends_trust_on_a_timer(fed):
    assert fed.see().tick().trusted
    assert fed.feed.next_deadline_ns == fed.now_ns + ns(1) + 1
    assert fed.at(1.0).tick().trusted
    assert silent(fed.at(1.001).tick()) == [CAMERA]
    assert fed.feed.ages_s(fed.now_ns)[CAMERA] == pytest.approx(1.001)
    assert fed.at(5).see().tick().trusted


@pytest.mark.parametrize("stamp_s", [WALL_S, 0])
def test_a_frozen_camera_is_as_good_as_dead(fed, stamp_s):
    fed.see()
    for now_s in tenths(0, 3):
        assert fed.at(now_s).see(stamp_s=stamp_s).tick().trusted == (now_s <= 1)


def test_a_camera_whose_clock_is_stepped_back_recovers_by_itself(fed):
    for now_s in tenths(0, 4):
        snapshot = fed.at(now_s).see(stamp_s=50 + now_s - 30 * (now_s >= 1)).tick()
    assert (snapshot.trusted, snapshot.epoch) == (True, 1)


def test_one_of_two_cameras_on_a_topic_dies(fed):
    for now_s in tenths(0, 3):
        fed.at(now_s).see()
        if now_s <= 1:
            fed.see(frame="second")
        assert silent(fed.tick()) == ["detections (frame 'second')"] * (now_s > 2)


def test_one_of_two_topics_never_starts(cell):
    two = replace(cell, topics=replace(cell.topics, detections=("detections", "side")))
    assert silent(Fed(two).see().tick()) == ["side"]


def test_a_stray_frame_and_an_empty_header_are_no_further_cameras(fed):
    fed.static("camera", row(z=1.0)).see(frame="typo")
    for now_s in tenths(0, 6):
        found = [seen(row(1.0), "person")] * (2 < now_s < 4)
        assert fed.at(now_s + 0.05).see(*found, frame="" if now_s < 1 or now_s > 4 else "camera").tick().trusted


def test_a_triggered_camera_or_a_cell_without_one_may_be_silent(cell):
    for other in (
        replace(cell, triggered_cameras=cell.triggered_cameras | {"detections"}),
        replace(cell, topics=replace(cell.topics, detections=())),
    ):
        assert Fed(other).static("pallet_link", FAR).at(3600).tick().trusted


def test_a_slow_camera_has_the_age_of_its_objects(cell):
    slow = replace(cell, objects={name: replace(spec, max_age_s=4.0) for name, spec in cell.objects.items()})
    fed = Fed(slow).static("pallet_link", FAR).see()
    assert fed.at(4).tick().trusted
    assert silent(fed.at(4.1).tick()) == [CAMERA]


def test_a_held_part_does_not_rest_on_the_camera_until_it_is_put_down(tmp_path):
    fed = Fed(fed_cell(tmp_path, triggered=[], more="")).joints(x=0.1, z=0.2).see(seen(row(0.1, z=0.18), "part"))
    fed.feed.attach("part", "robot1__tool", fed.now_ns)
    fed.tick()
    assert not silent(fed.at(10).joints(x=0.1, z=0.2).tick())
    fed.feed.detach("part", fed.now_ns)
    assert not silent(fed.tick())
    assert silent(fed.at(11.1).tick()) == [CAMERA]


def test_a_part_with_a_region_needs_no_camera_while_it_is_present(tmp_path):
    region = "region: [{shape: sphere, radius: 90, units: mm, pose: {xyz: [0, -3000, 0]}}]"
    cell = fed_cell(tmp_path, triggered=[], more=f"  - {{entity_id: crate, {BOX}, {region}}}\n")
    cell = replace(cell, objects=dict(cell.objects, part=replace(cell.objects["part"], pose=np.eye(4))))
    fed = Fed(cell).static("pallet_link", FAR)
    assert fed.at(60).tick().trusted
    fed.feed.set_presence("crate", False, fed.now_ns)
    assert silent(fed.at(62).tick()) == ["detections"]


@pytest.mark.parametrize(
    ("stamp_at", "code"),
    [(lambda s: s - 5, SILENT), (lambda s: s - 12, "SCENE_CLOCK_UNKNOWN"), (lambda s: s / 2, "SCENE_LAG_GROWING")],
)
def test_old_pictures_of_nothing_prove_nothing(fed, stamp_at, code):
    for now_s in tenths(0, 3):
        snapshot = fed.at(now_s).see(stamp_s=WALL_S + stamp_at(now_s)).tick()
    assert (code, CAMERA) in [(reason.code, reason.subject) for reason in snapshot.reasons]


def test_ordinary_loss_and_jitter_never_end_trust(fed):
    rng = np.random.default_rng(1)
    taken_s = np.flatnonzero(rng.random(6000) >= 0.2) / 10
    arrivals_s = np.maximum.accumulate(taken_s + rng.uniform(0.1, 0.3, len(taken_s)))
    assert np.diff(arrivals_s).max() > 0.5
    fed.at(arrivals_s[0]).see(stamp_s=WALL_S + taken_s[0])
    for stamp_s, now_s in zip(taken_s[1:].tolist(), arrivals_s[1:].tolist(), strict=True):
        assert fed.at(now_s).tick().trusted
        fed.see(stamp_s=WALL_S + stamp_s)


def test_an_absent_object_on_a_pose_topic_needs_the_files_word(tmp_path):
    fed = Fed(fed_cell(tmp_path, triggered=["detections"])).static("pallet_link", FAR)
    assert silent(fed.tick()) == ["tray"]
    assert fed.send("tray_pose", messages.pose_stamped(fed.now_ns, "world", row(1.0))).tick().trusted


def test_an_absent_object_on_tf_is_as_old_as_the_word_that_it_is_absent(tmp_path):
    fed = Fed(fed_cell(tmp_path, triggered=["detections", "tray_pose"])).tf()
    for now_s in (0.1, 0.9, 1.7):
        fed.at(now_s).feed.set_presence("carrier_7", False, fed.now_ns)
        assert fed.tick().trusted
    assert silent(fed.at(2.8).tf("robot_link").tick()) == ["pallet"]
    assert fed.tf().tick().trusted


def test_an_absent_object_on_a_static_frame_has_no_source_that_could_die(tmp_path):
    fed = Fed(fed_cell(tmp_path, triggered=["detections", "tray_pose"])).static("pallet_link", FAR)
    fed.feed.set_presence("pallet", False, fed.now_ns)
    assert fed.at(60).tick().trusted


def test_a_replay_says_when_the_camera_was_dead(tmp_path):
    cell = fed_cell(tmp_path, triggered=["/tf", "tray_pose"], more=MORE)
    recorded = [(ns(WALL_S), "/tf_static", messages.TF, messages.tf((0, "world", "pallet_link", FAR)))]
    for now_s in tenths(0, 8):
        now_ns = ns(WALL_S) + ns(now_s)
        recorded.append((now_ns, "/joint_states", messages.JOINTS, messages.joints(now_ns, {"x": 0.1, "z": 0.3})))
        if not 2 < now_s < 5.5:
            recorded.append((now_ns, "/detections", messages.DETECTIONS, messages.detections(now_ns, "world")))
    result = replay(cell, write_bag(tmp_path / "bag", recorded))
    (episode,) = result.untrusted.listed
    assert [result.seconds(episode.start_ns), result.seconds(episode.end_ns)] == pytest.approx([3.0, 5.5])
