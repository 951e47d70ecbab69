"""Compares what two sources say of one object."""

from typing import NamedTuple

import numpy as np

from cell_scene.geometry.poses import Floats
from cell_scene.geometry.shapes import radius_of
from cell_scene.model.cell import Cell, SceneObject
from cell_scene.scene.snapshot import CellSnapshot, Presence
from cell_scene.sources.cameras.camera import Camera
from cell_scene.sources.cameras.evidence import BodyExtent
from cell_scene.timing import SECOND_NS, to_ns

_LEAST_DISAGREEMENT_M = 0.05


class CameraClaim(NamedTuple):
    """Where a camera puts an object in the world, and how far off the message says that this may be."""

    camera: Camera
    fresh_ns: int
    lag_ns: int
    pose: Floats
    error_m: float


class Disagreements:
    """Each comparison gives the text of a complaint, or None. ``snapshot`` is the last tick's."""

    def __init__(self, cell: Cell) -> None:
        self._cell = cell
        self._last_claim: dict[str, CameraClaim] = {}
        self.snapshot: CellSnapshot | None = None

    def forget(self) -> None:
        self._last_claim.clear()
        self.snapshot = None

    def with_other_camera(self, spec: SceneObject, claim: CameraClaim) -> str | None:
        """Two cameras may see one part. If they put it further apart than its own size, they see two."""
        other = self._last_claim.get(spec.entity_id, claim)
        self._last_claim[spec.entity_id] = claim
        if other.camera is claim.camera or abs(claim.fresh_ns - other.fresh_ns) > to_ns(spec.max_age_s):
            return None
        size_m = max(radius_of(self._cell.shapes.get(spec.entity_id, ())), _LEAST_DISAGREEMENT_M)
        moved_m = (spec.max_speed_m_s or 0.0) * spec.max_age_s
        apart_m = float(np.linalg.norm(claim.pose[:3, 3] - other.pose[:3, 3]))
        if not apart_m > size_m + _error_m(spec, claim) + _error_m(spec, other) + moved_m:
            return None
        text = f"{other.camera.name} and {claim.camera.name} put {spec.entity_id} {apart_m:.3f} m apart."
        return f"{text} Give each part an ID, or check the calibration."

    def with_own_source(self, spec: SceneObject, body: BodyExtent, claim: CameraClaim) -> str | None:
        """A detection of an object that TF or a pose topic places must fit the volume that the snapshot gives it."""
        name = spec.entity_id
        row = self._cell.entity_row[spec.entity_id]
        snapshot = self.snapshot
        if snapshot is None or snapshot.presence[row] != Presence.KNOWN or name in snapshot.attachments:
            return None
        if name not in self._cell.shapes or not np.isfinite(claim.pose).all():
            return None
        # The padding holds its motion over max_age_s, and the picture may be older than that.
        allowed_m = snapshot.padding_m[row] * max(claim.lag_ns / SECOND_NS / spec.max_age_s, 1.0)
        apart_m = body.sticks_out_m(claim.pose, snapshot.poses[row])
        if apart_m <= allowed_m + _error_m(spec, claim):
            return None
        source = f"TF frame {spec.frame!r}" if spec.frame else spec.pose_topic
        text = f"{source} and {claim.camera.name} put {name} {apart_m * 1e3:.0f} mm apart."
        return f"{text} Check the calibration, or raise its pose_error_mm to that of the worse source."


def _error_m(spec: SceneObject, claim: CameraClaim) -> float:
    return max(spec.pose_error_m, spec.sighting_error_m, claim.error_m)
