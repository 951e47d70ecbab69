"""Mesh files as collision shapes: merged, scaled to metres, and of a size that can be meant."""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cell_scene.cell.files.refusal import MAX_MESH_BYTES, MAX_SIZE_M, MeshRefused, Refusal, read_bytes
from cell_scene.cell.meshes.collada import read_collada
from cell_scene.cell.meshes.formats import Content, Faces
from cell_scene.cell.meshes.kept import read_or_recall
from cell_scene.cell.meshes.libraries import read_glb, read_gltf, read_ply, read_step
from cell_scene.cell.meshes.obj import read_obj
from cell_scene.cell.meshes.stl import read_stl
from cell_scene.geometry.poses import IDENTITY, Floats
from cell_scene.geometry.shapes import Mesh
from cell_scene.geometry.triangles import is_closed

MIN_SIZE_M = 0.002
MAX_UNSCALED_SIZE_M = 10.0
"""Beyond this, a mesh that nothing scales is far more often in millimetres than a hall-sized machine."""

_FROM_MILLIMETRES = 0.001
_IF_MILLIMETRES = "If the file is in millimetres, scale it by 0.001. If its size is right, state a scale of 1."
_READERS: dict[str, Callable[[bytes], Content]] = {
    ".stl": read_stl,
    ".obj": read_obj,
    ".dae": read_collada,
    ".ply": partial(read_or_recall, read_ply),
    ".glb": partial(read_or_recall, read_glb),
    ".step": partial(read_or_recall, read_step),
    ".stp": partial(read_or_recall, read_step),
}
_INVALID = "SCENE_MESH_INVALID"
_LARGEST_COORDINATE = 1e9
_HASH_FACTORS = np.array([0x1E3779B97F4A7C15, 0x3F58476D1CE4E5B9, 0x14D049BB133111EB])


class SizeDoubt(NamedTuple):
    """``is_absurd``: no cell could hold it, so it loads only if its scale is stated."""

    cause: str
    remedy: str
    is_absurd: bool = False
    code: str = "SCENE_MESH_IMPLAUSIBLE"


class Triangles(NamedTuple):
    """A file's content, in its own unit; ``unit_m`` is 1 unless the file states another."""

    name: str
    vertices: Floats
    faces: Faces
    unit_m: float


def load_mesh(
    path: Path,
    scale: Sequence[float] | None = None,
    body_from_shape: Floats = IDENTITY,
    label: str = "",
    *,
    on_doubt: Callable[[SizeDoubt], None] | None = None,
) -> Mesh:
    """Reads every body of an STL, OBJ, COLLADA, PLY, glTF, GLB or STEP file as one shape.

    Args:
        path: The file. Its ending says what it is.
        scale: For each axis, on top of any unit that the file states. It settles the mesh's size, whatever that is.
        body_from_shape: The shape's pose in its body, in metres.
        label: By default the file's name.
        on_doubt: Is told of a size that is hard to believe. Without it, such a mesh is refused.

    Returns:
        The mesh in metres, with equal vertices merged.

    Raises:
        MeshRefused: The file is missing, damaged or too large, or its size is in doubt.
    """
    return placed_mesh(read_triangles(path), scale, body_from_shape, label or path.name, on_doubt)


def read_triangles(path: Path) -> Triangles:
    try:
        data = read_bytes(path, MAX_MESH_BYTES, "SCENE_MESH_MISSING")
    except Refusal as refusal:
        raise MeshRefused(refusal.code, refusal.cause, refusal.remedy) from refusal
    readers = _READERS | {".gltf": partial(read_gltf, folder=path.parent)}
    if (read := readers.get(path.suffix.lower())) is None:
        cause = f"{path.name} is not an STL, OBJ, DAE, PLY, glTF, GLB or STEP file."
        raise MeshRefused(_INVALID, cause, "Convert it to one of those.")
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


def placed_mesh(
    triangles: Triangles,
    scale: Sequence[float] | None,
    body_from_shape: Floats,
    label: str,
    on_doubt: Callable[[SizeDoubt], None] | None,
) -> Mesh:
    """`load_mesh` of a file that has been read."""
    factors = [each * triangles.unit_m for each in scale or (1.0, 1.0, 1.0)]
    if not all(factors):
        raise MeshRefused(_INVALID, f"A scale of 0 flattens the mesh {triangles.name}.", "Give its true scale.")
    if max(map(abs, factors)) >= _LARGEST_COORDINATE:
        raise MeshRefused(_INVALID, f"The scale of the mesh {triangles.name} is out of range.", "Give its true scale.")
    mirrored = prod(factors) < 0
    faces = triangles.faces[:, ::-1] if mirrored else triangles.faces
    mesh = Mesh(triangles.vertices * factors, faces, body_from_shape=body_from_shape, label=label)
    if doubt := _doubt_about(mesh, triangles.name, scale, triangles.unit_m):
        if on_doubt is None or (doubt.is_absurd and scale is None):
            raise MeshRefused(doubt.code, doubt.cause, doubt.remedy)
        on_doubt(doubt)
    return mesh


def _doubt_about(mesh: Mesh, name: str, scale: Sequence[float] | None, unit_m: float) -> SizeDoubt | None:
    """``scale`` is None unless it was stated. ``unit_m`` is the file's own unit."""
    columns = mesh.vertices_m.T.copy()
    low = columns.min(axis=1)
    high = columns.max(axis=1)
    size_m = float((high - low).max())
    reach_m = float(max(-low.min(), high.max()))
    has_unit = scale is not None or unit_m != 1
    if size_m >= (MAX_SIZE_M if has_unit else MAX_UNSCALED_SIZE_M):
        return SizeDoubt(f"The mesh {name} would be {size_m:.4g} m across.", _IF_MILLIMETRES, size_m >= MAX_SIZE_M)
    if reach_m >= MAX_SIZE_M:
        return SizeDoubt(f"The mesh {name} would lie {reach_m:.4g} m from its origin.", _IF_MILLIMETRES, True)
    could_be_metres = scale is not None and max(map(abs, scale)) <= _FROM_MILLIMETRES
    if size_m < (MAX_UNSCALED_SIZE_M * _FROM_MILLIMETRES if could_be_metres else MIN_SIZE_M):
        cause = f"The mesh {name} would be only {size_m * 1000:.3g} mm across."
        return SizeDoubt(cause, "If the file is in metres, remove its scale.")
    return None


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
