"""The paths of bench_checks, from a roadmap that coal has validated, as a planner's would be."""

import numpy as np
from check_peers import sampled
from scipy.ndimage import uniform_filter1d
from scipy.sparse.csgraph import shortest_path

_GOALS = 100
_NEIGHBOURS = 7


class Roadmap:
    """`edges` (N, 2, joints) are all that it tried, clear or not."""

    def __init__(self, rng, arm, coal, goal_box):
        self._rng = rng
        self._coal = coal
        self._limits = arm.limits
        at_goals = arm.postures[((arm.tips > goal_box[0]) & (arm.tips < goal_box[1])).all(axis=1)]
        goals = self._free(at_goals[:1000])[:_GOALS]
        self._goal_count = len(goals)
        self._nodes = np.array(goals + self._free(arm.postures[-3 * _GOALS :])[:_GOALS])
        lengths = np.linalg.norm(self._nodes[:, None] - self._nodes, axis=2)
        nearest = np.argsort(lengths, axis=1)[:, 1 : _NEIGHBOURS + 1].tolist()
        ends = np.array(sorted({(min(i, j), max(i, j)) for i, row in enumerate(nearest) for j in row}))
        self.edges = self._nodes[ends]
        graph = np.zeros_like(lengths)
        graph[*ends.T] = lengths[*ends.T] * coal.are_clear(self.edges)
        _, self._before = shortest_path(graph, directed=False, return_predecessors=True)

    def _free(self, postures):
        return [posture for posture in postures if self._coal.are_free(posture[None])]

    def paths(self, waypoints, count):
        """A third are as planned. A third are shifted until they nearly meet something, and a third until they do."""
        draw = {2: self._edge, 20: self._shortened, 200: self._blended}[waypoints]
        paths = []
        while len(paths) < count:
            path = draw()
            if way := len(paths) % 3:
                past_rad = -self._rng.uniform(0.003, 0.02) if way == 1 else 10 ** self._rng.uniform(-2.5, -1)
                path = self._shifted_past_contact(path, past_rad)
            if path is not None:
                paths.append(np.ascontiguousarray(path))
        return paths

    def _edge(self):
        return self.edges[self._rng.integers(len(self.edges))]

    def _shortened(self):
        corners, shares = self._route()
        return _along(corners, shares, np.sort(np.r_[shares, np.linspace(0, 1, 22 - len(shares))[1:-1]]))

    def _blended(self):
        """It starts and stops smoothly, and cuts its corners."""
        time = np.linspace(0, 1, 200)
        path = _along(*self._route(), time**3 * (10 - 15 * time + 6 * time**2))
        return uniform_filter1d(path, 9, axis=0, mode="nearest")

    def _route(self):
        """The corners of a shortened route to a goal, and each one's share of the way."""
        start = end = 0
        while self._before[start, end] < 0:
            start, end = self._rng.integers([len(self._nodes), self._goal_count])
        way = [end]
        while way[-1] != start:
            way.append(self._before[start, way[-1]])
        way = sampled(self._nodes[way[::-1]], 2.0)
        kept = [0]
        while kept[-1] < len(way) - 1:
            in_sight = (end for end in range(len(way) - 1, kept[-1], -1) if self._coal.is_clear(way[[kept[-1], end]]))
            kept.append(next(in_sight, kept[-1] + 1))
        lengths = np.r_[0, np.linalg.norm(np.diff(way[kept], axis=0), axis=1).cumsum()]
        return way[kept], lengths / lengths[-1]

    def _shifted_past_contact(self, path, past_rad):
        """None if it does not start clear, or meets nothing in the direction drawn."""
        direction = self._rng.normal(size=path.shape[1])
        direction /= np.linalg.norm(direction)

        def shifted(by_rad):
            return (path + by_rad * direction).clip(*self._limits)

        clear_rad = 0.0
        blocked_rad = 0.5
        if self._coal.is_clear(shifted(blocked_rad)) or not self._coal.is_clear(path):
            return None
        for _ in range(8):
            middle_rad = (clear_rad + blocked_rad) / 2
            if self._coal.is_clear(shifted(middle_rad)):
                clear_rad = middle_rad
            else:
                blocked_rad = middle_rad
        return shifted(clear_rad + past_rad)


def _along(corners, shares, places):
    return np.transpose([np.interp(places, shares, column) for column in corners.T])
