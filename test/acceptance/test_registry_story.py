"""The registry from a simulator to a planner, with a caller's own classes and only the names that are exported."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from support.meshes import CUBE_FACES, block_corners

from cell_scene import (
    GRASP_AFFORDANCE_CAPABILITY,
    PLACE_IN_AFFORDANCE_CAPABILITY,
    PLACE_ON_AFFORDANCE_CAPABILITY,
    AntipodalAffordance,
    CuroboWorldCfg,
    RigidObjectSceneProvider,
    SceneAffordanceRef,
    SceneArticulationRef,
    SceneCollisionRole,
    SceneCollisionWorldMode,
    SceneEntityRef,
    SceneEntityRegistration,
    SceneLinkRef,
    SceneManifest,
    SceneObjectRef,
    SceneRegistry,
)

ENVS = np.array([1, 0])


class Body:
    joint_names = ("slide",)

    def __init__(self, uid):
        self.uid, self.poses = uid, np.tile(np.eye(4), (2, 1, 1))

    def get_local_pose(self, to_matrix):
        return self.poses

    def get_qpos(self, target):
        return np.zeros((2, 1))

    def get_vertices(self, env_ids=None, scale=True):
        return block_corners((0, 0, 0), (0.1, 0.1, 0.1))[None]

    def get_triangles(self, env_ids=None):
        return CUBE_FACES[None]


@pytest.fixture
def sim():
    bodies = {uid: Body(uid) for uid in ("sim_cube", "task_tray_0", "cabinet", "unlisted")}
    return SimpleNamespace(get_rigid_object=bodies.get, get_articulation=bodies.get, bodies=bodies)


def test_references_and_capabilities_have_their_names():
    kinds = (SceneObjectRef, SceneArticulationRef, SceneLinkRef, SceneAffordanceRef)
    assert all(kind.__bases__ == (SceneEntityRef,) for kind in kinds)
    capabilities = (GRASP_AFFORDANCE_CAPABILITY, PLACE_ON_AFFORDANCE_CAPABILITY, PLACE_IN_AFFORDANCE_CAPABILITY)
    assert capabilities == ("affordance.grasp", "affordance.place.on", "affordance.place.in")


def test_only_listed_entities_are_taken_and_their_uids_become_aliases(sim):
    objects = {"cube": "sim_cube", "tray": "task_tray_0"}
    registry = SceneRegistry.from_simulation(sim, rigid_objects=objects, articulations={"drawer": "cabinet"})
    assert registry.entity_refs == (SceneObjectRef("cube"), SceneObjectRef("tray"), SceneArticulationRef("drawer"))
    assert registry.resolve("sim_cube", expected_type=SceneObjectRef) == SceneObjectRef("cube")
    assert "unlisted" not in registry


def test_a_rigid_object_is_its_own_geometry_and_an_articulation_is_not(sim):
    roles = {"it": SceneCollisionRole.STATIC}
    registry = SceneRegistry.from_simulation(sim, rigid_objects={"it": "sim_cube"}, collision_roles=roles)
    assert registry.collision_geometry_by_id() == {"it": sim.bodies["sim_cube"]}
    with pytest.raises(ValueError, match="geometry_provider"):
        SceneRegistry.from_simulation(sim, articulations={"it": "cabinet"}, collision_roles=roles)


def test_a_grasp_is_added_to_a_simulated_object(sim):
    owner, grasp = SceneObjectRef("workpiece"), SceneAffordanceRef("workpiece.grasp.antipodal")
    simulated = SceneRegistry.from_simulation(sim, rigid_objects={"workpiece": "sim_cube"}).lookup(owner)
    child = SceneEntityRegistration(
        ref=grasp,
        parent=owner,
        native_name="antipodal_grasp",
        affordance=AntipodalAffordance(),
        affordance_capabilities=frozenset({GRASP_AFFORDANCE_CAPABILITY, "acme.wipe"}),
        affordance_revision="antipodal-v1",
        relative_pose=np.eye(4),
    )
    parent = replace(simulated, semantic_type="cube", default_affordances={GRASP_AFFORDANCE_CAPABILITY: grasp})
    registry = SceneRegistry((parent, child))
    assert registry.resolve_affordance(owner, capability=GRASP_AFFORDANCE_CAPABILITY) == grasp
    assert registry.affordances(owner, capability="acme.wipe") == (grasp,)
    assert registry.object_semantics(owner, affordance=grasp).entity_id == "workpiece"
    assert SceneManifest.from_registry(registry).entries == registry.entity_metadata


def test_a_move_in_one_environment_reaches_that_row_of_a_planning_provider(sim):
    registry = SceneRegistry.from_simulation(
        sim,
        rigid_objects={"cube": "sim_cube", "tray": "task_tray_0"},
        collision_roles={"cube": SceneCollisionRole.DYNAMIC},
        collision_world_mode=SceneCollisionWorldMode.PER_ENV,
    )
    world = CuroboWorldCfg(
        rigid_objects=registry.collision_geometry_by_id(),
        obstacle_representation="cuboid",
        dynamic_obstacle_names=list(registry.dynamic_collision_entity_ids),
        multi_env=True,
    )
    provider = registry.make_planning_scene_provider(world, batch_size=2)
    first = provider.snapshot(timestamp=0.0, env_ids=ENVS)
    sim.bodies["task_tray_0"].poses[:, 0, 3] = 1.0
    second = provider.snapshot(timestamp=1.0, env_ids=ENVS)
    sim.bodies["sim_cube"].poses[1, 0, 3] = 0.5
    third = provider.snapshot(timestamp=2.0, env_ids=ENVS)
    counters = [(each.version, each.collision_world_revision) for each in (first, second, third)]
    assert counters == [(0, (0, 0)), (1, (0, 0)), (2, (1, 0))]
    assert third.entities["cube"].pose[:, 0, 3].tolist() == [0.5, 0.0]
    assert not first.entities["cube"].pose[:, 0, 3].any()
    assert (list(third.entities), third.collision_entity_ids) == (["cube", "tray"], ("cube",))


def test_the_direct_provider_knows_no_aliases(sim):
    provider = RigidObjectSceneProvider({"cube": sim.bodies["sim_cube"]}, collision_entity_ids=("cube",))
    assert list(provider.snapshot(timestamp=0.0, env_ids=ENVS).entities) == ["cube"]
    assert "sim_cube" not in provider.registry
