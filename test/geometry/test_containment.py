import numpy as np
import pytest
from support.meshes import block, mesh_from

from cell_scene.geometry.containment import TOLERANCE_M, Enclosure
from cell_scene.geometry.poses import pose_from_xyz_rpy, transform_points
from cell_scene.geometry.shapes import Box, Cylinder, Mesh, Sphere
from cell_scene.geometry.solids import mesh_of, solid_of

CUBE = mesh_from(block((-0.1,) * 3, (0.1,) * 3).astype(np.float32).astype(float))
# 200 x 100 x 100 mm, with a pocket 120 mm wide and 80 mm deep; three overlapping bodies.
U_BLOCKS = [((-0.1, 0, 0), (0.1, 0.1, 0.02)), ((-0.1, 0, 0), (-0.06, 0.1, 0.1)), ((0.06, 0, 0), (0.1, 0.1, 0.1))]
U = mesh_from(*(block(*each) for each in U_BLOCKS))


def box(size_m, xyz_m, rpy=(0, 0, 0)):
    return Box(tuple(np.broadcast_to(size_m, 3)), body_from_shape=pose_from_xyz_rpy(xyz_m, rpy))


@pytest.mark.parametrize("beyond_mm", [-10, 0, 0.05, 0.08, 0.099, 0.1])
def test_flush_or_within_the_tolerance_is_inside(beyond_mm):
    assert Enclosure([CUBE]).protrusion(box(0.04, (0.08 + beyond_mm / 1000, 0, 0))) is None


@pytest.mark.parametrize("beyond_mm", [0.101, 0.15, 1, 30, 110, 5000])
def test_a_protrusion_says_how_far_and_where(beyond_mm):
    found = Enclosure([CUBE]).protrusion(box(0.04, (0.08 + beyond_mm / 1000, 0, 0)))
    assert found.distance_m == pytest.approx(beyond_mm / 1000, abs=1e-7)
    assert found.point_m[0] == pytest.approx(0.1 + beyond_mm / 1000)
    assert found.volume_m3 == pytest.approx(0.04 * 0.04 * min(beyond_mm / 1000, 0.04), rel=1e-3)
    assert found.piece.vertices_m[:, 0].min() >= 0.1 - 1e-7


def test_the_tolerance_is_a_distance_also_at_corners():
    enclosure = Enclosure([CUBE])
    assert enclosure.protrusion(box(0.04, (0.08005,) * 3)) is None
    assert enclosure.protrusion(box(0.04, (0.08008,) * 3)).distance_m == pytest.approx(8e-5 * 3**0.5, rel=1e-3)


def test_a_pocket_is_outside_and_an_arm_is_inside():
    enclosure = Enclosure([U])
    assert enclosure.protrusion(box(0.02, (0.08, 0.05, 0.06))) is None
    assert enclosure.protrusion(box(0.02, (0, 0.05, 0.06))).distance_m == pytest.approx(0.05, rel=0.003)


def test_a_box_that_bridges_the_pocket_is_caught_though_all_its_corners_are_inside():
    found = Enclosure([U]).protrusion(box((0.16, 0.01, 0.01), (0.007, 0.05, 0.09)))
    assert found.distance_m == pytest.approx(0.06, rel=0.003)
    assert found.volume_m3 == pytest.approx(0.12 * 0.01 * 0.01)


@pytest.mark.parametrize(("gap_mm", "inside"), [(0, True), (0.01, True), (0.19, True), (0.25, False)])
def test_a_crack_between_bodies_counts_by_its_width(gap_mm, inside):
    halves = mesh_from(block((-0.1, -0.1, -0.1), (0, 0.1, 0.1)), block((gap_mm / 1000, -0.1, -0.1), (0.1, 0.1, 0.1)))
    assert (Enclosure([halves]).protrusion(box(0.04, (0.003, 0, 0), (0.1, 0.2, 0.3))) is None) == inside


def test_a_cavity_wholly_inside_the_envelope_is_caught():
    hollow = mesh_from(block((-0.1,) * 3, (0.1,) * 3), block((0.001,) * 3, (0.011,) * 3)[:, ::-1])
    assert Enclosure([hollow]).protrusion(box(0.04, (0, 0, 0))).distance_m == pytest.approx(0.005, rel=0.003)


@pytest.mark.slow
def test_primitives_enclose_and_are_enclosed():
    enclosure = Enclosure([Cylinder(0.05, 0.2), box(0.1, (0, 0, 0.15))])
    assert enclosure.protrusion(box((0.05 * 2**0.5, 0.05 * 2**0.5, 0.2), (0, 0, 0.05))) is None
    assert enclosure.protrusion(Cylinder(0.05, 0.2)) is None
    assert enclosure.protrusion(Sphere(0.052)).distance_m == pytest.approx(0.002, abs=1e-4)


def test_a_fine_mesh_is_judged():
    ball = mesh_of(solid_of(Sphere(0.5)))
    assert len(ball.faces) > 30_000
    assert Enclosure([ball]).protrusion(box(0.6, (0, 0, 0))).distance_m == pytest.approx(0.3 * 3**0.5 - 0.5, abs=1e-4)


@pytest.mark.parametrize("seed", range(40))
def test_agrees_with_sampled_distances_to_the_blocks(seed):
    random = np.random.default_rng(seed)
    envelope = box(
        random.uniform(0.003, 0.03, 3), random.uniform((0.05, 0, 0), (0.1, 0.1, 0.1)), random.uniform(-3, 3, 3)
    )
    grid = np.stack(np.meshgrid(*[np.linspace(-0.5, 0.5, 21)] * 3), axis=-1).reshape(-1, 3)
    points = transform_points(envelope.body_from_shape, grid * envelope.size_m)
    sampled_m = np.min([np.linalg.norm(points - np.clip(points, *each), axis=1) for each in U_BLOCKS], axis=0).max()
    elsewhere = pose_from_xyz_rpy(random.uniform(-1, 1, 3), random.uniform(-3, 3, 3))
    moved = Box(envelope.size_m, body_from_shape=elsewhere @ envelope.body_from_shape)
    found = Enclosure([Mesh(U.vertices_m, U.faces, body_from_shape=elsewhere)]).protrusion(moved)
    if found is None:
        assert sampled_m <= TOLERANCE_M
    else:
        assert sampled_m * 0.995 <= found.distance_m <= sampled_m + np.linalg.norm(envelope.size_m) / 40
        assert found.distance_m > TOLERANCE_M
