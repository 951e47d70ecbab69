import pickle
import subprocess
import sys
from dataclasses import FrozenInstanceError, replace

import numpy as np
import pytest
from support.registry import Source, affordance, at, entity

from cell_scene import (
    GRASP_AFFORDANCE_CAPABILITY,
    Affordance,
    FixedPose,
    SceneAffordanceRef,
    SceneArticulationRef,
    SceneCollisionRole,
    SceneDynamics,
    SceneEntityRef,
    SceneEntityRegistration,
    SceneLinkRef,
    SceneObjectRef,
    SceneRegistry,
)

ARM = SceneArticulationRef("arm")


def arm(entity_id="arm"):
    return entity(entity_id, ref_type=SceneArticulationRef)


def link(entity_id, parent=ARM, native_name="hand"):
    return entity(entity_id, ref_type=SceneLinkRef, parent=parent, native_name=native_name)


def with_default(entity_id, default, capability=GRASP_AFFORDANCE_CAPABILITY):
    return entity(entity_id, default_affordances={capability: SceneAffordanceRef(default)})


@pytest.fixture
def registry():
    cube = entity("cube", role="dynamic", aliases=["sim_cube", "cube"])
    return SceneRegistry([cube, entity("table", role="static"), arm(), link("hand"), affordance("grip")])


@pytest.mark.parametrize("bad", ["", " cube", "cube\n", None, 3])
def test_an_id_is_a_trimmed_string(bad):
    with pytest.raises(ValueError, match="non-empty string"):
        SceneObjectRef(bad)


@pytest.mark.parametrize("name", ["two words", "a/b", "a\nb", "würfel"])
def test_ids_are_not_normalised(name):
    assert SceneRegistry([entity(name, ref_type=SceneEntityRef)]).resolve(name) == SceneEntityRef(name)


def test_references_of_different_types_differ():
    assert len({SceneObjectRef("a"), SceneLinkRef("a"), SceneEntityRef("a"), SceneObjectRef("a")}) == 3


def test_a_string_may_be_an_alias(registry):
    assert registry.resolve("sim_cube", expected_type=SceneObjectRef) == SceneObjectRef("cube")
    assert registry["sim_cube"].aliases == ("sim_cube",)
    assert dict(registry.aliases) == {"sim_cube": "cube"}


@pytest.mark.parametrize(
    ("identifier", "expected_type", "error", "text"),
    [
        ("cub", SceneEntityRef, KeyError, "Did you mean 'cube'"),
        (SceneObjectRef("sim_cube"), SceneEntityRef, KeyError, "alias of 'cube'"),
        (SceneLinkRef("cube"), SceneEntityRef, TypeError, "registered as SceneObjectRef"),
        (SceneEntityRef("cube"), SceneEntityRef, TypeError, "registered as SceneObjectRef"),
        ("cube", SceneLinkRef, TypeError, "not SceneLinkRef"),
        (7, SceneEntityRef, TypeError, "string or a SceneEntityRef"),
    ],
)
def test_resolve_refuses(registry, identifier, expected_type, error, text):
    with pytest.raises(error, match=text):
        registry.resolve(identifier, expected_type=expected_type)


def test_membership_agrees_with_resolve(registry):
    assert all(name in registry for name in ("cube", "sim_cube", SceneObjectRef("cube")))
    assert not any(name in registry for name in ("ball", SceneObjectRef("sim_cube"), SceneLinkRef("cube"), [1]))


def test_ids_keep_the_order_of_registration(registry):
    assert [ref.entity_id for ref in registry] == ["cube", "table", "arm", "hand", "grip"]
    assert registry.collision_world_entity_ids == ("cube", "table")
    assert (registry.dynamic_collision_entity_ids, registry.static_collision_entity_ids) == (("cube",), ("table",))


@pytest.mark.parametrize(
    ("registrations", "error", "text"),
    [
        ([entity("a"), arm("a")], ValueError, "duplicate canonical ID 'a'"),
        ([entity("a", aliases=["x"]), entity("b", aliases=["x"])], ValueError, "ambiguous"),
        ([entity("a", aliases=["b"]), entity("b")], ValueError, "collides"),
        ([link("hand")], ValueError, "unregistered parent 'arm'"),
        ([link("arm")], ValueError, "unregistered parent 'arm'"),
        ([entity("arm"), link("hand")], TypeError, "registered as SceneObjectRef"),
        ([arm(), link("hand"), link("palm")], ValueError, "already registered as 'hand'"),
        ([with_default("cube", "grip")], ValueError, "unknown"),
        ([with_default("cube", "ball"), entity("ball")], TypeError, "not SceneAffordanceRef"),
        ([with_default("ball", "grip"), entity("cube"), affordance("grip")], ValueError, "not a direct child"),
        ([with_default("cube", "grip", "acme.push"), affordance("grip")], ValueError, "does not have the capability"),
        (["cube"], TypeError, "SceneEntityRegistration"),
    ],
)
def test_a_registry_refuses(registrations, error, text):
    with pytest.raises(error, match=text):
        SceneRegistry(registrations)


