"""How long ago a running cell heard each of its sources, from the provider's diagnostics."""

import time

from cell_scene.ros import topics
from cell_scene.ros.runtime.worker_loop import Entities

_OVERDUE_S = 3.0


class AgeListener:
    def __init__(self, entities: Entities) -> None:
        self._namespace = entities.node.get_namespace()
        self._inbox = entities.inbox(topics.DIAGNOSTICS)
        self._ages_s: dict[str, float] = {}
        self._heard_s = time.monotonic()

    def ages_s(self) -> dict[str, float]:
        """As last reported. Once reports are overdue, the silence is added."""
        for entry in (each for array in self._inbox.take() for each in array.status):
            if entry.hardware_id == self._namespace and entry.name.endswith(": ages"):
                self._ages_s = {each.key: float(each.value) for each in entry.values}
                self._heard_s = time.monotonic()
        silent_s = time.monotonic() - self._heard_s
        return {name: age_s + (silent_s if silent_s > _OVERDUE_S else 0.0) for name, age_s in self._ages_s.items()}
