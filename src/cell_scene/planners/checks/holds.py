"""What a motion can do wrong to a part without any two bodies meeting: tear it from jaws, jam on it, or drop it."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import ceil

import numpy as np

from cell_scene.geometry.poses import (
    IDENTITY,
    Floats,
    Mask,
    displacement_bound,
    invert,
    pose_from_xyz_xyzw,
    xyz_xyzw_from_pose,
)
from cell_scene.geometry.shapes import radius_of
from cell_scene.model.cell import Capability, Cell, Instance
from cell_scene.planners.checks.paths import Path, PathPoint
from cell_scene.planners.checks.results import Contact
from cell_scene.planners.checks.verdicts import Objections
from cell_scene.scene.objects import doubts
from cell_scene.scene.parts.attachments import EXACT_RANGE
from cell_scene.scene.parts.ground import ground_of
from cell_scene.scene.parts.pushing import jaws_of
from cell_scene.scene.parts.reach import grip_of, links_moved_by
from cell_scene.scene.snapshot import Attachment, CellSnapshot, Presence, Reason

PLAY_M = 1e-3
"""Jaws give by this much. It is also more than the noise of an arm's encoders."""

_SAMPLES_PER_LINE = 4
_SAMPLES_AT_ONCE = 64


def stroke_objections(snapshot: CellSnapshot, instance: Instance, capability: Capability, path: Path) -> Objections:
    """What speaks against running a capability, whose joints follow ``path``."""
    if snapshot.presence[snapshot.cell.entity_row[instance.root_link]] == Presence.ABSENT:
        text = f"{instance.name} is in its dock, so {capability.name} does nothing at the robot. Couple it first."
        return (), [Reason("SCENE_TOOL_DOCKED", instance.name, text)]
    torn, early = partings(snapshot, tuple(capability.targets), path)
    contacts = [*torn, *_jams(snapshot, instance, capability)]
    return contacts, [*early, *(reason for find in _REASONS for reason in find(snapshot, instance, capability))]


def stops(snapshot: CellSnapshot, instance: Instance, capability: Capability) -> dict[str, float]:
    """How far each joint without a `settles_within` gets at most, if the jaws close on one part."""
    if capability.targets.keys() <= capability.settles_within.keys():
        return {}
    names = _between_the_jaws(snapshot, instance, capability.name)
    if len(names) != 1:
        return {}
    jaws = jaws_of(snapshot.cell, instance.name, capability.name)
    push = jaws.push(names[0], snapshot.link_pose(names[0]), snapshot.joint_positions)
    ranges = jaws.stops(push, snapshot.error_m.item(snapshot.cell.entity_row[names[0]]))
    return {joint: min(ends, key=lambda end: abs(end - capability.targets[joint])) for joint, ends in ranges.items()}


def pushes(snapshot: CellSnapshot, instance: Instance, capability: Capability) -> Iterator[tuple[str, Floats]]:
    """Each part that the jaws would push by more than they give, with its world poses (N, 4, 4) at steps of that."""
    for name in _between_the_jaws(snapshot, instance, capability.name):
        start = snapshot.link_pose(name)
        push = jaws_of(snapshot.cell, instance.name, capability.name).push(name, start, snapshot.joint_positions)
        if push.moved_m > PLAY_M and _holders(snapshot, name) <= {instance.name}:
            rest, end = xyz_xyzw_from_pose(np.array([IDENTITY, invert(start) @ push.pose]))
            shares = np.linspace(0, 1, ceil(push.moved_m / PLAY_M) + 1)[1:, None]
            yield name, start @ pose_from_xyz_xyzw(rest + shares * (end - rest))


