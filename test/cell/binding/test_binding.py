import copy
import random
import textwrap

import numpy as np
import pytest
import yaml
from support.registry import Source, at, entity, faults

from cell_scene import (
    GRASP_AFFORDANCE_CAPABILITY,
    PLACE_IN_AFFORDANCE_CAPABILITY,
    PLACE_ON_AFFORDANCE_CAPABILITY,
    AxisAlignAffordance,
    CellRefused,
    SceneArticulationRef,
    SceneLinkRef,
    SceneRegistry,
    load_scene_registry,
)
from cell_scene.cell.binding import SceneBindingFile, bind_scene
from cell_scene.cell.binding.bodies import ObjectDefaults
from cell_scene.cell.files.validation import validate
from cell_scene.cell.files.yaml_reader import read_yaml
from cell_scene.model.cell import SceneObject
from cell_scene.model.findings import Findings

NEST = SceneArticulationRef("nest")
MODULES = [
    entity("nest", ref_type=SceneArticulationRef),
    entity("nest__base", role="static", ref_type=SceneLinkRef, parent=NEST, native_name="base"),
    entity("nest__jaw", role="dynamic", ref_type=SceneLinkRef, parent=NEST, native_name="jaw"),
]
BOX = "geometry: [{shape: box, size: [40, 40, 40], units: mm}]"
DYNAMIC = f"collision_role: dynamic, {BOX}"
HEAD = "contract_id: c\nregistry_id: r\n"

WHOLE = f"""
collision_world_mode: per_env
links:
- entity_id: handle
  articulation_id: cabinet
  native_link_name: bar
  collision_role: dynamic
  {BOX}
  frame: handle_link
- entity_id: nest__base
  articulation_id: nest
  native_link_name: base
  aliases: [nest_plate]
  affordances: [{{entity_id: seat, kind: support_surface, native_name: seat, is_default: true}}]
articulations:
- entity_id: cabinet
  affordances:
  - {{entity_id: upper, kind: container, native_name: upper, minimum_confidence: 0.5}}
  - entity_id: lower
    kind: container
    native_name: lower
    is_default: true
    object_target_frame: world_axes
    object_target_pose: {{xyz_mm: [0, 0, 100], rpy_deg: [0, 0, 90]}}
rigidized_articulations:
- entity_id: puzzle
  locked_qpos: {{turn: 0}}
  affordances: [{{entity_id: puzzle_grasp, kind: antipodal_grasp, grasp_link: bottom}}]
rigid_objects:
- entity_id: cube
  simulation_uid: sim_cube
  aliases: [tag_7, sim_cube]
  collision_role: dynamic
  {BOX}
  nominal_pose: {{xyz_mm: [500, 0, 0]}}
  region: [{{shape: box, size: [2, 2, 2], units: m}}]
  rests_on: [nest, table]
  pose_error_mm: 2
  max_speed_mm_s: 250
  translation_threshold_mm: 1
  rotation_threshold_deg: 180
  default_grasp_affordance: side
  affordances:
  - {{entity_id: top, kind: antipodal_grasp, aliases: [above], revision: 2, mesh_env_id: 1, internal_axis: [0, 0, 0]}}
  - entity_id: side
    kind: antipodal_grasp
    internal_axis: [1, 0, 0]
    relative_pose: [0, -1, 0, 0,  1, 0, 0, 0,  0, 0, 1, 0.1,  0, 0, 0, 1]
- {{entity_id: table, collision_role: static, {BOX}, pose: {{xyz_mm: [0, 0, -40]}}}}
- {{entity_id: part_1, pool: part, {DYNAMIC}, rests_on: part}}
- {{entity_id: part_2, pool: part, {DYNAMIC}, max_age_s: 2}}
- {{entity_id: label, collision_role: none, {BOX}}}
"""


@pytest.fixture
def bind(tmp_path):
    def bind(text, head=HEAD):
        path, findings = tmp_path / "binding.yaml", Findings()
        path.write_text(head + textwrap.dedent(text).lstrip("\n"))
        binding = validate(SceneBindingFile, read_yaml(path, findings), findings)
        if binding is None:
            return None, None, list(findings)
        bound = bind_scene(binding, MODULES, findings, defaults=ObjectDefaults(SceneObject("", max_age_s=0.25)))
        return bound, SceneRegistry(bound.registrations, collision_world_mode=bound.mode), list(findings)

    return bind


def test_entities_are_registered_in_a_fixed_order(bind):
    _, registry, findings = bind(WHOLE)
    assert findings == []
    assert " ".join(ref.entity_id for ref in registry) == (
        "nest nest__base nest__jaw cube table part_1 part_2 label puzzle cabinet handle "
        "top side puzzle_grasp seat upper lower"
    )
    assert dict(registry.aliases) == {"nest_plate": "nest__base", "sim_cube": "cube", "tag_7": "cube", "above": "top"}
    assert registry.collision_world_mode == "per_env"
    assert registry.dynamic_collision_entity_ids == ("nest__jaw", "cube", "part_1", "part_2", "handle")


