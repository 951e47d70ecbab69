"""Covers things that a camera shows and the cell lacks, each with a ball under one of the cell's spare IDs."""

from collections.abc import Callable
from dataclasses import dataclass
from math import dist, hypot
from typing import NamedTuple

import numpy as np

from cell_scene.geometry.poses import Floats, pose_from_xyz_rpy
from cell_scene.messages.detections import Detection
from cell_scene.messages.pose_rows import is_valid
from cell_scene.model.cell import Cell
from cell_scene.scene.provider import CellProvider
from cell_scene.sources.cameras.camera import Camera, Picture
from cell_scene.sources.cameras.evidence import LARGEST_ERROR_M, spread_m
from cell_scene.sources.reports import Reports

_COVERED = "SCENE_DETECTION_COVERED"


class Ball(NamedTuple):
    centre: Floats
    radius_m: float


def ball_around(detection: Detection) -> Ball | None:
    """A ball, in the detection's frame, that contains its box. None if it lacks a place or a size."""
    row = detection.box or detection.row
    if not (all(detection.size) and any(row[:3]) and is_valid(row)):
        return None
    diagonal_m = hypot(*detection.size)
    radius_m = diagonal_m / 2 if detection.box else diagonal_m  # A pose may be that of a corner.
    radius_m += spread_m(detection.covariance, 0.0)
    return Ball(np.array(row[:3]), radius_m) if radius_m < LARGEST_ERROR_M else None


@dataclass(eq=False)
class _Cover:
    """The last sighting of one thing. ``is_confirmed``: more than one picture has shown it, so it is no ghost."""

    picture: Picture
    ball: Ball
    seen_ns: int
    viewpoint: Floats | None
    is_confirmed: bool


class UnknownObstacles:
    """What a camera reports, only that camera withdraws: by pictures without it for ``hold_ns``."""

    def __init__(self, cell: Cell, provider: CellProvider, reports: Reports, hold_ns: int) -> None:
        self._provider = provider
        self._reports = reports
        self._hold_ns = hold_ns
        self._names = {row: name for row, name in enumerate(cell.objects) if name in cell.unknown_obstacle_ids}
        self.covers: dict[int, _Cover] = {}
        self._texts: dict[int, str] = {}

    @property
    def count(self) -> int:
        """Of spare IDs, used or not."""
        return len(self._names)

    def cover(
        self, picture: Picture, ball: Ball, viewpoint: Floats | None, describe: Callable[[], str], now_ns: int
    ) -> bool:
        """Covers a ball in the world. Returns False if no ID is left."""
        row = self._seen_before(picture, ball)
        is_confirmed = row is not None
        if row is None:
            row = next((row for row in self._names if row not in self.covers), None)
            if row is None:
                return False
            self._texts[row] = f"{picture.sender.name} shows {describe()} It is covered as {self._names[row]}."
        self.covers[row] = _Cover(picture, ball, picture.received_ns, viewpoint, is_confirmed)
        self._observe(row, picture.received_ns, now_ns)
        return True

    def review(self, camera: Camera, now_ns: int) -> None:
        """Call when the camera's newest message has been taken in."""
        fresh_ns = camera.watch.fresh_ns
        for row, cover in list(self.covers.items()):
            if cover.picture.sender is not camera or cover.seen_ns >= fresh_ns:
                continue
            if cover.is_confirmed and self._provider.may_be_hidden(row):
                cover.seen_ns = fresh_ns
            if fresh_ns - cover.seen_ns < self._hold_ns:
                self._observe(row, fresh_ns, now_ns)
            else:
                self._release(row)

    def release_absent(self) -> None:
        """After a command: an operator may have taken one away, and a recovery may have brought one back."""
        for row in self._names:
            if self._provider.is_absent(row) == (row in self.covers):
                self._release(row)

    def begin_epoch(self, now_ns: int) -> None:
        for cover in self.covers.values():
            cover.seen_ns = now_ns - 1

    def _seen_before(self, picture: Picture, ball: Ball) -> int | None:
        """The nearest of this camera's covers that holds the ball's centre, and that this picture has not taken."""
        apart_m = {
            row: dist(cover.ball.centre, ball.centre)
            for row, cover in self.covers.items()
            if cover.picture.sender is picture.sender and cover.picture is not picture
        }
        near = [row for row in apart_m if apart_m[row] <= self.covers[row].ball.radius_m]
        return min(near, key=apart_m.__getitem__, default=None)

    def _observe(self, row: int, fresh_ns: int, now_ns: int) -> None:
        cover = self.covers[row]
        self._provider.observe_poses(
            [row],
            pose_from_xyz_rpy(cover.ball.centre)[None],
            fresh_ns,
            now_ns=now_ns,
            lag_ns=cover.picture.lag_ns + fresh_ns - cover.seen_ns,
            error_m=cover.ball.radius_m,
            viewpoint=cover.viewpoint,
        )
        self._reports.notice(_COVERED, self._names[row], self._texts[row], now_ns)

    def _release(self, row: int) -> None:
        self.covers.pop(row, None)
        self._provider.set_presence(self._names[row], False)
        self._reports.withdraw(_COVERED, self._names[row])
