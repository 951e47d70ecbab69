"""`cell-scene run`: the validator, the three nodes and the gates in one process."""

import argparse
from pathlib import Path

from cell_scene.cell.load import load_cell
from cell_scene.cli.ros_options import add_ros_options, ros_arguments
from cell_scene.example import EXAMPLE_CELL


def configure(parser: argparse.ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("cell", nargs="?", type=Path, help="the cell file")
    what.add_argument("--example", action="store_true", help="run the example with a simulated PLC, camera and arm")
    add_ros_options(parser)


def run(args: argparse.Namespace) -> int:
    cell = load_cell(args.cell or EXAMPLE_CELL.with_name("gated.yaml"))
    arguments = ros_arguments(args)
    from cell_scene.ros.tools.suite import run_suite

    namespace = args.namespace
    if args.example:  # Simulated joint states and transforms must not reach a real robot on the same network.
        namespace = namespace or "example"
        arguments += ["--ros-args", "-r", "/tf:=tf", "-r", "/tf_static:=tf_static"]
        print(
            f"Starting the example. Ctrl-C stops it; `cell-scene status --namespace {namespace}` shows more.",
            flush=True,
        )
    run_suite(cell, namespace, arguments, with_example_plant=args.example)
    return 0
