from types import SimpleNamespace

import numpy as np
import pytest
from support.curobo import collides, needs_curobo, real_checker
from support.volumes import channel, holds, surface_points
from support.worlds import box, workcell

from cell_scene import CuroboWorldCfg
from cell_scene.geometry.poses import pose_from_xyz_rpy as at
from cell_scene.geometry.shapes import Box, Cylinder, Mesh, Sphere
from cell_scene.planners.curobo import CuroboWorldError
from cell_scene.registry import CollisionContractError
from cell_scene.scene.offline import OfflineScene
from cell_scene.scene.provider import CellProvider

CUBE = (box((0.1, 0.2, 0.3), (0.5, 0, 0)),)
QUARTER_TURN = at((1, 2, 3), (0, 0, np.pi / 2))
HALF_ROOT = 0.5**0.5


def live_object(uid=None, mesh=None):
    mesh = mesh or channel()
    return SimpleNamespace(
        uid=uid,
        get_vertices=lambda env_ids, scale: mesh.vertices_m[None],
        get_triangles=lambda env_ids: mesh.faces[None],
        get_local_pose=lambda to_matrix: QUARTER_TURN[None],
    )


def test_a_cuboid_is_keyed_by_id_and_posed_at_its_centre_with_w_first():
    (scene,) = CuroboWorldCfg({"cube": CUBE}).scenes({"cube": QUARTER_TURN})
    assert scene["cuboid"]["cube"]["dims"] == [0.1, 0.2, 0.3]
    assert scene["cuboid"]["cube"]["pose"] == pytest.approx([1, 2.5, 3, HALF_ROOT, 0, 0, HALF_ROOT])


def test_a_mapping_key_wins_over_a_uid_and_a_mesh_has_flat_faces():
    (scene,) = CuroboWorldCfg({"tray": live_object("sim_tray")}, "mesh").scenes()
    mesh = scene["mesh"]["tray"]
    assert mesh["pose"] == pytest.approx([1, 2, 3, HALF_ROOT, 0, 0, HALF_ROOT])
    shape = Mesh(mesh["vertices"], np.array(mesh["faces"]).reshape(-1, 3))
    assert holds([shape], np.array([[0, 0, 0.075], [0.075, 0, 0.075]])).tolist() == [False, True]


def test_the_list_form_takes_uids_or_numbers():
    info = CuroboWorldCfg([live_object("sim_tray"), live_object()]).collision_world_info
    assert info.entity_ids == ("sim_tray", "obstacle_1")


def test_spheres_get_derived_names_but_the_contract_keeps_the_id():
    world = CuroboWorldCfg({"cube": CUBE}, "sphere")
    names = list(world.scenes({"cube": at()})[0]["sphere"])
    assert len(names) > 20
    assert names == [f"cube_{index}" for index in range(len(names))]
    assert world.collision_world_info.entity_ids == ("cube",)


@pytest.mark.parametrize("representation", ["cuboid", "mesh", "sphere"])
@pytest.mark.parametrize("seed", range(3))
def test_every_representation_contains_the_body(representation, seed):
    rng = np.random.default_rng(seed)
    poses = [at(rng.normal(size=3) * 0.1, rng.normal(size=3)) for _ in range(3)]
    shapes = (
        Box(tuple(rng.uniform(0.001, 0.3, 3)), body_from_shape=poses[0]),
        Cylinder(0.03, 0.4, body_from_shape=poses[1]),
        Sphere(0.02, body_from_shape=poses[2]),
        channel(),
    )
    # Scattered about the surface, since on a mesh's very surface the oracle cannot tell.
    points = surface_points(shapes, 60, rng)
    points += rng.normal(size=points.shape) * 1e-6
    assert holds(CuroboWorldCfg({"body": shapes}, representation).shapes["body"], points[holds(shapes, points)]).all()


def test_padding_goes_around_dynamic_obstacles():
    world = CuroboWorldCfg({"a": CUBE, "b": CUBE}, dynamic_obstacle_names=["a"], padding_m=0.01)
    assert [shapes[0].size_m[0] for shapes in world.shapes.values()] == pytest.approx([0.12, 0.1])


