"""The gates and zones of a cell, and the names of the signals that the interlock gives."""

from dataclasses import dataclass

from cell_scene.geometry.shapes import Shape

SCENE_OK = "scene/ok"


def permit_signal(instance: str, capability: str) -> str:
    """The signal that lets a capability start, such as ``nest1.clamp``."""
    return f"{instance}.{capability}"


def zone_signal(zone: str) -> str:
    """The signal that no robot is in a zone or about to be, such as ``zone/spindle``."""
    return f"zone/{zone}"


@dataclass(frozen=True)
class GateSettings:
    """Serves ``name``/follow_joint_trajectory in front of ``controller``/follow_joint_trajectory.

    tracking_error_m: How far any point of the robot may be from the proven path.
    stopping_distance_m: How far from that path any point may get while the robot brakes.
    wait_s: How long a goal may wait for a stroke or another robot.
    """

    name: str
    robot: str
    controller: str
    tracking_error_m: float = 0.003
    stopping_distance_m: float = 0.05
    wait_s: float = 5.0


@dataclass(frozen=True)
class Zone:
    """A volume in the world. ``required_by`` has the permit signals of the capabilities that need it free."""

    name: str
    shapes: tuple[Shape, ...]
    required_by: tuple[str, ...] = ()
