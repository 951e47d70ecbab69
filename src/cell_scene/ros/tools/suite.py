"""The validator, then the three nodes and the gates, in one process."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import Any

from rclpy.node import Node
from rclpy.parameter import Parameter

from cell_scene.model.cell import Cell
from cell_scene.ros.nodes.bridge import BridgeNode
from cell_scene.ros.nodes.provider import ProviderNode
from cell_scene.ros.nodes.registry import RegistryNode
from cell_scene.ros.nodes.validator import ValidatorNode
from cell_scene.ros.runtime.cell_node import start_together
from cell_scene.ros.runtime.process import Supervisor, made, ros_context
from cell_scene.ros.runtime.worker_loop import Entities


def run_suite(cell: Cell, namespace: str, ros_arguments: Sequence[str], *, with_example_plant: bool) -> None:
    """Returns on SIGINT or SIGTERM. Raises CellSceneError on a refusal."""
    supervisor = Supervisor()
    with ros_context(ros_arguments) as context, ExitStack() as stack:
        options = {"context": context, "namespace": namespace}
        file = [Parameter("cell", value=str(cell.path.resolve()))]
        with made(ValidatorNode, **options) as validator:
            nodes = [
                stack.enter_context(made(node_class, cell, parameter_overrides=file, **options))
                for node_class in (RegistryNode, ProviderNode, BridgeNode)
            ]
            nodes += [stack.enter_context(_gate_node(cell, gate.name, file, options)) for gate in cell.gates]
            validator.validate(cell)
        supervisor.listen_for_signals()
        start_together([node for node in nodes if node.value("autostart")])
        if not with_example_plant:
            supervisor.spin(nodes)
            return
        from cell_scene.ros.tools.live_example import start_live_example

        plant = stack.enter_context(made(Node, cell.gates[0].controller, **options))
        start_live_example(stack.enter_context(Entities(plant)), cell)
        supervisor.spin([*nodes, plant])


def _gate_node(cell: Cell, name: str, file: list[Parameter], options: dict[str, Any]) -> AbstractContextManager[Any]:
    from cell_scene.ros.nodes.gate import GateNode  # Only a cell with gates needs control_msgs.

    return made(GateNode, cell, name, parameter_overrides=[*file, Parameter("gate", value=name)], **options)
