"""Whether a shape reaches into a box."""

from itertools import product

import numpy as np

from cell_scene.geometry.convex.pieces import one_mesh
from cell_scene.geometry.poses import invert, transform_points
from cell_scene.geometry.shapes import Box, Shape
from cell_scene.geometry.surfaces import surface_of
from cell_scene.geometry.triangles import part_below
from cell_scene.geometry.winding import Winding


def reaches_into(box: Box, shape: Shape) -> bool:
    """Whether any of the shape's surface or solid lies within the box. They share a body's frame."""
    mesh = one_mesh([shape])
    surface = surface_of(mesh)
    vertices = transform_points(invert(box.body_from_shape), mesh.vertices_m)
    triangles = vertices[surface.faces]
    for axis, sign in product(range(3), (-1, 1)):
        triangles = part_below(triangles, sign * triangles[..., axis] - box.size_m[axis] / 2)
    if len(triangles) or not surface.sides.any():
        return len(triangles) > 0
    return bool(Winding(vertices[surface.solid_faces]).surrounds(np.zeros((1, 3)))[0])
