"""Decides `scene/ok`: the snapshot is trusted, and every planner holds it."""

from collections import deque
from typing import Any

from cell_scene.model.cell import Cell
from cell_scene.scene.snapshot import CellSnapshot


class Interlock:
    """Times are seconds on a steady clock.

    lease_s: A planner that has said nothing for this long holds nothing.
    max_lag_s: A planner may take this long over a revision. Without that, any moving part would make `ok` flicker.
    """

    def __init__(self, cell: Cell, lease_s: float, max_lag_s: float) -> None:
        self._cell = cell
        self._lease_s = lease_s
        self._max_lag_s = max_lag_s
        self._reports: dict[str, tuple[Any, float]] = {}
        self._epoch: int | None = None
        self._revisions: deque[tuple[int, float]] = deque()

    def see(self, snapshot: CellSnapshot, now_s: float) -> None:
        if snapshot.epoch != self._epoch:
            self._epoch = snapshot.epoch
            self._revisions.clear()
        if not self._revisions or snapshot.revision != self._revisions[-1][0]:
            self._revisions.append((snapshot.revision, now_s))
        while len(self._revisions) > 1 and self._revisions[1][1] <= now_s - self._max_lag_s:
            self._revisions.popleft()

    def hear(self, report: Any, heard_s: float) -> None:
        if any(planner.name == report.planner for planner in self._cell.planners):
            self._reports[report.planner] = report, heard_s

    def report_of(self, planner: str) -> Any | None:
        return self._reports[planner][0] if planner in self._reports else None

    def problems(self, now_s: float) -> dict[str, str]:
        """For each planner that does not hold a trusted, recent world: why."""
        found = {planner.name: self._problem(planner.name, now_s) for planner in self._cell.planners}
        return {name: problem for name, problem in found.items() if problem}

    def _problem(self, planner: str, now_s: float) -> str:
        if planner not in self._reports:
            return "It has not reported yet."
        report, heard_s = self._reports[planner]
        if now_s - heard_s > self._lease_s:
            return "It has stopped reporting."
        if report.digest != self._cell.digest:
            return "It loaded other cell files."
        if not report.trusted:
            return str(report.problem) or "It does not trust its world."
        if report.epoch != self._epoch or report.collision_revision < self._revisions[0][0]:
            return "It lags behind the snapshot."
        return ""
