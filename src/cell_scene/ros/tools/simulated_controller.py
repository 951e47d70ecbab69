"""A trajectory controller with a perfect arm, for the live example."""

from collections.abc import Callable, Mapping
from typing import Any

from action_msgs.msg import GoalStatus
from control_msgs.action import FollowJointTrajectory
from scipy.interpolate import BPoly

from cell_scene.ros.runtime.actions import Goal, GoalServer
from cell_scene.ros.runtime.clock import stamp_of
from cell_scene.ros.runtime.worker_loop import Entities
from cell_scene.timing import SECOND_NS
from cell_scene.trajectories.commanded import Commanded

_SHORTEST_S = 1e-6


class SimulatedController:
    """``positions`` is by cell-wide joint name, and ``names`` leads there from the names in goals."""

    def __init__(
        self, entities: Entities, positions: Mapping[str, float], names: Mapping[str, str], now_ns: Callable[[], int]
    ) -> None:
        action = f"{entities.node.get_name()}/follow_joint_trajectory"
        self._server = GoalServer(entities, action, FollowJointTrajectory, lambda: stamp_of(now_ns()))
        self.waitables = self._server.waitables
        self.positions = dict(positions)
        self._names = names
        self._now_ns = now_ns
        self._goal: Goal | None = None

    def step(self) -> None:
        if self._goal in self._server.take_canceled():
            self._end(GoalStatus.STATUS_CANCELED)
        if (goal := self._server.take_goal()) is not None:
            self._end(GoalStatus.STATUS_ABORTED)
            self._begin(goal)
        if self._goal is not None:
            time_s = min((self._now_ns() - self._began_ns) / SECOND_NS, self._curve.x[-1])
            self.positions.update(zip(self._joints, self._curve(time_s).tolist(), strict=True))
            if time_s == self._curve.x[-1]:
                self._end(GoalStatus.STATUS_SUCCEEDED)
        self._server.keep_clients_informed()

    def _begin(self, goal: Goal) -> None:
        commanded = Commanded.of_message(goal.request.trajectory)
        self._goal = goal
        self._began_ns = self._now_ns()
        self._joints = [self._names.get(name, name) for name in commanded.joints]
        order = min(sum(len(values) > 0 for values in point[:3]) for point in commanded.points)
        at_rest = [0.0] * len(self._joints)
        start: list[Any] = [[self.positions[joint] for joint in self._joints], at_rest, at_rest]
        times_s = [0.0, *(max(point.time_s, _SHORTEST_S) for point in commanded.points)]
        self._curve = BPoly.from_derivatives(times_s, [start[:order], *(point[:order] for point in commanded.points)])

    def _end(self, status: int) -> None:
        if self._goal is not None:
            self._server.finish(self._goal, status, FollowJointTrajectory.Result())
        self._goal = None
