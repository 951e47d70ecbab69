"""The <origin> of a joint or a collision element."""

import numpy as np

from cell_scene.cell.files.refusal import MAX_SIZE_M
from cell_scene.cell.files.xml import Element, Fault, allow_attributes, numbers_of, only_child
from cell_scene.cell.urdf.typos import ATTRIBUTES
from cell_scene.geometry.poses import IDENTITY, Floats, pose_from_xyz_rpy, pose_from_xyz_xyzw


def origin_of(owner: Element) -> Floats:
    origin = only_child(owner, "origin")
    if origin is None:
        return IDENTITY
    allow_attributes(origin, *ATTRIBUTES["origin"])
    xyz_m = numbers_of(origin, "xyz", 3, (0.0, 0.0, 0.0))
    if max(map(abs, xyz_m)) >= MAX_SIZE_M:
        raise Fault(origin, f"The origin lies {max(map(abs, xyz_m)):g} m away.", "URDF lengths are metres, not mm.")
    if origin.get("quat_xyzw") is None:
        return pose_from_xyz_rpy(xyz_m, numbers_of(origin, "rpy", 3, (0.0, 0.0, 0.0)))
    xyzw = numbers_of(origin, "quat_xyzw", 4)
    if origin.get("rpy") is not None or not np.isclose(np.linalg.norm(xyzw), 1.0, atol=1e-2):
        raise Fault(origin, "The rotation is ambiguous.", "Give either rpy or a quat_xyzw of unit length.")
    return pose_from_xyz_xyzw([*xyz_m, *xyzw])
