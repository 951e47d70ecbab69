import gc
import pickle
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import FrozenInstanceError

import numpy as np
import pytest
from support.registry import BatchSource, Observer, Source, affordance, at, counters, entity, faults

from cell_scene import EntityState, ObservedArticulationJointState, SceneSnapshot
from cell_scene.geometry.poses import pose_from_xyz_xyzw, rotation_about


def test_a_snapshot_has_canonical_ids_only():
    snapshot = Observer(entity("cube", role="dynamic", aliases=["sim"]), entity("table", role="static"), envs=2)()
    assert (list(snapshot.entities), snapshot.collision_entity_ids) == (["cube", "table"], ("cube",))
    assert "sim" not in snapshot.entities
    assert counters(snapshot) == (0, (0, 0))
    assert snapshot.entities["cube"].pose.shape == (2, 4, 4)


def test_small_moves_add_up_and_a_move_equal_to_the_threshold_does_not_count():
    cube = Source()
    observe = Observer(entity("cube", cube, "dynamic"), translation_threshold=0.5)
    seen = []
    for x in (0.0, 0.25, 0.5, 0.75, 1.25, 1.5):
        cube.pose = at(x)
        snapshot = observe()
        seen.append(snapshot.version)
        assert snapshot.entities["cube"].pose[0, 0, 3] == x
    assert seen == [0, 0, 0, 1, 1, 2]


def test_providers_of_one_registry_are_independent():
    cube = Source()
    observe = Observer(entity("cube", cube, "dynamic"))
    observe()
    cube.pose = at(1)
    assert counters(observe()) == (1, (1,))
    assert counters(observe.registry.make_scene_provider().snapshot(timestamp=0, env_ids=np.arange(1))) == (0, (0,))


def test_a_snapshot_says_what_changed():
    a, b = Source(), Source()
    observe = Observer(entity("a", a), entity("b", b), entity("cube"), affordance("grip", "a"))
    assert observe().changed_entity_ids == ("a", "b", "cube", "grip")
    assert observe().changed_entity_ids == ()
    a.pose, b.confidence = at(1), 0.5
    assert observe().changed_entity_ids == ("a", "b", "grip")


def test_an_affordance_follows_its_parent_within_one_observation():
    cube = Source(np.array([at(1), at(2, yaw=np.pi)]), confidence=0.7)
    grip = Observer(affordance("grip", relative_pose=at(0.1)), entity("cube", cube), envs=2)().entities["grip"]
    np.testing.assert_allclose(grip.pose[:, 0, 3], [1.1, 1.9])
    assert grip.confidence == 0.7


def test_confidence_may_differ_by_row():
    cube = Source(confidence=[0.5, 1.0])
    observe = Observer(entity("cube", cube, min_confidence=0.4), entity("ball"), envs=2)
    first = observe()
    assert (first.entities["cube"].confidence.tolist(), first.entities["ball"].confidence) == ([0.5, 1.0], 1.0)
    cube.confidence = [0.5, 0.3]
    second = observe()
    assert (second.version, faults(second)) == (1, [("cube", "low_confidence", 1)])


def test_a_batched_source_is_asked_once_for_all_its_entities():
    batch = BatchSource(np.array([at(1), at(3)]))
    snapshot = Observer(entity("a", batch), entity("b", Source(at(2))), entity("c", batch), envs=2)()
    assert batch.asked == [("a", "c")]
    assert snapshot.poses[:, :, 0, 3].tolist() == [[1, 1], [2, 2], [3, 3]]


def test_float32_stays_until_a_source_needs_more():
    cube = Source(at(1).astype(np.float32))
    observe = Observer(entity("cube", cube), translation_threshold=0)
    assert observe().poses.dtype == np.float32
    cube.pose = at(1 + 1e-12)
    assert [observe().version, observe().version] == [1, 1]


