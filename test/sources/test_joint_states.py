"""Which joint states count as measurements, and which end trust."""

from math import sin

import pytest
from support import messages
from support.cells import CellFiles, capability, joint, link, placed
from support.fed_cell import Fed, codes

from cell_scene.replay.simulation import simulate_cycle
from cell_scene.sources.feed import SceneFeed
from cell_scene.sources.joint_states import OWN_FRAME_ID

TRAVEL = (-1.0, 1.0)


def slide(name):
    return link("foot") + link("sled", (0.1,) * 3) + joint(name, "prismatic", "foot", "sled", limits=TRAVEL)


def cell_of(folder, driven=True, **door_keys):
    files = CellFiles(folder)
    door = files.module("door", slide("leaf"), capabilities=[capability("open", ("leaf", 500, "mm"))] * driven)
    modules = [
        placed("arm", files.module("arm", slide("x"), kind="robot")),
        placed("door", door, (0, 900, 0), **door_keys),
    ]
    return files.load(modules=modules, topics={"joint_states": ["joint_states", "other"]})


def test_a_zero_counts_once_the_joint_has_shown_another_value(tmp_path):
    fed = Fed(cell_of(tmp_path))
    snapshot = fed.joints(x=0.0, leaf=0.0).tick()
    assert (snapshot.range_of("arm", "x"), snapshot.range_of("door", "leaf")) == ((0, 0), TRAVEL)
    assert fed.at(0.1).joints(x=0.0, leaf=0.01).tick().range_of("door", "leaf") == (0.01, 0.01)
    assert fed.at(0.2).joints(x=0.0, leaf=0.0).tick().range_of("door", "leaf") == (0, 0)


@pytest.mark.parametrize(("listed", "position", "expected"), [(["leaf"], 0.0, (0, 0)), ([], 0.2, TRAVEL)])
def test_measured_joints_decides_where_it_is_given(tmp_path, listed, position, expected):
    fed = Fed(cell_of(tmp_path, measured_joints=listed))
    assert fed.joints(leaf=position).tick().range_of("door", "leaf") == expected


def test_a_filler_for_a_joint_that_nothing_drives_is_reported(tmp_path):
    snapshot = Fed(cell_of(tmp_path, driven=False)).joints(leaf=0.0).tick()
    assert codes(snapshot.notices) == ["SCENE_JOINT_NOT_MEASURED"]


def test_our_own_guess_is_no_measurement_when_another_node_passes_it_on(tmp_path):
    fed = Fed(cell_of(tmp_path)).joints(frame=OWN_FRAME_ID, leaf=0.5)
    assert fed.at(0.01).joints(x=0.1, leaf=0.5).tick().range_of("door", "leaf") == TRAVEL


@pytest.mark.parametrize("topic", ["joint_states", "other"])
@pytest.mark.parametrize("every", [1, 10])
def test_two_publishers_that_disagree_end_trust_until_one_stops(tmp_path, topic, every):
    fed = Fed(cell_of(tmp_path))
    for step in range(400):
        fed.at(step / 100).joints(x=0.3)
        if step < 100 and step % every == 0:
            fed.at(step / 100 + 0.004).send(topic, messages.joints(fed.now_ns, {"x": 0.25}))
        if step == 30:
            assert codes(fed.tick().reasons) == ["SCENE_JOINT_CONFLICT"]
    assert fed.tick().trusted


def test_a_relay_that_is_slow_and_late_is_no_conflict(tmp_path):
    fed = Fed(cell_of(tmp_path))
    for step in range(600):
        now_s = step / 100
        fed.at(now_s).joints(x=0.3 * sin(3 * now_s))
        if step % 10 == 0:
            fed.send("other", messages.joints(fed.now_ns, {"x": 0.3 * sin(3 * (now_s - 0.05))}))
        assert fed.tick().trusted


def test_two_arms_with_the_same_joint_names_each_have_their_topic(tmp_path):
    files = CellFiles(tmp_path)
    arm = files.module("arm", slide("x"), kind="robot")
    cell = files.load(
        modules=[
            placed("left", arm, joint_states="left/joint_states", joint_state={"x": 0.2}),
            placed("right", arm, (0, 900, 0), joint_states="right/joint_states", joint_state={"x": -0.4}),
        ]
    )
    feed = SceneFeed(cell)
    for time_ns, topic, _, raw in simulate_cycle(cell):
        feed.feed(topic, raw, time_ns)
    snapshot = feed.tick(time_ns)
    assert feed.joint_states.names_heard == {"x"}
    assert (snapshot.range_of("left", "x"), snapshot.range_of("right", "x")) == ((0.2, 0.2), (-0.4, -0.4))
    assert snapshot.trusted
