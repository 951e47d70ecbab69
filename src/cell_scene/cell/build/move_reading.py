"""Reads a step's `move`, `ptp` or `lin`, and checks it against the robot's joints and the cell's frames."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from cell_scene.cell.build.frames import FrameTable
from cell_scene.cell.build.loops import Items
from cell_scene.cell.build.placed import Placement, Placements
from cell_scene.cell.files.cell_file import CellFile
from cell_scene.cell.files.plan_file import MoveEntry, StepEntry
from cell_scene.cell.files.target_file import PostureEntry, TargetEntry
from cell_scene.cell.modules.joint_values import MOVE, JointValues
from cell_scene.cell.units import UNITS
from cell_scene.geometry.kinematics import Joint, JointKind
from cell_scene.geometry.poses import IDENTITY, Floats, frozen, pose_from_xyz_rpy
from cell_scene.geometry.tolerances import PAST_LIMIT
from cell_scene.model.cell import Cell
from cell_scene.model.findings import Findings, Place
from cell_scene.model.plan import MoveStep, Target, TargetStep

_INVALID = "SCENE_PLAN_INVALID"
_ZERO = [0.0, 0.0, 0.0]


class _NamedJoint(NamedTuple):
    """A joint of some instance. ``joint`` has its local name."""

    cell_name: str
    joint: Joint
    values: JointValues


class MoveReader:
    """Each method gives None once there is a finding."""

    def __init__(
        self, file: CellFile, cell: Cell, placements: Placements, frames: FrameTable, findings: Findings
    ) -> None:
        self._file = file
        self._cell = cell
        self._placements = placements
        self._frames = frames
        self._findings = findings

    def read(self, entry: StepEntry, items: Items, robot: Placement, number: int) -> MoveStep | TargetStep | None:
        kind = "ptp" if entry.lin is None else "lin"
        goal: TargetEntry | str | None = getattr(entry, kind)
        place = entry.place(kind)
        label = items.text(entry.step) if entry.step else None
        if entry.move is not None:
            found = self._path(entry.move, items, robot)
            return found and MoveStep(number, label or f"{robot.name} moves", entry.place(), robot.name, *found)
        if goal is None or (isinstance(goal, TargetEntry) and goal.damaged):
            return None
        head = number, label or f"{robot.name} {kind} {_described(goal, items)}", entry.place(), robot.name
        if isinstance(goal, TargetEntry) and not goal.is_posture:
            target = self._target(goal, items, robot, is_straight=kind == "lin")
            speed_m_s = self._speed(goal, items, is_straight=kind == "lin")
            return TargetStep(*head, target, kind == "lin", entry.search, speed_m_s) if target else None
        if isinstance(goal, str) and self._is_frame(items.text(goal), robot, is_straight=kind == "lin"):
            frame = self._frames.find(items.text(goal), place)
            return (
                TargetStep(*head, Target(frame, IDENTITY, np.zeros(3)), kind == "lin", entry.search) if frame else None
            )
        if kind == "lin":
            cause = "A `lin` goes to a pose of the tool, and this is a posture of the joints."
            self._findings.add(_INVALID, place, cause, "Use `ptp`, or give it a `frame`.")
            return None
        posture = (
            self._named(items.text(goal), robot, place) if isinstance(goal, str) else self._posture(goal, items, robot)
        )
        return MoveStep(*head, tuple(posture), frozen([list(posture.values())]), entry.search) if posture else None

    def _is_frame(self, name: str, robot: Placement, *, is_straight: bool) -> bool:
        """A name that is neither is reported as what the move mostly takes."""
        return name not in self._posture_names(robot) and (is_straight or name in self._frames)

    def _posture_names(self, robot: Placement) -> list[str]:
        return [*self._file.postures, *self._cell.instances[robot.name].postures]

    def _named(self, name: str, robot: Placement, place: Place) -> Mapping[str, float] | None:
        if name in self._file.postures:
            return self._posture(self._file.postures[name], Items(self._findings), robot)
        if posture := self._cell.instances[robot.name].postures.get(name):
            return posture
        if not self._file.lost("postures"):
            known = [*self._posture_names(robot), *self._file.frames]
            self._findings.unknown(_INVALID, place, f"{robot.name!r} has no posture or frame", name, known)
        return None

    def _posture(self, entry: PostureEntry, items: Items, robot: Placement) -> dict[str, float] | None:
        refusals = self._findings.refusal_count
        posture: dict[str, float] = {}
        for unit in ("deg", "mm"):
            given = items.filled(getattr(entry, unit))
            if given is None:
                continue
            by_name = given if isinstance(given, dict) else self._in_order(given, unit, items, robot, entry.place(unit))
            for name, written in by_name.items():
                place = entry.place(unit, name)
                named = self._joint(str(name), robot, place)
                value = items.number(written, place)
                if named is not None and value is not None:
                    posture[named.cell_name] = named.values.converted(named.joint, value, unit, place) or 0.0
        if not posture and entry.is_posture and self._findings.refusal_count == refusals:
            self._findings.add(_INVALID, entry.place(), "This posture names no joint.", "Give it `deg` or `mm`.")
        return posture if self._findings.refusal_count == refusals else None

    def _in_order(self, given: object, unit: str, items: Items, robot: Placement, place: Place) -> dict[str, float]:
        """A list goes through the joints of that unit which no capability drives."""
        driven = {joint for each in self._cell.instances[robot.name].capabilities.values() for joint in each.targets}
        names = [
            joint.name
            for joint in _leaders(robot)
            if (joint.kind is JointKind.PRISMATIC) == (unit == "mm") and robot.id_of(joint.name) not in driven
        ]
        values = items.numbers(given, place)
        if values is not None and len(values) != len(names):
            cause = f"There are {len(values)} values in `{unit}` for the {len(names)} joints {', '.join(names)}."
            self._findings.add(_INVALID, place, cause, f"Give one each, or name the joints: `{unit}: {{JOINT: 0}}`.")
            return {}
        return dict(zip(names, values or (), strict=False))

    def _joint(self, name: str, robot: Placement, place: Place) -> _NamedJoint | None:
        """By the robot's own name for it, as INSTANCE.JOINT, or by its cell-wide name."""
        owner = robot
        if name not in robot.fragment.joints:
            for other in self._placements.placed.values():
                if prefix := next((each for each in (f"{other.name}.", other.id_of("")) if name.startswith(each)), ""):
                    owner = other
                    name = name.removeprefix(prefix)
                    break
        values = JointValues(owner.fragment, MOVE, self._findings)
        joint = values.leader(name, place)
        return _NamedJoint(owner.id_of(name), joint, values) if joint else None

    def _target(self, entry: TargetEntry, items: Items, robot: Placement, *, is_straight: bool) -> Target | None:
        refusals = self._findings.refusal_count
        xyz_mm, rpy_deg, offset_mm, by_mm = (
            items.numbers(_ZERO if getattr(entry, key) is None else getattr(entry, key), entry.place(key), 3) or _ZERO
            for key in ("xyz_mm", "rpy_deg", "offset_mm", "by_mm")
        )
        frame = self._frames.find(entry.frame and items.text(entry.frame), entry.place("frame"))
        tool = self._frames.find(items.text(entry.tool), entry.place("tool")) if entry.tool else None
        joints = self._posture(entry, items, robot)
        near = self._named(items.text(entry.near), robot, entry.place("near")) if entry.near else None
        if entry.near and is_straight:
            cause = "A `lin` keeps the arm's configuration, so `near` means nothing."
            self._findings.add(_INVALID, entry.place("near"), cause, "Put it on the `ptp` before.")
        if frame is None or self._findings.refusal_count > refusals:
            return None
        pose = pose_from_xyz_rpy(np.add(xyz_mm, offset_mm) / 1000, np.radians(rpy_deg)) if entry.by_mm is None else None
        return Target(frame, pose, frozen(by_mm) / 1000, tool, joints or {}, near or {}, entry.spin == "free")

    def _speed(self, entry: TargetEntry, items: Items, *, is_straight: bool) -> float | None:
        place = entry.place("speed_mm_s")
        speed_mm_s = None if entry.speed_mm_s is None else items.number(entry.speed_mm_s, place)
        if speed_mm_s is None:
            return None
        if not is_straight or speed_mm_s <= 0:
            self._findings.add(_INVALID, place, "`speed_mm_s` is for a `lin`, and above zero.", "Correct or remove it.")
        return speed_mm_s / 1000

    def _path(self, move: MoveEntry, items: Items, robot: Placement) -> tuple[tuple[str, ...], Floats] | None:
        names = [items.text(name) for name in move.joints or ()] or [joint.name for joint in _leaders(robot)]
        found = (self._joint(name, robot, move.place("joints", column)) for column, name in enumerate(names))
        joints = [joint for joint in found if joint]
        if len(joints) < len(names) or move.damaged:
            return None
        if len({joint.cell_name for joint in joints}) < len(names) or not names:
            cause = "The move names a joint twice." if names else f"{robot.name!r} has no movable joint."
            self._findings.add(_INVALID, move.place("joints"), cause, "List each joint that moves, once.")
            return None
        rows = []
        for row, written in enumerate(move.path):
            if (waypoint := items.numbers(written, move.place("path", row))) is None:
                return None
            if len(waypoint) != len(joints):
                cause = f"This waypoint has {len(waypoint)} values for the {len(joints)} joints {', '.join(names)}."
                self._findings.add(_INVALID, move.place("path", row), cause, "Give one each, with decimal points.")
                return None
            rows.append(waypoint)
        path = np.array(rows)
        for column, (_, joint, values) in enumerate(joints):
            unit = None if move.units == "rad" else "mm" if joint.kind is JointKind.PRISMATIC else "deg"
            positions = path[:, column] * (UNITS[unit] if unit else 1.0)
            within = np.clip(positions, joint.lower, joint.upper)
            path[:, column] = np.where(np.abs(within - positions) <= PAST_LIMIT, within, positions)
            for row in {int(positions.argmin()), int(positions.argmax())}:
                values.within_limits(joint, path.item(row, column), move.place("path", row, column), unit)
        return tuple(joint.cell_name for joint in joints), frozen(path)


def _leaders(robot: Placement) -> list[Joint]:
    joints = robot.fragment.kinematics().joints
    return [joint for joint in joints if joint.kind is not JointKind.FIXED and not joint.mimic]


def _described(goal: TargetEntry | str, items: Items) -> str:
    if isinstance(goal, str):
        return f"to {items.text(goal)}"
    if goal.is_posture:
        return "to a posture"
    millimetres = items.filled(goal.xyz_mm if goal.by_mm is None else goal.by_mm)
    words = ["to" if goal.by_mm is None else "by"]
    if isinstance(millimetres, list | tuple):
        words.append(f"({', '.join(items.text(each).removesuffix('.0') for each in millimetres)}) mm")
    if goal.frame is not None:
        words.append(f"in {items.text(goal.frame)}" if len(words) > 1 else items.text(goal.frame))
    return " ".join(words)
