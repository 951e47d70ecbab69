"""Conditions, timeouts, frames and the located datum."""

import pytest
from support.cells import CellFiles, capability, codes, located, pose

from cell_scene.cell.load import load_cell
from cell_scene.model.cell import Condition


@pytest.fixture
def files(tmp_path):
    return CellFiles(tmp_path)


def with_condition(files, text):
    return files.path_of(files.block(signals=["flow"], capabilities=[capability("go", postconditions=[text])]))


@pytest.mark.parametrize(
    ("text", "operator", "value"),
    [("flow == true", "==", True), ("flow>=1e-3", ">=", 0.001), ("flow != 'a b'", "!=", "a b"), ("flow > -2", ">", -2)],
)
def test_conditions_are_parsed(files, text, operator, value):
    verb = load_cell(with_condition(files, text)).instances["block"].capabilities["go"]
    assert verb.postconditions == (Condition("block", "flow", operator, value),)


def test_a_condition_needs_a_known_signal_and_says_when_it_is_not_understood(files):
    assert codes(with_condition(files, "flaw == true")) == ["OCM_CONDITION_UNKNOWN_SIGNAL"]
    path = with_condition(files, "flow > 0 and flow < 9")
    assert (codes(path), codes(path, "advise")) == ([], ["SCENE_CONDITION_UNREAD"])


@pytest.mark.parametrize(("on_timeout", "expected"), [("abort", []), ("hold", ["OCM_TIMEOUT_DISPOSITION_CONFLICT"])])
def test_holding_needs_an_abort_safe_module(files, on_timeout, expected):
    module = files.block(capabilities=[capability("go", on_timeout=on_timeout)], state_machine={"abort_safe": False})
    assert codes(files.path_of(module)) == expected


def test_a_capability_is_defined_once(files):
    assert codes(files.path_of(files.block(capabilities=[capability("go")] * 2))) == ["SCENE_NAME_CONFLICT"]


def test_frames_compose_through_their_parents(files):
    frames = {"tip": {**pose((10, 0, 0)), "parent": "tcp"}, "tcp": pose((0, 0, 100), (0, 0, 90))}
    cell = load_cell(files.path_of(files.block(mechanical={"frames": frames})))
    assert cell.instances["block"].frames["tip"][:3, 3] == pytest.approx((0, 0.01, 0.1))
    for parent in ("tip", "nowhere"):
        frames["tcp"]["parent"] = parent
        assert codes(files.path_of(files.block(mechanical={"frames": frames}))) == ["OCM_SCHEMA_INVALID"]


def test_an_offset_origin_is_not_ignored_in_silence(files):
    path = files.path_of(files.block(mechanical={"frames": {"origin": pose((5, 0, 0))}}))
    assert codes(path, "advise") == ["SCENE_ORIGIN_IGNORED"]


@pytest.mark.parametrize(
    ("spoil", "expected"),
    [
        (lambda datum, pins: None, []),
        (lambda datum, pins: datum.update(frame="sead"), ["OCM_LOCATED_FRAME_UNKNOWN"]),
        (lambda datum, pins: pins["governs"].remove("rz"), ["OCM_LOCATED_DOF_UNGOVERNED"]),
        (
            lambda datum, pins: datum["constraints"].append(pins | {"governs": ["x"]}),
            ["OCM_LOCATED_DOF_OVERCONSTRAINED"],
        ),
        (lambda datum, pins: pins["tolerance"].pop("x"), ["OCM_LOCATED_TOLERANCE_MISSING"]),
        (lambda datum, pins: pins["tolerance"]["rz"].update(unit="mm"), ["OCM_LOCATED_UNIT_MISMATCH"]),
        (lambda datum, pins: pins["tolerance"]["x"].update(unit="thou"), ["OCM_UNIT_UNRECOGNISED"]),
    ],
)
def test_a_located_datum_must_close(files, spoil, expected):
    mechanical = located()
    spoil(mechanical["located"], mechanical["located"]["constraints"][1])
    assert codes(files.path_of(files.block(mechanical=mechanical))) == expected
