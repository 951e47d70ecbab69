"""`at:` steps, on OCM's real cell and on arms of other builds."""

import numpy as np
import pytest
from support.cells import CellFiles, box, capability, edit, joint, link, placed
from support.real_arms import ocm_cell, real_module

from cell_scene.cell.load import load_cell
from cell_scene.planners.checks import Verdict
from cell_scene.programs import verify_plan

PANDA_READY = {"panda_joint2": -0.785, "panda_joint4": -2.356, "panda_joint6": 1.571, "panda_finger_joint1": 0.04}
MOTION = {"frame": "tcp", "approach_vec": [0, 0, 1], "approach_mm": 25, "retract_vec": [0, 0, -1], "retract_mm": 40}


def five_axes(files):
    urdf = link("base") + link("turret") + link("upper", (0.04, 0.04, 0.3), (0, 0, 0.2))
    urdf += link("lower", (0.04, 0.04, 0.3), (0, 0, 0.2)) + link("wrist") + link("flange")
    urdf += joint("j1", "revolute", "base", "turret", (0, 0, 0.2), (0, 0, 1), (-1, 1))
    urdf += joint("j2", "revolute", "turret", "upper", (0, 0, 0), (0, 1, 0), (-2, 2))
    urdf += joint("j3", "revolute", "upper", "lower", (0, 0, 0.4), (0, 1, 0), (0, 2.5))
    urdf += joint("j4", "revolute", "lower", "wrist", (0, 0, 0.4), (0, 1, 0), (-2.5, 2.5))
    urdf += joint("j5", "revolute", "wrist", "flange", (0, 0, 0.02), (1, 0, 0), (-2, 2))
    return placed("robot1", files.module("five", urdf, kind="robot"), joint_state={"j3": 1.5, "j4": 1.5}), "flange"


def panda(files):
    return placed("robot1", real_module(files, "panda"), joint_state=PANDA_READY), "panda_hand"


def drilling(folder, arm, *others, normal=(0, 0, 1), motion=MOTION):
    """A pin on the arm visits a hole in the top of a block at (450, 200, 100) mm."""
    files = CellFiles(folder)
    robot, flange = arm(files)
    mechanical = {"structure": [box((6, 6, 100), (0, 0, 120))], "frames": {"tcp": {"xyz_mm": [0, 0, 170]}}}
    tool = files.module(
        "pin", kind="end_effector", mechanical=mechanical, capabilities=[capability("poke", motion=motion)]
    )
    block = files.block(mechanical={"frames": {"part_datum": {"xyz_mm": [0, 0, 100]}}})
    return files.load(
        modules=[robot, placed("pin", tool, on=f"robot1.{flange}"), placed("block", block, (450, 200, 0)), *others],
        part={"features": {"hole": {"xyz_mm": [0, 0, 0], "normal": list(normal)}}},
        plan=[{"module": "pin", "op": "poke", "at": "part.features.hole"}],
    )


def tips_m(cell, step):
    postures = np.tile(cell.initial_positions, (len(step.waypoints), 1))
    postures[:, [cell.kinematics.column[name] for name in step.joints]] = step.waypoints
    pin = cell.instances["pin"]
    return (cell.kinematics.forward(postures)[:, cell.entity_row[pin.root_link]] @ pin.frames["tcp"])[:, :3, 3]


@pytest.mark.parametrize("arm", [five_axes, panda])
def test_any_arm_goes_straight_in_until_the_tool_touches_and_straight_out(tmp_path, arm):
    cell = drilling(tmp_path, arm)
    step = verify_plan(cell).steps[1]
    heights_mm = [*range(125, 100, -5), *range(100, 141, 5)]
    assert step.result.text == ""
    np.testing.assert_allclose(tips_m(cell, step)[1:], [(0.45, 0.2, z / 1000) for z in heights_mm], atol=2e-5)


def test_a_way_is_planned_around_what_blocks_the_straight_one(tmp_path):
    fence = CellFiles(tmp_path).block("fence", (100, 10, 350))
    cell = drilling(tmp_path, five_axes, placed("fence", fence, (450, 90, 0)))
    step = verify_plan(cell).steps[1]
    assert (step.result.text, len(step.waypoints) > 15) == ("", True)


