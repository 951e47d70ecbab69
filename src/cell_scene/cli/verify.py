"""`cell-scene verify`: proves the initial state and every step of the plan clear, or names the contacts."""

from __future__ import annotations

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from cell_scene.cell.load import load_cell
from cell_scene.cli.output import print_json
from cell_scene.errors import CellSceneError

if TYPE_CHECKING:
    from cell_scene.programs import PlanResult


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("cell", type=Path, metavar="CELL", help="a cell file, with or without a plan")
    parser.add_argument("--report", type=Path, metavar="FILE.html", help="write an offline report, with pictures")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    try:
        result = _reported(args.cell, args.report) if args.report else _verified(args.cell)
    except CellSceneError as refusal:
        print(refusal, file=sys.stderr)
        if args.json:
            print_json({"verdict": "unknown", "contacts": [], **refusal.as_json()})
        return 1
    if args.json:
        print_json(result.as_json())
    else:
        print("\n".join(_lines(result)))
    return int(result.verdict != "clear")


def _verified(path: Path) -> PlanResult:
    cell = load_cell(path)
    from cell_scene.programs import verify_plan  # It loads Tesseract, which may be refused too.

    return verify_plan(cell)


def _reported(path: Path, report: Path) -> PlanResult:
    from cell_scene.view.report.file import report_file
    from cell_scene.view.report.reports import plan_page

    with report_file(report) as write:
        write(plan_page(result := _verified(path)))
    return result


def _lines(result: PlanResult) -> Iterator[str]:
    reasons = defaultdict(list)
    for step, reason in result.first_reasons():
        reasons[step.number].append(f"{step.place.file}:{step.place.line}: {reason}" if step.number else str(reason))
    width = len(str(len(result.steps) - 1))
    for step in result.steps:
        yield f"{step.number:>{width}}  {step.result.verdict:<7}  {step.label}"
        for note in (*step.result.contacts, *reasons[step.number]):
            yield f"{'':>{width}}    {note}"
    yield f"{result.cell.path}: {result.verdict}"
