"""A world as a Tesseract Environment, for Tesseract's own planners, and what an Environment really holds.

It has the cell's links and joints under their cell-wide names, and a link for each object.
"""

from collections.abc import Sequence
from itertools import batched
from math import pi
from typing import Any
from xml.sax.saxutils import quoteattr

import numpy as np

from cell_scene.errors import CellSceneError
from cell_scene.geometry.kinematics import Joint, JointKind
from cell_scene.geometry.poses import IDENTITY, Floats
from cell_scene.planners.backend import HeldBody, Holding
from cell_scene.planners.tesseract.geometry import shapes_of, solid_of
from cell_scene.planners.tesseract.loading import contact_plugins_path
from cell_scene.planners.tesseract.pairs import allowed_matrix, pairs_in, resting_margins
from cell_scene.world.world import Body, World

# isort: split
from tesseract_robotics import tesseract_environment as commands
from tesseract_robotics import tesseract_scene_graph as graphs
from tesseract_robotics.tesseract_common import GeneralResourceLocator, Isometry3d
from tesseract_robotics.tesseract_srdf import KinematicsInformation, SRDFModel

GROUP = "manipulator"
"""The joint group of the joints that the planner moves."""

# Bullet takes new links in at the origin, where it pairs each with all the others. Small batches keep that cheap.
_OBJECTS_AT_ONCE = 50
_JOINT_TYPES = {
    JointKind.FIXED: graphs.JointType.FIXED,
    JointKind.PRISMATIC: graphs.JointType.PRISMATIC,
    JointKind.REVOLUTE: graphs.JointType.REVOLUTE,
    JointKind.CONTINUOUS: graphs.JointType.CONTINUOUS,
}


def build_environment(world: World) -> Any:
    """A new Environment, with every joint at the snapshot's position."""
    cell = world.cell
    root = world.root_link
    graph = _graph("cell", root)
    for joint in cell.kinematics.joints:
        _add(graph, _link(joint.child, world.get(joint.child), world.link_from_body(joint.child)), _joint(joint, root))
    if not world.joints:  # Without a joint that moves, Tesseract pairs every link with every other, slowly.
        _add(
            graph,
            graphs.Link(" idle"),
            _joint(Joint(" idle", JointKind.PRISMATIC, None, " idle", lower=0.0, upper=0.0), root),
        )
    objects = [body for name, body in world.items() if name not in cell.kinematics.link_row]
    for body in (body for body in objects if body.carrier is not None):
        _add_object(graph, body, body.carrier or root)

    srdf = SRDFModel()
    plugins = quoteattr(contact_plugins_path().as_uri())
    text = f'<robot name="cell"><contact_managers_plugin_config filename={plugins}/></robot>'
    srdf.initString(graph, text, GeneralResourceLocator())
    environment = commands.Environment()
    _require(environment.init(graph, srdf), "the cell's links and joints")
    # Keeping it current costs each command seconds in a large cell. Tesseract makes it anew for whoever asks.
    environment.clearCachedContinuousContactManager()
    for number, batch in enumerate(batched((body for body in objects if body.carrier is None), _OBJECTS_AT_ONCE)):
        graph = _graph(f"objects {number}", f" objects {number}")
        for body in batch:
            _add_object(graph, body, graph.getRoot())
        apply_command(environment, commands.AddSceneGraphCommand(graph), "the objects")
    replace_all = commands.ModifyAllowedCollisionsType.REPLACE
    apply_command(environment, commands.ModifyAllowedCollisionsCommand(allowed_matrix(world), replace_all), "the pairs")
    apply_command(environment, commands.ChangeCollisionMarginsCommand(resting_margins(world)), "the margins")
    if world.joints:
        groups = KinematicsInformation()
        groups.addJointGroup(GROUP, list(world.joints))
        apply_command(environment, commands.AddKinematicsInformationCommand(groups), "the robot's joints")
    set_joints(environment, world, world.snapshot.joint_positions)
    return environment


