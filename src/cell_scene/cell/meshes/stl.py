"""Binary and ASCII STL."""

import re

import numpy as np

from cell_scene.cell.files.refusal import check_triangle_count
from cell_scene.cell.meshes.formats import Content, points_in, with_unix_line_ends

_HEADER_BYTES = 84
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
_VERTEX = re.compile(rb"vertex(.*)")
_NAMES = re.compile(rb"solid(.*)")


def read_stl(data: bytes) -> Content:
    # Binary files may begin with "solid" too, but the triangle count of any within the limit holds a zero byte.
    return _binary(data) if b"\0" in data[:_HEADER_BYTES] else _ascii(data)


def _binary(data: bytes) -> Content:
    declared = int.from_bytes(data[80:_HEADER_BYTES], "little")
    held = max(len(data) - _HEADER_BYTES, 0) // _FACET.itemsize
    if held != declared:
        fault = "cut short" if held < declared else "damaged"
        raise ValueError(f"it is {fault}, with {held:,} triangles where its header counts {declared:,}")
    check_triangle_count(held)
    facets = np.frombuffer(memoryview(data)[_HEADER_BYTES:], _FACET, held)
    # A download that reserved its space and then broke off leaves zeros.
    sign = "it ends in zeros" if data.endswith(bytes(_FACET.itemsize)) else ""
    return Content(facets["corners"].astype(np.float64).reshape(-1, 3), np.arange(3 * held).reshape(-1, 3), 1.0, sign)


def _ascii(data: bytes) -> Content:
    parts = _NAMES.split(with_unix_line_ends(data).lower())
    text = b"solid".join(parts[::2]).rstrip()
    if not text:
        raise ValueError("it is empty")
    if b"solid" not in text[:_HEADER_BYTES]:
        raise ValueError("it is neither binary nor ASCII STL")
    if not text.endswith((b"endsolid", b"end solid")):
        raise ValueError("it is cut short, with no endsolid")
    if not parts[-1] and _is_cut_in_last_name(parts[1::2]):
        raise ValueError("it is cut short, in the middle of its last line")
    check_triangle_count(facets := text.count(b"endfacet"))
    numbered: dict[bytes, int] = {}  # Each vertex is written about six times, and parsed once.
    corners = [numbered.setdefault(line, len(numbered)) for line in _VERTEX.findall(text)]
    if len(corners) != 3 * facets:
        raise ValueError(f"it is damaged, with {len(corners):,} lines of vertices for {facets:,} facets")
    return Content(points_in(list(numbered)), np.array(corners, dtype=np.int64).reshape(-1, 3))


def _is_cut_in_last_name(names: list[bytes]) -> bool:
    """``names`` follow each `solid` and `endsolid` in turn. Some exporters never repeat a name at the end."""
    *_, end_before, begun, ended = (name.strip() for name in (b"", b"", *names))
    is_part = begun != ended and begun.startswith(ended) and bool(ended or end_before)
    return is_part or ended.endswith(b"\0\0")
