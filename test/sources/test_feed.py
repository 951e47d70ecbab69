"""Bytes to snapshots: poses, ages, clocks and faults."""

import random
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from support import messages
from support.fed_cell import FAR, WALL_S, Fed, codes, fed_cell, objects_cell, xyz
from support.live_cell import CLOSED, STROKE
from support.messages import ENCODINGS, ns, row, seen

from cell_scene.actuation.packml import State
from cell_scene.cell.load import load_cell
from cell_scene.geometry.poses import pose_from_xyz_xyzw
from cell_scene.sources.joint_states import OWN_FRAME_ID
from cell_scene.sources.stamps import Timebase
from cell_scene.sources.tf_buffer import BufferPoses
from cell_scene.sources.tf_tree.tree import TfTree


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    return fed_cell(tmp_path_factory.mktemp("cell"))


@pytest.fixture
def fed(cell):
    return Fed(cell)


@pytest.fixture
def settled(fed):
    return fed.static("pallet_link", FAR)


def steps(start_s, end_s, step_s=0.1):
    return np.arange(start_s, end_s - step_s / 2, step_s).round(6).tolist()


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_encoding_gives_the_same_scene(cell, encoding):
    fed = Fed(cell, ros1=encoding == "ros1")
    fed.send("/clock", messages.clock(fed.now_ns, encoding))
    fed.send("/tf_static", messages.tf((0, "world", "belt", row(1.0, yaw=np.pi / 2)), encoding=encoding))
    fed.send("/tf", messages.tf((fed.now_ns, "/belt", "pallet_link", row(0.5)), encoding=encoding))
    fed.send("joint_states", messages.joints(fed.now_ns, {"other": 9.0, "z": 0.3, "x": 0.1}, encoding=encoding))
    fed.send("tray_pose", messages.pose_stamped(fed.now_ns, "belt", row(z=0.2), encoding))
    if encoding != "ros1":
        fed.send("detections", messages.detections(fed.now_ns, "belt", seen(row(0.1), "part"), encoding=encoding))
        fed.send("packml", messages.status(0, "nest1", State.COMPLETE, "clamp", encoding=encoding))
        assert xyz(fed.tick(), "part") == [1.0, 0.1, 0.0]
        assert fed.tick().modules["nest1"].state == State.COMPLETE
    snapshot = fed.tick()
    assert (snapshot.reasons, snapshot.notices) == ((), ())
    assert (xyz(snapshot, "pallet"), xyz(snapshot, "tray")) == ([1.0, 0.5, 0.0], [1.0, 0.0, 0.2])
    assert (snapshot.range_of("robot1", "x"), snapshot.range_of("robot1", "z")) == ((0.1, 0.1), (0.3, 0.3))


def test_many_frames_at_once_agree_with_single_lookups(tmp_path):
    """The world frame is a leaf here, so some edges are run backwards; two publishers have different stamps."""
    rng, frames = np.random.default_rng(3), [f"f{i}" for i in range(14)]
    parents = {frame: "root" if i < 2 else frames[rng.integers(i)] for i, frame in enumerate(frames)}
    fed = Fed(load_cell(objects_cell(tmp_path, frames[:-1], world=frames[-1])))
    tree = TfTree(Timebase(None))

    def publish(topic, children, stamp_s):
        raw = messages.tf(*((ns(stamp_s), parents[c], c, row(*rng.normal(size=4))) for c in children))
        fed.send(topic, raw)
        (tree.add_moving if topic == "/tf" else tree.add_static)(raw, fed.now_ns)

    publish("/tf_static", frames[::3], 0)
    for now_s in steps(1, 2):
        fed.at(now_s)
        publish("/tf", frames[1::3], now_s)
        publish("/tf", frames[2::3], now_s - 0.03)
        snapshot = fed.tick()
        for frame in frames[:-1] if now_s > 1 else ():
            np.testing.assert_allclose(snapshot.pose_of(frame), tree.lookup(frames[-1], frame), atol=1e-9)


def test_a_transform_that_stops_turns_stale_on_a_timer_and_the_obstacle_stays(fed):
    assert fed.at(2.0).tf().tick().trusted
    assert fed.feed.next_deadline_ns == fed.now_ns + ns(0.5) + 1
    snapshot = fed.at(5.0).tick()
    assert codes(snapshot.reasons) == ["SCENE_STALE"]
    assert xyz(snapshot, "pallet") == [0.0, 2.0, 0.0]


