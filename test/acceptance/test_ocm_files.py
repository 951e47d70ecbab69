"""Complete OCM files, as its schemas have them, through the command line alone: one change, one verdict."""

import pytest
from support.cells import edit
from support.command import checked, line_of, refusals, run_json
from support.meshes import binary_stl, block

CELL = """\
ocm_version: '1.0'
kind: cell
id: com.test.cell
license: CC0-1.0
base: {module: com.test.deck@1.0.0, datum: cell_origin, grid: ocm-base-grid-50}
modules:
- instance: unit1
  module: com.test.unit@1.0.0
  mount:
    station: [100, 0]
    pose: {xyz_mm: [100, 0, 100]}
  address:
    ip: 192.0.2.1
  requires: {door_shut: unit1.shut}
  joint_state: {arm: 0.5}
controller:
  runtime: any
carriers: {tag: com.test.tag@1.0.0}
links:
- {id: bus, a: {instance: unit1, port: in}, b: {port: out}}
part:
  id: P1
  features:
    hole: {xyz_mm: [0, 0, 0], normal: [0, 0, 1], diameter_mm: 3}
plan:
- step: close
  module: unit1
  op: close
  params: {force_n: 100}
  on_fail: [{action: reject_part}]
"""
DECK = """\
{ocm_version: '1.1', id: com.test.deck, revision: 1.0.0, kind: base, license: CC0-1.0, state_machine: {model: packml},
 mechanical: {mount: {interface: custom}, frames: {origin: {xyz_mm: [0, 0, 0]}}, mass_kg: 90,
  geometry: {collision_source: derived},
  structure: [{id: top, shape: box, size: [1, 1, 0.02], units: m, pose: {xyz: [0, 0, -0.01]}}]}}
"""
UNIT = """\
ocm_version: '1.1'
id: com.test.unit
revision: 1.0.0
kind: fixture
license: CC0-1.0
mechanical:
  mount: {interface: custom, footprint_mm: [200, 200], keepout_mm: 10, bolts: 4}
  frames:
    origin: {xyz_mm: [0, 0, 0]}
    part_datum: {xyz_mm: [0, 0, 60]}
  geometry:
    collision_source: derived
    urdf_fragment: unit.urdf.xacro
  mass_kg: 2
  structure:
  - {id: plate, shape: box, size: [50, 50, 5], units: mm, pose: {xyz: [0, 0, 0]}}
comms:
  protocol: x-test
  signals:
  - {name: shut, direction: input, type: bool}
components:
- {refdes: A1, ref: com.test.cube@1.0.0, pose: {xyz_mm: [0, 0, 0]}}
nets:
  electrical:
  - {id: v24, endpoints: [{port: power}, {refdes: A1, ref: X1, pin: '1'}]}
capabilities:
- name: close
  summary: Close it.
  requires:
    door_shut: {type: bool, summary: The door is shut.}
  preconditions: [door_shut == true]
  postconditions: [shut == true]
  parameters:
    force_n: {type: number, min: 20, max: 300}
  results:
    pose_error_mm: {type: number}
  actuates:
  - {joint: jaw, to: 10, units: mm}
  - {joint: arm, to: 45, units: deg}
  nominal_duration_s: 1
  timeout_s: 3
  on_timeout: hold
state_machine:
  model: packml
  abort_safe: true
"""
SOLID = '<collision><geometry><box size="0.01 0.01 0.01"/></geometry></collision>'
URDF = f"""\
<robot name="unit">
<link name="body"/>
<link name="jaw">{SOLID}</link>
<link name="arm">{SOLID}</link>
<link name="dial">{SOLID}</link>
<link name="tab"/>
<joint name="jaw" type="prismatic"><parent link="body"/><child link="jaw"/><limit lower="0" upper="0.012"/></joint>
<joint name="arm" type="revolute"><parent link="body"/><child link="arm"/><limit lower="-1.57" upper="1.57"/></joint>
<joint name="dial" type="revolute"><parent link="body"/><child link="dial"/></joint>
<joint name="weld" type="fixed"><parent link="body"/><child link="tab"/></joint>
</robot>
"""
CUBE = """\
ocm_version: '1.1'
id: com.test.cube
revision: 1.0.0
kind: sensor
vendor: Test
source: {kind: datasheet, ref: none}
geometry:
  envelope: {length: 40, width: 40, height: 40, units: mm}
  mass: 20
  units: g
"""
FILES = {
    "cell": ("cells/one/cell.yaml", CELL),
    "deck": ("modules/com.test.deck/module.yaml", DECK),
    "unit": ("modules/com.test.unit/module.yaml", UNIT),
    "urdf": ("modules/com.test.unit/unit.urdf.xacro", URDF),
    "cube": ("components/com.test.cube/component.yaml", CUBE),
}
AUTHORED = ("unit", "collision_source: derived", "collision_source: authored\n    collision: hull.stl")
A1_POSE = ", pose: {xyz_mm: [0, 0, 0]}}"
JAW = "{joint: jaw, to: 10, units: mm}"
ACTUATES = f"  actuates:\n  - {JAW}\n  - {{joint: arm, to: 45, units: deg}}\n"


