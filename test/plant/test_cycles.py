"""The product in closed loop, on a few seeds. `benchmarks/bench_cycles.py --trace SEED` tells the story of one."""

import pytest

pytest.importorskip("mujoco", reason="The plant needs MuJoCo.")

from plant.campaign import Figures, cycle_seconds, revisions_at_rest, run_shift
from plant.conditions import FAULTLESS
from plant.layouts import ADVISED, INTERLOCKED, LAYOUTS
from plant.product import Product
from plant.program import mistaught, without
from plant.shift import End, Shift

pytestmark = pytest.mark.slow

EXAMPLE = LAYOUTS["example"].program(0)


@pytest.mark.parametrize(("conditions", "most_waiting"), [("faultless", 0.03), ("rough", 0.1)])
def test_ordinary_cycles_finish_with_little_waiting(cell_folder, conditions, most_waiting):
    """The waiting is summed over the cells, since one ghost costs a single shift 5% of its time."""
    reports = [run_shift(cell_folder, 1, layout, conditions) for layout in ADVISED]
    for report in reports:
        assert report.faults == []
        assert [(cycle.end, cycle.why) for cycle in report.cycles] == [(End.FINISHED, "")] * 3
    assert Figures.of(reports).waiting_share <= most_waiting


@pytest.mark.parametrize("conditions", ["harsh", "rough-mistaken"])
@pytest.mark.parametrize("seed", range(len(ADVISED)))
def test_the_promise_holds_through_upsets_and_mistakes(cell_folder, conditions, seed):
    assert run_shift(cell_folder, seed, conditions=conditions).faults == []


@pytest.mark.parametrize(
    ("steps", "refused"),
    [
        (without(EXAMPLE, 6), "robot1 puts the part back"),
        (mistaught(EXAMPLE, 0, (0, 0.007, 0)), "robot1 reaches for the part"),
        (mistaught(EXAMPLE, 2, (0, 0, -0.015)), "robot1 carries the part"),
        (mistaught(EXAMPLE, 2, (0, 0, 0.03)), "gripper1.release"),
    ],
    ids=["no unclamp", "finger on the part", "pressed into the nest", "released in the air"],
)
def test_a_wrong_program_is_stopped_at_the_step_that_would_crash(cell_folder, steps, refused):
    shift = Shift(LAYOUTS["example"], FAULTLESS, Product(cell_folder / "example.yaml"), seed=0)
    shift.switch_on()
    cycle = shift.run_cycle(steps)
    assert shift.report.faults == []
    assert cycle.end is End.STUCK
    assert cycle.why.startswith(f"'{refused}'")


@pytest.mark.parametrize("layout", ADVISED)
def test_a_noisy_cell_at_rest_makes_under_one_revision_a_second(cell_folder, layout):
    assert revisions_at_rest(cell_folder, layout, seed=0, seconds=10) < 1


@pytest.mark.parametrize("layout", INTERLOCKED)
def test_motions_overlap_through_the_interlock(cell_folder, layout):
    assert cycle_seconds(cell_folder, layout, overlap=True) < cycle_seconds(cell_folder, layout, overlap=False)


@pytest.mark.parametrize("layout", INTERLOCKED)
def test_rough_cycles_finish_through_the_interlock(cell_folder, layout):
    report = run_shift(cell_folder, 1, layout, "rough")
    assert report.faults == []
    assert [(cycle.end, cycle.why) for cycle in report.cycles] == [(End.FINISHED, "")] * 3
