"""What an SRDF says about a description's joints: its groups, its named states and its end effectors."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from math import isfinite

from cell_scene.cell.files.xml import Element
from cell_scene.cell.urdf import Fragment
from cell_scene.geometry.kinematics import Joint, JointKind

type Posture = Mapping[str, float]
"""Positions in radians or metres, by joint."""


@dataclass(frozen=True)
class Semantics:
    """Only joints that have a position of their own count: neither fixed ones nor followers.

    groups: The joints of each group that has any.
    tool_groups: The groups that are end effectors.
    states: By name. States of several groups that share a name are one state. Values are held within the limits.
    """

    groups: Mapping[str, frozenset[str]] = field(default_factory=dict)
    tool_groups: frozenset[str] = frozenset()
    states: Mapping[str, Posture] = field(default_factory=dict)

    def within(self, fragment: Fragment) -> "Semantics":
        """What it says of one section's joints."""
        groups = {name: joints.intersection(fragment.joints) for name, joints in self.groups.items()}
        kept = {name: joints for name, joints in groups.items() if joints}
        return Semantics(kept, self.tool_groups, self.states_of(fragment.joints))

    def states_of(self, joints: Mapping[str, Joint]) -> dict[str, Posture]:
        """What each state says of these joints, if anything."""
        narrowed = {
            name: {joint: position for joint, position in state.items() if joint in joints}
            for name, state in self.states.items()
        }
        return {name: state for name, state in narrowed.items() if state}


def leaders_of(fragment: Fragment) -> dict[str, Joint]:
    """The joints that have a position of their own."""
    return {name: each for name, each in fragment.joints.items() if each.kind is not JointKind.FIXED and not each.mimic}


def semantics_of(srdf: Element, fragment: Fragment) -> Semantics:
    """Names that the fragment lacks are passed over, as MoveIt does."""
    leaders = leaders_of(fragment)
    elements = {str(group.get("name")): group for group in srdf.findall("group")}
    joint_above = {joint.child: joint for joint in fragment.joints.values()}
    groups = {name: frozenset(_members(name, elements, joint_above)) & leaders.keys() for name in elements}
    states: dict[str, dict[str, float]] = {}
    for state in srdf.findall("group_state"):
        for element in state.findall("joint"):
            joint = leaders.get(str(element.get("name")))
            position = _number(element.get("value"))
            if joint is not None and position is not None:
                positions = states.setdefault(str(state.get("name")), {})
                positions.setdefault(joint.name, min(max(position, joint.lower), joint.upper))
    return Semantics(
        groups={name: frozenset(joints) for name, joints in groups.items() if joints},
        tool_groups=frozenset(str(each.get("group")) for each in srdf.findall("end_effector")),
        states=states,
    )


def _members(name: str, groups: Mapping[str, Element], joint_above: Mapping[str, Joint]) -> Iterator[str]:
    """The joints of a group and of the groups within it."""
    reached = [name]
    for group in reached:
        for member in groups[group]:
            named = str(member.get("name"))
            if member.tag == "joint":
                yield named
            elif member.tag == "link" and named in joint_above:
                yield joint_above[named].name
            elif member.tag == "chain":
                to_tip, to_base = (
                    set(_joints_above(member.get(end), joint_above)) for end in ("tip_link", "base_link")
                )
                yield from to_tip ^ to_base
            elif member.tag == "group" and named in groups and named not in reached:
                reached.append(named)


def _joints_above(link: str | None, joint_above: Mapping[str, Joint]) -> Iterator[str]:
    while link is not None and link in joint_above:
        yield joint_above[link].name
        link = joint_above[link].parent


def _number(text: str | None) -> float | None:
    try:
        number = float(text or "")
    except ValueError:
        return None
    return number if isfinite(number) else None
