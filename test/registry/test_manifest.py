import json
from dataclasses import replace

import pytest
from support.registry import Source, affordance, at, entity

from cell_scene import (
    GRASP_AFFORDANCE_CAPABILITY,
    AntipodalAffordance,
    AxisAlignAffordance,
    SceneAffordanceRef,
    SceneCollisionWorldMode,
    SceneDynamics,
    SceneManifest,
    SceneRegistry,
    SemanticValidationError,
)

CUBE, GRIP = entity("cube", aliases=["a", "b"]), affordance("grip")
MANIFEST = SceneManifest.from_registry(SceneRegistry([CUBE, GRIP]))


def test_order_sources_and_payload_contents_do_not_matter():
    same = SceneRegistry(
        [
            replace(GRIP, affordance=AntipodalAffordance(object_label="other"), relative_pose=at(x=-0.0)),
            replace(CUBE, aliases=["b", "a"], state_provider=Source(at(1))),
        ]
    )
    MANIFEST.validate_registry(same)
    assert SceneManifest.from_registry(same) == MANIFEST
    assert SceneManifest.from_registry(same).digest == MANIFEST.digest


def test_a_manifest_is_free_of_providers():
    assert MANIFEST.lookup("a") == CUBE.metadata
    assert json.loads(json.dumps(MANIFEST.as_json()))["entities"]["grip"]["parent"] == "object cube"
    assert SceneManifest(MANIFEST.entries) == MANIFEST


@pytest.mark.parametrize(
    ("entity_id", "field", "change"),
    [
        ("cube", "aliases", {"aliases": ["a"]}),
        ("cube", "dynamics", {"dynamics": SceneDynamics.STATIC}),
        ("cube", "semantic_type", {"semantic_type": "block"}),
        ("cube", "pose_source_revision", {"pose_source_revision": "2"}),
        (
            "cube",
            "default_affordances",
            {"default_affordances": {GRASP_AFFORDANCE_CAPABILITY: SceneAffordanceRef("grip")}},
        ),
        ("grip", "native_name", {"native_name": "pinch"}),
        ("grip", "affordance_capabilities", {"affordance_capabilities": {"acme.push"}}),
        ("grip", "affordance_payload_type", {"affordance": AxisAlignAffordance()}),
        ("grip", "affordance_revision", {"affordance_revision": "2"}),
        ("grip", "relative_pose", {"relative_pose": at(yaw=1e-9)}),
        ("grip", "relative_frame", {"relative_frame": "world_axes"}),
    ],
)
def test_each_field_counts(entity_id, field, change):
    live = SceneRegistry(replace(item, **change) if item.ref.entity_id == entity_id else item for item in (CUBE, GRIP))
    assert [(each.entity_id, each.field) for each in MANIFEST.differences(live)] == [(entity_id, field)]
    assert SceneManifest.from_registry(live).digest != MANIFEST.digest


def test_a_mismatch_names_every_entity_and_field():
    live = SceneRegistry(
        [entity("cube", role="dynamic", aliases=["a"]), entity("ball")],
        collision_world_mode=SceneCollisionWorldMode.SHARED,
    )
    with pytest.raises(SemanticValidationError) as caught:
        MANIFEST.validate_registry(live)
    assert caught.value.code == "scene_manifest_mismatch"
    assert [line.strip() for line in str(caught.value).splitlines()[1:]] == [
        "the scene: collision_world_mode is 'shared', but the manifest has None",
        "ball: ref is 'object ball', but the manifest has None",
        "cube: aliases is ('a',), but the manifest has ('a', 'b')",
        "cube: collision_role is 'dynamic', but the manifest has 'none'",
        "grip: ref is None, but the manifest has 'affordance grip'",
    ]
