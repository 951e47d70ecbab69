"""Our encoders against rosbags' reading of /msg, and the journal."""

from dataclasses import replace

import numpy as np
import pytest
from support import messages
from support.fed_cell import FAR, MORE, Fed, fed_cell, xyz
from support.messages import row, seen

from cell_scene.actuation.packml import Status
from cell_scene.errors import CellSceneError
from cell_scene.geometry.poses import pose_from_xyz_xyzw
from cell_scene.messages.definitions import typestore
from cell_scene.messages.journal import decode_batch
from cell_scene.messages.snapshot import ForeignSnapshot, SnapshotCodec
from cell_scene.scene.snapshot import Attachment, Reason
from cell_scene.sources.status import StatusMessage, decode_status, encode_status

SNAPSHOT = "cell_scene_ros/msg/SceneSnapshot"


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    return fed_cell(tmp_path_factory.mktemp("cell"))


def busy(cell, **options):
    fed = Fed(cell, **options).joints(x=0.1, z=0.2).see(seen(row(0.1, z=0.18, yaw=2.0), "part"))
    fed.feed.attach("part", "robot1__tool", fed.now_ns)
    return fed.status(6, "clamp").status(4, instance="größe")


@pytest.mark.parametrize("little_endian", [True, False])
def test_a_snapshot_survives_the_wire(cell, little_endian):
    snapshot, codec = busy(cell, epoch=2**62).tick(), SnapshotCodec(cell)
    message = typestore().deserialize_cdr(raw := codec.encode(snapshot), SNAPSHOT)
    assert (message.trusted, message.attached_ids, message.reasons[0].subject) == (False, ["part"], "pallet")
    assert bytes(typestore().serialize_cdr(message, SNAPSHOT)) == raw
    decoded = codec.decode(bytes(typestore().serialize_cdr(message, SNAPSHOT, little_endian=little_endian)))
    for name, value in vars(snapshot).items():
        if isinstance(value, np.ndarray):
            np.testing.assert_allclose(getattr(decoded, name), value, atol=1e-14)
            assert not getattr(decoded, name).flags.writeable
        elif name not in ("attachments", "riders"):
            assert getattr(decoded, name) == value
    grips = [each.attachments["part"].link_from_object for each in (decoded, snapshot)]
    np.testing.assert_allclose(*grips, atol=1e-14)


def test_a_foreign_cut_or_inconsistent_snapshot_is_refused(cell, tmp_path):
    codec = SnapshotCodec(cell)
    raw = codec.encode(busy(cell).tick())
    with pytest.raises(ForeignSnapshot):
        SnapshotCodec(fed_cell(tmp_path, nest_x_mm=401)).decode(raw)
    error_m = busy(cell).tick().error_m
    old_end = raw.rindex(error_m.tobytes())  # Release 0.1.0 ended its messages just before this array.
    wrongs = [raw[:length] for length in range(0, len(raw), 5) if not old_end - 12 <= length <= old_end]
    for field, change in (("trusted", lambda _: True), ("poses", lambda p: p[7:]), ("padding_m", lambda p: p * np.nan)):
        message = typestore().deserialize_cdr(raw, SNAPSHOT)
        setattr(message, field, change(getattr(message, field)))
        wrongs.append(bytes(typestore().serialize_cdr(message, SNAPSHOT)))
    for wrong in wrongs:
        with pytest.raises(CellSceneError, match="malformed"):
            codec.decode(wrong)


def test_a_status_is_what_rosbags_makes_of_the_definition():
    status = Status("nest1", 6, "clamp", 1, 9, {"bar": 5.5, "step": "two"}, "why")
    signals = {"signal_names": ["bar"], "signal_values": np.array([5.5]), "text_signal_names": ["step"]}
    theirs = messages.status(
        12,
        "nest1",
        6,
        "clamp",
        mode=1,
        cycle=9,
        text_signal_values=["two"],
        watchdog_s=0.5,
        why_unknown="why",
        **signals,
    )
    assert encode_status(status, 12, 0.5) == theirs
    assert decode_status(theirs) == StatusMessage(12, status, 0.5)
    assert encode_status(Status("n", 4), 0) == messages.status(0, "n", 4)


def test_the_journal_is_numbered_without_gaps(cell):
    fed = busy(cell, epoch=5, journal=True)
    first = typestore().deserialize_cdr(fed.feed.take_journal(), "cell_scene_ros/msg/Journal")
    assert [entry.name for entry in first.entries] == ["joint_states", "detections", "attach", "packml", "packml"]
    assert fed.feed.take_journal() is None
    fed.tick()
    assert decode_batch(fed.feed.take_journal())[:3] == (5, 5, cell.digest)


def test_a_restarted_feed_recovers_what_was_held(cell):
    after = Fed(cell)
    after.feed.recover(SnapshotCodec(cell).encode(busy(cell).tick()), after.now_ns)
    assert list(after.tick().attachments) == ["part"]


@pytest.mark.parametrize("knows_the_old_cell", [True, False])
def test_a_recalibrated_pose_is_not_overridden_by_the_recovered_one(cell, tmp_path, knows_the_old_cell):
    after = Fed(fed_cell(tmp_path, more=MORE.replace("900", "950"))).static("pallet_link", FAR)
    after.feed.recover(SnapshotCodec(cell).encode(Fed(cell).tick()), after.now_ns, cell if knows_the_old_cell else None)
    assert after.tick().trusted == knows_the_old_cell
    assert xyz(after.tick(), "blank")[1] == (0.95 if knows_the_old_cell else 0.9)


def test_a_codec_reads_each_snapshot_as_if_it_were_its_first(cell):
    """What it remembers of one message must not show in the next, wherever in the bytes a field has come to lie."""
    random, codec = np.random.default_rng(7), SnapshotCodec(cell)
    first = busy(cell).tick()
    grips = [{}, *({"part": Attachment("robot1__tool", pose_from_xyz_xyzw(row(x)))} for x in (0.1, 0.2))]
    reasons = [(), first.reasons, (Reason("SCENE_POSE_STALE", "a", "b"),)]
    for _ in range(200):
        sent = replace(
            first,
            stale_robots=frozenset(["r" * random.integers(1, 9)]),
            attachments=grips[random.integers(3)],
            reasons=reasons[random.integers(3)],
            notices=reasons[random.integers(3)],
        )
        raw = codec.encode(sent)
        assert raw == SnapshotCodec(cell).encode(sent)
        read = codec.decode(raw)
        assert (read.stale_robots, read.reasons, read.notices) == (sent.stale_robots, sent.reasons, sent.notices)
        assert [each.link_from_object[0, 3] for each in read.attachments.values()] == [
            each.link_from_object[0, 3] for each in sent.attachments.values()
        ]
