"""MoveIt's scene and robot model belong to the user: we add to them, and fit in with what is there."""

from dataclasses import replace

import numpy as np
import pytest
from lxml import etree
from moveit_msgs.msg import AttachedCollisionObject, LinkPadding, LinkScale
from support.live import until
from support.live_cell import write_cell
from support.moveit_model import write_model
from support.moveit_peers import MOVE_GROUPS, answered, collision_object, matrix_allowing
from support.moveit_scene import matrix
from support.worlds import SLIDES, Draft, add_arm, box, sight, workcell, workcell_draft

from cell_scene.cell.load import load_cell
from cell_scene.geometry.poses import pose_from_xyz_rpy as at
from cell_scene.model.cell import Planner
from cell_scene.planners.backend import PlannerAway
from cell_scene.planners.contract import Contract, ContractBroken
from cell_scene.planners.moveit.diff import scene_diff
from cell_scene.ros.moveit.move_group import MoveGroupBackend
from cell_scene.scene.offline import OfflineScene

pytestmark = pytest.mark.parametrize("kind", MOVE_GROUPS)


def filled(peer, cell):
    scene, contract = OfflineScene(cell), Contract(peer.connect(cell).backend)
    contract.sync(scene.snapshot)
    return scene, contract


def middle_of(held):
    return pytest.approx((matrix(held.pose) @ matrix(held.primitive_poses[0]))[:3, 3])


def gripping_cell():
    draft = workcell_draft()
    draft.object("part", at((0.4, 0, 0.42)), box((0.012, 0.012, 0.03)))
    draft.verb("hand", "close", {"hand__left_joint": 0.01}, touches=("part",))
    draft.resting |= {frozenset(("part", finger)) for finger in ("hand__left", "hand__right")}
    return draft.cell(planners=(Planner("arm", robot="arm", foreign_objects=("lamp", "camera")),))


def test_other_peoples_objects_joints_and_pairs_survive(moveit):
    peer = moveit(cell := gripping_cell())
    peer.intrude("lamp")
    camera = collision_object("camera", "arm__link5", box((0.01, 0.01, 0.01), (0.1, 0, 0)))
    theirs = peer.allowed() | {frozenset(("lamp", "arm__link3")), frozenset(("post", "arm__link1"))}
    peer.apply(
        scene_diff([], [AttachedCollisionObject(link_name="arm__link5", object=camera)], matrix_allowing(theirs))
    )
    peer.drive({"arm__joint1": 0.25})
    before = peer.objects()["lamp"], peer.attached()["camera"], peer.positions()

    scene, contract = filled(peer, cell)
    at_rest = peer.allowed()
    contract.sync(scene.run("hand", "close"))
    assert {"hand__left/core", "part/core"} not in at_rest
    assert "hand__left" in peer.attached()["part"].touch_links
    assert peer.allowed() >= theirs
    contract.sync(scene.run("hand", "open"))
    assert peer.allowed() == at_rest >= theirs
    assert (peer.objects()["lamp"], peer.attached()["camera"], peer.positions()) == before


def test_a_default_in_the_matrix_survives(moveit):
    peer = moveit(cell := gripping_cell())
    theirs = matrix_allowing({frozenset(("lamp", "arm__link1")), frozenset(("arm__link1", "arm__link2"))})
    theirs.default_entry_names, theirs.default_entry_values = ["lamp"], [True]
    peer.apply(scene_diff([], matrix=theirs))
    filled(peer, cell)
    held = peer.scene().allowed_collision_matrix
    assert (held.default_entry_names, held.default_entry_values) == (["lamp"], [True])
    assert {"lamp", "part"} in peer.allowed()
    assert {"lamp", "arm__link2"} not in peer.allowed()


def allow_by_default(peer, name):
    theirs = peer.scene().allowed_collision_matrix
    if name not in theirs.entry_names:
        theirs = matrix_allowing(peer.allowed() | {frozenset((name, other)) for other in theirs.entry_names})
    for row, first in zip(theirs.entry_values, theirs.entry_names, strict=True):
        row.enabled = [
            old or name in (first, second) for old, second in zip(row.enabled, theirs.entry_names, strict=True)
        ]
    theirs.default_entry_names, theirs.default_entry_values = [name], [True]
    peer.apply(scene_diff([], matrix=theirs))


def is_checked(peer, *pair):
    """A pair that the matrix does not list falls back on the defaults."""
    return set(pair) <= set(peer.scene().allowed_collision_matrix.entry_names) and set(pair) not in peer.allowed()


