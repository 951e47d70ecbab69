"""Turns shapes into the nodes that the kernels walk. Nothing is cut into pieces, and no hull is built."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cell_scene.geometry.convex.hulls import Convex
from cell_scene.geometry.poses import IDENTITY, Floats, Indices, invert, transform_points
from cell_scene.geometry.shapes import Box, Cylinder, Mesh, Shape, Sphere, outline_of
from cell_scene.geometry.surfaces import surface_of
from cell_scene.geometry.triangles import Faces, area_vectors
from cell_scene.proof.hulls import table_of
from cell_scene.proof.placing import Volume
from cell_scene.proof.records import (
    BODY,
    BOUNDS,
    BOX,
    CYLINDER,
    HULL,
    NODE,
    NONE,
    POINT,
    SCRATCH,
    TRIANGLE,
    Records,
    Shapes,
    stored_poses,
    stored_vectors,
)
from cell_scene.proof.tree import BoxTree
from cell_scene.proof.winding import LONGEST_INWARD, measure_rooms

_SHORT_EDGE_M = 4e-3
_EDGES_AWAY = 3
_NEIGHBOUR_WEIGHT = 0.02
_CORE_SHARE = 0.5
"""Of the radius of the largest ball in a convex piece: how deep a mesh may enter it."""


class _Piece(NamedTuple):
    root: int
    bounds: Floats
    anchors: Indices
    room_m: float


class _Solid(NamedTuple):
    """A mesh that has not yet been told how to shrink."""

    root: int
    first_point: int
    vertices: Floats
    faces: Faces


class _Shelf:
    """An array that grows at its end."""

    def __init__(self, dtype: Any) -> None:
        self.array: NDArray[Any] = np.zeros(256, dtype=dtype)
        self.count = 0

    def extend(self, count: int) -> tuple[int, NDArray[Any]]:
        """The index of the first new item, and the new items, which are zeros."""
        first = self.count
        self.count += count
        if self.count > len(self.array):
            larger = np.zeros(2 * self.count, dtype=self.array.dtype)
            larger[:first].view(np.uint8)[:] = self.array[:first].view(np.uint8)
            self.array = larger
        return first, self.array[first : self.count]


class Library:
    """Volumes are only ever added, so what was said of one stays true. ``shapes`` is replaced when an array grows."""

    def __init__(self) -> None:
        self._nodes = _Shelf(NODE)
        self._points = _Shelf(POINT)
        self._indices = _Shelf(np.int32)
        self._volumes: dict[str, Volume] = {}
        self._solids: dict[int, list[_Solid]] = {}
        self.shapes = Shapes(self._nodes.array, self._points.array, self._indices.array)

    @property
    def size_bytes(self) -> int:
        return sum(shelf.count * shelf.array.itemsize for shelf in (self._nodes, self._points, self._indices))

    def volume(self, key: str, shapes: Sequence[Shape]) -> Volume:
        """The volume of at least one shape. Equal keys stand for equal shapes, which are added once."""
        if key not in self._volumes:
            self._volumes[key] = self._add(shapes)
            arrays = self._nodes.array, self._points.array, self._indices.array
            if any(new is not old for new, old in zip(arrays, self.shapes, strict=True)):
                self.shapes = Shapes(*arrays)
        return self._volumes[key]

    def prepare_to_shrink(self, volume: Volume) -> None:
        """Works out how the volume's meshes shrink. Until then, they yield nothing to a negative gap."""
        for root, first, vertices, faces in self._solids.pop(volume.root, ()):
            last = first + len(vertices)
            self.shapes.points["inward"][first:last] = stored_vectors(_inward(vertices, faces))
            measure_rooms(self.shapes, np.zeros(1, dtype=SCRATCH), root, first, last)

    def _add(self, shapes: Sequence[Shape]) -> Volume:
        body_from_volume = (shapes[0].body_from_shape if len(shapes) == 1 else IDENTITY).copy()
        outline = transform_points(invert(body_from_volume), outline_of(shapes))
        low = outline.min(axis=0)
        high = outline.max(axis=0)
        body_from_volume[:3, 3] += body_from_volume[:3, :3] @ (low + high) / 2
        volume_from_body = invert(body_from_volume)
        solids: list[_Solid] = []
        pieces = [self._add_shape(shape, volume_from_body @ shape.body_from_shape, solids) for shape in shapes]
        anchors = np.concatenate([piece.anchors for piece in pieces])
        first_anchor, indices = self._indices.extend(len(anchors))
        indices[:] = anchors
        body = np.zeros(1, dtype=BODY)[0]
        body["root"] = root = pieces[0].root if len(pieces) == 1 else self._join(pieces)
        body["radius_m"] = np.linalg.norm(outline - (low + high) / 2, axis=1).max()
        body["first_anchor"] = first_anchor
        body["last_anchor"] = first_anchor + len(anchors)
        body["has_mesh"] = any(isinstance(shape, Mesh) and not isinstance(shape, Convex) for shape in shapes)
        body["room_m"] = sorted(piece.room_m for piece in pieces)[len(pieces) // 2]
        self._solids[root] = solids
        body["pose"] = stored_poses(body_from_volume[None])[0]
        body["half"] = tuple((high - low) / 2)
        return Volume(root, body.tobytes())

    def _add_shape(self, shape: Shape, pose: Floats, solids: list[_Solid]) -> _Piece:
        axes = pose[:3, :3].T
        centre = pose[:3, 3]
        match shape:
            case Sphere():
                return self._add_leaf(BOUNDS, centre, np.zeros((3, 3)), shape.radius_m, shape.radius_m)
            case Box():
                kind = BOUNDS if np.abs(axes - IDENTITY[:3, :3]).max() < 1e-12 else BOX
                return self._add_leaf(kind, centre, axes * np.array(shape.size_m)[:, None] / 2, min(shape.size_m) / 2)
            case Cylinder():
                sizes_m = np.array([shape.radius_m, shape.radius_m, shape.length_m / 2])
                return self._add_leaf(CYLINDER, centre, axes * sizes_m[:, None], float(sizes_m.min()))
            case Convex():
                return self._add_hull(transform_points(pose, shape.vertices_m), shape.faces)
            case Mesh():
                return self._add_mesh(shape, transform_points(pose, shape.vertices_m), solids)
        raise TypeError(f"The proof knows no shape {type(shape).__name__}.")

    def _add_points(self, points: Floats) -> int:
        first, records = self._points.extend(len(points))
        records["at"] = stored_vectors(points)
        return first

    def _add_leaf(
        self, kind: int, centre: Floats, half_axes: Floats, inner_radius_m: float, radius_m: float = 0.0
    ) -> _Piece:
        first = self._add_points(np.vstack([half_axes, centre]))
        half = np.abs(half_axes).sum(axis=0)
        room_m = _CORE_SHARE * inner_radius_m
        root, nodes = self._nodes.extend(1)
        nodes[0] = tuple(centre), tuple(half), radius_m, room_m, kind, NONE, NONE, first, first + 1, first + 2, 0
        bounds = np.concatenate([centre - half - radius_m, centre + half + radius_m])
        return _Piece(root, bounds, np.array([first + 3]), room_m)

    def _add_hull(self, vertices: Floats, faces: Faces) -> _Piece:
        middle = vertices.mean(axis=0)
        vectors = area_vectors(vertices[faces])
        areas = np.linalg.norm(vectors, axis=1)
        heights_m = np.abs(((vertices[faces[:, 0]] - middle) * vectors).sum(axis=1)) / np.maximum(areas, 1e-30)
        inner_radius_m = float(heights_m[areas >= 1e-6 * areas.max()].min())
        low = vertices.min(axis=0)
        high = vertices.max(axis=0)
        piece = self._add_leaf(BOUNDS, (low + high) / 2, np.diag(high - low) / 2, inner_radius_m)
        first = self._add_points(np.vstack([vertices, middle]))
        self._make_hull(piece.root, first, vertices)
        return piece._replace(anchors=np.array([first + len(vertices)]))

    def _add_mesh(self, mesh: Mesh, vertices: Floats, solids: list[_Solid]) -> _Piece:
        surface = surface_of(mesh)
        first = self._add_points(vertices)
        # A lone triangle is doubled, so that every mesh has a root that can be opened.
        chosen = np.arange(len(surface.faces)) if len(surface.faces) > 1 else np.zeros(2, dtype=np.intp)
        faces = surface.faces[chosen]
        a, b, c = vertices[faces.T]
        boxes = np.hstack([np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)])
        root, nodes, items = self._add_tree(boxes)
        leaves = np.flatnonzero(items != NONE)
        nodes["kind"][leaves] = TRIANGLE
        nodes["side"][leaves] = surface.sides[chosen][items[leaves]]
        for field, corners in zip(("first", "second", "third"), faces[items[leaves]].T, strict=True):
            nodes[field][leaves] = first + corners
        self._make_hull(root, first, vertices)
        is_solid = bool(surface.sides.any())
        if is_solid:
            solids.append(_Solid(root, first, vertices, surface.solid_faces))
        bounds = np.concatenate([vertices.min(axis=0), vertices.max(axis=0)])
        return _Piece(root, bounds, first + surface.anchors, np.inf if is_solid else 0.0)

    def _make_hull(self, node: int, first_point: int, vertices: Floats) -> None:
        table, side = table_of(vertices)
        first, indices = self._indices.extend(len(table))
        indices[:] = table
        for field, value in (("kind", HULL), ("first", first), ("second", side), ("third", first_point)):
            self._nodes.array[field][node] = value

    def _add_tree(self, boxes: Floats) -> tuple[int, Records, NDArray[np.int32]]:
        """The root, the nodes, which are all bounds so far, and the box that each stands for if it is a leaf."""
        branches = BoxTree(boxes).branches
        root, nodes = self._nodes.extend(len(branches))
        for axis in "xyz":
            nodes["centre"][axis] = (branches["high"][axis] + branches["low"][axis]) / 2
            nodes["half"][axis] = (branches["high"][axis] - branches["low"][axis]) / 2
        inner = np.flatnonzero(branches["item"] == NONE)
        nodes["left"] = nodes["right"] = NONE
        nodes["left"][inner] = root + inner + 1
        nodes["right"][inner] = root + branches["after"][inner + 1]
        return root, nodes, branches["item"]

    def _join(self, pieces: list[_Piece]) -> int:
        root, nodes, items = self._add_tree(np.array([piece.bounds for piece in pieces]))
        leaves = np.flatnonzero(items != NONE)
        nodes[leaves] = self._nodes.array[[pieces[item].root for item in items[leaves]]]
        return root


