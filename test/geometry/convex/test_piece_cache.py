import os
import subprocess
import sys

import numpy as np
import pytest

from cell_scene.geometry.convex import piece_cache
from cell_scene.geometry.convex.hulls import Hull
from cell_scene.geometry.convex.piece_cache import cached_pieces
from cell_scene.geometry.shapes import digest_of


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CELL_SCENE_PIECE_CACHE", str(tmp_path / "pieces"))
    return tmp_path / "pieces"


class Cutter:
    def __init__(self, seed=0):
        rng = np.random.default_rng(seed)
        self.pieces = [Hull.of(rng.normal(size=(count, 3))).as_shape() for count in (4, 30, 9)]
        self.calls = 0

    def __call__(self):
        self.calls += 1
        return self.pieces


def test_a_second_process_gets_the_same_pieces_and_loads_no_cutter(folder):
    script = """
import sys
import numpy as np
from cell_scene.geometry.convex.pieces import convex_pieces
from cell_scene.geometry.shapes import Mesh, digest_of
pieces = convex_pieces(Mesh(np.vstack([np.eye(3), np.zeros(3)]), [[0, 1, 3], [1, 2, 3]]))
print(len(pieces), digest_of(pieces), "manifold3d" in sys.modules or "scipy" in sys.modules)
"""
    first, second = (subprocess.check_output([sys.executable, "-c", script], text=True).split() for _ in range(2))
    assert first == ["2", second[1], "True"]
    assert second == ["2", first[1], "False"]


DAMAGES = {
    "emptied": lambda content: b"",
    "cut short": lambda content: content[:-24],
    "one bit": lambda content: content[:99] + bytes([content[99] ^ 1]) + content[100:],
}


@pytest.mark.parametrize("damage", DAMAGES.values(), ids=DAMAGES)
def test_a_damaged_file_is_cut_again_and_mended(folder, damage):
    cut = Cutter()
    cached_pieces("mesh", cut)
    (path,) = folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    for _ in range(2):
        assert digest_of(cached_pieces("mesh", cut)) == digest_of(cut.pieces)
    assert cut.calls == 2


def test_the_file_of_another_mesh_is_not_believed(folder):
    cached_pieces("one", Cutter(1))
    (one,) = folder.iterdir()
    cached_pieces("other", cut := Cutter(2))
    (other,) = set(folder.iterdir()) - {one}
    one.replace(other)
    assert digest_of(cached_pieces("other", cut)) == digest_of(cut.pieces)


def test_a_cache_that_cannot_be_written_costs_only_time(folder):
    folder.write_text("A file is in the way, which stops root too.")
    cut = Cutter()
    assert cached_pieces("mesh", cut) == cached_pieces("mesh", cut) == cut.pieces
    assert cut.calls == 2


def test_a_full_cache_forgets_what_was_used_least_lately(folder, monkeypatch):
    monkeypatch.setattr(piece_cache, "MAX_BYTES", 2 * 4096)
    used, unused = Cutter(1), Cutter(2)
    cached_pieces("used", used)
    cached_pieces("unused", unused)
    for path in folder.iterdir():
        os.utime(path, (0, 0))
    cached_pieces("used", used)
    cached_pieces("new", Cutter(3))
    assert len(list(folder.iterdir())) == 2
    cached_pieces("used", used)
    cached_pieces("unused", unused)
    assert (used.calls, unused.calls) == (1, 2)
