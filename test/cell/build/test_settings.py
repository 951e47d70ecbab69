"""The cell file's keys about sources, spare objects and margins, as they reach the Cell."""

import pytest
from support.cells import CellFiles, binding, capability, codes, joint, link, placed, rigid_object

from cell_scene.cell.load import load_cell
from cell_scene.scene.offline import OfflineScene
from cell_scene.scene.snapshot import Presence


@pytest.fixture
def files(tmp_path):
    return CellFiles(tmp_path)


def two_gantries(files, first, second):
    return [placed("a", files.gantry(), **first), placed("b", files.gantry(), (0, 500, 0), **second)]


def test_a_name_counts_only_within_its_topic(files):
    modules = two_gantries(files, {"joint_states": "a/joints", "joint_prefix": "g_"}, {"joint_prefix": "g_"})
    cell = files.load(modules=[*modules, placed("nest", files.nest(), (0, -500, 0))])
    assert cell.topics.joint_states == ("joint_states", "a/joints")
    assert cell.instances["a"].joint_states_topic == "a/joints"
    assert cell.instances["b"].joint_states_topic is None
    assert cell.joint_names_on("a/joints") == {
        f"{prefix}{axis}": f"a__{axis}" for axis in "xz" for prefix in ("", "g_", "a__")
    }
    shared = cell.joint_names_on("joint_states")
    assert (shared["x"], shared["g_x"], shared["jaw_left"]) == ("b__x", "b__x", "nest__jaw_left")
    assert "a__x" not in shared
    assert cell.joint_names.keys() == {*cell.kinematics.column, "jaw_left", "jaw_right"}


def test_one_name_for_two_joints_on_one_topic_is_refused(files):
    keys = {"joint_states": "both", "joint_names": {"x": "slide"}}
    assert codes(files.cell(modules=two_gantries(files, keys, keys))) == ["SCENE_NAME_CONFLICT"]


def test_without_topics_of_their_own_all_names_hold_everywhere(files):
    cell = files.load(modules=two_gantries(files, {}, {"joint_prefix": "b_"}))
    assert cell.joint_names_on("joint_states") == cell.joint_names
    assert cell.joint_names.keys() == {*cell.kinematics.column, "b_x", "b_z"}


def test_measured_joints_come_from_the_manifest_and_the_instance(files):
    nests = [
        placed(name, files.nest(), (0, 300 * row, 0), **keys)
        for row, (name, keys) in enumerate(
            {"silent": {}, "none": {"measured_joints": []}, "one": {"measured_joints": "jaw_left"}}.items(), 1
        )
    ]
    cell = files.load(modules=[placed("robot", files.gantry()), *nests])
    assert {name: each.measured_joints for name, each in cell.instances.items()} == {
        "robot": {"robot__x", "robot__z"},
        "silent": None,
        "none": set(),
        "one": {"one__jaw_left"},
    }
    wrong = placed("nest", files.nest(), measured_joints=["jaw"])
    assert codes(files.cell(modules=[wrong])) == ["OCM_ACTUATION_JOINT_UNKNOWN"]


def test_only_a_continuous_joint_has_a_way_to_turn(files):
    urdf = link("foot") + link("disc", (0.2, 0.2, 0.01)) + joint("spin", "continuous", "foot", "disc", axis=(0, 0, 1))
    table = files.module("disc", urdf, capabilities=[capability("index", ("spin", 90, "deg"))])
    cell = files.load(modules=[placed("table", table, turns={"spin": "negative"})])
    assert cell.instances["table"].turns == {"table__spin": "negative"}
    for module, name, code in (
        (table, "span", "OCM_ACTUATION_JOINT_UNKNOWN"),
        (files.nest(), "jaw_left", "OCM_CELL_INVALID"),
    ):
        assert codes(files.cell(modules=[placed("m", module, turns={name: "shortest"})])) == [code]


@pytest.mark.parametrize(
    ("key", "topic", "is_known"),
    [
        ("triggered_cameras", "detections", True),
        ("triggered_cameras", "cart/pose", True),
        ("triggered_cameras", "/tf", True),
        ("triggered_cameras", "joint_states", False),
        ("own_clocks", "joint_states", True),
        ("own_clocks", "packml", True),
        ("own_clocks", "detection", False),
    ],
)
def test_what_is_said_of_a_topic_needs_that_topic(files, key, topic, is_known):
    path = files.cell(scene_binding=binding(rigid_object("cart", pose_topic="cart/pose")), **{key: [topic]})
    if is_known:
        assert getattr(load_cell(path), key) == {topic}
    else:
        assert codes(path) == ["OCM_CELL_INVALID"]


