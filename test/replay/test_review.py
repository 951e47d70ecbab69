"""What a replay says about a shift: near misses, the depth of hits, where the time went, and how it began."""

import csv
import json

import numpy as np
import pytest
from support import messages
from support.bags import write_bag
from support.cells import copy_example
from support.fed_cell import BOX, WALL_S, fed_cell
from support.messages import JOINTS, STATUS, TF, ns, row

from cell_scene.actuation.packml import State
from cell_scene.cell.load import load_cell
from cell_scene.cli.main import main
from cell_scene.messages.definitions import own_typestore
from cell_scene.messages.journal import JOURNAL_TYPE
from cell_scene.messages.snapshot import SnapshotCodec
from cell_scene.replay import ReplayOptions, Share, replay
from cell_scene.replay.routing import SNAPSHOT_TYPE
from cell_scene.replay.simulation import simulate_cycle
from cell_scene.replay.text import describe
from cell_scene.replay.waits import DECISION_TYPE
from cell_scene.sources.feed import SceneFeed

POST = """\
  - entity_id: "{name}"
    collision_role: static
    geometry: [{{shape: box, size: [20, 400, 400], units: mm}}]
    pose: {{xyz_mm: [810, 0, 400]}}
"""
OPENED = [(0.0, State.EXECUTE, "unclamp"), (0.0, State.COMPLETE, "unclamp")]


def post_cell(folder, name="post", more=""):
    return fed_cell(folder, more=POST.format(name=name) + more)


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    return post_cell(tmp_path_factory.mktemp("cell"))


@pytest.fixture(scope="module")
def touching_x(cell):
    """Where the gantry's tool meets the post's face, which is at 800 mm."""
    return 0.8 - cell.shapes["robot1__tool"][0].outline[:, 0].max()


def at(seconds):
    return ns(WALL_S) + ns(seconds)


def bag_of(folder, corners, reports=OPENED, pallet_from_s=0.0, noise=0.0):
    """The tool runs along X through (time, x) corners, at 100 Hz."""
    times_s, xs = np.transpose(corners)
    rng = np.random.default_rng(0)
    recorded = [(at(t), "/packml", STATUS, messages.status(at(t), "nest1", *report)) for t, *report in reports]
    recorded.append((at(pallet_from_s), "/tf_static", TF, messages.tf((0, "world", "pallet_link", row(0, 2.0)))))
    for t in (np.arange(round(times_s[-1] * 100) + 1) / 100).tolist():
        positions = {"x": np.interp(t, times_s, xs) + rng.uniform(-noise, noise), "z": 0.4}
        recorded.append((at(t), "/joint_states", JOINTS, messages.joints(at(t), positions)))
    return write_bag(folder / "bag", sorted(recorded, key=lambda message: message[0]))


def visits(touching_x, gaps_mm, period_s=1.0):
    """Towards the post and back, once for each gap."""
    corners = [(0.0, 0.6)]
    for number, gap_mm in enumerate(gaps_mm):
        corners += [((number + 0.5) * period_s, touching_x - gap_mm / 1000), ((number + 1) * period_s, 0.6)]
    return corners


def with_post(result):
    (miss,) = [each for each in result.near_misses if (each.a, each.b) == ("robot1__tool", "post")]
    return miss


@pytest.mark.parametrize("period_s", [0.24, 1.0, 3.0])
def test_each_approach_is_counted_and_the_nearest_is_timed(tmp_path, cell, touching_x, period_s):
    bag = bag_of(tmp_path, visits(touching_x, [8, 25, 3, 6, 30], period_s))
    result = replay(cell, bag, ReplayOptions(near_miss_m=0.01))
    miss = with_post(result)
    assert (result.verdict, miss.count) == ("clear", 3)
    assert 0.0029 <= miss.distance_m <= 0.003
    assert result.seconds(miss.time_ns) == pytest.approx(2.5 * period_s, abs=0.01)
    assert sum(step.count for step in miss.trend) == 3
    assert min(step.distance_m for step in miss.trend) == miss.distance_m


@pytest.mark.parametrize(("gaps_mm", "words"), [([9, 8, 7, 6, 5, 4], "mm nearer from first"), ([5] * 6, "steady")])
def test_the_trend_says_whether_it_is_getting_worse(tmp_path, cell, touching_x, gaps_mm, words):
    result = replay(cell, bag_of(tmp_path, visits(touching_x, gaps_mm)), ReplayOptions(near_miss_m=0.01))
    assert with_post(result).change_m_per_h == pytest.approx((gaps_mm[1] - gaps_mm[0]) * 3.6, abs=0.1)
    assert words in next(line for line in describe(result) if "robot1__tool and post, 6 times" in line)


