"""`actuates` and `joint_state` against a fragment's joints."""

from math import pi

import pytest
from support.cells import CellFiles, capability, codes, edit, joint, link, placed

from cell_scene.cell.load import CellRefused, check_file, load_cell

SIZE = (0.04, 0.04, 0.04)
LINKS = "".join(link(name, SIZE) for name in ("body", "jaw", "arm", "free", "cover"))
JOINTS = (
    joint("jaw", "prismatic", "body", "jaw", limits=(0, 0.012))
    + joint("arm", "revolute", "body", "arm", limits=(-1.57, 1.57))
    + joint("free", "revolute", "body", "free")
    + joint("weld", "fixed", "body", "cover")
)


@pytest.fixture
def files(tmp_path):
    return CellFiles(tmp_path)


def rig(files, *targets, extra=""):
    return files.module("rig", LINKS + JOINTS + extra, capabilities=[capability("go", *targets)])


def judged_alike(files, module):
    """The findings of the module alone, which must also be those of a cell that places it."""
    alone = check_file(files.path_of(module))
    assert check_file(files.cell(modules=[placed("rig1", module)])) == alone
    return alone


def test_targets_are_converted_and_the_joint_left_over_is_advised_on(files):
    module = rig(files, ("jaw", 10, "mm"), ("arm", 45, "deg"))
    [finding] = judged_alike(files, module)
    assert (finding.code, finding.severity, "'free'" in finding.cause) == ("OCM_JOINT_UNACTUATED", "advise", True)
    cell = files.load(modules=[placed("rig1", module)])
    assert cell.instances["rig1"].capabilities["go"].targets == pytest.approx({"rig1__jaw": 0.01, "rig1__arm": pi / 4})
    assert cell.kinematics.travel[cell.kinematics.column["rig1__free"]].tolist() == [-pi, pi]
    assert cell.advisories == (finding,)


@pytest.mark.parametrize(
    ("targets", "code", "words"),
    [
        ([("jaws", 1, "mm")], "OCM_ACTUATION_JOINT_UNKNOWN", "Did you mean 'jaw'? Use one of: jaw, arm, free."),
        ([("weld", 1, "mm")], "OCM_ACTUATION_JOINT_FIXED", "fixed"),
        ([("jaw", 900, "deg")], "OCM_ACTUATION_UNIT_MISMATCH", "an angle"),
        ([("arm", 1, "mm")], "OCM_ACTUATION_UNIT_MISMATCH", "a length"),
        ([("jaw", 20, "mm")], "OCM_ACTUATION_OUT_OF_LIMIT", "0 to 12 mm"),
        ([("jaw", 1, "in")], "OCM_ACTUATION_OUT_OF_LIMIT", "1 in"),
        ([("jaw", 6, "m")], "OCM_ACTUATION_OUT_OF_LIMIT", "Did you mean 6 mm?"),
        ([("jaw", 12.000001, "mm")], "OCM_ACTUATION_OUT_OF_LIMIT", "12.000001 mm"),
        ([("arm", 180, "deg")], "OCM_ACTUATION_OUT_OF_LIMIT", "180 deg"),
        ([("free", 10, "deg")], "OCM_ACTUATION_OUT_OF_LIMIT", "<limit"),
        ([("jaw", 1, "mm"), ("jaw", 2, "mm")], "OCM_ACTUATION_CONFLICT", "twice"),
        ([("jaw", 1, "furlong")], "OCM_UNIT_UNRECOGNISED", "furlong"),
        ([("jaw", 1, "MM")], "OCM_UNIT_UNRECOGNISED", "Did you mean 'mm'?"),
    ],
)
def test_a_wrong_target_is_refused_once(files, targets, code, words):
    module = rig(files, *targets)
    [finding] = [each for each in judged_alike(files, module) if each.refuses]
    assert finding.code == code
    assert words in finding.message
    with pytest.raises(CellRefused, match=code):
        load_cell(files.path_of(module))


@pytest.mark.parametrize("limit_mm", [9, 12, 18, 26])
def test_a_target_at_the_limit_passes_whatever_the_rounding(files, limit_mm):
    module = rig(files, ("jaw", limit_mm, "mm"))
    edit(files.path_of(module).with_name("fragment.urdf"), "0.012", str(limit_mm / 1000))
    assert load_cell(files.path_of(module)).instances["rig"].capabilities["go"].targets == {"rig__jaw": limit_mm / 1000}


