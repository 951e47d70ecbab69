"""Bodies as the checks hold them: what the rules ask of each, and its shapes in the proof's library."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cell_scene.geometry.convex.hulls import Convex
from cell_scene.geometry.poses import Floats
from cell_scene.geometry.shapes import digest_of
from cell_scene.geometry.tolerances import SWEEP_EXCESS_M
from cell_scene.model.cell import Cell
from cell_scene.planners.checks.results import CheckRefused
from cell_scene.proof.library import Library
from cell_scene.proof.placing import PlacedVolumes, Volume
from cell_scene.world.world import Body, BodyKind

_MOST_SWEEP_BYTES = 256 << 20


class CheckedBody(NamedTuple):
    """One body in a check. ``frame`` is that of the moving chain which it rides on; 0 is the world.

    excess_m: How far its shapes may reach beyond what they stand for.
    """

    name: str
    volume: Volume
    kind: BodyKind
    padding_m: float
    frame: int = 0
    excess_m: float = 0.0


class ShapeStore:
    """The shapes of one cell's bodies, which the proof takes in when a check first needs them."""

    def __init__(self, cell: Cell) -> None:
        self._cell = cell
        self.library = Library()
        self._sweep_bytes = 0
        self._margins_m: defaultdict[str, float] = defaultdict(float)
        for pair, margin_m in cell.pair_margins_m.items():
            for name in pair:
                self._margins_m[name] = max(self._margins_m[name], margin_m)

    @property
    def is_full(self) -> bool:
        """A measured range gives ever new sweeps, and the library forgets none."""
        return self._sweep_bytes > _MOST_SWEEP_BYTES

    def volume(self, name: str) -> Volume:
        shapes = self._cell.shapes[name]
        return self.library.volume(digest_of(shapes), shapes)

    def member(self, body: Body, frame: int = 0) -> CheckedBody:
        if body.kind is BodyKind.EXACT:
            return CheckedBody(
                body.entity_id, self.library.volume(body.key, body.shapes), body.kind, body.padding_m, frame
            )
        bytes_before = self.library.size_bytes
        volume = self.library.volume(body.key, body.shapes)
        self._sweep_bytes += self.library.size_bytes - bytes_before
        is_hulled = body.kind is BodyKind.SWEEP and isinstance(body.shapes[0], Convex)
        return CheckedBody(
            body.entity_id, volume, body.kind, body.padding_m, frame, SWEEP_EXCESS_M if is_hulled else 0.0
        )

    def placed(self, members: Sequence[CheckedBody], poses: Floats) -> PlacedVolumes:
        padding_m = np.array([member.padding_m for member in members])
        require_numbers(poses, padding_m)
        margin_m = np.array([self._margins_m.get(member.name, 0.0) for member in members])
        return PlacedVolumes([member.volume for member in members], poses, padding_m, margin_m)


def require_numbers(*arrays: Floats) -> None:
    """What is NaN is near nothing, which would read as clear."""
    if not all(np.isfinite(array).all() for array in arrays):
        raise CheckRefused("The snapshot holds a pose, a padding or a joint position that is not a number.")
