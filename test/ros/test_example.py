"""What a newcomer runs first: the examples of docs/nodes.md."""

import signal

import pytest
from support.docs import NODES, PAGES, blocks, live_blocks, run_imports, run_python
from support.live import Rig, cell_scene, ros_args
from support.live_cell import INTO_NEST, JOINTS, STROKE, write_cell

COMMANDS, PLANNER = live_blocks(NODES)
RUN_EXAMPLE, RUN_CELL, STATUS = COMMANDS.commands


@pytest.fixture
def rig(namespace, tmp_path):
    with Rig(tmp_path, namespace) as made:
        yield made


@pytest.mark.parametrize("namespace", ["example"])
def test_the_example_runs_live_in_one_command(rig):
    run = rig.launch("run", [*RUN_EXAMPLE, *ros_args(rig.namespace)], may_fork=False)
    rig.plant.silent = {"plc", "camera", "driver"}
    closed = " trusted, left jaw at 6 mm: the way into the nest is blocked"
    rig.until(
        lambda: " trusted, left jaw at 0 mm: the way into the nest is clear" in run.output.replace("not trusted", "")
    )
    rig.until(
        lambda: (
            closed in run.output
            or " trusted, left jaw anywhere from 0 to 6 mm: the way into the nest is blocked" in run.output
        )
    )

    rig.until(lambda: "gate: the goal was aborted. The path is blocked" in run.output)
    assert "gate: the goal was forwarded, and has succeeded." in run.output

    status = cell_scene("status", "--namespace", rig.namespace, "--timeout", 60).stdout
    for expected in ("scene_provider", "tesseract, revision", "/tf", "pallet", "robot1 through arm_controller"):
        assert expected in status
    assert run.stop(signal.SIGINT) == 0
    assert "Traceback" not in run.output


@pytest.mark.parametrize("namespace", ["line3"])
def test_a_cell_is_run_asked_for_its_status_and_planned_in(rig, monkeypatch, capsys):
    def my_planner(environment):
        assert "nest1__left" in environment.getLinkNames()
        return JOINTS, INTO_NEST

    monkeypatch.chdir(write_cell(rig.folder).parent)
    rig.launch("run", [*RUN_CELL, *ros_args(rig.namespace)])
    rig.settled(STROKE)
    status = cell_scene(*STATUS[1:], "--timeout", 60)
    assert (status.returncode, status.stdout.partition(",")[0]) == (0, "ok: trusted")
    run_python(PLANNER, {"my_planner": my_planner})
    assert "blocked" in capsys.readouterr().out


def test_python_that_cannot_run_imports_what_exists():
    """The ordinary tests pass over the modules that need rclpy."""
    examples = [block for page in PAGES for block in blocks(page, "python") if "not-run" in block.marks]
    assert examples
    for block in examples:
        run_imports(block)
