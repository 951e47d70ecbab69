"""Instances, mounts, settings and `extends`."""

import pytest
from support.cells import (
    CellFiles,
    binding,
    capability,
    codes,
    copy_example,
    edit,
    joint,
    link,
    placed,
    pose,
    rigid_object,
    write_yaml,
)

from cell_scene.cell.build import placement
from cell_scene.cell.load import CellRefused, check_file, load_cell
from cell_scene.example import EXAMPLE_CELL
from cell_scene.model.cell import Condition, Evidence, Planner


@pytest.fixture
def files(tmp_path):
    return CellFiles(tmp_path)


def position_of(cell, name):
    return pytest.approx(cell.initial_poses[cell.kinematics.link_row[name], :3, 3].tolist())


def test_the_example_has_no_finding_and_cannot_be_altered():
    cell = load_cell(EXAMPLE_CELL)
    assert cell.advisories == ()
    assert cell.registry.static_collision_entity_ids == ("__base____origin", "robot1__base", "nest1__plate")
    nest = cell.instances["nest1"]
    for mapping in (cell.instances, cell.shapes, cell.objects, cell.joint_names, nest.capabilities, nest.frames):
        with pytest.raises(TypeError):
            mapping["other"] = None
    assert not cell.initial_positions.flags.writeable


def test_a_cell_needs_only_the_keys_that_it_uses(files):
    cell = files.load(scene_binding=binding(rigid_object("crate", frame="crate")))
    assert (cell.entity_ids, cell.planners) == (("crate",), (Planner("scene"),))
    assert codes(files.cell(world_frame="map")) == ["OCM_CELL_INVALID"]


@pytest.mark.parametrize("name", ["absent.yaml", "."])
def test_a_file_that_cannot_be_read_is_a_finding(tmp_path, name):
    with pytest.raises(CellRefused, match="OCM_NOT_FOUND"):
        load_cell(tmp_path / name)


def test_a_pose_beside_on_is_an_offset_in_that_link(files):
    tool = placed("tool", files.block(), mount={"on": "robot1.probe", "pose": pose((9, 9, 9))})
    robot = placed("robot1", files.gantry(), mount={"pose": pose((100, 0, 0), (0, 0, 90))}, joint_state={"z": 0.3})
    cell = files.load(modules=[tool, robot])
    assert position_of(cell, "tool__origin") == [0.091, 0.009, 0.309]
    assert not cell.advisories
    assert "tool__origin" in cell.registry.dynamic_collision_entity_ids


@pytest.mark.parametrize(
    ("keys", "code"),
    [
        ({"module": "test.blok@1.0.0"}, "OCM_UNKNOWN_MODULE"),
        ({"module": "test.block@1.0.1"}, "OCM_REVISION_MISMATCH"),
        ({"module": "../block@1.0.0"}, "OCM_SCHEMA_INVALID"),
        ({"instance": "a"}, "SCENE_NAME_CONFLICT"),
        ({"instance": "a__origin"}, "SCENE_NAME_CONFLICT"),
        ({"mount": {}}, "OCM_CELL_INVALID"),
        ({"mount": {"on": "a"}}, "OCM_DANGLING_MOUNT"),
        ({"mount": {"on": "c.origin"}}, "OCM_DANGLING_MOUNT"),
        ({"mount": {"on": "b.origin"}}, "OCM_DANGLING_MOUNT"),
        ({"mount": {"on": "a.flange"}}, "OCM_CELL_INVALID"),
        ({"reset_runs": "open"}, "OCM_UNKNOWN_OP"),
        ({"capabilities": {"open": {}}}, "OCM_UNKNOWN_OP"),
        ({"joint_names": {"x": "y"}}, "OCM_CELL_INVALID"),
        ({"srdf": "absent.srdf"}, "OCM_NOT_FOUND"),
    ],
)
def test_a_wrong_instance_is_refused_once(files, keys, code):
    block = files.block()
    assert codes(files.cell(modules=[placed("a", block), placed("b", block, (200, 0, 0)) | keys])) == [code]


def test_mounts_that_loop_are_refused_once(files):
    modules = [placed(name, files.block(), on=f"{host}.origin") for name, host in ("ab", "bc", "cb")]
    assert codes(files.cell(modules=modules)) == ["OCM_DANGLING_MOUNT"]


def test_a_draft_may_be_checked_but_not_placed(files):
    draft = files.block(revision="0.9.0")
    assert codes(files.path_of(draft)) == []
    assert codes(files.cell(modules=[placed("a", draft)])) == ["OCM_DRAFT_MODULE_REFERENCED"]


def test_a_joint_may_be_called_mount(files):
    urdf = link("a") + link("b", (1, 1, 1)) + joint("mount", "prismatic", "a", "b", limits=(0, 1))
    cell = files.load(modules=[placed("m", files.module("m", urdf), joint_state={"mount": 0.5})])
    assert (position_of(cell, "m__a"), position_of(cell, "m__b")) == ([0, 0, 0], [0.5, 0, 0])


