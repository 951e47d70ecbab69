"""The programs in `examples/`, run as a user runs them. The one that needs ROS is in test/ros/test_live_client.py."""

import shlex

import pytest
from support.docs import shell
from support.shared_data import REPOSITORY

EXAMPLES = REPOSITORY / "examples"
OUTPUTS = {
    "check_a_path.py": ["jaws open: clear", "jaws closing: blocked", "may meet nest1__jaw_left"],
    "verify_a_plan.py": ["0 clear", "clear    nest1.clamp"],
    "own_backend.py": ["bodies at revision", "caught:", "toolbox"],
    "replay_a_bag.py": [": trusted", "verdict: clear"],
}


def test_every_example_is_run():
    assert {path.name for path in EXAMPLES.glob("*.py")} == {*OUTPUTS, "live_client.py", "test_own_backend.py"}


@pytest.mark.slow
@pytest.mark.parametrize("name", OUTPUTS)
def test_an_example_prints_what_it_promises(name, tmp_path):
    command = ["python", str(EXAMPLES / name)]
    if name == "replay_a_bag.py":
        cell = str(REPOSITORY / "config/cell.yaml")
        shell(shlex.join(["cell-scene", "simulate", cell, "--out", "cycle"]), tmp_path)
        command += [cell, "cycle"]
    printed = shell(shlex.join(command), tmp_path)
    assert [text for text in OUTPUTS[name] if text not in printed] == [], printed


@pytest.mark.slow
def test_the_example_back_end_conforms():
    assert " passed" in shell("python -m pytest -q -p no:cacheprovider test_own_backend.py", EXAMPLES)
