import numpy as np
import pytest

from cell_scene.view.raster import Camera, draw

TOWARD = np.array([0.6, -0.48, 0.64])


def ray_cast_depth(corners, width, height):
    """Pixel by pixel, by barycentric coordinates."""
    y, x = np.mgrid[:height, :width] + 0.5
    nearest = np.full((height, width), np.inf)
    for triangle in corners:
        weights = np.stack([x, y, np.ones_like(x)], axis=-1) @ np.linalg.inv(np.c_[triangle[:, :2], np.ones(3)])
        nearest = np.where((weights >= 0).all(axis=-1), np.minimum(nearest, weights @ triangle[:, 2]), nearest)
    return nearest


@pytest.mark.parametrize("seed", range(5))
def test_depth_equals_a_ray_cast(seed):
    triangles = np.random.default_rng(seed).normal(size=(8, 3, 3))
    camera = Camera(np.zeros(3), TOWARD, 3.0, 64, 48)
    layer, expected = draw(triangles, camera), ray_cast_depth(camera.project(triangles), 64, 48)
    assert layer.covered.any()
    assert (layer.covered == np.isfinite(expected)).all()
    assert np.abs(layer.depth - expected)[layer.covered].max() < 0.1


def test_up_is_up_and_near_is_small():
    camera = Camera(np.zeros(3), np.array([0.0, -1.0, 0.0]), 2.0, 100, 100)
    assert camera.project(np.array([0.5, -0.2, 0.8])) == pytest.approx([75, 10, -10])


def test_no_triangles_cover_nothing():
    assert not draw(np.empty((0, 3, 3)), Camera(np.zeros(3), TOWARD, 1.0, 8, 8)).covered.any()
