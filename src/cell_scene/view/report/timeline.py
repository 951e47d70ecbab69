"""The lanes as one SVG chart."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import ceil, floor, log10
from xml.etree.ElementTree import Element

from cell_scene.actuation.packml import ENDED, PAUSED, RUNNING, State
from cell_scene.view.facts import range_text
from cell_scene.view.figures import Look, css_colour
from cell_scene.view.lanes import TRUSTED, Band, Lane, Lanes, Span
from cell_scene.view.markup import swatch, tag

_WIDTH = 1040
_LEFT = 190
_RIGHT = 16
_AXIS_HEIGHT = 34
_ROW_HEIGHT = 34
_BAR_HEIGHT = 26
_LETTER_WIDTH = 6.6
_LONGEST_NAME = 26
_LEAST_SIZE = 1.5

_RED = "#f08c8c"
_GREY = "#b4bac2"
_VIOLET = "#d9a6f0"
_AMBER = "#ffcf70"
_GREEN = "#a6dcb4"
_PALE = "#e3eaf2"
_WORST_FIRST = (_RED, _GREY, _VIOLET, _AMBER, _GREEN, _PALE)
_STATE_COLOURS = {
    **dict.fromkeys((state.name for state in State), _PALE),
    **dict.fromkeys((state.name for state in RUNNING), _AMBER),
    **dict.fromkeys((state.name for state in PAUSED), _VIOLET),
    **dict.fromkeys((state.name for state in ENDED), _RED),
    State.COMPLETE.name: _GREEN,
}


@dataclass(frozen=True)
class Axis:
    """With ``steps``, the place from k - 1 to k is called k."""

    start: float
    end: float
    steps: bool = False

    def x(self, place: float) -> float:
        share = (place - self.start) / (self.end - self.start) if self.end > self.start else 0.0
        return round(_LEFT + min(max(share, 0.0), 1.0) * (_WIDTH - _LEFT - _RIGHT), 1)

    def text(self, start: float, end: float) -> str:
        return f"step {floor(start + 1e-6) + 1}" if self.steps else f"{start:.3f} to {end:.3f} s"

    def ticks(self) -> Iterator[tuple[float, float, str]]:
        """The place of each grid line, that of its label, and the label."""
        least = max((self.end - self.start) / (25 if self.steps else 12), 1 if self.steps else 1e-3)
        decade = 10.0 ** floor(log10(least))
        pitch = next(factor * decade for factor in (1, 2, 5, 10) if factor * decade >= least)
        for number in range(ceil(self.start / pitch), floor(self.end / pitch) + 1):
            place = number * pitch
            if place > self.start or not self.steps:
                yield place, place - 0.5 * self.steps, f"{place:g}"


def timeline(lanes: Lanes, axis: Axis, contacts: Sequence[tuple[float, str]]) -> Element:
    """``contacts`` has the place and the description of each."""
    cell = lanes.cell
    rows = [
        _row("Contacts", "", _contact_marks(contacts, axis)),
        _row("Trust", "", _bars(lanes.trust, axis, lambda word: _GREEN if word == TRUSTED else _RED)),
        _row("Collision revision", "{:.0f} to {:.0f}".format(*_extent(lanes.revision)), _graph(lanes.revision, axis)),
    ]
    for name, instance in sorted(cell.instances.items(), key=lambda item: item[0] not in lanes.states):
        if name in lanes.states:
            rows.append(_row(name, "PackML", _bars(lanes.states[name], axis, _state_colour)))
        for local, joint in instance.joints.items():
            if (lane := lanes.joints.get(column := cell.kinematics.column[joint])) is not None:
                scale = range_text(cell.kinematics.movable[column], *_extent(lane))
                rows.append(_row(f"{name}.{local}", scale, _graph(lane, axis)))
    for number, row in enumerate(rows):
        row.set("transform", f"translate(0 {_AXIS_HEIGHT + number * _ROW_HEIGHT})")
    height = _AXIS_HEIGHT + len(rows) * _ROW_HEIGHT
    chart = tag("svg", *_grid(axis, height), *rows, id="timeline", viewBox=f"0 0 {_WIDTH} {height}", role="img")
    return tag("div", chart, class_="scrolls")


def legend() -> Element:
    bars = {
        _PALE: "idle or resetting",
        _AMBER: "running",
        _GREEN: "complete, or trusted",
        _VIOLET: "held or suspended",
        _RED: "stopped, aborted, or untrusted",
        _GREY: "unknown",
    }
    lines = "A blue line is a known value, and an orange band a range that planners avoid. Hover over a bar for more."
    return tag("div", *(swatch(*entry) for entry in bars.items()), tag("div", lines), class_="note")


def _grid(axis: Axis, height: int) -> Iterator[Element]:
    yield tag("text", "step" if axis.steps else "seconds into the bag", x=0, y=20, class_="small")
    for place, label_place, label in axis.ticks():
        yield tag("path", d=f"M{axis.x(place)} 26V{height}", stroke="#d8dde3")
        yield tag("text", label, x=axis.x(label_place), y=20, text_anchor="middle")


def _row(name: str, note: str, drawn: Iterable[Element]) -> Element:
    short = name if len(name) <= _LONGEST_NAME else f"…{name[1 - _LONGEST_NAME :]}"
    label = tag("text", tag("title", name), short, y=11 if note else 17)
    ground = tag("rect", x=_LEFT, width=_WIDTH - _LEFT - _RIGHT, height=_BAR_HEIGHT, fill="#0000000a")
    return tag("g", label, tag("text", note, y=24, class_="small"), ground, *drawn)


def _contact_marks(contacts: Sequence[tuple[float, str]], axis: Axis) -> Iterator[Element]:
    """At most one for each pixel."""
    for x, text in {round(axis.x(place)): text for place, text in reversed(contacts)}.items():
        yield tag("path", tag("title", text), d=f"M{x} {_BAR_HEIGHT}l-7 -20h14z", fill=css_colour(Look.CONTACT.colour))


def _state_colour(word: str) -> str:
    return _STATE_COLOURS.get(word.partition(" ")[0], _GREY)


def _bars(lane: Lane[frozenset[str]], axis: Axis, colour_of: Callable[[str], str]) -> Iterator[Element]:
    """A span takes the colour of the worst that it holds, and the worse are drawn last, so the briefest shows."""

    def rank(span: Span[frozenset[str]]) -> int:
        return min(_WORST_FIRST.index(colour_of(word)) for word in span.value)

    for span in sorted(lane.spans, key=rank, reverse=True):
        x = axis.x(span.start)
        words = sorted(span.value)
        width = max(axis.x(span.end) - x, _LEAST_SIZE)
        title = tag("title", f"{axis.text(span.start, span.end)}: {', '.join(words)}")
        yield tag("rect", title, x=x, width=width, height=_BAR_HEIGHT, fill=_WORST_FIRST[rank(span)])
        lines = words[0].split(" ", 1) if len(words) == 1 else words
        fitting = [line for line in lines[:2] if len(line) * _LETTER_WIDTH + 2 < width]
        if len(lines) <= 2 and (len(words) == 1 or fitting == lines):
            for number, line in enumerate(fitting):
                yield tag("text", line, x=x + 2, y=22 - 5 * len(fitting) + 11 * number, class_="inside")


def _extent(lane: Lane[Band]) -> tuple[float, float]:
    """What lasted no time, as before a bag's first message, does not set the scale unless it is the last word."""
    bands = [lane.spans[-1].value, *(span.value for span in lane.spans if span.end > span.start)]
    return min(band.low for band in bands), max(band.high for band in bands)


def _graph(lane: Lane[Band], axis: Axis) -> Iterator[Element]:
    """A value is a blue line, and a range an orange band."""
    low, high = _extent(lane)

    def y(value: float) -> float:
        share = (value - low) / (high - low) if high > low else 0.5
        return round((1 - min(max(share, 0.0), 1.0)) * (_BAR_HEIGHT - _LEAST_SIZE), 1)

    for ranged, look in ((False, Look.ROBOT), (True, Look.SWEEP)):
        boxes = (
            f"M{axis.x(start)} {y(band.high)}h{max(axis.x(end) - axis.x(start), _LEAST_SIZE):.1f}"
            f"V{y(band.low) + _LEAST_SIZE:.1f}H{axis.x(start)}z"
            for start, end, band in lane.spans
            if band.ranged == ranged
        )
        yield tag("path", d="".join(boxes), fill=css_colour(look.colour), class_="range" if ranged else "value")
