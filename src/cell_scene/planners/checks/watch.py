"""Keeps the answer to one question up to date, rechecking only against the obstacles that change."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple, Protocol

from cell_scene.geometry.poses import Mask
from cell_scene.planners.checks.context import CheckContext
from cell_scene.planners.checks.moving_bodies import Rig
from cell_scene.planners.checks.obstacles import Obstacles
from cell_scene.planners.checks.paths import Path
from cell_scene.planners.checks.results import Result
from cell_scene.planners.checks.stages import Inquiry, Stage
from cell_scene.planners.checks.verdicts import Found, Objections, result_of
from cell_scene.scene.snapshot import CellSnapshot, Reason


class Course(NamedTuple):
    """A rig on a path. ``meets`` (E,) picks the entities that it is checked against."""

    rig: Rig
    path: Path
    meets: Mask


class Question(Protocol):
    @property
    def robot(self) -> str | None:
        """Whose world holds the obstacles."""

    def unanswerable(self, snapshot: CellSnapshot) -> Sequence[Reason]:
        """Why there is no motion to check, if there is none."""

    def key(self, snapshot: CellSnapshot) -> Hashable:
        """Equal for snapshots that give the same courses."""

    def courses(self, obstacles: Obstacles) -> Sequence[Course]: ...

    def objections(self, snapshot: CellSnapshot) -> Objections: ...


class _Outcome(NamedTuple):
    """Of one course. ``found`` is None if it is proven among the stage's obstacles."""

    course: Course
    stage: Stage
    found: Found | None


class Watch:
    """``result`` is the latest answer; None before the first update."""

    def __init__(self, bench: CheckContext, question: Question) -> None:
        self._bench = bench
        self._question = question
        self.result: Result | None = None
        self._snapshot: CellSnapshot | None = None
        self._key: Hashable = None
        self._outcomes: list[_Outcome] = []

    def update(self, snapshot: CellSnapshot) -> Result:
        """The answer for this snapshot, which may be any of the cell's, in any order.

        Raises:
            CheckRefused: The snapshot is of another cell, or holds something that is not a number.
        """
        with self._bench.lock:
            if snapshot is self._snapshot and self.result is not None:
                return self.result
            self._bench.require_own(snapshot)
            if reasons := self._question.unanswerable(snapshot):
                result = Result.of(snapshot, reasons=reasons)
            else:
                self._recheck(snapshot)
                found = [outcome.found for outcome in self._outcomes if outcome.found]
                result = result_of(self._bench, snapshot, found, self._question.objections(snapshot))
            self._snapshot = snapshot
            self.result = result
            return result

    def _recheck(self, snapshot: CellSnapshot) -> None:
        obstacles = self._bench.obstacles(snapshot, self._question.robot)
        key = obstacles.store, self._question.key(snapshot)
        if key == self._key:
            self._outcomes = [_updated(outcome, obstacles) for outcome in self._outcomes]
        else:
            self._outcomes = [_outcome(course, obstacles, None) for course in self._question.courses(obstacles)]
            self._key = key


def _outcome(course: Course, obstacles: Obstacles, older: Stage | None) -> _Outcome:
    inquiry = Inquiry(Stage(course.rig, obstacles, course.meets, older), course.path)
    first = inquiry.first_finding()
    return _Outcome(course, inquiry.stage, None if first is None else (inquiry, first))


def _updated(outcome: _Outcome, obstacles: Obstacles) -> _Outcome:
    course, older, found = outcome
    if obstacles.serials is older.obstacles.serials:
        return outcome
    changed = (obstacles.serials != older.obstacles.serials) & course.meets
    if not changed.any():
        return outcome
    if found is None:
        stage = Stage(course.rig, obstacles, changed, older)
        if Inquiry(stage, course.path, course.rig.mechanism.obstacle_doubts).first_finding() is None:
            return _Outcome(course, stage, None)
        older = stage
    return _outcome(course, obstacles, older)
