"""Components that stick out of their authored geometry. They refuse a cell, but leave it whole enough to draw."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from cell_scene.cell.load import CellRefused, load_cell
from cell_scene.model.cell import Cell
from cell_scene.model.findings import Finding, Outside


class Protruding(NamedTuple):
    """``link`` is a canonical ID, so a module that is placed twice has two."""

    link: str
    outside: Outside
    finding: Finding


def load_for_drawing(path: Path) -> tuple[Cell, CellRefused | None]:
    """The cell, and its refusal if protrusions are the only cause. Any other refusal is raised."""
    try:
        return load_cell(path), None
    except CellRefused as refusal:
        if refusal.cell is None or any(each.refuses and each.outside is None for each in refusal.findings):
            raise
        return refusal.cell, refusal


def protrusions_of(cell: Cell, findings: Iterable[Finding]) -> Iterator[Protruding]:
    for finding in findings:
        if (outside := finding.outside) is None:
            continue
        for entry in cell.registry.entity_metadata:
            instance = cell.instance_of_link.get(entry.ref.entity_id)
            if instance and (instance.module, entry.native_name) == (outside.module, outside.link):
                yield Protruding(entry.ref.entity_id, outside, finding)
