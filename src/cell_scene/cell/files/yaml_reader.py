"""YAML with 1.2 booleans and numbers, no repeated keys, and limits."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from cell_scene.cell.files.located import BLANK, Items, Map
from cell_scene.model.findings import Findings, Place

MAX_FILE_BYTES = 10_000_000
MAX_NESTING = 64
MAX_VALUES = 500_000
"""With every alias written out."""

_LONGEST_LINE = 400
_AROUND_COLUMN = 60
_INVALID = "SCENE_YAML_INVALID"
_TOO_LARGE = "SCENE_INPUT_TOO_LARGE"
_WORDS: dict[str, object] = {"": BLANK} | {
    spelling: value
    for word, value in {"true": True, "false": False, "null": None, "~": None}.items()
    for spelling in (word, word.title(), word.upper())
}
# Digits after a leading zero stay text, so that an ID such as 007 survives; where a number is wanted it reads as 7.
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,17})|0x[0-9a-fA-F]{1,15}|0o[0-7]{1,20}")
_FLOAT = re.compile(r"[-+]?((\.[0-9]+|[0-9]+\.[0-9]*)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|nan)", re.IGNORECASE)
_STANDARD_TAG = re.compile(r"tag:yaml\.org,2002:(str|int|float|bool|null|map|seq|merge)")
_TYPOS = (
    (r"[ -]*\t", "The line is indented with a tab.", "YAML needs spaces: replace it."),
    (r"[^#]*\xa0", "The line holds a no-break space, as text copied from a web page does.", "Type a plain space."),
    (r"```", "The line is a Markdown code fence.", "Remove it, and the one that closes it."),
    (r"<{7} |={7}$|>{7} ", "The line marks a merge conflict.", "Resolve it."),
    (r"[ -]*\w+:[^\s/]", "The colon after the key has no space after it.", "Add one."),
)
"""What a syntax error most likely comes from, by the look of its line."""


class _Unreadable(Exception):
    """Its arguments are a finding's: code, place, cause and remedy."""


class _Spelt:
    """A number that keeps its spelling for where a name is wanted: the ID 1.10 is not 1.1, nor 2E1 20.0."""

    text = ""

    def __str__(self) -> str:
        return self.text


class _SpeltInt(_Spelt, int):
    pass


class _SpeltFloat(_Spelt, float):
    pass


def read_yaml(path: Path, findings: Findings, named_at: Place | None = None) -> Map | None:
    """The file's mapping, or None with a finding. Top-level keys that begin with ``x-`` only hold anchors."""
    findings.files.add(path)
    try:
        document = _Reader(path, _text_of(path, named_at or Place(path)), findings).document()
    except _Unreadable as fault:
        findings.add(*fault.args)
        return None
    if not isinstance(document, Map):
        cause = "The file is empty." if document is BLANK else "The file does not hold keys and values."
        findings.add(_INVALID, Place(path), cause, "Write it as lines of `key: value`.")
        return None
    for key in [key for key in document if key.startswith("x-")]:
        del document[key]
    return document


def _text_of(path: Path, named_at: Place) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except UnicodeDecodeError as error:
        place = Place(path, error.object.count(b"\n", 0, error.start) + 1)
        raise _Unreadable(_INVALID, place, "The file is not UTF-8 text.", "Save it as UTF-8.") from error
    except (OSError, ValueError) as error:
        cause = f"{path} cannot be read: {getattr(error, 'strerror', error)}."
        raise _Unreadable("OCM_NOT_FOUND", named_at, cause, "Give the path of a YAML file.") from error
    if len(text) > MAX_FILE_BYTES:
        cause = f"The file holds over {MAX_FILE_BYTES // 10**6} MB."
        raise _Unreadable(_TOO_LARGE, Place(path), cause, "Split it with `extends`, or move geometry into meshes.")
    if re.match(r"\s*<[?!\w]", text):
        remedy = "A URDF is read through a module: `cell-scene init` makes one."
        raise _Unreadable(_INVALID, Place(path), "The file is XML, not YAML.", remedy)
    return text


def _too_deep(place: Place) -> _Unreadable:
    return _Unreadable(_TOO_LARGE, place, f"Values are nested over {MAX_NESTING} deep.", "Flatten them.")


def scalar_of(text: str) -> object:
    """What an unquoted value means."""
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text):
        return _as_spelt(int(text, 0), text)
    if _FLOAT.fullmatch(text):
        return _as_spelt(float(text), text)
    return float(text.replace(".", "")) if _NOT_FINITE.fullmatch(text) else text


def _as_spelt(number: float, text: str) -> object:
    if str(number) == text:
        return number
    spelt = _SpeltInt(number) if isinstance(number, int) else _SpeltFloat(number)
    spelt.text = text
    return spelt


