"""PLCs that stay in EXECUTE, through the real provider."""

import json
from dataclasses import replace

import numpy as np
import pytest
from rosbags.typesys import Stores, get_typestore
from support.bags import write_bag
from support.plc import CLAMPED, OPEN, STROKE, WHOLE, TopicPlc

from cell_scene.cli.main import main
from cell_scene.example import EXAMPLE_CELL
from cell_scene.scene.provider import CellProvider

SEQUENCE = [0, 10, 20, 30, 40, 50, 60, 70]
BY_STEPS = {"clamp": {"steps": [10], "done_steps": [20, 30]}, "unclamp": {"steps": [60], "done_steps": [70]}}
GATE_BY_STEPS = {"clamp": {"steps": [30], "done_steps": [40]}, "unclamp": {"steps": [40], "done_steps": [50]}}
BY_VALVES = {
    "clamp": {"valve": "valve", "done": "closed"},
    "unclamp": {"valve": {"field": "valve", "equals": False}, "done": "opened"},
    "raise": {"valve": "up", "done": "top"},
    "lower": {"valve": "down", "done": "bottom"},
}


def stepper(strokes=BY_STEPS, **settings):
    modules = {"nest": {"strokes": strokes}, "gate": {"strokes": GATE_BY_STEPS}}
    return TopicPlc(step="step", sequence=SEQUENCE, modules=modules, **settings)


def opened_by_steps(**settings):
    plc = stepper(**settings)
    assert [plc.send(step=step, state=6, mode=1) for step in (60, 70, 0)] == [WHOLE, OPEN, OPEN]
    return plc


def opened_by_valves():
    plc = TopicPlc(modules={"nest": {"strokes": BY_VALVES}})
    plc.send(valve=False, closed=False, opened=False, up=False, down=False, top=False, bottom=True)
    assert plc.send(opened=True) == OPEN
    return plc


def test_steps_drive_two_modules_round_the_cycle():
    plc = opened_by_steps()
    for _ in range(2):
        seen = [(plc.send(step=step), plc.range_of("gate")) for step in SEQUENCE]
    nest, gate = zip(*seen, strict=True)
    assert nest == (OPEN, STROKE, CLAMPED, CLAMPED, CLAMPED, CLAMPED, STROKE, OPEN)
    assert gate == (OPEN, OPEN, OPEN, STROKE, STROKE, OPEN, OPEN, OPEN)
    assert plc.notices == ""


def test_a_done_step_that_is_merely_found_proves_nothing():
    assert stepper().send(step=20) == WHOLE


def test_a_run_between_two_polls_is_finished():
    assert opened_by_steps().send(step=30) == CLAMPED


def test_a_skipped_done_step_is_no_evidence():
    plc = opened_by_steps()
    assert (plc.send(step=40), plc.wait(5.1)) == (STROKE, WHOLE)
    assert "SCENE_STROKE_TIMEOUT" in plc.notices


def test_a_jump_back_covers_the_strokes_round_the_cycle():
    plc = opened_by_steps()
    plc.send(step=30)
    assert plc.send(step=0) == STROKE


def test_an_unknown_step_widens_and_is_reported_raw():
    plc = opened_by_steps()
    assert plc.send(step=999) == WHOLE
    assert "step 999 " in plc.notices
    assert plc.send(step=20) == WHOLE


@pytest.mark.parametrize("interruption", [{"state": 9}, {"state": 2}, {"mode": 3}, {"state": 99}])
def test_a_stroke_that_ends_during_an_interruption_is_not_complete(interruption):
    plc = opened_by_steps(state="state", mode="mode", codes="standard")
    plc.send(step=10)
    assert [plc.send(**interruption), plc.send(step=20), plc.send(state=6, mode=1)] == [WHOLE] * 3
    assert [plc.send(step=step) for step in (50, 60, 70)] == [WHOLE, WHOLE, OPEN]


def test_a_stroke_that_ends_during_a_hold_is_complete_once_the_line_goes_on():
    plc = opened_by_steps(state="state", codes="standard")
    plc.send(step=10)
    assert [plc.send(state=11), plc.send(step=20), plc.send(state=6)] == [WHOLE, WHOLE, CLAMPED]


@pytest.mark.parametrize(("state", "expected"), [(11, CLAMPED), (5, CLAMPED), (2, CLAMPED), (9, WHOLE)])
def test_only_an_abort_between_strokes_widens(state, expected):
    plc = opened_by_steps(state="state", codes="standard")
    plc.send(step=10)
    plc.send(step=20)
    assert plc.send(state=state) == plc.send(state=6) == expected


def test_a_held_stroke_resumes():
    plc = opened_by_steps(state="state", codes="standard")
    assert [plc.send(step=10), plc.send(state=11), plc.send(state=6), plc.send(step=20)] == [
        STROKE,
        WHOLE,
        WHOLE,
        CLAMPED,
    ]


