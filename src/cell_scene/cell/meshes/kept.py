"""Keeps on disk what a library has read from a mesh file, since importing it, or meshing STEP, is slow.

A cache that is damaged or read-only costs only time.
"""

import hashlib
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from cell_scene.cache import cache_folder
from cell_scene.cell.meshes.formats import Content


def read_or_recall(read: Callable[[bytes], Content], data: bytes) -> Content:
    """What ``read`` makes of these bytes, which must depend on nothing else."""
    method = read.__name__.encode() + b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    path = cache_folder() / "meshes" / f"{hashlib.sha256(method + data).hexdigest()}.npz"
    with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile), np.load(path) as kept:
        return Content(kept["vertices"], kept["faces"], float(kept["unit_m"]), str(kept["sign_of_cut"]))
    content = read(data)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete_on_close=False) as unfinished:
            np.savez(unfinished, **content._asdict())
            unfinished.close()
            Path(unfinished.name).replace(path)
    return content
