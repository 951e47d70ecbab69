"""What stands where. The oracle and the cell's files are both made from this, and neither from the other."""

import xml.etree.ElementTree as ET
from dataclasses import dataclass, field

import numpy as np
from support.cells import CellFiles, binding, pose

FLAT = (0.0, 0.0, 0.0)


@dataclass(frozen=True)
class Robot:
    """A robot that is not `planned` stands with its joints at 0."""

    instance: str
    urdf: ET.Element
    xyz: tuple = FLAT
    rpy: tuple = FLAT
    planned: bool = True


@dataclass(frozen=True)
class Thing:
    """Its pose is in the world, or in the link that is its `carrier`. One with a `pose_error_m` can be moved."""

    name: str
    solid: dict
    xyz: tuple
    rpy: tuple = FLAT
    pose_error_m: float | None = None
    carrier: str | None = None


@dataclass
class Layout:
    """`exempt` holds the pairs of IDs that are never checked."""

    robots: list[Robot]
    things: list[Thing] = field(default_factory=list)
    exempt: set[tuple[str, str]] = field(default_factory=set)
    margin_m: float = 0.0

    def padding_m(self, entity):
        """What the manual says a body is padded by."""
        if any(robot.planned and entity.startswith(f"{robot.instance}__") for robot in self.robots):
            return 0.0
        thing = next((each for each in self.things if each.name == entity), None)
        if thing is None:
            return self.margin_m
        return 0.0 if thing.carrier else self.margin_m + (thing.pose_error_m or 0.0)


def write_cell(layout, folder):
    """The path of the layout's cell file."""
    files = CellFiles(folder)
    return files.cell(
        modules=[_instance(files, robot) for robot in layout.robots],
        scene_binding=binding(*map(_entity, layout.things)),
        allowed_contacts=sorted(map(list, layout.exempt)),
        margin_mm=1000 * layout.margin_m,
        defaults={"translation_threshold_mm": 0, "rotation_threshold_deg": 0, "max_speed_mm_s": 0, "pose_error_mm": 0},
    )


def _pose(placed):
    return pose(np.multiply(placed.xyz, 1000).tolist(), np.degrees(placed.rpy).tolist())


def _instance(files, robot):
    movable = [joint for joint in robot.urdf.findall("joint") if joint.get("type") != "fixed"]
    leaders = [joint for joint in movable if joint.find("mimic") is None]
    text = "".join(ET.tostring(element, encoding="unicode") for element in robot.urdf)
    measured = {"measured_joints": [joint.get("name") for joint in leaders]}
    module = files.module(robot.instance, text, kind="robot", mechanical=measured)
    start = {joint.get("name"): _nearest_to_zero(joint.find("limit")) for joint in leaders}
    return {"instance": robot.instance, "module": module, "mount": {"pose": _pose(robot)}, "joint_state": start}


def _nearest_to_zero(limit):
    return min(max(0.0, float(limit.get("lower", 0))), float(limit.get("upper", 0)))


def _entity(thing):
    entity = {"entity_id": thing.name, "geometry": [dict(thing.solid)]}
    if thing.pose_error_m is None:
        return entity | {"collision_role": "static", "pose": _pose(thing)}
    return entity | {
        "collision_role": "dynamic",
        "nominal_pose": _pose(thing),
        "pose_error_mm": 1e3 * thing.pose_error_m,
    }