@pytest.mark.parametrize(
    ("timestamp", "env_ids", "text"),
    [
        (0.5, np.array([3, -1]), "monotonic"),
        *[(bad, np.array([3, -1]), "timestamp") for bad in (-1.0, np.nan, np.inf, True, np.float32(2), "2")],
        (2, np.array([-1, 3]), "stable and ordered"),
        (2, np.array([3]), "stable and ordered"),
        *[(2, bad, "int64 array") for bad in ([3, -1], np.array([3.0, -1.0]), np.array([[3, -1]]), np.arange(0))],
    ],
)
def test_bad_arguments_are_refused(timestamp, env_ids, text):
    provider = Observer(entity("cube")).provider
    provider.snapshot(timestamp=1, env_ids=np.array([3, -1]))
    with pytest.raises(ValueError, match=text):
        provider.snapshot(timestamp=timestamp, env_ids=env_ids)
    assert provider.snapshot(timestamp=1, env_ids=np.array([3, -1])).version == 0


def test_a_first_call_that_raises_fixes_nothing():
    provider = Observer(entity("cube", Source(np.array([at()] * 3)))).provider
    with pytest.raises(ValueError, match="unique"):
        provider.snapshot(timestamp=9, env_ids=np.array([1, 1, 2]))
    with pytest.raises(ValueError, match=r"pose of 'cube' must have shape \(4, 4\) or \(2, 4, 4\)"):
        provider.snapshot(timestamp=9, env_ids=np.arange(2))
    assert counters(provider.snapshot(timestamp=0, env_ids=np.arange(3))) == (0, (0, 0, 0))


def test_a_source_that_breaks_the_protocol_is_named():
    class Bare:
        def observe(self, *, timestamp, env_ids):
            return np.eye(4)

    with pytest.raises(TypeError, match="'cube' must return an EntityState"):
        Observer(entity("ball"), entity("cube", Bare()))()
    with pytest.raises(ValueError, match="batched source of 'cube' must have shape"):
        Observer(entity("cube", BatchSource(np.array([at(), at()]))))()


@pytest.mark.parametrize("decimals", [3, 4, 6])
@pytest.mark.parametrize("count", [100, 2000], ids=["arrays", "compiled"])
def test_rounded_poses_of_still_objects_do_not_publish(decimals, count):
    poses = pose_from_xyz_xyzw(np.random.default_rng(1).normal(size=(count, 7))).round(decimals)
    observe = Observer(entity("cube", Source(poses), "dynamic"), envs=count, rotation_threshold=1e-4)
    assert [(snapshot.version, snapshot.trusted) for snapshot in (observe(), observe(), observe())] == [(0, True)] * 3


def test_a_threshold_of_its_own_quiets_one_noisy_source():
    rng, noisy, exact = np.random.default_rng(2), Source(), Source()
    observe = Observer(entity("noisy", noisy, "dynamic", translation_threshold=0.01), entity("exact", exact, "dynamic"))
    for _ in range(100):
        noisy.pose = at(*rng.normal(scale=1e-3, size=3))
        assert observe().version == 0
    exact.pose = at(2e-4)
    assert counters(observe()) == (1, (1,))


def test_padding_covers_every_move_within_one_revision():
    rng, beam, tip = np.random.default_rng(3), Source(), np.array([2.0, 0, 0, 1])
    observe = Observer(entity("beam", beam, "dynamic"), translation_threshold=5e-3, rotation_threshold=0.05)
    tips = {}
    for _ in range(400):
        beam.pose = beam.pose @ rotation_about((0, 0, 1), rng.normal(scale=0.015)) @ at(*rng.normal(scale=5e-4, size=3))
        snapshot = observe()
        tips.setdefault(snapshot.collision_world_revision, []).append(snapshot.poses[0, 0] @ tip)
    widest_m = max(np.linalg.norm(np.array(seen)[:, None] - seen, axis=-1).max() for seen in tips.values())
    padding_m = observe.provider.padding_m("beam", radius_m=2.0)
    assert padding_m / 2 < widest_m <= padding_m


