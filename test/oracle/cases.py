"""Curves for a scene, most of them moved until they graze, each with the oracle's answer."""

from typing import NamedTuple

import numpy as np

from oracle.curves import Curve, random_curve
from oracle.search import Approach

_NEAR_M = 0.001
_LARGEST_SHIFT = 0.4
_SHARE_LEFT_AS_DRAWN = 0.25


class Case(NamedTuple):
    """`approaches` has the nearest of all, and one within its padding if there is any."""

    curve: Curve
    approaches: list[Approach]


def cases_for(scene, rng):
    """An endless series."""
    groups = scene.groups()
    sizes = np.sqrt([len(pairs.numbers) for _, pairs in groups])
    while True:
        groups_in_turn = [groups[i] for i in rng.choice(len(groups), len(groups), False, sizes / sizes.sum())]
        curve = random_curve(rng, rng.uniform(*scene.model.limits), scene.model.limits)
        curves = [curve] if rng.random() < _SHARE_LEFT_AS_DRAWN else _grazing(groups_in_turn, curve, rng)
        yield from (answered(each, groups_in_turn) for each in curves)


def _grazing(groups, curve, rng):
    """The curve, moved to both sides of the first group's padding and to near its contact; nothing if that fails."""
    (padding_m, pairs), *others = groups
    brought = brought_near(pairs, curve, padding_m + _NEAR_M)
    if brought is None or any(other.nearest(brought[0], least_m + _NEAR_M) for least_m, other in others):
        return []
    within_m, beyond_m, any_m = 10 ** rng.uniform(-5, -3, 3)
    gaps_m = [-within_m, beyond_m, rng.uniform(2e-4, 3e-4)]
    targets_m = [padding_m + gap_m for gap_m in gaps_m] + [rng.choice([-1, 1]) * any_m]
    return [_pushed(pairs.model, *brought, target_m) for target_m in targets_m]


def brought_near(pairs, curve, target_m):
    """The curve, shifted until its nearest approach is about `target_m`, and that approach; None if that fails."""
    before_m = np.inf
    for _ in range(5):
        approach = pairs.nearest(curve)
        off_m = approach.distance_m - target_m
        if approach.distance_m == 0 or abs(off_m) > 0.8 * before_m:
            return None
        if abs(off_m) < _NEAR_M:
            return curve, approach
        curve = _pushed(pairs.model, curve, approach, target_m + 0.03 * max(off_m, 0))
        before_m = abs(off_m)
    return None


def answered(curve, groups):
    """The case of a curve, among the groups of a scene."""
    approaches = []
    for padding_m, pairs in groups:
        least_m = min((each.distance_m for each in approaches), default=np.inf)
        if least_m > 0 and (approach := pairs.nearest(curve, max(least_m, padding_m + _NEAR_M))):
            approaches.append(approach)
    return Case(curve, approaches)


def _pushed(model, curve, approach, target_m):
    """The curve, shifted by one step of Newton's method so that this approach comes to about `target_m`."""
    pair = model.pieces[approach.a], model.pieces[approach.b]
    posture = curve.at(approach.time)
    nudge = 1e-5
    nudged_m = np.array([model.distance_m(*pair, posture + step) for step in nudge * np.eye(len(posture))])
    slope = (nudged_m - approach.distance_m) / nudge
    shift = slope * (target_m - approach.distance_m) / (slope @ slope + 1e-9)
    return curve.shifted(shift / max(1.0, np.abs(shift).max() / _LARGEST_SHIFT), model.limits)
