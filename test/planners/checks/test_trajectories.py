from dataclasses import replace

import numpy as np
import pytest
from support.path_oracle import CHANNEL
from support.worlds import ABOVE_NEST, ARM_JOINTS, SLIDES, TURNS, Draft, X, Z, add_arm, box, workcell

from cell_scene.geometry.poses import pose_from_xyz_rpy as at
from cell_scene.geometry.shapes import Box, Cylinder, Sphere
from cell_scene.planners.checks import Checker, CheckRefused, Verdict, proofs
from cell_scene.scene.offline import OfflineScene
from cell_scene.scene.provider import CellProvider

CUBE = box((0.01, 0.01, 0.01))


def mover(shape=CUBE, name="bot", xyz=(0, 0, 0), draft=None, **joint):
    """A robot of one joint, `bot__q`, which slides along X unless told otherwise."""
    draft = draft or Draft()
    draft.kinds[name] = "robot"
    draft.link(f"{name}__base", None, at(xyz))
    options = {"kind": SLIDES, "axis": X, "limits": (-7, 7)} | joint
    draft.link(f"{name}__tip", f"{name}__base", at(), shape, joint=f"{name}__q", **options)
    return draft


def check(draft, *positions, **options):
    cell = draft.cell(**options)
    return Checker(cell).check_trajectory(OfflineScene(cell).snapshot, ["bot__q"], np.reshape(positions, (-1, 1)))


def pairs(result):
    return [(contact.a, contact.b) for contact in result.contacts]


def test_a_thin_wall_between_two_waypoints_is_found_and_placed():
    draft = mover()
    draft.object("wall", at((1.505, 0, 0)), box((1e-5, 1, 1)), dynamic=False)
    result = check(draft, 0, 0, 1, 3)
    (contact,) = result.contacts
    assert (result.verdict, contact.a, contact.b, contact.possible) == (Verdict.BLOCKED, "bot__tip", "wall", False)
    assert (contact.waypoint, contact.fraction) == pytest.approx((2.25, 0.5), abs=3e-4)
    assert (contact.positions["bot__q"], contact.point_m[0]) == pytest.approx((1.5, 1.505), abs=5e-4)


@pytest.mark.parametrize("angle_rad", [np.pi / 3, np.pi / 2, np.pi, 2 * np.pi])
def test_a_large_rotation_meets_a_needle_that_its_chord_misses(angle_rad):
    for radius_m, verdict in ((0.9995, Verdict.BLOCKED), (1.002, Verdict.CLEAR)):
        draft = mover(box((1, 0.002, 0.002), (0.5, 0, 0)), kind=TURNS, axis=Z)
        where = radius_m * np.array([np.cos(0.53 * angle_rad), np.sin(0.53 * angle_rad), 0])
        draft.object("needle", at(where), Cylinder(1e-4, 0.1), dynamic=False)
        assert check(draft, 0, angle_rad).verdict is verdict


def test_one_stray_waypoint_among_thousands_is_followed():
    draft = mover()
    draft.object("wall", at((1.02, 0, 0)), box((0.001, 1, 1)), dynamic=False)
    positions = np.sin(np.linspace(0, 3, 5000))
    assert check(draft, *positions).verdict is Verdict.CLEAR
    positions[2700] = 1.016
    assert check(draft, *positions).contacts[0].waypoint == pytest.approx(2700, abs=0.1)


def test_a_body_wholly_inside_a_concave_solid_is_blocked_and_its_pocket_is_free():
    for xyz, verdict in (((0.135, 0, 0), Verdict.BLOCKED), ((0, 0, 0), Verdict.CLEAR)):
        draft = mover()
        draft.object("channel", at(xyz), CHANNEL, dynamic=False)
        assert check(draft, -0.001, 0.001).verdict is verdict


@pytest.mark.parametrize("shape", [Sphere(0.05), Cylinder(0.05, 0.2), Box((0.1, 0.1, 0.1))])
def test_margin_and_padding_keep_the_robot_away(shape):
    draft = mover()
    draft.object("thing", at((0.5, 0.065, 0)), shape, pose_error_m=0.004)
    assert check(draft, 0, 1, margin_m=0.003).verdict is Verdict.CLEAR
    assert "within the padding" in check(draft, 0, 1, margin_m=0.007).text


