import numpy as np
import pytest
from support.worlds import ABOVE_NEST, ARM_JOINTS, box, workcell, workcell_draft

from cell_scene.geometry.poses import pose_from_xyz_rpy as at
from cell_scene.planners.checks import Checker, Verdict
from cell_scene.proof import prover
from cell_scene.proof.records import EVERY_OBSTACLE
from cell_scene.scene.offline import NEVER_AGES, OfflineScene

INTO_NEST = np.array([ABOVE_NEST, [0, 0.0355, 1.8213, 0, 1.2848, 0]])
"""The open fingers go down between the open jaws, 4 mm from each."""


def move(scene, name, xyz):
    scene.observe_poses([list(scene.cell.objects).index(name)], at(xyz)[None], NEVER_AGES, now_ns=0)
    return scene.snapshot


def test_a_path_is_blocked_from_the_moment_that_the_jaws_start_to_close():
    scene = OfflineScene(workcell())
    watch = Checker(scene.cell).watch(ARM_JOINTS, INTO_NEST)
    assert watch.update(scene.snapshot).verdict is Verdict.CLEAR
    closing = scene.begin("nest", "clamp")
    result = watch.update(closing)
    assert (result.verdict, result.revision, result.contacts[0].possible) == (Verdict.BLOCKED, closing.revision, True)
    result = watch.update(scene.complete("nest", "clamp"))
    assert {(each.b, each.possible) for each in result.contacts} == {("nest__left", False), ("nest__right", False)}
    assert watch.update(scene.begin("nest", "unclamp")).verdict is Verdict.BLOCKED
    assert watch.update(scene.complete("nest", "unclamp")).verdict is Verdict.CLEAR


def test_only_what_changed_is_proven_again(monkeypatch):
    scene = OfflineScene(workcell())
    watch = Checker(scene.cell).watch(ARM_JOINTS, INTO_NEST)
    clear = watch.update(scene.snapshot)
    checked = []

    def prove(job, *arguments):
        checked.append(([scene.cell.entity_ids[row] for row in np.flatnonzero(job.meets)], set(job.candidates["b"])))
        return compiled(job, *arguments)

    compiled = prover.prove
    monkeypatch.setattr(prover, "prove", prove)
    again = watch.update(move(scene, "part", (2, 2, 2)))
    assert checked == [(["part"], {EVERY_OBSTACLE})]
    assert (again.verdict, again.revision) == (Verdict.CLEAR, clear.revision + 1)


def test_the_caller_may_reuse_its_array():
    scene, waypoints = OfflineScene(workcell()), INTO_NEST.copy()
    watch = Checker(scene.cell).watch(ARM_JOINTS, waypoints)
    waypoints[1] = waypoints[0]
    assert watch.update(scene.run("nest", "clamp")).verdict is Verdict.BLOCKED


@pytest.mark.parametrize("seed", range(3))
def test_after_any_history_the_answer_is_that_of_a_new_checker(seed):
    rng, draft = np.random.default_rng(seed), workcell_draft()
    draft.object("crate", at((1, 1, 1)), box((0.05, 0.05, 0.05)))
    scene = OfflineScene(draft.cell())
    checker, seen, verdicts = Checker(scene.cell), [], set()
    whole, turn = (ARM_JOINTS, INTO_NEST), (["arm__joint1"], [[-0.5], [0.5]])
    watches = checker.watch(*whole), checker.watch(*turn)

    def regrip():
        if "part" in scene.snapshot.attachments:
            scene.detach("part")
            scene.set_presence("part", True)  # It fell, so it is put back.
        else:
            scene.attach("part", "hand__palm", at(rng.normal(size=3) * 0.05))

    changes = [
        lambda: move(scene, "crate", (0.4, 0, 0.33) + rng.normal(size=3) * 0.08),
        lambda: scene.set_presence("crate", rng.random() < 0.5),
        lambda: scene.begin("nest", rng.choice(["clamp", "unclamp"])),
        lambda: scene.run("nest", "unclamp"),
        lambda: scene.run("hand", rng.choice(["open", "close"])),
        lambda: scene.move(dict(zip(ARM_JOINTS, INTO_NEST[rng.integers(2)], strict=True))),
        regrip,
    ]
    for _ in range(50):
        changes[rng.integers(len(changes))]()
        seen.append(scene.snapshot)
        snapshot, new = seen[-1 if rng.random() < 0.7 else rng.integers(len(seen))], Checker(scene.cell)
        for watch, path in zip(watches, (whole, turn), strict=True):
            if rng.random() < 0.7:
                assert summary(watch.update(snapshot)) == summary(new.check_trajectory(snapshot, *path))
                verdicts.add(watch.result.verdict)
        for stroke in (("nest", "clamp"), ("hand", "open")):
            assert summary(checker.check_stroke(snapshot, *stroke)) == summary(new.check_stroke(snapshot, *stroke))
    assert verdicts >= {Verdict.CLEAR, Verdict.BLOCKED}


def summary(result):
    return result.version, result.reasons, {(each.pair, each.possible) for each in result.contacts}
