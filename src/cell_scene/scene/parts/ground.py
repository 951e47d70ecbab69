"""What lies under a part. Gravity points down the world's Z axis."""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from cell_scene.geometry.poses import IDENTITY, Floats, Indices, Mask, frozen, invert
from cell_scene.geometry.shapes import outline_of
from cell_scene.model.cell import Cell
from cell_scene.scene.parts.reach import REACH_M
from cell_scene.scene.parts.travel import Outline, hits_along, outline_of_shape, triangles_of

_DOWN = frozen((0.0, 0.0, -1.0))
_FLUSH_M = 2e-4


class Below(NamedTuple):
    """``body`` is None if nothing is there. ``is_resting``: the part is on it, or near enough to settle."""

    body: str | None
    drop_m: float
    is_resting: bool


class Ground:
    """Masks have one row for each of ``cell.entity_ids``.

    half_m, centres_m: The box around each body, in its own frame.
    can_move: A link that a joint moves, or a dynamic object.
    on_robot: A link that a robot's joint moves.
    """

    def __init__(self, cell: Cell) -> None:
        self._cell = cell
        kinematics = cell.kinematics
        count = len(cell.entity_ids)
        self.is_solid = np.array([name in cell.shapes for name in cell.entity_ids], dtype=bool)
        self.centres_m, self.half_m = np.zeros((2, count, 3))
        for name, shapes in cell.shapes.items():
            points = outline_of(shapes)
            self.centres_m[cell.entity_row[name]] = (points.max(axis=0) + points.min(axis=0)) / 2
            self.half_m[cell.entity_row[name]] = np.ptp(points, axis=0) / 2
        self.can_move = self._mask(cell.registry.dynamic_collision_entity_ids)
        robots = [name for name, instance in cell.instances.items() if instance.kind == "robot"]
        columns = [column for name in robots for column in cell.columns_of(name)]
        self.on_robot = np.zeros(count, dtype=bool)
        self.on_robot[: len(kinematics.link_ids)] = kinematics.moved_by[:, columns].any(axis=1)
        self.starts_absent = self._mask(tuple(name for name, spec in cell.objects.items() if not spec.present))
        self._seats: dict[str, list[str]] = {}
        for instance in cell.instances.values():
            links = [link for link in instance.links if not self.on_robot[cell.entity_row[link]]]
            for name in {name for each in instance.capabilities.values() for name in each.touches + each.attaches}:
                self._seats.setdefault(name, []).extend(links)

    @cached_property
    def as_in_the_file(self) -> tuple[Floats, Mask]:
        """The pose (E, 4, 4) of each entity in the initial state, and whether (E,) the file gives one."""
        cell = self._cell
        given = dict(zip(cell.kinematics.link_ids, cell.initial_poses, strict=True))
        for name, spec in cell.objects.items():
            if (pose := spec.nominal_pose if spec.pose is None else spec.pose) is not None:
                given[name] = pose
        return frozen([given.get(name, IDENTITY) for name in cell.entity_ids]), self._mask(tuple(given))

    def has_supports(self, name: str) -> bool:
        return bool(self._cell.objects[name].rests_on or self._seats.get(name))

    def supports_of(self, name: str) -> Mask:
        """What the file says that a part can stand on: its `rests_on`, and the fixtures that close on it."""
        names = *self._cell.objects[name].rests_on, *self._seats.get(name, ())
        return self._mask(tuple(each for each in names if each in self._cell.shapes))

    def below(self, name: str, poses: Floats, among: Mask, error_m: Floats, deepest_m: float = np.inf) -> Below:
        """The first of some bodies that a part would meet if it fell.

        Args:
            name: The part.
            poses: (E, 4, 4) of all entities in the world, the part included.
            among: (E,) the bodies to try.
            error_m: (E,) the error of each pose. A gap within the errors, and a little more, counts as none.
            deepest_m: How far beyond that to look.
        """
        cell = self._cell
        row = self._cell.entity_row[name]
        found: list[tuple[bool, float, bool, str, float]] = []
        feet = [_feet(outline_of_shape(shape).placed(poses[row]), error_m[row]) for shape in cell.shapes[name]]
        for other in self._under(row, poses, among, error_m[row] + error_m + REACH_M + deepest_m).tolist():
            body = cell.entity_ids[other]
            near_m = error_m[row] + error_m[other] + REACH_M
            body_from_world = invert(poses[other])
            triangles = triangles_of(cell.shapes[body])
            down = body_from_world[:3, :3] @ _DOWN
            hits = [hits_along(each.placed(body_from_world), down, triangles, near_m + deepest_m) for each in feet]
            if (entries_m := np.concatenate([each.entry_m for each in hits])).size:
                drop_m = float(entries_m.min())
                # Of two supports that are flush, the one that can take the part away is the safe one to assume.
                found.append((drop_m > near_m, round(abs(drop_m), 4), not self.can_move[other], body, drop_m))
        if not found:
            return Below(None, np.inf, False)
        is_far, _, _, body, drop_m = min(found)
        return Below(body, drop_m, not is_far)

    def _under(self, row: int, poses: Floats, among: Mask, depth_m: Floats) -> Indices:
        """The rows whose box reaches under the part's, and begins below its top quarter."""
        rows = np.flatnonzero(among & self.is_solid)
        rows = np.append(rows[rows != row], row)
        turns = poses[rows, :3, :3]
        centres_m = (turns @ self.centres_m[rows, :, None])[..., 0] + poses[rows, :3, 3]
        half_m = (np.abs(turns) @ self.half_m[rows, :, None])[..., 0]
        gaps_m = np.abs(centres_m - centres_m[-1]) - half_m - half_m[-1]
        is_lower = centres_m[:, 2] - half_m[:, 2] < centres_m[-1, 2] + half_m[-1, 2] / 2
        is_under = (gaps_m[:, :2] < 0).all(axis=1) & is_lower & (gaps_m[:, 2] <= depth_m[rows])
        under: Indices = rows[:-1][is_under[:-1]]
        return under

    def _mask(self, names: tuple[str, ...]) -> Mask:
        mask = np.zeros(len(self._cell.entity_ids), dtype=bool)
        mask[[self._cell.entity_row[name] for name in names]] = True
        return mask


ground_of = lru_cache(maxsize=32)(Ground)


def _feet(part: Outline, error_m: float) -> Outline:
    """The part made narrower by its error, so that a wall beside it is not taken for a support."""
    middle = part.points.mean(axis=0)
    half_m = np.maximum(np.ptp(part.points, axis=0) / 2, _FLUSH_M)
    scale = np.maximum(1 - (error_m + _FLUSH_M) / half_m[:2].min(), 0.5)
    return part._replace(points=middle + (part.points - middle) * (scale, scale, 1.0))
