"""A joint is a range until proven a value: each row of the table, through the provider."""

import pytest
from support.slide import END, HOME, MIDDLE, SWITCH, TRAVEL, Slide

from cell_scene.actuation.packml import ENDED, PAUSED, State
from cell_scene.errors import CellSceneError
from cell_scene.timing import to_ns


def test_nothing_heard_is_the_whole_travel_and_trusted(tmp_path):
    slide = Slide(tmp_path)
    assert slide.range == TRAVEL
    assert slide.snapshot.trusted


@pytest.mark.parametrize("state", [State.IDLE, State.COMPLETE])
def test_a_first_report_at_rest_proves_nothing(tmp_path, state):
    slide = Slide(tmp_path)
    assert slide.say(state, "end") == slide.say(state, "end") == TRAVEL


def test_a_stroke_is_covered_from_its_start_until_complete(at_home):
    slide = at_home(trust_silence=True)
    revision = slide.snapshot.revision
    assert slide.say(State.STARTING, "end") == (0, 20)
    assert slide.snapshot.revision == revision + 1
    assert slide.say(State.EXECUTE) == slide.say(State.COMPLETING) == (0, 20)
    assert slide.snapshot.revision == revision + 1
    assert slide.say(State.COMPLETE) == slide.say(State.COMPLETE) == END
    assert slide.say(State.RESETTING) == slide.say(State.IDLE) == slide.wait(3600) == END


def test_a_stroke_advances_the_revision_even_from_the_whole_travel(tmp_path):
    slide = Slide(tmp_path)
    assert slide.snapshot.revision == 0
    slide.say(State.STARTING, "end")
    assert slide.snapshot.revision == 1


def test_modules_are_independent(at_home):
    slide = at_home()
    assert slide.say(State.ABORTED, instance="s2") == HOME
    assert slide.snapshot.range_of("s2", "slide") == (0, 0.03)


def test_a_capability_that_moves_nothing_changes_nothing(at_home):
    slide = at_home()
    revision = slide.snapshot.revision
    assert slide.run("blow") == HOME
    assert slide.snapshot.revision == revision


def test_idle_to_complete_is_a_finished_run(at_home):
    slide = at_home()
    slide.say(State.IDLE)
    assert slide.say(State.COMPLETE, "end") == END


@pytest.mark.parametrize("state", sorted(PAUSED | ENDED))
@pytest.mark.parametrize(("holds", "expected"), [(False, TRAVEL), (True, (0, 10))])
def test_an_interruption_widens_unless_the_module_holds_its_position(at_home, state, holds, expected):
    slide = at_home(holds_position=holds)
    slide.say(State.EXECUTE, "middle")
    assert slide.say(state) == expected


def test_a_held_run_resumes_under_its_latched_name(at_home):
    slide = at_home()
    for state, name in ((State.EXECUTE, "end"), (State.HELD, ""), (State.UNHOLDING, ""), (State.EXECUTE, "")):
        slide.say(state, name)
        slide.wait(2)
    assert slide.say(State.COMPLETE) == END


def test_a_run_completed_from_a_hold_may_have_stopped_anywhere(at_home):
    slide = at_home(holds_position=True)
    slide.say(State.EXECUTE, "end")
    slide.say(State.HELD)
    assert slide.say(State.COMPLETE) == (0, 20)


def test_a_run_that_ends_unseen_counts_as_interrupted(at_home):
    slide = at_home()
    slide.say(State.EXECUTE, "middle")
    assert slide.say(State.IDLE) == TRAVEL


def test_a_timeout_acts_with_no_further_message(at_home):
    slide = at_home()
    slide.say(State.EXECUTE, "middle")
    assert slide.provider.next_deadline_ns <= slide.now_ns + to_ns(3) + 1
    assert slide.wait(3) == (0, 10)
    assert slide.wait(0.001) == TRAVEL
    assert slide.notices == ["SCENE_STROKE_TIMEOUT"]


