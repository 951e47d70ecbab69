"""What must hold before a cell's nodes start: sound files, the collision contract, and no node with other files."""

import time
from contextlib import closing
from pathlib import Path
from typing import Any

from rclpy.node import Node

from cell_scene.model.cell import Cell
from cell_scene.planners.backend import Backend, PlannerAway
from cell_scene.planners.contract import Contract
from cell_scene.ros.nodes.backends import backend_for, served_planners
from cell_scene.ros.runtime.cell_node import NodeRefused, declare, declare_cell_parameters, number
from cell_scene.ros.runtime.peers import ROLES, Peers, conflicts, gate_role
from cell_scene.ros.runtime.worker_loop import Entities
from cell_scene.scene.provider import CellProvider
from cell_scene.scene.snapshot import CellSnapshot


def prove_contract(backend: Backend, snapshot: CellSnapshot | None = None) -> None:
    """Fills the planner and reads it back. By default, with the world of a cell of which nothing has been heard."""
    Contract(backend).sync(snapshot or CellProvider(backend.cell).tick(0))


class ValidatorNode(Node):
    """Publishes no snapshot, and does not stay."""

    def __init__(self, **node_options: Any) -> None:
        super().__init__("scene_validator", **node_options)
        declare_cell_parameters(self)
        declare(self, "planner_wait_s", 60.0, "How long a planner in another process may take to appear.")
        declare(self, "gates_file", "", "For the launch file: where to list the gates' names.")
        self._peers = Peers(Entities(self))

    def validate(self, cell: Cell) -> None:
        """Raises CellSceneError. A running cell is looked for first, so that its planners are left alone."""
        self._peers.wait_for_discovery(number(self, "discovery_s"))
        self._peers.listen()
        roles = (*ROLES, *(gate_role(gate.name) for gate in cell.gates))
        if found := conflicts(self._peers.others, roles, cell.digest):
            raise NodeRefused("\n".join(found))
        deadline_s = time.monotonic() + number(self, "planner_wait_s")
        for planner in served_planners(cell):
            with closing(backend_for(cell, planner, self)) as backend:
                _prove_when_there(backend, deadline_s)
        if file := self.get_parameter("gates_file").value:
            Path(file).write_text("\n".join(gate.name for gate in cell.gates), "utf-8")


def _prove_when_there(backend: Backend, deadline_s: float) -> None:
    while True:
        try:
            return prove_contract(backend)
        except PlannerAway:
            if time.monotonic() > deadline_s:
                raise
            time.sleep(0.2)