def test_approaches_of_unlike_depth_show_no_trend(tmp_path, cell, touching_x):
    result = replay(cell, bag_of(tmp_path, visits(touching_x, [2, 9, 2, 9, 2, 9])), ReplayOptions(near_miss_m=0.01))
    assert (with_post(result).count, with_post(result).change_m_per_h) == (6, None)


def test_like_parts_that_are_each_passed_once_show_a_trend_together(tmp_path, cell):
    side_mm = 1000 * cell.shapes["robot1__tool"][0].outline[:, 1].max() + 10
    poses = [f"{{xyz_mm: [{100 + 150 * number}, {side_mm + 8 - number}, 410]}}" for number in range(4)]
    more = "".join(f"  - {{entity_id: crate_{number}, {BOX}, pose: {pose}}}\n" for number, pose in enumerate(poses))
    result = replay(
        fed_cell(tmp_path, more=more), bag_of(tmp_path, [(0, 0), (7, 0.7)]), ReplayOptions(near_miss_m=0.01)
    )
    assert [(each.b, each.count) for each in result.near_misses] == [(f"crate_{n}", 1) for n in (3, 2, 1, 0)]
    (kind,) = result.near_misses_by_kind
    assert (kind.b, kind.count, kind.distance_m) == ("crate_*", 4, result.near_misses[0].distance_m)
    assert kind.change_m_per_h == pytest.approx(-0.001 / 1.5 * 3600, rel=0.2)


def test_a_noisy_wait_at_the_very_distance_is_one_approach(tmp_path, cell, touching_x):
    bag = bag_of(tmp_path, [(0, 0.6), (1, touching_x - 0.01), (9, touching_x - 0.01)], noise=2e-4)
    assert with_post(replay(cell, bag, ReplayOptions(near_miss_m=0.01))).count == 1


def test_without_the_option_or_an_approach_there_are_no_near_misses(tmp_path, cell, touching_x):
    bag = bag_of(tmp_path, visits(touching_x, [30]))
    assert replay(cell, bag).as_json()["near_misses"] is None
    assert replay(cell, bag, ReplayOptions(near_miss_m=0.01)).as_json()["near_misses"] == []


def test_json_and_csv_agree_and_a_name_stays_text(tmp_path, touching_x, capsys):
    cell = post_cell(tmp_path, "1E5")
    table = tmp_path / "near.csv"
    command = ["replay", str(cell.path), str(bag_of(tmp_path, visits(touching_x, [4, 6]))), "--near-miss", "10"]
    for _ in range(2):  # An earlier table is replaced.
        assert main([*command, "--json", "--csv", str(table)]) == 0
        (miss,) = json.loads(capsys.readouterr().out)["near_misses"]
    assert (miss["a"], miss["b"], miss["count"], miss["change_m_per_h"]) == ("robot1__tool", "1E5", 2, None)
    assert (miss["distance_m"], miss["time_s"]) == pytest.approx((0.004, 0.5), abs=2e-3)
    (line,) = csv.DictReader(table.open())
    assert (line["b"], line["count"], float(line["distance_mm"])) == ("'1E5", "2", round(miss["distance_m"] * 1e3, 2))
    before = cell.path.read_bytes()
    assert main([*command, "--csv", str(cell.path)]) == 1
    assert cell.path.read_bytes() == before


@pytest.mark.parametrize("depth_mm", [0.8, 7.0])
def test_a_hit_has_its_depth(tmp_path, cell, touching_x, depth_mm):
    result = replay(cell, bag_of(tmp_path, visits(touching_x, [-depth_mm], 2.0)))
    (hit,) = result.as_json()["contacts"]
    assert (hit["cause"], hit["depth_m"]) == ("hit", pytest.approx(depth_mm / 1000, abs=1e-4))
    assert any(f"robot1__tool hit post, {depth_mm} mm deep" in line for line in describe(result))


def test_one_unbroken_contact_is_one_entry_while_the_robot_stops_and_the_scene_changes(tmp_path, cell, touching_x):
    inside_x = touching_x + 0.002
    corners = [(0, 0.6), (1, inside_x), (2, inside_x), (3, inside_x + 0.003), (4, inside_x), (5, 0.6)]
    reports = [*OPENED, (1.5, State.EXECUTE, "clamp"), (2.503, State.COMPLETE, "clamp")]
    (hit,) = replay(cell, bag_of(tmp_path, corners, reports)).contacts
    assert hit.depth_m == pytest.approx(0.005, abs=1e-4)


