"""`verify` on the tending example, with a tray of 4 blanks and one of 40. No tray of 120 is within the arm's reach."""

import shutil
import tempfile
from pathlib import Path

from harness import Ratio, best_seconds

from cell_scene import load_cell, verify_plan
from cell_scene.example import TENDING_CELL


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def seconds(folder, columns):
    cell_file = shutil.copytree(TENDING_CELL.parent, folder / str(columns)) / TENDING_CELL.name
    edit(cell_file, "rows: 3, columns: 4, pitch_mm: [70, 70]", f"rows: 4, columns: {columns}, pitch_mm: [-55, 70]")
    edit(cell_file, "[130, 270, 0]", "[250, 280, 0]")
    edit(cell_file.parent / "modules/org.example.table/module.yaml", "[1200, 900, 40]", "[1200, 1200, 40]")
    plate = cell_file.parent / "modules/org.example.tray/module.yaml"
    edit(
        plate,
        "[270, 200, 30], units: mm, pose: {xyz: [105, 70, 15]}",
        "[560, 270, 30], units: mm, pose: {xyz: [-250, 105, 15]}",
    )

    def run():
        assert verify_plan(load_cell(cell_file)).verdict == "clear"

    return best_seconds(run, repeats=2)


def measure():
    with tempfile.TemporaryDirectory() as folder:
        small_s = seconds(Path(folder), 1)
        large_s = seconds(Path(folder), 10)
    detail = f"{large_s:.2f} s for 40 blanks, {small_s:.2f} s for 4"
    yield Ratio(
        "twelve times the small tray's time, over that of ten times the tray", 12 * small_s / large_s, 1, detail
    )
