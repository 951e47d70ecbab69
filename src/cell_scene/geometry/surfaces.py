"""What a mesh means: it is a surface, and solid where it encloses.

The checks and the planners' convex pieces both start from this, so they agree on what is solid. It needs numpy
alone and cuts nothing, since it lies on the way to a first verdict.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from cell_scene.geometry.cracks import patches_over_cracks, patches_that_face_alike
from cell_scene.geometry.poses import Floats, Indices, Mask
from cell_scene.geometry.shapes import Mesh
from cell_scene.geometry.triangles import Faces, area_vectors, connected_labels, edge_sums, undirected_edges

_THINNEST_SOLID_M = 1e-6


@dataclass(frozen=True, eq=False)
class Surface:
    """A point is solid where the triangles, each counted by its side, wind around it.

    faces: (F, 3) into the mesh's vertices: all its triangles, then patches over its cracks.
    sides: (F,) 1 where a triangle bounds a solid and faces out, -1 where it faces in, 0 for a mere sheet.
    anchors: One vertex of each connected shell.
    """

    faces: Faces
    sides: NDArray[np.int8]
    anchors: Indices

    @property
    def solid_faces(self) -> Faces:
        """The triangles that bound solids, facing out. Every edge of them has its reverse."""
        facing_out: Faces = np.where(self.sides[:, None] < 0, self.faces[:, ::-1], self.faces)[self.sides != 0]
        return facing_out

    @property
    def sheet_faces(self) -> Faces:
        return self.faces.compress(self.sides == 0, axis=0)


@lru_cache(maxsize=1024)
def surface_of(mesh: Mesh) -> Surface:
    """Tells a mesh's solids from its sheets.

    A closed shell is solid, or a cavity if it faces inwards within another. A faulty one is solid if it closes once
    its cracks are patched, whichever way its triangles face. The rest is sheets, so a machine's mouth stays open.
    """
    vertices = mesh.vertices_m - mesh.vertices_m[mesh.faces[0, 0]]
    anchors, shell_of_face = _shells(mesh.faces, len(vertices))
    volumes = _closed_volumes(vertices, mesh.faces, shell_of_face)
    is_sound = volumes != 0
    faces = mesh.faces
    sides = is_sound[shell_of_face].astype(np.int8)
    if is_sound.all() and (volumes > 0).all():
        return Surface(faces, sides, anchors)

    bounds = _bounds(vertices[faces], shell_of_face)
    sides[_inside_out(is_sound & (volumes < 0), bounds)[shell_of_face]] = -1
    if is_sound.all():
        return Surface(faces, sides, anchors)

    breadths_m = np.median(bounds[1] - bounds[0], axis=1)[shell_of_face]
    faulty = np.flatnonzero(sides == 0)
    faulty = faulty[np.unique(np.sort(faces[faulty], axis=1), axis=0, return_index=True)[1]]
    patches = patches_over_cracks(vertices, faces[faulty], breadths_m[faulty])
    outer = _outer_sides(vertices, np.concatenate([faces[faulty], patches]))
    sides[faulty], patch_sides = np.split(outer, [len(faulty)])

    # Where slivers are tangled, the outside seems to reach within, and most of a shell is left as sheets.
    is_leaky = (np.bincount(shell_of_face, sides == 0) > np.bincount(shell_of_face) / 2)[shell_of_face]
    alike = patches_that_face_alike(vertices, faces[is_leaky], breadths_m[is_leaky])
    side_at = _sides_of_closed_shells(vertices, np.concatenate([faces[is_leaky], alike]))
    sides = np.where(side_at[faces[:, 0]], side_at[faces[:, 0]], sides)
    patch_sides = np.concatenate([patch_sides * (side_at[patches[:, 0]] == 0), side_at[alike[:, 0]]])
    patches = np.concatenate([patches, alike])[patch_sides != 0]
    return Surface(np.concatenate([faces, patches]), np.concatenate([sides, patch_sides[patch_sides != 0]]), anchors)


def solids_of(mesh: Mesh) -> list[Faces]:
    """The closed faces of each solid in the mesh. A cavity goes with all that may be around it."""
    faces = surface_of(mesh).solid_faces
    if not len(faces):
        return []
    _, shell_of_face = _shells(faces, len(mesh.vertices_m))
    triangles = mesh.vertices_m[faces]
    low, high = _bounds(triangles, shell_of_face)
    links = [
        (cavity, around)
        for cavity in np.flatnonzero(_enclosed_volumes(triangles, shell_of_face) < 0)
        for around in np.flatnonzero(((low <= low[cavity]) & (high[cavity] <= high)).all(axis=1))
    ]
    solid_of_face = connected_labels(np.array(links, dtype=np.intp).reshape(-1, 2), len(low))[shell_of_face]
    order = np.argsort(solid_of_face, kind="stable")
    return np.split(faces[order], np.flatnonzero(np.diff(solid_of_face[order])) + 1)


def _shells(faces: Faces, vertex_count: int) -> tuple[Indices, Indices]:
    """One vertex of each connected shell, and the shell of each face."""
    return np.unique(connected_labels(faces, vertex_count)[faces[:, 0]], return_inverse=True)


def _closed_volumes(vertices: Floats, faces: Faces, shell_of_face: Indices) -> Floats:
    """As `_enclosed_volumes`, and 0 for a shell in which an edge lacks its reverse."""
    volumes = _enclosed_volumes(vertices[faces], shell_of_face)
    unpaired = np.zeros(len(volumes), dtype=np.uint64)
    np.add.at(unpaired, shell_of_face, edge_sums(faces))
    return np.where(unpaired == 0, volumes, 0.0)


def _sides_of_closed_shells(vertices: Floats, faces: Faces) -> NDArray[np.int8]:
    """For each vertex: 1 if its shell is closed and faces out, -1 if it is closed and faces in, and else 0."""
    sides = np.zeros(len(vertices), dtype=np.int8)
    if len(faces):
        _, shell_of_face = _shells(faces, len(vertices))
        sides[faces] = np.sign(_closed_volumes(vertices, faces, shell_of_face))[shell_of_face, None]
    return sides


def _enclosed_volumes(triangles: Floats, shell_of_face: Indices) -> Floats:
    """Of each closed shell: negative if it faces inwards, and 0 if it is flat."""
    vectors = area_vectors(triangles)
    volumes = np.bincount(shell_of_face, np.einsum("fx,fx->f", vectors, triangles[:, 0])) / 6
    areas = np.bincount(shell_of_face, np.sqrt(np.einsum("fx,fx->f", vectors, vectors))) / 2
    return np.where(np.abs(volumes) > _THINNEST_SOLID_M * areas / 2, volumes, 0.0)


def _bounds(triangles: Floats, shell_of_face: Indices) -> Floats:
    """(2, S, 3): the lowest and the highest corner of each shell."""
    order = np.argsort(shell_of_face, kind="stable")
    starts = 3 * np.flatnonzero(np.diff(shell_of_face[order], prepend=-1))
    corners = triangles[order].reshape(-1, 3)
    return np.array([np.minimum.reduceat(corners, starts), np.maximum.reduceat(corners, starts)])


def _inside_out(faces_inwards: Mask, bounds: Floats) -> Mask:
    """The shells that face inwards although nothing is around them that they could be a cavity of."""
    low, high = bounds
    around_low, around_high = bounds[:, ~faces_inwards]
    inside_out = faces_inwards.copy()
    for shell in np.flatnonzero(faces_inwards):
        inside_out[shell] = not ((around_low <= low[shell]) & (high[shell] <= around_high)).all(axis=1).any()
    return inside_out


def _outer_sides(vertices: Floats, faces: Faces) -> NDArray[np.int8]:
    """1 where only a triangle's front is reached from outside, -1 where only its back is, and else 0.

    Around each edge, the side of one triangle looks at a side of the next across a wedge of space. Sides that are
    linked in this way line one region, and always form a closed surface. Those of the outside enclose a volume.
    """
    count = len(faces)
    edges = undirected_edges(faces)
    low, high = np.divmod(edges, 1 << 32)
    along = vertices[high] - vertices[low]
    across = np.cross(along, np.eye(3)[np.abs(along).argmin(axis=1)])
    wing = vertices[faces[:, (2, 0, 1)].ravel()] - vertices[low]
    sines = np.einsum("ex,ex->e", wing, np.cross(along, across))
    cosines = np.einsum("ex,ex->e", wing, across) * np.linalg.norm(along, axis=1)
    order = np.lexsort((np.arctan2(sines, cosines), edges))

    # Fronts are numbered as their faces, and backs follow. A front looks onward if its face runs from low to high.
    runs_upward = faces.ravel()[order] == low[order]
    onward = order // 3 + count * ~runs_upward
    backward = order // 3 + count * runs_upward
    firsts = np.flatnonzero(np.diff(edges[order], prepend=-1))
    following = np.arange(1, len(order) + 1)
    following[np.append(firsts[1:], len(order)) - 1] = firsts
    region_of_side = connected_labels(np.column_stack([onward, backward[following]]), 2 * count)

    volumes = _enclosed_volumes(vertices[np.concatenate([faces, faces[:, ::-1]])], region_of_side)
    front, back = (volumes[region_of_side] > 0).astype(np.int8).reshape(2, count)
    sides: NDArray[np.int8] = front - back
    return sides