def test_a_margin_is_named_as_a_margin(tmp_path, touching_x):
    cell = post_cell(tmp_path, more="margin_mm: 10\n")
    corners = [(0, 0.6), (1, touching_x - 0.005), (1.01, touching_x - 0.007), (2, 0.6)]
    result = replay(cell, bag_of(tmp_path, corners))
    assert [(each.cause, each.depth_m) for each in result.contacts] == [("margin", 0.0)]
    text = "\n".join(describe(result))
    assert "robot1__tool came within the margin of post" in text
    assert "into the margin: 1" in text


def test_the_time_is_shared_out_by_cause(tmp_path, cell):
    reports = [*OPENED, (3.0, State.EXECUTE, "clamp"), (4.0, State.HELD, "clamp"), (6.0, State.EXECUTE, "clamp")]
    reports.append((6.5, State.COMPLETE, "clamp"))
    bag = bag_of(tmp_path, [(0, 0.1), (2, 0.1), (3, 0.15), (8, 0.15), (29, 0.7), (50, 0.15)], reports, 1.5, noise=1e-4)
    spent = replay(cell, bag).time_spent
    assert (spent.total_s, spent.untrusted_s) == (50.0, 1.5)
    assert [(each.cause, each.seconds) for each in spent.untrusted_by] == [("SCENE_NEVER_SEEN of pallet", 1.5)]
    robot = spent.robots["robot1"]
    assert (robot.moving_s, robot.waiting_s) == pytest.approx((43, 7), abs=0.3)
    assert {each.cause: each.seconds for each in robot.waiting_by} == pytest.approx(
        {
            "nest1 is HELD": 2.0,
            "nothing that the bag shows": 2.0,
            "nest1 runs clamp": 1.5,
            "the scene is untrusted: SCENE_NEVER_SEEN of pallet": 1.5,
        },
        abs=0.3,
    )


def decision(*waits):
    types = own_typestore().types
    message = types[DECISION_TYPE](
        1, 0.0, 0, 0, [], [], [], [types["cell_scene_ros/msg/Wait"](*each) for each in waits], 0.5
    )
    return bytes(own_typestore().serialize_cdr(message, DECISION_TYPE))


@pytest.mark.parametrize("source", ["topics", "journal"])
def test_it_is_shown_who_waited_for_whom_and_why(tmp_path, cell, source):
    arm_waits = ("robot1", "nest1.clamp", "its path meets the stroke")
    clamp_waits = ("nest1.clamp", "robot1", "the path is reserved")
    decisions = {10: [arm_waits], 20: [], 25: [clamp_waits], 30: [arm_waits], 35: [arm_waits], 55: []}
    feed = SceneFeed(cell, journal=True)
    feed.feed("/tf_static", messages.tf((0, "world", "pallet_link", row(0, 2.0))), at(0))
    recorded = []
    for step in range(61):
        now_ns = at(step / 10)
        feed.feed("joint_states", raw := messages.joints(now_ns, {"x": 0.1, "z": 0.4}), now_ns)
        recorded.append((now_ns, "/joint_states", JOINTS, raw))
        if step in decisions:
            feed.note("scene/decisions", raw := decision(*decisions[step]), now_ns)
            recorded.append((now_ns, "/scene/decisions", DECISION_TYPE, raw))
        feed.tick(now_ns)
        recorded.append((now_ns, "/scene/journal", JOURNAL_TYPE, feed.take_journal()))
    result = replay(cell, write_bag(tmp_path / "bag", recorded), ReplayOptions(use_journal=source == "journal"))
    assert result.source == source
    assert [list(each.values()) for each in result.as_json()["waits"]] == [
        [*arm_waits, 2, 3.5, 2.5, 3.0],
        [*clamp_waits, 1, 0.5, 0.5, 2.5],
    ]
    assert result.time_spent.robots["robot1"].waiting_by[0] == Share("the interlock holds it back for nest1.clamp", 3.5)
    line = "  3.5 s  robot1 for nest1.clamp, 2 times; the longest, 2.5 s from 3.000 s: its path meets the stroke"
    assert line in list(describe(result))


@pytest.fixture(scope="module")
def shift(tmp_path_factory):
    """The example's cell, and its cycle as a live provider saw it: each message, and the snapshot after it."""
    cell = load_cell(copy_example(tmp_path_factory.mktemp("example")))
    feed = SceneFeed(cell)
    sent = []
    for time_ns, topic, type_name, raw in simulate_cycle(cell, at(0)):
        feed.feed(topic, raw, at(0) + time_ns)
        sent.append(((at(0) + time_ns, f"/{topic.lstrip('/')}", type_name, raw), feed.tick(at(0) + time_ns)))
    return cell, sent


