"""A joint's speed and its sensor's noise, from its positions."""

from collections import deque

from cell_scene.scene.joints.envelope import Envelope
from cell_scene.timing import SECOND_NS

JOINT_THRESHOLD = 1e-4
"""Metres or radians. A smaller measured move advances no revision; links are padded for it."""

WINDOW_NS = SECOND_NS // 25
"""Speed is taken over at least this long. It is also how long a joint takes to be seen to stand."""

_LOUDEST_NOISE = 5e-3  # Metres or radians. A wider zigzag is motion.
_NOISE_PER_ZIGZAG = 3.0
_LONGEST_STAIR_NS = SECOND_NS // 4


class Speedometer:
    """``speed`` is in m/s or rad/s, and zero while the joint stays within ``noise``.

    ``kept_speed`` is one that it has kept up through several windows, so that no single jump can cause it.
    """

    def __init__(self) -> None:
        self.speed = self.kept_speed = 0.0
        self.noise = JOINT_THRESHOLD
        self._zigzags = Envelope()
        self._steps = (0.0, 0.0)
        self._travelled = 0.0
        self._window: deque[tuple[int, float]] = deque()
        self._speeds: deque[float] = deque([0.0] * 3, maxlen=3)
        self._sampled_ns = self._stepped_ns = 0
        self._repeats = self._repeats_excused = 0

    def restart(self, time_ns: int) -> None:
        """The joint has no past to take a speed from."""
        self.speed = self.kept_speed = 0.0
        self._window = deque([(time_ns, self._travelled)])
        self._speeds.extend([0.0] * 3)
        self._sampled_ns = time_ns
        self._stepped_ns = time_ns - _LONGEST_STAIR_NS
        self._repeats = self._repeats_excused = 0

    def advance(self, step: float, time_ns: int) -> None:
        """``step`` is the move since the last position, and ``time_ns`` when this one was measured."""
        self._travelled += step
        self._listen_for_noise(step, time_ns)
        speed = self._speed_in_window(time_ns)
        if time_ns - self._sampled_ns >= WINDOW_NS:
            self._sampled_ns = time_ns
            self._speeds.append(speed)
            self.kept_speed = min(self._speeds)
        self.speed = max(speed, self.speed) if self._may_be_a_repeat(step, time_ns) else speed

    def _speed_in_window(self, time_ns: int) -> float:
        window = self._window
        while len(window) > 1 and time_ns - window[1][0] >= WINDOW_NS:
            window.popleft()
        moved = max([abs(self._travelled - earlier) for _, earlier in window])
        span_ns = max(time_ns - window[0][0], WINDOW_NS)
        if time_ns - window[-1][0] >= WINDOW_NS // 4:
            window.append((time_ns, self._travelled))
        return moved * SECOND_NS / span_ns if moved > self.noise else 0.0

    def _listen_for_noise(self, step: float, time_ns: int) -> None:
        """Noise turns back twice in a row, and a machine does not."""
        before, last = self._steps
        zigzag = min(abs(before), abs(last), abs(step)) if before * last < 0 and last * step < 0 else 0.0
        if step:
            self._steps = last, step
        self._zigzags.add(_NOISE_PER_ZIGZAG * zigzag, time_ns)
        self.noise = min(max(self._zigzags.level, JOINT_THRESHOLD), _LOUDEST_NOISE)

    def _may_be_a_repeat(self, step: float, time_ns: int) -> bool:
        """A driver may publish faster than it measures. As many repeats as came before the last step show no stop."""
        if not step:
            self._repeats += 1
            return self._repeats <= self._repeats_excused
        is_a_stair = self._repeats and time_ns - self._stepped_ns < _LONGEST_STAIR_NS
        self._repeats_excused = self._repeats + 1 if is_a_stair else 0
        self._repeats = 0
        self._stepped_ns = time_ns
        return False
