"""Refusals at start-up, lifecycle transitions, and reloading a changed cell file."""

import pytest
from cell_scene_ros import srv
from cell_scene_ros.msg import Manifest
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from support.live import DEADLINE_S, LATCHED, cell_scene, xyz_of
from support.live_cell import OPEN, STROKE, write_cell

from cell_scene.ros.client import SceneClient
from cell_scene.ros.runtime.peers import ROLES

MISMATCH = "OCM_ACTUATION_UNIT_MISMATCH"


def test_a_unit_mismatch_stops_run_and_each_executable_before_anything_is_published(rig):
    cell = write_cell(rig.folder, units="deg")
    manifests = rig.record(Manifest, "scene/manifest", LATCHED)
    rig.launch_suite(cell)
    for role in ("scene_validator", *ROLES):
        rig.launch_node(role, cell)
    for program in rig.programs.values():
        assert program.wait() == 1
        assert MISMATCH in program.output
        assert "Traceback" not in program.output
    assert [*rig.snapshots, *rig.applied, *rig.oks, *manifests] == []


def test_a_planner_that_cannot_be_read_back_is_refused(rig):
    cell = write_cell(rig.folder, more="planners: [{name: arm, backend: moveit, robot: robot1}]")
    run = rig.launch_suite(cell, planner_wait_s=1)
    assert run.wait() == 1
    assert "move_group" in run.output
    assert not rig.snapshots


@pytest.mark.parametrize(("parameters", "cause"), [({"lease_s": -1}, "lease_s"), ({"journal": 3}, "journal")])
def test_a_bad_parameter_is_named(rig, parameters, cause):
    provider = rig.launch_node("scene_provider", write_cell(rig.folder), **parameters)
    assert provider.wait() == 1
    assert cause in provider.output
    assert "Traceback" not in provider.output


@pytest.fixture(scope="module")
def cell(shared_rig):
    shared_rig.launch_nodes(write_cell(shared_rig.folder))
    shared_rig.settled(STROKE)
    return shared_rig


def change(cell, role, label):
    return cell.call(ChangeState, f"{role}/change_state", transition=Transition(label=label)).success


def test_only_an_active_provider_is_trusted(cell):
    epoch = cell.bring_to("unclamp", OPEN).epoch
    assert change(cell, "scene_provider", "deactivate")
    cell.until_ok(False)
    assert not change(cell, "scene_provider", "deactivate")
    assert cell.call(GetState, "scene_provider/get_state").current_state.label == "inactive"
    assert change(cell, "scene_provider", "activate")
    assert cell.settled(STROKE).epoch != epoch


def test_a_node_and_the_validator_refuse_to_join_with_other_files(cell, tmp_path):
    other = write_cell(tmp_path, nest_x_mm=410)
    assert change(cell, "scene_provider", "deactivate")
    published = len(cell.snapshots)
    strangers = [
        cell.launch_node(role, other, name=f"other_{role}", discovery_s=5)
        for role in ("scene_validator", "scene_provider")
    ]
    for stranger in strangers:
        assert stranger.wait() == 1
        assert "SCENE_DIGEST_MISMATCH" in stranger.output
    assert {each.digest for each in cell.snapshots[published - 1 :]} == {cell.snapshots[published - 1].digest}
    assert change(cell, "scene_provider", "activate")
    cell.settled(STROKE)


def test_a_changed_file_is_judged_first_and_then_loaded_as_a_new_epoch(cell):
    def reload():
        return cell_scene("reload", "--namespace", cell.namespace, "--timeout", DEADLINE_S)

    before = cell.bring_to("unclamp", OPEN)
    with SceneClient(cell.folder / "cell.yaml", node=cell.node) as scene:
        write_cell(cell.folder, units="deg")
        refused = reload()
        assert (refused.returncode, MISMATCH in refused.stderr) == (1, True)
        assert cell.settled(OPEN).epoch == before.epoch

        write_cell(cell.folder, nest_x_mm=450)
        assert reload().returncode == 0
        after = cell.settled(STROKE)
        assert (after.epoch != before.epoch, after.digest != before.digest) == (True, True)
        assert xyz_of(after, "nest1__base") == (0.45, 0.0, 0.0)
        assert cell.call(srv.ResolveName, "scene/resolve_name", name="carrier_7").success
        followed = scene.wait_for(lambda each: each.trusted and each.epoch == after.epoch, DEADLINE_S)
        assert followed.pose_of("nest1__base")[0, 3] == pytest.approx(0.45)
