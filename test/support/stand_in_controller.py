"""A program that acts as joint_trajectory_controller with a perfect arm, on rclpy's own action server.

stand_in_controller.py JOINT=START... --ros-args ...   The parameter `push` shifts its last joint, as a collision would.
"""

import sys
import time

import numpy as np
import rclpy
from control_msgs.action import FollowJointTrajectory
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.node import Node
from rclpy.task import Future
from rclpy.utilities import remove_ros_args
from scipy.interpolate import BPoly
from sensor_msgs.msg import JointState

Result = FollowJointTrajectory.Result


class Controller(Node):
    def __init__(self, starts):
        super().__init__("arm_controller")
        self.joints = list(starts)
        self.positions = np.array(list(starts.values()))
        self.running = None
        self.declare_parameter("joints", self.joints)
        self.declare_parameter("interpolation_method", "splines")
        self.declare_parameter("push", 0.0)
        self.states = self.create_publisher(JointState, "joint_states", 10)
        self.create_timer(0.1, self.update)  # Emulated nodes could not keep up with much more.
        self.server = ActionServer(
            self,
            FollowJointTrajectory,
            "arm_controller/follow_joint_trajectory",
            self.execute,
            goal_callback=self.judge,
            cancel_callback=lambda _: CancelResponse.ACCEPT,
            callback_group=rclpy.callback_groups.ReentrantCallbackGroup(),
        )

    def judge(self, goal):
        is_whole = goal.trajectory.joint_names == self.joints and not any(goal.trajectory.points[-1].velocities)
        return GoalResponse.ACCEPT if is_whole else GoalResponse.REJECT

    async def execute(self, handle):
        self.end(lambda handle: handle.abort(), Result(error_code=Result.INVALID_GOAL))
        points = handle.request.trajectory.points
        times_s = [0.0, *(max(p.time_from_start.sec + p.time_from_start.nanosec / 1e9, 1e-6) for p in points)]
        order = 2 if points[0].velocities else 1
        rows = [[self.positions, 0 * self.positions], *([p.positions, p.velocities] for p in points)]
        result = Future()
        self.running = handle, BPoly.from_derivatives(times_s, [row[:order] for row in rows]), time.monotonic(), result
        return await result

    def end(self, how, result):
        if self.running is not None:
            handle, _, _, future = self.running
            self.running = None
            how(handle)
            future.set_result(result)

    def update(self):
        if self.running is not None and self.running[0].is_cancel_requested:
            self.end(lambda handle: handle.canceled(), Result())
        if self.running is not None:
            handle, curve, began_s, _ = self.running
            time_s = min(time.monotonic() - began_s, curve.x[-1])
            self.positions = curve(time_s)
            feedback = FollowJointTrajectory.Feedback(joint_names=self.joints)
            feedback.desired.positions = self.positions.tolist()
            handle.publish_feedback(feedback)
            if time_s == curve.x[-1]:
                self.end(lambda handle: handle.succeed(), Result(error_string="Goal successfully reached!"))
        state = JointState(name=self.joints, position=self.positions.tolist())
        state.position[-1] += self.get_parameter("push").value
        state.header.stamp = self.get_clock().now().to_msg()
        self.states.publish(state)


if __name__ == "__main__":
    rclpy.init()
    pairs = (word.split("=") for word in remove_ros_args(sys.argv)[1:])
    rclpy.spin(Controller({name: float(value) for name, value in pairs}))
