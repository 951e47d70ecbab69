"""The example, live: an arm runs the plan through its gate, a PLC obeys its permits, and a client says what it sees."""

from collections.abc import Iterator, Sequence

import numpy as np
from action_msgs.msg import GoalStatus
from builtin_interfaces.msg import Duration
from control_msgs.action import FollowJointTrajectory
from numpy.typing import ArrayLike
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from cell_scene.example import PROBE_JOINTS, PROBE_PATH
from cell_scene.geometry.poses import Floats
from cell_scene.model.cell import Capability, Cell
from cell_scene.model.plan import MoveStep, OpStep
from cell_scene.planners.checks import Checker
from cell_scene.replay.simulation import JOINT_SPEED, STEP_NS, Sent, SimulatedPlant, homing_of, simulate_cycle
from cell_scene.ros import topics
from cell_scene.ros.client import SceneClient
from cell_scene.ros.nodes.inputs import STATUS_DEPTH, message_class
from cell_scene.ros.nodes.interlock_messages import decision_of
from cell_scene.ros.runtime.actions import GoalClient, SentGoal
from cell_scene.ros.runtime.clock import ReceivingClock
from cell_scene.ros.runtime.worker_loop import Entities, Wait
from cell_scene.ros.tools.simulated_controller import SimulatedController
from cell_scene.timing import SECOND_NS, to_ns

_STEP_S = STEP_NS / SECOND_NS
_SETTLING_S = 1.0
_PATIENCE_NS = 5 * SECOND_NS


def start_live_example(entities: Entities, cell: Cell) -> None:
    """The entities' node plays the controller of the cell's one gate, and so must have its name."""
    scene = entities.enter_context(SceneClient(cell, node=entities.node))
    entities.start_loop("simulator", _Simulator(entities, scene).step)
    entities.start_loop("narrator", _Narrator(entities, scene).step)


class _Simulator:
    """Sends the plant's messages when they are due. The plant goes on only as the gate and the permits let it."""

    def __init__(self, entities: Entities, scene: SceneClient) -> None:
        self._scene = scene
        self._cell = cell = scene.cell
        self._last_strokes: dict[str, Capability] = {}
        self._clock = ReceivingClock(entities.node)
        # One cycle is made ahead, to learn its topics: a publisher needs time to be found before it first speaks.
        types = {topic: type_name for _, topic, type_name, _ in simulate_cycle(cell)}
        self._publishers = {
            topic: entities.publisher(topics.Topic(topic, message_class(type_name), topics.reliable(STATUS_DEPTH)))
            for topic, type_name in types.items()
        }
        (gate,) = cell.gates
        self._gate = GoalClient(entities, f"{gate.name}/follow_joint_trajectory", FollowJointTrajectory)
        initial = dict(zip(cell.kinematics.column, cell.initial_positions.tolist(), strict=True))
        arm = {joint: initial[joint] for joint in PROBE_JOINTS}
        self._controller = SimulatedController(entities, arm, cell.joint_names, self._clock.now_ns)
        self._entities = entities
        self._start_ns = self._clock.now_ns() + SECOND_NS
        self._went_on_ns = 0
        self._plant = SimulatedPlant(cell, self._start_ns)
        self._messages = self._cycles()
        self._next = next(self._messages)

    def step(self) -> Wait:
        self._gate.take_news()
        self._controller.step()
        now_ns = self._clock.now_ns()
        # On a busy machine the plant runs slower. Catching up would only make its stamps older.
        if (late_ns := now_ns - self._start_ns - self._next[0]) > STEP_NS:
            self._start_ns += late_ns
            self._plant.delay(late_ns)
        if late_ns >= 0:
            self._plant.place(self._controller.positions)
        while self._start_ns + self._next[0] <= now_ns:
            _, topic, _, raw = self._next
            self._publishers[topic].publish(raw)
            self._next = next(self._messages)
        wait_ns = self._start_ns + self._next[0] - self._clock.now_ns()
        return wait_ns / SECOND_NS, (*self._controller.waitables, *self._gate.waitables)

    def _cycles(self) -> Iterator[Sent]:
        cell = self._cell
        yield from self._plant.wait(_SETTLING_S)
        for instance in cell.instances.values():
            if (homing := homing_of(cell, instance)) is not None:
                yield from self._stroke(instance.name, homing)
        while True:
            for step in cell.plan:
                if isinstance(step, MoveStep):
                    yield from self._move(step.joints, step.path)
                    continue
                assert isinstance(step, OpStep), "the example's plan has only moves and capabilities"
                yield from self._stroke(step.instance, cell.instances[step.instance].capabilities[step.capability])
                if step.capability == "clamp":
                    print("The arm tries to enter the closed nest.", flush=True)
                    yield from self._await(self._send(PROBE_JOINTS, PROBE_PATH))

    def _stroke(self, instance: str, capability: Capability) -> Iterator[Sent]:
        """It listens to a permit only while it wants to move, since a yes holds the arm back."""
        with Entities(self._entities.node) as listening:
            permit = listening.inbox(topics.permit(instance, capability.name))
            while not any(message.data for message in permit.take()):
                yield from self._be_held_up(_STEP_S)
            yield from self._plant.run(instance, capability)
        self._last_strokes[instance] = capability
        self._went_on_ns = self._plant.elapsed_ns

    def _move(self, joints: Sequence[str], path: ArrayLike) -> Iterator[Sent]:
        """After a goal that was cut short, it goes on from where it stands."""
        rows = np.vstack([self._position(joints), path])
        while True:
            while not self._gate.is_ready:
                yield from self._plant.wait(_STEP_S)
            yield from self._await(sent := self._send(joints, _rest_of(rows, self._position(joints))))
            if sent.status == GoalStatus.STATUS_SUCCEEDED:
                self._went_on_ns = self._plant.elapsed_ns
                return
            yield from self._be_held_up(_SETTLING_S)

    def _be_held_up(self, seconds: float) -> Iterator[Sent]:
        """If this process stalls for seconds, the scene loses track of the modules until each has run again."""
        yield from self._plant.wait(seconds)
        if self._plant.elapsed_ns - self._went_on_ns < _PATIENCE_NS or (snapshot := self._scene.snapshot) is None:
            return
        print("The cell is held up, so an operator runs each module's last stroke again.", flush=True)
        for name, capability in self._last_strokes.items():
            if capability.attaches and not snapshot.attachments:
                yield from self._plant.run(name, self._cell.instances[name].capabilities["release"])
            yield from self._plant.run(name, capability)
        self._went_on_ns = self._plant.elapsed_ns

    def _position(self, joints: Sequence[str]) -> Floats:
        return np.array([self._controller.positions[joint] for joint in joints])

    def _send(self, joints: Sequence[str], path: ArrayLike) -> SentGoal:
        rows = np.vstack([self._position(joints), path])
        times_s = np.cumsum(np.abs(np.diff(rows, axis=0)).max(axis=1) / JOINT_SPEED + _STEP_S)
        points = []
        for positions, time_s in zip(rows[1:].tolist(), times_s.tolist(), strict=True):
            seconds, nanoseconds = divmod(to_ns(time_s), SECOND_NS)
            duration = Duration(sec=seconds, nanosec=nanoseconds)
            points.append(JointTrajectoryPoint(positions=positions, time_from_start=duration))
        trajectory = JointTrajectory(joint_names=list(joints), points=points)
        return self._gate.send(FollowJointTrajectory.Goal(trajectory=trajectory))

    def _await(self, sent: SentGoal) -> Iterator[Sent]:
        while sent.status is None:
            yield from self._plant.wait(_STEP_S)
        if sent.status == GoalStatus.STATUS_SUCCEEDED:
            print("gate: the goal was forwarded, and has succeeded.", flush=True)
        else:
            print(f"gate: the goal was aborted. {sent.result.error_string if sent.result else ''}", flush=True)


