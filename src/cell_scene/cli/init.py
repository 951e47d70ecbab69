"""`cell-scene init`: a cell from a URDF, or from a MoveIt configuration."""

import argparse
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import get_args

from cell_scene.cell.files.module_file import ModuleKind
from cell_scene.cell.importers.account import account_of
from cell_scene.cell.importers.moveit_config import find_user_files
from cell_scene.cell.importers.texts import cell_text, module_files
from cell_scene.cell.importers.workcell import StartingPosture, Workcell, as_one_module, as_workcell, name_for, stem_of
from cell_scene.cell.load import CellRefused, check_file, load_cell
from cell_scene.cell.modules.semantics import Semantics, semantics_of
from cell_scene.cell.urdf import read_urdf
from cell_scene.cell.urdf.expand import expanding_once
from cell_scene.cell.urdf.srdf import parse_srdf
from cell_scene.errors import CellSceneError
from cell_scene.model.cell import Cell
from cell_scene.model.findings import Findings, findings_text
from cell_scene.writing import write_files


def configure(parser: argparse.ArgumentParser) -> None:
    kinds = get_args(ModuleKind.__value__)
    add = parser.add_argument
    add("path", type=Path, metavar="PATH", help="a URDF, a xacro or a MoveIt configuration's folder; nothing is copied")
    add("--out", type=Path, default=Path(), metavar="FOLDER", help="where to write; here by default")
    add("--srdf", type=Path, metavar="FILE", help="its groups, named states and disabled pairs are used")
    add("--name", type=_name, help="of the first instance and its module; by default the URDF's")
    add("--module", action="store_true", help="write only one module for the whole URDF, to add it to a cell")
    add("--kind", choices=kinds, metavar="KIND", help=f"keep the URDF as one module of this kind: {', '.join(kinds)}")
    add("--package-path", type=Path, action="append", default=[], metavar="FOLDER", help="where packages are looked up")
    add("--xacro-arg", type=_argument, action="append", default=[], metavar="NAME:=VALUE")


def _name(text: str) -> str:
    if not re.fullmatch(r"\w[\w-]{0,100}", text):
        raise argparse.ArgumentTypeError("use letters, digits, _ and -")
    return text


def _argument(text: str) -> tuple[str, str]:
    if not (found := re.fullmatch(r"([^:=]+):?=(.*)", text)):
        raise argparse.ArgumentTypeError("write it as NAME:=VALUE")
    return found[1], found[2]


@expanding_once()
def run(args: argparse.Namespace) -> int:
    workcell = _read(args)
    modules = module_files(workcell, args.out)
    if args.module:
        _write_new(modules)
        path = next(iter(modules))
        findings = check_file(path)
        print(*account_of(workcell, {}, None), findings_text(path, findings), sep="\n")
        return int(any(finding.refuses for finding in findings))
    path = args.out / "cell.yaml"
    likeliest = {module.name: module.starts[0] for module in workcell.modules}
    _write_new({path: cell_text(workcell, likeliest), **modules})
    cell = load_cell(path)
    if (starts := _clear_starts(workcell, cell)) != likeliest:
        write_files({path: cell_text(workcell, starts)})
        cell = load_cell(path)
    print(*account_of(workcell, starts, cell), findings_text(path, cell.advisories), sep="\n")
    print(f"Next: `cell-scene verify {path}` checks the start, and `cell-scene view {path}` draws the cell.")
    return 0


def _read(args: argparse.Namespace) -> Workcell:
    findings = Findings()
    user_files = find_user_files(args.path, args.srdf, args.package_path, findings)
    user_files = replace(user_files, xacro_args={**user_files.xacro_args, **dict(args.xacro_arg)})
    fragment, found = read_urdf(user_files.urdf, args.package_path, user_files.xacro_args)
    findings.extend(found)
    semantics = Semantics()
    if fragment is not None and user_files.srdf is not None:
        robot, found = parse_srdf(user_files.srdf, fragment)
        findings.extend(found)
        semantics = Semantics() if robot is None else semantics_of(robot, fragment)
    if fragment is None or findings.refusal_count:
        raise CellRefused(args.path, findings)
    name = args.name or name_for(stem_of(user_files.urdf))
    if args.module or args.kind:
        return as_one_module(user_files, fragment, semantics, name, args.kind)
    return as_workcell(user_files, fragment, semantics, name)


def _write_new(files: Mapping[Path, str]) -> None:
    if taken := [path for path in files if path.exists(follow_symlinks=False)]:
        raise CellSceneError(f"{taken[0]} exists, so nothing was written. Use another --out or --name, or --module.")
    for path in files:
        path.parent.mkdir(parents=True, exist_ok=True)
    write_files(files)
    for path in files:
        print(f"wrote {path}")


def _clear_starts(workcell: Workcell, cell: Cell) -> dict[str, StartingPosture]:
    """Where there is nothing to choose, no collision is checked."""
    if all(len(module.starts) == 1 for module in workcell.modules):
        return {module.name: module.starts[0] for module in workcell.modules}
    from cell_scene.programs.start_posture import clear_start  # Slow to import.

    candidates = {}
    for module in workcell.modules:
        joints = cell.instances[module.name].joints
        postures = ({**module.states.get(start.state or "", {}), **start.positions} for start in module.starts)
        candidates[module.name] = [{joints[joint]: value for joint, value in each.items()} for each in postures]
    chosen = clear_start(cell, candidates, workcell.common_starts())
    return {module.name: module.starts[chosen[module.name]] for module in workcell.modules}
