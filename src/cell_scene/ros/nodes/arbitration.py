"""The bridge's side of the interlock: claims in; decisions, permits, zones and the PLC's outputs out."""

import threading
import time
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from std_msgs.msg import Bool

from cell_scene.interlock.arbiter import Arbiter
from cell_scene.interlock.messages import Decision
from cell_scene.model.cell import Cell
from cell_scene.model.interlock import permit_signal, zone_signal
from cell_scene.plc.outputs import PlcOutputs
from cell_scene.ros import topics
from cell_scene.ros.nodes.interlock_messages import claim_of, decision_message
from cell_scene.ros.runtime.cell_node import CellNode, number
from cell_scene.ros.runtime.follower import Follower
from cell_scene.ros.runtime.services import Refusal
from cell_scene.ros.runtime.worker_loop import Alarm, Entities, Every, Wait

_DECIDE_EVERY_S = 0.02
_REPEAT_S = 0.1
_IDLE_S = 0.1


class Arbitration:
    """Decides on a thread of its own, since a proof can be long. Another thread repeats the answers, or voids them.

    scene_is_ok: The latest `scene/ok`, which its owner sets.
    """

    def __init__(self, node: CellNode, entities: Entities, cell: Cell) -> None:
        self._node = node
        self._has_parties = bool(cell.gates or cell.plc_outputs)
        self._gate_names = ", ".join(gate.name for gate in cell.gates)
        self._follower = Follower(entities, cell)
        lease_s = number(node, "lease_s")
        self._arbiter = Arbiter(cell, time.time_ns(), time.monotonic(), lease_s, number(node, "max_lag_s"))
        self._claims = entities.inbox(topics.CLAIMS)
        self._decisions = entities.publisher(topics.DECISIONS)
        self._publishers = {signal: entities.publisher(topic) for signal, topic in _signal_topics(cell).items()}
        self._publishing = threading.Lock()
        self._subscribed: frozenset[str] = frozenset()
        self._decision: Decision | None = None
        self._repeat = Every(_REPEAT_S)
        self.scene_is_ok = False
        entities.on_close(self._withdraw_all)
        self._echoes = Alarm(entities)
        self._plc = entities.enter_context(closing(PlcOutputs(cell, self._arbiter, self._echoes.ring)))
        self._plc.start()
        entities.start_loop("arbiter", self._step)

    def repeat_signals(self) -> None:
        """A permit or a zone that no PLC output names is judged only while its topic has a subscriber."""
        self._subscribed = frozenset(name for name, each in self._publishers.items() if each.get_subscription_count())
        self._publish_signals()

    def diagnose(self) -> Iterator[Any]:
        decision = self._decision
        if decision is None:
            return
        problems = self._arbiter.problems(time.monotonic())
        message = "\n".join([*problems, *map(str, decision.waits)]) or "nothing waits"
        facts = {"yes": ", ".join(decision.yes), "moving": ", ".join(decision.moving), "gates": self._gate_names}
        yield self._node.status(
            "interlock", DiagnosticStatus.ERROR if problems else DiagnosticStatus.OK, message, facts
        )

    def _step(self) -> Wait:
        claims = self._claims.take()
        for claim in claims:
            self._arbiter.hear(claim_of(claim), time.monotonic())
        now_s = time.monotonic()
        view = self._follower.poll()
        snapshot = view.received if view.doubt is None else None
        decision = self._arbiter.decide(snapshot, now_s, subscribed=self._subscribed, ok=self.scene_is_ok)
        before = self._decision
        self._decision = decision
        has_changed = decision.differs_from(before)
        if has_changed or claims or self._repeat.due():
            self._decisions.publish(decision_message(decision))
        if before is None or decision.yes != before.yes:
            self._publish_signals()
        if has_changed:
            self._plc.nudge()
        if not (self._has_parties or self._subscribed):
            return _IDLE_S / 2, ()
        return _DECIDE_EVERY_S, (self._claims, self._follower.snapshots, self._echoes)

    def _publish_signals(self) -> None:
        with self._publishing:  # Or one thread's old yes could follow the other's no.
            yes = self._arbiter.yes(time.monotonic())
            for signal in self._subscribed:
                self._publishers[signal].publish(Bool(data=signal in yes))

    def _withdraw_all(self) -> None:
        for publisher in self._publishers.values():
            publisher.publish(Bool(data=False))


def _signal_topics(cell: Cell) -> dict[str, topics.Topic]:
    strokes = [(name, capability) for name, instance in cell.instances.items() for capability in instance.capabilities]
    by_signal = {permit_signal(*stroke): topics.permit(*stroke) for stroke in strokes}
    by_signal |= {zone_signal(zone.name): topics.zone(zone.name) for zone in cell.zones}
    if len({topic.name for topic in by_signal.values()}) < len(strokes) + len(cell.zones):
        text = "Two capabilities or zones would share a topic, since their names differ only in punctuation."
        raise Refusal("SCENE_PERMIT_AMBIGUOUS", f"{text} Rename one of them, or its instance.")
    return by_signal
