"""Checks recorded motion, between its samples too, against the scene of each moment.

Samples are gathered into a batch. The batch's whole path is watched through the scenes that held during it, which is
cheap, and only where that finds something is the motion of that moment checked by itself.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from cell_scene.geometry.poses import Floats, Nanoseconds
from cell_scene.model.cell import Cell
from cell_scene.planners.checks.context import CheckContext
from cell_scene.planners.checks.pairs import BareRules
from cell_scene.planners.checks.recordings import Record
from cell_scene.planners.checks.results import CheckRefused, Contact, Result, Verdict
from cell_scene.planners.checks.trajectories import JointGroup, Trajectory
from cell_scene.planners.checks.watch import Watch
from cell_scene.scene.snapshot import CellSnapshot, Reason

_BATCH_SAMPLES = 512
_BATCH_SCENES = 64


@dataclass(frozen=True)
class Entry:
    """One episode of one pair. It began at ``stamp_ns``, and was over by ``end_ns``, at most a quarter second sooner.

    ``contact.possible`` is false only if two known bodies really met; entering a padding is a possible contact.
    """

    stamp_ns: int
    end_ns: int
    robot: str
    contact: Contact
    snapshot: CellSnapshot


class MotionAudit:
    """``joints`` gives each planned robot's joints, in the order in which ``extend`` takes their positions."""

    def __init__(self, cell: Cell) -> None:
        context, robots = CheckContext(cell), {planner.robot for planner in cell.planners}
        self.joints = {robot: joints for robot, joints in context.linkage.planned.items() if joints and robot in robots}
        self._tracks = {robot: _Track(context, robot, joints) for robot, joints in self.joints.items()}

    @property
    def unchecked(self) -> tuple[Reason, ...]:
        """Why some of the motion so far could not be judged."""
        return tuple(sorted(reason for track in self._tracks.values() for reason in track.unchecked))

    def extend(self, snapshot: CellSnapshot, robot: str, stamps_ns: Nanoseconds, positions: Floats) -> None:
        """The robot went on through these samples while the snapshot held. With none, it stood where it was."""
        self._tracks[robot].extend(snapshot, stamps_ns, positions)

    def interrupt(self, robot: str) -> None:
        """It is not known how the robot gets to its next sample."""
        self._tracks[robot].interrupt()

    def finish(self) -> tuple[Entry, ...]:
        for track in self._tracks.values():
            track.interrupt()
        entries = (entry for track in self._tracks.values() for entry in track.entries)
        return tuple(sorted(entries, key=lambda entry: (entry.stamp_ns, entry.contact.a, entry.contact.b)))


@dataclass
class _Batch:
    """Each scene holds from its sample to the next scene's. Samples before the first scene have been checked.

    begins: The motion begins at the first sample.
    """

    stamps_ns: list[Nanoseconds] = field(default_factory=list)
    positions: list[Floats] = field(default_factory=list)
    scenes: list[tuple[int, CellSnapshot]] = field(default_factory=list)
    count: int = 0
    begins: bool = True
    most_samples: int = _BATCH_SAMPLES
    most_scenes: int = _BATCH_SCENES

    def add(self, stamps_ns: Nanoseconds, positions: Floats) -> None:
        self.stamps_ns.append(stamps_ns)
        self.positions.append(positions)
        self.count += len(positions)


