"""Pairs that may touch by design, where that must not hide a hazard."""

from dataclasses import replace

import numpy as np
import pytest
from support.cells import CellFiles, binding, joint, link, placed, pose, rigid_object
from support.worlds import SLIDES, Draft, X, Y, Z, at, box

from cell_scene.actuation.packml import State, Status
from cell_scene.planners.checks import Checker, Verdict
from cell_scene.scene.offline import OfflineScene
from cell_scene.scene.provider import CellProvider
from cell_scene.scene.snapshot import Attachment
from cell_scene.timing import to_ns


@pytest.mark.parametrize(("speed", "verdict"), [(0.0, Verdict.CLEAR), (0.2, Verdict.BLOCKED)])
def test_a_stroke_waits_for_another_fixture_that_is_measured_to_approach(speed, verdict):
    draft = Draft()
    draft.link("press__base", None, at())
    draft.link("press__ram", "press__base", at(), box((0.02,) * 3), kind=SLIDES, axis=X, limits=(0, 0.2))
    draft.verb("press", "advance", {"press__ram_joint": 0.2})
    draft.link("shuttle__base", None, at((0.1, -0.05, 0)))
    draft.link("shuttle__car", "shuttle__base", at(), box((0.02,) * 3), kind=SLIDES, axis=Y, limits=(-1, 1))
    snapshot = shuttle_at(draft, speed)
    assert Checker(snapshot.cell).check_stroke(snapshot, "press", "advance").verdict is verdict


def test_a_robot_with_a_cup_of_its_own_is_exempt_and_unpadded_at_the_cup_alone(tmp_path):
    files = CellFiles(tmp_path)
    suck = {"name": "suck", "timeout_s": 1, "nominal_duration_s": 0.1}
    urdf = link("post", (0.02, 0.02, 0.2), (0, 0, 0.1)) + link("probe", (0.02, 0.02, 0.1), (0, 0, 0.05))
    urdf += joint("z", "prismatic", "post", "probe", axis=(0, 0, 1), limits=(0, 1))
    robot = placed(
        "robot1",
        files.module("gantry", urdf, kind="robot", mechanical={"measured_joints": ["z"]}, capabilities=[suck]),
        joint_state={"z": 0.3},
        capabilities={"suck": {"attaches": ["part"], "attach_link": "probe"}},
    )
    cell = files.load(modules=[robot], scene_binding=binding(rigid_object("part", pose=pose((0, 0, 300)))))
    cup_and_part = {frozenset(("robot1__probe", "part"))}
    assert OfflineScene(cell).run("robot1", "suck").engaged == cell.resting_contacts == cup_and_part


def hand_beside_a_part(**options):
    """A finger that may touch a part, and a path that lowers it 5 mm from the part's side."""
    draft = Draft()
    draft.kinds["bot"] = "robot"
    draft.link("bot__base", None, at((0.025 + 0.005, 0, 0)))
    draft.link("bot__finger", "bot__base", at(), box((0.01,) * 3), kind=SLIDES, axis=Z, limits=(-1, 1))
    draft.object("part", at(), box((0.04,) * 3), **options)
    draft.resting.add(frozenset(("part", "bot__finger")))
    provider = CellProvider(cell := draft.cell(margin_m=0.01))
    return provider, Checker(cell).watch(["bot__finger_joint"], [[0.3], [0]])


def see_part(provider, places_m):
    """At 10 Hz, along X."""
    for step, x_m in enumerate(places_m):
        provider.observe_poses([0], at((x_m, 0, 0))[None], to_ns(step / 10), now_ns=to_ns(step / 10))
        yield provider.tick(to_ns(step / 10))


def test_a_hand_waits_for_a_part_that_it_may_touch_until_that_has_stopped():
    provider, watch = hand_beside_a_part(pose_error_m=0.001)
    places_m = [*np.linspace(-0.05, 0, 11), *[0] * 15]
    verdicts = [watch.update(snapshot).verdict for snapshot in see_part(provider, places_m)]
    assert (verdicts[10], verdicts[-1]) == (Verdict.BLOCKED, Verdict.CLEAR)


