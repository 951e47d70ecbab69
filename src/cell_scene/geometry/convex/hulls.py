"""Convex hulls, and convex shapes that contain other shapes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cell_scene.geometry.poses import IDENTITY, Floats, Mask
from cell_scene.geometry.shapes import Box, Mesh
from cell_scene.geometry.triangles import area_vectors

_SKIN = Box((2e-6,) * 3).outline
_DIRECTION_CELLS = 3


@dataclass(frozen=True, eq=False)
class Convex(Mesh):
    """A mesh that is its own convex hull."""


@dataclass(frozen=True, eq=False)
class Hull:
    """A point ``x`` is inside where ``normals @ x <= offsets``. There is one plane for each face."""

    vertices: Floats
    faces: NDArray[np.int64]
    normals: Floats
    offsets: Floats

    @classmethod
    def of(cls, points: Floats) -> "Hull":
        from scipy.spatial import ConvexHull, QhullError

        try:
            found = ConvexHull(points)
        except QhullError:  # Flat, or too nearly so for exact facets: give it a skin, and joggle within that.
            points = widened(points, _SKIN)
            found = ConvexHull(points, qhull_options="QJ")
        used, faces = np.unique(found.simplices, return_inverse=True)
        vertices = points[used]
        faces = faces.reshape(-1, 3)
        normals = found.equations[:, :3]
        inward = (area_vectors(vertices[faces]) * normals).sum(axis=1) < 0
        faces[inward] = faces[inward, ::-1]
        return cls(vertices, faces, normals, -found.equations[:, 3])

    @cached_property
    def largest_first(self) -> NDArray[np.intp]:
        """The faces' indices, by area."""
        return np.argsort(-np.square(area_vectors(self.vertices[self.faces])).sum(axis=1), kind="stable")

    def holds(self, points: Floats, slack_m: float) -> Mask:
        inside: Mask = (points @ self.normals.T <= self.offsets + slack_m).all(axis=1)
        return inside

    def as_shape(self, body_from_shape: Floats = IDENTITY, label: str = "") -> Convex:
        return Convex(self.vertices, self.faces, body_from_shape=body_from_shape, label=label)

    def simplified(self) -> "Hull":
        """A hull around this one with a few hundred vertices at most: it keeps the largest face in each direction."""
        from scipy.spatial import HalfspaceIntersection

        normals = self.normals[self.largest_first]
        _, first = np.unique(np.round(normals * _DIRECTION_CELLS).astype(int), axis=0, return_index=True)
        normals = np.concatenate([normals[first], np.eye(3), -np.eye(3)])
        offsets = (self.vertices @ normals.T).max(axis=0) + _SKIN.max()
        corners = HalfspaceIntersection(np.column_stack([normals, -offsets]), self.vertices.mean(axis=0))
        return Hull.of(corners.intersections)


def widened(points: Floats, offsets: Floats) -> Floats:
    """Every point plus every offset: the hull of these is the Minkowski sum of the two hulls."""
    return (points[:, None] + offsets).reshape(-1, 3)
