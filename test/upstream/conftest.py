import os
from contextlib import ExitStack

import pytest


class NeedsRos(pytest.Module):
    def collect(self):
        pytest.skip("needs real rclpy in a network of its own: run it through scripts/test")


def pytest_pycollect_makemodule(module_path, parent):
    return None if "CELL_SCENE_ROS" in os.environ else NeedsRos.from_parent(parent, path=module_path)


@pytest.fixture(scope="session")
def node():
    from cell_scene.ros.runtime.process import private_node

    with private_node() as made:
        yield made


@pytest.fixture
def moveit(kind, node, tmp_path):
    """Starts a MoveIt of the test's ``kind``, whose robot model holds these instances of the cell."""
    from support.moveit_model import write_model

    kind.require()

    def start(cell, instances=("arm",), namespace=None, **placing):
        return peers.enter_context(kind(node, *write_model(tmp_path, cell, instances, **placing), namespace))

    with ExitStack() as peers:
        yield start
