"""PackML on a topic of any type, read by field path from the message objects of rclpy or rosbags."""

import re
from collections.abc import Callable
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np

from cell_scene.actuation.mapping import Translator, Unreadable
from cell_scene.errors import near_matches
from cell_scene.model.cell import Cell
from cell_scene.model.plc import PlcSource
from cell_scene.scene.provider import CellProvider


class MappedTopic:
    def __init__(self, source: PlcSource, cell: Cell) -> None:
        self.topic = str(source.topic)
        self.type = str(source.type)
        self.instances = tuple(source.modules)
        self._translator = Translator(source, cell.instances)
        self._paths = {address: _steps_of(address) for address in source.addresses}

    def hear(self, message: object, provider: CellProvider, now_ns: int) -> None:
        """A field that does not fit widens the modules that need it, and is reported."""
        values = {address: self._value(message, address) for address in self._paths}
        for status, lost in self._translator.translate(values, now_ns):
            if lost:
                provider.source_lost(status.instance, status.why_unknown)
            else:
                provider.observe_status(status, now_ns)
                if self._translator.watchdog_s is not None:
                    provider.source_alive(status.instance, now_ns, self._translator.watchdog_s)

    def forget(self) -> None:
        self._translator.lose("")

    def _value(self, message: Any, address: str) -> object:
        try:
            for step in self._paths[address]:
                message = step(message)
        except AttributeError as error:
            near = near_matches(error.name or "", dir(message))
            return Unreadable(f"{self.type} has no field {address}" + (f" (did you mean {near[0]!r}?)" if near else ""))
        except (IndexError, TypeError):
            return Unreadable(f"a message on {self.topic} has no element {address}")
        if isinstance(message, bytes) and len(message) == 1:  # rclpy's form of a `byte` field.
            return message[0]
        return message.tolist() if isinstance(message, np.generic | np.ndarray) else message


def _steps_of(address: str) -> list[Callable[[Any], Any]]:
    return [itemgetter(int(word)) if word.isdigit() else attrgetter(word) for word in re.findall(r"\w+", address)]


def mapped_topics(cell: Cell) -> list[MappedTopic]:
    return [MappedTopic(source, cell) for source in cell.packml_sources if source.topic]
