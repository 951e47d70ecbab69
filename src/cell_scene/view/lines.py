"""The lines that are drawn beside the bodies: the axes of frames, and the tool's path."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np

from cell_scene.geometry.poses import Floats, transform_points
from cell_scene.planners.checks import Checker
from cell_scene.programs.arms import poses_of, tool_point_of
from cell_scene.programs.failures import NoMotion
from cell_scene.scene.snapshot import CellSnapshot
from cell_scene.view.figures import AMPLE_M
from cell_scene.view.moments import Way

_AXIS_M = 0.04
_AXIS_COLOURS = (200, 0, 0), (0, 150, 0), (0, 0, 220)
_PATH_COLOURS = (225, 35, 35), (240, 180, 0), (0, 170, 60)
_PIECES = 12
_checker_of = lru_cache(maxsize=1)(Checker)


@dataclass(frozen=True, eq=False)
class Lines:
    """``ends`` (N, 2, 3) in the world, and their ``colours`` (N, 3)."""

    ends: Floats
    colours: Floats


def axes_of_frames(snapshot: CellSnapshot) -> Lines:
    """Of the cell's named frames, its modules' frames and its trays' slots."""
    axes = np.stack([np.zeros((3, 3)), _AXIS_M * np.eye(3)], axis=1).reshape(-1, 3)
    ends = np.reshape([transform_points(pose, axes) for pose in _frames(snapshot)], (-1, 2, 3))
    return Lines(ends, np.resize(_AXIS_COLOURS, (len(ends), 3)))


def _frames(snapshot: CellSnapshot) -> Iterator[Floats]:
    cell = snapshot.cell
    named = {name: poses_of(cell, frame, snapshot.joint_positions) for name, frame in cell.frames.items()}
    yield from named.values()
    for instance in cell.instances.values():
        yield from (snapshot.poses[cell.entity_row[instance.root_link]] @ each for each in instance.frames.values())
    for tray in cell.trays.values():
        world_from_tray = np.eye(4) if tray.frame is None else named[tray.frame]
        yield from (world_from_tray @ slot.frame_from_slot for slot in tray.slots)


@lru_cache(maxsize=64)
def tool_path(way: Way) -> Lines | None:
    """The way of the tool point, in pieces that are coloured by the whole robot's least clearance along them.

    None if the joints are not those of one robot with one tool point.
    """
    snapshot = way.scene
    joints = way.joints
    cell = snapshot.cell
    checker = _checker_of(cell)
    columns = [cell.kinematics.column[joint] for joint in joints]
    robot = checker.group(joints).robot
    if robot is None:
        return None
    try:
        tool = tool_point_of(snapshot, robot)
    except NoMotion:
        return None
    rows = np.arange(len(way.waypoints))
    ends = []
    colours = []
    for first, last in pairwise(np.linspace(0, rows[-1], _PIECES + 1)):
        places = [first, *rows[(first < rows) & (rows < last)], last]
        piece = way.positions_at(places)
        postures = np.tile(snapshot.joint_positions, (len(piece), 1))
        postures[:, columns] = piece
        points = poses_of(cell, tool, cell.kinematics.with_followers(postures))[:, :3, 3]
        ends += list(pairwise(points))
        colours += [colour_of_clearance(checker.clearance(snapshot, joints, piece).distance_m)] * (len(points) - 1)
    return Lines(np.array(ends), np.array(colours))


def colour_of_clearance(distance_m: float) -> list[int]:
    stops_m = 0, AMPLE_M / 5, AMPLE_M
    return [round(float(np.interp(distance_m, stops_m, part))) for part in zip(*_PATH_COLOURS, strict=True)]
