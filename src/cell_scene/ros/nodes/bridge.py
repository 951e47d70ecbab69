"""`actuation_bridge`: keeps the planners up to date, says whether they are, and answers checks."""

import time
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

from cell_scene_ros.msg import JointRanges, SceneSnapshot
from diagnostic_msgs.msg import DiagnosticStatus
from std_msgs.msg import Bool, Header

from cell_scene.interlock.status import Interlock
from cell_scene.messages.snapshot import SnapshotCodec
from cell_scene.model.cell import Cell
from cell_scene.planners.backend import PlannerAway
from cell_scene.proof.compile import ensure_compiled
from cell_scene.ros import topics
from cell_scene.ros.nodes.arbitration import Arbitration
from cell_scene.ros.nodes.backends import MOVE_GROUP, backend_for, served_planners
from cell_scene.ros.nodes.checking import CheckServices, TrajectoryRequests, Watches
from cell_scene.ros.nodes.plc_relay import relay_plc_states
from cell_scene.ros.nodes.validator import prove_contract
from cell_scene.ros.planner_server import PlannerServer
from cell_scene.ros.runtime.cell_node import CellNode, Diagnose, declare, number
from cell_scene.ros.runtime.clock import stamp_of
from cell_scene.ros.runtime.follower import POLL_S, Follower
from cell_scene.ros.runtime.worker_loop import Entities, Wait, latched_bytes
from cell_scene.scene.snapshot import CellSnapshot


class BridgeNode(CellNode):
    role = "actuation_bridge"

    def declare_own_parameters(self) -> None:
        declare(self, "lease_s", 0.5, "A planner that has not reported for this long holds nothing.")
        declare(self, "max_lag_s", 0.2, "How far a planner, a permit or a watched verdict may lag behind the snapshot.")
        declare(self, "verify_period_s", 1.0, "How often move_group's whole world is read back.")

    def prepare(self, cell: Cell) -> None:
        ensure_compiled()

    def serve(self, cell: Cell, entities: Entities) -> Diagnose:
        raw = latched_bytes(self, topics.SNAPSHOT)  # A bridge that restarts must not empty a running planner.
        latest = SnapshotCodec(cell).decode(raw) if raw else None
        for planner in served_planners(cell):
            backend = backend_for(cell, planner, self)
            entities.callback(backend.close)
            with suppress(PlannerAway):  # It is filled when it appears, and scene/ok waits for that.
                prove_contract(backend, latest)
            verify_period_s = number(self, "verify_period_s") if planner.backend == MOVE_GROUP else None
            entities.enter_context(closing(PlannerServer(self, backend, verify_period_s)))
        relay_plc_states(entities, cell, self.receiving_clock)
        overseer = _Overseer(self, cell, entities)
        entities.start_loop("interlock", overseer.step)
        return overseer.diagnose


class _Overseer:
    """Publishes all that is periodic. It does no slow work itself, so that a verdict cannot outlive its grounds."""

    def __init__(self, node: BridgeNode, cell: Cell, entities: Entities) -> None:
        self._node = node
        self._cell = cell
        self._follower = Follower(entities, cell)
        self._interlock = Interlock(cell, number(node, "lease_s"), number(node, "max_lag_s"))
        self._applied = entities.inbox(topics.APPLIED)
        self._ok = entities.publisher(topics.OK)
        entities.on_close(lambda: self._ok.publish(Bool(data=False)))
        self._ranges = entities.publisher(topics.JOINT_RANGES)
        self._recovery = entities.publisher(topics.RECOVERY)
        self._recovery.publish(SceneSnapshot())  # Tells a provider that there is nothing to wait for.
        requests = TrajectoryRequests(entities, cell, node.receiving_clock)
        self._arbitration = Arbitration(node, entities, cell)
        self._watches = Watches(entities, cell, self._follower, number(node, "max_lag_s"), requests)
        CheckServices(entities, cell, self._follower, requests)
        self._passed_on: CellSnapshot | None = None
        self._stepped_s = time.monotonic()
        self._problems: dict[str, str] = {}

    def step(self) -> Wait:
        since_s = self._stepped_s
        now_s = time.monotonic()
        self._stepped_s = now_s
        for report in self._applied.take():
            self._interlock.hear(report, since_s)
        view = self._follower.poll()
        if view.received is not None:
            self._interlock.see(view.received, now_s)
            self._pass_on(view.received, view.raw)
        self._problems = self._interlock.problems(now_s)
        is_ok = not (view.reasons or self._problems or self._node.conflicts)
        self._ok.publish(Bool(data=is_ok))
        self._arbitration.scene_is_ok = is_ok
        self._arbitration.repeat_signals()
        self._watches.publish(view)
        return POLL_S, ()

    def diagnose(self) -> Iterator[Any]:
        yield from self._arbitration.diagnose()
        for planner in self._cell.planners:
            problem = self._problems.get(planner.name)
            report = self._interlock.report_of(planner.name)
            facts: dict[str, object] = {"backend": planner.backend}
            if report is not None:
                facts |= {"version": report.version, "collision_revision": report.collision_revision}
            level = DiagnosticStatus.ERROR if problem else DiagnosticStatus.OK
            yield self._node.status(f"planner {planner.name}", level, problem or "up to date", facts)

    def _pass_on(self, snapshot: CellSnapshot, raw: bytes) -> None:
        before = self._passed_on
        self._passed_on = snapshot
        if snapshot is before:
            return
        self._recovery.publish(raw)
        low, high = snapshot.joint_ranges.T.tolist()
        self._ranges.publish(
            JointRanges(
                header=Header(stamp=stamp_of(snapshot.stamp_ns), frame_id=self._cell.world_frame),
                epoch=snapshot.epoch,
                version=snapshot.version,
                names=list(self._cell.kinematics.column),
                low=low,
                high=high,
            )
        )
