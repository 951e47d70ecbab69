"""What `verify_plan` answers."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import isfinite

import numpy as np

from cell_scene.geometry.poses import Floats
from cell_scene.model.cell import Cell
from cell_scene.model.findings import Place
from cell_scene.model.plan import Step
from cell_scene.planners.checks.results import Clearance, Result, Verdict
from cell_scene.scene.snapshot import CellSnapshot, Reason


@dataclass(frozen=True, eq=False)
class StepResult:
    """One step of a plan. Step 0 is the initial state.

    Attributes:
        during: The scene while its stroke runs; ``before`` if it has none.
        joints: Those that move along ``waypoints`` (N, len(joints)), from where they stood. Empty if no robot moves.
        times_s: (N,) when each waypoint is reached within the joints' limits, not counting a stroke on the way.
        duration_s: Of its motion and its capability's `nominal_duration_s`.
        clearance: Where its path comes nearest to something; None if it has no path.
        work_waypoint: Where the capability of an `at:` step runs.
        step: As the cell has it; None for the initial state.
        on_fail: The steps of its `on_fail` branch, which have its number.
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
    times_s: Floats = field(default_factory=lambda: np.empty(0))
    duration_s: float = 0.0
    clearance: Clearance | None = None
    work_waypoint: int | None = None
    step: Step | None = None
    on_fail: tuple["StepResult", ...] = ()

    def with_branches(self) -> Iterator["StepResult"]:
        """Itself, then the steps of its `on_fail` branch and of theirs."""
        yield self
        for step in self.on_fail:
            yield from step.with_branches()

    def as_json(self) -> dict[str, object]:
        fields = {
            "step": self.number,
            "label": self.label,
            "verdict": self.result.verdict,
            "duration_s": self.duration_s,
        }
        if self.joints and self.clearance is not None:
            is_finite = isfinite(self.clearance.distance_m)
            fields["joints"] = list(self.joints)
            fields["path"] = self.waypoints.tolist()
            fields["times_s"] = self.times_s.tolist()
            fields["clearance_m"] = self.clearance.distance_m if is_finite else None
            fields["nearest"] = [self.clearance.a, self.clearance.b] if is_finite else None
        if self.on_fail:
            fields["on_fail"] = [step.as_json() for step in self.on_fail]
        return fields


@dataclass(frozen=True, eq=False)
class PlanResult:
    """A whole plan. ``steps[n]`` is step ``n`` of the cycle."""

    cell: Cell
    steps: tuple[StepResult, ...]

    @property
    def verdict(self) -> Verdict:
        """The worst of any step, on any branch."""
        verdicts = {step.result.verdict for step in self.with_branches()}
        return next((each for each in (Verdict.BLOCKED, Verdict.UNKNOWN) if each in verdicts), Verdict.CLEAR)

    @property
    def duration_s(self) -> float:
        """Of the cycle, if its steps run one after another and none fails."""
        return sum(step.duration_s for step in self.steps)

    def with_branches(self) -> Iterator[StepResult]:
        """Each step, followed by those of its `on_fail` branch."""
        for step in self.steps:
            yield from step.with_branches()

    def first_reasons(self) -> Iterator[tuple[StepResult, Reason]]:
        """Each reason, with the step at which it first stands."""
        for step in self.with_branches():
            standing = self._standing_before(step)
            yield from ((step, reason) for reason in step.result.reasons if reason not in standing)

    def as_json(self) -> dict[str, object]:
        contacts = [
            {"step": step.number, "code": "OCM_PATH_COLLISION" if step.number else "OCM_COLLISION_DETECTED"}
            | each.as_json()
            for step in self.with_branches()
            for each in step.result.contacts
        ]
        reasons = [
            {"step": step.number, "file": str(step.place.file), "line": step.place.line, **vars(reason)}
            for step, reason in self.first_reasons()
        ]
        steps = [step.as_json() for step in self.steps]
        fields = {"verdict": self.verdict, "contacts": contacts, "reasons": reasons, "steps": steps}
        return {**fields, "duration_s": self.duration_s}

    def _standing_before(self, step: StepResult) -> tuple[Reason, ...]:
        if step.number == 0:
            return ()
        return self.steps[0].result.reasons + step.before.reasons if step.number == 1 else step.before.reasons
