"""Bodies as the checks hold them: a box around each, and convex pieces whose extent in any direction is exact.

Bounds are six numbers: the highest x, y and z, then the negated lowest. So growing them is an addition, joining
them is a maximum, and two overlap if the one plus the other `flipped` is nowhere negative.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cell_scene.geometry.convex import convex_pieces
from cell_scene.geometry.hulls import Convex
from cell_scene.geometry.poses import IDENTITY, Floats, Indices, invert, transform_points
from cell_scene.geometry.shapes import Cylinder, Shape, Sphere, outline_of
from cell_scene.planners.checks.results import CheckRefused
from cell_scene.planners.world import Body, BodyKind

_CUT_EXCESS_M = 4e-4
_SWEEP_EXCESS_M = 1e-3
_FLIP = np.array([3, 4, 5, 0, 1, 2])
_INWARD = np.concatenate([-np.eye(3, 4), np.eye(3, 4)])


def bounds_of(poses: Floats, half_m: Floats) -> Floats:
    """Bounds (N, K, 6) of N boxes, each at poses (N, K, 4, 4), from their half extents (N, 3)."""
    extent = (np.abs(poses[..., :3, :3]).reshape(len(poses), -1, 3) @ half_m[:, :, None]).reshape(len(poses), -1, 3)
    centre = poses[..., :3, 3]
    return np.concatenate([extent + centre, extent - centre], axis=-1)


def flipped(bounds: Floats) -> Floats:
    return bounds[..., _FLIP]


def require_numbers(bounds: Floats) -> None:
    """Bounds that are NaN overlap nothing, which would read as clear."""
    if np.isnan(bounds).any():
        raise CheckRefused("The snapshot holds a pose, a padding or a joint position that is not a number.")


class Volume:
    """Some shapes, in the frame of the box around them. They are cut into pieces only once something comes near."""

    def __init__(self, shapes: tuple[Shape, ...]) -> None:
        self._shapes = shapes
        self.body_from_box = (shapes[0].body_from_shape if len(shapes) == 1 else IDENTITY).copy()
        outline = transform_points(invert(self.body_from_box), outline_of(shapes))
        low, high = outline.min(axis=0), outline.max(axis=0)
        self.body_from_box[:3, 3] += self.body_from_box[:3, :3] @ (low + high) / 2
        self.half_m = (high - low) / 2

    @cached_property
    def pieces(self) -> "Pieces":
        cuts = [convex_pieces(shape) for shape in self._shapes]
        excess_m = _CUT_EXCESS_M if any(len(cut) > 1 for cut in cuts) else 0.0
        return Pieces([piece for cut in cuts for piece in cut], invert(self.body_from_box), excess_m)


volume_of = lru_cache(maxsize=16384)(Volume)


class Pieces:
    """Convex shapes in a box's frame. Each is the hull of some points, widened by a ball or by a disc.

    excess_m: How far they may reach beyond the mesh that they were cut from.
    """

    def __init__(self, shapes: Sequence[Shape], box_from_body: Floats, excess_m: float) -> None:
        self.shapes, self.box_from_body, self.excess_m = shapes, box_from_body, excess_m
        cores = [transform_points(box_from_body, _core(shape)) for shape in shapes]
        self._starts = np.cumsum([0, *map(len, cores[:-1])])
        self._points = np.vstack([np.concatenate(cores).T, np.ones(sum(map(len, cores)))])
        self._ball_m = np.array([shape.radius_m if isinstance(shape, Sphere) else 0.0 for shape in shapes])
        self._disc_m = np.array([shape.radius_m if isinstance(shape, Cylinder) else 0.0 for shape in shapes])
        self._axes = box_from_body @ np.transpose([shape.body_from_shape[:, 2] for shape in shapes])
        self._round = bool(self._ball_m.any() or self._disc_m.any())
        bounds = -self.lowest(_INWARD).T
        self.flipped_bounds = flipped(bounds)
        self.half_m = (bounds[:, :3] + bounds[:, 3:]) / 2
        self.box_from_piece = np.tile(IDENTITY, (len(shapes), 1, 1))
        self.box_from_piece[:, :3, 3] = bounds[:, :3] - self.half_m

    def lowest(self, planes: Floats) -> Floats:
        """(N, P): the least height of each piece above each plane (N, 4), given as a unit normal and an offset."""
        lowest: Floats = np.minimum.reduceat(planes @ self._points, self._starts, axis=1)
        if self._round:
            lowest -= self._ball_m + self._disc_m * np.sqrt(np.maximum(1 - np.square(planes @ self._axes), 0.0))
        return lowest


def _core(shape: Shape) -> Floats:
    if isinstance(shape, Sphere):
        return shape.body_from_shape[None, :3, 3]
    if isinstance(shape, Cylinder):
        return transform_points(shape.body_from_shape, np.outer([-0.5, 0.5], [0.0, 0.0, shape.length_m]))
    return shape.outline


class Member(NamedTuple):
    """One body in a check. ``frame`` is that of the moving chain which it rides on; 0 is the world."""

    name: str
    volume: Volume
    kind: BodyKind
    padding_m: float
    frame: int = 0

    @classmethod
    def of(cls, body: Body, frame: int = 0) -> "Member":
        return cls(body.entity_id, volume_of(body.shapes), body.kind, body.padding_m, frame)

    @property
    def excess_m(self) -> float:
        """How far its pieces may reach beyond what they stand for."""
        pieces = self.volume.pieces
        is_hull_of_sweep = self.kind is BodyKind.SWEEP and isinstance(pieces.shapes[0], Convex)
        return _SWEEP_EXCESS_M if is_hull_of_sweep else pieces.excess_m


class Table(NamedTuple):
    """Members, and what the box tests need of them as arrays."""

    members: NDArray[Any]
    frames: Indices
    frame_from_box: Floats
    half_m: Floats
    padding_m: Floats

    @classmethod
    def of(cls, members: Sequence[Member], frame_from_body: Sequence[Floats]) -> "Table":
        body_from_box = np.reshape([member.volume.body_from_box for member in members], (-1, 4, 4))
        return cls(
            np.fromiter(members, dtype=object, count=len(members)),
            np.array([member.frame for member in members], dtype=np.intp),
            np.reshape(frame_from_body, (-1, 4, 4)) @ body_from_box,
            np.reshape([member.volume.half_m for member in members], (-1, 3)),
            np.array([member.padding_m for member in members]),
        )

    def joined(self, other: "Table", rows: Indices) -> "Table":
        return Table(*[np.concatenate([mine, theirs[rows]]) for mine, theirs in zip(self, other, strict=True)])
