"""CellSnapshot to and from the serialised SceneSnapshot message. Nodes publish these bytes, and bags hold them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType

import numpy as np

from cell_scene.cell.model import Cell
from cell_scene.errors import CellSceneError
from cell_scene.geometry.poses import Floats, frozen, xyz_xyzw_from_pose
from cell_scene.scene.snapshot import Attachment, CellSnapshot, ModuleState, Presence, Reason
from cell_scene.sources.cdr import Malformed, Reader, Writer, packed_strings
from cell_scene.sources.pose_rows import checked_poses

_WIDEST = 1e100  # Far beyond any cell, and its square does not overflow.


class ForeignSnapshot(CellSceneError):
    """It was made from other cell files."""


@dataclass(frozen=True)
class SnapshotMessage:
    """The message's contents, by the names that it carries itself. It can be read without its cell."""

    stamp_ns: int
    epoch: int
    version: int
    revision: int
    digest: str
    entity_ids: Sequence[str]
    poses: Floats
    confidence: Floats
    presence: bytes
    padding_m: Floats
    joint_names: Sequence[str]
    joint_ranges: Floats
    joint_positions: Floats
    joint_stray: Floats
    stale_robots: frozenset[str]
    attachments: dict[str, Attachment]
    engaged: frozenset[frozenset[str]]
    modules: dict[str, ModuleState]
    reasons: tuple[Reason, ...]
    notices: tuple[Reason, ...]
    changed: tuple[str, ...]