@pytest.fixture
def write(tmp_path):
    """Writes the files with these (file, old, new) changes, and returns their paths."""

    def write_changed(*changes):
        paths = {name: tmp_path / path for name, (path, _) in FILES.items()}
        for name, path in paths.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(FILES[name][1])
        paths["unit"].with_name("hull.stl").write_bytes(binary_stl(block((-0.1,) * 3, (0.1,) * 3)))
        for name, old, new in changes:
            edit(paths[name], old, new)
        return paths

    return write_changed


def codes(findings):
    return [each["code"].removeprefix("OCM_") for each in findings]


def test_a_valid_cell_passes_with_advice_on_the_joint_left_over(write):
    paths = write()
    assert codes(checked(paths["cell"])) == codes(checked(paths["unit"])) == ["JOINT_UNACTUATED"]
    assert checked(paths["cube"]) == []
    status, shown = run_json("show", paths["cell"], "--after", "unit1.close")
    assert (status, shown["joints"]["unit1"]["jaw"]) == (0, [0.01, 0.01])
    assert shown["entities"]["unit1__jaw"]["xyz"] == pytest.approx([0.11, 0, 0.1])


MODULE_FAULTS = [
    ("ACTUATION_JOINT_UNKNOWN", "jow", ("unit", "joint: jaw", "joint: jow")),
    ("ACTUATION_JOINT_FIXED", "weld", ("unit", "joint: jaw", "joint: weld")),
    ("ACTUATION_UNIT_MISMATCH", "jaw", ("unit", "10, units: mm", "10, units: deg")),
    ("ACTUATION_UNIT_MISMATCH", "arm", ("unit", "45, units: deg", "45, units: mm")),
    ("ACTUATION_OUT_OF_LIMIT", "jaw", ("unit", "to: 10", "to: 20")),
    ("ACTUATION_OUT_OF_LIMIT", "jaw", ("unit", "10, units: mm", "1, units: in")),
    ("ACTUATION_OUT_OF_LIMIT", "arm", ("unit", "to: 45", "to: 180")),
    ("ACTUATION_OUT_OF_LIMIT", "dial", ("unit", "arm, to: 45", "dial, to: 10")),
    ("ACTUATION_OUT_OF_LIMIT", "jaw", ("urdf", ' upper="0.012"', "")),
    ("ACTUATION_CONFLICT", "jaw", ("unit", JAW, f"{JAW}\n  - {JAW}")),
    ("UNIT_UNRECOGNISED", "furlong", ("unit", "10, units: mm", "10, units: furlong")),
    ("UNIT_UNRECOGNISED", "inches", ("cube", "units: mm", "units: inches")),
    ("UNIT_UNRECOGNISED", "millimetre", ("unit", "5], units: mm", "5], units: millimetre")),
    ("SCHEMA_INVALID", "to: 10", ("unit", "10, units: mm", "10")),
    ("FRAGMENT_MALFORMED", "<", ("urdf", '"tab"/>', '"tab/>')),
    ("SCENE_URDF_INVALID", "dial", ("urdf", '"dial"/></joint>', '"dial"/><mimic joint="arm" offset="1e308"/></joint>')),
    ("NOT_FOUND", "gone", ("unit", "unit.urdf.xacro", "gone.urdf")),
    ("NOT_FOUND", "esi", ("unit", "  protocol:", "  esi: gone.xml\n  protocol:")),
    ("COLLISION_SOURCE_MISSING", "geometry", ("unit", "collision_source: derived", "collision: hull.stl")),
    ("COMPONENT_OUTSIDE_COLLISION", "A1", AUTHORED, ("unit", A1_POSE, ", pose: {xyz_mm: [190, 0, 0]}}")),
    ("AUTHORED_COLLISION_MISSING", "gone", AUTHORED, ("unit", "hull.stl", "gone.stl")),
    ("AUTHORED_COLLISION_MISSING", "geometry", ("unit", "source: derived", "source: authored")),
    ("LINK_UNKNOWN", "A1", ("unit", "refdes: A1,", "refdes: A1, link: none,")),
    ("LINK_UNKNOWN", "plate", AUTHORED, ("unit", "id: plate,", "id: plate, link: none,")),
    ("DERIVED_POSE_MISSING", "A1", ("unit", A1_POSE, "}")),
    ("DERIVED_ENVELOPE_MISSING", "A1", ("cube", " height: 40,", "")),
    ("SCENE_COMPONENT_UNCHECKED", "A1", AUTHORED, ("unit", A1_POSE, "}")),
    ("UNKNOWN_COMPONENT", "A1", ("unit", "cube@1.0.0", "cube@1.0.1")),
    ("DUPLICATE_REFDES", "A1", ("unit", "nets:", f"- {{refdes: A1, ref: com.test.cube@1.0.0{A1_POSE}\nnets:")),
    ("CONDITION_UNKNOWN_SIGNAL", "closed", ("unit", "[shut ==", "[closed ==")),
    ("TIMEOUT_DISPOSITION_CONFLICT", "hold", ("unit", "abort_safe: true", "abort_safe: false")),
]


