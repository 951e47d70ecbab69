"""The pairs that touch by design. Every other pair is checked, an arm against its own base and guards included."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import chain, islice, product

import numpy as np

from cell_scene.cell.build.names import EntityNames
from cell_scene.cell.build.placed import Placements
from cell_scene.cell.files.cell_file import CellFile
from cell_scene.cell.urdf.srdf import DisabledPair
from cell_scene.geometry.kinematics import Joint, JointKind, Kinematics
from cell_scene.geometry.poses import invert, transform_points
from cell_scene.geometry.shapes import Shape, outline_of
from cell_scene.geometry.tolerances import FIT_M
from cell_scene.model.cell import Capability, Instance
from cell_scene.model.findings import Findings, Place

MAX_PAIRS = 1_000_000

type Pairs = frozenset[frozenset[str]]
type Shapes = Mapping[str, tuple[Shape, ...]]


def allowed_contacts_of(
    file: CellFile,
    placements: Placements,
    kinematics: Kinematics,
    solid: Shapes,
    names: EntityNames,
    findings: Findings,
) -> tuple[Pairs, Pairs]:
    """The pairs of solid bodies that planners do not check, and those of them that are only presumed never to meet."""
    owners = {each.id_of(link): each.whole or each.name for each in placements.placed.values() for link in each.links}
    robots = {each.whole or name for name, each in placements.placed.items() if each.module.kind == "robot"}
    own = {
        each.id_of(link) for each in placements.placed.values() for link in each.module.manifest.mechanical.own_links
    }
    around = _standing_links(kinematics, owners, robots) - own
    found = chain(_joined(kinematics, owners, robots, solid, around), _declared(file, placements, names, findings))
    listed = list(islice(found, MAX_PAIRS + 1))
    allowed = _gathered(((a, b) for a, b, _ in listed), solid, file.place("allowed_contacts"), findings)
    certain = {frozenset((a, b)) for a, b, is_presumed in listed if not is_presumed}
    return allowed, allowed - certain


def gripping_contacts_of(
    file: CellFile,
    instances: Mapping[str, Instance],
    kinematics: Kinematics,
    solid: Collection[str],
    findings: Findings,
) -> Pairs:
    """An object may rest against each link of a module that closes on it; of a robot, only against its hand."""
    pairs = (
        pair
        for instance in instances.values()
        for capability in instance.capabilities.values()
        for pair in product(
            hand_links(kinematics, instance, capability) if instance.kind == "robot" else instance.links,
            capability.touches + capability.attaches,
        )
    )
    return _gathered(pairs, solid, file.place("modules"), findings)


def hand_links(kinematics: Kinematics, instance: Instance, capability: Capability) -> list[str]:
    """The module's links beyond the last joint that carries the attach link, or else the joints that it drives."""
    driven = kinematics.driven_by([joint for joint in capability.targets if joint in kinematics.column])
    tips = (
        [capability.attach_link]
        if capability.attach_link
        else [kinematics.movable[i].child for i in driven.nonzero()[0]]
    )
    if not tips or not all(
        link in kinematics.link_row for link in (*tips, *instance.links)
    ):  # The file may be refused.
        return list(instance.links)
    carrying = kinematics.moved_by[[kinematics.link_row[tip] for tip in tips]].all(axis=0) & ~driven
    return [link for link in instance.links if kinematics.moved_by[kinematics.link_row[link], carrying].all()]


def _gathered(pairs: Iterator[tuple[str, str]], solid: Collection[str], place: Place, findings: Findings) -> Pairs:
    listed = list(islice(pairs, MAX_PAIRS + 1))
    if len(listed) > MAX_PAIRS:
        cause = f"Over {MAX_PAIRS:,} pairs of bodies are allowed to touch."
        findings.add("SCENE_INPUT_TOO_LARGE", place, cause, "Merge fixed links, or use smaller pools.")
        return frozenset()
    return frozenset(frozenset((a, b)) for a, b in listed if a != b and a in solid and b in solid)


