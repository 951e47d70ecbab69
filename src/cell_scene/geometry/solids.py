"""Shapes as exact solids (manifold3d), in their body's frame.

A mesh file may hold several shells. They may overlap, touch, or be cavities of one another; booleans on such a
mesh give wrong answers without a word, so the shells are separated here and united properly.
"""

import numpy as np
from manifold3d import Manifold, ManifoldError, Mesh64, OpType

from cell_scene.errors import CellSceneError
from cell_scene.geometry.poses import Floats, transform_points
from cell_scene.geometry.shapes import Box, Cylinder, Mesh, Shape, Sphere
from cell_scene.geometry.triangles import Faces, edge_sums

ROUNDING_M = 2e-5
"""How far a faceted cylinder's surface lies from the true one, at most."""
_MAX_SPHERE_SEGMENTS = 256


class NotASolid(CellSceneError):
    """A mesh has no inside. ``cause`` completes the sentence "The mesh ..."."""

    def __init__(self, label: str, cause: str) -> None:
        super().__init__(f"The mesh {label} {cause}.")
        self.label = label
        self.cause = cause


def solid_of(shape: Shape, *, inscribed: bool = False, rounding_m: float = ROUNDING_M) -> Manifold:
    """The shape as a solid. The facets of a round shape lie outside it, or inside it if ``inscribed``."""
    match shape:
        case Box():
            solid = Manifold.cube(shape.size_m, True)
        case Cylinder():
            segments = _segments(shape.radius_m, rounding_m)
            radius_m = shape.radius_m / (1.0 if inscribed else np.cos(np.pi / segments))
            solid = Manifold.cylinder(shape.length_m, radius_m, radius_m, segments, True)
        case Sphere():
            solid = Manifold.sphere(
                shape.radius_m, min(2 * _segments(shape.radius_m, rounding_m), _MAX_SPHERE_SEGMENTS)
            )
            if not inscribed:
                solid = solid.scale((shape.radius_m / _nearest_face_m(solid),) * 3)
        case Mesh():
            solid = _united_shells(shape)
        case _:
            raise TypeError(f"no solid for {type(shape).__name__}")
    return solid.transform(shape.body_from_shape[:3])


def union_of(solids: list[Manifold]) -> Manifold:
    return Manifold.batch_boolean(solids, OpType.Add)


def mesh_of(solid: Manifold, label: str = "") -> Mesh:
    mesh = solid.to_mesh64()
    return Mesh(np.asarray(mesh.vert_properties)[:, :3], np.asarray(mesh.tri_verts, dtype=np.int64), label=label)


def _segments(radius_m: float, rounding_m: float) -> int:
    """A multiple of four, so that the polygon's bounds are symmetric."""
    return 4 * max(4, int(np.ceil(np.pi / 4 / np.arccos(radius_m / (radius_m + rounding_m)))))


def _nearest_face_m(around_origin: Manifold) -> float:
    mesh = mesh_of(around_origin)
    a, b, c = mesh.vertices_m[mesh.faces.T]
    normals = np.cross(b - a, c - a)
    return float(((normals * a).sum(axis=1) / np.linalg.norm(normals, axis=1)).min())


def _united_shells(mesh: Mesh) -> Manifold:
    *runs, rest = _closed_runs(mesh.faces)
    if len(rest):
        raise NotASolid(mesh.label, _opening(mesh, rest))
    shells = [shell for run in runs for shell in _shells(mesh, run)]
    bodies = sorted((shell for shell in shells if shell.volume() > 0), key=Manifold.volume)
    for cavity in (_turned_out(shell) for shell in shells if shell.volume() < 0):
        around = next((i for i, body in enumerate(bodies) if (cavity - body).is_empty()), None)
        if around is None:
            raise NotASolid(mesh.label, "is inside out: the triangles of at least one body face inwards")
        bodies[around] -= cavity
    if not bodies or any(shell.volume() == 0 for shell in shells):
        raise NotASolid(mesh.label, "is flat, in whole or in part: it encloses no volume there")
    return union_of(bodies)


def _closed_runs(faces: Faces) -> list[Faces]:
    """Cuts wherever the faces so far are closed; the last run holds what is left, and may be empty.

    Exporters write one body after another, so this parts even bodies that share vertices or edges.
    """
    return np.split(faces, np.flatnonzero(np.cumsum(edge_sums(faces)) == 0) + 1)


def _manifold(vertices_m: Floats, faces: Faces) -> Manifold:
    used, renumbered = np.unique(faces, return_inverse=True)
    return Manifold(Mesh64(vertices_m[used], renumbered.reshape(-1, 3).astype(np.uint64)))


def _shells(mesh: Mesh, closed_faces: Faces) -> list[Manifold]:
    try:
        return list(_manifold(mesh.vertices_m, closed_faces).decompose())
    except ManifoldError as error:
        raise NotASolid(mesh.label, f"is no proper surface ({error})") from error


def _turned_out(shell: Manifold) -> Manifold:
    mesh = mesh_of(shell)
    return _manifold(mesh.vertices_m, mesh.faces[:, ::-1])


def _opening(mesh: Mesh, faces: Faces) -> str:
    start = faces.ravel()
    end = np.roll(faces, -1, axis=1).ravel()
    edges, which = np.unique(
        np.minimum(start, end) * len(mesh.vertices_m) + np.maximum(start, end), return_inverse=True
    )
    unpaired = edges[np.bincount(which, weights=np.sign(end - start)) != 0]
    corner = mesh.vertices_m[unpaired[:1] // len(mesh.vertices_m)]
    x, y, z = transform_points(mesh.body_from_shape, corner)[0] * 1000
    return (
        f"is open: {len(unpaired)} edges border a hole or a flipped triangle, "
        f"one of them at ({x:.1f}, {y:.1f}, {z:.1f}) mm"
    )
