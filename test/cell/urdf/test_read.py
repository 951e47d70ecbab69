import numpy as np
import pytest
from support.urdf_text import BOX, LIMIT, codes, joint, link, read_text, robot, write

from cell_scene.cell.files.refusal import MAX_LINKS
from cell_scene.cell.urdf import read_srdf, read_urdf
from cell_scene.geometry.kinematics import JointKind, Mimic
from cell_scene.geometry.shapes import digest_of, outline_of

JAW = robot(link("base"), link("jaw"), joint("slide", "base", "jaw"))
INVALID = "SCENE_URDF_INVALID"


def with_joint(body, kind="prismatic"):
    return robot(link("base"), link("jaw"), joint("slide", "base", "jaw", kind, body))


def shape(text):
    return f"<collision><geometry>{text}</geometry></collision>"


def test_links_joints_and_lines(tmp_path):
    fragment, findings = read_text(tmp_path, JAW)
    assert findings == []
    assert fragment.root == "base"
    assert fragment.links["jaw"].shapes[0].size_m == (0.1, 0.2, 0.3)
    assert (fragment.links["jaw"].place.line, fragment.joint_places["slide"].line) == (3, 4)
    slide = fragment.joints["slide"]
    assert (slide.kind, slide.axis, slide.lower, slide.upper) == (JointKind.PRISMATIC, (1, 0, 0), 0, 0.012)


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(b"\xef\xbb\xbf" + JAW.replace("\n", "\r\n").encode(), id="BOM and CRLF"),
        pytest.param(JAW.encode("utf-16"), id="UTF-16"),
        pytest.param(f'<?xml version="1.0" encoding="latin1"?><!-- Müller -->{JAW}'.encode("latin1"), id="Latin-1"),
        pytest.param(JAW.replace("0.1 0.2 0.3", " 1e-1\t.2\n+0.30 "), id="number forms"),
        pytest.param(JAW.replace('name="r"', 'name="r" xmlns="http://www.ros.org"'), id="default namespace"),
        pytest.param(JAW.replace('name="r"', 'name="r" tesseract:make_convex="true"'), id="undeclared prefix"),
        pytest.param(
            JAW.replace(
                "</robot>", '<ros2_control><joint name="slide"/></ros2_control><gazebo><collision/></gazebo></robot>'
            ),
            id="control blocks",
        ),
        pytest.param(
            JAW.replace(BOX, f"{BOX}<visual><geometry><mesh filename='no.dae'/></geometry></visual>"), id="visual"
        ),
        pytest.param(JAW.replace(BOX, f"{BOX}<contact><lateral_friction value='1'/></contact>"), id="simulator's tag"),
    ],
)
def test_a_file_as_really_saved_reads_like_a_clean_one(tmp_path, data):
    clean, _ = read_text(tmp_path, JAW)
    fragment, findings = read_text(tmp_path, data)
    assert findings == []
    assert list(fragment.joints) == ["slide"]
    assert digest_of(fragment.links["jaw"].shapes) == digest_of(clean.links["jaw"].shapes)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        pytest.param("", 1, id="empty"),
        pytest.param("not XML", 1, id="text"),
        pytest.param(JAW.replace('"jaw">', '"jaw>'), 3, id="unclosed quote"),
        pytest.param(JAW[:-20], 4, id="cut short"),
        pytest.param(JAW + JAW, 6, id="two robots"),
        pytest.param(robot("<a:b/>" * 500, link("base"))[:-5], 4, id="cut short after many undeclared prefixes"),
        pytest.param(robot("<a>" * 5000 + "</a>" * 5000), 2, id="deep"),
        pytest.param('<!DOCTYPE robot [<!ENTITY x SYSTEM "more.xml">]>' + robot(link("a"), "&x;"), 1, id="entity"),
    ],
)
def test_malformed_xml(tmp_path, text, line):
    write(tmp_path / "more.xml", link("b"))
    fragment, findings = read_text(tmp_path, text)
    assert fragment is None
    assert [(finding.code, finding.place.line) for finding in findings] == [("OCM_FRAGMENT_MALFORMED", line)]


