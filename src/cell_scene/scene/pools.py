"""Tells identical parts apart by where they were."""

import numpy as np

from cell_scene.geometry.poses import Floats, Indices, Mask


def match_members(known_xyz: Floats, gate_m: Floats, present: Mask, seen_xyz: Floats) -> Indices:
    """For each sighting, the member that it is; -1 where the pool has run out.

    A present member takes the nearest sighting within its gate. Any other sighting is a new part, never a jump of an
    old one: the old one may merely be hidden, and must stay where it is.
    """
    distance_m = np.linalg.norm(seen_xyz[:, None] - known_xyz[None], axis=2)
    sightings, members = np.nonzero(present & (distance_m <= gate_m))
    nearest_first = np.argsort(distance_m[sightings, members], kind="stable")
    member_of = np.full(len(seen_xyz), -1, dtype=np.intp)
    taken = set()
    for sighting, member in zip(sightings[nearest_first].tolist(), members[nearest_first].tolist(), strict=True):
        if member_of[sighting] < 0 and member not in taken:
            member_of[sighting] = member
            taken.add(member)
    new, spare = np.flatnonzero(member_of < 0), np.flatnonzero(~present)
    member_of[new[: len(spare)]] = spare[: len(new)]
    return member_of
