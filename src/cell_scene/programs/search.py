"""Finds a way between two postures, with the proof as the judge of every edge.

Two trees grow towards each other, as in RRT-Connect, but by a batch of edges at a time. The numbers are seeded and the
rounds are counted, so the same question always has the same answer. Postures are scaled to a unit cube.
"""

from collections.abc import Callable

import numpy as np

from cell_scene.geometry.poses import Floats, Indices, Mask

MOST_ROUNDS = 600
_BATCH = 12
_PIECES = np.linspace(0.0, 1.0, 5)
_SHORTEST_STEP = 0.004
_LONGEST_STEP = 0.3
_SHORTENINGS = 2
_MOST_CORNERS = 24

type EdgeJudge = Callable[[Floats, Floats, Mask], Mask]
"""From edges' starts and ends (N, C), and which of them touch an end of the whole way: which are clear."""


def find_way(are_clear: EdgeJudge, start: Floats, goal: Floats, bounds: Floats) -> Floats | None:
    """Waypoints from start to goal within the bounds (C, 2), or None if the rounds run out."""
    low = np.minimum(bounds[:, 0], np.minimum(start, goal))
    size = np.maximum(bounds[:, 1], np.maximum(start, goal)) - low
    is_free = size > 0

    def scaled(posture: Floats) -> Floats:
        shares: Floats = (posture - low)[is_free] / size[is_free]
        return shares

    def unscaled(points: Floats) -> Floats:
        postures = np.tile(low, (len(points), 1))
        postures[:, is_free] += points * size[is_free]
        return postures

    def judge(starts: Floats, ends: Floats, has_ends: Mask) -> Mask:
        return are_clear(unscaled(starts), unscaled(ends), has_ends)

    way = _connected(judge, scaled(start), scaled(goal))
    if way is None:
        return None
    for _ in range(_SHORTENINGS):
        way = _shortened(judge, way, size[is_free])
    return np.vstack([start, unscaled(way[1:-1]), goal])


class _Tree:
    def __init__(self, root: Floats) -> None:
        self.points = root[None]
        self._parents = [0]

    def nearest(self, targets: Floats) -> Indices:
        nearest: Indices = (np.square(self.points).sum(axis=1) - 2 * targets @ self.points.T).argmin(axis=1)
        return nearest

    def add(self, points: Floats, parents: list[int]) -> None:
        self.points = np.vstack([self.points, points])
        self._parents += parents

    def way_from(self, node: int) -> Floats:
        """To the root."""
        nodes = [node]
        while nodes[-1]:
            nodes.append(self._parents[nodes[-1]])
        return self.points[nodes]


def _connected(judge: EdgeJudge, start: Floats, goal: Floats) -> Floats | None:
    random = np.random.default_rng(0)
    from_start = _Tree(start)
    from_goal = _Tree(goal)
    for _ in range(MOST_ROUNDS):
        # The smaller tree is the one that is hemmed in.
        grown, other = sorted((from_start, from_goal), key=lambda tree: len(tree.points))
        first_new = len(grown.points)
        _extend(judge, grown, random)
        for node, meeting in _reach(judge, other, grown.points[first_new:]):
            halves = {grown: grown.way_from(first_new + node), other: other.way_from(meeting)}
            return np.vstack([halves[from_start][::-1], halves[from_goal][1:]])
    return None


def _extend(judge: EdgeJudge, tree: _Tree, random: np.random.Generator) -> None:
    """Towards random postures, by steps of all sizes. Some move only a few joints, as one does to leave a slot."""
    targets = random.uniform(size=(_BATCH, tree.points.shape[1]))
    parents = tree.nearest(targets)
    parents[: _BATCH // 3] = random.integers(len(tree.points), size=_BATCH // 3)
    starts = tree.points[parents]
    moves = targets - starts
    moves[::2] *= random.uniform(size=moves[::2].shape) < 0.5
    longest = _SHORTEST_STEP * (_LONGEST_STEP / _SHORTEST_STEP) ** np.sqrt(random.uniform(size=_BATCH))
    lengths = np.linalg.norm(moves, axis=1)
    ends = starts + moves * np.minimum(longest / np.maximum(lengths, 1e-12), 1.0)[:, None]
    is_clear = judge(starts, ends, parents == 0) & (lengths > 0)
    tree.add(ends[is_clear], parents[is_clear].tolist())


def _reach(judge: EdgeJudge, tree: _Tree, targets: Floats) -> list[tuple[int, int]]:
    """Grows the tree towards each target as far as it gets. Returns the targets that it reached, with their nodes."""
    if not len(targets):
        return []
    tips = tree.nearest(targets)
    points = tree.points[tips, None] + _PIECES[:, None] * (targets - tree.points[tips])[:, None]
    going = np.arange(len(targets))
    for piece in range(len(_PIECES) - 1):
        going = going[judge(points[going, piece], points[going, piece + 1], tips[going] == 0)]
        if not len(going):
            return []
        first_new = len(tree.points)
        tree.add(points[going, piece + 1], tips[going].tolist())
        tips[going] = first_new + np.arange(len(going))
    return list(zip(going.tolist(), tips[going].tolist(), strict=True))


def _shortened(judge: EdgeJudge, way: Floats, size: Floats) -> Floats:
    """The shortest way over its own corners and the middles of its edges. Each corner costs a little."""
    if 2 * len(way) <= _MOST_CORNERS:
        way = np.insert(way, np.arange(1, len(way)), (way[1:] + way[:-1]) / 2, axis=0)
    first, last = np.triu_indices(len(way), 1)
    is_short = last - first <= _MOST_CORNERS
    first = first[is_short]
    last = last[is_short]
    is_clear = judge(way[first], way[last], (first == 0) | (last == len(way) - 1)) | (last == first + 1)
    costs = np.linalg.norm((way[last] - way[first]) * size, axis=1) + 0.05
    best = np.full(len(way), np.inf)
    best[0] = 0.0
    before = [0] * len(way)
    for a, b, cost in zip(first[is_clear].tolist(), last[is_clear].tolist(), costs[is_clear].tolist(), strict=True):
        if best[a] + cost < best[b]:
            best[b] = best[a] + cost
            before[b] = a
    kept = [len(way) - 1]
    while kept[-1]:
        kept.append(before[kept[-1]])
    return way[kept[::-1]]
