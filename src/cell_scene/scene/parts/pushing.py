"""Where closing jaws leave a part. They push it ahead of them until it is squeezed, and turn it flat against them."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cell_scene.geometry.convex.pieces import convex_pieces
from cell_scene.geometry.kinematics import JointKind
from cell_scene.geometry.poses import Floats, displacement_bound, frozen, invert, rotation_about
from cell_scene.geometry.shapes import Shape, outline_of, radius_of
from cell_scene.model.cell import Capability, Cell, Instance, Range
from cell_scene.scene.parts.reach import links_moved_by
from cell_scene.scene.parts.travel import Hits, Outline, hits_along, joined, outline_of_shape, triangles_of

_STEPS_OF_A_SWING = 16
"""A jaw that turns is followed in this many straight steps."""

_RIGID = 1e4
"""How much stiffer a fixed face is than a driven one. It is the driven jaw that stops short."""

_WIDTH_TOLERANCE_M = 1e-4
"""Jaws may stop this much short or further, since no part has exactly its stated width."""

_FRICTION = 0.25
"""Two faces hold a part unless they form a wedge of over 40 degrees. This is the sum of their squared sines."""

_SQUEEZED_M = 1e-5
_FIRST_CONTACT_M = 1e-3
_LEAST_TURN_M = 4e-4
"""A turn that would let the jaws close by less than this is left out: the facets of a round part give as much."""


class Push(NamedTuple):
    """What one stroke does to one part.

    pose: Where the part ends, in the world.
    moved_m: The most that any point of it moves.
    turned_m: The same, for its turn alone.
    overlap_m: How much further the jaws would have to go, through the part, to reach the end of the stroke.
    link: The link that presses hardest; empty if none reaches the part.
    share: How much of their stroke the jaws have made when they squeeze it; 1 if they never do.
    share_per_m: How much that changes with the part's width.
    """

    pose: Floats
    moved_m: float
    turned_m: float
    overlap_m: float
    link: str
    share: float
    share_per_m: float


class _Closed(NamedTuple):
    """As in a Push. ``flat``: the normals (N, 3) of the faces that met the part first."""

    pose: Floats
    overlap_m: float
    link: str
    share: float
    share_per_m: float
    flat: Floats | None


class _Face(NamedTuple):
    """The part must shift by at least ``need_m`` along ``normal``. The face itself moves by ``advance_m``."""

    normal: Floats
    need_m: float
    advance_m: float
    stiffness: float
    link: str


class Jaws:
    """The links that one capability closes, and the other links of its module, which they press a part against."""

    def __init__(self, cell: Cell, instance: Instance, capability: Capability) -> None:
        self._cell = cell
        self._capability = capability
        self._moving = links_moved_by(cell, instance, capability)
        self._fixed = [link for link in instance.links if link in cell.shapes and link not in self._moving]
        kinematics = cell.kinematics
        self._columns = [kinematics.column[joint] for joint in capability.targets]
        slides = all(kinematics.movable[column].kind is JointKind.PRISMATIC for column in self._columns)
        self._steps = 1 if slides else _STEPS_OF_A_SWING
        self._rows = [kinematics.link_row[link] for link in (*self._moving, *self._fixed)]
        self._last: tuple[object, Push] | None = None

    def push(self, name: str, pose: Floats, positions: Floats, *, least: bool = False) -> Push:
        """Closes the jaws on a part, from wide open.

        Args:
            name: The part.
            pose: Where it is, in the world.
            positions: (J,) of all joints, which place the module.
            least: The jaws end at the open end of their `settles_within`, and not at the closed one.
        """
        links = self._cell.kinematics.forward(self._stroke(positions, least))
        question = name, pose.tobytes(), links[:, self._rows].tobytes()
        last = self._last  # One stroke asks the same when it is checked, when it begins and when it completes.
        if last is None or last[0] != question:
            last = self._last = question, self._push(self._cell.shapes[name], pose, links)
        return last[1]

    def stops(self, push: Push, error_m: float) -> dict[str, Range]:
        """Where the joints without a `settles_within` end. They may also have jammed on a part that did not turn."""
        if push.overlap_m < _SQUEEZED_M:
            return {}  # They may have pushed the part against something that is not theirs, anywhere on the way.
        doubt_m = error_m + _WIDTH_TOLERANCE_M
        widest = push.share - (doubt_m + push.turned_m) * push.share_per_m
        shares = np.clip([widest, push.share + doubt_m * push.share_per_m], 0.0, 1.0)
        start, end = self._stroke(self._cell.initial_positions, least=False)[[0, -1]][:, self._columns]
        ends = np.sort(start + shares[:, None] * (end - start), axis=0).T.tolist()
        stops = zip(self._capability.targets, ends, strict=True)
        return {joint: (low, high) for joint, (low, high) in stops if joint not in self._capability.settles_within}

    def _push(self, shapes: tuple[Shape, ...], pose: Floats, links: Floats) -> Push:
        pieces = [outline_of_shape(piece) for shape in shapes for piece in convex_pieces(shape)]
        closed = self._close(pieces, pose, links)
        turned = pose
        if closed.overlap_m >= _SQUEEZED_M and closed.flat is not None:
            turned = _turned_flat(pieces, pose, closed.flat)
        if turned is not pose:
            closed = self._close(pieces, turned, links)
        moved_m, turned_m = displacement_bound(pose, np.array([closed.pose, turned]), radius_of(shapes)).tolist()
        ended = frozen(closed.pose)
        return Push(ended, moved_m, turned_m, closed.overlap_m, closed.link, closed.share, closed.share_per_m)

    def _stroke(self, positions: Floats, least: bool) -> Floats:
        """(steps + 1, J): each joint goes from the far end of its travel to where it stops."""
        stroke = np.tile(positions, (self._steps + 1, 1))
        for column, (joint, target) in zip(self._columns, self._capability.targets.items(), strict=True):
            start = max(self._cell.kinematics.travel[column], key=lambda end: abs(end - target))
            stops = sorted(self._capability.settles_within.get(joint, (target,)), key=lambda end: abs(end - start))
            stroke[:, column] = np.linspace(start, stops[0 if least else -1], self._steps + 1)
        return stroke

    def _close(self, pieces: list[Outline], pose: Floats, links: Floats) -> _Closed:
        closed = _Closed(pose, 0.0, "", 1.0, 0.0, None)
        flat = None
        pose = pose.copy()
        for step, (before, after) in enumerate(pairwise(links), start=1):
            faces = [_Face(np.array([0.0, 0.0, 1.0]), 0.0, 0.0, _RIGID, "")]  # What it stands on.
            for jaw, direction, length_m in self._moves(pose, before, after):
                hits = self._hits(pieces, pose, jaw, before, -direction, 3 * length_m)
                faces += _faces(hits, direction, length_m, 1.0, jaw)
                for stop in self._fixed:
                    stops = self._hits(pieces, pose, stop, before, direction, length_m)
                    faces += _faces(stops, direction, 0.0, _RIGID, stop)
                if flat is None and hits.entry_m.size and hits.entry_m.min() < length_m:
                    first = hits.faces[hits.entry_m <= hits.entry_m.min() + _FIRST_CONTACT_M]
                    flat = first[np.abs(first @ direction) > 0.5]
            shift = _balance(faces)
            pose[:3, 3] += shift
            pressing = [(float(face.need_m - face.normal @ shift), face) for face in faces if face.stiffness < _RIGID]
            if not pressing:
                closed = closed._replace(overlap_m=0.0)
                continue
            overlap_m, face = max(pressing, key=lambda each: each[0])
            closed = closed._replace(overlap_m=max(overlap_m, 0.0), link=face.link)
            if overlap_m > _SQUEEZED_M and not closed.share_per_m:
                share_per_m = 1 / (self._steps * face.advance_m)
                closed = closed._replace(share=step / self._steps - overlap_m * share_per_m, share_per_m=share_per_m)
                if not self._capability.settles_within:
                    break
        return closed._replace(pose=pose, flat=flat)

    def _moves(self, pose: Floats, before: Floats, after: Floats) -> Iterator[tuple[str, Floats, float]]:
        """The direction and length of each jaw's step, where it is nearest to the part."""
        for jaw in self._moving:
            row = self._cell.kinematics.link_row[jaw]
            points = outline_of(self._cell.shapes[jaw])
            part = (invert(before[row]) @ pose)[:3, 3]
            nearest = np.append(np.clip(part, points.min(axis=0), points.max(axis=0)), 1.0)
            step = ((after[row] - before[row]) @ nearest)[:3]
            if (length_m := float(np.linalg.norm(step))) > _SQUEEZED_M:
                yield jaw, step / length_m, length_m

    def _hits(self, pieces: list[Outline], pose: Floats, link: str, links: Floats, way: Floats, reach_m: float) -> Hits:
        world_from_link = links[self._cell.kinematics.link_row[link]]
        link_from_part = invert(world_from_link) @ pose
        turn = world_from_link[:3, :3]
        triangles = triangles_of(self._cell.shapes[link])
        hits = joined([hits_along(piece.placed(link_from_part), way @ turn, triangles, reach_m) for piece in pieces])
        return hits._replace(normals=hits.normals @ turn.T, faces=hits.faces @ turn.T)


