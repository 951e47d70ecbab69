"""Bodies in cuRobo's world format: a kind of shape, then an obstacle's name, then its fields.

A pose there is x, y, z, qw, qx, qy, qz.
"""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np

from cell_scene.geometry.convex.pieces import closed_mesh
from cell_scene.geometry.poses import Floats, pose_from_xyz_rpy, pose_from_xyz_xyzw, xyz_xyzw_from_pose
from cell_scene.geometry.shapes import Box, Mesh, Shape, Sphere, outline_of
from cell_scene.geometry.spheres import sphere_cover

type Representation = Literal["cuboid", "mesh", "sphere"]
type Scene = dict[str, dict[str, dict[str, Any]]]

REPRESENTATIONS = ("cuboid", "mesh", "sphere")
MAX_SPHERES = 200


def represented(shapes: Sequence[Shape], representation: Representation) -> tuple[Shape, ...]:
    """One box, one closed mesh or some spheres that contain the shapes."""
    if representation == "sphere":
        return sphere_cover(shapes, MAX_SPHERES)
    if representation == "mesh":
        return (closed_mesh(shapes),)
    if len(shapes) == 1 and isinstance(shapes[0], Box):
        return (shapes[0],)
    corners = outline_of(shapes)
    low = corners.min(axis=0)
    high = corners.max(axis=0)
    x, y, z = np.maximum(high - low, 1e-6).tolist()
    return (Box((x, y, z), body_from_shape=pose_from_xyz_rpy((low + high) / 2)),)


def scene_of(bodies: Iterable[tuple[str, Sequence[Shape], Floats]]) -> Scene:
    """From each body's ID, represented shapes and pose in the robot's base frame."""
    scene: Scene = {}
    for name, shapes, base_from_body in bodies:
        for index, shape in enumerate(shapes):
            pose = pose_list(base_from_body @ shape.body_from_shape)
            match shape:
                case Box():
                    scene.setdefault("cuboid", {})[name] = {"dims": list(map(float, shape.size_m)), "pose": pose}
                case Mesh():
                    fields = {"vertices": shape.vertices_m.tolist(), "faces": shape.faces.ravel().tolist()}
                    scene.setdefault("mesh", {})[name] = {**fields, "pose": pose}
                case Sphere():
                    fields = {"position": pose[:3], "radius": float(shape.radius_m)}
                    scene.setdefault("sphere", {})[f"{name}_{index}"] = fields
    return scene


def pose_list(pose: Floats) -> list[float]:
    numbers: list[float] = (xyz_xyzw_from_pose(pose)[[0, 1, 2, 6, 3, 4, 5]] + 0.0).tolist()
    return numbers


def pose_matrix(numbers: Sequence[float]) -> Floats:
    return pose_from_xyz_xyzw(np.asarray(numbers)[[0, 1, 2, 4, 5, 6, 3]])