def test_every_pair_is_reported_in_path_order():
    draft = mover()
    for name, x in (("late", 0.9), ("early", 0.3), ("behind", -0.5)):
        draft.object(name, at((x, 0, 0)), CUBE, dynamic=False)
    assert [b for _, b in pairs(check(draft, 0, 1))] == ["early", "late"]


def test_the_arm_is_checked_against_itself_and_the_deck_that_it_stands_on():
    draft = Draft()
    draft.link("table__deck", None, at(), box((2, 2, 0.05), (0, 0, -0.025)))
    add_arm(draft)
    cell = draft.cell()
    checker, snapshot = Checker(cell), OfflineScene(cell).snapshot

    def go_to(*posture):
        return checker.check_trajectory(snapshot, ARM_JOINTS, [ABOVE_NEST, posture])

    assert go_to(2, 0.3, 1, 1, 1, 1).verdict is Verdict.CLEAR
    assert pairs(go_to(0, 1.2, 1.5, 0, 0, 0))[0][1] == "table__deck"
    assert ("arm__link6", "arm__link1") in pairs(go_to(0, 0, 2.9, 0, 0.7, 0))


def test_a_carried_part_is_checked():
    draft = mover()
    draft.object("part", at((0, 0.1, 0)), CUBE)
    draft.object("post", at((0.5, 0.1, 0)), CUBE, dynamic=False)
    scene = OfflineScene(draft.cell())
    watch = Checker(scene.cell).watch(["bot__q"], [[0], [1]])
    assert watch.update(scene.snapshot).verdict is Verdict.CLEAR
    scene.attach("part", "bot__tip")
    assert pairs(watch.update(scene.snapshot)) == [("part", "post")]
    scene.detach("part")
    assert not watch.update(scene.snapshot).contacts


def two_robots():
    return mover(name="other", xyz=(0.1, 0, 0), draft=mover()).cell()


def test_another_robot_is_an_obstacle_unless_the_path_moves_it_too():
    cell = two_robots()
    checker, snapshot, both = Checker(cell), OfflineScene(cell).snapshot, ["bot__q", "other__q"]
    assert pairs(checker.check_trajectory(snapshot, ["bot__q"], [[0], [1]])) == [("bot__tip", "other__tip")]
    assert checker.check_trajectory(snapshot, both, [[0, 0], [1, 0.92]]).verdict is Verdict.CLEAR
    (contact,) = checker.check_trajectory(snapshot, both, [[0, 0], [1, 0.82]]).contacts
    assert contact.waypoint == pytest.approx(0.5, abs=2e-3)


def test_a_stale_robot_in_reach_gives_unknown():
    cell = two_robots()
    snapshot = CellProvider(cell).tick(0)
    result = Checker(cell).check_trajectory(snapshot, ["bot__q"], [[0], [0.01]])
    assert (result.verdict, [(r.code, r.subject) for r in result.reasons]) == (
        Verdict.UNKNOWN,
        [("SCENE_ROBOT_STALE", "other")],
    )


def test_joints_that_the_path_leaves_out_must_be_known():
    draft = Draft()
    add_arm(draft)
    cell = draft.cell()
    checker, provider, turn = Checker(cell), CellProvider(cell), (["joint1"], [[0], [1]], "arm")
    assert checker.check_trajectory(provider.tick(0), ARM_JOINTS, [ABOVE_NEST]).verdict is Verdict.CLEAR
    assert checker.check_trajectory(provider.tick(0), *turn).verdict is Verdict.UNKNOWN
    provider.observe_joints(range(6), ABOVE_NEST, 1)
    assert checker.check_trajectory(provider.tick(1), *turn).verdict is Verdict.CLEAR
    assert checker.check_trajectory(provider.tick(10**10), *turn).verdict is Verdict.UNKNOWN


def test_joints_that_the_path_leaves_out_are_padded_for_their_stray():
    draft = Draft()
    add_arm(draft)
    draft.object("lid", at((0.4, 0, 0.5)), box((0.1, 0.1, 0.01)), dynamic=False)
    cell = draft.cell()
    checker, snapshot = Checker(cell), OfflineScene(cell).snapshot
    straying = replace(snapshot, joint_stray=np.array([0, 0.05, 0, 0, 0, 0]))
    assert checker.check_trajectory(snapshot, ["arm__joint6"], [[0], [1]]).verdict is Verdict.CLEAR
    assert checker.check_trajectory(straying, ["arm__joint6"], [[0], [1]]).verdict is Verdict.BLOCKED
    assert checker.check_trajectory(straying, ARM_JOINTS, [ABOVE_NEST]).verdict is Verdict.CLEAR


