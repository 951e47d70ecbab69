"""Fills a loop's ``${item}`` into the values of its steps."""

import re
from collections.abc import Mapping

from cell_scene.cell.files.validation import shown
from cell_scene.model.findings import Findings, Place

_REFERENCE = re.compile(r"\$\{([^{}.]+)(?:\.([^{}]+))?\}")
_LARGEST_NUMBER = 1e9


class Items:
    """The items of the loops around a step, by the names that the loops give them.

    An item that is a mapping gives ``${item.KEY}``. By itself, it stands for its `name`, if it has one.
    """

    def __init__(self, findings: Findings, items: Mapping[str, object] | None = None) -> None:
        self._findings = findings
        self._items = items or {}

    def within(self, name: str, item: object) -> "Items":
        return Items(self._findings, {**self._items, name: item})

    def filled(self, value: object) -> object:
        """A reference that is the whole value keeps its type. One that names no item is left as it is."""
        if not isinstance(value, str) or "${" not in value:
            return value
        if whole := _REFERENCE.fullmatch(value):
            return self._value_of(whole)
        return _REFERENCE.sub(lambda reference: str(self._value_of(reference)), value)

    def text(self, value: object) -> str:
        return str(self.filled(value))

    def number(self, value: object, place: Place) -> float | None:
        """None once there is a finding."""
        filled = self.filled(value)
        if isinstance(filled, int | float) and not isinstance(filled, bool) and abs(filled) <= _LARGEST_NUMBER:
            return float(filled)
        self._refuse(value, filled, "a number", place)
        return None

    def numbers(self, value: object, place: Place, count: int | None = None) -> list[float] | None:
        """None once there is a finding."""
        filled = self.filled(value)
        if not isinstance(filled, list | tuple) or count not in (None, len(filled)):
            self._refuse(value, filled, "a list of numbers" if count is None else f"a list of {count} numbers", place)
            return None
        numbers = [number for each in filled if (number := self.number(each, place)) is not None]
        return numbers if len(numbers) == len(filled) else None

    def _value_of(self, reference: re.Match[str]) -> object:
        name, key = reference.groups()
        if name not in self._items:
            return reference[0]
        item = self._items[name]
        if key is None:
            return item.get("name", item) if isinstance(item, dict) else item
        return item.get(key, reference[0]) if isinstance(item, dict) else reference[0]

    def _refuse(self, written: object, filled: object, wanted: str, place: Place) -> None:
        if isinstance(filled, str) and "${" in filled:
            known = [f"${{{name}}}" for name in self._items]
            known += [
                f"${{{name}.{key}}}" for name, item in self._items.items() if isinstance(item, dict) for key in item
            ]
            self._findings.unknown("SCENE_PLAN_INVALID", place, "No loop around this step gives", filled, known)
        else:
            origin = "This" if filled is written else str(written)
            cause = f"{origin} is {shown(filled)}, and must be {wanted}."
            self._findings.add("SCENE_PLAN_INVALID", place, cause, "Correct it; decimals take a point.")
