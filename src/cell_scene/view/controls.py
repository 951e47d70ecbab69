"""Two ways to choose the moment: buttons, or whatever the live cell says now."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from cell_scene.interlock.messages import Claim
from cell_scene.model.cell import Cell
from cell_scene.planners.checks import Checker, Result
from cell_scene.scene.offline import OfflineScene
from cell_scene.scene.snapshot import CellSnapshot
from cell_scene.view.last_seen import LastSeen
from cell_scene.view.moments import Moment, Way, packml_instances
from cell_scene.view.window import Window
from cell_scene.world.robot import Robot

_STROKE_SHOWN_S = 1.5


class Buttons:
    """A button for each capability. It shows the stroke's sweep for a while, then completes it."""

    def __init__(self, window: Window, cell: Cell) -> None:
        self._cell = cell
        self._checker = Checker(cell)
        gui = window.gui
        for name in packml_instances(cell):
            for capability in cell.instances[name].capabilities:
                button = gui.add_button(f"{name}.{capability}")
                button.on_click(window.later(partial(self._begin, name, capability)))
        can_move = bool(packml_instances(cell))
        self._hold = gui.add_checkbox("Hold the stroke", False, visible=can_move)
        gui.add_button("Initial state", color="gray", visible=can_move).on_click(window.later(self._reset))
        self._running: tuple[str, str] | None = None
        self._reset()

    def moment(self) -> Moment:
        if self._running and not self._hold.value and time.monotonic() > self._shown_until_s:
            self._complete()
        return self._moment

    def _reset(self) -> None:
        self._scene = OfflineScene(self._cell)
        self._running = None
        snapshot = self._scene.snapshot
        self._moment = _judged(snapshot, "initial state", self._checker.check_state(snapshot))

    def _begin(self, instance: str, capability: str) -> None:
        self._complete()
        before = self._scene.snapshot
        result = self._checker.check_stroke(before, instance, capability)
        during = self._scene.begin(instance, capability)
        if np.array_equal(before.joint_ranges, during.joint_ranges) and _stands_still(during, instance, capability):
            caption = f"after {instance}.{capability}, in which nothing would move"
            self._moment = _judged(self._scene.complete(instance, capability), caption, result)
            return
        self._moment = _judged(during, f"during {instance}.{capability}", result)
        self._running = instance, capability
        self._shown_until_s = time.monotonic() + _STROKE_SHOWN_S

    def _complete(self) -> None:
        if self._running:
            snapshot = self._scene.complete(*self._running)
            self._moment = _judged(snapshot, f"after {'.'.join(self._running)}", self._checker.check_state(snapshot))
            self._running = None


class LiveState(NamedTuple):
    """``snapshot`` is untrusted once its provider is quiet. ``granted`` has the claim of each reserved path."""

    snapshot: CellSnapshot
    ages_s: Mapping[str, float]
    granted: tuple[Claim, ...] = ()


class Live:
    """Shows whatever ``latest`` says of the running cell."""

    def __init__(self, latest: Callable[[], LiveState]) -> None:
        self._latest = latest
        self._snapshot = latest().snapshot
        self._follow_cell()
        self._moment = self._judge()
        self._granted: tuple[Claim, ...] = ()

    def moment(self) -> Moment:
        snapshot, ages_s, granted = self._latest()
        if snapshot is not self._snapshot:
            self._snapshot = snapshot
            if snapshot.cell is not self._checker.cell:
                self._follow_cell()
            self._moment = self._judge()
        if self._moment.ages_s != ages_s or self._granted != granted:
            self._granted = granted
            ways = (what_is_left(claim, self._moment.snapshot) for claim in granted)
            self._moment = replace(self._moment, ages_s=ages_s, reserved=tuple(filter(None, ways)))
        return self._moment

    def _follow_cell(self) -> None:
        self._checker = Checker(self._snapshot.cell)
        self._last_seen = LastSeen(self._snapshot.cell)

    def _judge(self) -> Moment:
        return _judged(self._last_seen.filled_in(self._snapshot), "live", self._checker.check_state(self._snapshot))


def what_is_left(claim: Claim, snapshot: CellSnapshot) -> Way | None:
    """Of a reserved path. None if the claim is from before a reload, and no longer fits the cell."""
    cell = snapshot.cell
    joints = Robot(cell, claim.robot).joints if claim.robot in cell.instances else ()
    if len(joints) != len(claim.position):
        return None
    rows = np.reshape(claim.path, (-1, len(joints)))
    return Way(snapshot, joints, np.vstack([claim.position, rows[int(claim.progress) + 1 :]]))


def _stands_still(during: CellSnapshot, instance: str, capability: str) -> bool:
    cell = during.cell
    columns = [cell.kinematics.column[joint] for joint in cell.instances[instance].capabilities[capability].targets]
    return not np.ptp(during.joint_ranges[columns], axis=1).any()


def _judged(snapshot: CellSnapshot, caption: str, result: Result) -> Moment:
    remarks = tuple(reason for reason in result.reasons if reason not in snapshot.reasons)
    return Moment(snapshot, caption, result.contacts, remarks=remarks)
