"""STL and OBJ, read strictly: lenient readers return part of a damaged file, and a part is too small.

Each reader gives vertices, faces and the unit in metres, or raises ValueError with the cause.
"""

import re

import numpy as np
from numpy.typing import NDArray

from cell_scene.cell.urdf.refusal import check_triangle_count
from cell_scene.geometry.poses import Floats

type Faces = NDArray[np.int64]

_STL_HEADER_BYTES = 84
_STL_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
_STL_VERTEX = re.compile(rb"vertex\s+(\S+\s+\S+\s+\S+)")
_STL_NAMES = re.compile(rb"solid[^\r\n]*")


def read_stl(data: bytes) -> tuple[Floats, Faces, float]:
    # Binary files may begin with "solid" too, but the triangle count of any within the limit holds a zero byte.
    corners = _binary_corners(data) if b"\0" in data[:_STL_HEADER_BYTES] else _ascii_corners(data)
    return corners, np.arange(len(corners)).reshape(-1, 3), 1.0


def _binary_corners(data: bytes) -> Floats:
    declared = int.from_bytes(data[80:_STL_HEADER_BYTES], "little")
    held = max(len(data) - _STL_HEADER_BYTES, 0) // _STL_FACET.itemsize
    if held != declared:
        fault = "cut short" if held < declared else "damaged"
        raise ValueError(f"it is {fault}, with {held:,} triangles where its header counts {declared:,}")
    check_triangle_count(held)
    facets = np.frombuffer(data[_STL_HEADER_BYTES:], _STL_FACET, held)
    return facets["corners"].reshape(-1, 3).astype(np.float64)


def _ascii_corners(data: bytes) -> Floats:
    text = _STL_NAMES.sub(b"solid", data.lower()).rstrip()
    if not text:
        raise ValueError("it is empty")
    if b"solid" not in text[:_STL_HEADER_BYTES]:
        raise ValueError("it is neither binary nor ASCII STL")
    if not text.endswith((b"endsolid", b"end solid")):
        raise ValueError("it is cut short, with no endsolid")
    check_triangle_count(facets := text.count(b"endfacet"))
    corners = np.array(b" ".join(_STL_VERTEX.findall(text)).split(), dtype=np.float64).reshape(-1, 3)
    if len(corners) != 3 * facets or text.count(b"facet") != 2 * facets:
        raise ValueError(f"it is damaged, with {len(corners):,} vertices for {facets:,} facets")
    return corners


def read_obj(data: bytes) -> tuple[Floats, Faces, float]:
    """OBJ has no end mark, but vertices come before their faces, so a cut leaves some unused."""
    vertices: list[list[str]] = []
    corners: list[int] = []
    sizes: list[int] = []
    in_lines: list[int] = []
    check_triangle_count(data.count(b"\nf "))
    for line in re.sub(r"\\\r?\n", " ", data.decode("utf-8-sig", "replace")).splitlines():
        match line.partition("#")[0].split():
            case ["v", x, y, z, *_]:
                vertices.append([x, y, z])
            case ["f", *words] if len(words) >= 3:
                corners += _obj_indices(words, len(vertices))
                sizes.append(len(words))
            case ["l" | "p", *words]:
                in_lines += _obj_indices(words, len(vertices))
            case ["v" | "f", *_]:
                raise ValueError(f"it is cut short or damaged at {line.strip()!r}")
            case ["surf" | "call", *_]:
                raise ValueError("it holds free-form surfaces or other files, not only polygons")
    points = np.array(vertices, dtype=np.float64).reshape(-1, 3)
    faces = triangulated(points, np.array(corners, dtype=np.int64), np.array(sizes, dtype=np.int64))
    unused = np.isin(np.arange(len(points)), corners + in_lines, invert=True)
    if sizes and unused.any():
        raise ValueError(f"it seems cut short, since no face uses {unused.sum():,} of its vertices")
    return points, faces, 1.0


def _obj_indices(words: list[str], vertex_count: int) -> list[int]:
    numbers = (int(word.partition("/")[0]) for word in words)
    return [number - 1 if number >= 0 else vertex_count + number for number in numbers]


def triangulated(vertices: Floats, corners: Faces, sizes: Faces) -> Faces:
    """Triangles for polygons whose ``sizes`` corners lie end to end: fans, except where a polygon is concave."""
    if sizes.sum() != len(corners) or (sizes < 3).any():
        raise ValueError("its polygons do not have the corners that it declares")
    if len(corners) and not 0 <= corners.min() <= corners.max() < len(vertices):
        raise ValueError("a face names a vertex that the file does not hold")
    check_triangle_count(int((sizes - 2).sum()))
    polygon = np.repeat(np.arange(len(sizes)), sizes - 2)
    starts, first_faces = np.cumsum(sizes) - sizes, np.cumsum(sizes - 2) - (sizes - 2)
    second = starts[polygon] + np.arange(len(polygon)) - first_faces[polygon] + 1
    faces = corners[np.stack([starts[polygon], second, second + 1], axis=1)]
    if (sizes > 3).any():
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