@pytest.mark.parametrize("case", MODULE_FAULTS, ids=[case[0] for case in MODULE_FAULTS])
def test_a_module_s_fault_is_refused_alone_and_in_every_command(write, case):
    code, words, *changes = case
    paths = write(*changes)
    [found] = refusals(paths["unit"])
    assert codes([found]) == [code]
    assert words in line_of(found)
    assert refusals(paths["cell"]) == [found]
    for command in (["show"], ["verify"], ["replay", "no-bag"]):
        status, result = run_json(command[0], paths["cell"], *command[1:])
        assert (status, found in result["findings"]) == (1, True)


CELL_FAULTS = [
    ("UNKNOWN_MODULE", "nothing", ("cell", "test.unit@", "test.nothing@")),
    ("UNKNOWN_MODULE", "unit2", ("cell", "  module: unit1", "  module: unit2")),
    ("REVISION_MISMATCH", "1.0.1", ("cell", "unit@1.0.0", "unit@1.0.1")),
    ("DRAFT_MODULE_REFERENCED", "0.9", ("cell", "unit@1.0.0", "unit@0.9.0"), ("unit", "n: 1.0.0", "n: 0.9.0")),
    ("UNKNOWN_OP", "shut", ("cell", "  op: close", "  op: shut")),
    ("UNKNOWN_PARAM", "force", ("cell", "force_n", "force")),
    ("PARAM_OUT_OF_BOUNDS", "301", ("cell", "force_n: 100", "force_n: 301")),
    ("PARAM_OUT_OF_BOUNDS", "hard", ("cell", "force_n: 100", "force_n: hard")),
    ("REQUIREMENT_UNBOUND", "unit1", ("cell", "  requires: {door_shut: unit1.shut}\n", "")),
    ("REQUIREMENT_UNKNOWN_TARGET", "open", ("cell", "unit1.shut", "unit1.open")),
    ("DANGLING_MOUNT", "on:", ("cell", "station: [100, 0]", "on: unit1")),
    ("DANGLING_MOUNT", "on:", ("cell", "station: [100, 0]", "on: robot1.flange")),
    ("DANGLING_MOUNT", "on:", ("cell", "station: [100, 0]", "on: unit1.tab")),
    ("CELL_INVALID", "on:", ("cell", "station: [100, 0]", "on: __base__.none")),
    ("CELL_INVALID", "mount", ("cell", "    pose: {xyz_mm: [100, 0, 100]}\n", "")),
    ("CELL_INVALID", "weld", ("cell", "arm: 0.5", "weld: 0")),
    ("JOINT_STATE_OUT_OF_LIMIT", "2.5", ("cell", "arm: 0.5", "arm: 2.5")),
    ("JOINT_STATE_OUT_OF_LIMIT", "dial", ("cell", "arm: 0.5", "dial: 0.5")),
    ("WORKSPACE_OVERHANG", "mount", ("cell", "[100, 0, 100]", "[476, 0, 100]")),
    (
        "PART_DATUM_UNDECLARED",
        "at:",
        ("cell", "  params:", "  at: part.features.hole\n  params:"),
        ("unit", "part_datum", "seat"),
    ),
]


