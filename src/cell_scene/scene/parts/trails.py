"""Where carried parts have been lately. A camera reports late, so its sighting is compared with all of that."""

from collections import defaultdict, deque

import numpy as np

from cell_scene.geometry.poses import Floats
from cell_scene.model.cell import Cell
from cell_scene.scene.snapshot import Attachment
from cell_scene.timing import to_ns

_RANGE_SAMPLES = 17


class Trails:
    def __init__(self, cell: Cell) -> None:
        self._cell = cell
        self._places: defaultdict[str, deque[tuple[int, Floats]]] = defaultdict(deque)
        self._lags_ns: dict[str, int] = {}

    def note(self, name: str, xyz: Floats, now_ns: int) -> None:
        places = self._places[name]
        if places and places[-1][0] > now_ns:  # A new epoch.
            places.clear()
        places.append((now_ns, xyz.copy()))
        oldest_ns = now_ns - to_ns(self._cell.objects[name].max_age_s) - self._lags_ns.get(name, 0)
        while len(places) > 1 and places[1][0] < oldest_ns:
            places.popleft()

    def note_ranges(self, name: str, rider: Attachment, ranges: Floats, positions: Floats, now_ns: int) -> None:
        """About where a part may be while joints above it are ranges: each joint's own effect, added up."""
        kinematics = self._cell.kinematics
        row = kinematics.link_row[rider.link]
        likeliest = (kinematics.forward(positions)[row] @ rider.link_from_object)[:3, 3]
        low = likeliest.copy()
        high = likeliest.copy()
        for column in np.flatnonzero(kinematics.moved_by[row] & (ranges[:, 0] != ranges[:, 1])):
            postures = np.tile(positions, (_RANGE_SAMPLES, 1))
            postures[:, column] = np.linspace(ranges[column, 0], ranges[column, 1], _RANGE_SAMPLES)
            shifts = (kinematics.forward(postures)[:, row] @ rider.link_from_object)[:, :3, 3] - likeliest
            low += shifts.min(axis=0)
            high += shifts.max(axis=0)
        self.note(name, low, now_ns)
        self.note(name, high, now_ns)

    def box(self, name: str, xyz: Floats, lag_ns: int, now_ns: int) -> tuple[Floats, Floats]:
        """The low and the high corner around where a camera may now show a part that is believed at ``xyz``."""
        self._lags_ns[name] = lag_ns
        self.note(name, xyz, now_ns)
        places = [place for _, place in self._places[name]]
        places.append(2 * places[-1] - places[0])  # The camera may be ahead of late joint states.
        return np.min(places, axis=0), np.max(places, axis=0)