def test_entities_that_multiply_are_refused(tmp_path):
    entities = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(9))
    text = f'<!DOCTYPE robot [<!ENTITY e0 "x">{entities}]>' + robot(link("&e9;"))
    assert codes(read_text(tmp_path, text)[1]) == ["OCM_FRAGMENT_MALFORMED"]


def test_a_missing_file(tmp_path):
    assert codes(read_urdf(tmp_path / "no.urdf")[1]) == codes(read_urdf(tmp_path)[1]) == ["OCM_NOT_FOUND"]


@pytest.mark.parametrize(
    ("elements", "cause"),
    [
        ([], "no link"),
        ([link("a"), link("b")], "2 root links"),
        ([link("base"), link("jaw"), joint("j", "base", "jaww")], "Did you mean 'jaw'"),
        ([link("a"), link("b"), joint("j", "a", "b"), joint("k", "a", "b")], "child of both"),
        ([link("a"), link("b"), link("c"), joint("j", "b", "c"), joint("k", "c", "b")], "loop"),
        ([link("a"), joint("j", "a", "a")], "loop"),
    ],
)
def test_links_that_form_no_tree(tmp_path, elements, cause):
    fragment, (finding,) = read_text(tmp_path, robot(*elements))
    assert fragment is None
    assert finding.code == "OCM_CELL_INVALID"
    assert cause in finding.message


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (BOX.replace("collision", "colision"), "Did you mean 'collision'"),
        (BOX + BOX.replace("collision", "Collision"), "Did you mean 'collision'"),
        (BOX.replace("collision", "hitbox"), "no planner looks"),
        (f"<visual>{BOX}</visual>", "no planner looks"),
        ('<geometry><box size="1 1 1"/></geometry>', "no planner looks"),
        ("<collision><material/></collision>", "holds no shape"),
        (BOX.replace("geometry", "geometery"), "Did you mean 'geometry'"),
        (BOX.replace("<geometry>", '<orgin xyz="1 0 0"/><geometry>'), "Did you mean 'origin'"),
        (BOX.replace("<geometry>", '<origin xzy="1 0 0"/><geometry>'), "Did you mean 'xyz'"),
        (BOX.replace("<geometry>", '<origin xyz="1 0 0"/><origin rpy="1 0 0"/><geometry>'), "more than one"),
        (BOX.replace("<geometry>", '<origin xyz="0 0 300"/><geometry>'), "300 m away"),
        (BOX.replace("<geometry>", '<geometry><origin xyz="1 0 0"/>'), "no shape that can be read"),
        (shape('<cilinder radius="1" length="1"/>'), "Did you mean 'cylinder'"),
        (shape('<cylinder radius="1"/>'), "has no length"),
        (shape('<box size="0,1 0,2 0,3"/>'), "not 3 finite numbers"),
        (shape('<box size="1 1"/>'), "not 3 finite numbers"),
        (shape('<sphere radius="-1"/>'), "cannot have"),
        (shape('<sphere radius="nan"/>'), "not a finite number"),
    ],
)
def test_geometry_that_would_be_lost_or_misplaced_is_refused(tmp_path, body, cause):
    fragment, (finding,) = read_text(tmp_path, robot(link("a", body)))
    assert (finding.code, finding.place.line) == (INVALID, 2)
    assert cause in finding.message
    assert fragment.links["a"].has_collision


def test_every_shape_of_a_link_is_kept(tmp_path):
    capsule = '<tesseract:capsule radius="0.1" length="1"/>'
    turned = '<collision><origin quat_xyzw="0 0.70710678 0 0.70710678"/><geometry>{}</geometry></collision>'
    fragment, findings = read_text(tmp_path, robot(link("a", BOX + turned.format(f'{capsule}<sphere radius="0.3"/>'))))
    assert findings == []
    assert outline_of(fragment.links["a"].shapes).max(axis=0) == pytest.approx([0.6, 0.3, 0.3])


