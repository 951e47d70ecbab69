import gc
import os
import subprocess
import sys
import tracemalloc
from math import inf, nan

import numpy as np
import pytest
from support.volumes import channel
from support.worlds import (
    ARM_JOINTS,
    IN_NEST,
    SLIDES,
    Draft,
    X,
    box,
    crowded_cell,
    moved,
    sight,
    workcell,
    workcell_draft,
)

from cell_scene.cell.load import load_cell
from cell_scene.errors import CellSceneError
from cell_scene.example import EXAMPLE_CELL, PROBE_JOINTS, PROBE_PATH
from cell_scene.geometry.convex.hulls import Hull
from cell_scene.geometry.poses import pose_from_xyz_rpy as at
from cell_scene.geometry.shapes import Mesh, Sphere
from cell_scene.model.cell import Planner
from cell_scene.planners.builtin import create_backend
from cell_scene.planners.conformance import Conformance
from cell_scene.planners.contract import Contract, ContractBroken
from cell_scene.planners.tesseract.loading import TesseractUnavailable
from cell_scene.planners.tesseract.postures import PostureRefused
from cell_scene.scene.offline import OfflineScene
from cell_scene.scene.provider import CellProvider

# isort: split
from tesseract_robotics import tesseract_environment as commands
from tesseract_robotics import tesseract_geometry, tesseract_scene_graph
from tesseract_robotics.tesseract_collision import ContactRequest, ContactResultMap, ContactTestType
from tesseract_robotics.tesseract_common import Isometry3d

LOWERED = dict(zip(ARM_JOINTS, IN_NEST, strict=True))


class EnvironmentRig:
    def __init__(self, cell):
        self.backend = create_backend(cell, cell.planners[0])

    def lose(self, entity_id):
        self._apply(commands.ChangeLinkCollisionEnabledCommand(entity_id, False))

    def shift(self, entity_id):
        self._apply(commands.ChangeJointOriginCommand("nest__mount", Isometry3d(at((0.401, 0, 0.25)))))

    def shrink(self, entity_id):
        self._apply(commands.AddLinkCommand(self._box_link(entity_id), True))

    def intrude(self, entity_id):
        self._apply(commands.AddLinkCommand(self._box_link(entity_id)))

    def _apply(self, command):
        assert self.backend.environment().applyCommand(command)

    def _box_link(self, name):
        link, collision = tesseract_scene_graph.Link(name), tesseract_scene_graph.Collision()
        collision.geometry = tesseract_geometry.Box(0.19, 0.2, 0.04)
        link.addCollision(collision)
        return link


class TestTesseract(Conformance):
    @pytest.fixture
    def access_for(self):
        return EnvironmentRig


def synced(cell, snapshot=None):
    contract = Contract(create_backend(cell, cell.planners[0]))
    contract.sync(snapshot or OfflineScene(cell).snapshot)
    return contract


def touching(backend, positions=None):
    """The pairs in contact, on which the live manager and the Environment's own must agree."""
    environment = backend.environment().clone()
    if positions:
        environment.setState(positions)
    manager, results = environment.getDiscreteContactManager(), ContactResultMap()
    manager.contactTest(results, ContactRequest(ContactTestType.ALL))
    flat = results.flattenCopyResults()
    pairs = {(touch.a, touch.b) for touch in backend.contacts(positions)}
    assert {frozenset(flat[index].link_names) for index in range(len(flat))} == set(map(frozenset, pairs))
    return pairs


def probe_cell(*shapes, size=0.001):
    """A small cube that slides along X at a height of 75 mm, and one obstacle at the origin."""
    draft = Draft()
    draft.kinds["probe"] = "robot"
    draft.link("probe__base", None, at((0, 0, 0.075)))
    draft.link(
        "probe__tip", "probe__base", at(), box((size,) * 3), kind=SLIDES, axis=X, limits=(-5, 5), joint="probe__x"
    )
    draft.object("obstacle", at(), *shapes, dynamic=False)
    return draft.cell()


