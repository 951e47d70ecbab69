"""Which points lie in which shapes, worked out without the code under test."""

import numpy as np
from scipy.spatial import KDTree

from cell_scene.geometry.poses import invert, transform_points
from cell_scene.geometry.shapes import Box, Cylinder, Mesh, Sphere
from cell_scene.planners.conformance.occupancy import holds


def surface_points(shapes, count, rng):
    """Points on the shapes' surfaces in the body's frame: every vertex, and about ``count`` more for each shape."""
    return np.concatenate([transform_points(s.body_from_shape, _surface_points(s, count, rng)) for s in shapes])


def _surface_points(shape, count, rng):
    directions = rng.normal(size=(count, 3))
    match shape:
        case Box():
            signs = np.concatenate([directions / np.abs(directions).max(axis=1, keepdims=True), np.sign(directions)])
            return signs * shape.size_m / 2
        case Cylinder():
            around = directions[:, :2] / np.linalg.norm(directions[:, :2], axis=1, keepdims=True)
            return np.column_stack([around * shape.radius_m, np.clip(directions[:, 2], -1, 1) * shape.length_m / 2])
        case Sphere():
            return directions / np.linalg.norm(directions, axis=1, keepdims=True) * shape.radius_m
    triangles = shape.vertices_m[shape.faces]
    areas = np.linalg.norm(np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]), axis=1)
    chosen = triangles[rng.choice(len(areas), count, p=areas / areas.sum())]
    return np.concatenate([shape.vertices_m, (rng.dirichlet(np.ones(3), count)[..., None] * chosen).sum(axis=1)])


def channel():
    """A U of 0.2 x 0.2 x 0.1 m standing on the origin. Its walls and floor are 50 mm thick, and it is open along Y."""
    from manifold3d import Manifold

    solid = Manifold.cube((0.2, 0.2, 0.1)) - Manifold.cube((0.1, 0.4, 0.1)).translate((0.05, -0.1, 0.05))
    mesh = solid.translate((-0.1, -0.1, 0)).to_mesh64()
    return Mesh(np.array(mesh.vert_properties), np.array(mesh.tri_verts))


class Distances:
    """Upper bounds on how far points are from a body. For a mesh, they are to points scattered on its surface."""

    def __init__(self, shapes, rng):
        self._shapes = shapes
        meshes = [shape for shape in shapes if isinstance(shape, Mesh)]
        self._tree = KDTree(surface_points(meshes, 300_000, rng)) if meshes else None

    def near(self, paths, limit_m):
        """For each path (N, T, 3) in the body's frame, whether it comes within ``limit_m`` of the body."""
        points = paths.reshape(-1, 3)
        nearest = np.full(len(points), np.inf)
        if self._tree is not None:
            nearest = self._tree.query(points, distance_upper_bound=1.01 * limit_m)[0]
        for shape in (shape for shape in self._shapes if not isinstance(shape, Mesh)):
            nearest = np.minimum(nearest, _distance(shape, transform_points(invert(shape.body_from_shape), points)))
        near = (nearest.reshape(len(paths), -1) <= limit_m).any(axis=1)
        near[~near] = holds(self._shapes, paths[~near, 0])  # Never near the surface: always inside, or never.
        return near


def _distance(shape, points):
    if isinstance(shape, Sphere):
        return np.linalg.norm(points, axis=1) - shape.radius_m
    if isinstance(shape, Box):
        beyond = np.abs(points) - np.array(shape.size_m) / 2
    else:
        across = np.linalg.norm(points[:, :2], axis=1)
        beyond = np.column_stack([across - shape.radius_m, np.abs(points[:, 2]) - shape.length_m / 2])
    return np.linalg.norm(np.maximum(beyond, 0), axis=1)