@pytest.mark.parametrize(
    ("state", "name", "keys", "notices"),
    [
        (99, "", {}, ["SCENE_PACKML_STATE_UNKNOWN"]),
        (0, "", {}, ["SCENE_PACKML_STATE_UNKNOWN"]),
        (State.EXECUTE, "", {}, ["SCENE_PACKML_CAPABILITY_UNKNOWN"]),
        (State.EXECUTE, "midle", {}, ["SCENE_PACKML_CAPABILITY_UNKNOWN"]),
        (State.IDLE, "", {"mode": 3}, []),
    ],
)
def test_what_we_cannot_read_is_the_whole_travel(at_home, state, name, keys, notices):
    slide = at_home()
    assert slide.say(state, name, **keys) == TRAVEL
    assert slide.notices == notices
    assert slide.say(State.COMPLETE, "end") == TRAVEL


def test_manual_mode_lasts_until_production_is_reported(at_home):
    slide = at_home()
    slide.say(State.IDLE, mode=3)
    assert slide.run("end") == TRAVEL
    assert slide.run("end", mode=1) == END


def test_a_name_that_changes_in_mid_run_covers_both_unless_the_counter_shows_one_run(at_home):
    slide = at_home()
    slide.say(State.EXECUTE, "middle")
    assert slide.say(State.EXECUTE, "end") == (0, 20)
    assert slide.say(State.COMPLETE, "end") == (0, 20)
    slide.say(State.STARTING, "home", cycle=7)
    assert slide.say(State.COMPLETE, "end", cycle=7) == HOME


def test_another_name_in_complete_may_be_a_missed_run(at_home):
    assert at_home().say(State.COMPLETE, "end") == (0, 20)


def test_the_cycle_counter_shows_missed_runs(tmp_path):
    slide = Slide(tmp_path)
    assert slide.run("home", cycle=4) == HOME
    assert slide.say(State.COMPLETE, "end", cycle=6) == TRAVEL
    assert slide.notices == ["SCENE_PACKML_RUN_MISSED"]
    assert slide.say(State.COMPLETE, "end", cycle=7) == END
    assert slide.say(State.IDLE, cycle=8) == TRAVEL


def test_a_watchdog_and_keep_alives(at_home):
    slide = at_home(watchdog_s=1)
    slide.wait(0.9)
    slide.provider.source_alive("s1", slide.now_ns)
    assert slide.wait(0.9) == HOME
    assert slide.wait(0.2) == TRAVEL
    assert slide.notices == ["SCENE_PACKML_SOURCE_LOST"]


def test_a_source_cannot_lengthen_the_watchdog_of_the_cell_file(at_home):
    slide = at_home(watchdog_s=1)
    slide.provider.source_alive("s1", slide.now_ns, 100.0)
    assert slide.wait(1.1) == TRAVEL


@pytest.mark.parametrize(("vouched", "expected"), [(False, TRAVEL), (True, HOME)])
def test_silence_proves_nothing_after_ten_seconds_unless_the_cell_file_vouches_for_it(at_home, vouched, expected):
    slide = at_home(trust_silence=vouched)
    assert slide.wait(10) == HOME
    assert slide.wait(0.001) == slide.wait(3600) == expected
    assert slide.notices == ([] if vouched else ["SCENE_PACKML_SOURCE_LOST"])


@pytest.mark.parametrize("drift", [0.0, 0.01])
def test_a_source_that_repeats_itself_is_dead_once_it_stops(at_home, drift):
    slide = at_home()
    for beat in range(15):
        slide.wait(0.1)
        slide.say(State.IDLE, signals={"pressure": 6 + drift * beat})
    assert slide.wait(1.9) == HOME
    assert slide.wait(0.2) == TRAVEL


def test_a_burst_of_duplicates_is_no_rhythm(at_home):
    slide = at_home()
    for _ in range(10):
        slide.say(State.IDLE)
    assert slide.wait(9) == HOME


def test_lost_messages_widen_until_a_run_is_seen_to_complete(at_home):
    slide = at_home()
    slide.provider.source_lost("s1")
    assert slide.range == slide.say(State.COMPLETE, "home") == TRAVEL
    assert slide.run("home") == HOME


