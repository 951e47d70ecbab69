"""CellSnapshot to and from the serialised SceneSnapshot message. Nodes publish these bytes, and bags hold them.

It is written field by field since it lies between a PackML report and the planner. With 200 objects, rosbags' codec
takes 0.36 ms for what is encoded here in 0.07 ms, because it packs every name again for every message.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from itertools import starmap
from types import MappingProxyType
from typing import Any

import numpy as np

from cell_scene.errors import CellSceneError
from cell_scene.geometry.poses import Floats, pose_from_xyz_xyzw, xyz_xyzw_from_pose
from cell_scene.messages.cdr import Malformed, Reader, Recurring, Writer, packed_strings, packed_texts
from cell_scene.messages.pose_rows import are_valid
from cell_scene.model.cell import Cell
from cell_scene.scene.snapshot import Attachment, CellSnapshot, ModuleState, Presence, Reason, SnapshotContents

_WIDEST = 1e100  # Far beyond any cell, and its square does not overflow.
_PRESENCES = bytes(Presence)
_LEAST_FIELD_BYTES = 8  # More than the padding that may end a message.
_NOTHING: Mapping[str, Any] = MappingProxyType({})

type _Parsed = tuple[tuple[str, tuple[str, ...], tuple[str, ...]], dict[str, Any]]
"""The digest, the entity IDs and the joint names; then the fields of SnapshotContents."""

_module_state = lru_cache(maxsize=1024)(ModuleState)


class ForeignSnapshot(CellSceneError):
    """It was made from other cell files."""


@dataclass(frozen=True, eq=False)
class SnapshotMessage(SnapshotContents):
    """Rows and columns follow the names that the message carries itself, so it can be read without its cell."""

    digest: str
    entity_ids: tuple[str, ...]
    joint_names: tuple[str, ...]


class SnapshotCodec:
    def __init__(self, cell: Cell) -> None:
        self._cell = cell
        self._names = cell.entity_ids, tuple(cell.kinematics.column)
        self._packed_ids, self._packed_joints = map(packed_strings, self._names)
        self._packed_reasons: list[tuple[tuple[Reason, ...], bytes]] = [((), packed_strings(()))] * 2
        self._read_ids, self._read_joints, self._read_modules = (Recurring(_strings) for _ in range(3))
        self._read_reasons = Recurring(_reasons)
        self._read_notices = Recurring(_reasons)
        self._read_grips = Recurring(_grips)
        self._read_supports = Recurring(_supports)

    def encode(self, snapshot: CellSnapshot) -> bytes:
        writer = Writer()
        attachments = snapshot.attachments
        modules = snapshot.modules
        writer.header(snapshot.stamp_ns, self._cell.world_frame)
        writer.number("Q", snapshot.epoch)
        writer.number("Q", snapshot.version)
        writer.number("I", 1)
        writer.number("Q", snapshot.revision)
        writer.number("?", snapshot.trusted)
        writer.string(self._cell.digest)
        writer.put(self._packed_ids, 4)
        riding = {name: rider for name, rider in snapshot.riders.items() if name not in attachments}
        first_riding = len(snapshot.poses) + len(attachments)
        grips = [each.link_from_object[None] for each in (*attachments.values(), *riding.values())]
        rows = xyz_xyzw_from_pose(np.concatenate([snapshot.poses, *grips]) if grips else snapshot.poses)
        writer.array(rows[: len(snapshot.poses)])
        writer.array(snapshot.confidence)
        writer.octets(snapshot.presence.tobytes())
        writer.array(snapshot.padding_m)
        writer.put(self._packed_joints, 4)
        for values in (snapshot.joint_ranges, snapshot.joint_positions, snapshot.joint_stray):
            writer.array(values)
        writer.strings(sorted(snapshot.stale_robots))
        writer.strings(list(attachments))
        writer.strings([attachment.link for attachment in attachments.values()])
        writer.array(rows[len(snapshot.poses) : first_riding])
        writer.strings([name for pair in sorted(map(sorted, snapshot.engaged)) for name in pair])
        writer.strings(list(modules))
        writer.octets(bytes([module.state if 0 <= module.state < 256 else 0 for module in modules.values()]))
        writer.strings([module.running for module in modules.values()])
        writer.strings([module.basis for module in modules.values()])
        for index, reasons in enumerate((snapshot.reasons, snapshot.notices)):
            if reasons != self._packed_reasons[index][0]:
                texts = (text for reason in reasons for text in (reason.code, reason.subject, reason.message))
                self._packed_reasons[index] = reasons, packed_texts(len(reasons), texts)
            writer.put(self._packed_reasons[index][1], 4)
        writer.strings(snapshot.changed)
        writer.array(snapshot.error_m)
        writer.strings(sorted(snapshot.moving))
        writer.array(snapshot.seen_joint_stray)
        writer.strings([name for pair in snapshot.supports.items() for name in pair])
        writer.strings(list(riding))
        writer.strings([rider.link for rider in riding.values()])
        writer.array(rows[first_riding:])
        return writer.finish()

    def decode(self, raw: bytes) -> CellSnapshot:
        """Raises Malformed or ForeignSnapshot."""
        (digest, *names), contents = self._read(raw)
        cell = self._cell
        if digest != cell.digest:
            raise ForeignSnapshot(
                f"The snapshot was made from other cell files (digest {digest[:12]}) than {cell.path} "
                f"({cell.digest[:12]}). Give every node the same files."
            )
        snapshot = CellSnapshot(cell=cell, **contents)
        named = {*snapshot.changed, *snapshot.moving, *snapshot.supports, *snapshot.supports.values(), *snapshot.riders}
        named.update(each.link for each in snapshot.riders.values())
        if tuple(names) != self._names or not named <= cell.entity_row.keys():
            raise Malformed("A SceneSnapshot message is malformed: its names are not those of its digest.")
        return snapshot

    def adopt(self, message: SnapshotMessage, doubted: Sequence[str], replaced: Sequence[str]) -> CellSnapshot:
        """What a snapshot of any cell says about this cell's entities. Joints have their whole travel.

        The poses of ``doubted`` objects are made stale, and those of ``replaced`` ones dropped.
        """
        cell = self._cell
        row_of = {name: row for row, name in enumerate(message.entity_ids)}
        rows = [row_of.get(name, -1) for name in cell.entity_ids]
        presence = np.append(message.presence, np.uint8(Presence.UNSEEN))[rows]
        not_yet_there = [name for name, spec in cell.objects.items() if name not in row_of and not spec.present]
        for names, worth in ((doubted, Presence.STALE), (replaced, Presence.UNSEEN), (not_yet_there, Presence.ABSENT)):
            chosen = [cell.entity_row[name] for name in names if name in cell.entity_row]
            presence[chosen] = np.maximum(presence[chosen], worth)
        travel = cell.kinematics.travel
        return replace(
            CellSnapshot(cell=cell, **{each.name: getattr(message, each.name) for each in fields(SnapshotContents)}),
            poses=np.concatenate([message.poses, np.eye(4)[None]])[rows],
            confidence=np.append(message.confidence, 0.0)[rows],
            padding_m=np.append(message.padding_m, 0.0)[rows],
            error_m=np.append(message.error_m, 0.0)[rows],
            presence=presence,
            joint_ranges=travel,
            joint_positions=travel.mean(axis=1),
            joint_stray=np.zeros(len(travel)),
            seen_joint_stray=np.zeros(len(travel)),
        )

    def read(self, raw: bytes) -> SnapshotMessage:
        """Whatever its digest."""
        (digest, entity_ids, joint_names), contents = self._read(raw)
        return SnapshotMessage(digest=digest, entity_ids=entity_ids, joint_names=joint_names, **contents)

    def _read(self, raw: bytes) -> _Parsed:
        try:
            return self._parse(Reader(raw))
        except (Malformed, ValueError) as error:
            cause = error if isinstance(error, Malformed) else "the lengths of its arrays do not agree"
            raise Malformed(f"A SceneSnapshot message is malformed: {cause}.") from None

    def _parse(self, reader: Reader) -> _Parsed:
        stamp_ns = reader.header()[0]
        epoch = reader.integer("Q")
        version = reader.integer("Q")
        (revision,) = [reader.integer("Q") for _ in range(reader.count())]
        trusted = reader.integer("B")
        digest = reader.string()
        entity_ids = self._read_ids(reader)
        poses = _poses(reader, len(entity_ids))
        confidence = reader.array()
        presence = reader.octets()
        padding_m = reader.array()
        joints = self._read_joints(reader)
        ranges = reader.array().reshape(len(joints), 2)
        positions = reader.array()
        stray = reader.array()
        stale_robots = frozenset(reader.strings())
        attachments, engaged = self._read_grips(reader)
        instances = self._read_modules(reader)
        states = starmap(_module_state, zip(reader.octets(), reader.strings(), reader.strings(), strict=True))
        modules = dict(zip(instances, states, strict=True))
        reasons = self._read_reasons(reader)
        notices = self._read_notices(reader)
        changed = _strings(reader)
        error_m = padding_m
        seen_stray = stray
        moving = frozenset[str]()
        supports = _NOTHING
        riding = _NOTHING
        if len(reader.raw) - reader.at >= _LEAST_FIELD_BYTES:  # Release 0.1.0 wrote none of these fields.
            error_m = reader.array()
            moving = frozenset(reader.strings())
            seen_stray = reader.array()
            supports, riding = self._read_supports(reader)
        reader.end()
        if not len(confidence) == len(padding_m) == len(error_m) == len(entity_ids):
            raise ValueError
        if not len(positions) == len(stray) == len(seen_stray) == len(joints):
            raise ValueError
        if len(presence) != len(entity_ids) or presence.translate(None, _PRESENCES):
            raise Malformed("its presence is not one known value for each entity")
        if bool(trusted) == bool(reasons):
            raise Malformed("its trust and its reasons contradict each other")
        widths = np.concatenate([padding_m, error_m, stray, seen_stray, ranges[:, 1] - ranges[:, 0], np.abs(positions)])
        if widths.size and not (widths[widths.argmin()] >= 0.0 and widths[widths.argmax()] < _WIDEST):
            raise Malformed("a padding or a joint range is negative or not finite")
        return (digest, entity_ids, joints), {
            "epoch": epoch,
            "version": version,
            "revision": revision,
            "stamp_ns": stamp_ns,
            "poses": poses,
            "confidence": confidence,
            "presence": np.frombuffer(presence, np.uint8),
            "padding_m": padding_m,
            "error_m": error_m,
            "moving": moving,
            "seen_joint_stray": seen_stray,
            "supports": supports,
            "riders": MappingProxyType({**riding, **attachments}) if riding else attachments,
            "joint_ranges": ranges,
            "joint_positions": positions,
            "joint_stray": stray,
            "stale_robots": stale_robots,
            "attachments": attachments,
            "engaged": engaged,
            "modules": MappingProxyType(modules),
            "reasons": reasons,
            "notices": notices,
            "changed": changed,
        }


def _strings(reader: Reader) -> tuple[str, ...]:
    return tuple(reader.strings())


def _poses(reader: Reader, count: int) -> Floats:
    rows = reader.array().reshape(count, 7)
    if not are_valid(rows):
        raise Malformed("a pose is not valid")
    poses = pose_from_xyz_xyzw(rows)
    poses.setflags(write=False)
    return poses


def _grips(reader: Reader) -> tuple[Mapping[str, Attachment], frozenset[frozenset[str]]]:
    """The attachments and the engaged pairs."""
    return _carried(reader), frozenset(map(frozenset, _pairs(reader)))


def _supports(reader: Reader) -> tuple[Mapping[str, str], Mapping[str, Attachment]]:
    """What each object rests on, and the riders that are not attached."""
    return MappingProxyType(dict(_pairs(reader))), _carried(reader)


def _carried(reader: Reader) -> Mapping[str, Attachment]:
    names = reader.strings()
    links = reader.strings()
    return MappingProxyType(dict(zip(names, map(Attachment, links, _poses(reader, len(links))), strict=True)))


def _pairs(reader: Reader) -> list[tuple[str, str]]:
    names = reader.strings()
    return list(zip(names[::2], names[1::2], strict=True))


def _reasons(reader: Reader) -> tuple[Reason, ...]:
    return tuple(Reason(reader.string(), reader.string(), reader.string()) for _ in range(reader.count()))