def test_affordances_belong_to_what_they_stand_under(bind):
    _, registry, _ = bind(WHOLE)
    for parent, capability, default in [
        ("cube", GRASP_AFFORDANCE_CAPABILITY, "side"),
        ("cabinet", PLACE_IN_AFFORDANCE_CAPABILITY, "lower"),
        ("nest_plate", PLACE_ON_AFFORDANCE_CAPABILITY, "seat"),
    ]:
        assert registry.resolve_affordance(parent, capability=capability).entity_id == default
    top, side, lower = registry["top"], registry["side"], registry["lower"]
    assert (top.native_name, top.affordance_revision, top.affordance.mesh_env_id) == ("top", "2", 1)
    assert [isinstance(each.affordance, AxisAlignAffordance) for each in (top, side)] == [False, True]
    np.testing.assert_allclose([side.relative_pose, lower.relative_pose], [at(z=0.1, yaw=np.pi / 2)] * 2, atol=1e-12)
    assert (lower.relative_frame, registry["upper"].affordance.minimum_confidence) == ("world_axes", 0.5)
    assert registry["puzzle_grasp"].native_name == "bottom"


def test_objects_are_in_metres_and_radians(bind):
    bound, _, _ = bind(WHOLE)
    cube, part = bound.objects["cube"], bound.objects["part_2"]
    assert (cube.pose_error_m, cube.max_speed_m_s, cube.translation_threshold_m) == (0.002, 0.25, 0.001)
    assert (cube.rotation_threshold_rad, cube.nominal_pose[0, 3], cube.region[0].size_m) == (np.pi, 0.5, (2, 2, 2))
    assert (cube.max_age_s, cube.present, part.max_age_s, part.present, part.pool) == (0.25, True, 2, False, "part")
    assert bound.objects["handle"].frame == "handle_link"
    assert "nest__base" not in bound.objects
    assert list(bound.shapes) == ["cube", "table", "part_1", "part_2", "handle"]
    assert sorted(map(sorted, bound.resting)) == [
        ["cube", "nest__base"],
        ["cube", "nest__jaw"],
        ["cube", "table"],
        ["part_1", "part_2"],
    ]


def grasp(fields):
    return f"rigid_objects:\n- entity_id: a\n  affordances:\n  - {{entity_id: g, kind: antipodal_grasp, {fields}}}"


def objects(*entries):
    return "rigid_objects:\n" + "".join(f"- {{{entry}}}\n" for entry in entries)


def module_link(fields):
    return f"links:\n- {{articulation_id: nest, {fields}}}"


