"""The base of every model of a file's contents, and the kinds of value that they share."""

import re
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    StringConstraints,
    model_validator,
)
from pydantic_core import PydanticCustomError

from cell_scene.cell.files.located import Key, Map
from cell_scene.model.findings import Place

_LARGEST_NUMBER = 1e9
_MISSPELT_LIKENESS = 0.8
_PLACING_KEY = re.compile(
    r"(pose|origin|offset|position|cent(er|re)|translation|transform|xyz|[xyz]"
    r"|orientation|rotation|rpy|quat|quaternion|axis|direction)(_(mm|m|deg|rad))?"
)
_NAME = r"^[^\s\x00-\x1f]([^\x00-\x1f]*[^\s\x00-\x1f])?$"


def fault(cause: str, remedy: str, code: str = "OCM_SCHEMA_INVALID") -> PydanticCustomError:
    """For a validator to raise: it becomes a finding with these words."""
    return PydanticCustomError("fault", "{cause}", {"cause": cause, "remedy": remedy, "code": code})


def _no_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise fault(f"{str(value).lower()} is not a number.", "Write a number.")
    return value


_NUMBER = BeforeValidator(_no_boolean)
Number = Annotated[float, Field(allow_inf_nan=False, ge=-_LARGEST_NUMBER, le=_LARGEST_NUMBER), _NUMBER]
Positive = Annotated[float, Field(allow_inf_nan=False, gt=0, le=_LARGEST_NUMBER), _NUMBER]
NonNegative = Annotated[float, Field(allow_inf_nan=False, ge=0, le=_LARGEST_NUMBER), _NUMBER]
Vector = Annotated[tuple[Number, ...], Field(min_length=3, max_length=3)]
Name = Annotated[str, StringConstraints(min_length=1, max_length=1000, pattern=_NAME)]
Unread = Annotated[Any, Field(description="Accepted, and not read.")]
"""Metadata, which says nothing of geometry or motion."""
Judged = Annotated[Any, Field(description="Not obeyed. `check` says so, unless that is harmless.")]


class Entry(BaseModel):
    """A mapping in a file. Unknown keys are refused, and it knows where each of its values stands."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True, protected_namespaces=()
    )
    __slots__ = ("_written",)

    @model_validator(mode="wrap")
    @classmethod
    def _remember_places(cls, data: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        if not isinstance(data, Map):
            return handler(data)
        data.known_keys = tuple(field.alias or name for name, field in cls.model_fields.items())
        entry = handler(data)
        object.__setattr__(entry, "_written", data)
        return entry

    @property
    def written(self) -> Map:
        written: Map | None = getattr(self, "_written", None)
        return Map(Place(Path())) if written is None else written

    def place(self, *path: Key) -> Place:
        """Of the value at this path or, if none was written, of the nearest one around it."""
        return self.written.place(*path)

    def folder(self, *path: Key) -> Path:
        """Relative paths at this key start here; under `extends` that differs from key to key."""
        return self.place(*path).file.parent

    @property
    def damaged(self) -> bool:
        """Something in it was refused and left out. Report nothing as missing from a damaged entry."""
        return self.written.damaged

    def lost(self, *keys: str) -> bool:
        """Narrower than ``damaged``: one of these keys, or an item directly in it, was refused and left out."""
        written = self.written
        return any(key in written.lost or getattr(written.get(key), "lost", None) for key in keys)


class OpenEntry(Entry):
    """A mapping whose other keys can hide neither geometry nor motion."""

    model_config = ConfigDict(extra="ignore")


class WaryEntry(OpenEntry):
    """A mapping that places something. It takes other keys too, unless one would leave that in the wrong place.

    A misspelling of its own would fall back on the default, and a pose under another name would be dropped.
    """

    @model_validator(mode="after")
    def _drops_nothing(self) -> Self:
        known = type(self).model_fields.keys()
        for key in (key for key in self.written if key not in known):
            if meant := get_close_matches(key, known - self.model_fields_set, 1, _MISSPELT_LIKENESS):
                raise fault(f"The key {key!r} is never read. Did you mean {meant[0]!r}?", "Correct or remove it.")
            if _PLACING_KEY.fullmatch(key) and _is_not_zero(self.written[key]):
                remedy = f"Remove it, and say it with the keys that are read: {', '.join(known)}."
                raise fault(f"The key {key!r} is never read, so it moves nothing.", remedy, "SCENE_KEY_IGNORED")
        return self


def _is_not_zero(value: object) -> bool:
    """Text counts, since `origin: base` or `axis: -z` may mean a place too."""
    if isinstance(value, dict | list):
        return any(map(_is_not_zero, value.values() if isinstance(value, dict) else value))
    return bool(value)
