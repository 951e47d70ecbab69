"""Many shifts, each fixed by its seed, and the figures that they add up to."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from plant.conditions import CONDITIONS, FAULTLESS, HARSH, MISTAKEN, ROUGH, ROUGH_MISTAKEN
from plant.layouts import ADVISED, LAYOUTS
from plant.product import InterlockedProduct, Product
from plant.shift import Cycle, End, Report, Shift

_ROTA = (ROUGH, FAULTLESS, MISTAKEN, ROUGH, HARSH, ROUGH_MISTAKEN, ROUGH, MISTAKEN, HARSH)
"""Its length shares no factor with the number of layouts, so that each meets each."""


def _product(folder: Path, layout: str) -> Product:
    return (Product if layout in ADVISED else InterlockedProduct)(
        folder / f"{LAYOUTS[layout].cell_file or layout}.yaml"
    )


def run_shift(
    folder: Path, seed: int, layout: str = "", conditions: str = "", tell: Callable[[str], None] | None = None
) -> Report:
    """The seed also chooses the layout and the conditions, unless they are named. ``folder`` has the cell files."""
    layout = layout or ADVISED[seed % len(ADVISED)]
    chosen = CONDITIONS[conditions] if conditions else _ROTA[seed % len(_ROTA)]
    if tell:
        tell(f"Seed {seed}: the {layout} cell, {chosen.name}.")
    shift = Shift(LAYOUTS[layout], chosen, _product(folder, layout), seed, tell)
    try:
        shift.run()
    except Exception as error:
        if tell:
            raise
        shift.report.error = repr(error)  # One shift must not cost a long run its results.
        shift.report.cycles[-1:] = [Cycle(End.STUCK, "an error was raised")]
    return shift.report


def revisions_at_rest(folder: Path, layout: str, seed: int, seconds: float) -> float:
    """Revisions a second in a homed cell that stands still under the rough conditions."""
    product = _product(folder, layout)
    shift = Shift(LAYOUTS[layout], ROUGH, product, seed)
    shift.switch_on()
    shift.rest(2.0)
    before = product.revision
    shift.rest(seconds)
    return (product.revision - before) / seconds


def cycle_seconds(folder: Path, layout: str, *, overlap: bool) -> float:
    """Of a faultless cycle. Without ``overlap``, one thing moves at a time, as under one lock for the whole machine."""
    shift = Shift(LAYOUTS[layout], FAULTLESS, _product(folder, layout), seed=0)
    shift.switch_on()
    steps = LAYOUTS[layout].program(0)
    cycle = shift.run_cycle(steps if overlap else [replace(step, background=False) for step in steps])
    assert cycle.end is End.FINISHED, cycle.why
    return cycle.seconds


@dataclass(frozen=True)
class Figures:
    """The sums over some shifts."""

    cycles: list[Cycle]
    ticks: Counter[str]

    @classmethod
    def of(cls, reports: Iterable[Report]) -> "Figures":
        figures = cls([], Counter())
        for report in reports:
            figures.cycles.extend(report.cycles)
            figures.ticks.update(report.findings.ticks)
        return figures

    def count(self, end: End) -> int:
        return sum(cycle.end is end for cycle in self.cycles)

    @property
    def finished_share(self) -> float:
        return self.count(End.FINISHED) / len(self.cycles) if self.cycles else float("nan")

    @property
    def waiting_share(self) -> float:
        """Of the time of the cycles that finished."""
        finished = [cycle for cycle in self.cycles if cycle.end is End.FINISHED]
        seconds = sum(cycle.seconds for cycle in finished)
        return sum(cycle.waited_s for cycle in finished) / seconds if seconds else float("nan")
