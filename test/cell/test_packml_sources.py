import pytest
import yaml
from support.plc import plc_cell

from cell_scene.cell.files.packml_sources import PackMLSource, check_sources
from cell_scene.cell.files.validation import validate
from cell_scene.cell.files.yaml_reader import read_yaml
from cell_scene.model.findings import Findings

NAMED = {"nest": {"capability": "verb"}}
TOPIC = {"topic": "/plc", "type": "a/msg/B", "codes": "standard", "state": "state", "modules": NAMED}
SERVER = {"opcua": {"url": "opc.tcp://127.0.0.1:4840", "unit": "Line"}, "codes": "standard", "modules": NAMED}


def read(path, text, findings):
    path.write_text(text)
    return validate(PackMLSource, read_yaml(path, findings), findings)


def strokes(**strokes):
    return TOPIC | {"modules": {"gate": {"strokes": strokes}}}


@pytest.mark.parametrize(
    ("settings", "addresses"),
    [
        (TOPIC | {"type": "packml_msgs/msg/Status", "state": None}, ["state.val", "mode.val", "verb"]),
        (
            TOPIC | {"type": "std_msgs/msg/UInt8", "state": None, "modules": {"nest": {"always_runs": "clamp"}}},
            ["data"],
        ),
        (SERVER, ["Status/StateCurrent", "Status/UnitModeCurrent", "verb"]),
        (SERVER | {"codes": "opc30050", "mode": None}, ["BaseStateMachine", "verb"]),
    ],
)
def test_standard_fields_need_no_naming(settings, addresses):
    assert PackMLSource.model_validate(settings).addresses == addresses


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (TOPIC | {"codes": None}, "Give `codes`"),
        (TOPIC | {"codes": {1: "running"}}, "Use 'clearing'"),
        (TOPIC | {"state": None}, "Give `state`"),
        (TOPIC | {"type": None}, "either `topic` and its `type`"),
        (TOPIC | SERVER, "either `topic` and its `type`"),
        (TOPIC | {"state": "state/val"}, "not a field path"),
        (TOPIC | {"state": "__class__"}, "not a field path"),
        (TOPIC | {"keep_alive": "beat"}, "needs `watchdog_s`"),
        (TOPIC | {"modules": {"nest": {}}}, "exactly one of"),
        (TOPIC | {"modules": {"nest": {"always_runs": "a", "numbers": {1: "a"}}}}, "`numbers` needs `capability`"),
        (strokes(clamp={"done": "switch"}), "either `steps` or `valve`"),
        (strokes(clamp={"steps": [1], "done_steps": [1]}), "cannot both"),
        (strokes(clamp={"steps": [1]}), "Give `step`"),
        (strokes(clamp={"steps": [1], "done_steps": [2]}) | {"step": "step", "sequence": [0, 1]}, "lacks 2"),
        (SERVER | {"opcua": {"url": "opc.tcp://me:secret@127.0.0.1:4840"}}, "no user or password"),
        (SERVER | {"opcua": {"url": "opc.tcp://127.0.0.1:4840", "security": "Basic256Sha256"}}, "needs `credentials`"),
        (SERVER | {"watchdog_s": 0.05}, "four times `poll_s`"),
    ],
)
def test_what_would_need_a_guess_is_refused(tmp_path, settings, cause):
    findings = Findings()
    read(tmp_path / "source.yaml", yaml.safe_dump(settings), findings)
    (finding,) = findings
    assert cause in finding.message


def test_names_are_checked_against_the_cell(tmp_path):
    text = """topic: /plc
type: a/msg/B
codes: standard
state: state
modules:
  nets: {always_runs: clamp}
  gate:
    capability: verb
    numbers:
      1: clmap
    signals: {presnet: part}
"""
    findings = Findings()
    first = read(tmp_path / "a.yaml", text, findings)
    second = PackMLSource.model_validate(strokes(clamp={"valve": "valve"}))
    check_sources([first, second], plc_cell().instances, findings)
    assert [(finding.place.line, finding.cause.partition(" Did")[0]) for finding in findings] == [
        (6, "The cell has no instance 'nets'."),
        (10, "gate has no capability 'clmap'."),
        (11, "gate has no signal 'presnet'."),
        (1, "Two sources read /plc."),
        (1, "gate already takes its state from /plc."),
        (1, "`strokes` lacks unclamp, so gate could move unseen."),
    ]