SCHEMA = "OCM_SCHEMA_INVALID"
PLACES = """rigid_objects:
- entity_id: a
  affordances:
  - {entity_id: p, kind: container, native_name: n, is_default: true}
"""
REFUSED = [
    # The fault always stands on the last line.
    ("antipodal_grasps: []", SCHEMA, "takes no key 'antipodal_grasps'"),
    (objects("entity_id: a, colision_role: static"), SCHEMA, "Did you mean 'collision_role'"),
    (objects("entity_id: ' a'"), SCHEMA, "no usable name"),
    (grasp("object_id: a"), SCHEMA, "takes no key 'object_id'"),
    (grasp("parent_id: a"), SCHEMA, "takes no key 'parent_id'"),
    (grasp("is_default: true"), SCHEMA, "takes no key 'is_default'"),
    (grasp("grasp_link: l"), SCHEMA, "takes no key 'grasp_link'"),
    (grasp("relative_pose: [0, 0, 0, 0, 0, 0, 1]"), SCHEMA, "this has 7"),
    (grasp(f"relative_pose: {np.eye(4).tolist()}"), SCHEMA, "list of lists"),
    (grasp(f"relative_pose: {at(yaw=np.pi / 4).round(4).ravel().tolist()}"), SCHEMA, "no rigid transform"),
    (grasp(f"relative_pose: {at(1).T.ravel().tolist()}"), SCHEMA, "no rigid transform"),
    (objects("entity_id: a, affordances: [{entity_id: p, kind: container}]"), SCHEMA, "lacks the key 'native_name'"),
    ("articulations: [{entity_id: a, affordances: [{entity_id: g, kind: antipodal_grasp}]}]", SCHEMA, "cannot be of"),
    ("rigidized_articulations: [{entity_id: a}]", SCHEMA, "locked_qpos"),
    (objects("entity_id: a", "entity_id: a"), "SCENE_ID_DUPLICATE", "'a'"),
    (objects("entity_id: nest"), "SCENE_ID_DUPLICATE", "'nest'"),
    ("rigid_objects:\n- entity_id: a\n- entity_id: b\n  aliases:\n  - c\n  - a", "SCENE_ALIAS_CONFLICT", "collides"),
    (
        objects("entity_id: a, aliases: [u]") + "- entity_id: b\n  simulation_uid: u",
        "SCENE_ALIAS_CONFLICT",
        "ambiguous",
    ),
    (PLACES + "  - {entity_id: q, kind: container, native_name: n}", "SCENE_NATIVE_NAME_DUPLICATE", "as 'p'"),
    (
        PLACES + "  - {entity_id: q, kind: container, native_name: m, is_default: true}",
        "SCENE_DEFAULT_AFFORDANCE_INVALID",
        "'p' is already the default",
    ),
    (PLACES + "  default_grasp_affordance: p", "SCENE_DEFAULT_AFFORDANCE_INVALID", "has no grasp 'p'"),
    ("links: [{entity_id: l, articulation_id: nets, native_link_name: n}]", "SCENE_PARENT_UNKNOWN", "'nest'"),
    (module_link("entity_id: l, native_link_name: jaws"), "SCENE_LINK_UNKNOWN", "Did you mean 'jaw'"),
    (module_link("entity_id: l, native_link_name: jaw"), "SCENE_NATIVE_NAME_DUPLICATE", "entity_id: nest__jaw"),
    (module_link("entity_id: nest__jaw, native_link_name: jaw, frame: f"), SCHEMA, "from its module"),
    (objects(f"entity_id: a, {BOX}"), "SCENE_COLLISION_ROLE_MISSING", "no planner would see it"),
    (objects("entity_id: a, collision_role: dynamic"), "SCENE_GEOMETRY_MISSING", "no geometry"),
    (objects("entity_id: a, collision_role: static, geometry: []"), "SCENE_GEOMETRY_MISSING", "no geometry"),
    (
        objects(f"entity_id: a, collision_role: static, {BOX}, dynamics: dynamic"),
        "SCENE_COLLISION_ROLE_CONFLICT",
        "follows",
    ),
    (
        objects(f"entity_id: a, collision_role: static, {BOX}, present: false"),
        "SCENE_COLLISION_ROLE_CONFLICT",
        "present",
    ),
    (
        f"rigidized_articulations: [{{entity_id: a, locked_qpos: {{j: 0}}, {DYNAMIC}}}]",
        "SCENE_COLLISION_ROLE_CONFLICT",
        "rigidized",
    ),
    (objects("entity_id: a, frame: f, pose: {xyz_mm: [0, 0, 0]}"), "SCENE_POSE_SOURCE_CONFLICT", "`frame` and `pose`"),
    (objects(f"entity_id: a, pool: a, {DYNAMIC}"), "SCENE_POOL_INVALID", "both a pool and the entity"),
    (
        objects(f"entity_id: a, pool: p, {DYNAMIC}", f"entity_id: b, pool: p, {DYNAMIC.replace('40]', '90]')}"),
        "SCENE_POOL_INVALID",
        "not its collision geometry",
    ),
    (objects(f"entity_id: a, {DYNAMIC}, rests_on: nset"), "SCENE_ENTITY_UNKNOWN", "Did you mean 'nest'"),
    (
        objects(f"entity_id: a, {DYNAMIC}, nominal_pose: {{xyz_mm: [10, 0, 0]}}, {BOX.replace('geometry', 'region')}"),
        "SCENE_REGION_INVALID",
        "sticks 10.0 mm out",
    ),
]


@pytest.mark.parametrize(("text", "code", "words"), REFUSED, ids=[words for _, _, words in REFUSED])
def test_each_fault_gives_one_finding_at_its_line(bind, text, code, words):
    _, _, findings = bind(text)
    assert [(each.code, each.place.line) for each in findings] == [(code, len((HEAD + text).splitlines()))]
    assert words in findings[0].message


def test_all_faults_are_reported_together(bind):
    _, _, findings = bind(objects("entity_id: a, frme: f", f"entity_id: b, {BOX}", "entity_id: a"))
    assert [each.place.line for each in findings] == [4, 5, 6]


def test_no_mutation_of_a_file_raises(bind):
    """Whatever is put wherever, the answer is findings, and what is left still makes a registry."""
    rng, whole = random.Random(0), yaml.safe_load(HEAD + WHOLE)
    strays = [
        None,
        True,
        -1,
        1e300,
        "",
        "cube",
        "nest",
        "side",
        "static",
        "nest__jaw",
        [],
        [[1]],
        ["cube"],
        {},
        {"a": 1},
    ]

    def slots(node):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            if isinstance(node[key], dict | list):
                yield from slots(node[key])

    refused = 0
    for _ in range(150):
        mutant = copy.deepcopy(whole)
        for node, key in rng.sample(list(slots(mutant)), 3):
            node[key] = copy.deepcopy(rng.choice(strays))
        refused += bool(bind(yaml.dump(mutant, Dumper=yaml.CSafeDumper), head="")[2])
    assert refused > 130


