import os

import pytest


@pytest.fixture(scope="session", autouse=True)
def _piece_cache_of_this_run(tmp_path_factory):
    """No test, nor a process that it starts, reads or fills the user's cache of convex pieces."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CELL_SCENE_PIECE_CACHE", str(tmp_path_factory.mktemp("pieces")))
        yield


@pytest.fixture(scope="session", autouse=True)
def _ros_domain_and_home_of_this_worker(tmp_path_factory):
    """Workers of pytest-xdist share one network, and /diagnostics is in no namespace."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ROS_DOMAIN_ID", str(1 + worker % 100))
        patch.setenv("ROS_HOME", str(tmp_path_factory.mktemp("ros_home")))
        yield
