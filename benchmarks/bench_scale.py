"""Each command as a whole process, on a usual cell and on one ten times as large.

The usual cell has a gantry, 20 nests, 100 objects (half of them tracked by TF) and a ring of 10,000 triangles. Its plan
clamps 20 nests and then moves the gantry. The ratio is 12 times the usual cell's CPU time over the large one's, so 1
means that cost grows no faster than the cell.
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import Ratio
from support.large_cell import write_cell

COMMANDS = {
    "check": "check cell.yaml",
    "show": "show cell.yaml --json",
    "verify": "verify cell.yaml",
    "verify --report": "verify cell.yaml --report plan.html",
    "export": "export cell.yaml --to curobo",
    "simulate": "simulate cell.yaml --out bag",
    "replay": "replay cell.yaml bag",
    "replay --report": "replay cell.yaml bag --report bag.html",
}


def cpu_seconds(command, folder):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(
        [sys.executable, "-m", "cell_scene", *command.split()], cwd=folder, stdout=subprocess.DEVNULL, check=True
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure():
    with tempfile.TemporaryDirectory() as scratch:
        usual, large = Path(scratch, "usual"), Path(scratch, "large")
        write_cell(usual, 1)
        write_cell(large, 10)
        for name, command in COMMANDS.items():
            usual_s, large_s = cpu_seconds(command, usual), cpu_seconds(command, large)
            detail = f"{usual_s:.2f} s, then {large_s:.2f} s"
            yield Ratio(f"cell-scene {name}: ten times the cell", 12 * usual_s / large_s, 1.0, detail)
