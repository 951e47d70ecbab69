"""Any shape as convex pieces, and shapes grown by a padding.

Collision checkers take a triangle mesh for a surface, and miss a body that lies wholly inside it. One hull fills its
pockets instead. Convex pieces are solid, and leave the pockets free.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import product

import numpy as np

from cell_scene.geometry.hulls import Convex, Hull, widened
from cell_scene.geometry.poses import IDENTITY, Floats, frozen, transform_points
from cell_scene.geometry.shapes import Box, Cylinder, Mesh, Shape, Sphere

_ROUNDING_M = 2e-4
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
    from cell_scene.geometry.solids import cover_of, mesh_of

    return mesh_of(cover_of(piece, rounding_m=_ROUNDING_M)).vertices_m


def grown(shapes: Iterable[Shape], padding_m: float) -> tuple[Shape, ...]:
    """Shapes that contain every point within ``padding_m`` of these. Flat faces along the axes move by just that."""
    if padding_m == 0:
        return tuple(shapes)
    return tuple(_grown(piece, padding_m) for shape in shapes for piece in convex_pieces(shape))


def one_mesh(shapes: Iterable[Shape]) -> Mesh:
    """All the shapes as one triangle mesh in the body's frame. Round ones become facets that lie outside them."""
    meshes = [shape if isinstance(shape, Mesh) else Hull.of(corners_of(shape)).as_shape() for shape in shapes]
    starts = np.cumsum([0, *(len(mesh.vertices_m) for mesh in meshes)])
    return Mesh(
        np.concatenate([transform_points(mesh.body_from_shape, mesh.vertices_m) for mesh in meshes]),
        np.concatenate([mesh.faces + start for mesh, start in zip(meshes, starts, strict=False)]),
    )


@lru_cache(maxsize=1024)
def _pieces(mesh: Mesh) -> tuple[Shape, ...]:
    unplaced = replace(mesh, body_from_shape=IDENTITY)
    hulls = _hulls(_ByContent(unplaced.digest, unplaced))
    return tuple(hull.as_shape(mesh.body_from_shape, mesh.label) for hull in hulls)


@lru_cache(maxsize=512)
def _hulls(key: _ByContent) -> list[Hull]:
    from cell_scene.geometry.decomposition import decompose
    from cell_scene.geometry.solids import cover_of

    return decompose(cover_of(key.mesh))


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
