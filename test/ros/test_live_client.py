"""examples/live_client.py against the live example cell."""

import sys

import pytest
from support.live import ros_args
from support.shared_data import REPOSITORY


@pytest.mark.slow
def test_the_example_client_sees_the_nest_open_and_close(rig):
    rig.plant.silent = {"plc", "camera", "driver"}
    run = rig.launch("run", ["cell-scene", "run", "--example", *ros_args(rig.namespace)])
    rig.until(lambda: " trusted, " in run.output)
    client = rig.launch("client", [sys.executable, REPOSITORY / "examples/live_client.py", rig.namespace])
    assert client.wait() == 0, client.output
    verdicts = [line.split()[-1] for line in client.output.splitlines() if line.startswith("revision")]
    assert verdicts in (["clear", "blocked", "clear"], ["blocked", "clear", "blocked"])
