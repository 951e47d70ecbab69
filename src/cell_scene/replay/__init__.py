"""Rebuilds the scene from a recording, checks the motion in it, and reviews the shift."""

from cell_scene.replay.near_misses import NearMiss, TrendStep
from cell_scene.replay.options import ReplayOptions
from cell_scene.replay.result import ReplayResult
from cell_scene.replay.run import Replay, replay
from cell_scene.replay.time_spent import RobotTime, Share, TimeSpent
from cell_scene.replay.waits import WaitTotal

__all__ = [
    "NearMiss",
    "Replay",
    "ReplayOptions",
    "ReplayResult",
    "RobotTime",
    "Share",
    "TimeSpent",
    "TrendStep",
    "WaitTotal",
    "replay",
]
