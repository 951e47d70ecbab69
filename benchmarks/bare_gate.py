"""The least that an rclpy gate can do over our hops: ask another process, forward the goal, and cancel on a message."""

import rclpy
from cell_scene_ros.msg import PackMLStatus
from control_msgs.action import FollowJointTrajectory
from rclpy.action import ActionClient, ActionServer
from rclpy.callback_groups import ReentrantCallbackGroup

rclpy.init()
node = rclpy.create_node("bare_gate")
group = ReentrantCallbackGroup()
controller = ActionClient(node, FollowJointTrajectory, "arm_controller/follow_joint_trajectory", callback_group=group)
claims = node.create_publisher(PackMLStatus, "bare_claim", 10)
running = {}


def ask(handle):
    running["handle"] = handle
    claims.publish(PackMLStatus())


def forward(_):
    controller.send_goal_async(running["handle"].request).add_done_callback(follow)


def follow(answer):
    running["sent"] = answer.result()
    running["sent"].get_result_async().add_done_callback(lambda _: running["handle"].execute())


def end(handle):
    handle.abort()
    return FollowJointTrajectory.Result()


node.create_subscription(PackMLStatus, "bare_grant", forward, 10)
node.create_subscription(PackMLStatus, "bare_snapshot", lambda _: running["sent"].cancel_goal_async(), 10)
name = "bare_gate/follow_joint_trajectory"
server = ActionServer(node, FollowJointTrajectory, name, end, handle_accepted_callback=ask, callback_group=group)
rclpy.spin(node)