def test_an_untrusted_snapshot_is_never_clear_but_a_contact_still_blocks():
    draft = mover()
    draft.object("pallet", at((0.5, 0, 0)), CUBE)
    cell = draft.cell()
    provider, checker = CellProvider(cell), Checker(cell)
    provider.observe_poses([0], at((0.5, 0, 0))[None], 0, now_ns=0)
    fresh, stale = provider.tick(0), provider.tick(10**10)
    assert checker.check_trajectory(fresh, ["bot__q"], [[0], [0.1]]).verdict is Verdict.CLEAR
    result = checker.check_trajectory(stale, ["bot__q"], [[0], [0.1]])
    assert (result.verdict, result.reasons, result.version) == (Verdict.UNKNOWN, stale.reasons, stale.version)
    result = checker.check_trajectory(stale, ["bot__q"], [[0], [1]])
    assert (result.verdict, result.contacts[0].possible) == (Verdict.BLOCKED, True)


def test_what_cannot_be_settled_in_bounded_time_is_unknown(monkeypatch):
    draft = mover(Sphere(0.05, body_from_shape=at((0.151, 0, 0))), kind=TURNS, axis=Z)
    draft.object("pole", at(), Cylinder(0.1, 1), dynamic=False)
    assert check(draft, 0, 6).verdict is Verdict.CLEAR
    monkeypatch.setattr(proofs, "MOST_TESTS", 1)
    result = check(draft, 0, 6)
    assert (result.verdict, result.reasons[0].code) == (Verdict.UNKNOWN, "SCENE_CHECK_UNDECIDED")


@pytest.mark.parametrize(
    ("joints", "waypoints", "words"),
    [
        (["arm__joint1"], [[0], [np.nan]], "Waypoint 1 puts arm__joint1 at nan"),
        (["arm__joint1"], [[np.inf]], "at inf"),
        (["arm__joint1"], [[0], [90]], "outside its limits of -3 to 3"),
        (["arm__jiont1"], [[0]], "Did you mean 'arm__joint1'"),
        (["arm__joint1", "arm__joint1"], [[0, 0]], "twice"),
        (["arm__joint1"], [[0, 0]], r"shape \(1, 2\)"),
        (["arm__joint1"], [[0], [0, 0]], "must be 1 numbers"),
        (["arm__joint1"], [["left"]], "must be 1 numbers"),
        (["arm__joint1"], [], "waypoints"),
        ([], [[]], "no joint"),
        (["arm__joint1"], [[-3], [3]] * 1000, "travel"),
        (["hand__right_joint"], [[0]], "only follows"),
        (["hand__left_joint", "hand__right_joint"], [[0.005, 0]], "that it follows"),
    ],
)
def test_a_path_that_cannot_be_driven_is_refused(joints, waypoints, words):
    cell = workcell()
    with pytest.raises(CheckRefused, match=words):
        Checker(cell).check_trajectory(OfflineScene(cell).snapshot, joints, waypoints)


def test_a_snapshot_of_another_cell_is_refused():
    with pytest.raises(CheckRefused, match="another Cell"):
        Checker(workcell()).check_state(OfflineScene(workcell()).snapshot)


@pytest.mark.parametrize("field", ["poses", "padding_m", "joint_positions"])
def test_a_snapshot_with_nan_in_it_is_refused(field):
    draft = Draft()
    add_arm(draft)
    draft.object("crate", at((0.4, 0, 0.6)), CUBE)
    snapshot = OfflineScene(draft.cell()).snapshot
    checker, values = Checker(snapshot.cell), getattr(snapshot, field).copy()
    values[-1 if field == "joint_positions" else snapshot.cell.entity_row["crate"]] = np.nan
    broken = replace(snapshot, **{field: values})
    with pytest.raises(CheckRefused):
        checker.check_trajectory(broken, ["arm__joint1"], [[0]])
    assert checker.check_trajectory(snapshot, ["arm__joint1"], [[0]]).verdict is Verdict.BLOCKED
