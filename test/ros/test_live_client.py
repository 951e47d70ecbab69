"""examples/live_client.py against the live example cell."""

import subprocess
import sys

import pytest
from support.live import DEADLINE_S, ros_args
from support.shared_data import REPOSITORY


@pytest.mark.slow
def test_the_example_client_sees_the_nest_open_and_close(rig):
    rig.plant.silent = {"plc", "camera", "driver"}
    run = rig.launch("run", ["cell-scene", "run", "--example", *ros_args(rig.namespace)])
    rig.until(lambda: " trusted, " in run.output)
    command = [sys.executable, REPOSITORY / "examples/live_client.py", rig.namespace]
    done = subprocess.run(command, capture_output=True, text=True, timeout=DEADLINE_S)
    verdicts = [line.split()[-1] for line in done.stdout.splitlines()]
    assert done.returncode == 0, done.stderr
    assert len(verdicts) == 3
    assert "blocked" in verdicts
