"""What `init` took each thing for, in a few lines."""

from collections.abc import Collection, Iterator, Mapping

from cell_scene.cell.importers.workcell import Start, Unit, Workcell
from cell_scene.model.cell import Cell

_MOST_NAMES = 8


def account_of(workcell: Workcell, starts: Mapping[str, Start], cell: Cell | None) -> Iterator[str]:
    """``cell`` is what the new files gave; None if only a module was written."""
    for unit in workcell.units:
        if unit.joints:
            yield f"{unit.role or unit.kind} {unit.name}: {_listed(unit.joints)}"
            yield from (f"  {line}" for line in _details(unit, starts.get(unit.name)))
    if cell is not None:
        still = (each for each in cell.instances.values() if not each.joints)
        if obstacles := [link for each in still for link in each.links if link in cell.shapes]:
            yield f"obstacles: {_listed(obstacles)}"
    if workcell.visual_only_links:
        yield f"covered by their visuals, for lack of a <collision>: {_listed(workcell.visual_only_links)}"
        yield "  list any that is no real body under `markers`, beside `use_visuals`"


def _details(unit: Unit, start: Start | None) -> Iterator[str]:
    if unit.states:
        yield f"{'postures' if unit.kind == 'robot' else 'capabilities'}: {_listed(unit.states)}"
    if start is not None and start.state is not None:
        yield f"starts at: {start.state}"
    if unit.controller:
        yield f"controller: {unit.controller}"


def _listed(names: Collection[str]) -> str:
    shown = list(names)[:_MOST_NAMES]
    more = len(names) - len(shown)
    return ", ".join(shown) + (f" and {more} more" if more else "")
