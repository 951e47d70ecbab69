"""Keeps the answer to one question up to date, rechecking only against the obstacles that change."""

from collections.abc import Hashable, Sequence
from typing import Protocol

from cell_scene.cell.model import Cell
from cell_scene.planners.checks.fits import Fits
from cell_scene.planners.checks.gauge import Gauge
from cell_scene.planners.checks.linkage import Linkage, stale_robot
from cell_scene.planners.checks.obstacles import Obstacles
from cell_scene.planners.checks.proof import Course, Findings, Proof
from cell_scene.planners.checks.results import CheckRefused, Contact, Result
from cell_scene.planners.world import World
from cell_scene.scene.snapshot import CellSnapshot, Reason


class Bench:
    """What all the checks of one cell share."""

    def __init__(self, cell: Cell) -> None:
        self.cell, self.linkage, self.gauge = cell, Linkage(cell), Gauge()
        self.fits = Fits(self.linkage, self.gauge)
        self._obstacles: dict[str | None, Obstacles] = {}

    def obstacles(self, robot: str | None) -> Obstacles:
        if robot not in self._obstacles:
            self._obstacles[robot] = Obstacles(self.cell, robot)
        return self._obstacles[robot]


class Question(Protocol):
    @property
    def robot(self) -> str | None:
        """Whose world holds the obstacles."""

    def unanswerable(self, snapshot: CellSnapshot) -> Sequence[Reason]:
        """Why there is no motion to check, if there is none."""

    def key(self, snapshot: CellSnapshot) -> Hashable:
        """Equal for snapshots that give the same courses."""

    def inner_key(self, snapshot: CellSnapshot) -> Hashable:
        """Equal for snapshots in which the moving bodies pass each other in the same way, wherever that is."""

    def courses(self, world: World, key: Hashable) -> Sequence[Course]: ...


class Watch:
    """``result`` is the latest answer; None before the first update."""

    def __init__(self, bench: Bench, question: Question) -> None:
        self._bench, self._question = bench, question
        self.result: Result | None = None
        self._snapshot: CellSnapshot | None = None
        self._world: World | None = None
        self._key: Hashable = None
        self._apart_at: Hashable = None
        self._courses: Sequence[Course] = ()
        self._findings: list[Findings] = []

    def update(self, snapshot: CellSnapshot) -> Result:
        """The answer for this snapshot, which may be any of the cell's, in any order."""
        if snapshot is self._snapshot and self.result is not None:
            return self.result
        if snapshot.cell is not self._bench.cell:
            raise CheckRefused("This snapshot is of another Cell than the checker's. Make a Checker for its cell.")
        if reasons := self._question.unanswerable(snapshot):
            result = Result.of(snapshot, reasons=reasons)
        else:
            self._recheck(snapshot)
            result = self._summed_up(snapshot)
        self._snapshot, self.result = snapshot, result
        return result

    def _recheck(self, snapshot: CellSnapshot) -> None:
        obstacles, key = self._bench.obstacles(self._question.robot), self._question.key(snapshot)
        world, older, self._world = obstacles.follow(snapshot), self._world, None
        changed = obstacles.changed_since(older) if older is not None and key == self._key else None
        inner_key = self._question.inner_key(snapshot) if changed is None else self._apart_at
        own_pairs = inner_key != self._apart_at
        if changed is None:
            self._key, self._courses = key, self._question.courses(world, key)
            self._findings = [Findings() for _ in self._courses]
        for course, findings in zip(self._courses, self._findings, strict=True):
            if changed is not None and (findings.contacts or findings.undecided):
                findings.forget({world.cell.entity_ids[row] for row in changed[course.meets[changed]].tolist()})
            rows = obstacles.near(course.bounds, changed)
            if changed is None or len(rows):
                proof = Proof(self._bench.gauge, course, findings, snapshot)
                proof.run(obstacles, rows[course.meets[rows]], own_pairs=own_pairs)
        if own_pairs and not any(each.contacts or each.undecided for each in self._findings):
            self._apart_at = inner_key
        self._world = world

    def _summed_up(self, snapshot: CellSnapshot) -> Result:
        contacts: list[Contact] = []
        reasons: list[Reason] = []
        for course, findings in zip(self._courses, self._findings, strict=True):
            for contact in findings.contacts.values():
                # A stale robot is wherever it can reach, which says nothing about where it is.
                carriers = (
                    () if contact.b in course.rig.names else self._bench.linkage.robots_above(contact.b, snapshot)
                )
                if stale := snapshot.stale_robots.intersection(carriers):
                    reasons += map(stale_robot, sorted(stale))
                else:
                    contacts.append(contact)
            for a, b in sorted(findings.undecided):
                text = f"{a} could not be proven clear of {b} in bounded time. Give them more room, or simpler shapes."
                reasons.append(Reason("SCENE_CHECK_UNDECIDED", a, text))
        return Result.of(snapshot, contacts, reasons)
