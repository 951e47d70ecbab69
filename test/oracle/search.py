"""Finds where along a curve some pairs of pieces come nearest.

Lever arms bound how fast a distance can change. The curve is halved until that bound shows a stretch to be no nearer
than the best sample, or until nothing moves over STEP_M within it. Brent's method then finds the bottom of each dip.
So the answer is a real posture's distance, never too small, and is proven to be at most half of STEP_M too large.
"""

import heapq
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from oracle.pieces import coal_distance_m, is_nested

STEP_M = 0.003
_STEPS_BETWEEN_BOXES = 32


class Approach(NamedTuple):
    """Of the model's pieces with the numbers `a` and `b`."""

    distance_m: float
    a: int
    b: int
    time: float


class Pairs:
    """Pairs of a model's pieces, by their numbers."""

    def __init__(self, model, numbers):
        self.model = model
        self.numbers = np.array(numbers)
        self.pieces = [(model.pieces[a], model.pieces[b]) for a, b in numbers]
        self.levers_m = np.array([model.levers_m(*pair) for pair in self.pieces])
        self._joints = [piece.joint for piece in model.pieces]
        self._halves = np.array([piece.half for piece in model.pieces])
        self._boxes = np.array([piece.placement.homogeneous for piece in model.pieces])
        self._boxes[:, :3, 3] = [piece.placement.act(piece.centre) for piece in model.pieces]

    def box_gaps_m(self, postures):
        """(postures, pairs): no more than the distances."""
        boxes = np.array([self.model.joint_poses(posture) for posture in postures])[:, self._joints] @ self._boxes
        a, b = self.numbers.T
        turn_back = boxes[:, b, :3, :3].swapaxes(-1, -2)
        centres = turn_back @ (boxes[:, a, :3, 3:] - boxes[:, b, :3, 3:])
        extents = np.abs(turn_back @ boxes[:, a, :3, :3]) @ self._halves[a, :, None]
        return np.linalg.norm(((np.abs(centres) - extents)[..., 0] - self._halves[b]).clip(0), axis=-1)

    def nearest(self, curve, within_m=np.inf):
        """The nearest approach, or None if there is none within that distance. Any overlap counts as nearest."""
        return _Search(self, curve, within_m).run()


class _Search:
    def __init__(self, pairs, curve, within_m):
        self._pairs = pairs
        self._model = pairs.model
        self._curve = curve
        self._times = curve.times_apart(pairs.levers_m.max(axis=0), STEP_M)
        self._postures = curve.at(self._times)
        self._travel = np.abs(np.diff(self._postures, axis=0, prepend=self._postures[:1])).cumsum(axis=0)
        self._least_m = within_m
        self._found = None
        self._samples = defaultdict(dict)

    def run(self):
        last = len(self._times) - 1
        coarse = np.r_[0:last:_STEPS_BETWEEN_BOXES, last]
        gaps_m = self._pairs.box_gaps_m(self._postures[coarse])
        for pair in np.flatnonzero(gaps_m[0] == 0):
            self._look_inside(pair)
        moved_m = np.diff(self._travel[coarse], axis=0) @ self._pairs.levers_m.T
        bounds_m = ((gaps_m[:-1] + gaps_m[1:] - moved_m) / 2).min(axis=0)
        self._halve([(bound_m, pair, 0, last) for pair, bound_m in enumerate(bounds_m.tolist())])
        for pair in list(self._samples):
            self._descend_into_dips(pair)
        if self._found is None:
            return None
        pair, time = self._found
        distance_m = self._model.distance_m(*self._pairs.pieces[pair], self._curve.at(time))
        return Approach(distance_m, *self._pairs.numbers[pair].tolist(), float(time))

    def _look_inside(self, pair):
        """Only at the start: later, a piece cannot get inside another without crossing its surface."""
        a, b = self._pairs.pieces[pair]
        self._model.move_to(self._postures[0])
        if is_nested(a, self._model.pose_of(a), b, self._model.pose_of(b)):
            self._least_m = 0.0
            self._found = (pair, self._times[0])

    def _measure(self, pair, time, posture):
        """The distance, or a lower bound where that is too large to matter."""
        a, b = self._pairs.pieces[pair]
        self._model.move_to(posture)
        pose_a = self._model.pose_of(a)
        pose_b = self._model.pose_of(b)
        distance_m = coal_distance_m(a.hull, pose_a, b.hull, pose_b)
        if distance_m < self._least_m + STEP_M and not (a.is_convex and b.is_convex):
            distance_m = coal_distance_m(a.shape, pose_a, b.shape, pose_b)
        if distance_m < self._least_m:
            self._least_m = distance_m
            self._found = (pair, time)
        return distance_m

    def _sample(self, pair, index):
        samples = self._samples[pair]
        if index not in samples:
            samples[index] = self._measure(pair, self._times[index], self._postures[index])
        return samples[index]

    def _halve(self, stretches):
        """Each stretch is a lower bound, its pair, and its first and last sample."""
        heapq.heapify(stretches)
        while stretches and max(stretches[0][0], 0.0) < self._least_m:
            _, pair, first, last = heapq.heappop(stretches)
            middle = (first + last) // 2
            for start, end in ((first, middle), (middle, last)):
                moved_m = (self._travel[end] - self._travel[start]) @ self._pairs.levers_m[pair]
                bound_m = (self._sample(pair, start) + self._sample(pair, end) - moved_m) / 2
                if moved_m > STEP_M and end > start + 1:
                    heapq.heappush(stretches, (bound_m, pair, start, end))

    def _descend_into_dips(self, pair):
        indices, distances_m = zip(*sorted(self._samples[pair].items()), strict=True)
        for number, distance_m in enumerate(distances_m):
            if self._least_m == 0 or distance_m > self._least_m + STEP_M / 2:
                continue
            around = slice(max(number - 1, 0), number + 2)
            is_level = len(distances_m[around]) == 3 and max(distances_m[around]) < distance_m + 1e-7
            if distance_m == min(distances_m[around]) and not is_level:
                times = self._times[list(indices[around])]
                minimize_scalar(
                    lambda time: self._measure(pair, time, self._curve.at(time)),
                    bounds=(times[0], times[-1]),
                    options={"xatol": (times[-1] - times[0]) * 3e-4},
                )
