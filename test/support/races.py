"""A cell on one line, in which the real gates and arbiter race over a bad network while parties die and come back.

Two robots come from the two ends. A door stands at 0, a clamp and a shuttle that can hit each other at 1, and a zone
at 2. Only the geometry is a stand-in. The truth is judged at every tick, by code that shares nothing with them.
"""

import heapq
import random
from collections import Counter
from functools import cache
from itertools import count, pairwise
from math import inf
from typing import NamedTuple

import numpy as np

from cell_scene.interlock.arbiter import Arbitration
from cell_scene.interlock.gate import Abort, Forward, Gatekeeper, Send, Stop, Withdrawn
from cell_scene.interlock.route import Objection
from cell_scene.interlock.spaces import Space
from cell_scene.model.interlock import GateSettings
from support.plc_program import PlcProgram

TICK_S = 0.04
LEASE_S = 0.5
STEP = 0.5
HOMES = {"left": -1.0, "right": 3.0}
PLACES = {"door.close": 0, "door.open": 0, "clamp.press": 1, "shuttle.push": 1, "zone/cell": 2}
SIGNALS = tuple(PLACES)
MODULES = {signal: None if "/" in signal else signal.partition(".")[0] for signal in SIGNALS}


class Scene(NamedTuple):
    """A snapshot. ``strokes`` has for each module what runs, and what completed last."""

    epoch: int
    version: int
    reasons: tuple
    positions: dict
    strokes: dict

    def running(self):
        return [running for running, _ in self.strokes.values() if running]

    def is_filled(self, x):
        is_shut = x == 0 and self.strokes["door"] != ("", "door.open")
        return is_shut or any(PLACES[signal] == x for signal in self.running())


@cache
def space_of(xs):
    poses = np.tile(np.eye(4), (len(xs), 1, 1))
    poses[:, 0, 3] = xs
    return Space(poses, np.full((len(xs), 3), 0.1), np.arange(len(xs), dtype=float))


class LineJudge:
    module_of = MODULES

    def __init__(self):
        self._xs = {}

    def follow(self, scene):
        self._scene = scene

    def is_clear(self, signal, on_paths):
        return PLACES[signal] not in self._scene.positions.values()

    def running(self):
        return self._scene.running()

    def has_completed(self, signal):
        return self._scene.strokes[MODULES[signal]] == ("", signal)

    def joint_count(self, robot):
        return 1

    def position_of(self, robot):
        return (self._scene.positions[robot],)

    def is_same_place(self, robot, a, b):
        return a == b

    def path_space(self, robot, xs):
        self._xs[space := space_of(xs)] = xs
        return space

    place_space = path_space

    def reach_space(self, robot):
        return self.path_space(robot, tuple(np.arange(-1, 3.1, STEP).tolist()))

    def robot_meets(self, robot, space, progress, signal):
        return PLACES[signal] in self._xs[space][int(progress) :]

    def strokes_meet(self, a, b):
        return PLACES[a] == PLACES[b]


class LineRouter:
    joints = ("x",)
    max_age_s = 0.5
    tube_m = 0.01

    def __init__(self, robot):
        self.robot = robot

    def follow(self, scene):
        pass

    def distance_m(self, a, b):
        return abs(a[0] - b[0])

    def plan(self, targets, position):
        return LineRoute(self.robot, way(position[0], targets))


class LineRoute(NamedTuple):
    robot: str
    path: tuple

    def remaining_s(self, progress):
        return (len(self.path) - progress) * TICK_S

    def locate(self, position, progress):
        if position[0] in self.path[progress:]:
            return self.path.index(position[0], progress), 0.0
        return progress, inf

    def objection(self, scene, progress, moving):
        if scene.reasons:
            return Objection("unknown", False)
        rest = self.path[progress:]
        others = [name for name, x in scene.positions.items() if name != self.robot and x in rest]
        filled = [x for x in rest if scene.is_filled(x)]
        if not others and not filled:
            return None
        strokes = [PLACES[signal] for signal in scene.running()]
        return Objection("blocked", set(others) <= set(moving) and set(filled) <= set(strokes))


def way(start, targets):
    xs = [start]
    for a, b in pairwise([start, *targets]):
        xs += [a + (STEP if b > a else -STEP) * step for step in range(1, round(abs(b - a) / STEP) + 1)]
    return tuple(xs)


class Robot:
    def __init__(self, name):
        self.name = name
        self.x = HOMES[name]
        self.ahead = []
        self.goal = self.owner = None
        self.gate = self.scene = self.asked = None


