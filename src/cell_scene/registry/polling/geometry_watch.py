"""A planner keeps the geometry that it was built with, so a source must go on giving the same."""

import operator
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, is_dataclass
from itertools import compress, cycle
from typing import Any

import numpy as np

from cell_scene.registry.catalog.refs import SceneCollisionRole
from cell_scene.registry.catalog.registration import SceneEntityRegistration
from cell_scene.registry.polling.faults import FaultKind, SceneFault, source_failure
from cell_scene.registry.state import FixedGeometry


def _content(value: Any) -> object:
    """A copy of the data in a description, for `==`. Any other object, such as a live body, stands for itself."""
    if isinstance(value, str | float | int):
        return value
    if isinstance(value, list | tuple):
        return [_content(item) for item in value]
    if isinstance(value, np.ndarray):
        return value.shape, value.tobytes()
    if isinstance(value, Mapping):
        return {key: _content(item) for key, item in value.items()}
    if is_dataclass(value) and not hasattr(value, "get_local_pose"):
        return type(value), [_content(getattr(value, field.name)) for field in fields(value)]
    return [value]  # A list compares its items by identity first.


class GeometryWatch:
    """A new object is examined at once. Those returned before take turns, in case one was altered in place."""

    def __init__(self, registrations: Sequence[SceneEntityRegistration]) -> None:
        self._entity_ids: list[str] = []
        self._getters: list[Callable[[], object]] = []
        self._objects: list[object] = []
        self._contents: list[object] = []
        for item in registrations:
            source = item.geometry_provider
            if source is None or item.collision_role is SceneCollisionRole.NONE or type(source) is FixedGeometry:
                continue
            geometry = source.get_geometry()
            if _is_comparable(content := _content(geometry), source.get_geometry()):
                self._entity_ids.append(item.ref.entity_id)
                self._getters.append(source.get_geometry)
                self._objects.append(geometry)
                self._contents.append(content)
        self._indices = range(len(self._getters))
        self._turns = cycle(self._indices)
        self._faults: dict[int, SceneFault] = {}

    def faults(self) -> list[SceneFault]:
        if not self._getters:
            return []
        try:
            replaced = compress(self._indices, map(operator.is_not, map(operator.call, self._getters), self._objects))
            suspects = {next(self._turns), *self._faults, *replaced}
        except Exception:  # Asking them one by one names the source that failed.
            suspects = set(self._indices)
        self._faults = {index: fault for index in sorted(suspects) if (fault := self._examine(index))}
        return list(self._faults.values())

    def _examine(self, index: int) -> SceneFault | None:
        try:
            if _content(self._getters[index]()) == self._contents[index]:
                return None
        except Exception as error:
            return source_failure(self._entity_ids[index], error, "geometry")
        message = "its geometry changed; build the planner's world and the provider again"
        return SceneFault(self._entity_ids[index], FaultKind.GEOMETRY_CHANGED, message)


def _is_comparable(content: object, again: object) -> bool:
    """Not so for a source that builds, at each call, a new object whose `==` says nothing."""
    with suppress(ValueError, RuntimeError):  # What numpy and torch raise for the truth of an array.
        return content == _content(again)
    return False