def test_spare_objects_are_registered_and_start_absent(files):
    cell = files.load(base=files.table(), unknown_obstacles=2)
    assert cell.unknown_obstacle_ids == ("unknown_obstacle_1", "unknown_obstacle_2")
    assert cell.registry.dynamic_collision_entity_ids == cell.unknown_obstacle_ids
    snapshot = OfflineScene(cell).snapshot
    assert snapshot.trusted
    for name in cell.unknown_obstacle_ids:
        assert snapshot.presence[cell.entity_row[name]] == Presence.ABSENT
        assert [shape.radius_m for shape in cell.shapes[name]] == [0.001]


@pytest.mark.parametrize(
    ("keys", "code"),
    [
        ({"unknown_obstacles": 257}, "OCM_SCHEMA_INVALID"),
        ({"unknown_obstacles": True}, "OCM_SCHEMA_INVALID"),
        ({"unknown_obstacles": 1, "scene_binding": binding(rigid_object("unknown_obstacle_1"))}, "SCENE_NAME_CONFLICT"),
        ({"margins": [{"between": ["__base__", "nothing"], "mm": 1}]}, "SCENE_ENTITY_UNKNOWN"),
        ({"margins": [{"between": ["__base__"], "mm": 1}]}, "OCM_SCHEMA_INVALID"),
        ({"margins": [{"between": ["__base__", []], "mm": 1}]}, "OCM_SCHEMA_INVALID"),
        ({"margins": [{"between": ["__base__", "__base__"], "mm": -1}]}, "OCM_SCHEMA_INVALID"),
    ],
)
def test_bad_spares_and_margins_are_refused(files, keys, code):
    assert codes(files.cell(base=files.table(), **keys)) == [code]


def test_margins_are_written_out_to_pairs_and_the_later_one_holds(files):
    cell = files.load(
        modules=[placed("robot", files.gantry()), placed("nest", files.nest(), (500, 0, 0))],
        scene_binding=binding(rigid_object("p1", pool="parts"), rigid_object("p2", pool="parts")),
        margins=[{"between": ["robot", ["nest", "parts"]], "mm": 20}, {"between": ["nest__plate", "robot"], "mm": 0}],
    )
    expected = {"nest__plate": 0, "nest__jaw_left": 0.02, "nest__jaw_right": 0.02, "p1": 0.02, "p2": 0.02}
    assert cell.pair_margins_m == {frozenset(("robot__probe", name)): each for name, each in expected.items()}


def test_a_margin_that_holds_for_no_pair_is_told(files):
    margins = [{"between": ["nest__plate", "nest__jaw_left"], "mm": 5}]
    assert codes(files.cell(modules=[placed("nest", files.nest())], margins=margins), "advise") == ["SCENE_KEY_IGNORED"]


def test_extends_adds_to_these_lists_even_where_one_name_stands_for_a_list(files):
    files.cell(
        "below.yaml",
        modules=[
            placed("robot", files.gantry()),
            placed("nest", files.nest(), (500, 0, 0), measured_joints="jaw_left"),
        ],
        margins=[{"between": ["robot", "nest"], "mm": 20}],
        own_clocks="packml",
        foreign_frames=["rail"],
    )
    cell = files.load(
        extends="below.yaml",
        modules=[{"instance": "nest", "measured_joints": ["jaw_right"], "trust_silence": True}],
        margins=[{"between": ["robot", "nest__plate"], "mm": 5}],
        own_clocks=["detections"],
        foreign_frames="slide",
    )
    assert cell.instances["nest"].measured_joints == {"nest__jaw_left", "nest__jaw_right"}
    assert cell.instances["nest"].trust_silence
    assert sorted(cell.pair_margins_m.values()) == [0.005, 0.02, 0.02]
    assert (cell.own_clocks, cell.foreign_frames) == ({"packml", "detections"}, {"rail", "slide"})


@pytest.mark.parametrize(
    ("keys", "instance_keys"),
    [
        ({"margins": [{"between": ["robot", "__base__"], "mm": 5}]}, {}),
        ({"unknown_obstacles": 1}, {}),
        ({"triggered_cameras": "detections"}, {}),
        ({"own_clocks": "packml"}, {}),
        ({"foreign_frames": "rail"}, {}),
        ({}, {"trust_silence": True}),
        ({}, {"joint_states": "arm"}),
    ],
)
def test_each_setting_changes_the_digest(files, keys, instance_keys):
    plain = files.load(base=files.table(), modules=[placed("robot", files.gantry())])
    changed = files.load(base=files.table(), modules=[placed("robot", files.gantry(), **instance_keys)], **keys)
    assert changed.digest != plain.digest


def test_a_cell_s_objects_need_no_contract(files):
    assert list(files.load(scene_binding={"rigid_objects": [rigid_object("part")]}).objects) == ["part"]
