"""Our tree against real tf2, and where it is stricter."""

from itertools import groupby

import numpy as np
import pytest
from support.messages import ENCODINGS, ns, row, tf
from support.tf2_oracle import ask_tf2

from cell_scene.geometry.poses import pose_from_xyz_xyzw
from cell_scene.messages.cdr import Malformed
from cell_scene.sources.stamps import Timebase
from cell_scene.sources.tf_tree.tracks import TransformUnavailable
from cell_scene.sources.tf_tree.tree import TfTree


class Heard(list):
    def notice(self, code, *_):
        self.append(code)


def new_tree(encoding="little", reports=None):
    return TfTree(Timebase(Heard() if reports is None else reports), ros1=encoding == "ros1")


def our_answers(case, encoding):
    """Neighbouring transforms with one stamp share a message, as they do from a real publisher."""
    tree = new_tree(encoding)
    now_ns = 0
    for (static, stamp_ns), group in groupby(case["transforms"], key=lambda each: each[:2]):
        now_ns = max(now_ns, stamp_ns)
        (tree.add_static if static else tree.add_moving)(tf(*(each[1:] for each in group), encoding=encoding), now_ns)
    for target, source, time_ns in case["queries"]:
        try:
            yield tree.lookup(target, source, time_ns or None)
        except TransformUnavailable:
            yield None


def assert_agree(cases, encoding="little"):
    """Returns how many queries tf2 answered and how many it refused."""
    answered = refused = 0
    for case, theirs in zip(cases, ask_tf2(cases), strict=True):
        for query, ours, expected in zip(case["queries"], our_answers(case, encoding), theirs, strict=True):
            assert (ours is None) == (expected is None), query
            if expected is not None:
                np.testing.assert_allclose(ours, pose_from_xyz_xyzw(expected), atol=1e-9, err_msg=str(query))
            answered, refused = answered + (ours is not None), refused + (ours is None)
    return answered, refused


def random_row(rng):
    quaternion = rng.normal(size=4)
    return [*rng.normal(size=3), *quaternion / np.linalg.norm(quaternion)]


def random_case(rng):
    frames = [f"f{'x' * i}" for i in range(9)]
    parent_of = {frame: frames[rng.integers(i)] for i, frame in enumerate(frames) if i}
    static = {frame for frame in parent_of if rng.random() < 0.3}
    transforms = [(True, ns(1), parent_of[frame], frame, random_row(rng)) for frame in sorted(static)]
    together = rng.random() < 0.5
    for step in range(12):
        stamp_ns = ns(10 + step * 0.1) - (ns(0.15) if step == 6 else 0)  # One message comes late.
        moving = [
            frame for frame in parent_of if frame not in static and ((together and step < 9) or rng.random() < 0.7)
        ]
        transforms += [(False, stamp_ns, parent_of[frame], frame, random_row(rng)) for frame in moving]
    times = [0, ns(10.2), *(ns(rng.uniform(9.9, 11.2)) for _ in range(3))]
    queries = [(*rng.choice(frames, 2, replace=False), time_ns) for time_ns in times for _ in range(6)]
    return {"transforms": transforms, "queries": queries}


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_random_trees_give_tf2s_answers(encoding):
    rng = np.random.default_rng(len(encoding))
    answered, refused = assert_agree([random_case(rng) for _ in range(25)], encoding)
    assert answered > 400
    assert refused > 40


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_publisher_whose_frames_come_and_go_gives_tf2s_answers(encoding):
    rng, tags = np.random.default_rng(1), ["camera", *(f"t{'x' * i}" for i in range(11))]
    transforms = [
        (False, ns(10 + step / 20), "camera" if i else "world", tag, random_row(rng))
        for step in range(80)
        for i, tag in enumerate(tags)
        if not i or rng.random() < 0.6
    ]
    queries = [("world", tag, time_ns) for tag in tags for time_ns in (0, *map(ns, rng.uniform(10, 14, 8)))]
    assert assert_agree([{"transforms": transforms, "queries": queries}], encoding)[0] > 90


def test_reparenting_static_edges_and_repeats_give_tf2s_answers():
    stands = [(True, 0, "world", "table", row(1.0)), (True, 0, "world", "hand", row(0, 2.0, yaw=1.0))]
    reparented = [
        (False, ns(1.0), "table", "part", row(0.1)),
        (False, ns(1.2), "table", "part", row(0.3, yaw=3.0)),
        (False, ns(1.4), "hand", "part", row(z=0.1)),
        (False, ns(1.6), "hand", "part", row(z=0.2)),
    ]
    rewritten = [(True, ns(5), "world", "table", row(3.0))]
    repeated = [reparented[0], reparented[1], reparented[1], reparented[2]]
    slashed = [
        (False, ns(1.0), "/table", "/part", row(0.1)),
        (False, ns(1.0), "a", "a", row()),
        (False, 1, "", "b", row()),
    ]
    times = [0, *map(ns, (0.9, 1.0, 1.1, 1.2, 1.3, 1.4, 1.5, 1.6, 1.7))]
    queries = [(target, "part", time_ns) for target in ("world", "hand", "table", "nowhere") for time_ns in times]
    histories = [stands + reparented, stands + reparented + rewritten, stands + repeated, stands + slashed]
    answered, _ = assert_agree([{"transforms": history, "queries": queries} for history in histories])
    assert answered > 60


