"""A robot's description often holds its table, fence and machines too. They are obstacles, and not the robot."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import combinations, product

from cell_scene.cell.build.placed import Placement
from cell_scene.cell.modules.sections import joints_above, links_from
from cell_scene.cell.modules.semantics import leaders_of
from cell_scene.geometry.kinematics import Joint, JointKind
from cell_scene.model.cell import Instance
from cell_scene.model.findings import Findings


def with_surroundings_apart(instances: Mapping[str, Instance], placed: Mapping[str, Placement]) -> dict[str, Instance]:
    """Each robot's surroundings become an instance of their own, `NAME_surroundings`. Their IDs stay as they are."""
    result = dict(instances)
    for name, robot in instances.items():
        if links := tuple(map(placed[name].id_of, _surroundings(placed[name]))):
            own_name = f"{name}_surroundings"
            while own_name in result:
                own_name += "_"
            result[name] = replace(robot, links=tuple(link for link in robot.links if link not in links))
            result[own_name] = Instance(
                own_name, robot.module, "fixture", robot.root_link, links, {}, whole=robot.whole or name
            )
    return result


def _surroundings(placement: Placement) -> list[str]:
    """The solid links that no joint moves, but for those on which a joint hangs and the manifest's `own_links`."""
    module = placement.module
    first_joints = _first_joints(placement)
    if module.kind != "robot" or not first_joints:
        return []
    still = links_from(placement.fragment, [placement.fragment.root], {joint.child for joint in first_joints})
    own = {*module.manifest.mechanical.own_links, *(joint.parent for joint in first_joints)}
    return [link for link in still if link in module.shapes and link not in own]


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
        leader = joint.mimic.leader if joint.mimic else joint.name
        branches.setdefault(leader, []).extend(links_from(placement.fragment, [joint.child]))
    return branches


def pairs_of_separate_mechanisms(placed: Mapping[str, Placement]) -> Iterator[frozenset[str]]:
    """Of solid links in one robot module that share no joint, such as two arms, or an arm and a door."""
    for placement in placed.values():
        solid = [[link for link in links if link in placement.module.shapes] for links in _branches(placement).values()]
        for first, second in combinations(solid, 2):
            yield from (frozenset(map(placement.id_of, pair)) for pair in product(first, second))


def advise_on_branches(placement: Placement, findings: Findings) -> None:
    """Two fingers side by side are no arm and door: one of the branches must have several joints of its own."""
    driven = {joint for capability in placement.module.capabilities.values() for joint in capability.targets}
    planned = {name: links for name, links in _branches(placement).items() if name not in driven}
    moved = {joint.child for joint in leaders_of(placement.fragment).values()}
    if len(planned) > 1 and any(len(moved.intersection(links)) > 1 for links in planned.values()):
        cause = (
            f"The robot {placement.name!r} holds separate mechanisms, from the joints {', '.join(list(planned)[:8])}. "
            "They keep the margin from each other, but are planned and exported as one robot."
        )
        remedy = "If one is a door, a fixture or another arm, `cell-scene init` gives each a module of its own."
        findings.add("SCENE_ROBOT_BRANCHES", placement.entry.place(), cause, remedy)
