"""Each command as a whole process, and the library's main calls, on a usual cell and on one ten times as large.

The usual cell has a gantry, 20 nests, 100 objects (half of them tracked by TF) and a ring of 10,000 triangles. Its plan
clamps 20 nests and then moves the gantry. The ratio is 12 times the usual cell's CPU time over the large one's, so 1
means that cost grows no faster than the cell.

The library is timed in a warm process. Its check is of the plan's move, which comes near the ring; the ring's convex
pieces, which the first such check works out, are timed on their own.
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import Ratio, best_seconds
from support.large_cell import write_cell

from cell_scene import OfflineScene, load_cell
from cell_scene.geometry.convex.decomposition import decompose
from cell_scene.geometry.solids import solid_of
from cell_scene.planners.checks import Checker, Verdict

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


def library_seconds(path):
    cell = load_cell(path)
    scene, checker, move = OfflineScene(cell), Checker(cell), cell.plan[-1]
    (ring,) = (shape for link in cell.instances["guard"].links for shape in cell.shapes.get(link, ()))

    def check():
        assert checker.check_trajectory(scene.snapshot, move.joints, move.path).verdict is Verdict.CLEAR

    def stroke_and_back():
        assert scene.run("nest0", "clamp").revision < scene.run("nest0", "unclamp").revision

    return {
        "load_cell": best_seconds(lambda: load_cell(path), 3),
        "a snapshot after a module's report": best_seconds(stroke_and_back, calls=10) / 4,
        "check_trajectory": best_seconds(check),
        "convex pieces of the ring": best_seconds(lambda: decompose(solid_of(ring)), 1),
    }


def growth(name, usual_s, large_s):
    detail = f"{usual_s:.3g} s, then {large_s:.3g} s"
    return Ratio(f"{name}: ten times the cell", 12 * usual_s / large_s, 1.0, detail)


def measure():
    with tempfile.TemporaryDirectory() as scratch:
        usual, large = Path(scratch, "usual"), Path(scratch, "large")
        write_cell(usual, 1)
        write_cell(large, 10)
        for name, command in COMMANDS.items():
            yield growth(f"cell-scene {name}", cpu_seconds(command, usual), cpu_seconds(command, large))
        usual_s, large_s = (library_seconds(folder / "cell.yaml") for folder in (usual, large))
        yield from (growth(name, usual_s[name], large_s[name]) for name in usual_s)
