"""The product under test. No other file of the plant imports it."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from cell_scene import load_cell, world_of
from cell_scene.planners.checks import Checker
from cell_scene.sources.feed import SceneFeed

_load = cache(load_cell)


def _objection(result) -> str:
    return "" if result.verdict == "clear" else f"{result.verdict}: {result.text}"


class Product:
    """A provider and a checker, just started. An objection is the text of a verdict, and empty for `clear`."""

    def __init__(self, cell_file: Path) -> None:
        cell = self._cell = _load(cell_file)
        self._feed = SceneFeed(cell)
        self._checker = Checker(cell)
        self._snapshot = None

    def hear(self, topic: str, raw: bytes, now_ns: int) -> None:
        if self._feed.feed(topic, raw, now_ns):
            self._feed.tick(now_ns)

    def tick(self, now_ns: int) -> None:
        self._snapshot = self._feed.tick(now_ns)

    @property
    def revision(self) -> int:
        return self._snapshot.revision

    def doubts(self) -> list[str]:
        """Why the snapshot is untrusted."""
        return [str(reason) for reason in self._snapshot.reasons]

    def notices(self) -> list[str]:
        return [str(notice) for notice in self._snapshot.notices]

    def world(self) -> Mapping:
        """Bodies by ID, each with ``shapes``, their ``key``, a ``pose`` and ``padding_m``."""
        return world_of(self._snapshot)

    def watch(self, joints: Sequence[str], waypoints: Sequence[np.ndarray]) -> Callable[[], str]:
        """A function that gives the objection to a path at the latest snapshot."""
        watch = self._checker.watch(joints, waypoints)
        return lambda: _objection(watch.update(self._snapshot))

    def objection_to_stroke(self, module: str, capability: str) -> str:
        return _objection(self._checker.check_stroke(self._snapshot, module, capability))


class InterlockedProduct(Product):
    """The same with the arbiter and a gate for each arm. A message between them takes one tick of the product."""

    def __init__(self, cell_file: Path) -> None:
        # Imported here, so that a release without an interlock can still be judged.
        from cell_scene.interlock.arbiter import Arbiter
        from cell_scene.interlock.gate import Gate, Goal

        super().__init__(cell_file)
        self._new_goal = Goal
        self._arbiter = Arbiter(self._cell, 1, 0.0)
        self._gates = {each.robot: Gate(self._cell, each, 1) for each in self._cell.gates}
        self._orders = {robot: [] for robot in self._gates}
        self._results = []
        self._claims = []
        self._decision = None
        self._first_ns = None
        self._now_s = 0.0

    def measure(self, positions: Mapping[str, float], now_ns: int) -> None:
        for gate in self._gates.values():
            gate.measure(positions, self._seconds(now_ns))

    def tick(self, now_ns: int) -> None:
        super().tick(now_ns)
        now_s = self._now_s = self._seconds(now_ns)
        for due_s, robot, goal_id in [result for result in self._results if result[0] <= now_s + 1e-9]:
            self._results.remove((due_s, robot, goal_id))
            self._gates[robot].finished(goal_id, now_s)
        for claim in self._claims:
            self._arbiter.hear(claim, now_s)
        self._claims = []
        for robot, gate in self._gates.items():
            if self._decision:
                gate.hear(self._decision, now_s)
            for action in gate.step(self._snapshot, now_s):
                self._do(robot, action)
        self._decision = self._arbiter.decide(self._snapshot, now_s)

    def submit(self, robot: str, goal_id: int, joints: Sequence[str], waypoints, times_s: Sequence[float]) -> None:
        goal = self._new_goal(joints, np.array(waypoints), times_s, np.zeros_like(waypoints))
        self._gates[robot].submit(goal_id, goal, self._now_s)

    def finished(self, robot: str, goal_id: int | None, after_s: float = 0.0) -> None:
        self._results.append((self._now_s + after_s, robot, goal_id))

    def take_orders(self, robot: str) -> list[tuple[str, int, str]]:
        """What the gate has told the controller or its client: "Forward", "Stop" or "Abort", the goal, and why."""
        orders = self._orders[robot]
        self._orders[robot] = []
        return orders

    def exchange(self, echo: int) -> int:
        return self._arbiter.exchange(0, echo, self._now_s)

    def waits_of(self, who: str) -> str:
        text = " ".join(str(wait) for wait in self._decision.waits if wait.who == who)
        return text if text or who in self._gates else self.objection_to_stroke(*who.split("."))

    def _do(self, robot: str, action) -> None:
        order = type(action).__name__
        if order == "Send":
            self._claims.append(action.claim)
        elif action.goal_id is None:
            self.finished(robot, None)
        else:
            self._orders[robot].append((order, action.goal_id, getattr(action, "reason", "")))

    def _seconds(self, now_ns: int) -> float:
        self._first_ns = self._first_ns or now_ns
        return (now_ns - self._first_ns) / 1e9