def test_a_link_that_is_allowed_by_default_is_still_checked_against_the_cell(moveit):
    peer = moveit(cell := workcell())
    allow_by_default(peer, "arm__link3")
    scene, contract = filled(peer, cell)
    assert all(is_checked(peer, "arm__link3", name) for name in [*peer.objects(), *peer.attached()])
    for step in (lambda: scene.attach("part", "hand__palm", at((0, 0, 0.11))), lambda: scene.detach("part")):
        step()
        contract.sync(scene.snapshot)
        assert is_checked(peer, "arm__link3", "part")
    assert {"arm__link3", "arm__link6"} in peer.allowed(), "two links are the SRDF's business"
    assert peer.scene().allowed_collision_matrix.default_entry_names == ["arm__link3"]


def test_a_default_that_moveit_does_not_report_is_dropped(moveit):
    draft = Draft()
    add_arm(draft)
    draft.object("post", at((1, 1, 0)), box((0.1, 0.1, 0.1)), dynamic=False)
    peer = moveit(cell := draft.cell())
    if not hasattr(peer, "stand_in"):
        pytest.skip("only the stand-in shows a default that the message leaves out")
    semantics = etree.parse(peer.srdf).getroot()
    for pair in semantics.xpath("disable_collisions[@link1='arm__link6' or @link2='arm__link6']"):
        semantics.remove(pair)
    etree.SubElement(semantics, "disable_default_collisions", link="arm__link6")
    peer.stop()
    peer.srdf.write_bytes(etree.tostring(semantics))
    peer.start()
    assert peer.stand_in.allows("arm__link6", "post")
    assert not peer.scene().allowed_collision_matrix.default_entry_names
    filled(peer, cell)
    assert not peer.stand_in.allows("arm__link6", "post")


@pytest.mark.parametrize("name", ["arm__link3", "nest__base"])
def test_a_default_that_is_set_later_is_noticed(moveit, name):
    peer = moveit(cell := workcell())
    _, contract = filled(peer, cell)
    allow_by_default(peer, name)
    assert not is_checked(peer, "arm__link3", "nest__base")
    contract.verify()
    assert is_checked(peer, "arm__link3", "nest__base")


@pytest.mark.parametrize(
    "shrinking",
    [
        {"link_scale": [LinkScale(link_name="arm__link3", scale=0.9)]},
        {"link_padding": [LinkPadding(link_name="arm__link3", padding=-0.01)]},
    ],
)
def test_a_shrunk_link_breaks_the_contract_and_a_grown_one_does_not(moveit, shrinking):
    peer = moveit(cell := workcell())
    grown, shrunk = scene_diff([]), scene_diff([])
    grown.link_scale = [LinkScale(link_name="arm__link2", scale=1.1)]
    peer.apply(grown)
    _, contract = filled(peer, cell)
    for field, value in shrinking.items():
        setattr(shrunk, field, value)
    peer.apply(shrunk)
    for attempt in (contract.verify, lambda: filled(peer, cell)):
        with pytest.raises(ContractBroken, match=r"\['arm__link3'\] smaller than they are"):
            attempt()


def test_a_bridge_that_starts_again_withdraws_the_pairs_of_its_last_run(moveit):
    peer = moveit(cell := gripping_cell())
    scene, contract = filled(peer, cell)
    at_rest = peer.allowed()
    contract.sync(scene.run("hand", "close"))
    scene, contract = filled(peer, cell)
    assert peer.allowed() == at_rest
    assert "part/core" in peer.objects()


def test_an_unlisted_object_breaks_the_contract_and_stays(moveit):
    peer = moveit(cell := workcell())
    peer.intrude("toolbox")
    with pytest.raises(ContractBroken, match="toolbox"):
        filled(peer, cell)
    assert "toolbox" in peer.objects()


def test_a_lost_core_is_put_back(moveit):
    peer = moveit(cell := gripping_cell())
    _, contract = filled(peer, cell)
    peer.lose("part/core")
    contract.verify()
    assert "part/core" in peer.objects()


def test_a_second_copy_of_a_carried_part_is_removed(moveit):
    peer = moveit(cell := workcell())
    scene, contract = filled(peer, cell)
    scene.attach("part", "hand__palm", at((0, 0, 0.11)))
    contract.sync(scene.snapshot)
    peer.intrude("part")
    contract.verify()
    assert "part" in peer.attached().keys() - peer.objects().keys()


def test_a_wiped_scene_is_refilled_by_the_next_revision(moveit):
    peer = moveit(cell := workcell())
    scene, contract = filled(peer, cell)
    names = peer.objects().keys()
    peer.lose("")
    contract.sync(scene.begin("nest", "clamp"))
    assert peer.objects().keys() == names


def test_a_restarted_move_group_is_refilled_in_its_new_frame(moveit, tmp_path):
    peer = moveit(cell := workcell(), root_from_world=at())
    scene, contract = filled(peer, cell)
    peer.stop()
    with pytest.raises(PlannerAway, match="planning_scene"):
        contract.verify()
    assert contract.applied is None
    write_model(tmp_path, cell, ("arm",), root_from_world=at((0, 0, 1)))
    peer.start()
    answered(lambda: contract.sync(scene.snapshot))
    assert middle_of(peer.objects()["nest__base"]) == (0.4, 0, 1.25)
    assert "hand__palm" in peer.attached()


