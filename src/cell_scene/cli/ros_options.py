"""What the commands that need ROS share."""

import argparse
from importlib.util import find_spec

from cell_scene.errors import CellSceneError


def add_ros_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--namespace", default="", help="the cell's ROS namespace")
    parser.add_argument(
        "--ros-args", nargs=argparse.REMAINDER, default=[], help="the rest goes to ROS: -p NAME:=VALUE, -r FROM:=TO"
    )


def ros_arguments(args: argparse.Namespace) -> list[str]:
    """Refuses where there is no ROS to give them to."""
    for module in ("rclpy", "cell_scene_ros"):
        if find_spec(module) is None:
            raise CellSceneError(
                f"This command needs ROS 2 Jazzy and our messages, and {module} is not here. "
                "Source a workspace in which cell_scene_ros is built, or run it through scripts/with-ros."
            )
    return ["--ros-args", *args.ros_args]
