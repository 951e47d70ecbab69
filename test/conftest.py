import pytest


@pytest.fixture(scope="session", autouse=True)
def _piece_cache_of_this_run(tmp_path_factory):
    """No test, nor a process that it starts, reads or fills the user's cache of convex pieces."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CELL_SCENE_PIECE_CACHE", str(tmp_path_factory.mktemp("pieces")))
        yield