def partings(snapshot: CellSnapshot, joints: Sequence[str], path: Path) -> Objections:
    """Where a path of these joints first moves a part, and a link that holds it, apart.

    While the holder opens or closes, it is not known who has the part. That is a reason to wait, and no contact.
    """
    early: dict[str, Reason] = {}
    cell = snapshot.cell
    found = dict[tuple[str, str], Contact]()
    kinematics = cell.kinematics
    for link, part in _holds(snapshot):
        holder = cell.instance_of_link[link]
        running = holder.capabilities.get(snapshot.modules[holder.name].running)
        is_busy = running is not None and _works_on(cell, holder, running, link, part)
        rider = snapshot.riders.get(part)
        if is_busy and rider is not None and part in snapshot.attachments and rider.link in holder.links:
            rider = None  # It may already have been let go, and stay behind.
        carried_by = kinematics.moved_by[kinematics.link_row[rider.link]] if rider else False
        between = (kinematics.moved_by[kinematics.link_row[link]] != carried_by) & ~_jaw_joints(cell, holder.name)
        if (holder.name, part) in found or not (between & kinematics.driven_by(joints)).any():
            continue
        spot = _first_parting(snapshot, link, part, rider, joints, path)
        if spot is not None and is_busy and running is not None:
            text = f"{holder.name}.{running.name} has not been reported complete, so {part} may not be moved yet."
            early[holder.name] = Reason("SCENE_HOLD_CHANGING", holder.name, text)
        elif spot is not None:
            other = cell.instance_of_link[rider.link].name if rider else snapshot.supports.get(part, "the ground")
            cause = f"is {'held' if part in snapshot.attachments else 'carried'} by {other}, and is torn from"
            found[holder.name, part] = _contact(snapshot, part, link, PLAY_M, cause, joints, spot)
    return list(found.values()), list(early.values())


def _works_on(cell: Cell, instance: Instance, running: Capability, link: str, part: str) -> bool:
    """Whether a capability opens or closes the hold of this link."""
    is_about_it = bool(running.targets) or part in running.attaches + running.releases
    return is_about_it and link in links_moved_by(cell, instance, running) and _is_of_the_jaws(cell, instance, running)


def _is_of_the_jaws(cell: Cell, instance: Instance, capability: Capability) -> bool:
    """False for one that carries the closed jaws about, such as a lift."""
    return bool(_jaw_joints(cell, instance.name)[cell.kinematics.driven_by(capability.targets)].all())


def _jams(snapshot: CellSnapshot, instance: Instance, capability: Capability) -> Iterator[Contact]:
    """The parts that a stroke would have to press into, since they are too wide or since another module has them."""
    cell = snapshot.cell
    for name in _between_the_jaws(snapshot, instance, capability.name):
        row = cell.entity_row[name]
        others = _holders(snapshot, name) - {instance.name}
        if not others and not capability.settles_within:
            continue
        jaws = jaws_of(cell, instance.name, capability.name)
        push = jaws.push(name, snapshot.poses[row], snapshot.joint_positions, least=True)
        at_the_end = tuple(capability.targets), PathPoint(1.0, 1.0, None, list(capability.targets.values()))
        play_m = PLAY_M + snapshot.error_m.item(row)
        if others and push.moved_m > play_m:
            cause = f"is held by {min(others)}, and is pushed {push.moved_m * 1e3:.1f} mm by"
            yield _contact(snapshot, name, push.link, push.moved_m, cause, *at_the_end)
        elif capability.settles_within and push.overlap_m > play_m:
            cause = f"stops {push.overlap_m * 1e3:.1f} mm short of its settles_within, on"
            yield _contact(snapshot, push.link, name, push.overlap_m, cause, *at_the_end)


def _drops(snapshot: CellSnapshot, instance: Instance, capability: Capability) -> Iterator[Reason]:
    """The parts that a stroke would let go with nothing under them. One with a region may fall within that."""
    cell = snapshot.cell
    for name in _let_go_by(snapshot, instance, capability):
        may_fall = cell.objects[name].is_in_region(snapshot.link_pose(name))
        if may_fall or _holders(snapshot, name) - {instance.name} or name not in cell.shapes:
            continue
        ground = ground_of(cell)
        among = (~ground.on_robot | ground.supports_of(name)) & (snapshot.presence <= Presence.STALE)
        among[[cell.entity_row[each] for each, body in snapshot.supports.items() if body == name]] = False
        is_loose = snapshot.joint_ranges[:, 1] - snapshot.joint_ranges[:, 0] > EXACT_RANGE
        among[: len(cell.kinematics.link_ids)] &= ~cell.kinematics.links_below(is_loose)
        below = ground.below(name, snapshot.poses, among, snapshot.error_m)
        if not below.is_resting:
            yield doubts.dropped(name, below.body, below.drop_m)


