"""Chooses the moment along a plan or a bag."""

import time
from contextlib import suppress
from math import ceil, isfinite

import numpy as np

from cell_scene.view.moments import Moment
from cell_scene.view.panel import verdict_html
from cell_scene.view.strip import GO_TO, cursor_html, strip_html
from cell_scene.view.tracks import Track
from cell_scene.view.window import Window, set_value

_MOST_LISTED = 200
_AROUND_A_CONTACT_M = 0.15


class Slider:
    """Plays at one second or one step a second. It opens at the first contact, or else at what is not clear."""

    def __init__(self, window: Window, track: Track) -> None:
        self._window = window
        self._track = track
        gui = window.gui
        gui.add_html(verdict_html(track.verdict, track.problems))
        self._landmarks = [*track.contacts[:_MOST_LISTED], *track.doubts[:_MOST_LISTED]]
        self._listed = {f"{n}. {each.moment.caption}: {each.text}": each for n, each in enumerate(self._landmarks, 1)}
        self._go_to = gui.add_text(GO_TO, "", hint="A place on the slider, or #1 for the first finding")
        self._go_to.on_update(window.later(self._go_where_typed))
        start = round(track.start, 2)
        end = max(ceil(track.end * 100) / 100, track.start)
        self._slider = gui.add_slider(track.label, start, end, track.resolution, start, disabled=start == end)
        self._playing = gui.add_checkbox("Play", False)
        self._playing.on_update(window.later(self._rewind_if_at_the_end))
        self._choice = gui.add_dropdown("Finding", list(self._listed) or ["none"], disabled=not self._listed)
        self._choice.on_update(window.later(self._go_to_landmark))
        self._place = start
        self._moment = track.moment_at(start)
        self._asked_s = time.monotonic()
        self._is_playing = False
        gui.add_html(strip_html(track, self._landmarks))
        self._cursor = gui.add_html("")
        if self._listed:
            gui.add_button("Go to the finding").on_click(window.later(self._go_to_landmark))
        if self._listed and track.verdict != "clear":
            self._go_to_landmark()

    def moment(self) -> Moment:
        now_s = time.monotonic()
        if self._is_playing:
            set_value(self._slider, min(self._slider.value + now_s - self._asked_s, self._slider.max))
            if self._slider.value == self._slider.max:
                self._stop()
        self._asked_s = now_s
        if self._slider.value != self._place:
            self._place = self._slider.value
            self._moment = self._track.moment_at(min(max(self._place, 0.0), self._track.end))
        self._cursor.content = cursor_html(self._track, self._place)
        return self._moment

    def _rewind_if_at_the_end(self) -> None:
        self._is_playing = self._playing.value
        if self._is_playing and self._slider.value >= self._slider.max:
            set_value(self._slider, self._slider.min)

    def _stop(self) -> None:
        self._is_playing = False
        set_value(self._playing, False)

    def _go_where_typed(self) -> None:
        typed = self._go_to.value.strip()
        with suppress(ValueError, IndexError):  # It is half typed.
            if typed.startswith("#"):
                set_value(self._choice, list(self._listed)[max(int(typed[1:]), 1) - 1])
                self._go_to_landmark()
            elif isfinite(place := float(typed)):
                set_value(self._slider, min(max(place, self._slider.min), self._slider.max))

    def _go_to_landmark(self) -> None:
        landmark = self._listed[self._choice.value]
        self._place = landmark.place
        self._moment = landmark.moment
        self._stop()
        set_value(self._slider, self._place)
        if self._moment.contacts:
            contact = self._moment.contacts[0]
            self._window.look_at(np.array(contact.point_m), _AROUND_A_CONTACT_M, contact.pair)