def test_an_absent_move_group_is_named(node, kind):
    backend = MoveGroupBackend(workcell(), Planner("arm", "moveit", "arm", namespace="/nobody"), node)
    with pytest.raises(PlannerAway, match="/nobody/get_planning_scene"):
        backend.read_back()
    backend.close()


def test_fixtures_in_the_model_get_joint_states_that_outlast_the_arms(moveit):
    peer = moveit(cell := workcell(), ("arm", "hand", "nest"), root_from_world=at())
    scene, contract = filled(peer, cell)
    contract.sync(scene.run("nest", "clamp"))
    until(lambda: peer.positions()["nest__left_joint"] == 0.006)
    peer.drive({"arm__joint1": 0.5})
    assert (peer.positions()["nest__left_joint"], peer.positions()["nest__right_joint"]) == (0.006, -0.006)
    assert "nest__left/cover" in peer.objects()
    assert "nest__left" in contract.backend.collision_world_info.entity_ids


def test_a_model_with_native_names_and_its_own_root(moveit, tmp_path):
    cell = load_cell(write_cell(tmp_path))
    peer = moveit(cell, ("robot1",), native=True)
    scene, contract = filled(peer, cell)
    scene.attach("part", "robot1__tool", at((0, 0, -0.011)))
    contract.sync(scene.snapshot)
    assert peer.attached()["part"].link_name == "tool"
    assert contract.backend.read_back().bodies["part"].carrier == "robot1__tool"
    assert middle_of(peer.objects()["nest1__base"]) == (0.4, 0, 0.01)


def test_another_robot_is_refused(moveit, tmp_path):
    peer = moveit(workcell())
    with pytest.raises(ContractBroken, match=r"lacks the links \['base', 'carriage', 'tool'\]"):
        filled(peer, load_cell(write_cell(tmp_path)))
    assert not peer.objects()


def test_a_planner_without_a_robot_must_plan_in_the_cells_frame(moveit):
    peer = moveit(cell := workcell())
    with pytest.raises(ContractBroken, match="must plan in 'world', not in 'arm__base'"):
        filled(peer, replace(cell, planners=(Planner("scene"),)))


@pytest.mark.parametrize(("instances", "post_x"), [(("arm",), 0.5), (("rail", "arm"), 1.0)])
def test_the_cell_stays_in_place_when_the_robot_rides_a_rail(moveit, instances, post_x):
    draft = Draft()
    draft.link("rail__bed", None, at())
    draft.link("rail__carriage", "rail__bed", at(), kind=SLIDES, limits=(0, 1))
    draft.verb("rail", "advance", {"rail__carriage_joint": 0.5})
    add_arm(draft, parent="rail__carriage")
    draft.object("post", at((1, 1, 0)), box((0.1, 0.1, 0.1)), dynamic=False)
    peer = moveit(cell := draft.cell(), instances)
    scene, contract = filled(peer, cell)
    contract.sync(scene.run("rail", "advance"))
    assert middle_of(peer.objects()["post"]) == (post_x, 1, 0)
    until(lambda: peer.positions().get("rail__carriage_joint", 0.5) == 0.5)
    Contract(peer.backend).sync(scene.snapshot)
    assert middle_of(peer.objects()["post"]) == (post_x, 1, 0)


def test_random_histories_end_as_a_fresh_fill_does(moveit):
    def contents(peer):
        placed = peer.objects() | {name: each.object for name, each in peer.attached().items()}
        poses = {
            name: (matrix(each.pose) @ matrix(each.primitive_poses[0])).round(7).tolist()
            for name, each in placed.items()
        }
        return poses, {name: each.touch_links for name, each in peer.attached().items()}, peer.allowed()

    random, peer = np.random.default_rng(7), moveit(cell := gripping_cell(), ("arm", "hand"))
    scene, contract = filled(peer, cell)
    held = at((0, 0, 0.1))
    steps = [
        lambda: scene.begin("nest", random.choice(["clamp", "unclamp"]).item()),
        lambda: scene.run("hand", random.choice(["close", "open"]).item()),
        lambda: sight(
            scene, "pallet", at(random.uniform(-0.1, 0.1, 3) + np.array([0, 0.45, 0.2]), (0, 0, random.random()))
        ),
        lambda: scene.detach("part") if scene.snapshot.attachments else scene.attach("part", "hand__palm", held),
    ]
    for index in random.integers(len(steps), size=16):
        steps[index]()
        contract.sync(scene.snapshot)
    fresh = moveit(cell, ("arm", "hand")).connect(cell)
    Contract(fresh.backend).sync(scene.snapshot)
    assert contents(peer) == contents(fresh)
