"""Worlds for cuRobo. Only ``device`` imports it."""

from cell_scene.planners.curobo.config import CuroboWorldCfg, CuroboWorldError, PoseUpdate

__all__ = ["CuroboWorldCfg", "CuroboWorldError", "PoseUpdate"]
