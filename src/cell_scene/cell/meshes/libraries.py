"""PLY, glTF and GLB through trimesh, and STEP through cascadio. Both are imported only when such a file is met.

trimesh returns what it can of a file, and a part is too small. So its result is held against the file's own counts.
"""

import json
import re
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from cell_scene.cell.files.refusal import Refusal, check_triangle_count
from cell_scene.cell.meshes.formats import Content, triangulated
from cell_scene.geometry.poses import Floats, transform_points

STEP_CHORD_MM = 0.05
"""The most by which the triangles of a STEP file leave its curved faces."""

_GLB_JSON_START = 20
_TRIANGLE_FAN = 6
_PLY_COUNT = re.compile(rb"^element +(\w+) +(\d+)", re.MULTILINE)


def read_ply(data: bytes) -> Content:
    header, _, body = data.partition(b"end_header")
    counts = {name: int(count) for name, count in _PLY_COUNT.findall(header)}
    check_triangle_count(counts.get(b"face", 0))
    if b"format ascii" in header and len(body.strip().splitlines()) < sum(counts.values()):
        raise ValueError("it is cut short, with fewer lines than its header counts")
    if not counts.get(b"face"):
        raise ValueError("it holds points and no faces")
    vertices, polygons = _from_library(_ply_polygons, data)
    sizes = np.array([len(polygon) for polygon in polygons], dtype=np.int64)
    faces = triangulated(vertices, np.concatenate(polygons).astype(np.int64), sizes)
    is_unended = b"format ascii" in header and not body[-1:].isspace()
    return Content(vertices, faces, sign_of_cut="its last line has no end" if is_unended else "")


def _ply_polygons(data: bytes) -> tuple[Floats, Any]:
    """trimesh cuts polygons into fans, which is wrong for a concave one, so they are taken as the file has them."""
    from trimesh.exchange.ply import load_ply

    loaded = load_ply(BytesIO(data), fix_texture=False, skip_materials=True)
    rows = loaded["metadata"]["_ply_raw"]["face"]["data"]
    names = rows.keys() if isinstance(rows, dict) else rows.dtype.names
    polygons = rows["vertex_index" if "vertex_index" in names else "vertex_indices"]
    if polygons.dtype.names:  # A binary row starts with its count.
        polygons = polygons["f1"]
    return np.asarray(loaded["vertices"], dtype=np.float64), polygons


def read_glb(data: bytes) -> Content:
    if data[:4] != b"glTF":
        raise ValueError("it is not GLB")
    if len(data) < int.from_bytes(data[8:12], "little"):
        raise ValueError("it is cut short, with fewer bytes than its header counts")
    header = data[_GLB_JSON_START : _GLB_JSON_START + int.from_bytes(data[12:16], "little")]
    return _read_scene(data, "glb", json.loads(header), None)


def read_gltf(data: bytes, folder: Path) -> Content:
    """``folder`` is where the file's buffers are."""
    return _read_scene(data, "gltf", json.loads(data), folder)


def read_step(data: bytes) -> Content:
    try:
        import cascadio
    except ImportError as error:
        remedy = "Install it with `pip install 'cell-scene[step]'`, or export the part as STL."
        raise Refusal("SCENE_MESH_INVALID", "Reading STEP needs the extra `step`.", remedy) from error
    if b"END-ISO-10303-21" not in data[-1000:]:
        raise ValueError("it is cut short, with no END-ISO-10303-21")
    converted = cascadio.load(data, tol_linear=STEP_CHORD_MM, use_parallel=False)
    if not converted:
        raise ValueError("it holds no solid or surface that can be read")
    return read_glb(converted)


def _read_scene(data: bytes, file_type: str, header: Any, folder: Path | None) -> Content:
    """Every instance, through its nodes' transforms. Axes stay as they are, as in MoveIt and pinocchio."""
    import trimesh

    _from_library(_check_features, header)
    resolver = folder and trimesh.resolvers.FilePathResolver(str(folder))
    scene = _from_library(
        trimesh.load, BytesIO(data), file_type, resolver, force="scene", process=False, skip_materials=True
    )
    vertices = [np.empty((0, 3))]
    faces = [np.empty((0, 3), dtype=np.int64)]
    vertex_count = face_count = 0
    for node in scene.graph.nodes_geometry:
        scene_from_node, name = scene.graph[node]
        if not isinstance(part := scene.geometry[name], trimesh.Trimesh):
            continue  # Lines or points.
        face_count += len(part.faces)
        check_triangle_count(face_count)
        used, triangles = np.unique(part.faces, return_inverse=True)
        if len(used) and not 0 <= used[0] <= used[-1] < len(part.vertices):
            raise ValueError("a face names a vertex that the file does not hold")
        winding = -1 if np.linalg.det(scene_from_node[:3, :3]) < 0 else 1
        vertices.append(transform_points(scene_from_node, np.asarray(part.vertices)[used]))
        faces.append(triangles.reshape(-1, 3)[:, ::winding] + vertex_count)
        vertex_count += len(used)
    return Content(np.concatenate(vertices), np.concatenate(faces))


def _check_features(header: Any) -> None:
    """Refuses what bears on a shape, and trimesh would pass over."""
    used = [*header.get("extensionsRequired", ()), *header.get("extensionsUsed", ())]
    features = [name for name in used if re.search("draco|meshopt|quantization|instancing", name)]
    primitives = [primitive for mesh in header.get("meshes", ()) for primitive in mesh["primitives"]]
    if any(primitive.get("mode") == _TRIANGLE_FAN for primitive in primitives):
        features.append("triangle fans")
    if any("sparse" in accessor for accessor in header.get("accessors", ())):
        features.append("sparse accessors")
    if header.get("skins"):
        features.append("skins")
    if features:
        raise ValueError(f"it uses {features[0]}, and only plain triangles are read")


def _from_library(function: Any, *arguments: object, **options: object) -> Any:
    """A damaged file can raise anything in there."""
    try:
        return function(*arguments, **options)
    except ValueError:
        raise
    except Exception as error:
        raise ValueError(f"it is damaged ({type(error).__name__}: {error})") from error
