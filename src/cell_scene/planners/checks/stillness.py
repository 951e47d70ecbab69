"""Tells the padding of a body that moves from that of one whose place is merely inexact.

Nothing could come to touch a body and keep its padding, so touching is allowed only while the two stand still.
"""

from functools import lru_cache

from cell_scene.cell.model import Cell
from cell_scene.geometry.poses import IDENTITY, Floats, Mask
from cell_scene.geometry.shapes import radius_of
from cell_scene.planners.chains import Robot, reach_m, strays_m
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


def may_close_in(a: Member, b: Member, snapshot: CellSnapshot, gap_m: float, driven: Mask | None = None) -> bool:
    """Whether either can move towards the other unreported, other than by the ``driven`` joints (J,).

    ``gap_m`` is the padding between them.
    """
    cell = snapshot.cell
    own_a_m, own_b_m = (float(snapshot.padding_m[cell.entity_row[each.name]]) for each in (a, b))
    if own_b_m and b.name not in snapshot.attachments and own_b_m > _padding_at_rest_m(cell, b.name):
        return True
    if gap_m - own_a_m - own_b_m - cell.margin_m <= _STILL_LINKS_M:
        return False
    low, high = snapshot.joint_ranges.T
    loose = snapshot.joint_stray + high - low > _STILL_JOINT
    if driven is not None:
        loose &= ~driven
    return bool((loose & (_carriers(a, snapshot) != _carriers(b, snapshot))).any())


def padding_between_m(a: Member, b: Member, snapshot: CellSnapshot) -> float:
    """In a world without a robot. A joint that carries both, as an arm's does its hand and wrist, adds nothing."""
    shared = _carriers(a, snapshot) & _carriers(b, snapshot)
    if not (snapshot.joint_stray * shared).any():
        return a.padding_m + b.padding_m
    (own_a_m, joints_a_m), (own_b_m, joints_b_m) = (_padding_by_cause_m(each.name, snapshot) for each in (a, b))
    margin_m = snapshot.cell.margin_m if b.frame == 0 else 0.0  # Only obstacles have it.
    return own_a_m + own_b_m + float((joints_a_m + joints_b_m).dot(1.0 - shared)) + margin_m


@lru_cache(maxsize=64)
def _padding_by_cause_m(name: str, snapshot: CellSnapshot) -> tuple[float, Floats]:
    """Of a link or a held part: its own, and what each joint (J,) adds."""
    cell, grip = snapshot.cell, snapshot.attachments.get(name)
    own_m = snapshot.padding_m.item(cell.entity_row[name])
    radius_m = reach_m(cell.shapes[name], grip.link_from_object if grip else IDENTITY, own_m)
    chain = Robot(cell, None).chain_to(link_of(name, snapshot))
    return own_m, strays_m(chain, snapshot.joint_stray, snapshot, radius_m)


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
