"""The message and service files are their own reference."""

import pytest
from support.shared_data import REPOSITORY

FILES = sorted([*REPOSITORY.glob("msg/*.msg"), *REPOSITORY.glob("srv/*.srv")])


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_an_interface_file_opens_with_what_it_is_for(path):
    assert path.read_text().startswith("# ")
