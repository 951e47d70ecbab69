"""What a description becomes: one module that refers to all of it, and one for each mechanism that is cut from it."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from math import pi
from pathlib import Path

from cell_scene.cell.importers.moveit_config import UserFiles
from cell_scene.cell.modules.mechanisms import Mechanism, Role, mechanisms_of
from cell_scene.cell.modules.sections import links_from
from cell_scene.cell.modules.semantics import Posture, Semantics, leaders_of
from cell_scene.cell.urdf import Fragment
from cell_scene.geometry.kinematics import Joint, JointKind

_KINDS = {
    Role.ARM: "robot",
    Role.POSITIONER: "robot",
    Role.CARRIAGE: "robot",
    Role.GRIPPER: "end_effector",
    Role.FIXTURE: "fixture",
}
_RESTING_NAME = re.compile(r"home|ready|open", re.IGNORECASE)


@dataclass(frozen=True)
class StartingPosture:
    """Where an instance may start: at a named state, with ``positions`` for the joints that this leaves out."""

    state: str | None
    positions: Posture


@dataclass(frozen=True)
class NewModule:
    """One module, and its instance.

    top_links: Empty for the module that refers to the whole description.
    joints: Those that have a position of their own.
    states: The SRDF's named states, as far as they concern these joints.
    controller: The one that drives most of them.
    measured: Those that a robot's driver or a controller reports.
    starts: The likeliest first. Never empty.
    """

    name: str
    kind: str
    role: Role | None
    top_links: tuple[str, ...]
    joints: Mapping[str, Joint]
    states: Mapping[str, Posture]
    controller: str | None
    measured: tuple[str, ...]
    starts: tuple[StartingPosture, ...]

    def index_of_start(self, state: str) -> int:
        """That of the zero posture, which is the last, if the module has no such state."""
        return next((index for index, start in enumerate(self.starts) if start.state == state), len(self.starts) - 1)


@dataclass(frozen=True)
class Workcell:
    """``modules[0]`` refers to the whole description."""

    user_files: UserFiles
    fragment: Fragment
    modules: tuple[NewModule, ...]

    @property
    def visual_only_links(self) -> list[str]:
        return [name for name, link in self.fragment.links.items() if link.has_visual and not link.has_collision]

    def common_starts(self) -> list[dict[str, int]]:
        """For each named state, and then for none, the index of every module's start. One that lacks it is at zero."""
        states = dict.fromkeys(state for module in self.modules for state in module.states)
        return [{module.name: module.index_of_start(state) for module in self.modules} for state in (*states, "")]


def name_for(text: str) -> str:
    """An instance's name from that of a file, a group or a link."""
    return re.sub(r"[^a-z0-9]+", "_", text.lower()).strip("_")[:100] or "machine"


def stem_of(path: Path) -> str:
    return path.name.partition(".")[0]


def as_one_module(
    user_files: UserFiles, fragment: Fragment, semantics: Semantics, name: str, kind: str | None
) -> Workcell:
    """Without a ``kind``, what can move is a robot."""
    joints = leaders_of(fragment)
    kind = kind or ("robot" if joints else "fixture")
    role = Role.ARM if kind == "robot" and joints else None
    return Workcell(user_files, fragment, (_new_module(name, kind, role, (), joints, user_files, fragment, semantics),))


def as_workcell(user_files: UserFiles, fragment: Fragment, semantics: Semantics, name: str) -> Workcell:
    """A lone arm stays in the first module, and is called ``name``. Every other mechanism gets a module of its own."""
    mechanisms = mechanisms_of(fragment, semantics)
    arms = [each for each in mechanisms if each.role is Role.ARM]
    if not arms:
        return as_one_module(user_files, fragment, semantics, name, None)

    def joints_of(mechanism: Mechanism) -> dict[str, Joint]:
        return {joint: fragment.joints[joint] for joint in mechanism.joints}

    cut_off = links_from(fragment, [link for each in mechanisms if each is not arms[0] for link in each.top_links])
    if len(arms) == 1 and set(cut_off).isdisjoint(arms[0].top_links):
        mechanisms.remove(arms[0])
        modules = [_new_module(name, "robot", Role.ARM, (), joints_of(arms[0]), user_files, fragment, semantics)]
    else:
        modules = [_new_module(name, "fixture", None, (), {}, user_files, fragment, semantics)]
    for each in mechanisms:
        own_name = _unused(name_for(each.group or _name_from_links(each)), [module.name for module in modules])
        kind = _KINDS[each.role]
        modules.append(
            _new_module(own_name, kind, each.role, each.top_links, joints_of(each), user_files, fragment, semantics)
        )
    return Workcell(user_files, fragment, tuple(modules))


def _name_from_links(mechanism: Mechanism) -> str:
    if len(mechanism.top_links) > 1:
        return str(mechanism.role)
    return re.sub(r"(?i)(_base)?(_link\d*)?(_inertia)?$", "", mechanism.top_links[0]) or str(mechanism.role)


def _unused(name: str, taken: Collection[str]) -> str:
    numbered = (f"{name}_{number}" for number in range(2, len(taken) + 3))
    return next(each for each in (name, *numbered) if each not in taken)


def _new_module(
    name: str,
    kind: str,
    role: Role | None,
    top_links: tuple[str, ...],
    joints: Mapping[str, Joint],
    user_files: UserFiles,
    fragment: Fragment,
    semantics: Semantics,
) -> NewModule:
    limited = {name: joint for name, joint in joints.items() if name not in fragment.limit_faults}
    states = semantics.states_of(limited)
    driving = {name: len(driven & joints.keys()) for name, driven in user_files.controllers.items()}
    controller = max((name for name in driving if driving[name]), key=driving.__getitem__, default=None)
    controlled = frozenset[str]().union(*user_files.controllers.values())
    measured = tuple(joint for joint in joints if kind == "robot" or joint in controlled)
    return NewModule(name, kind, role, top_links, joints, states, controller, measured, _starts(limited, states))


def _starts(joints: Mapping[str, Joint], states: Mapping[str, Posture]) -> tuple[StartingPosture, ...]:
    unfolded = {name: _unfolded(joint) for name, joint in joints.items()}
    zero = {name: min(max(0.0, joint.lower), joint.upper) for name, joint in joints.items()}
    starts = [
        StartingPosture(name, {joint: position for joint, position in unfolded.items() if joint not in states[name]})
        for name in sorted(states, key=lambda name: not _RESTING_NAME.search(name))
    ]
    starts.append(StartingPosture(None, unfolded))
    if zero != unfolded:
        starts.append(StartingPosture(None, zero))
    return tuple(starts)


def _unfolded(joint: Joint) -> float:
    """Zero, unless that is outside the limits or near one end of a long swing, where an arm is folded into itself."""
    spare = 0.1 if joint.kind is JointKind.REVOLUTE and joint.upper - joint.lower > pi / 2 else 0.0
    return 0.0 if joint.lower + spare <= 0 <= joint.upper - spare else round((joint.lower + joint.upper) / 2, 9)
