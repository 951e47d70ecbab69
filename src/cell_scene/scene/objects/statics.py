"""A static obstacle keeps its place within its pose error. Seen beyond that, it follows and ends trust."""

from collections.abc import Iterator, Sequence

import numpy as np

from cell_scene.geometry.poses import Floats, Indices, Mask, displacement_bound
from cell_scene.model.cell import Cell, SceneObject
from cell_scene.scene.snapshot import Reason


class StaticObstacles:
    """``is_bolted``: static, with a pose in the file. No sighting makes those age."""

    def __init__(self, cell: Cell, specs: Sequence[SceneObject], poses: Floats, radius_m: Floats) -> None:
        static_ids = set(cell.registry.static_collision_entity_ids)
        self._specs = specs
        self._radius_m = radius_m
        self._displaced_m: dict[int, float] = {}
        self.places = poses.copy()
        self.is_static: Mask = np.array([spec.entity_id in static_ids for spec in specs], dtype=bool)
        self.is_bolted: Mask = self.is_static & np.array([spec.pose is not None for spec in specs], dtype=bool)

    def hold_still(self, rows: Indices, poses: Floats, tolerance_m: Floats) -> tuple[Floats, bool]:
        """The poses to believe, and whether the reasons may have changed."""
        is_static = self.is_static[rows]
        moved_m = displacement_bound(self.places[rows], poses, self._radius_m[rows])
        is_displaced = is_static & (moved_m > tolerance_m[rows])
        has_news = bool(self._displaced_m or is_displaced.any())
        for row in self._displaced_m.keys() & set(rows[~is_displaced].tolist()):
            del self._displaced_m[row]
        for row, distance_m in zip(rows[is_displaced].tolist(), moved_m[is_displaced].tolist(), strict=True):
            self._displaced_m.setdefault(row, distance_m)
        return np.where((is_static & ~is_displaced)[:, None, None], self.places[rows], poses), has_news

    def reasons(self) -> Iterator[Reason]:
        for row, moved_m in self._displaced_m.items():
            name = self._specs[row].entity_id
            text = (
                f"{name} is a static obstacle but is {moved_m * 1e3:.1f} mm from its place. "
                "Put it back, or give it collision_role: dynamic or a larger pose_error_mm."
            )
            yield Reason("SCENE_STATIC_MOVED", name, text)
