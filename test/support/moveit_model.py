"""URDF and SRDF files for MoveIt, holding as much of a cell as a user's robot description might."""

from lxml import etree
from scipy.spatial.transform import Rotation

from cell_scene.geometry.kinematics import JointKind
from cell_scene.geometry.poses import IDENTITY
from cell_scene.geometry.shapes import Box
from cell_scene.world.robot import Robot

GROUP = "arm"


def write_model(folder, cell, instances, *, native=False, root_from_world=None):
    """Boxes and cylinders only. The root is the first instance's own, or a link `world` if that is placed."""
    robot, semantics = etree.Element("robot", name="model"), etree.Element("robot", name="model")
    links = [link for instance in instances for link in cell.instances[instance].links]

    def name(cell_wide):
        return cell_wide.partition("__")[2] if native else cell_wide

    if root_from_world is not None:
        etree.SubElement(robot, "link", name="world")
    for joint in (joint for joint in cell.kinematics.joints if joint.child in links):
        _add_link(robot, name(joint.child), cell.shapes.get(joint.child, ()))
        if joint.parent in links:
            _add_joint(robot, joint, name, name(joint.parent), IDENTITY)
        elif root_from_world is not None:
            _add_joint(robot, joint, name, "world", root_from_world)
    group = etree.SubElement(semantics, "group", name=GROUP)
    for joint in Robot(cell, cell.planners[0].robot).joints:
        etree.SubElement(group, "joint", name=name(joint))
    for first, second in (pair for pair in cell.allowed_contacts if pair <= set(links)):
        etree.SubElement(semantics, "disable_collisions", link1=name(first), link2=name(second), reason="Adjacent")
    urdf, srdf = folder / "model.urdf", folder / "model.srdf"
    urdf.write_bytes(etree.tostring(robot))
    srdf.write_bytes(etree.tostring(semantics))
    return urdf, srdf


def _numbers(values):
    return " ".join(repr(float(value)) for value in values)


def _add_origin(element, pose):
    rpy = Rotation.from_matrix(pose[:3, :3].copy()).as_euler("xyz")
    etree.SubElement(element, "origin", xyz=_numbers(pose[:3, 3]), rpy=_numbers(rpy))


def _add_link(robot, name, shapes):
    link = etree.SubElement(robot, "link", name=name)
    for shape in shapes:
        collision = etree.SubElement(link, "collision")
        _add_origin(collision, shape.body_from_shape)
        geometry = etree.SubElement(collision, "geometry")
        if isinstance(shape, Box):
            etree.SubElement(geometry, "box", size=_numbers(shape.size_m))
        else:
            etree.SubElement(geometry, "cylinder", radius=_numbers([shape.radius_m]), length=_numbers([shape.length_m]))


def _add_joint(robot, joint, name, parent, parent_from_cell_parent):
    element = etree.SubElement(robot, "joint", name=name(joint.name) or joint.name, type=joint.kind.value)
    etree.SubElement(element, "parent", link=parent)
    etree.SubElement(element, "child", link=name(joint.child))
    _add_origin(element, parent_from_cell_parent @ joint.parent_from_joint)
    if joint.kind is not JointKind.FIXED:
        etree.SubElement(element, "axis", xyz=_numbers(joint.axis))
        etree.SubElement(element, "limit", lower=str(joint.lower), upper=str(joint.upper), effort="1", velocity="1")
    if joint.mimic:
        etree.SubElement(element, "mimic", joint=name(joint.mimic.leader), multiplier=str(joint.mimic.multiplier))