def test_links_without_collision_geometry_are_told_apart(tmp_path):
    text = robot(link("a", ""), link("b", BOX.replace("collision", "visual")), joint("j", "a", "b"))
    fragment, findings = read_text(tmp_path, text)
    assert findings == []
    assert [(each.has_visual, each.has_collision) for each in fragment.links.values()] == [
        (False, False),
        (True, False),
    ]


@pytest.mark.parametrize(
    ("limit", "fault"),
    [
        ("", "has no <limit>"),
        ('<limit lower="0"/>', "has no upper limit"),
        ('<limit effort="1"/>', "has no lower and no upper limit"),
        ('<limit lower="0" upper="0"/>', "has both limits at 0"),
        ('<limit lower="0" upper="1.79769e+308"/>', "has a limit of 1.79769e+308"),
    ],
)
def test_travel_that_is_not_stated_is_never_taken_for_zero(tmp_path, limit, fault):
    fragment, findings = read_text(tmp_path, with_joint(limit))
    assert findings == []
    assert fragment.limit_faults["slide"].startswith(fault)
    assert fragment.joints["slide"].upper == np.inf


def test_a_continuous_joint_ignores_limits_and_axes_are_normalised(tmp_path):
    fragment, _ = read_text(tmp_path, with_joint('<axis xyz="0 0 -2"/><limit lower="0" upper="0"/>', "continuous"))
    assert (fragment.joints["slide"].axis, fragment.joints["slide"].upper) == ((0, 0, -1), np.inf)
    assert fragment.limit_faults == {}


@pytest.mark.parametrize(
    ("text", "code", "cause"),
    [
        (with_joint("", "floating"), "SCENE_JOINT_UNSUPPORTED", "nothing bounds"),
        (with_joint("", "planar"), "SCENE_JOINT_UNSUPPORTED", "nothing bounds"),
        (with_joint(LIMIT, "prismatik"), INVALID, "Did you mean 'prismatic'"),
        (JAW.replace(' type="prismatic"', ""), INVALID, "has no type"),
        (with_joint(LIMIT + '<axis xyz="0 0 0"/>'), INVALID, "no direction"),
        (with_joint(LIMIT + '<axes xyz="0 0 1"/>'), INVALID, "Did you mean 'axis'"),
        (with_joint('<limit lower="1" upper="0"/>'), INVALID, "lower limit above"),
        (with_joint(LIMIT + '<mimic joint="slid"/>'), INVALID, "Did you mean 'slide'"),
        (with_joint(LIMIT + '<mimic joint="slide"/>'), INVALID, "loop"),
        (with_joint(LIMIT + '<mimic joint="x" multiplyer="2"/>'), INVALID, "Did you mean 'multiplier'"),
        (JAW.replace("</robot>", link("jaw") + "</robot>"), INVALID, "already defined, on line 3"),
        (JAW.replace("</robot>", BOX + "</robot>"), INVALID, "outside any top-level <link>"),
    ],
)
def test_a_faulty_joint_is_refused_and_the_tree_is_kept(tmp_path, text, code, cause):
    fragment, (finding,) = read_text(tmp_path, text)
    assert finding.code == code
    assert cause in finding.message
    assert fragment.kinematics().link_ids == ("base", "jaw")


def test_all_findings_come_in_one_run(tmp_path):
    text = robot(link("a", "<collision/>"), link("b", shape("<cone/>")), joint("j", "a", "b", "planar"), link("c"))
    assert [finding.place.line for finding in read_text(tmp_path, text)[1]] == [2, 3, 4, 5]