class _Reader:
    """Builds values from PyYAML's events, which lets the limits act before anything large is built."""

    def __init__(self, path: Path, text: str, findings: Findings) -> None:
        self._path = path
        self._findings = findings
        self._lines = re.split("[\n\x85\u2028\u2029]", text)
        self._text = text
        self._events: Iterator[yaml.Event] = yaml.parse(text, yaml.CSafeLoader)
        self._anchors: dict[str, tuple[object, int, int]] = {}
        self._values = self._deepest = 0

    def document(self) -> object:
        document: object = BLANK
        try:
            for event in self._events:
                if isinstance(event, yaml.NodeEvent):
                    value = self._value(event, self._place(event), 0)
                    if document is not BLANK and value is not BLANK:
                        cause = "A second YAML document begins here."
                        raise _Unreadable(_INVALID, self._place(event), cause, "Remove the `---` above it.")
                    document = document if value is BLANK else value
        except yaml.MarkedYAMLError as error:
            raise self._syntax_fault(error) from error
        except yaml.reader.ReaderError as error:
            place = self._line(self._text.encode().count(b"\n", 0, error.position))
            raise _Unreadable(_INVALID, place, "The line holds a control character.", "Save it as UTF-8.") from error
        return document

    def _line(self, index: int, column: int = 0) -> Place:
        """Of a very long line, as in compact JSON, only the part around the column is kept."""
        index = min(index, len(self._lines) - 1)
        text = self._lines[index]
        if len(text) > _LONGEST_LINE:
            text = text[max(column - _AROUND_COLUMN, 0) : column + _AROUND_COLUMN]
        return Place(self._path, index + 1, text)

    def _place(self, event: yaml.Event) -> Place:
        return self._line(event.start_mark.line, event.start_mark.column)  # type: ignore[union-attr]

    def _syntax_fault(self, error: yaml.MarkedYAMLError) -> _Unreadable:
        line = error.problem_mark.line if error.problem_mark else 0
        place = self._line(line)
        for pattern, cause, remedy in _TYPOS:
            # A key that was not seen as one runs on into the next line, and the error is raised there.
            for suspect in (place, self._line(max(line - 1, 0))):
                if re.match(pattern, suspect.text):
                    return _Unreadable(_INVALID, suspect, cause, remedy)
        if "nesting depth" in str(error.problem):  # libyaml looks ahead, so its own limit may act first.
            return _too_deep(place)
        begun = f" ({error.context}, begun on line {error.context_mark.line + 1})" if error.context_mark else ""
        remedy = "Check the indentation, brackets and quotes there."
        return _Unreadable(_INVALID, place, f"This is not valid YAML: {error.problem}{begun}.", remedy)

    def _count(self, values: int, depth: int, place: Place) -> None:
        self._values += values
        self._deepest = max(self._deepest, depth)
        if depth > MAX_NESTING:
            raise _too_deep(place)
        if self._values > MAX_VALUES:
            cause = f"With its aliases written out, the file holds over {MAX_VALUES:,} values."
            raise _Unreadable(_TOO_LARGE, place, cause, "Use fewer nested aliases, or split the file.")

    def _value(self, event: yaml.Event, place: Place, depth: int) -> object:
        anchor = event.anchor  # type: ignore[attr-defined]
        if isinstance(event, yaml.AliasEvent):
            if anchor not in self._anchors:
                cause = f"The alias *{anchor} names no anchor that is complete before it."
                raise _Unreadable(_INVALID, place, cause, f"Define &{anchor} above, and not around its own alias.")
            value, values, height = self._anchors[anchor]
            self._count(values, depth + height, place)
            return value
        if anchor is None:
            return self._written_value(event, place, depth)
        before = self._values
        deepest = self._deepest
        self._deepest = depth
        value = self._written_value(event, place, depth)
        self._anchors[anchor] = value, self._values - before, self._deepest - depth
        self._deepest = max(deepest, self._deepest)
        return value

    def _written_value(self, event: yaml.Event, place: Place, depth: int) -> object:
        self._count(1, depth, place)
        tag = event.tag  # type: ignore[attr-defined]
        if tag and not _STANDARD_TAG.fullmatch(tag):
            raise _Unreadable(_INVALID, place, f"The tag {tag} is not supported.", "Write the value out.")
        if isinstance(event, yaml.ScalarEvent):
            is_text = tag.endswith(":str") if tag else event.style
            return event.value if is_text else scalar_of(event.value)
        if isinstance(event, yaml.MappingStartEvent):
            return self._mapping(place, depth + 1)
        items = Items(place)
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            place = self._place(event)
            items.put(self._value(event, place, depth + 1), place)
        return items

    def _mapping(self, start: Place, depth: int) -> Map:
        mapping = Map(start)
        merged: list[Any] = []
        while not isinstance(key := next(self._events), yaml.MappingEndEvent):
            place = self._place(key)
            if not isinstance(key, yaml.ScalarEvent):
                raise _Unreadable(_INVALID, place, "This key is not plain text.", "Quote it, or write it out.")
            value = self._value(next(self._events), place, depth)
            if key.value == "<<" and not key.style:
                others = value if isinstance(value, Items) else [value]
                if not all(isinstance(each, Map) for each in others):
                    raise _Unreadable(_INVALID, place, "`<<` merges only mappings.", "Give it the alias of a mapping.")
                merged += others
            elif value is BLANK and key.value.isdecimal() and f",{key.value}" in place.text:
                cause = f"The decimal comma before {key.value} splits the number in two."
                self._findings.add(_INVALID, place, cause, "Write decimals with a point, as in 6.0.")
            elif key.value in mapping:
                cause = f"The key {key.value!r} is repeated; it was given on line {mapping.places[key.value].line}."
                self._findings.add(_INVALID, place, cause, "Keep one of them, or join their contents.")
            else:
                mapping.put(key.value, value, place)
        for other in merged:
            for name in (name for name in other if name not in mapping):
                mapping.put(name, other[name], other.places[name])
        return mapping
