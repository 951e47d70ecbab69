"""A robot's description often holds its table, fence and machines too. They are obstacles, and not the robot."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import combinations, product
from types import MappingProxyType

from cell_scene.cell.build.placed import Placement, unused_name
from cell_scene.cell.modules.mechanisms import Role, mechanisms_of
from cell_scene.cell.modules.sections import joints_above, links_from
from cell_scene.cell.modules.semantics import leaders_of
from cell_scene.geometry.kinematics import Joint, JointKind
from cell_scene.model.cell import Cell, Instance
from cell_scene.model.findings import Findings
from cell_scene.model.plan import MoveStep, Step, TargetStep


def with_surroundings_apart(cell: Cell, placed: Mapping[str, Placement], findings: Findings) -> Cell:
    """Each robot's surroundings become an instance of their own, `NAME_surroundings`. Their IDs stay as they are."""
    instances = dict(cell.instances)
    commanded = set(_joints_named_in(cell.plan))
    for name, placement in placed.items():
        branches = _branches(placement)
        fixtures = _idle_fixtures(placement, cell.instances[name], branches, commanded)
        _advise_on_branches(placement, {key: links for key, links in branches.items() if key not in fixtures}, findings)
        moving = [link for key in fixtures for link in branches[key]]
        if links := [*_standing_links(placement, fixtures), *moving]:
            own_name = unused_name(f"{name}_surroundings", instances)
            instances[name], instances[own_name] = _parted(cell.instances[name], own_name, links, placement)
    return replace(cell, instances=MappingProxyType(instances))


def _parted(robot: Instance, name: str, links: Collection[str], placement: Placement) -> tuple[Instance, Instance]:
    """The robot without these links, and a fixture with them. Their joints are measured as they were."""
    link_ids = tuple(map(placement.id_of, links))
    joints = {local: joint for local, joint in robot.joints.items() if placement.fragment.joints[local].child in links}
    around = Instance(
        name,
        robot.module,
        "fixture",
        robot.root_link,
        link_ids,
        MappingProxyType(joints),
        whole=robot.whole or robot.name,
        max_age_s=robot.max_age_s,
        max_joint_speed=robot.max_joint_speed,
        joint_states_topic=robot.joint_states_topic,
        measured_joints=frozenset(joints.values()),
    )
    rest = replace(
        robot,
        links=tuple(link for link in robot.links if link not in link_ids),
        joints=MappingProxyType({local: joint for local, joint in robot.joints.items() if local not in joints}),
    )
    return rest, around


def _joints_named_in(steps: Iterable[Step]) -> Iterator[str]:
    for step in steps:
        if isinstance(step, MoveStep):
            yield from step.joints
        elif isinstance(step, TargetStep):
            yield from (*step.target.joints, *step.target.near)
        yield from _joints_named_in(step.on_fail)


def _idle_fixtures(
    placement: Placement, robot: Instance, branches: Mapping[str, list[str]], commanded: Collection[str]
) -> list[str]:
    """The branches that hold nothing but a fixture, such as a door, which no step and no capability moves."""
    if len(branches) < 2:
        return []
    mechanisms = mechanisms_of(placement.fragment, placement.module.whole.semantics.within(placement.fragment))
    if not any(each.role is Role.ARM for each in mechanisms):
        return []
    in_use = {*commanded, *(joint for capability in robot.capabilities.values() for joint in capability.targets)}
    in_use |= {evidence.joint for evidence in robot.evidence}
    idle = {joint for each in mechanisms if each.role is Role.FIXTURE for joint in each.joints}
    idle -= {local for local, joint in robot.joints.items() if joint in in_use}
    movable = (placement.fragment.joints[local] for local in robot.joints)
    busy_links = {joint.child for joint in movable if _leader_of(joint) not in idle}
    return [name for name, links in branches.items() if busy_links.isdisjoint(links)]


def _standing_links(placement: Placement, fixtures: Collection[str]) -> list[str]:
    """The solid links that no joint moves, but for those on which the robot's joints hang, and its `own_links`."""
    module = placement.module
    first_joints = _first_joints(placement)
    if module.kind != "robot" or not first_joints:
        return []
    still = links_from(placement.fragment, [placement.fragment.root], {joint.child for joint in first_joints})
    bases = (joint.parent for joint in first_joints if _leader_of(joint) not in fixtures)
    own = {*module.manifest.mechanical.own_links, *bases}
    return [link for link in still if link in module.shapes and link not in own]


def _leader_of(joint: Joint) -> str:
    return joint.mimic.leader if joint.mimic else joint.name


def _first_joints(placement: Placement) -> list[Joint]:
    """The movable joints that no other one carries."""
    fragment = placement.fragment
    moved = {joint.child for joint in fragment.joints.values() if joint.kind is not JointKind.FIXED}
    still = set(links_from(fragment, [fragment.root], moved))
    return [joint for child, joint in joints_above(fragment).items() if child in moved and joint.parent in still]


def _branches(placement: Placement) -> dict[str, list[str]]:
    """The links of each mechanism in a robot module, by its first joint."""
    branches: dict[str, list[str]] = {}
    for joint in _first_joints(placement) if placement.module.kind == "robot" else ():
        branches.setdefault(_leader_of(joint), []).extend(links_from(placement.fragment, [joint.child]))
    return branches


def pairs_of_separate_mechanisms(placed: Mapping[str, Placement]) -> Iterator[frozenset[str]]:
    """Of solid links in one robot module that share no joint, such as two arms, or an arm and a door."""
    for placement in placed.values():
        solid = [[link for link in links if link in placement.module.shapes] for links in _branches(placement).values()]
        for first, second in combinations(solid, 2):
            yield from (frozenset(map(placement.id_of, pair)) for pair in product(first, second))


def _advise_on_branches(placement: Placement, branches: Mapping[str, list[str]], findings: Findings) -> None:
    """Two fingers side by side are no arm and door: one of the branches must have several joints of its own."""
    driven = {joint for capability in placement.module.capabilities.values() for joint in capability.targets}
    planned = {name: links for name, links in branches.items() if name not in driven}
    moved = {joint.child for joint in leaders_of(placement.fragment).values()}
    if len(planned) > 1 and any(len(moved.intersection(links)) > 1 for links in planned.values()):
        cause = (
            f"The robot {placement.name!r} holds separate mechanisms, from the joints {', '.join(list(planned)[:8])}. "
            "They keep the margin from each other, but are planned and exported as one robot."
        )
        remedy = "If one is a door, a fixture or another arm, `cell-scene init` gives each a module of its own."
        findings.add("SCENE_ROBOT_BRANCHES", placement.entry.place(), cause, remedy)
