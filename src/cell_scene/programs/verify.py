"""Runs a cell's plan offline, carrying the state forward, and checks every step."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from cell_scene.geometry.poses import Floats
from cell_scene.model.cell import Cell
from cell_scene.model.findings import Place
from cell_scene.model.plan import MoveStep, OpStep
from cell_scene.planners.checks.checker import Checker
from cell_scene.planners.checks.linkage import unplaced_joint
from cell_scene.planners.checks.results import CheckRefused, Result, Verdict
from cell_scene.programs.approach import FeatureApproach
from cell_scene.programs.motions import CheckedPath
from cell_scene.programs.signals import Signals
from cell_scene.scene.offline import OfflineScene
from cell_scene.scene.snapshot import CellSnapshot, Reason


@dataclass(frozen=True, eq=False)
class StepResult:
    """Step 0 is the initial state. ``during`` is the scene while a stroke runs, and ``before`` for any other step.

    joints, waypoints: The robot's path (N, len(joints)), from where it stood. Empty if no robot moves.
    """

    number: int
    label: str
    place: Place
    result: Result
    before: CellSnapshot
    during: CellSnapshot
    after: CellSnapshot
    joints: tuple[str, ...] = ()
    waypoints: Floats = field(default_factory=lambda: np.empty((0, 0)))


@dataclass(frozen=True, eq=False)
class PlanResult:
    cell: Cell
    steps: tuple[StepResult, ...]

    @property
    def verdict(self) -> Verdict:
        verdicts = {step.result.verdict for step in self.steps}
        return next((each for each in (Verdict.BLOCKED, Verdict.UNKNOWN) if each in verdicts), Verdict.CLEAR)

    def first_reasons(self) -> Iterator[tuple[StepResult, Reason]]:
        """Each reason, with the step at which it first stands."""
        before: tuple[Reason, ...] = ()
        for step in self.steps:
            yield from ((step, reason) for reason in step.result.reasons if reason not in before)
            before = step.after.reasons if step.number else step.result.reasons

    def as_json(self) -> dict[str, object]:
        contacts = [
            {"step": step.number, "code": "OCM_PATH_COLLISION" if step.number else "OCM_COLLISION_DETECTED"}
            | each.as_json()
            for step in self.steps
            for each in step.result.contacts
        ]
        reasons = [
            {"step": step.number, "file": str(step.place.file), "line": step.place.line, **vars(reason)}
            for step, reason in self.first_reasons()
        ]
        steps = [{"step": step.number, "label": step.label, "verdict": step.result.verdict} for step in self.steps]
        return {"verdict": self.verdict, "contacts": contacts, "reasons": reasons, "steps": steps}


def verify_plan(cell: Cell) -> PlanResult:
    """Goes on past a step that is not clear, as if it had run, so that one run shows every fault."""
    run = _Run(cell)
    steps = [run.initial_state()]
    steps += (run.move(step) if isinstance(step, MoveStep) else run.operate(step) for step in cell.plan)
    return PlanResult(cell, tuple(steps))


class _Run:
    def __init__(self, cell: Cell) -> None:
        self._cell, self._scene, self._checker = cell, OfflineScene(cell), Checker(cell)
        self._signals, self._visits = Signals(), count(1)

    def initial_state(self) -> StepResult:
        now = self._scene.snapshot
        return StepResult(0, "initial state", Place(self._cell.path), self._checker.check_state(now), now, now, now)

    def move(self, step: MoveStep) -> StepResult:
        before = self._scene.snapshot
        columns = [self._cell.kinematics.column[joint] for joint in step.joints]
        waypoints = np.vstack([before.joint_positions[columns], step.path])
        ranged = (joint for joint, span in zip(step.joints, before.joint_ranges[columns], strict=True) if np.ptp(span))
        try:
            result = self._checker.check_trajectory(before, step.joints, waypoints, step.instance)
        except CheckRefused as refusal:
            result = Result.of(before, reasons=[Reason("OCM_PLAN_STEP_UNPLANNABLE", step.instance, str(refusal))])
        result = _merged(before, [result], map(unplaced_joint, ranged))
        after = self._go(CheckedPath(step.joints, waypoints, result))
        return StepResult(step.number, step.label, step.place, result, before, before, after, step.joints, waypoints)

    def operate(self, step: OpStep) -> StepResult:
        before, reasons = self._scene.snapshot, list(self._objections(step))
        visit = step.at and FeatureApproach(self._checker, step, step.at, next(self._visits))
        approach = visit.approach(before) if visit else CheckedPath.none(before)
        stroke = self._checker.check_stroke(self._go(approach), step.instance, step.capability)
        during = self._scene.begin(step.instance, step.capability)
        done = self._scene.complete(step.instance, step.capability)
        self._signals.complete(step.number, self._cell.instances[step.instance].capabilities[step.capability])
        retreat = visit.retract(done) if visit else CheckedPath.none(done)
        after, motion = self._go(retreat), CheckedPath.joined([approach, retreat], before)
        result = _merged(before, [motion.result, stroke], reasons)
        return StepResult(
            step.number, step.label, step.place, result, before, during, after, motion.joints, motion.waypoints
        )

    def _go(self, motion: CheckedPath) -> CellSnapshot:
        if motion.joints:
            self._scene.move(dict(zip(motion.joints, motion.waypoints[-1].tolist(), strict=True)))
        return self._scene.snapshot

    def _objections(self, step: OpStep) -> Iterator[Reason]:
        capability, name = self._cell.instances[step.instance].capabilities[step.capability], step.capability
        subject = f"{step.instance}.{name}"
        for objection in self._signals.objections(capability):
            text = f"{subject} needs {objection}. Reorder the plan, or add the step that is missing."
            yield Reason("SCENE_PRECONDITION_FALSE", subject, text)
        if capability.nominal_duration_s is not None:
            return
        if capability.targets:
            text = f"{subject} moves joints but has no nominal_duration_s. Add one to the capability."
            yield Reason("OCM_ACTUATION_DURATION_MISSING", subject, text)
        elif step.at is None:
            text = f"Nothing says what {subject} does. Give it `actuates` or a nominal_duration_s, or the step an `at`."
            yield Reason("OCM_PLAN_STEP_UNPLANNABLE", subject, text)


def _merged(snapshot: CellSnapshot, results: list[Result], reasons: Iterable[Reason]) -> Result:
    contacts = [contact for result in results for contact in result.contacts]
    return Result.of(snapshot, contacts, [*reasons, *(reason for result in results for reason in result.reasons)])
