"""COLLADA: every geometry that the scene instantiates, through its nodes' transforms.

The unit applies and ``up_axis`` does not, as in RViz. Whatever could hold geometry and is not understood is refused.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cell_scene.cell.files.refusal import check_triangle_count
from cell_scene.cell.files.xml import Element, parse_xml
from cell_scene.cell.meshes.formats import Content, Faces, numbers_in, triangulated
from cell_scene.geometry.poses import IDENTITY, Floats, pose_from_xyz_rpy, rotation_about, transform_points

_MAX_NODES = 100_000
_BODIES = ("instance_geometry", "instance_controller", "instance_node")
_PRIMITIVES = ("triangles", "polylist", "polygons", "trifans", "tristrips")


def read_collada(data: bytes) -> Content:
    root = parse_xml(data, "SCENE_MESH_INVALID", long_texts=True)
    if root.tag != "COLLADA":
        raise ValueError("it is not COLLADA")
    document = _Document(root)
    vertices = [np.empty((0, 3))]
    faces = [np.empty((0, 3), dtype=np.int64)]
    vertex_count = face_count = 0
    for geometry, scene_from_node in document.instances():
        for points, triangles in document.parts_of(geometry):
            check_triangle_count(face_count := face_count + len(triangles))
            mirrored = np.linalg.det(scene_from_node[:3, :3]) < 0
            vertices.append(transform_points(scene_from_node, points))
            faces.append((triangles[:, ::-1] if mirrored else triangles) + vertex_count)
            vertex_count += len(points)
    unit = root.find("asset/unit")
    unit_m = 1.0 if unit is None else float(unit.get("meter", "1"))
    if not 0 < unit_m < np.inf:
        raise ValueError(f"its unit is {unit_m} m")
    return Content(np.concatenate(vertices), np.concatenate(faces), unit_m)


class _Document:
    def __init__(self, root: Element) -> None:
        self._root = root
        self._by_id: dict[tuple[str, str], list[Element]] = {}
        for element in root.iter("visual_scene", "node", "geometry"):
            self._by_id.setdefault((element.tag, f"#{element.get('id')}"), []).append(element)
        self._parts: dict[Element, list[tuple[Floats, Faces]]] = {}
        if any(unit.getparent() is not root.find("asset") for unit in root.iterfind(".//asset/unit")):
            raise ValueError("parts of it have units of their own")

    def _target(self, instance: Element) -> Element:
        tag = instance.tag.removeprefix("instance_")
        url = instance.get("url", "")
        found = self._by_id.get((tag, url), [])
        if len(found) != 1:
            raise ValueError(f"it holds {len(found)} <{tag}> elements for the reference {url!r}")
        return found[0]

    def instances(self) -> Iterator[tuple[Element, Floats]]:
        chosen = self._root.find("scene/instance_visual_scene")
        scenes = self._root.findall("library_visual_scenes/visual_scene") if chosen is None else [self._target(chosen)]
        waiting = [(scene, IDENTITY) for scene in scenes]
        visits = 0
        for node, scene_from_node in waiting:
            for child in node:
                if (visits := visits + 1) > _MAX_NODES:
                    raise ValueError(f"its nodes instantiate themselves, or hold over {_MAX_NODES:,} elements")
                match child.tag:
                    case "matrix" | "translate" | "rotate" | "scale":
                        scene_from_node = scene_from_node @ _transform(child)
                    case "instance_controller" | "skew" | "lookat" if next(node.iter(*_BODIES), None) is not None:
                        raise ValueError(f"it uses <{child.tag}>; apply it to the vertices when exporting")
            for child in node:
                if child.tag == "instance_geometry":
                    yield self._target(child), scene_from_node
                elif child.tag in ("node", "instance_node"):
                    waiting.append((child if child.tag == "node" else self._target(child), scene_from_node))

    def parts_of(self, geometry: Element) -> list[tuple[Floats, Faces]]:
        if geometry not in self._parts:
            if (mesh := geometry.find("mesh")) is None:
                raise ValueError(f"its geometry {geometry.get('id')!r} is not a <mesh>")
            primitives = [child for child in mesh if child.tag in _PRIMITIVES and child.get("count") != "0"]
            self._parts[geometry] = [_part(mesh, primitives)] if primitives else []
        return self._parts[geometry]


def _part(mesh: Element, primitives: list[Element]) -> tuple[Floats, Faces]:
    points = _positions(mesh)
    faces = np.concatenate([_faces(each, points) for each in primitives])
    used = np.bincount(faces.ravel(), minlength=len(points)) > 0
    return points[used], (np.cumsum(used) - 1)[faces]


def _numbers(element: Element | None, dtype: type[np.number] = np.float64) -> NDArray[Any]:
    return numbers_in(("" if element is None else element.text or "").encode(), dtype)


def _transform(element: Element) -> Floats:
    numbers = _numbers(element)
    match element.tag, len(numbers):
        case "matrix", 16:
            return numbers.reshape(4, 4)
        case "translate", 3:
            return pose_from_xyz_rpy(numbers)
        case "scale", 3:
            return np.diag([*numbers, 1.0])
        case "rotate", 4:
            return rotation_about(numbers[:3] / (np.linalg.norm(numbers[:3]) or 1.0), np.radians(numbers[3]))
    raise ValueError(f"a <{element.tag}> holds {len(numbers)} numbers")


def _positions(mesh: Element) -> Floats:
    named = mesh.find("vertices/input[@semantic='POSITION']")
    url = "" if named is None else named.get("source")
    source = next((each for each in mesh.findall("source") if f"#{each.get('id')}" == url), None)
    if source is None or (accessor := source.find("technique_common/accessor")) is None:
        raise ValueError("a mesh has no vertex positions")
    count, stride, offset = (int(accessor.get(key, "0")) for key in ("count", "stride", "offset"))
    numbers = _numbers(source.find("float_array"))[offset:]
    if stride < 3 or len(numbers) < count * stride:
        raise ValueError(f"it is cut short, with {len(numbers):,} coordinates for {count:,} vertices")
    return numbers[: len(numbers) // stride * stride].reshape(-1, stride)[:, :3]


def _faces(primitive: Element, points: Floats) -> Faces:
    offsets = [(each.get("semantic"), int(each.get("offset", "0"))) for each in primitive.findall("input")]
    if "VERTEX" not in dict(offsets):
        raise ValueError(f"a <{primitive.tag}> names no vertices")
    column = slice(dict(offsets)["VERTEX"], None, max(offset for _, offset in offsets) + 1)
    check_triangle_count(int(primitive.get("count", "0")))
    # The holes of a <ph> polygon are filled: that only adds.
    lists = [_numbers(each, np.int64)[column] for each in primitive.iter("p")]
    corners = np.concatenate([np.empty(0, dtype=np.int64), *lists])
    sizes = np.array([len(each) for each in lists], dtype=np.int64)
    if primitive.tag == "triangles":
        sizes = np.full(len(corners) // 3, 3)
    elif primitive.tag == "polylist":
        sizes = _numbers(primitive.find("vcount"), np.int64)
    if len(sizes) < int(primitive.get("count", "0")):
        raise ValueError(
            f"it is cut short, with {len(sizes):,} {primitive.tag} where it counts {primitive.get('count')}"
        )
    if primitive.tag in ("trifans", "tristrips"):
        corners = np.concatenate([_unrolled(primitive.tag, each) for each in lists])
        sizes = np.full(len(corners) // 3, 3)
    return triangulated(points, corners, sizes)


def _unrolled(tag: str, corners: Faces) -> Faces:
    i = np.arange(len(corners) - 2)
    picks = (0 * i, i + 1, i + 2) if tag == "trifans" else (i + i % 2, i + 1 - i % 2, i + 2)
    return corners[np.stack(picks, axis=1)].ravel()