class SnapshotCodec:
    def __init__(self, cell: Cell) -> None:
        self._cell = cell
        self._joint_names = tuple(cell.kinematics.column)
        self._packed_ids, self._packed_joints = packed_strings(cell.entity_ids), packed_strings(self._joint_names)

    def encode(self, snapshot: CellSnapshot) -> bytes:
        writer, attachments, modules = Writer(), snapshot.attachments, snapshot.modules
        writer.header(snapshot.stamp_ns, self._cell.world_frame)
        writer.number("Q", snapshot.epoch)
        writer.number("Q", snapshot.version)
        writer.number("I", 1)
        writer.number("Q", snapshot.revision)
        writer.number("?", snapshot.trusted)
        writer.string(self._cell.digest)
        writer.put(self._packed_ids, 4)
        grips = [attachment.link_from_object[None] for attachment in attachments.values()]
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
        writer.array(rows[len(snapshot.poses) :])
        writer.strings([name for pair in sorted(map(sorted, snapshot.engaged)) for name in pair])
        writer.strings(list(modules))
        writer.octets(bytes([module.state if 0 <= module.state < 256 else 0 for module in modules.values()]))
        writer.strings([module.running for module in modules.values()])
        writer.strings([module.basis for module in modules.values()])
        for reasons in (snapshot.reasons, snapshot.notices):
            writer.number("I", len(reasons))
            for text in (text for reason in reasons for text in (reason.code, reason.subject, reason.message)):
                writer.string(text)
        writer.strings(snapshot.changed)
        return writer.finish()

    def decode(self, raw: bytes) -> CellSnapshot:
        """Raises Malformed or ForeignSnapshot."""
        message, cell = self.read(raw), self._cell
        if message.digest != cell.digest:
            raise ForeignSnapshot(
                f"The snapshot was made from other cell files (digest {message.digest[:12]}) than {cell.path} "
                f"({cell.digest[:12]}). Give every node the same files."
            )
        named = [*message.changed, *message.attachments, *(each.link for each in message.attachments.values())]
        same_rows = tuple(message.entity_ids) == cell.entity_ids and tuple(message.joint_names) == self._joint_names
        if not same_rows or not all(name in cell.entity_row for name in named):
            raise Malformed("A SceneSnapshot message is malformed: its names are not those of its digest.")
        return self._snapshot(message)

    def adopt(self, message: SnapshotMessage, doubted: Sequence[str], replaced: Sequence[str]) -> CellSnapshot:
        """What a snapshot of any cell says about this cell's entities. Joints have their whole travel.

        The poses of ``doubted`` objects are made stale, and those of ``replaced`` ones dropped.
        """
        cell, row_of = self._cell, {name: row for row, name in enumerate(message.entity_ids)}
        rows = [row_of.get(name, -1) for name in cell.entity_ids]
        presence = np.frombuffer(message.presence + bytes([Presence.UNSEEN]), np.uint8)[rows]
        not_yet_there = [name for name, spec in cell.objects.items() if name not in row_of and not spec.present]
        for names, worth in ((doubted, Presence.STALE), (replaced, Presence.UNSEEN), (not_yet_there, Presence.ABSENT)):
            chosen = [cell.entity_row[name] for name in names if name in cell.entity_row]
            presence[chosen] = np.maximum(presence[chosen], worth)
        travel = cell.kinematics.travel
        mapped = replace(
            message,
            poses=np.concatenate([message.poses, np.eye(4)[None]])[rows],
            confidence=np.append(message.confidence, 0.0)[rows],
            padding_m=np.append(message.padding_m, 0.0)[rows],
            presence=presence.tobytes(),
            joint_ranges=travel,
            joint_positions=travel.mean(axis=1),
            joint_stray=np.zeros(len(travel)),
        )
        return self._snapshot(mapped)

    def read(self, raw: bytes) -> SnapshotMessage:
        """Whatever its digest."""
        try:
            return self._read(Reader(raw))
        except (Malformed, ValueError) as error:
            cause = error if isinstance(error, Malformed) else "the lengths of its arrays do not agree"
            raise Malformed(f"A SceneSnapshot message is malformed: {cause}.") from None

    def _read(self, reader: Reader) -> SnapshotMessage:
        stamp_ns, epoch, version = reader.header()[0], reader.integer("Q"), reader.integer("Q")
        (revision,) = [reader.integer("Q") for _ in range(reader.count())]
        trusted, digest = reader.integer("B"), reader.string()
        entity_ids = _names(reader, self._cell.entity_ids, self._packed_ids)
        poses, confidence = _poses(reader, len(entity_ids)), reader.array().reshape(len(entity_ids))
        presence, padding_m = reader.octets(), reader.array().reshape(len(entity_ids))
        joints = _names(reader, self._joint_names, self._packed_joints)
        ranges = reader.array().reshape(len(joints), 2)
        positions, stray = reader.array().reshape(len(joints)), reader.array().reshape(len(joints))
        stale_robots, held, links = frozenset(reader.strings()), reader.strings(), reader.strings()
        attachments = dict(zip(held, map(Attachment, links, _poses(reader, len(links))), strict=True))
        names = reader.strings()
        engaged = frozenset(map(frozenset, zip(names[::2], names[1::2], strict=True)))
        columns = zip(reader.strings(), reader.octets(), reader.strings(), reader.strings(), strict=True)
        modules = {name: ModuleState(state, running, basis) for name, state, running, basis in columns}
        reasons, notices, changed = _reasons(reader), _reasons(reader), tuple(reader.strings())
        reader.end()
        if len(presence) != len(entity_ids) or max(presence, default=0) > max(Presence):
            raise Malformed("its presence is not one known value for each entity")
        if bool(trusted) == bool(reasons):
            raise Malformed("its trust and its reasons contradict each other")
        widths = np.concatenate([padding_m, stray, ranges[:, 1] - ranges[:, 0], np.abs(positions)])
        if not (widths.min(initial=0.0) >= 0.0 and widths.max(initial=0.0) < _WIDEST):
            raise Malformed("a padding or a joint range is negative or not finite")
        return SnapshotMessage(
            stamp_ns, epoch, version, revision, digest, entity_ids, poses, confidence, presence, padding_m,
            joints, ranges, positions, stray, stale_robots, attachments, engaged, modules, reasons, notices, changed,
        )  # fmt: skip

    def _snapshot(self, message: SnapshotMessage) -> CellSnapshot:
        return CellSnapshot(
            cell=self._cell,
            epoch=message.epoch,
            version=message.version,
            revision=message.revision,
            stamp_ns=message.stamp_ns,
            poses=message.poses,
            confidence=message.confidence,
            presence=np.frombuffer(message.presence, np.uint8),
            padding_m=message.padding_m,
            joint_ranges=message.joint_ranges,
            joint_positions=message.joint_positions,
            joint_stray=message.joint_stray,
            stale_robots=message.stale_robots,
            attachments=MappingProxyType(message.attachments),
            engaged=message.engaged,
            modules=MappingProxyType(message.modules),
            reasons=message.reasons,
            notices=message.notices,
            changed=message.changed,
        )


def _names(reader: Reader, expected: tuple[str, ...], packed: bytes) -> Sequence[str]:
    reader.at = reader.skip(4, 4)
    if reader.order == "<" and reader.raw.startswith(packed, reader.at):
        reader.skip(len(packed))
        return expected
    return reader.strings()


def _poses(reader: Reader, count: int) -> Floats:
    rows = reader.array().reshape(count, 7)
    poses = checked_poses(rows) if count else np.empty((0, 4, 4))
    if np.isnan(poses[:, 3, 3]).any():
        raise Malformed("a pose is not valid")
    return frozen(poses)


def _reasons(reader: Reader) -> tuple[Reason, ...]:
    return tuple(Reason(reader.string(), reader.string(), reader.string()) for _ in range(reader.count()))
