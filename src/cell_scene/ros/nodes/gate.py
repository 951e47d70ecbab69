"""`scene_gate`: a FollowJointTrajectory server that lets a goal reach the controller only while its way is its own.

What to allow is decided in `interlock.gate`. This file carries goals, joint states and decisions to it and from it.
"""

import time
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

from action_msgs.msg import GoalStatus
from builtin_interfaces.msg import Duration, Time
from control_msgs.action import FollowJointTrajectory
from diagnostic_msgs.msg import DiagnosticStatus

from cell_scene.errors import did_you_mean
from cell_scene.interlock import gate as logic
from cell_scene.interlock.messages import GateState
from cell_scene.model.cell import Cell
from cell_scene.model.interlock import GateSettings
from cell_scene.proof.compile import ensure_compiled
from cell_scene.ros import topics
from cell_scene.ros.nodes.controller_settings import ControllerSettings
from cell_scene.ros.nodes.interlock_messages import claim_message, decision_of
from cell_scene.ros.runtime.actions import Goal, GoalClient, GoalServer, SentGoal
from cell_scene.ros.runtime.cell_node import CellNode, Diagnose, NodeRefused, declare, number
from cell_scene.ros.runtime.clock import stamp_of
from cell_scene.ros.runtime.follower import Follower
from cell_scene.ros.runtime.joint_states import JointStateReader
from cell_scene.ros.runtime.peers import gate_role
from cell_scene.ros.runtime.worker_loop import Entities, Every, Wait
from cell_scene.timing import SECOND_NS, to_ns
from cell_scene.trajectories.commanded import Commanded, TrajectoryRefused

ACTION = "follow_joint_trajectory"
_STEP_S = 0.02
_CHASE_EVERY_S = 0.25
_Result = FollowJointTrajectory.Result


class GateNode(CellNode):
    role = "scene_gate"

    def declare_own_parameters(self) -> None:
        declare(self, "gate", "", "Which entry of the cell's `gates` this is. It may be left out if there is one.")
        declare(self, "lease_s", 0.5, "A motion is stopped this long after the bridge last confirmed its reservation.")

    def prepare(self, cell: Cell) -> None:
        self.role = gate_role(self._settings_in(cell).name)
        ensure_compiled()

    def serve(self, cell: Cell, entities: Entities) -> Diagnose:
        passage = _Passage(self, cell, self._settings_in(cell), entities)
        entities.on_close(passage.close)
        entities.start_loop("gate", passage.step)
        return passage.diagnose

    def _settings_in(self, cell: Cell) -> GateSettings:
        gates = {gate.name: gate for gate in cell.gates}
        name = self.value("gate")
        if not name and len(gates) == 1:
            return cell.gates[0]
        if name in gates:
            return gates[name]
        if not gates:
            raise NodeRefused(f"{cell.path} has no `gates`. Add one, as in {{robot: ..., controller: ..., name: ...}}.")
        hint = did_you_mean(name, gates) or f" It has: {', '.join(gates)}."
        raise NodeRefused(f"The parameter `gate` must name one of the cell's gates, not {name!r}.{hint}")


@dataclass(eq=False)
class _Passing:
    """A client's goal. ``sent`` is its twin at the controller, which may outlast it while the arm stops."""

    goal: Goal
    request: Any
    sent: SentGoal | None = None


