"""Reads YAML and JSON as plain values that know their lines. Scalars stay text, so no name turns into a number."""

from collections.abc import Iterator
from pathlib import Path

import yaml

from cell_scene.trajectories.fields import Fields
from cell_scene.trajectories.found import Unreadable

MAX_NESTING = 32
MAX_VALUES = 5_000_000
"""With every alias written out."""


def documents_in(path: Path, text: str) -> list[object]:
    """Raises Unreadable."""
    try:
        return list(_Reader(path, text).documents())
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        remedy = "Check the brackets and the indentation there, and remove any line that is no part of a message."
        raise Unreadable(f"{path}:{line}", f"This is neither YAML nor JSON: {error.problem}.", remedy) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise Unreadable(f"{path}:{line}", "The line holds a control character.", "Save it as UTF-8 text.") from None


class _Reader:
    """Builds values from PyYAML's events, which lets the limits act before anything large is built."""

    def __init__(self, path: Path, text: str) -> None:
        self._path = path
        self._events: Iterator[yaml.Event] = yaml.parse(text, yaml.CSafeLoader)
        self._anchors: dict[str | None, tuple[object, int]] = {}
        self._count = 0

    def documents(self) -> Iterator[object]:
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                yield self._value(event, 0)

    def _where(self, event: yaml.Event) -> str:
        return f"{self._path}:{event.start_mark.line + 1}"  # type: ignore[union-attr]

    def _value(self, event: yaml.Event, depth: int) -> object:
        assert isinstance(event, yaml.NodeEvent)
        before = self._count
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise Unreadable(self._where(event), f"*{event.anchor} names no earlier list.", "Write the value out.")
            value, count = self._anchors[event.anchor]
            self._count += count
        else:
            self._count += 1
            value = self._written_value(event, depth)
            # Writers repeat lists of numbers and times. Nested aliases could go deeper than the limit.
            if event.anchor and _is_flat(value):
                self._anchors[event.anchor] = value, self._count - before
        if self._count > MAX_VALUES:
            raise Unreadable(self._where(event), f"The file holds over {MAX_VALUES:,} values.", "Split it.")
        return value

    def _written_value(self, event: yaml.Event, depth: int) -> object:
        if isinstance(event, yaml.ScalarEvent):
            if event.value == "...":
                remedy = "Record it again with `ros2 topic echo --full-length`."
                raise Unreadable(self._where(event), "A list is cut short here, with '...'.", remedy)
            return event.value
        if depth >= MAX_NESTING:
            raise Unreadable(self._where(event), f"Values are nested over {MAX_NESTING} deep.", "Flatten them.")
        if isinstance(event, yaml.MappingStartEvent):
            return self._mapping(Fields(self._where(event)), depth + 1)
        items = []
        while not isinstance(item := next(self._events), yaml.SequenceEndEvent):
            items.append(self._value(item, depth + 1))
        return items

    def _mapping(self, fields: Fields, depth: int) -> Fields:
        while not isinstance(key := next(self._events), yaml.MappingEndEvent):
            if not isinstance(key, yaml.ScalarEvent):
                raise Unreadable(self._where(key), "This key is not plain text.", "Write it out.")
            if key.value in fields:
                raise Unreadable(self._where(key), f"`{key.value}` is repeated.", "Put a line `---` between messages.")
            fields[key.value] = self._value(next(self._events), depth)
        return fields


def _is_flat(value: object) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return all(isinstance(item, str) for item in items)