def followers(*mimics, kind="prismatic", follower_kind="prismatic", limit='<limit lower="-1" upper="1"/>'):
    chain = [
        joint(f"j{i + 1}", "base", f"l{i + 1}", follower_kind, f"{limit}<mimic {each}/>")
        for i, each in enumerate(mimics)
    ]
    links = [link(f"l{i}") for i in range(len(mimics) + 1)]
    return robot(link("base"), *links, *chain, joint("j0", "base", "l0", kind))


def test_mimic_chains_end_at_a_true_leader(tmp_path):
    text = followers(
        'joint="j2" multiplier="3" offset="0.5"', 'joint="j0" multiplier="-2" offset="0.125"', 'joint="j1"'
    )
    fragment, findings = read_text(tmp_path, text)
    assert findings == []
    assert fragment.joints["j1"].mimic == fragment.joints["j3"].mimic == Mimic("j0", -6, 0.875)
    assert (fragment.joints["j2"].lower, fragment.joints["j2"].upper) == pytest.approx((0.101, 0.125))


def test_a_follower_past_its_own_limits_is_advised_and_covered(tmp_path):
    fragment, findings = read_text(tmp_path, followers('joint="j0" multiplier="-1"', limit=LIMIT))
    assert [(finding.code, finding.severity) for finding in findings] == [("SCENE_MIMIC_OUT_OF_LIMIT", "advise")]
    assert fragment.joints["j1"].lower == -0.012


@pytest.mark.parametrize(
    ("kind", "multiplier", "refused"), [("continuous", -2, False), ("continuous", 0.5, True), ("prismatic", 1, True)]
)
def test_a_follower_of_an_endless_joint_must_repeat_each_turn(tmp_path, kind, multiplier, refused):
    text = followers(f'joint="j0" multiplier="{multiplier}"', kind="continuous", follower_kind=kind)
    assert codes(read_text(tmp_path, text)[1]) == ["SCENE_JOINT_UNSUPPORTED"] * refused


def test_a_long_chain_reads_and_a_longer_one_is_refused(tmp_path):
    def chain(count):
        joints = (
            joint(f"j{i}", f"l{i - 1}", f"l{i}", body=LIMIT + f'<mimic joint="j{i - 1}"/>' * (i > 1))
            for i in range(1, count)
        )
        return robot(*(link(f"l{i}", "") for i in range(count)), *joints)

    assert read_text(tmp_path, chain(3000))[0].joints["j2999"].mimic.leader == "j1"
    assert codes(read_text(tmp_path, chain(MAX_LINKS + 1))[1]) == ["SCENE_INPUT_TOO_LARGE"]


def test_an_srdf_gives_the_exempt_pairs(tmp_path):
    fragment, _ = read_text(tmp_path, followers('joint="j0"', 'joint="j0"'))
    srdf = robot(
        '<group name="arm"><link name="base"/></group>',
        '<disable_collisions link1="l1" link2="base" reason="Adjacent"/>',
        '<disable_default_collisions link="l2"/>',
        '<enable_collisions link1="l0" link2="l2"/>',
        '<disable_collisions link1="l0" link2="bass"/>',
    )
    pairs, (finding,) = read_srdf(write(tmp_path / "r.srdf", srdf), fragment)
    assert tuple(pair[:2] for pair in pairs) == (("base", "l1"), ("base", "l2"), ("l1", "l2"))
    assert (finding.code, finding.severity, finding.place.line) == ("SCENE_SRDF_UNKNOWN_LINK", "advise", 6)


@pytest.mark.parametrize(
    "text",
    [
        "<robot",
        JAW,
        robot('<disable_collisions link1="base"/>'),
        robot('<enable_collisions link1="base" link2="jaww"/>'),
    ],
)
def test_a_faulty_srdf_is_refused(tmp_path, text):
    fragment, _ = read_text(tmp_path, JAW)
    pairs, findings = read_srdf(write(tmp_path / "r.srdf", text), fragment)
    assert (pairs, codes(findings)) == ((), ["SCENE_SRDF_INVALID"])
