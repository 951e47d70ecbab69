"""The API reference against what the package offers."""

import re

from support.docs import PAGES

import cell_scene


def test_every_public_name_is_in_the_reference():
    listed = {name for page in PAGES for name in re.findall(r"^::: cell_scene\.(\S+)$", page.read_text(), re.MULTILINE)}
    assert set(cell_scene.__all__) - listed == {"__version__"}
