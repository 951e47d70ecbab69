"""MoveIt as the tests meet it: move_group and moveit_py, each real or as a stand-in, behind the same few methods."""

import threading
import uuid
from contextlib import ExitStack, closing
from copy import deepcopy
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from types import MappingProxyType

import pytest
import yaml
from moveit_msgs import msg, srv
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import Header

from cell_scene.geometry.poses import IDENTITY
from cell_scene.geometry.poses import pose_from_xyz_rpy as at
from cell_scene.messages.geometry import geometry_fields, pose_message
from cell_scene.planners.backend import PlannerAway
from cell_scene.planners.moveit.diff import removal, scene_diff
from cell_scene.ros.moveit.in_process import MoveItPyBackend
from cell_scene.ros.moveit.move_group import BlockingClient, MoveGroupBackend
from cell_scene.ros.runtime.worker_loop import Entities
from support.live import Program, until
from support.moveit_model import GROUP
from support.moveit_scene import StandInScene, matrix
from support.worlds import box


def collision_object(name, frame, *shapes, pose=IDENTITY):
    return msg.CollisionObject(
        id=name, header=Header(frame_id=frame), pose=pose_message(pose), **geometry_fields(shapes)
    )


def matrix_allowing(pairs):
    names = sorted({name for pair in pairs for name in pair})
    rows = [msg.AllowedCollisionEntry(enabled=[frozenset((a, b)) in pairs for b in names]) for a in names]
    return msg.AllowedCollisionMatrix(entry_names=names, entry_values=rows)


def answered(call):
    """The result of a call, once move_group is there to answer it."""

    def attempt():
        try:
            return [call()]
        except PlannerAway:
            return None

    return until(attempt)[0]


class Peer(ExitStack):
    """Subclasses give ``apply(scene) -> bool``, ``scene()`` and ``connect(cell)``."""

    def __init__(self, node, urdf, srdf, namespace=None):
        super().__init__()
        self.node, self.urdf, self.srdf = node, urdf, srdf
        self.namespace = namespace or f"/moveit_{uuid.uuid4().hex[:8]}"
        self.entities = self.enter_context(Entities(node))
        self._joint_states = node.create_publisher(JointState, f"{self.namespace}/joint_states", 10)
        self.callback(node.destroy_publisher, self._joint_states)

    @classmethod
    def require(cls):
        """Skips the test if this kind is not installed."""

    def planner_of(self, cell):
        return replace(cell.planners[0], namespace=self.namespace)

    def objects(self):
        return {each.id: each for each in self.scene().world.collision_objects}

    def attached(self):
        return {each.object.id: each for each in self.scene().robot_state.attached_collision_objects}

    def positions(self):
        state = self.scene().robot_state.joint_state
        return dict(zip(state.name, state.position, strict=True))

    def allowed(self):
        held = self.scene().allowed_collision_matrix
        pairs = combinations(enumerate(held.entry_names), 2)
        return {frozenset((a, b)) for (row, a), (column, b) in pairs if held.entry_values[row].enabled[column]}

    def drive(self, positions):
        """Acts as the robot's driver until MoveIt has the joints there."""

        def arrived():
            state = JointState(name=list(positions), position=[float(value) for value in positions.values()])
            state.header.stamp = self.node.get_clock().now().to_msg()
            self._joint_states.publish(state)
            return positions.items() <= self.positions().items()

        until(arrived)

    def lose(self, entity_id):
        assert self.apply(scene_diff([removal(entity_id)]))

    def shift(self, entity_id):
        held = deepcopy(self.objects()[entity_id])
        held.pose = pose_message(matrix(held.pose) @ at((0.002, 0, 0)))
        assert self.apply(scene_diff([held]))

    def shrink(self, entity_id):
        held = deepcopy(self.objects()[entity_id])
        held.primitives[0].dimensions = [side / 2 for side in held.primitives[0].dimensions]
        assert self.apply(scene_diff([held]))

    def intrude(self, entity_id):
        frame = self.scene().robot_state.joint_state.header.frame_id
        assert self.apply(scene_diff([collision_object(entity_id, frame, box((0.1, 0.1, 0.1), (3, 3, 3)))]))

    def _parameter_file(self, **more):
        parameters = {
            "robot_description": self.urdf.read_text(),
            "robot_description_semantic": self.srdf.read_text(),
            "ompl": {"planning_plugins": ["ompl_interface/OMPLPlanner"]},
        }
        path = self.urdf.with_suffix(".yaml")
        path.write_text(yaml.safe_dump({"/**": {"ros__parameters": parameters | more}}))
        return path


