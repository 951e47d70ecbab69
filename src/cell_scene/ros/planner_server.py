"""Keeps one planner's world equal to the latest snapshot, and says on `scene/applied` what it holds."""

import time
from collections.abc import Callable
from functools import partial

from rclpy.node import Node

from cell_scene.errors import CellSceneError
from cell_scene.messages.cdr import Writer
from cell_scene.planners.backend import Backend
from cell_scene.planners.contract import Contract
from cell_scene.ros import topics
from cell_scene.ros.runtime.follower import POLL_S, Follower
from cell_scene.ros.runtime.worker_loop import Entities, Every, Wait
from cell_scene.scene.snapshot import Reason

REPEAT_S = 0.1
_RETRY_S = 0.5


class PlannerServer:
    """Works on a thread of its own, so a slow planner delays no other. The node need not spin.

    verify_period_s: How often the planner's whole world is read back. Lower notices a restarted planner or a
        meddling client sooner, and costs the planner more. None for a planner that nobody else can reach.
    """

    def __init__(self, node: Node, backend: Backend, verify_period_s: float | None = 1.0) -> None:
        self._contract = Contract(backend)
        self._name = backend.planner.name
        self._digest = backend.cell.digest
        self._repeat = Every(REPEAT_S)
        self._retry = Every(_RETRY_S)
        self._verify = None if verify_period_s is None else Every(verify_period_s)
        self._breach = ""
        self._said: tuple[int, int, int, str] | None = None
        self._entities = Entities(node)
        self._follower = Follower(self._entities, backend.cell)
        self._publisher = self._entities.publisher(topics.APPLIED)
        self._entities.start_loop(f"planner {self._name}", self._step)

    def close(self) -> None:
        self._entities.close()

    def _step(self) -> Wait:
        polled_s = time.monotonic()
        view = self._follower.poll()
        latest = view.received
        if latest is not None and latest is not self._contract.applied and (not self._breach or self._retry.due()):
            self._attempt(partial(self._contract.sync, latest))
        if self._contract.applied is not None and self._verify and self._verify.due():
            self._attempt(self._contract.verify)
        if time.monotonic() - polled_s > POLL_S:  # Trust may have ended while the planner was busy.
            self._report(view.reasons or self._follower.poll().reasons)
            return 0.0, ()
        self._report(view.reasons)
        return POLL_S, (self._follower.snapshots,)

    def _attempt(self, work: Callable[[], None]) -> None:
        try:
            work()
            self._breach = ""
        except CellSceneError as error:
            self._breach = str(error)

    def _report(self, reasons: tuple[Reason, ...]) -> None:
        held = self._contract.applied
        problem = self._breach or " ".join(map(str, reasons))
        news = (held.epoch, held.version, held.revision, problem) if held else (0, 0, 0, problem)
        if self._repeat.due() or news != self._said:
            self._said = news
            self._publisher.publish(_encode_applied(self._name, self._digest, *news))


def _encode_applied(planner: str, digest: str, epoch: int, version: int, revision: int, problem: str) -> bytes:
    """An AppliedRevision. Building the message object would take several times as long."""
    writer = Writer()
    writer.string(planner)
    writer.string(digest)
    for counter in (epoch, version, revision):
        writer.number("Q", counter)
    writer.number("?", not problem)
    writer.string(problem)
    return writer.finish()
