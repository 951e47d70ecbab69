"""What the readers of STL, OBJ and COLLADA share.

They are strict: lenient readers return part of a damaged file, and a part is too small. Each gives a ``Content``, or
raises ValueError with the cause.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cell_scene.cell.files.refusal import check_triangle_count
from cell_scene.geometry.poses import Floats

type Faces = NDArray[np.int64]

_LINE_ENDS_TO_SPACES = bytes.maketrans(b"\r\n", b"  ")


class Content(NamedTuple):
    """``sign_of_cut`` is something that whole files show too, and that means a cut only if the surface is open."""

    vertices: Floats
    faces: Faces
    unit_m: float = 1.0
    sign_of_cut: str = ""


def with_unix_line_ends(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def points_in(lines: list[bytes]) -> Floats:
    """The first three numbers of each line."""
    if b".#" in b" ".join(lines):  # The rest of 1.#INF or -1.#IND would pass for a comment.
        raise ValueError("a coordinate is not a finite number")
    points = np.loadtxt([*lines, b"0 0 0"], usecols=(0, 1, 2), ndmin=2)[:-1]  # It warns if it is given nothing.
    if len(points) != len(lines):
        raise ValueError("a vertex has no coordinates")
    return points


def numbers_in(text: bytes, dtype: type[np.number]) -> NDArray[Any]:
    """Raises on a word that is no such number, where numpy's quicker ``fromstring`` may just stop."""
    line = text.translate(_LINE_ENDS_TO_SPACES).strip()
    return np.loadtxt([line], dtype, comments=None, ndmin=1) if line else np.empty(0, dtype)


def triangulated(vertices: Floats, corners: Faces, sizes: Faces) -> Faces:
    """Triangles for polygons whose ``sizes`` corners lie end to end: fans, except where a polygon is concave."""
    if sizes.sum() != len(corners) or (sizes < 3).any():
        raise ValueError("its polygons do not have the corners that it declares")
    if len(corners) and not 0 <= corners.min() <= corners.max() < len(vertices):
        raise ValueError("a face names a vertex that the file does not hold")
    check_triangle_count(int((sizes - 2).sum()))
    if (sizes == 3).all():
        return corners.reshape(-1, 3)
    polygon = np.repeat(np.arange(len(sizes)), sizes - 2)
    starts = np.cumsum(sizes) - sizes
    first_faces = np.cumsum(sizes - 2) - (sizes - 2)
    second = starts[polygon] + np.arange(len(polygon)) - first_faces[polygon] + 1
    faces = corners[np.stack([starts[polygon], second, second + 1], axis=1)]
    a, b, c = vertices[faces.T]
    normals = np.cross(b - a, c - a)
    overall = np.add.reduceat(normals, first_faces)
    for each in np.unique(polygon[(normals * overall[polygon]).sum(axis=1) < 0]):
        ring = corners[starts[each] : starts[each] + sizes[each]]
        faces[first_faces[each] : first_faces[each] + len(ring) - 2] = ring[_ears(vertices[ring], overall[each])]
    return faces


def _ears(ring: Floats, normal: Floats) -> Faces:
    from manifold3d import triangulate

    axis = int(np.abs(normal).argmax())
    flat = ring[:, [(axis + 1) % 3, (axis + 2) % 3]] * [np.sign(normal[axis]), 1.0]
    return np.asarray(triangulate([np.ascontiguousarray(flat)]), dtype=np.int64)