def _misfits(snapshot: CellSnapshot, instance: Instance, capability: Capability) -> Iterator[Reason]:
    """A tool that a changer would miss, or that it would put down with a part in it."""
    cell = snapshot.cell
    tools = {name: cell.objects[name].tool for name in capability.attaches if cell.objects[name].tool}
    offs_m = {
        tool: float(
            displacement_bound(snapshot.link_pose(tool), snapshot.link_pose(name), radius_of(cell.shapes[name]))
        )
        - snapshot.error_m.item(cell.entity_row[name])
        for name, tool in tools.items()
        if tool and _is_placed(snapshot, name)
    }
    if offs_m and len(tools) == len(capability.attaches) and min(offs_m.values()) > PLAY_M:
        nearest = min(offs_m, key=offs_m.__getitem__)
        yield doubts.tool_misaligned(nearest, offs_m[nearest])
    let_go = {cell.objects[name].tool for name in capability.releases if name in snapshot.attachments}
    for part, grip in snapshot.attachments.items():
        if (tool := cell.instance_of_link[grip.link].name) in let_go:
            text = f"{tool} would be put down with {part} in it. Release that first."
            yield Reason("SCENE_PART_DROPPED", part, text)


def _missing_blanks(snapshot: CellSnapshot, instance: Instance, capability: Capability) -> Iterator[Reason]:
    cell = snapshot.cell
    blanks = _blanks_of(cell, instance.name, capability.name)
    for name, fixture in blanks.items():
        support = cell.instance_of_link.get(snapshot.supports.get(name, ""))
        if fixture in _holders(snapshot, name) or (support is not None and support.name == fixture):
            return
    if blanks:
        subject = f"{instance.name}.{capability.name}"
        text = f"{subject} finds no blank in {' or '.join(sorted(set(blanks.values())))}. Load one first."
        yield Reason("SCENE_PART_MISSING", subject, text)


_REASONS = _drops, _misfits, _missing_blanks


@lru_cache(maxsize=256)
def _blanks_of(cell: Cell, instance: str, capability: str) -> dict[str, str]:
    """The parts that a capability makes something of, each with the fixture that it must be in."""
    made = {name: spec.successor for name, spec in cell.objects.items() if spec.successor}
    return {
        name: each.fixture for name, each in made.items() if (each.instance, each.capability) == (instance, capability)
    }


@lru_cache(maxsize=4)  # One check of a stroke asks several times.
def _between_the_jaws(snapshot: CellSnapshot, instance: Instance, capability_name: str) -> Sequence[str]:
    capability = instance.capabilities[capability_name]
    names = [name for name in dict.fromkeys(capability.touches + capability.attaches) if _is_placed(snapshot, name)]
    if not names or not capability.targets:
        return []
    grip = grip_of(snapshot.cell, instance.name, capability.name)
    poses = snapshot.poses[[snapshot.cell.entity_row[name] for name in names]]
    gaps_m = grip.gaps_m(snapshot.link_pose(grip.link), names, poses)
    return [name for name, gap_m in zip(names, gaps_m.tolist(), strict=True) if gap_m < 0]


def _contact(
    snapshot: CellSnapshot, a: str, b: str, depth_m: float, cause: str, joints: Sequence[str], spot: PathPoint
) -> Contact:
    part = a if a in snapshot.cell.objects else b
    x, y, z = snapshot.poses[snapshot.cell.entity_row[part], :3, 3].tolist()
    positions = dict(zip(joints, spot.positions, strict=True))
    return Contact(a, b, spot.waypoint, spot.fraction, -depth_m, (x, y, z), positions, False, spot.time_s, cause)


