"""Tells the padding of a body that moves from that of one whose place is merely inexact.

Nothing could come to touch a body and keep its padding, so touching is allowed only while the two stand still.
"""

from functools import lru_cache

from cell_scene.cell.model import Cell
from cell_scene.geometry.poses import Mask
from cell_scene.geometry.shapes import radius_of
from cell_scene.planners.checks.linkage import link_of
from cell_scene.planners.checks.volumes import Member
from cell_scene.registry.motion import MotionThresholds
from cell_scene.scene.snapshot import CellSnapshot

_STILL_LINKS_M = 2e-3
"""Joints that stand still add up to this much padding, through their sensors' noise."""
_STILL_JOINT = 1e-3
_NOISE_GAIN = 8
"""Noise counts as speed, so an object at rest is padded by up to this many times the error of one sighting."""
_LEAST_ERROR_M = 5e-4


def may_close_in(a: Member, b: Member, snapshot: CellSnapshot, driven: Mask | None = None) -> bool:
    """Whether either can move towards the other unreported, other than by the ``driven`` joints (J,)."""
    cell = snapshot.cell
    own_a_m, own_b_m = (float(snapshot.padding_m[cell.entity_row[each.name]]) for each in (a, b))
    if own_b_m and b.name not in snapshot.attachments and own_b_m > _padding_at_rest_m(cell, b.name):
        return True
    if a.padding_m + b.padding_m - own_a_m - own_b_m - cell.margin_m <= _STILL_LINKS_M:
        return False
    low, high = snapshot.joint_ranges.T
    loose = snapshot.joint_stray + high - low > _STILL_JOINT
    if driven is not None:
        loose &= ~driven
    return bool((loose & (_carriers(a, snapshot) != _carriers(b, snapshot))).any())


def _carriers(body: Member, snapshot: CellSnapshot) -> Mask | bool:
    kinematics = snapshot.cell.kinematics
    row = kinematics.link_row.get(link_of(body.name, snapshot))
    return False if row is None else kinematics.moved_by[row]


@lru_cache(maxsize=4096)
def _padding_at_rest_m(cell: Cell, name: str) -> float:
    spec = cell.objects[name]
    thresholds = MotionThresholds(spec.translation_threshold_m, spec.rotation_threshold_rad)
    unreported_m = float(thresholds.padding_m(radius_of(cell.shapes[name]))[0]) / 2
    return _NOISE_GAIN * max(spec.pose_error_m + unreported_m, _LEAST_ERROR_M)
