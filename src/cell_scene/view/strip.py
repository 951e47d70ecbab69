"""The wide timeline under the 3D view: contacts, trust and each module's strokes, to click on."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from xml.etree.ElementTree import Element

from cell_scene.actuation.packml import RUNNING
from cell_scene.view.lanes import TRUSTED, Lane
from cell_scene.view.markup import html_of, tag
from cell_scene.view.tracks import Landmark, Track

GO_TO = "Go to"
"""The label of the field that a click fills in."""

# Viser has no callback for HTML, so a click types into a field of the panel. No text of a cell or a bag is in here.
_ON_CLICK = f"""
const box = this.getBoundingClientRect(), start = Number(this.dataset.start);
const place = start + (event.clientX - box.left) / box.width * (Number(this.dataset.end) - start);
let row = [...document.querySelectorAll('label')].find(label => label.textContent === '{GO_TO}');
while (!row.querySelector('input')) row = row.parentElement;
const field = row.querySelector('input');
const type = Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, 'value').set;
type.call(field, event.target.dataset.goTo || place.toFixed(2));
field.dispatchEvent(new Event('input', {{bubbles: true}}));
"""
_ROW_PX = 16
_NAMES_PX = 90
_MOST_MODULES = 8
_ROOM_FOR_A_WORD_PERCENT = 2.5
_PLACE = f"position:fixed;left:{_NAMES_PX}px;right:calc(24em + 24px);bottom:8px;font-size:16px;z-index:50"
_RUNNING = tuple(state.name for state in RUNNING)
_RED = "#d23c3c"
_AMBER = "#f0a020"


def strip_html(track: Track, landmarks: Sequence[Landmark]) -> str:
    """A click on a landmark types its number, as "#1"; any other click types the place."""
    rows = {"contacts": _marks(track, landmarks), "not trusted": _untrusted(track)}
    rows |= {name: _strokes(track, lane) for name, lane in list(track.lanes.states.items())[:_MOST_MODULES]}
    bars = tag(
        "div",
        *(_row(name, list(bars)) for name, bars in rows.items()),
        id="strip",
        onclick=_ON_CLICK,
        data_start=track.start,
        data_end=track.end,
        style=f"{_PLACE};cursor:pointer",
    )
    return html_of(bars)


def cursor_html(track: Track, place: float) -> str:
    height_px = _ROW_PX * (2 + min(len(track.lanes.states), _MOST_MODULES))
    line = tag("div", style=f"margin-left:{_percent(track, place):.3f}%;width:2px;height:{height_px}px;background:#000")
    return html_of(tag("div", line, style=f"{_PLACE};z-index:51;pointer-events:none"))


def _row(name: str, bars: list[Element]) -> Element:
    label_style = f"position:absolute;right:100%;width:{_NAMES_PX - 6}px;overflow:hidden;background:#fffd"
    style = f"position:relative;height:{_ROW_PX}px;background:#e6eaefee;border-top:1px solid #fff"
    label = tag("div", name, style=f"{label_style};height:100%;white-space:nowrap;pointer-events:none")
    return tag("div", label, *bars, style=f"{style};font:11px/{_ROW_PX - 1}px sans-serif;color:#223")


def _marks(track: Track, landmarks: Sequence[Landmark]) -> Iterator[Element]:
    for number, landmark in reversed(list(enumerate(landmarks, start=1))):
        if landmark.moment.contacts:
            mark = _bar(track, landmark.place, landmark.place, _RED, landmark.text, f"#{number}")
            mark.set("class", "contact")
            yield mark


def _untrusted(track: Track) -> Iterator[Element]:
    for start, end, codes in track.lanes.trust.spans:
        if codes != {TRUSTED} and end > start:
            yield _bar(track, start, end, _RED, ", ".join(sorted(codes - {TRUSTED})), _within(track, start, end))


def _strokes(track: Track, lane: Lane[frozenset[str]]) -> Iterator[Element]:
    for names, group in groupby(lane.spans, lambda span: _running(span.value)):
        spans = list(group)
        start = spans[0].start
        end = spans[-1].end
        if names and end > start:
            yield _bar(track, start, end, _AMBER, names, f"{(start + end) / 2:.3f}", says=True)


def _running(states: frozenset[str]) -> str:
    words = (state.partition(" ") for state in states)
    return ", ".join(sorted({capability for state, _, capability in words if state in _RUNNING}))


def _bar(track: Track, start: float, end: float, colour: str, title: str, go_to: str, *, says: bool = False) -> Element:
    left = _percent(track, start)
    width = _percent(track, end) - left
    place = f"position:absolute;left:{left:.3f}%;width:{width:.3f}%;min-width:6px;height:100%"
    style = f"{place};background:{colour};overflow:hidden;white-space:nowrap"
    return tag(
        "div", title if says and width >= _ROOM_FOR_A_WORD_PERCENT else "", title=title, data_go_to=go_to, style=style
    )


def _within(track: Track, start: float, end: float) -> str:
    return f"{min(start + 2 * track.resolution, (start + end) / 2):.3f}"


def _percent(track: Track, place: float) -> float:
    return 100 * min(max((place - track.start) / max(track.end - track.start, 1e-9), 0.0), 1.0)
