"""The bridge's checks. Requests and watched trajectories each have a thread, so neither waits for the other."""

import time
from collections.abc import Callable
from functools import cache, partial
from math import nan
from typing import Any

from cell_scene_ros import srv
from cell_scene_ros.msg import Clearance as ClearanceMessage
from cell_scene_ros.msg import Verdict as VerdictMessage
from geometry_msgs.msg import Point

from cell_scene.interlock.permits import StandingAnswers
from cell_scene.model.cell import Cell
from cell_scene.planners.checks import Checker, CheckRefused, Clearance, Result, Start, Verdict
from cell_scene.ros import topics
from cell_scene.ros.runtime.clock import ReceivingClock
from cell_scene.ros.runtime.follower import POLL_S, Follower, View
from cell_scene.ros.runtime.joint_states import JointStateReader
from cell_scene.ros.runtime.services import Fields, Refusal, Service, require_capability, unknown
from cell_scene.ros.runtime.worker_loop import Entities, Wait
from cell_scene.scene.snapshot import CellSnapshot
from cell_scene.trajectories.commanded import Commanded
from cell_scene.trajectories.watched import StartGiven, WatchedTrajectory

type Question = Callable[[CellSnapshot], Any]
"""Gives a Verdict message."""

MAX_WATCHES = 32
_IDLE_S = 0.5


def _message(result: Result) -> Any:
    return VerdictMessage(
        verdict=result.verdict.value,
        reason=result.text,
        contact_a=[contact.a for contact in result.contacts],
        contact_b=[contact.b for contact in result.contacts],
        epoch=result.epoch,
        version=result.version,
        collision_revision=result.revision,
        reason_codes=[reason.code for reason in result.reasons],
        contact_waypoint=[float(contact.waypoint) for contact in result.contacts],
        contact_time_s=[_time_or_nan(contact.time_s) for contact in result.contacts],
    )


def _clearance_message(least: Clearance) -> Any:
    x, y, z = map(float, least.point_m)
    return ClearanceMessage(
        measured=True,
        distance_m=float(least.distance_m),
        a=least.a,
        b=least.b,
        waypoint=float(least.waypoint),
        time_s=_time_or_nan(least.time_s),
        point=Point(x=x, y=y, z=z),
    )


def _time_or_nan(time_s: float | None) -> float:
    return nan if time_s is None else float(time_s)


def _unknown(reason: str) -> Any:
    return VerdictMessage(verdict=Verdict.UNKNOWN.value, reason=reason)


def _untrusted(view: View) -> Any:
    verdict = _unknown(" ".join(map(str, view.reasons)))
    verdict.reason_codes = [reason.code for reason in view.reasons]
    return verdict


class TrajectoryRequests:
    """Reads a request as the controller would read its trajectory if it came now. Threads may share it."""

    def __init__(self, entities: Entities, cell: Cell, clock: ReceivingClock) -> None:
        self._planners = {planner.name: planner for planner in cell.planners}
        self._clock = clock
        self._joint_states = JointStateReader(entities, cell)

    def question(self, checker: Checker, request: Any) -> Question:
        if request.planner and request.planner not in self._planners:
            raise unknown("planner", request.planner, self._planners)
        robot = self._planners[request.planner].robot if request.planner else None
        commanded = Commanded.of_message(request.trajectory)
        if (start := _start_of(request)) == "current":
            commanded = commanded.received_at(self._clock.now_ns())
        watched = WatchedTrajectory(
            checker, commanded.arguments() | {"robot": robot}, start, self._joint_states.latest_velocities()
        )

        def ask(snapshot: CellSnapshot) -> Any:
            result = watched.update(snapshot)
            verdict = _message(result)
            if start == "current" and result.contacts and result.contacts[0].waypoint < 0:
                verdict.reason += " That is on the way from where the robot stands. For a later motion, set `later`."
            if request.measure_clearance:
                verdict.clearance = _clearance_message(watched.clearance(snapshot))
            return verdict

        return ask


def _start_of(request: Any) -> StartGiven:
    given = request.start
    if given.positions or given.velocities or given.accelerations:
        return Start(given.positions, given.velocities or None, given.accelerations or None)
    return None if request.later else "current"


