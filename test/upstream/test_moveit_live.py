"""From a PLC's message to MoveIt's scene, through the running nodes."""

from contextlib import closing

import pytest
from support.live import Rig, jaw_range
from support.live_cell import CLOSED, OPEN, STROKE, write_cell
from support.moveit_peers import MOVE_GROUPS, RealMoveItPy, StandInMoveItPy

from cell_scene.cell.load import load_cell
from cell_scene.geometry.poses import IDENTITY
from cell_scene.ros.planner_server import PlannerServer


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path, "line3") as made:
        yield made


def jaw_width_mm(peer, name="nest1__left"):
    return round(1000 * peer.objects()[name].primitives[0].dimensions[1], 1)


@pytest.mark.parametrize("kind", MOVE_GROUPS)
def test_the_bridge_waits_for_move_group_and_refills_it(rig, moveit, tmp_path):
    path = write_cell(tmp_path, more="planners: [{backend: moveit}]")
    for role in ("scene_registry", "scene_provider", "actuation_bridge"):
        rig.launch_node(role, path)
    rig.until(lambda: rig.applied and "Start move_group" in rig.applied[-1].problem)
    rig.until_ok(False)

    peer = moveit(load_cell(path), ("robot1",), namespace="/line3", native=True)
    rig.settled(STROKE)
    assert jaw_width_mm(peer) == 26
    rig.bring_to("clamp", CLOSED)
    assert jaw_width_mm(peer) == 20

    peer.stop()
    rig.until_ok(False)
    peer.start()
    rig.settled(CLOSED)
    assert jaw_width_mm(peer) == 20

    peer.intrude("toolbox")
    rig.until(lambda: "toolbox" in rig.applied[-1].problem)
    rig.until_ok(False)
    peer.lose("toolbox")
    rig.settled(CLOSED)


@pytest.mark.parametrize("kind", MOVE_GROUPS)
def test_an_object_that_is_not_ours_stops_the_launch(rig, moveit, tmp_path):
    path = write_cell(tmp_path, more="planners: [{backend: moveit}]")
    moveit(load_cell(path), ("robot1",), namespace="/line3", native=True).intrude("toolbox")
    suite = rig.launch_suite(path)
    assert suite.wait() == 1
    assert "toolbox" in suite.output
    assert not rig.snapshots


@pytest.mark.parametrize("kind", [StandInMoveItPy, RealMoveItPy])
def test_a_moveit_py_program_follows_the_cell(rig, moveit, tmp_path):
    path = write_cell(tmp_path, more="planners: [{backend: moveit_py}]")
    cell = load_cell(path)
    peer = moveit(cell, ("robot1", "nest1"), namespace="/line3", root_from_world=IDENTITY).connect(cell)
    rig.launch_suite(path)
    rig.snapshot(lambda each: each.trusted)
    rig.until_ok(False)
    with closing(PlannerServer(rig.node, peer.backend)):
        rig.bring_to("clamp", CLOSED)
        rig.until(lambda: peer.positions()["nest1__jaw_left"] == 0.006)
        rig.bring_to("unclamp", OPEN)
        rig.until(lambda: peer.positions()["nest1__jaw_left"] == 0)
        rig.plant.enter("ABORTED")  # Our own joint states go on, and must not pass for a measurement.
        rig.snapshot(lambda each: jaw_range(each) == STROKE)
        rig.until(lambda: jaw_width_mm(peer, "nest1__left/cover") == 26)
    rig.until_ok(False)
