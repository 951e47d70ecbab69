"""<link> elements and their collision geometry."""

from collections.abc import Callable, Sequence
from pathlib import Path

from cell_scene.cell.files.refusal import MAX_FRAGMENT_TRIANGLES, MAX_SIZE_M, MeshRefused
from cell_scene.cell.files.xml import (
    Element,
    Fault,
    Report,
    allow_attributes,
    local_name,
    numbers_of,
    refuse_misspelt_children,
    text_of,
)
from cell_scene.cell.meshes.load import SizeDoubt, Triangles, placed_mesh, read_triangles
from cell_scene.cell.urdf.fragment import Link
from cell_scene.cell.urdf.locate import Locator
from cell_scene.cell.urdf.origins import origin_of
from cell_scene.cell.urdf.typos import ATTRIBUTES, SLIP, forgive_typos, is_all
from cell_scene.errors import did_you_mean
from cell_scene.geometry.poses import IDENTITY, Floats, pose_from_xyz_rpy
from cell_scene.geometry.shapes import Box, Cylinder, Shape, Sphere

# Franka's and early urdfdom's coarse stand-ins, beside the real <collision>.
_SECOND_GEOMETRIES = ("self_collision_checking", "collision_checking")
_SHAPES = ("box", "cylinder", "sphere", "capsule", "mesh")
_THINNEST_SIDE_M = 1e-6
_LONGEST_SIDE_M = 1e6


