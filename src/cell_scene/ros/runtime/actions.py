"""Both ends of a ROS action, for a worker loop.

An action is three services and two topics. rclpy's classes serve them through an executor, with a task for each goal.
Here one thread takes them all in an order of its own, so a gate's decisions need no locks and wait for no executor.
"""

import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from action_msgs.msg import GoalInfo, GoalStatus, GoalStatusArray
from action_msgs.srv import CancelGoal
from unique_identifier_msgs.msg import UUID

from cell_scene.ros.runtime.services import Calls, Requests
from cell_scene.ros.runtime.worker_loop import Entities, Waitable
from cell_scene.ros.topics import Topic, latched, reliable

_RESULTS_KEPT = 32
_FEEDBACK_DEPTH = 10
_ACTIVE = (GoalStatus.STATUS_ACCEPTED, GoalStatus.STATUS_EXECUTING, GoalStatus.STATUS_CANCELING)


@dataclass(eq=False)
class Goal:
    """A goal that a client has sent us. ``request`` is the action's Goal message."""

    info: Any
    request: Any
    status: int = GoalStatus.STATUS_EXECUTING
    result: Any = None
    waiting_for_result: list[Any] = field(default_factory=list)

    @property
    def name(self) -> str:
        return bytes(self.info.goal_id.uuid).hex()

    @property
    def is_active(self) -> bool:
        return self.status in _ACTIVE

    @property
    def is_canceling(self) -> bool:
        return bool(self.status == GoalStatus.STATUS_CANCELING)


class GoalServer:
    """Accepts every goal and every cancel at once, since MoveIt waits for those answers without a timeout."""

    def __init__(self, entities: Entities, name: str, action_type: Any, stamp: Callable[[], Any]) -> None:
        self._type = action_type
        self._stamp = stamp
        self._goals: dict[str, Goal] = {}
        self._feedback = entities.publisher(_feedback_topic(name, action_type))
        self._status = entities.publisher(_status_topic(name))
        self._sent = Requests(entities, f"{name}/_action/send_goal", action_type.Impl.SendGoalService)
        self._cancels = Requests(entities, f"{name}/_action/cancel_goal", CancelGoal)
        self._results = Requests(entities, f"{name}/_action/get_result", action_type.Impl.GetResultService)
        self.waitables: tuple[Waitable, ...] = (self._sent, self._cancels, self._results)
        self._status_has_changed = True

    def take_goal(self) -> Goal | None:
        if (taken := self._sent.take()) is None:
            return None
        request, header = taken
        goal = Goal(GoalInfo(goal_id=request.goal_id, stamp=self._stamp()), request.goal)
        is_new = goal.name not in self._goals
        self._sent.answer(header, accepted=is_new, stamp=goal.info.stamp)
        if not is_new:
            return None
        self._goals[goal.name] = goal
        self._status_has_changed = True
        return goal

    def take_canceled(self) -> list[Goal]:
        """The goals that one request cancels: one by its ID, all up to a stamp, or with neither, all."""
        if (taken := self._cancels.take()) is None:
            return []
        request, header = taken
        name = bytes(request.goal_info.goal_id.uuid).hex() if any(request.goal_info.goal_id.uuid) else ""
        until = _order_of(request.goal_info.stamp)
        means_all = not name and not any(until)
        active = (goal for goal in self._goals.values() if goal.is_active)
        goals = [
            goal
            for goal in active
            if means_all or goal.name == name or (any(until) and _order_of(goal.info.stamp) <= until)
        ]
        for goal in goals:
            goal.status = GoalStatus.STATUS_CANCELING
            self._status_has_changed = True
        code = CancelGoal.Response.ERROR_NONE if goals else self._why_not_canceled(name)
        self._cancels.answer(header, return_code=code, goals_canceling=[goal.info for goal in goals])
        return goals

    def give_feedback(self, goal: Goal, feedback: Any) -> None:
        self._feedback.publish(self._type.Impl.FeedbackMessage(goal_id=goal.info.goal_id, feedback=feedback))

    def finish(self, goal: Goal, status: int, result: Any) -> None:
        """``status`` is a final GoalStatus."""
        goal.status = status
        goal.result = result
        goal.request = None
        self._status_has_changed = True
        for header in goal.waiting_for_result:
            self._results.answer(header, status=status, result=result)
        finished = [name for name, each in self._goals.items() if not each.is_active]
        for name in finished[:-_RESULTS_KEPT]:
            if self._goals[name] is not goal:
                del self._goals[name]

    def keep_clients_informed(self) -> None:
        """Call it at every step, after what is urgent."""
        while (taken := self._results.take()) is not None:
            request, header = taken
            goal = self._goals.get(bytes(request.goal_id.uuid).hex())
            if goal is None:
                self._results.answer(header, status=GoalStatus.STATUS_UNKNOWN)
            elif goal.is_active:
                goal.waiting_for_result.append(header)
            else:
                self._results.answer(header, status=goal.status, result=goal.result)
        if self._status_has_changed:
            self._status_has_changed = False
            statuses = [GoalStatus(goal_info=goal.info, status=goal.status) for goal in self._goals.values()]
            self._status.publish(GoalStatusArray(status_list=statuses))

    def _why_not_canceled(self, name: str) -> int:
        if name in self._goals:
            return int(CancelGoal.Response.ERROR_GOAL_TERMINATED)
        return int(CancelGoal.Response.ERROR_UNKNOWN_GOAL_ID if name else CancelGoal.Response.ERROR_REJECTED)


