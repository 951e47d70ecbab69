"""Cells built in code, for tests and benchmarks of what planners hold."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from cell_scene.geometry.kinematics import Joint, JointKind, Kinematics, Mimic
from cell_scene.geometry.poses import pose_from_xyz_rpy as at
from cell_scene.geometry.shapes import Box, Cylinder, Sphere
from cell_scene.model.cell import Capability, Cell, Instance, Planner, SceneObject
from cell_scene.registry import (
    FixedGeometry,
    SceneArticulationRef,
    SceneCollisionRole,
    SceneEntityRegistration,
    SceneLinkRef,
    SceneObjectRef,
    SceneRegistry,
    Unobserved,
)
from support.volumes import channel

X, Y, Z = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)
SLIDES, TURNS = JointKind.PRISMATIC, JointKind.REVOLUTE
ARM_JOINTS = tuple(f"arm__joint{number}" for number in range(1, 7))
ABOVE_NEST = np.array([0.0, 0.0, np.pi / 2, 0.0, np.pi / 2, 0.0])
"""The tool points down, with its tip at (0.4, 0, 0.4)."""
IN_NEST = np.array([0.0, 0.04575, 1.82864, 0.0, 1.2672, 0.0])
"""Likewise, with its tip between the jaws at (0.4, 0, 0.28)."""


def box(size, xyz=(0, 0, 0)):
    return Box(tuple(map(float, size)), body_from_shape=at(xyz))


class Draft:
    """Gathers links and objects. A link `a__b` belongs to the instance `a`; its joint is `a__b_joint` by default."""

    def __init__(self):
        self.joints, self.shapes, self.objects, self.dynamic = [], {}, {}, set()
        self.kinds, self.capabilities, self.initial = {}, {}, {}
        self.allowed, self.resting = set(), set()

    def link(self, name, parent, pose, *shapes, kind=JointKind.FIXED, axis=X, limits=(0, 0), joint=None, mimic=None):
        self.joints.append(Joint(joint or f"{name}_joint", kind, parent, name, pose, axis, *limits, mimic))
        if shapes:
            self.shapes[name] = shapes
        if parent is not None:
            self.allowed.add(frozenset((name, parent)))

    def object(self, name, pose, *shapes, dynamic=True, **options):
        self.shapes[name] = shapes
        self.objects[name] = SceneObject(name, **{"nominal_pose" if dynamic else "pose": pose}, **options)
        if dynamic:
            self.dynamic.add(name)

    def verb(self, instance, name, targets, **options):
        self.capabilities.setdefault(instance, {})[name] = Capability(name, 5.0, targets=targets, **options)

    def cell(self, **options):
        kinematics = Kinematics(self.joints)
        instances = {name: self._instance(name, kinematics) for name in map(_instance_of, kinematics.link_ids)}
        moving = {link for link, joints in zip(kinematics.link_ids, kinematics.moved_by, strict=True) if joints.any()}
        entries = [SceneEntityRegistration(SceneArticulationRef(name), Unobserved()) for name in instances]
        for link in kinematics.link_ids:
            place = {"parent": SceneArticulationRef(_instance_of(link)), "native_name": link}
            entries.append(self._registration(SceneLinkRef(link), link in moving, **place))
        entries += [self._registration(SceneObjectRef(name), name in self.dynamic) for name in self.objects]
        robots = [name for name, kind in self.kinds.items() if kind == "robot"] or [None]
        initial = np.array([self.initial.get(joint, 0.0) for joint in kinematics.column])
        cell = Cell(
            path=Path("cell.yaml"),
            name="cell",
            digest="0" * 64,
            registry=SceneRegistry(entries),
            kinematics=kinematics,
            instances=instances,
            objects=self.objects,
            shapes=self.shapes,
            initial_positions=kinematics.with_followers(initial),
            joint_names={name: name for name in kinematics.column},
            planners=tuple(Planner(robot or "scene", robot=robot) for robot in robots),
            allowed_contacts=frozenset(self.allowed),
            resting_contacts=frozenset(self.resting),
        )
        return replace(cell, **options)

    def _instance(self, name, kinematics):
        links = tuple(link for link in kinematics.link_ids if _instance_of(link) == name)
        joints = {j.name.partition("__")[2]: j.name for j in kinematics.movable if j.child in links}
        kind = self.kinds.get(name, "fixture")
        return Instance(name, f"test.{name}", kind, links[0], links, joints, self.capabilities.get(name, {}))

    def _registration(self, ref, dynamic, **place):
        if ref.entity_id not in self.shapes:
            return SceneEntityRegistration(ref, Unobserved(), **place)
        role = SceneCollisionRole.DYNAMIC if dynamic else SceneCollisionRole.STATIC
        geometry = FixedGeometry(self.shapes[ref.entity_id])
        return SceneEntityRegistration(ref, Unobserved(), geometry_provider=geometry, collision_role=role, **place)


def _instance_of(link):
    return link.partition("__")[0]


def add_arm(draft, name="arm", parent=None, xyz=(0, 0, 0)):
    """Six axes, 1.1 m long when upright, standing at ABOVE_NEST."""
    draft.kinds[name] = "robot"
    draft.link(f"{name}__base", parent, at(xyz), box((0.16, 0.16, 0.1), (0, 0, 0.05)))
    above, below = f"{name}__base", None
    rise = 0.1
    for number, (axis, length) in enumerate(zip((Z, Y, Y, Z, Y, Z), (0.1, 0.4, 0.2, 0.2, 0.06, 0.02), strict=True), 1):
        link, joint = f"{name}__link{number}", f"{name}__joint{number}"
        shape = Cylinder(0.05 - 0.004 * number, length, body_from_shape=at((0, 0, length / 2)))
        draft.link(link, above, at((0, 0, rise)), shape, kind=TURNS, axis=axis, limits=(-3.0, 3.0), joint=joint)
        draft.initial[joint] = ABOVE_NEST[number - 1]
        if below:
            draft.allowed.add(frozenset((link, below)))
        above, below, rise = link, above, length


def add_gripper(draft):
    """Two fingers on the arm, 10 mm of stroke each. When open they are 40 mm wide over all."""
    draft.link("hand__palm", "arm__link6", at((0, 0, 0.02)), box((0.04, 0.04, 0.06), (0, 0, 0.03)))
    finger = box((0.02, 0.004, 0.06), (0, 0, 0.03))
    slide = {"kind": SLIDES, "axis": Y}
    draft.link("hand__left", "hand__palm", at((0, -0.018, 0.06)), finger, limits=(0, 0.01), **slide)
    follower = Mimic("hand__left_joint", -1.0)
    draft.link("hand__right", "hand__palm", at((0, 0.018, 0.06)), finger, limits=(-0.01, 0), mimic=follower, **slide)
    draft.verb("hand", "close", {"hand__left_joint": 0.01})
    draft.verb("hand", "open", {"hand__left_joint": 0.0})


def add_nest(draft):
    """Two jaws from 0.27 to 0.31 m up, 48 mm apart when open and 36 mm when clamped."""
    draft.link("nest__base", None, at((0.4, 0, 0.25)), box((0.2, 0.2, 0.04)))
    for side, sign in (("left", -1), ("right", 1)):
        jaw, limits = box((0.06, 0.02, 0.04)), sorted((0, -0.006 * sign))
        draft.link(f"nest__{side}", "nest__base", at((0, 0.034 * sign, 0.04)), jaw, kind=SLIDES, axis=Y, limits=limits)
    draft.verb("nest", "clamp", {"nest__left_joint": 0.006, "nest__right_joint": -0.006})
    draft.verb("nest", "unclamp", {"nest__left_joint": 0.0, "nest__right_joint": 0.0})


def workcell_draft():
    """The arm with its gripper, the nest, a static post, and a part resting on a pallet."""
    draft = Draft()
    add_arm(draft)
    add_gripper(draft)
    add_nest(draft)
    draft.object("post", at((0, -0.6, 0.25)), Cylinder(0.03, 0.5), dynamic=False)
    draft.object("pallet", at((0, 0.45, 0.2)), box((0.3, 0.2, 0.04)), region=(box((0.8, 0.3, 0.1), (0, 0.45, 0.2)),))
    draft.object("part", at((0, 0.45, 0.235)), box((0.012, 0.012, 0.03)))
    draft.resting.add(frozenset(("part", "pallet")))
    return draft


def workcell(**options):
    return workcell_draft().cell(**options)


def crowded_cell(count):
    """The arm among this many dynamic boxes, none of them in contact."""
    draft = Draft()
    add_arm(draft)
    for index in range(count):
        draft.object(f"box{index}", at((2 + index % 32 * 0.2, index // 32 * 0.2, 0.5)), box((0.05, 0.05, 0.05)))
    return draft.cell()


def moved(snapshot, poses):
    """The next snapshot, with these objects elsewhere and nothing else changed."""
    table = snapshot.poses.copy()
    for name, pose in poses.items():
        table[snapshot.cell.entity_row[name]] = pose
    numbers = {"version": snapshot.version + 1, "revision": snapshot.revision + 1}
    return replace(snapshot, poses=table, changed=tuple(poses), **numbers)


def furnished_cell(**planner):
    draft = workcell_draft()
    draft.link("guard__frame", None, at((-0.6, 0, 0.3)), box((0.02, 0.02, 0.6)))
    door = box((0.2, 0.01, 0.4), (0.12, 0, 0))
    draft.link("guard__door", "guard__frame", at(), door, kind=TURNS, axis=Z, limits=(0, 0.5))
    draft.verb("guard", "open", {"guard__door_joint": 0.5})
    draft.object("tray", at((0.8, 0.5, 0.1), (0, 0, 0.3)), channel(), dynamic=False)
    draft.object("ball", at((0.8, -0.5, 0.1)), Sphere(0.02, body_from_shape=at((0.1, 0, 0))), box((0.01, 0.02, 0.03)))
    return draft.cell(planners=(Planner("arm", robot="arm", **planner),))


def sight(scene, entity_id, pose, now_ns=0):
    index = list(scene.cell.objects).index(entity_id)
    scene.observe_poses(np.array([index]), pose[None], np.array([now_ns]), now_ns=now_ns)
    return scene.tick(now_ns)