def test_the_jaws_are_joint_values_and_block_the_tool_from_the_start_of_the_stroke():
    scene = OfflineScene(cell := workcell())
    contract, jaws = synced(cell, scene.snapshot), {("hand__left", "nest__left"), ("hand__right", "nest__right")}
    assert touching(contract.backend, LOWERED) == set()
    contract.sync(scene.begin("nest", "clamp"))
    assert touching(contract.backend, LOWERED) == jaws
    contract.sync(scene.complete("nest", "clamp"))
    assert touching(contract.backend, LOWERED) == jaws
    assert [touch.distance_m for touch in contract.backend.contacts(LOWERED)] == pytest.approx([-0.002] * 2, abs=1e-4)
    values = contract.backend.environment().getCurrentJointValuesByNames(["nest__left_joint", "nest__right_joint"])
    assert values.tolist() == [0.006, -0.006]


def test_a_follower_is_set_with_its_leader():
    cell = workcell()
    environment = synced(cell, OfflineScene(cell).run("hand", "close")).backend.environment()
    assert environment.getCurrentJointValuesByNames(["hand__right_joint"]).tolist() == [-0.01]


def test_the_environment_follows_the_robot():
    scene = OfflineScene(cell := workcell())
    contract = synced(cell, scene.snapshot)
    contract.sync(scene.move({"arm__joint1": 1.0}))
    assert contract.backend.environment().getLinkTransform("hand__palm").matrix == pytest.approx(
        scene.snapshot.pose_of("hand__palm")
    )


def test_a_moved_obstacle_and_a_carried_part_are_checked():
    scene = OfflineScene(cell := workcell())
    contract = synced(cell, scene.snapshot)
    scene.attach("part", "hand__palm", at((0, 0, 0.15)))
    contract.sync(scene.snapshot)
    assert touching(contract.backend) == set()
    assert touching(contract.backend, LOWERED) == {("part", "nest__base")}
    contract.sync(sight(scene, "pallet", at((0.0, 0.0, 0.35))))
    assert ("arm__link2", "pallet") in touching(contract.backend)


@pytest.mark.parametrize(("sunk_m", "pairs"), [(0.0, set()), (0.001, {("part", "pallet")})])
def test_a_padded_part_may_rest_on_its_pallet_but_not_sink_into_it(sunk_m, pairs):
    draft = workcell_draft()
    draft.object("pallet", at((0.4, 0, 0.345 + sunk_m)), box((0.1, 0.1, 0.02)), pose_error_m=0.003)
    scene = OfflineScene(cell := draft.cell())
    scene.attach("part", "hand__palm", at((0, 0, 0.15)))
    assert touching(synced(cell, scene.snapshot).backend) == pairs


@pytest.mark.parametrize(("x_m", "inside"), [(0.0, False), (0.049, False), (0.075, True), (0.0496, True)])
def test_a_mesh_is_solid_and_its_pocket_is_free(x_m, inside):
    assert bool(touching(synced(probe_cell(channel())).backend, {"probe__x": x_m})) == inside


def test_a_large_convex_mesh_does_not_shrink():
    directions = np.concatenate([np.random.default_rng(1).normal(size=(500, 3)), [[1, 0, 0]]])
    hull = Hull.of(3 * directions / np.linalg.norm(directions, axis=1, keepdims=True))
    backend = synced(probe_cell(Mesh(hull.vertices, hull.faces, body_from_shape=at((0, 0, 0.075))))).backend
    assert touching(backend, {"probe__x": 3.0005 - 1e-5})
    assert not touching(backend, {"probe__x": 3.0005 + 1e-5})


def test_an_open_mesh_is_covered():
    whole = channel()
    assert touching(synced(probe_cell(Mesh(whole.vertices_m, whole.faces[1:]))).backend, {"probe__x": 0.075})


def test_a_body_that_starts_inside_another_is_seen():
    assert touching(synced(probe_cell(Sphere(0.5))).backend) == {("probe__tip", "obstacle")}


@pytest.mark.parametrize(
    ("positions", "text"),
    [
        ({"arm__joint1": nan}, "cannot be at nan"),
        ({"arm__joint1": inf}, "cannot be at inf"),
        ({"arm__joint1": 12.0}, "limits are -3.0 to 3.0"),
        ({"arm__jiont1": 0.0}, "Did you mean 'arm__joint1'"),
        ({"nest__left_joint": 0.0}, "moves no joint"),
    ],
)
def test_joint_values_that_tesseract_would_swallow_are_refused(positions, text):
    with pytest.raises(PostureRefused, match=text):
        synced(workcell()).backend.contacts(positions)


