"""Finds where a part's hull lies too far from the solid, and the planes that may mend that."""

from itertools import product
from typing import NamedTuple

import numpy as np
from manifold3d import Manifold

from cell_scene.geometry.convex.hulls import Hull
from cell_scene.geometry.poses import Floats

TOLERANCE_M = 4e-4
ABOVE_FACE_M = 5e-6
"""A cut passes this far above a face, so that the rounding in a mesh file leaves no film of it on the other side."""

_PROBES = 16
_PROBE_POWERS = np.linspace(0.0, 1.0, _PROBES)
_DIRECTIONS = np.array([each for each in product((0, 1, -1), repeat=3) if each > (0, 0, 0)])
_RADII_M = TOLERANCE_M * _DIRECTIONS / np.linalg.norm(_DIRECTIONS, axis=1, keepdims=True)

type Plane = tuple[Floats, float]


class Facets(NamedTuple):
    """Some faces of a part, with unit normals."""

    centres: Floats
    normals: Floats
    areas: Floats


def cuts_worth_trying(facets: Facets, hull: Hull, whole: Manifold) -> list[Plane]:
    """None if the hull is near the whole solid. Else across the hollow's bend, along its faces, and through the gap."""
    depths = _depths(facets, hull)
    if not (hollow := np.flatnonzero(depths > TOLERANCE_M / 3)).size:
        return []
    hollow = hollow[np.argsort(-(depths * np.sqrt(facets.areas))[hollow], kind="stable")]
    centres, normals, areas = facets = Facets(*(each[hollow] for each in facets))
    if (gap := _first_far_from(whole, _probes(facets, depths[hollow], hull))) is None:
        return []
    distinct = [0, *np.flatnonzero(np.abs(normals - normals[0]).max(axis=1) > 0.01)[:1]]
    along_faces = [(normals[i], normals[i] @ centres[i] + ABOVE_FACE_M) for i in distinct]
    # The hollow's own axes, but for that of a hole: a cut at right angles to it leaves the hole in both parts.
    axes = np.linalg.eigh((areas[:, None] * normals).T @ normals)[1].T
    facing_axes = areas @ np.abs(normals @ axes.T)
    axes = axes[facing_axes > 0.2 * facing_axes.max()]
    inner = 0.99 * gap + 0.01 * hull.vertices.mean(axis=0)
    return [*_across_bend(facets), *along_faces, *((axis, float(axis @ inner)) for axis in axes)]


def _depths(facets: Facets, hull: Hull) -> Floats:
    """How far the hull lies above each face, along its normal. Single precision does, from a nearby origin."""
    origin = hull.vertices[0]
    planes = hull.normals.T.astype(np.float32)
    room = (origin - facets.centres).astype(np.float32) @ planes
    room += (hull.offsets - hull.normals @ origin).astype(np.float32)
    nearness = facets.normals.astype(np.float32) @ planes
    nearness /= np.maximum(room, 1e-6, out=room)
    depths: Floats = 1 / nearness.max(axis=1).astype(np.float64)
    return depths


def _probes(facets: Facets, depths: Floats, hull: Hull) -> Floats:
    """Points of the hull that may be far from the solid: above the hollow faces, and on the hull's largest faces."""
    spread = np.unique((len(depths) ** _PROBE_POWERS).astype(int)) - 1
    deep = spread[depths[spread] > TOLERANCE_M]
    heights = np.array([0.5 * depths[deep], depths[deep], np.minimum(depths[deep], 1.2 * TOLERANCE_M)])
    above = facets.centres[deep] + heights[..., None] * facets.normals[deep]
    largest = hull.vertices[hull.faces[hull.largest_first[:_PROBES]]]
    return np.concatenate([*above, largest.mean(axis=1), *(largest + largest[:, (1, 2, 0)]) / 2])


def _first_far_from(solid: Manifold, probes: Floats) -> Floats | None:
    outside = probes[np.equal(solid.winding_number(probes), 0)]
    far = (at for at in outside if not any(map(solid.ray_cast, (at - _RADII_M).tolist(), (at + _RADII_M).tolist())))
    return next(far, None)


def _across_bend(facets: Facets) -> list[Plane]:
    """The plane that halves a curved hollow, as a radial cut does a tube. None if the hollow is square."""
    cosines = facets.normals @ facets.normals[:_PROBES].T
    if np.abs(cosines - np.round(cosines)).max() < 1e-4:
        return []
    shares = facets.areas / facets.areas.sum()
    middle = shares @ facets.centres
    bend = (shares[:, None] * facets.normals).T @ (facets.centres - middle)
    # Normals converge most along the first eigenvector. The product frees it of any slant along a straight hollow.
    across = bend @ np.linalg.eigh(bend + bend.T)[1][:, 0]
    length = float(np.linalg.norm(across))
    return [(across / length, float(across @ middle) / length)] if length > 1e-6 else []
