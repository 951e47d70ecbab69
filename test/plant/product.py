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
        cell = _load(cell_file)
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
