"""Tells identical parts apart by where they were."""

import numpy as np

from cell_scene.geometry.poses import Floats, Indices, Mask

_NO_MATCH = 1e6


def match_members(distance_m: Floats, is_possible: Mask, is_spare: Mask) -> Indices:
    """For each sighting, the member that it is; -1 where the pool has run out.

    A sighting that no member can have reached is a new part, never a jump of an old one: the old one may merely be
    hidden, and must stay where it is.

    Args:
        distance_m: (sightings, members) from where each member is believed to be.
        is_possible: (sightings, members) whether the member can be there.
        is_spare: (members,) those whose ID is free.
    """
    member_of = np.full(len(distance_m), -1, dtype=np.intp)
    sightings, members = np.nonzero(is_possible)
    if is_possible.sum(axis=0).max(initial=0) > 1 or is_possible.sum(axis=1).max(initial=0) > 1:
        from scipy.optimize import linear_sum_assignment

        sightings, members = linear_sum_assignment(np.where(is_possible, np.square(distance_m), _NO_MATCH))
    matched = is_possible[sightings, members]
    member_of[sightings[matched]] = members[matched]
    new = np.flatnonzero(member_of < 0)
    spare = np.flatnonzero(is_spare)
    member_of[new[: len(spare)]] = spare[: len(new)]
    return member_of
