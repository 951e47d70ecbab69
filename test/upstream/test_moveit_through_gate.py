"""move_group, set up as the manual says, drives ros2_control's trajectory controller through the gate."""

import pytest
import yaml

pytest.importorskip("moveit_msgs.action", reason="needs MoveIt and ros2_control: source a ROS 2 Jazzy that has them")

from moveit_msgs import msg
from rclpy.action import ActionClient
from support.controllers import start_real
from support.docs import blocks
from support.gated_arm import ABOVE_NEST, CANCELED, GATES, IN_NEST, SUCCEEDED, Arm
from support.live import Rig, jaw_range
from support.live_cell import CLOSED, MAX_AGE_S, OPEN
from support.moveit_model import GROUP, write_model
from support.moveit_peers import RealMoveGroup
from support.shared_data import REPOSITORY
from support.wall_cell import JOINTS, PARKED, write_wall_cell

from cell_scene.cell.load import load_cell

BEHIND_WALL = [0.7, 0.1]
Codes = msg.MoveItErrorCodes


def parameters_of_the_manual():
    (block,) = (each for each in blocks(REPOSITORY / "docs/guides/gate.md", "yaml") if "moveit_" in each.text)
    parameters = yaml.safe_load(block.text)
    parameters["moveit_simple_controller_manager"]["arm_gate"]["joints"] = JOINTS
    limits = {joint: {"has_acceleration_limits": True, "max_acceleration": 2.0} for joint in JOINTS}
    parameters["robot_description_planning"]["joint_limits"] = limits
    parameters["robot_description_planning"]["default_robot_padding"] = 2 * GATES[0]["tracking_error_mm"] / 1000
    parameters["ompl"] |= {
        "planning_plugins": ["ompl_interface/OMPLPlanner"],
        "response_adapters": ["default_planning_response_adapters/AddTimeOptimalParameterization"],
        GROUP: {"longest_valid_segment_fraction": 0.0003},
    }
    return parameters


class ExecutingMoveGroup(RealMoveGroup):
    PARAMETERS = parameters_of_the_manual()


class PlannedArm(Arm):
    def __init__(self, rig, move_group):
        from moveit_msgs.action import MoveGroup

        super().__init__(rig)
        self.move_group = move_group
        self._goal_type = MoveGroup.Goal
        self._client = ActionClient(rig.node, MoveGroup, "move_action")

    def plan_and_execute(self, goal, speed_share=1.0):
        joints = [
            msg.JointConstraint(joint_name=name, position=value, tolerance_above=1e-5, tolerance_below=1e-5, weight=1.0)
            for name, value in zip(JOINTS, goal, strict=True)
        ]
        request = msg.MotionPlanRequest(
            group_name=GROUP,
            start_state=msg.RobotState(is_diff=True),
            goal_constraints=[msg.Constraints(joint_constraints=joints)],
            allowed_planning_time=30.0,
            max_velocity_scaling_factor=speed_share,
            max_acceleration_scaling_factor=1.0,
        )
        self.rig.until(self._client.server_is_ready)
        return self.ask(self._client.send_goal_async, self._goal_type(request=request))

    def outcome(self, handle):
        return self.ask(handle.get_result_async).result.error_code.val

    def move_to(self, goal):
        assert self.outcome(self.plan_and_execute(goal)) == Codes.SUCCESS, self.move_group.program.output[-3000:]
        self.rig.until(lambda: self.positions == pytest.approx(goal, abs=1e-4))


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    ExecutingMoveGroup.require()
    with Rig(tmp_path_factory.mktemp("cell"), "executing") as rig:
        rig.plant.silent = {"driver", "camera"}
        path = write_wall_cell(rig.folder, {"gates": GATES, "planners": [{"backend": "moveit"}]}, max_age_s=MAX_AGE_S)
        start_real(rig)
        model = write_model(rig.folder, load_cell(path), ("robot1",), native=True)
        move_group = rig.enter_context(ExecutingMoveGroup(rig.node, *model, "/executing"))
        rig.launch_nodes(path)
        rig.launch_node("scene_gate", path)
        yield PlannedArm(rig, move_group)


@pytest.fixture
def arm(running):
    running.rig.bring_to("unclamp", OPEN)
    running.rig.plant.enter("IDLE")
    running.go([running.positions[0], 0.4], [PARKED[0], 0.4], PARKED)
    return running


def test_plans_around_the_wall_run_at_full_speed(arm):
    for goal in (BEHIND_WALL, PARKED, BEHIND_WALL, ABOVE_NEST):
        arm.move_to(goal)
        arm.rig.until(lambda: arm.forwarded[-1] == SUCCEEDED)


def test_a_goal_that_the_gate_aborts_fails_in_moveit_with_the_reason_in_its_log(arm):
    with arm.rig.programs["scene_provider"].frozen():
        arm.rig.until_ok(False)
        assert arm.outcome(arm.plan_and_execute([0.3, 0.2])) == Codes.CONTROL_FAILED
    assert "The scene is not known" in arm.move_group.program.output
    assert arm.positions == pytest.approx(PARKED)


def test_the_clamp_has_no_permit_while_moveit_s_path_leads_into_the_nest(arm):
    arm.move_to(ABOVE_NEST)
    with arm.listening("scene/permit/nest1/clamp") as permit:
        permit(True)
        entering = arm.plan_and_execute(IN_NEST, speed_share=0.1)
        arm.until_moving()
        assert not permit.signals[-1].data
        assert arm.outcome(entering) == Codes.SUCCESS
        arm.move_to(ABOVE_NEST)
        permit(True)


def test_a_stroke_without_a_permit_stops_the_arm(arm):
    arm.move_to(ABOVE_NEST)
    entering = arm.plan_and_execute(IN_NEST, speed_share=0.01)
    arm.until_moving()
    arm.rig.plant.run("clamp")
    arm.rig.snapshot(lambda each: jaw_range(each) == CLOSED)
    assert arm.outcome(entering) != Codes.SUCCESS
    arm.rig.until(lambda: arm.forwarded[-1] == CANCELED)
    assert arm.positions[1] > 0.06


def test_moveit_s_stop_reaches_the_controller(arm):
    from std_msgs.msg import String

    events = arm.rig.node.create_publisher(String, "trajectory_execution_event", 1)
    arm.rig.until(events.get_subscription_count)
    moving = arm.plan_and_execute([0.4, 0.1], speed_share=0.01)
    arm.until_moving()
    events.publish(String(data="stop"))
    assert arm.outcome(moving) != Codes.SUCCESS
    arm.rig.until(lambda: arm.forwarded[-1] == CANCELED)
    assert arm.positions[0] < 0.39
