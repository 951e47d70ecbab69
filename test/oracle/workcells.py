"""Holds a cell that `init` made against its URDF as pinocchio and coal read it, at random postures."""

import xml.etree.ElementTree as ET
from collections import Counter
from copy import deepcopy
from itertools import combinations

import numpy as np

from cell_scene.planners.checks import Checker, Verdict
from cell_scene.scene.offline import OfflineScene
from oracle.arms import new_robot
from oracle.judge import CLEAR_FROM_M
from oracle.layout import Robot
from oracle.model import Model
from oracle.pieces import coal_distance_m

_JOINT = ".joint"
"""Ends each joint's name in the model, so that none is also a link's or the mount's."""
_DESIGNED_WITHIN_M = 5e-4
"""Two links that are this near in every posture touch by design, and need not be reported."""


def compare(cell, urdf, disabled, rng, postures=20):
    """How many postures had each verdict, and a sentence for each disagreement.

    `urdf` is the root element, with absolute paths to its meshes. `disabled` has the SRDF's pairs of links.
    """
    link_ids = {_local(name): name for name in cell.kinematics.link_ids}
    joint_ids = {_local(name): name for name in cell.kinematics.column}
    model = Model([Robot("urdf", _as_checked(urdf, {link for link, name in link_ids.items() if name in cell.shapes}))])
    joints = [joint_ids[_local(name).removesuffix(_JOINT)] for name in model.joints]
    robots = [cell.instances[planner.robot] for planner in cell.planners]
    planned = np.array([any(joint in robot.joints.values() for robot in robots) for joint in joints])
    pairs = [
        (a, b)
        for a, b in combinations(model.pieces, 2)
        if model.levers_m(a, b)[planned].any() and not _are_joined(model, a, b) and _links(a, b) not in disabled
    ]
    scene = OfflineScene(cell)
    checker = Checker(cell)
    tally = Counter()
    faults = []
    unreported = []
    samples = rng.uniform(*model.limits, (postures, len(joints)))
    for posture in samples:
        snapshot = scene.move(dict(zip(joints, posture.tolist(), strict=True)))
        result = checker.check_trajectory(snapshot, np.array(joints)[planned].tolist(), [posture[planned]])
        tally[result.verdict.value] += 1
        if result.verdict is Verdict.UNKNOWN:
            faults.append(f"undecided: {result.text}")
        for contact in result.contacts:
            distance_m = model.distance_between_m(*(f"urdf__{_local(name)}" for name in contact.pair), posture)
            if distance_m > CLEAR_FROM_M:
                faults.append(f"false contact: {contact}, but they are {1000 * distance_m:.2f} mm apart")
        reported = {frozenset(map(_local, contact.pair)) for contact in result.contacts}
        unreported += [pair for pair in _meeting(model, pairs, posture) if _links(*pair) not in reported]
    for a, b in {_links(*pair): pair for pair in unreported}.values():
        if any(model.distance_between_m(a.entity, b.entity, posture) > _DESIGNED_WITHIN_M for posture in samples):
            faults.append(f"missed contact: {sorted(_links(a, b))}")
    return tally, faults


def _local(name):
    return name.partition("__")[2]


def _links(a, b):
    return frozenset((_local(a.entity), _local(b.entity)))


def _as_checked(urdf, with_shapes):
    """Its links, the root first, and its joints. Visuals stand in for collision geometry where the cell has some."""
    children = {child.get("link") for child in urdf.findall("joint/child")}
    robot = new_robot()
    for source in sorted(urdf.findall("link"), key=lambda link: link.get("name") in children):
        link = ET.SubElement(robot, "link", name=source.get("name"))
        visuals = source.findall("visual") if source.get("name") in with_shapes else []
        for body in source.findall("collision") or visuals:
            ET.SubElement(link, "collision").extend(deepcopy(body.findall("origin") + body.findall("geometry")))
    for joint in deepcopy(urdf.findall("joint")):
        joint.set("name", joint.get("name") + _JOINT)
        for mimic in joint.findall("mimic"):
            mimic.set("joint", mimic.get("joint") + _JOINT)
        robot.append(joint)
    return robot


def _are_joined(model, a, b):
    """Whether no other body lies between them in the tree."""
    between = set(model.tree.supports[a.joint]) ^ set(model.tree.supports[b.joint])
    between.add(max(set(model.tree.supports[a.joint]) & set(model.tree.supports[b.joint])))
    return (between - {a.joint, b.joint}).isdisjoint(piece.joint for piece in model.pieces)


def _meeting(model, pairs, posture):
    model.move_to(posture)
    poses = {piece: model.pose_of(piece) for piece in model.pieces}
    near = [(a, b) for a, b in pairs if coal_distance_m(a.hull, poses[a], b.hull, poses[b]) == 0]
    return [pair for pair in near if model.distance_m(*pair, posture) == 0]
