"""From which side to look, so that a wall or a machine does not hide what matters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cell_scene.geometry.poses import Floats, frozen
from cell_scene.view.raster import Camera, draw

_TURNS = np.radians(np.arange(12) * 30 - 70)
SIDES = frozen(np.column_stack([0.9 * np.cos(_TURNS), 0.9 * np.sin(_TURNS), np.full(12, 0.19**0.5)]))
"""Unit vectors towards the viewer, all round and from a little above."""

_PIXELS = 96


class Vantage(NamedTuple):
    """``toward`` is one of SIDES. ``shows_all`` is false if even from there one of the subjects is hidden."""

    toward: Floats
    shows_all: bool


def vantage_for(subjects: Sequence[Floats], others: Floats, centre: Floats, radius_m: float) -> Vantage:
    """The side that shows the most of each subject, within this ball. All bodies are triangles (T, 3, 3)."""
    cameras = [Camera(centre, toward, 2 * radius_m, _PIXELS, _PIXELS) for toward in SIDES]
    seen = np.array([_pixels_seen(subjects, others, camera) for camera in cameras])
    best = int(np.log1p(seen).sum(axis=1).argmax())
    return Vantage(SIDES[best], bool(seen[best].all()))


def _pixels_seen(subjects: Sequence[Floats], others: Floats, camera: Camera) -> list[int]:
    layers = [draw(triangles, camera) for triangles in (*subjects, others)]
    nearest = np.min([layer.depth for layer in layers], axis=0)
    return [int((layer.covered & (layer.depth <= nearest)).sum()) for layer in layers[:-1]]