def test_of_two_values_with_one_stamp_the_later_is_the_latest():
    """As in ROS 2's tf2. Debian's is the ROS 1 series, which drops the second."""
    tree = new_tree()
    for x in (1.0, 2.0):
        tree.add_moving(tf((ns(1), "world", "a", row(x))), 0)
    assert tree.lookup("world", "a")[0, 3] == 2.0


@pytest.mark.parametrize(
    "bad",
    [
        (0, 0, 0, 0, 0, 0, 0),
        (0, 0, 0, 0, 0, 2, 2),
        (np.inf, 0, 0, 0, 0, 0, 1),
        (0, np.nan, 0, 0, 0, 0, 1),
        (1e300, *row()[1:]),
    ],
)
def test_a_bad_transform_is_never_an_answer(bad):
    tree = new_tree()
    for stamp_s, pose in ((1.0, row(1.0)), (1.1, bad), (1.2, row(3.0)), (1.3, bad)):
        tree.add_moving(tf((ns(stamp_s), "world", "a", pose)), ns(stamp_s))
    assert tree.lookup("world", "a", ns(1.1))[0, 3] == pytest.approx(2.0)
    assert tree.lookup("world", "a")[0, 3] == 3.0
    tree.add_static(tf((0, "a", "b", bad)), 0)
    with pytest.raises(TransformUnavailable, match="not valid"):
        tree.lookup("world", "b")


def test_a_far_future_stamp_does_not_block_its_frame():
    tree = new_tree()
    for now_s, stamp_s, x, expected in ((1.0, 1.0, 1.0, 1.0), (1.1, 5000.0, 9.0, 1.0), (1.2, 1.2, 2.0, 2.0)):
        tree.add_moving(tf((ns(stamp_s), "world", "a", row(x))), ns(now_s))
        assert tree.lookup("world", "a")[0, 3] == expected


def test_a_child_that_changes_between_static_and_moving_takes_the_last_word():
    tree = new_tree()
    tree.add_moving(tf((ns(1), "world", "a", row(1.0)), (ns(1), "world", "b", row(5.0))), 0)
    tree.add_static(tf((0, "world", "a", row(2.0))), 0)
    assert [tree.lookup("world", frame)[0, 3] for frame in "ab"] == [2.0, 5.0]
    tree.add_moving(tf((ns(2), "world", "a", row(3.0)), (ns(2), "world", "b", row(6.0))), ns(1))
    assert [tree.lookup("world", frame)[0, 3] for frame in "ab"] == [3.0, 6.0]


def test_a_loop_is_refused_and_not_followed_for_ever():
    tree = new_tree()
    tree.add_static(tf((0, "a", "b", row()), (0, "b", "a", row()), (0, "world", "c", row())), 0)
    with pytest.raises(TransformUnavailable):
        tree.lookup("world", "a")


def test_messages_of_one_length_with_other_names_are_told_apart():
    tree = new_tree()
    for step, second in enumerate("bcbc"):
        tree.add_moving(tf((ns(step + 1), "world", "a", row()), (ns(step + 1), "world", second, row(step))), ns(step))
    assert [tree.lookup("world", frame)[0, 3] for frame in "bc"] == [2.0, 3.0]


def test_several_samples_of_one_edge_in_one_message():
    tree = new_tree()
    for first in (1.0, 1.2):
        tree.add_moving(tf(*((ns(t), "world", "a", row(t)) for t in (first, first + 0.1))), ns(first))
    assert tree.lookup("world", "a", ns(1.25))[0, 3] == pytest.approx(1.25)


def test_history_is_ten_seconds():
    tree = new_tree()
    for step in range(300):
        tree.add_moving(tf((ns(step / 10), "world", "a", row(step / 10))), ns(step / 10))
    assert tree.lookup("world", "a", ns(20.05))[0, 3] == pytest.approx(20.05)
    with pytest.raises(TransformUnavailable, match="as early"):
        tree.lookup("world", "a", ns(15))


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("other_sets", [0, 6])
def test_every_cut_and_any_surplus_is_malformed(encoding, other_sets):
    tree, raw = new_tree(encoding), tf((1, "world", "a", row()), (1, "a", "bb", row()), encoding=encoding)
    for other in range(other_sets):
        tree.add_moving(tf((1, "world", "a", row()), (1, "a", f"c{other}", row()), encoding=encoding), 0)
    tree.add_moving(raw, 0)
    for wrong in (*(raw[:length] for length in range(len(raw))), raw + bytes(8)):
        with pytest.raises(Malformed):
            tree.add_moving(wrong, 0)


def test_a_transform_without_two_frames_is_reported():
    new_tree(reports=(heard := Heard())).add_moving(tf((1, "", "a", row())), 0)
    assert heard == ["SCENE_TF_INVALID"]


@pytest.mark.slow
def test_frames_that_come_and_go_do_not_fill_the_tree():
    tree = new_tree()
    for step in range(250):
        passing = ((ns(step), "world", f"thing_{step}_{i}", row()) for i in range(100))
        tree.add_moving(tf((ns(step), "world", "a", row(step)), *passing), ns(step))
    assert tree.lookup("world", "a")[0, 3] == 249
    assert len(tree.tracks) < 2500
