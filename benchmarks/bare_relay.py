"""bare_relay.py FROM TO: the least that an rclpy node can do with a message, which is to pass it on."""

import sys

import rclpy
from cell_scene_ros.msg import PackMLStatus

rclpy.init()
node = rclpy.create_node(sys.argv[2])
publisher = node.create_publisher(PackMLStatus, sys.argv[2], 10)
node.create_subscription(PackMLStatus, sys.argv[1], publisher.publish, 10)
rclpy.spin(node)
