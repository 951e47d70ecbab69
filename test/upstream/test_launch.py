"""Our launch file under the real `ros2 launch`."""

import os
import shutil
import signal

import pytest

pytest.importorskip("launch_ros", reason="needs a sourced ROS 2 Jazzy: launch_ros has no wheel")

from support.controllers import start_stand_in
from support.gated_arm import GATES, Arm
from support.live import PATIENT, Rig
from support.live_cell import CLOSED, MAX_AGE_S, STROKE, write_cell
from support.shared_data import REPOSITORY
from support.wall_cell import write_wall_cell

from cell_scene.ros.main import EXECUTABLES


@pytest.fixture
def launched(tmp_path, monkeypatch):
    """Starts `ros2 launch` on the executables as colcon lays them out."""
    prefix = tmp_path / "install"
    for folder in ("lib/cell_scene_ros", "share/ament_index/resource_index/packages"):
        (prefix / folder).mkdir(parents=True)
    (prefix / "share/ament_index/resource_index/packages/cell_scene_ros").touch()
    for name in EXECUTABLES:
        shutil.copy(REPOSITORY / "scripts/lib/ros_executable.py", prefix / "lib/cell_scene_ros" / name)
    monkeypatch.setenv("AMENT_PREFIX_PATH", f"{prefix}:{os.environ['AMENT_PREFIX_PATH']}")
    (tmp_path / "parameters.yaml").write_text(f"/**:\n  ros__parameters: {PATIENT}\n")

    with Rig(tmp_path, "line3") as rig:
        rig.plant.tf = rig.node.create_publisher(rig.plant.tf.msg_type, "/tf", 100)

        def launch(cell):
            arguments = [f"cell:={cell}", "namespace:=line3", f"params_file:={tmp_path / 'parameters.yaml'}"]
            program = rig.launch("launch", ["ros2", "launch", REPOSITORY / "launch/cell.launch.py", *arguments])
            rig.callback(program.stop, signal.SIGINT)
            return rig, program

        yield launch


def test_a_good_cell_runs_and_a_node_that_dies_is_started_again(launched, tmp_path):
    rig, launch = launched(write_cell(tmp_path / "a cell"))
    rig.settled(STROKE)
    epoch = rig.bring_to("clamp", CLOSED).epoch
    started = next(line for line in launch.output.splitlines() if "scene_provider" in line and "with pid" in line)
    os.kill(int(started.rpartition("[")[2].rstrip("]")), signal.SIGKILL)
    rig.snapshot(lambda each: each.epoch != epoch)
    rig.settled(STROKE)
    assert launch.stop(signal.SIGINT) == 0


def test_a_cell_s_gate_is_started_with_it(launched, tmp_path):
    rig, launch = launched(write_wall_cell(tmp_path, {"gates": GATES}, max_age_s=MAX_AGE_S))
    rig.plant.silent = {"driver", "camera"}
    start_stand_in(rig)
    arm = Arm(rig)
    arm.go([0.2, 0.2])
    rig.until(lambda: arm.positions == pytest.approx([0.2, 0.2]))
    assert launch.stop(signal.SIGINT) == 0


def test_a_bad_cell_exits_1_and_starts_nothing(launched, tmp_path):
    rig, launch = launched(write_cell(tmp_path, units="deg"))
    assert launch.wait() == 1
    assert "OCM_ACTUATION_UNIT_MISMATCH" in launch.output
    assert launch.output.count("process started") == 1
    assert not rig.snapshots
