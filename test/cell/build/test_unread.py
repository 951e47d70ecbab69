"""Keys that have no effect: refused if they could hide something, told if not, and silent if plainly harmless."""

import pytest
import yaml
from support.cells import CellFiles, binding, capability, edit, link, located, placed, pose, rigid_object
from support.command import checked, line_of

from cell_scene.cell.load import load_cell


@pytest.fixture
def files(tmp_path):
    return CellFiles(tmp_path)


def said(path):
    """Each finding's severity and the key at which it points."""
    findings = checked(path)
    assert {each["code"] for each in findings} <= {"SCENE_KEY_IGNORED"}, findings
    return [(each["severity"], line_of(each).strip(" -").partition(":")[0]) for each in findings]


@pytest.mark.parametrize(
    ("kind", "calibration", "severity"),
    [
        ("fixture", {"xyz_mm": [3, 0, 0]}, "refuse"),
        ("fixture", "vice.yaml", "refuse"),
        ("sensor", {"xyz_mm": [3, 0, 0]}, "refuse"),
        ("sensor", "camera.yaml", "advise"),
        ("fixture", None, None),
    ],
)
def test_calibration(files, kind, calibration, severity):
    path = files.cell(modules=[placed("a", files.block(kind=kind), calibration=calibration)])
    assert said(path) == ([(severity, "calibration")] if severity else [])


def test_an_extending_file_can_withdraw_a_calibration_and_correct_the_mount(files):
    files.cell("ocm.yaml", modules=[placed("a", files.block(), calibration="vice.yaml")])
    cell = files.load(
        extends="ocm.yaml", modules=[{"instance": "a", "calibration": None, "mount": {"pose": pose((3, 0, 0))}}]
    )
    assert cell.initial_poses[0, 0, 3] == 0.003


@pytest.mark.parametrize(
    ("tool", "is_mounted"), [("changer", True), ("hand", True), ("spare", False), ("drill", False)]
)
def test_a_tool_must_be_mounted_on_the_robot_that_names_it(files, tool, is_mounted):
    modules = [
        placed("robot", files.gantry(), tool=tool),
        placed("changer", files.block(), on="robot.probe"),
        placed("hand", files.block(), on="changer.origin"),
        placed("spare", files.block(), (500, 0, 0)),
    ]
    assert said(files.cell(modules=modules)) == ([] if is_mounted else [("refuse", "tool")])


@pytest.mark.parametrize(("station", "agrees"), [([400, 300], True), ([400, 350], False), ("B7", False)])
def test_a_station_must_agree_with_the_pose(files, station, agrees):
    module = placed("a", files.block(), mount={"station": station, "pose": pose((400.2, 300, 10))})
    assert said(files.cell(modules=[module])) == ([] if agrees else [("advise", "station")])


def test_in_an_ocm_file_a_pose_beside_on_is_told(files):
    tool = placed("tool", files.block(), mount={"on": "robot.probe", "pose": pose((0, 0, 3))})
    assert said(files.cell(ocm_version="1.0", modules=[placed("robot", files.gantry()), tool])) == [("advise", "pose")]


@pytest.mark.parametrize(("datum", "is_origin"), [("cell_origin", True), ("corner", False), (pose((5, 0, 0)), False)])
def test_a_datum_must_be_the_origin_of_the_base(files, datum, is_origin):
    deck = files.block(kind="base", mechanical={"frames": {"corner": pose((-50, -50, 0))}})
    assert said(files.cell(base={"module": deck, "datum": datum})) == ([] if is_origin else [("refuse", "datum")])


@pytest.mark.parametrize(("margin_mm", "findings"), [(0, [("advise", "located_on")]), (0.5, [])])
def test_the_margin_must_cover_the_tolerances_of_a_carrier_s_seat(files, margin_mm, findings):
    pallet = {
        "instance": "pallet",
        "type": files.carrier("pallet", link("deck", (0.2, 0.2, 0.02))),
        "located_on": "lift",
    }
    lift = placed("lift", files.block(mechanical=located()))
    assert said(files.cell(modules=[lift], carrier=pallet, margin_mm=margin_mm)) == findings


def test_a_part_s_cad_is_told_until_the_part_is_an_object(files):
    part = {"id": "BRK", "cad": "bracket.step"}
    assert said(files.cell(base=files.table(), part=part)) == [("advise", "cad")]
    assert said(files.cell(scene_binding=binding(rigid_object("bracket", aliases=["BRK"])), part=part)) == []


@pytest.mark.parametrize(
    ("part", "is_harmless"),
    [
        ({"features": {"hole": {"xyz_mm": [0, 0, 0], "diameter_mm": 3, "rpy_deg": [0, 0, 0]}}}, True),
        ({"features": {"hole": {"xyz_mm": [0, 0, 0], "rpy_deg": [90, 0, 0]}}}, False),
        ({"features": {"hole": {"xyz_mm": [0, 0, 0], "axis": "-z"}}}, False),
        ({"pose": pose((0, 0, 5))}, False),
    ],
)
def test_a_place_under_a_key_that_is_not_read_is_refused(files, part, is_harmless):
    assert [severity for severity, _ in said(files.cell(base=files.table(), part=part))] == ["refuse"] * (
        not is_harmless
    )


