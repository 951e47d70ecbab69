"""Keeps the convex pieces of meshes on disk, by content. A cache that is damaged or read-only costs only time."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from cell_scene.cache import cache_folder
from cell_scene.geometry.convex.hulls import Convex

MAX_BYTES = 256 * 2**20
_BLOCK_BYTES = 4096
_CHECKSUM_BYTES = 32


def cached_pieces(mesh_digest: str, cut: Callable[[], list[Convex]]) -> list[Convex]:
    """The stored pieces of this mesh, or else those that ``cut`` returns, which are then stored."""
    folder = Path(os.environ.get("CELL_SCENE_PIECE_CACHE") or cache_folder() / "pieces")
    path = folder / f"{hashlib.sha256(_method_digest() + mesh_digest.encode()).hexdigest()}.pieces"
    if (pieces := _read(path)) is None:
        pieces = cut()
        with suppress(OSError):
            _write(path, pieces)
            _forget_least_used(folder)
    return pieces


@cache
def _method_digest() -> bytes:
    """Of the geometry's code, so that pieces which another version cut are never used."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()


def _checksum(path: Path, content: bytes) -> bytes:
    """It covers the name too, so one mesh's file cannot pass for another's."""
    return hashlib.sha256(path.name.encode() + content).digest()


def _read(path: Path) -> list[Convex] | None:
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    content = stored[_CHECKSUM_BYTES:]
    if stored[:_CHECKSUM_BYTES] != _checksum(path, content):
        return None
    with suppress(OSError):
        os.utime(path)
    rows = np.frombuffer(content, dtype="<f8").reshape(-1, 3)
    pieces = []
    while len(rows):
        vertex_count, face_count, _ = rows[0].astype(int)
        vertices, faces, rows = np.split(rows[1:], [vertex_count, vertex_count + face_count])
        pieces.append(Convex(vertices, faces.astype(np.int64)))
    return pieces


def _write(path: Path, pieces: list[Convex]) -> None:
    """Rows of three numbers: for each piece its two counts, its vertices and its faces."""
    rows = [np.vstack([(len(each.vertices_m), len(each.faces), 0), each.vertices_m, each.faces]) for each in pieces]
    content = np.concatenate(rows).astype("<f8").tobytes()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, suffix=".pieces", delete_on_close=False) as unfinished:
        unfinished.write(_checksum(path, content) + content)
        unfinished.close()
        Path(unfinished.name).replace(path)


def _forget_least_used(folder: Path) -> None:
    files = [(path.stat(), path) for path in folder.glob("*.pieces")]
    kept_bytes = 0
    for status, path in sorted(files, key=lambda file: -file[0].st_mtime_ns):
        kept_bytes += max(status.st_size, _BLOCK_BYTES)
        if kept_bytes > MAX_BYTES:
            path.unlink(missing_ok=True)
