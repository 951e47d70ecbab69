"""`from_simulation` and the direct provider, on a stepped MuJoCo model."""

import numpy as np
import pytest
from support.mujoco_scene import mujoco, simulate
from support.registry import counters, faults

from cell_scene import (
    FixedGeometry,
    RigidObjectSceneProvider,
    RigidObjectSceneProviderCfg,
    SceneArticulationRef,
    SceneCollisionRole,
    SceneCollisionWorldMode,
    SceneObjectRef,
    SceneRegistry,
)
from cell_scene.geometry.shapes import outline_of

DYNAMIC, STATIC = SceneCollisionRole.DYNAMIC, SceneCollisionRole.STATIC


def step(simulation, row, count=1):
    mujoco.mj_step(simulation.model, simulation.environments[row], count)


def registry_of(simulation):
    return SceneRegistry.from_simulation(
        simulation,
        rigid_objects={"cube": "sim_cube", "table": "table"},
        articulations={"drawer": "cabinet"},
        collision_roles={"cube": DYNAMIC, "table": STATIC, "drawer": DYNAMIC},
        geometry_providers={"drawer": FixedGeometry("cabinet")},
        collision_world_mode=SceneCollisionWorldMode.PER_ENV,
    )


def test_only_the_selected_entities_are_registered():
    registry = registry_of(simulate())
    assert registry.entity_refs == (SceneObjectRef("cube"), SceneObjectRef("table"), SceneArticulationRef("drawer"))
    assert dict(registry.aliases) == {"sim_cube": "cube", "cabinet": "drawer"}


def test_a_falling_cube_publishes_in_its_own_environment_until_it_rests():
    simulation = simulate(envs=2)
    provider, env_ids = registry_of(simulation).make_scene_provider(), np.array([1, 0])
    provider.snapshot(timestamp=0.0, env_ids=env_ids)
    step(simulation, 0, 50)
    falling = provider.snapshot(timestamp=0.1, env_ids=env_ids)
    assert counters(falling) == (1, (0, 1))
    heights = falling.entities["cube"].pose[:, 2, 3]
    assert heights.tolist() == [0.5, simulation.environments[0].joint("free").qpos[2]], "not one step old"
    assert heights[1] == pytest.approx(0.5 - 9.81 * 0.1**2 / 2, abs=2e-3)
    for timestamp in (2.0, 4.0):
        step(simulation, 0, 1000)
        resting = provider.snapshot(timestamp=timestamp, env_ids=env_ids)
        assert (counters(resting), resting.trusted) == ((2, (0, 2)), True)
    assert resting.entities["cube"].pose[1, 2, 3] == pytest.approx(0.07, abs=1e-3)


def test_a_pulled_drawer_advances_the_collision_revision():
    simulation = simulate()
    provider = registry_of(simulation).make_scene_provider()
    step(simulation, 0, 1000)
    provider.snapshot(timestamp=2.0, env_ids=np.arange(1))
    simulation.environments[0].joint("slide").qvel = 0.5
    step(simulation, 0, 100)
    snapshot = provider.snapshot(timestamp=2.2, env_ids=np.arange(1))
    assert (counters(snapshot), snapshot.changed_entity_ids) == ((1, (1,)), ("drawer",))
    assert snapshot.articulation_joints["drawer", "slide"].position == pytest.approx(0.1)


def test_geometry_covers_every_geom_and_a_resized_one_is_noticed():
    simulation = simulate()
    registry = SceneRegistry.from_simulation(
        simulation, rigid_objects={"tool": "tool"}, collision_roles={"tool": STATIC}
    )
    shapes = registry.collision_geometry_by_id()["tool"]
    assert [type(shape).__name__ for shape in shapes] == ["Cylinder", "Sphere", "Sphere", "Mesh"]
    np.testing.assert_allclose(outline_of(shapes).min(axis=0), [-0.11, -0.01, -0.01], atol=1e-6)
    np.testing.assert_allclose(outline_of(shapes).max(axis=0), [0.11, 0.05, 0.25], atol=1e-6)
    provider = registry.make_scene_provider()
    assert provider.snapshot(timestamp=0, env_ids=np.arange(1)).trusted
    simulation.model.geom("shaft").size[0] = 0.03
    assert faults(provider.snapshot(timestamp=1, env_ids=np.arange(1))) == [("tool", "geometry_changed")]


def test_an_articulation_can_be_one_object():
    registry = SceneRegistry.from_simulation(simulate(), articulation_objects={"box": "cabinet"})
    snapshot = registry.make_scene_provider().snapshot(timestamp=0, env_ids=np.arange(1))
    assert (registry.resolve("cabinet"), dict(snapshot.articulation_joints)) == (SceneObjectRef("box"), {})
    assert snapshot.entities["box"].pose[0, :3, 3].tolist() == [2, 0, 1]


def test_an_environment_that_does_not_exist_is_a_fault():
    snapshot = registry_of(simulate()).make_scene_provider().snapshot(timestamp=0, env_ids=np.array([-1]))
    assert "1 simulated environments" in snapshot.reasons[0]


@pytest.mark.parametrize(
    ("selection", "error", "text"),
    [
        ({"rigid_objects": {"cube": "nothing"}}, KeyError, "no rigid object with the UID 'nothing'"),
        ({"rigid_objects": {"a": "cabinet"}}, ValueError, "has moving parts"),
        ({"rigid_objects": {"a": "table"}, "articulations": {"a": "cabinet"}}, ValueError, "duplicate"),
        ({"rigid_objects": {"a": "table", "b": "table"}}, ValueError, "ambiguous"),
        ({"collision_roles": {"cube": DYNAMIC}}, KeyError, "not selected"),
        ({"articulations": {"a": "cabinet"}, "collision_roles": {"a": DYNAMIC}}, ValueError, "geometry_provider"),
    ],
)
def test_a_bad_selection_is_refused(selection, error, text):
    with pytest.raises(error, match=text):
        SceneRegistry.from_simulation(simulate(), **selection)


def test_the_direct_provider():
    simulation = simulate()
    objects = {"part": simulation.get_rigid_object("sim_cube"), "table": simulation.get_rigid_object("table")}
    cfg = RigidObjectSceneProviderCfg(translation_threshold=0.1)
    provider = RigidObjectSceneProvider(objects, collision_entity_ids=["part"], cfg=cfg)
    seen = []
    for timestamp in (0.0, 0.1, 0.2):
        seen.append(counters(provider.snapshot(timestamp=timestamp, env_ids=np.arange(1))))
        step(simulation, 0, 50)
    assert seen == [(0, (0,)), (0, (0,)), (1, (1,))]
    with pytest.raises(ValueError, match="keys of entities"):
        RigidObjectSceneProvider(objects, collision_entity_ids=["sim_cube"])
