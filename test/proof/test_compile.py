import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cell_scene
from cell_scene.proof.compile import ensure_compiled

CHECK = """
from numba.core import event
from cell_scene import Checker, OfflineScene, load_cell
from cell_scene.example import EXAMPLE_CELL, PROBE_JOINTS, PROBE_PATH
from cell_scene.proof.compile import ensure_compiled
ensure_compiled()
with event.install_recorder("numba:compile") as compiled:
    cell = load_cell(EXAMPLE_CELL)
    checker, snapshot = Checker(cell), OfflineScene(cell).snapshot
    checker.check_state(snapshot)
    checker.clearance(snapshot, PROBE_JOINTS, PROBE_PATH, times_s=range(0, 9 * len(PROBE_PATH), 9))
    print(checker.check_trajectory(snapshot, PROBE_JOINTS, PROBE_PATH).verdict, len(compiled.buffer))
"""
FOLDER = "from cell_scene.proof import compile as c; c._import_kernels(); print(c._folder().name)"


def run(code, **environment):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.slow
def test_a_later_process_loads_the_kernels_in_silence():
    ensure_compiled()
    done = run(CHECK)
    assert (done.stdout, done.stderr) == ("clear 0\n", "")


@pytest.mark.slow
def test_with_no_cache_to_write_it_says_so_and_compiles_everything_at_once(tmp_path):
    (tmp_path / "file").touch()
    done = run(CHECK, CELL_SCENE_CACHE=str(tmp_path / "file" / "cache"))
    assert done.stdout == "clear 0\n"
    assert "compiling the collision proof" in done.stderr
    assert "set CELL_SCENE_CACHE" in done.stderr


@pytest.mark.slow
def test_checkouts_share_a_cache_until_any_kernel_differs(tmp_path):
    shutil.copytree(Path(cell_scene.__file__).parent, tmp_path / "cell_scene")
    here = run(FOLDER).stdout
    assert run(FOLDER, PYTHONPATH=str(tmp_path)).stdout == here
    with (tmp_path / "cell_scene/proof/vectors.py").open("a") as callee:
        callee.write("TINY = 1e-200\n")
    assert run(FOLDER, PYTHONPATH=str(tmp_path)).stdout != here
