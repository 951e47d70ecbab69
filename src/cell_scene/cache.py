"""Where results are kept that are slow to work out and safe to lose."""

import os
from pathlib import Path


def cache_folder() -> Path:
    """``$CELL_SCENE_CACHE``, or else ``cell_scene`` in the user's cache. It may be absent or read-only."""
    if chosen := os.environ.get("CELL_SCENE_CACHE"):
        return Path(chosen)
    # Path.expanduser would raise for a user without a home.
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "cell_scene")  # noqa: PTH111
