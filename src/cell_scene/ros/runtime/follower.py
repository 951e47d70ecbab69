"""The reading end of the provider: its latest snapshot, trusted only while its heartbeat lasts."""

import threading
import time
from dataclasses import dataclass, replace
from functools import cached_property

from cell_scene.errors import CellSceneError
from cell_scene.interlock.lease import Lease
from cell_scene.messages.snapshot import SnapshotCodec
from cell_scene.model.cell import Cell
from cell_scene.ros import topics
from cell_scene.ros.runtime.worker_loop import Entities
from cell_scene.scene.snapshot import CellSnapshot, Reason

POLL_S = 0.05
"""Poll at least this often: a lease is counted from the poll before its heartbeat was found."""

NO_SNAPSHOT = Reason("SCENE_NO_SNAPSHOT", "scene_provider", "No snapshot has arrived. Is scene_provider active?")
PROVIDER_QUIET = Reason(
    "SCENE_PROVIDER_QUIET",
    "scene_provider",
    "No heartbeat vouches for this snapshot: the provider has stopped or is cut off, or this reader lags behind it.",
)


@dataclass(frozen=True)
class View:
    """What a reader knows at one moment.

    received: The latest snapshot, as the provider sent it; ``raw`` is its message.
    doubt: Why that may no longer be the provider's word; None while it is.
    """

    received: CellSnapshot | None = None
    raw: bytes = b""
    doubt: Reason | None = NO_SNAPSHOT

    @cached_property
    def reasons(self) -> tuple[Reason, ...]:
        return (*([self.doubt] if self.doubt else []), *(self.received.reasons if self.received else ()))

    @cached_property
    def snapshot(self) -> CellSnapshot | None:
        """The one to act on: untrusted if there is a doubt."""
        return replace(self.received, reasons=self.reasons) if self.received and self.doubt else self.received


class Follower:
    def __init__(self, entities: Entities, cell: Cell) -> None:
        self.snapshots = entities.inbox(topics.SNAPSHOT, raw=True)
        self.provider_digest = cell.digest
        self._heartbeats = entities.inbox(topics.HEARTBEAT)
        self._codec = SnapshotCodec(cell)
        self._lease = Lease()
        self._lock = threading.Lock()
        self._polled_s = time.monotonic()
        self._heard_s: float | None = None
        self._unread: tuple[bytes, Reason] | None = None
        self._view = View()

    def poll(self) -> View:
        """The same view while nothing has changed. Any thread may call it."""
        with self._lock:
            since_s = self._polled_s
            self._polled_s = time.monotonic()
            heartbeats = self._heartbeats.take()
            for raw in self.snapshots.take():
                self._read(raw)
            for heartbeat in heartbeats:
                self.provider_digest = heartbeat.digest
                # The first after a silence may have been made before it, by a provider that stalled while sending.
                if self._heard_s is None or self._polled_s - self._heard_s <= heartbeat.lease_s:
                    self._lease.hear(heartbeat.epoch, heartbeat.version, since_s + heartbeat.lease_s, since_s)
                self._heard_s = self._polled_s
            if (doubt := self._doubt()) is not self._view.doubt:
                self._view = View(self._view.received, self._view.raw, doubt)
            return self._view

    def change_cell(self, cell: Cell) -> None:
        with self._lock:
            self._codec = SnapshotCodec(cell)
            if self._unread is not None:
                self._read(self._unread[0])

    def _doubt(self) -> Reason | None:
        if self._unread is not None:
            return self._unread[1]
        if self._view.received is None:
            return NO_SNAPSHOT
        return None if self._lease.remaining_s(time.monotonic()) > 0 else PROVIDER_QUIET

    def _read(self, raw: bytes) -> None:
        try:
            snapshot = self._codec.decode(raw)
        except CellSceneError as error:
            self._unread = raw, Reason("SCENE_SNAPSHOT_UNREADABLE", "scene_provider", str(error))
            return
        self._unread = None
        self._lease.hold(snapshot.epoch, snapshot.version)
        self._view = View(snapshot, raw, self._view.doubt)