def test_static_chains_never_age_and_a_mixed_chain_is_as_old_as_its_oldest_edge(cell):
    assert Fed(cell).static("belt", row()).static("pallet_link", FAR, "belt").at(1e4).tick().trusted
    fed = Fed(cell).static("pallet_link", FAR, "lift").tf("belt")
    for now_s in steps(0, 1):
        assert fed.at(now_s).tf("lift", parent="belt").tick().trusted == (now_s <= 0.5)


def test_a_static_chain_that_breaks_ends_trust(settled):
    assert settled.tick().trusted
    assert not settled.static("pallet_link", FAR, parent="elsewhere").tick().trusted


def test_a_new_frame_elsewhere_is_no_sighting(settled):
    settled.tick()
    settled.feed.set_presence("pallet", False, settled.now_ns)
    assert settled.tf("unrelated").tick().pose_of("pallet") is None


def test_a_repeated_stamp_is_not_fresh(fed):
    for now_s in steps(0, 1.5):
        snapshot = fed.at(now_s).tf(stamp_s=7).joints(stamp_s=7, x=0.1, z=0.1).tick()
        assert snapshot.trusted == (not snapshot.stale_robots) == (now_s <= 0.5)
    assert codes(snapshot.notices) == ["SCENE_STAMP_FROZEN"] * 2


@pytest.mark.parametrize("bad", [(0, 0, 0, 0, 0, 0, 0), (np.inf, *FAR[1:]), (np.nan, *FAR[1:]), (0, 0, 0, 0, 0, 2, 2)])
def test_a_bad_pose_keeps_the_last_good_volume_and_ends_trust(fed, bad):
    fed.tf().tick()
    snapshot = fed.at(0.1).tf(pose=bad).tick()
    assert (codes(snapshot.reasons), xyz(snapshot, "pallet")) == (["SCENE_POSE_INVALID"], [0.0, 2.0, 0.0])
    assert fed.at(0.2).tf().tick().trusted


def test_one_fresh_driver_does_not_make_another_current(settled):
    settled.joints(jaw_left=0.001, jaw_right=-0.001)
    for now_s in steps(0, 1):
        snapshot = settled.at(now_s).joints(x=0.1, z=0.2).tick()
        assert snapshot.range_of("nest1", "jaw_left") == ((0.001, 0.001) if now_s <= 0.5 else STROKE)
        assert not snapshot.stale_robots


def test_our_own_joint_states_narrow_nothing(settled):
    assert settled.joints(frame=OWN_FRAME_ID, jaw_left=0.001).tick().range_of("nest1", "jaw_left") == STROKE


def test_drivers_may_be_skewed_but_each_keeps_its_order(settled):
    settled.joints(10.0, x=0.1).at(0.01).joints(4.0, z=0.2).at(0.02).joints(10.01, x=0.2).joints(9.98, x=0.7)
    snapshot = settled.tick()
    assert (snapshot.epoch, snapshot.range_of("robot1", "x"), snapshot.range_of("robot1", "z")) == (
        0,
        (0.2, 0.2),
        (0.2, 0.2),
    )


@pytest.mark.parametrize("offset_s", [-WALL_S + 12, -3600, 3])
def test_a_clock_offset_is_accepted_and_a_future_stamp_does_not_stay_fresh(cell, offset_s):
    fed = Fed(replace(cell, own_clocks={"/tf"}) if offset_s == -3600 else cell)
    for now_s in steps(0, 2):
        assert fed.at(now_s).tf(stamp_s=WALL_S + now_s + offset_s).tick().trusted
    assert not fed.at(2.5).tick().trusted


@pytest.mark.parametrize("recorded", [False, True])
@pytest.mark.parametrize("behind_s", [12, 3600])
@pytest.mark.parametrize("topic", ["/tf", "tray_pose", "detections", "joint_states", "packml"])
def test_stamps_that_may_be_a_long_delay_need_the_files_word(cell, topic, behind_s, recorded):
    for own_clocks in ({"another"}, {topic}):
        fed = Fed(replace(cell, own_clocks=own_clocks), recorded=recorded)
        for now_s in steps(0, 1):
            fed.at(now_s)
            for each, raw in one_of_each(fed.now_ns).items():
                if each != "/clock":
                    fed.send(each, one_of_each(fed.now_ns - ns(behind_s))[each] if each == topic else raw)
            doubts = [reason.message for reason in fed.tick().reasons if reason.code == "SCENE_CLOCK_UNKNOWN"]
            assert bool(doubts) == (topic not in own_clocks)
            assert all(f"list {topic} under own_clocks" in each for each in doubts)


