import numpy as np
import pytest
import trimesh

from cell_scene.view.vantage import vantage_for


def cuboid(size, centre):
    return trimesh.creation.box(size).triangles + centre


@pytest.mark.parametrize("side", [(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0)])
def test_it_looks_from_the_side_on_which_a_piece_sticks_out(side):
    side = np.array(side)
    piece = cuboid((0.04, 0.04, 0.04), 0.49 * side)
    vantage = vantage_for([piece], cuboid((1, 1, 1), 0), 0.5 * side, 0.04)
    assert vantage.shows_all
    assert vantage.toward @ side > 0.6


def test_it_says_when_a_subject_is_shut_in():
    small = (0.1, 0.1, 0.1)
    vantage = vantage_for([cuboid(small, 0), cuboid(small, (0, 0, 0.6))], cuboid((1, 1, 1), 0), np.zeros(3), 1.0)
    assert not vantage.shows_all