def set_joints(environment: Any, world: World, positions: Floats) -> None:
    """All of the cell's joints (J,). Followers are set too, since Tesseract knows no mimic."""
    kinematics = world.cell.kinematics
    if kinematics.movable:
        environment.setState(list(kinematics.column), kinematics.with_followers(positions))


def apply_command(environment: Any, command: Any, what: str) -> None:
    _require(environment.applyCommand(command), what)


def read_environment(environment: Any, world: World) -> Holding:
    graph = environment.getSceneGraph()
    poses = environment.getState().link_transforms
    parents = {joint.child_link_name: joint.parent_link_name for joint in graph.getJoints()}
    cell_links = world.cell.kinematics.link_row
    bodies = {}
    for link in graph.getLinks():
        name = link.getName()
        collisions = link.collision
        if not collisions or not graph.getLinkCollisionEnabled(name):
            continue
        rides_on = name if name in cell_links else parents.get(name, name)
        carrier = world.carrier_of(rides_on) if rides_on in cell_links else None
        pose = poses[name].matrix if carrier is None else (poses[carrier].inverse() * poses[name]).matrix
        shapes = shapes_of((each.geometry for each in collisions), (each.origin for each in collisions))
        bodies[name] = HeldBody(shapes, pose, carrier)
    return Holding(bodies, pairs_in(environment.getAllowedCollisionMatrix()))


def _require(succeeded: bool, what: str) -> None:
    if not succeeded:
        raise CellSceneError(f"Tesseract refused {what}. It has written its reason to standard error.")


def bare_environment(joints: Sequence[Joint], root: str) -> Any:
    """An Environment of these joints alone, whose links have no bodies."""
    graph = _graph("chain", root)
    for joint in joints:
        _add(graph, graphs.Link(joint.child), _joint(joint, root))
    environment = commands.Environment()
    _require(environment.init(graph), "the chain's joints")
    return environment


def _graph(name: str, root: str) -> Any:
    graph = graphs.SceneGraph()
    graph.setName(name)
    graph.addLink(graphs.Link(root))
    graph.setRoot(root)
    return graph


def _link(name: str, body: Body | None, link_from_body: Floats) -> Any:
    link = graphs.Link(name)
    offset = Isometry3d(link_from_body)
    if body is None:
        return link
    solid = solid_of(body)
    for geometry, pose in zip(solid.geometries, solid.poses, strict=True):
        collision = graphs.Collision()
        collision.geometry = geometry
        collision.origin = offset * pose
        link.addCollision(collision)
    return link


def _add(graph: Any, link: Any, joint: Any) -> None:
    """A graph that has refused a joint crashes the Environment that is made from it."""
    _require(graph.addLink(link) and graph.addJoint(joint), f"the link {link.getName()!r} or its joint")


def _add_object(graph: Any, body: Body, parent: str) -> None:
    _add(
        graph,
        _link(body.entity_id, body, IDENTITY),
        _joint(Joint(f" {body.entity_id}", JointKind.FIXED, parent, body.entity_id, body.pose), parent),
    )


def _joint(joint: Joint, root: str) -> Any:
    made = graphs.Joint(joint.name)
    made.type = _JOINT_TYPES[joint.kind]
    made.parent_link_name = joint.parent or root
    made.child_link_name = joint.child
    made.parent_to_joint_origin_transform = Isometry3d(joint.parent_from_joint)
    if joint.kind is not JointKind.FIXED:
        made.axis = np.array(joint.axis)
        # Planners sample between the limits, so these must be finite. The cell knows no speeds or forces.
        lower, upper = np.nan_to_num([joint.lower, joint.upper], neginf=-2 * pi, posinf=2 * pi)
        made.limits = graphs.JointLimits(lower, upper, 1.0, 1.0, 1.0, 1.0)
    return made
