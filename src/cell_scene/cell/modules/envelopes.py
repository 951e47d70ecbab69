"""The boxes of a module's components, each at its pose on its link."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cell_scene.cell.files.module_file import ComponentEntry, ComponentFile, Envelope, StructureEntry
from cell_scene.cell.modules.catalog import Catalog
from cell_scene.cell.shapes import is_plausible
from cell_scene.cell.units import METRES_PER, unit_factor
from cell_scene.cell.urdf import Fragment
from cell_scene.geometry.poses import Floats, transform_points
from cell_scene.geometry.shapes import Box
from cell_scene.model.findings import Findings

_TOUCHING_M = 1e-9


class PlacedEnvelope(NamedTuple):
    entry: ComponentEntry
    link: str
    box: Box


def link_of(entry: ComponentEntry | StructureEntry, fragment: Fragment | None, findings: Findings) -> str | None:
    if fragment is None:
        return None
    if entry.link is not None and entry.link not in fragment.links:
        what = "The module's fragment has no link"
        findings.unknown("OCM_LINK_UNKNOWN", entry.place("link"), what, entry.link, fragment.links)
        return None
    return entry.link or fragment.root


def place_envelopes(
    entries: Sequence[ComponentEntry],
    source: str | None,
    fragment: Fragment | None,
    catalog: Catalog,
    findings: Findings,
) -> list[PlacedEnvelope]:
    """Every component that is left out has a finding."""
    placed = []
    firsts: dict[str, ComponentEntry] = {}
    for entry in entries:
        if (first := firsts.setdefault(entry.refdes, entry)) is not entry:
            cause = f"The refdes {entry.refdes!r} is already used, on line {first.place('refdes').line}."
            findings.add("OCM_DUPLICATE_REFDES", entry.place("refdes"), cause, "Give each component its own.")
        link = link_of(entry, fragment, findings)
        if entry.pose is None and not entry.lost("pose"):
            remedy = "Add `pose: {xyz_mm: [x, y, z]}`, the centre of its envelope."
            _lacks(entry, "has no pose", remedy, "OCM_DERIVED_POSE_MISSING", source, findings)
        size_m = _size_of(entry, source, catalog, findings)
        if link and size_m and entry.pose:
            placed.append(
                PlacedEnvelope(entry, link, Box(size_m, body_from_shape=entry.pose.matrix(), label=entry.refdes))
            )
    return placed


def _size_of(
    entry: ComponentEntry, source: str | None, catalog: Catalog, findings: Findings
) -> tuple[float, float, float] | None:
    component = catalog.find(ComponentFile, entry.ref, entry.place("ref"))
    if component is None or component.damaged:
        return None
    envelope = (component.geometry and component.geometry.envelope) or Envelope()
    if missing := ", ".join(key for key in ("length", "width", "height", "units") if getattr(envelope, key) is None):
        remedy = f"Give `geometry.envelope` its {missing} in {component.place().file}."
        _lacks(entry, "has no complete envelope", remedy, "OCM_DERIVED_ENVELOPE_MISSING", source, findings)
    return envelope_size(envelope, findings)


def envelope_size(envelope: Envelope, findings: Findings) -> tuple[float, float, float] | None:
    """In metres. None if it is incomplete, which only a module that needs it objects to, or if it is refused."""
    if envelope.length is None or envelope.width is None or envelope.height is None or envelope.units is None:
        return None
    unit_m = unit_factor(envelope.units, METRES_PER, envelope.place("units"), findings)
    if unit_m is None:
        return None
    size_m = envelope.length * unit_m, envelope.width * unit_m, envelope.height * unit_m
    return size_m if is_plausible(max(size_m), envelope.place("units"), findings) else None


def _lacks(entry: ComponentEntry, what: str, remedy: str, code: str, source: str | None, findings: Findings) -> None:
    stated = f"Component {entry.refdes!r} {what}"
    if source == "derived":
        findings.add(code, entry.place(), f"{stated}, so the planner would not see it.", remedy)
    else:
        cause = f"{stated}, so nothing shows that the collision geometry contains it."
        findings.add("SCENE_COMPONENT_UNCHECKED", entry.place(), cause, remedy, advise=source is None)


def advise_on_overlaps(
    envelopes: Sequence[PlacedEnvelope], root_from: Mapping[str, Floats], findings: Findings
) -> None:
    """By their upright bounds in the root link, with every joint at zero. Each is reported against one other."""
    corners = np.reshape([transform_points(root_from[each.link], each.box.outline) for each in envelopes], (-1, 8, 3))
    low = corners.min(axis=1)
    high = corners.max(axis=1)
    for row, envelope in enumerate(envelopes):
        depths_m = (np.minimum(high[:row], high[row]) - np.maximum(low[:row], low[row])).min(axis=1)
        if row and depths_m.max() > _TOUCHING_M:
            other = envelopes[int(depths_m.argmax())].entry.refdes
            cause = (
                f"The envelopes of {envelope.entry.refdes!r} and {other!r} overlap by {depths_m.max() * 1000:.3g} mm."
            )
            findings.add(
                "OCM_ENVELOPE_OVERLAP", envelope.entry.place("pose"), cause, "Check that both poses are centres."
            )