def test_in_a_bag_of_a_simulation_a_long_delay_shows_against_the_other_sources(cell):
    fed = Fed(cell, recorded=True)
    for now_s in steps(0, 1):
        snapshot = fed.at(now_s).tf(stamp_s=38 + now_s / 2).joints(50 + now_s / 2, x=0.1, z=0.1).tick()
    assert [(reason.code, reason.subject) for reason in snapshot.reasons] == [
        ("SCENE_CLOCK_UNKNOWN", "TF frame 'pallet_link'")
    ]


@pytest.mark.parametrize("joints_from_s", [WALL_S, 200])
@pytest.mark.parametrize("rate", [0.7, 1.0])
def test_in_a_bag_of_a_real_cell_a_source_on_its_own_clock_cannot_fall_behind(cell, rate, joints_from_s):
    fed = Fed(cell, recorded=True)
    for now_s in steps(0, 4):
        snapshot = fed.at(now_s).tf(stamp_s=500_000 + rate * now_s).joints(joints_from_s + now_s, x=0.1, z=0.1).tick()
    assert codes(snapshot.reasons) == ["SCENE_LAG_GROWING"] * (rate < 1)


def test_one_wild_stamp_is_dropped_and_named(fed):
    fed.tf().tick()
    snapshot = fed.at(0.1).tf(pose=row(9.0), stamp_s=WALL_S + 3).tick()
    assert xyz(snapshot, "pallet") == [0.0, 2.0, 0.0]
    assert all(word in snapshot.notices[0].message for word in ("pallet_link", f"{WALL_S}.000", f"{WALL_S + 3}.000"))
    snapshot = fed.at(0.2).tf(pose=row(1.0)).tick()
    assert (snapshot.epoch, xyz(snapshot, "pallet")) == (0, [1.0, 0.0, 0.0])


@pytest.mark.parametrize("step_s", [-3000, -0.7, 0.7, 3000])
def test_a_source_whose_clock_is_stepped_recovers_by_itself(cell, step_s):
    fed = Fed(replace(cell, own_clocks={"/tf"}))
    for now_s in steps(0, 4, 0.05):
        snapshot = fed.at(now_s).tf(pose=row(now_s / 10), stamp_s=WALL_S + now_s + step_s * (now_s >= 2)).tick()
    assert snapshot.trusted
    assert (snapshot.epoch, xyz(snapshot, "pallet")[0]) == (step_s < 0, 0.395)


@pytest.mark.parametrize("with_clock", [False, True])
def test_a_looping_bag_begins_one_epoch_and_keeps_static_transforms(fed, with_clock):
    fed.static("pallet_link", FAR, "belt")
    for now_s in steps(0, 20):
        stamp_s = 0.1 + now_s % 15
        fed.at(now_s)
        if with_clock:
            fed.send("/clock", messages.clock(ns(stamp_s)))
        snapshot = fed.tf("belt", row(stamp_s / 10), stamp_s=stamp_s).joints(stamp_s, x=0.1, z=0.1).tick()
        assert (snapshot.trusted, snapshot.epoch) == (True, now_s >= 15)
        if now_s == 1:
            assert (
                fed.status(State.EXECUTE, "clamp", stamp_s=0)
                .status(State.COMPLETE, "clamp", stamp_s=0)
                .tick()
                .range_of("nest1", "jaw_left")
                == CLOSED
            )
    assert snapshot.range_of("nest1", "jaw_left") == STROKE
    assert xyz(snapshot, "pallet") == [0.5, 2.0, 0.0]


def test_nothing_old_stays_fresh_when_the_receiving_clock_goes_back(fed):
    assert fed.at(100).tf().tick().trusted
    snapshot = fed.at(1).tick()
    assert (snapshot.epoch, snapshot.trusted) == (1, False)
    assert (fed.at(1.1).tf().tick().epoch, fed.tick().trusted) == (1, True)


def test_a_growing_lag_ends_trust_until_it_is_gone(fed):
    for now_s in steps(0, 3):
        snapshot = fed.at(now_s).tf(stamp_s=WALL_S + now_s / 2).tick()
        assert snapshot.trusted or now_s > 1.0
    assert codes(snapshot.reasons) == ["SCENE_LAG_GROWING"]
    for now_s in steps(3, 6):
        assert not fed.at(now_s).tf(stamp_s=WALL_S + now_s - 1.5).tick().trusted  # A full queue is still late.
    assert fed.at(6).tf().tick().trusted


