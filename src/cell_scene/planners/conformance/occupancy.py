"""Which points lie in which shapes. It shares no code with the back ends that it judges."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import ConvexHull

from cell_scene.geometry.convex.hulls import Convex
from cell_scene.geometry.poses import Floats, Mask, invert, transform_points
from cell_scene.geometry.shapes import Box, Cylinder, Mesh, Shape, Sphere
from cell_scene.planners.backend import Backend

_SLACK_M = 1e-9


def occupied(backend: Backend, point_m: ArrayLike) -> set[str]:
    """The obstacles that the planner says are at a point of the world."""
    points = np.array([point_m], dtype=float)
    obstacles = {name: body for name, body in backend.read_back().bodies.items() if body.carrier is None}
    return {
        name for name, body in obstacles.items() if holds(body.shapes, transform_points(invert(body.pose), points))[0]
    }


def holds(shapes: Iterable[Shape], points: Floats) -> Mask:
    """For each point (N, 3) in the body's frame, whether a shape contains it."""
    inside = np.zeros(len(points), dtype=bool)
    for shape in shapes:
        low = shape.outline.min(axis=0) - _SLACK_M
        high = shape.outline.max(axis=0) + _SLACK_M
        near = np.flatnonzero(~inside & (points >= low).all(axis=1) & (points <= high).all(axis=1))
        if near.size:
            inside[near] = _holds(shape, transform_points(invert(shape.body_from_shape), points[near]))
    return inside


def _holds(shape: Shape, points: Floats) -> Mask:
    match shape:
        case Box():
            return np.asarray((np.abs(points) <= np.array(shape.size_m) / 2 + _SLACK_M).all(axis=1))
        case Cylinder():
            along = np.abs(points[:, 2]) <= shape.length_m / 2 + _SLACK_M
            return np.asarray(along & (np.linalg.norm(points[:, :2], axis=1) <= shape.radius_m + _SLACK_M))
        case Sphere():
            return np.asarray(np.linalg.norm(points, axis=1) <= shape.radius_m + _SLACK_M)
        case Convex():
            planes = ConvexHull(shape.vertices_m).equations
            return np.asarray((points @ planes[:, :3].T + planes[:, 3] <= _SLACK_M).all(axis=1))
    assert isinstance(shape, Mesh)
    return np.array([abs(_winding(shape.vertices_m[shape.faces] - point)) > 0.5 for point in points])


def _winding(triangles: Floats) -> float:
    """How often the triangles wrap around the origin."""
    a, b, c = triangles.swapaxes(0, 1)
    la, lb, lc = np.linalg.norm(triangles, axis=2).T
    below = la * lb * lc + (a * b).sum(axis=1) * lc + (b * c).sum(axis=1) * la + (c * a).sum(axis=1) * lb
    return float(np.arctan2(np.linalg.det(triangles), below).sum() / (2 * np.pi))
