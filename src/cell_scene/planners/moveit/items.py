"""MoveIt's collision objects in a form that is quick to compare, whether we mean to send them or have read them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, chain, combinations, compress, pairwise
from math import dist
from typing import Any

import numpy as np
from moveit_msgs.msg import CollisionObject
from shape_msgs.msg import SolidPrimitive
from std_msgs.msg import Header

from cell_scene.geometry.poses import Floats, pose_from_xyz_xyzw
from cell_scene.geometry.shapes import Box, Cylinder, Mesh, Shape, Sphere
from cell_scene.messages.geometry import geometry_fields, pose_message, xyz_xyzw_of
from cell_scene.world.world import Pairs

_SAME_POSE = 1e-9

type Sizes = tuple[tuple[tuple[float, ...], ...], tuple[tuple[bytes, bytes], ...]]
"""Each primitive's type and dimensions, and each mesh's vertices and faces."""

type _Numbers = tuple[Sizes, tuple[float, ...]]
"""All that a CollisionObject says of shapes and poses. The object's own pose comes first."""


class Geometry:
    """An object's shapes, primitives first. ``sizes`` holds all numbers but the poses, and comes back exactly."""

    def __init__(self, message: Any, sizes: Sizes, object_from_shapes: Floats) -> None:
        self._message = message
        self.sizes = sizes
        self.object_from_shapes = object_from_shapes

    @staticmethod
    def of(shapes: Iterable[Shape]) -> "Geometry":
        message = CollisionObject(**geometry_fields(shapes))
        (item,) = _items({_numbers_of(message): message}).values()
        return item.geometry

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
            corners = np.frombuffer(vertices)
            triangles = np.frombuffer(faces, dtype=np.int64)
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

    @cached_property
    def _pose_entries(self) -> list[float]:
        """Plain floats compare many times faster than small arrays."""
        return self.shape_poses.ravel().tolist()

    def matches(self, other: "Item | None") -> bool:
        return (
            other is not None
            and (self.link, self.geometry.sizes) == (other.link, other.geometry.sizes)
            and self.touch_links == other.touch_links
            and dist(self._pose_entries, other._pose_entries) <= _SAME_POSE
        )

    def addition(self, name: str, planning_frame: str) -> Any:
        header = Header(frame_id=self.link or planning_frame)
        return CollisionObject(id=name, header=header, pose=pose_message(self.pose), **self.geometry.fields)


class HeldScene:
    """A PlanningScene message, as read back. MoveIt can hold one name both in the world and on the robot.

    Most objects are just as they were in the ``earlier`` reading, and take its items.
    """

    def __init__(self, message: Any, earlier: "HeldScene | None" = None) -> None:
        state = message.robot_state
        self.frame: str = state.joint_state.header.frame_id
        self.joint_positions: Mapping[str, float] = dict(
            zip(state.joint_state.name, state.joint_state.position, strict=True)
        )
        self.solid_links = frozenset(each.link_name for each in message.link_padding)
        self.shrunk_links = frozenset(
            [each.link_name for each in message.link_padding if not each.padding >= 0]
            + [each.link_name for each in message.link_scale if not each.scale >= 1]
        )
        self.virtual_joints = state.multi_dof_joint_state.transforms
        objects = message.world.collision_objects
        attached = state.attached_collision_objects
        messages = [*objects, *(each.object for each in attached)]
        keys = list(map(_numbers_of, messages))
        known = earlier._items if earlier else {}
        new = _items({key: each for key, each in zip(keys, messages, strict=True) if key not in known})
        items = [known.get(key) or new[key] for key in keys]
        self._items: dict[_Numbers, Item] = dict(zip(keys, items, strict=True))
        self.objects = {each.id: item for each, item in zip(objects, items, strict=False)}
        self.attached = {
            each.object.id: replace(item, link=each.link_name, touch_links=frozenset(each.touch_links))
            for each, item in zip(attached, items[len(objects) :], strict=True)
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


def _numbers_of(message: Any) -> _Numbers:
    primitives = tuple([(each.type, *each.dimensions) for each in message.primitives])
    poses = map(xyz_xyzw_of, (message.pose, *message.primitive_poses, *message.mesh_poses))
    return (primitives, tuple(map(_mesh_bytes, message.meshes))), tuple(chain.from_iterable(poses))


def _items(messages: Mapping[_Numbers, Any]) -> dict[_Numbers, Item]:
    """Converting all their poses at once is many times faster."""
    poses = pose_from_xyz_xyzw(np.reshape([number for _, rows in messages for number in rows], (-1, 7)))
    spans = pairwise(accumulate((len(rows) // 7 for _, rows in messages), initial=0))
    return {
        key: Item(Geometry(message, key[0], poses[start + 1 : end]), poses[start])
        for (key, message), (start, end) in zip(messages.items(), spans, strict=True)
    }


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