@pytest.mark.parametrize("with_clock", [False, True])
@pytest.mark.parametrize("rate", [0.3, 1.0, 4.0])
def test_simulation_time_may_run_at_any_rate_with_a_clock_or_in_a_bag(cell, rate, with_clock):
    fed = Fed(cell, recorded=not with_clock)
    for now_s in steps(0, 10):
        stamp_s = 5 + now_s * rate
        fed.at(now_s)
        if with_clock:
            fed.send("/clock", messages.clock(ns(stamp_s)))
        assert fed.tf(stamp_s=stamp_s).joints(stamp_s - 0.02, x=0.1, z=0.1).tick().trusted


@pytest.mark.parametrize("witness", ["clock", "joints"])
def test_in_simulation_time_lag_shows_against_the_clock_or_another_source(cell, witness):
    fed = Fed(cell, recorded=witness == "joints")
    for now_s in steps(0, 8):
        fed.at(now_s)
        if witness == "clock":
            fed.send("/clock", messages.clock(ns(5 + now_s / 2)))
        else:
            fed.joints(5 + now_s / 2, x=0.1, z=0.1)
        snapshot = fed.tf(stamp_s=5 + now_s / 4).tick()
    assert [(reason.code, reason.subject) for reason in snapshot.reasons] == [
        ("SCENE_LAG_GROWING", "TF frame 'pallet_link'")
    ]


def test_a_frame_that_nothing_uses_may_do_what_it_likes(fed):
    for now_s in steps(0, 4):
        snapshot = fed.at(now_s).tf().tf("other", (np.nan,) * 7, stamp_s=1 + (now_s * 20) % 7).tick()
        assert (snapshot.epoch, snapshot.reasons, snapshot.notices) == (0, (), ())


@pytest.mark.parametrize("loss", ["malformed", "lost", "gateway", "disorder", "cycle"])
def test_a_lost_packml_message_widens_the_range(settled, loss):
    settled.status(State.EXECUTE, "clamp", cycle=4).at(1).status(State.COMPLETE, "clamp", cycle=4)
    assert settled.tick().range_of("nest1", "jaw_left") == CLOSED
    {
        "malformed": lambda: settled.send("packml", messages.status(0, "nest1", 6)[:-9]),
        "lost": lambda: settled.feed.topic_lost("packml", settled.now_ns),
        "gateway": lambda: settled.status(State.COMPLETE, "clamp", source_lost=True),
        "disorder": lambda: settled.status(State.IDLE, stamp_s=WALL_S + 0.5),
        "cycle": lambda: settled.status(State.IDLE, cycle=7),
    }[loss]()
    assert settled.tick().range_of("nest1", "jaw_left") == STROKE


def test_a_status_keeps_the_watchdog_that_it_promises(settled):
    settled.status(State.EXECUTE, "clamp").status(State.COMPLETE, "clamp", watchdog_s=1.0)
    assert settled.at(0.9).tick().range_of("nest1", "jaw_left") == CLOSED
    assert settled.at(1.1).tick().range_of("nest1", "jaw_left") == STROKE


def test_a_status_about_an_unknown_instance_is_named_for_a_while(settled):
    assert "Did you mean 'nest1'" in settled.status(State.IDLE, instance="nest_1").tick().notices[0].message
    assert not settled.at(6).tick().notices


@pytest.mark.parametrize("positions", [[0.1], [0.1, 0.2, 0.3]])
def test_joint_names_and_positions_must_pair_up(settled, positions):
    b, none = messages.Builder(), np.empty(0)
    raw = b.serialize(messages.JOINTS, b.header(1), ["x", "z"], np.array(positions), none, none)
    snapshot = settled.send("joint_states", raw).tick()
    assert (codes(snapshot.notices), snapshot.stale_robots) == (["SCENE_MESSAGE_MALFORMED"], {"robot1"})


def one_of_each(stamp_ns):
    return {
        "/tf": messages.tf((stamp_ns, "world", "pallet_link", FAR), (stamp_ns, "world", "camera", row())),
        "/tf_static": messages.tf((0, "world", "belt", row())),
        "/clock": messages.clock(stamp_ns),
        "joint_states": messages.joints(stamp_ns, {"x": 0.1, "z": 0.2}),
        "tray_pose": messages.pose_stamped(stamp_ns, "belt", row()),
        "detections": messages.detections(stamp_ns, "camera", seen(row(), "part"), seen(row(1.0), label="bolt")),
        "packml": messages.status(stamp_ns, "nest1", 4, signal_names=["a"], signal_values=np.ones(1)),
    }


