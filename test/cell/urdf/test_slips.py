"""What ROS loads without harm is loaded, and told once."""

import numpy as np
import pytest
from support.urdf_text import BOX, LIMIT, codes, joint, link, mesh, read_text, robot, write

from cell_scene.cell.urdf import read_srdf
from cell_scene.geometry.shapes import digest_of

SLIP = ("SCENE_URDF_SLIP", "advise")
VISUAL = BOX.replace("collision", "visual")
NOTHING = BOX.replace("0.1 0.2 0.3", "0 0 0")


def told(findings):
    return [(finding.code, finding.severity) for finding in findings]


def jaw(body=BOX, joint_body=LIMIT):
    return robot(link("base"), link("jaw", body), joint("slide", "base", "jaw", body=joint_body))


@pytest.mark.parametrize(
    "text",
    [
        jaw(BOX.replace("<geometry>", '<origin ryp="0 0 0"/><geometry>')),
        jaw(BOX.replace("<geometry>", '<orgin xyz="0 0 0"/><geometry>')),
        jaw(BOX.replace("<box", '<box name="lid"')),
        jaw(BOX + NOTHING),
        jaw(BOX + "<collision><geometry/></collision>"),
        jaw(joint_body=LIMIT + LIMIT),
        jaw(joint_body=LIMIT.replace('lower="0"', "")),
    ],
    ids=["misspelt zeros", "misspelt element of zeros", "a label", "no size", "no shape", "twice", "one bound"],
)
def test_a_harmless_slip_is_an_advisory_and_changes_nothing(tmp_path, text):
    clean, _ = read_text(tmp_path, jaw())
    fragment, findings = read_text(tmp_path, text)
    assert told(findings) == [SLIP]
    assert digest_of(fragment.links["jaw"].shapes) == digest_of(clean.links["jaw"].shapes)
    assert (fragment.joints["slide"].lower, fragment.joints["slide"].upper) == (0, 0.012)


@pytest.mark.parametrize(
    "text",
    [
        jaw(BOX.replace("<geometry>", '<origin ryp="0 0 1"/><geometry>')),
        jaw(mesh("a.stl", 'scael="0.001 0.001 0.001"')),
        jaw(mesh("a.stl", 'units="mm"')),
        jaw(joint_body=LIMIT + LIMIT.replace("0.012", "0.5")),
    ],
)
def test_the_same_slip_is_refused_where_it_would_change_the_body(tmp_path, text):
    assert told(read_text(tmp_path, text)[1]) == [("SCENE_URDF_INVALID", "refuse")]


def test_a_box_without_thickness_is_a_sheet(tmp_path):
    fragment, findings = read_text(tmp_path, jaw(BOX.replace("0.2", "0")))
    assert told(findings) == [SLIP]
    assert fragment.links["jaw"].shapes[0].size_m == pytest.approx((0.1, 0, 0.3), abs=1e-5)


def test_findings_of_one_cause_come_once_with_a_count(tmp_path):
    meshes = "".join(mesh(f"package://absent/{number}.stl") for number in range(7))
    (finding,) = read_text(tmp_path, robot(link("a", meshes)))[1]
    assert "'absent' was not found" in finding.cause
    assert "7 such places" in finding.cause


@pytest.mark.parametrize(
    ("in_urdf", "in_srdf", "hint"), [("", "ur_", "add the prefix 'ur_'"), ("ur_", "", "lack the prefix 'ur_'")]
)
def test_an_srdf_under_another_prefix_gets_one_advisory_that_names_it(tmp_path, in_urdf, in_srdf, hint):
    fragment, _ = read_text(tmp_path, robot(link(f"{in_urdf}head")))
    rules = (f'<disable_collisions link1="{in_srdf}head" link2="other{number}"/>' for number in range(40))
    pairs, (finding,) = read_srdf(write(tmp_path / "r.srdf", robot(*rules)), fragment)
    assert pairs == ()
    assert hint in finding.cause
    assert "40 rules are ignored" in finding.remedy


def test_visuals_cover_only_links_without_collision_geometry_and_never_a_marker(tmp_path):
    placed = VISUAL.replace("<geometry>", '<origin xyz="1 0 0"/><material name="red"/><geometry>')
    absent = mesh("absent.stl").replace("collision", "visual")
    bodies = {"seen": placed, "both": absent + BOX, "marker": absent, "hollow": VISUAL + NOTHING}
    elements = [each for name, body in bodies.items() for each in (link(name, body), joint(name, "base", name))]
    text = robot(link("base"), *elements)

    fragment, findings = read_text(tmp_path, text, use_visuals=True, markers=["marker"])

    assert told(findings) == [SLIP]
    assert [len(fragment.links[name].shapes) for name in bodies] == [1, 1, 0, 1]
    assert np.array_equal(fragment.links["seen"].shapes[0].body_from_shape[:3, 3], [1, 0, 0])
    assert not read_text(tmp_path, text)[0].links["seen"].shapes
    assert "SCENE_MESH_MISSING" in codes(read_text(tmp_path, text, use_visuals=True)[1])
