"""The ROS executables. `python -m cell_scene.ros.main NAME --ros-args ...` does what `ros2 run` does."""

import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from cell_scene.errors import CellSceneError
from cell_scene.ros.runtime.cell_node import cell_named_by
from cell_scene.ros.runtime.process import Supervisor, made, ros_context

# Imported on demand, so that only the bridge and the validator load a planner.
EXECUTABLES = {
    "scene_validator": ("validator", "ValidatorNode"),
    "scene_registry": ("registry", "RegistryNode"),
    "scene_provider": ("provider", "ProviderNode"),
    "actuation_bridge": ("bridge", "BridgeNode"),
    "scene_gate": ("gate", "GateNode"),
}


def node_class(executable: str) -> Any:
    module, name = EXECUTABLES[executable]
    return getattr(import_module(f"cell_scene.ros.nodes.{module}"), name)


def main(words: Sequence[str]) -> int:
    if not words or words[0] not in EXECUTABLES:
        print(f"usage: {' | '.join(EXECUTABLES)} --ros-args -p cell:=FILE", file=sys.stderr)
        return 2
    try:
        _validate(words) if words[0] == "scene_validator" else _serve(words)
    except (CellSceneError, OSError) as error:
        print(f"{words[0]} refuses: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _validate(words: Sequence[str]) -> None:
    with ros_context(words) as context, made(node_class(words[0]), context=context) as validator:
        validator.validate(cell_named_by(validator))


def _serve(words: Sequence[str]) -> None:
    supervisor = Supervisor()
    with ros_context(words) as context, made(node_class(words[0]), context=context) as node:
        supervisor.listen_for_signals()
        if node.value("autostart"):
            node.start()
        supervisor.spin([node])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
