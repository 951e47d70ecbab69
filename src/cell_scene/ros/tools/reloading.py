"""Takes a running cell through its lifecycle, so that every node reads the cell files again."""

import time
from pathlib import Path
from typing import Any

from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.srv import GetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from cell_scene.cell.load import load_cell
from cell_scene.errors import CellSceneError
from cell_scene.model.cell import Cell
from cell_scene.ros.runtime.peers import ROLES, Peers, gate_role
from cell_scene.ros.runtime.worker_loop import Entities

_GATES_FOUND_WITHIN_S = 1.0
_STEPS = (("active", "deactivate"), ("inactive", "cleanup"), ("unconfigured", "configure"), ("inactive", "activate"))


class Reloader:
    def __init__(self, node: Node, timeout_s: float) -> None:
        self._node = node
        self._timeout_s = timeout_s
        self._executor = SingleThreadedExecutor(context=node.context)
        self._executor.add_node(node)
        self._clients: dict[str, Any] = {}

    def reload(self) -> Cell:
        """Files that are refused raise CellSceneError before any node is touched."""
        names = self._find_nodes()
        file = self._call(GetParameters, f"{names[ROLES[0]]}/get_parameters", names=["cell"]).values[0].string_value
        cell = load_cell(Path(file))
        roles = [*ROLES, *(gate_role(gate.name) for gate in cell.gates)]
        if differing := sorted(names.keys() ^ set(roles)):
            raise CellSceneError(
                f"The running gates are not those of {file}: see {', '.join(differing)}. A reload neither starts nor "
                "stops a node, so start the cell again."
            )
        # Every node leaves before any returns, since a node refuses to run beside one with other files.
        for state, transition in _STEPS:
            for role in reversed(roles) if transition == "deactivate" else roles:
                if self._call(GetState, f"{names[role]}/get_state").current_state.label == state:
                    self._change(names[role], transition)
        return cell

    def _find_nodes(self) -> dict[str, str]:
        deadline_s = time.monotonic() + self._timeout_s
        with Entities(self._node) as entities:
            peers = Peers(entities)
            while missing := set(ROLES) - {peer.role for peer in peers.others}:
                if time.monotonic() > deadline_s:
                    where = self._node.get_namespace()
                    raise CellSceneError(f"Not running in the namespace {where}: {', '.join(sorted(missing))}.")
                time.sleep(0.05)
                peers.listen()
            time.sleep(_GATES_FOUND_WITHIN_S)
            peers.listen()
        return {peer.role: peer.node for peer in peers.others}

    def _change(self, name: str, transition: str) -> None:
        wanted = ChangeState.Request().transition
        wanted.label = transition
        if not self._call(ChangeState, f"{name}/change_state", transition=wanted).success:
            raise CellSceneError(
                f"{name} refused to {transition}, so the cell is stopped and nothing is trusted. "
                "`cell-scene status` says why. Mend that, and reload again."
            )

    def _call(self, service_type: Any, name: str, /, **fields: Any) -> Any:
        if name not in self._clients:
            self._clients[name] = self._node.create_client(service_type, name)
        if self._clients[name].wait_for_service(self._timeout_s):
            future = self._clients[name].call_async(service_type.Request(**fields))
            self._executor.spin_until_future_complete(future, self._timeout_s)
            if future.done():
                return future.result()
        raise CellSceneError(f"{name} did not answer within {self._timeout_s:g} s.")
