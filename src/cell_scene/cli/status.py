"""`cell-scene status`: a running cell's sources, ages, trust and applied revisions."""

import argparse
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING

from cell_scene.cli.output import print_json
from cell_scene.cli.ros_options import add_ros_options, ros_arguments
from cell_scene.errors import CellSceneError

if TYPE_CHECKING:
    from cell_scene.ros.tools.status import CellStatus


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--timeout", type=float, default=10.0, metavar="SECONDS", help="how long to wait for a node")
    add_ros_options(parser)


def run(args: argparse.Namespace) -> int:
    arguments = ros_arguments(args)
    from cell_scene.ros.runtime.process import private_node
    from cell_scene.ros.tools.status import read_status

    with private_node(args.namespace, arguments) as node:
        status = read_status(node, args.timeout)
        if not status.nodes:
            remedy = "Check ROS_DOMAIN_ID. Each scripts/with-ros has a network of its own, so use one for both."
            if status.other_namespaces:
                remedy = f"Give --namespace: cells run in {', '.join(status.other_namespaces)}."
            raise CellSceneError(f"No cell runs in the namespace {node.get_namespace()}. {remedy}")
    if args.json:
        print_json(asdict(status))
    else:
        print(*_lines(status), sep="\n")
    return 0 if status.ok else 1


def _lines(status: "CellStatus") -> Iterator[str]:
    from cell_scene.ros.runtime.peers import ROLES

    numbers = "".join(f", {name.replace('_', ' ')} {value}" for name, value in status.snapshot.items())
    yield f"{'ok' if status.ok else 'NOT OK'}: {'trusted' if status.trusted else 'not trusted'}{numbers}"
    yield from (f"  {finding}" for finding in status.findings)
    silent = {"state": "NOT HEARD"}
    sections = {
        "Nodes": {role: _describe_node(status.nodes.get(role, silent)) for role in ROLES},
        "Planners": {
            name: f"{facts['backend']}, revision {facts.get('collision_revision', 'none')}: {facts['state']}"
            for name, facts in status.planners.items()
        },
        "Gates": {name: _describe_gate(status.gates.get(name)) for name in status.interlock.get("gates", ())},
        "Interlock": {key: "; ".join(items) for key, items in status.interlock.items() if items and key != "gates"},
        "Topics": {topic: f"{count} messages" for topic, count in status.messages.items()},
        "Last heard": {name: f"{age_s:.2f} s ago" for name, age_s in status.ages_s.items()},
    }
    for title, rows in sections.items():
        if rows:
            yield title
            yield from (f"  {name:<{max(map(len, rows))}}  {text}" for name, text in rows.items())


def _describe_node(facts: dict[str, str]) -> str:
    return facts["state"] + (f", {facts['cell']}, digest {facts['digest'][:12]}" if "digest" in facts else "")


def _describe_gate(facts: dict[str, str] | None) -> str:
    if facts is None:
        return "NOT HEARD"
    return f"{facts['robot']} through {facts['controller']}, {facts['state']}. {facts['note']}".rstrip()
