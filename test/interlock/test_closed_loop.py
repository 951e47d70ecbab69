"""Gates and the arbiter on real geometry, with a PLC that obeys its word."""

from dataclasses import replace

import numpy as np
import pytest
from support.cells import copy_example
from support.interlocked import BITS, OUTPUT, Interlocked, gantry_cell

from cell_scene import load_cell
from cell_scene.interlock.gate import Abort, Gate, Goal
from cell_scene.model.plan import MoveStep

HOME = [0.0, 0.0]
INSIDE = [1.5, 0.0]


@pytest.fixture
def cell(tmp_path):
    return Interlocked(gantry_cell(tmp_path))


def allowed(cell):
    return {signal for signal in BITS if cell.allows(signal)}


def arm_x(cell):
    return cell.controllers["arm"].position[0]


def test_a_reserved_path_withholds_what_it_could_meet_and_gives_back_what_is_behind(cell):
    assert allowed(cell) == set(BITS)
    goal = cell.send([INSIDE])
    cell.until(lambda: goal in cell.forwarded_s, 0.1)
    assert allowed(cell) == {"far.close", "far.open", "door.open", "scene/ok"}
    assert "door.close waits for arm: its path is reserved." in map(str, cell.decision.waits)
    cell.want("door.close")
    cell.until(lambda: cell.strokes)
    assert 1.06 < arm_x(cell) < 1.3
    cell.until(lambda: goal in cell.ended)
    assert cell.ended[goal] == "succeeded"
    cell.wait(1)
    assert not allowed(cell) & {"zone/inside", "door.machine"}


def test_a_path_that_comes_back_keeps_the_way_back(cell):
    goal = cell.send([INSIDE, HOME])
    cell.until(lambda: goal in cell.forwarded_s)
    cell.until(lambda: cell.allows("door.close"))
    assert cell.now_s - cell.forwarded_s[goal] > 2
    assert arm_x(cell) < 0.94


def test_a_goal_that_is_not_clear_is_aborted_with_the_reason(cell):
    cell.stroke("door.close")
    cell.wait(0.1)
    began_s = cell.now_s
    assert "blocked: arm__tool" in cell.run([INSIDE])
    assert cell.now_s - began_s < 0.05
    assert not cell.forwarded_s


def test_a_path_must_keep_its_tracking_error_from_obstacles(cell):
    cell.stroke("door.close")
    assert "door__leaf" in cell.run([[0.938, 0]])
    assert cell.run([[0.936, 0]]) == "succeeded"


def test_the_curve_is_proven_and_not_the_waypoints(cell):
    cell.stroke("door.close")
    gate = cell.controllers["arm"].gate
    gate.submit("swing", Goal(gate.joints, [[0.8, 0], [0.8, 0]], [2, 4], [[0.5, 0], [-0.5, 0]]), cell.now_s)
    cell.wait(0.1)
    assert "door__leaf" in cell.ended["swing"]


@pytest.mark.slow
@pytest.mark.parametrize(("wait_s", "outcome"), [(5, "succeeded"), (0.2, "waited for longer than the gate's wait_s")])
@pytest.mark.parametrize("stroke", ["door.open", "door.machine"])
def test_a_goal_waits_for_a_running_stroke_for_as_long_as_the_user_says(tmp_path, wait_s, outcome, stroke):
    cell = Interlocked(gantry_cell(tmp_path, gate={"wait_s": wait_s}))
    if stroke == "door.open":
        cell.stroke("door.close")
    cell.want(stroke, 2.0)
    cell.until(lambda: cell.strokes)
    ends_s = cell.strokes[stroke]
    assert outcome in cell.run([INSIDE])
    assert all(ends_s < time_s < ends_s + 0.1 for time_s in cell.forwarded_s.values())


def test_a_yes_counts_as_withdrawn_only_once_the_plc_has_echoed(cell):
    cell.is_cpu_running = False
    assert "arm waits for door.close" in cell.run([INSIDE])
    assert cell.run([[0.3, 0]]) == "succeeded"
    assert cell.arbiter.problems(cell.now_s)[0].startswith("The PLC does not echo holding/0 on modbus://127.0.0.1")


