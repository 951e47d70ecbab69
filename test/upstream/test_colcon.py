"""Our package as a ROS user meets it: built and tested by colcon, launched from its install, called with `ros2`."""

import os
import shutil
import signal
import subprocess

import pytest

pytest.importorskip("launch_ros", reason="needs a sourced ROS 2 Jazzy: launch_ros has no wheel")
if not shutil.which("colcon"):
    pytest.skip("needs colcon", allow_module_level=True)

from support.live import PATIENT, Rig
from support.live_cell import CLOSED, STROKE, write_cell
from support.shared_data import REPOSITORY

pytestmark = pytest.mark.timeout(1200)


def run(*command, **options):
    done = subprocess.run(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    return done.returncode, done.stdout


def without_the_checkout(variable):
    """What scripts/with-ros added for our own package must not stand in for a file that the install lacks."""
    parts = os.environ.get(variable, "").split(os.pathsep)
    kept = [part for part in parts if "cell_scene_ros" not in part and not part.startswith(str(REPOSITORY))]
    return f"{variable}={os.pathsep.join(kept)}"


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """The start of a command line that runs in a built and sourced workspace."""
    folder = tmp_path_factory.mktemp("workspace")
    shutil.copytree(REPOSITORY, folder / "src/cell_scene", ignore=shutil.ignore_patterns(".*", "__pycache__"))
    plain = ["env", "-C", folder, *map(without_the_checkout, ("PYTHONPATH", "AMENT_PREFIX_PATH", "LD_LIBRARY_PATH"))]
    code, output = run(*plain, "colcon", "build", "--metas", "src/cell_scene/colcon.meta")
    assert code == 0, output
    sourced = [*plain, "bash", "-c", 'source install/setup.bash && exec "$@"', "bash"]
    _, imported = run(*sourced, "python", "-c", "import cell_scene as a, cell_scene_ros as b; print(a, b)")
    assert imported.count(str(folder / "install")) == 2
    return sourced


def test_colcon_test_runs_tests_and_they_pass(workspace):
    code, output = run(
        *workspace, "colcon", "test", "--return-code-on-test-failure", "--event-handlers", "console_direct+"
    )
    assert code == 0, output
    assert "100% tests passed" in output


def test_a_good_cell_is_launched_and_answers_ros2_service_call(workspace, tmp_path):
    def call(name, service, request):
        code, output = run(
            *workspace, "ros2", "service", "call", f"/line3/scene/{name}", f"cell_scene_ros/srv/{service}", request
        )
        assert code == 0, output
        return output.partition("response:")[2]

    (tmp_path / "parameters.yaml").write_text(f"/**:\n  ros__parameters: {PATIENT}\n")
    arguments = [f"cell:={write_cell(tmp_path)}", "namespace:=line3", f"params_file:={tmp_path / 'parameters.yaml'}"]
    with Rig(tmp_path, "line3") as rig:
        rig.plant.tf = rig.node.create_publisher(rig.plant.tf.msg_type, "/tf", 100)
        launch = rig.launch("launch", [*workspace, "ros2", "launch", "cell_scene_ros", "cell.launch.py", *arguments])
        rig.callback(launch.stop, signal.SIGINT)
        rig.settled(STROKE)
        assert "'pallet'" in call("resolve_name", "ResolveName", "{name: carrier_7}")
        assert "SCENE_UNKNOWN_ENTITY" in call("resolve_name", "ResolveName", "{name: palet}")
        rig.bring_to("clamp", CLOSED)
        into_nest = "{trajectory: {joint_names: [x, z], points: [{positions: [0.4, 0.3]}, {positions: [0.4, 0.05]}]}}"
        assert "nest1__left" in call("check_trajectory", "CheckTrajectory", into_nest)
        assert launch.stop(signal.SIGINT) == 0


def test_a_bad_cell_is_refused_with_exit_1(workspace, tmp_path):
    cell = write_cell(tmp_path, units="deg")
    code, output = run(*workspace, "ros2", "launch", "cell_scene_ros", "cell.launch.py", f"cell:={cell}")
    assert code == 1
    assert "OCM_ACTUATION_UNIT_MISMATCH" in output
