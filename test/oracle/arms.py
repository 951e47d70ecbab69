"""Robots, each as a URDF's root element with absolute paths to its meshes: other people's, and generated ones."""

import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import trimesh
from support.shared_data import REPOSITORY

from oracle import solids

DATA = REPOSITORY.parent / "shared" / "data"
REAL_ARMS = {
    "panda": ("urdf/panda", "panda_link0"),
    "irb2400": ("urdf/abb_external_positioner", "base_link"),
    "iiwa with a concave tool": ("urdf/puzzle_piece_workcell", "base_link"),
    "hc10": ("workcells/snp-automate-2022", "base_link"),
    "sia20d on a rail": ("workcells/tesseract-car-seat", "rail"),
    "ur5 with concave links": ("workcells/ur5-pick-workcell", "base_link_inertia"),
}
"""The folder of outside data, and the link at which the arm begins."""

SPEED_LIMIT = "1000"
"""So high that no generated curve breaks it."""


def is_at_hand(name):
    return (DATA / REAL_ARMS[name][0]).is_dir()


def real_arm(name):
    """The arm without the rest of its workcell, and without meshes other than STL."""
    folder, base = REAL_ARMS[name]
    source = ET.parse(next((DATA / folder).glob("*.urdf"))).getroot()
    robot = new_robot()
    links = [base]
    for name in links:
        link = ET.SubElement(robot, "link", name=name)
        for collision in source.findall(f"link[@name='{name}']/collision"):
            if all(each.get("filename").endswith(".stl") for each in collision.iter("mesh")):
                link.append(collision)
        for joint in source.findall(f"joint/parent[@link='{name}']/.."):
            robot.append(joint)
            links.append(joint.find("child").get("link"))
    for mesh in robot.iter("mesh"):
        tail = Path(*Path(mesh.get("filename")).parts[-2:])
        mesh.set("filename", str(next((DATA / folder).rglob(str(tail)))))
    for origin in robot.iter("origin"):
        origin.attrib.pop("ryp", None)  # One vendor's misspelling, of angles that are all 0.
    for limit in robot.iter("limit"):
        limit.set("velocity", SPEED_LIMIT)
    return robot


def new_robot():
    return ET.Element("robot", name="robot")


def words(numbers):
    return " ".join(repr(float(number)) for number in numbers)


def numbers(text):
    return np.array(text.split(), dtype=float)


def add_link(robot, name, *placed_solids):
    """Each solid comes with its xyz and rpy in the link."""
    link = ET.SubElement(robot, "link", name=name)
    for solid, xyz, rpy in placed_solids:
        collision = ET.SubElement(link, "collision")
        ET.SubElement(collision, "origin", xyz=words(xyz), rpy=words(rpy))
        shape = ET.SubElement(ET.SubElement(collision, "geometry"), solid["shape"])
        for key in solid.keys() & {"size", "radius", "length"}:
            shape.set(key, words(np.atleast_1d(solid[key])))
        if "path" in solid:
            shape.set("filename", solid["path"])


def add_joint(robot, kind, parent, child, xyz, rpy=(0, 0, 0), axis=(0, 0, 1), limit=3.0):
    joint = ET.SubElement(robot, "joint", name=f"{child}_joint", type=kind)
    ET.SubElement(joint, "parent", link=parent)
    ET.SubElement(joint, "child", link=child)
    ET.SubElement(joint, "origin", xyz=words(xyz), rpy=words(rpy))
    ET.SubElement(joint, "axis", xyz=words(np.divide(axis, np.linalg.norm(axis))))
    ET.SubElement(joint, "limit", lower=str(-limit), upper=str(limit), effort="1", velocity=SPEED_LIMIT)
    return joint


def six_axis_arm(rng, folder, *, meshes):
    """An industrial arm with about a metre of reach. Its links are convex meshes of 300 triangles, or cylinders."""
    robot = new_robot()
    lengths = np.array([0.15, 0.18, 0.42, 0.18, 0.24, 0.09, 0.12]) * rng.uniform(0.9, 1.1, 7)
    radii = (0.09, 0.07, 0.055, 0.05, 0.04, 0.035, 0.025)
    for number, (length, radius) in enumerate(zip(lengths, radii, strict=True)):
        solid = solids.cylinder(radius, length)
        if meshes:
            directions = trimesh.util.unitize(rng.normal(size=(152, 3)))
            points = radius * directions + np.sign(directions) * (0, 0, max(length / 2 - radius / 2, 0))
            solid = solids.mesh(folder, trimesh.convex.convex_hull(points))
        add_link(robot, f"link{number}", (solid, (0, 0, length / 2), (0, 0, 0)))
    for number, bends in enumerate((False, True, True, False, True, False), 1):
        axis, limit = ((0, 1, 0), 2.3) if bends else ((0, 0, 1), 3.0)
        xyz = (0, 0, lengths[number - 1])
        add_joint(robot, "revolute", f"link{number - 1}", f"link{number}", xyz, axis=axis, limit=limit)
    return robot


def random_tree(rng, folder):
    """It branches, and has skew axes, slides between its turns, a follower, and links of any shape."""
    robot = new_robot()
    add_link(robot, "link0", (solids.sphere(0.03), (0, 0, 0), (0, 0, 0)))
    for number in range(1, 7):
        shapes = [solids.random_solid(rng, folder, 0.09) for _ in range(rng.choice([1, 1, 2]))]
        add_link(robot, f"link{number}", *[(each, rng.normal(size=3) * 0.03, rng.normal(size=3)) for each in shapes])
        kind = "revolute" if number == 1 else str(rng.choice(["revolute", "revolute", "prismatic", "continuous"]))
        parent = f"link{max(0, number - rng.choice([1, 1, 1, 3]))}"
        xyz = rng.normal(size=3) * 0.17
        limit = 7.0 if number == 4 else 0.3 if kind == "prismatic" else 3.0
        joint = add_joint(robot, kind, parent, f"link{number}", xyz, rng.normal(size=3), rng.normal(size=3), limit)
        if number == 4:
            multiplier = "-0.1" if kind == "prismatic" else "2"
            ET.SubElement(joint, "mimic", joint="link1_joint", multiplier=multiplier, offset="0.05")
    return robot


def floating_probe(rng, folder):
    """Three slides and a turn carry one small body, which can be wholly within a solid, or hold a small one."""
    robot = new_robot()
    names = ["frame", "x", "y", "z"]
    for name in names:
        add_link(robot, name)
    for parent, child, axis in zip(names, names[1:], np.eye(3), strict=False):
        add_joint(robot, "prismatic", parent, child, (0, 0, 0), axis=axis, limit=0.3)
    add_link(robot, "probe", (solids.random_solid(rng, folder, 0.03), (0.02, 0, 0), rng.normal(size=3)))
    add_joint(robot, "continuous", "z", "probe", (0, 0, 0), axis=rng.normal(size=3))
    return robot
