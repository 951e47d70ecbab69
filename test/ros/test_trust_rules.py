"""The lease and the interlock, with time as an argument."""

import random
from types import SimpleNamespace

import pytest
from cell_scene_ros.msg import AppliedRevision

from cell_scene.interlock.lease import Lease
from cell_scene.interlock.status import Interlock
from cell_scene.model.cell import Planner
from cell_scene.ros.topics import permit


def test_a_latched_snapshot_without_a_heartbeat_has_no_lease():
    lease = Lease()
    lease.hold(1, 5)
    assert lease.remaining_s(0.0) < 0


def test_a_heartbeat_counts_once_the_reader_has_caught_up():
    lease = Lease()
    lease.hold(1, 5)
    lease.hear(1, 6, until_s=1.0, now_s=0.0)
    assert lease.remaining_s(0.1) < 0
    lease.hold(1, 7)
    assert lease.remaining_s(0.25) == 0.75


def test_another_epoch_ends_the_lease_at_once():
    lease = Lease()
    lease.hold(1, 5)
    lease.hear(1, 5, until_s=9.0, now_s=0.0)
    lease.hear(2, 0, until_s=9.1, now_s=0.1)
    assert lease.remaining_s(0.1) < 0


@pytest.mark.parametrize("seed", range(20))
def test_a_lease_never_outlasts_a_heartbeat_for_what_is_held(seed):
    chance, lease, held, heard = random.Random(seed), Lease(), None, []
    for step in range(200):
        now_s, place = step / 10, (chance.randrange(2), chance.randrange(10))
        if chance.random() < 0.5:
            held = max(place, held) if held and held[0] == place[0] else place
            lease.hold(*held)
        else:
            heard.append((*place, now_s + 0.5))
            lease.hear(*heard[-1], now_s)
        if lease.remaining_s(now_s) > 0:
            assert any(epoch == held[0] and version <= held[1] and until > now_s for epoch, version, until in heard)


@pytest.fixture
def interlock():
    made = Interlock(SimpleNamespace(digest="d", planners=(Planner("a"), Planner("b"))), lease_s=0.5, max_lag_s=0.2)
    made.see(SimpleNamespace(epoch=1, revision=3), 0.0)
    return made


def report(planner, **fields):
    return AppliedRevision(
        **{"planner": planner, "digest": "d", "epoch": 1, "collision_revision": 3, "trusted": True} | fields
    )


def test_every_planner_must_report(interlock):
    interlock.hear(report("a"), 0.0)
    assert list(interlock.problems(0.1)) == ["b"]
    interlock.hear(report("b"), 0.1)
    assert not interlock.problems(0.5)
    assert list(interlock.problems(0.55)) == ["a"]


@pytest.mark.parametrize("fault", [{"digest": "e"}, {"epoch": 2}, {"collision_revision": 2}, {"trusted": False}])
def test_a_planner_with_another_world_is_a_problem(interlock, fault):
    interlock.hear(report("a"), 0.0)
    interlock.hear(report("b", **fault), 0.0)
    assert list(interlock.problems(0.0)) == ["b"]


def test_a_planner_may_lag_only_briefly(interlock):
    for now_s, lagging in ((1.0, []), (1.19, []), (1.21, ["b"])):
        interlock.see(SimpleNamespace(epoch=1, revision=4), now_s)
        interlock.hear(report("a", collision_revision=4), now_s)
        interlock.hear(report("b"), now_s)
        assert list(interlock.problems(now_s)) == lagging


def test_any_instance_name_gives_a_valid_permit_topic():
    assert permit("2nd-nest", "clamp").name == "scene/permit/_2nd_nest/clamp"
