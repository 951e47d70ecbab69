import numpy as np
import pytest
from manifold3d import Manifold
from support.meshes import block, mesh_from
from support.volumes import holds, surface_points

from cell_scene.geometry.convex.pieces import convex_pieces
from cell_scene.geometry.shapes import Mesh
from cell_scene.geometry.solids import mesh_of
from cell_scene.geometry.surfaces import surface_of
from cell_scene.geometry.triangles import is_closed

UNIT = block((0, 0, 0), (1, 1, 1))
CABINET = UNIT[2:]  # Open towards -X.


def inverted(triangles):
    return triangles[:, ::-1]


def triangles_of(solid):
    mesh = mesh_of(solid)
    return mesh.vertices_m[mesh.faces]


def with_t_junctions(triangles, rng):
    """Some triangles are cut in three along one edge, and their neighbours are not."""
    is_cut = rng.random(len(triangles)) < 0.4
    a, b, c = triangles[is_cut].swapaxes(0, 1)
    stops = [a, a + 0.3 * (b - a), a + 0.8 * (b - a), b]
    return np.concatenate([triangles[~is_cut], *(np.stack([stops[i], stops[i + 1], c], axis=1) for i in range(3))])


def with_hole(width_m):
    """The unit block, with a square hole in the middle of its face at X = 0."""
    pocket = Manifold.cube((0.2, width_m, width_m), True).translate((0, 0.5, 0.5))
    triangles = triangles_of(Manifold.cube((1, 1, 1)) - pocket)
    return triangles[~np.isclose(triangles[..., 0], 0.1).any(axis=1)]


def solid_volume(mesh):
    faces = surface_of(mesh).solid_faces
    assert is_closed(faces)
    return np.linalg.det(mesh.vertices_m[faces]).sum() / 6


FIN = np.array([[(0, 0, 0), (0, 0, 1), (-1, -1, 0)], [(0, 0, 1), (-1, -1, 1), (-1, -1, 0)]], dtype=float)
CORE = block((0.25,) * 3, (0.75,) * 3)
ENCLOSED = {
    "closed": ([UNIT], 1),
    "inside out": ([inverted(UNIT)], 1),
    "a cavity": ([UNIT, inverted(CORE)], 0.875),
    "a cavity in a cracked body": ([UNIT[1:], inverted(CORE)], 0.875),
    "an inverted body across a sound one": ([UNIT, inverted(block((0.5,) * 3, (1.5,) * 3))], 2),
    "a missing triangle": ([UNIT[1:]], 1),
    "flipped triangles": ([UNIT[5:], inverted(UNIT[:5])], 1),
    "a triangle given twice": ([UNIT, UNIT[:1]], 1),
    "two-sided": ([UNIT, inverted(UNIT)], 1),
    "a fin": ([UNIT, FIN], 1),
    "an inner wall": ([UNIT, block((1, 0, 0), (2, 1, 1))[2:]], 2),
    "a small hole": ([with_hole(0.02)], 1),
    "a hatch": ([with_hole(0.1)], 0),
    "a cabinet": ([CABINET], 0),
    "a two-sided cabinet": ([CABINET, inverted(CABINET)], 0),
    "a small cup": ([CABINET * 0.01], 0),
    "a long narrow channel": ([block((0, 0, 0), (0.02, 0.02, 2))[2:]], 0),
    "a block in a cabinet": ([CABINET, CORE], 0.125),
    "one triangle": ([UNIT[:1]], 0),
}


@pytest.mark.parametrize(("bodies", "volume"), ENCLOSED.values(), ids=ENCLOSED)
def test_a_mesh_is_solid_where_it_encloses(bodies, volume):
    mesh = mesh_from(*bodies)
    assert solid_volume(mesh) == pytest.approx(volume, abs=1e-12)
    assert (surface_of(mesh).faces[: len(mesh.faces)] == mesh.faces).all()


@pytest.mark.parametrize("bodies", [bodies for bodies, _ in ENCLOSED.values()], ids=ENCLOSED)
def test_convex_pieces_hold_the_surface_and_all_that_it_encloses(bodies):
    mesh = mesh_from(*bodies)
    surface = surface_of(mesh)
    rng = np.random.default_rng(0)
    points = rng.uniform(mesh.outline.min(axis=0), mesh.outline.max(axis=0), (300, 3))
    if len(surface.solid_faces):
        assert holds(convex_pieces(mesh), points[holds([Mesh(mesh.vertices_m, surface.solid_faces)], points)]).all()
    assert holds(convex_pieces(mesh), surface_points([Mesh(mesh.vertices_m, surface.faces)], 2000, rng)).all()


