"""One axis of time for a replay, whose own clock may jump back."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cell_scene.scene.snapshot import CellSnapshot
from cell_scene.timing import SECOND_NS
from cell_scene.view.moments import Moment, posed

if TYPE_CHECKING:
    from cell_scene.planners.checks.audit import RecordedContact
    from cell_scene.replay import Replay
    from cell_scene.replay.result import ReplayResult


class BagClock:
    """Seconds since the bag began. Where the recorded time jumps back, these run on."""

    def __init__(self, replay: Replay, start_s: float) -> None:
        self._replay = replay
        self.start_s = start_s
        self._now_s = start_s
        self._lost_s = 0.0
        self._lost_by_epoch: dict[int, float] = {}

    @property
    def has_jumped(self) -> bool:
        return self._lost_s > 0

    def advance(self, snapshot: CellSnapshot) -> float:
        """Call it with each snapshot in turn."""
        if self._lost_by_epoch and snapshot.epoch not in self._lost_by_epoch:
            self._lost_s = max(self._lost_s, self._now_s - self._recorded_s(snapshot.stamp_ns))
        self._lost_by_epoch[snapshot.epoch] = self._lost_s
        self._now_s = max(self._now_s, self.seconds(snapshot.stamp_ns, snapshot.epoch))
        return self._now_s

    def seconds(self, time_ns: int, epoch: int) -> float:
        return self._recorded_s(time_ns) + self._lost_by_epoch.get(epoch, 0.0)

    def end_s(self, result: ReplayResult) -> float:
        return max(self._now_s, self.seconds(result.end_ns, result.snapshot.epoch))

    def at_contact(self, entry: RecordedContact) -> tuple[float, Moment]:
        """The scene in which it began, with the robot where it then was."""
        from cell_scene.replay.text import contact_words  # `verify` has no use for the replay package.

        snapshot = posed(entry.snapshot, entry.contact.positions)
        caption = f"{self._recorded_s(entry.stamp_ns):.3f} s"
        moment = Moment(snapshot, caption, (entry.contact,), {}, recorded=(contact_words(entry),))
        return self.seconds(entry.stamp_ns, snapshot.epoch), moment

    def _recorded_s(self, time_ns: int) -> float:
        return (time_ns - self._replay.origin_ns) / SECOND_NS