def test_a_robot_without_joint_states_is_not_assumed_to_stand_anywhere():
    cell = workcell()
    with pytest.raises(PostureRefused, match="no fresh joint states"):
        synced(cell, CellProvider(cell).tick(0)).backend.contacts({"arm__joint1": 0.0})


def test_a_joint_name_used_twice_is_refused_before_it_crashes_tesseract():
    draft = workcell_draft()
    draft.link("nest__lid", "nest__base", at(), joint="nest__base_joint")
    with pytest.raises(CellSceneError, match="refused the link 'nest__lid'"):
        synced(draft.cell())


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("bad", [nan, inf])
def test_a_pose_that_is_no_number_is_never_applied(bad):
    contract = synced(workcell())
    with pytest.raises(ContractBroken, match="pallet"):
        contract.sync(moved(contract.applied, {"pallet": at((bad, 0, 0))}))
    assert contract.applied is None


def test_fcl_takes_the_meshes_without_crashing():
    environment = synced(probe_cell(channel())).backend.environment()
    assert environment.setActiveDiscreteContactManager("FCLDiscreteBVHManager")
    environment.setState({"probe__x": 0.075})
    results = ContactResultMap()
    environment.getDiscreteContactManager().contactTest(results, ContactRequest(ContactTestType.ALL))
    assert len(results.flattenCopyResults()) > 0


def test_the_example_stands_on_its_table_without_a_contact_and_tells_the_jaw_story():
    scene = OfflineScene(cell := load_cell(EXAMPLE_CELL))
    contract = synced(cell, scene.snapshot)
    lowered = {
        cell.joint_names.get(name, name): value for name, value in zip(PROBE_JOINTS, PROBE_PATH[-1], strict=True)
    }
    assert contract.backend.contacts() == contract.backend.contacts(lowered) == []
    contract.sync(scene.begin("nest1", "clamp"))
    assert "nest1__jaw_left" in {touch.b for touch in contract.backend.contacts(lowered)}


def test_a_cell_without_a_robot_is_held_too():
    cell = workcell(planners=(Planner("scene"),))
    assert set(synced(cell).backend.collision_world_info.entity_ids) == set(cell.shapes)


def test_revisions_leave_no_history_and_no_garbage():
    scene = OfflineScene(cell := crowded_cell(120))
    contract = synced(cell, scene.snapshot)
    commands_at_first = contract.backend.environment().getRevision()
    snapshots = [sight(scene, "box3", at((2, -1, height))) for height in (0.5, 0.6)]
    sizes = []
    tracemalloc.start()
    for _ in range(2):
        for snapshot in snapshots * 100:
            contract.sync(snapshot)
        gc.collect()
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[1] - sizes[0] < 10_000
    assert contract.backend.environment().getRevision() == commands_at_first
    assert contract.backend.environment().getLinkTransform("box3").matrix == pytest.approx(at((2, -1, 0.6)))


@pytest.mark.parametrize(
    ("cause", "remedy"),
    [("version `GLIBCXX_3.4.32' not found", "libstdcxx"), ("No module named 'tesseract_robotics'", "pip install")],
)
def test_a_failure_to_load_names_its_remedy(cause, remedy):
    assert cause in str(TesseractUnavailable(cause))
    assert remedy in str(TesseractUnavailable(cause))


def test_loading_needs_no_folder_that_another_user_may_own(tmp_path):
    (tmp_path / "tesseract_robotics").write_text("not a folder that we can write in")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TESSERACT_")}
    command = [sys.executable, "-c", "import cell_scene.planners.tesseract.planning"]
    done = subprocess.run(command, env={**environment, "TMPDIR": str(tmp_path)}, capture_output=True, check=True)
    assert done.stdout == b""
    assert [path.name for path in tmp_path.iterdir()] == ["tesseract_robotics"]


def test_the_environment_casts_against_the_applied_world():
    cell = workcell()
    environment = synced(cell).backend.environment()
    manager, name = environment.getContinuousContactManager(), "hand__left"
    here = environment.getLinkTransform(name)

    def met_on_the_way_to(pose):
        manager.setActiveCollisionObjects([name])
        manager.setCollisionObjectsTransformCast(name, here, pose)
        manager.contactTest(found := ContactResultMap(), ContactRequest(ContactTestType.ALL))
        return {each for contact in found.flattenCopyResults() for each in contact.link_names}

    assert not met_on_the_way_to(here)
    assert "pallet" in met_on_the_way_to(environment.getLinkTransform("pallet"))