def test_so_is_one_beside_an_envelope_or_a_mounting_face(files):
    component = files.path_of(files.component("valve"), "component")
    edit(component, "  envelope:", "  offset_mm: [0, 0, 20]\n  envelope:")
    module = files.path_of(files.block(mechanical={"mount": {"offset": 8}}))
    for path in (component, module):
        assert [severity for severity, _ in said(path)] == ["refuse"]


def nest_step(files, step, parameters=None, motion=None, **instance_keys):
    keys = {"parameters": parameters or {}} | ({"motion": motion} if motion else {})
    verbs = [
        capability("clamp", ("jaw_left", 6, "mm"), **keys),
        capability("open", ("jaw_right", 0, "mm")),
        capability("look", **keys),
    ]
    nest = placed("nest", files.nest(capabilities=verbs), **instance_keys)
    part = {"features": {"hole": {"xyz_mm": [0, 0, 0]}}}
    return files.cell(modules=[nest], part=part, plan=[{"module": "nest", **step}])


def test_a_length_among_the_parameters_of_a_stroke_needs_a_settling_range(files):
    declared = {"width": {"type": "number", "unit": "mm"}, "gap_mm": {}, "force_n": {"unit": "N"}}
    step = {"op": "clamp", "params": {"width": 44, "gap_mm": 1, "force_n": 100}}
    assert said(nest_step(files, step, declared)) == [("refuse", "width"), ("refuse", "gap_mm")]
    settles = {"clamp": {"settles_within": [{"joint": "jaw_left", "range": [0, 6], "units": "mm"}]}}
    assert said(nest_step(files, step, declared, capabilities=settles)) == []


@pytest.mark.parametrize(
    ("step", "motion", "key"),
    [
        ({"op": "look", "binds": "part_pose"}, None, "binds"),
        ({"op": "look", "at": "part.features.hole", "params": {"depth_mm": 8}}, None, "depth_mm"),
        ({"op": "look"}, {"approach_mm": 20}, "op"),
        ({"op": "look", "params": {"depth_mm": 8}}, {"hold_still": True}, None),
    ],
)
def test_motion_that_verify_leaves_out_is_told(files, step, motion, key):
    assert said(nest_step(files, step, {"depth_mm": {}}, motion)) == ([("advise", key)] if key else [])


@pytest.mark.parametrize(("at", "severity"), [({"at": "part.features.hole"}, "refuse"), ({}, "advise")])
def test_a_tool_s_path_is_not_followed(files, at, severity):
    assert said(nest_step(files, {"op": "look", **at}, motion={"path": {"type": "polyline"}})) == [(severity, "module")]


def test_a_stroke_under_on_fail_is_kept_for_verify(files):
    cell = load_cell(nest_step(files, {"op": "clamp", "on_fail": [{"module": "nest", "op": "open"}]}))
    assert (cell.advisories, [step.capability for step in cell.plan[0].on_fail]) == ((), ["open"])


@pytest.mark.parametrize(("name", "severity"), [("length", None), ("lenght", "refuse"), ("colour", "advise")])
def test_a_misspelt_xacro_argument_does_not_leave_the_default_standing(files, name, severity):
    urdf = '<xacro:arg name="length" default="0.1"/>' + link("post", (0.1, 0.1, "$(arg length)"))
    path = files.path_of(files.module("post", urdf, geometry={"xacro_args": {name: 0.9}}))
    edit(path.with_name("fragment.urdf"), "<robot ", '<robot xmlns:xacro="http://www.ros.org/wiki/xacro" ')
    assert said(path) == ([(severity, name)] if severity else [])


@pytest.mark.parametrize(
    ("keys", "finding"),
    [
        ("{planners: [{namespace: /arm}]}", ("advise", "namespace")),
        ("{requires: {scene_contract: v1}}", ("advise", "scene_contract")),
        ("{packml_sources: [{SOURCE, production_modes: [1, 2]}]}", ("refuse", "production_modes")),
        ("{packml_sources: [{SOURCE, step: layout.data_offset}]}", ("advise", "step")),
    ],
)
def test_a_setting_that_nothing_would_read(files, keys, finding):
    source = "topic: plc, type: std_msgs/msg/Int32, codes: standard, modules: {nest: {always_runs: clamp}}"
    settings = yaml.safe_load(keys.replace("SOURCE", source))
    assert said(files.cell(modules=[placed("nest", files.nest())], **settings)) == [finding]


def test_a_requirement_that_no_capability_has(files):
    nest = placed("nest", files.nest(), requires={"secured": "nest.clamped"})
    assert said(files.cell(modules=[nest])) == [("advise", "secured")]


def test_keys_that_contradict_an_object(files):
    post = rigid_object("post", role="static", pose=pose(), max_speed_mm_s=50)
    assert said(files.cell(scene_binding=binding(post))) == [("refuse", "max_speed_mm_s")]
    path = files.cell(scene_binding=binding(rigid_object("part")), ignored_detections=["part", "dust"])
    assert said(path) == [("advise", "part")]
