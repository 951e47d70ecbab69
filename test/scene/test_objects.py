"""Poses, ages, padding and trust."""

import numpy as np
import pytest
from support.cells import CellFiles, binding, box, placed, pose, rigid_object

from cell_scene.geometry.poses import pose_from_xyz_rpy
from cell_scene.scene.provider import MAX_REPORTS, NEVER_AGES, CellProvider
from cell_scene.scene.snapshot import Presence, Reason
from cell_scene.timing import to_ns


@pytest.fixture
def provider_of(tmp_path):
    def build(*objects, robots=0):
        files = CellFiles(tmp_path)
        modules = [placed(f"robot{i}", files.gantry(), (0, 500 * i, 0)) for i in range(1, robots + 1)]
        return CellProvider(files.load(modules=modules, scene_binding=binding(*objects)))

    return build


def see(provider, seconds, x=0.0, confidence=1.0, fresh_ns=None):
    now_ns = to_ns(seconds)
    provider.observe_poses([0], pose_from_xyz_rpy((x, 0, 0))[None], fresh_ns or now_ns, confidence, now_ns=now_ns)
    return provider.tick(now_ns)


def see_pool(provider, seconds, *xs):
    provider.observe_class("cube", np.array([pose_from_xyz_rpy((x, 0, 0)) for x in xs]), 1.0, to_ns(seconds))
    return provider.tick(to_ns(seconds))


def why(snapshot):
    return [reason.code for reason in snapshot.reasons]


def test_never_seen_then_fresh_then_stale_on_a_timer(provider_of):
    provider = provider_of(rigid_object("part"))
    assert why(provider.tick(0)) == ["SCENE_NEVER_SEEN"]
    seen = see(provider, 1, x=0.3)
    assert (seen.trusted, seen.version, seen.revision) == (True, 1, 1)
    assert provider.tick(provider.next_deadline_ns - 1) is seen
    stale = provider.tick(provider.next_deadline_ns)
    assert (why(stale), stale.version, stale.revision) == (["SCENE_STALE"], 2, 1)
    assert stale.pose_of("part")[0, 3] == 0.3
    assert see(provider, 2, x=0.3).trusted


@pytest.mark.parametrize(
    ("x", "confidence", "code"),
    [(np.nan, 1, "SCENE_POSE_INVALID"), (1, np.nan, "SCENE_POSE_INVALID"), (1, 0.4, "SCENE_CONFIDENCE_LOW")],
)
def test_a_bad_sighting_keeps_the_last_good_volume(provider_of, x, confidence, code):
    provider = provider_of(rigid_object("part", min_confidence=0.5))
    see(provider, 1, x=0.3)
    snapshot = see(provider, 1.1, x, confidence)
    assert (why(snapshot), snapshot.pose_of("part")[0, 3]) == ([code], 0.3)
    assert see(provider, 1.2, x=0.3).trusted


def test_a_static_transform_never_ages_and_a_new_one_is_no_motion(provider_of):
    provider = provider_of(rigid_object("part", frame="part"))
    before = see(provider, 1, fresh_ns=NEVER_AGES)
    see(provider, 2, x=1, fresh_ns=NEVER_AGES)
    after = provider.tick(to_ns(1e6))
    assert (after.trusted, after.pose_of("part")[0, 3], after.padding_m[0]) == (True, 1, before.padding_m[0])


def test_a_region_stands_in_for_an_unknown_pose(provider_of):
    provider = provider_of(rigid_object("part", region=[box((500, 500, 500))]))
    assert (provider.tick(0).trusted, provider.tick(0).presence[0]) == (True, Presence.IN_REGION)
    assert see(provider, 1).presence[0] == Presence.KNOWN
    late = provider.tick(to_ns(2))
    assert (late.trusted, late.presence[0], late.revision) == (True, Presence.IN_REGION, 2)


def test_a_still_object_publishes_once(provider_of):
    provider = provider_of(rigid_object("part", max_speed_mm_s=0))
    first = see(provider, 0)
    assert all(see(provider, step / 10) is first for step in range(1, 50))


def test_noise_below_the_threshold_soon_stops_publishing(provider_of):
    provider, noise = provider_of(rigid_object("part")), np.random.default_rng(0).uniform(-4e-5, 4e-5, 500)
    assert [see(provider, step / 30, x) for step, x in enumerate(noise)][-1].revision <= 3


def test_small_moves_add_up_and_are_padded_for_meanwhile(provider_of):
    provider = provider_of(rigid_object("part", pose_error_mm=0))
    for step in range(40):
        snapshot = see(provider, step / 10, x=step * 3e-5)
        assert step * 3e-5 - snapshot.pose_of("part")[0, 3] <= min(1e-4 + 1e-12, snapshot.padding_m[0])


