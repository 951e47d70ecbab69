"""What happens between two of a replay's periodic snapshots."""

import numpy as np
import pytest
from support import messages
from support.bags import write_bag
from support.fed_cell import FAR, WALL_S, fed_cell, objects_cell
from support.gripper_cell import padding_m
from support.messages import DETECTIONS, JOINTS, STATUS, TF, ns, row, seen

from cell_scene.actuation.packml import State
from cell_scene.cell.load import load_cell
from cell_scene.geometry.poses import displacement_bound
from cell_scene.replay import Replay, replay
from cell_scene.sources.stamps import Timebase
from cell_scene.sources.tf_tree.tree import TfTree

ON_THE_TOOL = row(0.0, 0.0, 0.35)


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    return fed_cell(tmp_path_factory.mktemp("cell"))


def at(step):
    return ns(WALL_S) + step * ns(0.01)


def recording(pallet=lambda step: FAR, x=lambda step: 0.0, parent="world", child="pallet_link"):
    for step in range(150):
        yield at(step), "/tf", TF, messages.tf((at(step), parent, child, pallet(step)))
        if step % 5 == 0:
            yield at(step), "/joint_states", JOINTS, messages.joints(at(step), {"x": x(step), "z": 0.3})


@pytest.mark.parametrize("source", ["tf", "detections"])
def test_one_message_that_puts_a_body_on_the_robot_is_a_contact(cell, tmp_path, source):
    recorded = list(recording(lambda step: ON_THE_TOOL if step == 103 and source == "tf" else FAR))
    for step in range(150) if source == "detections" else ():
        raw = messages.detections(at(step), "world", seen(ON_THE_TOOL if step == 103 else row(3.0), "part"))
        recorded.append((at(step), "/detections", DETECTIONS, raw))
    result = replay(cell, write_bag(tmp_path / "bag", sorted(recorded)))
    assert any(not entry.contact.possible for entry in result.contacts)


@pytest.mark.parametrize(("speed", "verdict"), [(0.0, "clear"), (0.001, "unknown")])
def test_one_bad_pose_is_listed_and_leaves_motion_unchecked(cell, tmp_path, speed, verdict):
    recorded = recording(lambda step: (np.nan,) * 7 if step == 103 else FAR, lambda step: speed * step)
    result = replay(cell, write_bag(tmp_path / "bag", recorded))
    listed = [(each.reason.code, each.start_ns, each.end_ns) for each in result.untrusted.listed]
    assert (listed, result.verdict) == ([("SCENE_POSE_INVALID", at(103), at(104))], verdict)


@pytest.mark.parametrize("seed", range(3))
def test_every_recorded_pose_lies_within_the_snapshot_of_its_moment(cell, tmp_path, seed):
    """The pallet hangs a metre from a frame that shifts and turns in fits and starts."""
    rng = np.random.default_rng(seed)
    path = np.cumsum(rng.normal(size=(150, 2)) * np.where(rng.random((150, 2)) < 0.03, 0.1, 1e-3), axis=0)
    recorded = [(at(0), "/tf_static", TF, messages.tf((0, "cart", "pallet_link", row(1.0))))]
    recorded += recording(lambda step: row(path[step, 0], 9.0, yaw=path[step, 1]), child="cart")
    snapshots = list(Replay(cell, write_bag(tmp_path / "bag", recorded)))
    assert len(snapshots) < 75
    for step, (x, yaw) in enumerate(path):
        held = [each for each in snapshots if each.stamp_ns <= at(step)][-1]
        off_m = np.linalg.norm(held.pose_of("pallet")[:2, 3] - (x + np.cos(yaw), 9.0 + np.sin(yaw)))
        assert off_m <= padding_m(held, "pallet")


@pytest.mark.parametrize("seed", range(3))
def test_so_does_every_pose_at_the_end_of_a_chain_of_several_publishers(tmp_path, seed):
    """The world is a leaf, so two of the edges are run backwards. One moves at a time, now and then with a jump."""
    rng, parents = np.random.default_rng(seed), {"arm": "root", "a": "arm", "b": "a", "cart": "root", "world": "cart"}
    places = {child: rng.normal(size=4) * 3 for child in parents}
    recorded, truth, tree = [], {}, TfTree(Timebase(None))
    for step in range(200):
        jumping = rng.choice(list(parents)) if rng.random() < 0.1 else None
        places[jumping or "b"][rng.integers(4)] += 10 ** rng.uniform(-3.5, -1) if jumping else 1e-5
        for child, parent in parents.items():
            raw = messages.tf((at(step), parent, child, row(*places[child])))
            recorded.append((at(step), "/tf", TF, raw))
            tree.add_moving(raw, at(step))
        truth[at(step)] = {name: tree.lookup("world", name) for name in "ab"}
    cell = load_cell(objects_cell(tmp_path, "ab"))
    snapshots = list(Replay(cell, write_bag(tmp_path / "bag", recorded)))
    assert len(snapshots) < 60
    for time_ns, poses in truth.items():
        held = [each for each in snapshots if each.stamp_ns <= time_ns][-1]
        for name, pose in poses.items():
            assert displacement_bound(held.pose_of(name), pose, 0.017) <= padding_m(held, name)


def test_a_measured_jaw_that_twitches_is_in_a_snapshot(cell, tmp_path):
    jaws = [
        (at(step), "/joint_states", JOINTS, messages.joints(at(step), {"jaw_left": 0.005 if step == 103 else 0.001}))
        for step in range(150)
    ]
    run = Replay(cell, write_bag(tmp_path / "bag", sorted([*recording(), *jaws])))
    held = [each for each in run if each.stamp_ns <= at(103)][-1]
    low, high = held.range_of("nest1", "jaw_left")
    assert low == high
    assert high + held.joint_stray[cell.kinematics.column["nest1__jaw_left"]] >= 0.005


def test_detections_that_cannot_be_read_are_not_clear(cell, tmp_path):
    wrong = (at(0), "/detections", TF, messages.tf((at(0), "world", "x", FAR)))
    result = replay(cell, write_bag(tmp_path / "bag", [wrong, *recording()]))
    assert (result.verdict, [reason.subject for reason in result.unchecked]) == ("unknown", ["/detections"])


@pytest.mark.parametrize(("complete_step", "verdict"), [(101, "clear"), (135, "blocked")])
def test_the_way_between_two_joint_states_is_checked_against_a_stroke_that_ends_on_it(
    cell, tmp_path, complete_step, verdict
):
    """The tool comes down between the jaws from 1.0 s to 1.4 s, with no sample on the way."""
    recorded = [each for each in recording() if each[1] == "/tf"]
    for step in (0, 30, 60, 100, 140):
        positions = {"x": 0.4, "z": 0.3 if step < 140 else 0.03}
        recorded.append((at(step), "/joint_states", JOINTS, messages.joints(at(step), positions)))
    for step, state in ((0, State.EXECUTE), (complete_step, State.COMPLETE)):
        recorded.append((at(step), "/packml", STATUS, messages.status(at(step), "nest1", state, "unclamp")))
    assert replay(cell, write_bag(tmp_path / "bag", sorted(recorded))).verdict == verdict
