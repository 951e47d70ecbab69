"""What each snapshot said about states, joints, revisions and trust, in a size that does not grow with time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cell_scene.model.cell import Cell
from cell_scene.scene.snapshot import CellSnapshot
from cell_scene.view.moments import packml_instances, state_text

MOST_SPANS = 400
TRUSTED = "trusted"


class Band(NamedTuple):
    """All the values that a number took; ``ranged`` if a joint was at some time known only as a range."""

    low: float
    high: float
    ranged: bool = False


class Span[T](NamedTuple):
    start: float
    end: float
    value: T


class Lane[T]:
    """A value over time. Beyond MOST_SPANS the shortest neighbours are joined, so a brief event is never dropped."""

    def __init__(self, join: Callable[[T, T], T]) -> None:
        self.spans: list[Span[T]] = []
        self._join = join
        self._grain = 0.0
        self._open: tuple[float, T] | None = None

    def set(self, time: float, value: T) -> None:
        if self._open is None or self._open[1] != value:
            self.close(time)
            self._open = time, value

    def close(self, time: float) -> None:
        if self._open is not None:
            self._append(Span(self._open[0], time, self._open[1]))
            self._open = None
        if len(self.spans) > MOST_SPANS:
            spans = self.spans
            self.spans = []
            self._grain = 4 * (time - spans[0].start) / MOST_SPANS
            for span in spans:
                self._append(span)

    def _append(self, span: Span[T]) -> None:
        if self.spans and span.end - (last := self.spans[-1]).start <= self._grain:
            self.spans[-1] = Span(last.start, span.end, self._join(last.value, span.value))
        else:
            self.spans.append(span)


class Lanes:
    """Followers have no lane. ``trust`` holds TRUSTED or the codes of the reasons."""

    def __init__(self, cell: Cell) -> None:
        self.cell = cell
        movable = cell.kinematics.movable
        self.states = {name: _lane_of_words() for name in packml_instances(cell)}
        self.joints = {column: Lane(_widest) for column, joint in enumerate(movable) if joint.mimic is None}
        self.revision = Lane(_widest)
        self.trust = _lane_of_words()
        self._ranges = np.full((len(movable), 2), np.nan)

    def add(self, time: float, snapshot: CellSnapshot) -> None:
        for name, lane in self.states.items():
            lane.set(time, frozenset([state_text(snapshot.modules[name])]))
        for column in (snapshot.joint_ranges != self._ranges).any(axis=1).nonzero()[0].tolist():
            if column in self.joints:
                low, high = snapshot.joint_ranges[column].tolist()
                self.joints[column].set(time, Band(low, high, low != high))
        self._ranges = snapshot.joint_ranges
        self.revision.set(time, Band(snapshot.revision, snapshot.revision))
        self.trust.set(time, frozenset([reason.code for reason in snapshot.reasons] or [TRUSTED]))

    def close(self, time: float) -> None:
        for words in (*self.states.values(), self.trust):
            words.close(time)
        for numbers in (*self.joints.values(), self.revision):
            numbers.close(time)


def _lane_of_words() -> Lane[frozenset[str]]:
    return Lane(lambda a, b: a | b)


def _widest(a: Band, b: Band) -> Band:
    return Band(min(a.low, b.low), max(a.high, b.high), a.ranged or b.ranged)
