"""`init` and each `export`, beside `xacro` and pinocchio only loading the same files.

Every figure is the least CPU time of three whole processes. Ours may take three times as long as theirs. The proof is
compiled and convex pieces are cached, as after a first use. The workcells are a generated one in xacro, and three of
the outside data.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
from harness import Ratio, best_seconds, lacks
from oracle import arms, solids

TARGET = 1 / 3
OUTSIDE = ("snp-automate-2022", "tesseract-car-seat", "ur5-pick-workcell")
OURS = "import sys; from cell_scene.cli.main import main; sys.exit(main())"
XACRO = "import xacro; xacro.main()"
PINOCCHIO = (
    "import sys, pinocchio as pin; "
    "pin.buildGeomFromUrdf(pin.buildModelFromUrdf(sys.argv[1]), sys.argv[1], pin.GeometryType.COLLISION)"
)


def _python(program, *arguments):
    subprocess.run([sys.executable, "-c", program, *arguments], check=True, capture_output=True)


def _seconds(work):
    return best_seconds(work, 3, clock=lambda: os.times().children_user + os.times().children_system)


def _generated(folder):
    """An arm on a table, beside a bowl and within a fence of twelve posts."""
    robot = arms.six_axis_arm(np.random.default_rng(0), folder, meshes=True)
    things = [(solids.box(2, 2, 0.05), (0, 0, -0.03)), (solids.mesh(folder, solids.bowl(0.2, 0.01)), (0.6, 0, 0.11))]
    things += [(solids.cylinder(0.03, 2), (2 * np.cos(turn), 2 * np.sin(turn), 1)) for turn in np.arange(12) / 2]
    for number, (solid, xyz) in enumerate(things):
        arms.add_link(robot, f"thing{number}", (solid, (0, 0, 0), (0, 0, 0)))
        arms.add_joint(robot, "fixed", "link0", f"thing{number}", xyz)
    robot.set("xmlns:xacro", "http://www.ros.org/wiki/xacro")
    ET.SubElement(robot, "xacro:property", name="unused", value="1")
    ET.ElementTree(robot).write(folder / "workcell.urdf.xacro")
    return folder / "workcell.urdf.xacro", []


def _outside(source, folder):
    """A copy in which pinocchio too finds the meshes."""
    urdf = ET.parse(source / "workcell.urdf")
    for mesh in urdf.findall("link/collision/geometry/mesh"):
        mesh.set("filename", str(next(source.rglob(str(Path(*Path(mesh.get("filename")).parts[-2:]))))))
    urdf.write(folder / "workcell.urdf")
    return folder / "workcell.urdf", ["--srdf", source / "workcell.srdf"]


def _ratios(name, description, options):
    out = description.with_name("cell")
    expanded = description.with_name("expanded.urdf")

    def theirs():
        _python(XACRO, description, "-o", expanded)
        _python(PINOCCHIO, expanded)

    def init():
        shutil.rmtree(out, ignore_errors=True)
        _python(OURS, "init", description, *options, "--out", out)

    theirs_s = _seconds(theirs)
    seconds = {"init": _seconds(init)}
    for kind in ("curobo", "moveit", "urdf", "srdf"):
        command = "export", out / "cell.yaml", "--to", kind, "--out", out
        seconds[f"export --to {kind}"] = _seconds(lambda command=command: _python(OURS, *command))
    for work, ours_s in seconds.items():
        yield Ratio(f"{name}: {work}", theirs_s / ours_s, TARGET, f"{ours_s:.2f} s against {theirs_s:.2f} s")


def measure():
    with tempfile.TemporaryDirectory() as folder:
        yield from _ratios("generated", *_generated(Path(folder)))
    for name in OUTSIDE:
        if not (source := arms.DATA / "workcells" / name).is_dir():
            lacks(f"the workcell {name}, which needs the outside data")
            continue
        with tempfile.TemporaryDirectory() as folder:
            yield from _ratios(name, *_outside(source, Path(folder)))
