"""Finds the other nodes of a cell, and whether they loaded the same files."""

import time
import uuid
from math import inf
from typing import Any

from cell_scene_ros.msg import Peer

from cell_scene.ros import topics
from cell_scene.ros.runtime.worker_loop import Entities

ROLES = ("scene_registry", "scene_provider", "actuation_bridge")
REPEAT_S = 0.25
_FORGET_AFTER_S = 2.0


def gate_role(name: str) -> str:
    return f"scene_gate {name}"


class Peers:
    """Listens from the moment it is made."""

    def __init__(self, entities: Entities) -> None:
        self._node_name = entities.node.get_fully_qualified_name()
        self._inbox = entities.inbox(topics.PEERS)
        self._publisher = entities.publisher(topics.PEERS)
        self._token = uuid.uuid4().hex
        self._heard: dict[str, tuple[Any, float]] = {}
        self._since_s = time.monotonic()
        self.silence_s: dict[str, float] = {}
        """By role, for how long a node that was active has said nothing. One that leaves in good order says so."""
        self._listened_s = self._since_s

    def announce(self, role: str, digest: str) -> None:
        """An empty digest says that this node is not active."""
        age_s = time.monotonic() - self._since_s
        self._publisher.publish(Peer(role=role, node=self._node_name, token=self._token, digest=digest, age_s=age_s))

    def listen(self) -> None:
        now_s = time.monotonic()
        # A stall of our own is no silence of theirs: in one process, they stalled too.
        listened_s = min(now_s - self._listened_s, 2 * REPEAT_S)
        self._listened_s = now_s
        silence_s = {role: seconds + listened_s for role, seconds in self.silence_s.items()}
        for peer in (each for each in self._inbox.take() if each.token != self._token):
            self._heard[peer.token] = peer, now_s
            silence_s[peer.role] = 0.0 if peer.digest else -inf
        self._heard = {token: entry for token, entry in self._heard.items() if now_s - entry[1] < _FORGET_AFTER_S}
        self.silence_s = silence_s

    def wait_for_discovery(self, discovery_s: float) -> None:
        """Silence only means absence once DDS has had its time. Loading the cell has usually used that up."""
        time.sleep(max(0.0, self._since_s + discovery_s - time.monotonic()))

    @property
    def others(self) -> list[Any]:
        return [peer for peer, _ in self._heard.values()]

    @property
    def elders(self) -> list[Any]:
        return [peer for peer, heard_s in self._heard.values() if heard_s - peer.age_s < self._since_s]


def conflicts(peers: list[Any], roles: tuple[str, ...], digest: str) -> list[str]:
    """What stands against running these roles with this digest."""
    found = []
    for peer in (each for each in peers if each.digest):
        if peer.digest != digest:
            found.append(
                f"SCENE_DIGEST_MISMATCH: {peer.node} runs cell files with the digest {peer.digest[:12]}, and these "
                f"have {digest[:12]}. Give all nodes the same files, then run `cell-scene reload` or restart them."
            )
        elif peer.role in roles:
            found.append(
                f"SCENE_ALREADY_RUNNING: {peer.node} is already this cell's {peer.role}. "
                "Stop it, or give the second cell a namespace of its own."
            )
    return found
