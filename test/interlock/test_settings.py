"""The cell file's gates, zones and outputs, and the controller's parameters."""

import pytest
from support.cells import box
from support.interlocked import OUTPUT, gantry_cell

from cell_scene import CellRefused
from cell_scene.interlock.controller import unmodelled

GATE = {"robot": "arm", "controller": "arm_controller", "name": "arm_gate"}
ZONE = {"name": "inside", "geometry": [box((10, 10, 10))]}


def test_millimetres_become_metres(tmp_path):
    (gate,) = gantry_cell(tmp_path, gate={"tracking_error_mm": 5, "stopping_distance_mm": 120, "wait_s": 1}).gates
    assert (gate.tracking_error_m, gate.stopping_distance_m, gate.wait_s) == (0.005, 0.12, 1)


@pytest.mark.parametrize(
    ("keys", "text"),
    [
        ({"gates": [GATE | {"robot": "door"}]}, "no planned robot 'door'"),
        ({"gates": [GATE, GATE | {"name": "b", "controller": "c"}]}, "Two gates have the robot 'arm'"),
        ({"gates": [GATE | {"controller": "/arm_gate"}]}, "is a gate, and no controller"),
        ({"zones": [ZONE, ZONE]}, "Two zones are named 'inside'"),
        ({"zones": [ZONE | {"required_by": ["door.machin"]}]}, "Did you mean 'door.machine'"),
        ({"plc_outputs": [OUTPUT | {"bits": ["zone/insid"]}]}, "Did you mean 'zone/inside'"),
        ({"plc_outputs": [OUTPUT | {"bits": ["scene/ok"] * 17}]}, "16"),
        ({"plc_outputs": [OUTPUT | {"echo": "holding/1"}]}, "overlap"),
        ({"plc_outputs": [OUTPUT | {"echo": "holding/0"}]}, "confirm itself"),
        ({"plc_outputs": [OUTPUT | {"word": "40001"}]}, "is no Modbus address"),
        ({"plc_outputs": [OUTPUT | {"word": "input/9"}]}, "is no Modbus address"),
        ({"plc_outputs": [OUTPUT, OUTPUT | {"word": "holding/3", "echo": "input/0"}]}, "Another output uses holding/3"),
    ],
)
def test_what_cannot_work_is_refused(tmp_path, keys, text):
    with pytest.raises(CellRefused, match=text):
        gantry_cell(tmp_path, **keys)


def test_a_controller_that_runs_another_curve_is_refused():
    assert unmodelled({}) == unmodelled({"interpolation_method": "splines", "open_loop_control": False}) == []
    (refusal,) = unmodelled({"constraints.decelerate_on_cancel": True})
    assert refusal.endswith("off its path. Set it to false.")