def test_a_native_name_may_recur_under_another_parent_or_type():
    other = SceneArticulationRef("other")
    members = [link("a"), link("b", parent=other), affordance("c", parent=ARM, native_name="hand")]
    assert len(SceneRegistry([*members, arm(), arm("other")])) == 5


@pytest.mark.parametrize(
    ("build", "error", "text"),
    [
        (lambda: SceneEntityRegistration("cube", Source()), TypeError, "SceneEntityRef"),
        (lambda: SceneEntityRegistration(SceneObjectRef("a")), ValueError, "needs a state_provider"),
        (lambda: entity("a", object()), TypeError, "observe"),
        (lambda: entity("a", aliases="sim"), TypeError, "not one string"),
        (lambda: entity("a", aliases=["x", "x"]), ValueError, "unique"),
        (lambda: entity("a", parent=ARM), ValueError, "cannot have a parent"),
        (lambda: entity("a", dynamics="static"), TypeError, "SceneDynamics"),
        (lambda: replace(entity("a"), collision_role=SceneCollisionRole.STATIC), ValueError, "geometry_provider"),
        (lambda: entity("a", role="static", dynamics=SceneDynamics.DYNAMIC), ValueError, "no planner follows"),
        (lambda: entity("a", affordance_capabilities={"x"}), ValueError, "needs a SceneAffordanceRef"),
        (lambda: entity("a", affordance=Affordance()), ValueError, "needs a SceneAffordanceRef"),
        (lambda: entity("a", translation_threshold=-1), ValueError, "non-negative"),
        (lambda: entity("a", min_confidence=float("nan")), ValueError, r"\[0, 1\]"),
        (lambda: link("a", parent=SceneObjectRef("cube")), ValueError, "articulation"),
        (lambda: link("a", native_name=None), ValueError, "native_name"),
        (lambda: affordance("a", parent=SceneAffordanceRef("b")), ValueError, "parent"),
        (lambda: affordance("a", affordance=None), ValueError, "payload"),
        (lambda: affordance("a", affordance=Affordance()), TypeError, "AntipodalAffordance"),
        (lambda: affordance("a", affordance_revision=None), ValueError, "affordance_revision"),
        (lambda: affordance("a", relative_pose=None), ValueError, "state_provider or relative_pose"),
        (lambda: affordance("a", state_provider=Source()), ValueError, "mutually exclusive"),
        (lambda: affordance("a", relative_pose=2 * np.eye(4)), ValueError, "rigid"),
        (lambda: affordance("a", default_affordances={"x": SceneAffordanceRef("b")}), ValueError, "the parent"),
    ],
)
def test_a_registration_refuses(build, error, text):
    with pytest.raises(error, match=text):
        build()


def test_the_catalog_cannot_be_altered():
    grip = affordance("grip", relative_pose=at(z=0.1))
    registry = SceneRegistry([entity("cube", aliases=["c"]), grip])
    for held in (grip, registry.lookup("grip"), registry.registrations[1]):
        held.relative_pose[2, 3] = 9.0
        held.affordance.custom_config["width"] = 9.0
    assert registry["grip"].relative_pose[2, 3] == 0.1
    assert registry["grip"].affordance.custom_config == {}
    with pytest.raises(FrozenInstanceError):
        registry.collision_world_mode = None
    with pytest.raises(TypeError):
        registry.aliases["d"] = "cube"


def test_adding_and_removing_make_new_registries(registry):
    larger = registry.with_entities([entity("ball", role="dynamic"), affordance("pinch", parent=SceneLinkRef("hand"))])
    smaller = larger.without_entities(["arm", "sim_cube"])
    assert larger.dynamic_collision_entity_ids == ("cube", "ball")
    assert [ref.entity_id for ref in smaller] == ["table", "ball"]
    assert len(registry) == 5


def test_removing_a_default_affordance_removes_the_default():
    registry = SceneRegistry([with_default("cube", "grip"), affordance("grip")])
    assert registry.without_entities(["grip"])["cube"].default_affordances == {}


def test_a_registry_survives_pickling():
    registry = SceneRegistry(
        [replace(with_default("cube", "grip"), state_provider=FixedPose(at())), affordance("grip")]
    )
    assert pickle.loads(pickle.dumps(registry)).entity_metadata == registry.entity_metadata


def test_the_registry_loads_nothing_heavy():
    code = "import sys, cell_scene; cell_scene.SceneRegistry; print({'numba', 'pydantic', 'mujoco'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