class _Track:
    def __init__(self, context: CheckContext, robot: str, joints: tuple[str, ...]) -> None:
        self._context = context
        self._robot = robot
        self._padded = JointGroup(context, joints, robot, is_recorded=True)
        self._bare = JointGroup(context, joints, robot, BareRules, is_recorded=True)
        self._batch = _Batch()
        self._ongoing: dict[frozenset[str], int] = {}
        self.entries: list[Entry] = []
        self.unchecked: set[Reason] = set()

    def extend(self, snapshot: CellSnapshot, stamps_ns: Nanoseconds, positions: Floats) -> None:
        if not np.isfinite(positions).all():
            raise CheckRefused(f"A recorded position of {self._robot} is not finite.")
        batch = self._batch
        if not batch.count and not len(positions):
            return
        if not batch.scenes or not _same_scene(batch.scenes[-1][1], snapshot):
            batch.scenes.append((max(batch.count - 1, 0), snapshot))
        batch.add(stamps_ns, positions)
        if batch.count > batch.most_samples or len(batch.scenes) > batch.most_scenes:
            self._check_batch(is_last=False)

    def interrupt(self) -> None:
        if self._batch.scenes:
            self._check_batch(is_last=True)
        self._batch = _Batch()
        self._ongoing = {}

    def _check_batch(self, *, is_last: bool) -> None:
        """Checks as far as it is known where the motion ends, and keeps the rest."""
        batch = self._batch
        record = Record(np.concatenate(batch.stamps_ns), np.concatenate(batch.positions), batch.begins, is_last)
        known = record.known_until
        lasts = [*(first for first, _ in batch.scenes[1:]), batch.count - 1]
        waiting = []
        whole = self._watch(record, batch.scenes[0][0], known)
        for (first, snapshot), last in zip(batch.scenes, lasts, strict=True):
            if last > known:
                waiting.append((max(first, known), snapshot))
                if first >= known:
                    continue
            if whole is not None and _found_nothing(whole, snapshot):
                self._ongoing = {}
                continue
            for start, end in record.steps(first, min(last, known)):
                self._check_closely(snapshot, record, start, end)
        kept = record.context_of(known)
        self._batch = _Batch([], [], [(first - kept, each) for first, each in waiting], begins=record.is_end(kept))
        self._batch.add(record.stamps_ns[kept:], record.positions[kept:])
        self._batch.most_samples += self._batch.count
        self._batch.most_scenes += len(waiting)

    def _watch(self, record: Record, first: int, last: int) -> Watch | None:
        """Over these samples, with no leave to come near anywhere."""
        if record.path is None or last < first:
            return None
        return Watch(self._context, Trajectory(self._padded, record.path.part(first, last, None, None)))

    def _check_closely(self, snapshot: CellSnapshot, record: Record, first: int, last: int) -> None:
        near = self._result(self._padded, snapshot, record, first, last).contacts
        known = not all(contact.possible for contact in near)
        bare = self._result(self._bare, snapshot, record, first, last).contacts if known else ()
        contacts = {each.pair: replace(each, possible=True) for each in near}
        contacts |= {each.pair: each for each in bare if not each.possible}
        ongoing = self._ongoing
        self._ongoing = {}
        for pair, contact in contacts.items():
            stamp_ns = record.stamp_at(max(contact.waypoint, first))
            # A scene that closes in on a robot between two of its samples does so when it is made.
            stamp_ns = max(stamp_ns, snapshot.stamp_ns) if first == last else stamp_ns
            entry = Entry(stamp_ns, max(stamp_ns, int(record.stamps_ns[last])), self._robot, contact, snapshot)
            self._ongoing[pair] = self._note(entry, ongoing.get(pair))

    def _note(self, entry: Entry, index: int | None) -> int:
        """Begins an episode or prolongs one. An episode is given by its first known contact, if it has any."""
        if index is None:
            self.entries.append(entry)
            return len(self.entries) - 1
        earlier = self.entries[index]
        turns_known = earlier.contact.possible and not entry.contact.possible
        self.entries[index] = entry if turns_known else replace(earlier, end_ns=entry.end_ns)
        return index

    def _result(self, group: JointGroup, snapshot: CellSnapshot, record: Record, first: int, last: int) -> Result:
        try:
            result = group.check(snapshot, record.part(first, last))
        except CheckRefused:
            text = f"The recorded positions of {self._robot} jump farther than any robot moves."
            result = Result.of(snapshot, reasons=[Reason("SCENE_MOTION_UNCHECKED", self._robot, text)])
        self.unchecked.update(set(result.reasons) - set(snapshot.reasons))
        return result


def _same_scene(a: CellSnapshot, b: CellSnapshot) -> bool:
    return (a.epoch, a.revision, a.reasons, a.stale_robots) == (b.epoch, b.revision, b.reasons, b.stale_robots)


def _found_nothing(watch: Watch, snapshot: CellSnapshot) -> bool:
    try:
        result = watch.update(snapshot)
    except CheckRefused:
        return False
    return result.verdict is not Verdict.BLOCKED and result.reasons == snapshot.reasons
