"""A crowd of objects, each with a TF message and a stamp of its own."""

from bisect import bisect_right

import numpy as np
import pytest
from support.bags import write_bag
from support.busy_tf import START_NS
from support.fed_cell import codes, objects_cell
from support.messages import TF, ns, row

from cell_scene.cell.load import load_cell
from cell_scene.messages.tf import encode_transforms
from cell_scene.replay import Replay

FRAMES = [f"crate{number}" for number in range(120)]


def sightings(seed):
    """Each (time, frame, x). Most objects creep, and now and then one jumps."""
    rng = np.random.default_rng(seed)
    xs, order = np.arange(len(FRAMES), dtype=float), rng.permutation(len(FRAMES))
    for step in range(12):
        xs += np.where(rng.random(len(xs)) < 0.02, 0.3, rng.normal(size=len(xs)) * 1e-4)
        for place, index in enumerate(order):
            yield START_NS + ns(step / 20) + place * 200_000, FRAMES[index], xs[index]


@pytest.mark.parametrize("seed", range(3))
def test_a_crowd_is_trusted_from_its_last_first_sighting_and_always_covered(tmp_path, seed):
    cell, seen = load_cell(objects_cell(tmp_path, FRAMES)), list(sightings(seed))
    messages = [(at, "/tf", TF, encode_transforms([(at, "world", frame, row(x))])) for at, frame, x in seen]
    snapshots = list(Replay(cell, write_bag(tmp_path / "bag", messages)))
    filling = [each for each in snapshots if "SCENE_NEVER_SEEN" in codes(each.reasons)]
    assert len(filling) < 40  # Not one for each first sighting.
    filled = snapshots[len(filling) :]
    assert (filled[0].trusted, filled[0].stamp_ns) == (True, seen[len(FRAMES) - 1][0])

    stamps = [each.stamp_ns for each in filled]
    latest = {}
    for at, frame, x in seen:
        latest[cell.entity_row[frame]] = x
        if len(latest) == len(FRAMES):
            snapshot, rows = filled[bisect_right(stamps, at) - 1], list(latest)
            assert (np.abs(snapshot.poses[rows, 0, 3] - list(latest.values())) <= snapshot.padding_m[rows]).all()
