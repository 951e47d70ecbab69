import numpy as np
import pytest
from support.meshes import block, mesh_from

from cell_scene.geometry.convex.pieces import closed_mesh
from cell_scene.geometry.overlap import reaches_into
from cell_scene.geometry.poses import pose_from_xyz_rpy, transform_points
from cell_scene.geometry.shapes import Box, Cylinder, Sphere
from cell_scene.geometry.solids import NotASolid, mesh_of, solid_of

UNIT = block((0, 0, 0), (1, 1, 1))


def inverted(triangles):
    return triangles[:, ::-1]


@pytest.mark.parametrize(
    ("bodies", "volume"),
    [
        pytest.param([UNIT, block((2, 0, 0), (3, 1, 1))], 2, id="apart"),
        pytest.param([UNIT, block((0.5, 0.5, 0.5), (1.5, 1.5, 1.5))], 1.875, id="overlapping"),
        pytest.param([UNIT, block((1, 0, 0), (2, 1, 1))], 2, id="sharing a face"),
        pytest.param([UNIT, block((1, 1, 0), (2, 2, 1))], 2, id="sharing an edge"),
        pytest.param([UNIT, block((0, 0, 0), (2, 1, 0.5))], 1.5, id="overlapping and sharing an edge"),
        pytest.param([UNIT, UNIT], 1, id="exported twice"),
        pytest.param([UNIT, block((0.25,) * 3, (0.75,) * 3)], 1, id="one inside the other"),
        pytest.param([inverted(block((0.25,) * 3, (0.75,) * 3)), UNIT], 0.875, id="cavity"),
        pytest.param(
            [UNIT, inverted(block((0.25,) * 3, (0.75,) * 3)), block((0.4,) * 3, (0.6,) * 3)], 0.883, id="in a cavity"
        ),
    ],
)
def test_shells_are_united(bodies, volume):
    assert solid_of(mesh_from(*bodies)).volume() == pytest.approx(volume)


def test_the_order_of_faces_does_not_matter():
    bodies = [UNIT, block((0.9, 0.1, 0.1), (1.9, 0.6, 0.6)), inverted(block((0.25,) * 3, (0.75,) * 3))]
    shuffled = np.random.default_rng(0).permutation(np.concatenate(bodies))
    assert solid_of(mesh_from(shuffled)).volume() == pytest.approx(1 + 0.9 * 0.25 - 0.125)


FAULTY = {
    "hole": ([UNIT[1:]], "is open: 3 edges"),
    "flipped triangle": ([UNIT[1:], inverted(UNIT[:1])], "is open"),
    "inverted": ([inverted(UNIT)], "inside out"),
    "small inverted body beside a sound one": ([UNIT, inverted(block((2, 0, 0), (2.5, 1, 1)))], "inside out"),
    "two-sided sheet": ([UNIT[:2], inverted(UNIT[:2])], "flat"),
    "sheet": ([UNIT[:2]], "is open"),
}


@pytest.mark.parametrize(("bodies", "cause"), FAULTY.values(), ids=FAULTY)
def test_a_faulty_mesh_is_no_solid_but_has_a_cover(bodies, cause):
    mesh = mesh_from(*bodies)
    with pytest.raises(NotASolid, match=cause):
        solid_of(mesh)
    cover = solid_of(closed_mesh([mesh]))
    assert cover.volume() > 0
    low, high = np.reshape(cover.bounding_box(), (2, 3))
    assert (low <= mesh.vertices_m.min(axis=0)).all()
    assert (high >= mesh.vertices_m.max(axis=0)).all()


def test_a_cover_leaves_the_gap_between_an_open_body_and_a_closed_one_free():
    assert solid_of(closed_mesh([mesh_from(UNIT[1:], block((2, 0, 0), (3, 1, 1)))])).volume() == pytest.approx(2)


def test_a_closed_mesh_of_a_cabinet_has_thin_walls():
    assert 0 < solid_of(closed_mesh([mesh_from(UNIT[2:])])).volume() < 5 * 1e-4


@pytest.mark.parametrize(
    ("triangles", "x_m", "expected"),
    [(UNIT, 0.5, True), (UNIT[2:], 0.5, False), (UNIT[2:], 0.95, True), (UNIT, 2, False)],
)
def test_a_box_meets_the_solids_and_the_sheets_of_a_mesh(triangles, x_m, expected):
    box = Box((0.2, 0.2, 0.2), body_from_shape=pose_from_xyz_rpy((x_m, 0.5, 0.5), (0.1, 0.2, 0.3)))
    assert reaches_into(box, mesh_from(triangles)) is expected


@pytest.mark.parametrize("radius_m", [0.002, 0.05, 0.8])
def test_facets_lie_on_the_asked_side_of_round_shapes(radius_m):
    pose = pose_from_xyz_rpy((1, 2, 3), (0.3, 0.2, 0.1))
    directions = np.random.default_rng(0).normal(size=(500, 3))
    on_sphere = directions / np.linalg.norm(directions, axis=1, keepdims=True) * radius_m
    on_cylinder = directions * [1, 1, 0] / np.linalg.norm(directions[:, :2], axis=1, keepdims=True) * radius_m
    cases = (
        (Sphere(radius_m, body_from_shape=pose), on_sphere),
        (Cylinder(radius_m, 1, body_from_shape=pose), on_cylinder),
    )
    for shape, surface in cases:
        assert all(solid_of(shape).winding_number(transform_points(pose, surface * (1 - 1e-9))))
        assert not any(solid_of(shape).winding_number(transform_points(pose, surface * (1.0003 + 3e-5 / radius_m))))
        assert not any(
            solid_of(shape, inscribed=True).winding_number(transform_points(pose, surface * (1 + 1e-6 / radius_m)))
        )


def test_a_solid_survives_becoming_a_mesh():
    box = Box((1.0, 2.0, 3.0), body_from_shape=pose_from_xyz_rpy((1, 0, 0), (0.5, 0, 0)))
    assert solid_of(mesh_of(solid_of(box))).volume() == pytest.approx(6)
