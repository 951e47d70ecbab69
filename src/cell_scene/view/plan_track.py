"""A verified plan along one axis: 0 is the initial state, and step k runs from k - 1 to k."""

from __future__ import annotations

from functools import cached_property
from math import ceil
from typing import TYPE_CHECKING

import numpy as np

from cell_scene.geometry.poses import Floats
from cell_scene.scene.snapshot import CellSnapshot, Reason
from cell_scene.view.lanes import Lanes
from cell_scene.view.moments import Moment, Way, contact_text, posed
from cell_scene.view.panel import plain
from cell_scene.view.tracks import Landmark

if TYPE_CHECKING:
    from cell_scene.planners.checks import Contact
    from cell_scene.programs import PlanResult, StepResult

_SAMPLES = 400


class PlanTrack:
    """Moves have no timing, so every step is equally long."""

    label = "Step"
    start = 0.0
    resolution = 0.02

    def __init__(self, result: PlanResult) -> None:
        self._steps = result.steps
        self.end = float(len(result.steps) - 1)
        self.verdict = str(result.verdict)
        self._ways = {step: Way(step.before, step.joints, step.waypoints) for step in result.steps if step.joints}
        every_step = result.with_branches()
        self.contacts = [self._at_contact(step, contact) for step in every_step for contact in step.result.contacts]
        self.doubts = [self._at_doubt(step, reason) for step, reason in result.first_reasons()]
        self.problems: list[str] = []
        self._cell = result.cell

    @cached_property
    def lanes(self) -> Lanes:
        lanes = Lanes(self._cell)
        samples = max(_SAMPLES // len(self._steps), 6)
        for number in range(int(self.end) * samples or 1):
            lanes.add(number / samples, self.moment_at(min((number + 1) / samples, self.end)).snapshot)
        lanes.close(max(self.end, 1.0))
        return lanes

    def moment_at(self, place: float) -> Moment:
        """It marks all the contacts of its step."""
        step = self._steps[ceil(round(place, 6))]
        snapshot = _scene_at(step, place - step.number + 1)
        remarks = tuple(reason for reason in step.result.reasons if reason not in snapshot.reasons)
        return Moment(snapshot, _caption(step), step.result.contacts, remarks=remarks, path=self._ways.get(step))

    def _at_contact(self, step: StepResult, contact: Contact) -> Landmark:
        done, snapshot = _place_of(contact, step)
        place = max(step.number - 1 + max(done, self.resolution), 0.0)
        moment = Moment(snapshot, _caption(step), (contact,), path=self._ways.get(step))
        return Landmark(place, contact_text(contact), moment)

    def _at_doubt(self, step: StepResult, reason: Reason) -> Landmark:
        place = max(step.number - 0.5, 0.0)
        return Landmark(place, plain(reason.message), self.moment_at(place))


def _caption(step: StepResult) -> str:
    return f"step {step.number}, {step.label}"


def _scene_at(step: StepResult, done: float) -> CellSnapshot:
    """A step that visits a feature spends a third each on the way there, on its stroke and on the way back."""
    if done >= 1 - 1e-6:
        return step.after
    if not step.joints:
        return step.during
    if step.during is step.before:
        return _along(step.before, step.joints, step.waypoints, done)
    turn = _turning_point(step)
    if done < 1 / 3:
        return _along(step.before, step.joints, step.waypoints[: turn + 1], 3 * done)
    return step.during if done < 2 / 3 else _along(step.after, step.joints, step.waypoints[turn:], 3 * done - 2)


def _along(snapshot: CellSnapshot, joints: tuple[str, ...], waypoints: Floats, done: float) -> CellSnapshot:
    place = float(np.interp(done, _shares(waypoints), np.arange(len(waypoints))))
    return Way(snapshot, joints, waypoints).scene_at(place)


def _shares(waypoints: Floats) -> Floats:
    """How much of the path lies before each waypoint."""
    lengths = np.cumsum([0.0, *np.abs(np.diff(waypoints, axis=0)).sum(axis=1)])
    shares: Floats = lengths / (lengths[-1] or 1.0)
    return shares


def _turning_point(step: StepResult) -> int:
    """The waypoint at which the robot stands during the stroke."""
    columns = [step.during.cell.kinematics.column[joint] for joint in step.joints]
    return int(np.abs(step.waypoints - step.during.joint_positions[columns]).sum(axis=1).argmin())


def _place_of(contact: Contact, step: StepResult) -> tuple[float, CellSnapshot]:
    """How much of the step is done at a contact, and the scene then."""
    on_path = not contact.positions.keys().isdisjoint(step.joints)
    if not on_path:
        done = 0.5
        snapshot = step.during if contact.possible else posed(step.during, contact.positions)
    elif step.during is step.before:
        done = contact.fraction
        snapshot = posed(step.before, contact.positions)
    else:
        turn = _turning_point(step)
        leaves = contact.waypoint > turn
        shares = _shares(step.waypoints[turn:] if leaves else step.waypoints[: turn + 1])
        done = (2 * leaves + float(np.interp(contact.waypoint - turn * leaves, np.arange(len(shares)), shares))) / 3
        snapshot = posed(step.after if leaves else step.before, contact.positions)
    return done, snapshot
