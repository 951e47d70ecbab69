"""Exempt and resting pairs in Tesseract's terms."""

from typing import Any

from cell_scene.planners.tesseract.loading import require_tesseract
from cell_scene.world.world import Pairs, World

require_tesseract()

from tesseract_robotics.tesseract_common import AllowedCollisionMatrix, CollisionMarginPairData  # noqa: E402

_TOUCHING_M = 1e-5


def allowed_matrix(world: World) -> Any:
    matrix = AllowedCollisionMatrix()
    for pair in world.exempt:
        matrix.addAllowedCollision(min(pair), max(pair), "exempt")
    return matrix


def pairs_in(matrix: Any) -> Pairs:
    return frozenset(map(frozenset, matrix.getAllAllowedCollisions()))


def resting_margins(world: World) -> Any:
    """Padding is built into the shapes, so a resting pair gets it back as a negative margin."""
    margins = CollisionMarginPairData()
    for pair in world.resting:
        if all(name in world for name in pair):
            padding_m = sum(world.padding_m.item(world.cell.entity_row[name]) for name in pair)
            margins.setCollisionMargin(min(pair), max(pair), -padding_m - _TOUCHING_M)
    return margins
