"""Real cells, bags and URDFs that other people wrote. They lie beside the checkout, never in it."""

from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]


def shared_data(relative):
    """The path of a file or folder of outside data; skips the test where it is absent."""
    path = REPOSITORY.parent / "shared" / "data" / relative
    if not path.exists():
        pytest.skip(f"needs the outside data ../shared/data/{relative}")
    return path
