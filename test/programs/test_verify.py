from dataclasses import replace

import numpy as np
import pytest
from support.cells import CellFiles, binding, capability, copy_example, edit, placed, pose, rigid_object

from cell_scene.cell.load import load_cell
from cell_scene.example import EXAMPLE_CELL
from cell_scene.model.cell import Capability, Condition
from cell_scene.model.plan import MoveStep
from cell_scene.planners.checks import Checker, Verdict
from cell_scene.programs import verify_plan
from cell_scene.programs.signals import Signals
from cell_scene.replay.simulation import simulate_cycle
from cell_scene.sources.feed import SceneFeed

CLAMP, UNCLAMP = {"module": "nest1", "op": "clamp"}, {"module": "nest1", "op": "unclamp"}


def move(*path):
    return {"module": "robot1", "move": {"joints": ["x", "z"], "path": [list(each) for each in path]}}


DOWN, UP = move((0.4, 0.3), (0.4, 0.03)), move((0.4, 0.3))


def verify(folder, plan, *others, nest=(), **keys):
    files = CellFiles(folder)
    robot = placed("robot1", files.gantry(), joint_state={"z": 0.3})
    modules = [robot, placed("nest1", files.nest(**dict(nest)), (400, 0, 0)), *others]
    return verify_plan(files.load(base=files.table(), modules=modules, plan=plan, **keys))


def verdicts(result):
    return [step.result.verdict.value for step in result.steps]


def reasons(result):
    return [(step.number, reason.code) for step, reason in result.first_reasons()]


def test_the_order_of_the_steps_decides(tmp_path):
    assert verify(tmp_path, [DOWN, UP, CLAMP, UNCLAMP, DOWN]).verdict is Verdict.CLEAR
    into_closed_jaws, onto_the_robot = verify(tmp_path, [CLAMP, DOWN]), verify(tmp_path, [DOWN, CLAMP])
    assert verdicts(into_closed_jaws) == verdicts(onto_the_robot) == ["clear", "clear", "blocked"]
    assert into_closed_jaws.steps[2].result.contacts[0].a == onto_the_robot.steps[2].result.contacts[0].b


def test_a_clamp_stays_closed_through_a_move_and_the_unclamp_sweeps_back(tmp_path):
    _, _, moved, unclamped = verify(tmp_path, [CLAMP, UP, UNCLAMP]).steps
    assert moved.before.range_of("nest1", "jaw_left") == moved.after.range_of("nest1", "jaw_left") == (0.006, 0.006)
    assert unclamped.during.range_of("nest1", "jaw_left") == (0, 0.006)
    assert unclamped.after.range_of("nest1", "jaw_left") == (0, 0)
    assert moved.waypoints.tolist() == [[0, 0.3], [0.4, 0.3]]


def test_state_carries_from_one_turn_of_a_loop_to_the_next(tmp_path):
    result = verify(tmp_path, [{"for_each": ["a", "b"], "sequence": [DOWN, UP, CLAMP]}])
    assert verdicts(result) == ["clear"] * 4 + ["blocked", "blocked", "clear"]


def test_the_way_to_a_move_s_first_waypoint_is_checked(tmp_path):
    assert verdicts(verify(tmp_path, [move((0, 0.03)), move((0.8, 0.03))])) == ["clear", "clear", "blocked"]


def test_a_stroke_without_a_duration_and_a_step_that_says_nothing_are_unknown(tmp_path):
    verbs = [capability("clamp", ("jaw_left", 6, "mm"), ("jaw_right", -6, "mm")), capability("ponder")]
    for verb in verbs:
        del verb["nominal_duration_s"]
    result = verify(tmp_path, [CLAMP, {"module": "nest1", "op": "ponder"}], nest={"capabilities": verbs})
    assert reasons(result) == [(1, "OCM_ACTUATION_DURATION_MISSING"), (2, "OCM_PLAN_STEP_UNPLANNABLE")]
    assert result.verdict is Verdict.UNKNOWN
    assert verify(tmp_path, [UP], nest={"capabilities": verbs}).verdict is Verdict.CLEAR


def test_two_boxes_at_one_pose_meet_in_the_initial_state(tmp_path):
    block = CellFiles(tmp_path).block(size_mm=(50, 50, 50))
    result = verify(tmp_path, [], placed("a", block, (0, 500, 0)), placed("b", block, (0, 500, 0)))
    (contact,) = result.steps[0].result.contacts
    assert (contact.a, contact.b, result.verdict) == ("a__origin", "b__origin", Verdict.BLOCKED)
    assert contact.distance_m < -0.001


