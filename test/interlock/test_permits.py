from dataclasses import replace

import pytest

from cell_scene import OfflineScene, Reason, load_cell
from cell_scene.example import EXAMPLE_CELL
from cell_scene.interlock.permits import StandingAnswers


@pytest.fixture(scope="module")
def first():
    return OfflineScene(load_cell(EXAMPLE_CELL)).snapshot


@pytest.fixture
def answers(first):
    made = StandingAnswers(max_lag_s=0.2)
    made.ask("way", lambda _: "clear", first, 10.0)
    return made


def test_an_answer_stands_for_its_own_snapshot_and_lags_behind_a_later_one_only_so_long(answers, first):
    later = replace(first, version=first.version + 1)
    assert answers.answer("way", first, 99.0) == "clear"
    assert answers.answer("way", later, 10.199) == "clear"
    assert answers.answer("way", later, 10.201) is None


def test_the_lag_counts_from_when_its_snapshot_was_last_the_latest(answers, first):
    answers.ask("way", lambda _: pytest.fail("asked twice"), first, 20.0)
    assert answers.answer("way", replace(first, version=first.version + 1), 20.1) == "clear"


def test_no_answer_outlasts_trust_an_epoch_or_its_question(answers, first):
    assert answers.answer("way", replace(first, reasons=(Reason("SCENE_STALE", "pallet", ""),)), 10.0) is None
    assert answers.answer("way", replace(first, epoch=first.epoch + 1), 10.0) is None
    assert answers.answer("way", None, 10.0) is None
    answers.forget("way")
    assert answers.answer("way", first, 10.0) is None
