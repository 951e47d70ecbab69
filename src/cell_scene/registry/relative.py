"""Poses that are given relative to a parent."""

import numpy as np
from numpy.typing import NDArray


def placed_on_parents[F: np.floating](
    world_from_parent: NDArray[F], offsets: NDArray[np.floating], in_world_axes: NDArray[np.intp]
) -> NDArray[F]:
    """World poses (N, ..., 4, 4). The rows ``in_world_axes`` follow their parent's position, but do not turn with it.

    It overwrites those rows of ``world_from_parent``.
    """
    if len(in_world_axes):
        world_from_parent[in_world_axes, ..., :3, :3] = np.eye(3)
    placed: NDArray[F] = np.matmul(world_from_parent, offsets, dtype=world_from_parent.dtype)
    return placed