@lru_cache(maxsize=256)
def jaws_of(cell: Cell, instance: str, capability: str) -> Jaws:
    return Jaws(cell, cell.instances[instance], cell.instances[instance].capabilities[capability])


def _faces(hits: Hits, direction: Floats, length_m: float, stiffness: float, link: str) -> list[_Face]:
    """Of the triangles that meet the part in one plane, the first. One that it only slides along is none."""
    slopes = np.abs(hits.normals @ direction)
    needs_m = (length_m - hits.entry_m) * slopes
    if stiffness == _RIGID:
        needs_m = np.minimum(needs_m, 0.0)  # What it already overlaps, by the error of its pose, pushes nothing.
        slopes = slopes * (np.abs(hits.faces @ direction) > 0.1)  # A floor stops no part that seems sunk into it.
    firsts: dict[bytes, _Face] = {}
    for i in np.argsort(needs_m, kind="stable").tolist():
        if slopes[i] > 0.1:
            normal = -hits.normals[i]
            plane = (normal.round(1) + 0.0).tobytes()
            firsts[plane] = _Face(normal, float(needs_m[i]), length_m * slopes[i], stiffness, link)
    return list(firsts.values())


def _balance(faces: list[_Face]) -> Floats:
    """The least shift at which the faces, taken as springs, press equally from all sides."""
    normals = np.reshape([face.normal for face in faces], (-1, 3))
    needs_m = np.array([face.need_m for face in faces])
    weights = np.sqrt([face.stiffness for face in faces])
    shift = np.zeros(3)
    pressing = needs_m > 0
    for _ in faces:
        # Friction holds the part against faces that are almost opposite, so those do not squeeze it out sideways.
        rows = np.concatenate([normals[pressing] * weights[pressing, None], _RIGID * _across(normals[pressing])])
        shift = np.linalg.lstsq(rows, np.append((needs_m * weights)[pressing], np.zeros(3)), rcond=None)[0]
        now_pressing = pressing | (needs_m - normals @ shift > 0)
        if (now_pressing == pressing).all():
            break
        pressing = now_pressing
    return shift


