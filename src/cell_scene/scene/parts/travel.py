"""How far a part can travel in a straight line before it meets a body: down onto a support, or across between jaws."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cell_scene.geometry.poses import Floats, Mask, frozen, transform_points
from cell_scene.geometry.shapes import Box, Cylinder, Mesh, Shape, Sphere
from cell_scene.geometry.triangles import area_vectors

_SIDES = 32
_MOST_NORMALS = 48
_DIRECTIONS = frozen(np.random.default_rng(0).normal(size=(256, 3)))
_PARALLEL = 1e-9


class Outline(NamedTuple):
    """A convex body, as its corners (V, 3), the unit normals (F, 3) of its largest faces, and its main edges (N, 3)."""

    points: Floats
    normals: Floats
    edges: Floats

    def placed(self, pose: Floats) -> "Outline":
        turn = pose[:3, :3].T
        return Outline(transform_points(pose, self.points), self.normals @ turn, self.edges @ turn)


class Hits(NamedTuple):
    """The triangles in a body's way, one row for each.

    entry_m, exit_m: The body overlaps it between these distances. Both are negative for one that lies behind.
    normals: Of the plane in which the two first meet, pointing the way that the body goes.
    faces: The triangle's own unit normal.
    """

    entry_m: Floats
    exit_m: Floats
    normals: Floats
    faces: Floats


_NO_HITS = Hits(np.empty(0), np.empty(0), np.empty((0, 3)), np.empty((0, 3)))


@lru_cache(maxsize=4096)
def triangles_of(shapes: tuple[Shape, ...]) -> Floats:
    """(T, 3, 3) in the body's frame."""
    return np.concatenate([transform_points(shape.body_from_shape, _own_triangles(shape)) for shape in shapes])


@lru_cache(maxsize=4096)
def outline_of_shape(shape: Shape) -> Outline:
    """Around the shape's convex hull, in the body's frame. Of a fine mesh it keeps the outermost corners."""
    triangles = triangles_of((shape,))
    areas = area_vectors(triangles)
    sizes = np.linalg.norm(areas, axis=1)
    largest = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    normals = areas[largest] / sizes[largest, None]
    _, firsts = np.unique(normals.round(3) + 0.0, axis=0, return_index=True)
    normals = normals[np.sort(firsts)[:_MOST_NORMALS]]
    points = np.unique(triangles.reshape(-1, 3), axis=0)
    outermost = [int(np.argmax(points @ direction)) for direction in (*normals, *_DIRECTIONS)]
    edges = _main_edges(triangles) if isinstance(shape, Mesh) else shape.body_from_shape[:3, :3].T
    return Outline(points[np.unique(outermost)], normals, edges)


def hits_along(body: Outline, direction: Floats, triangles: Floats, reach_m: float) -> Hits:
    """The triangles that a convex body overlaps within ``reach_m`` of its place, along a unit vector.

    A convex body and a triangle overlap only while their shadows overlap on every axis.
    """
    triangles = triangles[_near_the_way(body.points, direction, triangles, reach_m)]
    if not len(triangles):
        return _NO_HITS
    faces = _unit(area_vectors(triangles))
    edges = triangles - np.roll(triangles, 1, axis=1)
    others = np.vstack([direction, body.edges])
    sides = _unit(np.cross(edges[:, :, None], others)).reshape(len(triangles), 3 * len(others), 3)
    across = _unit(body.normals - np.outer(body.normals @ direction, direction))
    shared = np.concatenate([body.normals, across])
    axes = np.concatenate([np.broadcast_to(shared, (len(triangles), *shared.shape)), faces[:, None], sides], axis=1)
    rates = axes @ direction
    axes = np.where(rates[..., None] < 0, -axes, axes)
    rates = np.maximum(np.abs(rates), _PARALLEL)

    ours = axes @ body.points.T
    theirs = axes @ triangles.swapaxes(1, 2)
    is_axis = axes.any(axis=2)
    entries_m = np.where(is_axis, (theirs.min(axis=2) - ours.max(axis=2)) / rates, -np.inf)
    exits_m = np.where(is_axis, (theirs.max(axis=2) - ours.min(axis=2)) / rates, np.inf)
    rows = np.arange(len(triangles))
    last = entries_m[:, : len(shared) + 1].argmax(axis=1)  # Where two edges meet, it is the nearest face that pushes.
    entry_m = entries_m.max(axis=1)
    exit_m = exits_m.min(axis=1)
    met = (entry_m <= exit_m + _PARALLEL) & (entry_m <= reach_m) & (exit_m >= 0)
    return Hits(entry_m[met], exit_m[met], axes[rows, last][met], faces[met])


def joined(hits: Sequence[Hits]) -> Hits:
    return Hits(*(np.concatenate(column) for column in zip(*hits, strict=True)))


def _main_edges(triangles: Floats) -> Floats:
    """The three directions in which a mesh's edges are longest in sum."""
    edges = (triangles - np.roll(triangles, 1, axis=1)).reshape(-1, 3)
    units = _unit(edges * np.sign(edges @ _DIRECTIONS[0])[:, None])
    _, firsts, kinds = np.unique(units.round(2) + 0.0, axis=0, return_index=True, return_inverse=True)
    lengths = np.bincount(kinds.ravel(), np.linalg.norm(edges, axis=1))
    main: Floats = units[firsts[np.argsort(-lengths, kind="stable")[:3]]]
    return main


def _near_the_way(points: Floats, direction: Floats, triangles: Floats, reach_m: float) -> Mask:
    way = np.concatenate([points, points + direction * min(reach_m, 1e6)])
    near: Mask = ((triangles.max(axis=1) >= way.min(axis=0)) & (triangles.min(axis=1) <= way.max(axis=0))).all(axis=1)
    return near


def _unit(vectors: Floats) -> Floats:
    """Zero where there is no direction."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.divide(vectors, lengths, out=np.zeros_like(vectors), where=lengths > 1e-12)


def _own_triangles(shape: Shape) -> Floats:
    match shape:
        case Box(size_m=size_m):
            return _turned([(0.0, -1.0), (2**0.5, -1.0), (2**0.5, 1.0), (0.0, 1.0)], 4) * size_m / 2
        case Cylinder(radius_m=radius_m, length_m=length_m):
            half_m = length_m / 2
            return _turned([(0.0, -half_m), (radius_m, -half_m), (radius_m, half_m), (0.0, half_m)], _SIDES)
        case Sphere(radius_m=radius_m):
            angles = np.linspace(0, np.pi, _SIDES // 2 + 1)
            return _turned(list(zip(np.sin(angles), -np.cos(angles), strict=True)), _SIDES) * radius_m
    assert isinstance(shape, Mesh)
    triangles: Floats = shape.vertices_m[shape.faces]
    return triangles


def _turned(profile: Sequence[tuple[float, float]], sides: int) -> Floats:
    """The surface of a profile of (radius, height), turned about Z in so many steps."""
    radii, heights = np.transpose(profile)[:, :, None]
    angles = (np.arange(sides + 1) + 0.5) * 2 * np.pi / sides
    grid = np.stack(np.broadcast_arrays(radii * np.cos(angles), radii * np.sin(angles), heights), axis=-1).round(12)
    a = grid[:-1, :-1]
    b = grid[:-1, 1:]
    c = grid[1:, 1:]
    d = grid[1:, :-1]
    triangles = np.concatenate([np.stack([a, b, c], axis=2), np.stack([a, c, d], axis=2)]).reshape(-1, 3, 3)
    solid: Floats = triangles[np.abs(area_vectors(triangles)).sum(axis=1) > 1e-18]
    return solid
