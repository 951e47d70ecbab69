"""Keeps a robot cell's collision world true.

Names are imported on first use, so that the command line and the nodes load only what they need.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cell_scene.cell.binding.load import load_scene_registry as load_scene_registry
    from cell_scene.cell.findings import CellRefused as CellRefused
    from cell_scene.cell.load import load_cell as load_cell
    from cell_scene.cell.model import Cell as Cell
    from cell_scene.errors import CellSceneError as CellSceneError
    from cell_scene.planners.curobo import CuroboWorldCfg as CuroboWorldCfg
    from cell_scene.registry import *  # noqa: F403
    from cell_scene.scene.offline import OfflineScene as OfflineScene
    from cell_scene.scene.provider import CellProvider as CellProvider
    from cell_scene.scene.snapshot import CellSnapshot as CellSnapshot

_MODULES = {
    "Cell": "cell.model",
    "CellProvider": "scene.provider",
    "CellRefused": "cell.findings",
    "CellSceneError": "errors",
    "CellSnapshot": "scene.snapshot",
    "Contract": "planners.contract",
    "CuroboWorldCfg": "planners.curobo",
    "OfflineScene": "scene.offline",
    "create_backend": "planners.backend",
    "load_cell": "cell.load",
    "world_of": "planners.world",
    "load_scene_registry": "cell.binding.load",
}


def __dir__() -> list[str]:
    return sorted([*_MODULES, *import_module("cell_scene.registry").__all__])


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return __dir__()
    # Lower-case names that are not listed are submodules, which the import system looks for here first.
    if name in _MODULES or (name[:1].isupper() and name in __dir__()):
        globals()[name] = getattr(import_module(f"cell_scene.{_MODULES.get(name, 'registry')}"), name)
        return globals()[name]
    raise AttributeError(f"module 'cell_scene' has no attribute {name!r}")
