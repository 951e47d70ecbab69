"""Our readers against rosbags', and on the files that it refuses."""

import random
import resource
import shutil
import sqlite3
from contextlib import ExitStack, closing

import pytest
from rosbags import rosbag1, rosbag2
from support.bags import storage_file, write_bag, write_split_bag
from support.messages import CLOCK, ns
from support.shared_data import shared_data

from cell_scene.errors import CellSceneError
from cell_scene.replay.bags.bag import GAP, Bag
from cell_scene.replay.bags.writer import new_bag

KINDS = [
    *(("mcap", compression) for compression in (None, "storage", "message", "file")),
    *(("sqlite3", compression) for compression in (None, "message", "file")),
    *(("ros1", compression) for compression in (None, "bz2", "lz4")),
]


def payloads(count, size=4000, start_s=100.0):
    """Large enough to fill several chunks, and with ties between topics."""
    rng = random.Random(count)
    return [
        (ns(start_s + i // 2 * 0.01), f"/{'ba'[i % 2]}", CLOCK, b"\0\1\0\0" + rng.randbytes(size)) for i in range(count)
    ]


def read(path):
    with Bag(path) as bag:
        batches = bag.messages({topic: topic for topic in bag.topics})
        messages = [
            (t, GAP) if topic is GAP else (t, topic.name, topic.type, raw) for each in batches for t, topic, raw in each
        ]
        return messages, bag.problems


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize(("storage", "compression"), KINDS)
def test_every_kind_reads_back_in_recorded_order(tmp_path, storage, compression):
    messages = payloads(600)
    bag = write_bag(tmp_path / "x", messages, storage, compression)
    assert read(bag) == (messages, [])
    assert read(storage_file(bag)) == (messages, [])
    if bag.is_dir():
        assert read(bag / "metadata.yaml") == (messages, [])
        (bag / "metadata.yaml").write_text("rosbag2_bagfile_information: [")
        assert read(bag) == (messages, [])
        (bag / "metadata.yaml").unlink()
        assert read(bag) == (messages, [])


@pytest.mark.parametrize("name", ["{0}_run_2026_06_01-10_{0:02}_00", "{0}_2026_06_01-10_{0:02}_00", "0_run_{0}"])
def test_split_files_are_put_in_order_under_old_and_new_names(tmp_path, name):
    messages = payloads(24, size=8)
    bag = write_split_bag(tmp_path / "x", [messages[i : i + 2] for i in range(0, 24, 2)])
    for number in range(12):
        (bag / f"x_{number}.mcap").rename(bag / f"{name.format(number)}.mcap")
    assert read(bag) == (messages, [])
    (bag / f"{name.format(5)}.mcap").unlink()
    assert [problem.code for problem in read(bag)[1]] == ["SCENE_BAG_FILE_MISSING"]


def test_two_recordings_under_one_new_name_are_refused(tmp_path):
    bag = write_split_bag(tmp_path / "x", [payloads(2), payloads(2)])
    for number in range(2):
        (bag / f"x_{number}.mcap").rename(bag / f"0_run_2026_06_0{number + 1}-10_00_00.mcap")
    with pytest.raises(CellSceneError, match="several bags"):
        read(bag)


@pytest.mark.parametrize("storage", ["mcap", "sqlite3", "ros1"])
@pytest.mark.parametrize("early", [3, 700])
def test_messages_logged_at_time_zero_come_with_the_first_of_the_others(tmp_path, storage, early):
    messages = payloads(900)
    untimed = [(0, *message[1:]) for message in payloads(early)]
    bag = write_bag(tmp_path / "x", untimed + messages, storage)
    found, problems = read(bag)
    assert found == [(ns(100), *message[1:]) for message in untimed] + messages
    assert [problem.code for problem in problems] == ["SCENE_BAG_TIME_ZERO"]


def test_a_bag_that_really_begins_at_zero_is_left_alone(tmp_path):
    messages = payloads(10, start_s=0)
    assert read(write_bag(tmp_path / "x", messages)) == (messages, [])


@pytest.mark.parametrize("storage", ["mcap", "sqlite3", "ros1"])
def test_a_bag_written_topic_by_topic_comes_out_by_time(tmp_path, storage):
    messages = payloads(900)
    by_topic = sorted(messages, key=lambda message: message[1], reverse=True)
    assert read(write_bag(tmp_path / "x", by_topic, storage))[0] == messages


@pytest.mark.slow
@pytest.mark.parametrize(("storage", "compression"), KINDS)
@pytest.mark.parametrize("share", [0.3, 0.71])
def test_a_cut_file_gives_what_is_readable_and_stays_untouched(tmp_path, storage, compression, share):
    messages = payloads(900)
    file = storage_file(bag := write_bag(tmp_path / "x", messages, storage, compression))
    file.write_bytes(file.read_bytes()[: int(file.stat().st_size * share)])
    before = contents(tmp_path)
    found, problems = read(bag)
    found = [message for message in found if message[1] is not GAP]
    assert found == messages[: len(found)]
    assert len(found) > len(messages) * (share - (0.26 if compression == "bz2" else 0.05))  # bz2's blocks are 900 kB.
    assert problems[0].code == "SCENE_BAG_CUT_OFF"
    assert float(problems[0].message.split()[-2]) == pytest.approx(found[-1][0] / 1e9 - 100, abs=0.02)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("storage", ["mcap", "sqlite3", "ros1"])
def test_any_cut_or_flipped_bytes_end_in_messages_or_a_refusal(tmp_path, storage):
    file = storage_file(write_bag(tmp_path / "x", payloads(40, size=30), storage))
    whole, rng, readable = file.read_bytes(), random.Random(1), 0
    for attempt in range(400):
        spoilt = bytearray(whole[: rng.randrange(len(whole))] if attempt % 4 == 0 else whole)
        for _ in range(attempt % 4 * 3):
            spoilt[rng.randrange(len(spoilt))] = rng.randrange(256)
        file.write_bytes(spoilt)
        try:
            readable += bool(read(file)[0])
        except CellSceneError:
            continue
    assert readable > 100


def test_a_damaged_chunk_is_a_gap_and_the_rest_is_read(tmp_path):
    messages = payloads(900)
    file = storage_file(write_bag(tmp_path / "x", messages, "mcap", "storage"))
    spoilt = bytearray(file.read_bytes())
    second = spoilt.index(b"\x28\xb5\x2f\xfd", len(spoilt) // 4)
    spoilt[second : second + 4] = b"oops"
    file.write_bytes(spoilt)
    found, problems = read(file)
    assert [message[1] for message in found].count(GAP) == 1
    assert (found[0], found[-1]) == (messages[0], messages[-1])
    assert [problem.code for problem in problems] == ["SCENE_BAG_DAMAGED"]


def test_messages_that_unpack_to_more_than_a_block_may_hold_are_a_gap(tmp_path, monkeypatch):
    bag = write_bag(tmp_path / "x", payloads(10), "sqlite3", "message")
    monkeypatch.setattr("cell_scene.replay.bags.storage.MAX_BLOCK_BYTES", 30_000)
    found, (problem,) = read(bag)
    assert (found, problem.code) == ([(ns(100), GAP)], "SCENE_BAG_DAMAGED")
    assert "is larger than" in problem.message


def test_a_file_that_there_is_no_room_to_unpack_is_refused(tmp_path):
    bag = write_bag(tmp_path / "x", payloads(10), "mcap", "file")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with ExitStack() as restore:
        restore.callback(resource.setrlimit, resource.RLIMIT_FSIZE, limits)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
        with pytest.raises(CellSceneError, match="cannot be read or unpacked: File too large"):
            Bag(bag)


def test_a_view_in_the_place_of_a_table_is_not_run(tmp_path):
    file = storage_file(write_bag(tmp_path / "x", payloads(4), "sqlite3"))
    with closing(sqlite3.connect(file)) as database:
        database.executescript("ALTER TABLE topics RENAME TO other; CREATE VIEW topics AS SELECT * FROM other")
    with pytest.raises(CellSceneError, match="no readable list of topics"):
        Bag(file)


@pytest.mark.parametrize(
    "text",
    ["date: 2020-13-45", f"rosbag2_bagfile_information: {{relative_file_paths: [{'a' * 5000}]}}", None],
    ids=["no date", "no file name", "no file"],
)
def test_metadata_of_no_use_is_passed_over(tmp_path, text):
    metadata = write_bag(tmp_path / "x", payloads(4)) / "metadata.yaml"
    metadata.unlink()
    metadata.write_text(text) if text else metadata.mkdir()
    assert read(metadata.parent) == (payloads(4), [])


def test_a_killed_recorders_write_ahead_log_is_read_and_left_alone(tmp_path):
    file, crashed = storage_file(write_bag(tmp_path / "x", payloads(4), "sqlite3")), tmp_path / "crashed"
    with closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("INSERT INTO messages (topic_id, timestamp, data) VALUES (1, ?, x'00010000')", (ns(200),))
        database.commit()
        shutil.copytree(file.parent, crashed)
    before = contents(crashed)
    assert read(crashed)[0][-1][0] == ns(200)
    assert contents(crashed) == before


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_split_files_are_joined_and_a_missing_one_is_named(tmp_path, storage):
    parts = [payloads(4, 10, start_s=100 + number) for number in range(12)]
    bag = write_split_bag(tmp_path / "run", parts, storage)
    assert read(bag) == ([message for part in parts for message in part], [])
    for number in (0, 5):
        next(bag.glob(f"run_{number}.*")).unlink()
    found, problems = read(bag)
    assert [message[0] for message in found if message[1] is GAP] == [ns(101), ns(106)]
    assert [(each.code, each.subject) for each in problems] == [("SCENE_BAG_FILE_MISSING", f"run_{n}") for n in (0, 5)]
    assert "Static transforms" in problems[0].message


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        ({}, "holds no .mcap"),
        ({"a.mcap": b""}, "is empty"),
        ({"a.db3": b"text"}, "not an MCAP"),
        ({"a.bag": b"", "b.bag": b""}, "several"),
    ],
)
def test_what_is_no_bag_is_refused(tmp_path, files, complaint):
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    with pytest.raises(CellSceneError, match=complaint):
        Bag(tmp_path)


@pytest.mark.parametrize(
    "name",
    [
        "abitobot_arm",
        "turtlebot3_clean",
        "aruco_markers/aruco_transforms.bag",
        "calibration_arm_poses/calibration_poses.bag",
        "pr2_joint_states/joint_states_indexed.bag",
    ],
)
def test_real_bags_give_what_rosbags_gives(name):
    path = shared_data(f"bags/{name}")
    with (rosbag2 if path.is_dir() else rosbag1).Reader(path) as reader:
        expected = [(t, "/" + c.topic.lstrip("/"), c.msgtype, bytes(raw)) for c, t, raw in reader.messages()]
    found, problems = read(path)
    assert (sorted(found), problems) == (sorted(expected), [])
    assert [message[0] for message in found] == [message[0] for message in expected]


def test_a_new_bag_appears_whole_or_not_at_all(tmp_path):
    def write_then_fail():
        with new_bag(tmp_path / "out") as write:
            write(*payloads(1)[0])
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_then_fail()
    assert not list(tmp_path.iterdir())
    with new_bag(tmp_path / "out") as write:
        write(*payloads(1)[0])
    assert read(tmp_path / "out")[0] == payloads(1)
    with pytest.raises(CellSceneError, match="exists already"), new_bag(tmp_path / "out"):
        pass
