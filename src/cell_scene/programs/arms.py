"""A robot's arm at one step: its tool point, and the postures that bring that to a pose."""

from collections.abc import Sequence
from math import degrees
from typing import TYPE_CHECKING

import numpy as np

from cell_scene.geometry.kinematics import JointKind
from cell_scene.geometry.poses import IDENTITY, Floats
from cell_scene.model.cell import Cell
from cell_scene.model.plan import Frame
from cell_scene.programs.failures import NoMotion
from cell_scene.programs.limits import limits_of
from cell_scene.scene.snapshot import CellSnapshot, Presence
from cell_scene.world.robot import Robot

if TYPE_CHECKING:
    from cell_scene.planners.tesseract.inverse import InverseKinematics

_TIP_NAMES = ("tcp", "tool0")
_LONGEST_FINGER = 3
_SMALL_MOVE = 0.5
"""No other configuration is nearer than a posture that no joint has to go farther to."""


def poses_of(cell: Cell, frame: Frame, postures: Floats) -> Floats:
    """The frame's poses (..., 4, 4) in the world at postures (..., J)."""
    if frame.link is None:
        return np.broadcast_to(frame.link_from_frame, (*postures.shape[:-1], 4, 4))
    poses: Floats = cell.kinematics.forward(postures)[..., cell.entity_row[frame.link], :, :] @ frame.link_from_frame
    return poses


def joints_above(cell: Cell, link: str | None) -> list[str]:
    """The movable joints between the world and a link, from the world outwards."""
    kinematics = cell.kinematics
    if link is None:
        return []
    columns = np.flatnonzero(kinematics.moved_by[kinematics.link_row[link]])
    return [kinematics.movable[column].name for column in columns]


def tool_point_of(snapshot: CellSnapshot, robot: str) -> Frame:
    """The `tcp` of the outermost tool that the robot has at present, or else the tip of its arm."""
    cell = snapshot.cell
    own = set(Robot(cell, robot).joints)
    tools = [
        Frame(f"{name}.tcp", instance.root_link, instance.frames["tcp"])
        for name, instance in cell.instances.items()
        if "tcp" in instance.frames
        and own.intersection(joints_above(cell, instance.root_link))
        and snapshot.presence[cell.entity_row[instance.root_link]] != Presence.ABSENT
    ]
    carriers = {cell.instance_of_link[link].name for tool in tools for link in _hosts(cell, tool.link)}
    tools = [tool for tool in tools if cell.instance_of_link[str(tool.link)].name not in carriers]
    if len(tools) > 1:
        names = " and ".join(tool.name for tool in tools)
        raise NoMotion(f"{robot} has the tool points {names}. Say which one is meant with `tool`.")
    return tools[0] if tools else _tip_of(cell, robot, own)


class Arm:
    """The joints that bring a tool point to poses. Postures are positions (J,) of all the cell's joints.

    joints: Those that are solved for, from the world outwards.
    """

    def __init__(self, cell: Cell, tool: Frame, joints: Sequence[str], *, spins_freely: bool = False) -> None:
        self.cell = cell
        self.tool = tool
        self.joints = [joint for joint in joints_above(cell, tool.link) if joint in joints]
        self.spins_freely = spins_freely
        self.limits = limits_of(cell).positions
        self._given = joints
        self._others = ~cell.kinematics.driven_by(self.joints)
        self._solver: tuple[bytes, InverseKinematics] | None = None

    def solver(self, posture: Floats) -> "InverseKinematics":
        """With the other joints where this posture has them."""
        from cell_scene.planners.tesseract.inverse import InverseKinematics, NoChain  # A plan may need no Tesseract.

        key = posture[self._others].tobytes()
        if self._solver is None or self._solver[0] != key:
            arguments = self.cell.kinematics, posture, self._given, str(self.tool.link), self.tool.link_from_frame
            try:
                self._solver = key, InverseKinematics(*arguments, spins_freely=self.spins_freely)
            except NoChain as error:
                raise NoMotion(f"Nothing can bring {self.tool.name} to a pose: {error}") from error
        return self._solver[1]

    def postures(self, world_from_tool: Floats, start: Floats) -> Floats:
        """(N, J): those within the limits that reach the pose, the nearest to ``start`` first."""
        solver = self.solver(start)
        return solver.within(solver.reachable(world_from_tool, start), self.limits, start)

    def nearest_posture(self, world_from_tool: Floats, start: Floats) -> Floats | None:
        posture = self.solver(start).nearest(world_from_tool, start)
        if posture is not None and np.abs(posture - start).max() <= _SMALL_MOVE and not self.past_limit(posture):
            return posture
        postures = self.postures(world_from_tool, start)
        return postures[0] if len(postures) else None

    def past_limit(self, posture: Floats) -> str:
        """In words, the first of its joints that is outside its limits; empty if none is."""
        kinematics = self.cell.kinematics
        for name in self.joints:
            column = kinematics.column[name]
            low, high = self.limits[column].tolist()
            if not low - 1e-9 <= posture[column] <= high + 1e-9:
                limit = low if posture[column] < low else high
                slides = kinematics.movable[column].kind is JointKind.PRISMATIC
                return f"{name} past its limit of {f'{1000 * limit:g} mm' if slides else f'{degrees(limit):.4g} deg'}"
        return ""

    def why_unreachable(self, world_from_tool: Floats, start: Floats) -> str:
        """A sentence, for a pose that has no posture within the limits."""
        solver = self.solver(start)
        unlimited = np.full_like(self.limits, np.inf) * (-1, 1)
        found = solver.within(solver.reachable(world_from_tool, start), unlimited, start)
        if len(found):
            return f"The nearest posture would put {self.past_limit(found[0])}."
        if len(self.joints) < 6 and not self.spins_freely:
            return f"It is out of reach, or its {len(self.joints)} joints cannot turn the tool that way."
        return "It is out of reach."


def _hosts(cell: Cell, link: str | None) -> list[str]:
    """The links that lie between the world and this one."""
    kinematics = cell.kinematics
    hosts = []
    while link is not None and (link := kinematics.joints[kinematics.link_row[link]].parent) is not None:
        hosts.append(link)
    return hosts


def _tip_of(cell: Cell, robot: str, own: set[str]) -> Frame:
    """At the end of the longest chain, or where it forks into fingers: the link named as a tip, or the outermost."""
    chains = {link: joints_above(cell, link) for link in cell.instances[robot].links}
    arm = max(chains.values(), key=len)
    while arm and arm[-1] not in own:
        arm = arm[:-1]
    for depth in range(max(len(arm) - _LONGEST_FINGER, 1), len(arm)):
        if any(
            len(chain) > depth and chain[:depth] == arm[:depth] and chain[depth] != arm[depth]
            for chain in chains.values()
        ):
            arm = arm[:depth]
    rigid = [link for link, chain in chains.items() if chain == arm]
    named = [link for ending in _TIP_NAMES for link in rigid if link.endswith(ending)]
    link = named[0] if named else max(rigid, key=lambda each: len(_hosts(cell, each)))
    return Frame(link, link, IDENTITY)