def test_a_half_given_limit_is_a_slip(files):
    path = files.path_of(rig(files, ("jaw", 0, "mm")))
    edit(path.with_name("fragment.urdf"), 'lower="0" ', "")
    assert codes(path) == []
    assert "SCENE_URDF_SLIP" in codes(path, "advise")


def test_only_joints_that_no_capability_names_are_advised_on(files):
    assert [each.code for each in judged_alike(files, rig(files))] == ["OCM_JOINT_UNACTUATED"] * 3
    module = rig(files, ("jaw", 1, "mm"), ("arm", 1, "deg"), ("free", 1, "deg"))
    assert [each.code for each in judged_alike(files, module)] == ["OCM_ACTUATION_OUT_OF_LIMIT"]


def test_a_slide_without_limits_cannot_be_covered(files):
    module = rig(files, extra=link("slide", SIZE) + joint("slide", "prismatic", "body", "slide"))
    assert codes(files.path_of(module)) == ["SCENE_JOINT_UNBOUNDED"]


def test_actuates_is_checked_even_without_a_fragment(files):
    module = files.block(capabilities=[capability("go", ("jaw", 1, "mm"))])
    assert codes(files.path_of(module)) == ["OCM_ACTUATION_JOINT_UNKNOWN"]


def test_a_malformed_or_missing_fragment_is_the_only_finding(files):
    module = rig(files, ("jaw", 1, "mm"))
    fragment = edit(files.path_of(module).with_name("fragment.urdf"), 'name="body"', 'name="body')
    assert [each.code for each in judged_alike(files, module)] == ["OCM_FRAGMENT_MALFORMED"]
    fragment.unlink()
    [finding] = judged_alike(files, module)
    assert (finding.code, finding.text) == ("OCM_NOT_FOUND", "urdf_fragment: fragment.urdf")


FOLLOWER = link("twin", SIZE) + joint(
    "twin", "prismatic", "body", "twin", limits=(-0.012, 0), inner='<mimic joint="jaw" multiplier="-1"/>'
)


@pytest.mark.parametrize(
    ("targets", "expected"),
    [
        ([("jaw", 5, "mm"), ("twin", -5, "mm")], []),
        ([("jaw", 5, "mm"), ("twin", -4, "mm")], ["SCENE_JOINT_FOLLOWS"]),
        ([("twin", -5, "mm")], ["SCENE_JOINT_FOLLOWS"]),
    ],
)
def test_a_follower_may_only_repeat_what_its_leader_gives_it(files, targets, expected):
    assert codes(files.path_of(rig(files, *targets, extra=FOLLOWER))) == expected


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        ({"arm": 0.5, "wheel": 100}, []),
        ({"arm": 2.5}, ["OCM_JOINT_STATE_OUT_OF_LIMIT"]),
        ({"jaw": 12}, ["OCM_JOINT_STATE_OUT_OF_LIMIT"]),
        ({"free": 0}, ["OCM_JOINT_STATE_OUT_OF_LIMIT"]),
        ({"weld": 0}, ["OCM_CELL_INVALID"]),
        ({"arm": 2.5, "elbow": 0}, ["OCM_CELL_INVALID", "OCM_JOINT_STATE_OUT_OF_LIMIT"]),
    ],
)
def test_joint_state(files, state, expected):
    module = rig(files, extra=link("wheel", SIZE) + joint("wheel", "continuous", "body", "wheel"))
    assert codes(files.cell(modules=[placed("rig1", module, joint_state=state)])) == expected


def test_a_joint_left_at_zero_is_checked_too(files):
    module = rig(files, extra=link("lift", SIZE) + joint("lift", "prismatic", "body", "lift", limits=(0.1, 0.2)))
    assert codes(files.cell(modules=[placed("rig1", module)])) == ["OCM_JOINT_STATE_OUT_OF_LIMIT"]
    assert codes(files.cell(modules=[placed("rig1", module, joint_state={"lift": 0.1})])) == []


def test_followers_start_where_their_leaders_put_them(files):
    cell = files.load(modules=[placed("rig1", rig(files, extra=FOLLOWER), joint_state={"jaw": 0.004})])
    assert cell.initial_positions[cell.kinematics.column["rig1__twin"]] == -0.004
