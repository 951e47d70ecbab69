"""`cell-scene init`: a cell or a module from a URDF."""

import argparse
import re
from pathlib import Path
from typing import get_args

from cell_scene.cell.files.module_file import ModuleKind
from cell_scene.cell.importers.urdf import name_for, starter_files
from cell_scene.cell.load import CellRefused, check_file
from cell_scene.cell.urdf import read_urdf
from cell_scene.errors import CellSceneError
from cell_scene.model.findings import findings_text
from cell_scene.writing import write_files


def configure(parser: argparse.ArgumentParser) -> None:
    kinds = get_args(ModuleKind.__value__)
    parser.add_argument("urdf", type=Path, metavar="URDF", help="a URDF or xacro file; it is referred to, not copied")
    parser.add_argument("--out", type=Path, default=Path(), metavar="FOLDER", help="where to write; here by default")
    parser.add_argument("--module", action="store_true", help="write only the module, to add it to a cell")
    parser.add_argument("--name", type=_name, help="of the instance and the module; by default the file's")
    parser.add_argument("--kind", choices=kinds, metavar="KIND", help=f"{', '.join(kinds)}; a robot if it can move")
    parser.add_argument("--srdf", type=Path, metavar="FILE", help="its disabled pairs of links are never checked")
    parser.add_argument(
        "--package-path", type=Path, action="append", default=[], metavar="FOLDER", help="where package:// is looked up"
    )
    parser.add_argument("--xacro-arg", type=_argument, action="append", default=[], metavar="NAME:=VALUE")


def _name(text: str) -> str:
    if not re.fullmatch(r"\w[\w-]{0,100}", text):
        raise argparse.ArgumentTypeError("use letters, digits, _ and -")
    return text


def _argument(text: str) -> tuple[str, str]:
    if not (found := re.fullmatch(r"([^:=]+):?=(.*)", text)):
        raise argparse.ArgumentTypeError("write it as NAME:=VALUE")
    return found[1], found[2]


def run(args: argparse.Namespace) -> int:
    fragment, found = read_urdf(args.urdf, args.package_path, dict(args.xacro_arg))
    if fragment is None or any(finding.refuses for finding in found):
        raise CellRefused(args.urdf, found)
    name = args.name or name_for(args.urdf)
    files = starter_files(fragment, args.out, name, args.kind, args.srdf, with_cell=not args.module)
    if taken := [path for path in files if path.exists(follow_symlinks=False)]:
        raise CellSceneError(f"{taken[0]} exists, so nothing was written. Use another --out or --name, or --module.")
    for path in files:
        path.parent.mkdir(parents=True, exist_ok=True)
    write_files(files)
    for path in files:
        print(f"wrote {path}")
    main_file = next(iter(files))
    findings = check_file(main_file)
    print(findings_text(main_file, findings))
    return int(any(finding.refuses for finding in findings))
