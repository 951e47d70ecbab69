from dataclasses import replace

import numpy as np
import pytest
from support.registry import Observer, Source, affordance, at, entity

from cell_scene import (
    GRASP_AFFORDANCE_CAPABILITY,
    PLACE_IN_AFFORDANCE_CAPABILITY,
    PLACE_ON_AFFORDANCE_CAPABILITY,
    AmbiguousSceneAffordanceError,
    AntipodalAffordance,
    AxisAlignAffordance,
    ContainerAffordance,
    RelationTargetGrounder,
    SceneAffordanceRef,
    SceneGrounder,
    SceneManifest,
    SceneRegistry,
    SupportSurfaceAffordance,
    UnsupportedSceneAffordanceError,
    UntrustedSceneError,
)

GRASP, ON, IN = GRASP_AFFORDANCE_CAPABILITY, PLACE_ON_AFFORDANCE_CAPABILITY, PLACE_IN_AFFORDANCE_CAPABILITY


def scene(**cube):
    return SceneRegistry(
        [
            entity("cube", semantic_type="block", aliases=["sim_cube"], **cube),
            affordance("top", aliases=["from_above"]),
            affordance("side"),
            affordance("lid", capability=ON, affordance=SupportSurfaceAffordance()),
            entity("ball"),
            affordance("anywhere", parent="ball"),
        ]
    )


@pytest.fixture(params=[lambda registry: registry, SceneManifest.from_registry], ids=["registry", "manifest"])
def catalog(request):
    return lambda **cube: request.param(scene(**cube))


def test_affordances_are_listed_in_id_order(catalog):
    assert [ref.entity_id for ref in catalog().affordances("sim_cube", capability=GRASP)] == ["side", "top"]
    assert catalog().affordances("cube", capability=IN) == ()


def test_selection_is_explicit_then_only_then_default(catalog):
    scene = catalog(default_affordances={GRASP: SceneAffordanceRef("side")})
    assert scene.resolve_affordance("cube", capability=GRASP, explicit="from_above") == SceneAffordanceRef("top")
    assert scene.resolve_affordance("cube", capability=ON) == SceneAffordanceRef("lid")
    assert scene.resolve_affordance("cube", capability=GRASP) == SceneAffordanceRef("side")


def test_declaration_order_never_selects(catalog):
    with pytest.raises(AmbiguousSceneAffordanceError, match=r"\['side', 'top'\]"):
        catalog().resolve_affordance("cube", capability=GRASP)


@pytest.mark.parametrize(
    ("capability", "explicit"), [(IN, None), (GRASP, "anywhere"), (GRASP, "lid"), (GRASP, "nothing"), (GRASP, "ball")]
)
def test_unsupported_affordances(catalog, capability, explicit):
    with pytest.raises(UnsupportedSceneAffordanceError, match=capability):
        catalog().resolve_affordance("cube", capability=capability, explicit=explicit)


def test_object_semantics_are_canonical_and_owned():
    registry = scene()
    semantics = registry.object_semantics("sim_cube", affordance="from_above")
    assert (semantics.entity_id, semantics.label, semantics.affordance.object_label) == ("cube", "block", "block")
    semantics.affordance.custom_config["force"] = 3
    assert registry.object_semantics("cube", affordance="top").affordance.custom_config == {}
    with pytest.raises(ValueError, match="not a direct child"):
        registry.object_semantics("cube", affordance="anywhere")


@pytest.mark.parametrize(
    "build", [lambda: AxisAlignAffordance(internal_axis=(0, 0, 0)), lambda: ContainerAffordance(minimum_confidence=2)]
)
def test_payloads_check_their_values(build):
    with pytest.raises(ValueError, match="must"):
        build()


@pytest.mark.parametrize(
    ("capability", "payload"),
    [
        (GRASP, AntipodalAffordance()),
        (GRASP, AxisAlignAffordance()),
        (ON, SupportSurfaceAffordance()),
        (IN, ContainerAffordance()),
    ],
)
@pytest.mark.parametrize(("frame", "target"), [("parent", at(1, 0.5, 0, np.pi / 2)), ("world_axes", at(1.5))])
def test_grounding_gives_a_world_pose(capability, payload, frame, target):
    observe = Observer(
        affordance("spot", capability=capability, affordance=payload, relative_pose=at(0.5), relative_frame=frame),
        entity("cube", Source(at(1, yaw=np.pi / 2))),
        envs=2,
    )
    grounded = SceneGrounder(observe.registry).ground(observe(), "cube", capability=capability)
    assert (grounded.affordance.entity_id, grounded.version) == ("spot", 0)
    np.testing.assert_allclose(grounded.pose, [target, target], atol=1e-12)


class Hovering(RelationTargetGrounder):
    def ground(self, affordance, state):
        return at(z=0.1) @ state.pose


class Suction(AntipodalAffordance):
    pass


@pytest.mark.parametrize("change", [{"affordance_revision": "2"}, {"affordance": Suction()}])
def test_grounders_are_dispatched_by_the_exact_key(change):
    grip = replace(affordance("grip"), **change)
    observe = Observer(entity("cube"), grip)
    with pytest.raises(UnsupportedSceneAffordanceError, match="no grounder"):
        SceneGrounder(observe.registry).ground(observe(), "cube", capability=GRASP)
    own = Hovering(GRASP, type(grip.affordance), grip.affordance_revision)
    assert SceneGrounder(observe.registry, [own]).ground(observe(), "cube", capability=GRASP).pose[0, 2, 3] == 0.1
    with pytest.raises(ValueError, match="two grounders"):
        SceneGrounder(observe.registry, [own, own])


@pytest.mark.parametrize(("state", "text"), [({"confidence": 0.4}, "needs 0.5"), ({"error": OSError("off")}, "off")])
def test_a_doubtful_target_is_refused(state, text):
    tray = Source(confidence=0.5)
    payload = ContainerAffordance(minimum_confidence=0.5)
    observe = Observer(entity("tray", tray), affordance("pocket", "tray", IN, affordance=payload))
    grounder = SceneGrounder(observe.registry)
    assert grounder.ground(observe(), "tray", capability=IN).pose.shape == (1, 4, 4)
    vars(tray).update(state)
    with pytest.raises(UntrustedSceneError, match=text):
        grounder.ground(observe(), "tray", capability=IN)
