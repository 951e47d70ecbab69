"""Spheres that together contain a body, for planners that know no other shape."""

from collections.abc import Sequence

import numpy as np

from cell_scene.geometry.convex.hulls import Hull
from cell_scene.geometry.convex.pieces import convex_pieces, corners_of
from cell_scene.geometry.poses import Floats, pose_from_xyz_rpy
from cell_scene.geometry.shapes import Shape, Sphere

_FINER = 0.8
_MAX_CELLS = 100_000


def sphere_cover(shapes: Sequence[Shape], most: int) -> tuple[Sphere, ...]:
    """One sphere around each cell that the body reaches into, on the finest grid that needs at most ``most``."""
    spheres = tuple(shape for shape in shapes if isinstance(shape, Sphere))
    if len(spheres) == len(shapes) <= most:
        return spheres
    hulls = [Hull.of(corners_of(piece)) for shape in shapes for piece in convex_pieces(shape)]
    corners = np.concatenate([hull.vertices for hull in hulls])
    low = corners.min(axis=0)
    extent = np.ptp(corners, axis=0)
    centres = (low + extent / 2)[None]
    cell = extent
    edge_m = extent.max() * _FINER
    while (counts := np.ceil(extent / edge_m)).prod() <= _MAX_CELLS:
        finer = _occupied(hulls, low, extent / counts, counts.astype(int).tolist())
        if len(finer) > most:
            break
        centres = finer
        cell = extent / counts
        edge_m = edge_m * _FINER
    radius_m = float(np.linalg.norm(cell)) / 2
    return tuple(Sphere(radius_m, body_from_shape=pose_from_xyz_rpy(centre)) for centre in centres)


def _occupied(hulls: list[Hull], low: Floats, cell: Floats, counts: list[int]) -> Floats:
    """The centres of the cells that neither a face nor the bounds of some hull keep apart from it."""
    centres = low + (np.indices(counts).reshape(3, -1).T + 0.5) * cell
    reach = cell / 2 + 1e-12
    taken = np.zeros(len(centres), dtype=bool)
    for hull in hulls:
        near = (centres >= hull.vertices.min(axis=0) - reach) & (centres <= hull.vertices.max(axis=0) + reach)
        rows = np.flatnonzero(near.all(axis=1) & ~taken)
        taken[rows] = (centres[rows] @ hull.normals.T <= hull.offsets + np.abs(hull.normals) @ reach).all(axis=1)
    occupied: Floats = centres[taken]
    return occupied