class LinkReader:
    """``covered_by_visuals`` says of a link's name whether its visuals stand in for an absent <collision>."""

    def __init__(
        self, report: Report, package_paths: Sequence[Path], covered_by_visuals: Callable[[str], bool]
    ) -> None:
        self._report = report
        self._covered_by_visuals = covered_by_visuals
        self._locator = Locator(report.path.parent, package_paths)
        self._triangle_count = 0
        self.meshes: dict[Path, Triangles | MeshRefused] = {}

    def read(self, element: Element) -> Link:
        name = text_of(element, "name")
        shapes: list[Shape] = []
        has_collision = False
        for child in element:
            with self._report:
                if child.tag == "collision" and self._is_placeholder(child):
                    continue
                if child.tag == "collision":
                    has_collision = True
                    shapes += self._collision(child)
                elif child.tag == "origin":
                    _check_stray_origin(child, element)
                elif (stray := _stray_geometry(child)) is not None:
                    has_collision = True
                    cause = f"Link {name!r} holds <{local_name(stray)}> where no planner looks for geometry."
                    hint = "" if stray.tag == "collision" else did_you_mean(stray.tag.lower(), ["collision"])
                    raise Fault(stray, cause + hint, "Put it in a <collision> directly under the <link>.")
        visuals = [visual for visual in element.findall("visual") if _holds_a_body(visual)]
        if not has_collision and self._covered_by_visuals(name):
            for visual in visuals:
                with self._report:
                    shapes += self._collision(visual)
        return Link(name, tuple(shapes), bool(visuals), has_collision, self._report.place(element))

    def visuals(self, element: Element) -> tuple[Shape, ...]:
        """Empty if one of them cannot be read."""
        bodies = filter(_holds_a_body, element.findall("visual"))
        with self._report:
            return tuple(shape for visual in bodies for shape in self._collision(visual))
        return ()

    def _is_placeholder(self, collision: Element) -> bool:
        is_empty = all(inner.tag in ("origin", "geometry") for inner in collision.iterdescendants())
        if is_placeholder := is_empty or _has_no_size(collision):
            cause = f"A <collision> {'holds no shape' if is_empty else 'has a size of 0'}, so it is no body."
            self._report.advise(SLIP, collision, cause, "Give its true shape, or remove it.")
        return is_placeholder

    def _collision(self, collision: Element) -> list[Shape]:
        forgive_typos(collision, self._report)
        refuse_misspelt_children(collision, "origin", "geometry", "material")
        for child in collision:
            if child.tag != "geometry" and next(child.iter(*_SHAPES, "collision"), None) is not None:
                raise Fault(child, f"<{child.tag}> lies directly in <collision>.", "Shapes belong in <geometry>.")
        geometries = list(collision.iterchildren("geometry"))
        for holder in (collision, *geometries):
            for key in (key for key in ("xyz", "rpy", "origin", "scale") if holder.get(key) is not None):
                remedy = "A pose belongs in <origin>, and a scale in <mesh>."
                raise Fault(holder, f"<{holder.tag}> has the attribute {key!r}, which is never read.", remedy)
        link_from_shape = origin_of(collision)
        elements = [element for geometry in geometries for element in geometry]
        if not elements:
            remedy = "Add a <geometry> with a box, cylinder, sphere or mesh."
            raise Fault(collision, f"<{collision.tag}> holds no shape.", remedy)
        return [shape for element in elements for shape in self._shapes(element, link_from_shape)]

    def _shapes(self, element: Element, link_from_shape: Floats) -> list[Shape]:
        kind = local_name(element)
        if kind in _SHAPES and (inner := next(element.iterdescendants("origin", "scale", *_SHAPES), None)) is not None:
            remedy = "An <origin> belongs in <collision>, a shape in <geometry>, and a scale is an attribute."
            raise Fault(element, f"<{kind}> holds <{inner.tag}>, which is never read there.", remedy)
        if kind in _SHAPES:
            allow_attributes(element, *ATTRIBUTES[kind])
        match kind:
            case "box":
                x, y, z = self._lengths(element, "size", 3)
                return [Box((x, y, z), body_from_shape=link_from_shape, label=kind)]
            case "sphere":
                return [Sphere(self._lengths(element, "radius")[0], body_from_shape=link_from_shape, label=kind)]
            case "cylinder" | "capsule":
                (radius_m,) = self._lengths(element, "radius")
                (length_m,) = self._lengths(element, "length")
                ends = (-length_m / 2, length_m / 2) if kind == "capsule" else ()
                caps = [link_from_shape @ pose_from_xyz_rpy((0, 0, z)) for z in ends]
                return [
                    Cylinder(radius_m, length_m, body_from_shape=link_from_shape, label=kind),
                    *(Sphere(radius_m, body_from_shape=cap, label=kind) for cap in caps),
                ]
            case "mesh":
                try:
                    return [self._mesh(element, link_from_shape)]
                except MeshRefused as refusal:
                    raise Fault(element, refusal.cause, refusal.remedy, refusal.code) from refusal
        cause = f"<{kind}> is no shape that can be read.{did_you_mean(kind.lower(), _SHAPES)}"
        raise Fault(element, cause, f"Use {', '.join(_SHAPES)}.")

    def _mesh(self, element: Element, link_from_shape: Floats) -> Shape:
        uri = text_of(element, "filename").strip()
        scale = None if element.get("scale") is None else numbers_of(element, "scale", 3)
        path = self._locator.find(uri)
        self._count(0)  # Once past the limit, no further file is read.
        triangles = self._triangles(path)
        self._count(len(triangles.faces))

        def advise(doubt: SizeDoubt) -> None:
            self._report.advise(doubt.code, element, doubt.cause, doubt.remedy, topic=doubt.remedy)

        return placed_mesh(triangles, scale, link_from_shape, path.name, advise)

    def _lengths(self, element: Element, attribute: str, count: int = 1) -> list[float]:
        lengths_m = numbers_of(element, attribute, count)
        if min(lengths_m) < 0 or max(lengths_m) > _LONGEST_SIDE_M:
            cause = f'A {local_name(element)} cannot have {attribute}="{element.get(attribute)}".'
            raise Fault(element, cause, "Give its true size, or remove the <collision> if the link has no body.")
        if max(lengths_m) > MAX_SIZE_M:
            cause = f"The {local_name(element)} measures {max(lengths_m):g} m."
            remedy = "URDF lengths are metres, not mm."
            self._report.advise("SCENE_MESH_IMPLAUSIBLE", element, cause, remedy, topic=remedy)
        if min(lengths_m) == 0:
            cause = f"A {local_name(element)} has a side of 0, so it is taken as a thin sheet or wire."
            self._report.advise(SLIP, element, cause, "Give its true size.")
        return [max(length_m, _THINNEST_SIDE_M) for length_m in lengths_m]

    def _triangles(self, path: Path) -> Triangles:
        if (found := self.meshes.get(path)) is None:
            try:
                found = read_triangles(path)
            except MeshRefused as refusal:
                found = refusal
            self.meshes[path] = found
        if isinstance(found, MeshRefused):
            raise found
        return found

    def _count(self, triangles: int) -> None:
        self._triangle_count += triangles
        if self._triangle_count > MAX_FRAGMENT_TRIANGLES:
            cause = f"The collision meshes add up to over {MAX_FRAGMENT_TRIANGLES:,} triangles."
            raise MeshRefused("SCENE_INPUT_TOO_LARGE", cause, "Export coarser meshes for collision checking.")


def _check_stray_origin(origin: Element, link: Element) -> None:
    """Some descriptions carry an idle one in each link. It is a fault where it seems meant for a <collision>."""
    unplaced = any(each.find("origin") is None for each in link.findall("collision"))
    if unplaced and (origin_of(link) != IDENTITY).any():
        raise Fault(origin, "An <origin> directly in a <link> moves nothing.", "Move it into the <collision>.")


def _stray_geometry(child: Element) -> Element | None:
    """The element, in a link's child other than <collision>, that looks meant as collision geometry."""
    if child.tag in _SECOND_GEOMETRIES:
        return None
    if child.tag in ("visual", "inertial"):
        return next(child.iterdescendants("collision"), None)
    holds_shape = next(child.iter("geometry", *_SHAPES), None) is not None
    return child if holds_shape or did_you_mean(child.tag.lower(), ["collision"]) else None


def _has_no_size(holder: Element) -> bool:
    """Whether all its shapes are primitives that measure 0, as descriptions write for a link without a body."""
    shapes = holder.findall("geometry/*")
    sizes = [shape.get(key, "1") for shape in shapes for key in ATTRIBUTES.get(shape.tag, ("unknown",))]
    return bool(shapes) and all(is_all(size, 0.0) for size in sizes)


def _holds_a_body(visual: Element) -> bool:
    return visual.find("geometry/*") is not None and not _has_no_size(visual)
