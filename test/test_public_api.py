"""What `import cell_scene` offers."""

import ast
import re
import subprocess
import sys
import tomllib
from importlib import import_module

import pytest
from support.shared_data import REPOSITORY

import cell_scene

PUBLIC = """load_cell Cell OfflineScene CellProvider CellSnapshot Reason Checker Result Verdict Contact verify_plan
world_of create_backend Contract CellSceneError CellRefused CheckRefused ContractBroken __version__"""

# Every name that the manual of release 0.1.0 imports.
RELEASED = {
    "": "CellProvider Contract CuroboWorldCfg EntityState OfflineScene SceneCollisionRole SceneRegistry create_backend"
    " load_cell load_scene_registry",
    ".actuation.packml": "State Status",
    ".cell.load": "load_cell",
    ".cell.urdf": "read_urdf",
    ".example": "EXAMPLE_CELL PROBE_JOINTS PROBE_PATH",
    ".planners.checks": "Checker CheckRefused MotionAudit",
    ".planners.curobo.backend": "CuroboBackend",
    ".planners.curobo.device": "CuroboDevice",
    ".planners.tesseract.planning": "PlanOptions plan_to_joints",
    ".registry.mujoco": "MujocoSimulation",
    ".replay": "Replay ReplayOptions",
    ".replay.simulation": "simulate_cycle",
    ".scene.offline": "OfflineScene",
    ".sources.feed": "SceneFeed",
    ".sources.tf_buffer": "BufferPoses",
}


def test_the_top_package_lists_these_names_and_has_each():
    assert sorted(cell_scene.__all__) == sorted(PUBLIC.split())
    assert all(getattr(cell_scene, name) for name in cell_scene.__all__)


def test_a_type_checker_sees_each_name():
    tree = ast.parse((REPOSITORY / "src/cell_scene/__init__.py").read_text())
    imported = {alias.name for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) for alias in node.names}
    assert set(cell_scene.__all__) - imported == {"__version__"}


def test_importing_the_package_loads_no_library():
    program = "import sys, cell_scene; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


@pytest.mark.parametrize("module", RELEASED)
def test_each_name_of_the_released_manual_still_imports(module):
    if module.endswith("curobo.device"):
        pytest.importorskip("curobo", reason="needs cuRobo")
    home = import_module(f"cell_scene{module}")
    assert [name for name in RELEASED[module].split() if not hasattr(home, name)] == []


def test_each_package_says_its_job():
    packages = (REPOSITORY / "src/cell_scene").rglob("__init__.py")
    assert [path for path in packages if not ast.get_docstring(ast.parse(path.read_text()))] == []


def test_the_three_statements_of_the_version_agree():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["version"]
    (ros,) = re.findall("<version>(.*)</version>", (REPOSITORY / "package.xml").read_text())
    assert project == ros == cell_scene.__version__
