"""Turns what a model objects to into findings, and keeps the rest of the file for the checks that follow."""

import re
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from cell_scene.cell.files.located import BLANK, Items, Key, Map, holds
from cell_scene.cell.files.misplaced import refuse_misplaced
from cell_scene.errors import near_matches
from cell_scene.model.findings import MAX_SUGGESTIONS, Findings

_SCHEMA = "OCM_SCHEMA_INVALID"
_WANTED = {
    "float": "a number",
    "finite": "a finite number",
    "int": "a whole number",
    "bool": "true or false",
    "string": "text",
    "model": "keys and values",
    "dict": "keys and values",
    "list": "a list",
    "tuple": "a list",
}
_BOUNDS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}

type _Trail = list[tuple[Any, Key]]
"""The containers from the root down to a value, each with the key that leads on."""


def validate[Model: BaseModel](model: type[Model], document: Map, findings: Findings) -> Model | None:
    """Whatever is refused is reported and taken out of ``document``, so that the rest can still be judged.

    So a model that comes back is whole only if no refusal was added. None: a required top-level key is lost.
    """
    report = True
    while True:
        try:
            entry = model.model_validate(document)
        except ValidationError as failure:
            faults = [(_trail_of(document, error), error) for error in failure.errors(include_url=False)]
        else:
            refuse_misplaced(document, findings)
            return entry
        if report:
            _report(faults, document, findings)
        report = False
        if not all(trail for trail, _ in faults):
            return None
        _take_out([trail for trail, _ in faults])


def _trail_of(document: Map, error: ErrorDetails) -> _Trail:
    """An error's path also names the branches of unions, which are no keys of the file."""
    trail: _Trail = []
    value: Any = document
    for key in error["loc"]:
        if holds(value, key):
            trail.append((value, key))
            value = value[key]
    return trail


def _take_out(trails: list[_Trail]) -> None:
    doomed: dict[tuple[int, Key], Any] = {}
    for trail in trails:
        for container, _ in trail:
            container.damaged = True
        # A list of numbers that lost one would mean something else, so it goes whole.
        while len(trail) > 1 and isinstance(trail[-1][0], Items) and not isinstance(_value_at(trail), Map):
            trail = trail[:-1]
        container, key = trail[-1]
        doomed[id(container), key] = container
    for (_, key), container in sorted(doomed.items(), reverse=True):
        del container[key], container.places[key]
        if len(container.lost) < MAX_SUGGESTIONS:
            known = getattr(container, "known_keys", ())
            container.lost |= {key, *(() if key in known else near_matches(str(key), known))}


def _value_at(trail: _Trail) -> Any:
    container, key = trail[-1]
    return container[key]


def _report(faults: list[tuple[_Trail, ErrorDetails]], document: Map, findings: Findings) -> None:
    paths = [tuple(key for _, key in trail) for trail, _ in faults]
    around_a_fault = {path[:length] for path in paths for length in range(len(path))}
    unknown = {path for path, (_, error) in zip(paths, faults, strict=True) if error["type"] == "extra_forbidden"}
    reported = set()
    for (trail, error), path in zip(faults, paths, strict=True):
        place = document.place(*path)
        value = _value_at(trail) if trail else document
        if error["type"] == "extra_forbidden":
            name = str(path[-1])
            known = getattr(trail[-1][0], "known_keys", ())
            findings.unknown(_SCHEMA, place, f"{_subject(path[:-1])} takes no key", name, known)
        elif error["type"] == "missing" and isinstance(value, Map):
            name = str(error["loc"][-1])
            if not near_matches(name, (key for key in value if (*path, key) in unknown)):
                findings.add(_SCHEMA, place, f"{_subject(path)} lacks the key {name!r}.", f"Add `{name}:`.")
        elif error["type"] == "fault":
            words = error["ctx"]
            findings.add(words["code"], place, words["cause"], words["remedy"])
        elif path not in reported and path not in around_a_fault:
            reported.add(path)
            findings.add(_SCHEMA, place, *_in_words(_subject(path), value, error, findings))


def _subject(path: tuple[Key, ...]) -> str:
    dotted = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path).removeprefix(".")
    return f"`{dotted}`" if path else "The file"


def _in_words(subject: str, value: Any, error: ErrorDetails, findings: Findings) -> tuple[str, str]:
    kind = error["type"]
    facts = error.get("ctx", {})
    stated = f"{subject} is {shown(value)}"
    if value is BLANK:
        return f"{stated}.", "Give it a value, or remove it."
    if kind in ("literal_error", "enum"):
        hint = findings.suggest(str(value).lower(), re.findall(r"'([^']*)'", facts["expected"]))
        return f"{stated}.{hint}", f"Use {facts['expected']}."
    if kind in ("too_long", "too_short") and isinstance(value, Items):
        bound = f"at most {facts['max_length']}" if kind == "too_long" else f"at least {facts['min_length']}"
        comma = kind == "too_long" and any(re.search(r"\d,\d", place.text) for place in value.places)
        remedy = "A decimal comma splits a number in two: write a point." if comma else f"Give {bound}."
        return f"{subject} has {len(value)} values, and takes {bound}.", remedy
    if bounds := [f"{words} {facts[bound]:g}" for bound, words in _BOUNDS.items() if bound in facts]:
        if value == value and abs(float(value)) != float("inf"):
            return f"{stated}, and must be {bounds[0]}.", f"Write a number that is {bounds[0]}."
        kind = "finite"
    if kind in ("string_too_short", "string_too_long", "string_pattern_mismatch"):
        return f"{stated}, which is no usable name.", "Write a short name with no space at either end."
    if isinstance(value, str) and re.fullmatch(r"[-+]?[\d.]+,[\d,.]+", value):
        return f"{stated}: a number with a decimal comma.", "Write decimals with a point, and no separators."
    if wanted := _WANTED.get(kind.partition("_")[0]):
        return f"{stated}, not {wanted}.", f"Write {wanted}."
    return f"{subject}: {error['msg'].removeprefix('Value error, ').rstrip('.')}.", "Correct it."


def shown(value: object) -> str:
    if isinstance(value, Map | Items):
        return "a mapping" if isinstance(value, Map) else "a list"
    if value is None or value is BLANK:
        return "empty"
    if isinstance(value, bool):
        return str(value).lower()
    return repr(value)[:80]