@pytest.mark.parametrize("seed", range(8))
def test_an_exporter_s_flaws_leave_a_solid_whole(seed):
    rng = np.random.default_rng(seed)
    solid = (Manifold.sphere(0.3, 24) - Manifold.cylinder(1, 0.1, 0.1, 12, True)).rotate(tuple(rng.uniform(0, 90, 3)))
    triangles = with_t_junctions(rng.permutation(triangles_of(solid))[1:], rng)
    is_flipped = rng.random(len(triangles)) < 0.3
    mesh = mesh_from(triangles[~is_flipped], inverted(triangles[is_flipped]))
    assert solid_volume(mesh) == pytest.approx(solid.volume(), rel=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_a_decimated_mesh_with_tangled_holes_is_solid(seed):
    rng = np.random.default_rng(seed)
    solid = Manifold.sphere(0.3, 200)
    sphere = mesh_of(solid)
    vertices = sphere.vertices_m + rng.normal(size=sphere.vertices_m.shape) * 0.002
    mesh = Mesh(vertices, sphere.faces[rng.random(len(sphere.faces)) > 0.15])
    assert solid_volume(mesh) == pytest.approx(solid.volume(), rel=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_the_pieces_of_a_flawed_solid_hold_its_inside_and_leave_its_pocket_free(seed):
    rng = np.random.default_rng(seed)
    turn = tuple(rng.uniform(0, 90, 3))
    pocket = Manifold.cube((0.02, 0.02, 0.2), True).translate((0, 0, 0.1))
    solid = (Manifold.cube((0.3, 0.3, 0.1), True) - pocket).rotate(turn)
    pieces = convex_pieces(mesh_from(with_t_junctions(rng.permutation(triangles_of(solid))[1:], rng)))
    points = rng.uniform(-0.2, 0.2, (5000, 3))
    assert holds(pieces, points[np.not_equal(solid.winding_number(points), 0)]).all()
    in_pocket = Manifold.cube((0.018, 0.018, 0.04), True).translate((0, 0, 0.022)).rotate(turn)
    assert not holds(pieces, surface_points([mesh_of(in_pocket)], 300, rng)).any()


def test_each_shell_has_an_anchor():
    mesh = mesh_from(CABINET, CORE, block((2, 0, 0), (3, 1, 1)))
    assert sorted(mesh.vertices_m[surface_of(mesh).anchors, 0] // 0.25 > 0) == [False, True, True]


def test_a_cabinet_is_five_pieces_and_its_mouth_is_open():
    pieces = convex_pieces(mesh_from(CABINET))
    assert len(pieces) == 5
    assert not holds(pieces, np.random.default_rng(0).uniform((-0.1, 0.0005, 0.0005), 0.9995, (2000, 3))).any()


@pytest.mark.parametrize("width_m", [0.06, 0.3])
def test_a_hatch_in_a_flat_wall_stays_open(width_m):
    pieces = convex_pieces(mesh_from(with_hole(width_m)))
    low_m = 0.5005 - width_m / 2
    high_m = 1 - low_m
    in_hatch = np.random.default_rng(0).uniform((0, low_m, low_m), (0, high_m, high_m), (500, 3))
    assert not holds(pieces, np.concatenate([in_hatch, np.add(in_hatch, (0.5, 0, 0))])).any()
    assert len(pieces) < 20


def test_the_pieces_of_a_curved_sheet_lie_near_it():
    tube = triangles_of(Manifold.cylinder(0.4, 0.1, 0.1, 96))
    mesh = mesh_from(tube[np.ptp(tube[..., 2], axis=1) > 0])
    pieces = convex_pieces(mesh)
    rng = np.random.default_rng(0)
    assert holds(pieces, surface_points([mesh], 3000, rng)).all()
    assert np.linalg.norm(surface_points(pieces, 50, rng)[:, :2], axis=1).min() > 0.1 - 5e-4
    assert len(pieces) < 100
