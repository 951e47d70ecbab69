"""Cuts a solid with planes until the hull of each part lies close to the solid.

The hulls contain the solid wherever the cutting stops; the search only decides how tight they are.
"""

import heapq
from collections.abc import Iterator
from itertools import count

import numpy as np
from manifold3d import Manifold

from cell_scene.geometry.hulls import Hull, area_vectors
from cell_scene.geometry.poses import Floats
from cell_scene.geometry.solids import mesh_of

TOLERANCE_M = 4e-4
MAX_CUTS = 256

_FACES_TRIED = 1024
_FINE_MESH_FACES = 4096
_PROBES = 16
# A cut passes this far above a face, so that the rounding in a mesh file leaves no film of it on the other side.
_ABOVE_FACE_M = 5e-6

type Plane = tuple[Floats, float]


def decompose(solid: Manifold) -> list[Hull]:
    """The part whose hull adds the most volume is cut first, so what is left after ``MAX_CUTS`` matters least."""
    done: list[Hull] = []
    order = count()
    waiting = [(-_excess(part), next(order), part) for part in _separated(solid)]
    heapq.heapify(waiting)
    cuts, whole = 0, _sketch(solid)
    while waiting:
        _, _, part = heapq.heappop(waiting)
        if cuts < MAX_CUTS and (smaller := _best_cut(part, whole)):
            cuts += 1
            for each in smaller:
                heapq.heappush(waiting, (-_excess(each), next(order), each))
        else:
            done.append(Hull.of(mesh_of(part).vertices_m))
    return done


def _excess(part: Manifold) -> float:
    return float(part.hull().volume() - part.volume())


def _separated(solid: Manifold) -> list[Manifold]:
    """Its separate bodies. A solid with a closed cavity stays whole, since the cavity would come out as a body."""
    parts = solid.decompose()
    return parts if all(part.volume() >= 0 for part in parts) else [solid]


def _sketch(solid: Manifold) -> Manifold:
    """A fine mesh with fewer triangles. It guides the search, and never becomes a hull."""
    return solid.simplify(TOLERANCE_M / 4) if solid.num_tri() > _FINE_MESH_FACES else solid


def _cut(part: Manifold, plane: Plane) -> list[Manifold]:
    """Empty if the plane misses it."""
    halves = part.split_by_plane(tuple(plane[0]), plane[1])
    return [] if any(half.is_empty() for half in halves) else [each for half in halves for each in _separated(half)]


def _best_cut(part: Manifold, whole: Manifold) -> list[Manifold]:
    """Empty if the part's hull is near enough."""
    sketch = _sketch(part)
    mesh = mesh_of(sketch if sketch.num_tri() else part)
    planes = _cuts_worth_trying((sketch, whole), mesh.vertices_m[mesh.faces], Hull.of(mesh.vertices_m))

    def cost(plane: Plane) -> float:
        volumes = [each.hull().volume() for each in _cut(sketch, plane)] or [np.inf]
        # No single cut shrinks the hull of a ring. Among such equals, take the most even one.
        return float(sum(volumes) + 0.01 * max(volumes))

    return next(filter(None, (_cut(part, plane) for plane in sorted(planes, key=cost))), [])


def _cuts_worth_trying(solids: tuple[Manifold, Manifold], triangles: Floats, hull: Hull) -> list[Plane]:
    """Planes through a place where the hull is too far from the solid, and along its hollow faces; else none.

    ``solids`` are the part, which is quick to ask, and the whole.
    """
    centres, normals, areas = _faces_with_a_direction(triangles)
    facing = np.maximum(normals @ hull.normals.T, 1e-9)
    depths = ((hull.offsets - centres @ hull.normals.T + 1e-9) / facing).min(axis=1, initial=np.inf)
    if not (hollow := np.flatnonzero(depths > TOLERANCE_M / 3)).size:
        return []
    hollow = hollow[np.argsort(-(depths * np.sqrt(areas))[hollow], kind="stable")]
    probes = _probes(centres[hollow], normals[hollow], depths[hollow], hull)
    ball = Manifold.sphere(TOLERANCE_M, 8)
    gap = next((at for at in probes if all((solid ^ ball.translate(tuple(at))).is_empty() for solid in solids)), None)
    if gap is None:
        return []
    _, distinct = np.unique(np.round(normals[hollow], 2) + 0.0, axis=0, return_index=True)
    along_faces = [(normals[i], normals[i] @ centres[i] + _ABOVE_FACE_M) for i in hollow[np.sort(distinct)[:2]]]
    # A cut at right angles to a hole leaves the hole in both parts.
    facing_axes = areas[hollow] @ np.abs(normals[hollow])
    axes = np.eye(3)[facing_axes > 0.2 * facing_axes.max()]
    inner = 0.99 * gap + 0.01 * hull.vertices.mean(axis=0)
    return [*along_faces, *((axis, float(axis @ inner)) for axis in axes)]


def _faces_with_a_direction(triangles: Floats) -> tuple[Floats, Floats, Floats]:
    """Centres, unit normals and areas. Slivers are left out, and of a fine mesh only a spread of the faces is kept."""
    vectors = area_vectors(triangles)
    areas = np.linalg.norm(vectors, axis=1)
    kept = np.flatnonzero(areas > 4 * _ABOVE_FACE_M * np.ptp(triangles, axis=1).max(axis=1))
    if len(kept) > _FACES_TRIED:
        total = np.cumsum(areas[kept])
        kept = kept[np.unique(np.searchsorted(total, np.linspace(0, total[-1], _FACES_TRIED)))]
    return triangles[kept].mean(axis=1), vectors[kept] / areas[kept, None], areas[kept]


def _probes(centres: Floats, normals: Floats, depths: Floats, hull: Hull) -> Iterator[Floats]:
    """Points of the hull that may be far from the solid: above the hollow faces, and on the hull's largest faces."""
    spread = np.unique(np.geomspace(1, len(depths), _PROBES).astype(int)) - 1
    deep = spread[depths[spread] > TOLERANCE_M]
    for share in (0.5, 1.0):
        yield from centres[deep] + share * depths[deep, None] * normals[deep]
    yield from centres[deep] + np.minimum(depths[deep, None], 1.2 * TOLERANCE_M) * normals[deep]
    yield from hull.vertices[hull.faces[hull.largest_first[:_PROBES]]].mean(axis=1)