def test_a_free_body_is_padded_for_the_default_speed_and_error_even_at_rest(provider_of):
    provider = provider_of(rigid_object("part"))
    moving = [see(provider, step / 20, x=0.2 * step / 20) for step in range(21)][-1]
    at_rest = [see(provider, 1 + step / 20, x=0.2) for step in range(1, 21)][-1]
    assert (moving.trusted, moving.moving, at_rest.trusted, at_rest.moving) == (True, {"part"}, True, set())
    assert 0.002 + 0.25 * 0.5 <= moving.padding_m[0] <= at_rest.padding_m[0] < 0.145
    assert 0.002 < at_rest.error_m[0] < 0.0025


def test_a_first_sighting_does_not_show_that_a_body_stands_still(provider_of):
    provider = provider_of(rigid_object("part"))
    assert [bool(see(provider, seconds).moving) for seconds in (1, 1.2, 1.4, 1.6)] == [True, True, True, False]


@pytest.mark.parametrize(("stated_m", "least_m", "most_m"), [(0.001, 0.002, 0.0022), (0.009, 0.009, 0.012)])
def test_the_larger_of_the_declared_and_the_stated_error_counts(provider_of, stated_m, least_m, most_m):
    provider = provider_of(rigid_object("part", max_speed_mm_s=0))
    provider.observe_poses([0], np.eye(4)[None], 0, now_ns=0, error_m=stated_m)
    assert least_m <= provider.tick(0).padding_m[0] <= most_m


def test_an_error_of_orientation_counts_at_the_farthest_point(provider_of):
    provider = provider_of(rigid_object("part", (600, 800, 0.1), pose_error_mm=1, pose_error_deg=1))
    assert provider.cell.objects["part"].pose_error_m == pytest.approx(0.001 + 0.5 * np.radians(1))


def test_a_declared_speed_is_padded_for_from_the_start(provider_of):
    snapshot = see(provider_of(rigid_object("part", max_speed_mm_s=100, max_age_s=0.2)), 1)
    assert snapshot.padding_m[0] == pytest.approx(0.002 + 1.1 * 0.02, abs=2e-4)


def test_a_static_obstacle_that_moves_ends_trust(provider_of):
    provider = provider_of(rigid_object("post", role="static", frame="post", pose_error_mm=1))
    first = see(provider, 1)
    assert see(provider, 1.1, x=0.001) is first
    moved = see(provider, 1.2, x=0.05)
    assert (why(moved), moved.pose_of("post")[0, 3]) == (["SCENE_STATIC_MOVED"], 0.05)
    assert see(provider, 1.3).trusted


def test_a_static_obstacle_from_the_file_does_not_age_after_one_sighting(provider_of):
    provider = provider_of(rigid_object("post", role="static", pose=pose()))
    see(provider, 1)
    assert provider.tick(to_ns(100)).trusted


def test_a_sighting_overrides_absence(provider_of):
    provider = provider_of(rigid_object("part"))
    see(provider, 1)
    provider.set_presence("part", False)
    gone = provider.tick(to_ns(9))
    assert (gone.trusted, gone.pose_of("part")) == (True, None)
    assert see(provider, 10, x=1).pose_of("part")[0, 3] == 1


def test_pool_members_keep_their_ids_and_never_jump(provider_of):
    provider = provider_of(*(rigid_object(name, pool="cube") for name in "abc"))
    assert provider.tick(0).trusted
    see_pool(provider, 1, 0.0, 0.5)
    snapshot = see_pool(provider, 1.1, 1.0, 0.51)
    assert [snapshot.pose_of(name)[0, 3] for name in "abc"] == [0.0, 0.51, 1.0]
    assert why(see_pool(provider, 1.2, 0.0, 0.51, 1.0, 2.0)) == ["SCENE_POOL_EXHAUSTED"]
    assert see_pool(provider, 1.3, 0.0, 0.51, 1.0).trusted


def test_time_that_goes_back_begins_an_epoch_in_which_nothing_is_fresh(provider_of):
    provider = provider_of(rigid_object("part"))
    see(provider, 10)
    snapshot = provider.tick(to_ns(9.9))
    assert (snapshot.epoch, snapshot.version, why(snapshot)) == (1, 0, ["SCENE_STALE"])
    assert see(provider, 9.95).trusted


@pytest.mark.parametrize(("robots", "revisions"), [(1, 0), (2, 2)])
def test_a_robot_advances_the_revision_only_as_an_obstacle_to_another(provider_of, robots, revisions):
    provider = provider_of(robots=robots)
    assert "robot1" in provider.tick(0).stale_robots
    for step in (1, 2):
        provider.observe_joints(provider.cell.columns_of("robot1"), [0.1 * step, 0.5], step)
        snapshot = provider.tick(step)
    assert (snapshot.version, snapshot.revision) == (2, revisions)
    assert "robot1" not in snapshot.stale_robots
    assert snapshot.pose_of("robot1__probe")[0, 3] == 0.2
    assert "robot1" in provider.tick(to_ns(1)).stale_robots
    assert provider.tick(to_ns(1)).modules["robot1"].basis == "it has no fresh joint states"


