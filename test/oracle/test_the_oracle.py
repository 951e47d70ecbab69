"""The oracle itself, against values worked out by hand and against plain dense sampling."""

from itertools import islice

import numpy as np
import pytest

from oracle import arms, solids
from oracle.cases import cases_for
from oracle.curves import Curve
from oracle.layout import Robot, Thing
from oracle.model import Model, se3
from oracle.pieces import Piece, coal_shape, distance_m
from oracle.scenes import random_scene
from oracle.search import Pairs


@pytest.mark.parametrize(("accelerations", "swing"), [(None, 0.25), (np.zeros((2, 1)), 0.3125)])
def test_a_curve_between_equal_positions_swings_out_as_the_controller_does(accelerations, swing):
    curve = Curve(np.zeros((2, 1)), np.array([0.0, 1.0]), np.array([[1.0], [-1.0]]), accelerations)
    assert curve.at(0.5) == pytest.approx([swing])


def test_a_ball_on_a_crank_passes_a_wire_at_the_distance_worked_out_by_hand():
    urdf = arms.new_robot()
    arms.add_link(urdf, "base")
    arms.add_link(urdf, "crank", (solids.sphere(0.01), (1, 0, 0), (0, 0, 0)))
    arms.add_joint(urdf, "continuous", "base", "crank", (0, 0, 0))
    model = Model([Robot("arm", urdf)])
    wire = Thing("wire", solids.cylinder(0.001, 1), (1.0112 * np.cos(2), 1.0112 * np.sin(2), 0))
    model.pieces.append(model.piece_of(wire))

    approach = Pairs(model, [(0, 1)]).nearest(Curve(np.array([[0.0], [5.0]])))

    assert approach.distance_m == pytest.approx(2e-4, abs=1e-7)
    assert approach.time == pytest.approx(0.4, abs=1e-5)


@pytest.mark.parametrize(
    ("make", "xyz", "expected_m"),
    [
        (solids.channel, (0.35, 0, 0), 0),
        (solids.channel, (0, 0, 0.3), 0.19),
        (lambda size: solids.cracked(solids.channel(size)), (0.35, 0, 0), 0),
        (solids.cabinet, (0, 0, 0), 0.49),
        (solids.tunnel, (0, 0, 0), 0.49),
    ],
    ids=["in a wall", "in a groove", "in a cracked wall", "in a cabinet", "in a tunnel"],
)
def test_a_ball_is_inside_only_what_encloses_it(make, xyz, expected_m, tmp_path):
    origin = se3((0, 0, 0), (0, 0, 0))
    hollow = Piece("hollow", coal_shape(solids.mesh(tmp_path, make(np.ones(3)))), 0, origin)
    ball = Piece("ball", coal_shape(solids.sphere(0.01)), 0, origin)
    assert distance_m(ball, se3(xyz, (0, 0, 0)), hollow, origin) == pytest.approx(expected_m, abs=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_no_sample_is_nearer_than_the_search_found(seed, tmp_path):
    scene, rng = random_scene("random tree", seed, tmp_path)
    pairs = [pair for _, group in scene.groups() for pair in group.pieces]
    for curve, approaches in islice(cases_for(scene, rng), 0, 12, 4):
        postures = curve.at(rng.uniform(0, curve.knots[-1], 30))
        sampled_m = min(scene.model.distance_m(*pair, posture) for posture in postures for pair in pairs)
        assert min(approaches).distance_m <= sampled_m + 1e-6
