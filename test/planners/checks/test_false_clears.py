"""Pairs that may touch by design, where that must not hide a hazard."""

import pytest
from support.cells import CellFiles, binding, joint, link, placed, pose, rigid_object
from support.worlds import SLIDES, Draft, X, Y, at, box

from cell_scene.actuation.packml import State, Status
from cell_scene.planners.checks import Checker, Verdict
from cell_scene.scene.offline import OfflineScene
from cell_scene.scene.provider import CellProvider
from cell_scene.timing import to_ns


@pytest.mark.parametrize(("speed", "verdict"), [(0.0, Verdict.CLEAR), (0.2, Verdict.BLOCKED)])
def test_a_stroke_waits_for_another_fixture_that_is_measured_to_approach(speed, verdict):
    draft = Draft()
    draft.link("press__base", None, at())
    draft.link("press__ram", "press__base", at(), box((0.02,) * 3), kind=SLIDES, axis=X, limits=(0, 0.2))
    draft.verb("press", "advance", {"press__ram_joint": 0.2})
    draft.link("shuttle__base", None, at((0.1, -0.05, 0)))
    draft.link("shuttle__car", "shuttle__base", at(), box((0.02,) * 3), kind=SLIDES, axis=Y, limits=(-1, 1))
    provider = CellProvider(cell := draft.cell())
    checker = Checker(cell)
    provider.observe_status(Status("press", State.IDLE), 0)
    for step in range(11):
        provider.observe_joints(cell.columns_of("shuttle"), [speed * (step - 10) / 10], to_ns(step / 10))
        result = checker.check_stroke(provider.tick(to_ns(step / 10)), "press", "advance")
    assert result.verdict is verdict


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