@pytest.mark.parametrize("case", CELL_FAULTS, ids=[case[0] for case in CELL_FAULTS])
def test_a_cell_s_fault_is_refused_at_its_line(write, case):
    code, words, *changes = case
    [found] = refusals(write(*changes)["cell"])
    assert codes([found]) == [code]
    assert words in line_of(found)


@pytest.mark.parametrize(
    ("advice", "changes"),
    [
        (["JOINT_UNACTUATED"] * 3, [("unit", ACTUATES, "")]),
        (["JOINT_UNACTUATED"], [AUTHORED]),
        (
            ["SCENE_KEY_IGNORED"] * 2 + ["JOINT_UNACTUATED"],
            [("unit", "  mass_kg", "    xacro_args: {shape: box, size: 3}\n  mass_kg")],
        ),
        (["JOINT_UNACTUATED"], [("cell", "[100, 0, 100]", "[475, 0, 100]"), ("cell", "[100, 0]", "[475, 0]")]),
        (["JOINT_UNACTUATED"], [("cell", "[{action: reject_part}]", "{action: reject}")]),
        (
            ["JOINT_UNACTUATED"],
            [("cell", "on_fail: [", "on_fail: [{module: unit1, op: close}, ")],
        ),
        (["JOINT_UNACTUATED"], [("unit", "source: derived", "source: derived\n    collision: gone.stl")]),
        (
            ["JOINT_UNACTUATED"],
            [("urdf", '"dial" type="revolute"', '"dial" type="continuous"'), ("cell", "arm: 0.5", "dial: 100")],
        ),
        (
            ["ENVELOPE_OVERLAP", "JOINT_UNACTUATED"],
            [("unit", "nets:", "- {refdes: A2, ref: com.test.cube@1.0.0, pose: {xyz_mm: [10, 0, 0]}}\nnets:")],
        ),
        (["SCENE_CONDITION_UNREAD", "JOINT_UNACTUATED"], [("unit", "[shut == true]", "[shut == yes]")]),
    ],
)
def test_advice_stops_nothing(write, advice, changes):
    cell = write(*changes)["cell"]
    assert codes(checked(cell)) == advice
    assert run_json("show", cell)[0] == 0


def test_all_faults_come_together_and_a_refused_joint_is_not_also_advised_on(write):
    named = ("unit", JAW, f"{JAW}\n  - {{joint: dial, to: 10, units: deg}}")
    found = checked(write(named, ("cell", "arm: 0.5", "arm: 2.5, leg: 0"))["cell"])
    assert sorted(codes(found)) == ["ACTUATION_OUT_OF_LIMIT", "CELL_INVALID", "JOINT_STATE_OUT_OF_LIMIT"]


SOLID_ENTRY = "{id: post, shape: box, size: [9, 9, 90], units: mm}"
LOST = [
    ("unit", "components:\n- {", "  components:\n  - {", "A1"),
    ("unit", "  abort_safe: true", f"  abort_safe: true\n  structure: [{SOLID_ENTRY}]", "post"),
    ("unit", "nets:", f"electrical:\n  structure:\n  - {SOLID_ENTRY}\nnets:", "post"),
    ("unit", ACTUATES, "".join(f"  {line}\n" for line in ACTUATES.splitlines()[:2]), "jaw"),
    ("unit", "bolts: 4}", "urdf_fragment: more.urdf}", "more.urdf"),
    ("unit", "keepout_mm: 10", "keepout: 10", "keepout"),
    ("unit", "urdf_fragment: unit.urdf.xacro", "urdf_fragment:", "urdf_fragment"),
    ("unit", "refdes: A1,", "refdes: A1, link: ,", "link"),
    ("unit", "pose: {xyz: [0, 0, 0]}}", "pose: }", "plate"),
    ("unit", "Close it.", f">\n    Close it.\n    actuates:\n    - {JAW}", "summary"),
    ("unit", "comms:", "  - {id: cap, shape: mesh, path: hull.stl, pose: {xyz: [0, 0, 40]}}\ncomms:", "cap"),
    ("cube", "  mass: 20", f"  structure: [{SOLID_ENTRY}]", "post"),
    ("cell", "    ip: 192.0.2.1", "    joint_state: {jaw: 0.01}", "joint_state"),
    ("cell", "  runtime: any", "  modules: [{instance: u2, module: com.test.unit@1.0.0}]", "u2"),
    ("cell", "  runtime: any", "  margin_mm: 20", "margin_mm"),
    ("cell", "{tag: com.test.tag@1.0.0}", "{instance: c1, type: com.test.c@1.0.0, located_on: unit1}", "c1"),
    ("cell", "- {id: bus,", "- {entity_id: door, articulation_id: unit1}\n- {id: bus,", "door"),
    ("cell", "plan:\n", "  plan: [{module: unit1, op: close}]\nplan:\n", "plan"),
    ("cell", "normal:", "normel:", "normel"),
    ("cell", "plan:\n", "scene_binding:\nplan:\n", "scene_binding"),
    ("urdf", '<child link="tab"/>', f'<child link="tab"/>{SOLID}', "weld"),
    ("urdf", '"jaw"><collision>', '"jaw"><origin xyz="0 0 0.1"/><collision>', "origin"),
    ("urdf", '"jaw"><collision>', '"jaw"><collision xyz="0 0 0.1">', "xyz"),
    ("urdf", '"jaw"><collision>', '"jaw"><collision><part><sphere radius="1"/></part>', "part"),
    ("urdf", '0.01"/></geometry>', '0.01"><scale>9</scale></box></geometry>', "scale"),
    ("urdf", 'type="prismatic"', 'type="prismatic" axis="0 1 0"', "axis"),
]


