"""Validates a cell, then starts its nodes and gates: ros2 launch cell_scene_ros cell.launch.py cell:=FILE"""

from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from launch.actions import DeclareLaunchArgument, OpaqueFunction, RegisterEventHandler
from launch.event_handlers import OnProcessExit
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchDescription

NODES = ("scene_registry", "scene_provider", "actuation_bridge")


def generate_launch_description():
    return LaunchDescription(
        [
            DeclareLaunchArgument("cell", description="The cell file."),
            DeclareLaunchArgument("namespace", default_value="", description="Each cell needs one of its own."),
            DeclareLaunchArgument(
                "use_sim_time",
                default_value="",
                choices=["", "true", "false", "True", "False"],
                description="If left out, a parameter file or the including launch file decides; else it is false.",
            ),
            DeclareLaunchArgument("params_file", default_value="", description="A YAML file of node parameters."),
            OpaqueFunction(function=validate_then_start),
        ]
    )


def validate_then_start(context):
    arguments = context.launch_configurations
    files = [arguments["params_file"]] if arguments["params_file"] else []
    if files and not Path(files[0]).is_file():  # launch_ros would only warn.
        raise RuntimeError(f"There is no parameter file {files[0]}.")
    settings = {"cell": ParameterValue(str(Path(arguments["cell"]).expanduser().resolve()), value_type=str)}
    if arguments["use_sim_time"]:
        settings["use_sim_time"] = arguments["use_sim_time"].lower() == "true"
    # Read now: an including file's namespace, remaps and parameters are out of scope once the validator has exited.
    inherited = [dict([each]) if isinstance(each, tuple) else each for each in arguments.get("global_params", [])]
    common = {
        "package": "cell_scene_ros",
        "namespace": str(PurePosixPath("/", arguments.get("ros_namespace", ""), arguments["namespace"])),
        "remappings": list(arguments.get("ros_remaps", [])),
        "output": "screen",
    }
    parameters = [*inherited, *files, settings]
    # The validator lists the gates, since the Python that runs this file may lack the library's dependencies.
    scratch = TemporaryDirectory()
    gates_file = Path(scratch.name, "gates.txt")
    validator = Node(executable="scene_validator", parameters=[*parameters, {"gates_file": str(gates_file)}], **common)
    lasting = {"respawn": True, "respawn_delay": 1.0, **common}

    def gate_node(name):
        own = {"gate": ParameterValue(name, value_type=str)}
        return Node(executable="scene_gate", name=name, parameters=[*parameters, own], **lasting)

    def on_verdict(event, context):
        with scratch:
            if context.is_shutdown:
                return None
            if event.returncode:  # Only an exception makes `ros2 launch` exit non-zero; Shutdown() exits 0.
                raise RuntimeError("scene_validator refused the cell, so nothing was started. Its reasons stand above.")
            gates = gates_file.read_text("utf-8").split()
        nodes = [Node(executable=name, parameters=parameters, **lasting) for name in NODES]
        return [*nodes, *map(gate_node, gates)]

    return [RegisterEventHandler(OnProcessExit(target_action=validator, on_exit=on_verdict)), validator]
