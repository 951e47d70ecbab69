"""A cell with gates: the real provider, arbiter and gate, between an ideal controller and a PLC."""

from itertools import count

import numpy as np

from cell_scene import load_cell
from cell_scene.actuation.packml import State, Status
from cell_scene.interlock.arbiter import Arbiter
from cell_scene.interlock.gate import Abort, Forward, Gate, Goal, Send, Stop, Withdrawn
from cell_scene.scene.offline import OfflineScene
from cell_scene.timing import to_ns
from support.cells import CellFiles, box, capability, joint, link, placed
from support.plc_program import PlcProgram

TICK_S = 0.01
BITS = ["door.close", "door.open", "far.close", "far.open", "door.machine", "zone/inside", "scene/ok"]
OUTPUT = {"modbus": {"host": "127.0.0.1"}, "word": "holding/0", "echo": "holding/2", "bits": BITS}


def gantry_cell(folder, second_robot=False, gate=(), **keys):
    """A 100 mm tool moves in x and y. A door closes across x = 1 m, with a zone behind it. Another is at y = 3 m."""
    files = CellFiles(folder)
    urdf = link("foot") + link("bridge") + link("tool", (0.1,) * 3)
    urdf += joint("x", "prismatic", "foot", "bridge", limits=(-1, 4))
    urdf += joint("y", "prismatic", "bridge", "tool", axis=(0, 1, 0), limits=(-2, 2))
    gantry = files.module("gantry", urdf, kind="robot")
    urdf = link("frame") + link("leaf", (0.02, 0.6, 0.4), (0, 0, 0.5))
    urdf += joint("lift", "prismatic", "frame", "leaf", axis=(0, 0, -1), limits=(0, 0.5))
    strokes = [capability("close", ("lift", 500, "mm")), capability("open", ("lift", 0, "mm")), capability("machine")]
    door = files.module("door", urdf, capabilities=strokes)
    modules = [placed("arm", gantry), placed("door", door, (1000, 0, 0)), placed("far", door, (1000, 3000, 0))]
    gates = [{"robot": "arm", "controller": "arm_controller", "name": "arm_gate", **dict(gate)}]
    if second_robot:
        modules.append(placed("other", gantry, joint_state={"x": 0.5, "y": -1.0}))
        gates.append({"robot": "other", "controller": "other_controller", "name": "other_gate"})
    zone = {"name": "inside", "geometry": [box((600, 600, 600), (1500, 0, 0))], "required_by": ["door.machine"]}
    return load_cell(
        files.cell(**{"modules": modules, "gates": gates, "zones": [zone], "plc_outputs": [OUTPUT]} | keys)
    )


class TimedScene(OfflineScene):
    """Its parts and fixtures begin as the cell file has them, and time passes."""

    now_ns = 0

    @property
    def snapshot(self):
        return self.tick(self.now_ns)


class Controller:
    """It follows straight lines between the waypoints, and holds at once when it is canceled."""

    def __init__(self, cell, settings):
        self.gate = Gate(cell, settings, session=1)
        self.columns = [cell.kinematics.column[joint] for joint in self.gate.joints]
        self.position = cell.initial_positions[self.columns]
        self.running = None
        self.is_gate_alive = True

    def move(self, now_s):
        if self.running:
            goal_id, times_s, points = self.running
            self.position = np.array([np.interp(now_s, times_s, values) for values in points.T])
            if now_s >= times_s[-1]:
                self.running = None
                return goal_id
        return None


