"""Finds each time that two bodies come near each other in a recording, and how near."""

from collections.abc import Callable
from dataclasses import dataclass

from cell_scene.planners.checks.context import CheckContext
from cell_scene.planners.checks.paths import Path
from cell_scene.planners.checks.proofs import PathProof
from cell_scene.planners.checks.recordings import Record
from cell_scene.planners.checks.results import CheckRefused, Clearance
from cell_scene.planners.checks.trajectories import JointGroup
from cell_scene.planners.checks.verdicts import nearnesses
from cell_scene.scene.snapshot import CellSnapshot
from cell_scene.timing import SECOND_NS

_STEP_NS = SECOND_NS // 10  # Two approaches of one pair within this time may count as one.
_PARTING_M = 0.001
"""An approach ends this far beyond where it begins, so that a noisy pair at that very distance makes only one."""


@dataclass(frozen=True)
class Nearness:
    """How near two bodies came within a tenth of a second.

    Attributes:
        robot: The robot whose motion was checked. ``a`` moves with it.
        distance_m: Without padding; up to 0.1 mm too small, and 0 where they overlap.
        time_ns: When they were nearest.
        is_new: They had been apart before, so this begins an approach.
    """

    robot: str
    a: str
    b: str
    distance_m: float
    time_ns: int
    is_new: bool


class Approaches:
    """Tells ``on_near`` of every pair that must keep apart, for as long as it is within ``within_m``."""

    def __init__(
        self, context: CheckContext, group: JointGroup, within_m: float, on_near: Callable[[Nearness], object]
    ) -> None:
        self._context = context
        self._group = group
        self._within_m = within_m
        self._on_near = on_near
        self._approaching: dict[frozenset[str], tuple[CellSnapshot, int]] = {}  # In what scene, and when, last near.

    def follow(self, snapshot: CellSnapshot, record: Record, first: int, last: int) -> None:
        """The robot went from one sample to another while the snapshot held."""
        if record.path is not None and not self._near(snapshot, record.path.part(first, last, None, None)):
            self._end_approaches([], snapshot, record.stamps_ns.item(last))
            return
        for start, end in record.steps(first, last, _STEP_NS):
            try:
                self._follow_step(snapshot, record, start, end)
            except CheckRefused:  # The audit reports a jump.
                self._approaching.clear()

    def interrupt(self) -> None:
        self._approaching.clear()

    def _follow_step(self, snapshot: CellSnapshot, record: Record, first: int, last: int) -> None:
        end_ns = record.stamps_ns.item(last)
        near = self._near(snapshot, record.part(first, last))
        for each in near:
            pair = frozenset((each.a, each.b))
            if each.distance_m <= self._within_m:
                time_ns = record.stamp_at(min(max(each.waypoint, first), last))
                is_new = pair not in self._approaching
                self._on_near(Nearness(self._group.robot or "", each.a, each.b, each.distance_m, time_ns, is_new))
                self._approaching[pair] = snapshot, end_ns
        if self._approaching and first != last:
            near = self._near(snapshot, record.part(last, last))
        self._end_approaches(near, snapshot, end_ns)

    def _end_approaches(self, near: list[Clearance], snapshot: CellSnapshot, time_ns: int) -> None:
        """The way between two samples is judged in both the scenes of that time, so a new scene must last a while."""
        still_near = {frozenset((each.a, each.b)) for each in near}
        for pair, (scene, near_ns) in list(self._approaching.items()):
            if pair in still_near:
                self._approaching[pair] = snapshot, time_ns
            elif scene is snapshot or time_ns - near_ns > _STEP_NS:
                del self._approaching[pair]

    def _near(self, snapshot: CellSnapshot, path: Path) -> list[Clearance]:
        with self._context.lock:
            if self._group.stale(snapshot):
                return []
            proof = PathProof(self._group.setup(snapshot), path)
            return nearnesses(self._context, snapshot, proof, self._within_m + _PARTING_M)
