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

import numpy as np
from harness import Ratio
from manifold3d import CrossSection
from support.cells import CellFiles, binding, placed, pose, rigid_object
from support.meshes import binary_stl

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


def ring(triangles):
    """Concave, and curved everywhere, so that it is no easy case for convex pieces."""
    steps = round((triangles / 2) ** 0.5)
    mesh = CrossSection.circle(0.02, steps).translate((0.1, 0)).revolve(steps).to_mesh64()
    return np.array(mesh.vert_properties)[np.array(mesh.tri_verts, dtype=int)]


def write_cell(folder, times):
    files = CellFiles(folder)
    nest, guard = files.nest(), files.module("guard", source="authored", geometry={"collision": "ring.stl"})
    files.path_of(guard).with_name("ring.stl").write_bytes(binary_stl(ring(10_000 * times)))
    nests = [placed(f"nest{i}", nest, (i % 20 * 250, i // 20 * 150, 0)) for i in range(20 * times)]
    places = [pose((i % 40 * 100, -200 - i // 40 * 100, 20)) for i in range(100 * times)]
    objects = [
        rigid_object(f"part{i}", **({"frame": f"part{i}", "nominal_pose": place} if i % 2 else {"pose": place}))
        for i, place in enumerate(places)
    ]
    # The number of steps stays the same, so that the large job is ten times the work and not a hundred.
    plan = [{"module": f"nest{i * times}", "op": "clamp"} for i in range(20)]
    plan.append({"module": "robot1", "move": {"path": [[-0.5, 0.3], [-0.5, 0.05], [-0.5, 0.3], [0.9, 0.3]]}})
    robot = placed("robot1", files.gantry(), joint_state={"z": 0.3})
    files.cell(
        modules=[robot, placed("guard", guard, (-500, 0, 20)), *nests], scene_binding=binding(*objects), plan=plan
    )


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
