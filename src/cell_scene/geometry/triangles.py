"""Sums and searches over many triangles at once. Triangles are (N, 3, 3) corners; faces are (N, 3) vertex indices."""

import numpy as np
from numpy.typing import NDArray

from cell_scene.geometry.poses import Floats, Indices

type Faces = NDArray[np.int64]

_MIXER = np.uint64(0x9E3779B97F4A7C15)


def area_vectors(triangles: Floats) -> Floats:
    """Normals (N, 3), each as long as twice the area."""
    a, b, c = triangles.swapaxes(0, 1)
    (x, y, z) = (b - a).T
    (u, v, w) = (c - a).T  # np.cross takes several times as long on a few faces.
    return np.array([y * w - z * v, z * u - x * w, x * v - y * u]).T


def offsets_from(triangles: Floats, points: Floats) -> Floats:
    """Vectors (..., 3) to points (..., 3) from the nearest point of triangles (..., 3, 3). The two broadcast."""
    edges = triangles[..., (1, 2, 0), :] - triangles
    normals = np.cross(edges[..., 0, :], edges[..., 1, :])
    from_corners = points[..., None, :] - triangles
    along = np.clip(_dot(from_corners, edges) / np.maximum(_dot(edges, edges), 1e-30), 0.0, 1.0)
    from_edges = from_corners - along[..., None] * edges
    nearest_edge = _dot(from_edges, from_edges).argmin(axis=-1)
    from_edge = np.take_along_axis(from_edges, nearest_edge[..., None, None], axis=-2)[..., 0, :]
    heights = _dot(from_corners[..., 0, :], normals) / np.maximum(_dot(normals, normals), 1e-60)
    is_above = (_dot(from_corners, np.cross(normals[..., None, :], edges)) > 0).all(axis=-1)
    return np.where(is_above[..., None], heights[..., None] * normals, from_edge)


def part_below(triangles: Floats, heights: Floats) -> Floats:
    """Triangles for what lies below a plane, from the corners' heights (N, 3) above it. What is in it is left out."""
    is_below = heights < 0
    is_above = heights > 0
    is_cut = is_below.any(axis=1) & is_above.any(axis=1)
    # Each cut triangle is turned so that its first corner is alone on its side.
    keeps_tip = is_below[is_cut].sum(axis=1) == 1
    lone = np.where(keeps_tip, is_below[is_cut].argmax(axis=1), is_above[is_cut].argmax(axis=1))
    rows = np.flatnonzero(is_cut)[:, None]
    turned = (lone[:, None] + np.arange(3)) % 3
    tip, b, c = triangles[rows, turned].swapaxes(0, 1)
    tip_height, b_height, c_height = heights[rows, turned].T[..., None]
    towards_b = tip + (b - tip) * tip_height / (tip_height - b_height)
    towards_c = tip + (c - tip) * tip_height / (tip_height - c_height)
    return np.concatenate(
        [
            triangles[is_below.any(axis=1) & ~is_cut],
            np.stack([tip, towards_b, towards_c], axis=1)[keeps_tip],
            np.stack([towards_b, b, c], axis=1)[~keeps_tip],
            np.stack([towards_b, c, towards_c], axis=1)[~keeps_tip],
        ]
    )


def is_closed(faces: Faces) -> bool:
    """Whether every edge has its reverse."""
    return not edge_sums(faces).sum()


def edge_sums(faces: Faces) -> NDArray[np.uint64]:
    """A number for each face such that a set of faces sums to zero when every edge has its reverse."""
    start = faces.astype(np.uint64)
    end = start[:, (1, 2, 0)]
    sums: NDArray[np.uint64] = (_edge_hashes(start, end) - _edge_hashes(end, start)).sum(axis=1)
    return sums


def undirected_edges(faces: Faces) -> NDArray[np.int64]:
    """(3 N,): the edge that leaves each corner, as its lower vertex times 2**32 plus its higher one."""
    start = faces.ravel()
    end = faces[:, (1, 2, 0)].ravel()
    edges: NDArray[np.int64] = np.minimum(start, end) << 32 | np.maximum(start, end)
    return edges


def connected_labels(links: Indices, count: int) -> Indices:
    """For each of ``count`` items, the lowest one that it is connected with. Each row of ``links`` joins its items."""
    labels = np.arange(count)
    columns = links.T.copy()
    while ((linked := labels[columns]) != linked[0]).any():
        lowest = linked.min(axis=0)
        for column in linked:
            np.minimum.at(labels, column, lowest)
        while ((further := labels[labels]) != labels).any():
            labels = further
    return labels


def _edge_hashes(start: NDArray[np.uint64], end: NDArray[np.uint64]) -> NDArray[np.uint64]:
    half = np.uint64(32)
    hashes = start << half | end
    for _ in range(3):
        hashes *= _MIXER
        hashes ^= hashes >> half
    return hashes


def _dot(a: Floats, b: Floats) -> Floats:
    products: Floats = np.einsum("...x,...x->...", a, b)
    return products