class MoveGroup(Peer):
    """Subclasses give ``_start()`` and ``stop()``."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._clients = {}
        self.callback(self.stop)
        self.start()

    def start(self):
        self._start()
        answered(self.scene)
        answered(lambda: self.apply(scene_diff([])))

    def connect(self, cell):
        self.backend = self.enter_context(closing(MoveGroupBackend(cell, self.planner_of(cell), self.node)))
        answered(self.backend.read_back)
        return self

    def call(self, service_type, name, /, **fields):
        if name not in self._clients:
            self._clients[name] = BlockingClient(self.entities, service_type, f"{self.namespace}/{name}")
        return self._clients[name].call(**fields)

    def apply(self, scene):
        return self.call(srv.ApplyPlanningScene, "apply_planning_scene", scene=scene).success

    def scene(self):
        return self.call(srv.GetPlanningScene, "get_planning_scene").scene


class RealMoveGroup(MoveGroup):
    PARAMETERS = MappingProxyType({"allow_trajectory_execution": False})

    def _start(self):
        self.program = Program(
            [
                self.require(),
                *("--ros-args", "-r", f"__ns:={self.namespace}", "--params-file"),
                self._parameter_file(planning_pipelines=["ompl"], **self.PARAMETERS),
            ],
            self.urdf.with_suffix(".log"),
        )

    def stop(self):
        self.program.kill()

    @classmethod
    def require(cls):
        """Returns the executable."""
        from ament_index_python import PackageNotFoundError, get_package_prefix

        try:
            get_package_prefix("moveit_planners_ompl")
            return Path(get_package_prefix("moveit_ros_move_group"), "lib/moveit_ros_move_group/move_group")
        except PackageNotFoundError:
            pytest.skip("needs MoveIt's move_group and OMPL planner: source a ROS 2 Jazzy that has them")

    def collides(self, positions, group=GROUP):
        answer = self.call(srv.GetStateValidity, "check_state_validity", robot_state=_at(positions), group_name=group)
        return not answer.valid

    def plan(self, start, goal):
        """OMPL's waypoints; none if it finds no way."""
        joints = [
            msg.JointConstraint(joint_name=name, position=float(value), weight=1.0) for name, value in goal.items()
        ]
        for joint in joints:
            joint.tolerance_above = joint.tolerance_below = 1e-5
        request = msg.MotionPlanRequest(
            group_name=GROUP,
            start_state=_at(start),
            goal_constraints=[msg.Constraints(joint_constraints=joints)],
            allowed_planning_time=3.0,
        )
        response = self.call(srv.GetMotionPlan, "plan_kinematic_path", motion_plan_request=request).motion_plan_response
        return [list(point.positions) for point in response.trajectory.joint_trajectory.points]


class StandInMoveGroup(MoveGroup):
    def _start(self):
        self.stand_in = StandInScene(self.urdf, self.srdf)
        node = Node("move_group", namespace=self.namespace, context=self.node.context)
        node.declare_parameter("robot_description", self.urdf.read_text())
        node.create_service(srv.ApplyPlanningScene, "apply_planning_scene", self._apply)
        node.create_service(srv.GetPlanningScene, "get_planning_scene", self._get)
        node.create_subscription(JointState, "joint_states", self.stand_in.hear, 10)
        self._spinner = Spinner(node)

    def stop(self):
        self._spinner.close()

    def _apply(self, request, _):
        return srv.ApplyPlanningScene.Response(success=self.stand_in.apply(request.scene))

    def _get(self, request, _):
        return srv.GetPlanningScene.Response(scene=self.stand_in.message(request.components.components))


class MoveItPy(Peer):
    """Subclasses give ``monitor``."""

    def connect(self, cell):
        backend = MoveItPyBackend(cell, self.planner_of(cell), self.monitor, self.node)
        self.backend = self.enter_context(closing(backend))
        return self

    def apply(self, scene):
        return self.monitor.new_planning_scene_message(scene)

    def scene(self):
        with self.monitor.read_only() as scene:
            return scene.planning_scene_message


class RealMoveItPy(MoveItPy):
    _ALIVE = []  # noqa: RUF012  Deleting any MoveItPy shuts rclcpp down for all of them.

    @classmethod
    def require(cls):
        return pytest.importorskip("moveit.planning", reason="needs moveit_py: source a ROS 2 Jazzy that has it")

    def __init__(self, *arguments):
        planning = self.require()
        super().__init__(*arguments)
        path = self._parameter_file(planning_pipelines={"pipeline_names": ["ompl"]})
        self._ALIVE.append(planning.MoveItPy(name_space=self.namespace, launch_params_filepaths=[str(path)]))
        self.monitor = self._ALIVE[-1].get_planning_scene_monitor()

    def collides(self, positions, group=GROUP):
        with self.monitor.read_only() as scene:
            state = deepcopy(scene.current_state)
            state.joint_positions = {name: float(value) for name, value in positions.items()}
            state.update()
            return scene.is_state_colliding(state, group)


class StandInMoveItPy(MoveItPy):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.stand_in = StandInScene(self.urdf, self.srdf)
        self.monitor = StandInMonitor(self.stand_in)
        node = Node("moveit_py", namespace=self.namespace, context=self.node.context, start_parameter_services=False)
        node.create_subscription(JointState, "joint_states", self.stand_in.hear, 10)
        self.enter_context(closing(Spinner(node)))


class StandInMonitor:
    def __init__(self, scene):
        self._scene = scene

    def new_planning_scene_message(self, scene):
        return self._scene.apply(scene)

    def read_only(self):
        return _Block(self._scene)

    read_write = read_only


class _Block(ExitStack):
    """Both the context manager and the scene that it gives."""

    def __init__(self, scene):
        super().__init__()
        self._scene = scene

    def __copy__(self):
        return self

    @property
    def planning_scene_message(self):
        return self._scene.message()


class Spinner:
    """Spins a node until it is closed, and then destroys it."""

    def __init__(self, node):
        self._node, self._executor, self._running = node, SingleThreadedExecutor(context=node.context), True
        self._executor.add_node(node)
        self._thread = threading.Thread(target=self._spin)
        self._thread.start()

    def close(self):
        if self._running:
            self._running = False
            self._executor.wake()
            self._thread.join()
            self._node.destroy_node()

    def _spin(self):
        while self._running:
            self._executor.spin_once(timeout_sec=0.1)


def _at(positions):
    joints = JointState(name=list(positions), position=[float(value) for value in positions.values()])
    return msg.RobotState(joint_state=joints, is_diff=True)


MOVE_GROUPS, REAL = [StandInMoveGroup, RealMoveGroup], [RealMoveGroup, RealMoveItPy]
EVERY_KIND = [StandInMoveGroup, StandInMoveItPy, *REAL]
