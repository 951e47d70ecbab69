"""Mesh files as collision shapes: merged, scaled to metres, and of a size that can be meant."""

from collections.abc import Callable, Sequence
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cell_scene.cell.files.refusal import MAX_MESH_BYTES, MAX_SIZE_M, MeshRefused, Refusal, read_bytes
from cell_scene.cell.meshes.collada import read_collada
from cell_scene.cell.meshes.formats import Content, Faces
from cell_scene.cell.meshes.obj import read_obj
from cell_scene.cell.meshes.stl import read_stl
from cell_scene.geometry.poses import IDENTITY, Floats
from cell_scene.geometry.shapes import Mesh
from cell_scene.geometry.triangles import is_closed

MIN_SIZE_M = 0.002
MAX_UNSCALED_SIZE_M = 10.0
"""Beyond this, a mesh that nothing scales is far more often in millimetres than a hall-sized machine."""

_READERS: dict[str, Callable[[bytes], Content]] = {
    ".stl": read_stl,
    ".obj": read_obj,
    ".dae": read_collada,
}
_INVALID = "SCENE_MESH_INVALID"
_LARGEST_COORDINATE = 1e9
_HASH_FACTORS = np.array([0x1E3779B97F4A7C15, 0x3F58476D1CE4E5B9, 0x14D049BB133111EB])


class Triangles(NamedTuple):
    """A file's content, in its own unit; ``unit_m`` is 1 unless the file states another."""

    name: str
    vertices: Floats
    faces: Faces
    unit_m: float


def load_mesh(
    path: Path, scale: Sequence[float] = (1.0, 1.0, 1.0), body_from_shape: Floats = IDENTITY, label: str = ""
) -> Mesh:
    """Every body of an STL, OBJ or COLLADA file, as one shape. Raises ``MeshRefused``."""
    return placed_mesh(read_triangles(path), scale, body_from_shape, label or path.name)


def read_triangles(path: Path) -> Triangles:
    try:
        data = read_bytes(path, MAX_MESH_BYTES, "SCENE_MESH_MISSING")
    except Refusal as refusal:
        raise MeshRefused(refusal.code, refusal.cause, refusal.remedy) from refusal
    if (read := _READERS.get(path.suffix.lower())) is None:
        raise MeshRefused(_INVALID, f"{path.name} is not an STL, OBJ or DAE file.", "Convert it to one of those.")
    try:
        with np.errstate(all="ignore"):
            content = read(data)
            vertices, faces = _merged(content.vertices, content.faces)
        if content.sign_of_cut:
            _require_closed(faces, content.sign_of_cut)
        return Triangles(path.name, vertices, faces, content.unit_m)
    except Refusal as refusal:
        raise MeshRefused(
            refusal.code, f"The mesh {path.name} cannot be used. {refusal.cause}", refusal.remedy
        ) from refusal
    except (ValueError, OverflowError) as error:
        remedy = "Export it again. If it comes from Git LFS, run `git lfs pull`."
        raise MeshRefused(_INVALID, f"The mesh {path.name} cannot be used: {str(error)[:200]}.", remedy) from error


def _require_closed(faces: Faces, sign_of_cut: str) -> None:
    if not is_closed(faces):
        raise ValueError(f"it seems cut short, since its surface is open and {sign_of_cut}")


def placed_mesh(triangles: Triangles, scale: Sequence[float], body_from_shape: Floats, label: str) -> Mesh:
    factors = [each * triangles.unit_m for each in scale]
    if not all(factors):
        raise MeshRefused(_INVALID, f"A scale of 0 flattens the mesh {triangles.name}.", "Give its true scale.")
    vertices_m = triangles.vertices * factors
    _check_size(triangles.name, vertices_m, scaled=any(abs(each) != 1 for each in factors))
    mirrored = prod(factors) < 0
    faces = triangles.faces[:, ::-1] if mirrored else triangles.faces
    return Mesh(vertices_m, faces, body_from_shape=body_from_shape, label=label)


def _check_size(name: str, vertices_m: Floats, *, scaled: bool) -> None:
    columns = vertices_m.T.copy()
    low, high = columns.min(axis=1), columns.max(axis=1)
    size_m, reach_m = max((high - low).tolist()), max(-min(low.tolist()), *high.tolist())
    millimetres = "If the file is in millimetres, scale it by 0.001 or export it in metres."
    if size_m >= (MAX_SIZE_M if scaled else MAX_UNSCALED_SIZE_M):
        cause, remedy = f"would be {size_m:.4g} m across", millimetres
    elif reach_m >= MAX_SIZE_M:
        cause, remedy = f"would lie {reach_m:.4g} m from its origin", millimetres
    elif size_m < MIN_SIZE_M:
        cause, remedy = f"would be only {size_m * 1000:.3g} mm across", "If the file is in metres, remove its scale."
    else:
        return
    raise MeshRefused("SCENE_MESH_IMPLAUSIBLE", f"The mesh {name} {cause}.", remedy)


def _merged(vertices: Floats, faces: Faces) -> tuple[Floats, Faces]:
    """Equal vertices become one, so that a closed surface is seen to be closed. Faces keep their order."""
    if not len(faces):
        raise ValueError("it holds no triangles")
    if not -_LARGEST_COORDINATE < vertices.min() <= vertices.max() < _LARGEST_COORDINATE:
        raise ValueError("a coordinate is not a finite number of any plausible size")
    nanos = np.rint(scaled := vertices * 1e9, out=scaled).astype(np.int64)
    # Sorting by one hash is several times quicker than by three coordinates; equality is still judged on those.
    order = _order_of(nanos @ _HASH_FACTORS)
    ordered = nanos.take(order, axis=0)
    x, y, z = (ordered[1:] != ordered[:-1]).T
    is_new = np.concatenate([[True], x | y | z])
    renumbered = np.empty(len(vertices), dtype=np.int64)
    renumbered[order] = np.cumsum(is_new) - 1
    faces = renumbered.take(faces)
    a, b, c = faces.T
    if not (has_area := (a != b) & (b != c) & (c != a)).any():
        raise ValueError("none of its triangles has an area")
    return ordered.compress(is_new, axis=0) / 1e9, faces.compress(has_area, axis=0)


def _order_of(hashes: NDArray[np.int64]) -> NDArray[np.int64]:
    """An argsort, from a plain sort with the index in the lowest bits. Only that is vectorised on every processor."""
    index_bits = (1 << len(hashes).bit_length()) - 1
    nearly = np.sort(hashes & ~index_bits | np.arange(len(hashes))) & index_bits
    return nearly.take(hashes.take(nearly).argsort(kind="stable"))
