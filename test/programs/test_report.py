import numpy as np
import pytest
from support.cells import write_yaml

from cell_scene import load_cell, verify_plan
from cell_scene.example import EXAMPLE_CELL
from cell_scene.programs.limits import Limits
from cell_scene.programs.report import lines_of


@pytest.mark.parametrize(
    ("waypoints", "times_s"),
    [
        ([[0, 0], [4, 1]], [0, 2.5]),  # It cruises at 2 rad/s, and each ramp takes 0.5 s.
        ([[0, 0], [0.25, 0]], [0, 0.5]),  # It never gets to full speed.
        ([[0, 0], [0.5, 0], [3.5, 0], [4, 0]], [0, 0.5, 2, 2.5]),  # It does not stop on a straight line,
        ([[0, 0], [4, 0], [4, 3]], [0, 2.5, 5.5]),  # but at a corner.
    ],
)
def test_durations_follow_from_speeds_and_accelerations(waypoints, times_s):
    limits = Limits(np.zeros((2, 2)), np.array([2.0, 1.0]), np.array([4.0, np.inf]))
    assert limits.times_s([0, 1], np.array(waypoints, dtype=float)) == pytest.approx(times_s)


def test_both_fingers_on_one_body_are_told_once(tmp_path):
    plan = [{"module": "robot1", "lin": {"xyz_mm": [450, 0, -20], "rpy_deg": [180, 0, 180]}}]
    result = verify_plan(load_cell(write_yaml(tmp_path / "cell.yaml", {"extends": str(EXAMPLE_CELL), "plan": plan})))
    assert {contact.a for contact in result.steps[1].result.contacts} == {
        "gripper1__finger_left",
        "gripper1__finger_right",
    }
    (note,) = (line for line in lines_of(result) if " meets " in line)
    assert "finger_left" in note
    assert "finger_right" in note
