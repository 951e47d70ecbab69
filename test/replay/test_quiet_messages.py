"""Messages that replay does not feed, since they say nothing new, change no finding."""

from bisect import bisect_right
from collections import Counter

import numpy as np
import pytest
from support import messages
from support.bags import write_bag
from support.fed_cell import BOX, FAR, WALL_S, fed_cell, objects_cell
from support.messages import DETECTIONS, JOINTS, STATUS, TF, ns, row, seen

from cell_scene.actuation.packml import State
from cell_scene.cell.load import load_cell
from cell_scene.messages.tf import encode_transforms
from cell_scene.replay import Replay, ReplayOptions, replay
from cell_scene.sources.feed import SceneFeed

FRAMES = [f"crate{number}" for number in range(24)]
EVERY_MESSAGE = ReplayOptions(period_s=0)


def at(seconds):
    return ns(WALL_S) + ns(seconds)


@pytest.fixture
def fed(monkeypatch):
    """Counts what the feed is given on each topic."""
    counts = Counter()
    feed = SceneFeed.feed

    def counting(self, topic, raw, now_ns):
        counts[topic] += 1
        return feed(self, topic, raw, now_ns)

    monkeypatch.setattr(SceneFeed, "feed", counting)
    return counts


@pytest.fixture(scope="module")
def crates(tmp_path_factory):
    return load_cell(objects_cell(tmp_path_factory.mktemp("crates"), FRAMES))


def rounds_of_tf(shape, change=lambda step, index, transform: transform):
    """Two seconds at 100 Hz. Each crate creeps, and has a stamp of its own."""
    rng = np.random.default_rng(0)
    recorded = []
    for step in range(200):
        sent = [
            change(step, index, (at(step / 100) + index, "world", frame, row(index + step / 1000)))
            for index, frame in enumerate(FRAMES)
            if shape != "changing" or step in (0, 199) or rng.random() > 0.2
        ]
        for transforms in [[each] for each in sent] if shape == "single" else [sent]:
            recorded.append((at(step / 100 + 0.001), "/tf", TF, encode_transforms(transforms), transforms))
    return recorded


@pytest.mark.parametrize("shape", ["single", "together", "changing"])
def test_every_pose_lies_in_its_snapshot_even_one_that_jumps_out_and_back(tmp_path, crates, fed, shape):
    def jump(step, index, transform):
        return (*transform[:3], row(index + 1.0)) if (step, index) in ((53, 3), (54, 4), (137, 20)) else transform

    recorded = rounds_of_tf(shape, jump)
    run = Replay(crates, write_bag(tmp_path / "bag", [each[:4] for each in recorded]))
    snapshots = list(run)
    assert run.finish().messages == len(recorded)
    assert fed["/tf"] < 0.5 * sum(len(each[4]) for each in recorded)
    stamps_ns = [snapshot.stamp_ns for snapshot in snapshots]
    for time_ns, _, _, _, transforms in recorded:
        snapshot = snapshots[bisect_right(stamps_ns, time_ns) - 1]
        for _, _, frame, pose in transforms:
            entity = crates.entity_row[frame]
            assert abs(snapshot.poses[entity, 0, 3] - pose[0]) <= snapshot.padding_m[entity]
    assert run.finish().last_seen["crate7"][0, 3] == 7.199


@pytest.mark.parametrize(
    ("fault", "code"),
    [
        (lambda stamp, parent, child, pose: (stamp, parent, child, (*pose[:6], 1.02)), "SCENE_POSE_INVALID"),
        (lambda stamp, *rest: (stamp + ns(5), *rest), "SCENE_STAMP_IN_FUTURE"),
        (lambda stamp, *rest: (stamp - ns(5), *rest), "SCENE_TIME_JUMPED"),
        (lambda stamp, parent, child, pose: (stamp, child, child, pose), "SCENE_TF_INVALID"),
    ],
)
def test_one_bad_transform_among_many_good_ones_is_reported(tmp_path, crates, fault, code):
    recorded = rounds_of_tf("single", lambda step, index, each: fault(*each) if (step, index) == (104, 9) else each)
    result = replay(crates, write_bag(tmp_path / "bag", [each[:4] for each in recorded]))
    (episode,) = [each for each in result.untrusted.listed + result.notices.listed if each.reason.code == code]
    assert result.seconds(episode.start_ns) == pytest.approx(1.04)


