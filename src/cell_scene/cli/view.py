"""`cell-scene view`: a cell, its plan, a bag or the live cell, in a browser."""

from __future__ import annotations

import argparse
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from cell_scene.cell.load import load_cell
from cell_scene.cli.replay import add_replay_options, progress_bar, replay_options
from cell_scene.cli.ros_options import ros_arguments
from cell_scene.errors import CellSceneError
from cell_scene.model.cell import Cell
from cell_scene.replay import Replay, ReplayOptions
from cell_scene.replay.options import DEFAULT_PERIOD_S
from cell_scene.replay.text import describe
from cell_scene.view.protrusions import load_for_drawing, protrusions_of

if TYPE_CHECKING:
    from cell_scene.view.viewer import Viewer
    from cell_scene.view.window import Controls

type _Source = tuple[Cell, Callable[[Viewer], Controls]]


def configure(parser: argparse.ArgumentParser) -> None:
    add, mode = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    add(
        "cell",
        type=Path,
        nargs="?",
        metavar="CELL",
        help="a cell or a module; alone, with a button for each capability",
    )
    add("bag", type=Path, nargs="?", metavar="BAG", help="replay this bag, with a time slider")
    mode("--plan", action="store_true", help="verify the cell's plan, with a slider through its steps")
    mode("--live", action="store_true", help="follow the running cell; CELL is by default the file that it runs on")
    add("--host", default="127.0.0.1", help="the address to listen on; there is no login (default %(default)s)")
    add("--port", type=_port, default=8080, help="the first port to try; 0 for any (default %(default)s)")
    add_replay_options(parser)
    add("--timeout", type=float, default=10.0, metavar="SECONDS", help="with --live, how long to wait for the nodes")
    add("--ros-args", nargs=argparse.REMAINDER, default=[], help="with --live, the rest goes to ROS")


def run(args: argparse.Namespace) -> int:
    """Serves until it is interrupted. Exits 1 if the cell that it drew is refused."""
    _check_usage(args)
    if find_spec("viser") is None:
        raise CellSceneError("The viewer needs viser. Install it with `pip install 'cell-scene[view]'`.")
    from cell_scene.view.controls import Buttons
    from cell_scene.view.viewer import Viewer

    with ExitStack() as stack:
        refusal, make_controls = None, None
        if args.live or args.bag or args.plan:
            cell, make_controls = _live(args, stack) if args.live else _bag(args, stack) if args.bag else _plan(args)
        else:
            cell, refusal = load_for_drawing(args.cell)
        protrusions = list(protrusions_of(cell, refusal.findings if refusal else ()))
        viewer = stack.enter_context(closing(Viewer(cell.name, args.host, args.port, protrusions)))
        viewer.start(make_controls(viewer) if make_controls else Buttons(viewer, cell))
        if refusal:
            print(refusal, file=sys.stderr)
        with suppress(KeyboardInterrupt):
            for stop in (signal.SIGINT, signal.SIGTERM):
                signal.signal(stop, signal.default_int_handler)
            print(f"Open {viewer.url} in a browser. Ctrl-C ends the viewer.", flush=True)
            viewer.run()
    return int(refusal is not None)


def _check_usage(args: argparse.Namespace) -> None:
    if args.cell is None and not args.live:
        args.parser.error("give a CELL, or --live")
    if args.bag and (args.plan or args.live):
        args.parser.error("a BAG goes with neither --plan nor --live")
    if not args.bag and replay_options(args) != ReplayOptions(namespace=args.namespace if args.live else ""):
        args.parser.error("the options of a replay need a BAG")
    if args.ros_args and not args.live:
        args.parser.error("--ros-args goes with --live")


def _plan(args: argparse.Namespace) -> _Source:
    from cell_scene.programs import verify_plan
    from cell_scene.view.plan_track import PlanTrack
    from cell_scene.view.slider import Slider

    cell = load_cell(args.cell)
    if not cell.plan:
        raise CellSceneError(f"{args.cell} has no plan. Leave out --plan to see the cell.")
    track = PlanTrack(verify_plan(cell))
    return cell, lambda viewer: Slider(viewer, track)


def _bag(args: argparse.Namespace, stack: ExitStack) -> _Source:
    from cell_scene.view.bag_track import BagTrack
    from cell_scene.view.slider import Slider

    options, cell = replay_options(args), load_cell(args.cell)
    if options.period_s is None:  # The robot would otherwise move in jumps.
        options = replace(options, period_s=DEFAULT_PERIOD_S)
    with progress_bar() as on_progress:
        replay = Replay(cell, args.bag, options, on_progress)
        track = stack.enter_context(closing(BagTrack(replay, options.start_s)))
    print(*describe(replay.finish()), sep="\n", file=sys.stderr)
    return cell, lambda viewer: Slider(viewer, track)


def _live(args: argparse.Namespace, stack: ExitStack) -> _Source:
    arguments = ros_arguments(args)
    from cell_scene.ros.client import SceneClient
    from cell_scene.ros.runtime.process import private_node
    from cell_scene.ros.runtime.worker_loop import Entities
    from cell_scene.ros.tools.ages import AgeListener
    from cell_scene.ros.tools.reservations import ReservationListener
    from cell_scene.view.controls import Live, LiveState

    node = stack.enter_context(private_node(args.namespace, arguments))
    client = stack.enter_context(SceneClient(args.cell, node=node, timeout_s=args.timeout))
    entities = stack.enter_context(Entities(node))
    ages = AgeListener(entities)
    reservations = ReservationListener(entities)
    first = client.wait_for(lambda _: True, args.timeout)
    return client.cell, lambda _: Live(
        lambda: LiveState(client.snapshot or first, ages.ages_s(), reservations.granted())
    )


def _port(text: str) -> int:
    if not (text.isascii() and text.isdigit() and int(text) < 65536):
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")
    return int(text)
