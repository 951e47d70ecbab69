import pytest
from support.cells import CellFiles, capability, codes, placed, pose

from cell_scene.cell.load import load_cell

PARAMETERS = {
    "torque": {"type": "number", "min": 0.2, "max": 5},
    "turns": {"type": "integer"},
    "mode": {"type": "enum", "values": ["soft", "hard"]},
}
PART = {"features": {"top": {"xyz_mm": [10, 0, 0]}, "side": {"xyz_mm": [0, 0, 5], "normal": [2, 0, 0]}}}


@pytest.fixture
def files(tmp_path):
    return CellFiles(tmp_path)


def planned(files, *steps, nests=("nest1",), part=PART):
    driver = placed("driver", files.block(capabilities=[capability("drive", parameters=PARAMETERS)]))
    fixtures = [placed(name, files.nest(), mount={"pose": pose((400, 0, 0), (0, 0, 90))}) for name in nests]
    return files.cell(modules=[placed("robot1", files.gantry()), driver, *fixtures], part=part, plan=list(steps))


def drive(**keys):
    return {"module": "driver", "op": "drive", **keys}


def move(path, **keys):
    return {"module": "robot1", "move": {"path": path, **keys}}


def test_blocks_are_flattened_and_numbered(files):
    recovery = [{"module": "nest1", "op": "unclamp"}, {"action": "reject_part"}]
    body = [move([[0.1]], joints=["z"]), drive(at="part.features.${item}", params={"torque": 5}, on_fail=recovery)]
    path = planned(files, {"for_each": ["top", "side"], "sequence": body}, {"sequence": [move([[0.4, 0.2]])]})
    steps = load_cell(path).plan
    assert [step.number for step in steps] == [1, 2, 3, 4, 5]
    assert [step.joints for step in steps[::2]] == [("robot1__z",), ("robot1__z",), ("robot1__x", "robot1__z")]
    assert (steps[1].label, steps[1].params) == ("driver.drive at top", {"torque": 5})
    top, side = steps[1].at.world_from_feature, steps[3].at.world_from_feature
    assert [*top[:3, 3], *top[:3, 2]] == pytest.approx([0.4, 0.01, 0.02, 0, 0, 1])
    assert [*side[:3, 3], *side[:3, 2]] == pytest.approx([0.4, 0, 0.025, 0, 1, 0])


@pytest.mark.parametrize(
    ("step", "code"),
    [
        (drive(module="drover"), "OCM_UNKNOWN_MODULE"),
        (drive(op="drill"), "OCM_UNKNOWN_OP"),
        (drive(on_fail=[drive(op="drill")]), "OCM_UNKNOWN_OP"),
        (drive(params={"force": 1}), "OCM_UNKNOWN_PARAM"),
        *[(drive(params={"torque": each}), "OCM_PARAM_OUT_OF_BOUNDS") for each in (0.1, 6, "2,4", True, float("nan"))],
        (drive(params={"turns": 1.5}), "OCM_PARAM_OUT_OF_BOUNDS"),
        (drive(params={"mode": "medium"}), "OCM_PARAM_OUT_OF_BOUNDS"),
        (drive(at="part.features.bottom"), "SCENE_PLAN_INVALID"),
        (drive(at="top"), "SCENE_PLAN_INVALID"),
        (drive(for_each=["a"]), "OCM_SCHEMA_INVALID"),
        (drive(move={"path": [[0]]}), "OCM_SCHEMA_INVALID"),
        ({"module": "robot1", "mvoe": {}}, "OCM_SCHEMA_INVALID"),
        (move([[0.4]]), "SCENE_PLAN_INVALID"),
        (move([[0, 0]], joints=["x", "x"]), "SCENE_PLAN_INVALID"),
        (move([[0]], joints=["y"]), "SCENE_PLAN_INVALID"),
        (move([[0, 0], [400, 0]]), "SCENE_MOVE_OUT_OF_LIMIT"),
    ],
)
def test_a_wrong_step_is_refused_once(files, step, code):
    assert codes(planned(files, step)) == [code]


def test_a_recovery_move_is_a_branch_of_its_step_or_else_is_told(files):
    recovery = [move([[0.4, 0.2]])]
    (step,) = load_cell(planned(files, drive(on_fail=recovery))).plan
    assert [each.path.tolist() for each in step.on_fail] == [[[0.4, 0.2]]]
    path = planned(files, {"action": "inspect", "on_fail": recovery})
    assert (codes(path), codes(path, "advise").count("SCENE_RECOVERY_UNCHECKED")) == ([], 1)


def test_the_part_needs_exactly_one_datum(files):
    step = drive(at="part.features.top")
    assert codes(planned(files, step, nests=())) == ["OCM_PART_DATUM_UNDECLARED"]
    assert codes(planned(files, step, nests="ab")) == ["OCM_PART_DATUM_UNDECLARED"]
    assert codes(planned(files, drive(), nests="ab")) == []
    assert load_cell(planned(files, step, nests="ab", part=PART | {"seated_in": "b"})).plan[0].at.link == "b__plate"


@pytest.mark.parametrize("innermost", [[drive()], []])
def test_loops_that_multiply_past_the_limit_are_refused(files, innermost):
    sequence = innermost
    for _ in range(9):
        sequence = [{"for_each": list("abcdefghij"), "sequence": sequence}]
    assert codes(planned(files, *sequence)) == ["SCENE_INPUT_TOO_LARGE"]
