"""Any shape as convex pieces, and shapes grown by a padding.

Collision checkers take a triangle mesh for a surface, and miss a body that lies wholly inside it. One hull fills its
pockets instead. Convex pieces are solid, and leave the pockets free.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from cell_scene.geometry.convex.hulls import Convex, Hull, widened
from cell_scene.geometry.convex.piece_cache import cached_pieces
from cell_scene.geometry.poses import IDENTITY, Floats, frozen, transform_points
from cell_scene.geometry.shapes import Box, Cylinder, Mesh, Shape, Sphere
from cell_scene.geometry.surfaces import surface_of

if TYPE_CHECKING:
    from manifold3d import Manifold

_ROUNDING_M = 2e-4
_ROUND_OFF_M = 1e-7
# A rhombicuboctahedron: it holds the unit ball, touches it along each axis, and is at most 16% larger.
_AROUND_UNIT_BALL = frozen(
    [
        np.roll([x, y * (2**0.5 - 1), z * (2**0.5 - 1)], shift)
        for x, y, z in product((-1.0, 1.0), repeat=3)
        for shift in range(3)
    ]
)


@dataclass(frozen=True)
class _ByContent:
    """A cache key under which equal meshes, wherever they are placed, are cut only once."""

    digest: str
    mesh: Mesh = field(compare=False)


def convex_pieces(shape: Shape) -> tuple[Shape, ...]:
    """Convex shapes whose union contains this one. It lies within 0.4 mm of it, unless the mesh is very intricate."""
    if not isinstance(shape, Mesh) or isinstance(shape, Convex):
        return (shape,)
    return _pieces(shape)


def corners_of(piece: Shape) -> Floats:
    """Points in the body's frame whose hull contains a convex piece, tightly even if it is round."""
    if isinstance(piece, Box | Mesh):
        return piece.outline
    from cell_scene.geometry.solids import mesh_of, solid_of

    return mesh_of(solid_of(piece, rounding_m=_ROUNDING_M)).vertices_m


def grown(shapes: Iterable[Shape], padding_m: float) -> tuple[Shape, ...]:
    """Shapes that contain every point within ``padding_m`` of these. Flat faces along the axes move by just that."""
    if padding_m == 0:
        return tuple(shapes)
    return tuple(_grown(piece, padding_m) for shape in shapes for piece in convex_pieces(shape))


def closed_mesh(shapes: Iterable[Shape]) -> Mesh:
    """One closed mesh that contains the shapes, for planners that tell inside from outside by the surface."""
    from cell_scene.geometry.solids import mesh_of, union_of

    solids: list[Manifold] = []
    for shape in shapes:
        solid = _proper_solid(shape)
        solids += map(_solid_hull, convex_pieces(shape)) if solid is None else [solid]
    return mesh_of(union_of(solids))


def one_mesh(shapes: Iterable[Shape]) -> Mesh:
    """All the shapes as one triangle mesh in the body's frame. Round ones become facets that lie outside them."""
    meshes = [shape if isinstance(shape, Mesh) else Hull.of(corners_of(shape)).as_shape() for shape in shapes]
    starts = np.cumsum([0, *(len(mesh.vertices_m) for mesh in meshes)])
    return Mesh(
        np.concatenate([transform_points(mesh.body_from_shape, mesh.vertices_m) for mesh in meshes]),
        np.concatenate([mesh.faces + start for mesh, start in zip(meshes, starts, strict=False)]),
    )


def _solid_hull(piece: Shape) -> "Manifold":
    from manifold3d import Manifold

    return Manifold.hull_points(piece.outline)


def _proper_solid(shape: Shape) -> "Manifold | None":
    from cell_scene.geometry.solids import NotASolid, solid_of

    if isinstance(shape, Convex):
        return _solid_hull(shape)
    if isinstance(shape, Mesh) and (surface_of(shape).sides != 1).any():
        return None
    try:
        return solid_of(shape, rounding_m=_ROUNDING_M)
    except NotASolid:
        return None


@lru_cache(maxsize=1024)
def _pieces(mesh: Mesh) -> tuple[Shape, ...]:
    unplaced = replace(mesh, body_from_shape=IDENTITY)
    pieces = _unplaced_pieces(_ByContent(unplaced.digest, unplaced))
    return tuple(replace(piece, body_from_shape=mesh.body_from_shape, label=mesh.label) for piece in pieces)


@lru_cache(maxsize=512)
def _unplaced_pieces(key: _ByContent) -> list[Convex]:
    return cached_pieces(key.digest, lambda: _cut(key.mesh))


def _cut(mesh: Mesh) -> list[Convex]:
    from cell_scene.geometry.convex.clipping import clip_into_hulls
    from cell_scene.geometry.convex.decomposition import decompose

    hulls = [] if (solid := _proper_solid(mesh)) is None else decompose(solid)
    # Booleans can also lose a part of a closed mesh, where it passes through itself.
    if not _all_within(mesh.vertices_m[np.unique(mesh.faces)], hulls):
        hulls = clip_into_hulls(mesh)
    return [hull.as_shape() for hull in hulls]


def _all_within(points: Floats, hulls: list[Hull]) -> bool:
    for hull in hulls:
        low = hull.vertices.min(axis=0) - _ROUND_OFF_M
        high = hull.vertices.max(axis=0) + _ROUND_OFF_M
        near = np.flatnonzero(((low <= points) & (points <= high)).all(axis=1))
        for rows in np.array_split(near, len(near) // 1024 + 1)[::-1]:
            points = np.delete(points, rows[hull.holds(points[rows], _ROUND_OFF_M)], axis=0)
    return not len(points)


def _grown(piece: Shape, padding_m: float) -> Shape:
    match piece:
        case Box(size_m=(x, y, z)):
            return replace(piece, size_m=(x + 2 * padding_m, y + 2 * padding_m, z + 2 * padding_m))
        case Cylinder():
            return replace(piece, radius_m=piece.radius_m + padding_m, length_m=piece.length_m + 2 * padding_m)
        case Sphere():
            return replace(piece, radius_m=piece.radius_m + padding_m)
    assert isinstance(piece, Convex)
    return _grown_hull(piece.vertices_m.tobytes(), padding_m).as_shape(piece.body_from_shape, piece.label)


@lru_cache(maxsize=1024)
def _grown_hull(vertices: bytes, padding_m: float) -> Hull:
    """By content, because the steps of a sweep are one hull in many places."""
    return Hull.of(widened(np.frombuffer(vertices).reshape(-1, 3), padding_m * _AROUND_UNIT_BALL))
