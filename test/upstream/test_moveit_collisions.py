"""What MoveIt's own collision checker and planner make of the scene that we give them."""

import threading
from dataclasses import replace

import pytest
from support.live import until
from support.moveit_peers import REAL, RealMoveGroup, RealMoveItPy
from support.worlds import ABOVE_NEST, ARM_JOINTS, IN_NEST, box, workcell, workcell_draft

from cell_scene.cell.load import load_cell
from cell_scene.example import EXAMPLE_CELL
from cell_scene.geometry.poses import pose_from_xyz_rpy as at
from cell_scene.planners.contract import Contract
from cell_scene.programs import verify_plan
from cell_scene.scene.offline import OfflineScene

ABOVE, INSIDE = (dict(zip(ARM_JOINTS, posture, strict=True)) for posture in (ABOVE_NEST, IN_NEST))
MODELS = [("arm",), ("arm", "hand"), ("arm", "hand", "nest")]


def moved(scene, entity_id, pose):
    """A snapshot in which only the pose differs. A provider would also pad the object for its speed."""
    poses = scene.snapshot.poses.copy()
    poses[scene.cell.entity_row[entity_id]] = pose
    return replace(scene.snapshot, poses=poses)


@pytest.fixture
def following(moveit):
    """A MoveIt that holds the cell, and a function that gives it a snapshot and says if a posture collides."""

    def start(cell, instances=("arm",)):
        peer = moveit(cell, instances, root_from_world=at((1, 2, 3), (0, 0, 1))).connect(cell)
        contract = Contract(peer.backend)

        def collides(snapshot, posture):
            contract.sync(snapshot)
            return peer.collides(posture, group="")

        return peer, OfflineScene(cell), collides

    return start


@pytest.mark.parametrize("instances", MODELS, ids="+".join)
@pytest.mark.parametrize("kind", REAL)
def test_the_jaw_story(following, instances):
    _, scene, collides = following(workcell(), instances)
    assert not collides(scene.snapshot, INSIDE)
    assert collides(scene.begin("nest", "clamp"), INSIDE)
    assert collides(scene.complete("nest", "clamp"), INSIDE)
    assert not collides(scene.snapshot, ABOVE)
    assert collides(scene.begin("nest", "unclamp"), INSIDE)
    scene.complete("nest", "unclamp")
    until(lambda: not collides(scene.snapshot, INSIDE))  # Jaws in the model follow their joint states.


@pytest.mark.parametrize("kind", [RealMoveGroup])
def test_ompl_plans_into_the_open_nest_only(following):
    peer, scene, collides = following(workcell())
    collides(scene.snapshot, ABOVE)
    assert peer.plan(ABOVE, INSIDE)[-1] == pytest.approx(IN_NEST, abs=1e-4)
    collides(scene.run("nest", "clamp"), ABOVE)
    assert peer.plan(ABOVE, INSIDE) == []


@pytest.mark.parametrize("kind", REAL)
def test_a_moved_object_collides_where_it_now_is(following):
    _, scene, collides = following(workcell())
    assert not collides(scene.snapshot, ABOVE)
    assert collides(moved(scene, "part", at((0.4, 0, 0.5))), ABOVE)
    assert not collides(moved(scene, "part", at((0.4, 0.3, 0.5))), ABOVE)


@pytest.mark.parametrize("instances", MODELS[:2], ids="+".join)
@pytest.mark.parametrize("kind", REAL)
def test_a_carried_part_may_rest_on_its_pallet_but_not_enter_it(following, instances):
    draft = workcell_draft()
    draft.object("part", at((0.4, 0, 0.39)), box((0.012, 0.012, 0.03)))
    draft.object("pallet", at((0.4, 0, 0.365)), box((0.1, 0.1, 0.02)))
    _, scene, collides = following(draft.cell(margin_m=0.005), instances)
    scene.attach("part", "hand__palm")
    assert not collides(scene.snapshot, ABOVE)
    assert collides(moved(scene, "pallet", at((0.4, 0, 0.366))), ABOVE)


@pytest.mark.parametrize("instances", MODELS[:2], ids="+".join)
@pytest.mark.parametrize("kind", REAL)
def test_fingers_may_touch_a_part_only_while_they_close_on_it(following, instances):
    draft = workcell_draft()
    draft.object("part", at((0.4, 0, 0.42)), box((0.012, 0.036, 0.03)))
    draft.verb("hand", "close", {"hand__left_joint": 0.01}, touches=("part",))
    _, scene, collides = following(draft.cell(), instances)
    assert collides(scene.snapshot, ABOVE)
    assert not collides(scene.run("hand", "close"), ABOVE)
    assert collides(scene.run("hand", "open"), ABOVE)


@pytest.mark.parametrize("kind", REAL)
def test_the_examples_whole_cycle_is_free(moveit):
    cell = load_cell(EXAMPLE_CELL)
    peer = moveit(cell, (cell.planners[0].robot,), native=True).connect(cell)
    contract, native = Contract(peer.backend), cell.instances[cell.planners[0].robot].joints
    carried = set()
    for step in verify_plan(cell).steps:
        for snapshot in (step.during, step.after):
            contract.sync(snapshot)
            posture = {name: snapshot.joint_positions[cell.kinematics.column[joint]] for name, joint in native.items()}
            assert not peer.collides(posture), step.label
            carried |= peer.attached().keys() & cell.objects.keys()
    assert carried


@pytest.mark.timeout(120)
@pytest.mark.parametrize("kind", [RealMoveItPy])
def test_a_program_may_use_the_monitor_while_it_is_kept_in_step(following):
    peer, scene, collides = following(workcell())
    snapshots = [scene.snapshot, scene.run("nest", "clamp")] * 20
    contract = Contract(peer.backend)
    server = threading.Thread(target=lambda: [contract.sync(snapshot) for snapshot in snapshots])
    server.start()
    while server.is_alive():
        with peer.monitor.read_write() as held:
            assert held.planning_scene_message.robot_model_name == "model"
        peer.monitor.update_frame_transforms()
    assert contract.applied is snapshots[-1]
    assert collides(snapshots[-1], INSIDE)
