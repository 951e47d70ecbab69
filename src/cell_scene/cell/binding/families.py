"""One entry that stands for several objects: a tray's parts, and the finished part that each blank becomes."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any, NamedTuple

from cell_scene.cell.files.binding_file import RigidObjectEntry, SlotsEntry, matrix_of
from cell_scene.geometry.poses import IDENTITY, Floats, frozen, pose_from_xyz_rpy
from cell_scene.model.findings import Findings
from cell_scene.model.parts import FilledBit, Slot, Successor
from cell_scene.registry import SceneCollisionRole

SLOTS_PER_SIGNAL = 32

_OF_ONE_OBJECT = ("aliases", "simulation_uid", "affordances", "frame", "pose_topic", "pool", "nominal_pose")


class Member(NamedTuple):
    """One object: its own entry, and the fields of its SceneObject that the entry does not give."""

    entry: RigidObjectEntry
    fields: Mapping[str, Any]


def members_of(entry: RigidObjectEntry, frames: Mapping[str, Floats], findings: Findings) -> list[Member]:
    """The objects that an entry declares. ``frames`` has the world pose of each named frame, in the initial state."""
    members = [Member(entry, {})] if entry.slots is None else list(_in_slots(entry, entry.slots, frames, findings))
    if entry.becomes is None:
        return members
    return [each for member in members for each in _with_successor(entry, member)]


def _in_slots(
    entry: RigidObjectEntry, pattern: SlotsEntry, frames: Mapping[str, Floats], findings: Findings
) -> Iterator[Member]:
    for key in (key for key in _OF_ONE_OBJECT if key in entry.model_fields_set):
        cause = f"{entry.entity_id!r} stands for a part in each of its slots, so `{key}` has no place here."
        findings.add("SCENE_SLOTS_INVALID", entry.place(key), cause, "Remove it, or list the parts one by one.")
        return
    if pattern.frame is not None and pattern.frame not in frames:
        findings.unknown("SCENE_SLOTS_INVALID", pattern.place("frame"), "There is no frame", pattern.frame, frames)
        return
    count = pattern.layers * pattern.rows * pattern.columns
    if pattern.filled and count > SLOTS_PER_SIGNAL * len(pattern.filled):
        cause = f"Each signal tells of {SLOTS_PER_SIGNAL} slots, and there are {count}."
        findings.add("SCENE_SLOTS_INVALID", pattern.place("filled"), cause, "List one more signal.")
        return
    world_from_frame = IDENTITY if pattern.frame is None else frames[pattern.frame]
    supports = (entry.rests_on,) if isinstance(entry.rests_on, str) else entry.rests_on
    per_layer = pattern.rows * pattern.columns
    places = product(range(pattern.layers), range(pattern.rows), range(pattern.columns))
    for index, (layer, row, column) in enumerate(places):
        name = f"{entry.entity_id}_{index + 1}"
        steps = zip((column, row, layer), (*pattern.pitch_mm, 0.0), strict=False)
        frame_from_slot = matrix_of(pattern.first) @ pose_from_xyz_rpy([n * pitch_mm / 1000 for n, pitch_mm in steps])
        filled = _filled_bit(pattern, index)
        slot = Slot(
            name, entry.entity_id, pattern.frame, frozen(frame_from_slot), row + 1, column + 1, layer + 1, filled
        )
        stacked = [index + per_layer * side for side in (-1, 1) if 0 <= layer + side < pattern.layers]
        own = entry.variant(
            entity_id=name,
            pose=tuple((world_from_frame @ frame_from_slot @ matrix_of(entry.pose)).ravel().tolist()),
            rests_on=(*supports, *(f"{entry.entity_id}_{other + 1}" for other in stacked)),
        )
        yield Member(own, {"slot": slot, "groups": (entry.entity_id,)})


def _filled_bit(pattern: SlotsEntry, index: int) -> FilledBit | None:
    if not pattern.filled:
        return None
    word, bit = divmod(index, SLOTS_PER_SIGNAL)
    instance, _, signal = pattern.filled[word].rpartition(".")
    return FilledBit(instance, signal, bit)


def _with_successor(entry: RigidObjectEntry, blank: Member) -> tuple[Member, Member]:
    """The finished part starts absent. Whatever names the blank names it too, so hands and supports take both."""
    made = entry.becomes
    assert made is not None
    name = made.entity_id + blank.entry.entity_id.removeprefix(entry.entity_id)
    instance, _, capability = made.by.rpartition(".")
    successor = Successor(name, instance, capability, made.held_in or instance)
    own = blank.entry.variant(
        entity_id=name,
        geometry=made.geometry,
        collision_role=SceneCollisionRole.DYNAMIC,
        present=False,
        aliases=(),
        simulation_uid=None,
        affordances=(),
        default_grasp_affordance=None,
    )
    groups = dict.fromkeys([blank.entry.entity_id, entry.entity_id, made.entity_id])
    finished = Member(own, {"groups": tuple(group for group in groups if group != name)})
    return Member(blank.entry, {**blank.fields, "successor": successor}), finished
