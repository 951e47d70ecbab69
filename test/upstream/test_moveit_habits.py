"""The stand-ins are only worth as much as they behave like MoveIt, so all kinds meet the same expectations."""

import json
from pathlib import Path

import pytest
from ament_index_python import get_package_share_directory
from moveit_msgs.msg import AttachedCollisionObject, CollisionObject
from support.moveit_peers import EVERY_KIND, collision_object, matrix_allowing
from support.moveit_scene import matrix
from support.worlds import box, workcell

from cell_scene.geometry.poses import pose_from_xyz_rpy as at
from cell_scene.planners.moveit.diff import removal, scene_diff

CUBE = box((0.1, 0.1, 0.1), (0.1, 0, 0))
FRAME = "arm__base"
UPSTREAM_HASHES = {  # Of moveit_msgs 2.6.0. Each covers all the types nested in it.
    "ApplyPlanningScene": "RIHS01_8e6134783db0987c0acedbfd2f16f608a8f7a54e83a7bbb372e851af419f4d72",
    "GetPlanningScene": "RIHS01_7ed7e96238b902174d985b0eb739ea08c95377e8e46a6a9014c22497faf79cd2",
}


@pytest.mark.parametrize("service", UPSTREAM_HASHES)
def test_the_services_have_upstreams_type_hashes(service):
    description = json.loads(Path(get_package_share_directory("moveit_msgs"), f"srv/{service}.json").read_text())
    hashes = {each["type_name"]: each["hash_string"] for each in description["type_hashes"]}
    assert hashes[f"moveit_msgs/srv/{service}"] == UPSTREAM_HASHES[service]


@pytest.mark.parametrize("kind", EVERY_KIND)
class TestHabits:
    @pytest.fixture
    def peer(self, moveit):
        return moveit(workcell(), ("arm", "hand"))

    def test_world_objects(self, peer):
        def xyz(name):
            return pytest.approx(matrix(peer.objects()[name].pose)[:3, 3])

        sent = [collision_object("lost", "nowhere", CUBE), collision_object("cube", FRAME, CUBE)]
        assert not peer.apply(scene_diff(sent))
        assert peer.objects().keys() == {"cube"}, "a diff is no transaction"
        assert xyz("cube") == (0.1, 0, 0), "a lone shape's pose became the object's"

        move = collision_object("cube", "nowhere", pose=at((0, 0.5, 0)))
        move.operation = CollisionObject.MOVE
        assert peer.apply(scene_diff([move]))
        assert xyz("cube") == (0, 0.5, 0), "an unknown frame counts as the planning frame"

        assert not peer.apply(scene_diff([removal("lost")]))
        assert peer.apply(scene_diff([removal("")]))
        assert not peer.objects()

    def test_attached_objects(self, peer):
        def attach(link):
            held = AttachedCollisionObject(link_name=link, object=collision_object("cube", link, CUBE))
            return peer.apply(scene_diff([], [held]))

        peer.intrude("cube")
        assert attach("nowhere"), "the answer says nothing about attached objects"
        assert (peer.objects().keys(), peer.attached().keys()) == ({"cube"}, set())
        attach("arm__link6")
        assert (peer.objects().keys(), peer.attached().keys()) == (set(), {"cube"})
        peer.apply(scene_diff([], [AttachedCollisionObject(object=removal("cube"))]))
        assert (peer.objects().keys(), peer.attached().keys()) == ({"cube"}, set()), "removing only drops it"

    def test_allowed_pairs(self, peer):
        assert {"arm__link1", "arm__link2"} in peer.allowed()
        peer.intrude("cube")
        pair = frozenset(("cube", "arm__link6"))
        peer.apply(scene_diff([], matrix=matrix_allowing({pair})))
        assert peer.allowed() == {pair}, "a matrix replaces the whole matrix"
        peer.lose("cube")
        assert not peer.allowed()

    def test_joint_values_in_a_diff_last_until_the_arm_moves(self, peer):
        diff = scene_diff([])
        diff.robot_state.joint_state.name, diff.robot_state.joint_state.position = ["hand__left_joint"], [0.01]
        peer.apply(diff)
        assert peer.positions()["hand__left_joint"] == 0.01
        peer.drive({"arm__joint1": 0.5})
        assert peer.positions()["hand__left_joint"] == 0
