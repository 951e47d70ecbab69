"""`cell-scene check`: every finding about a file, in one run."""

import argparse
from pathlib import Path

from cell_scene.cell.load import check_file
from cell_scene.cli.output import print_json
from cell_scene.model.findings import findings_json, findings_text


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a cell, a module, or a file with a scene_binding")
    parser.add_argument("--environment", type=Path, metavar="FILE", help="a simulator's file that must have each UID")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    findings = check_file(args.file, args.environment)
    if args.json:
        print_json(findings_json(findings))
    else:
        print(findings_text(args.file, findings))
    return int(any(finding.refuses for finding in findings))
