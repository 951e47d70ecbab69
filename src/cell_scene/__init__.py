"""Keeps a robot cell's collision world true.

Describe a cell with `load_cell`. Follow it with `OfflineScene` or `CellProvider`, which give a `CellSnapshot`. Check
motions against a snapshot with `Checker` or `verify_plan`. Hand it to a planner with `world_of` and `create_backend`.

The rest is one level down, in `cell_scene.actuation`, `.registry`, `.planners`, `.replay` and `.ros`. The registry's
names, `CuroboWorldCfg` and `load_scene_registry` can be imported from here too.

Names are imported on first use, so that the command line and the nodes load only what they need.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cell_scene.cell.binding.load import load_scene_registry as load_scene_registry
    from cell_scene.cell.load import CellRefused, load_cell
    from cell_scene.errors import CellSceneError
    from cell_scene.model.cell import Cell
    from cell_scene.planners.builtin import create_backend
    from cell_scene.planners.checks.checker import Checker
    from cell_scene.planners.checks.results import CheckRefused, Contact, Result, Verdict
    from cell_scene.planners.contract import Contract, ContractBroken
    from cell_scene.planners.curobo import CuroboWorldCfg as CuroboWorldCfg
    from cell_scene.programs.verify import verify_plan
    from cell_scene.registry import *  # noqa: F403
    from cell_scene.scene.offline import OfflineScene
    from cell_scene.scene.provider import CellProvider
    from cell_scene.scene.snapshot import CellSnapshot, Reason
    from cell_scene.world.world import world_of

__version__ = "0.2.0"

__all__ = [
    "Cell",
    "CellProvider",
    "CellRefused",
    "CellSceneError",
    "CellSnapshot",
    "CheckRefused",
    "Checker",
    "Contact",
    "Contract",
    "ContractBroken",
    "OfflineScene",
    "Reason",
    "Result",
    "Verdict",
    "__version__",
    "create_backend",
    "load_cell",
    "verify_plan",
    "world_of",
]

_HOMES = {
    "Cell": "cell_scene.model.cell",
    "CellProvider": "cell_scene.scene.provider",
    "CellRefused": "cell_scene.cell.load",
    "CellSceneError": "cell_scene.errors",
    "CellSnapshot": "cell_scene.scene.snapshot",
    "CheckRefused": "cell_scene.planners.checks.results",
    "Checker": "cell_scene.planners.checks.checker",
    "Contact": "cell_scene.planners.checks.results",
    "Contract": "cell_scene.planners.contract",
    "ContractBroken": "cell_scene.planners.contract",
    "CuroboWorldCfg": "cell_scene.planners.curobo",
    "OfflineScene": "cell_scene.scene.offline",
    "Reason": "cell_scene.scene.snapshot",
    "Result": "cell_scene.planners.checks.results",
    "Verdict": "cell_scene.planners.checks.results",
    "create_backend": "cell_scene.planners.builtin",
    "load_cell": "cell_scene.cell.load",
    "load_scene_registry": "cell_scene.cell.binding.load",
    "verify_plan": "cell_scene.programs.verify",
    "world_of": "cell_scene.world.world",
}


def __dir__() -> list[str]:
    return list(__all__)


if not TYPE_CHECKING:  # A type checker that saw this would accept any misspelt name.

    def __getattr__(name: str) -> Any:
        # A lower-case name that is not listed is a submodule, which the import system looks for here first.
        is_class = name[:1].isupper()
        if name not in _HOMES and not (is_class and name in import_module("cell_scene.registry").__all__):
            raise AttributeError(f"module 'cell_scene' has no attribute {name!r}")
        globals()[name] = getattr(import_module(_HOMES.get(name, "cell_scene.registry")), name)
        return globals()[name]
