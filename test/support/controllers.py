"""Starts `arm_controller` for the wall cell's gantry: a stand-in, or ros2_control's own on mock hardware."""

import os
import sys
from pathlib import Path

import pytest
import yaml

from support.wall_cell import JOINTS, PARKED


def start_stand_in(rig):
    starts = [f"{joint}={position}" for joint, position in zip(JOINTS, PARKED, strict=True)]
    script = Path(__file__).with_name("stand_in_controller.py")
    return rig.launch("controller", [sys.executable, "-P", script, *starts, *_in_namespace(rig)])


def start_real(rig):
    manager = _installed("lib/controller_manager/ros2_control_node")
    _installed("share/joint_trajectory_controller")
    from controller_manager_msgs import srv
    from std_msgs.msg import String

    from support.live import LATCHED

    file = rig.folder / "controllers.yaml"
    types = {"arm_controller": "joint_trajectory_controller/JointTrajectoryController"}
    types["joint_state_broadcaster"] = "joint_state_broadcaster/JointStateBroadcaster"
    managing = {
        "update_rate": 100,
        "thread_priority": 0,
        "overruns.print_warnings": False,
        "arm_controller.params_file": str(file),
    }
    controlling = {"joints": JOINTS, "command_interfaces": ["position"], "state_interfaces": ["position", "velocity"]}
    nodes = {"controller_manager": managing | {f"{name}.type": kind for name, kind in types.items()}}
    nodes["arm_controller"] = controlling
    file.write_text(yaml.safe_dump({f"/**/{name}": {"ros__parameters": values} for name, values in nodes.items()}))
    rig.node.create_publisher(String, "robot_description", LATCHED).publish(String(data=_description(rig)))
    program = rig.launch("controller", [manager, *_in_namespace(rig), "--params-file", file])
    for name in types:
        assert rig.call(srv.LoadController, "controller_manager/load_controller", name=name).ok
        assert rig.call(srv.ConfigureController, "controller_manager/configure_controller", name=name).ok
    switch = {"activate_controllers": list(types), "strictness": srv.SwitchController.Request.STRICT}
    rig.until(lambda: rig.call(srv.SwitchController, "controller_manager/switch_controller", **switch).ok)
    return program


def _in_namespace(rig):
    return ["--ros-args", "-r", f"__ns:=/{rig.namespace}"]


def _installed(path):
    found = [Path(prefix, path) for prefix in os.environ["AMENT_PREFIX_PATH"].split(":") if Path(prefix, path).exists()]
    return found[0] if found else pytest.skip("needs ros2_control and its trajectory controller, which have no wheel")


def _description(rig):
    joints = "".join(
        f'<joint name="{name}"><command_interface name="position"/><state_interface name="velocity"/>'
        f'<state_interface name="position"><param name="initial_value">{start}</param></state_interface></joint>'
        for name, start in zip(JOINTS, PARKED, strict=True)
    )
    hardware = '<plugin>mock_components/GenericSystem</plugin><param name="calculate_dynamics">true</param>'
    control = f'<ros2_control name="mock" type="system"><hardware>{hardware}</hardware>{joints}</ros2_control>'
    return (rig.folder / "modules/test.gantry/fragment.urdf").read_text().replace("</robot>", f"{control}</robot>")