def test_a_shaking_camera_keeps_its_whole_history(tmp_path, fed):
    path = objects_cell(tmp_path, FRAMES)
    path.write_text(path.read_text() + f"  - {{entity_id: part, {BOX}}}\n")
    recorded = [each[:4] for each in rounds_of_tf("single")]
    for step in range(200):
        stamp_ns = at(step / 100)
        recorded.append((stamp_ns, "/tf", TF, messages.tf((stamp_ns, "world", "camera", row(0.05 * (step % 2))))))
        if step % 20 == 19:
            picture = messages.detections(at(step / 100 - 0.05), "camera", seen(row(0.0, 3.0), "part"))
            recorded.append((stamp_ns, "/detections", DETECTIONS, picture))
    result = replay(load_cell(path), write_bag(tmp_path / "bag", sorted(recorded, key=lambda each: each[0])))
    assert result.last_seen["part"][:3, 3].tolist() == [0.0, 3.0, 0.0]
    assert fed["/tf"] < 0.5 * len(recorded)


def findings(result):
    contacts = [(each.contact.b, each.cause, round(result.seconds(each.stamp_ns), 2)) for each in result.contacts]
    reasons = {each.reason.code for each in result.untrusted.listed + result.notices.listed}
    return result.verdict, result.messages, contacts, reasons, bool(result.unchecked), result.snapshot.epoch


FAULTS = {
    "none": lambda t, stamp_s, x: (stamp_s, x),
    "lost": lambda t, stamp_s, x: None if 3.0 < t < 3.3 else (stamp_s, x),
    "not a number": lambda t, stamp_s, x: (stamp_s, np.nan if 3.0 < t < 3.7 else x),
    "two publishers": lambda t, stamp_s, x: (stamp_s, x + 0.2 * (3.0 < t < 3.1 and round(t * 100) % 2)),
    "clock stepped back": lambda t, stamp_s, x: (stamp_s - 0.6 * (t > 3.0), x),
    "frozen": lambda t, stamp_s, x: (min(stamp_s, 3.0), x),
    "falling behind": lambda t, stamp_s, x: (stamp_s / 2, x),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_joint_states_in_bulk_give_the_findings_of_one_by_one(tmp_path, fed, fault):
    """The tool dips between the jaws, and they close on it for a moment."""
    cell = fed_cell(tmp_path, more="")
    reports = [(0, "unclamp", 6), (0, "unclamp", 17), (1.033, "clamp", 6), (1.167, "clamp", 17)]
    recorded = [(at(0), "/tf_static", TF, messages.tf((0, "world", "pallet_link", FAR)))]
    recorded += [
        (at(t), "/packml", STATUS, messages.status(0, "nest1", State(code), name)) for t, name, code in reports
    ]
    for t in (np.arange(500) / 100).tolist():
        if sent := FAULTS[fault](t, t, 0.4):
            positions = {"x": sent[1], "z": np.interp(t, [0, 1, 1.2, 2], [0.3, 0.05, 0.05, 0.3])}
            recorded.append((at(t), "/joint_states", JOINTS, messages.joints(at(sent[0]), positions)))
    bag = write_bag(tmp_path / "bag", sorted(recorded, key=lambda each: each[0]))
    in_bulk = findings(replay(cell, bag))
    assert fed["joint_states"] < 350
    assert in_bulk == findings(replay(cell, bag, EVERY_MESSAGE))
    assert in_bulk[2]
