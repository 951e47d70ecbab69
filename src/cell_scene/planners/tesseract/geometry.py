"""Our shapes as Tesseract's, never smaller, and back.

Tesseract's own hulls shrink their mesh, and its triangle meshes are hollow. So every mesh goes in as convex pieces,
with our vertices as they are.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from cell_scene.errors import CellSceneError
from cell_scene.geometry.convex.hulls import Convex
from cell_scene.geometry.convex.pieces import convex_pieces, grown
from cell_scene.geometry.poses import Floats
from cell_scene.geometry.shapes import Box, Cylinder, Shape, Sphere
from cell_scene.planners.tesseract.loading import require_tesseract
from cell_scene.world.bodies import Body

require_tesseract()

from tesseract_robotics import tesseract_geometry  # noqa: E402
from tesseract_robotics.tesseract_common import Isometry3d  # noqa: E402

_BODIES_KEPT = 2048


def isometries(poses: Floats) -> list[Any]:
    """Poses (N, 4, 4) as Tesseract's. Laying them out by columns first spares a conversion for each."""
    return list(map(Isometry3d, poses.transpose(0, 2, 1).copy().transpose(0, 2, 1)))


class Solid(NamedTuple):
    """A body as convex pieces with the padding built in, where no planner profile's margins can override it.

    geometries, poses: The pieces as Tesseract's.
    inner_point: (4, 1) in the body's frame.
    """

    shapes: tuple[Shape, ...]
    geometries: list[Any]
    poses: list[Any]
    inner_point: Floats


def solid_of(body: Body) -> Solid:
    return _solid(body.shapes, body.padding_m)


@lru_cache(maxsize=_BODIES_KEPT)
def _solid(shapes: tuple[Shape, ...], padding_m: float) -> Solid:
    pieces = tuple(piece for shape in grown(shapes, padding_m) for piece in convex_pieces(shape))
    inner_point = np.append(pieces[0].outline.mean(axis=0), 1.0)[:, None]
    return Solid(pieces, *tesseract_shapes(pieces), inner_point)


def tesseract_shapes(shapes: Iterable[Shape]) -> tuple[list[Any], list[Any]]:
    """Convex geometries and their poses in the body's frame, as ``addCollisionObject`` takes them."""
    pieces = [piece for shape in shapes for piece in convex_pieces(shape)]
    poses = np.reshape([piece.body_from_shape for piece in pieces], (-1, 4, 4))
    return list(map(_geometry, pieces)), isometries(poses)


def shapes_of(geometries: Iterable[Any], poses: Iterable[Any]) -> tuple[Shape, ...]:
    """What Tesseract's geometries, at these poses in a body's frame, really are."""
    return _shapes_of(tuple(geometries), b"".join([pose.matrix.tobytes() for pose in poses]))


@lru_cache(maxsize=_BODIES_KEPT)
def _shapes_of(geometries: tuple[Any, ...], poses: bytes) -> tuple[Shape, ...]:
    """A geometry cannot be altered, so one that has been read need not be read again."""
    return tuple(map(_shape_of, geometries, np.frombuffer(poses).reshape(-1, 4, 4)))


def _shape_of(geometry: Any, pose: Floats) -> Shape:
    match geometry:
        case tesseract_geometry.Box():
            return Box((geometry.getX(), geometry.getY(), geometry.getZ()), body_from_shape=pose)
        case tesseract_geometry.Cylinder():
            return Cylinder(geometry.getRadius(), geometry.getLength(), body_from_shape=pose)
        case tesseract_geometry.Sphere():
            return Sphere(geometry.getRadius(), body_from_shape=pose)
        case tesseract_geometry.ConvexMesh() if len(geometry.getFaces()) == 4 * geometry.getFaceCount():
            faces = np.reshape(geometry.getFaces(), (-1, 4))[:, 1:].astype(np.int64)
            return Convex(np.array(geometry.getVertices()), faces, body_from_shape=pose)
    raise CellSceneError(f"Tesseract holds a {type(geometry).__name__} that it was never given.")


def _geometry(piece: Shape) -> Any:
    match piece:
        case Box():
            return tesseract_geometry.Box(*piece.size_m)
        case Cylinder():
            return tesseract_geometry.Cylinder(piece.radius_m, piece.length_m)
        case Sphere():
            return tesseract_geometry.Sphere(piece.radius_m)
    assert isinstance(piece, Convex)
    return _convex_mesh(piece.vertices_m.tobytes(), piece.faces.tobytes())


@lru_cache(maxsize=2048)
def _convex_mesh(vertices: bytes, faces: bytes) -> Any:
    """By content, because the steps of a sweep are one hull in many places."""
    corners = np.frombuffer(faces, dtype=np.int64).reshape(-1, 3)
    counted = np.column_stack([np.full(len(corners), 3), corners]).astype(np.int32)
    return tesseract_geometry.ConvexMesh(list(np.frombuffer(vertices).reshape(-1, 3).copy()), counted.ravel())
