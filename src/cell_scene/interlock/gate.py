"""Stands before one robot's controller: admits a goal, watches it, and asks for a stop."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from math import inf, isfinite
from typing import NamedTuple

from cell_scene.interlock.messages import Claim, Decision, GateState
from cell_scene.interlock.route import Goal, Route, Router
from cell_scene.model.cell import Cell
from cell_scene.model.interlock import GateSettings
from cell_scene.planners.checks import CheckRefused
from cell_scene.scene.snapshot import CellSnapshot

__all__ = ["Abort", "Action", "Forward", "Gate", "Goal", "Send", "Stop", "Withdrawn"]

_STANDS_AFTER_S = 0.04
_STANDS_AFTER_LOOSE_S = 0.5
_STILL_SHARE = 0.25  # Of the tracking error.
_PROGRESS_PERIOD_S = 0.02
_CLAIMS_IN_A_LEASE = 5


class Send(NamedTuple):
    """Publish this for the arbiter."""

    claim: Claim


@dataclass(frozen=True)
class Forward:
    """Send this goal to the controller, to start at once."""

    goal_id: Hashable


@dataclass(frozen=True)
class Stop:
    """Cancel this goal at the controller; all of its goals if None."""

    goal_id: Hashable


class Abort(NamedTuple):
    """End the client's goal as aborted."""

    goal_id: Hashable
    reason: str


@dataclass(frozen=True)
class Withdrawn:
    """End the client's goal as canceled. It never reached the controller."""

    goal_id: Hashable


type Action = Send | Forward | Stop | Abort | Withdrawn


class _Request(NamedTuple):
    goal_id: Hashable
    goal: Goal
    deadline_s: float