def _inward(vertices: Floats, faces: Faces) -> Floats:
    """(V, 3): for each vertex, the move that comes nearest to sinking each of its triangles by one unit.

    Triangles a few short edges away count a little too. So the foot of a finely cut wall rises with the floor that it
    ends at, and is not left standing out of it.
    """
    vectors = area_vectors(vertices[faces])
    areas = np.linalg.norm(vectors, axis=1, keepdims=True)
    normals = vectors / np.maximum(areas, 1e-30) * (areas > 1e-12)
    # For least squares: each normal times itself, and as a last column the normal.
    of_faces = (normals[:, :, None] * np.hstack([normals, np.ones_like(areas)])[:, None, :]).reshape(-1, 12)
    equations = _summed(np.repeat(of_faces, 3, axis=0), faces.ravel(), len(vertices))
    edges = np.column_stack([faces.ravel(), faces[:, (1, 2, 0)].ravel()])
    near, far = edges[np.linalg.norm(vertices[edges[:, 0]] - vertices[edges[:, 1]], axis=1) < _SHORT_EDGE_M].T
    for _ in range(_EDGES_AWAY):
        equations += _NEIGHBOUR_WEIGHT * _summed(equations[far], near, len(vertices))
    equations = equations.reshape(-1, 3, 4)
    outward = np.linalg.solve(equations[..., :3] + 1e-5 * np.eye(3), equations[..., 3:])[..., 0]
    inward: Floats = -outward / np.maximum(np.linalg.norm(outward, axis=1, keepdims=True) / LONGEST_INWARD, 1.0)
    return inward


def _summed(rows: Floats, groups: Indices, count: int) -> Floats:
    return np.column_stack([np.bincount(groups, column, count) for column in rows.T]).astype(np.float64)
