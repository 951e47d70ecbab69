"""What a detection's box and covariance say about where a body is, and how far off that may be."""

from collections.abc import Sequence
from functools import cached_property
from math import hypot, inf, nan, pi, sin, sqrt

import numpy as np

from cell_scene.geometry.poses import IDENTITY, Floats, transform_points
from cell_scene.geometry.shapes import Cylinder, Shape, Sphere
from cell_scene.messages.detections import Detection
from cell_scene.messages.pose_rows import checked_poses

SIGMAS = 3.0
"""A stated standard deviation counts this many times."""

LARGEST_ERROR_M = 1000.0
"""A sighting that may be further off than this is no pose at all."""

_RIM = np.exp(2j * pi * np.arange(64) / 64)
_SAME_LENGTH = 0.1  # Sides that differ by less than this share are not told apart by a detector's box.


class BodyExtent:
    """An object's shapes, as far as boxes can be compared with them. Lengths are metres, in the body's frame."""

    def __init__(self, shapes: Sequence[Shape]) -> None:
        balls = [_balls_of(shape) for shape in shapes or [Sphere(0.0)]]
        self._points = np.concatenate([points for points, _ in balls])
        self._radii_m = np.concatenate([np.full(len(points), radius_m) for points, radius_m in balls])
        self._radius_m = float((np.linalg.norm(self._points, axis=1) + self._radii_m).max())
        low, high = self._extent(IDENTITY)
        self._centre = (low + high) / 2
        self._half_size = (high - low) / 2

    def place(self, detection: Detection, pose: Floats) -> tuple[Floats, float]:
        """Where the body is, and how far any point of it may be from there according to the message.

        Args:
            detection: What the camera said.
            pose: The detection's ``row`` as a matrix, in the detection's frame.

        Returns:
            The body's pose in that frame, and the error in metres. The pose is NaN if a number is not valid.
        """
        error_m = spread_m(detection.covariance, self._radius_m)
        if detection.is_box_only:
            pose = pose.copy()
            pose[:3, 3] -= pose[:3, :3] @ self._centre
        if any(detection.size) and self._radius_m:
            error_m += self._box_error_m(detection, pose)
        return (pose, error_m) if error_m < LARGEST_ERROR_M else (np.full((4, 4), nan), 0.0)

    def sticks_out_m(self, world_from_seen: Floats, world_from_believed: Floats) -> float:
        """How far the body at one pose passes its own box at another. A turn that its shape hides costs nothing."""
        low, high = self._extent(np.linalg.solve(world_from_believed, world_from_seen))
        reach = np.maximum(high - self._centre, self._centre - low)
        return float((reach - self._half_size).max())

    def _box_error_m(self, detection: Detection, pose: Floats) -> float:
        half_size = np.array(detection.size) / 2
        if detection.is_box_only:  # A smaller box is a part of the body, and does not say which part.
            misfit = np.where(half_size == 0, 0.0, half_size - self._half_size)
            return hypot(*misfit) + self._asymmetry_m
        if detection.box is None:
            return hypot(*np.maximum(half_size - self._half_size, 0.0))
        box = checked_poses(np.array([detection.box]))[0]
        if not np.isfinite(box + pose).all():
            return nan
        low, high = self._extent(np.linalg.solve(box, pose))
        return hypot(*np.maximum(half_size + np.maximum(low, -high), 0.0))

    def _extent(self, frame_from_body: Floats) -> tuple[Floats, Floats]:
        """The corners of the body's box along another frame's axes."""
        points = transform_points(frame_from_body, self._points)
        radii_m = self._radii_m[:, None]
        return (points - radii_m).min(axis=0), (points + radii_m).max(axis=0)

    @cached_property
    def _asymmetry_m(self) -> float:
        """A box does not say which way round the body lies in it. This is how far its corners may be off for that."""
        from scipy.spatial import KDTree  # Slow to import, and few detectors need it.
        from scipy.spatial.transform import Rotation

        points = self._points - self._centre
        tree = KDTree(points)
        turns = Rotation.create_group("O").as_matrix()
        fits = np.abs(np.abs(turns) @ self._half_size - self._half_size) <= _SAME_LENGTH * self._half_size + 1e-9
        return max(float(tree.query(points @ turn.T)[0].max()) for turn in turns[fits.all(axis=1)])


def place_any_of(bodies: Sequence[BodyExtent], detection: Detection, pose: Floats) -> tuple[Floats, float]:
    """As `BodyExtent.place`, for a pool of unlike bodies. The error holds for each."""
    placed = [body.place(detection, pose) for body in bodies]
    first = placed[0][0]
    errors_m = [error_m + np.linalg.norm(each[:3, 3] - first[:3, 3]) for each, error_m in placed]
    return first, float(np.nan_to_num(max(errors_m)))


def spread_m(covariance: Sequence[float], radius_m: float) -> float:
    """How far a point within ``radius_m`` of the origin may be off, by a pose's covariance. NaN if it is not valid."""
    if not covariance or covariance[0] == -1:  # By custom, that says "unknown".
        return 0.0
    matrix = np.reshape(covariance, (6, 6))
    shift_m = _deviation(matrix[:3, :3])
    turn_rad = _deviation(matrix[3:, 3:])
    return shift_m + 2 * radius_m * sin(min(turn_rad, pi) / 2)


def _deviation(block: Floats) -> float:
    """In the worst direction."""
    if not np.isfinite(block).all():
        return nan if np.isnan(block).any() else inf
    return SIGMAS * sqrt(np.linalg.norm(block, 2))


def _balls_of(shape: Shape) -> tuple[Floats, float]:
    """Centres and a radius of balls whose hull is the shape's. Its outline is too loose where it is round."""
    if isinstance(shape, Sphere):
        return shape.body_from_shape[None, :3, 3], shape.radius_m
    if isinstance(shape, Cylinder):
        rim = shape.radius_m * _RIM
        points = np.array([(each.real, each.imag, end * shape.length_m / 2) for each in rim for end in (-1, 1)])
        return transform_points(shape.body_from_shape, points), 0.0
    return shape.outline, 0.0
