"""Puts the plant's cell files beside a copy of the shipped example, whose arm and gripper they all use."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

_HERE = Path(__file__).parent


def install(folder: Path, without_keys: Sequence[str] = ()) -> Path:
    """Afterwards ``folder`` has NAME.yaml for each layout. ``without_keys`` are left out, for an older product."""
    shutil.copytree(_HERE.parents[1] / "config", folder, dirs_exist_ok=True)
    shutil.copytree(_HERE / "cells", folder, dirs_exist_ok=True)
    for path in folder.rglob("*.yaml"):
        for key in without_keys:
            path.write_text(re.sub(rf"(?m)^ *{re.escape(key)}:.*\n", "", path.read_text()))
    return folder
