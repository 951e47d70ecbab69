"""The validator, then the three nodes, in one process."""

from collections.abc import Sequence
from contextlib import ExitStack

from rclpy.node import Node
from rclpy.parameter import Parameter

from cell_scene.model.cell import Cell
from cell_scene.ros.nodes.bridge import BridgeNode
from cell_scene.ros.nodes.provider import ProviderNode
from cell_scene.ros.nodes.registry import RegistryNode
from cell_scene.ros.nodes.validator import ValidatorNode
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
            validator.validate(cell)
        supervisor.listen_for_signals()
        for node in nodes:
            if node.value("autostart"):
                node.start()
        if with_example_plant:
            from cell_scene.ros.tools.live_example import start_live_example

            plant = stack.enter_context(made(Node, "simulated_plant", **options))
            start_live_example(stack.enter_context(Entities(plant)), cell)
        supervisor.spin(nodes)
