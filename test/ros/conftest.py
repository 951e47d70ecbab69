import os
import re
from pathlib import Path

import pytest


class NeedsRos(pytest.Module):
    def collect(self):
        pytest.skip("needs real rclpy in a network of its own: run it through scripts/test")


def pytest_pycollect_makemodule(module_path, parent):
    if "CELL_SCENE_ROS" not in os.environ and module_path.is_relative_to(Path(__file__).parent):
        return NeedsRos.from_parent(parent, path=module_path)
    return None


def pytest_collection_modifyitems(items):
    """Starting a node takes seconds."""
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.slow)


def _rig(folder):
    from support.live import Rig

    return Rig(folder, re.sub(r"\W", "_", folder.name).strip("_").replace("__", "_"))


@pytest.fixture
def rig(tmp_path):
    with _rig(tmp_path) as made:
        yield made


@pytest.fixture(scope="session")
def new_rig(tmp_path_factory):
    return lambda: _rig(tmp_path_factory.mktemp("cell"))


@pytest.fixture(scope="module")
def shared_rig(new_rig):
    """Starting the nodes is the slow part, so the tests of a file share them."""
    with new_rig() as made:
        yield made