def test_a_declared_speed_does_not_block_the_pick_of_a_part_that_has_been_seen_to_stand():
    provider, watch = hand_beside_a_part(max_speed_m_s=0.25)
    verdicts = [watch.update(snapshot).verdict.value for snapshot in see_part(provider, [0] * 8)]
    assert verdicts == ["blocked"] * 5 + ["clear"] * 3


@pytest.mark.parametrize(
    ("path", "verdict"),
    [([0.3, 0], "clear"), ([0, 0.3], "clear"), ([0.3, -0.3], "blocked"), ([0.3, -0.3, 0], "blocked")],
)
def test_a_hand_may_arrive_at_a_part_and_leave_it_but_not_pass_it(path, verdict):
    provider, _ = hand_beside_a_part(max_speed_m_s=0)
    *_, snapshot = see_part(provider, [0] * 3)
    result = Checker(snapshot.cell).check_trajectory(snapshot, ["bot__finger_joint"], np.transpose([path]))
    assert result.verdict == verdict


@pytest.mark.parametrize(("noise_m", "error_m"), [(0.0005, 0.0005), (0.002, 0.002)])
def test_noise_is_not_taken_for_motion(noise_m, error_m):
    provider, watch = hand_beside_a_part(pose_error_m=error_m, max_speed_m_s=0)
    places_m = np.random.default_rng(1).choice([-noise_m, noise_m], 40)
    assert {watch.update(snapshot).verdict for snapshot in see_part(provider, places_m)} == {Verdict.CLEAR}


def shuttle_at(draft, speed):
    """The snapshot in which the shuttle's car passes zero."""
    provider = CellProvider(cell := draft.cell())
    if "press" in cell.instances:
        provider.observe_status(Status("press", State.IDLE), 0)
    for step in range(11):
        provider.observe_joints(cell.columns_of("shuttle"), [speed * (step - 10) / 10], to_ns(step / 10))
        snapshot = provider.tick(to_ns(step / 10))
    return snapshot


def shuttle_draft():
    draft = Draft()
    draft.link("shuttle__base", None, at())
    draft.link("shuttle__car", "shuttle__base", at(), kind=SLIDES, axis=Y, limits=(-1, 1))
    return draft


@pytest.mark.parametrize(("speed", "verdict"), [(0.0, Verdict.CLEAR), (0.2, Verdict.BLOCKED)])
def test_a_carried_part_waits_for_the_nest_that_it_may_touch_to_stop(speed, verdict):
    draft = shuttle_draft()
    draft.link("nest__seat", "shuttle__car", at((0, 0, -0.03)), box((0.1, 0.1, 0.02)))
    draft.kinds["bot"] = "robot"
    draft.link("bot__hand", None, at(), kind=SLIDES, axis=Z, limits=(0, 1))
    draft.object("part", at(), box((0.04,) * 3))
    draft.resting.add(frozenset(("part", "nest__seat")))
    snapshot = shuttle_at(draft, speed)
    grips = {"part": Attachment("bot__hand", at())}
    held = replace(snapshot, attachments=grips, riders=grips, presence=0 * snapshot.presence)
    result = Checker(held.cell).check_trajectory(replace(held, reasons=()), ["bot__hand_joint"], [[0.3], [0]])
    assert result.verdict is verdict


@pytest.mark.parametrize(
    ("speed", "post_on", "verdict"),
    [(0.0, None, Verdict.CLEAR), (0.2, None, Verdict.BLOCKED), (0.2, "shuttle__car", Verdict.CLEAR)],
)
def test_a_stroke_on_a_moving_carrier_waits_for_what_it_is_carried_towards(speed, post_on, verdict):
    draft = shuttle_draft()
    draft.link("press__ram", "shuttle__car", at(), box((0.02,) * 3), kind=SLIDES, axis=X, limits=(0, 0.2))
    draft.verb("press", "advance", {"press__ram_joint": 0.2})
    draft.link("post__body", post_on, at((0.1, 0.05, 0)), box((0.02,) * 3))
    snapshot = shuttle_at(draft, speed)
    assert Checker(snapshot.cell).check_stroke(snapshot, "press", "advance").verdict is verdict


