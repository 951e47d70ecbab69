"""What real drivers and cameras send during an ordinary cycle raises no alarm, and a fault still does."""

import numpy as np
import pytest

from cell_scene.actuation.packml import State, Status
from cell_scene.cell.load import load_cell
from cell_scene.example import EXAMPLE_CELL
from cell_scene.geometry.poses import pose_from_xyz_rpy
from cell_scene.scene.provider import CellProvider
from cell_scene.timing import to_ns

CELL = load_cell(EXAMPLE_CELL)
JAW = CELL.kinematics.column["nest1__jaw_left"]
ARM = CELL.columns_of("robot1")
PART = list(CELL.objects).index("part")
TOOL = CELL.kinematics.link_row["robot1__tool0"]
TOOL_FROM_PART = pose_from_xyz_rpy((0, 0, 0.11), (0, 0, 0))


class Sensors:
    """Reports at 50 Hz."""

    def __init__(self):
        self.provider, self.now_ns = CellProvider(CELL), 0

    def say(self, *states, capability):
        for state in states:
            self.provider.observe_status(Status("nest1", state, capability), self.now_ns)

    def measure(self, columns, positions):
        self.now_ns += to_ns(0.02)
        self.provider.observe_joints(columns, positions, self.now_ns)
        return self.provider.tick(self.now_ns)

    def move_jaw(self, start, end):
        return [self.measure([JAW], [position]) for position in np.linspace(start, end, 10)]

    def swing_arm(self, angle, part_seen_at=None):
        if part_seen_at is not None:
            self.provider.observe_poses([PART], part_at(part_seen_at)[None], self.now_ns, now_ns=self.now_ns)
        return self.measure(ARM, posture(angle)[ARM])


def posture(angle):
    positions = CELL.initial_positions.copy()
    positions[CELL.kinematics.column["robot1__joint1"]] = angle
    return positions


def part_at(angle):
    return CELL.kinematics.forward(posture(angle))[TOOL] @ TOOL_FROM_PART


def elsewhere(snapshot):
    return "SCENE_ATTACHED_ELSEWHERE" in {reason.code for reason in snapshot.reasons}


@pytest.fixture
def open_nest():
    sensors = Sensors()
    sensors.say(State.EXECUTE, State.COMPLETE, State.IDLE, capability="unclamp")
    sensors.move_jaw(0, 0)
    return sensors


def test_measuring_a_commanded_stroke_adds_nothing_to_its_sweep(open_nest):
    open_nest.say(State.EXECUTE, capability="clamp")
    snapshots = open_nest.move_jaw(0, 0.006)
    assert {each.range_of("nest1", "jaw_left") for each in snapshots} == {(0, 0.006)}
    open_nest.say(State.COMPLETE, capability="clamp")
    snapshots += open_nest.move_jaw(0.006, 0.006)
    assert {each.joint_stray[JAW] for each in snapshots} == {1e-4}


def test_a_joint_that_moves_uncommanded_is_padded_for_its_top_speed(open_nest):
    assert open_nest.move_jaw(0, 0.003)[-1].joint_stray[JAW] == pytest.approx(0.05 * 0.02 + 1e-4)


def test_so_is_one_whose_controller_is_unheard():
    assert Sensors().move_jaw(0, 0.003)[-1].joint_stray[JAW] == pytest.approx(0.05 * 0.02 + 1e-4)


@pytest.fixture
def carrying():
    sensors = Sensors()
    sensors.swing_arm(0)
    sensors.provider.attach("part", "robot1__tool0", TOOL_FROM_PART)
    for angle in np.linspace(0, 1, 26):  # 2 rad/s
        sensors.swing_arm(angle)
    return sensors


@pytest.mark.parametrize("lead_s", [-0.3, 0.2])
def test_a_camera_may_see_a_carried_part_before_or_after_the_joint_states_show_it(carrying, lead_s):
    assert not elsewhere(carrying.swing_arm(1.04, part_seen_at=1 + 2 * lead_s))


def test_a_part_that_flew_on_after_the_arm_stopped_is_noticed(carrying):
    for _ in range(30):
        carrying.swing_arm(1)
    assert elsewhere(carrying.swing_arm(1, part_seen_at=1.4))
