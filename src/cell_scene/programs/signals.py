"""What the steps of a plan so far say about the modules' signals."""

from collections.abc import Iterator

from cell_scene.model.cell import Capability, Condition, Signal


class Signals:
    """A signal is known only by the postconditions of the last step that had any for it."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, str], tuple[int, list[Condition]]] = {}

    def complete(self, step_number: int, capability: Capability) -> None:
        for condition in capability.postconditions:
            same = [each for each in capability.postconditions if _signal(each) == _signal(condition)]
            self._known[_signal(condition)] = step_number, same

    def objections(self, capability: Capability) -> Iterator[str]:
        """In words, each precondition that cannot hold."""
        for needed in capability.preconditions:
            number, known = self._known.get(_signal(needed), (0, []))
            if known and not _can_all_hold([needed, *known]):
                yield f"{_text(needed)}, but step {number} left {' and '.join(map(_text, known))}"


def _signal(condition: Condition) -> tuple[str, str]:
    return condition.instance, condition.signal


def _text(condition: Condition) -> str:
    value = str(condition.value).lower() if isinstance(condition.value, bool) else condition.value
    return f"{condition.instance}.{condition.signal} {condition.operator} {value}"


def _can_all_hold(conditions: list[Condition]) -> bool:
    """If any value meets them all, then one does that they name, or that lies between or beyond those."""
    named = [each.value for each in conditions]
    numbers = [value for value in named if not isinstance(value, str)]
    values: list[Signal] = [*named, "".join(map(str, named)) + "?"] if len(numbers) < len(named) else []
    if any(isinstance(value, bool) for value in named):
        values += [False, True]
    else:
        values += [(a + b) / 2 + step for a in numbers for b in numbers for step in (-1, 0, 1)]
    return any(all(each.holds({each.signal: value}) is not False for each in conditions) for value in values)
