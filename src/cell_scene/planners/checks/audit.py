"""Checks recorded motion, between its samples too, against the scene of each moment.

Samples are gathered into a batch. The batch's whole path is watched through the scenes that held during it, which is
cheap, and only where that finds something is the motion of that moment checked by itself.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from cell_scene.cell.model import Cell
from cell_scene.geometry.poses import Floats, Nanoseconds
from cell_scene.planners.checks.results import CheckRefused, Contact, Result
from cell_scene.planners.checks.rules import BareRules
from cell_scene.planners.checks.trajectories import Group, Trajectory
from cell_scene.planners.checks.watch import Bench, Watch
from cell_scene.scene.snapshot import CellSnapshot, Reason
from cell_scene.timing import SECOND_NS

_BATCH_SAMPLES = 512
_BATCH_SCENES = 64
_EPISODE_STEP_NS = SECOND_NS // 4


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
        bench, robots = Bench(cell), {planner.robot for planner in cell.planners}
        self.joints = {robot: joints for robot, joints in bench.linkage.planned.items() if joints and robot in robots}
        self._tracks = {robot: _Track(bench, robot, joints) for robot, joints in self.joints.items()}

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
    """Each scene holds from its sample to the next scene's."""

    stamps_ns: list[Nanoseconds] = field(default_factory=list)
    positions: list[Floats] = field(default_factory=list)
    scenes: list[tuple[int, CellSnapshot]] = field(default_factory=list)
    count: int = 0

    def add(self, stamps_ns: Nanoseconds, positions: Floats) -> None:
        self.stamps_ns.append(stamps_ns)
        self.positions.append(positions)
        self.count += len(positions)


class _Track:
    def __init__(self, bench: Bench, robot: str, joints: tuple[str, ...]) -> None:
        self._bench, self._robot = bench, robot
        self._padded, self._bare = Group(bench, joints, robot), Group(bench, joints, robot, BareRules)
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
        if batch.count > _BATCH_SAMPLES or len(batch.scenes) > _BATCH_SCENES:
            self._check_batch()

    def interrupt(self) -> None:
        if self._batch.scenes:
            self._check_batch()
        self._batch, self._ongoing = _Batch(), {}

    def _check_batch(self) -> None:
        batch, self._batch = self._batch, _Batch()
        stamps_ns, positions = np.concatenate(batch.stamps_ns), np.concatenate(batch.positions)
        self._batch.add(stamps_ns[-1:], positions[-1:])
        whole = Watch(self._bench, Trajectory(self._padded, positions))
        lasts = [*(first for first, _ in batch.scenes[1:]), len(positions) - 1]
        for (first, snapshot), last in zip(batch.scenes, lasts, strict=True):
            if _found_nothing(whole, snapshot):
                self._ongoing = {}
                continue
            for start, end in _steps(stamps_ns, first, last):
                self._check_closely(snapshot, stamps_ns[start : end + 1], positions[start : end + 1])

    def _check_closely(self, snapshot: CellSnapshot, stamps_ns: Nanoseconds, positions: Floats) -> None:
        near = self._result(self._padded, snapshot, positions).contacts
        known = not all(contact.possible for contact in near)
        bare = self._result(self._bare, snapshot, positions).contacts if known else ()
        contacts = {each.pair: replace(each, possible=True) for each in near}
        contacts |= {each.pair: each for each in bare if not each.possible}
        ongoing, self._ongoing = self._ongoing, {}
        for pair, contact in contacts.items():
            stamp_ns = _stamp_at(contact.waypoint, stamps_ns)
            # A scene that closes in on a robot between two of its samples does so when it is made.
            stamp_ns = max(stamp_ns, snapshot.stamp_ns) if len(stamps_ns) == 1 else stamp_ns
            entry = Entry(stamp_ns, max(stamp_ns, int(stamps_ns[-1])), self._robot, contact, snapshot)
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

    def _result(self, group: Group, snapshot: CellSnapshot, positions: Floats) -> Result:
        try:
            result = Watch(self._bench, Trajectory(group, positions)).update(snapshot)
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
    return not result.contacts and result.reasons == snapshot.reasons


def _steps(stamps_ns: Nanoseconds, first: int, last: int) -> Iterator[tuple[int, int]]:
    """Spans of samples that share their ends, each about as long as an episode's end is exact."""
    start = first
    for index in range(first + 1, last):
        if stamps_ns[index + 1] - stamps_ns[start] > _EPISODE_STEP_NS:
            yield start, index
            start = index
    yield start, last


def _stamp_at(waypoint: float, stamps_ns: Nanoseconds) -> int:
    return int(stamps_ns[0]) + int(np.interp(waypoint, np.arange(len(stamps_ns)), stamps_ns - stamps_ns[0]))
