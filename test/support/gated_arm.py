"""The wall cell's gantry behind a gate, as a program sees it through rclpy's own action client."""

from contextlib import contextmanager

import pytest
from action_msgs.msg import GoalStatus, GoalStatusArray
from cell_scene_ros.msg import Decision, Journal
from control_msgs.action import FollowJointTrajectory
from rcl_interfaces.srv import SetParameters
from rclpy.action import ActionClient
from rclpy.parameter import Parameter
from sensor_msgs.msg import JointState
from std_msgs.msg import Bool

from support.wall_cell import trajectory

SUCCEEDED = GoalStatus.STATUS_SUCCEEDED
CANCELED = GoalStatus.STATUS_CANCELED
ABORTED = GoalStatus.STATUS_ABORTED
ABOVE_NEST = [-0.4, 0.2]
IN_NEST = [-0.4, 0.03]
GATES = [{"robot": "robot1", "controller": "arm_controller", "name": "arm_gate", "tracking_error_mm": 1, "wait_s": 60}]


class Arm:
    """A client of the gate, and all that it can see of the controller behind it."""

    def __init__(self, rig):
        self.rig = rig
        self.gate = ActionClient(rig.node, FollowJointTrajectory, "arm_gate/follow_joint_trajectory")
        self.controller = ActionClient(rig.node, FollowJointTrajectory, "arm_controller/follow_joint_trajectory")
        self.feedback = []
        self._statuses = rig.record(GoalStatusArray, "arm_controller/follow_joint_trajectory/_action/status")
        self._states = rig.record(JointState, "joint_states", 1)
        self.decisions = rig.record(Decision, "scene/decisions")
        self.journal = rig.record(Journal, "scene/journal")

    @property
    def positions(self):
        self.rig.until(lambda: self._states)
        return list(self._states[-1].position)

    @property
    def forwarded(self):
        """The status of each goal that the controller has had, oldest first."""
        statuses = [each for array in list(self._statuses) for each in array.status_list]
        statuses.sort(key=lambda each: (each.goal_info.stamp.sec, each.goal_info.stamp.nanosec))
        return list({bytes(each.goal_info.goal_id.uuid): each.status for each in statuses}.values())

    def send(self, motion, through=None):
        client = through or self.gate
        self.rig.until(client.server_is_ready)
        handle = self.ask(client.send_goal_async, FollowJointTrajectory.Goal(trajectory=motion), self.feedback.append)
        assert handle.accepted
        return handle

    def ask(self, call, *arguments):
        """On the executor's thread: rclpy's action client drops an answer that overtakes its own bookkeeping."""
        asked = self.rig.node.executor.create_task(call, *arguments)
        self.rig.until(lambda: asked.done() and asked.result().done())
        return asked.result().result()

    def ending(self, handle):
        ended = self.ask(handle.get_result_async)
        return ended.status, ended.result.error_string

    def run(self, motion):
        return self.ending(self.send(motion))

    def go(self, *goals):
        """Retries, as a program would after a fault."""
        for goal in goals:
            if self.positions != pytest.approx(goal, abs=1e-6):
                seconds = 0.2 + 1.2 * max(abs(a - b) for a, b in zip(goal, self.positions, strict=True))
                self.rig.until(lambda goal=goal, s=seconds: self.run(trajectory([goal], [s]))[0] == SUCCEEDED)

    def until_moving(self):
        start = self.positions
        self.rig.until(lambda: self.positions != pytest.approx(start, abs=0.005))

    def set_parameter(self, name, value):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        return (
            self.rig.call(SetParameters, "arm_controller/set_parameters", parameters=parameters).results[0].successful
        )

    @contextmanager
    def listening(self, topic):
        """Gives a function that waits until the signal is as wanted."""
        with self.rig.recording(Bool, topic) as signals:

            def until(wanted):
                heard = len(signals)
                self.rig.until(lambda: len(signals) > heard and signals[-1].data is wanted)

            until.signals = signals
            yield until
