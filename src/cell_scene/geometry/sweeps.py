"""The volume that a body sweeps while the joints above it take every value in their ranges.

The body is cut into convex pieces, and these are swept joint by joint, from the body outwards. A slide is exact: the
hull of its two ends. A turn is cut into steps, and each point's arc over a step lies in the triangle of its two ends
and a control point. So the hulls contain the sweep however long the steps are; shorter steps only make them tighter.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import groupby
from math import ceil, prod, sqrt, tau

import numpy as np

from cell_scene.geometry.convex.hulls import Hull, widened
from cell_scene.geometry.convex.pieces import convex_pieces, corners_of
from cell_scene.geometry.poses import IDENTITY, Floats, frozen, invert, rotation_about, transform_points
from cell_scene.geometry.shapes import Box, Cylinder, Shape, digest_of, outline_of, radius_of

TOLERANCE_M = 3.5e-4
"""What the steps of a turn add to the pieces' own error."""
MAX_PIECES = 1024
"""Beyond this many, a cover gets longer steps and merged pieces."""

_LONGEST_STEP_RAD = tau / 16
_MAX_VERTICES = 1000
_PROBED_FACES = 48
_AROUND_UNIT_BALL = frozen([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]) * sqrt(3)


@dataclass(frozen=True, eq=False)
class JointMove:
    """One joint on the way to a body, which goes from ``start`` to ``end``.

    Neighbouring motions with one ``driver`` move in step, as a mimic joint does with its leader. All others combine
    freely. ``moved_from_next`` leads from the moved frame to the next motion's joint, or to the body.
    """

    driver: str
    turns: bool
    axis: tuple[float, float, float]
    start: float
    end: float
    moved_from_next: Floats = field(default_factory=lambda: IDENTITY)

    def at(self, shares: Floats) -> Floats:
        """Poses (N, 4, 4) of the next frame, at shares (N,) of the way."""
        positions = self.start + shares * (self.end - self.start)
        if self.turns:
            return rotation_about(self.axis, positions) @ self.moved_from_next
        poses = np.tile(self.moved_from_next, (len(shares), 1, 1))
        poses[:, :3, 3] += positions[:, None] * self.axis
        return poses


@dataclass(frozen=True, eq=False)
class Cover:
    """Convex shapes in the frame of the first motion's joint, and their digest."""

    shapes: tuple[Shape, ...]
    key: str


@dataclass(frozen=True)
class _Request:
    numbers: tuple[object, ...]
    shapes: tuple[Shape, ...] = field(compare=False)
    motions: Sequence[JointMove] = field(compare=False)


def sweep(shapes: tuple[Shape, ...], motions: Sequence[JointMove]) -> Cover:
    """Contains the body at every combination of the motions. Equal bodies and motions are worked out once."""
    drivers = [motion.driver for motion in motions]
    numbers = [(drivers.index(m.driver), m.turns, m.axis, m.start, m.end, m.moved_from_next.tobytes()) for m in motions]
    labels = tuple(shape.label for shape in shapes)
    return _cover(_Request((digest_of(shapes), labels, *numbers), shapes, motions))


@lru_cache(maxsize=2048)
def _cover(request: _Request) -> Cover:
    stages = [_Stage(tuple(run)) for _, run in groupby(request.motions, lambda motion: motion.driver)][::-1]
    turning = [stage for stage in stages if stage.angle_rad]
    radius_m = radius_of(request.shapes) + sum(stage.reach_m for stage in stages)
    if prod(ceil(stage.angle_rad * sqrt(radius_m / 8 / TOLERANCE_M)) for stage in turning) > MAX_PIECES:
        pieces = list(request.shapes)
        for stage in stages:
            pieces = stage.swept([Hull.of(outline_of(pieces)).simplified().as_shape()], np.inf)
    else:
        pieces = [piece for shape in request.shapes for piece in convex_pieces(shape)]
        for stage in stages:
            pieces = stage.swept(pieces, TOLERANCE_M / max(len(turning), 1))
    return Cover(tuple(pieces), digest_of(pieces))


