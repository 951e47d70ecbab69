"""`cell-scene replay CELL BAG`."""

import argparse
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from math import isfinite
from pathlib import Path

from cell_scene.cell.load import load_cell
from cell_scene.cli.output import print_json
from cell_scene.messages.snapshot import SnapshotCodec
from cell_scene.replay import Replay, ReplayOptions
from cell_scene.replay.options import DEFAULT_PERIOD_S
from cell_scene.replay.routing import SNAPSHOT_TOPIC, SNAPSHOT_TYPE
from cell_scene.replay.table import csv_file
from cell_scene.replay.text import describe


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("cell", type=Path, metavar="CELL", help="the cell file")
    parser.add_argument("bag", type=Path, metavar="BAG", help="a rosbag2 folder, or one .mcap, .db3 or ROS 1 .bag file")
    add_replay_options(parser)
    parser.add_argument("--out", type=Path, metavar="FOLDER", help="write the snapshots to this new rosbag2 folder")
    parser.add_argument("--report", type=Path, metavar="FILE.html", help="write an offline report, with pictures")
    parser.add_argument("--csv", type=Path, metavar="FILE.csv", help="write the near misses as a table")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def add_replay_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--start", type=_seconds, default=0.0, metavar="S", help="seconds into the bag; what is earlier is folded in")
    add("--end", type=_seconds, metavar="S", help="seconds into the bag at which to stop")
    add("--namespace", default="", metavar="NS", help="where the cell's relative topics are")
    add("--remap", type=_remap, action="append", default=[], metavar="FROM:=TO", help="read the cell's FROM from TO")
    add(
        "--period",
        type=_seconds,
        metavar="S",
        help=f"least time between snapshots that only motion changes; 0 for all (default {DEFAULT_PERIOD_S})",
    )
    add("--no-journal", action="store_true", help="replay the input topics even if the bag has a journal")
    add("--near-miss", type=_millimetres, metavar="MM", help="list each pair of bodies that came within this distance")
    add(
        "--assume",
        type=_last_run,
        action="append",
        default=[],
        metavar="MODULE.CAPABILITY",
        help="what a module had last completed when the bag began",
    )
    add("--absent", action="append", default=[], metavar="OBJECT", help="an object that was not in the cell then")


def replay_options(args: argparse.Namespace) -> ReplayOptions:
    if args.end is not None and args.end < args.start:
        args.parser.error("--end is before --start")
    return ReplayOptions(
        start_s=args.start,
        end_s=args.end,
        namespace=args.namespace,
        remaps=dict(args.remap),
        period_s=args.period,
        use_journal=not args.no_journal,
        near_miss_m=None if args.near_miss is None else args.near_miss / 1000,
        assumed=tuple(args.assume),
        absent=tuple(args.absent),
    )


def run(args: argparse.Namespace) -> int:
    options = replay_options(args)
    if args.csv and args.near_miss is None:
        args.parser.error("--csv lists near misses, so it needs --near-miss MM")
    with ExitStack() as outputs:
        write_table = outputs.enter_context(csv_file(args.csv)) if args.csv else None
        if args.report:
            from cell_scene.view.report.file import report_file
            from cell_scene.view.report.reports import ReplayReport

            write_report = outputs.enter_context(report_file(args.report))
        cell = load_cell(args.cell)
        replay = Replay(cell, args.bag, options, outputs.enter_context(progress_bar()))
        report = ReplayReport(replay, args.bag, options.start_s) if args.report else None
        if args.out:
            from cell_scene.replay.bags.writer import new_bag

            topic = options.in_namespace(SNAPSHOT_TOPIC)
            codec = SnapshotCodec(cell)
            write = outputs.enter_context(new_bag(args.out, latched=[topic]))
        for snapshot in replay:
            if args.out:
                write(snapshot.stamp_ns, topic, SNAPSHOT_TYPE, codec.encode(snapshot))
            if report:
                report.add(snapshot)
        result = replay.finish()
        if write_table:
            write_table(result)
        if report:
            write_report(report.page(result))
    if args.json:
        print_json(result.as_json())
    else:
        print(*describe(result), sep="\n")
    return 0 if result.verdict == "clear" else 1


@contextmanager
def progress_bar() -> Iterator[Callable[[float], object] | None]:
    """Only on a terminal, and only once a replay has taken a second."""
    if not sys.stderr.isatty():
        yield None
        return
    from tqdm import tqdm

    with tqdm(
        total=1.0, delay=1.0, leave=False, bar_format="replaying {percentage:3.0f}% |{bar}| {remaining} left"
    ) as bar:
        yield lambda done: bar.update(max(done - bar.n, 0.0))


def _seconds(text: str) -> float:
    return _amount(text, "seconds")


def _millimetres(text: str) -> float:
    return _amount(text, "millimetres")


def _amount(text: str, unit: str) -> float:
    try:
        amount = float(text)
    except ValueError:
        amount = -1.0
    if not isfinite(amount) or amount < 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of {unit}, 0 or more")
    return amount


def _last_run(text: str) -> tuple[str, str]:
    instance, _, capability = text.partition(".")
    if not instance or not capability:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form MODULE.CAPABILITY, such as nest1.unclamp")
    return instance, capability


def _remap(text: str) -> tuple[str, str]:
    old, _, new = text.partition(":=")
    if not old or not new:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form FROM:=TO")
    return old, new
