"""What the viewer would draw and say, without a browser."""

import tracemalloc
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from support.cells import CellFiles, box, capability, edit, placed
from support.views import crashing_gantry, protruding_cell, record

from cell_scene.cell.load import CellRefused, load_cell
from cell_scene.example import EXAMPLE_CELL
from cell_scene.interlock.messages import Claim
from cell_scene.programs import verify_plan
from cell_scene.replay import Replay, ReplayOptions
from cell_scene.scene.offline import OfflineScene
from cell_scene.view.bag_clock import BagClock
from cell_scene.view.bag_track import BagTrack
from cell_scene.view.controls import Live, LiveState
from cell_scene.view.facts import facts_about
from cell_scene.view.figures import Look, figures_of
from cell_scene.view.moments import posed
from cell_scene.view.plan_track import PlanTrack
from cell_scene.view.protrusions import load_for_drawing, protrusions_of

EVERY_POSE = ReplayOptions(period_s=0.05)


@pytest.fixture(scope="module")
def example():
    return load_cell(EXAMPLE_CELL)


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    """The pallet's TF stops from 1 s to 3 s."""
    path = tmp_path_factory.mktemp("bags") / "cycle"
    return record(EXAMPLE_CELL, path, keep=lambda time_s, topic: topic != "/tf" or not 1 < time_s < 3)


@pytest.fixture(scope="module")
def track(example, bag):
    with closing(BagTrack(Replay(example, bag, EVERY_POSE))) as made:
        yield made


def facts(entity_id, moment):
    figure = figures_of(moment.snapshot, "robot1").get(entity_id)
    return facts_about(entity_id, moment, figure and figure.body)


def test_a_posed_snapshot_is_the_providers_own(example):
    scene = OfflineScene(example)
    scene.move(dict(zip(example.plan[0].joints, example.plan[0].path[-1], strict=True)))
    holding = scene.run("gripper1", "grip")
    assert "part" in holding.attachments
    positions = {"robot1__joint1": -0.3, "robot1__joint2": 0.1}
    drawn, real = figures_of(posed(holding, positions), "robot1"), figures_of(scene.move(positions), None)
    for name, figure in real.items():
        assert drawn[name].outline.mean(axis=0) == pytest.approx(figure.outline.mean(axis=0), abs=1e-6), name


def test_a_plan_is_drawn_along_its_steps(tmp_path):
    track = PlanTrack(verify_plan(load_cell(crashing_gantry(tmp_path))))
    assert (track.end, track.verdict) == (2, "blocked")
    jaws = [track.moment_at(place).snapshot.range_of("nest1", "jaw_left") for place in (0, 0.5, 1)]
    assert jaws == [(0, 0), (0, 0.006), (0.006, 0.006)]
    assert figures_of(track.moment_at(0.5).snapshot, "robot1")["nest1__jaw_left"].look is Look.SWEEP
    assert track.moment_at(1.5).snapshot.range_of("robot1", "z") == pytest.approx((0.115, 0.115))
    place, _, moment = track.contacts[0]
    assert place == pytest.approx(1 + 0.14 / 0.17, abs=0.01)
    assert figures_of(moment.snapshot, "robot1")["robot1__probe"].outline[:, 2].min() == pytest.approx(0.06, abs=1e-3)


def test_a_contact_on_the_way_to_a_feature_lies_where_the_slider_shows_it(tmp_path):
    files = CellFiles(tmp_path)
    motion = {"frame": "tcp", "approach_vec": [0, 0, 1], "approach_mm": 25, "retract_vec": [0, 0, -1], "retract_mm": 40}
    mechanical = {
        "structure": [box((6, 6, 50), (0, 0, -25))],
        "frames": {"tcp": {"xyz_mm": [0, 0, -50], "rpy_deg": [180, 0, 0]}},
    }
    pin = files.module(
        "pin", kind="end_effector", mechanical=mechanical, capabilities=[capability("poke", motion=motion)]
    )
    cell = files.load(
        modules=[
            placed("robot1", files.gantry(), joint_state={"z": 0.3}),
            placed("pin", pin, on="robot1.probe"),
            placed("block", files.block(mechanical={"frames": {"part_datum": {"xyz_mm": [0, 0, 100]}}})),
            placed("lid", files.block("lid", (100, 100, 1)), (0, 0, 110)),
        ],
        part={"features": {"hole": {"xyz_mm": [0, 0, 0], "normal": [0, 0, 1]}}},
        plan=[{"module": "pin", "op": "poke", "at": "part.features.hole"}],
    )
    track = PlanTrack(verify_plan(cell))
    place, _, moment = track.contacts[0]
    assert moment.snapshot.range_of("robot1", "z")[0] == pytest.approx(0.161, abs=1e-3)
    assert track.moment_at(place).snapshot.joint_positions == pytest.approx(moment.snapshot.joint_positions)
    assert track.moment_at(0.5).snapshot.modules["pin"].running == "poke"


