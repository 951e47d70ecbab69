"""A layout in pinocchio and coal."""

import xml.etree.ElementTree as ET
from copy import deepcopy

import coal
import numpy as np
import pinocchio as pin

from oracle.arms import add_joint, add_link, new_robot
from oracle.pieces import Piece, coal_shape, distance_m

_CONTINUOUS_LIMIT = 7.0
"""Paths take a continuous joint over a whole turn either way."""


def one_urdf(robots):
    """The text of a URDF with all these robots, whose links and joints have their cell-wide names."""
    whole = new_robot()
    add_link(whole, "world_link")
    for robot in robots:
        urdf = deepcopy(robot.urdf)
        for element in urdf.iter():
            for key in element.attrib.keys() & {"name", "link", "joint"}:
                element.set(key, f"{robot.instance}__{element.get(key)}")
        whole.extend(urdf)
        add_joint(whole, "fixed", "world_link", urdf.find("link").get("name"), robot.xyz, robot.rpy)
    return ET.tostring(whole, encoding="unicode")


def se3(xyz, rpy):
    return pin.SE3(pin.rpy.rpyToMatrix(*map(float, rpy)), np.array(xyz, dtype=float))


class Model:
    """A posture gives the planned `joints`, within `limits` (2, J). Followers obey them, and the rest stand at 0."""

    def __init__(self, robots):
        text = one_urdf(robots)
        self.tree = pin.buildModelFromXML(text)
        self._data = self.tree.createData()
        self._neutral = pin.neutral(self.tree)
        self._read_joints(ET.fromstring(text), [robot.instance for robot in robots if robot.planned])
        geometry = pin.buildGeomFromUrdfString(self.tree, text, pin.GeometryType.COLLISION)
        self.pieces = [
            Piece(self.tree.frames[each.parentFrame].name, each.geometry, each.parentJoint, each.placement.copy())
            for each in geometry.geometryObjects
        ]

    def _read_joints(self, urdf, planned):
        elements = [urdf.find(f"joint[@name='{name}']") for name in self.tree.names[1:]]
        leaders = [
            each for each in elements if each.find("mimic") is None and each.get("name").split("__")[0] in planned
        ]
        self.joints = [each.get("name") for each in leaders]
        self.limits = np.array([_limits(each) for each in leaders]).T
        self._slides = [False, *(each.get("type") == "prismatic" for each in elements)]
        self._gains = np.zeros((len(elements), len(leaders)))
        self._offsets = np.zeros(len(elements))
        for row, element in enumerate(elements):
            rule = {"joint": element.get("name")} if element.find("mimic") is None else element.find("mimic").attrib
            self._offsets[row] = float(rule.get("offset", 0))
            if rule["joint"] in self.joints:
                self._gains[row, self.joints.index(rule["joint"])] = float(rule.get("multiplier", 1))

    def piece_of(self, thing):
        """Append it to `pieces` to put the thing into the model."""
        frame = self.tree.frames[self.tree.getFrameId(thing.carrier or "world_link")]
        placement = frame.placement * se3(thing.xyz, thing.rpy)
        return Piece(thing.name, coal_shape(thing.solid), frame.parentJoint, placement)

    def move_to(self, posture):
        configuration = pin.integrate(self.tree, self._neutral, self._gains @ posture + self._offsets)
        pin.forwardKinematics(self.tree, self._data, configuration)

    def pose_of(self, piece):
        """In the world, after `move_to`."""
        return self._data.oMi[piece.joint] * piece.placement

    def joint_poses(self, posture):
        self.move_to(posture)
        return [pose.homogeneous for pose in self._data.oMi]

    def distance_m(self, a, b, posture):
        """Between two pieces."""
        self.move_to(posture)
        return distance_m(a, self.pose_of(a), b, self.pose_of(b))

    def pieces_of(self, entity):
        return [piece for piece in self.pieces if piece.entity == entity]

    def distance_between_m(self, a, b, posture):
        """Between two entities."""
        return min(self.distance_m(one, other, posture) for one in self.pieces_of(a) for other in self.pieces_of(b))

    def distance_to_point_m(self, entity, point, posture):
        dot = Piece("", coal.Sphere(1e-9), 0, se3(point, (0, 0, 0)))
        return min(self.distance_m(piece, dot, posture) for piece in self.pieces_of(entity))

    def is_moved(self, piece):
        return any(self._gains[joint - 1].any() for joint in self.tree.supports[piece.joint][1:])

    def levers_m(self, a, b):
        """For each planned joint, a bound on how fast the distance between two pieces changes with it."""
        farthest = np.abs(self._gains) @ np.abs(self.limits).max(axis=0) + np.abs(self._offsets)
        levers = np.zeros(len(self.joints))
        for piece, other in ((a, b), (b, a)):
            reach = np.linalg.norm(piece.placement.act(piece.centre)) + np.linalg.norm(piece.half)
            joint = piece.joint
            while joint not in self.tree.supports[other.joint]:
                levers += np.abs(self._gains[joint - 1]) * (1.0 if self._slides[joint] else reach)
                reach += np.linalg.norm(self.tree.jointPlacements[joint].translation)
                reach += farthest[joint - 1] if self._slides[joint] else 0.0
                joint = self.tree.parents[joint]
        return levers


def _limits(joint):
    if joint.get("type") == "continuous":
        return -_CONTINUOUS_LIMIT, _CONTINUOUS_LIMIT
    return float(joint.find("limit").get("lower")), float(joint.find("limit").get("upper"))