@dataclass(eq=False)
class SentGoal:
    """A goal that we have sent on. ``status`` stays None until it has ended; a rejected or lost one has no result."""

    goal_id: Any
    is_accepted: bool = False
    is_to_be_canceled: bool = False
    feedback: Any = None
    status: int | None = None
    result: Any = None


class GoalClient:
    def __init__(self, entities: Entities, name: str, action_type: Any) -> None:
        self._feedback = entities.inbox(_feedback_topic(name, action_type))
        self._sending = Calls(entities, f"{name}/_action/send_goal", action_type.Impl.SendGoalService)
        self._cancels = Calls(entities, f"{name}/_action/cancel_goal", CancelGoal)
        self._results = Calls(entities, f"{name}/_action/get_result", action_type.Impl.GetResultService)
        self._calls = (self._sending, self._cancels, self._results)
        self.waitables: tuple[Waitable, ...] = (self._feedback, *self._calls)
        self._running: dict[bytes, SentGoal] = {}

    @property
    def is_ready(self) -> bool:
        return all(calls.is_ready for calls in self._calls)

    def send(self, request: Any) -> SentGoal:
        sent = SentGoal(UUID(uuid=list(uuid.uuid4().bytes)))
        self._sending.send(lambda response: self._on_answer(sent, response), goal_id=sent.goal_id, goal=request)
        self._running[bytes(sent.goal_id.uuid)] = sent
        return sent

    def cancel(self, sent: SentGoal) -> None:
        """If the cancel overtakes its goal, it is sent again when the goal is accepted."""
        sent.is_to_be_canceled = True
        was_accepted = sent.is_accepted

        def on_answer(response: Any) -> None:
            if was_accepted and response.return_code == CancelGoal.Response.ERROR_UNKNOWN_GOAL_ID:
                self._end(sent)  # The server was started again.

        self._cancels.send(on_answer, goal_info=GoalInfo(goal_id=sent.goal_id))

    def cancel_all(self, on_answer: Callable[[], object]) -> None:
        """Other clients' goals too."""
        self._cancels.send(lambda _: on_answer())

    def chase(self) -> None:
        """Call it now and then. It repeats the cancels that have had no effect, and ends the goals of a lost server."""
        for sent in list(self._running.values()):
            if not self.is_ready:
                self._end(sent)
            elif sent.is_to_be_canceled:
                self.cancel(sent)

    def take_news(self) -> None:
        """Brings each SentGoal up to date."""
        self._sending.take_responses()
        for message in self._feedback.take():
            if (sent := self._running.get(bytes(message.goal_id.uuid))) is not None:
                sent.feedback = message.feedback
        self._results.take_responses()
        self._cancels.take_responses()

    def _on_answer(self, sent: SentGoal, response: Any) -> None:
        if not response.accepted:
            self._end(sent)
            return
        sent.is_accepted = True
        if sent.is_to_be_canceled:
            self.cancel(sent)
        self._results.send(lambda ending: self._end(sent, ending.status, ending.result), goal_id=sent.goal_id)

    def _end(self, sent: SentGoal, status: int = GoalStatus.STATUS_ABORTED, result: Any = None) -> None:
        if self._running.pop(bytes(sent.goal_id.uuid), None) is not None:
            sent.status = status
            sent.result = result


def _feedback_topic(name: str, action_type: Any) -> Topic:
    return Topic(f"{name}/_action/feedback", action_type.Impl.FeedbackMessage, reliable(_FEEDBACK_DEPTH))


def _status_topic(name: str) -> Topic:
    return Topic(f"{name}/_action/status", GoalStatusArray, latched())


def _order_of(stamp: Any) -> tuple[int, int]:
    return stamp.sec, stamp.nanosec