def test_reports_from_sources_are_bounded_and_still_end_trust(provider_of):
    provider = provider_of()
    for i in range(5 * MAX_REPORTS):
        provider.report(Reason("NOISE", f"notice {i}", ""), distrust=False)
    provider.report(Reason("FAULT", "late", ""), distrust=True)
    snapshot = provider.tick(0)
    assert (len(snapshot.notices), why(snapshot)) == (MAX_REPORTS, ["FAULT"])


def test_a_snapshot_cannot_be_altered_and_says_what_changed(provider_of):
    provider = provider_of(rigid_object("part"), rigid_object("post", role="static", pose=pose((900, 0, 0))))
    first, second = see(provider, 1), see(provider, 1.1, x=0.5)
    assert (first.pose_of("part")[0, 3], second.changed) == (0, ("part",))
    with pytest.raises(ValueError, match="WRITEABLE"):
        first.poses.setflags(write=True)


def test_a_snapshot_in_the_registrys_terms(provider_of):
    provider = provider_of(rigid_object("part"))
    scene = see(provider, 1, x=0.3).as_scene_snapshot()
    assert (scene.trusted, scene.collision_entity_ids, scene.entities["part"].pose[0, 0, 3]) == (True, ("part",), 0.3)
    assert not provider.tick(to_ns(2)).as_scene_snapshot().trusted


def test_a_body_that_turns_back_stays_padded_for_its_speed(provider_of):
    provider = provider_of(rigid_object("shuttle"))
    for step in range(160):
        snapshot = see(provider, step / 80, x=0.2 * abs(step - 90) / 80)
        assert step < 20 or snapshot.padding_m[0] >= 0.2 * 0.5


def test_a_region_does_not_stand_in_for_an_object_last_seen_outside_it(provider_of):
    provider = provider_of(rigid_object("part", region=[box((500, 500, 500))]))
    assert see(provider, 1, x=0.6).trusted
    assert why(provider.tick(to_ns(2))) == ["SCENE_STALE"]


@pytest.mark.parametrize("keys", [{}, {"region": [box((500, 500, 500))]}])
def test_an_object_that_was_present_without_a_pose_is_recovered_as_present(provider_of, keys):
    provider, restarted = (provider_of(rigid_object("part", present=False, **keys)) for _ in range(2))
    provider.set_presence("part", True)
    restarted.recover(provider.tick(0))
    assert restarted.tick(0).presence[0] == provider.tick(0).presence[0] != Presence.ABSENT


def test_a_reason_that_was_not_listed_ends_trust_until_it_is_itself_withdrawn(provider_of):
    provider = provider_of()
    for i in range(MAX_REPORTS):
        provider.report(Reason("NOISE", str(i), ""), distrust=False)
    for subject in "ab":
        provider.report(Reason("FAULT", subject, ""), distrust=True)
    for i in range(MAX_REPORTS):
        provider.withdraw("NOISE", str(i))
    provider.withdraw("FAULT", "a")
    assert not provider.tick(0).trusted
    provider.withdraw("FAULT", "b")
    assert provider.tick(0).trusted


@pytest.mark.parametrize("rate_hz", [3, 10, 30, 200])
@pytest.mark.parametrize(("speed", "trusted"), [(0.25, True), (0.35, False), (2.0, False)])
def test_a_body_that_starts_from_rest_is_covered_or_ends_trust_by_its_speed(provider_of, rate_hz, speed, trusted):
    provider = provider_of(rigid_object("part"))
    for step in range(3 * rate_hz):
        snapshot = see(provider, 1 + step / rate_hz, x=speed * max(step / rate_hz - 1, 0))
        assert snapshot.padding_m[0] >= 0.25 * 0.5
        if step >= 2 * rate_hz or trusted:
            assert why(snapshot) == ["SCENE_TOO_FAST"] * (not trusted)


def test_a_hidden_part_keeps_its_id_when_a_neighbour_appears(provider_of):
    provider = provider_of(*(rigid_object(name, pool="cube", max_speed_mm_s=0) for name in "ab"))
    for step in range(10):
        see_pool(provider, 1 + step / 10, 0.0)
    snapshot = [see_pool(provider, 2 + step / 10, 0.041) for step in range(10)][-1]
    assert ([snapshot.pose_of(name)[0, 3] for name in "ab"], why(snapshot)) == ([0.0, 0.041], ["SCENE_STALE"])


def test_a_part_that_a_camera_shows_only_once_was_a_ghost(provider_of):
    provider = provider_of(*(rigid_object(name, pool="cube") for name in "ab"))
    assert see_pool(provider, 1, 0.0, 0.5).pose_of("b") is not None
    snapshots = [see_pool(provider, 1 + step / 10, 0.0) for step in range(1, 10)]
    assert all(snapshot.trusted for snapshot in snapshots)
    assert snapshots[-1].pose_of("b") is None
