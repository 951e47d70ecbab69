"""Which parts of the cell MoveIt's robot model holds, under which names, and where the model stands."""

from collections.abc import Callable, Collection, Mapping

import numpy as np

from cell_scene.geometry.kinematics import JointKind
from cell_scene.geometry.poses import IDENTITY, Floats, invert
from cell_scene.geometry.shapes import Shape, digest_of
from cell_scene.model.cell import Cell, Planner
from cell_scene.planners.contract import ContractBroken
from cell_scene.planners.moveit.dimensions import misplaced_joints
from cell_scene.planners.moveit.items import HeldScene
from cell_scene.world.world import World

type Locate = Callable[[Collection[str]], Mapping[str, Floats]]
"""Gives the poses of the model's links in the planning frame, leaving out those that it lacks."""
type LinkShapes = Mapping[str, tuple[Shape, ...]]
"""The collision geometry of the model's links, by its names for them, as far as it can be seen."""

_SAME_PLACE = 1e-3


class RobotModel:
    """The model may be the robot's own URDF, or hold more of the cell: a gripper, a rail, a fixture.

    twins: For bodies that are not the robot's own links, the model's link that is the same part. Such a link stands at
        one joint value, so the body is still sent as an object, which can cover a range.
    covered_links: The robot's links that have other geometry in the model than in the cell, or none. The cell's is
        sent as an attached object.
    fixture_joints: The model's joints that are no robot's axes, with their columns in the cell's kinematics.
    """

    def __init__(
        self, world: World, planner: Planner, held: HeldScene, locate: Locate, link_shapes: LinkShapes
    ) -> None:
        self._cell = world.cell
        self._planner = planner
        self.held = held
        cell = self._cell
        kinematics = self._cell.kinematics
        self._by_id = planner.robot is not None and any(link in held.solid_links for link in world.links)
        self.require_full_size(held)
        joints = {name: cell.joint_names[name] for name in held.joint_positions if name in cell.joint_names}
        joints |= {name: joint for name, joint in self._robot_joints().items() if name in held.joint_positions}
        columns = {name: kinematics.column[joint] for name, joint in joints.items()}
        self.fixture_joints = {name: column for name, column in columns.items() if _is_fixture(world, column)}

        positions = np.array(world.snapshot.joint_positions)
        positions[list(columns.values())] = [held.joint_positions[name] for name in columns]
        world_from = {name: each.pose for name, each in cell.objects.items() if each.pose is not None}
        world_from |= zip(kinematics.link_ids, kinematics.forward(positions), strict=True)
        candidates = self._candidates(world, world_from)
        fixtures = {name for link, name in candidates if link in world.obstacles}
        carrying = self._carrying_links(world)
        found = locate({*map(self.link_name, carrying), *fixtures})
        self.covered_links = {link for link in world.links if self._differs(link, link_shapes)}
        self._require_links(world, found)
        poses = {link: found[name] for link in carrying if (name := self.link_name(link)) in found}
        self._refuse_other_robot(list(misplaced_joints(kinematics.joints, poses)))
        planning_from_world = self._placement(world, found, world_from)
        self._root = _root_above(cell, world.base, set(joints.values()))
        self._planning_from_root = planning_from_world @ (IDENTITY if self._root is None else world_from[self._root])
        self.twins = {
            link: name
            for link, name in candidates
            if link not in world.obstacles  # A name proves little, so a fixture must also be in the right place.
            or np.allclose(found.get(name, np.inf), planning_from_world @ world_from[link], rtol=0, atol=_SAME_PLACE)
        }

    def link_name(self, link: str) -> str:
        """The model's name for one of the robot's links."""
        return link if self._by_id else _native_name(self._cell, link)

    def link_id(self, name: str) -> str:
        """The reverse of ``link_name``; any other name stays as it is."""
        return next((link for link in self._robot_links() if self.link_name(link) == name), name)

    def planning_from_world(self, world: World) -> Floats:
        """It changes if the robot rides on something that the model leaves out."""
        if self._root is None:
            return self._planning_from_root
        return self._planning_from_root @ invert(world.snapshot.poses[self._cell.entity_row[self._root]])

    def require_full_size(self, held: HeldScene) -> None:
        """Raises ContractBroken if MoveIt shrinks one of the robot's links, and with it what is attached there."""
        if held.shrunk_links and (shrunk := held.shrunk_links & set(map(self.link_name, self._robot_links()))):
            problem = (
                f"MoveIt checks {sorted(shrunk)} smaller than they are. "
                "Give each a link scale of at least 1 and a padding of at least 0; see `default_robot_scale`"
            )
            raise ContractBroken(self._planner, [problem])

    def _robot_links(self) -> tuple[str, ...]:
        return () if self._planner.robot is None else self._cell.instances[self._planner.robot].links

    def _robot_joints(self) -> Mapping[str, str]:
        return {} if self._planner.robot is None else self._cell.instances[self._planner.robot].joints

    def _carrying_links(self, world: World) -> set[str]:
        """The robot's base, its solid links, and those between them."""
        kinematics = self._cell.kinematics
        own = set(self._robot_links())
        carrying = {*world.links, *([] if world.base is None else [world.base])}
        for joint in reversed(kinematics.joints):
            if joint.child in carrying and joint.child != world.base and joint.parent in own:
                carrying.add(joint.parent)
        return carrying

    def _require_links(self, world: World, found: Collection[str]) -> None:
        if missing := [name for name in map(self.link_name, world.links) if name not in found]:
            problem = (
                f"MoveIt's robot lacks the links {missing}; it has {sorted(self.held.solid_links)}. "
                f"Give MoveIt the URDF of {self._planner.robot}"
            )
            raise ContractBroken(self._planner, [problem])

    def _differs(self, link: str, link_shapes: LinkShapes) -> bool:
        name = self.link_name(link)
        if name not in self.held.solid_links:
            return True
        return name in link_shapes and digest_of(link_shapes[name]) != digest_of(self._cell.shapes[link])

    def _refuse_other_robot(self, differences: list[str]) -> None:
        if differences:
            remedy = f"Give MoveIt and the module of {self._planner.robot} the same URDF, with the same calibration"
            problem = f"MoveIt's robot has other dimensions than the cell's: {', '.join(differences[:5])}. {remedy}"
            raise ContractBroken(self._planner, [problem])

    def _candidates(self, world: World, placed: Collection[str]) -> list[tuple[str, str]]:
        """Links and fixed objects of the cell, each with a link of the model that has its ID or its native name."""
        spare = self.held.solid_links - {self.link_name(link) for link in world.links}
        others = [link for link in placed if link in world and link not in world.links]
        named = [(link, link if link in spare else _native_name(self._cell, link)) for link in others]
        return [(link, name) for link, name in named if name in spare]

    def _placement(self, world: World, found: Mapping[str, Floats], world_from: Mapping[str, Floats]) -> Floats:
        """``planning_from_world``. Two frames called `world` need not be the same, so the base decides."""
        if world.base is None:
            if self.held.frame == self._cell.world_frame:
                return IDENTITY
            problem = (
                f"it names no robot, so MoveIt must plan in {self._cell.world_frame!r}, not in {self.held.frame!r}; "
                "set the planner's `robot`"
            )
        elif (base := self.link_name(world.base)) in found:
            return found[base] @ invert(world_from[world.base])
        else:
            problem = f"MoveIt's robot has no link {base!r} to place the cell by; give it the URDF of {world.robot}"
        raise ContractBroken(self._planner, [problem])


def _native_name(cell: Cell, link: str) -> str:
    return cell.registry.lookup(link).native_name or link


def _is_fixture(world: World, column: int) -> bool:
    """A robot's axes are its driver's to publish, and MoveIt computes followers itself."""
    joint = world.cell.kinematics.movable[column]
    owner = world.cell.instance_of_link[joint.child]
    return (
        joint.mimic is None and joint.name not in world.joints and (owner.kind != "robot" or owner.name == world.robot)
    )


def _root_above(cell: Cell, link: str | None, model_joints: set[str]) -> str | None:
    """The highest link that stands still in the planning frame; None if that is the world."""
    while link is not None:
        joint = cell.kinematics.joints[cell.kinematics.link_row[link]]
        if joint.kind is not JointKind.FIXED and joint.name not in model_joints:
            break
        link = joint.parent
    return link
