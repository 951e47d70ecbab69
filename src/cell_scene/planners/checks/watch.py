"""Keeps the answer to one question up to date, rechecking only against the obstacles that change."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple, Protocol

from cell_scene.geometry.poses import Mask
from cell_scene.planners.checks.context import CheckContext
from cell_scene.planners.checks.moving_bodies import MovingBodies
from cell_scene.planners.checks.obstacles import Obstacles
from cell_scene.planners.checks.paths import Path
from cell_scene.planners.checks.proofs import PathProof, ProofSetup
from cell_scene.planners.checks.results import Result
from cell_scene.planners.checks.verdicts import Found, Objections, result_of
from cell_scene.scene.snapshot import CellSnapshot, Reason


class BodiesOnPath(NamedTuple):
    """Moving bodies on a path. ``meets`` (E,) picks the entities that they are checked against."""

    moving: MovingBodies
    path: Path
    meets: Mask


class Question(Protocol):
    @property
    def robot(self) -> str | None:
        """Whose world holds the obstacles."""

    def unanswerable(self, snapshot: CellSnapshot) -> Sequence[Reason]:
        """Why there is no motion to check, if there is none."""

    def key(self, snapshot: CellSnapshot) -> Hashable:
        """Equal for snapshots that give the same motions."""

    def motions(self, obstacles: Obstacles) -> Sequence[BodiesOnPath]: ...

    def objections(self, snapshot: CellSnapshot) -> Objections: ...


class _Outcome(NamedTuple):
    """Of one motion. ``found`` is None if it is proven among the setup's obstacles."""

    motion: BodiesOnPath
    setup: ProofSetup
    found: Found | None


class Watch:
    """One check, to be repeated on each new snapshot. `Checker.watch` makes it.

    Attributes:
        result: The latest answer; None before the first update.
    """

    def __init__(self, context: CheckContext, question: Question) -> None:
        self._context = context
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
        with self._context.lock:
            if snapshot is self._snapshot and self.result is not None:
                return self.result
            self._context.require_own(snapshot)
            if reasons := self._question.unanswerable(snapshot):
                result = Result.of(snapshot, reasons=reasons)
            else:
                self._recheck(snapshot)
                found = [outcome.found for outcome in self._outcomes if outcome.found]
                result = result_of(self._context, snapshot, found, self._question.objections(snapshot))
            self._snapshot = snapshot
            self.result = result
            return result

    def _recheck(self, snapshot: CellSnapshot) -> None:
        obstacles = self._context.obstacles(snapshot, self._question.robot)
        key = obstacles.store, self._question.key(snapshot)
        if key == self._key:
            self._outcomes = [_updated(outcome, obstacles) for outcome in self._outcomes]
        else:
            self._outcomes = [_outcome(motion, obstacles, None) for motion in self._question.motions(obstacles)]
            self._key = key


def _outcome(motion: BodiesOnPath, obstacles: Obstacles, older: ProofSetup | None) -> _Outcome:
    proof = PathProof(ProofSetup(motion.moving, obstacles, motion.meets, older), motion.path)
    first = proof.first_finding()
    return _Outcome(motion, proof.setup, None if first is None else (proof, first))


def _updated(outcome: _Outcome, obstacles: Obstacles) -> _Outcome:
    motion, older, found = outcome
    if obstacles.serials is older.obstacles.serials:
        return outcome
    changed = (obstacles.serials != older.obstacles.serials) & motion.meets
    if not changed.any():
        return outcome
    if found is None:
        setup = ProofSetup(motion.moving, obstacles, changed, older)
        if PathProof(setup, motion.path, motion.moving.mechanism.obstacle_candidates).first_finding() is None:
            return _Outcome(motion, setup, None)
        older = setup
    return _outcome(motion, obstacles, older)
