import pytest

from plant.files import install


@pytest.fixture(scope="session")
def cell_folder(tmp_path_factory):
    return install(tmp_path_factory.mktemp("plant"))