def test_an_object_with_no_known_pose_leaves_the_plan_unknown(tmp_path):
    result = verify(tmp_path, [UP, CLAMP], scene_binding=binding(rigid_object("pallet", frame="pallet")))
    assert (verdicts(result), [step for step, _ in reasons(result)]) == (["unknown"] * 3, [0])
    standing = rigid_object("pallet", frame="pallet", nominal_pose=pose((0, 500, 20)))
    assert verify(tmp_path, [UP, CLAMP], scene_binding=binding(standing)).verdict is Verdict.CLEAR


def test_a_precondition_that_an_earlier_step_made_false_is_refused(tmp_path):
    result = verify_plan(load_cell(edit(copy_example(tmp_path), "op: unclamp", "op: clamp")))
    ((step, reason),) = result.first_reasons()
    assert (step.number, step.place.text, reason.code) == (
        7,
        "- {module: nest1, op: clamp}",
        "SCENE_PRECONDITION_FALSE",
    )
    assert "needs nest1.clamped == false, but step 6 left nest1.clamped == true" in reason.message
    assert result.verdict is not Verdict.CLEAR


@pytest.mark.parametrize(
    ("left", "needed", "possible"),
    [
        (("==", True), ("==", True), True),
        (("!=", True), ("!=", False), False),
        ((">", 5.0), ("<", 5.1), True),
        ((">", 5.0), ("<=", 5.0), False),
        (("==", "idle"), ("==", "busy"), False),
        (("!=", "idle"), ("!=", "busy"), True),
    ],
)
def test_conditions_of_every_kind_are_compared(left, needed, possible):
    signals = Signals()
    signals.complete(1, Capability("a", 1, postconditions=(Condition("m", "s", *left),)))
    assert any(signals.objections(Capability("b", 1, preconditions=(Condition("m", "s", *needed),)))) != possible
    assert not any(signals.objections(Capability("b", 1, preconditions=(Condition("other", "s", *needed),))))


def test_the_full_cycle_is_clear_offline():
    result = verify_plan(load_cell(EXAMPLE_CELL))
    assert verdicts(result) == ["clear"] * 13
    assert result.steps[6].during.pose_of("part")[:2, 3] == pytest.approx((0.45, -0.2), abs=1e-4)
    assert result.steps[12].after.pose_of("part")[:3, 3] == pytest.approx((0.45, 0.25, 0.06), abs=1e-4)


def test_without_touches_the_clamp_meets_the_part(tmp_path):
    result = verify_plan(load_cell(edit(copy_example(tmp_path), "      touches: [part]\n", "")))
    assert {contact.b for contact in result.steps[6].result.contacts} == {"part"}


def test_the_full_cycle_is_clear_live():
    """Each step is checked against the snapshot that the messages give once the robot is seen to stand before it."""
    cell = load_cell(EXAMPLE_CELL)
    cell = replace(cell, plan=tuple(map(with_a_pause, cell.plan)))
    feed, checker, steps = (
        SceneFeed(cell),
        Checker(cell),
        list(zip(cell.plan, verify_plan(cell).steps[1:], strict=True)),
    )
    for time_ns, topic, _, raw in simulate_cycle(cell):
        feed.feed(topic, raw, time_ns)
        live = feed.tick(time_ns)
        while steps and has_reached(live, steps[0][1].before):
            step, offline = steps.pop(0)
            if isinstance(step, MoveStep):
                result = checker.check_trajectory(live, offline.joints, offline.waypoints)
            else:
                result = checker.check_stroke(live, step.instance, step.capability)
            assert (step.number, result.text, checker.check_state(live).text) == (step.number, "", "")
    assert not steps


def with_a_pause(step):
    if not isinstance(step, MoveStep):
        return step
    return replace(step, path=np.vstack([step.path, *[step.path[-1:]] * 15]))


def has_reached(live, planned):
    same_joints = (
        np.allclose(live.joint_ranges, planned.joint_ranges, rtol=0, atol=1e-3) and live.joint_stray.max() < 1e-3
    )
    return live.trusted and same_joints and live.attachments.keys() == planned.attachments.keys()
