"""Tells the arms, grippers and fixtures of a description apart, by its SRDF's groups or else by its tree."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum

from cell_scene.cell.modules.sections import joints_above, links_from
from cell_scene.cell.modules.semantics import Semantics, leaders_of
from cell_scene.cell.urdf import Fragment
from cell_scene.geometry.kinematics import JointKind

_LEAST_ARM_JOINTS = 3
_WHOLE_ARM_JOINTS = 5
"""Whatever branches out below this many joints in a row is a hand, and no further arm."""
_FINGER_NAME = re.compile(r"finger|grip|jaw|knuckle|claw", re.IGNORECASE)

type Joints = frozenset[str]


class Role(StrEnum):
    ARM = "arm"
    POSITIONER = "positioner"
    CARRIAGE = "carriage"  # It carries several arms.
    GRIPPER = "gripper"
    FIXTURE = "fixture"


@dataclass(frozen=True)
class Mechanism:
    """Joints that belong together, from the base outwards.

    group: The SRDF's name for it, if it has one.
    top_links: Where its section of the description begins.
    """

    role: Role
    joints: tuple[str, ...]
    top_links: tuple[str, ...]
    group: str | None


def mechanisms_of(fragment: Fragment, semantics: Semantics) -> list[Mechanism]:
    """Each joint that has a position of its own is in exactly one of them. Arms come first."""
    tree = _JointTree(fragment)
    arms = _arms(tree, semantics)
    shared = frozenset(joint for joint in tree.joints if sum(joint in arm for arm in arms) > 1)
    roles = {tree.with_rail(arm - shared, arms): Role.ARM for arm in arms if arm - shared}
    for joints in _others(tree, semantics, frozenset().union(*roles)):
        roles[joints] = _role_of(joints, tree, semantics, arms)
    roles = _separable(roles, tree)
    return [
        Mechanism(role, tree.ordered(joints), tree.top_links(joints), _group_of(joints, semantics))
        for joints, role in roles.items()
    ]


class _JointTree:
    """The joints that have a position of their own, and which of them carry which."""

    def __init__(self, fragment: Fragment) -> None:
        self._fragment = fragment
        self._joint_above = joints_above(fragment)
        leaders = leaders_of(fragment)
        placing = (self._joint_above.get(link) for link in links_from(fragment, [fragment.root]))
        self.joints = [joint.name for joint in placing if joint and joint.name in leaders]
        self.moved_links = {name: [leaders[name].child] for name in self.joints}
        for joint in fragment.joints.values():
            if joint.mimic and joint.mimic.leader in leaders:
                self.moved_links[joint.mimic.leader].append(joint.child)
        self.carriers = {name: self._carriers_of(str(leaders[name].parent)) for name in self.joints}

    def _carriers_of(self, link: str) -> Joints:
        above = (self._joint_above[each] for each in self._path_to(link)[1:])
        return frozenset(each.mimic.leader if each.mimic else each.name for each in above if each.kind != "fixed")

    def _path_to(self, link: str) -> list[str]:
        path = [link]
        while path[-1] in self._joint_above:
            path.append(str(self._joint_above[path[-1]].parent))
        return path[::-1]

    def ordered(self, joints: Collection[str]) -> tuple[str, ...]:
        return tuple(joint for joint in self.joints if joint in joints)

    def is_serial(self, joints: Joints) -> bool:
        """Whether each carries the next."""
        *inner, last = self.ordered(joints)
        return self.carriers[last].issuperset(inner)

    def below(self, joint: str) -> Joints:
        return frozenset(other for other in self.joints if joint in self.carriers[other] and other != joint)

    def is_finger(self, name: str) -> bool:
        """A last joint that moves a second branch in step, or is named as a finger is."""
        first, *followers = self.moved_links[name]
        is_mirrored = any(first not in self._path_to(link) for link in followers)
        return not self.below(name) and (is_mirrored or bool(_FINGER_NAME.search(name)))

    def rows(self, joints: Collection[str]) -> list[Joints]:
        """Splits joints into rows without a branch, in which each carries the next."""
        row_of: dict[str, list[str]] = {}
        for joint in self.ordered(joints):
            carrier = next(reversed(self.ordered(self.carriers[joint])), None)
            continues = carrier in row_of and self.below(carrier) & set(joints) <= self.below(joint) | {joint}
            row_of[joint] = row_of[str(carrier)] if continues else []
            row_of[joint].append(joint)
        return list(dict.fromkeys(map(frozenset, row_of.values())))

    def with_rail(self, arm: Joints, arms: Collection[Joints]) -> Joints:
        """The arm with each joint that carries it and no other arm."""
        others = [other for other in arms if not arm <= other]
        taken = frozenset().union(*others, *(self.carriers[joint] for other in others for joint in other))
        return arm | (self.carriers[self.ordered(arm)[-1]] - taken)

    def top_links(self, joints: Joints) -> tuple[str, ...]:
        """The link that carries all of the joints, if that is fixed and carries nothing else; else its children."""
        paths = [self._path_to(link) for joint in joints for link in self.moved_links[joint]]
        depth = 0
        while all(depth + 2 < len(path) and path[depth + 1] == paths[0][depth + 1] for path in paths):
            depth += 1
        base = paths[0][depth]
        children = tuple(dict.fromkeys(path[depth + 1] for path in paths))
        mount = self._joint_above.get(base)
        beside = links_from(self._fragment, [base], children)[1:]
        carries_more = any(self._joint_above[link].kind is not JointKind.FIXED for link in beside)
        if mount is None or mount.kind is not JointKind.FIXED or carries_more:
            return children
        return (base,)

    def joints_in_section(self, top_links: Collection[str], other_tops: Collection[str]) -> Joints:
        """Those that move a link of the section themselves."""
        links = set(links_from(self._fragment, top_links, other_tops))
        return frozenset(joint for joint in self.joints if not links.isdisjoint(self.moved_links[joint]))


def _arms(tree: _JointTree, semantics: Semantics) -> list[Joints]:
    """The SRDF's, and any whole arm that it leaves out; without an SRDF, the tree's."""
    by_groups = _arms_by_groups(tree, semantics)
    by_tree = _arms_by_tree(tree)
    if not by_groups:
        return by_tree
    grouped = frozenset[str]().union(*by_groups)
    return by_groups + [arm for arm in by_tree if len(arm) >= _WHOLE_ARM_JOINTS and arm.isdisjoint(grouped)]


def _arms_by_groups(tree: _JointTree, semantics: Semantics) -> list[Joints]:
    """The longest rows of joints that the SRDF plans for."""
    planned = []
    for name, joints in semantics.groups.items():
        fingers = {joint for joint in joints if tree.is_finger(joint)}
        is_tool = name in semantics.tool_groups and len(joints) < _WHOLE_ARM_JOINTS
        if joints - fingers and not is_tool and tree.is_serial(joints - fingers):
            planned.append(joints - fingers)
    longest = [row for row in dict.fromkeys(planned) if not any(row < other for other in planned)]
    return _arms_among(_joined_if_serial(longest, tree), tree)


def _joined_if_serial(rows: list[Joints], tree: _JointTree) -> list[Joints]:
    joined: list[Joints] = []
    for row in rows:
        partner = next((other for other in joined if other & row and tree.is_serial(other | row)), frozenset())
        joined = [other for other in joined if other != partner] + [partner | row]
    return joined


def _arms_by_tree(tree: _JointTree) -> list[Joints]:
    return _arms_among(tree.rows([joint for joint in tree.joints if not tree.is_finger(joint)]), tree)


def _arms_among(rows: list[Joints], tree: _JointTree) -> list[Joints]:
    """Neither the fingers of a hand nor a gantry under its arms. If all rows are short, the longest is the arm."""

    def is_below(row: Joints, other: Joints) -> bool:
        return other <= tree.carriers[tree.ordered(row)[0]]

    whole_arms = [row for row in rows if len(row) >= _WHOLE_ARM_JOINTS]
    rows = [row for row in rows if not any(is_below(row, arm) for arm in whole_arms)]
    long_rows = [row for row in rows if len(row) >= _LEAST_ARM_JOINTS]
    arms = [row for row in long_rows if not any(is_below(other, row) for other in long_rows)]
    return arms or sorted(rows, key=len, reverse=True)[:1]


def _others(tree: _JointTree, semantics: Semantics, of_arms: Joints) -> list[Joints]:
    """The remaining joints, together where one carries another, a group joins them, or they are one hand's fingers."""
    rest = [joint for joint in tree.joints if joint not in of_arms]
    carriage = frozenset(joint for joint in rest if tree.below(joint) & of_arms)
    free = [joint for joint in rest if joint not in carriage]
    ties = [tree.below(joint) & carriage | {joint} for joint in carriage]
    ties += [tree.below(joint) | {joint} for joint in free]
    ties += [joints for joints in semantics.groups.values() if joints <= set(free) and _stand_together(joints, tree)]
    for tip in (joint for joint in of_arms if not tree.below(joint) & of_arms):
        ties.append(tree.below(tip) & set(free))
    return sorted(_merged(ties), key=lambda joints: tree.joints.index(tree.ordered(joints)[0]))