class _Stage:
    """Motions that move in step, so that each point follows one curve."""

    def __init__(self, motions: tuple[JointMove, ...]) -> None:
        first = motions[0]
        if len(motions) == 1 and first.turns and abs(first.end - first.start) > tau:
            motions = (replace(first, end=first.start + tau),)
        self.motions = motions
        self.angle_rad = sum(abs(motion.end - motion.start) for motion in motions if motion.turns)
        self.slide_m = sum(abs(motion.end - motion.start) for motion in motions if not motion.turns)

    @cached_property
    def reach_m(self) -> float:
        """The most that the stage adds to a point's distance from any of its joints."""
        offsets_m = sum(float(np.linalg.norm(motion.moved_from_next[:3, 3])) for motion in self.motions)
        return offsets_m + sum(max(abs(m.start), abs(m.end)) for m in self.motions if not m.turns)

    def at(self, shares: Floats) -> Floats:
        poses = IDENTITY
        for motion in self.motions:
            poses = poses @ motion.at(shares)
        return poses

    def swept(self, pieces: list[Shape], tolerance_m: float) -> list[Shape]:
        if not self.angle_rad:
            ends = self.at(np.array([0.0, 1.0]))
            return [_slid(piece, ends) for piece in pieces]
        fewest = ceil(self.angle_rad / _LONGEST_STEP_RAD)
        hulls = _at_most(max(MAX_PIECES // fewest, 1), pieces)
        swept: list[Shape] = []
        for done, (hull, label) in enumerate(hulls):
            most = max((MAX_PIECES - len(swept)) // (len(hulls) - done), fewest)
            swept += self._turned(hull, label, fewest, most, tolerance_m)
        return swept

    def _turned(self, piece: Hull, label: str, fewest: int, most: int, tolerance_m: float) -> list[Shape]:
        """The piece in as few steps as keep it tight, from ``fewest`` to ``most``."""
        start, middle, end = self._steps(fewest).swapaxes(0, 1)
        bulge_m = np.linalg.norm(transform_points(middle - (start + end) / 2, piece.vertices), axis=-1).max()
        count = min(max(ceil(fewest * sqrt(bulge_m / (0.7 * tolerance_m))), fewest), most)
        while not (hulls := self._step_hulls(piece, count, tolerance_m if count < most else np.inf)):
            count = min(ceil(1.4 * count), most)
        if len(self.motions) > 1:
            return [hull.as_shape(label=label) for hull in hulls]
        # Every step about one axis is the first one, turned.
        starts = self._steps(count)[:, 0]
        return [hulls[0].as_shape(turn, label) for turn in starts @ invert(starts[0])]

    def _steps(self, count: int) -> Floats:
        """Poses (count, 3, 4, 4) at the start, middle and end of each step."""
        return self.at(((np.arange(count)[:, None] + [0.0, 0.5, 1.0]) / count).ravel()).reshape(count, 3, 4, 4)

    def _step_hulls(self, piece: Hull, count: int, tolerance_m: float) -> list[Hull]:
        """A hull for each distinct step, or none if one of them is too loose."""
        hulls = []
        for poses in self._steps(count)[: 1 if len(self.motions) == 1 else count]:
            hull = Hull.of(self._around_step(piece, poses, count))
            if tolerance_m < np.inf and not _is_tight(hull, piece, poses, tolerance_m):
                return []
            hulls.append(hull)
        return hulls

    def _around_step(self, piece: Hull, poses: Floats, count: int) -> Floats:
        start, middle, end = transform_points(poses, piece.vertices)
        bulge = middle - (start + end) / 2
        angle_rad = self.angle_rad / count
        slide_m = self.slide_m / count
        if len(self.motions) == 1:  # An arc lies between its chord and the tangents at its ends.
            return np.concatenate([start, middle + bulge / np.cos(angle_rad / 2), end])
        # The parabola through three points of a curve lies in this triangle, and misses the curve by at most
        # |third derivative| / (72 sqrt 3).
        radius_m = self.reach_m + np.linalg.norm(piece.vertices, axis=1).max()
        miss_m = angle_rad**2 * (angle_rad * radius_m + 3 * slide_m) / (72 * sqrt(3))
        return widened(Hull.of(np.concatenate([start, middle + bulge, end])).vertices, miss_m * _AROUND_UNIT_BALL)


def _is_tight(hull: Hull, piece: Hull, poses: Floats, tolerance_m: float) -> bool:
    """Whether the piece passes near the middles of the hull's longest edges and largest faces during the step."""
    corners = hull.vertices[hull.faces[hull.largest_first[:_PROBED_FACES]]]
    probes = np.concatenate([corners.mean(axis=1), *((corners + np.roll(corners, 1, axis=1)) / 2).swapaxes(0, 1)])
    # Seen from the piece, each probe travels two short chords. One of them must enter the widened piece.
    heights = transform_points(invert(poses), probes) @ piece.normals.T - piece.offsets - tolerance_m
    before = heights[:-1]
    after = heights[1:]
    crossing = before / np.where(before == after, 1.0, before - after)
    enters = np.where(before > 0, np.where(after > 0, np.inf, crossing), 0.0).max(axis=-1)
    leaves = np.where(after > 0, crossing, 1.0).min(axis=-1)
    return bool((enters <= leaves).any(axis=0).all())


def _slid(piece: Shape, ends: Floats) -> Shape:
    """A box or a cylinder that slides along its own axis stays one."""
    start, end = ends @ piece.body_from_shape
    stroke_m = np.abs((end - start)[:3, 3] @ start[:3, :3])
    along = stroke_m > 1e-12
    if isinstance(piece, Box) and along.sum() <= 1:
        x, y, z = (stroke_m + piece.size_m).tolist()
        return replace(piece, size_m=(x, y, z), body_from_shape=(start + end) / 2)
    if isinstance(piece, Cylinder) and not along[:2].any():
        return replace(piece, length_m=piece.length_m + float(stroke_m[2]), body_from_shape=(start + end) / 2)
    return Hull.of(transform_points(ends, corners_of(piece)).reshape(-1, 3)).as_shape(label=piece.label)


def _at_most(count: int, pieces: list[Shape]) -> list[tuple[Hull, str]]:
    """The pieces' hulls and labels. If there are too many, those next in the list share a hull."""
    size = ceil(len(pieces) / count)
    groups = (pieces[first : first + size] for first in range(0, len(pieces), size))
    hulls = ((Hull.of(np.concatenate([corners_of(piece) for piece in group])), group[0].label) for group in groups)
    return [(hull.simplified() if len(hull.vertices) > _MAX_VERTICES else hull, label) for hull, label in hulls]
