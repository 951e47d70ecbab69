"""The gate, against bare rclpy processes over the same hops. One observer is the client, the PLC and the controller.

Forwarding: from sending a goal of 20 cubic segments to its arrival at the controller, by way of the bridge's grant.
Cancelling: from the PackML message of a clamp in the arm's way, through the provider, to the cancel's arrival.
"""

import sys
import time

import numpy as np
from cell_scene_ros.msg import PackMLStatus
from control_msgs.action import FollowJointTrajectory
from harness import HERE, Ratio
from live_observer import EMULATED, print_ratios
from rclpy.action import ActionClient, ActionServer, CancelResponse, GoalResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from sensor_msgs.msg import JointState
from support.gated_arm import ABOVE_NEST, GATES
from support.live import DEADLINE_S, Rig
from support.wall_cell import JOINTS, trajectory, write_wall_cell

from cell_scene.ros.runtime.process import made, ros_context

SAMPLES = 30 if EMULATED else 100
SHARES = np.linspace(0, 1, 21)
DESCENT = trajectory(
    [[-0.4, 0.2 - 0.17 * share**2 * (3 - 2 * share)] for share in SHARES.tolist()],
    (60 * SHARES).tolist(),
    [[0.0, -0.17 * 6 * share * (1 - share) / 60] for share in SHARES.tolist()],
)


class Observer:
    """Its arm never gets under way."""

    def __init__(self, node):
        self._node = node
        self._executor = SingleThreadedExecutor(context=node.context)
        self._executor.add_node(node)
        self._handle = None
        self._arrived_s = self._canceled_s = None
        self._packml = node.create_publisher(PackMLStatus, "packml", 10)
        self._bare_packml = node.create_publisher(PackMLStatus, "bare_packml", 10)
        self._states = node.create_publisher(JointState, "joint_states", 10)
        node.create_timer(0.02, self._report_joints)
        self._gates = {name: ActionClient(node, FollowJointTrajectory, _action(name)) for name in ("arm", "bare")}
        self._server = ActionServer(
            node,
            FollowJointTrajectory,
            "arm_controller/follow_joint_trajectory",
            lambda handle: handle.canceled() or FollowJointTrajectory.Result(),
            goal_callback=self._hear_goal,
            handle_accepted_callback=lambda handle: setattr(self, "_handle", handle),
            cancel_callback=self._hear_cancel,
            callback_group=ReentrantCallbackGroup(),
        )

    def sample_ms(self, gate):
        """The two times, or None if the gate was not ready for the goal."""
        for state in (PackMLStatus.EXECUTE, PackMLStatus.COMPLETE, PackMLStatus.IDLE):
            self._packml.publish(_status(state, "unclamp"))
        self._rest(0.6 if gate == "arm" else 0.1)
        self._spin_until(self._gates[gate].server_is_ready)
        self._arrived_s = self._canceled_s = None
        goal = FollowJointTrajectory.Goal(trajectory=DESCENT)
        sent_s = time.perf_counter()
        answer = self._gates[gate].send_goal_async(goal)
        self._spin_until(answer.done)
        ending = answer.result().get_result_async()
        self._spin_until(lambda: self._arrived_s or ending.done())
        if self._arrived_s is None:
            return None
        self._rest(0.05)
        clamping = _status(PackMLStatus.EXECUTE, "clamp")
        begun_s = time.perf_counter()
        (self._packml if gate == "arm" else self._bare_packml).publish(clamping)
        self._spin_until(lambda: self._handle.is_cancel_requested)
        self._handle.execute()
        self._spin_until(ending.done)
        self._packml.publish(_status(PackMLStatus.COMPLETE, "clamp"))
        if self._canceled_s < begun_s:
            return None
        return 1e3 * (self._arrived_s - sent_s), 1e3 * (self._canceled_s - begun_s)

    def _hear_goal(self, _):
        self._arrived_s = time.perf_counter()
        return GoalResponse.ACCEPT

    def _hear_cancel(self, _):
        self._canceled_s = time.perf_counter()
        return CancelResponse.ACCEPT

    def _report_joints(self):
        state = JointState(name=JOINTS, position=ABOVE_NEST)
        state.header.stamp = self._node.get_clock().now().to_msg()
        self._states.publish(state)

    def _rest(self, seconds):
        end_s = time.monotonic() + seconds
        self._spin_until(lambda: time.monotonic() > end_s)

    def _spin_until(self, condition):
        deadline_s = time.monotonic() + DEADLINE_S
        while not condition():
            assert time.monotonic() < deadline_s
            self._executor.spin_once(timeout_sec=0.02)


def _action(gate):
    return f"{gate}_gate/follow_joint_trajectory"


def _status(state, capability):
    return PackMLStatus(instance="nest1", state=state, capability=capability, watchdog_s=600.0)


def ratios(folder):
    with Rig(folder, "bench") as rig:
        rig.plant.silent = {"plc", "camera", "driver"}
        rig.stop_recording()
        cell = write_wall_cell(folder, {"gates": GATES}, max_age_s=3)
        for role in ("scene_provider", "actuation_bridge", "scene_gate"):
            rig.launch_node(role, cell)
        inside = ["--ros-args", "-r", "__ns:=/bench"]
        rig.launch("bare_gate", [sys.executable, HERE / "bare_gate.py", *inside])
        for names in (("bare_claim", "bare_grant"), ("bare_packml", "bare_snapshot")):
            rig.launch(names[1], [sys.executable, HERE / "bare_relay.py", *names, *inside])
        rig.until(lambda: all("Serving" in rig.programs[role].output for role in ("actuation_bridge", "scene_gate")))
        samples = []
        with ros_context() as context, made(Node, "arm_controller", context=context, namespace="bench") as node:
            observer = Observer(node)
            while len(samples) < SAMPLES + 3:
                if ours := observer.sample_ms("arm"):
                    samples.append((ours, observer.sample_ms("bare")))
    for column, work in enumerate(("goal to forwarded goal", "PackML to cancel")):
        for name, share in (("median", 50), ("99th percentile", 99)):
            ours_ms, bare_ms = np.percentile(np.array(samples)[3:, :, column], share, axis=0)
            detail = f"{ours_ms:.2f} ms against {bare_ms:.2f} ms"
            yield Ratio(f"gate: {work}, {name}, vs bare relays", bare_ms / ours_ms, 0.5, detail)


if __name__ == "__main__":
    print_ratios(ratios)
