"""Continuous joints, on which angles that are whole turns apart are one place."""

from math import ceil, floor, pi, tau

from cell_scene.geometry.kinematics import JointKind, Kinematics
from cell_scene.geometry.poses import Floats
from cell_scene.model.cell import Capability, Instance, Range

AGREEMENT = 1e-3
"""Metres or radians. A measurement this near to a target is the target, as a real sensor sees it."""


def turns_towards(angle: float, other: float) -> float:
    """The whole turns, in radians, that bring ``angle`` nearest to ``other``."""
    return tau * round((other - angle) / tau)


def end_of_turn(start: Range, target: float, way: str | None) -> float:
    """The target, plus whole turns, such that the straight way to it from ``start`` covers the real one.

    ``way`` is a value of ``Instance.turns``. Where it is None, or leaves the way open, that is at least a whole turn.
    A one-way joint that already stands at its target may go all the way round.
    """
    low, high = start
    if way == "direct":
        return target
    if way == "positive":
        return target + tau * ceil((high + AGREEMENT - target) / tau)
    if way == "negative":
        return target + tau * floor((low - AGREEMENT - target) / tau)
    nearest = target + turns_towards(target, low)
    if way == "shortest" and max(abs(nearest - low), abs(nearest - high)) < pi - AGREEMENT:
        return nearest
    return target + tau * ceil((low + tau - target) / tau)


def stroke_targets(kinematics: Kinematics, instance: Instance, capability: Capability, ranges: Floats) -> list[float]:
    """Where a stroke from ``ranges`` (J, 2) ends, in the order of ``capability.targets``.

    A straight move to these values covers the real one, whichever way round a continuous joint goes.
    """
    ends = []
    for joint, target in capability.targets.items():
        column = kinematics.column[joint]
        low, high = ranges[column].tolist()
        is_endless = kinematics.movable[column].kind is JointKind.CONTINUOUS
        ends.append(end_of_turn((low, high), target, instance.turns.get(joint)) if is_endless else target)
    return ends
