"""`cell-scene verify`: proves the initial state and every step of the plan clear, or names the contacts."""

from __future__ import annotations

import argparse
import sys
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING

from cell_scene.cell.load import load_cell
from cell_scene.cli.output import print_json
from cell_scene.errors import CellSceneError
from cell_scene.writing import write_files

if TYPE_CHECKING:
    from cell_scene.programs import PlanResult


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("cell", type=Path, metavar="CELL", help="a cell file, with or without a plan")
    parser.add_argument("--report", type=Path, metavar="FILE.html", help="write an offline report, with pictures")
    parser.add_argument("--junit", type=Path, metavar="FILE.xml", help="write a test case for each step, for CI")
    parser.add_argument("--trajectories", type=Path, metavar="DIR", help="write each clear path as a JointTrajectory")
    parser.add_argument("--clearance", type=_distance, default=0.0, metavar="MM", help="block a path that comes nearer")
    parser.add_argument("--figures", action="store_true", help="show each step's duration and clearance")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    try:
        result = _reported(args) if args.report else _verified(args)
    except CellSceneError as refusal:
        print(refusal, file=sys.stderr)
        if args.junit:
            from cell_scene.programs.report import junit_of_refusal

            write_files({args.junit: junit_of_refusal(args.cell.stem, str(refusal))})
        if args.json:
            print_json({"verdict": "unknown", "contacts": [], **refusal.as_json()})
        return 1
    from cell_scene.programs.report import junit_of, lines_of

    if args.junit:
        write_files({args.junit: junit_of(result)})
    if args.trajectories:
        _write_trajectories(result, args.trajectories)
    if args.json:
        print_json(result.as_json())
    else:
        print("\n".join(lines_of(result, with_figures=args.figures)))
    return int(result.verdict != "clear")


def _distance(text: str) -> float:
    if not 0 <= float(text) < inf:
        raise argparse.ArgumentTypeError(f"{text} is no distance in millimetres")
    return float(text)


def _verified(args: argparse.Namespace) -> PlanResult:
    cell = load_cell(args.cell)
    from cell_scene.programs import verify_plan  # A file that is refused needs no numba.

    return verify_plan(cell, clearance_m=args.clearance / 1000)


def _reported(args: argparse.Namespace) -> PlanResult:
    from cell_scene.view.report.file import report_file
    from cell_scene.view.report.reports import plan_page

    with report_file(args.report) as write:
        write(plan_page(result := _verified(args)))
    return result


def _write_trajectories(result: PlanResult, folder: Path) -> None:
    """The files of an earlier run go, since a step that is no longer clear must not leave its path behind."""
    from cell_scene.programs.report import TRAJECTORY_FILE, trajectories_of

    folder.mkdir(parents=True, exist_ok=True)
    files = {folder / name: text for name, text in trajectories_of(result)}
    write_files(files)
    for file in folder.iterdir():
        if TRAJECTORY_FILE.fullmatch(file.name) and file not in files:
            file.unlink()