class _Judge:
    def __init__(self, cell: Cell, follower: Follower) -> None:
        self._cell = cell
        self._follower = follower
        self._checker = cache(lambda: Checker(cell))  # Many cells never ask some kinds of question.

    def _answer(self, question: Question) -> Any:
        """A first check can be long, so whatever changed meanwhile is checked too. That part is short."""
        view = self._follower.poll()
        if view.snapshot is None:
            return _untrusted(view)
        verdict = question(view.snapshot)
        latest = self._follower.poll().snapshot
        return verdict if latest is view.snapshot or latest is None else question(latest)

    def _stroke_question(self, instance: str, capability: str) -> Question:
        return lambda snapshot: _message(self._checker().check_stroke(snapshot, instance, capability))


class CheckServices(_Judge):
    def __init__(self, entities: Entities, cell: Cell, follower: Follower, requests: TrajectoryRequests) -> None:
        super().__init__(cell, follower)
        self._requests = requests
        self._services = [
            Service(entities, "scene/check_trajectory", srv.CheckTrajectory, self._check_trajectory),
            Service(entities, "scene/check_stroke", srv.CheckStroke, self._check_stroke),
        ]
        entities.start_loop("checks", self._step)

    def _step(self) -> Wait:
        for service in self._services:
            service.answer_one()
        return _IDLE_S, self._services

    def _check_trajectory(self, request: Any) -> Fields:
        return {"result": self._answer(self._requests.question(self._checker(), request))}

    def _check_stroke(self, request: Any) -> Fields:
        require_capability(self._cell, request.instance, request.capability)
        return {"result": self._answer(self._stroke_question(request.instance, request.capability))}


def _answer_or_doubt(question: Question, snapshot: CellSnapshot) -> Any:
    """The way from a start that has only now become known may be refused, when no request is left to fail."""
    try:
        return question(snapshot)
    except CheckRefused as refusal:
        return _unknown(str(refusal))


class Watches(_Judge):
    """Trajectories that are checked in every snapshot. Another thread publishes the verdicts, and voids those that lag.

    An answer's key holds the question as well as the name, so that a replaced trajectory never shows the old verdict.
    """

    def __init__(
        self, entities: Entities, cell: Cell, follower: Follower, max_lag_s: float, requests: TrajectoryRequests
    ) -> None:
        super().__init__(cell, follower)
        self._requests = requests
        self._questions: dict[str, Question] = {}
        self._answers: StandingAnswers[tuple[str, Question], Any] = StandingAnswers(max_lag_s)
        self._publisher = entities.publisher(topics.WATCHED)
        self._service = Service(entities, "scene/watch_trajectory", srv.WatchTrajectory, self._watch)
        entities.start_loop("watches", self._step)

    def publish(self, view: View) -> None:
        for name, question in list(self._questions.items()):
            verdict = self._answers.answer((name, question), view.snapshot, time.monotonic())
            if verdict is None:
                verdict = _untrusted(view) if view.reasons else _unknown("The check lags behind the snapshot.")
            verdict.watch_id = name
            self._publisher.publish(verdict)

    def _step(self) -> Wait:
        self._service.answer_one()
        for name, question in self._questions.items():
            self._ask(name, question)
        return POLL_S if self._questions else _IDLE_S, (self._service,)

    def _ask(self, name: str, question: Question) -> None:
        now_s = time.monotonic()
        if (snapshot := self._follower.poll().snapshot) is not None:
            self._answers.ask((name, question), partial(_answer_or_doubt, question), snapshot, now_s)

    def _watch(self, request: Any) -> Fields:
        name = request.watch_id
        fields = {}
        if name in self._questions:  # Even if the new one is refused: its name must not go on saying clear.
            self._answers.forget((name, self._questions.pop(name)))
        elif not request.trajectory.points:
            raise unknown("watch", name, self._questions)
        if request.trajectory.points:
            if len(self._questions) >= MAX_WATCHES:
                text = (
                    f"{MAX_WATCHES} trajectories are watched already. End one by sending its watch_id with no points."
                )
                raise Refusal("SCENE_TOO_MANY_WATCHES", text)
            question = self._requests.question(self._checker(), request)
            fields["result"] = self._answer(question)
            self._ask(name, question)
            self._questions[name] = question
        return fields