def _stand_together(joints: Joints, tree: _JointTree) -> bool:
    return len({tree.carriers[joint] - joints for joint in joints}) == 1


def _merged(ties: Iterable[Joints]) -> Iterator[Joints]:
    merged: list[Joints] = []
    for tie in filter(None, ties):
        touching = [each for each in merged if each & tie]
        merged = [each for each in merged if each not in touching] + [tie.union(*touching)]
    return iter(merged)


def _role_of(joints: Joints, tree: _JointTree, semantics: Semantics, arms: Collection[Joints]) -> Role:
    first = tree.ordered(joints)[0]
    if any(tree.below(first) & arm for arm in arms):
        return Role.CARRIAGE
    if any(arm <= tree.carriers[first] for arm in arms) or all(map(tree.is_finger, joints)):
        return Role.GRIPPER
    planned_in = [group for group in semantics.groups.values() if joints <= group]
    if any(not group.isdisjoint(arm) for group in planned_in for arm in arms):
        return Role.POSITIONER
    if any(not joints.isdisjoint(state) for state in semantics.states.values()):
        return Role.FIXTURE
    return Role.POSITIONER if planned_in or (len(joints) > 1 and tree.is_serial(joints)) else Role.FIXTURE


def _separable(roles: dict[Joints, Role], tree: _JointTree) -> dict[Joints, Role]:
    """Joins mechanisms that no cut can part, such as a joint in one and its follower in the other."""
    while True:
        tops = {joints: tree.top_links(joints) for joints in roles}
        all_tops = {link for links in tops.values() for link in links}
        strays = (joints | tree.joints_in_section(links, all_tops - set(links)) for joints, links in tops.items())
        merged = list(_merged(strays))
        if len(merged) == len(roles):
            return roles
        earlier = roles
        roles = {}
        for joints, role in earlier.items():
            roles.setdefault(next(each for each in merged if joints <= each), role)


def _group_of(joints: Joints, semantics: Semantics) -> str | None:
    """The largest group that lies within these joints."""
    within = [name for name, group in semantics.groups.items() if group <= joints]
    return max(within, key=lambda name: len(semantics.groups[name]), default=None)