def test_a_reader_of_a_topic_is_given_time_to_hear_its_no(tmp_path):
    cell = Interlocked(gantry_cell(tmp_path, plc_outputs=[]))
    cell.subscribed = {"door.close"}
    cell.wait(0.3)
    assert "door.close" in cell.arbiter.yes(cell.now_s)
    assert not cell.arbiter.yes(cell.now_s + 0.21)
    goal = cell.send([INSIDE])
    cell.until(lambda: "door.close" not in cell.decision.yes)
    withdrawn_s = cell.now_s
    cell.until(lambda: goal in cell.forwarded_s)
    assert cell.now_s - withdrawn_s >= 0.19


def test_a_gate_with_a_longer_lease_keeps_to_the_arbiter_s(cell):
    controller = cell.controllers["arm"]
    controller.gate = Gate(cell.cell, cell.cell.gates[0], session=2, lease_s=60)
    cell.wait(2)
    goal = cell.send([INSIDE], speed=0.1)
    cell.until(lambda: goal in cell.forwarded_s)
    cell.wait(1)
    assert goal not in cell.ended
    controller.gate.hear = lambda decision, now_s: None
    cell.until(lambda: goal in cell.ended, 0.52)
    assert "Its reservation has ended" in cell.ended[goal]


def test_a_goal_waits_for_the_first_snapshot_of_a_new_gate_but_not_for_a_lost_one(cell):
    def aborts(gate, seconds):
        return [each.reason for each in gate.step(None, cell.now_s + seconds) if isinstance(each, Abort)]

    new = Gate(cell.cell, cell.cell.gates[0], session=2)
    old = cell.controllers["arm"].gate
    for gate in (new, old):
        gate.submit("goal", Goal(gate.joints, [INSIDE], [2]), cell.now_s)
    assert aborts(new, 0) == []
    assert aborts(old, 0) == aborts(new, 6) == ["The scene is not known: its provider is silent."]


def test_a_fast_arm_whose_path_passes_by_leaves_the_permit_alone(cell):
    """Its driver reports at 10 Hz, so the snapshot pads it by more than its distance from the door."""
    cell.report_every = 10
    cell.run([[0.83, -1.5]])
    goal = cell.send([[0.83, 1.5]])
    cell.until(lambda: goal in cell.forwarded_s)
    cell.until(lambda: goal in cell.ended or not cell.allows("door.close"))
    assert cell.ended.get(goal) == "succeeded"


def test_goals_that_follow_each_other_do_not_starve_a_stroke(cell):
    cell.run([[0.85, 0]])
    cell.send([[0.95, 0], [0.85, 0]])
    cell.until(lambda: not cell.allows("door.close"))
    cell.want("door.close")
    cell.until(lambda: len(cell.ended) == 2)
    assert "door__leaf" in cell.run([[0.95, 0], [0.85, 0]])
    assert not cell.wanted


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda cell: cell.start("door.close", 1), "The rest of the path is blocked"),
        (lambda cell: cell.controllers["arm"].running[2].__iadd__(0.01), "mm off its path"),
        (lambda cell: setattr(cell.arbiter, "hear", lambda *_: None), "Its reservation has ended"),
    ],
)
def test_a_running_goal_is_stopped(cell, fault, reason):
    goal = cell.send([INSIDE])
    cell.until(lambda: arm_x(cell) > 0.2)
    fault(cell)
    cell.until(lambda: goal in cell.ended, 0.55)
    assert reason in cell.ended[goal]
    assert cell.controllers["arm"].running is None


def test_a_new_goal_stops_the_old_and_starts_where_the_robot_stands(cell):
    old = cell.send([INSIDE])
    cell.until(lambda: arm_x(cell) > 0.4)
    assert cell.run([[0.0, 0.2]]) == "succeeded"
    assert cell.ended[old] == "A newer goal took its place."


def test_a_goal_that_waits_can_be_canceled(cell):
    cell.is_cpu_running = False
    goal = cell.send([INSIDE])
    cell.wait(0.2)
    cell.controllers["arm"].gate.cancel(goal, cell.now_s)
    cell.wait(0.1)
    assert (cell.ended, cell.forwarded_s) == ({goal: "canceled"}, {})


@pytest.mark.parametrize(
    ("goal", "reason"),
    [
        (Goal(["door__lift"], [[0.1]], [1]), "not a planned joint of arm"),
        (Goal(["x"], [[9]], [9]), "outside its limits"),
    ],
)
def test_a_goal_that_makes_no_sense_is_aborted(cell, goal, reason):
    cell.controllers["arm"].gate.submit("bad", goal, cell.now_s)
    cell.tick()
    assert reason in cell.ended["bad"]