def test_a_part_keeps_its_error_from_a_stroke_whether_a_fixture_holds_it_or_not():
    draft = Draft()
    draft.link("press__ram", None, at(), box((0.02,) * 3), kind=SLIDES, axis=X, limits=(0, 0.2))
    draft.verb("press", "advance", {"press__ram_joint": 0.2})
    draft.link("vice__body", None, at((0.1, 0.021, 0)))
    draft.object("part", at((0.1, 0.021, 0)), box((0.02,) * 3), pose_error_m=0.002)
    scene = OfflineScene(draft.cell())
    free, checker = scene.snapshot, Checker(scene.cell)
    grips = {"part": Attachment("vice__body", at())}
    held = replace(free, attachments=grips, riders=grips)
    verdicts = [checker.check_stroke(each, "press", "advance").verdict for each in (held, free, held)]
    assert verdicts == [Verdict.BLOCKED] * 3


def hand_on_an_arm():
    """A finger that closes to 20 mm from a guard on the forearm."""
    draft = Draft()
    draft.kinds["bot"] = "robot"
    draft.link("bot__base", None, at())
    draft.link("bot__forearm", "bot__base", at(), kind=SLIDES, axis=Y, limits=(-9, 9))
    draft.link("guard__body", "bot__forearm", at((0.14, 0, 0)), box((0.02,) * 3))
    draft.link("bot__wrist", "bot__forearm", at(), kind=SLIDES, axis=X, limits=(-1, 1))
    draft.link("hand__finger", "bot__wrist", at(), box((0.02,) * 3), kind=SLIDES, axis=X, limits=(0, 0.1))
    draft.verb("hand", "close", {"hand__finger_joint": 0.1})
    return OfflineScene(draft.cell()).snapshot


@pytest.mark.parametrize(
    ("stray_m", "verdict"),
    [((0.5, 0), Verdict.CLEAR), ((0.5, 0.015), Verdict.CLEAR), ((0.5, 0.025), Verdict.BLOCKED)],
)
def test_a_hand_is_padded_against_its_own_arm_only_for_the_joints_between_them(stray_m, verdict):
    stray = np.array([*stray_m, 0.0])
    snapshot = replace(hand_on_an_arm(), joint_stray=stray, seen_joint_stray=stray)
    assert Checker(snapshot.cell).check_stroke(snapshot, "hand", "close").verdict is verdict


def test_jaws_that_were_proven_apart_are_judged_again_when_a_joint_between_them_moves():
    draft = shuttle_draft()
    draft.link("vice__left", "shuttle__car", at(), box((0.02,) * 3), kind=SLIDES, axis=X, limits=(0, 0.01))
    draft.link("vice__slide", "shuttle__car", at((0.1, 0, 0)), kind=SLIDES, axis=X, limits=(-0.09, 0))
    draft.link("vice__right", "vice__slide", at(), box((0.02,) * 3), kind=SLIDES, axis=X, limits=(-0.01, 0))
    draft.verb("vice", "close", {"vice__left_joint": 0.01, "vice__right_joint": -0.01})
    scene = OfflineScene(draft.cell())
    checker, verdicts = Checker(scene.cell), []
    for car_m, slide_m in ((0, 0), (0.3, 0), (0.3, -0.07), (0.5, -0.07), (0.5, 0)):
        scene.move({"shuttle__car_joint": car_m, "vice__slide_joint": slide_m})
        verdicts.append(checker.check_stroke(scene.snapshot, "vice", "close").verdict.value)
    assert verdicts == ["clear", "clear", "blocked", "blocked", "clear"]
