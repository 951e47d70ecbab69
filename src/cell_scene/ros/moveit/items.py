"""MoveIt's collision objects in a form that is quick to compare, whether we mean to send them or have read them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate, combinations, compress, pairwise
from typing import Any

import numpy as np
from moveit_msgs.msg import CollisionObject
from shape_msgs.msg import SolidPrimitive
from std_msgs.msg import Header

from cell_scene.geometry.poses import Floats, pose_from_xyz_xyzw
from cell_scene.geometry.shapes import Box, Cylinder, Mesh, Shape, Sphere
from cell_scene.planners.world import Pairs
from cell_scene.ros.conversions import geometry_fields, pose_message, xyz_xyzw_of

_SAME_POSE = 1e-9


class Geometry:
    """An object's shapes, primitives first. ``sizes`` holds all numbers but the poses, and comes back exactly."""

    def __init__(self, message: Any, object_from_shapes: Floats) -> None:
        self._message, self.object_from_shapes = message, object_from_shapes
        self.sizes = (
            tuple((each.type, *each.dimensions) for each in message.primitives),
            tuple(_mesh_bytes(each) for each in message.meshes),
        )

    @staticmethod
    def of(shapes: Iterable[Shape]) -> "Geometry":
        return next(_placed([CollisionObject(**geometry_fields(shapes))]))[0]

    @property
    def fields(self) -> dict[str, Any]:
        names = ("primitives", "primitive_poses", "meshes", "mesh_poses")
        return {name: getattr(self._message, name) for name in names}

    def shapes(self) -> tuple[Shape, ...]:
        """Without the kinds that only other people send, such as cones and planes."""
        primitives, meshes = self.sizes
        poses = iter(self.object_from_shapes)
        solids = [_primitive(numbers, next(poses)) for numbers in primitives]
        for vertices, faces in meshes:
            corners, triangles = np.frombuffer(vertices), np.frombuffer(faces, dtype=np.int64)
            solids.append(Mesh(corners.reshape(-1, 3), triangles.reshape(-1, 3), body_from_shape=next(poses)))
        return tuple(solid for solid in solids if solid is not None)


@dataclass(frozen=True, eq=False)
class Item:
    """``pose`` is in the frame of ``link`` if it is attached, else in the planning frame."""

    geometry: Geometry
    pose: Floats
    link: str | None = None
    touch_links: frozenset[str] = frozenset()

    @property
    def shape_poses(self) -> Floats:
        """What counts: MoveIt may fold a lone shape's pose into the object's."""
        return self.pose @ self.geometry.object_from_shapes

    def matches(self, other: "Item | None") -> bool:
        return (
            other is not None
            and (self.link, self.geometry.sizes) == (other.link, other.geometry.sizes)
            and self.touch_links == other.touch_links
            and bool(np.abs(self.shape_poses - other.shape_poses).max() <= _SAME_POSE)
        )

    def addition(self, name: str, planning_frame: str) -> Any:
        header = Header(frame_id=self.link or planning_frame)
        return CollisionObject(id=name, header=header, pose=pose_message(self.pose), **self.geometry.fields)


class HeldScene:
    """A PlanningScene message, as read back. MoveIt can hold one name both in the world and on the robot."""

    def __init__(self, message: Any) -> None:
        state = message.robot_state
        self.frame: str = state.joint_state.header.frame_id
        self.joint_positions: Mapping[str, float] = dict(
            zip(state.joint_state.name, state.joint_state.position, strict=True)
        )
        self.solid_links = frozenset(each.link_name for each in message.link_padding)
        self.virtual_joints = state.multi_dof_joint_state.transforms
        objects, attached = message.world.collision_objects, state.attached_collision_objects
        self.objects = {each.id: Item(*placed) for each, placed in zip(objects, _placed(objects), strict=True)}
        self.attached = {
            each.object.id: Item(*placed, each.link_name, frozenset(each.touch_links))
            for each, placed in zip(attached, _placed([each.object for each in attached]), strict=True)
        }
        self.matrix = message.allowed_collision_matrix
        self.allowed = _allowed_pairs(self.matrix)
        self.allowed_by_default = frozenset(compress(self.matrix.default_entry_names, self.matrix.default_entry_values))

    def find(self, name: str) -> Item | None:
        return self.objects.get(name) or self.attached.get(name)

    def same_robot(self, other: "HeldScene") -> bool:
        """The same model, standing in the same place."""
        return (
            (self.frame, self.solid_links) == (other.frame, other.solid_links)
            and self.joint_positions.keys() == other.joint_positions.keys()
            and self.virtual_joints == other.virtual_joints
        )


def _allowed_pairs(matrix: Any) -> Pairs:
    return frozenset(
        frozenset((first, second))
        for (row, first), (column, second) in combinations(enumerate(matrix.entry_names), 2)
        if matrix.entry_values[row].enabled[column]
    )


def _placed(objects: list[Any]) -> Iterator[tuple[Geometry, Floats]]:
    """Each object's geometry and pose. Converting all their poses at once is many times faster."""
    groups = [(each.pose, *each.primitive_poses, *each.mesh_poses) for each in objects]
    poses = pose_from_xyz_xyzw(np.reshape([xyz_xyzw_of(pose) for group in groups for pose in group], (-1, 7)))
    for each, (start, end) in zip(objects, pairwise(accumulate(map(len, groups), initial=0)), strict=True):
        yield Geometry(each, poses[start + 1 : end]), poses[start]


def _mesh_bytes(mesh: Any) -> tuple[bytes, bytes]:
    vertices = np.array([(point.x, point.y, point.z) for point in mesh.vertices])
    faces = np.array([triangle.vertex_indices for triangle in mesh.triangles], dtype=np.int64)
    return vertices.tobytes(), faces.tobytes()


def _primitive(numbers: tuple[Any, ...], pose: Floats) -> Shape | None:
    match numbers:
        case SolidPrimitive.BOX, x, y, z:
            return Box((x, y, z), body_from_shape=pose)
        case SolidPrimitive.CYLINDER, length, radius:
            return Cylinder(radius, length, body_from_shape=pose)
        case SolidPrimitive.SPHERE, radius:
            return Sphere(radius, body_from_shape=pose)
    return None