def test_postconditions_widen_but_never_narrow(at_home):
    slide = at_home()
    assert slide.say(State.EXECUTE, "middle", signals={"parked": True}) == (0, 10)
    assert slide.say(State.COMPLETE) == MIDDLE
    assert slide.say(State.IDLE, signals={"parked": False}) == TRAVEL
    assert slide.say(State.IDLE, signals={"parked": True}) == TRAVEL
    assert slide.run("middle", signals={"parked": False}) == TRAVEL
    assert slide.notices == ["SCENE_POSTCONDITION_FALSE"]


def test_closing_on_a_part_keeps_the_stroke_unless_it_says_where_it_settles(at_home):
    settles = {"touches": "part", "settles_within": [{"joint": "slide", "range": [15, 18], "units": "mm"}]}
    slide = at_home(capabilities={"middle": {"touches": "part"}, "end": settles})
    assert slide.run("middle") == (0, 10)
    assert slide.run("end") == (15, 18)


@pytest.mark.parametrize("state", [State.RESETTING, State.IDLE])
def test_a_reset_that_moves_is_covered_even_if_it_is_not_seen(tmp_path, state):
    slide = Slide(tmp_path, reset_runs="home")
    assert slide.run("end") == END
    assert slide.say(state) == (0, 20)


def test_a_measurement_is_the_value_while_fresh_and_no_stroke_runs(tmp_path):
    slide = Slide(tmp_path)
    assert slide.measure(4) == (4, 4)
    assert slide.say(State.EXECUTE, "end") == slide.measure(12) == (4, 20)
    assert slide.say(State.ABORTED) == (12, 12)
    assert slide.wait(0.6) == TRAVEL
    assert slide.measure(12) == (12, 12)
    assert slide.measure(float("nan")) == TRAVEL


def test_a_contradicted_target_is_covered_reported_and_no_longer_believed(at_home):
    slide = at_home()
    assert slide.measure(7) == (0, 7)
    assert slide.notices == ["SCENE_JOINT_CONTRADICTED"]
    assert slide.wait(1) == TRAVEL


def test_a_contradiction_is_remembered_even_if_no_tick_saw_it(at_home):
    slide = at_home()
    slide.provider.observe_joints([slide.provider.cell.kinematics.column["s1__slide"]], [0.007], slide.now_ns)
    assert slide.wait(1) == TRAVEL


def test_a_measurement_in_the_wrong_units_does_not_move_the_body_away(at_home):
    slide = at_home()
    assert slide.measure(6000) == (0, 6000)
    assert slide.notices == ["SCENE_JOINT_OUT_OF_LIMIT"]


def test_an_end_switch_proves_its_range_while_it_holds(tmp_path):
    slide = Slide(tmp_path, evidence=[SWITCH])
    assert slide.say(State.STOPPED, signals={"at_home": True}) == (0, 1)
    slide.say(State.IDLE)
    assert slide.say(State.EXECUTE, "middle") == slide.say(State.EXECUTE, signals={"at_home": False}) == (0, 10)
    assert slide.run("home", signals={"at_home": True}) == (0, 1)
    assert slide.say(State.IDLE, signals={"at_home": False}) == TRAVEL


def test_a_confirmation_lasts_until_the_state_changes(tmp_path):
    slide = Slide(tmp_path)
    slide.say(State.STOPPED)
    slide.provider.confirm_state("s1", "end")
    assert slide.range == slide.say(State.STOPPED) == END
    assert slide.say(State.RESETTING) == TRAVEL


def test_a_confirmation_is_refused_in_mid_stroke_and_against_the_sensors(at_home):
    slide = at_home()
    slide.say(State.IDLE, signals={"parked": False})
    with pytest.raises(CellSceneError, match="contradicts a postcondition"):
        slide.provider.confirm_state("s1", "middle")
    slide.say(State.EXECUTE, "end")
    with pytest.raises(CellSceneError, match="while a capability runs"):
        slide.provider.confirm_state("s1", "end")
    with pytest.raises(CellSceneError, match="Did you mean 'middle'"):
        slide.provider.confirm_state("s1", "midle")
    assert slide.range == (0, 20)
