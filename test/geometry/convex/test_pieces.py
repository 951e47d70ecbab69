import numpy as np
import pytest
from manifold3d import CrossSection, Manifold
from support.shared_data import shared_data
from support.volumes import channel, holds, surface_points

from cell_scene.cell.urdf import load_mesh
from cell_scene.geometry.convex.hulls import Hull
from cell_scene.geometry.convex.pieces import convex_pieces, grown, one_mesh
from cell_scene.geometry.poses import pose_from_xyz_rpy as at
from cell_scene.geometry.shapes import Box, Cylinder, Mesh, Sphere
from cell_scene.geometry.solids import mesh_of


def cube(size, xyz=(0, 0, 0)):
    return Manifold.cube(size, True).translate(xyz)


def drill(radius_m, xyz=(0, 0, 0)):
    return Manifold.cylinder(1.0, radius_m, radius_m, 32, True).translate(xyz)


HOLLOWS = {
    "a blind pocket": (cube((0.3, 0.3, 0.1)) - cube((0.02, 0.02, 0.02), (0.05, 0, 0.045)), [(0.05, 0.009, 0.036)]),
    "a hole in thin sheet": (cube((0.5, 0.5, 0.0003)) - drill(0.01, (0.1, 0, 0)), [(0.1, 0, 0), (0.109, 0, 0)]),
    "a tilted tube": ((cube((0.1, 0.1, 0.2)) - drill(0.03)).rotate((20, 30, 40)), [(0, 0, 0), (0.029, 0, 0)]),
    "a tube": (cube((0.1, 0.1, 0.2)) - drill(0.03), [(0, 0, 0), (0.0205, 0.0205, 0.05)]),
    "a closed cabin": (cube((2, 2, 2)) - cube((1.99, 1.99, 1.99)), [(0, 0, 0), (0.994, 0.994, 0.994)]),
    "two bodies": (cube((0.1, 0.1, 0.1)) + cube((0.1, 0.1, 0.1), (0.102, 0, 0)), [(0.051, 0, 0)]),
}


@pytest.mark.parametrize("name", HOLLOWS)
def test_pieces_contain_the_solid_and_leave_its_hollows_free(name):
    solid, free = HOLLOWS[name]
    mesh, rng = mesh_of(solid), np.random.default_rng(0)
    pieces = convex_pieces(mesh)
    inside = rng.uniform(mesh.outline.min(axis=0), mesh.outline.max(axis=0), (200, 3))
    assert holds(pieces, np.concatenate([surface_points([mesh], 2000, rng), inside[holds([mesh], inside)]])).all()
    assert not holds(pieces, np.array(free)).any()
    assert len(pieces) < 60


def test_a_channel_is_a_few_pieces_wherever_it_is_placed():
    placed = Mesh(channel().vertices_m, channel().faces, body_from_shape=at((1, 0, 0)), label="tray.stl")
    assert len(convex_pieces(placed)) <= 4
    assert {piece.label for piece in convex_pieces(placed)} == {"tray.stl"}
    assert holds(convex_pieces(placed), np.array([[1, 0, 0.025], [1, 0, 0.075]])).tolist() == [True, False]


def test_an_intricate_real_mesh_is_still_contained_when_the_cuts_run_out():
    mesh = load_mesh(shared_data("urdf/puzzle_piece_workcell/meshes/puzzle_piece/puzzle_bent.dae"))
    assert holds(convex_pieces(mesh), surface_points([mesh], 2000, np.random.default_rng(0))).all()


def test_a_single_triangle_gets_a_volume():
    flat = Mesh(np.eye(3), np.array([[0, 1, 2]]))
    assert holds(convex_pieces(flat), surface_points([flat], 50, np.random.default_rng(0))).all()


@pytest.mark.parametrize("shape", [Box((0.1, 0.2, 0.3)), Cylinder(0.1, 0.2), Sphere(0.1), channel()])
def test_a_grown_shape_holds_every_point_within_the_padding(shape):
    rng = np.random.default_rng(0)
    points = surface_points([shape], 1000, rng)
    directions = rng.normal(size=points.shape)
    wider = grown([shape], 0.01)
    assert holds(wider, points + 0.01 * directions / np.linalg.norm(directions, axis=1, keepdims=True)).all()
    assert not holds(wider, np.array([[0, 0, shape.outline[:, 2].min() - 0.0101]]))[0]


def test_a_simplified_hull_is_around_the_original():
    directions = np.random.default_rng(0).normal(size=(3000, 3))
    points = directions / np.linalg.norm(directions, axis=1, keepdims=True) * (1, 0.3, 0.1)
    simple = Hull.of(points).simplified()
    assert len(simple.vertices) < 500
    assert holds([simple.as_shape()], points).all()


def test_one_mesh_joins_shapes_in_the_bodys_frame():
    mesh = one_mesh([Box((0.1, 0.1, 0.1), body_from_shape=at((1, 0, 0))), Sphere(0.1)])
    assert holds([mesh], np.array([[1, 0, 0], [0.0999, 0, 0], [0.5, 0, 0]])).tolist() == [True, True, False]


def carved(rng):
    """A tilted block or ball, less some holes and pockets. Half of them are fine enough to be searched by samples."""
    solid = Manifold.sphere(0.03, 48) if rng.random() < 0.3 else cube(tuple(rng.uniform(0.02, 0.06, 3)))
    for _ in range(rng.integers(1, 3)):
        tool = drill(rng.uniform(0.002, 0.008)) if rng.random() < 0.5 else cube(tuple(rng.uniform(0.005, 0.03, 3)))
        solid -= tool.rotate(tuple(rng.choice([0, 90, 25], 3))).translate(tuple(rng.uniform(-0.02, 0.02, 3)))
    fine = solid.refine_to_length(0.003) if rng.random() < 0.5 else solid
    return fine.rotate(tuple(rng.uniform(0, 90, 3))).translate(tuple(rng.uniform(-3, 3, 3)))


def widest_gap_m(solid, pieces, rng):
    points = rng.permutation(surface_points(pieces, 20, rng))
    outside = points[np.equal(solid.winding_number(points), 0)][:100]
    return max(solid.min_gap(cube((1e-7,) * 3, tuple(point)), 0.002) for point in outside) if len(outside) else 0


@pytest.mark.parametrize("seed", range(12))
def test_pieces_of_a_random_solid_contain_it_and_lie_near_it(seed):
    rng = np.random.default_rng(seed)
    mesh = mesh_of(solid := carved(rng))
    pieces = convex_pieces(mesh)
    around = rng.uniform(mesh.outline.min(axis=0), mesh.outline.max(axis=0), (2000, 3))
    inside = around[np.not_equal(solid.winding_number(around), 0)]
    assert holds(pieces, np.concatenate([surface_points([mesh], 2000, rng), inside])).all()
    assert widest_gap_m(solid, pieces, rng) < 5e-4


@pytest.mark.slow
def test_a_fine_ring_is_tight_before_the_cuts_run_out():
    mesh = mesh_of(solid := CrossSection.circle(0.02, 70).translate((0.1, 0)).revolve(70))
    pieces, rng = convex_pieces(mesh), np.random.default_rng(0)
    assert holds(pieces, surface_points([mesh], 2000, rng)).all()
    assert widest_gap_m(solid, pieces, rng) < 5e-4
    assert len(pieces) < 300
