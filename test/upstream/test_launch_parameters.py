"""Which `use_sim_time` the launch file leaves its nodes with. They are stood in for by a node that notes it."""

import os
import subprocess
import sys

import pytest

pytest.importorskip("launch_ros", reason="needs a sourced ROS 2 Jazzy: launch_ros has no wheel")

from support.shared_data import REPOSITORY

NODE = f"""#!{sys.executable}
import sys, rclpy
rclpy.init(args=sys.argv)
value = rclpy.create_node("noting").get_parameter("use_sim_time").value
open(sys.argv[0] + ".noted", "w").write(str(value))
"""
VALIDATOR = f"""#!{sys.executable}
import sys, rclpy
rclpy.init(args=sys.argv)
open(rclpy.create_node("listing").declare_parameter("gates_file", "").value, "w").close()
"""
INCLUDING = """
import sys, threading, time, pathlib
from launch import LaunchDescription, LaunchService
from launch.actions import GroupAction, IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_ros.actions import SetParameter

file, noted, inherited, *arguments = sys.argv[1:]
setting = [SetParameter("use_sim_time", True)] if inherited == "True" else []
pairs = [each.split(":=") for each in arguments]
ours = IncludeLaunchDescription(PythonLaunchDescriptionSource(file), launch_arguments=pairs)
service = LaunchService()
service.include_launch_description(LaunchDescription([GroupAction([*setting, ours])]))

def end_once_noted():
    while not (pathlib.Path(noted).exists() and pathlib.Path(noted).read_text()):
        time.sleep(0.1)
    service.shutdown()

threading.Thread(target=end_once_noted, daemon=True).start()
service.run()
"""


@pytest.mark.parametrize(
    ("argument", "in_file", "inherited", "expected"),
    [
        (None, False, False, False),
        (None, True, False, True),
        (None, False, True, True),
        ("true", False, False, True),
        ("false", True, True, False),
    ],
)
def test_only_the_argument_overrides_use_sim_time(tmp_path, argument, in_file, inherited, expected):
    programs, index = tmp_path / "lib/cell_scene_ros", tmp_path / "share/ament_index/resource_index/packages"
    for folder in (programs, index):
        folder.mkdir(parents=True)
    (index / "cell_scene_ros").touch()
    for name in ("scene_validator", "scene_registry", "scene_provider", "actuation_bridge"):
        (programs / name).write_text({"scene_validator": VALIDATOR, "scene_provider": NODE}.get(name, "#!/bin/sh\n"))
        (programs / name).chmod(0o755)
    (tmp_path / "parameters.yaml").write_text("/**:\n  ros__parameters: {use_sim_time: true}\n")
    arguments = ["cell:=cell.yaml"]
    arguments += [f"use_sim_time:={argument}"] if argument else []
    arguments += [f"params_file:={tmp_path / 'parameters.yaml'}"] if in_file else []
    noted = programs / "scene_provider.noted"
    command = [sys.executable, "-c", INCLUDING, REPOSITORY / "launch/cell.launch.py", noted, str(inherited), *arguments]
    prefixes = f"{tmp_path}:{os.environ['AMENT_PREFIX_PATH']}"
    subprocess.run(
        command,
        cwd=tmp_path,
        env={**os.environ, "AMENT_PREFIX_PATH": prefixes, "ROS_HOME": str(tmp_path)},
        timeout=120,
        check=True,
    )
    assert noted.read_text() == str(expected)
