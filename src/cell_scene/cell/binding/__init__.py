"""The `scene_binding` of a cell or integration file: objects, articulations, links and their affordances."""

from cell_scene.cell.binding.bind import BoundScene, bind_scene
from cell_scene.cell.binding.deployment import check_contract, check_environment
from cell_scene.cell.files.binding_file import Requirements, SceneBindingFile

__all__ = ["BoundScene", "Requirements", "SceneBindingFile", "bind_scene", "check_contract", "check_environment"]