class _Passage:
    """All on one thread. The logic knows a goal by its name."""

    def __init__(self, node: GateNode, cell: Cell, settings: GateSettings, entities: Entities) -> None:
        self._node = node
        self._settings = settings
        self._clock = node.receiving_clock
        self._gate = logic.Gate(cell, settings, time.time_ns(), number(node, "lease_s"))
        self._follower = Follower(entities, cell)
        self._joint_states = JointStateReader(entities, cell)
        self._decisions = entities.inbox(topics.DECISIONS)
        self._claims = entities.publisher(topics.CLAIMS)
        self._controller_settings = ControllerSettings(entities, settings.controller)
        self._controller = GoalClient(entities, f"{settings.controller}/{ACTION}", FollowJointTrajectory)
        self._server = GoalServer(entities, f"{settings.name}/{ACTION}", FollowJointTrajectory, self._stamp)
        self._waitables = (
            *self._server.waitables,
            *self._controller.waitables,
            *self._controller_settings.waitables,
            self._decisions,
            self._follower.snapshots,
        )
        self._passing: dict[Hashable, _Passing] = {}
        self._must_cancel_all = False
        self._chase = Every(_CHASE_EVERY_S)
        self._measured_s = time.monotonic()
        self._last_refusal = ""

    def step(self) -> Wait:
        self._hear_the_cell()
        self._hear_the_controller()
        self._hear_the_clients()
        view = self._follower.poll()
        for action in self._gate.step(view.received if view.doubt is None else None, time.monotonic()):
            self._do(action)
        self._server.keep_clients_informed()
        self._controller_settings.keep_up()
        if self._chase.due():
            self._chase_the_controller()
        return _STEP_S, self._waitables

    def close(self) -> None:
        """No motion outlasts its gate, if the gate can help it."""
        for passing in self._passing.values():
            if passing.sent is not None:
                self._controller.cancel(passing.sent)
            self._abort(passing.goal, "The gate was shut down.")
        self._server.keep_clients_informed()

    def diagnose(self) -> Iterator[Any]:
        objection = self._controller_settings.objection
        level = DiagnosticStatus.OK
        if objection:
            level = DiagnosticStatus.ERROR
        elif self._gate.state == GateState.LOOSE:
            level = DiagnosticStatus.WARN
        facts = {
            "robot": self._settings.robot,
            "controller": self._settings.controller,
            "state": self._gate.state,
            "last_refusal": self._last_refusal,
        }
        yield self._node.status(f"gate {self._settings.name}", level, objection or self._gate.note, facts)

    def _stamp(self) -> Any:
        return stamp_of(self._clock.now_ns())

    def _hear_the_cell(self) -> None:
        now_s = time.monotonic()
        age_s = now_s - self._measured_s  # A message may have waited since the last reading.
        self._measured_s = now_s
        for positions in self._joint_states.take_positions():
            self._gate.measure(positions, now_s, age_s)
        for decision in self._decisions.take():
            self._gate.hear(decision_of(decision), now_s)

    def _hear_the_controller(self) -> None:
        self._controller.take_news()
        for name, passing in list(self._passing.items()):
            if (sent := passing.sent) is None:
                continue
            if sent.feedback is not None and passing.goal.is_active:
                self._server.give_feedback(passing.goal, sent.feedback)
            sent.feedback = None
            if sent.status is not None:
                del self._passing[name]
                self._gate.finished(name, time.monotonic())
                self._pass_result_on(passing.goal, sent, sent.status)

    def _pass_result_on(self, goal: Goal, sent: SentGoal, status: int) -> None:
        controller = self._settings.controller
        if not goal.is_active:
            return
        if not sent.is_accepted:
            self._abort(goal, f"{controller} did not accept the goal. Its log says why.")
        elif sent.result is None:
            self._abort(goal, f"{controller} went away before the goal had ended.")
        elif status == GoalStatus.STATUS_CANCELED and not goal.is_canceling:
            self._abort(goal, f"The goal was canceled at {controller}, past the gate. {sent.result.error_string}")
        else:
            self._server.finish(goal, status, sent.result)

    def _hear_the_clients(self) -> None:
        if (goal := self._server.take_goal()) is not None:
            self._submit(goal)
        for goal in self._server.take_canceled():
            self._gate.cancel(goal.name, time.monotonic())

    def _submit(self, goal: Goal) -> None:
        """A gate that has only just started has not read the controller's settings. The goal waits for that."""
        if self._controller_settings.are_read and (objection := self._controller_settings.objection):
            self._abort(goal, objection)
            return
        try:
            commanded = self._timed_from_now(goal.request)
        except TrajectoryRefused as refusal:
            self._abort(goal, str(refusal))
            return
        self._passing[goal.name] = _Passing(goal, goal.request)
        waypoints, velocities, accelerations, times_s = zip(*commanded.points, strict=True)
        wanted = logic.Goal(commanded.joints, waypoints, times_s, velocities, accelerations)
        self._gate.submit(goal.name, wanted, time.monotonic())

    def _timed_from_now(self, request: Any) -> Commanded:
        """Rewrites the request so that the controller starts its clock when it gets it, however long it has waited."""
        if request.multi_dof_trajectory.points:
            raise TrajectoryRefused("The gate cannot prove a multi_dof_trajectory. Leave it empty.")
        trajectory = request.trajectory
        commanded = Commanded.of_message(trajectory)
        commanded.require_whole_points()
        if commanded.stamp_ns:
            commanded = commanded.received_at(self._clock.now_ns())
            trajectory.header.stamp = Time()
            for message, point in zip(trajectory.points, commanded.points, strict=True):
                seconds, nanoseconds = divmod(to_ns(point.time_s), SECOND_NS)
                message.time_from_start = Duration(sec=seconds, nanosec=nanoseconds)
        return commanded

    def _do(self, action: object) -> None:
        match action:
            case logic.Send(claim):
                self._claims.publish(claim_message(claim))
            case logic.Forward(name) if objection := self._controller_settings.objection:
                self._abort(self._let_go(name), objection)
                self._gate.finished(name, time.monotonic())
            case logic.Forward(name):
                self._passing[name].sent = self._controller.send(self._passing[name].request)
            case logic.Stop(None):
                self._must_cancel_all = True
                self._chase_the_controller()
            case logic.Stop(name) if name in self._passing and (sent := self._passing[name].sent) is not None:
                self._controller.cancel(sent)
            case logic.Abort(name, reason) if name in self._passing:
                self._abort(self._let_go(name), f"{reason} {self._controller_settings.objection}".strip())
            case logic.Withdrawn(name) if name in self._passing:
                self._server.finish(self._let_go(name), GoalStatus.STATUS_CANCELED, _Result())

    def _let_go(self, name: Hashable) -> Goal:
        """A goal that has reached the controller is followed until it ends there."""
        passing = self._passing[name]
        if passing.sent is None:
            del self._passing[name]
        return passing.goal

    def _abort(self, goal: Goal, reason: str) -> None:
        if not goal.is_active:
            return
        self._server.finish(
            goal, GoalStatus.STATUS_ABORTED, _Result(error_code=_Result.INVALID_GOAL, error_string=reason)
        )
        self._last_refusal = reason
        self._node.get_logger().warning(f"Aborted a goal: {reason}")

    def _chase_the_controller(self) -> None:
        """A request may be lost, and a controller may go away without a result."""
        if self._must_cancel_all and self._controller.is_ready:
            self._controller.cancel_all(self._note_all_canceled)
        self._controller.chase()

    def _note_all_canceled(self) -> None:
        """The logic lets no goal pass before this. So it also waits for the settings."""
        if self._must_cancel_all and self._controller_settings.are_read:
            self._must_cancel_all = False
            self._gate.finished(None, time.monotonic())