def rest_of(shift, folder, has_begun, *, with_snapshot):
    cell, sent = shift
    first = next(index for index, (_, snapshot) in enumerate(sent) if has_begun(snapshot))
    recorded = [message for message, _ in sent[first + 1 :]]
    if with_snapshot:
        recorded.insert(
            0, (recorded[0][0], "/scene/snapshot", SNAPSHOT_TYPE, SnapshotCodec(cell).encode(sent[first][1]))
        )
    return write_bag(folder / f"bag_{with_snapshot}", recorded)


def test_in_the_examples_cycle_each_handling_is_one_approach(tmp_path, shift):
    """The part goes into the nest and out again. The open fingers pass it before each grip and after each release."""
    bag = write_bag(tmp_path / "bag", [message for message, _ in shift[1]])
    misses = replay(shift[0], bag, ReplayOptions(near_miss_m=0.01)).near_misses
    counts = {(each.a, each.b): each.count for each in misses if "left" in each.a + each.b}
    assert counts == {("gripper1__finger_left", "part"): 4, ("part", "nest1__jaw_left"): 2}


def carries_the_part(snapshot):
    return "part" in snapshot.attachments and snapshot.modules["gripper1"].state == State.IDLE


def test_a_bag_that_begins_in_mid_shift_starts_from_its_first_snapshot(tmp_path, shift):
    assert replay(shift[0], rest_of(shift, tmp_path, carries_the_part, with_snapshot=False)).verdict != "clear"
    result = replay(shift[0], rest_of(shift, tmp_path, carries_the_part, with_snapshot=True))
    assert (result.verdict, [problem.code for problem in result.problems]) == ("clear", ["SCENE_START_STATE"])
    np.testing.assert_allclose(result.snapshot.pose_of("part"), shift[1][-1][1].pose_of("part"), atol=1e-4)


def test_a_grip_that_is_assumed_on_a_hidden_part_says_that_it_took_nothing(tmp_path, shift):
    bag = rest_of(shift, tmp_path, carries_the_part, with_snapshot=False)
    (problem,) = replay(shift[0], bag, ReplayOptions(assumed=[("gripper1", "grip")])).problems
    assert "--assume gripper1.grip took nothing" in problem.message


@pytest.mark.parametrize(
    ("reports", "verdict"),
    [
        ([(0.4, State.IDLE)], "clear"),
        ([(0.0, State.COMPLETE, "unclamp"), (0.3, State.RESETTING), (0.4, State.IDLE)], "clear"),
        ([(0.4, State.COMPLETE, "unclamp")], "clear"),
        ([(0.4, State.COMPLETE, "clamp")], "blocked"),
        ([(0.4, State.ABORTED)], "blocked"),
    ],
)
def test_the_starting_state_lasts_until_a_report_speaks_against_it(tmp_path, cell, reports, verdict):
    recorded = [(at(t), "/packml", STATUS, messages.status(at(t), "nest1", *report)) for t, *report in reports]
    for t in (np.arange(200) / 100).tolist():
        positions = {"x": 0.4, "z": np.interp(t, [1, 2], [0.3, 0.05])}
        recorded.append((at(t), "/joint_states", JOINTS, messages.joints(at(t), positions)))
    bag = write_bag(tmp_path / "bag", sorted(recorded, key=lambda message: message[0]))
    assert replay(cell, bag, ReplayOptions(assumed=[("nest1", "unclamp")], absent=["pallet"])).verdict == verdict


def test_options_give_the_starting_state_that_a_bag_lacks(tmp_path, cell, capsys):
    """The tool passes between jaws whose last stroke came before the bag began."""
    recorded = [(at(0), "/packml", STATUS, messages.status(at(0), "nest1", State.IDLE))]
    for t in (np.arange(200) / 100).tolist():
        positions = {"x": 0.4, "z": np.interp(t, [1, 2], [0.3, 0.05])}
        recorded.append((at(t), "/joint_states", JOINTS, messages.joints(at(t), positions)))
    command = ["replay", str(cell.path), str(write_bag(tmp_path / "bag", recorded)), "--json"]
    verdicts = []
    for options in ([], ["--assume", "nest1.unclamp"], ["--assume", "nest1.unclamp", "--absent", "pallet"]):
        main([*command, *options])
        verdicts.append(json.loads(capsys.readouterr().out)["verdict"])
    assert verdicts == ["blocked", "unknown", "clear"]
    assert main([*command[:-1], "--assume", "nest1.unclmap"]) == 1
    assert "Did you mean 'unclamp'" in capsys.readouterr().err
