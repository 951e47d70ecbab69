"""`extends`: one cell file laid over another."""

import os
from pathlib import Path
from typing import Any

from cell_scene.cell.files.located import Items, Map
from cell_scene.cell.files.yaml_reader import read_yaml
from cell_scene.model.findings import Findings, Place

MAX_EXTENDS = 16

_IDENTITY_KEYS = ("instance", "entity_id")
_ADDED_TO = {
    "trust_fragments",
    "allowed_contacts",
    "ignored_detections",
    "package_paths",
    "packml_sources",
    "gates",
    "zones",
    "plc_outputs",
    "margins",
    "triggered_cameras",
    "own_clocks",
    "foreign_frames",
    "measured_joints",
}
_REPLACED_WHOLE = {"mount", "offset", "pose", "nominal_pose"}
"""Half of an old placement and half of a new one would be neither."""


def with_extended(document: Map, findings: Findings) -> Map | None:
    """The document over all that it extends. Every value keeps the file and line where it was written."""
    chain = [document]
    seen = {os.path.realpath(document.start.file)}
    while isinstance(name := chain[-1].get("extends"), str | int | float) and "\0" not in str(name):
        place = chain[-1].place("extends")
        path = os.path.realpath(place.file.parent / str(name))
        if not os.path.isfile(path):  # noqa: PTH113 - never raises
            findings.add("OCM_NOT_FOUND", place, f"{path} is not a file.", "Give the path of a cell file.")
            return None
        if path in seen or len(chain) > MAX_EXTENDS:
            cause = f"`extends` leads in a circle, or through over {MAX_EXTENDS} files."
            findings.add("OCM_CELL_INVALID", place, cause, "Extend a file that does not lead back here.")
            return None
        seen.add(path)
        if (below := read_yaml(Path(path), findings, place)) is None:
            return None
        chain.append(below)
    merged = chain.pop()
    for above in reversed(chain):
        above.pop("extends", None)
        merged = _merged_maps(merged, above)
    return merged


def _merged_maps(below: Map, above: Map) -> Map:
    merged = Map(above.start)
    for key, value in below.items():
        merged.put(key, value, below.places[key])
    for key, value in above.items():
        merged.put(key, _merged(key, below.get(key), value, (below.place(key), above.place(key))), above.places[key])
    return merged


def _merged(key: str, below: Any, above: Any, places: tuple[Place, Place]) -> Any:
    is_correction = key == "mount" and isinstance(above, Map) and above.keys() == {"offset"}
    if isinstance(below, Map) and isinstance(above, Map) and (key not in _REPLACED_WHOLE or is_correction):
        return _merged_maps(below, above)
    if key in _ADDED_TO:
        below = _listed(below, places[0])
        above = _listed(above, places[1])
    if isinstance(below, Items) and isinstance(above, Items):
        has_identities = key == "modules" or any(map(_identity, below))
        if key in _ADDED_TO or (has_identities and key != "plan"):
            return _merged_lists(below, above, by_identity=key not in _ADDED_TO)
    return above


def _listed(value: Any, place: Place) -> Any:
    """One name may stand for a list of one."""
    if not isinstance(value, str):
        return value
    items = Items(place)
    items.put(value, place)
    return items


def _merged_lists(below: Items, above: Items, *, by_identity: bool) -> Items:
    merged = Items(above.start)
    for item, place in zip(below, below.places, strict=True):
        merged.put(item, place)
    rows = {_identity(item): row for row, item in enumerate(below) if by_identity and _identity(item)}
    for item, place in zip(above, above.places, strict=True):
        if (row := rows.pop(_identity(item), None)) is None:
            merged.put(item, place)
        else:
            merged[row] = _merged_maps(below[row], item)
    return merged


def _identity(item: object) -> str:
    return next((str(item[key]) for key in _IDENTITY_KEYS if key in item), "") if isinstance(item, Map) else ""
