"""The solids that a file describes, as shapes in metres."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from cell_scene.cell.files.geometry import ShapeEntry, ShapePose
from cell_scene.cell.files.refusal import MAX_SIZE_M
from cell_scene.cell.meshes.load import MAX_UNSCALED_SIZE_M, SizeDoubt
from cell_scene.cell.units import METRES_PER, unit_factor
from cell_scene.cell.urdf import MeshRefused, find_file, load_mesh
from cell_scene.geometry.shapes import Box, Cylinder, Shape, Sphere
from cell_scene.model.findings import Findings, Place

MIN_SIZE_M = 0.001
"""A primitive whose longest side is shorter has metres written as millimetres."""

_ZERO = (0.0, 0.0, 0.0)


def shapes_of(
    entries: Iterable[ShapeEntry], findings: Findings, package_paths: Sequence[Path] = ()
) -> tuple[Shape, ...]:
    """In metres. An entry that gives no shape is refused."""
    shapes = (shape_of(entry, findings, package_paths) for entry in entries)
    return tuple(shape for shape in shapes if shape is not None)


def shape_of(entry: ShapeEntry, findings: Findings, package_paths: Sequence[Path] = ()) -> Shape | None:
    unit_m = unit_factor("m" if entry.units is None else entry.units, METRES_PER, entry.place("units"), findings)
    if unit_m is None:
        return None
    pose = (entry.pose or ShapePose()).matrix(unit_m)
    label = entry.id or ""
    if entry.units is None and entry.pose and max(map(abs, entry.pose.xyz or _ZERO)) >= MAX_UNSCALED_SIZE_M:
        cause = f"Without `units`, this mesh's `xyz` is in metres, and puts it {np.linalg.norm(pose[:3, 3]):g} m away."
        findings.add(
            "SCENE_SIZE_IMPLAUSIBLE", entry.place("pose"), cause, "Add `units: mm`, or `units: m` if it is so."
        )
        return None

    def advise(doubt: SizeDoubt) -> None:
        findings.add(doubt.code, entry.place("path"), doubt.cause, doubt.remedy, advise=True)

    if entry.path is not None:
        try:
            path = find_file(entry.path, entry.folder("path"), package_paths)
            findings.files.add(path)
            if entry.scale is None:
                return load_mesh(path, body_from_shape=pose, label=label)
            return load_mesh(path, (entry.scale,) * 3, pose, label, on_doubt=advise)
        except MeshRefused as refusal:
            findings.add(refusal.code, entry.place("path"), refusal.cause, refusal.remedy)
            return None
    radius_m = (entry.radius or 0.0) * unit_m
    length_m = (entry.length or 0.0) * unit_m
    x, y, z = (side * unit_m for side in entry.size or _ZERO)
    if not is_plausible(max(x, y, z, 2 * radius_m, length_m), entry.place("units"), findings):
        return None
    if entry.shape == "box":
        return Box((x, y, z), body_from_shape=pose, label=label)
    if entry.shape == "cylinder":
        return Cylinder(radius_m, length_m, body_from_shape=pose, label=label)
    return Sphere(radius_m, body_from_shape=pose, label=label)


def is_plausible(longest_m: float, place: Place, findings: Findings) -> bool:
    if longest_m < MIN_SIZE_M:
        cause = f"This solid measures {longest_m * 1000:g} mm at its longest, which no planner would notice."
        findings.add("SCENE_SIZE_IMPLAUSIBLE", place, cause, "If its numbers are metres, write `units: m`.")
    elif longest_m > MAX_SIZE_M:
        cause = f"This solid measures {longest_m:g} m at its longest, which no cell holds."
        findings.add("SCENE_SIZE_IMPLAUSIBLE", place, cause, "If its numbers are millimetres, write `units: mm`.")
    return MIN_SIZE_M <= longest_m <= MAX_SIZE_M
