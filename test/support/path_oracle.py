"""A concave mesh for tests."""

from manifold3d import Manifold

from cell_scene.geometry.solids import mesh_of

CHANNEL = mesh_of(Manifold.cube((0.3, 0.2, 0.2), True) - Manifold.cube((0.24, 0.3, 0.2), True).translate((0, 0, 0.03)))