@pytest.mark.parametrize("nonsense", [{"path": (1.0,)}, {"path": ()}, {"position": (np.nan, 0.0)}, {"state": "odd"}])
def test_a_gate_that_sends_nonsense_counts_as_silent(cell, nonsense):
    hear = cell.arbiter.hear
    cell.arbiter.hear = lambda claim, now_s: hear(replace(claim, **nonsense), now_s)
    cell.send([INSIDE])
    cell.wait(0.6)
    assert not cell.forwarded_s
    assert cell.arbiter.problems(cell.now_s) == ["The gate of arm is silent."]


def test_motion_that_bypasses_the_gate_withholds_permits_until_the_robot_stands(cell):
    cell.controllers["arm"].running = "jog", cell.now_s + np.array([0, 1]), np.array([HOME, [-0.2, 0]])
    cell.wait(0.1)
    assert allowed(cell) == {"scene/ok"}
    assert "not through its gate" in cell.arbiter.problems(cell.now_s)[0]
    cell.until(lambda: allowed(cell) == set(BITS), 2)
    assert arm_x(cell) == -0.2


def test_when_the_gate_dies_permits_stay_withheld_until_the_robot_stands(cell):
    goal = cell.send([[0.2, 0], [0.2, 0], INSIDE, HOME])
    cell.until(lambda: goal in cell.forwarded_s)
    cell.controllers["arm"].is_gate_alive = False
    cell.until(lambda: cell.allows("door.close"))
    assert cell.ended == {goal: "succeeded"}
    assert cell.arbiter.problems(cell.now_s) == ["The gate of arm is silent."]


@pytest.mark.slow
@pytest.mark.parametrize(("end_y", "must_wait"), [(1.0, True), (-0.4, False)])
def test_two_robots_take_turns_only_where_their_paths_cross(tmp_path, end_y, must_wait):
    cell = Interlocked(gantry_cell(tmp_path, second_robot=True))
    first = cell.send([INSIDE], "arm")
    second = cell.send([[0.5, end_y]], "other")
    cell.until(lambda: second in cell.forwarded_s)
    assert arm_x(cell) > 0.6 if must_wait else arm_x(cell) < 0.1
    cell.until(lambda: len(cell.ended) == 2)
    assert cell.ended == {first: "succeeded", second: "succeeded"}


def test_two_strokes_that_could_meet_are_never_allowed_together(tmp_path):
    modules = [
        {"instance": name, "module": "test.door@1.0.0", "mount": {"pose": {"xyz_mm": [1000, 0, z_mm], "rpy_deg": turn}}}
        for name, z_mm, turn in (("door", 0, [0, 0, 0]), ("far", 0, [180, 0, 0]))
    ]
    cell = Interlocked(gantry_cell(tmp_path, modules=modules, gates=[]))
    seen = set()
    for _ in range(100):
        cell.tick()
        seen.add((cell.allows("door.close"), cell.allows("far.close")))
    assert seen == {(True, False), (False, True), (False, False)}


@pytest.fixture
def example(tmp_path):
    bits = ["gripper1.grip", "gripper1.release", "nest1.clamp", "nest1.unclamp"]
    path = copy_example(tmp_path)
    gates = [{"robot": "robot1", "controller": "arm_controller", "name": "arm_gate"}]
    path.write_text(f"{path.read_text()}\ngates: {gates}\nplc_outputs: {[OUTPUT | {'bits': bits}]}\n")
    return Interlocked(load_cell(path))


def test_a_goal_that_comes_before_the_grip_is_reported_waits_for_it(example):
    reach, grip, carry = example.cell.plan[:3]
    assert example.run(reach.path.tolist()) == "succeeded"
    example.want(f"{grip.instance}.{grip.capability}")
    example.until(lambda: example.strokes)
    (end_s,) = example.strokes.values()
    assert example.run(carry.path.tolist()) == "succeeded"
    assert example.forwarded_s[2] >= end_s


@pytest.mark.slow
def test_the_example_runs_its_plan_through_the_interlock(example):
    cell = example
    began_s = cell.now_s
    working_s = 0.0
    for step in cell.cell.plan:
        if isinstance(step, MoveStep):
            assert cell.run(step.path.tolist()) == "succeeded"
            working_s += cell.goals[len(cell.goals)].times_s[-1]
        else:
            cell.stroke(f"{step.instance}.{step.capability}")
            working_s += 0.5
    assert cell.now_s - began_s < 1.1 * working_s