def _across(normals: Floats) -> Floats:
    """(3, 3): the projection onto the directions in which none of these unit normals pushes much."""
    strengths, directions = np.linalg.eigh(normals.T @ normals)
    weak = directions[:, strengths < _FRICTION]
    projection: Floats = weak @ weak.T
    return projection


def _turned_flat(pieces: list[Outline], pose: Floats, faces: Floats) -> Floats:
    """The pose with the part's nearest face laid against one of a jaw's; the same pose if that makes it no thinner."""
    placed = [piece.placed(pose) for piece in pieces]
    points = np.concatenate([piece.points for piece in placed])
    normals = np.concatenate([piece.normals for piece in placed])
    if not faces.size:
        return pose
    cosines = normals @ faces.T
    ours, theirs = np.unravel_index(np.abs(cosines).argmax(), cosines.shape)
    own = normals[ours] * np.sign(cosines[ours, theirs])
    flat = faces[theirs]
    axis = np.cross(own, flat)
    if np.ptp(points @ flat) - np.ptp(points @ own) < _LEAST_TURN_M:
        return pose
    turn = rotation_about(axis / np.linalg.norm(axis), np.arcsin(np.linalg.norm(axis)))
    middle = (points.max(axis=0) + points.min(axis=0)) / 2
    turn[:3, 3] = middle - turn[:3, :3] @ middle
    turned: Floats = turn @ pose
    return turned