def test_a_link_name_must_make_an_id(files):
    assert codes(files.cell(modules=[placed("m", files.module("m", link("a ", (1, 1, 1))))])) == ["SCENE_URDF_INVALID"]


@pytest.mark.parametrize("limit", ["contacts.MAX_PAIRS", "names.MAX_NAMED_ENTITIES"])
def test_pools_that_multiply_past_a_limit_are_refused(files, monkeypatch, limit):
    monkeypatch.setattr(f"cell_scene.cell.build.{limit}", 3)
    path = nest_cell(files, capabilities={verb: {"touches": "bolt"} for verb in ("clamp", "unclamp")})
    assert codes(path) == ["SCENE_INPUT_TOO_LARGE"]


def test_too_many_links_are_refused(files, monkeypatch):
    monkeypatch.setattr(placement, "MAX_LINKS", 5)
    assert codes(files.cell(modules=[placed(name, files.nest()) for name in "ab"])) == ["SCENE_INPUT_TOO_LARGE"]


def test_requirements_are_bound_to_real_signals(files):
    verb = capability("drive", requires={"held": {"type": "bool"}}, preconditions=["held == true"])

    def cell(**keys):
        return files.cell(
            modules=[placed("nest1", files.nest()), placed("d", files.block(capabilities=[verb]), **keys)]
        )

    assert codes(cell()) == ["OCM_REQUIREMENT_UNBOUND"]
    for target in ("clamped", "nest2.clamped", "nest1.closed"):
        assert codes(cell(requires={"held": target})) == ["OCM_REQUIREMENT_UNKNOWN_TARGET"]
    drive = load_cell(cell(requires={"held": "nest1.clamped"})).instances["d"].capabilities["drive"]
    assert drive.preconditions == (Condition("nest1", "clamped", "==", True),)


def nest_cell(files, **keys):
    objects = [rigid_object("lid", aliases=["cap"]), *(rigid_object(f"bolt{n}", pool="bolt") for n in (1, 2))]
    return files.cell(modules=[placed("nest1", files.nest(), **keys)], scene_binding=binding(*objects))


def span(key, ends, joint="jaw_right", units="mm", **keys):
    return [{"joint": joint, key: ends, "units": units, **keys}]


def test_settings_reach_the_instance_in_metres_and_canonical_ids(files):
    clamp = {"touches": "cap", "attaches": ["bolt"], "settles_within": span("range", [-4, -5])}
    evidence = span("proves", [-1, 0], when="opened == true")
    cell = load_cell(nest_cell(files, capabilities={"clamp": clamp}, evidence=evidence, signals=["opened"]))
    nest = cell.instances["nest1"]
    verb = nest.capabilities["clamp"]
    assert (verb.touches, verb.attaches, verb.attach_link) == (("lid",), ("bolt1", "bolt2"), "nest1__plate")
    assert verb.settles_within == {"nest1__jaw_right": (-0.005, -0.004)}
    assert nest.evidence == (Evidence(Condition("nest1", "opened", "==", True), "nest1__jaw_right", (-0.001, 0)),)
    assert frozenset(("bolt2", "nest1__jaw_left")) in cell.resting_contacts


@pytest.mark.parametrize(
    ("clamp", "evidence", "code"),
    [
        ({"touches": ["nest1__plate"]}, [], "SCENE_ENTITY_UNKNOWN"),
        ({"attach_link": "palm"}, [], "OCM_LINK_UNKNOWN"),
        ({"settles_within": span("range", [-7, -5])}, [], "OCM_ACTUATION_OUT_OF_LIMIT"),
        ({"settles_within": span("range", [0, 0], units="deg")}, [], "OCM_ACTUATION_UNIT_MISMATCH"),
        ({"settles_within": span("range", [0, 0], joint="jaw")}, [], "OCM_ACTUATION_JOINT_UNKNOWN"),
        ({"settles_within": span("range", [0, 0]) * 2}, [], "OCM_ACTUATION_CONFLICT"),
        ({}, span("proves", [0, 0], when="opened == true"), "OCM_CONDITION_UNKNOWN_SIGNAL"),
        ({}, span("proves", [0, 0], when="clamped"), "SCENE_CONDITION_UNREAD"),
    ],
)
def test_wrong_settings_are_refused(files, clamp, evidence, code):
    assert codes(nest_cell(files, capabilities={"clamp": clamp}, evidence=evidence)) == [code]


@pytest.mark.parametrize("when", ["clamped == on", "nest1.clamped != yes", "pressure > 4.5bar"])
def test_evidence_that_can_never_hold_is_advised_on(files, when):
    nest = files.nest(signals=(), comms={"signals": [{"name": "clamped", "type": "bool"}, {"name": "pressure"}]})
    path = files.cell(modules=[placed("nest1", nest, evidence=span("proves", [0, 0], when=when))])
    assert (codes(path), codes(path, "advise")) == ([], ["SCENE_CONDITION_UNREAD"])