def _let_go_by(snapshot: CellSnapshot, instance: Instance, capability: Capability) -> list[str]:
    holds = [(link, part) for link, part in _holds(snapshot) if link in instance.links]
    if not holds and not snapshot.attachments:
        return []
    opened = links_moved_by(snapshot.cell, instance, capability) if capability.targets or capability.releases else []
    names = [part for link, part in holds if link in opened and part not in capability.touches + capability.attaches]
    names = [name for name in names if name in capability.releases or name not in snapshot.attachments]
    for name in capability.releases:  # Those that a command attached.
        grip = snapshot.attachments.get(name)
        if grip is not None and grip.link in instance.links and all(name != part for _, part in holds):
            names.append(name)
    return list(dict.fromkeys(names))


def _holds(snapshot: CellSnapshot) -> list[tuple[str, str]]:
    """Each link with the part that it holds."""
    links = snapshot.cell.instance_of_link
    return sorted((a, b) if a in links else (b, a) for a, b in snapshot.engaged)


def _holders(snapshot: CellSnapshot, part: str) -> set[str]:
    links = [link for link, held in _holds(snapshot) if held == part]
    if part in snapshot.attachments:
        links.append(snapshot.attachments[part].link)
    return {snapshot.cell.instance_of_link[link].name for link in links}


def _is_placed(snapshot: CellSnapshot, name: str) -> bool:
    return name in snapshot.cell.shapes and snapshot.presence[snapshot.cell.entity_row[name]] == Presence.KNOWN


@lru_cache(maxsize=256)
def _jaw_joints(cell: Cell, instance: str) -> Mask:
    """(J,): the joints that close on a part. Opening them lets it go, and does not tear it out."""
    capabilities = [
        capability
        for capability in cell.instances[instance].capabilities.values()
        if capability.touches or capability.attaches
    ]
    return cell.kinematics.driven_by([joint for capability in capabilities for joint in capability.targets])


def _first_parting(
    snapshot: CellSnapshot, link: str, part: str, rider: Attachment | None, joints: Sequence[str], path: Path
) -> PathPoint | None:
    """The first place at which the part, as the link sees it, has moved by more than the jaws give."""
    cell = snapshot.cell
    kinematics = cell.kinematics
    radius_m = radius_of(cell.shapes.get(part, ()))
    world_from_part = snapshot.poses[cell.entity_row[part]]
    held_at = invert(snapshot.poses[cell.entity_row[link]]) @ world_from_part
    columns = [kinematics.column[joint] for joint in joints]
    is_jaw = _jaw_joints(cell, cell.instance_of_link[link].name)

    def are_parted(places: Floats) -> Mask:
        postures = np.tile(snapshot.joint_positions, (len(places), 1))
        postures[:, columns] = [path.spot(place).positions for place in places.tolist()]
        links = kinematics.forward(np.where(is_jaw, snapshot.joint_positions, postures))
        poses = links[:, kinematics.link_row[rider.link]] @ rider.link_from_object if rider else world_from_part
        return displacement_bound(held_at, invert(links[:, kinematics.link_row[link]]) @ poses, radius_m) > PLAY_M

    knots = np.unique(np.clip(path.curve.places, *path.window[0]))
    places = np.interp(np.arange(0, len(knots) - 0.99, 1 / _SAMPLES_PER_LINE), np.arange(len(knots)), knots)
    for first in range(0, len(places), _SAMPLES_AT_ONCE):
        if (parted := are_parted(places[first : first + _SAMPLES_AT_ONCE])).any():
            index = first + int(parted.argmax())
            closer = np.linspace(places[max(index - 1, 0)], places[index], _SAMPLES_AT_ONCE)
            return path.spot(closer.item(are_parted(closer).argmax()))
    return None