@pytest.mark.parametrize(("name", "old", "new", "words"), LOST, ids=[f"{case[0]} {case[3]}" for case in LOST])
def test_geometry_or_motion_that_would_go_unread_is_refused(write, name, old, new, words):
    [found] = refusals(write((name, old, new))["cell"])
    assert words in line_of(found)


def test_actuation_cannot_stand_apart_from_its_capability(write):
    by_name = write(("unit", ACTUATES, "  actuates: closing\n"), ("unit", "nets:", f"actuations: [{JAW}]\nnets:"))
    assert {line_of(each).split(":")[0].strip() for each in refusals(by_name["unit"])} == {"actuates", "actuations"}


@pytest.mark.parametrize(("x_mm", "step", "code"), [(0, 0, "COLLISION_DETECTED"), (15, 1, "PATH_COLLISION")])
def test_a_contact_has_ocm_s_code(write, x_mm, step, code):
    post = f"{{id: post, shape: box, size: [10, 10, 10], units: mm, pose: {{xyz: [{101 + x_mm}, 0, 100]}}}}"
    paths = write(("deck", "structure: [", f"structure: [{post}, "), ("unit", " keepout_mm: 10,", ""))
    contacts = run_json("verify", paths["cell"])[1]["contacts"]
    first = next(each for each in contacts if {each["a"], each["b"]} == {"__base____origin", "unit1__jaw"})
    assert (first["step"], codes([first])) == (step, [code])


def touching(cell):
    return {contact[side] for contact in run_json("verify", cell)[1]["contacts"] for side in "ab"}


@pytest.mark.parametrize(("source", "trust"), [("collision_source: derived", "[]"), ("", "[com.test.unit]")])
def test_a_mesh_that_a_module_has_is_covered_in_every_mode(write, source, trust):
    beside = "- {instance: unit2, module: com.test.deck@1.0.0, mount: {pose: {xyz_mm: [0, 0, 190]}}}\ncontroller:"
    mode, cell = (
        ("unit", "collision_source: derived", f"{source}\n    collision: hull.stl"),
        ("cell", "controller:", beside),
    )
    paths = write(mode, cell, ("cell", "part:", f"trust_fragments: {trust}\npart:"), ("unit", " keepout_mm: 10,", ""))
    assert "SCENE_MESH_ADDED" in codes(checked(paths["cell"]))
    assert "unit2__origin" in touching(paths["cell"])
    paths["unit"].with_name("hull.stl").write_text("a placeholder")
    assert "SCENE_MESH_INVALID" in codes(checked(paths["cell"]))
    assert "unit2__origin" not in touching(paths["cell"])


def test_a_component_alone_is_checked_under_any_name_and_cannot_be_shown(write):
    cube = write(("cube", "units: mm", "units: inches"))["cube"]
    assert codes(checked(cube)) == codes(checked(cube.rename(cube.with_name("part.yaml")))) == ["UNIT_UNRECOGNISED"]
    status, result = run_json("show", cube.with_name("part.yaml"))
    assert (status, "is a component" in result["findings"][0]["message"]) == (1, True)