def test_links_that_overlap_by_design_do_not_stop_the_planner(tmp_path):
    def forked(files):
        robot, flange = five_axes(files)
        fragment = files.path_of(robot["module"]).with_name("fragment.urdf")
        edit(fragment, link("base"), link("base", (0.1, 0.1, 0.2), (0, 0, 0.1)))
        edit(fragment, link("turret"), link("turret", (0.05, 0.05, 0.05)))
        edit(fragment, link("upper", (0.04, 0.04, 0.3), (0, 0, 0.2)), link("upper", (0.04, 0.04, 0.4), (0, 0, 0.15)))
        return robot, flange

    fence = CellFiles(tmp_path).block("fence", (100, 10, 350))
    step = verify_plan(drilling(tmp_path, forked, placed("fence", fence, (450, 90, 0)))).steps[1]
    assert (step.result.text, len(step.waypoints) > 15) == ("", True)


def test_a_hole_that_is_covered_is_blocked(tmp_path):
    lid = CellFiles(tmp_path).block("lid", (100, 100, 1))
    step = verify_plan(drilling(tmp_path, five_axes, placed("lid", lid, (450, 200, 110)))).steps[1]
    assert [(contact.a, contact.b) for contact in step.result.contacts] == [("pin__origin", "lid__origin")]


def test_a_tool_that_no_robot_carries_is_unknown(tmp_path):
    files = CellFiles(tmp_path)
    plan = [{"module": "nest1", "op": "clamp", "at": "part.features.hole"}]
    cell = files.load(
        modules=[placed("nest1", files.nest())], part={"features": {"hole": {"xyz_mm": [0, 0, 0]}}}, plan=plan
    )
    result = verify_plan(cell).steps[1].result
    assert (result.verdict, result.reasons[0].code) == (Verdict.UNKNOWN, "OCM_PLAN_STEP_UNPLANNABLE")


@pytest.mark.parametrize("vendor_offsets", [True, False])
def test_the_real_cell_has_the_forearm_in_the_camera_once_its_meshes_are_in_place(tmp_path, vendor_offsets):
    ours, theirs = ocm_cell(tmp_path, vendor_offsets=vendor_offsets)
    theirs.write_text(theirs.read_text().partition("\nplan:")[0])
    contacts = verify_plan(load_cell(ours)).steps[0].result.contacts
    expected = {frozenset(("robot1__forearm_link", "cam1__origin")): -0.0269} if vendor_offsets else {}
    assert {contact.pair: contact.distance_m for contact in contacts} == pytest.approx(expected, abs=1e-4)


def test_the_real_cell_s_first_standoff_is_the_original_s_and_a_far_hole_is_unreachable(tmp_path):
    ours, theirs = ocm_cell(tmp_path, tool_on="tool0")
    edit(theirs, "- 625\n", "- 1000\n")
    edit(theirs, "- 12\n      - 88\n", "- 9000\n      - 9000\n")
    result = verify_plan(load_cell(ours))
    ((step, reason),) = result.first_reasons()
    assert (result.verdict, step.number, reason.code) == (Verdict.UNKNOWN, 5, "OCM_POSE_UNREACHABLE")
    assert "standoff_2" in reason.message
    assert result.steps[3].waypoints[1, :5] == pytest.approx(
        [-0.570869, -1.673328, 2.250992, 0.993133, 1.570796], abs=1e-4
    )


@pytest.mark.parametrize(("clearance_mm", "contacts"), [(0, []), (3.8, []), (4.1, [("pin__origin", "post__origin")])])
def test_the_tool_keeps_its_capability_s_clearance_from_all_but_what_it_works_on(tmp_path, clearance_mm, contacts):
    """The pin passes 4 mm from a post."""
    post = placed("post", CellFiles(tmp_path).block("post", (40, 10, 20)), (450, 212, 100))
    cell = drilling(tmp_path, upright_slides, post, motion=MOTION | {"clearance_mm": clearance_mm})
    assert [(contact.a, contact.b) for contact in verify_plan(cell).steps[1].result.contacts] == contacts


def upright_slides(files):
    urdf = link("base") + link("x") + link("y") + link("z", (0.02, 0.02, 0.02))
    urdf += joint("x", "prismatic", "base", "x", (0, 0, 0.6), (1, 0, 0), (0, 1))
    urdf += joint("y", "prismatic", "x", "y", (0, 0, 0), (0, 1, 0), (0, 1))
    urdf += joint("z", "prismatic", "y", "z", (0, 0, 0), (0, 0, -1), (0, 0.6))
    urdf += link("flange") + '<joint name="f" type="fixed"><parent link="z"/><child link="flange"/>'
    urdf += f'<origin rpy="{np.pi} 0 0"/></joint>'
    return placed("robot1", files.module("slides", urdf, kind="robot")), "flange"