class Interlocked:
    """``ended`` has each goal's end: "succeeded", "canceled", or the reason for which it was aborted."""

    def __init__(self, cell):
        self.cell = cell
        self.now_s = 0.0
        self.provider = TimedScene(cell)
        self.arbiter = Arbiter(cell, 1, self.now_s)
        self.controllers = {settings.robot: Controller(cell, settings) for settings in cell.gates}
        self.plc = PlcProgram()
        self.is_cpu_running = True
        self.subscribed = ()
        self.report_every = 1  # Ticks, from one joint state for the provider to the next.
        self.strokes = {}
        self.wanted = {}
        self.goals = {}
        self.forwarded_s = {}
        self.ended = {}
        self._ids = count(1)
        self._bits = cell.plc_outputs[0].bits if cell.plc_outputs else ()
        self._states = {name: Status(name, State.IDLE) for name, each in cell.instances.items() if each.capabilities}
        self.wait(2.2)

    def send(self, waypoints, robot=None, speed=0.9, **derivatives):
        controller = self.controllers[robot or self.cell.gates[0].robot]
        lengths = np.abs(np.diff([controller.position, *waypoints], axis=0)).max(axis=1)
        times_s = np.cumsum(np.maximum(lengths / speed, TICK_S))
        goal_id = next(self._ids)
        self.goals[goal_id] = Goal(controller.gate.joints, np.array(waypoints, dtype=float), times_s, **derivatives)
        controller.gate.submit(goal_id, self.goals[goal_id], self.now_s)
        return goal_id

    def run(self, waypoints, robot=None):
        goal_id = self.send(waypoints, robot)
        self.until(lambda: goal_id in self.ended)
        return self.ended[goal_id]

    def want(self, signal, seconds=0.5):
        """The PLC starts this stroke as soon as its bit is true."""
        self.wanted[signal] = seconds

    def stroke(self, signal, seconds=0.5):
        self.want(signal, seconds)
        self.until(lambda: signal not in self.wanted and signal not in self.strokes)

    def start(self, signal, seconds):
        self.strokes[signal] = self.now_s + seconds
        self._say(signal, State.EXECUTE)

    def allows(self, signal):
        return self.plc.allows(self._bits.index(signal))

    def until(self, holds, seconds=20):
        end_s = self.now_s + seconds
        while not holds():
            assert self.now_s < end_s, (self.decision, [each.gate.note for each in self.controllers.values()])
            self.tick()

    def wait(self, seconds):
        for _ in range(round(seconds / TICK_S)):
            self.tick()

    def tick(self):
        self.now_s += TICK_S
        self.provider.now_ns = to_ns(self.now_s)
        self._run_plc()
        for controller in self.controllers.values():
            if (goal_id := controller.move(self.now_s)) is not None:
                self.ended.setdefault(goal_id, "succeeded")
                controller.gate.finished(goal_id, self.now_s)
            positions = dict(zip(controller.gate.joints, controller.position.tolist(), strict=True))
            if round(self.now_s / TICK_S) % self.report_every == 0:
                self.provider.observe_joints(controller.columns, controller.position, to_ns(self.now_s))
                self.provider.move(positions)
            controller.gate.measure(positions, self.now_s)
        self.snapshot = self.provider.tick(to_ns(self.now_s))
        self.decision = self.arbiter.decide(self.snapshot, self.now_s, self.subscribed)
        if self._bits:
            self.plc.word = self.arbiter.exchange(0, self.plc.echo, self.now_s)
        for controller in self.controllers.values():
            if controller.is_gate_alive:
                controller.gate.hear(self.decision, self.now_s)
                for action in controller.gate.step(self.snapshot, self.now_s):
                    self._act(controller, action)

    def _act(self, controller, action):
        match action:
            case Send(claim):
                self.arbiter.hear(claim, self.now_s)
            case Forward(goal_id):
                goal = self.goals[goal_id]
                self.forwarded_s[goal_id] = self.now_s
                times_s = self.now_s + np.append(0, goal.times_s)
                controller.running = goal_id, times_s, np.vstack([controller.position, goal.waypoints])
            case Stop(goal_id):
                controller.running = None
                controller.gate.finished(goal_id, self.now_s)
            case Abort(goal_id, reason):
                self.ended[goal_id] = reason
            case Withdrawn(goal_id):
                self.ended[goal_id] = "canceled"

    def _run_plc(self):
        for signal, end_s in list(self.strokes.items()):
            if self.now_s >= end_s:
                del self.strokes[signal]
                self._say(signal, State.COMPLETE)
        if self.is_cpu_running:
            self.plc.scan(self.now_s)
            for signal in [signal for signal in self.wanted if self.allows(signal)]:
                self.start(signal, self.wanted.pop(signal))
            for signal in self.strokes.keys() & set(self._bits):
                self.plc.use(self._bits.index(signal))
        if round(self.now_s / TICK_S) % 50 == 0:
            for status in self._states.values():
                self.provider.observe_status(status, to_ns(self.now_s))

    def _say(self, signal, state):
        instance, _, name = signal.partition(".")
        self._states[instance] = Status(instance, state, name)
        self.provider.observe_status(self._states[instance], to_ns(self.now_s))
