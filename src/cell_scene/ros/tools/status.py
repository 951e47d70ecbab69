"""Reads a running cell's state from its diagnostics. It needs no cell file, so it works from any host."""

import time
from dataclasses import dataclass, field
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.node import Node

from cell_scene.ros import topics
from cell_scene.ros.runtime.peers import ROLES
from cell_scene.ros.runtime.worker_loop import Entities


@dataclass
class CellStatus:
    """``nodes`` is by role; a node that is missing there did not report."""

    ok: bool = False
    trusted: bool = False
    snapshot: dict[str, int] = field(default_factory=dict)
    findings: list[str] = field(default_factory=list)
    nodes: dict[str, dict[str, str]] = field(default_factory=dict)
    ages_s: dict[str, float] = field(default_factory=dict)
    messages: dict[str, int] = field(default_factory=dict)
    planners: dict[str, dict[str, str | int]] = field(default_factory=dict)
    interlock: dict[str, list[str]] = field(default_factory=dict)
    gates: dict[str, dict[str, str]] = field(default_factory=dict)
    other_namespaces: list[str] = field(default_factory=list)

    @property
    def is_whole(self) -> bool:
        return self.nodes.keys() >= set(ROLES) and self.gates.keys() >= set(self.interlock.get("gates", ()))


def read_status(node: Node, timeout_s: float) -> CellStatus:
    """Returns as soon as all nodes and gates have reported."""
    status = CellStatus()
    heard_ok = False
    deadline_s = time.monotonic() + timeout_s
    with Entities(node) as entities:
        diagnostics = entities.inbox(topics.DIAGNOSTICS)
        interlock = entities.inbox(topics.OK)
        while time.monotonic() < deadline_s and not (heard_ok and status.is_whole):
            for entry in (each for array in diagnostics.take() for each in array.status):
                if entry.hardware_id == node.get_namespace():
                    _note(status, entry)
                elif any(each.key == "role" and each.value in ROLES for each in entry.values):
                    status.other_namespaces = sorted({*status.other_namespaces, entry.hardware_id})
            for message in interlock.take():
                status.ok = message.data
                heard_ok = True
            time.sleep(0.05)
    return status


def _note(status: CellStatus, entry: Any) -> None:
    node_name, _, subject = entry.name.partition(": ")
    values = {each.key: each.value for each in entry.values}
    match subject.split(" ", 1):
        case ["node"] if "role" in values:
            status.nodes[values.pop("role")] = {"name": node_name, "state": entry.message} | values
        case ["trust"]:
            status.trusted = entry.level != DiagnosticStatus.ERROR
            status.snapshot = {key: int(value) for key, value in values.items()}
            status.findings = [] if entry.level == DiagnosticStatus.OK else entry.message.splitlines()
        case ["ages"]:
            status.ages_s = {key: float(value) for key, value in values.items()}
        case ["inputs"]:
            status.messages = {key: int(value) for key, value in values.items()}
        case ["interlock"]:
            status.interlock = {key: value.split(", ") if value else [] for key, value in values.items()}
            status.interlock["notes"] = entry.message.splitlines()
        case ["gate", name]:
            status.gates[name] = values | {"note": entry.message}
        case ["planner", name]:
            numbers = {key: int(value) if value.isdigit() else value for key, value in values.items()}
            status.planners[name] = {"state": entry.message} | numbers