@pytest.fixture
def write(tmp_path):
    def write(binding, before=""):
        path = tmp_path / "integration.yaml"
        path.write_text(f"{before}scene_binding:\n" + textwrap.indent(HEAD + textwrap.dedent(binding), "  "))
        return path

    return write


def test_the_library_takes_the_caller_s_sources(write):
    path = write(
        objects(
            f"entity_id: a, {DYNAMIC}, translation_threshold_mm: 10",
            "entity_id: b, pose: {xyz_mm: [1, 0, 0]}",
            "entity_id: c",
        ),
        before="world_frame: map\n",
    )
    source = Source(frame="map")
    provider = load_scene_registry(path, state_providers={"a": source}).make_scene_provider()
    provider.snapshot(timestamp=0, env_ids=np.arange(1))
    source.pose = at(0.009)
    snapshot = provider.snapshot(timestamp=1, env_ids=np.arange(1))
    assert (snapshot.version, snapshot.poses[:2, 0, 0, 3].tolist()) == (0, [0.009, 0.001])
    assert faults(snapshot) == [("c", "source_failed")]
    with pytest.raises(KeyError, match=r"\['d'\]"):
        load_scene_registry(path, state_providers={"d": source})


@pytest.mark.parametrize(
    ("before", "text"),
    [("requires: {scene_contract: other}\n", "SCENE_CONTRACT_MISMATCH"), ("extends: base.yaml\n", "load_cell")],
)
def test_the_library_refuses(write, before, text):
    with pytest.raises(CellRefused, match=text):
        load_scene_registry(write("", before))


def test_a_uid_must_be_of_the_same_kind_in_the_environment(write, tmp_path):
    environment = tmp_path / "env.yaml"
    environment.write_text("simulation: {background: [{uid: a}], rigid_object: [{uid: b}], articulation: null}")
    path = write(objects("entity_id: a") + "articulations: [{entity_id: x, simulation_uid: b}]")
    with pytest.raises(CellRefused) as caught:
        load_scene_registry(path, environment=environment)
    assert [(each.code, each.place.line) for each in caught.value.findings] == [("SCENE_SIMULATION_UID_UNKNOWN", 6)]


def test_a_simulation_supplies_poses_joints_and_geometry(write):
    from support.mujoco_scene import simulate

    simulation = simulate()
    path = write(f"""
        rigid_objects: [{{entity_id: cube, simulation_uid: sim_cube, collision_role: dynamic}}]
        articulations: [{{entity_id: cabinet}}]
        links: [{{entity_id: drawer, articulation_id: cabinet, native_link_name: tray, {DYNAMIC}}}]
    """)
    registry = load_scene_registry(path, simulation=simulation)
    assert registry.collision_geometry_by_id()["cube"][0].size_m == (0.1, 0.1, 0.1)
    provider = registry.make_scene_provider()
    provider.snapshot(timestamp=0, env_ids=np.arange(1))
    simulation.environments[0].joint("slide").qpos = 0.2
    snapshot = provider.snapshot(timestamp=1, env_ids=np.arange(1))
    assert (snapshot.collision_world_revision, snapshot.changed_entity_ids) == ((1,), ("cabinet", "drawer"))
    assert snapshot.entities["drawer"].pose[0, 0, 3] == pytest.approx(2.5)


def test_a_rigidized_articulation_must_stay_locked(write):
    from support.mujoco_scene import simulate

    simulation = simulate(envs=2)
    text = """
        rigidized_articulations:
        - entity_id: cabinet
          locked_qpos: {slide: 0}
          affordances: [{entity_id: pull, kind: antipodal_grasp, grasp_link: tray}]
    """
    provider = load_scene_registry(write(text), simulation=simulation).make_scene_provider()
    assert provider.snapshot(timestamp=0, env_ids=np.arange(2)).trusted
    for position, words in [(5e-4, "does not sit alike"), (2e-3, "has left its locked position")]:
        simulation.environments[1].joint("slide").qpos = position
        assert words in provider.snapshot(timestamp=1, env_ids=np.arange(2)).reasons[0]
    with pytest.raises(ValueError, match=r"has the joints \['slide'\]"):
        load_scene_registry(write(text.replace("slide", "turn")), simulation=simulation)
    with pytest.raises(KeyError, match="no link 'lid'"):
        load_scene_registry(write(text.replace("tray", "lid")), simulation=simulation)
