"""Where a bag's own snapshots differ from the recomputed ones: what a corrected cell file would have changed."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from cell_scene.cell.digest import are_comparable
from cell_scene.geometry.poses import Floats, displacement_bound
from cell_scene.geometry.shapes import radius_of
from cell_scene.messages.cdr import Malformed
from cell_scene.messages.snapshot import SnapshotCodec, SnapshotMessage
from cell_scene.model.cell import Cell
from cell_scene.replay.bags.storage import Message
from cell_scene.replay.episodes import Episodes
from cell_scene.scene.snapshot import CellSnapshot, Presence, Reason
from cell_scene.timing import SECOND_NS

JITTER_NS = SECOND_NS // 4
"""Without a journal the two are made at different moments, and a difference that ends sooner than this is only that."""

_ROUNDING = 1e-9
_LEAST_SHOWN_M = 5e-5  # Between other cells or releases, a difference that would read as 0.0 mm is none.
_OTHER_RELEASE = Reason(
    "release",
    "",
    "release: recorded by another one, so its cell is known only by its entities and joints. Where padding, ranges or "
    "trust differ, this release's rules may be the cause; the changelog lists them",
)


@dataclass(frozen=True)
class _Rows:
    """The entities or joints that both cells have: their names, and their places in each."""

    names: list[str]
    ours: list[int]
    theirs: list[int]

    @classmethod
    def shared(cls, ours: Iterable[str], theirs: Iterable[str]) -> "_Rows":
        place = {name: index for index, name in enumerate(theirs)}
        both = {name: index for index, name in enumerate(ours) if name in place}
        return cls(list(both), list(both.values()), [place[name] for name in both])


class Comparison:
    """``exact``: both were made at the same ticks, so the recorded ones go by their stamps and nothing is jitter."""

    def __init__(self, cell: Cell, batches: Iterable[list[Message]], *, exact: bool) -> None:
        self._cell = cell
        self._exact = exact
        self._radius_m = np.array([radius_of(cell.shapes.get(name, ())) for name in cell.entity_ids])
        self.recorded = self.unreadable = 0
        self.same_cell = True
        self._stream = self._read(batches)
        self._upcoming = next(self._stream, None)
        # Ticks that share a time are matched by version, which only the same digest makes possible.
        is_matched = self._upcoming is None or self._upcoming[1].digest == cell.digest
        self.differences = Episodes(JITTER_NS if not exact else 0 if is_matched else 1)
        self._theirs: SnapshotMessage | None = None
        self._ours: CellSnapshot | None = None
        self._layout: object = None

    def follow(self, time_ns: int, ours: CellSnapshot) -> None:
        """Call at every tick."""
        has_news = ours is not self._ours
        while self._upcoming is not None and self._is_due(*self._upcoming, time_ns, ours):
            (at_ns, self._theirs) = self._upcoming
            self._upcoming = next(self._stream, None)
            self.recorded += 1
            has_news = True
            if at_ns < time_ns and self._ours is not None and not self._exact:
                self.differences.update(at_ns, self._between(self._theirs, self._ours))
        self._ours = ours
        if has_news and self._theirs is not None:
            self.differences.update(time_ns, self._between(self._theirs, ours))

    def _is_due(self, at_ns: int, theirs: SnapshotMessage, time_ns: int, ours: CellSnapshot) -> bool:
        if not self._exact:
            return at_ns <= time_ns
        if theirs.digest == self._cell.digest and theirs.epoch == ours.epoch and at_ns == time_ns:
            return theirs.version <= ours.version  # Several ticks may share a time.
        return (theirs.epoch, at_ns) <= (ours.epoch, time_ns)

    def _read(self, batches: Iterable[list[Message]]) -> Iterator[tuple[int, SnapshotMessage]]:
        codec = SnapshotCodec(self._cell)
        for log_ns, _, raw in (message for batch in batches for message in batch):
            try:
                message = codec.read(raw)
            except Malformed:
                self.unreadable += 1
                continue
            self.same_cell &= self._is_of_our_cell(message)
            yield message.stamp_ns if self._exact else log_ns, message

    def _is_of_our_cell(self, message: SnapshotMessage) -> bool:
        cell = self._cell
        if are_comparable(message.digest, cell.digest):
            return message.digest == cell.digest
        return (message.entity_ids, message.joint_names) == (cell.entity_ids, tuple(cell.kinematics.column))

    def _between(self, theirs: SnapshotMessage, ours: CellSnapshot) -> Iterator[Reason]:
        if self._layout != theirs.digest:
            self._learn_layout(theirs)
        if not are_comparable(theirs.digest, self._cell.digest):
            yield _OTHER_RELEASE
        yield from self._only_in_one
        if bool(theirs.reasons) == ours.trusted:
            why = (theirs.reasons or ours.reasons)[0]
            yield _difference("trust", "", *(("trusted", why.code) if ours.reasons else (why.code, "trusted")))
        if self._exact and theirs.digest == self._cell.digest:
            counts = [f"version {each.version}, revision {each.revision}" for each in (theirs, ours)]
            if counts[0] != counts[1]:
                yield _difference("version", "", *counts)
        yield from self._joints(theirs, ours)
        yield from self._entities(theirs, ours)
        for name in sorted(theirs.attachments.keys() | ours.attachments.keys()):
            holders = [
                each.attachments[name].link if name in each.attachments else "nothing" for each in (theirs, ours)
            ]
            if holders[0] != holders[1]:
                yield _difference("holder", name, *holders)

    def _learn_layout(self, theirs: SnapshotMessage) -> None:
        cell = self._cell
        self._layout = theirs.digest
        self._joint_rows = _Rows.shared(cell.kinematics.column, theirs.joint_names)
        self._entity_rows = _Rows.shared(cell.entity_ids, theirs.entity_ids)
        self._only_in_one = [
            _difference("entity", name, *(("absent", "there") if name in cell.entity_row else ("there", "absent")))
            for name in sorted(set(cell.entity_ids) ^ set(theirs.entity_ids))
        ]

    def _joints(self, theirs: SnapshotMessage, ours: CellSnapshot) -> Iterator[Reason]:
        rows = self._joint_rows
        before = theirs.joint_ranges[rows.theirs]
        after = ours.joint_ranges[rows.ours]
        slack = _ROUNDING if self._exact else _ROUNDING + theirs.joint_stray[rows.theirs] + ours.joint_stray[rows.ours]
        for i in np.flatnonzero(np.abs(after - before).max(axis=1, initial=0.0) > slack).tolist():
            yield _difference(
                "range", rows.names[i], *(f"[{low:.6g}, {high:.6g}]" for low, high in (before[i], after[i]))
            )

    def _entities(self, theirs: SnapshotMessage, ours: CellSnapshot) -> Iterator[Reason]:
        rows = self._entity_rows
        before = theirs.presence[rows.theirs]
        after = ours.presence[rows.ours]
        for i in np.flatnonzero(before != after).tolist():
            yield _difference("presence", rows.names[i], *(Presence(each[i]).name.lower() for each in (before, after)))
        their_poses = theirs.poses[rows.theirs]
        our_poses = self._posed_as(theirs, ours)[rows.ours]
        apart_m = displacement_bound(their_poses, our_poses, self._radius_m[rows.ours])
        their_padding_m = theirs.padding_m[rows.theirs]
        our_padding_m = ours.padding_m[rows.ours]
        least_m = _ROUNDING if theirs.digest == self._cell.digest else _LEAST_SHOWN_M
        slack_m = least_m if self._exact else least_m + their_padding_m + our_padding_m
        for i in np.flatnonzero((apart_m > slack_m) & (np.maximum(before, after) <= Presence.STALE)).tolist():
            if self._is_placed_by_itself(rows.names[i], ours):
                places = (f"at {np.round(poses[i, :3, 3], 4).tolist()}" for poses in (their_poses, our_poses))
                yield _difference(
                    "pose", rows.names[i], next(places), f"{next(places)}, up to {apart_m[i] * 1e3:.1f} mm away"
                )
        for i in np.flatnonzero(np.abs(their_padding_m - our_padding_m) > _ROUNDING).tolist() if self._exact else ():
            yield _difference(
                "padding", rows.names[i], *(f"{each[i] * 1e3:.1f} mm" for each in (their_padding_m, our_padding_m))
            )

    def _posed_as(self, theirs: SnapshotMessage, ours: CellSnapshot) -> Floats:
        """Our poses with the links at their joint positions, so that only a different mount or length shows."""
        positions = ours.joint_positions.copy()
        poses = ours.poses.copy()
        positions[self._joint_rows.ours] = theirs.joint_positions[self._joint_rows.theirs]
        if not np.array_equal(positions, ours.joint_positions):
            poses[: len(self._cell.kinematics.link_ids)] = self._cell.kinematics.forward(positions)
        return poses

    def _is_placed_by_itself(self, name: str, ours: CellSnapshot) -> bool:
        return name in self._cell.kinematics.link_row or (name in self._cell.objects and name not in ours.attachments)


def _difference(aspect: str, subject: str, recorded: str, recomputed: str) -> Reason:
    return Reason(
        aspect, subject, f"{aspect}{subject and ' of '}{subject}: recorded {recorded}; recomputed {recomputed}"
    )
