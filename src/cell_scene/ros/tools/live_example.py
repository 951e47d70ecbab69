"""The example, live: a simulated PLC, camera and arm run its plan, and a planner's client says what it sees."""

from collections.abc import Iterator
from typing import Any

from cell_scene.example import PROBE_JOINTS, PROBE_PATH
from cell_scene.model.cell import Cell
from cell_scene.planners.checks import Checker
from cell_scene.replay.simulation import STEP_NS, simulate_cycle
from cell_scene.ros.client import SceneClient
from cell_scene.ros.nodes.inputs import STATUS_DEPTH, message_class
from cell_scene.ros.runtime.clock import ReceivingClock
from cell_scene.ros.runtime.worker_loop import Entities, Wait
from cell_scene.ros.topics import Topic, reliable
from cell_scene.timing import SECOND_NS


def start_live_example(entities: Entities, cell: Cell) -> None:
    entities.start_loop("simulator", _Simulator(entities, cell).step)
    entities.start_loop("narrator", _Narrator(entities.enter_context(SceneClient(cell, node=entities.node))).step)


class _Simulator:
    def __init__(self, entities: Entities, cell: Cell) -> None:
        self._clock = ReceivingClock(entities.node)
        # One cycle is made ahead, to learn its topics: a publisher needs time to be found before it first speaks.
        types = {topic: type_name for _, topic, type_name, _ in simulate_cycle(cell)}
        self._publishers = {
            topic: entities.publisher(Topic(topic, message_class(type_name), reliable(STATUS_DEPTH)))
            for topic, type_name in types.items()
        }
        self._messages = self._cycles(cell, self._clock.now_ns() + SECOND_NS)
        self._next = next(self._messages)

    def step(self) -> Wait:
        while (wait_ns := self._next[0] - self._clock.now_ns()) <= 0:
            _, publisher, raw = self._next
            publisher.publish(raw)
            self._next = next(self._messages)
        return wait_ns / SECOND_NS, ()

    def _cycles(self, cell: Cell, start_ns: int) -> Iterator[tuple[int, Any, bytes]]:
        while True:
            for elapsed_ns, topic, _, raw in simulate_cycle(cell, start_ns):
                yield (due_ns := start_ns + elapsed_ns), self._publishers[topic], raw
            start_ns = due_ns + STEP_NS


class _Narrator:
    """Prints a line whenever the jaws, the grip or the trust change."""

    def __init__(self, scene: SceneClient) -> None:
        self._scene = scene
        self._checker = Checker(scene.cell)
        self._said = ""

    def step(self) -> Wait:
        if (snapshot := self._scene.snapshot) is not None:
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
        return 0.1, ()
