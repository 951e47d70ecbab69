"""`verify` on the tending example, with a tray of 12 blanks and one of 120. They are thin, so that all are in reach."""

import shutil
import tempfile
from pathlib import Path

from harness import Ratio, best_seconds

from cell_scene import load_cell, verify_plan
from cell_scene.example import TENDING_CELL


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def tending_cell(folder, columns):
    """Its tray has six rows."""
    cell_file = shutil.copytree(TENDING_CELL.parent, folder / str(columns)) / TENDING_CELL.name
    edit(cell_file, "rows: 3, columns: 4, pitch_mm: [70, 70]", f"rows: 6, columns: {columns}, pitch_mm: [-26, 70]")
    edit(cell_file, "size: [40, 40,", "size: [20, 40,")
    edit(cell_file, "radius: 12", "radius: 10")
    edit(cell_file, "[130, 270, 0]", "[200, 245, 0]")
    edit(cell_file.parent / "modules/org.example.table/module.yaml", "[1200, 900, 40]", "[1200, 1400, 40]")
    plate = cell_file.parent / "modules/org.example.tray/module.yaml"
    edit(
        plate,
        "[270, 200, 30], units: mm, pose: {xyz: [105, 70, 15]}",
        "[560, 410, 30], units: mm, pose: {xyz: [-250, 175, 15]}",
    )
    return cell_file


def seconds(cell_file):
    def run():
        assert verify_plan(load_cell(cell_file)).verdict == "clear"

    return best_seconds(run, repeats=2)


def measure():
    with tempfile.TemporaryDirectory() as folder:
        small_s = seconds(tending_cell(Path(folder), 2))
        large_s = seconds(tending_cell(Path(folder), 20))
    detail = f"{large_s:.2f} s for 120 blanks, {small_s:.2f} s for 12"
    yield Ratio(
        "twelve times the small tray's time, over that of ten times the tray", 12 * small_s / large_s, 1, detail
    )
