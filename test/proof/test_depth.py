"""A negative gap lets two bodies overlap that deep and no deeper, however finely a mesh is cut."""

from itertools import product

import pytest
from manifold3d import Manifold

from cell_scene.geometry.poses import pose_from_xyz_rpy as at
from cell_scene.geometry.shapes import Box, Cylinder
from cell_scene.geometry.solids import mesh_of
from cell_scene.proof.library import Library
from cell_scene.proof.prover import keep_gap


def cube(*size_m):
    return Manifold.cube(size_m, True)


TRAY = cube(0.1, 0.1, 0.04) - cube(0.08, 0.08, 0.04).translate((0, 0, 0.02))
GROUNDS = {"coarse": mesh_of(TRAY), "fine": mesh_of(TRAY.refine_to_length(0.002))}
"""The floor of the pocket is at 0."""
ARCH = cube(0.04, 0.04, 0.04) - cube(0.02, 0.05, 0.02).translate((0, 0, -0.02))
PARTS = {
    "box": Box((0.04, 0.04, 0.04)),
    "blade": Box((0.04, 0.0005, 0.04)),
    "needle": Cylinder(0.0002, 0.04),
    "arch": mesh_of(ARCH),
    "fine arch": mesh_of(ARCH.refine_to_length(0.002)),
}


@pytest.mark.parametrize(("ground", "part", "depth_m"), list(product(GROUNDS, PARTS, [0.0002, 0.003])))
def test_a_part_in_a_pocket(ground, part, depth_m):
    library = Library()
    volumes = library.volume("part", [PARTS[part]]), library.volume("ground", [GROUNDS[ground]])
    for sunk_m, is_kept in ((0, True), (depth_m - 1e-4, True), (depth_m + 1e-4, False), (0.015, False)):
        pose = at((0.003, 0.001, 0.02 - sunk_m), (0, 0, 0.3))
        assert keep_gap(library, *volumes, pose, -depth_m) is is_kept, sunk_m


def test_a_pin_sits_in_a_faceted_bore_of_its_own_size():
    library = Library()
    bush = library.volume("bush", [mesh_of(cube(0.06, 0.06, 0.02) - Manifold.cylinder(0.04, 0.01, 0.01, 48, True))])
    assert keep_gap(library, library.volume("pin", [Cylinder(0.01, 0.05)]), bush, at(), -1.5e-4)
    assert not keep_gap(library, library.volume("thick pin", [Cylinder(0.0103, 0.05)]), bush, at(), -1.5e-4)
