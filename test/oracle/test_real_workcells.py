"""Other people's workcells go through `init`, `verify` and `export` unedited, and get the oracle's verdicts."""

import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pytest
from support.shared_data import shared_data

from cell_scene.cell.load import load_cell
from cell_scene.cli.main import main
from oracle.workcells import compare

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", ["snp-automate-2022", "tesseract-car-seat", "ur5-pick-workcell"])
def test_a_workcell_agrees_with_pinocchio_and_coal(name, tmp_path):
    folder = shared_data(f"workcells/{name}")
    cell = tmp_path / "cell.yaml"
    description = [str(folder / "workcell.urdf"), "--srdf", str(folder / "workcell.srdf")]
    assert main(["init", *description, "--out", str(tmp_path)]) == 0
    assert main(["verify", str(cell)]) == 0
    assert main(["export", str(cell), "--to", "moveit", "--out", str(tmp_path)]) == 0
    urdf = ET.parse(folder / "workcell.urdf").getroot()
    for mesh in urdf.findall("link/collision/geometry/mesh"):
        mesh.set("filename", str(next(folder.rglob(str(Path(*Path(mesh.get("filename")).parts[-2:]))))))
    rules = ET.parse(folder / "workcell.srdf").findall("disable_collisions")
    disabled = {frozenset((rule.get("link1"), rule.get("link2"))) for rule in rules}

    tally, faults = compare(load_cell(cell), urdf, disabled, np.random.default_rng(0))

    assert faults == []
    assert tally.keys() == {"clear", "blocked"}