def test_a_cut_message_or_one_of_another_type_is_reported(cell):
    good = one_of_each(ns(WALL_S))
    for topic, raw in good.items():
        others = [other for name, other in good.items() if name[:3] != topic[:3]]
        for wrong in (*(raw[:length] for length in range(0, len(raw), 7)), *others):
            snapshot = Fed(cell).send(topic, raw).send(topic, wrong).tick()
            assert ("SCENE_MESSAGE_MALFORMED", topic) in [
                (r.code, r.subject) for r in snapshot.reasons + snapshot.notices
            ]


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_flipped_bytes_never_raise_and_the_scene_recovers(fed):
    rng = random.Random(5)
    for now_s in steps(0, 4, 0.01):
        fed.at(now_s)
        for topic, raw in one_of_each(fed.now_ns).items():
            spoilt = bytearray(raw)
            spoilt[rng.randrange(len(raw))] = rng.randrange(256)
            fed.send(topic, bytes(spoilt))
        assert np.isfinite(fed.tick().poses).all()
    for now_s in steps(4, 12):
        snapshot = fed.at(now_s).tf().joints(x=0.1, z=0.2).tick()
    assert xyz(snapshot, "pallet") == [0.0, 2.0, 0.0]
    assert not snapshot.stale_robots
    assert not [reason for reason in snapshot.reasons if "pallet" in reason.subject]


class ListedBuffer:
    """The two methods of tf2_ros.Buffer that are used."""

    def __init__(self):
        self.rows = {}

    def can_transform(self, target, source, time):
        return (source, time) in self.rows

    def lookup_transform(self, target, source, time):
        stamp_ns, pose = self.rows[source, time]
        stamp = SimpleNamespace(sec=stamp_ns // 10**9, nanosec=stamp_ns % 10**9)
        return SimpleNamespace(
            header=SimpleNamespace(stamp=stamp), transform=messages.Builder().pose(pose, "Transform", "Vector3")
        )


def test_a_buffer_can_be_the_pose_source(cell):
    fed = Fed(cell, buffer=BufferPoses(buffer := ListedBuffer(), int))
    assert "/tf" not in [channel.topic for channel in fed.feed.channels]
    assert codes(fed.tick().reasons) == ["SCENE_NEVER_SEEN"]
    buffer.rows = {("pallet_link", 0): (ns(7), FAR), ("camera", ns(6)): (ns(6), row(1.0))}
    snapshot = fed.see(seen(row(0.5), "part"), frame="camera", stamp_s=6).tick()
    assert (snapshot.trusted, xyz(snapshot, "part")) == (True, [1.5, 0.0, 0.0])
    np.testing.assert_allclose(snapshot.pose_of("pallet"), pose_from_xyz_xyzw(FAR))
    assert "pallet" in [reason.subject for reason in fed.at(1).tick().reasons]
    buffer.rows["pallet_link", 0] = (0, FAR)
    fed.tick()
    assert "pallet" not in [reason.subject for reason in fed.at(100).tick().reasons]


def test_a_repeated_status_may_keep_the_stamp_of_its_change(settled):
    for now_s in steps(0, 3):
        snapshot = settled.at(now_s).status(State.IDLE, stamp_s=WALL_S).tick()
    assert (snapshot.modules["nest1"].state, snapshot.notices) == (State.IDLE, ())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("position", [np.nan, np.inf, 1e308])
def test_an_impossible_joint_position_is_no_measurement(settled, position):
    settled.joints(x=0.1, z=0.2).tick()
    assert settled.at(0.1).joints(x=position, z=0.2).tick().stale_robots == {"robot1"}


def test_before_any_message_a_joint_has_its_whole_travel_and_not_zero(fed):
    snapshot = fed.tick()
    assert (snapshot.range_of("nest1", "jaw_left"), snapshot.range_of("robot1", "z")) == (STROKE, (0.0, 0.5))


def test_under_a_flood_the_newest_wins_and_no_report_is_skipped(fed):
    fed.tf().tick()
    for step in range(1, 1001):
        fed.at(step / 1e4).tf(pose=row(step)).joints(x=step / 1e4, z=0.1).see(seen(row(z=step), "part"))
        if step == 500:
            fed.run("clamp")
    snapshot = fed.tick()
    assert (snapshot.version, xyz(snapshot, "pallet")[0], xyz(snapshot, "part")[2]) == (1, 1000, 1000)
    assert (snapshot.range_of("robot1", "x"), snapshot.range_of("nest1", "jaw_left")) == ((0.1, 0.1), CLOSED)
