"""A tree of boxes: over the obstacles, over a volume's shapes, and over a mesh's triangles."""

import numpy as np

from cell_scene.geometry.poses import Floats
from cell_scene.proof.compile import entry, inlined
from cell_scene.proof.records import BRANCH, DEEPEST_TREE, NONE, Branch, Integers, Records, Rows, Tree, Vector
from cell_scene.proof.vectors import highest, lowest, minus, store_vector, vector_of

_FAR_M = 1e30
NOWHERE = (_FAR_M,) * 3 + (-_FAR_M,) * 3
"""The box of an item that is absent. It overlaps nothing."""
_DEEPEST_BY_PLACE = DEEPEST_TREE // 2 - 32
"""Below this, branches are halved by count. Two such trees may then stand on each other, with any 32-bit count."""
_LOOSEST = 2.0


@inlined
def overlaps(branch: Branch, low: Vector, high: Vector, grown_m: float) -> bool:
    gap = highest(minus(vector_of(branch.low), high), minus(low, vector_of(branch.high)))
    return max(gap[0], gap[1], gap[2]) <= grown_m


@inlined
def _partition(boxes: Rows, items: Integers, first: int, last: int) -> int:
    """Parts the items at the middle of their centres' widest spread. Returns where the second part begins."""
    axis = 0
    widest = -1.0
    middle = 0.0
    for each in range(3):
        low = np.inf
        high = -np.inf
        for index in range(first, last):
            centre = boxes[items[index], each] + boxes[items[index], each + 3]
            low = min(low, centre)
            high = max(high, centre)
        if high - low > widest:
            axis = each
            widest = high - low
            middle = (low + high) / 2
    split = first
    for index in range(first, last):
        item = items[index]
        if boxes[item, axis] + boxes[item, axis + 3] < middle:
            items[index] = items[split]
            items[split] = item
            split += 1
    return split


@entry
def _arrange(boxes: Rows, items: Integers, depths: Integers, tree: Tree) -> None:
    """A branch over n items has 2 n - 1 branches, so each one's place follows from the counts."""
    tree[0].after = len(tree)
    first = 0
    for index in range(len(tree)):
        count = (tree[index].after - index + 1) // 2
        if count == 1:
            tree[index].item = items[first]
            first += 1
            continue
        left = _partition(boxes, items, first, first + count) - first
        if left == 0 or left == count or depths[index] >= _DEEPEST_BY_PLACE:
            left = count // 2
        tree[index].item = NONE
        tree[index + 1].after = index + 2 * left
        tree[index + 2 * left].after = tree[index].after
        depths[index + 1] = depths[index + 2 * left] = depths[index] + 1


@entry
def _fit(boxes: Rows, tree: Tree) -> float:
    """Returns the summed size of the inner branches, which grows as their items drift apart."""
    total_m = 0.0
    for index in range(len(tree) - 1, -1, -1):
        item = tree[index].item
        if item == NONE:
            left = tree[index + 1]
            right = tree[left.after]
            low = lowest(vector_of(left.low), vector_of(right.low))
            high = highest(vector_of(left.high), vector_of(right.high))
            total_m += max(high[0] - low[0] + high[1] - low[1] + high[2] - low[2], 0.0)
        else:
            low = boxes[item, 0], boxes[item, 1], boxes[item, 2]
            high = boxes[item, 3], boxes[item, 4], boxes[item, 5]
        store_vector(tree[index].low, low)
        store_vector(tree[index].high, high)
    return total_m


class BoxTree:
    """Over boxes (N, 6), each its lowest and its highest corner. It never changes; ``branches`` are for the kernels."""

    def __init__(self, boxes: Floats, older: "BoxTree | None" = None) -> None:
        """With an older tree over as many boxes, its branches are only fitted anew, unless they have grown loose."""
        boxes = np.ascontiguousarray(boxes, dtype=np.float64)
        self.branches: Records
        self.size_when_built_m: float
        if older is not None and len(older.branches) == 2 * len(boxes) - 1:
            self.branches = older.branches.view(np.uint8).copy().view(BRANCH)
            self.size_when_built_m = older.size_when_built_m
            if _fit(boxes, self.branches) <= _LOOSEST * self.size_when_built_m:
                return
        self.branches = np.zeros(max(2 * len(boxes) - 1, 0), dtype=BRANCH)
        if len(boxes):
            depths = np.zeros(len(self.branches), dtype=np.int32)
            _arrange(boxes, np.arange(len(boxes), dtype=np.int32), depths, self.branches)
        self.size_when_built_m = _fit(boxes, self.branches)
