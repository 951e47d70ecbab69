from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from support.registry import entity

from cell_scene import (
    CollisionContractError,
    CollisionWorldInfo,
    FixedGeometry,
    SceneCollisionRole,
    SceneCollisionWorldMode,
    SceneRegistry,
)

SHARED, PER_ENV = SceneCollisionWorldMode
ENTITIES = [
    entity("cube", role="dynamic", aliases=["sim_cube"]),
    entity("table", role="static"),
    entity("label", geometry_provider=FixedGeometry("label shape")),
]
REGISTRY = SceneRegistry(ENTITIES)


def planner(**changes):
    info = CollisionWorldInfo(("table", "cube"), ("cube",), "shared", supports_updates=True)
    return SimpleNamespace(collision_world_info=replace(info, **changes))


def test_geometry_by_id_leaves_out_the_role_none():
    assert REGISTRY.collision_geometry_by_id() == {"cube": "cube shape", "table": "table shape"}
    assert REGISTRY.collision_geometry_by_id(SceneCollisionRole.STATIC) == {"table": "table shape"}
    assert REGISTRY.collision_geometry_by_id(SceneCollisionRole.NONE) == {"label": "label shape"}


def test_a_planning_provider_is_fresh_and_checked():
    first, second = (REGISTRY.make_planning_scene_provider(planner(), batch_size=1) for _ in range(2))
    assert first is not second
    assert (first.collision_entity_ids, first.collision_world_mode) == (("cube",), SHARED)
    with pytest.raises(ValueError, match="batch_size=1"):
        first.snapshot(timestamp=0, env_ids=np.arange(2))


@pytest.mark.parametrize(
    ("changes", "text"),
    [
        ({"entity_ids": ("cube",)}, r"collision world: \['table'\] missing from the planner"),
        ({"entity_ids": ("cube", "table", "wall")}, r"the planner holds \['wall'\]"),
        ({"entity_ids": ("cube", "table", "table")}, "more than once"),
        ({"dynamic_entity_ids": ()}, r"dynamic obstacles: \['cube'\] missing"),
        ({"dynamic_entity_ids": ("cube", "table")}, r"dynamic obstacles: the planner holds \['table'\]"),
        ({"dynamic_entity_ids": ("sim_cube",)}, "'sim_cube' is an alias, use 'cube'"),
        ({"supports_updates": False}, "does not support dynamic collision updates"),
        ({"batch_mode": "per_env"}, "'shared' in the registry, but 'per_env' in the planner"),
    ],
)
def test_a_planner_that_disagrees_is_refused(changes, text):
    with pytest.raises(CollisionContractError, match=text):
        REGISTRY.make_planning_scene_provider(planner(**changes), batch_size=1)


def test_every_breach_is_listed():
    with pytest.raises(CollisionContractError) as caught:
        REGISTRY.validate_collision_integration(SimpleNamespace(collision_world_info=None), batch_size=1)
    assert len(caught.value.problems) == 4


def test_missing_geometry_is_never_left_out():
    registry = SceneRegistry([ENTITIES[0], entity("table", role="static", geometry_provider=FixedGeometry(None))])
    with pytest.raises(ValueError, match=r"\['table'\] returned None"):
        registry.collision_geometry_by_id()
    with pytest.raises(CollisionContractError, match=r"no geometry is registered for \['table'\]"):
        registry.validate_collision_integration(planner(), batch_size=1)


def test_an_external_provider_is_checked():
    def validate(provider, **changes):
        return REGISTRY.validate_collision_integration(planner(**changes), batch_size=1, scene_provider=provider)

    camera = SimpleNamespace(collision_entity_ids=("cube",))
    assert validate(camera) is SHARED
    with pytest.raises(CollisionContractError, match="missing from the provider"):
        validate(SimpleNamespace(collision_entity_ids=()))
    with pytest.raises(CollisionContractError, match="missing from the planner"):
        validate(camera, entity_ids=("cube",))
    with pytest.raises(TypeError, match="collision_entity_ids"):
        validate(object())


def test_a_planner_must_describe_its_world():
    with pytest.raises(TypeError, match="collision_world_info"):
        REGISTRY.validate_collision_integration(object(), batch_size=1)


def test_a_static_world_needs_no_mode_or_updates():
    static = planner(entity_ids=("table",), dynamic_entity_ids=(), batch_mode=None, supports_updates=False)
    assert SceneRegistry(ENTITIES[1:]).validate_collision_integration(static, batch_size=8) is None


@pytest.mark.parametrize(
    ("stated", "batch_size", "mode"), [(None, 1, SHARED), (PER_ENV, 1, PER_ENV), (SHARED, 4, SHARED)]
)
def test_the_mode_in_effect(stated, batch_size, mode):
    registry = SceneRegistry(ENTITIES, collision_world_mode=stated)
    assert registry.resolve_collision_world_mode(batch_size=batch_size) is mode


def test_several_environments_need_an_explicit_mode():
    with pytest.raises(ValueError, match="explicit collision_world_mode"):
        REGISTRY.make_scene_provider(batch_size=2)
    with pytest.raises(ValueError, match="explicit collision_world_mode"):
        REGISTRY.make_scene_provider().snapshot(timestamp=0, env_ids=np.arange(2))
