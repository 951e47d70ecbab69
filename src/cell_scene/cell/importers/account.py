"""What `init` took each thing for, in a few lines."""

from collections.abc import Collection, Iterator, Mapping

from cell_scene.cell.importers.workcell import NewModule, StartingPosture, Workcell
from cell_scene.model.cell import Cell

_MOST_NAMES = 8


def account_of(workcell: Workcell, starts: Mapping[str, StartingPosture], cell: Cell | None) -> Iterator[str]:
    """``cell`` is what the new files gave; None if only a module was written."""
    if workcell.user_files.is_moveit_config:
        yield f"read {workcell.user_files.urdf}"
    for module in workcell.modules:
        if module.joints:
            yield f"{module.role or module.kind} {module.name}: {_listed(module.joints)}"
            yield from (f"  {line}" for line in _details(module, starts.get(module.name)))
    if cell is not None:
        still = (each for each in cell.instances.values() if not each.joints)
        if obstacles := [link for each in still for link in each.links if link in cell.shapes]:
            yield f"obstacles: {_listed(obstacles)}"
    if workcell.visual_only_links:
        yield f"covered by their visuals, for lack of a <collision>: {_listed(workcell.visual_only_links)}"
        yield "  list any that is no real body under `markers`, beside `use_visuals`"


def _details(module: NewModule, start: StartingPosture | None) -> Iterator[str]:
    if module.states:
        yield f"{'postures' if module.kind == 'robot' else 'capabilities'}: {_listed(module.states)}"
    if start is not None and start.state is not None:
        yield f"starts at: {start.state}"
    if module.controller:
        yield f"controller: {module.controller}"


def _listed(names: Collection[str]) -> str:
    shown = list(names)[:_MOST_NAMES]
    more = len(names) - len(shown)
    return ", ".join(shown) + (f" and {more} more" if more else "")
