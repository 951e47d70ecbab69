import subprocess
import sys

import pytest
from support.meshes import binary_stl, block
from support.urdf_text import BOX, XACRO, codes, link, mesh, read_text, robot, write

from cell_scene.cell.urdf import read_srdf
from cell_scene.cell.urdf.expand import expanding_once
from cell_scene.cell.urdf.xacro_expressions import confined_eval

JAWS = robot(
    '<xacro:property name="settings" value="${xacro.load_yaml(\'jaws.yaml\')}"/>',
    '<xacro:macro name="jaw" params="side sign:=1 *origin">',
    link("${side}", BOX.replace("0.1 0.2 0.3", "${settings.width} 0.1 $(arg height)")),
    '<joint name="${side.upper()}" type="revolute"><parent link="base"/><child link="${side}"/>',
    '<xacro:insert_block name="origin"/><axis xyz="0 0 ${sign}"/>',
    '<limit lower="0" upper="${settings[\'swing\']}"/></joint>',
    "</xacro:macro>",
    attributes=XACRO,
)
NEST = robot(
    '<xacro:arg name="height" default="0.3"/>',
    '<xacro:include filename="$(find jaws)/urdf/jaws.xacro"/>',
    '<xacro:include filename="absent.xacro" optional="true"/>',
    link("base", mesh("file://$(find jaws)/base.stl")),
    '<xacro:jaw side="left"><origin xyz="${cos(pi) / 10} 0 $(eval 1 + 1)"/></xacro:jaw>',
    '<xacro:if value="${len([x for x in [1, 2]]) == 2}">',
    '<xacro:jaw side="right" sign="-1"><origin/></xacro:jaw></xacro:if>',
    attributes=XACRO,
)


def expand(folder, *elements):
    return read_text(folder, robot(*elements, attributes=XACRO), "r.urdf.xacro")


def test_macros_includes_yaml_and_arguments(tmp_path):
    included = write(tmp_path / "vendor/jaws/urdf/jaws.xacro", JAWS)
    write(tmp_path / "jaws.yaml", "width: 0.02\nswing: !degrees 180\n")
    write(tmp_path / "vendor/jaws/base.stl", binary_stl(block((0, 0, 0), (1, 1, 1))))
    options = {"package_paths": [tmp_path / "vendor"], "xacro_args": {"height": "0.5"}}
    fragment, findings = read_text(tmp_path, NEST, "nest.urdf.xacro", **options)
    assert findings == []
    assert fragment.links["right"].shapes[0].size_m == (0.02, 0.1, 0.5)
    assert fragment.joints["LEFT"].parent_from_joint[:3, 3] == pytest.approx([-0.1, 0, 2])
    assert (fragment.joints["RIGHT"].axis, fragment.joints["RIGHT"].upper) == ((0, 0, -1), pytest.approx(3.14159265))
    assert (fragment.links["left"].place.file, fragment.links["left"].place.line) == (included, 4)
    assert included in fragment.files

    srdf = robot('<disable_collisions link1="left" link2="${\'right\' if $(arg height) else 0}"/>', attributes=XACRO)
    assert read_srdf(write(tmp_path / "nest.srdf.xacro", srdf), fragment) == ((("left", "right", False),), [])


@pytest.mark.parametrize(
    ("element", "code", "cause"),
    [
        (link("${nope}"), "SCENE_XACRO_FAILED", "'nope' is not defined"),
        (link("$(arg prefix)"), "SCENE_XACRO_FAILED", "prefix"),
        ("<xacro:gripper/>", "SCENE_XACRO_FAILED", "unknown macro name: xacro:gripper"),
        ('<xacro:include filename="no.xacro"/>', "SCENE_XACRO_FAILED", "no.xacro does not exist"),
        ('<xacro:include filename="$(find no_such_package)/a"/>', "SCENE_XACRO_FAILED", "finds no such package"),
        ('<xacro:macro name="m"><xacro:m/></xacro:macro><xacro:m/>', "SCENE_INPUT_TOO_LARGE", "nesting"),
        (link("${(lambda: ().__class__)()}"), "SCENE_XACRO_FAILED", "may not use the name __class__"),
        (link("$(eval cos.anything)"), "SCENE_XACRO_FAILED", "may not read .anything"),
        (link("${python.vars(float)}"), "SCENE_XACRO_FAILED", "vars"),
        (link("${'x' * 10**13}"), "SCENE_INPUT_TOO_LARGE", "memory"),
    ],
)
def test_a_failure_names_its_cause_and_line(tmp_path, element, code, cause):
    fragment, (finding,) = expand(tmp_path, link("base"), element)
    assert fragment is None
    assert (finding.code, finding.place.line) == (code, 3)
    assert cause in finding.message


def test_a_malformed_include_is_reported_in_its_own_file(tmp_path):
    included = write(tmp_path / "part.xacro", "<robot>\n<link>\n</robot>")
    _, (finding,) = expand(tmp_path, '<xacro:include filename="part.xacro"/>')
    assert (finding.code, finding.place.file, finding.place.line) == ("OCM_FRAGMENT_MALFORMED", included, 3)


def test_a_macro_call_left_in_a_plain_urdf_is_an_advisory(tmp_path):
    fragment, findings = read_text(tmp_path, robot(link("base"), '<xacro:gazebo_v0 name="a"/>', attributes=XACRO))
    assert (fragment.root, codes(findings)) == ("base", ["SCENE_URDF_MACRO_IGNORED"])


def test_a_macro_call_that_may_have_added_links_is_refused(tmp_path):
    _, findings = read_text(tmp_path, robot(link("base"), '<xacro:gripper parent="base"/>', attributes=XACRO))
    assert [(each.code, each.refuses) for each in findings] == [("SCENE_XACRO_FAILED", True)]


@pytest.mark.parametrize(
    "expression",
    [
        "open('file')",
        "__import__('math')",
        "[x.__class__ for x in [1]]",
        "(x for x in [1]).gi_frame.f_back",
        "float.mro()",
        "'{0.__globals__}'.format(float)",
        "f'{float.__name__}'",
        "(lambda __attribute: 1 .real)(float)",
    ],
)
def test_expressions_cannot_leave_the_data(expression):
    with pytest.raises((PermissionError, NameError)):
        confined_eval(expression, {"float": float})


def test_expressions_keep_what_descriptions_use():
    symbols = {"_side": "left_arm", "limits": {"a": 1, "b": 2}}
    assert (
        confined_eval("'{}:{:.1f}'.format(_side.split('_')[0], [v for v in limits.values()][1])", symbols) == "left:2.0"
    )


def test_an_expansion_is_remembered_only_where_that_is_asked_for(tmp_path):
    def root_of(name):
        text = robot(f'<xacro:property name="root" value="{name}"/>', link("${root}"), attributes=XACRO)
        return read_text(tmp_path, text, "r.xacro")[0].root

    with expanding_once():
        assert [root_of("first"), root_of("second")] == ["first", "first"]
    assert root_of("third") == "third"


def test_xacro_expands_under_a_lower_limit_of_processor_time(tmp_path):
    path = write(tmp_path / "r.xacro", robot(link("${'a' + 'b'}"), attributes=XACRO))
    program = (
        "import resource, sys, pathlib; resource.setrlimit(resource.RLIMIT_CPU, (9, 9)); "
        "from cell_scene.cell.urdf import read_urdf; print(read_urdf(pathlib.Path(sys.argv[1]))[0].root)"
    )
    assert subprocess.check_output([sys.executable, "-c", program, path], text=True) == "ab\n"
