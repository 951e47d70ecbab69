"""Poses and shapes as ROS messages."""

from collections.abc import Iterable
from typing import Any

from geometry_msgs.msg import Point, Pose, Quaternion
from shape_msgs import msg as shape_msgs

from cell_scene.geometry.poses import Floats, xyz_xyzw_from_pose
from cell_scene.geometry.shapes import Box, Cylinder, Mesh, Shape, Sphere


def pose_message(pose: Floats) -> Any:
    x, y, z, qx, qy, qz, qw = xyz_xyzw_from_pose(pose).tolist()
    return Pose(position=Point(x=x, y=y, z=z), orientation=Quaternion(x=qx, y=qy, z=qz, w=qw))


def xyz_xyzw_of(pose: Any) -> list[float]:
    position = pose.position
    turn = pose.orientation
    return [position.x, position.y, position.z, turn.x, turn.y, turn.z, turn.w]


def point_messages(points: Floats) -> list[Any]:
    return [Point(x=x, y=y, z=z) for x, y, z in points.tolist()]


def geometry_fields(shapes: Iterable[Shape]) -> dict[str, list[Any]]:
    """The four fields that GetGeometry shares with MoveIt's CollisionObject."""
    fields: dict[str, list[Any]] = {"primitives": [], "primitive_poses": [], "meshes": [], "mesh_poses": []}
    for shape in shapes:
        if isinstance(shape, Mesh):
            triangles = [shape_msgs.MeshTriangle(vertex_indices=face) for face in shape.faces.tolist()]
            fields["meshes"].append(shape_msgs.Mesh(triangles=triangles, vertices=point_messages(shape.vertices_m)))
            fields["mesh_poses"].append(pose_message(shape.body_from_shape))
        else:
            fields["primitives"].append(_primitive(shape))
            fields["primitive_poses"].append(pose_message(shape.body_from_shape))
    return fields


def _primitive(shape: Shape) -> Any:
    solid = shape_msgs.SolidPrimitive
    match shape:
        case Box():
            return solid(type=solid.BOX, dimensions=[float(side) for side in shape.size_m])
        case Cylinder():
            return solid(type=solid.CYLINDER, dimensions=[float(shape.length_m), float(shape.radius_m)])
        case Sphere():
            return solid(type=solid.SPHERE, dimensions=[float(shape.radius_m)])
    raise TypeError(f"no ROS primitive for {type(shape).__name__}")
