"""Joint values are checked here before Tesseract sees them: it takes NaN, unknown names and any value in silence."""

from collections.abc import Mapping
from math import isfinite

from cell_scene.errors import CellSceneError, did_you_mean
from cell_scene.geometry.poses import Floats
from cell_scene.geometry.tolerances import PAST_LIMIT
from cell_scene.world.world import World


class PostureRefused(CellSceneError):
    pass


def posture_of(world: World, positions: Mapping[str, float]) -> Floats:
    """All the cell's joints (J,): the snapshot's, with these of the planned joints replaced."""
    kinematics = world.cell.kinematics
    posture = world.snapshot.joint_positions.copy()
    for name, position in positions.items():
        if name not in world.joints:
            raise PostureRefused(f"The planner moves no joint {name!r}.{did_you_mean(name, world.joints)}")
        joint = kinematics.movable[kinematics.column[name]]
        if not (isfinite(position) and joint.lower - PAST_LIMIT <= position <= joint.upper + PAST_LIMIT):
            raise PostureRefused(f"{name} cannot be at {position}: its limits are {joint.lower} to {joint.upper}.")
        posture[kinematics.column[name]] = position
    if world.robot in world.snapshot.stale_robots and (unknown := [j for j in world.joints if j not in positions]):
        raise PostureRefused(f"{world.robot} has no fresh joint states, so give a position for {', '.join(unknown)}.")
    return kinematics.with_followers(posture)
