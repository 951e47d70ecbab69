"""The whole world as one URDF and its SRDF. The planned joints move; the others are fixed where they stand."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from lxml import etree
from manifold3d import Manifold

from cell_scene.errors import CellSceneError
from cell_scene.geometry.convex.hulls import Convex, widened
from cell_scene.geometry.convex.pieces import convex_pieces
from cell_scene.geometry.kinematics import Joint, JointKind
from cell_scene.geometry.poses import IDENTITY, Floats, transform_points
from cell_scene.geometry.shapes import Box, Cylinder, Mesh, Shape, Sphere, outline_of
from cell_scene.geometry.solids import mesh_of
from cell_scene.planners.curobo.scenes import represented
from cell_scene.planners.export.obstacles import numbers
from cell_scene.world.robot import leader_of
from cell_scene.world.world import Body, World

type Element = etree._Element

_TESSERACT = "https://github.com/tesseract-robotics/tesseract"
_MAKE_CONVEX = f"{{{_TESSERACT}}}make_convex"
_CLOSE_M = 0.025
_HULL_SHRINKAGE = 3e-4
"""Tesseract's hull of a mesh file is smaller than the mesh, by up to about half this share of its size."""
_WIDENING = Box((2 * _HULL_SHRINKAGE,) * 3)


class UrdfExport:
    """A world as a URDF and its SRDF.

    The robot's own meshes stay as they are. Every other mesh becomes convex pieces, which planners take as solid.

    Args:
        world: What to write.
        mesh_folder: Where the URDF says that its meshes are. With None, a box stands in for each.

    Attributes:
        meshes: The content of each file that the URDF names.
        boxed: The IDs of the bodies for whose meshes boxes stand in.

    Raises:
        CellSceneError: A name cannot be written as XML.
    """

    def __init__(self, world: World, mesh_folder: Path | None) -> None:
        self._world = world
        self._mesh_folder = mesh_folder
        self.meshes: dict[Path, bytes] = {}
        self.boxed: set[str] = set()
        self.urdf = _text(self._urdf)
        self.srdf = srdf_of(world)

    def _urdf(self) -> Element:
        world = self._world
        kinematics = self._world.cell.kinematics
        robot = etree.Element("robot", name=world.cell.name, nsmap={"tesseract": _TESSERACT})
        robot.set(_MAKE_CONVEX, "true")
        etree.SubElement(robot, "link", name=world.root_link)
        for joint in kinematics.joints:
            self._add_link(robot, joint.child, world.get(joint.child), world.link_from_body(joint.child))
            self._add_joint(robot, joint)
        for name, body in world.items():
            if name not in kinematics.link_row:
                self._add_link(robot, name, body, IDENTITY)
                self._add_joint(robot, Joint(f"{name}.mount", JointKind.FIXED, body.carrier, name, body.pose))
        return robot

    def _add_link(self, robot: Element, name: str, body: Body | None, link_from_body: Floats) -> None:
        link = etree.SubElement(robot, "link", name=name)
        for shape in _exported_shapes(body) if body else ():
            if isinstance(shape, Mesh) and self._mesh_folder is None:
                self.boxed.add(name)
                (shape,) = represented([shape], "cuboid")
            tag, attributes = self._geometry(shape)
            for role in ("visual", "collision"):
                element = etree.SubElement(link, role)
                _add_origin(element, link_from_body @ shape.body_from_shape)
                etree.SubElement(etree.SubElement(element, "geometry"), tag, attributes)

    def _geometry(self, piece: Shape) -> tuple[str, dict[str, str]]:
        match piece:
            case Box():
                return "box", {"size": numbers(piece.size_m)}
            case Cylinder():
                return "cylinder", {"radius": numbers([piece.radius_m]), "length": numbers([piece.length_m])}
            case Sphere():
                return "sphere", {"radius": numbers([piece.radius_m])}
        assert isinstance(piece, Mesh)
        assert self._mesh_folder is not None
        unplaced = replace(piece, body_from_shape=IDENTITY)
        path = self._mesh_folder.absolute() / f"{unplaced.digest[:16]}.stl"
        is_convex = isinstance(piece, Convex)
        if path not in self.meshes:
            self.meshes[path] = _binary_stl(_widened(piece) if is_convex else piece)
        attributes = {"filename": f"file://{path}"}  # Neither ROS nor Tesseract undoes percent-encoding.
        return "mesh", attributes if is_convex else attributes | {_MAKE_CONVEX: "false"}

    def _add_joint(self, robot: Element, joint: Joint) -> None:
        world = self._world
        pose = joint.parent_from_joint
        moves = joint.kind is not JointKind.FIXED and leader_of(joint).leader in world.joints
        if joint.kind is not JointKind.FIXED and not moves:
            column = world.cell.kinematics.column[joint.name]
            pose = joint.parent_from_child(np.asarray(world.snapshot.joint_positions[column]))
        element = etree.SubElement(robot, "joint", name=joint.name, type=joint.kind if moves else JointKind.FIXED)
        etree.SubElement(element, "parent", link=joint.parent or world.root_link)
        etree.SubElement(element, "child", link=joint.child)
        _add_origin(element, pose)
        if moves:
            etree.SubElement(element, "axis", xyz=numbers(joint.axis))
            # URDF demands a force, which the cell does not know, and a speed.
            limit = etree.SubElement(element, "limit", effort="1", velocity=numbers([joint.speed_limit or 1.0]))
            if joint.kind is not JointKind.CONTINUOUS:
                lower, upper = world.cell.kinematics.travel[world.cell.kinematics.column[joint.name]]
                limit.attrib.update({"lower": numbers([lower]), "upper": numbers([upper])})
        if moves and joint.mimic:
            factors = {"multiplier": numbers([joint.mimic.multiplier]), "offset": numbers([joint.mimic.offset])}
            etree.SubElement(element, "mimic", {"joint": joint.mimic.leader, **factors})


