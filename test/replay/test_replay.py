"""`cell-scene replay` on bags of the gantry and its nest."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from support import messages
from support.bags import storage_file, write_bag, write_split_bag
from support.fed_cell import FAR, WALL_S, Fed, fed_cell
from support.messages import JOINTS, STATUS, TF, ns, row, seen

from cell_scene.actuation.packml import State
from cell_scene.cli.main import main
from cell_scene.errors import CellSceneError
from cell_scene.messages.journal import JOURNAL_TYPE, Batch, EntryKind, JournalEntry, encode_batch
from cell_scene.messages.snapshot import SnapshotCodec
from cell_scene.replay import Replay, ReplayOptions, replay
from cell_scene.replay.routing import SNAPSHOT_TYPE

OPENED = [(0.0, State.EXECUTE, "unclamp"), (0.0, State.COMPLETE, "unclamp")]
CLAMPED = [*OPENED, (1.0, State.EXECUTE, "clamp"), (2.0, State.COMPLETE, "clamp")]
PARKED = [(0.0, 0.0, 0.3)]


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    return fed_cell(tmp_path_factory.mktemp("cell"), more="")


@pytest.fixture
def cli(cell, capsys):
    def run(bag, *options, cell_file=cell.path):
        code = main(["replay", str(cell_file), str(bag), "--json", *map(str, options)])
        return code, json.loads(capsys.readouterr().out)

    return run


def at(seconds):
    return ns(WALL_S) + ns(seconds)


def recording(reports=CLAMPED, path=PARKED, seconds=4.0, prefix="", pallet_until_s=np.inf, encoding="little"):
    """``path`` has (time, x, z) corners. The pallet hangs under a static frame that is published once, at the start."""
    recorded = [(at(0), "/tf_static", TF, messages.tf((0, "world", "belt", FAR), encoding=encoding))]
    times, xs, zs = np.transpose(path)
    for t in np.arange(0, seconds + 0.05, 0.1).round(6).tolist():
        positions = {"x": np.interp(t, times, xs), "z": np.interp(t, times, zs)}
        recorded.append((at(t), f"{prefix}/joint_states", JOINTS, messages.joints(at(t), positions, encoding=encoding)))
        if t <= pallet_until_s:
            recorded.append(
                (at(t), "/tf", TF, messages.tf((at(t), "belt", "pallet_link", row(t / 10)), encoding=encoding))
            )
    recorded += [
        (at(t), f"{prefix}/packml", STATUS, messages.status(at(t), "nest1", *report)) for t, *report in reports
    ]
    return sorted(recorded, key=lambda message: message[0])


def problem(result, code):
    return " ".join(each["message"] for each in result["problems"] if each["code"] == code)


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_a_clean_cycle_ends_clear_and_trusted(tmp_path, cli, storage):
    code, result = cli(write_bag(tmp_path / "bag", recorded := recording(), storage))
    assert (code, result["verdict"], result["trusted"], result["messages"]) == (0, "clear", True, len(recorded))
    assert result["reasons"] == result["contacts"] == []
    assert [each["message"] for each in result["problems"]] == [
        "The bag has no messages on /detections, needed for part."
    ]
    assert result["joints"]["nest1"] == {"jaw_left": [0.006, 0.006], "jaw_right": [-0.006, -0.006]}
    assert result["entities"]["pallet"]["xyz"] == [0.4, 2.0, 0.0]
    assert 0 < result["collision_revisions"][0] < result["versions"]


@pytest.mark.slow
def test_two_processes_print_the_same(tmp_path, cell):
    bag = write_bag(tmp_path / "bag", recording(path=[(2.5, 0.4, 0.3), (3.0, 0.4, 0.05)], pallet_until_s=3.2))
    command = [sys.executable, "-m", "cell_scene", "replay", cell.path, bag, "--json"]
    runs = [subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12"]
    assert runs[0].stdout == runs[1].stdout
    assert (runs[0].returncode, runs[0].stderr, json.loads(runs[0].stdout)["verdict"]) == (1, b"", "blocked")


@pytest.mark.parametrize(("first", "last", "jaw"), [("clamp", "unclamp", 0.0), ("unclamp", "clamp", 0.006)])
def test_equal_stamps_keep_their_recorded_order(tmp_path, cell, first, last, jaw):
    reports = [(1.0, state, verb) for verb in (first, last) for state in (State.EXECUTE, State.COMPLETE)]
    assert replay(cell, write_bag(tmp_path / "bag", recording(reports))).snapshot.range_of("nest1", "jaw_left") == (
        jaw,
        jaw,
    )


def test_a_late_start_folds_in_what_came_before(tmp_path, cell):
    run = Replay(cell, write_bag(tmp_path / "bag", recording()), ReplayOptions(start_s=2.55, end_s=3.0))
    snapshots = [next(iter(run))]
    assert run.ages_s()["pallet"] == pytest.approx(0.05)
    snapshots += run
    assert (snapshots[0].trusted, snapshots[0].range_of("nest1", "jaw_left")) == (True, (0.006, 0.006))
    assert (snapshots[-1].stamp_ns, run.finish().versions, len(snapshots)) == (at(3.0), 6, 6)


def test_an_end_in_mid_stroke_and_bad_times(tmp_path, cli):
    bag = write_bag(tmp_path / "bag", recording())
    assert cli(bag, "--end", 1.5)[1]["joints"]["nest1"]["jaw_left"] == [0.0, 0.006]
    assert "lasts 4.000 s" in cli(bag, "--start", WALL_S)[1]["error"]
    for wrong in (["--start", "3", "--end", "2"], ["--start", "nan"], ["--remap", "a=b"]):
        with pytest.raises(SystemExit, match="2"):
            cli(bag, *wrong)


def test_without_its_first_file_a_split_bag_says_what_is_missing(tmp_path, cli):
    recorded = recording()
    bag = write_split_bag(tmp_path / "run", [recorded[:50], recorded[50:]])
    assert cli(bag)[0] == 0
    (bag / "run_0.mcap").unlink()
    code, result = cli(bag)
    assert (code, result["trusted"]) == (1, False)
    assert "run_0" in problem(result, "SCENE_BAG_FILE_MISSING")
    assert "/tf_static" in problem(result, "SCENE_TOPIC_MISSING")
    assert "pallet" in problem(result, "SCENE_FRAME_MISSING")


def test_a_file_lost_from_the_middle_widens_the_ranges(tmp_path, cli):
    recorded = recording()
    bag = write_split_bag(tmp_path / "run", [recorded[:60], recorded[60:64], recorded[64:]])
    (bag / "run_1.mcap").unlink()
    assert cli(bag)[1]["joints"]["nest1"]["jaw_left"] == [0.0, 0.006]


def test_a_cut_bag_replays_as_far_as_it_goes(tmp_path, cli):
    file = storage_file(write_bag(tmp_path / "bag", recording()))
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    result = cli(file.parent)[1]
    assert 1.0 < result["duration_s"] < 4.0
    assert f"readable up to {result['duration_s']:.3f} s" in problem(result, "SCENE_BAG_CUT_OFF")


def test_a_source_that_stops_before_the_bag_does_ends_untrusted(tmp_path, cli):
    code, result = cli(write_bag(tmp_path / "bag", recording(pallet_until_s=2.0)))
    assert (code, result["verdict"], result["reasons"][0]["code"]) == (1, "unknown", "SCENE_STALE")
    assert [(each["start_s"], each["end_s"]) for each in result["untrusted"] if each["code"] == "SCENE_STALE"] == [
        (2.5, None)
    ]


def test_namespaces_and_remaps(tmp_path, cli):
    bag = write_bag(tmp_path / "bag", recording(prefix="/line3"))
    code, result = cli(bag)
    assert (code, result["verdict"]) == (1, "unknown")
    assert "/line3/packml? Then add --namespace /line3" in problem(result, "SCENE_TOPIC_MISSING")
    remapped = cli(bag, "--remap", "/packml:=/line3/packml", "--remap", "joint_states:=line3/joint_states")
    assert remapped[1] | {"problems": []} == cli(bag, "--namespace", "line3")[1] | {"problems": []}
    assert remapped[0] == 0
    assert "Did you mean '/packml'" in cli(bag, "--remap", "pakml:=x")[1]["error"]


def test_lacking_frames_joints_and_types_are_named_with_near_matches(tmp_path, cli):
    recorded = [
        (at(0), "/tf", TF, messages.tf((at(0), "world", "palet_link", FAR))),
        (at(0), "/joint_states", JOINTS, messages.joints(at(0), {"x": 0.0, "zz": 0.3})),
        (at(0), "/packml", messages.CLOCK, messages.clock(1)),
    ]
    result = cli(write_bag(tmp_path / "bag", recorded))[1]
    assert "Did you mean 'palet_link'" in problem(result, "SCENE_FRAME_MISSING")
    assert problem(result, "SCENE_JOINT_MISSING") == (
        "No joint state names 'z'. Did you mean 'zz'? The bag has zz. "
        "Give robot1 the key joint_names: {z: NAME_IN_THE_BAG}."
    )
    assert "expects a cell_scene_ros/msg/PackMLStatus" in problem(result, "SCENE_TOPIC_UNREADABLE")


@pytest.mark.parametrize("storage", ["mcap", "sqlite3", "ros1"])
@pytest.mark.parametrize(
    ("more", "values", "jaw"),
    [
        ("", [], [0.006, 0.006]),
        ("uint8 mode\nuint64 cycle_counter\nstring operator_name", [1, 0, "me"], [0.006, 0.006]),
        ("uint8 mode\nstring[] signal_names\nbool[] signal_values", [3, ["a"], np.ones(1, bool)], [0.0, 0.006]),
    ],
)
def test_another_writers_packml_status_is_read_by_its_definition(tmp_path, cli, storage, more, values, jaw):
    encoding = "ros1" if storage == "ros1" else "little"
    store = get_typestore(Stores.ROS1_NOETIC if storage == "ros1" else Stores.ROS2_JAZZY)
    store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF))
    store.register(
        get_types_from_msg(f"std_msgs/Header header\nstring instance\nuint8 state\nstring capability\n{more}", STATUS)
    )
    b = messages.Builder(encoding, store)
    reports = [
        (at(t), "/packml", STATUS, b.serialize(STATUS, b.header(0), "nest1", *rest, *values)) for t, *rest in CLAMPED
    ]
    code, result = cli(write_bag(tmp_path / "bag", recording([], encoding=encoding) + reports, storage, store=store))
    assert (code, result["joints"]["nest1"]["jaw_left"]) == (0, jaw)
    assert ("operator_name" in problem(result, "SCENE_FIELDS_UNREAD")) == ("operator_name" in more)


def dip(down_s, up_s):
    return [(down_s - 0.2, 0.4, 0.3), (down_s, 0.4, 0.05), (up_s, 0.4, 0.05), (up_s + 0.2, 0.4, 0.3)]


@pytest.mark.parametrize(
    ("path", "kinds"),
    [
        (dip(0.3, 0.6), set()),
        (dip(1.3, 1.6), {"possible"}),
        (dip(2.5, 2.8), {"known"}),
        (dip(0.5, 3.0), {"known"}),
    ],
)
def test_a_contact_is_told_from_entry_into_a_sweep(tmp_path, cli, path, kinds):
    code, result = cli(write_bag(tmp_path / "bag", recording(path=path)))
    assert (code, {contact["kind"] for contact in result["contacts"]}) == (bool(kinds), kinds)
    for contact in result["contacts"]:
        assert (contact["a"], contact["b"]) in [("robot1__tool", "nest1__left"), ("robot1__tool", "nest1__right")]
        assert max(path[0][0], 0.9) <= contact["start_s"] <= contact["end_s"] <= path[-1][0]


def test_a_contact_between_two_samples_is_found_but_not_before_the_start(tmp_path, cli):
    bag = write_bag(tmp_path / "bag", recording(path=[(3.0, 0.1, 0.05), (3.1, 0.7, 0.05)]))
    contact = cli(bag)[1]["contacts"][0]
    assert contact["kind"] == "known"
    assert 3.0 < contact["start_s"] < 3.1
    assert cli(bag, "--start", 3.5)[0] == 0


def test_the_period_changes_the_number_of_snapshots_and_not_the_contacts(tmp_path, cli):
    recorded = [each for each in recording(path=dip(2.5, 2.8)) if each[1] != "/tf"]
    recorded.append((at(0), "/tf_static", TF, messages.tf((0, "belt", "pallet_link", row()))))
    bag = write_bag(tmp_path / "bag", recorded)
    few, many = cli(bag)[1], cli(bag, "--period", 0)[1]
    assert few["versions"] < many["versions"]
    assert [each["start_s"] for each in few["contacts"]] == pytest.approx(
        [each["start_s"] for each in many["contacts"]], abs=1e-3
    )
    assert (few["verdict"], few["collision_revisions"]) == ("blocked", many["collision_revisions"])


def test_no_path_joins_the_two_sides_of_a_jump_in_time(tmp_path, cli):
    """The tool is left of the nest when the recording loops, and right of it afterwards."""
    first, second = (recording(path=[(0.0, x, 0.05)], seconds=2.0) for x in (0.1, 0.7))
    result = cli(write_bag(tmp_path / "bag", first + [(each[0] + ns(2.1), *each[1:]) for each in second]))[1]
    assert (result["verdict"], result["epoch"]) == ("clear", 1)
    assert "SCENE_TIME_JUMPED" in [each["code"] for each in result["notices"]]


def test_a_gap_in_the_joint_states_is_never_clear(tmp_path, cli):
    recorded = [each for each in recording() if each[2] != JOINTS or not at(1) < each[0] < at(3)]
    code, result = cli(write_bag(tmp_path / "bag", recorded))
    assert (code, result["verdict"], result["trusted"]) == (1, "unknown", True)
    assert "gap" in result["unchecked"][0]["message"]


@pytest.mark.parametrize(("path", "verdict"), [(PARKED, "clear"), ([(2.0, 0.0, 0.3), (2.4, 0.1, 0.3)], "unknown")])
def test_motion_through_an_untrusted_scene_is_never_clear(tmp_path, cli, path, verdict):
    recorded = [each for each in recording(path=path) if each[1] != "/tf" or not at(1) < each[0] < at(3)]
    result = cli(write_bag(tmp_path / "bag", recorded))[1]
    assert (result["verdict"], result["trusted"]) == (verdict, True)


@pytest.mark.parametrize(("late_s", "verdict"), [(0.25, "clear"), (0.9, "unknown")])
def test_a_recorder_may_find_a_source_a_little_late(tmp_path, cli, late_s, verdict):
    recorded = recording(path=[(0.0, 0.0, 0.3), (1.0, 0.1, 0.3)])
    recorded = [each for each in recorded if each[1] != "/tf" or each[0] > at(late_s)]
    assert cli(write_bag(tmp_path / "bag", recorded))[1]["verdict"] == verdict


def test_out_writes_a_bag_of_the_snapshots_and_never_overwrites(tmp_path, cell, cli):
    bag, out = write_bag(tmp_path / "bag", recording()), tmp_path / "out"
    versions = cli(bag, "--out", out)[1]["versions"]
    with AnyReader([out]) as reader:
        written = [reader.deserialize(raw, topic.msgtype) for topic, _, raw in reader.messages()]
        assert [(each.topic, each.ext.offered_qos_profiles[0].durability.name) for each in reader.connections] == [
            ("/scene/snapshot", "TRANSIENT_LOCAL")
        ]
    assert [message.version for message in written] == list(range(versions))
    assert "exists already" in cli(bag, "--out", out)[1]["error"]
    assert cli(tmp_path / "absent", "--out", tmp_path / "other")[0] == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bag", "out"]


def live_run(cell, epoch=77, start_s=0.0):
    """What a recorder gets from a provider that ticks irregularly and is given commands, and what that published."""
    fed, codec, rng = Fed(cell, epoch=epoch, journal=True), SnapshotCodec(cell), np.random.default_rng(epoch)
    recorded, published = [], []
    for step, (time_ns, topic, type_name, raw) in enumerate(recording()):
        fed.at((time_ns - at(0)) / 1e9 + start_s + step * 1e-4).send(
            topic if topic.startswith("/tf") else topic[1:], raw
        )
        recorded.append((fed.now_ns + 5000, topic, type_name, raw))
        if step == 30:
            fed.see(seen(row(z=0.25), "part")).feed.attach("part", "robot1__tool", fed.now_ns)
            with pytest.raises(CellSceneError):
                fed.feed.detach("pallet", fed.now_ns)
        if rng.random() < 0.6 and (raw := codec.encode(fed.tick())) not in published[-1:]:
            published.append(raw)
            recorded.append((fed.now_ns + 9000, "/scene/snapshot", SNAPSHOT_TYPE, raw))
        if step % 7 == 6:
            recorded.append((fed.now_ns + 20_000, "/scene/journal", JOURNAL_TYPE, fed.feed.take_journal()))
    return [*recorded, (fed.now_ns + 30_000, "/scene/journal", JOURNAL_TYPE, fed.feed.take_journal())], published


def test_a_journal_replays_to_the_published_snapshots_across_a_restart(tmp_path, cell):
    (first, published), (second, more) = live_run(cell), live_run(cell, epoch=99, start_s=10.0)
    run = Replay(cell, write_bag(tmp_path / "bag", first + second))
    assert list(map(SnapshotCodec(cell).encode, run)) == published + more
    result = run.finish().as_json()
    assert (result["source"], result["problems"]) == ("journal", [])
    assert result["comparison"] == {"recorded": len(published + more), "same_cell": True, "differences": []}


@pytest.mark.parametrize(("lost", "source"), [(0, "topics"), (8, "partial journal")])
def test_a_journal_with_a_gap_is_not_called_exact(tmp_path, cli, cell, lost, source):
    recorded, _ = live_run(cell)
    recorded.remove([each for each in recorded if each[2] == JOURNAL_TYPE][lost])
    result = cli(write_bag(tmp_path / "bag", recorded))[1]
    assert result["source"] == source
    assert problem(result, "SCENE_JOURNAL_GAP")
    assert result["joints"]["nest1"]["jaw_left"] == ([0.0, 0.006] if lost else [0.006, 0.006])


@pytest.mark.parametrize("options", [[], ["--no-journal"]])
def test_what_a_corrected_manifest_would_have_changed(tmp_path, cell, cli, options):
    corrected = fed_cell(tmp_path, nest_x_mm=410, more="").path
    manifest = tmp_path / "modules/test.nest/module.yaml"
    manifest.write_text(manifest.read_text().replace("to: 6,", "to: 4,"))
    comparison = cli(write_bag(tmp_path / "bag", live_run(cell)[0]), *options, cell_file=corrected)[1]["comparison"]
    found = {(each["code"], each["subject"]): each for each in comparison["differences"] if each["subject"] != "part"}
    assert not comparison["same_cell"]
    assert set(found) == {
        ("range", "nest1__jaw_left"),
        *(("pose", f"nest1__{link}") for link in ("base", "left", "right")),
    }
    assert "recorded [0, 0.006]; recomputed [0, 0.004]" in found["range", "nest1__jaw_left"]["message"]
    assert found["range", "nest1__jaw_left"]["start_s"] == pytest.approx(1.0, abs=0.15)


def test_the_text_names_the_verdict_and_each_contact(tmp_path, cell, capsys):
    stray = (at(1), "/packml", STATUS, messages.status(0, "\x1b[2J", State.IDLE))
    main(
        [
            "replay",
            str(cell.path),
            str(write_bag(tmp_path / "bag", [*recording(path=dip(1.2, 1.3) + dip(2.5, 3.0)), stray])),
        ]
    )
    text = capsys.readouterr().out
    assert text.startswith("blocked: ")
    assert "robot1__tool entered where nest1__left may have been" in text
    assert "robot1__tool hit nest1__left" in text
    assert "\x1b" not in text


def test_progress_rises_to_the_end(tmp_path, cell):
    done = []
    Replay(cell, write_bag(tmp_path / "bag", recording(seconds=60), "sqlite3"), on_progress=done.append).finish()
    assert done == sorted(done)
    assert done[0] == 0 < 0.8 < done[-1] <= 1


def test_a_mapped_packml_topic_is_read_by_the_bags_definition(tmp_path, cli):
    store = get_typestore(Stores.ROS2_JAZZY)
    store.register(get_types_from_msg("int16 phase\nstring verb", plc := "plant_msgs/msg/Plc"))
    modules = "{nest1: {state: phase, capability: verb}}"
    source = f"packml_sources: [{{topic: plc, type: {plc}, codes: standard, modules: {modules}}}]"
    reports = [(at(t), "/plc", plc, messages.Builder(store=store).serialize(plc, *rest)) for t, *rest in CLAMPED]
    bag = write_bag(tmp_path / "bag", recording([]) + reports, store=store)
    code, result = cli(bag, cell_file=fed_cell(tmp_path, more=source).path)
    assert (code, result["joints"]["nest1"]["jaw_left"]) == (0, [0.006, 0.006])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
@pytest.mark.slow
def test_flipped_bytes_in_a_bag_end_in_a_result_or_a_refusal(tmp_path, cell, cli, storage):
    file = storage_file(write_bag(tmp_path / "bag", live_run(cell)[0][:60], storage))
    whole, rng, outcomes = np.frombuffer(file.read_bytes(), np.uint8), np.random.default_rng(0), set()
    for attempt in range(20):
        spoilt = whole.copy()
        spoilt[rng.integers(len(whole), size=20)] = rng.integers(256, size=20)
        file.write_bytes(spoilt.tobytes())
        options = ["--no-journal"] * (attempt % 2)
        outcomes.add(cli(file, "--out", tmp_path / f"out{attempt}", *options)[1].get("verdict"))
    assert "unknown" in outcomes


def test_a_definition_that_would_take_for_ever_to_compile_leaves_its_topic_out(tmp_path, cli):
    bag = write_bag(tmp_path / "bag", recording(), "sqlite3")
    with closing(sqlite3.connect(storage_file(bag))) as database, database:
        change = "UPDATE message_definitions SET encoded_message_definition = ? WHERE topic_type = ?"
        database.execute(change, ("string instance\nuint8 state\nstring[5000] names", STATUS))
    assert "fixed arrays" in problem(cli(bag)[1], "SCENE_TOPIC_UNREADABLE")


@pytest.mark.parametrize("arguments", ["[" * 100_000, f'["part", "robot1__tool0", [{10**400}]]'], ids=["deep", "huge"])
def test_a_journalled_command_that_cannot_be_read_is_passed_over(tmp_path, cell, arguments):
    entries = [
        JournalEntry(EntryKind.COMMAND, at(0), "attach", arguments.encode()),
        JournalEntry(EntryKind.TICK, at(0)),
    ]
    journal = at(0), "/scene/journal", JOURNAL_TYPE, encode_batch(Batch(0, 0, cell.digest, entries))
    result = replay(cell, write_bag(tmp_path / "bag", [journal]))
    assert (result.source, dict(result.snapshot.attachments)) == ("journal", {})
