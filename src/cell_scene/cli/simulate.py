"""`cell-scene simulate`: a bag of one run of a cell's plan, for trying a cell before its hardware exists."""

import argparse
import time
from pathlib import Path

from cell_scene.cell.load import load_cell
from cell_scene.model.cell import Cell
from cell_scene.replay.bags.storage import absolute
from cell_scene.replay.bags.writer import new_bag
from cell_scene.replay.simulation import simulate_cycle


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("cell", type=Path, metavar="CELL", help="a cell file with a plan")
    parser.add_argument("--out", type=Path, metavar="FOLDER", required=True, help="the new rosbag2 folder")


def run(args: argparse.Namespace) -> int:
    record(load_cell(args.cell), args.out)
    print(f"wrote {args.out}")
    return 0


def record(cell: Cell, bag: Path) -> None:
    start_ns = time.time_ns()
    with new_bag(bag) as write:
        for time_ns, topic, type_name, raw in simulate_cycle(cell, start_ns):
            write(start_ns + time_ns, absolute(topic), type_name, raw)
