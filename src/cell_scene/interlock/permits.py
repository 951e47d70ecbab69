"""Answers to questions that are asked of every snapshot. An answer lapses when it lags behind."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

from cell_scene.scene.snapshot import CellSnapshot


class _Given[Answer](NamedTuple):
    answer: Answer
    snapshot: CellSnapshot
    asked_s: float


class StandingAnswers[Key: Hashable, Answer]:
    """One thread may ask while another reads. Times are seconds on a steady clock.

    Args:
        max_lag_s: For how long an answer about an earlier snapshot still stands. Without that, any moving part would
            make it flicker.
    """

    def __init__(self, max_lag_s: float) -> None:
        self._max_lag_s = max_lag_s
        self._given: dict[Key, _Given[Answer]] = {}

    def ask(self, key: Key, question: Callable[[CellSnapshot], Answer], snapshot: CellSnapshot, now_s: float) -> None:
        """``now_s`` is when ``snapshot`` was known to be the latest. The same snapshot is not asked about twice."""
        given = self._given.get(key)
        if given is not None and given.snapshot is snapshot:
            self._given[key] = given._replace(asked_s=now_s)
        else:
            self._given[key] = _Given(question(snapshot), snapshot, now_s)

    def answer(self, key: Key, latest: CellSnapshot | None, now_s: float) -> Answer | None:
        """None if none stands: there is none yet, it lags too far, or trust has ended or an epoch begun since."""
        given = self._given.get(key)
        if given is None or latest is None:
            return None
        if given.snapshot is latest:
            return given.answer
        if latest.trusted and latest.epoch == given.snapshot.epoch and now_s - given.asked_s <= self._max_lag_s:
            return given.answer
        return None

    def forget(self, key: Key) -> None:
        self._given.pop(key, None)
