"""Which joint each name in a JointState message means. A name counts only within its topic."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from types import MappingProxyType

from cell_scene.cell.build.placed import Placement, Placements
from cell_scene.cell.files.cell_file import Placed
from cell_scene.model.cell import Instance
from cell_scene.model.findings import Findings, Place

type JointNames = Mapping[str, str]


def joint_names_of(
    instances: Collection[Instance], shared_topics: Sequence[str], placements: Placements, findings: Findings
) -> tuple[JointNames, Mapping[str, JointNames]]:
    """The names that mean one joint wherever they are heard, and the names on each topic.

    An instance is heard on its own topic, or else on ``shared_topics``. If none has a topic of its own, the first
    result holds on all topics, and the second is empty.
    """
    by_own_topic: dict[str | None, list[Instance]] = {}
    for instance in instances:
        by_own_topic.setdefault(instance.joint_states_topic, []).append(instance)
    sharing = by_own_topic.pop(None, [])
    shared_names = _names_among(sharing, placements, findings)
    if not by_own_topic:
        return shared_names, MappingProxyType({})
    by_topic = dict.fromkeys(shared_topics, shared_names)
    for topic, owners in by_own_topic.items():
        heard = [*owners, *sharing] if topic in shared_topics else owners
        by_topic[str(topic)] = _names_among(heard, placements, findings)
    meanings = dict.fromkeys(pair for names in (shared_names, *by_topic.values()) for pair in names.items())
    uses = Counter(name for name, _ in meanings)
    unambiguous = {name: joint for name, joint in meanings if uses[name] == 1}
    return MappingProxyType(unambiguous | _cell_wide_names(instances)), MappingProxyType(by_topic)


def _cell_wide_names(instances: Collection[Instance]) -> dict[str, str]:
    return {joint: joint for instance in instances for joint in instance.joints.values()}


def _names_among(instances: Collection[Instance], placements: Placements, findings: Findings) -> JointNames:
    """Cell-wide names, then declared ones, then each bare local name that only one joint has."""
    names = _cell_wide_names(instances)
    for instance in instances:
        for name, local, place in _declared_names(placements.placed[instance.name], instance, findings):
            if (meant := names.setdefault(name, instance.joints[local])) != instance.joints[local]:
                remedy = "Give each joint its own name, or each instance its own `joint_states` topic."
                findings.add("SCENE_NAME_CONFLICT", place, f"{name!r} already means {meant}.", remedy)
    uses = Counter(local for instance in instances for local in instance.joints)
    bare = {local: joint for each in instances for local, joint in each.joints.items() if uses[local] == 1}
    return MappingProxyType(bare | names)


def _declared_names(placement: Placement, instance: Instance, findings: Findings) -> Iterator[tuple[str, str, Place]]:
    entry = placement.entry
    if not isinstance(entry, Placed):
        return
    for local, name in entry.joint_names.items():
        place = entry.place("joint_names", local)
        if local in instance.joints:
            yield name, local, place
        else:
            findings.unknown(
                "OCM_CELL_INVALID", place, f"{instance.name!r} has no movable joint", local, instance.joints
            )
    if entry.joint_prefix is not None:
        for local in instance.joints:
            if local not in entry.joint_names:
                yield entry.joint_prefix + local, local, entry.place("joint_prefix")
