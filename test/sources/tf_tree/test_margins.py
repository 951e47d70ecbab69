"""The quick bound never calls a move covered that the poses themselves would not."""

import numpy as np
import pytest
from support.fed_cell import Fed, objects_cell
from support.messages import row

from cell_scene.cell.load import load_cell

# The world is a leaf, so two of the edges are run backwards.
PARENTS = {"cart": "root", "world": "cart", "arm": "root", "wrist": "arm", "a": "wrist", "b": "a"}


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    return load_cell(objects_cell(tmp_path_factory.mktemp("cell"), "ab"))


@pytest.mark.parametrize("seed", range(18))
def test_what_is_surely_covered_is_covered(cell, seed):
    rng, fed, outcomes = np.random.default_rng(seed), Fed(cell), []
    longest = list(PARENTS)[seed % 6]  # One long edge makes the bound tight.
    rows = {child: rng.normal(size=7) * (3.0 if child == longest else 0.01) for child in PARENTS}
    moving = rng.choice(list(PARENTS), rng.integers(1, 4), replace=False).tolist() if seed >= 6 else [longest]
    for child, pose in rows.items():
        pose[3:] /= np.linalg.norm(pose[3:])
        if child not in moving:
            fed.static(child, pose, PARENTS[child])
    fed.tick()
    for step in range(1, 120):
        pose = rows[rng.choice(moving)] if step % 2 else np.zeros(7)
        part = rng.choice([slice(3), slice(3, 7)])
        pose[part] += rng.normal(size=7)[part] * 10 ** rng.uniform(-6, -3)
        for child in moving:
            fed.at(step / 5).tf(child, rows[child], PARENTS[child])
        outcomes.append(is_sure := fed.feed.frame_cover.holds())
        fed.feed.frames.flush(fed.now_ns)
        assert fed.feed.provider.covers_sightings() or not is_sure
        fed.tick()
    assert set(outcomes) == {True, False}


def test_no_margin_lies_around_a_chain_that_could_not_be_read(cell):
    fed = Fed(cell).static("b", row(), "a")
    for step in range(3):
        fed.at(step / 10).tf("a", row(5.0 + step / 100)).tick()
    snapshot = fed.tf("camera", row(), stamp_s=fed.now_ns / 1e9 - 0.3).at(0.25).tf("a", row(), "camera").tick()
    fed.at(0.3).tf("camera", row()).tf("a", row(), "camera")
    assert snapshot.trusted
    assert not fed.feed.frame_cover.holds()
