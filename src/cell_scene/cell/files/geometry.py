"""Poses and shapes as files spell them."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from cell_scene.cell.files.entry import Entry, Name, Positive, Unread, Vector, fault
from cell_scene.geometry.poses import Floats, frozen, pose_from_xyz_rpy

Extents = Annotated[tuple[Positive, ...], Field(min_length=3, max_length=3)]
_ZERO = (0.0, 0.0, 0.0)
_DIMENSIONS = {"box": ("size",), "cylinder": ("radius", "length"), "sphere": ("radius",), "mesh": ("path",)}


class PoseEntry(Entry):
    """Millimetres, and fixed-axis roll, pitch and yaw in degrees."""

    xyz_mm: Vector
    rpy_deg: Vector = _ZERO

    def matrix(self) -> Floats:
        return frozen(pose_from_xyz_rpy(np.divide(self.xyz_mm, 1000), np.radians(self.rpy_deg)))


class ShapePose(Entry):
    """`xyz` in the shape's `units` and `rpy` in degrees, or `xyz_mm` and `rpy_deg`."""

    xyz: Vector | None = None
    rpy: Vector | None = None
    xyz_mm: Vector | None = None
    rpy_deg: Vector | None = None

    @model_validator(mode="after")
    def _one_spelling(self) -> Self:
        if (self.xyz and self.xyz_mm) or (self.rpy and self.rpy_deg):
            raise fault("The pose gives its position or its rotation twice.", "Keep one spelling of each.")
        return self

    def matrix(self, metres_per_unit: float) -> Floats:
        xyz_m = np.divide(self.xyz_mm, 1000) if self.xyz_mm else np.multiply(self.xyz or _ZERO, metres_per_unit)
        return pose_from_xyz_rpy(xyz_m, np.radians(self.rpy or self.rpy_deg or _ZERO))


class ShapeEntry(Entry):
    """A solid, centred on its pose. A cylinder lies along Z. A mesh file is in metres, times `scale`."""

    id: Name | None = None
    shape: Literal["box", "cylinder", "sphere", "mesh"]
    size: Extents | None = None
    radius: Positive | None = None
    length: Positive | None = None
    path: Name | None = None
    scale: Positive | None = None
    units: str | None = Field(default=None, description="mm, cm, m, in or ft. For a mesh, only of `pose.xyz`.")
    pose: ShapePose | None = None
    note: Unread = None
    material: Unread = None

    @model_validator(mode="after")
    def _fits_its_shape(self) -> Self:
        is_mesh = self.shape == "mesh"
        needed = _DIMENSIONS[self.shape] + (() if is_mesh else ("units",))
        if missing := [key for key in needed if getattr(self, key) is None]:
            raise fault(f"A {self.shape} needs {' and '.join(missing)}.", f"Add `{missing[0]}:`.")
        others = ("size", "radius", "length", "path") + (() if is_mesh else ("scale",))
        if spare := [key for key in others if key not in needed and getattr(self, key) is not None]:
            raise fault(f"A {self.shape} takes no {spare[0]}.", "Remove it, or correct `shape`.")
        return self
