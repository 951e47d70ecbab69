"""Nothing that goes wrong with a source or in the world is silent."""

import numpy as np
import pytest
from support.registry import BatchSource, Observer, Source, affordance, at, counters, entity, faults

from cell_scene import ObservedArticulationJointState, SceneArticulationRef, UntrustedSceneError
from cell_scene.geometry.poses import pose_from_xyz_xyzw


def spoiled(index, value):
    pose = at(1)
    pose[index] = value
    return pose


INVALID = {
    "nan": spoiled((0, 3), np.nan),
    "infinite": spoiled((1, 3), np.inf),
    "zero": np.zeros((4, 4)),
    "scaled": at(1, yaw=0.5) @ np.diag([2, 2, 2, 1]),
    "slightly scaled": at(1) @ np.diag([1.01, 1, 1, 1]),
    "mirrored": spoiled((2, 2), -1),
    "sheared": spoiled((0, 1), 0.02),
    "transposed": at(1).T,
    "projective": spoiled((3, 3), 2),
}


@pytest.mark.parametrize("bad", INVALID.values(), ids=INVALID)
@pytest.mark.filterwarnings("error")
def test_an_invalid_pose_is_a_fault_and_the_last_good_one_stays(bad):
    cube = Source(at(1))
    observe = Observer(entity("cube", cube, "dynamic"), envs=2, translation_threshold=5.0, rotation_threshold=1.0)
    observe()
    cube.pose = np.array([at(1), bad])
    for snapshot in (observe(), observe()):
        assert (faults(snapshot), counters(snapshot)) == ([("cube", "invalid_pose", 1)], (1, (0, 1)))
        assert np.array_equal(snapshot.poses[0], [at(1), at(1)])
    with pytest.raises(UntrustedSceneError, match=r"cube: its pose is not a finite, rigid transform \(rows 1\)"):
        snapshot.collision_obstacle_poses(batch_size=2)
    cube.pose = at(1)
    healed = observe()
    assert (healed.trusted, counters(healed)) == (True, (2, (0, 2)))


def test_poses_near_the_tolerance_are_judged_by_the_definition_of_rigid():
    rng = np.random.default_rng(0)
    poses = pose_from_xyz_xyzw(rng.normal(size=(400, 7)))
    poses[::5, :3, 1] *= -1
    poses += rng.normal(size=poses.shape) * 7e-4
    turns = poses[:, :3, :3]
    errors = np.hstack([(turns.swapaxes(1, 2) @ turns - np.eye(3)).reshape(-1, 9), poses[:, 3] - (0, 0, 0, 1)])
    (invalid,) = np.nonzero((np.abs(errors).max(axis=1) > 2e-3) | (np.linalg.det(turns) < 0))
    assert 150 < len(invalid) < 300
    observe = Observer(entity("cube", Source(poses), "dynamic"), envs=len(poses))
    assert faults(observe()) == [("cube", "invalid_pose", *invalid)]


def test_a_first_pose_of_nan_does_not_deafen_the_provider():
    cube = Source(np.full((4, 4), np.nan))
    observe = Observer(entity("cube", cube, "dynamic"))
    assert faults(observe()) == [("cube", "invalid_pose")]
    for step in (1, 2, 3):
        cube.pose = at(step, yaw=step)
        assert counters(observe()) == (step, (step,))


def test_one_failing_source_is_named_and_the_others_are_delivered(caplog):
    cube, ball = Source(at(1)), Source()
    observe = Observer(entity("cube", cube, "dynamic"), entity("ball", ball), affordance("grip"))
    observe()
    cube.error, ball.pose = OSError("camera unplugged"), at(2)
    snapshot, _ = observe(), observe()
    assert faults(snapshot) == [("cube", "source_failed"), ("grip", "invalid_pose")]
    assert snapshot.reasons[0] == "cube: its pose source failed with OSError: camera unplugged"
    assert snapshot.poses[:, 0, 0, 3].tolist() == [1, 2, 1]
    assert snapshot.entities["cube"].confidence == 0.0
    assert caplog.text.count("camera unplugged") == 1
    cube.error = None
    assert observe().trusted


@pytest.mark.parametrize(
    ("state", "kind"), [({"error": OSError()}, "source_failed"), ({"frame": "camera"}, "wrong_frame")]
)
def test_a_source_that_never_worked_gives_no_pose(state, kind):
    batch = BatchSource(np.array([at(), at()]), **state)
    snapshot = Observer(entity("a", batch), entity("b", batch), entity("c", Source(**state)), entity("d"))()
    assert sorted(faults(snapshot)) == [("a", kind), ("b", kind), ("c", kind)]
    assert np.isnan(snapshot.poses[:, 0, 0, 0]).tolist() == [True, True, True, False]


def test_a_state_in_the_world_frame_is_accepted():
    snapshot = Observer(entity("cube", Source(frame="world")))()
    assert (snapshot.trusted, snapshot.world_frame, snapshot.entities["cube"].frame) == (True, "world", "world")


@pytest.mark.parametrize("source", [Source(observed_at=10.0), BatchSource(at()[None], observed_at=10.0)])
@pytest.mark.parametrize(("max_age_s", "limit_s"), [(None, 0.5), (2.0, 2.0)])
def test_an_old_state_is_stale(source, max_age_s, limit_s):
    observe = Observer(entity("cube", source, "dynamic", max_age_s=max_age_s))
    assert faults(observe(0.0)) == [("cube", "stale")], "a capture time in the future is on another clock"
    fresh = observe(10.0 + limit_s)
    assert (fresh.trusted, fresh.entities["cube"].observed_at) == (True, 10.0)
    for snapshot in (observe(10.1 + limit_s), observe(3600.0)):
        assert (faults(snapshot), counters(snapshot)) == ([("cube", "stale")], (2, (2,)))


