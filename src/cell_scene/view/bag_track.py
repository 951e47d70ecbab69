"""A replay's snapshots by time. They are kept in a temporary file, so memory does not grow with the bag."""

import json
import sqlite3
import zlib
from collections.abc import Mapping
from dataclasses import replace

from cell_scene.messages.snapshot import SnapshotCodec
from cell_scene.replay import Replay
from cell_scene.scene.snapshot import CellSnapshot
from cell_scene.view.bag_clock import BagClock
from cell_scene.view.moments import Moment

MOST_POSES = 20_000
"""A longer replay keeps one snapshot in each such share of its time, and those either side of each change of state."""

type _Row = tuple[float, CellSnapshot, Mapping[str, float]]


class BagTrack:
    """Runs the whole replay when it is made. Close it."""

    label, resolution = "Time (s)", 0.01

    def __init__(self, replay: Replay, start_s: float = 0.0, most_poses: int = MOST_POSES) -> None:
        self._codec, self._clock = SnapshotCodec(replay.cell), BagClock(replay, start_s)
        self._store = sqlite3.connect("")  # A file that SQLite removes itself.
        self._store.execute("CREATE TABLE snapshots (time_s REAL, ages TEXT, raw BLOB)")
        self._store.execute("CREATE INDEX by_time ON snapshots (time_s)")
        self._keep_from(replay, most_poses)
        result, clock = replay.finish(), self._clock
        self.start, self.end, self.verdict = start_s, clock.end_s(result), result.verdict
        self._episodes = [
            (clock.seconds(each.stamp_ns, epoch), clock.seconds(each.end_ns, epoch), each.contact)
            for each in result.contacts
            for epoch in [each.snapshot.epoch]
        ]
        self.contacts = [
            (time_s, replace(moment, ages_s=self._row_at(time_s)[2]))
            for time_s, moment in map(clock.at_contact, result.contacts)
        ]

    def close(self) -> None:
        self._store.close()

    def moment_at(self, place: float) -> Moment:
        time_s, snapshot, ages_s = self._row_at(place)
        contacts = (contact for start, end, contact in self._episodes if start <= place <= end + self.resolution)
        return Moment(snapshot, f"{place:.2f} s, in the snapshot of {time_s:.2f} s", tuple(contacts), ages_s)

    def _row_at(self, place: float) -> _Row:
        query = (
            "SELECT time_s, raw, ages FROM snapshots WHERE time_s <= max(?, (SELECT min(time_s) FROM snapshots)) "
            "ORDER BY time_s DESC, rowid DESC LIMIT 1"
        )
        time_s, raw, ages = self._store.execute(query, (place,)).fetchone()
        return time_s, self._codec.decode(zlib.decompress(raw)), json.loads(ages)

    def _keep_from(self, replay: Replay, most_poses: int) -> None:
        waiting: _Row | None = None
        before, slot_before = None, 0.0
        for snapshot in replay:
            row = self._clock.advance(snapshot), snapshot, replay.ages_s()
            slot = row[0] * most_poses // max(replay.duration_s - self._clock.start_s, self.resolution)
            is_new_state = before is None or _state_of(before) != _state_of(snapshot)
            if waiting and (is_new_state or slot != slot_before):
                self._keep(waiting)
            if is_new_state:
                self._keep(row)
            waiting, before, slot_before = None if is_new_state else row, snapshot, slot
        if waiting:
            self._keep(waiting)

    def _keep(self, row: _Row) -> None:
        time_s, snapshot, ages_s = row
        raw = zlib.compress(self._codec.encode(snapshot), 1)
        self._store.execute("INSERT INTO snapshots VALUES (?, ?, ?)", (time_s, json.dumps(ages_s), raw))


def _state_of(snapshot: CellSnapshot) -> tuple[object, ...]:
    doubts = snapshot.reasons, snapshot.stale_robots, snapshot.presence.tobytes()
    return snapshot.epoch, snapshot.modules, snapshot.attachments.keys(), snapshot.supports, *doubts
