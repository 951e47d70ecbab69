"""A replay's snapshots by time. They are kept in a temporary file, so memory does not grow with the bag."""

import json
import sqlite3
import zlib
from collections.abc import Mapping
from dataclasses import replace

from cell_scene.messages.snapshot import SnapshotCodec
from cell_scene.planners.checks.audit import RecordedContact
from cell_scene.planners.checks.linkage import stale_robot
from cell_scene.replay import Replay
from cell_scene.replay.result import ReplayResult
from cell_scene.replay.text import contact_words
from cell_scene.scene.snapshot import CellSnapshot, Reason
from cell_scene.view.bag_clock import BagClock
from cell_scene.view.lanes import Lanes
from cell_scene.view.last_seen import LastSeen
from cell_scene.view.moments import Moment
from cell_scene.view.panel import plain
from cell_scene.view.tracks import Landmark

MOST_POSES = 20_000
"""A longer replay keeps one snapshot in each such share of its time, and those either side of each change of state."""

_BRIEF_S = 0.05
_MOST_DOUBTS = 200

type _Row = tuple[float, CellSnapshot, Mapping[str, float]]


class BagTrack:
    """Runs the whole replay when it is made. Close it."""

    label = "Time (s)"
    resolution = 0.01

    def __init__(self, replay: Replay, start_s: float = 0.0, most_poses: int = MOST_POSES) -> None:
        self._codec = SnapshotCodec(replay.cell)
        self._clock = BagClock(replay, start_s)
        self._store = sqlite3.connect("")  # A file that SQLite removes itself.
        self._store.execute("CREATE TABLE snapshots (time_s REAL, ages TEXT, raw BLOB)")
        self._store.execute("CREATE INDEX by_time ON snapshots (time_s)")
        self.lanes = Lanes(replay.cell)
        self._standing: dict[tuple[str, str], tuple[float, Reason]] = {}
        self._beginnings: list[tuple[float, Reason, bool]] = []
        self._keep_from(replay, most_poses)
        self._beginnings += [(start_s, reason, True) for start_s, reason in self._standing.values()]
        result = replay.finish()
        clock = self._clock
        self.start = start_s
        self.end = clock.end_s(result)
        self.verdict = result.verdict
        self._episodes = [
            (clock.seconds(each.stamp_ns, epoch), clock.seconds(each.end_ns, epoch), each)
            for each in result.contacts
            for epoch in [each.snapshot.epoch]
        ]
        self.lanes.close(self.end)
        self.problems = [each.message for each in (*result.problems, *result.unchecked)]
        self.contacts = [self._at_contact(entry) for entry in result.contacts]
        self.doubts = self._doubts(result)

    def close(self) -> None:
        self._store.close()

    def moment_at(self, place: float) -> Moment:
        time_s, snapshot, ages_s = self._row_at(place)
        entries = [entry for start, end, entry in self._episodes if start <= place <= end + self.resolution]
        contacts = tuple(entry.contact for entry in entries)
        caption = f"{place:.2f} s, in the snapshot of {time_s:.2f} s"
        return Moment(snapshot, caption, contacts, ages_s, recorded=tuple(map(contact_words, entries)))

    def _at_contact(self, entry: RecordedContact) -> Landmark:
        """The scene and the states of that moment, with the robot exactly where it then was."""
        time_s, moment = self._clock.at_contact(entry)
        _, snapshot, ages_s = self._row_at(time_s)
        then = replace(moment.snapshot, modules=snapshot.modules, notices=snapshot.notices)
        return Landmark(time_s, contact_words(entry), replace(moment, snapshot=then, ages_s=ages_s))

    def _doubts(self, result: ReplayResult) -> list[Landmark]:
        """What still stands at the end makes the verdict, so it comes first. Then a robot that was out of sight."""
        ending = {(each.code, each.subject) for each in result.snapshot.reasons}
        landmarks = []
        for start_s, reason, lasts in sorted(self._beginnings, key=lambda each: each[0]):
            is_final = lasts and (reason.code, reason.subject) in ending
            landmark = Landmark(start_s, plain(reason.message), self.moment_at(start_s))
            landmarks.append((not is_final, reason.code != "SCENE_ROBOT_STALE", landmark))
        return [landmark for *_, landmark in sorted(landmarks, key=lambda each: each[:2])]

    def _note_doubts(self, time_s: float, snapshot: CellSnapshot) -> None:
        """Notes when each reason began. One that ends at once, as at the start of a bag, is left out."""
        standing = {(each.code, each.subject): each for each in snapshot.reasons}
        standing |= {("", robot): stale_robot(robot) for robot in snapshot.stale_robots}
        for key in self._standing.keys() - standing.keys():
            start_s, reason = self._standing.pop(key)
            if time_s - start_s > _BRIEF_S and len(self._beginnings) < _MOST_DOUBTS:
                self._beginnings.append((start_s, reason, False))
        for key, reason in standing.items():
            self._standing.setdefault(key, (time_s, reason))

    def _row_at(self, place: float) -> _Row:
        query = (
            "SELECT time_s, raw, ages FROM snapshots WHERE time_s <= max(?, (SELECT min(time_s) FROM snapshots)) "
            "ORDER BY time_s DESC, rowid DESC LIMIT 1"
        )
        time_s, raw, ages = self._store.execute(query, (place,)).fetchone()
        return time_s, self._codec.decode(zlib.decompress(raw)), json.loads(ages)

    def _keep_from(self, replay: Replay, most_poses: int) -> None:
        waiting: _Row | None = None
        before = None
        slot_before = 0.0
        last_seen = LastSeen(replay.cell)
        for snapshot in replay:
            row = self._clock.advance(snapshot), last_seen.filled_in(snapshot), replay.ages_s()
            self.lanes.add(row[0], snapshot)
            self._note_doubts(row[0], snapshot)
            slot = row[0] * most_poses // max(replay.duration_s - self._clock.start_s, self.resolution)
            is_new_state = before is None or _state_of(before) != _state_of(snapshot)
            if waiting and (is_new_state or slot != slot_before):
                self._keep(waiting)
            if is_new_state:
                self._keep(row)
            waiting = None if is_new_state else row
            before = snapshot
            slot_before = slot
        if waiting:
            self._keep(waiting)

    def _keep(self, row: _Row) -> None:
        time_s, snapshot, ages_s = row
        raw = zlib.compress(self._codec.encode(snapshot), 1)
        self._store.execute("INSERT INTO snapshots VALUES (?, ?, ?)", (time_s, json.dumps(ages_s), raw))


def _state_of(snapshot: CellSnapshot) -> tuple[object, ...]:
    doubts = snapshot.reasons, snapshot.stale_robots, snapshot.presence.tobytes()
    return snapshot.epoch, snapshot.modules, snapshot.attachments.keys(), snapshot.supports, *doubts