def test_the_slider_gives_the_snapshot_that_held(example, bag, track):
    replay = Replay(example, bag, EVERY_POSE)
    by_time = {(snapshot.stamp_ns - replay.origin_ns) / 1e9: snapshot for snapshot in replay}
    assert len(by_time) > 100
    for time_s, snapshot in by_time.items():
        shown = track.moment_at(time_s).snapshot
        assert shown.version == snapshot.version
        assert np.allclose(shown.poses, snapshot.poses)


def test_thinning_keeps_every_change_of_state(example, bag, track):
    with closing(BagTrack(Replay(example, bag, EVERY_POSE), most_poses=3)) as thinned:
        pairs = [(thinned.moment_at(at).snapshot, track.moment_at(at).snapshot) for at in np.arange(0, 12, 0.04)]
    assert all((few.modules, few.reasons) == (all_.modules, all_.reasons) for few, all_ in pairs)
    assert len({few.version for few, _ in pairs}) < len({all_.version for _, all_ in pairs}) / 2


@pytest.mark.slow
def test_a_longer_bag_holds_no_more_memory(example, tmp_path, monkeypatch):
    monkeypatch.setattr("cell_scene.view.lanes.MOST_SPANS", 20)  # So that one cycle fills the lanes.
    held = []
    for cycles in (1, 1, 4):
        bag = record(EXAMPLE_CELL, tmp_path / f"bag{len(held)}", cycles)
        tracemalloc.start()
        with closing(BagTrack(Replay(replace(example, planners=()), bag, EVERY_POSE))):
            held.append(tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, "*/cell_scene/*")]))
        tracemalloc.stop()
    short, long = (sum(trace.size for trace in each.traces) for each in held[1:])
    assert long < short + 200_000


def test_a_stale_body_is_marked_with_its_source_and_age(track):
    moment = track.moment_at(2.0)
    assert figures_of(moment.snapshot, "robot1")["pallet"].look is Look.STALE
    told = facts("pallet", moment)
    assert told["Source"] == "TF frame pallet_link"
    assert float(told["Age"].removesuffix(" s")) == pytest.approx(1, abs=0.06)
    assert figures_of(track.moment_at(3.5).snapshot, "robot1")["pallet"].look is Look.PART


def test_each_kind_of_body_names_its_source(track):
    moment = track.moment_at(6.0)
    assert facts("part", moment).items() >= {"Aliases": "block", "Source": "a camera, on the topic detections"}.items()
    assert facts("part", track.moment_at(4.0))["Source"] == "held by gripper1__body"
    jaw = facts("nest1__jaw_left", moment)
    assert (jaw["Source"], jaw["Joint"]) == ("PackML of nest1 on packml (clamp runs)", "0 to 6 mm")
    assert facts("gripper1__body", moment)["Source"] == "joint states of robot1 on joint_states"
    deck = facts(next(iter(moment.snapshot.cell.shapes)), moment)
    assert (deck["Source"], deck["Age"]) == ("the cell file", "it does not age")


def test_the_axis_runs_on_when_time_jumps_back():
    clock = BagClock(SimpleNamespace(origin_ns=10**9), 0.0)
    stamps = [(0, 1), (0, 5), (1, 2), (1, 4)]
    assert [clock.advance(SimpleNamespace(epoch=epoch, stamp_ns=s * 10**9)) for epoch, s in stamps] == [0, 4, 4, 6]
    assert (clock.seconds(3 * 10**9, 0), clock.seconds(3 * 10**9, 1)) == (2, 5)


def test_a_protrusion_is_found_on_every_instance(tmp_path):
    cell, refusal = load_for_drawing(protruding_cell(tmp_path))
    found = list(protrusions_of(cell, refusal.findings))
    assert [each.link for each in found] == ["press1__body", "press2__body"]
    corners = found[0].outside.piece.outline
    assert [*corners.min(axis=0), *corners.max(axis=0)] == pytest.approx([-0.02, -0.02, 0.05, 0.02, 0.02, 0.065])


def test_any_other_refusal_leaves_nothing_to_draw(tmp_path):
    with pytest.raises(CellRefused, match="modulez"):
        load_for_drawing(edit(protruding_cell(tmp_path), "modules:", "modulez: 1\nmodules:"))


def test_live_shows_what_is_left_of_a_reserved_path(tmp_path):
    snapshot = OfflineScene(load_cell(crashing_gantry(tmp_path))).snapshot
    claim = Claim("robot1", 1, 1, 0.0, 1, 0.0, "running", 1, (0.15, 0.2), (0, 0.2, 0.1, 0.2, 0.3, 0.2), progress=1.25)
    states = [LiveState(snapshot, {})]
    live = Live(lambda: states[-1])
    assert live.moment().reserved == ()
    states.append(LiveState(snapshot, {}, (claim, replace(claim, robot="gone"))))
    (way,) = live.moment().reserved
    assert (way.joints, way.waypoints.tolist()) == (("robot1__x", "robot1__z"), [[0.15, 0.2], [0.3, 0.2]])
    assert live.moment() is live.moment()
