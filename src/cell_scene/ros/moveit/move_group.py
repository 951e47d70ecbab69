"""MoveIt in another process, through move_group's services."""

import posixpath
import time
from functools import partial
from typing import Any

from moveit_msgs.msg import PlanningSceneComponents
from moveit_msgs.srv import ApplyPlanningScene, GetPlanningScene
from rclpy.impl.implementation_singleton import rclpy_implementation as rcl
from rclpy.node import Node

from cell_scene.model.cell import Cell, Planner
from cell_scene.planners.backend import PlannerAway
from cell_scene.planners.moveit.backend import COMPONENTS, MoveItBackend
from cell_scene.ros.moveit.fixture_joints import FixtureJoints
from cell_scene.ros.runtime.worker_loop import LEFT_ALONE, Entities
from cell_scene.timing import to_ns

ANSWER_WITHIN_S = 5.0
_DISCOVERY_S = 1.0


class MoveGroupBackend(MoveItBackend):
    """Its calls block, and the node need not spin. They raise PlannerAway while move_group does not answer."""

    def __init__(self, cell: Cell, planner: Planner, node: Node) -> None:
        super().__init__(cell, planner, FixtureJoints(node, planner.namespace))
        self._entities = Entities(node)
        in_namespace = partial(posixpath.join, planner.namespace)
        self._apply = BlockingClient(self._entities, ApplyPlanningScene, in_namespace("apply_planning_scene"))
        self._get = BlockingClient(self._entities, GetPlanningScene, in_namespace("get_planning_scene"))

    def close(self) -> None:
        self._entities.close()
        super().close()

    def _send(self, diff: Any) -> None:
        self._apply.call(scene=diff)

    def _fetch(self) -> Any:
        return self._get.call(components=PlanningSceneComponents(components=COMPONENTS)).scene


class BlockingClient:
    """A service client that waits for its answers itself, past any executor."""

    def __init__(self, entities: Entities, service_type: Any, name: str) -> None:
        node = entities.node
        self._type = service_type
        self._name = node.resolve_service_name(name)
        self._client = node.create_client(service_type, name, callback_group=LEFT_ALONE)
        entities.callback(node.destroy_client, self._client)
        self._wait_set = rcl.WaitSet(0, 0, 0, 1, 0, 0, node.context.handle)

    def call(self, **fields: Any) -> Any:
        if not self._client.wait_for_service(_DISCOVERY_S):
            raise PlannerAway(f"Nothing offers {self._name}. Start move_group, or correct the planner's `namespace`.")
        handle = self._client.handle
        sequence = handle.send_request(self._type.Request(**fields))
        deadline_s = time.monotonic() + ANSWER_WITHIN_S
        while (remaining_s := deadline_s - time.monotonic()) > 0:
            self._wait_set.clear_entities()
            self._wait_set.add_client(handle)
            self._wait_set.wait(to_ns(remaining_s))
            header, response = handle.take_response(self._type.Response)
            if header is not None and header.request_id.sequence_number == sequence:  # Others are late answers.
                return response
        raise PlannerAway(f"{self._name} gave no answer within {ANSWER_WITHIN_S:g} s. Has move_group stopped?")
