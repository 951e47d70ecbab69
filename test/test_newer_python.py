"""What needs no ROS works on Python 3.14, which ROS 2 Lyrical uses.

CELL_SCENE_PYTHON_314 names such a Python with the dependencies installed. Without it, only the one difference that we
depend on is tried: zstd has moved into the standard library.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import cell_scene
from cell_scene.example import EXAMPLE_CELL

pytestmark = pytest.mark.slow

ENVIRONMENT = {**os.environ, "PYTHONPATH": str(Path(cell_scene.__file__).parents[1])}
AS_IF_314 = """
import sys, types
import numba, rosbags.rosbag2, scipy
import cell_scene.cell.load  # Its libraries must see the true version.
if sys.version_info < (3, 14):
    from backports import zstd
    sys.modules["compression"] = types.ModuleType("compression")
    sys.modules["compression"].zstd = sys.modules["compression.zstd"] = zstd
    sys.modules["backports"] = sys.modules["backports.zstd"] = None
    sys.version_info = (3, 14, 0, "final", 0)
import cell_scene.replay.bags
"""


def test_bags_need_no_backport_where_python_has_zstd():
    subprocess.run([sys.executable, "-c", AS_IF_314], env=ENVIRONMENT, check=True)


@pytest.mark.parametrize(
    "command",
    [["demo"], ["verify", EXAMPLE_CELL], ["export", EXAMPLE_CELL, "--to", "urdf"]],
    ids=lambda command: command[0],
)
def test_a_command_runs_on_python_314(command, tmp_path):
    python = os.environ.get("CELL_SCENE_PYTHON_314") or pytest.skip("needs CELL_SCENE_PYTHON_314")
    assert subprocess.check_output([python, "--version"], text=True).startswith("Python 3.14")
    subprocess.run([python, "-m", "cell_scene", *command], env=ENVIRONMENT, cwd=tmp_path, check=True)
