"""STL and OBJ, read strictly: lenient readers return part of a damaged file, and a part is too small.

Each reader gives vertices, faces and the unit in metres, or raises ValueError with the cause.
"""

import re
from codecs import BOM_UTF8
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cell_scene.cell.urdf.refusal import check_triangle_count
from cell_scene.geometry.poses import Floats

type Faces = NDArray[np.int64]

_STL_HEADER_BYTES = 84
_STL_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
_STL_VERTEX = re.compile(rb"vertex(.*)")
_STL_NAMES = re.compile(rb"solid[^\r\n]*")
_LINE_ENDS_TO_SPACES = bytes.maketrans(b"\r\n", b"  ")
_OBJ_VERTEX = re.compile(rb"\n[ \t]*v\b(.*)")
_OBJ_FACE = re.compile(rb"\n[ \t]*f\b(.*)")
_OBJ_LINE_OR_POINT = re.compile(rb"\n[lp] ([\d ]*)")


def read_stl(data: bytes) -> tuple[Floats, Faces, float]:
    # Binary files may begin with "solid" too, but the triangle count of any within the limit holds a zero byte.
    read = _binary_stl if b"\0" in data[:_STL_HEADER_BYTES] else _ascii_stl
    return *read(data), 1.0


def _binary_stl(data: bytes) -> tuple[Floats, Faces]:
    declared = int.from_bytes(data[80:_STL_HEADER_BYTES], "little")
    held = max(len(data) - _STL_HEADER_BYTES, 0) // _STL_FACET.itemsize
    if held != declared:
        fault = "cut short" if held < declared else "damaged"
        raise ValueError(f"it is {fault}, with {held:,} triangles where its header counts {declared:,}")
    check_triangle_count(held)
    facets = np.frombuffer(memoryview(data)[_STL_HEADER_BYTES:], _STL_FACET, held)
    return facets["corners"].astype(np.float64).reshape(-1, 3), np.arange(3 * held).reshape(-1, 3)


def _ascii_stl(data: bytes) -> tuple[Floats, Faces]:
    text = _STL_NAMES.sub(b"solid", data.lower()).rstrip()
    if not text:
        raise ValueError("it is empty")
    if b"solid" not in text[:_STL_HEADER_BYTES]:
        raise ValueError("it is neither binary nor ASCII STL")
    if not text.endswith((b"endsolid", b"end solid")):
        raise ValueError("it is cut short, with no endsolid")
    check_triangle_count(facets := text.count(b"endfacet"))
    numbered: dict[bytes, int] = {}  # Each vertex is written about six times, and parsed once.
    corners = [numbered.setdefault(line, len(numbered)) for line in _STL_VERTEX.findall(text)]
    if len(corners) != 3 * facets:
        raise ValueError(f"it is damaged, with {len(corners):,} lines of vertices for {facets:,} facets")
    return _points_in(list(numbered)), np.array(corners, dtype=np.int64).reshape(-1, 3)


def _points_in(lines: list[bytes]) -> Floats:
    """The first three numbers of each line."""
    points = np.loadtxt([*lines, b"0 0 0"], usecols=(0, 1, 2), ndmin=2)[:-1]  # It warns if it is given nothing.
    if len(points) != len(lines):
        raise ValueError("a vertex has no coordinates")
    return points


def numbers_in(text: bytes, dtype: type[np.number]) -> NDArray[Any]:
    """Raises on a word that is no such number, where numpy's quicker ``fromstring`` may just stop."""
    line = text.translate(_LINE_ENDS_TO_SPACES).strip()
    return np.loadtxt([line], dtype, comments=None, ndmin=1) if line else np.empty(0, dtype)


def read_obj(data: bytes) -> tuple[Floats, Faces, float]:
    """OBJ has no end mark, but vertices come before their faces, so a cut leaves some unused."""
    text = b"\n" + re.sub(rb"\\\r?\n", b" ", data.removeprefix(BOM_UTF8))
    if b"\nsurf " in text:
        raise ValueError("it holds free-form surfaces, not only polygons")
    polygons = _OBJ_FACE.findall(text)
    check_triangle_count(len(polygons))
    points = _points_in(_OBJ_VERTEX.findall(text))
    # No vertex has the number 0, so it can end each polygon.
    numbers = numbers_in(re.sub(rb"/\S*", b"", re.sub(rb"#.*", b"", b"\n0 ".join([*polygons, b""]))), np.int64)
    sizes = np.diff(np.flatnonzero(numbers == 0), prepend=-1) - 1
    if len(sizes) != len(polygons):
        raise ValueError("a face names a vertex that the file does not hold")
    corners = numbers[numbers != 0] - 1
    if (counts_back := corners < 0).any():
        vertex_starts, face_starts = (
            [each.start() for each in kind.finditer(text)] for kind in (_OBJ_VERTEX, _OBJ_FACE)
        )
        corners += counts_back * np.repeat(np.searchsorted(vertex_starts, face_starts) + 1, sizes)
    faces = triangulated(points, corners, sizes)
    unused = np.flatnonzero(np.bincount(corners, minlength=len(points)) == 0) + 1
    if polygons and len(unused):
        in_lines = numbers_in(b" ".join(_OBJ_LINE_OR_POINT.findall(text)), np.int64)
        if stray := len(np.setdiff1d(unused, in_lines)):
            raise ValueError(f"it seems cut short, since no face uses {stray:,} of its vertices")
    return points, faces, 1.0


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
    starts, first_faces = np.cumsum(sizes) - sizes, np.cumsum(sizes - 2) - (sizes - 2)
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
