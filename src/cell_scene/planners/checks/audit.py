"""Checks recorded motion, between its samples too, against the scene of each moment.

Samples are gathered into a batch. All that happened while one scene held is proven at once, and only where that finds
something is it checked step by step.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from cell_scene.geometry.poses import Floats, Nanoseconds
from cell_scene.model.cell import Cell
from cell_scene.planners.checks.approaches import Approaches, Nearness
from cell_scene.planners.checks.context import CheckContext
from cell_scene.planners.checks.depths import mesh_depth_m
from cell_scene.planners.checks.pairs import BareRules
from cell_scene.planners.checks.paths import Path
from cell_scene.planners.checks.recordings import Record
from cell_scene.planners.checks.results import CheckRefused, Contact, Result, Verdict
from cell_scene.planners.checks.trajectories import JointGroup
from cell_scene.scene.snapshot import CellSnapshot, Reason

_BATCH_SAMPLES = 4096
_BATCH_SCENES = 64
_UNBROKEN_NS = 1_000_000
_DEPTH_PROBES = 7


@dataclass(frozen=True)
class RecordedContact:
    """One unbroken contact of one pair.

    Attributes:
        stamp_ns: When it began.
        end_ns: By when it was over. It may have ended a quarter second sooner.
        robot: The robot whose motion was checked.
        contact: Where it began. Its ``possible`` is false only if two known bodies really met.
        snapshot: The scene in which it began.
        cause: ``hit`` if two known bodies met. Else what the robot entered: the cell's ``margin``, a body's
            ``padding`` with any margin, or a ``volume``, which is a sweep, a stale body or a region.
        depth_m: Of a hit, the greatest overlap that was found; 0 if none could be measured.
    """

    stamp_ns: int
    end_ns: int
    robot: str
    contact: Contact
    snapshot: CellSnapshot
    cause: str = "hit"
    depth_m: float = 0.0


class MotionAudit:
    """Checks the recorded motion of a cell's planned robots.

    Args:
        cell: The cell.
        near_m: A distance in metres.
        on_near: Is told, in the order of time for each robot, of every pair that comes within ``near_m``.

    Attributes:
        joints: Each planned robot's joints, in the order in which ``extend`` takes their positions.
    """

    def __init__(self, cell: Cell, near_m: float = 0.0, on_near: Callable[[Nearness], object] | None = None) -> None:
        context = CheckContext(cell)
        robots = {planner.robot for planner in cell.planners}
        self.joints = {robot: joints for robot, joints in context.linkage.planned.items() if joints and robot in robots}
        self._tracks = {robot: _Track(context, robot, joints, near_m, on_near) for robot, joints in self.joints.items()}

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

    def finish(self) -> tuple[RecordedContact, ...]:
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
    def __init__(
        self,
        context: CheckContext,
        robot: str,
        joints: tuple[str, ...],
        near_m: float,
        on_near: Callable[[Nearness], object] | None,
    ) -> None:
        self._context = context
        self._robot = robot
        self._padded = JointGroup(context, joints, robot, is_recorded=True)
        self._bare = JointGroup(context, joints, robot, BareRules, is_recorded=True)
        self._approaches = Approaches(context, self._padded, near_m, on_near) if on_near else None
        self._batch = _Batch()
        self._ongoing: set[frozenset[str]] = set()
        self._latest: dict[frozenset[str], int] = {}  # Each pair's last entry since the motion began.
        self.entries: list[RecordedContact] = []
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
        self._ongoing = set()
        self._latest = {}
        if self._approaches:
            self._approaches.interrupt()

    def _check_batch(self, *, is_last: bool) -> None:
        """Checks as far as it is known where the motion ends, and keeps the rest."""
        batch = self._batch
        record = Record(np.concatenate(batch.stamps_ns), np.concatenate(batch.positions), batch.begins, is_last)
        known = record.known_until
        lasts = [*(first for first, _ in batch.scenes[1:]), batch.count - 1]
        waiting = []
        for (first, snapshot), last in zip(batch.scenes, lasts, strict=True):
            if last > known:
                waiting.append((max(first, known), snapshot))
                if first >= known:
                    continue
            if self._approaches:
                self._approaches.follow(snapshot, record, first, min(last, known))
            if self._finds_nothing(snapshot, record, first, min(last, known)):
                self._ongoing = set()
                continue
            for start, end in record.steps(first, min(last, known)):
                self._check_closely(snapshot, record, start, end)
        kept = record.context_of(known)
        self._batch = _Batch([], [], [(first - kept, each) for first, each in waiting], begins=record.is_end(kept))
        self._batch.add(record.stamps_ns[kept:], record.positions[kept:])
        self._batch.most_samples += self._batch.count
        self._batch.most_scenes += len(waiting)

    def _finds_nothing(self, snapshot: CellSnapshot, record: Record, first: int, last: int) -> bool:
        """Between these samples, with no leave to come near anywhere."""
        if record.path is None:
            return False
        try:
            result = self._padded.check(snapshot, record.path.part(first, last, None, None))
        except CheckRefused:
            return False
        return result.verdict is not Verdict.BLOCKED and result.reasons == snapshot.reasons

    def _check_closely(self, snapshot: CellSnapshot, record: Record, first: int, last: int) -> None:
        near = self._result(self._padded, snapshot, record, first, last).contacts
        known = not all(contact.possible for contact in near)
        bare = self._result(self._bare, snapshot, record, first, last).contacts if known else ()
        hits = {each.pair: each for each in bare if not each.possible}
        depths_m = self._depths_m(snapshot, record, first, last) if hits else {}
        contacts = {each.pair: each for each in near} | hits
        for pair, contact in contacts.items():
            stamp_ns = record.stamp_at(max(contact.waypoint, first))
            if first == last:  # A scene that closes in on a robot between two of its samples does so when it is made.
                stamp_ns = max(stamp_ns, snapshot.stamp_ns)
            entry = RecordedContact(
                stamp_ns, max(stamp_ns, int(record.stamps_ns[last])), self._robot, contact, snapshot
            )
            if pair in hits:
                entry = replace(entry, depth_m=max(depths_m.get(pair, 0.0), -contact.distance_m, 0.0))
            else:
                entry = replace(entry, contact=replace(contact, possible=True), cause=_cause(contact, snapshot))
            self._note(entry)
        self._ongoing = set(contacts)

    def _depths_m(self, snapshot: CellSnapshot, record: Record, first: int, last: int) -> dict[frozenset[str], float]:
        """The greatest overlap of each pair at some postures along a step, and then at more around the deepest."""
        depths_m: dict[frozenset[str], float] = {}
        deepest = (0.0, float(first))
        spacing = (last - first) / 2
        middle = first + spacing
        seen = set()
        for _ in range(2):
            for sample in np.linspace(middle - spacing, middle + spacing, _DEPTH_PROBES).clip(first, last).tolist():
                posture = record.position_at(sample)
                if posture.tobytes() in seen:
                    continue
                seen.add(posture.tobytes())
                path = Path.straight(posture[None])
                for contact in self._bare.check(snapshot, path).contacts:
                    depth_m = -contact.distance_m or mesh_depth_m(self._bare.setup(snapshot), path, contact.pair)
                    depths_m[contact.pair] = max(depths_m.get(contact.pair, 0.0), depth_m)
                    deepest = max(deepest, (depth_m, sample))
            middle = deepest[1]
            spacing *= 2 / _DEPTH_PROBES
        return depths_m

    def _note(self, entry: RecordedContact) -> None:
        """Begins an episode or prolongs one. An episode is given by its first known contact, if it has any."""
        pair = entry.contact.pair
        earlier = self.entries[self._latest[pair]] if pair in self._latest else None
        if earlier is None or (pair not in self._ongoing and entry.stamp_ns > earlier.end_ns + _UNBROKEN_NS):
            self._latest[pair] = len(self.entries)
            self.entries.append(entry)
        elif earlier.contact.possible and not entry.contact.possible:
            self.entries[self._latest[pair]] = entry
        else:
            depth_m = max(earlier.depth_m, entry.depth_m)
            self.entries[self._latest[pair]] = replace(earlier, end_ns=entry.end_ns, depth_m=depth_m)

    def _result(self, group: JointGroup, snapshot: CellSnapshot, record: Record, first: int, last: int) -> Result:
        try:
            result = group.check(snapshot, record.part(first, last))
        except CheckRefused:
            text = f"The recorded positions of {self._robot} jump farther than any robot moves."
            result = Result.of(snapshot, reasons=[Reason("SCENE_MOTION_UNCHECKED", self._robot, text)])
        self.unchecked.update(set(result.reasons) - set(snapshot.reasons))
        return result


def _cause(contact: Contact, snapshot: CellSnapshot) -> str:
    """What was entered, where two bodies did not meet. The robot's own links are measured, and have no padding."""
    if contact.possible:
        return "volume"
    cell = snapshot.cell
    rows = [cell.entity_row[name] for name in contact.pair if name in cell.entity_row]
    is_padded = snapshot.padding_m[rows].any()
    if (row := cell.kinematics.link_row.get(contact.b)) is not None:
        is_padded |= snapshot.joint_stray[cell.kinematics.moved_by[row]].any()
    return "padding" if is_padded else "margin"


def _same_scene(a: CellSnapshot, b: CellSnapshot) -> bool:
    return (a.epoch, a.revision, a.reasons, a.stale_robots) == (b.epoch, b.revision, b.reasons, b.stale_robots)
