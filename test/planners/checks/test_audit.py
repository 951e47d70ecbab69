import numpy as np
import pytest
from support.meshes import block, mesh_from
from support.worlds import SLIDES, Draft, X, Y, box

from cell_scene.geometry.poses import pose_from_xyz_rpy as at
from cell_scene.planners.checks import MotionAudit
from cell_scene.scene.offline import NEVER_AGES, OfflineScene

MS = 1_000_000
CUBE = box((0.02, 0.02, 0.02))


@pytest.fixture
def scene():
    """The robot slides along X. A wall stands at 1.01 m, a gate can cross at -1 m, and a crate is out of the way."""
    draft = Draft()
    draft.kinds["bot"] = "robot"
    draft.link("bot__base", None, at())
    draft.link("bot__tip", "bot__base", at(), CUBE, kind=SLIDES, axis=X, limits=(-1.5, 1.5))
    draft.link("gate__base", None, at((-1, -0.1, 0)))
    draft.link("gate__bar", "gate__base", at(), CUBE, kind=SLIDES, axis=Y, limits=(0, 0.2))
    draft.verb("gate", "cross", {"gate__bar_joint": 0.2})
    draft.object("wall", at((1.01, 0, 0)), box((1e-4, 1, 1)), dynamic=False)
    draft.object("crate", at((0, 1, 0)), CUBE, pose_error_m=0.01)
    return OfflineScene(draft.cell())


def drive(audit, snapshot, times_ms, positions):
    audit.extend(snapshot, "bot", np.array(times_ms, dtype=np.int64) * MS, np.reshape(positions, (-1, 1)).astype(float))


def crate_at(scene, x, y):
    scene.observe_poses([1], at((x, y, 0))[None], NEVER_AGES, now_ns=0)
    return scene.snapshot


def found(audit):
    return [(entry.contact.b, entry.contact.possible, round(entry.stamp_ns / MS)) for entry in audit.finish()]


def test_a_contact_between_two_samples_is_timed_even_beyond_the_limits(scene):
    audit = MotionAudit(scene.cell)
    drive(audit, scene.snapshot, [0], [0])
    drive(audit, scene.snapshot, [200], [2])
    assert (found(audit), audit.unchecked) == ([("wall", False, 100)], ())


def test_nothing_is_assumed_across_an_interruption(scene):
    audit = MotionAudit(scene.cell)
    drive(audit, scene.snapshot, [0], [0])
    audit.interrupt("bot")
    drive(audit, scene.snapshot, [200], [1.4])
    assert found(audit) == []


def test_a_sweep_and_a_padding_are_possible_contacts(scene):
    audit = MotionAudit(scene.cell)
    drive(audit, scene.begin("gate", "cross"), [0, 100], [-0.88, -1.08])
    drive(audit, scene.complete("gate", "cross"), [200], [-0.5])
    drive(audit, crate_at(scene, 0, 0.025), [1200], [0.5])
    assert [each[:2] for each in found(audit)] == [("gate__bar", True), ("crate", True)]


def test_each_moment_is_judged_by_its_own_scene(scene):
    """The crate keeps just ahead of the robot, where the robot will be later."""
    audit = MotionAudit(scene.cell)
    for step in range(150):
        drive(audit, crate_at(scene, step * 0.005 + 0.1, 0), [10 * step], [step * 0.005])
    assert found(audit) == []


def test_a_body_that_comes_to_a_standing_robot_is_found(scene):
    audit = MotionAudit(scene.cell)
    drive(audit, scene.snapshot, [0], [0])
    drive(audit, crate_at(scene, 0, 0), [], [])
    drive(audit, crate_at(scene, 0, 1), [100], [0])
    assert found(audit) == [("crate", False, 0)]


def test_a_long_contact_is_one_episode_and_a_return_is_another(scene):
    audit, times_ms = MotionAudit(scene.cell), np.arange(0, 20_000, 10)
    positions = np.interp(times_ms, [0, 1000, 12_000, 13_000, 15_000, 16_000], [0, 1.005, 1.005, 0, 0, 1.005])
    for chunk in np.split(np.arange(len(times_ms)), 40):
        drive(audit, scene.snapshot, times_ms[chunk], positions[chunk])
    first, second = audit.finish()
    assert (first.stamp_ns / MS, second.stamp_ns / MS) == pytest.approx((995, 15_995), abs=1)
    assert 12_005 <= first.end_ns / MS <= 12_255


def test_an_absurd_jump_is_reported_as_unchecked(scene):
    audit = MotionAudit(scene.cell)
    drive(audit, scene.snapshot, [0, 10], [0, 1e30])
    assert (found(audit), [reason.code for reason in audit.unchecked]) == ([], ["SCENE_MOTION_UNCHECKED"])


@pytest.mark.parametrize("depth_m", [0.0008, 0.007])
def test_two_meshes_that_meet_have_a_depth(depth_m):
    draft = Draft()
    draft.kinds["bot"] = "robot"
    draft.link("bot__base", None, at())
    tip = mesh_from(block((-0.04, -0.02, -0.02), (0, 0.02, 0.02)))
    draft.link("bot__tip", "bot__base", at(), tip, kind=SLIDES, axis=X, limits=(-1.5, 1.5))
    draft.object("wall", at((1, 0, 0)), mesh_from(block((0, -0.2, -0.2), (0.04, 0.2, 0.2))), dynamic=False)
    scene = OfflineScene(draft.cell())
    audit = MotionAudit(scene.cell)
    drive(audit, scene.snapshot, [0, 100, 200], [0.9, 1 + depth_m, 0.9])
    (hit,) = audit.finish()
    assert hit.depth_m == pytest.approx(depth_m, rel=0.1)
