"""The cell file's `margins`: pairs of bodies that keep another distance than `margin_mm`."""

from collections.abc import Collection, Mapping
from itertools import islice, product
from types import MappingProxyType

from cell_scene.cell.build.contacts import MAX_PAIRS, Pairs
from cell_scene.cell.build.names import EntityNames
from cell_scene.cell.build.placed import Placement
from cell_scene.cell.build.surroundings import pairs_of_separate_mechanisms
from cell_scene.cell.files.cell_file import CellFile, MarginEntry
from cell_scene.model.findings import Findings


def pair_margins_of(
    file: CellFile,
    placed: Mapping[str, Placement],
    solid: Collection[str],
    never_checked: Pairs,
    names: EntityNames,
    findings: Findings,
) -> Mapping[frozenset[str], float]:
    """In metres, between bodies that have geometry. Where two entries name one pair, the later one holds."""
    separate = islice(pairs_of_separate_mechanisms(placed), MAX_PAIRS if file.margin_mm else 0)
    margins_m = {pair: file.margin_mm / 1000 for pair in separate if pair not in never_checked}
    listed = 0
    for entry in file.margins:
        first, second = (_side(entry, side, names) for side in range(2))
        listed += len(first) * len(second)
        if listed > MAX_PAIRS:
            cause = f"`margins` names over {MAX_PAIRS:,} pairs of bodies."
            findings.add("SCENE_INPUT_TOO_LARGE", entry.place(), cause, "Use `margin_mm` for the most common one.")
            break
        pairs = {frozenset((a, b)) for a, b in product(first, second) if a != b and a in solid and b in solid}
        pairs -= never_checked
        if first and second and not pairs:
            cause = "This margin holds for no pair: what it names has no geometry, or is never checked."
            remedy = "Name bodies that have geometry, and that no joint, SRDF or `allowed_contacts` exempts."
            findings.ignored(entry.place(), cause, remedy, hides=False)
        margins_m |= dict.fromkeys(pairs, entry.mm / 1000)
    return MappingProxyType(margins_m)


def _side(entry: MarginEntry, side: int, names: EntityNames) -> list[str]:
    found = (names.entities(name, entry.place("between", side, row)) for row, name in enumerate(entry.between[side]))
    return [entity_id for entity_ids in found for entity_id in entity_ids]
