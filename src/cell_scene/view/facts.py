"""What a click on a body tells: its ID, pose, carrier, source and age."""

from collections.abc import Iterator
from math import asin, atan2, degrees

from cell_scene.geometry.kinematics import Joint, JointKind
from cell_scene.geometry.poses import Floats
from cell_scene.model.cell import Cell, Instance, SceneObject
from cell_scene.scene.snapshot import CellSnapshot, Presence
from cell_scene.view.moments import Moment, state_text
from cell_scene.world.robot import leader_of
from cell_scene.world.world import Body

_DRAWN_AS = {
    "exact": "its own shape",
    "sweep": "a sweep over its joints' ranges",
    "stale": "its shape where it was last seen",
    "region": "the region that it cannot leave",
}


def facts_about(entity_id: str, moment: Moment, body: Body | None) -> dict[str, str]:
    """``body`` is None for an object that is absent or was never seen."""
    snapshot = moment.snapshot
    cell = moment.snapshot.cell
    entry = next(each for each in cell.registry.entity_metadata if each.ref.entity_id == entity_id)
    sources = dict(_sources(entity_id, snapshot))
    facts = {
        "ID": entity_id,
        "Aliases": ", ".join(entry.aliases) or "none",
        "Source": "; ".join(dict.fromkeys(sources.values())) or "the cell file",
        "Age": _age(list(sources), moment),
    }
    if (pose := snapshot.pose_of(entity_id)) is not None:
        facts["Pose"] = _pose_text(pose)
    if entity_id in cell.objects and pose is not None:
        facts["Carried by"] = _carrier_text(entity_id, snapshot)
    if (instance := cell.instance_of_link.get(entity_id)) and instance.capabilities:
        facts["State"] = f"{instance.name} is {state_text(snapshot.modules[instance.name])}"
    if body is None:
        is_absent = snapshot.presence[cell.entity_row[entity_id]] == Presence.ABSENT
        return facts | {"Drawn as": f"nothing: it {'is absent' if is_absent else 'was never seen'}"}
    facts |= {"Drawn as": _DRAWN_AS[body.kind], "Padding": f"{body.padding_m * 1000:.1f} mm"}
    link_row = cell.kinematics.link_row.get(entity_id)
    if link_row is not None and (joint := cell.kinematics.joints[link_row]).kind is not JointKind.FIXED:
        facts["Joint"] = range_text(joint, *snapshot.joint_ranges[cell.kinematics.column[joint.name]])
    return facts


def range_text(joint: Joint, low: float, high: float) -> str:
    factor, unit = (1000.0, "mm") if joint.kind is JointKind.PRISMATIC else (1.0, "rad")
    ends = dict.fromkeys(f"{round(end * factor, 3) + 0.0:g}" for end in (low, high))
    return f"{' to '.join(ends)} {unit}"


def _pose_text(pose: Floats) -> str:
    angles = atan2(pose[2, 1], pose[2, 2]), asin(min(max(-pose[2, 0], -1.0), 1.0)), atan2(pose[1, 0], pose[0, 0])
    xyz = ", ".join(f"{round(value * 1000, 1) + 0.0:g}" for value in pose[:3, 3].tolist())
    rpy = ", ".join(f"{round(degrees(angle), 1) + 0.0:g}" for angle in angles)
    return f"x, y, z {xyz} mm; roll, pitch, yaw {rpy}°"


def _carrier_text(name: str, snapshot: CellSnapshot) -> str:
    cell = snapshot.cell
    holders = {cell.instance_of_link[link].name for pair in snapshot.engaged if name in pair for link in pair - {name}}
    if grip := snapshot.attachments.get(name):
        carrier = cell.instance_of_link[grip.link].name
        text = f"{carrier}, which holds it"
        holders.discard(carrier)
    elif support := snapshot.supports.get(name):
        text = f"{support}, on which it rests"
    else:
        text = "nothing that the cell describes"
    return f"{text}; {' and '.join(sorted(holders))} holds it too" if holders else text


def _sources(entity_id: str, snapshot: CellSnapshot) -> Iterator[tuple[str, str]]:
    """What places the entity: each source's name among the ages, and its description."""
    cell = snapshot.cell
    if grip := snapshot.attachments.get(entity_id):
        held = f"held by {grip.link}"
        yield from ((name, held) for name, _ in _link_sources(grip.link, snapshot))
        yield cell.instance_of_link[grip.link].name, held
    elif entity_id in cell.kinematics.link_row:
        yield from _link_sources(entity_id, snapshot)
    else:
        if (spec := cell.objects[entity_id]).pose is None:
            yield entity_id, _observer_of(spec, cell)
        if rider := snapshot.riders.get(entity_id):
            yield from _link_sources(rider.link, snapshot)


def _link_sources(link: str, snapshot: CellSnapshot) -> Iterator[tuple[str, str]]:
    cell = snapshot.cell
    kinematics = snapshot.cell.kinematics
    for column in kinematics.moved_by[kinematics.link_row[link]].nonzero()[0][::-1]:
        joint = kinematics.movable[column]
        leader = leader_of(joint).leader
        instance = cell.instance_of_link[joint.child]
        if any(leader in each.targets for each in instance.capabilities.values()):
            yield instance.name, f"{_controller_of(instance, cell)} ({snapshot.modules[instance.name].basis})"
        else:
            topics = (each for each in cell.topics.joint_states if leader in cell.joint_names_on(each))
            yield leader, f"joint states of {instance.name} on {', '.join(topics)}"


def _controller_of(instance: Instance, cell: Cell) -> str:
    mapped = (source.name for source in cell.packml_sources if instance.name in source.modules)
    return f"PackML of {instance.name} on {next(mapped, cell.topics.packml)}"


def _observer_of(spec: SceneObject, cell: Cell) -> str:
    if spec.frame:
        return f"TF frame {spec.frame}"
    if spec.pose_topic:
        return f"poses on {spec.pose_topic}"
    topics = ", ".join(cell.topics.detections)
    return f"a camera{f' that sees the class {spec.pool}' if spec.pool else ''}, on the topic {topics}"


def _age(sources: list[str], moment: Moment) -> str:
    if not sources:
        return "it does not age"
    if moment.ages_s is None:
        return "none: no time passes offline"
    if all(name in moment.ages_s for name in sources):
        return f"{max(moment.ages_s[name] for name in sources):.2f} s"
    spec = moment.snapshot.cell.objects.get(sources[0])
    if spec and spec.frame and moment.ages_s and moment.snapshot.pose_of(spec.entity_id) is not None:
        return "it does not age: its transforms are static"
    return "unknown: a source has no fresh report"
