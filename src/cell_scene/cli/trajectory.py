"""`cell-scene trajectory`: checks the trajectories in a file or a bag."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from math import isfinite
from pathlib import Path
from typing import NamedTuple

from cell_scene.cell.load import load_cell
from cell_scene.cli.output import print_json
from cell_scene.cli.replay import add_replay_options, replay_options
from cell_scene.errors import CellSceneError
from cell_scene.model.cell import Cell
from cell_scene.planners.checks import Checker, Clearance, Verdict
from cell_scene.planners.checks.results import place_in_words
from cell_scene.scene.offline import OfflineScene
from cell_scene.scene.snapshot import Reason
from cell_scene.trajectories.files import read_trajectories
from cell_scene.trajectories.found import Found
from cell_scene.trajectories.judging import Judgement, judge, stated_positions

_BAG_SUFFIXES = (".mcap", ".db3", ".bag", ".zstd", ".active")
_BAG_OPTIONS = ("topic", "start", "end", "namespace", "remap", "period", "no_journal")
_STARTS = {
    "scene": "from where the robot stands",
    "message": "from its message's start state",
    "first waypoint": "from its first waypoint",
}


class _Report(NamedTuple):
    """``scene`` is "cell file" or "bag"."""

    judgements: list[Judgement]
    scene: str
    problems: Sequence[Reason] = ()

    @property
    def verdict(self) -> Verdict:
        verdicts = {judgement.verdict for judgement in self.judgements}
        if Verdict.BLOCKED in verdicts:
            return Verdict.BLOCKED
        return Verdict.CLEAR if verdicts == {Verdict.CLEAR} and not self.problems else Verdict.UNKNOWN


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("cell", type=Path, metavar="CELL", help="the cell file")
    add("source", type=Path, metavar="FILE", help="YAML as `ros2 topic echo` prints it, JSON, CSV, or a bag")
    add("--robot", metavar="INSTANCE", help="the robot whose local joint names are meant")
    add("--after", action="append", default=[], metavar="INSTANCE.CAPABILITY", help="run this first; may be repeated")
    add("--from-cell", action="store_true", help="add the way from the cell file's `joint_state` to the first waypoint")
    add("--json", action="store_true", help="print one JSON object")
    add("--topic", action="append", default=[], help="of a bag: check only this topic; may be repeated")
    add("--no-replay", action="store_true", help="of a bag: check in the cell file's scene, not the recorded one")
    add_replay_options(parser)


def run(args: argparse.Namespace) -> int:
    is_bag = args.source.is_dir() or args.source.suffix in _BAG_SUFFIXES or args.source.name == "metadata.yaml"
    for option in (option for option in _BAG_OPTIONS if getattr(args, option) and not is_bag):
        args.parser.error(f"--{option.replace('_', '-')} is for a bag, and {args.source} is none")
    try:
        cell = load_cell(args.cell)
        report = _of_bag(cell, args) if is_bag else _in_cell_file(cell, read_trajectories(args.source), args)
    except CellSceneError as refusal:
        print(refusal, file=sys.stderr)
        if args.json:
            print_json({"verdict": "unknown", "trajectories": [], **refusal.as_json()})
        return 1
    if args.json:
        trajectories = [judgement.as_json() for judgement in report.judgements]
        problems = [vars(problem) for problem in report.problems]
        print_json(
            {"verdict": report.verdict, "scene": report.scene, "trajectories": trajectories, "problems": problems}
        )
    else:
        print(*_lines(report, args.source), sep="\n")
    return int(report.verdict is not Verdict.CLEAR)


def _in_cell_file(cell: Cell, trajectories: Sequence[Found], args: argparse.Namespace) -> _Report:
    checker = Checker(cell)
    unmoved = OfflineScene.after(cell, args.after).snapshot
    judgements = []
    for found in trajectories:
        stated = stated_positions(cell, found, args.robot)
        snapshot = OfflineScene.after(cell, args.after).move(stated) if stated else unmoved
        judgements.append(judge(checker, snapshot, found, args.robot, from_scene=args.from_cell))
    return _Report(judgements, "cell file")


def _of_bag(cell: Cell, args: argparse.Namespace) -> _Report:
    from cell_scene.trajectories.recorded import read_recording, scenes_at  # Slow to import.

    options = replay_options(args)
    trajectories, problems, has_scene = read_recording(cell, args.source, options, args.topic)
    if args.no_replay or not has_scene:
        return _in_cell_file(cell, [each.found for each in trajectories], args)._replace(problems=problems)
    if args.after or args.from_cell:
        args.parser.error("the bag has a scene of its own, so --after and --from-cell need --no-replay")
    checker = Checker(cell)
    snapshots = scenes_at(cell, args.source, options, [each.into_ns for each in trajectories])
    judgements = [
        judge(checker, snapshot, each.found, args.robot, from_scene=True, received_ns=each.log_ns)
        for each, snapshot in zip(trajectories, snapshots, strict=True)
    ]
    return _Report(judgements, "bag", problems)


def _lines(report: _Report, source: Path) -> Iterator[str]:
    for judgement in report.judgements:
        yield from _lines_of(judgement)
    yield from map(str, report.problems)
    yield f"{source}: {report.verdict}, in the scene of the {report.scene}"


def _lines_of(judgement: Judgement) -> Iterator[str]:
    if judgement.result is None or judgement.clearance is None:
        yield f"refused  {judgement.error}"
        return
    trajectory = judgement.found.trajectory
    count = f"{len(trajectory.points)} waypoint{'s' * (len(trajectory.points) > 1)}"
    duration = f"in {trajectory.points[-1].time_s:.3g} s" if trajectory.is_timed else "without times"
    yield f"{judgement.verdict:<7}  {judgement.found.where}: {count} {duration}, {_STARTS[judgement.start]}"
    notes = [*judgement.result.contacts, *judgement.result.reasons]
    if judgement.clearance.a and isfinite(judgement.clearance.distance_m) and not judgement.result.contacts:
        yield f"  {_nearest(judgement.clearance)}"
    yield from (f"  {note}" for note in notes)


def _nearest(least: Clearance) -> str:
    time = "" if least.time_s is None else f"at {least.time_s:.2f} s, "
    rounded_down_mm = least.distance_m * 10_000 // 1 / 10
    place = place_in_words(least.waypoint)
    return f"clearance {rounded_down_mm:.1f} mm, between {least.a} and {least.b} ({time}{place})"
