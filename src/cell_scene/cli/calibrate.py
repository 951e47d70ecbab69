"""`cell-scene calibrate`: fits a frame or a module to taught points, and writes an overlay."""

import argparse
from math import acos, degrees
from pathlib import Path

import numpy as np

from cell_scene.cell.load import load_cell
from cell_scene.cli.output import print_json
from cell_scene.writing import write_files


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("cell", type=Path, metavar="CELL", help="a cell file")
    parser.add_argument("name", metavar="NAME", help="one of its frames, or an instance")
    parser.add_argument("points", type=Path, metavar="POINTS", help="lines of X Y Z in the frame and as taught, in mm")
    parser.add_argument(
        "--taught-in", metavar="NAME", help="the frame or instance of the taught points; else the world"
    )
    parser.add_argument("--tolerance", type=float, default=1.0, metavar="MM", help="the largest residual (default 1)")
    parser.add_argument("--out", type=Path, metavar="FILE", help="write a cell file that extends CELL with the fit")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    from cell_scene.programs.calibration import CalibrationRefused, calibrate
    from cell_scene.programs.taught_points import read_points

    cell = load_cell(args.cell)
    if args.out and args.out.resolve() in {file.resolve() for file in (*cell.files, args.points)}:
        raise CalibrationRefused(f"{args.out} is one of the files that were read. Give `--out` a name of its own.")
    fit = calibrate(cell, args.name, *read_points(args.points), args.taught_in)
    residuals_mm = 1000 * fit.residuals_m
    fits = bool(residuals_mm.max() <= args.tolerance)
    if fits and args.out:
        write_files({args.out: fit.overlay(cell, args.out)})
    if args.json:
        print_json({"ok": fits, "residuals_m": fit.residuals_m.tolist(), "overlay": fit.keys})
        return int(not fits)
    moved_mm = 1000 * np.linalg.norm(fit.old_from_new[:3, 3])
    turned_deg = degrees(acos(np.clip((np.trace(fit.old_from_new[:3, :3]) - 1) / 2, -1.0, 1.0)))
    print(f"residuals: {', '.join(f'{each:.2f}' for each in residuals_mm)} mm")
    if not fits:
        print(
            f"Point {residuals_mm.argmax() + 1} is over {args.tolerance:g} mm off. Teach it again, or check the order."
        )
        return 1
    print(f"{args.name} moves by {moved_mm:.2f} mm and turns by {turned_deg:.2f} deg")
    if args.out:
        print(f"wrote {args.out}")
    return 0
