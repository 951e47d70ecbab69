"""Compares the dimensions of MoveIt's robot with the cell's. Arms of one family share their links' names."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from cell_scene.geometry.kinematics import Joint, JointKind
from cell_scene.geometry.poses import Floats, invert

_SAME_PLACE_M = 1e-3
_SAME_DIRECTION = 1e-3  # A millimetre at a metre.


def misplaced_joints(joints: Iterable[Joint], poses: Mapping[str, Floats]) -> Iterator[str]:
    """What is wrong with each joint whose child could not stand where it does, at any position of that joint.

    ``poses`` has MoveIt's links at one moment, by their IDs.
    """
    for joint in joints:
        if joint.parent is None or joint.parent not in poses or joint.child not in poses:
            continue
        motion = invert(poses[joint.parent] @ joint.parent_from_joint) @ poses[joint.child]
        axis = np.array(joint.axis)
        offset_m = motion[:3, 3]
        if joint.kind is JointKind.PRISMATIC:
            offset_m = offset_m - axis * np.dot(offset_m, axis)
        turns = joint.kind in (JointKind.REVOLUTE, JointKind.CONTINUOUS)
        kept = axis if turns else np.eye(3)
        if (distance_m := np.linalg.norm(offset_m)) > _SAME_PLACE_M:
            yield f"{joint.child} is {distance_m * 1000:.1f} mm from its place on {joint.parent}"
        elif np.abs(motion[:3, :3] @ kept - kept).max() > _SAME_DIRECTION:
            yield f"{joint.child} is turned on {joint.parent}"
