"""`cell-scene reload`: judge the changed cell file, then take the running nodes through their lifecycle."""

import argparse

from cell_scene.cli.ros_options import add_ros_options, ros_arguments


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--timeout", type=float, default=30.0, metavar="SECONDS", help="how long a node may take")
    add_ros_options(parser)


def run(args: argparse.Namespace) -> int:
    arguments = ros_arguments(args)
    from cell_scene.ros.runtime.process import private_node
    from cell_scene.ros.tools.reloading import Reloader

    with private_node(args.namespace, arguments) as node:
        cell = Reloader(node, args.timeout).reload()
    print(f"Reloaded {cell.name} as a new epoch, digest {cell.digest[:12]}.")
    return 0
