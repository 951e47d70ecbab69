"""Late, lagging and unplaceable inputs: the snapshot covers the cell or is untrusted."""

from dataclasses import replace

import numpy as np
import pytest
from support import messages
from support.fed_cell import FAR, WALL_S, Fed, codes, fed_cell, xyz
from support.gripper_cell import padding_m
from support.live_cell import CLOSED, STROKE
from support.messages import ns, row, seen

from cell_scene.messages.snapshot import SnapshotCodec

SPEED = 0.02
TIMES_S = (np.arange(40) / 10).tolist()


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    cell = fed_cell(tmp_path_factory.mktemp("cell"))
    return replace(cell, objects={name: replace(spec, max_speed_m_s=SPEED) for name, spec in cell.objects.items()})


@pytest.fixture
def settled(cell):
    return Fed(cell).static("pallet_link", FAR)


@pytest.mark.parametrize("delay_s", [0.2, 2.0])
@pytest.mark.parametrize("name", ["pallet", "part", "bolt_1", "tray"])
def test_a_source_that_is_always_late_is_covered_until_it_is_stale(cell, name, delay_s):
    fed = Fed(cell)
    for now_s in TIMES_S:
        stamp_s, pose = WALL_S + now_s - delay_s, row(SPEED * (now_s - delay_s))
        fed.at(now_s).tf(pose=pose, stamp_s=stamp_s)
        fed.see(seen(pose, "part"), seen(pose, label="bolt"), stamp_s=stamp_s)
        snapshot = fed.send("tray_pose", messages.pose_stamped(ns(stamp_s), "world", pose)).tick()
    assert snapshot.trusted
    behind_m = SPEED * (now_s + 0.5) - xyz(snapshot, name)[0]
    assert behind_m <= padding_m(snapshot, name) < 1.25 * behind_m + 0.003
    assert ("SCENE_SOURCE_LATE" in codes(snapshot.notices)) == (delay_s > 0.5)


def test_late_joint_states_stray_for_their_delay(settled):
    for now_s in TIMES_S:
        snapshot = settled.at(now_s).joints(WALL_S + now_s - 2, x=SPEED * now_s, z=0.1).tick()
    assert snapshot.joint_stray[snapshot.cell.kinematics.column["robot1__x"]] >= SPEED * 2.5


def test_a_delay_in_a_slow_simulation_counts_at_the_simulations_rate(cell):
    fed = Fed(cell)
    for now_s in TIMES_S:
        fed.at(now_s).send("/clock", messages.clock(ns(100 + now_s / 4)))
        snapshot = fed.tf(pose=row(SPEED * now_s), stamp_s=100 + now_s / 4 - 0.4).tick()
    assert padding_m(snapshot, "pallet") >= SPEED * (0.5 + 4 * 0.4)


@pytest.mark.parametrize("offset_s", [-3600, 3, 12 - WALL_S])
def test_another_clock_adds_no_padding(cell, offset_s):
    fed = Fed(replace(cell, own_clocks={"/tf"}))
    for now_s in TIMES_S:
        snapshot = fed.at(now_s).tf(pose=row(SPEED * now_s), stamp_s=WALL_S + now_s + offset_s).tick()
    assert snapshot.trusted
    assert padding_m(snapshot, "pallet") < 1.25 * SPEED * 0.5 + 0.003


def test_a_late_body_that_cannot_move_costs_only_its_error(cell):
    fixed = replace(cell.objects["pallet"], max_speed_m_s=0.0)
    fed = Fed(replace(cell, objects={**cell.objects, "pallet": fixed}))
    for now_s in TIMES_S:
        snapshot = fed.at(now_s).tf(stamp_s=WALL_S + now_s - 2).tick()
    assert snapshot.trusted
    assert padding_m(snapshot, "pallet") < 0.003


@pytest.mark.parametrize("clock_s", [None, 5])
@pytest.mark.parametrize("rate", [0.5, 1.0])
def test_live_a_lone_source_on_its_own_clock_cannot_fall_behind(cell, rate, clock_s):
    fed = Fed(cell)
    for now_s in TIMES_S:
        if clock_s:
            fed.at(now_s).send("/clock", messages.clock(ns(clock_s + now_s)))
        snapshot = fed.at(now_s).tf(stamp_s=5000 + rate * now_s).tick()
    assert codes(snapshot.reasons) == ["SCENE_LAG_GROWING"] * (rate < 1)


def test_a_moving_camera_is_no_sighting_of_the_frame_that_it_has_lost(cell):
    fed = Fed(cell)
    fed.tf("camera", row()).tf(parent="camera").tick()
    fed.feed.set_presence("pallet", False, fed.now_ns)
    for now_s in TIMES_S[1:]:
        snapshot = fed.at(now_s).tf("camera", row(now_s)).tick()
        assert (snapshot.trusted, snapshot.pose_of("pallet")) == (True, None)


@pytest.mark.parametrize("sign", ["unplaced", "malformed pose", "detection", "unconnected", "no common time"])
def test_an_absent_object_that_shows_without_a_pose_ends_trust(cell, sign):
    fed = Fed(cell)
    fed.feed.set_presence("pallet", False, fed.now_ns)
    assert fed.tick().trusted
    {
        "unplaced": lambda: fed.see(seen(row(), "part"), frame="camera"),
        "malformed pose": lambda: fed.send("tray_pose", b"\0\1\0\0"),
        "detection": lambda: fed.see(seen(row(), "pallet")),
        "unconnected": lambda: fed.tf(parent="camera"),
        "no common time": lambda: fed.tf("camera", stamp_s=5).tf(parent="camera"),
    }[sign]()
    fed.at(0.4).tick()
    if sign == "unplaced":  # The camera's next picture can be placed, but lacks the part.
        fed.static("camera", row()).see(seen(row(), label="bolt"), frame="camera")
    assert codes(fed.tick().reasons) == ["SCENE_NEVER_SEEN"]


def test_a_picture_is_not_lost_from_a_full_queue(settled):
    settled.see(seen(row(1.0), "part"))
    for step in range(1, 300):
        settled.at(step / 1e4).see(seen(row(), label="bolt"))
    assert xyz(settled.tick(), "part") == [1.0, 0.0, 0.0]


def test_one_camera_does_not_hide_that_another_sees_too_many_parts(settled):
    bolts = [seen(row(x), label="bolt") for x in range(3)]
    settled.static("other", row()).see(*bolts).tick()
    assert codes(settled.at(0.1).see(bolts[0], frame="other").tick().reasons) == ["SCENE_POOL_EXHAUSTED"]
    assert settled.at(0.2).see(*bolts[:2]).tick().trusted


def test_a_malformed_first_report_ends_a_confirmation(settled):
    settled.feed.confirm_state("nest1", "clamp", settled.now_ns)
    assert settled.tick().range_of("nest1", "jaw_left") == CLOSED
    assert settled.send("packml", b"\0\1\0\0").tick().range_of("nest1", "jaw_left") == STROKE


def test_objects_that_a_reload_adds_start_as_the_file_says(cell, tmp_path):
    earlier = fed_cell(tmp_path, more="")
    raw = SnapshotCodec(earlier).encode(Fed(earlier).static("pallet_link", FAR).tick())
    fed = Fed(cell)
    fed.feed.recover(raw, fed.now_ns, earlier)
    snapshot = fed.static("pallet_link", FAR).tick()
    assert (snapshot.trusted, snapshot.pose_of("bolt_1"), xyz(snapshot, "blank")) == (True, None, [0.0, 0.9, 0.0])
