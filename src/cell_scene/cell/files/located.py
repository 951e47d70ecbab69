"""Plain mappings and lists that remember where each of their values was written."""

from enum import Enum
from typing import Any

from cell_scene.model.findings import Place

type Key = str | int


class _Blank(Enum):
    BLANK = ""

    def __str__(self) -> str:
        return "empty"


BLANK = _Blank.BLANK
"""What follows a key that has no value. Unlike `null` it is refused wherever it is read: the line is half typed."""


class Located:
    """``damaged``: something in it was refused and left out, so what seems to be missing here may not be.

    ``lost`` has the keys that were left out at this very level, and those that a misspelt key may have meant.
    """

    start: Place
    places: Any
    damaged = False
    lost: frozenset[Key] = frozenset()

    def place(self, *path: Key) -> Place:
        """Of the value at this path or, if there is none, of the nearest one around it."""
        place = self.start
        value = self
        for key in path:
            if not holds(value, key):
                break
            place = value.places[key]
            value = value[key]  # type: ignore[index]
        return place


class Map(dict[str, Any], Located):
    """Keys are always text, as written."""

    known_keys: tuple[str, ...] = ()

    def __init__(self, start: Place) -> None:
        self.start = start
        self.places: dict[str, Place] = {}

    def put(self, key: str, value: object, place: Place) -> None:
        self[key] = value
        self.places[key] = place


class Items(list[Any], Located):
    def __init__(self, start: Place) -> None:
        self.start = start
        self.places: list[Place] = []

    def put(self, value: object, place: Place) -> None:
        self.append(value)
        self.places.append(place)


def holds(value: object, key: Key) -> bool:
    if isinstance(value, Items):
        return isinstance(key, int) and key < len(value)
    return isinstance(value, Map) and key in value