class Races:
    """``tally`` counts goals, strokes and faults. ``crashes`` lists what must never happen.

    fault_rate: The chance in each tick that some party dies. The network is as bad at any rate above zero.
    """

    def __init__(self, seed, fault_rate=0.01, program=PlcProgram):
        self._rng = random.Random(seed)
        self.fault_rate = fault_rate
        self._program = program
        self.now_s = 0.0
        self._events = []
        self._numbers = count(1)
        self._in_order = {}
        self._down_until_s = Counter()
        self.tally = Counter()
        self.crashes = []
        self.done_s = dict.fromkeys([*HOMES, *SIGNALS], 0.0)
        self.robots = [Robot(name) for name in HOMES]
        self._plc = program()
        self._strokes = {}
        self._wanted = {}
        self._true = dict.fromkeys(filter(None, MODULES.values()), ("", ""))
        self._reported = dict(self._true)
        self._seen = dict(HOMES)
        self._arbiter = self._arbiter_scene = None
        self._epoch = 0

    def run(self, goals):
        """Until this many more goals have been asked for."""
        goals += self.tally["goals"]
        while self.tally["goals"] < goals:
            self.tick()
        return self

    def tick(self):
        self.now_s += TICK_S
        while self._events and self._events[0][0] <= self.now_s:
            _, _, action, arguments = heapq.heappop(self._events)
            action(*arguments)
        if self._rng.random() < self.fault_rate:
            self._kill(self._rng.choice(["arbiter", "provider", "cpu", "plc", "controller", *HOMES]))
        self._run_plc()
        for robot in self.robots:
            self._move(robot)
        self._judge_truth()
        self._run_provider()
        self._run_arbiter()
        for robot in self.robots:
            self._run_gate(robot)

    def _judge_truth(self):
        is_shut = self._true["door"] != ("", "door.open")
        taken = [(signal, {PLACES[signal]}) for signal in self._strokes]
        taken += [(robot.name, {robot.x, *robot.ahead}) for robot in self.robots]
        taken += [("the shut door", {0})] if is_shut and not self._true["door"][0] else []
        for index, (a, places) in enumerate(taken):
            self.crashes += [(round(self.now_s, 2), a, b) for b, others in taken[:index] if places & others]

    def _is_up(self, party):
        return self.now_s >= self._down_until_s[party]

    def _kill(self, party):
        self.tally[f"deaths of {party}"] += 1
        self._down_until_s[party] = self.now_s + self._rng.choice([0.0, 0.1, 0.7, 3.0])
        if party == "arbiter":
            self._arbiter = None
        elif party == "provider":
            self._epoch += 1
        elif party == "plc":
            self._plc = self._program()
            for signal in list(self._strokes):
                self._end_stroke(signal, completed="")
        elif party == "controller":
            self._end_goal(self._rng.choice(self.robots))
        for robot in self.robots:
            if party == robot.name:
                robot.gate = robot.asked = None

    def _later(self, delay_s, action, *arguments):
        heapq.heappush(self._events, (self.now_s + delay_s, next(self._numbers), action, arguments))

    def _send(self, action, *arguments):
        """It may be lost, doubled, or overtaken by very much."""
        luck = self._rng.random() if self.fault_rate else 1.0
        if luck > 0.1:
            self._later(self._rng.uniform(0, 0.1) if luck < 0.4 else 0, action, *arguments)
        if luck < 0.02 or 0.1 < luck < 0.12:
            self._later(self._rng.uniform(0, 3), action, *arguments)

    def _stream(self, channel, longest_s, action, *arguments):
        """It is never lost or overtaken, but at times held up."""
        delay_s = self._rng.uniform(0, longest_s) if self.fault_rate and self._rng.random() < 0.1 else 0.0
        self._in_order[channel] = due_s = max(self._in_order.get(channel, 0.0), self.now_s + delay_s)
        heapq.heappush(self._events, (due_s, next(self._numbers), action, arguments))

    def _run_plc(self):
        for signal, end_s in list(self._strokes.items()):
            if self.now_s >= end_s:
                self._end_stroke(signal, completed=signal)
        if not (self._is_up("cpu") and self._is_up("plc")):
            return
        self._plc.scan(self.now_s)
        for bit, signal in enumerate(SIGNALS):
            module = MODULES[signal]
            if self._wants(signal) and self._plc.allows(bit) and not (module and self._true[module][0]):
                self._strokes[signal] = self.now_s + self._rng.choice([0.01, 0.1, 0.3])
                self._wanted[signal] = False
                self.tally["strokes"] += 1
                self.done_s[signal] = self.now_s
                self._report(module, (signal, ""))
            if signal in self._strokes:
                self._plc.use(bit)

    def _wants(self, signal):
        if signal == "door.open":
            return self._true["door"] != ("", signal)
        self._wanted[signal] = self._wanted.get(signal) or self._rng.random() < 0.03
        return self._wanted[signal] and signal not in self._strokes

    def _end_stroke(self, signal, completed):
        del self._strokes[signal]
        self._report(MODULES[signal], ("", completed))

    def _report(self, module, state):
        if module:
            self._true[module] = state
            self._stream("packml", 0.6, self._reported.__setitem__, module, state)

    def _move(self, robot):
        if robot.ahead:
            robot.x = robot.ahead.pop(0)
        elif robot.goal is not None:
            self.tally["goals run"] += 1
            self.done_s[robot.name] = self.now_s
            self._end_goal(robot)
        self._stream((robot.name, "provider"), 0.2, self._seen.__setitem__, robot.name, robot.x)
        self._stream((robot.name, "gate"), 0.2, self._measure, robot, robot.x, self.now_s)

    def _measure(self, robot, x, measured_s):
        if robot.gate:
            robot.gate.measure({"x": x}, self.now_s, self.now_s - measured_s)

    def _start_goal(self, robot, gate, goal, targets):
        self._end_goal(robot)
        robot.owner = gate
        robot.goal = goal
        robot.ahead = list(way(robot.x, targets)[1:])

    def _cancel_goal(self, robot, gate, goal):
        if goal in (None, robot.goal):
            self._end_goal(robot)
        if goal is None:
            self._stream((gate, "results"), 0.3, self._finish, robot, gate, None)

    def _end_goal(self, robot):
        if robot.goal is not None:
            self._stream((robot.owner, "results"), 0.3, self._finish, robot, robot.owner, robot.goal)
        robot.goal = None
        robot.ahead = []

    def _finish(self, robot, gate, goal):
        gate.finished(goal, self.now_s)
        if robot.asked and robot.asked[0] == goal:
            robot.asked = None

    def _run_provider(self):
        scene = None
        if self._is_up("provider"):
            reasons = ("untrusted",) if self._rng.random() < self.fault_rate / 4 else ()
            scene = Scene(self._epoch, next(self._numbers), reasons, dict(self._seen), dict(self._reported))
        self._stream("arbiter", 0.2, setattr, self, "_arbiter_scene", scene)
        for robot in self.robots:
            self._stream((robot.name, "scene"), 0.2, setattr, robot, "scene", scene)

    def _run_arbiter(self):
        if not self._is_up("arbiter"):
            return
        if self._arbiter is None:
            words = {"word": SIGNALS}
            self._arbiter = Arbitration(LineJudge(), HOMES, words, next(self._numbers), self.now_s, LEASE_S, 0.2)
            self._is_reading = False
        decision = self._arbiter.decide(self._arbiter_scene, self.now_s)
        for robot in self.robots:
            self._send(self._hear_decision, robot, decision)
        if self._is_up("plc") and not self._is_reading:
            self._is_reading = True  # A client waits for each answer, so echoes are late, but keep their order.
            self._stream("echoes", 0.7, self._exchange, self._arbiter, self._plc.echo)

    def _exchange(self, arbiter, echo):
        if arbiter is self._arbiter:
            self._is_reading = False
            self._send(self._write, arbiter.exchange(0, echo, self.now_s))

    def _write(self, word):
        self._plc.word = word

    def _hear_decision(self, robot, decision):
        if robot.gate:
            robot.gate.hear(decision, self.now_s)

    def _hear_claim(self, claim):
        if self._arbiter:
            self._arbiter.hear(claim, self.now_s)

    def _run_gate(self, robot):
        if not self._is_up(robot.name):
            return
        if robot.gate is None:
            settings = GateSettings("gate", robot.name, "controller", tracking_error_m=0.01, wait_s=2.0)
            robot.gate = Gatekeeper(LineRouter(robot.name), settings, next(self._numbers), LEASE_S)
        self._run_client(robot)
        gate = robot.gate
        for action in gate.step(robot.scene, self.now_s):
            match action:
                case Send(claim):
                    self._send(self._hear_claim, claim)
                case Forward(goal):
                    self._stream((gate, "goals"), 0.3, self._start_goal, robot, gate, goal, goal[1])
                case Stop(goal):
                    self._stream((gate, "goals"), 0.3, self._cancel_goal, robot, gate, goal)
                case Abort(goal, _) | Withdrawn(goal) if robot.asked and robot.asked[0] == goal:
                    robot.asked = None

    def _run_client(self, robot):
        """It asks at once for the next goal, and now and then cancels or replaces one. Only goals that reach the
        arbiter's queue count as races."""
        luck = self._rng.random()
        if robot.asked and luck < self.fault_rate / 2:
            robot.gate.cancel(robot.asked[0], self.now_s)
        elif robot.asked is None or luck < self.fault_rate:
            home = HOMES[robot.name]
            place = self._rng.choice([0.0, 1.0, 2.0])
            targets = self._rng.choice([(place,), (place, home), (place, robot.x)]) if robot.x == home else (home,)
            goal = next(self._numbers), targets
            robot.asked = [goal, False]
            robot.gate.submit(goal, targets, self.now_s)
        elif robot.gate.state == "waiting" and not robot.asked[1]:
            robot.asked[1] = True
            self.tally["goals"] += 1