def test_threads_count_one_move_once():
    class Slow(Source):
        def observe(self, **arguments):
            state = super().observe(**arguments)
            time.sleep(1e-3)
            return state

    cube = Slow()
    observe = Observer(entity("cube", cube, "dynamic"))
    with ThreadPoolExecutor(4) as pool:
        for move in range(10):
            cube.pose = at(move)
            assert {counters(s) for s in pool.map(observe, [float(move)] * 4)} == {(move, (move,))}


def test_a_later_timestamp_never_has_an_earlier_version():
    class Moving(Source):
        def observe(self, *, timestamp, env_ids):
            time.sleep(2e-3 * (timestamp % 2))
            return EntityState(at(timestamp))

    provider = Observer(entity("cube", Moving())).provider
    with ThreadPoolExecutor(4) as pool:
        calls = [pool.submit(provider.snapshot, timestamp=t, env_ids=np.arange(1)) for t in range(30)]
    versions = [call.result().version for call in calls if call.exception() is None]
    assert versions == list(range(len(versions)))


def test_memory_does_not_grow_with_the_number_of_snapshots():
    cube = Source()
    observe = Observer(entity("cube", cube, "dynamic"), affordance("grip"), envs=3)

    def held_after(count):
        for step in range(count):
            cube.pose = at(step)
            observe()
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    early, late = held_after(300), held_after(1000)
    tracemalloc.stop()
    assert late - early < 4000


def built_by_hand(pose):
    joints = {("door", "hinge"): ObservedArticulationJointState([0.5])}
    return SceneSnapshot(1.0, 2, {"cube": EntityState(pose, 0.5)}, 3, ["cube"], joints)


@pytest.mark.parametrize(
    "build",
    [
        built_by_hand,
        lambda p: Observer(entity("cube", Source(p)))(),
        lambda p: Observer(entity("cube", BatchSource(p[None])))(),
    ],
)
def test_no_caller_can_alter_a_snapshot(build):
    pose = at(1)
    snapshot = build(pose)
    pose[0, 3] = snapshot.entities["cube"].pose[..., 0, 3] = 9.0
    for joint in snapshot.articulation_joints.values():
        joint.position[:] = 9.0
    for each in (snapshot, pickle.loads(pickle.dumps(snapshot))):
        for array in (each.poses, each.confidences):
            with pytest.raises(ValueError, match="WRITEABLE"):
                array.setflags(write=True)
        with pytest.raises(FrozenInstanceError):
            each.version = 9
        with pytest.raises(TypeError):
            each.entities["ball"] = None
        assert each.entities["cube"].pose[..., 0, 3] == 1.0
        assert all(joint.position == 0.5 for joint in each.articulation_joints.values())


def test_a_snapshot_built_by_hand():
    snapshot = built_by_hand(at(1))
    assert snapshot.entities["cube"].pose.shape == (4, 4)
    assert snapshot.collision_world_revisions(2) == (3, 3)
    assert snapshot.collision_obstacle_poses(batch_size=2)["cube"][:, 0, 3].tolist() == [1, 1]
    assert snapshot.get_articulation_joint_state("door", "latch") is None
    assert faults(built_by_hand(at(np.nan))) == [("cube", "invalid_pose")]


@pytest.mark.parametrize(
    ("build", "error"),
    [
        (lambda: SceneSnapshot(-1.0, 0), ValueError),
        (lambda: SceneSnapshot(0.0, -1), ValueError),
        (lambda: SceneSnapshot(0.0, 0, collision_world_revision=()), TypeError),
        (lambda: SceneSnapshot(0.0, 0, collision_entity_ids=["cube"]), ValueError),
        (lambda: SceneSnapshot(0.0, 0, {"cube": np.eye(4)}), TypeError),
        (lambda: EntityState(np.eye(3)), ValueError),
        (lambda: EntityState(np.eye(4), 1.5), ValueError),
        (lambda: EntityState(np.eye(4), np.nan), ValueError),
        (lambda: ObservedArticulationJointState([np.nan]), ValueError),
    ],
)
def test_values_are_checked(build, error):
    with pytest.raises(error):
        build()