def test_a_bare_joint_name_counts_only_where_it_is_unique(files):
    gantry = files.gantry()
    robots = [placed("a", gantry, joint_prefix="left_", joint_names={"z": "lift"}), placed("b", gantry)]
    cell = files.load(modules=[*robots, placed("nest1", files.nest())])
    short = {name: meant for name, meant in cell.joint_names.items() if name != meant}
    assert short == {"left_x": "a__x", "lift": "a__z", "jaw_left": "nest1__jaw_left", "jaw_right": "nest1__jaw_right"}
    assert cell.planners == (Planner("a", robot="a"), Planner("b", robot="b"))
    assert codes(files.cell(modules=[robots[0], robots[1] | {"joint_names": {"z": "lift"}}])) == ["SCENE_NAME_CONFLICT"]
    assert codes(files.cell(modules=robots, planners=[{"backend": "moveit"}])) == ["OCM_CELL_INVALID"]


def test_cell_wide_settings(files):
    cell = files.load(
        modules=[placed("robot1", files.gantry())],
        scene_binding=binding(rigid_object("a"), rigid_object("b", max_age_s=9)),
        defaults={"max_age_s": 2, "pose_error_mm": 3},
        margin_mm=5,
        topics={"joint_states": "/arm/joint_states"},
        planners=[{}, {"name": "second", "backend": "moveit", "foreign_objects": ["floor"]}],
    )
    assert [(each.max_age_s, each.pose_error_m) for each in cell.objects.values()] == [(2, 0.003), (9, 0.003)]
    assert (cell.instances["robot1"].max_age_s, cell.margin_m) == (2, 0.005)
    assert cell.topics.joint_states == ("/arm/joint_states",)
    assert cell.planners == (Planner("robot1", robot="robot1"), Planner("second", "moveit", "robot1", ("floor",)))


def test_names_that_reach_nothing_are_advised_on(files):
    path = files.cell(
        modules=[placed("a", files.block())], trust_fragments=["test.blok"], planners=[{"backend": "movit"}]
    )
    assert codes(path, "advise") == ["SCENE_BACKEND_UNKNOWN", "SCENE_TRUST_UNUSED"]


def test_extends_merges_by_instance_and_by_entity(files):
    overlay = {
        "extends": str(copy_example(files.folder / "theirs")),
        "modules": [
            {"instance": "nest1", "mount": {"pose": {"xyz_mm": [500, -200, 0]}}, "holds_position": True},
            {"instance": "gripper1", "mount": {"pose": {"xyz_mm": [0, 300, 0]}}},
            placed("post", files.block(), (700, 300, 0)),
        ],
        "scene_binding": {"rigid_objects": [{"entity_id": "part", "max_age_s": 3}, rigid_object("lid")]},
        "plan": [{"module": "nest1", "op": "clamp"}],
    }
    cell = files.load(**overlay)
    assert list(cell.instances) == ["__base__", "robot1", "gripper1", "nest1", "post"]
    assert (position_of(cell, "nest1__plate"), position_of(cell, "gripper1__body")) == ([0.5, -0.2, 0], [0, 0.3, 0])
    assert cell.instances["nest1"].holds_position
    assert cell.instances["nest1"].capabilities["clamp"].touches == ("part",)
    assert (list(cell.objects), cell.objects["part"].max_age_s, len(cell.plan)) == (["pallet", "part", "lid"], 3, 1)


def test_a_finding_under_extends_names_the_file_that_holds_the_fault(files):
    below = edit(copy_example(files.folder), "joint2: ", "joint2: 9")
    above = files.cell(extends="example/cell.yaml", modules=[{"instance": "robot1", "joint_state": {"joint1": 9}}])
    assert {(each.place.file, "joint1" in each.text) for each in check_file(above)} == {(below, False), (above, True)}


def test_extends_must_lead_somewhere(files):
    assert codes(files.cell(extends="other.yaml")) == ["OCM_NOT_FOUND"]
    write_yaml(files.folder / "other.yaml", {"extends": "cell.yaml"})
    assert codes(files.folder / "cell.yaml") == ["OCM_CELL_INVALID"]


@pytest.mark.parametrize(
    ("file", "old", "new", "changes"),
    [
        ("cell.yaml", "op: unclamp", "op: clamp", False),
        ("cell.yaml", "Apache-2.0", "MIT", False),
        ("cell.yaml", "450, -200", "450.001, -200", True),
        ("cell.yaml", "[block]", "[brick]", True),
        ("cell.yaml", "[4.9, 5.1]", "[4.8, 5.1]", True),
        ("cell.yaml", "frame: pallet_link", "frame: tray", True),
        ("components/org.example.valve/component.yaml", "30", "31", True),
        ("modules/org.example.arm/arm.urdf", 'upper="3.05"', 'upper="3"', True),
        ("modules/org.example.nest/module.yaml", "to: 6,", "to: 5,", True),
    ],
)
def test_the_digest_follows_what_decides_the_world(tmp_path, file, old, new, changes):
    path = copy_example(tmp_path)
    edit(path.parent / file, old, new)
    assert (load_cell(path).digest != load_cell(EXAMPLE_CELL).digest) == changes
