"""MoveIt in another process, through move_group's services."""

import posixpath
import time
from collections.abc import Mapping
from functools import partial
from typing import Any

from moveit_msgs.msg import PlanningSceneComponents
from moveit_msgs.srv import ApplyPlanningScene, GetPlanningScene
from rcl_interfaces.srv import GetParameters
from rclpy.node import Node

from cell_scene.geometry.shapes import Shape
from cell_scene.model.cell import Cell, Planner
from cell_scene.planners.backend import PlannerAway
from cell_scene.planners.moveit.backend import COMPONENTS, MoveItBackend
from cell_scene.ros.moveit.description import link_shapes
from cell_scene.ros.moveit.fixture_joints import FixtureJoints
from cell_scene.ros.runtime import rcl
from cell_scene.ros.runtime.worker_loop import LEFT_ALONE, Entities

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
        self._parameters = BlockingClient(self._entities, GetParameters, in_namespace("move_group/get_parameters"))
        self._described: tuple[str, Mapping[str, tuple[Shape, ...]]] = "", {}

    def close(self) -> None:
        self._entities.close()
        super().close()

    def _link_shapes(self) -> Mapping[str, tuple[Shape, ...]]:
        """A move_group under another name, or one that takes its URDF from a topic, shows none."""
        if not self._parameters.is_offered():
            return {}
        values = self._parameters.call(names=["robot_description"]).values
        urdf = values[0].string_value if values else ""
        if urdf != self._described[0]:
            self._described = urdf, link_shapes(urdf, self.cell)
        return self._described[1]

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
        self._wait_set = rcl.WaitSet(node.context)

    def is_offered(self) -> bool:
        return bool(self._client.service_is_ready())

    def call(self, **fields: Any) -> Any:
        if not self._client.wait_for_service(_DISCOVERY_S):
            raise PlannerAway(f"Nothing offers {self._name}. Start move_group, or correct the planner's `namespace`.")
        number = rcl.send_request(self._client, self._type.Request(**fields))
        deadline_s = time.monotonic() + ANSWER_WITHIN_S
        while (remaining_s := deadline_s - time.monotonic()) > 0:
            self._wait_set.wait([self._client], remaining_s)
            taken = rcl.take_response(self._client)
            if taken is not None and taken[0] == number:  # Others are late answers.
                return taken[1]
        raise PlannerAway(f"{self._name} gave no answer within {ANSWER_WITHIN_S:g} s. Has move_group stopped?")
