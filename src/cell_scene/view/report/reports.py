"""The report of a replay, and that of a verified plan."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element

from cell_scene.model.cell import Cell
from cell_scene.scene.snapshot import CellSnapshot
from cell_scene.view.bag_clock import BagClock
from cell_scene.view.lanes import Lanes
from cell_scene.view.markup import table, tag
from cell_scene.view.moments import Moment
from cell_scene.view.plan_track import PlanTrack
from cell_scene.view.report.near_misses import near_miss_figures
from cell_scene.view.report.page import page, section
from cell_scene.view.report.timeline import Axis, legend, timeline

if TYPE_CHECKING:
    from cell_scene.planners.checks import Contact
    from cell_scene.programs import PlanResult
    from cell_scene.replay import Replay
    from cell_scene.replay.result import ReplayResult

MOST_PICTURES = 40


class ReplayReport:
    """Give it each of the replay's snapshots, then ask for the page."""

    def __init__(self, replay: Replay, bag: Path, start_s: float = 0.0) -> None:
        self._cell = replay.cell
        self._bag = bag
        self._clock = BagClock(replay, start_s)
        self._lanes = Lanes(replay.cell)

    def add(self, snapshot: CellSnapshot) -> None:
        self._lanes.add(self._clock.advance(snapshot), snapshot)

    def page(self, result: ReplayResult) -> str:
        from cell_scene.replay.text import contact_words, describe  # `verify` has no use for the replay package.

        clock = self._clock
        axis = Axis(clock.start_s, clock.end_s(result))
        self._lanes.close(axis.end)
        marks = [(clock.seconds(e.stamp_ns, e.snapshot.epoch), contact_words(e)) for e in result.contacts]
        jumps = [tag("p", "The recorded time jumps back; this axis runs on.", class_="note")] * clock.has_jumped
        firsts = [result.contacts[index] for index in _firsts([entry.contact for entry in result.contacts])]
        shown = [(clock.at_contact(entry)[1], entry.robot) for entry in firsts[:MOST_PICTURES]]
        headline, counts, *details = describe(result)
        return page(
            f"{self._cell.name}, replayed from {self._bag.resolve().name}",
            result.verdict,
            [headline, counts, *(each.message for each in result.problems)],
            section("Timeline", timeline(self._lanes, axis, marks), legend(), *jumps),
            *_near_misses(result),
            *_pictures(shown, len(firsts)),
            section("Details", tag("pre", "\n".join([*details, "", _origin(self._cell)]).strip())),
        )


def plan_page(result: PlanResult) -> str:
    cell = result.cell
    track = PlanTrack(result)
    axis = Axis(0.0, max(track.end, 1.0), steps=track.end > 0)
    marks = [(each.place, each.text) for each in track.contacts]
    firsts = [track.contacts[index].moment for index in _firsts([each.moment.contacts[0] for each in track.contacts])]
    faulty = sum(step.result.verdict != "clear" for step in result.steps)
    return page(
        f"The plan of {cell.name}",
        track.verdict,
        [f"Steps after the initial state: {len(result.steps) - 1}. Not clear: {faulty}. Contacts: {len(marks)}."],
        section("Timeline", timeline(track.lanes, axis, marks), legend()),
        *_pictures([(moment, cell.planners[0].robot) for moment in firsts[:MOST_PICTURES]], len(firsts)),
        section("Steps", _steps(result), tag("p", _origin(cell), class_="note")),
    )


def _near_misses(result: ReplayResult) -> Iterator[Element]:
    if result.near_miss_m is not None:
        yield section("Near misses", *near_miss_figures(result, result.near_miss_m))


def _firsts(contacts: Sequence[Contact]) -> list[int]:
    """The index of each pair's first known contact, then that of its first possible one."""
    firsts: dict[object, int] = {}
    for index, contact in enumerate(contacts):
        firsts.setdefault((contact.pair, contact.possible), index)
    return sorted(firsts.values(), key=lambda index: contacts[index].possible)


def _pictures(shown: Sequence[tuple[Moment, str | None]], count: int) -> Iterator[Element]:
    if shown:
        from cell_scene.view.report.pictures import contact_figure  # Loads Pillow.

        more = f"{count - len(shown)} more have no picture here; `cell-scene view` shows them."
        notes = [tag("p", more, class_="note")] if count > len(shown) else []
        yield section("First contact of each pair", *(contact_figure(*each) for each in shown), *notes)


def _steps(result: PlanResult) -> Element:
    notes = {step.number: [str(contact) for contact in step.result.contacts] for step in result.steps}
    for step, reason in result.first_reasons():
        notes[step.number].append(f"{step.place.file.name}:{step.place.line}: {reason}" if step.number else str(reason))
    return table(
        [
            str(step.number),
            tag("span", step.result.verdict.value, class_=step.result.verdict.value),
            tag("div", step.label, *(tag("div", note, class_="note") for note in notes[step.number])),
        ]
        for step in result.steps
    )


def _origin(cell: Cell) -> str:
    return f"Cell file {cell.path.name}, digest {cell.digest[:12]}."