class Gatekeeper:
    """The gate's states, apart from any geometry.

    state: LOOSE until the robot is seen to stand. Then IDLE, WAITING, RUNNING, STOPPING and IDLE again for each goal.
    note: The last decision, in words.
    """

    def __init__(self, router: Router, settings: GateSettings, session: int, lease_s: float) -> None:
        self._router = router
        self._settings = settings
        self._session = session
        self._lease_s = self._longest_lease_s = lease_s
        self.joints = router.joints
        self.state = GateState.LOOSE
        self.note = "It has started, and waits to see the robot stand."
        self._actions: list[Action] = [Stop(None)]  # An earlier gate may have left a goal running.
        self._at_controller: list[Hashable] = [None]
        self._request: _Request | None = None
        self._route: Route | None = None
        self._serial = self._progress = self._sequence = 0
        self._decision: Decision | None = None
        self._granted_until_s = -inf
        self._granted_on: tuple[int, int] | None = None
        self._measured: dict[str, tuple[float, float]] = {}
        self._position: tuple[float, ...] = ()
        self._anchor: tuple[float, ...] = ()
        self._rest: tuple[float, ...] = ()
        self._measured_s = self._moved_s = self._sent_s = -inf
        self._sent: tuple[object, ...] = ()
        self._sent_progress = 0
        self._snapshot: CellSnapshot | None = None
        self._has_had_snapshot = False

    def submit(self, goal_id: Hashable, goal: Goal, now_s: float) -> None:
        """A new goal ends the one before. It starts from where the robot comes to stand."""
        self._abort("A newer goal took its place.")
        # One lease is added, so that a wait of zero leaves time to ask the arbiter.
        self._request = _Request(goal_id, goal, now_s + self._settings.wait_s + self._lease_s)

    def cancel(self, goal_id: Hashable, now_s: float) -> None:
        """The client's wish. A goal that was forwarded ends with the controller's own result."""
        if self._request is not None and self._request.goal_id == goal_id:
            self.note = "The client canceled its goal."
            if self.state is not GateState.RUNNING:
                self._actions.append(Withdrawn(goal_id))
            self._drop_request()

    def finished(self, goal_id: Hashable, now_s: float) -> None:
        """The controller has given its result, has rejected the goal, or is gone."""
        if goal_id in self._at_controller:
            self._at_controller.remove(goal_id)
            self._moved_s = max(self._moved_s, now_s)
            if self.state is GateState.RUNNING:
                self.state = GateState.STOPPING
                self.note = "The controller has ended its goal."
                self._request = None

    def measure(self, positions: Mapping[str, float], now_s: float, age_s: float = 0.0) -> None:
        """``positions`` go by cell-wide names, and were measured ``age_s`` ago."""
        for joint in self.joints:
            if isfinite(position := positions.get(joint, inf)):
                self._measured[joint] = position, now_s - age_s
        if len(self._measured) < len(self.joints):
            return
        self._position = tuple([self._measured[joint][0] for joint in self.joints])
        self._measured_s = min([time_s for _, time_s in self._measured.values()])
        still_m = _STILL_SHARE * self._settings.tracking_error_m
        if not self._anchor or self._router.distance_m(self._position, self._anchor) > still_m:
            self._anchor = self._position
            self._moved_s = max(self._moved_s, now_s - age_s)

    def hear(self, decision: Decision, now_s: float) -> None:
        last = self._decision
        if last is not None and last.session == decision.session and decision.sent_s < last.sent_s:
            return
        self._decision = decision
        self._lease_s = min(self._longest_lease_s, decision.lease_s)
        own = self._settings.robot, self._session, self._serial
        grant = next((each for each in decision.grants if (each.robot, each.session, each.serial) == own), None)
        if grant is None:
            self._granted_until_s = -inf
            self._granted_on = None
            return
        self._granted_until_s = grant.answers_s + self._lease_s
        if self._granted_on is None or self._granted_on[0] != decision.epoch:
            self._granted_on = decision.epoch, decision.version

    def step(self, snapshot: CellSnapshot | None, now_s: float) -> list[Action]:
        """What to do now, in order. ``snapshot`` is None while there is none that may be relied on."""
        if snapshot is not None and snapshot is not self._snapshot:
            self._router.follow(snapshot)
            self._has_had_snapshot = True
        self._snapshot = snapshot
        self._follow_robot(now_s)
        try:
            if self.state is GateState.RUNNING:
                self._watch(now_s)
            elif self._request is not None:
                self._admit(self._request, now_s)
        except CheckRefused as refusal:
            self._abort(str(refusal))
        self._claim(now_s)
        actions = self._actions
        self._actions = []
        return actions

    def _follow_robot(self, now_s: float) -> None:
        settings = self._settings
        if now_s - self._measured_s > self._router.max_age_s:
            self._lose_robot("it has no fresh joint states")
        elif self.state is GateState.RUNNING or self.state is GateState.STOPPING:
            assert self._route is not None
            progress, off_m = self._route.locate(self._position, self._progress)
            if off_m > settings.tracking_error_m + settings.stopping_distance_m:
                self._lose_robot(f"it is up to {1000 * off_m:.0f} mm off its path")
            elif self.state is GateState.STOPPING:
                self._rest_if_it_stands(_STANDS_AFTER_S)
            elif off_m > self._router.tube_m:
                self._abort(
                    f"{settings.robot} is up to {1000 * off_m:.1f} mm off its path. If it tracks no better, raise the "
                    "gate's tracking_error_mm."
                )
            else:
                self._progress = progress
        elif self.state is GateState.LOOSE:
            self._rest_if_it_stands(_STANDS_AFTER_LOOSE_S)
        elif self._router.distance_m(self._position, self._rest) > self._router.tube_m:
            self._lose_robot("it moves, and not through its gate")

    def _rest_if_it_stands(self, for_s: float) -> None:
        if not self._at_controller and self._measured_s - self._moved_s >= for_s:
            if self.state is GateState.LOOSE:
                self.note = f"{self._settings.robot} stands."
            self.state = GateState.IDLE
            self._rest = self._position
            self._route = None

    def _lose_robot(self, why: str) -> None:
        """A goal that waits is kept, and is proven anew once the robot stands."""
        text = f"It is not known where {self._settings.robot} goes: {why}."
        if self.state is GateState.RUNNING:
            self._abort(text)
        if self.state is not GateState.LOOSE:
            self.note = text
        self.state = GateState.LOOSE
        self._route = None

    def _watch(self, now_s: float) -> None:
        assert self._route is not None
        if self._snapshot is None:
            self._abort("The scene is not known: its provider is silent.")
        elif objection := self._route.objection(self._snapshot, self._progress, ()):
            self._abort(f"The rest of the path is {objection.text}")
        elif now_s > self._granted_until_s:
            self._abort(f"Its reservation has ended. {self._why_it_waits()}")

    def _admit(self, request: _Request, now_s: float) -> None:
        snapshot = self._snapshot
        if snapshot is None:
            # A gate that has only just started may not have heard it yet.
            if self._has_had_snapshot or now_s > request.deadline_s:
                self._abort("The scene is not known: its provider is silent.")
            return
        if self.state is GateState.IDLE:
            self._route = self._router.plan(request.goal, self._position)
            self._rest = self._position
            self._serial += 1
            self._progress = 0
            self._granted_until_s = -inf
            self._granted_on = None
            self.state = GateState.WAITING
        objection = None
        if self.state is GateState.WAITING:
            assert self._route is not None
            decision = self._decision
            objection = self._route.objection(snapshot, 0, decision.moving if decision else ())
            if objection is None and now_s <= self._granted_until_s and _is_as_new(snapshot, self._granted_on):
                self._forward(request)
                return
            # An older snapshot than the arbiter's may still show what has since moved away.
            is_current = decision is None or decision.epoch != snapshot.epoch or decision.version <= snapshot.version
            if objection is not None and not objection.may_pass and is_current:
                self._abort(f"The path is {objection.text}")
                return
        if now_s > request.deadline_s:
            why = f"The path is {objection.text}" if objection else self._why_it_waits()
            self._abort(f"It has waited for longer than the gate's wait_s. {why}")

    def _forward(self, request: _Request) -> None:
        self.state = GateState.RUNNING
        self.note = "A goal is clear and reserved, and runs."
        self._at_controller.append(request.goal_id)
        self._actions.append(Forward(request.goal_id))

    def _why_it_waits(self) -> str:
        if self.state is GateState.LOOSE or self.state is GateState.STOPPING:
            return f"{self._settings.robot} is not yet seen to stand, or its controller has not answered a cancel."
        waits = self._decision.waits if self._decision else ()
        return (
            " ".join(str(wait) for wait in waits if wait.who == self._settings.robot) or "The bridge gives no answer."
        )

    def _abort(self, reason: str) -> None:
        if (request := self._request) is not None:
            self._drop_request()
            self.note = f"A goal was aborted. {reason}"
            self._actions.append(Abort(request.goal_id, reason))

    def _drop_request(self) -> None:
        assert self._request is not None
        if self.state is GateState.RUNNING:
            self._actions.append(Stop(self._request.goal_id))
            self.state = GateState.STOPPING
        elif self.state is GateState.WAITING:
            self.state = GateState.IDLE
            self._route = None
        self._request = None

    def _claim(self, now_s: float) -> None:
        decision = self._decision
        if decision is None:
            return
        news = self.state, self._serial, decision.session, self.note
        period_s = self._lease_s / _CLAIMS_IN_A_LEASE if self._progress == self._sent_progress else _PROGRESS_PERIOD_S
        if news == self._sent and now_s - self._sent_s < period_s:
            return
        self._sent = news
        self._sent_s = now_s
        self._sent_progress = self._progress
        self._sequence += 1
        route = self._route
        stands = self.state is GateState.IDLE or self.state is GateState.WAITING
        claim = Claim(
            robot=self._settings.robot,
            session=self._session,
            sequence=self._sequence,
            sent_s=now_s,
            arbiter=decision.session,
            answers_s=decision.sent_s,
            state=self.state.value,
            serial=self._serial,
            position=self._rest if stands else self._position,
            path=route.path if route else (),
            progress=float(self._progress),
            remaining_s=route.remaining_s(self._progress) if route else 0.0,
            note=self.note,
        )
        self._actions.append(Send(claim))


class Gate(Gatekeeper):
    """The logic of one entry of `gates`. It reads no clock and is not thread-safe.

    Tell it what happens, then call ``step`` and do what that returns. Times are seconds on a steady clock.

    Args:
        cell: The loaded cell.
        settings: One of ``cell.gates``.
        session: A number that no other run of this gate has.
        lease_s: A running goal is stopped if the arbiter has not renewed its reservation for this long, or for the
            arbiter's own lease if that is shorter.
    """

    def __init__(self, cell: Cell, settings: GateSettings, session: int, lease_s: float = 0.5) -> None:
        super().__init__(Router(cell, settings), settings, session, lease_s)


def _is_as_new(snapshot: CellSnapshot, wanted: tuple[int, int] | None) -> bool:
    return wanted is not None and snapshot.epoch == wanted[0] and snapshot.version >= wanted[1]