def test_the_cache_key_follows_ids_and_geometry():
    keys = [CuroboWorldCfg(objects).cache_key for objects in ({"a": CUBE}, {"a": CUBE}, {"b": CUBE}, {"a": channel()})]
    assert keys[0] == keys[1]
    assert len(set(keys)) == 3


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        (({"cube": CUBE}, "sphere", ["cube"]), "sphere world cannot have dynamic"),
        (({"cube": CUBE}, "cuboid", ["cbue"]), "Did you mean 'cube'"),
        (({"cube": CUBE}, "cuboid", "cube"), "each ID once"),
        (({"cube": CUBE}, "voxel"), "must be one of"),
        (({"cube": None},), "'cube' has no usable geometry"),
        (({"cube": ()},), "'cube' has no usable geometry"),
        (([live_object("cube", Mesh(np.zeros((0, 3)), np.zeros((0, 3))))],), "'cube' has no usable geometry"),
        (({"cube": Sphere(np.nan)},), "'cube' has no usable geometry"),
        (([live_object("a"), live_object("a")],), "2 rigid objects are named 'a'"),
    ],
)
def test_refusals(arguments, text):
    with pytest.raises(CuroboWorldError, match=text):
        CuroboWorldCfg(*arguments)


@pytest.mark.parametrize(
    ("poses", "text"),
    [
        ({}, "has no pose"),
        ({"cube": at() * np.nan}, "not a rigid"),
        ({"cube": 2 * at()}, "not a rigid"),
        ({"cube": [0] * 7}, "must be"),
    ],
)
def test_a_missing_or_bad_pose_is_refused(poses, text):
    with pytest.raises(CuroboWorldError, match=text):
        CuroboWorldCfg({"cube": CUBE}).scenes(poses)


def test_each_environment_gets_its_own_update_in_its_robots_frame():
    world = CuroboWorldCfg({"cube": CUBE, "wall": CUBE}, dynamic_obstacle_names=["cube"], multi_env=True)
    updates = world.pose_updates({"cube": [at((1, 0, 0)), at((10, 1, 0))]}, world_from_base=[at(), at((10, 0, 0))])
    assert updates == [("cube", [1.5, 0, 0, 1, 0, 0, 0], 0), ("cube", [0.5, 1, 0, 1, 0, 0, 0], 1)]


def test_a_shared_world_needs_equal_poses_after_rebasing():
    world, bases = CuroboWorldCfg({"cube": CUBE}, dynamic_obstacle_names=["cube"]), [at(), at((10, 0, 0))]
    assert len(world.pose_updates({"cube": [at((1, 0, 0)), at((11, 0, 0))]}, bases)) == 1
    with pytest.raises(CuroboWorldError, match="multi_env=True"):
        world.pose_updates({"cube": [at((1, 0, 0)), at((11, 0.001, 0))]}, bases)


def test_a_registry_validates_it_and_a_snapshot_poses_it():
    registry = (cell := workcell()).registry
    geometry, dynamic = registry.collision_geometry_by_id(), list(registry.dynamic_collision_entity_ids)
    world = CuroboWorldCfg(rigid_objects=geometry, obstacle_representation="cuboid", dynamic_obstacle_names=dynamic)
    assert registry.validate_collision_integration(world, batch_size=1) == "shared"
    (scene,) = world.scenes(OfflineScene(cell).run("nest", "clamp").as_scene_snapshot())
    assert scene["cuboid"]["nest__left"]["pose"][:3] == pytest.approx([0.4, -0.028, 0.29])
    with pytest.raises(CuroboWorldError, match="untrusted"):
        world.scenes(CellProvider(cell).tick(0).as_scene_snapshot())
    with pytest.raises(CollisionContractError, match="mode"):
        registry.validate_collision_integration(CuroboWorldCfg(geometry, "cuboid", dynamic, True), batch_size=1)


@needs_curobo
@pytest.mark.parametrize("representation", ["cuboid", "mesh"])
def test_curobo_takes_the_scenes_and_the_updates(representation):
    from curobo.types import Pose

    world = CuroboWorldCfg({"cube": CUBE}, representation, ["cube"], multi_env=True)
    checker = real_checker(world.scenes({"cube": [at(), at()]}), [representation])
    assert checker.num_envs == 2
    points = [(0.5, 0, 0), (1.09, 2.5, 3)]
    assert collides(checker, points) == [True, False]
    for name, pose, env_idx in world.pose_updates({"cube": [QUARTER_TURN, at()]}):
        checker.update_obstacle_pose(name, Pose.from_list(pose, checker.device_cfg), env_idx)
    assert collides(checker, points) == [False, True]
