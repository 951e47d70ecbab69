"""Fits a frame, or a module's place, to points that were taught at the real cell."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml
from scipy.spatial.transform import Rotation

from cell_scene.cell.files.extends import with_extended
from cell_scene.cell.files.target_file import OffsetEntry
from cell_scene.cell.files.yaml_reader import read_yaml
from cell_scene.errors import CellSceneError, did_you_mean
from cell_scene.geometry.poses import IDENTITY, Floats, invert, transform_points
from cell_scene.model.cell import Cell
from cell_scene.model.findings import Findings
from cell_scene.model.plan import Frame
from cell_scene.programs.arms import poses_of

_LEAST_SPREAD_M = 0.005
"""Points that lie nearer than this to one line leave the rotation about it open."""


class CalibrationRefused(CellSceneError):
    """The points or the names do not give one pose."""


@dataclass(frozen=True, eq=False)
class Calibration:
    """What `calibrate` has found.

    Attributes:
        residuals_m: (N,) how far each taught point is from where the fitted pose puts it.
        old_from_new: The correction, in the frame as the cell file has it.
        keys: What an overlay says to apply it.
    """

    residuals_m: Floats
    old_from_new: Floats
    keys: dict[str, object]

    def overlay(self, cell: Cell, path: Path) -> str:
        """The text of a cell file at this path, which extends the cell's own."""
        extends = os.path.relpath(cell.path.resolve(), path.resolve().parent)
        head = f"# Fitted to {len(self.residuals_m)} points, within {1000 * self.residuals_m.max():.2f} mm.\n"
        return head + yaml.safe_dump({"extends": extends, **self.keys}, sort_keys=False, default_flow_style=None)


def calibrate(cell: Cell, name: str, nominal_m: Floats, taught_m: Floats, taught_in: str | None = None) -> Calibration:
    """Finds the pose that brings points of a frame nearest to where they were taught, by least squares.

    Args:
        cell: Its joints are taken to stand as in its initial state.
        name: One of its `frames`, or an instance, which stands for its root link.
        nominal_m: (N, 3) at least three points in that frame, not on one line.
        taught_m: (N, 3) where they are.
        taught_in: The frame or instance that those are in, such as the robot. By default the world.

    Raises:
        CalibrationRefused: A name is unknown, or the points do not fix a pose.
    """
    frame = _frame(cell, name)
    if len(nominal_m) < 3 or np.linalg.svd(nominal_m - nominal_m.mean(axis=0))[1][1] < _LEAST_SPREAD_M:
        raise CalibrationRefused("The points lie on one line, or are fewer than three. Teach three far apart.")
    if taught_in is not None:
        taught_m = transform_points(poses_of(cell, _frame(cell, taught_in), cell.initial_positions), taught_m)
    turn = Rotation.align_vectors(taught_m - taught_m.mean(axis=0), nominal_m - nominal_m.mean(axis=0))[0]
    world_from_new = IDENTITY.copy()
    world_from_new[:3, :3] = turn.as_matrix()
    world_from_new[:3, 3] = taught_m.mean(axis=0) - turn.apply(nominal_m.mean(axis=0))
    residuals_m = np.linalg.norm(transform_points(world_from_new, nominal_m) - taught_m, axis=1)
    old_from_new = invert(poses_of(cell, frame, cell.initial_positions)) @ world_from_new
    keys: dict[str, object]
    if frame.parent is not None:
        world_from_parent = poses_of(cell, frame.parent, cell.initial_positions)
        keys = {"frames": {name: _written(invert(world_from_parent) @ world_from_new)}}
    else:
        keys = {"modules": [{"instance": name, "mount": {"offset": _written(_offset(cell, name) @ old_from_new)}}]}
    return Calibration(residuals_m, old_from_new, keys)


def _frame(cell: Cell, name: str) -> Frame:
    if name in cell.frames:
        return cell.frames[name]
    if name in cell.instances:
        return Frame(name, cell.instances[name].root_link)
    hint = did_you_mean(name, [*cell.frames, *cell.instances])
    raise CalibrationRefused(f"{cell.path} has no frame or instance {name!r}.{hint}")


def _offset(cell: Cell, instance: str) -> Floats:
    """The one that its mount has now, which a new one replaces."""
    document = read_yaml(cell.path, Findings())
    document = document and with_extended(document, Findings())
    modules = document.get("modules", ()) if document else ()
    entries = [each for each in modules if str(each.get("instance")) == instance]
    if not entries or "section_of" in entries[0]["mount"]:
        raise CalibrationRefused(f"{instance} has no mount of its own to correct. Calibrate a frame on it instead.")
    return OffsetEntry.model_validate(entries[0]["mount"].get("offset") or {}).matrix()


def _written(pose: Floats) -> dict[str, list[float]]:
    rpy_deg = Rotation.from_matrix(pose[:3, :3]).as_euler("xyz", degrees=True)
    return {"xyz_mm": ((1000 * pose[:3, 3]).round(3) + 0.0).tolist(), "rpy_deg": (rpy_deg.round(5) + 0.0).tolist()}