def _rest_of(rows: Floats, position: Floats) -> Floats:
    """The waypoints from the end of the segment on which the position lies, so that it adds no detour."""
    distances = np.linalg.norm(rows - position, axis=1)
    detours = distances[:-1] + distances[1:] - np.linalg.norm(np.diff(rows, axis=0), axis=1)
    return rows[int(detours.argmin()) + 1 :]


class _Narrator:
    """Prints a line whenever the jaws, the grip or the trust change, or somebody begins to wait."""

    def __init__(self, entities: Entities, scene: SceneClient) -> None:
        self._scene = scene
        self._checker = Checker(scene.cell)
        self._decisions = entities.inbox(topics.DECISIONS)
        self._said = ""
        self._waits: set[str] = set()

    def step(self) -> Wait:
        for decision in self._decisions.take():
            waits = set(map(str, decision_of(decision).waits))
            for wait in sorted(waits - self._waits):
                print(wait, flush=True)
            self._waits = waits
        self._tell_the_scene()
        return 0.1, ()

    def _tell_the_scene(self) -> None:
        if (snapshot := self._scene.snapshot) is None:
            return
        if self._checker.cell is not snapshot.cell:  # It was reloaded.
            self._checker = Checker(snapshot.cell)
        low, high = (round(1000 * end, 3) for end in snapshot.range_of("nest1", "jaw_left"))
        jaws = f"at {low:g} mm" if low == high else f"anywhere from {low:g} to {high:g} mm"
        trust = "trusted" if snapshot.trusted else f"not trusted ({snapshot.reasons[0].code})"
        news = f"{trust}, left jaw {jaws}{', part in the gripper' if snapshot.attachments else ''}"
        if news != self._said:
            self._said = news
            result = self._checker.check_trajectory(snapshot, PROBE_JOINTS, PROBE_PATH)
            way = f"{result.verdict} at {result.contacts[0].b}" if result.contacts else result.verdict
            print(f"revision {snapshot.revision:<4} {news}: the way into the nest is {way}", flush=True)
