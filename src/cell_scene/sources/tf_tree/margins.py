"""A quick bound on how far TF has moved objects since a snapshot. It works out no pose."""

from collections.abc import Iterable, Sequence
from math import dist, hypot

from cell_scene.messages.cdr import compiled
from cell_scene.messages.pose_rows import is_valid

type Leg = tuple[int, bool, float]
"""A moving edge of a chain: its row, whether it is run backwards, and the static length from it to the next below."""

MOST_EDGES = 32
"""With more, numpy works out the poses themselves in less time."""

CHORD_PER_QUATERNION = 2.02  # Twice their distance bounds the chord at unit radius; a valid norm may be 0.5% short.
_ROWS = compiled("<7d").iter_unpack


class Margins:
    """A point moves by at most the sum, over its chain's edges, of the shift plus the turn's chord times its lever.

    ``objects`` has each one's legs, from itself towards the world, and how far it may move.
    """

    __slots__ = ("_before", "_objects")

    def __init__(self, packed_rows: bytes, objects: Iterable[tuple[Sequence[Leg], float]]) -> None:
        self._before = [(row[:3], row[3:]) for row in _ROWS(packed_rows)]
        self._objects = [(self._levers(legs), spare_m) for legs, spare_m in objects]

    def hold(self, packed_rows: bytes) -> bool:
        moves = []
        for (xyz, quaternion), row in zip(self._before, _ROWS(packed_rows), strict=False):
            if not is_valid(row):
                return False
            moves.append((dist(xyz, row[:3]), dist(quaternion, row[3:])))
        for levers, spare_m in self._objects:
            moved_m = 0.0
            for edge, lever_m in levers:
                shift_m, turn = moves[edge]
                moved_m += shift_m + turn * lever_m
            if not moved_m <= spare_m:
                return False
        return True

    def _levers(self, legs: Sequence[Leg]) -> list[tuple[int, float]]:
        levers = []
        reach_m = 0.0
        for edge, is_inverted, static_m in legs:
            below_m = reach_m + static_m
            reach_m = below_m + hypot(*self._before[edge][0])
            levers.append((edge, CHORD_PER_QUATERNION * (reach_m if is_inverted else below_m)))
        return levers