def srdf_of(world: World) -> str:
    """The SRDF that goes with the world's URDF."""
    return _text(partial(_srdf, world))


def _srdf(world: World) -> Element:
    kinematics = world.cell.kinematics
    robot = etree.Element("robot", name=world.cell.name)
    if world.joints:
        group = etree.SubElement(robot, "group", name="manipulator")
        state = etree.SubElement(robot, "group_state", name="exported", group="manipulator")
        for joint in world.joints:
            etree.SubElement(group, "joint", name=joint)
            value = numbers([world.snapshot.joint_positions[kinematics.column[joint]]])
            etree.SubElement(state, "joint", name=joint, value=value)
    reasons = {**dict.fromkeys(_rigid_neighbours(world), "Rigid"), **dict.fromkeys(world.exempt, "Exempt")}
    for pair in sorted((pair for pair in reasons if all(name in world for name in pair)), key=sorted):
        etree.SubElement(robot, "disable_collisions", link1=min(pair), link2=max(pair), reason=reasons[pair])
    return robot


def _exported_shapes(body: Body) -> Iterable[Shape]:
    if body.carrier is not None and body.padding_m == 0:
        return body.shapes
    return (piece for shape in body.grown_shapes() for piece in convex_pieces(shape))


def _rigid_neighbours(world: World) -> Iterator[frozenset[str]]:
    """Bodies that lie close and that no planned joint moves apart, such as a part on its pallet.

    In one URDF they are links of one robot, and their touching would put every posture in collision.
    """
    cell = world.cell
    names = list(world)
    bounds = np.empty((len(names), 2, 3))
    moved_by = np.zeros((len(names), len(world.moving_columns)), dtype=bool)
    for index, body in enumerate(world.values()):
        pose = body.pose
        if body.carrier is not None:
            pose = world.snapshot.poses[cell.entity_row[body.carrier]] @ pose
            moved_by[index] = cell.kinematics.moved_by[cell.kinematics.link_row[body.carrier], world.moving_columns]
        corners = transform_points(pose, outline_of(body.shapes))
        near_m = _CLOSE_M + body.padding_m
        bounds[index] = corners.min(axis=0) - near_m, corners.max(axis=0) + near_m
    for index, (low, high) in enumerate(bounds):
        close = ((bounds[:index, 0] <= high) & (bounds[:index, 1] >= low)).all(axis=1)
        for other in np.flatnonzero(close & (moved_by[:index] == moved_by[index]).all(axis=1)):
            yield frozenset((names[index], names[other]))


def _add_origin(parent: Element, pose: Floats) -> None:
    """Roll comes from what is left once yaw is undone, so the three angles stay right at a pitch of 90 degrees."""
    yaw = np.arctan2(pose[1, 0], pose[0, 0])
    first, second = np.array([[np.cos(yaw), np.sin(yaw)], [-np.sin(yaw), np.cos(yaw)]]) @ pose[:2, :3]
    rpy = np.arctan2(-second[2], second[1]), np.arctan2(-pose[2, 0], first[0]), yaw
    etree.SubElement(parent, "origin", xyz=numbers(pose[:3, 3]), rpy=numbers(rpy))


def _widened(piece: Mesh) -> Mesh:
    """By a cube, which adds far fewer faces than a ball would. Manifold's hull is only exact at about unit size."""
    low_m = piece.vertices_m.min(axis=0)
    size_m = float(np.ptp(piece.vertices_m, axis=0).max())
    hull = Manifold.hull_points(widened((piece.vertices_m - low_m) / size_m, _WIDENING.outline))
    return mesh_of(hull.scale((size_m, size_m, size_m)).translate(low_m))


def _binary_stl(mesh: Mesh) -> bytes:
    records = np.zeros(len(mesh.faces), dtype=[("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])
    records["corners"] = mesh.vertices_m[mesh.faces]
    return bytes(80) + len(records).to_bytes(4, "little") + records.tobytes()


def _text(build: Callable[[], Element]) -> str:
    try:
        root = build()
    except ValueError as error:
        raise CellSceneError(f"A name in the cell cannot be written as XML: {error}.") from error
    return '<?xml version="1.0"?>\n' + etree.tostring(root, pretty_print=True, encoding="unicode")
