"""Draws triangles into a depth buffer with numpy alone, so that a report needs no GPU and no browser."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cell_scene.geometry.poses import Floats, Indices, Mask
from cell_scene.geometry.triangles import area_vectors

_NOTHING = np.iinfo(np.int64).max
_DEPTH_STEPS_PER_PIXEL = 16
_PIXELS_AT_ONCE = 1 << 20
_TO_THE_LIGHT = np.array([-0.36, -0.66, -0.66])  # Above the camera's left shoulder.


@dataclass(frozen=True, eq=False)
class Camera:
    """Orthographic. ``toward`` is the unit vector from ``centre`` to the viewer, and is never vertical."""

    centre: Floats
    toward: Floats
    height_m: float
    width: int
    height: int

    @cached_property
    def _axes(self) -> Floats:
        right = np.cross([0.0, 0.0, 1.0], self.toward)
        right /= np.linalg.norm(right)
        return np.array([right, np.cross(right, self.toward), -self.toward])

    def project(self, points: Floats) -> Floats:
        """To pixels (..., 3): rightwards, downwards, and away from the viewer."""
        offset = np.array([self.width / 2, self.height / 2, 0.0])
        pixels: Floats = (points - self.centre) @ self._axes.T * (self.height / self.height_m) + offset
        return pixels


@dataclass(frozen=True, eq=False)
class Layer:
    """The nearest surface in each pixel. A key is its depth, then a byte of brightness: one minimum finds both."""

    keys: NDArray[np.int64]

    @cached_property
    def covered(self) -> Mask:
        covered: Mask = self.keys != _NOTHING
        return covered

    @cached_property
    def depth(self) -> Floats:
        """In pixels; very large where there is nothing."""
        return (self.keys >> 8) / _DEPTH_STEPS_PER_PIXEL

    @property
    def brightness(self) -> Floats:
        return (self.keys & 255) / 255


def draw(triangles: Floats, camera: Camera, nearest_m: float = np.inf) -> Layer:
    """``triangles`` is (T, 3, 3) in the world. What is nearer to the viewer than ``nearest_m`` is cut away."""
    corners = camera.project(triangles)
    size = np.array([camera.width, camera.height])
    low = np.clip(np.ceil(corners[..., :2].min(axis=1) - 0.5), 0, size)
    high = np.clip(np.ceil(corners[..., :2].max(axis=1) - 0.5), 0, size)
    normals = area_vectors(corners)
    areas = (high - low).prod(axis=1)
    seen = np.flatnonzero((areas > 0) & (np.abs(normals[:, 2]) > 1e-6))
    keys = np.full(camera.width * camera.height, _NOTHING)
    for part in np.split(seen, np.flatnonzero(np.diff(np.cumsum(areas[seen]) // _PIXELS_AT_ONCE)) + 1):
        triangle, x, y = _pixels(corners[part], low[part, 1], high[part, 1], camera.width)
        slopes = normals[part] / -normals[part, 2:]
        at_origin = -(slopes * corners[part, 0]).sum(axis=1)
        depth = slopes[triangle, 0] * (x + 0.5) + slopes[triangle, 1] * (y + 0.5) + at_origin[triangle]
        lit = np.maximum(slopes @ _TO_THE_LIGHT / np.linalg.norm(slopes, axis=1), 0.0)
        shade = np.minimum(150 + 105 * lit, 255).astype(np.int64)
        kept = depth > -nearest_m * camera.height / camera.height_m
        found = (depth * _DEPTH_STEPS_PER_PIXEL).astype(np.int64) << 8 | shade[triangle]
        np.minimum.at(keys, (y * camera.width + x)[kept], found[kept])
    return Layer(keys.reshape(camera.height, camera.width))


def _pixels(corners: Floats, top: Floats, bottom: Floats, width: int) -> tuple[Indices, Indices, Indices]:
    """The triangle, column and row of each pixel whose centre a triangle covers."""
    triangle, y = _runs(top, bottom)
    start = corners[triangle]
    end = np.roll(corners, 1, axis=1)[triangle]
    level = y[:, None] + 0.5
    crosses = (start[..., 1] < level) != (end[..., 1] < level)
    crosses |= ((start[..., 1] == level) | (end[..., 1] == level)) & (start[..., 1] != end[..., 1])
    share = (level - start[..., 1]) / np.where(crosses, end[..., 1] - start[..., 1], 1.0)
    crossings = start[..., 0] + share * (end[..., 0] - start[..., 0]) - 0.5
    left = np.where(crosses, crossings, np.inf).min(axis=1)
    right = np.where(crosses, crossings, -np.inf).max(axis=1)
    row, x = _runs(np.clip(np.ceil(left), 0, width), np.clip(np.ceil(right), 0, width))
    return triangle[row], x, y[row]


def _runs(starts: Floats, ends: Floats) -> tuple[Indices, Indices]:
    """Every integer from each start up to its end, and which run it belongs to."""
    counts = np.maximum(ends - starts, 0).astype(np.intp)
    run = np.repeat(np.arange(len(counts)), counts)
    return run, np.arange(len(run)) + (starts.astype(np.intp) - np.cumsum(counts) + counts)[run]
