"""Bags in, bags out."""

from cell_scene.replay.options import ReplayOptions
from cell_scene.replay.result import ReplayResult
from cell_scene.replay.run import Replay, replay

__all__ = ["Replay", "ReplayOptions", "ReplayResult", "replay"]
