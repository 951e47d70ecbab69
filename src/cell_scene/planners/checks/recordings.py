"""A robot's recorded positions as motions, each of which runs from one standstill to the next."""

from collections.abc import Iterator

import numpy as np

from cell_scene.geometry.poses import Floats, Nanoseconds
from cell_scene.planners.checks.paths import Path
from cell_scene.planners.checks.results import CheckRefused
from cell_scene.timing import SECOND_NS

_STILL_NS = SECOND_NS // 40
_STILL = 5e-4
"""A robot stands still at a sample if no joint differs by more, in rad or m, between that long before and after."""
_LONGEST_APPROACH_NS = 30 * SECOND_NS
"""A standstill that is farther off than this gives no leave to come near."""
_EPISODE_STEP_NS = SECOND_NS // 4


class Record:
    """Some samples of a recording. Its ends are where the robot stands still, or the whole recording begins or ends.

    path: Through all the samples; None if they jump farther than a path may be long.
    known_until: The last sample of which later ones cannot change the judgement.
    """

    def __init__(self, stamps_ns: Nanoseconds, positions: Floats, begins: bool, ends: bool) -> None:
        self.stamps_ns = stamps_ns
        self.positions = positions
        self._times_ns = times_ns = (stamps_ns - stamps_ns[0]).astype(np.float64)
        moves = [
            np.interp(times_ns + _STILL_NS, times_ns, joint) - np.interp(times_ns - _STILL_NS, times_ns, joint)
            for joint in positions.T
        ]
        self._is_still = np.abs(moves).max(axis=0) <= _STILL
        if not ends:
            self._is_still &= times_ns + _STILL_NS <= times_ns[-1]
        is_end = self._is_still.copy()
        is_end[0] = begins
        is_end[-1] |= ends
        self._ends = np.flatnonzero(is_end)
        self.known_until = max(int(self._ends.max(initial=0)), self._sample_before(len(stamps_ns) - 1))
        try:
            self.path: Path | None = Path.straight(positions)
        except CheckRefused:
            self.path = None

    def is_end(self, sample: int) -> bool:
        return self._end_before(sample) == sample

    def context_of(self, sample: int) -> int:
        """The first sample that bears on what follows this one."""
        return max(self._end_before(sample) or 0, self._sample_before(sample))

    def steps(self, first: int, last: int, longest_ns: int = _EPISODE_STEP_NS) -> Iterator[tuple[int, int]]:
        """Spans of samples that share their ends, by default about as long as an episode's end is exact.

        In each, the robot stands still throughout, or nowhere but at its first and last sample.
        """
        still = self._is_still
        start = first
        for sample in range(first + 1, last):
            starts_or_stops = still[sample] and not (still[sample - 1] and still[sample + 1])
            if starts_or_stops or self.stamps_ns[sample + 1] - self.stamps_ns[start] > longest_ns:
                yield start, sample
                start = sample
        yield start, last

    def part(self, first: int, last: int) -> Path:
        """One of the steps. Its waypoints are numbered as the samples are. Raises CheckRefused if it is too long."""
        if self.path is None:
            alone = Path.straight(self.positions[first : last + 1])
            alone.first_waypoint = first
            return alone
        later = self._ends[self._ends >= last]
        is_still = bool(np.abs(self.positions[first : last + 1] - self.positions[first]).max() <= 10 * _STILL)
        is_still &= bool(self._is_still[first : last + 1].all())
        return self.path.part(first, last, self._end_before(first), int(later[0]) if len(later) else None, is_still)

    def stamp_at(self, sample: float) -> int:
        return int(self.stamps_ns[0]) + int(np.interp(sample, np.arange(len(self._times_ns)), self._times_ns))

    def position_at(self, sample: float) -> Floats:
        before = int(sample)
        after = min(before + 1, len(self.positions) - 1)
        position: Floats = self.positions[before] + (sample - before) * (self.positions[after] - self.positions[before])
        return position

    def _end_before(self, sample: int) -> int | None:
        earlier = self._ends[self._ends <= sample]
        return int(earlier[-1]) if len(earlier) else None

    def _sample_before(self, sample: int) -> int:
        """The last one that is at least the longest approach earlier, or else the first."""
        return max(int(np.searchsorted(self._times_ns, self._times_ns[sample] - _LONGEST_APPROACH_NS)) - 1, 0)
