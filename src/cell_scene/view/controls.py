"""The three ways to choose the moment: buttons, a slider, or whatever the live cell says now."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Protocol

import numpy as np

from cell_scene.model.cell import Cell
from cell_scene.planners.checks import Checker, Result
from cell_scene.scene.offline import OfflineScene
from cell_scene.scene.snapshot import CellSnapshot
from cell_scene.view.moments import Moment, contact_text, packml_instances

if TYPE_CHECKING:
    from viser import GuiInputHandle

    from cell_scene.view.viewer import Viewer

_STROKE_SHOWN_S = 1.5
_MOST_LISTED = 200
_AROUND_A_CONTACT_M = 0.15


class Controls(Protocol):
    def moment(self) -> Moment:
        """Asked many times a second. The same object while nothing has changed."""


class Track(Protocol):
    """Moments along an axis. ``contacts`` has each contact's place, and the moment at which it begins."""

    label: str
    start: float
    end: float
    resolution: float
    verdict: str

    @property
    def contacts(self) -> Sequence[tuple[float, Moment]]: ...

    def moment_at(self, place: float) -> Moment: ...


class Buttons:
    """A button for each capability. It shows the stroke's sweep for a while, then completes it."""

    def __init__(self, viewer: Viewer, cell: Cell) -> None:
        self._cell, self._checker, gui = cell, Checker(cell), viewer.gui
        for name in packml_instances(cell):
            for capability in cell.instances[name].capabilities:
                button = gui.add_button(f"{name}.{capability}")
                button.on_click(viewer.later(partial(self._begin, name, capability)))
        can_move = bool(packml_instances(cell))
        self._hold = gui.add_checkbox("Hold the stroke", False, visible=can_move)
        gui.add_button("Initial state", color="gray", visible=can_move).on_click(viewer.later(self._reset))
        self._running: tuple[str, str] | None = None
        self._reset()

    def moment(self) -> Moment:
        if self._running and not self._hold.value and time.monotonic() > self._shown_until_s:
            self._complete()
        return self._moment

    def _reset(self) -> None:
        self._scene, self._running = OfflineScene(self._cell), None
        snapshot = self._scene.snapshot
        self._moment = _judged(snapshot, "initial state", self._checker.check_state(snapshot))

    def _begin(self, instance: str, capability: str) -> None:
        self._complete()
        result = self._checker.check_stroke(self._scene.snapshot, instance, capability)
        self._moment = _judged(self._scene.begin(instance, capability), f"during {instance}.{capability}", result)
        self._running, self._shown_until_s = (instance, capability), time.monotonic() + _STROKE_SHOWN_S

    def _complete(self) -> None:
        if self._running:
            snapshot = self._scene.complete(*self._running)
            self._moment = _judged(snapshot, f"after {'.'.join(self._running)}", self._checker.check_state(snapshot))
            self._running = None


class Slider:
    """Plays at one second or one step a second. The list of contacts jumps to the exact posture of each."""

    def __init__(self, viewer: Viewer, track: Track) -> None:
        self._viewer, self._track, gui = viewer, track, viewer.gui
        gui.add_text("Verdict", track.verdict, disabled=True)
        start, end = round(track.start, 2), max(float(np.ceil(track.end * 100)) / 100, track.start)
        self._slider = gui.add_slider(track.label, start, end, track.resolution, start, disabled=start == end)
        self._playing = gui.add_checkbox("Play", False)
        listed = enumerate(track.contacts[:_MOST_LISTED], start=1)
        self._listed = {
            f"{n}. {each.caption}: {contact_text(each.contacts[0])}": (at, each) for n, (at, each) in listed
        }
        self._choice = gui.add_dropdown("Contact", list(self._listed) or ["none"], disabled=not self._listed)
        self._choice.on_update(viewer.later(self._go_to_contact))
        self._place, self._moment, self._asked_s = start, track.moment_at(start), time.monotonic()
        if self._listed:
            gui.add_button("Go to the contact").on_click(viewer.later(self._go_to_contact))
            self._go_to_contact()

    def moment(self) -> Moment:
        before_s, self._asked_s = self._asked_s, time.monotonic()
        if self._playing.value:
            set_value(self._slider, min(self._slider.value + self._asked_s - before_s, self._slider.max))
            if self._slider.value == self._slider.max:
                set_value(self._playing, False)
        if (place := self._slider.value) != self._place:
            self._place, self._moment = place, self._track.moment_at(min(max(place, 0.0), self._track.end))
        return self._moment

    def _go_to_contact(self) -> None:
        self._place, self._moment = self._listed[self._choice.value]
        set_value(self._playing, False)
        set_value(self._slider, self._place)
        self._viewer.look_at(np.array(self._moment.contacts[0].point_m), _AROUND_A_CONTACT_M)


class Live:
    """``latest`` gives the running cell's snapshot, untrusted once its provider is quiet, and its sources' ages."""

    def __init__(self, latest: Callable[[], tuple[CellSnapshot, Mapping[str, float]]]) -> None:
        self._latest = latest
        self._checker: Checker | None = None
        self._moment: Moment | None = None

    def moment(self) -> Moment:
        snapshot, ages_s = self._latest()
        if self._checker is None or self._checker.cell is not snapshot.cell:
            self._checker = Checker(snapshot.cell)
        if self._moment is None or self._moment.snapshot is not snapshot:
            self._moment = _judged(snapshot, "live", self._checker.check_state(snapshot))
        if self._moment.ages_s != ages_s:
            self._moment = replace(self._moment, ages_s=ages_s)
        return self._moment


def set_value[T](handle: GuiInputHandle[T], value: T) -> None:
    handle.value = value  # type: ignore[misc]  # mypy does not see viser's setter.


def _judged(snapshot: CellSnapshot, caption: str, result: Result) -> Moment:
    remarks = tuple(reason for reason in result.reasons if reason not in snapshot.reasons)
    return Moment(snapshot, caption, result.contacts, remarks=remarks)
