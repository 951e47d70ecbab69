"""Runs a cell's plan offline, carrying the state forward, and checks every step."""

import copyreg
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from types import MappingProxyType

import numpy as np

from cell_scene.model.cell import Cell
from cell_scene.model.findings import Place
from cell_scene.model.plan import MoveStep, OpStep, Step, TargetStep
from cell_scene.planners.checks.checker import Checker
from cell_scene.planners.checks.linkage import unplaced_joint
from cell_scene.planners.checks.results import Clearance, Contact, Result
from cell_scene.programs.approach import FeatureApproach
from cell_scene.programs.failures import NoMotion
from cell_scene.programs.motions import CheckedPath, Leg
from cell_scene.programs.moves import joint_move, target_move
from cell_scene.programs.results import PlanResult, StepResult
from cell_scene.programs.signals import Signals
from cell_scene.scene.offline import OfflineScene
from cell_scene.scene.snapshot import CellSnapshot, Reason


def _read_only(mapping: dict[object, object]) -> MappingProxyType[object, object]:
    return MappingProxyType(mapping)


# A branch copies the scene, and Python cannot copy a read-only mapping by itself.
copyreg.pickle(MappingProxyType, lambda mapping: (_read_only, (dict(mapping),)))


def verify_plan(cell: Cell, *, clearance_m: float = 0.0) -> PlanResult:
    """Works out the motion of each step of the cell's plan, and checks it. The answer is the same every time.

    It goes on past a step that is not clear, as if it had run, so that one run shows every fault.

    Args:
        cell: With or without a plan.
        clearance_m: A step whose path comes nearer than this to something is blocked.

    Returns:
        The initial state as step 0, then each step with its verdict, path, duration and snapshots.
    """
    run = _Run(OfflineScene(cell), Signals(), Checker(cell), clearance_m)
    return PlanResult(cell, (run.initial_state(), *map(run.step, cell.plan)))


class _Run:
    def __init__(self, scene: OfflineScene, signals: Signals, checker: Checker, clearance_m: float) -> None:
        self._cell = checker.cell
        self._scene = scene
        self._signals = signals
        self._checker = checker
        self._clearance_m = clearance_m
        self._visits = 0

    def initial_state(self) -> StepResult:
        now = self._scene.snapshot
        return StepResult(0, "initial state", Place(self._cell.path), self._checker.check_state(now), now, now, now)

    def step(self, step: Step) -> StepResult:
        return self._operate(step) if isinstance(step, OpStep) else self._move(step)

    def _move(self, step: MoveStep | TargetStep) -> StepResult:
        before = self._scene.snapshot
        try:
            if isinstance(step, MoveStep):
                leg = joint_move(self._checker, before, step)
            else:
                leg = target_move(self._checker, before, step)
        except NoMotion as failure:
            if failure.posture is not None:
                moved = np.flatnonzero(failure.posture != before.joint_positions)
                self._scene.move(
                    {self._cell.kinematics.movable[each].name: failure.posture.item(each) for each in moved}
                )
            result = self._result(step, before, [], [], [Reason(failure.code, step.instance, str(failure))])
        else:
            ranges = before.joint_ranges[[self._cell.kinematics.column[joint] for joint in leg.group.named]]
            ranged = (joint for joint, span in zip(leg.group.named, ranges, strict=True) if np.ptp(span))
            self._go([leg])
            result = self._result(step, before, [leg], [], list(map(unplaced_joint, ranged)))
        return replace(result, on_fail=self._branch(step))

    def _operate(self, step: OpStep) -> StepResult:
        before = self._scene.snapshot
        capability = self._cell.instances[step.instance].capabilities[step.capability]
        reasons = list(self._objections(step))
        approach = None
        if step.at is not None:
            self._visits += 1
            try:
                approach = FeatureApproach(self._checker, before, step, step.at, self._visits)
            except NoMotion as failure:
                reasons.append(Reason(failure.code, step.instance, str(failure)))
        way_in = approach.way_in if approach else []
        stroke = self._checker.check_stroke(self._go(way_in), step.instance, step.capability)
        during = self._scene.begin(step.instance, step.capability)
        on_fail = self._branch(step)
        done = self._scene.complete(step.instance, step.capability)
        self._signals.complete(step.number, capability)
        way_out = [approach.way_out(done)] if approach else []
        self._go(way_out)
        result = self._result(step, before, way_in + way_out, stroke.contacts, [*reasons, *stroke.reasons])
        return replace(
            result,
            during=during,
            duration_s=result.duration_s + (capability.nominal_duration_s or 0.0),
            work_waypoint=sum(len(leg.waypoints) - 1 for leg in way_in) if approach else None,
            on_fail=on_fail,
        )

    def _result(
        self, step: Step, before: CellSnapshot, legs: list[Leg], contacts: Sequence[Contact], reasons: list[Reason]
    ) -> StepResult:
        path = CheckedPath.joined(legs)
        contacts = [*path.contacts, *contacts]
        if not contacts and path.clearance is not None and path.clearance.distance_m < self._clearance_m:
            contacts = [] if path.reasons else [self._too_near(path.clearance)]
        return StepResult(
            number=step.number,
            label=step.label,
            place=step.place,
            result=Result.of(before, contacts, [*reasons, *path.reasons]),
            before=before,
            during=before,
            after=self._scene.snapshot,
            joints=path.joints,
            waypoints=path.waypoints,
            times_s=path.times_s,
            duration_s=float(path.times_s.max(initial=0.0)),
            clearance=path.clearance,
            step=step,
        )

    def _too_near(self, least: Clearance) -> Contact:
        cause = f"keeps only {1000 * least.distance_m:.1f} of the required {1000 * self._clearance_m:g} mm from"
        place = least.waypoint, least.fraction, least.distance_m, least.point_m, least.positions
        return Contact(least.a, least.b, *place, possible=False, cause=cause)

    def _branch(self, step: Step) -> tuple[StepResult, ...]:
        """The step's `on_fail`, from the present state and on a copy of it."""
        if not step.on_fail:
            return ()
        cell = self._cell
        shared = (cell, self._scene.snapshot, *vars(cell).values(), *cell.instances.values(), *cell.objects.values())
        scene, signals = deepcopy((self._scene, self._signals), {id(each): each for each in shared})
        run = _Run(scene, signals, self._checker, self._clearance_m)
        return tuple(
            run.step(replace(each, number=step.number, label=f"on_fail: {each.label}")) for each in step.on_fail
        )

    def _go(self, legs: list[Leg]) -> CellSnapshot:
        if legs:
            self._scene.move(dict(zip(legs[-1].group.named, legs[-1].waypoints[-1].tolist(), strict=True)))
        return self._scene.snapshot

    def _objections(self, step: OpStep) -> Iterator[Reason]:
        capability = self._cell.instances[step.instance].capabilities[step.capability]
        name = step.capability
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
