"""A line that is held, stopped or polled goes on with its cycle, and what could have moved is still covered."""

import pytest
from support.slide import END, HOME, MIDDLE, TRAVEL

from cell_scene import OfflineScene, load_cell
from cell_scene.actuation.packml import State, Status
from cell_scene.example import EXAMPLE_CELL

HOLD = (State.HOLDING, State.HELD, State.UNHOLDING)
SUSPENSION = (State.SUSPENDING, State.SUSPENDED, State.UNSUSPENDING)
STOP = (State.STOPPING, State.STOPPED, State.RESETTING)
ABORT = (State.ABORTING, State.ABORTED, State.CLEARING, State.STOPPED, State.RESETTING)


@pytest.mark.parametrize("states", [HOLD, SUSPENSION, STOP, HOLD[1:2], HOLD[2:]])
@pytest.mark.parametrize("lingering_name", ["", "home"])
@pytest.mark.parametrize("rest", [State.IDLE, State.COMPLETE])
def test_a_halt_between_strokes_moves_nothing(at_home, states, lingering_name, rest):
    slide = at_home()
    slide.say(rest)
    revision = slide.snapshot.revision
    assert {slide.say(state, lingering_name) for state in (*states, State.IDLE)} == {HOME}
    assert (slide.snapshot.revision, slide.notices) == (revision, [])


@pytest.mark.parametrize(("holds", "expected"), [(False, TRAVEL), (True, HOME)])
def test_an_abort_between_strokes_may_dump_the_air(at_home, holds, expected):
    slide = at_home(holds_position=holds)
    assert {slide.say(state) for state in (*ABORT, State.IDLE)} == {expected}


@pytest.mark.parametrize("state", [State.HELD, State.STOPPED])
@pytest.mark.parametrize(("holds", "expected"), [(False, TRAVEL), (True, (0, 20))])
def test_a_halt_under_a_new_name_may_be_in_a_run_that_no_poll_saw(at_home, state, holds, expected):
    slide = at_home(holds_position=holds)
    slide.say(State.IDLE)
    assert slide.say(state, "end") == expected


def test_a_counter_that_steps_in_a_hold_shows_a_run(at_home):
    slide = at_home()
    slide.say(State.IDLE, cycle=3)
    assert slide.say(State.HELD, cycle=3) == HOME
    assert slide.say(State.HELD, cycle=4) == TRAVEL


def test_a_postcondition_that_fails_in_a_hold_still_widens(at_home):
    slide = at_home()
    slide.run("middle", signals={"parked": True})
    assert slide.say(State.HELD) == MIDDLE
    assert slide.say(State.HELD, signals={"parked": False}) == TRAVEL


def test_a_confirmation_outlasts_a_hold(at_home):
    slide = at_home()
    slide.say(State.IDLE)
    slide.provider.confirm_state("s1", "end")
    assert {slide.say(state) for state in (*HOLD, State.IDLE)} == {END}


@pytest.mark.parametrize("states", [HOLD, SUSPENSION, STOP])
def test_a_gripper_keeps_its_part_and_its_trust_through_a_halt(states):
    cell = load_cell(EXAMPLE_CELL)
    scene = OfflineScene(cell)
    scene.move(dict(zip(cell.plan[0].joints, cell.plan[0].path[-1].tolist(), strict=True)))
    scene.run("gripper1", "grip")
    for state in (*states, State.IDLE):
        scene.observe_status(Status("gripper1", state), 0)
        assert scene.snapshot.trusted
        assert "part" in scene.snapshot.attachments


@pytest.mark.parametrize(
    ("seconds", "signals", "expected"),
    [
        (0.4, {"parked": True}, MIDDLE),
        (0.1, {"parked": True}, TRAVEL),
        (0.4, {"parked": False}, TRAVEL),
        (0.4, {}, TRAVEL),
    ],
)
def test_postconditions_make_good_a_missed_complete_if_the_run_has_had_time(at_home, seconds, signals, expected):
    slide = at_home()
    slide.say(State.EXECUTE, "middle")
    slide.wait(seconds)
    assert slide.say(State.IDLE, signals=signals) == expected


def test_so_they_do_when_the_next_run_starts_at_once(at_home):
    slide = at_home()
    slide.say(State.EXECUTE, "middle")
    slide.wait(0.4)
    assert slide.say(State.STARTING, "end", signals={"parked": True}) == (10, 20)


@pytest.mark.parametrize(("parked_in_the_hold", "expected"), [(False, MIDDLE), (True, TRAVEL)])
@pytest.mark.parametrize("end", [State.COMPLETE, State.IDLE])
def test_straight_after_a_hold_they_must_turn_true(at_home, parked_in_the_hold, expected, end):
    slide = at_home()
    slide.say(State.EXECUTE, "middle", signals={"parked": False})
    slide.say(State.HELD, "middle", signals={"parked": parked_in_the_hold})
    slide.wait(1)
    assert slide.say(end, signals={"parked": True}) == expected


def test_a_second_name_finishes_only_if_its_postconditions_turn_true(at_home):
    slide = at_home(home_postconditions=["parked == false"])
    for parked, expected in ((True, HOME), (False, (0, 10))):
        slide.say(State.STARTING, "middle", signals={"parked": parked})
        slide.say(State.EXECUTE, "home")
        slide.wait(0.5)
        assert slide.say(State.COMPLETE, "home", signals={"parked": False}) == expected


@pytest.mark.parametrize(
    ("first_s", "second_s", "expected"), [(0.6, 0.4, HOME), (0.3, 0.35, (0, 10)), (0.9, 0.1, (0, 10))]
)
def test_a_second_name_also_finishes_if_only_two_runs_explain_the_time(at_home, first_s, second_s, expected):
    slide = at_home(home_postconditions=["parked == false"])
    slide.say(State.EXECUTE, "middle", signals={"parked": False})
    slide.wait(first_s)
    slide.say(State.EXECUTE, "home")
    slide.wait(second_s)
    assert slide.say(State.COMPLETE, "home") == expected
