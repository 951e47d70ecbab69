"""What the joints between two bodies add to their padding, and whether that is motion or only a sensor's noise."""

from functools import lru_cache

from cell_scene.geometry.poses import IDENTITY, Floats, Mask
from cell_scene.planners.checks.linkage import link_of
from cell_scene.planners.checks.volumes import CheckedBody
from cell_scene.scene.snapshot import CellSnapshot
from cell_scene.world.robot import Robot, reach_m, strays_m

_STILL_LINKS_M = 2e-3
"""Joints that stand still add up to this much padding, through their sensors' noise."""
_STILL_JOINT = 1e-3


def joints_move_between(a: CheckedBody, b: CheckedBody, snapshot: CellSnapshot, padding_m: float, driven: Mask) -> bool:
    """Whether a joint between the two is seen to move, other than the ``driven`` ones (J,).

    ``padding_m`` is all the padding between them, without the margin.
    """
    own_m = sum(snapshot.padding_m.item(snapshot.cell.entity_row[each.name]) for each in (a, b))
    if padding_m - own_m <= _STILL_LINKS_M:
        return False
    low, high = snapshot.joint_ranges.T
    loose = (snapshot.seen_joint_stray + high - low > _STILL_JOINT) & ~driven
    return bool((loose & (_carriers(a, snapshot) != _carriers(b, snapshot))).any())


def padding_between_m(a: CheckedBody, b: CheckedBody, snapshot: CellSnapshot, padding_m: float) -> float:
    """``padding_m`` without what a joint adds that carries both, as an arm's does its hand and its wrist."""
    shared = _carriers(a, snapshot) & _carriers(b, snapshot)
    if not (snapshot.joint_stray * shared).any():
        return padding_m
    (own_a_m, joints_a_m), (own_b_m, joints_b_m) = (_padding_by_cause_m(each.name, snapshot) for each in (a, b))
    return min(own_a_m + own_b_m + float((joints_a_m + joints_b_m).dot(1.0 - shared)), padding_m)


@lru_cache(maxsize=64)
def _padding_by_cause_m(name: str, snapshot: CellSnapshot) -> tuple[float, Floats]:
    """Of a link or a part that rides on one: its own, and what each joint (J,) adds."""
    cell = snapshot.cell
    rider = snapshot.riders.get(name)
    own_m = snapshot.padding_m.item(cell.entity_row[name])
    radius_m = reach_m(cell.shapes[name], rider.link_from_object if rider else IDENTITY, own_m)
    chain = Robot(cell, None).chain_to(link_of(name, snapshot))
    return own_m, strays_m(chain, snapshot.joint_stray, snapshot, radius_m)


def _carriers(body: CheckedBody, snapshot: CellSnapshot) -> Mask | bool:
    kinematics = snapshot.cell.kinematics
    row = kinematics.link_row.get(link_of(body.name, snapshot))
    return False if row is None else kinematics.moved_by[row]
