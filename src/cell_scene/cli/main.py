"""`cell-scene`: finds the command that was called, and imports that one alone."""

import argparse
import atexit
import gc
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from cell_scene import __version__
from cell_scene.cli.output import report_error
from cell_scene.errors import CellSceneError

COMMANDS = {
    "check": "judge a cell, a module or a scene binding, and list every finding",
    "show": "list the entities, their poses and the joint ranges",
    "verify": "prove a cell's plan clear, or name the contacts",
    "calibrate": "fit a frame or a module to taught points, and write an overlay",
    "trajectory": "check the trajectories in a file or a bag, as the controller would run them",
    "simulate": "write a bag of what the cell's sources would send while its plan runs",
    "replay": "rebuild the scene from a bag, and check the recorded motion",
    "export": "write the cell for another planner",
    "view": "draw a cell, a plan, a bag or the live cell in a browser",
    "run": "validate a cell, then run its ROS 2 nodes and gates in one process",
    "status": "show a running cell's sources, trust and applied revisions",
    "reload": "judge the changed cell file, then take the running nodes through their lifecycle",
    "init": "make a cell from a URDF, a xacro or a MoveIt configuration",
    "demo": "record and replay one clamp cycle of the example cell",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0 when all is well and 1 on a refusal or a result that is not clear and trusted; wrong usage exits 2."""
    # Our matrices are tiny, so more BLAS threads would only spin. It must be said before numpy loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    words = list(sys.argv[1:] if argv is None else argv)
    if argv is None:
        _tune_process(is_live=words[:1] == ["run"])
    parser = argparse.ArgumentParser(prog="cell-scene", description="Keeps a robot cell's collision world true.")
    parser.add_argument("--version", action="version", version=f"cell-scene {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command_parser = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if words[:1] == [name]:
            command = import_module(f"cell_scene.cli.{name}")
            command.configure(command_parser)
            command_parser.set_defaults(run=command.run, parser=command_parser)
    args = parser.parse_args(words)
    try:
        return int(args.run(args))
    except (CellSceneError, OSError) as error:
        report_error(error, as_json=getattr(args, "json", False))
        return 1
    except KeyboardInterrupt:
        return 130


def _tune_process(*, is_live: bool) -> None:
    """Much of a short command would go into looking for garbage among its imports, and for pydantic's plugins."""
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    if not is_live:  # Rarer collections are longer ones.
        gc.set_threshold(200_000)
        atexit.register(_skip_last_collection)
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # Unwinds, so that drafts and temporary folders go.


def _skip_last_collection() -> None:
    if sys.modules.keys().isdisjoint(("manifold3d", "tesseract_robotics")):  # These would report their types as leaked.
        gc.freeze()
