from itertools import pairwise

import numpy as np
import pytest

from cell_scene.view.lanes import MOST_SPANS, Lane


def lane_of(changes, end):
    lane = Lane(lambda a, b: a | b)
    for time, word in changes:
        lane.set(time, frozenset([word]))
        assert len(lane.spans) <= MOST_SPANS
    lane.close(end)
    return lane


def test_a_short_history_is_exact():
    lane = lane_of([(0, "a"), (1, "a"), (2, "b"), (2.001, "a")], 5)
    assert lane.spans == [(0, 2, {"a"}), (2, 2.001, {"b"}), (2.001, 5, {"a"})]


@pytest.mark.parametrize("seed", range(3))
def test_a_long_history_is_bounded_and_loses_no_event(seed):
    random = np.random.default_rng(seed)
    times = np.cumsum(random.exponential(size=20_000) ** 3).tolist()
    changes = list(zip(times, random.choice(["a", "b", "rare"], len(times), p=[0.5, 0.499, 0.001]), strict=True))
    spans = lane_of(changes, times[-1] + 1).spans
    assert all(before.end == after.start for before, after in pairwise(spans))
    starts = [span.start for span in spans]
    assert all(word in spans[np.searchsorted(starts, time, "right") - 1].value for time, word in changes)
    assert all(span.end - span.start <= times[-1] / 99 for span in spans if len(span.value) > 1)


def test_changes_that_take_no_time_are_bounded_too():
    assert len(lane_of([(0, "ab"[number % 2]) for number in range(5000)], 0).spans) <= MOST_SPANS