def _declared(file: CellFile, placements: Placements, names: EntityNames, findings: Findings) -> Iterator[DisabledPair]:
    for placement in placements.placed.values():
        for a, b, is_presumed in (*placement.module.allowed, *placement.disabled_pairs):
            yield DisabledPair(placement.id_of(a), placement.id_of(b), is_presumed)
        if placement.carriage and placement.host:
            host_root = f"{placement.host}__{placement.host_link}"
            yield DisabledPair(host_root, placement.id_of(placement.fragment.root))
    yield from placements.pairs_across_sections
    for row, (first, second) in enumerate(file.allowed_contacts):
        place = file.place("allowed_contacts", row)
        yield from (DisabledPair(a, b) for a, b in product(names.entities(first, place), names.entities(second, place)))


def _standing_links(kinematics: Kinematics, owners: Mapping[str, str], robots: Collection[str]) -> set[str]:
    """The links in a robot's description that none of its joints moves."""
    standing: set[str] = set()
    for joint in kinematics.joints:
        is_root = joint.parent is None or owners[joint.parent] != owners[joint.child]
        if owners[joint.child] in robots and (is_root or (joint.kind is JointKind.FIXED and joint.parent in standing)):
            standing.add(joint.child)
    return standing


def _may_bear(link: str, joint: Joint, kinematics: Kinematics, solid: Shapes) -> bool:
    """A hinge's foot lies around its axis. Nothing tells a slide's rail from a machine in its way."""
    if joint.kind in (JointKind.FIXED, JointKind.PRISMATIC):
        return joint.kind is JointKind.FIXED
    poses = kinematics.forward(np.zeros(len(kinematics.movable)))
    joint_from_link = invert(poses[kinematics.link_row[joint.child]]) @ poses[kinematics.link_row[link]]
    around_axis = np.cross(transform_points(joint_from_link, outline_of(solid[link])), joint.axis)
    return bool((around_axis.min(axis=0) * around_axis.max(axis=0) <= FIT_M**2).all())


def _joined(
    kinematics: Kinematics,
    owners: Mapping[str, str],
    robots: Collection[str],
    solid: Shapes,
    around: Collection[str],
) -> Iterator[DisabledPair]:
    """Links that one movable joint or one mount joins, seen through links without geometry.

    Bare links that are fixed to each other form a hub, which stands for the solid links fixed to it. Only one hinge, a
    mount or a fixture's slide keeps two links from meeting by its design. A gantry's tool can reach its own bed.
    A link ``around`` a robot is not joined to a joint that merely hangs on the same hub, such as `world`.
    """
    hub: dict[str, str] = {}
    stands_for: defaultdict[str, list[str]] = defaultdict(list)
    joints: list[tuple[str, Joint]] = []
    handed_on: set[str] = set()
    beside: defaultdict[str, set[str]] = defaultdict(set)
    for joint in kinematics.joints:
        parent = joint.parent
        child = joint.child
        is_weld = parent is not None and joint.kind is JointKind.FIXED and owners[parent] == owners[child]
        hub[child] = hub[parent] if parent and is_weld and parent not in solid and child not in solid else child
        if child in solid:
            stands_for[child].append(child)
        if parent is not None and not is_weld:
            joints.append((hub[parent], joint))
        elif parent is not None and (parent in solid) != (child in solid):
            bare, other = (child, parent) if parent in solid else (parent, child)
            stands_for[hub[bare]].append(other)
            if other == child and child in around:
                beside[hub[bare]].add(child)
    for above, joint in joints:
        below = joint.child
        aside = {link for link in beside[above] if not _may_bear(link, joint, kinematics, solid)}
        bearing = [link for link in stands_for[above] if link not in aside]
        # A hub with nothing on it, as between the axes of a wrist, hands on what is above it within its module.
        if not stands_for[below] and owners[above] == owners[below]:
            stands_for[below] = bearing
            handed_on.add(below)
        else:
            slides = joint.kind is JointKind.PRISMATIC and owners[below] in robots
            is_presumed = slides or (above in handed_on and joint.kind is not JointKind.FIXED)
            yield from (DisabledPair(a, b, is_presumed) for a, b in product(bearing, stands_for[below]))
