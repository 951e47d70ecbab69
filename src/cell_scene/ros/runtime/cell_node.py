"""What the lifecycle nodes share: configure loads the cell, and only an active node publishes or serves."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from rclpy.node import Node
from std_msgs.msg import Header

from cell_scene.cell.load import load_cell
from cell_scene.errors import CellSceneError
from cell_scene.model.cell import Cell
from cell_scene.ros import topics
from cell_scene.ros.runtime.clock import ReceivingClock, stamp_of
from cell_scene.ros.runtime.peers import REPEAT_S, Peers, conflicts
from cell_scene.ros.runtime.worker_loop import Entities, Every, Wait

type Diagnose = Callable[[], Iterable[Any]]


_LEAST = 0.001
_MOST = 10_000


class NodeRefused(CellSceneError):
    """A node will not run."""


def declare(node: Node, name: str, default: Any, description: str) -> None:
    """A described parameter. Numbers are durations or rates: they may be written as integers, and are bounded."""
    descriptor = ParameterDescriptor(description=description)
    if isinstance(default, float):
        descriptor.dynamic_typing = True
        descriptor.additional_constraints = f"A number from {_LEAST} to {_MOST}."
    node.declare_parameter(name, default, descriptor)


def number(node: Node, name: str) -> float:
    value = node.get_parameter(name).value
    if type(value) not in (int, float) or not _LEAST <= value <= _MOST:
        raise NodeRefused(f"The parameter {name} must be a number from {_LEAST} to {_MOST}, not {value!r}.")
    return float(value)


def declare_cell_parameters(node: Node) -> None:
    declare(node, "cell", "", "The cell file. It is read, and judged, at each configure.")
    declare(node, "discovery_s", 1.5, "How long to listen for nodes with other cell files before publishing anything.")


def cell_named_by(node: Node) -> Cell:
    path = node.get_parameter("cell").value
    if not path:
        raise NodeRefused(f"{node.get_name()} needs a cell file: add --ros-args -p cell:=FILE")
    return load_cell(Path(path))


def _keep_the_clock(parameters: Iterable[Any]) -> Any:
    if any(parameter.name == "use_sim_time" for parameter in parameters):
        return SetParametersResult(
            successful=False, reason="Ages are counted on one clock. Restart the node to change it."
        )
    return SetParametersResult(successful=True)


class CellNode(LifecycleNode):
    """Parameters are read at activation. ``cell`` spares the first configure from loading it again."""

    role: str
    _is_built = False

    def __init__(self, cell: Cell | None = None, name: str = "", **node_options: Any) -> None:
        super().__init__(name or self.role, **node_options)
        declare_cell_parameters(self)
        declare(self, "autostart", True, "Configure and activate at once, and exit 1 if that is refused.")
        self.declare_own_parameters()
        self.receiving_clock = ReceivingClock(self)
        self.add_on_set_parameters_callback(_keep_the_clock)
        self.refusal = ""
        self.conflicts: list[str] = []
        self._cell = cell
        self._given_cell = cell
        self._lifelong = Entities(self)
        self._while_active = Entities(self)
        self.peers = Peers(self._lifelong)
        self._diagnostics = self._lifelong.publisher(topics.DIAGNOSTICS)
        self._diagnostics_due = Every(1.0)
        self._active: tuple[Cell, Diagnose] | None = None
        self._keeping_house = threading.Lock()
        self._lifelong.start_loop(f"{self.role} peers", self._keep_house)
        self._is_built = True

    def declare_own_parameters(self) -> None:
        """Before any thread starts, since a value of the wrong type ends the construction."""

    def prepare(self, cell: Cell) -> None:
        """Does what is slow while the node is configured. Once it is active, it has leases to keep."""

    def serve(self, cell: Cell, entities: Entities) -> Diagnose:
        """Starts the node's work, which ends when ``entities`` closes."""
        raise NotImplementedError

    def value(self, parameter: str) -> Any:
        return self.get_parameter(parameter).value

    def start(self) -> None:
        start_together([self])

    def status(self, name: str, level: bytes, message: str, values: Mapping[str, object]) -> Any:
        return DiagnosticStatus(
            name=f"{self.get_fully_qualified_name()}: {name}",
            hardware_id=self.get_namespace(),
            level=level,
            message=message,
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )

    def on_configure(self, state: object) -> Any:
        return self._attempt(self._configure)

    def on_activate(self, state: object) -> Any:
        return self._attempt(self._activate)

    def on_deactivate(self, state: object) -> Any:
        with self._keeping_house:
            self._active = None
            self.peers.announce(self.role, "")
        self._while_active.close()
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: object) -> Any:
        self._cell = None
        return TransitionCallbackReturn.SUCCESS

    def on_shutdown(self, state: object) -> Any:
        return self.on_deactivate(state)

    def destroy_node(self) -> None:
        if self._is_built:  # Since Kilted, a context also destroys a node whose construction failed.
            self.on_deactivate(None)
            self._lifelong.close()
        super().destroy_node()

    def _attempt(self, transition: Callable[[], None]) -> Any:
        try:
            transition()
        except Exception as error:  # rclpy would swallow it without a word.
            self._while_active.close()
            self.refusal = str(error) if isinstance(error, CellSceneError | OSError) else repr(error)
            if self.executor is not None:  # Before that, the caller of `start` reports it.
                self.get_logger().error(self.refusal)
            return TransitionCallbackReturn.FAILURE
        self.refusal = ""
        return TransitionCallbackReturn.SUCCESS

    def _configure(self) -> None:
        given = self._given_cell
        self._given_cell = None
        self._cell = given or cell_named_by(self)
        self.prepare(self._cell)

    def _activate(self) -> None:
        assert self._cell is not None, "the lifecycle configures before it activates"
        self.peers.wait_for_discovery(number(self, "discovery_s"))
        with self._keeping_house:
            self.peers.listen()
            if found := conflicts(self.peers.others, (self.role,), self._cell.digest):
                raise NodeRefused("\n".join(found))
        self.conflicts = []
        diagnose = self.serve(self._cell, self._while_active)
        with self._keeping_house:  # At once: the provider notices a cut only in a bridge that it has heard as active.
            self._active = self._cell, diagnose
            self.peers.announce(self.role, self._cell.digest)
        self.get_logger().info(f"Serving {self._cell.name}, digest {self._cell.digest[:12]}.")

    def _keep_house(self) -> Wait:
        with self._keeping_house:
            self.peers.listen()
            self.peers.announce(self.role, self._active[0].digest if self._active else "")
            if self._active is not None:
                self._compare_with_peers(self._active[0])
            if self._diagnostics_due.due():
                header = Header(stamp=stamp_of(self.receiving_clock.now_ns()))
                self._diagnostics.publish(DiagnosticArray(header=header, status=self._statuses()))
        return REPEAT_S, ()

    def _compare_with_peers(self, cell: Cell) -> None:
        """When slow discovery shows a conflict late, the newcomer gives way. Until it ends, nothing is trusted."""
        self.conflicts = conflicts(self.peers.others, (self.role,), cell.digest)
        if conflicts(self.peers.elders, (self.role,), cell.digest):
            raise NodeRefused("\n".join(self.conflicts))

    def _statuses(self) -> list[Any]:
        if self._active is None:
            return [self.status("node", DiagnosticStatus.ERROR, self.refusal or "not active", {"role": self.role})]
        cell, diagnose = self._active
        level = DiagnosticStatus.ERROR if self.conflicts else DiagnosticStatus.OK
        facts = {"role": self.role, "cell": cell.name, "file": cell.path, "digest": cell.digest}
        return [self.status("node", level, " ".join(self.conflicts) or "active", facts), *diagnose()]


def start_together(nodes: Sequence[CellNode]) -> None:
    """Configures all before any is activated, so that none is held up by another's slow work. Raises NodeRefused."""
    for transition in (CellNode.trigger_configure, CellNode.trigger_activate):
        for node in nodes:
            if transition(node) != TransitionCallbackReturn.SUCCESS:
                raise NodeRefused(node.refusal)