def test_a_module_that_holds_its_position_is_covered_for_a_stroke_commanded_while_stopped():
    plc = stepper(state="state", codes="standard")
    instances = {name: replace(each, holds_position=True) for name, each in plc.cell.instances.items()}
    plc.provider = CellProvider(replace(plc.cell, instances=instances))
    plc.send(step=60, state=6)
    assert [plc.send(step=70), plc.send(state=2), plc.send(step=20), plc.send(state=6)] == [OPEN, OPEN, STROKE, STROKE]


def test_a_valve_begins_a_stroke_and_its_switch_ends_it():
    plc = opened_by_valves()
    assert [plc.send(valve=True), plc.send(opened=False), plc.send(closed=True)] == [STROKE, STROKE, CLAMPED]
    assert plc.send(valve=False, closed=False, opened=True) == OPEN


def test_a_switch_that_is_stuck_on_completes_nothing():
    plc = opened_by_valves()
    plc.send(closed=True)
    assert (plc.send(valve=True), plc.send(), plc.wait(5.1)) == (STROKE, STROKE, WHOLE)


def test_a_jaw_that_leaves_its_switch_unbidden_is_widened():
    plc = opened_by_valves()
    assert (plc.send(opened=False), plc.send(opened=True)) == (WHOLE, OPEN)


def test_a_shared_done_bit_that_still_speaks_of_the_last_stroke_completes_nothing():
    plc = stepper({"clamp": {"steps": [10], "done": "done"}, "unclamp": {"steps": [20], "done": "done"}})
    plc.send(step=10, done=False)
    assert [plc.send(step=20, done=True), plc.send(done=False), plc.send(done=True)] == [WHOLE, WHOLE, OPEN]


def test_opposed_valves_at_once_are_unknown():
    plc = opened_by_valves()
    assert plc.send(up=True, down=True) == WHOLE
    assert "raise and lower are commanded at once" in plc.notices


def test_a_stroke_that_begins_as_another_ends_does_not_interrupt_it():
    plc = opened_by_valves()
    plc.send(down=True, bottom=False)
    plc.send(bottom=True)
    plc.send(down=False, valve=True, opened=False)
    assert (plc.send(closed=True, up=True), plc.range_of("nest", "table")) == (CLAMPED, STROKE)


def test_overlapping_strokes_of_one_module_both_complete():
    plc = opened_by_valves()
    plc.send(valve=True, up=True, opened=False, bottom=False)
    plc.send(closed=True)
    assert (plc.send(top=True), plc.range_of("nest", "table")) == (CLAMPED, CLAMPED)


@pytest.mark.parametrize("seed", range(12))
def test_the_range_holds_the_true_jaw_at_every_report(seed):
    """A sequencer with a slow jaw, polled unevenly, and stopped now and then with the jaw pushed about."""
    random = np.random.default_rng(seed)
    plc = (
        TopicPlc(modules={"nest": {"strokes": BY_VALVES}}, state="state", codes="standard")
        if seed % 2
        else stepper(state="state", codes="standard")
    )
    plc.fields |= {"up": False, "down": False, "top": False, "bottom": True}
    position, jaw_um, valve, narrow = 0, 0, False, 0

    def poll(state):
        low, high = plc.send(
            state=state, step=SEQUENCE[position], valve=valve, closed=jaw_um == 6000, opened=jaw_um == 0
        )
        assert low <= jaw_um / 1e6 <= high
        return low == high

    for _ in range(120):
        for _ in range(random.integers(1, 4)):
            step = SEQUENCE[position]
            target_um = 6000 * valve
            if step not in (10, 60) or jaw_um == target_um:
                position = (position + 1) % len(SEQUENCE)
                valve = 10 <= SEQUENCE[position] < 60
            else:
                jaw_um += int(np.clip(target_um - jaw_um, -2000, 2000))
        if random.random() < 0.03:
            jaw_um = int(random.integers(-2000, 12_000))
            poll(int(random.choice([2, 9, 11])))
        narrow += poll(6)
    assert narrow > 25


def test_step_numbers_in_a_bag_drive_the_example_s_nest(tmp_path, capsys):
    nest = {"strokes": {"clamp": {"steps": [10], "done_steps": [20]}, "unclamp": {"steps": [40], "done_steps": [0]}}}
    integer, store = "std_msgs/msg/Int32", get_typestore(Stores.ROS2_JAZZY)
    source = {"topic": "/plc", "type": integer, "step": "data", "sequence": [0, 10, 20, 40], "modules": {"nest1": nest}}
    (cell := tmp_path / "cell.yaml").write_text(json.dumps({"extends": str(EXAMPLE_CELL), "packml_sources": [source]}))
    steps = (store.serialize_cdr(store.types[integer](step), integer) for step in (10, 20, 40, 0))
    bag = write_bag(
        tmp_path / "bag", [(10**8 * (i + 1), "/plc", integer, raw) for i, raw in enumerate(steps)], store=store
    )
    main(["replay", str(cell), str(bag), "--json"])
    assert json.loads(capsys.readouterr().out)["joints"]["nest1"] == {"jaw_left": [0, 0], "jaw_right": [0, 0]}
