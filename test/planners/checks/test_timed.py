"""Trajectories as joint_trajectory_controller runs them, their clearance, and batches of edges."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from support.worlds import SLIDES, Draft, X, Z, at, box

from cell_scene.geometry.kinematics import JointKind, Kinematics
from cell_scene.geometry.shapes import Cylinder, Sphere
from cell_scene.planners.checks import Checker, CheckRefused, Start, Verdict
from cell_scene.scene.offline import OfflineScene
from cell_scene.scene.provider import CellProvider

Q = ["bot__q"]


def slider(wall_m=0.5, speed_limit=None, **joint):
    """A ball of 10 mm radius, which slides along X and meets a wall at this position."""
    draft = Draft()
    draft.kinds["bot"] = "robot"
    draft.link("bot__base", None, at())
    options = {"kind": SLIDES, "axis": X, "limits": (0, 1)} | joint
    ball = Sphere(0.01, body_from_shape=at((0, 0.3, 0)))
    draft.link("bot__tip", "bot__base", at(), ball, joint="bot__q", **options)
    draft.object("wall", at((wall_m + 0.02, 0, 0)), box((0.02, 1, 1)), dynamic=False)
    cell = draft.cell()
    cell = replace(cell, kinematics=Kinematics(replace(j, speed_limit=speed_limit) for j in cell.kinematics.joints))
    return Checker(cell), OfflineScene(cell).snapshot


@pytest.mark.parametrize(("accelerations", "swing_m"), [(None, 0.25), ([[0], [0]], 0.3125)])
def test_a_curve_swings_out_between_two_equal_positions(accelerations, swing_m):
    timing = {"times_s": [2, 3], "velocities": [[1], [-1]], "accelerations": accelerations}
    checker, snapshot = slider(swing_m + 0.0003)
    assert checker.check_trajectory(snapshot, Q, [[0], [0]], **timing).verdict is Verdict.CLEAR
    least = checker.clearance(snapshot, Q, [[0], [0]], **timing)
    assert (least.a, least.b) == ("bot__tip", "wall")
    assert 0.0002 <= least.distance_m <= 0.0003
    assert (least.time_s, least.fraction) == pytest.approx((2.5, 0.5), abs=0.01)
    checker, snapshot = slider(swing_m - 0.0001)
    (contact,) = checker.check_trajectory(snapshot, Q, [[0], [0]], **timing).contacts
    assert 2.48 < contact.time_s < 2.5
    assert f"at {contact.time_s:.3f} s" in str(contact)


def test_a_segment_is_a_line_unless_both_its_ends_have_velocities():
    checker, snapshot = slider(0.1)
    for velocities in ([[1], None], [[], [-1]]):
        result = checker.check_trajectory(snapshot, Q, [[0], [0]], times_s=[0, 1], velocities=velocities)
        assert result.verdict is Verdict.CLEAR


def test_the_way_from_the_start_is_checked_only_when_asked_for():
    checker, snapshot = slider()
    assert checker.check_trajectory(snapshot, Q, [[0.8], [0.9]], times_s=[4, 5]).verdict is Verdict.CLEAR
    for start in ("current", Start([0.0])):
        (contact,) = checker.check_trajectory(snapshot, Q, [[0.8], [0.9]], times_s=[4, 5], start=start).contacts
        assert (contact.waypoint, contact.time_s) == pytest.approx((-0.375, 2.5), abs=1e-3)


def test_a_watch_waits_for_its_start_and_then_keeps_it():
    checker, _ = slider()
    scene = OfflineScene(checker.cell)
    watch = checker.watch(Q, [[0.8]], start="current")
    assert watch.update(CellProvider(checker.cell).tick(0)).reasons[0].code == "SCENE_ROBOT_STALE"
    assert watch.update(scene.move({"bot__q": 0.7})).verdict is Verdict.CLEAR
    assert watch.update(scene.move({"bot__q": 0.1})).verdict is Verdict.CLEAR


def test_a_continuous_joint_takes_the_short_way_only_from_the_start():
    """The ball starts at +Y, and meets the wall at about -90 degrees."""
    checker, snapshot = slider(0.28, kind=JointKind.CONTINUOUS, axis=Z, limits=(-np.inf, np.inf))
    assert checker.check_trajectory(snapshot, Q, [[-3]], start=Start([3])).verdict is Verdict.CLEAR
    assert checker.check_trajectory(snapshot, Q, [[3], [-3]]).verdict is Verdict.BLOCKED


def test_a_broken_speed_limit_is_never_clear():
    checker, snapshot = slider(speed_limit=0.5)

    def codes(waypoints, **timing):
        return [reason.code for reason in checker.check_trajectory(snapshot, Q, waypoints, **timing).reasons]

    assert codes([[0], [0.4]], times_s=[0, 1]) == []
    assert codes([[0], [0.4]], times_s=[0, 0.001]) == ["SCENE_SPEED_LIMIT"]
    assert codes([[0], [0.4]], times_s=[0, 1], velocities=[[0], [0]]) == ["SCENE_SPEED_LIMIT"]  # It peaks at 0.6 m/s.
    assert codes([[0.2], [0.4]], times_s=[0, 1], start="current") == ["SCENE_SPEED_LIMIT"]
    assert codes([[0.002], [0.4]], times_s=[0, 1], start="current") == []


def test_a_start_just_past_a_limit_is_checked_and_no_later_waypoint_goes_farther():
    checker, snapshot = slider()
    assert checker.check_trajectory(snapshot, Q, [[-0.002], [-0.002], [0.4]]).verdict is Verdict.CLEAR
    assert checker.check_trajectory(snapshot, Q, [[-0.002], [0.6]]).verdict is Verdict.BLOCKED
    for waypoints in ([[-0.002], [-0.004]], [[-0.1], [0.4]]):
        with pytest.raises(CheckRefused, match="outside its limits"):
            checker.check_trajectory(snapshot, Q, waypoints)


@pytest.mark.parametrize(
    ("timing", "words"),
    [
        ({"times_s": [1, 1]}, "do not rise"),
        ({"times_s": [-1, 1]}, "not negative"),
        ({"times_s": [0, np.nan]}, "finite"),
        ({"times_s": [0]}, "2 waypoints"),
        ({"velocities": [[0], [0]]}, "without times"),
        ({"times_s": [0, 1], "velocities": [[0]]}, "For velocities"),
        ({"times_s": [0, 1], "velocities": [[0], [np.inf]]}, "not a finite number"),
        ({"times_s": [0, 1], "accelerations": [[0], [0]]}, "every joint to 0"),
        ({"times_s": [1, 2], "accelerations": [[0], None], "start": "current"}, "every joint to 0"),
        ({"times_s": [0, 1], "velocities": [[-2], [0]]}, "curve takes bot__q 0.1"),
        ({"start": Start([np.nan])}, "finite positions"),
        ({"start": "here"}, "current"),
    ],
)
def test_what_the_controller_would_reject_or_misread_is_refused(timing, words):
    checker, snapshot = slider()
    with pytest.raises(CheckRefused, match=words):
        checker.check_trajectory(snapshot, Q, [[0.1], [0.2]], **timing)


def test_edges_get_the_verdicts_of_single_paths():
    checker, snapshot = slider()
    starts, ends = np.random.default_rng(0).uniform(size=(2, 60, 1))
    singly = [checker.check_trajectory(snapshot, Q, edge).verdict == "clear" for edge in zip(starts, ends, strict=True)]
    assert checker.check_edges(snapshot, Q, starts, ends).tolist() == singly
    assert 0 < sum(singly) < len(singly)


def test_a_blocked_result_is_a_plain_value():
    checker, snapshot = slider()
    first, second, third = (checker.check_trajectory(snapshot, Q, [[0], [1]]) for _ in range(3))
    assert first == pickle.loads(pickle.dumps(second)) == replace(third)
    assert [contact.b for contact in first.contacts] == ["wall"]


def test_a_pair_s_own_margin_is_kept_although_it_exceeds_the_cell_s():
    draft = Draft()
    draft.kinds["bot"] = "robot"
    draft.link("bot__tip", None, at(), Sphere(0.01), joint="bot__q", kind=SLIDES, axis=X, limits=(0, 1))
    draft.object("post", at((0.5, 0.07, 0)), Cylinder(0.01, 1), dynamic=False)
    for margin_m, verdict in ((0.0498, Verdict.CLEAR), (0.0501, Verdict.BLOCKED)):
        cell = replace(draft.cell(), pair_margins_m={frozenset(("bot__tip", "post")): margin_m})
        assert Checker(cell).check_trajectory(OfflineScene(cell).snapshot, Q, [[0], [1]]).verdict is verdict
