import os
import re

import pytest


class NeedsRos(pytest.Module):
    def collect(self):
        pytest.skip("needs real rclpy in a network of its own: run it through scripts/test")


def pytest_pycollect_makemodule(module_path, parent):
    if "CELL_SCENE_ROS" not in os.environ and module_path.parent.name == "ros":
        return NeedsRos.from_parent(parent, path=module_path)
    return None


def _rig(folder):
    from support.live import Rig

    return Rig(folder, re.sub(r"\W", "_", folder.name).strip("_").replace("__", "_"))


@pytest.fixture
def rig(tmp_path):
    with _rig(tmp_path) as made:
        yield made


@pytest.fixture(scope="module")
def shared_rig(tmp_path_factory):
    """Starting the nodes is the slow part, so the tests of a file share them."""
    with _rig(tmp_path_factory.mktemp("cell")) as made:
        yield made
