"""Stretches of time in which something held, in bounded memory."""

from collections.abc import Iterable
from dataclasses import dataclass

from cell_scene.scene.snapshot import Reason

MAX_EPISODES = 1000


@dataclass
class Episode:
    """``reason`` is worded as when it first counted. ``end_ns`` is None if it lasted to the end."""

    reason: Reason
    start_ns: int
    end_ns: int | None = None


class Episodes:
    """``listed`` is in the order of their starts. Those that end within ``shortest_ns`` are forgotten."""

    def __init__(self, shortest_ns: int = 0) -> None:
        self._shortest_ns = shortest_ns
        self._open: dict[tuple[str, str], Episode] = {}
        self._closed: list[Episode] = []
        self.left_out = 0

    @property
    def listed(self) -> list[Episode]:
        return sorted([*self._closed, *self._open.values()], key=lambda episode: (episode.start_ns, episode.reason))

    def update(self, time_ns: int, holding: Iterable[Reason]) -> None:
        now = {(reason.code, reason.subject): reason for reason in holding}
        for key in [key for key in self._open if key not in now]:
            episode = self._open.pop(key)
            episode.end_ns = time_ns
            if abs(time_ns - episode.start_ns) < self._shortest_ns:
                continue
            if len(self._closed) < MAX_EPISODES:
                self._closed.append(episode)
            else:
                self.left_out += 1
        for key, reason in now.items():
            if key not in self._open:
                self._open[key] = Episode(reason, time_ns)
            elif time_ns - self._open[key].start_ns < self._shortest_ns:
                self._open[key].reason = reason
