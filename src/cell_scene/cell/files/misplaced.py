"""Finds geometry and motion under keys that are accepted unread, where one wrong indent would lose them in silence."""

import re
from collections.abc import Iterator

from cell_scene.cell.files.located import Items, Map
from cell_scene.model.findings import Findings, Place

_ENTRIES = (
    ("a solid", {"shape": "box|cylinder|sphere|mesh"}, ("size", "radius", "path"), "`mechanical.structure`"),
    ("a component", {"refdes": ".*", "ref": ".*@.*"}, ("ref",), "the module's `components`"),
    ("a joint's target", {"joint": ".*"}, ("to",), "a capability's `actuates`"),
    ("an instance", {"instance": ".*", "module": ".*@.*"}, ("module",), "the cell's `modules`"),
    ("a carrier", {"instance": ".*"}, ("located_on",), "the cell's `carrier`"),
    ("an entity", {"entity_id": ".*"}, ("geometry", "collision_role", "articulation_id"), "`scene_binding`"),
    ("a step", {"module": ".*"}, ("op", "move"), "the cell's `plan`"),
)
"""What it is, the text that it always has, keys of which it has one, and where it belongs."""
_KEYS = {
    "urdf_fragment": "`mechanical.geometry`",
    "joint_state": "its instance",
    "attaches": "a capability of its instance",
    "margin_mm": "the cell",
    "margins": "the cell",
    "pose_error_mm": "`defaults`",
}
_LIST_IN_TEXT = re.compile(r"\b(actuates|structure|components|modules):\s+- \{?\w+: ")
"""A `>` or `|` text takes in every line that is indented as far as its own."""
_FREE_FORM = ("params", "xacro_args", "signals")
"""These are read, and their keys are names that the user chose."""


def refuse_misplaced(document: Map, findings: Findings) -> None:
    """Call it once the document has been validated: only then is it known which mappings were read."""
    for place, what, under, home in _misplaced(document, ""):
        cause = f"This looks like {what}, but it stands under `{under}`, where it is never read."
        findings.add("OCM_SCHEMA_INVALID", place, cause, f"Correct the indentation or the key: it belongs in {home}.")


def _misplaced(value: object, path: str) -> Iterator[tuple[Place, str, str, str]]:
    if isinstance(value, Items):
        for item in value:
            yield from _misplaced(item, path)
    elif isinstance(value, Map):
        for what, texts, keys, home in () if value.known_keys else _ENTRIES:
            if any(key in value for key in keys) and all(_matches(value.get(key), texts[key]) for key in texts):
                yield value.start, what, path, home
                return
        for key, inner in value.items():
            if key in _KEYS and key not in value.known_keys and not _is_declaration(inner):
                yield value.places[key], f"the setting `{key}`", path, _KEYS[key]
            elif isinstance(inner, Map | Items) and key not in _FREE_FORM:
                yield from _misplaced(inner, f"{path}.{key}" if path else key)
            elif isinstance(inner, str) and (found := _LIST_IN_TEXT.search(inner)):
                yield value.places[key], f"the list `{found[1]}`", key, "a key of its own"


def _matches(value: object, pattern: str) -> bool:
    return isinstance(value, str) and re.fullmatch(pattern, value) is not None


def _is_declaration(value: object) -> bool:
    """A parameter or a result may have any name."""
    return isinstance(value, Map) and isinstance(value.get("type"), str)