def test_an_age_limit_needs_capture_times():
    assert "gives no observed_at" in Observer(entity("cube", max_age_s=1.0))().reasons[0]


def test_a_lost_obstacle_is_a_fault():
    cube, label = Source(confidence=0.0), Source(confidence=0.0)
    assert faults(Observer(entity("cube", cube, "dynamic"), entity("label", label))()) == [("cube", "low_confidence")]


@pytest.mark.slow
def test_a_static_obstacle_that_moves_is_a_fault_until_it_is_back():
    table = Source(error=OSError())
    observe = Observer(entity("table", table, "static"), envs=2)
    observe()
    table.error, table.pose = None, at(5)
    assert observe().trusted
    table.pose = np.array([at(6), at(5)])
    for snapshot in (observe(), observe()):
        assert (faults(snapshot), counters(snapshot)) == ([("table", "static_moved", 0)], (2, (2, 1)))
    table.pose = at(5)
    assert observe().trusted


class Resizable:
    def __init__(self, describe):
        self.describe, self.size = describe, 1.0

    def get_geometry(self):
        return self.describe(self.size)


@pytest.mark.parametrize("describe", [float, lambda size: {"box": [np.full(3, size)]}])
def test_geometry_that_changes_is_a_fault(describe):
    shape = Resizable(describe)
    observe = Observer(entity("table", role="static", geometry_provider=shape))
    assert observe().trusted
    shape.size = 2.0
    snapshot = observe()
    assert (faults(snapshot), counters(snapshot)) == ([("table", "geometry_changed")], (1, (1,)))
    shape.describe = None
    assert faults(observe()) == [("table", "source_failed")]


def test_geometry_altered_in_place_is_found_within_one_round():
    boxes = [{"size": np.ones(3)} for _ in range(3)]
    shapes = [Resizable(lambda size, box=box: box) for box in boxes]
    observe = Observer(*(entity(f"e{i}", role="static", geometry_provider=shape) for i, shape in enumerate(shapes)))
    boxes[2]["size"][0] = 2.0
    assert [observe().trusted for _ in range(5)] == [True, True, False, False, False]


def test_geometry_that_cannot_be_compared_is_not_taken_for_changed():
    assert Observer(entity("table", role="static", geometry_provider=Resizable(lambda size: object())))().trusted


def test_unequal_rows_in_shared_mode_are_a_fault():
    cube = Source()
    observe = Observer(
        entity("cube", cube, "dynamic"), entity("label", Source([at(), at(), at(1)])), envs=3, mode="shared"
    )
    assert observe().trusted
    cube.pose = np.array([at(), at(1), at()])
    for snapshot in (observe(), observe()):
        assert (faults(snapshot), counters(snapshot)) == ([("cube", "rows_differ", 1)], (1, (0, 1, 0)))
    cube.pose = at(1)
    assert observe().trusted


def test_shared_rows_are_compared_from_the_robot_base():
    bases = np.array([at(), at(5, yaw=1.0)])
    robot = Source(bases)
    cube = entity("cube", Source(bases @ at(0.4)), "dynamic")
    observe = Observer(cube, entity("robot", robot), envs=2, mode="shared", robot_base="robot")
    assert observe().trusted
    robot.pose = at()
    assert faults(observe()) == [("cube", "rows_differ", 1)]


class Hinge:
    def __init__(self):
        self.angles, self.valid = [0.0, 0.0], None

    def observe_joints(self, *, timestamp, env_ids):
        return {"hinge": ObservedArticulationJointState(np.array(self.angles)[:, None], self.valid)}


def door(role, mode="per_env"):
    hinge = Hinge()
    registration = entity("door", role=role, ref_type=SceneArticulationRef, joint_state_provider=hinge)
    observe = Observer(registration, envs=2, mode=mode)
    assert observe().trusted
    return hinge, observe


@pytest.mark.parametrize(
    ("role", "mode", "revisions", "expected"),
    [
        ("none", "per_env", (0, 0), []),
        ("dynamic", "per_env", (0, 1), []),
        ("dynamic", "shared", (0, 1), [("door", "rows_differ", 1)]),
        ("static", "per_env", (0, 1), [("door", "static_moved", 1)]),
    ],
)
def test_joints_reach_the_collision_world(role, mode, revisions, expected):
    hinge, observe = door(role, mode)
    hinge.angles = [0.0, 1.5]
    for snapshot in (observe(), observe()):
        assert (counters(snapshot), faults(snapshot)) == ((1, revisions), expected)
    assert snapshot.get_articulation_joint_state("door", "hinge").position.tolist() == [[0.0], [1.5]]


def test_a_joint_that_is_not_observed_is_a_fault():
    hinge, observe = door("dynamic")
    hinge.valid = [False, True]
    assert faults(observe()) == [("door", "invalid_joint", 0)]
    hinge.angles = [np.nan, 0.0]
    snapshot = observe()
    assert faults(snapshot) == [("door", "source_failed")]
    assert snapshot.articulation_joints["door", "hinge"].position.tolist() == [[0.0], [0.0]]
