"""Wavefront OBJ. It has no end mark, so a cut shows only in what the file has begun and not finished."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from itertools import takewhile

import numpy as np

from cell_scene.cell.files.refusal import check_triangle_count
from cell_scene.cell.meshes.formats import Content, Faces, numbers_in, points_in, triangulated, with_unix_line_ends

_VERTEX = re.compile(rb"\n[ \t]*v\b(.*)")
_FACE = re.compile(rb"\n[ \t]*f\b(.*)")
_LINE_OR_POINT = re.compile(rb"\n[lp] ([\d/ ]*)")
_ELEMENT = re.compile(rb"\s*[flp]\s")
_HEADING = re.compile(rb"\s*(o|g|usemtl)\s+(?!default\b)[^#\s]")


def read_obj(data: bytes) -> Content:
    text = b"\n" + with_unix_line_ends(data).removeprefix(BOM_UTF8)
    if b"\\" in text:  # One byte is found far sooner than two.
        text = text.replace(b"\\\n", b" ")
    if re.search(rb"\n(surf|call)\s", text):
        raise ValueError("it holds free-form surfaces or calls other files, and only its own polygons are read")
    polygons = _FACE.findall(text)
    check_triangle_count(len(polygons))
    points = points_in(_VERTEX.findall(text))
    # No vertex has the number 0, so it can end each polygon.
    numbers = _vertex_numbers(b"\n0 ".join([*polygons, b""]))
    sizes = np.diff(np.flatnonzero(numbers == 0), prepend=-1) - 1
    if len(sizes) != len(polygons):
        raise ValueError("a face names a vertex that the file does not hold")
    corners = numbers[numbers != 0] - 1
    if (counts_back := corners < 0).any():
        vertex_starts, face_starts = ([each.start() for each in kind.finditer(text)] for kind in (_VERTEX, _FACE))
        corners += counts_back * np.repeat(np.searchsorted(vertex_starts, face_starts) + 1, sizes)
    faces = triangulated(points, corners, sizes)
    if not polygons:
        return Content(points, faces)
    if len(unused := np.flatnonzero(np.bincount(corners, minlength=len(points)) == 0) + 1):
        in_lines = _vertex_numbers(b" ".join(_LINE_OR_POINT.findall(text)))
        if stray := len(np.setdiff1d(unused, in_lines)):
            raise ValueError(f"it seems cut short, since no face uses {stray:,} of its vertices")
    last_corners = polygons[-1].partition(b"#")[0].split()
    _check_ending(text, last_corners)
    return Content(points, faces, 1.0, _sign_of_cut(text, last_corners[0]))


def _vertex_numbers(corners: bytes) -> Faces:
    return numbers_in(re.sub(rb"/\S*", b"", re.sub(rb"#.*", b"", corners)), np.int64)


def _check_ending(text: bytes, last_corners: list[bytes]) -> None:
    lines = _lines_backwards(text)
    unended = next(lines).strip().removesuffix(b"\0").removesuffix(b"\x1a")
    if _ELEMENT.match(unended):
        is_whole = len({re.sub(rb"[-\d]+", b"1", corner) for corner in last_corners}) == 1
    else:
        is_whole = not unended or (unended.startswith(b"#") and not unended.endswith(b"\0"))
        if any(map(_HEADING.match, takewhile(lambda line: not _ELEMENT.match(line), lines))):
            raise ValueError("it seems cut short, since it ends with the heading of a body that has no faces")
    if not is_whole:
        raise ValueError("it is cut short, in the middle of its last line")


def _lines_backwards(text: bytes) -> Iterator[bytes]:
    end = len(text)
    while (start := text.rfind(b"\n", 0, end)) >= 0:
        yield text[start + 1 : end]
        end = start


def _sign_of_cut(text: bytes, corner: bytes) -> str:
    if _ELEMENT.match(next(_lines_backwards(text))):
        return "its last line has no end"
    numbers = corner.split(b"/")
    for place, kind in enumerate((b"vt", b"vn")[: len(numbers) - 1], 1):
        count = text.count(b"\n%s " % kind)
        follower = rb"\s" if place == len(numbers) - 1 else b"/"
        if count and numbers[place].isdigit() and not re.search(rb"/%d%s" % (count, follower), text):
            return f"no face uses its last `{kind.decode()}` line"
    return ""
