"""Runs the simulated plant in closed loop on our verdicts, and reports what the promise is worth.

    python benchmarks/bench_cycles.py                 1,000 cycles, in two processes
    python benchmarks/bench_cycles.py --trace 17      one shift, in words

docs/development/plant.md has the method. The exit status is 1 if a target is missed.
"""

import argparse
import os
import sys
import tempfile
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import count, groupby
from pathlib import Path

from harness import Ratio
from plant.campaign import Figures, cycle_seconds, revisions_at_rest, run_shift
from plant.conditions import CONDITIONS
from plant.files import install
from plant.layouts import ADVISED, INTERLOCKED, LAYOUTS
from plant.shift import End, Report
from tqdm import tqdm

REST_S = 30.0
CYCLES_IN_THE_SUITE = 72


def run_cycles(folder: Path, cycles: int, seed: int, processes: int, layout: str = "", conditions: str = ""):
    """Shifts with seeds from ``seed`` upwards, until so many cycles have begun. The result is the same on any host."""
    reports: list[Report] = []
    seeds = count(seed)
    work = partial(run_shift, folder, layout=layout, conditions=conditions)
    with ProcessPoolExecutor(processes) as pool, tqdm(total=cycles, unit="cycle", disable=None) as progress:
        under_way = deque(pool.submit(work, next(seeds)) for _ in range(processes))
        begun = 0
        while begun < cycles:
            under_way.append(pool.submit(work, next(seeds)))
            reports.append(under_way.popleft().result())
            begun += len(reports[-1].cycles)
            progress.update(len(reports[-1].cycles))
        pool.shutdown(cancel_futures=True)
    return reports


def targets(reports: list[Report], revisions: float) -> Iterator[Ratio]:
    """The figures that these shifts have cycles for."""
    everything = Figures.of(reports)
    rough = Figures.of(report for report in reports if report.conditions == "rough")
    faultless = Figures.of(report for report in reports if report.conditions == "faultless")
    crashes = everything.count(End.CRASHED)
    escaped = everything.ticks["escaped"]
    cycles = len(everything.cycles)
    yield Ratio("no false clear or wrong permit", 1 - crashes / cycles, 1, f"{crashes} in {cycles} cycles")
    errors = sum(bool(report.error) for report in reports)
    yield Ratio("no error is raised", 1 - errors / len(reports), 1, f"{errors} in {len(reports)} shifts")
    ticks = everything.ticks["all"]
    late = everything.ticks["within latency"]
    detail = f"{escaped} of {ticks} ticks did not, and {late} more within the stated latency"
    yield Ratio("a trusted world contains the cell", 1 - escaped / ticks, 1, detail)
    if rough.cycles:
        detail = f"{rough.count(End.FINISHED)} of {len(rough.cycles)}"
        yield Ratio("rough cycles that finish", rough.finished_share, 0.99, detail)
    for name, figures, most in (("faultless", faultless, 0.03), ("rough", rough, 0.1)):
        # Behind the interlock, steps that are started together are meant to wait for each other.
        if not figures.cycles or reports[0].layout in INTERLOCKED:
            continue
        share = figures.waiting_share
        yield Ratio(f"time of a {name} cycle that is not spent waiting", 1 - share, 1 - most, f"waits {share:.1%}")
    detail = f"{revisions:.2f} a second in the worst cell"
    yield Ratio("seconds between revisions at rest", 1 / max(revisions, 1 / REST_S), 1, detail)


def gain_from_overlap(folder: Path, layout: str) -> Ratio:
    overlapping_s = cycle_seconds(folder, layout, overlap=True)
    locked_s = cycle_seconds(folder, layout, overlap=False)
    detail = f"{locked_s:.2f} s under one lock, {overlapping_s:.2f} s with overlap"
    return Ratio(f"the {layout} cycle is shorter with overlap", locked_s / overlapping_s, 1, detail)


def measure() -> Iterator[Ratio]:
    with tempfile.TemporaryDirectory() as name:
        folder = install(Path(name))
        revisions = max(revisions_at_rest(folder, layout, 0, REST_S) for layout in ADVISED)
        yield from targets(run_cycles(folder, CYCLES_IN_THE_SUITE, seed=0, processes=1), revisions)
        yield from (gain_from_overlap(folder, layout) for layout in INTERLOCKED)


def print_table(reports: list[Report]) -> None:
    def group(report: Report) -> tuple[str, str]:
        return report.layout, report.conditions

    print(f"{'':24}cycles finished stuck crashed jammed waiting | ticks untrusted escaped within latency")
    for (layout, conditions), members in groupby(sorted(reports, key=group), group):
        figures = Figures.of(members)
        ends = "".join(f"{figures.count(end):{len(end) + 1}}" for end in End)
        ticks = "".join(f"{figures.ticks[kind]:{len(kind) + 1}}" for kind in ("untrusted", "escaped", "within latency"))
        counts = f"{len(figures.cycles):6}{ends}{figures.waiting_share:8.1%} |{figures.ticks['all']:6}{ticks}"
        print(f"{layout:9}{conditions:15}{counts}")


def print_incidents(reports: list[Report]) -> None:
    """Every broken promise, and every cycle that stuck although its program was right."""
    for report in reports:
        incidents = [f"FAULT {fault}" for fault in report.faults]
        if not CONDITIONS[report.conditions].mistakes:
            incidents += [f"{cycle.end} {cycle.why}" for cycle in report.cycles if cycle.end in (End.STUCK, End.JAMMED)]
        for incident in incidents:
            print(f"seed {report.seed} ({report.layout}, {report.conditions}): {incident}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cycles", type=int, default=1000, help="how many to begin (default 1000)")
    parser.add_argument("--seed", type=int, default=0, help="of the first shift (default 0)")
    parser.add_argument("--processes", type=int, default=2, help="default 2")
    parser.add_argument(
        "--cell", choices=LAYOUTS, default="", help="only this cell; by default the seed chooses one without gates"
    )
    parser.add_argument("--conditions", choices=CONDITIONS, default="", help="likewise")
    parser.add_argument("--without", nargs="+", default=[], metavar="KEY", help="cell file keys to leave out")
    parser.add_argument("--trace", type=int, metavar="SEED", help="tell the story of one shift")
    args = parser.parse_args()
    if args.cycles < 1 or args.processes < 1:
        parser.error("--cycles and --processes must be at least 1")
    with tempfile.TemporaryDirectory() as name:
        folder = install(Path(name), args.without)
        if args.trace is not None:
            return int(bool(run_shift(folder, args.trace, args.cell, args.conditions, print).faults))
        layouts = [args.cell] if args.cell else ADVISED
        revisions = {layout: revisions_at_rest(folder, layout, args.seed, REST_S) for layout in layouts}
        reports = run_cycles(folder, args.cycles, args.seed, args.processes, args.cell, args.conditions)
        gains = [gain_from_overlap(folder, layout) for layout in layouts if layout in INTERLOCKED]
    print_incidents(reports)
    print_table(reports)
    print("Revisions a second at rest:", ", ".join(f"{layout} {rate:.2f}" for layout, rate in revisions.items()))
    rows = [*targets(reports, max(revisions.values())), *gains]
    for row in rows:
        print(f"{'met  ' if row.ratio >= row.target else 'SHORT'} {row.name}: {row.detail}")
    print(f"{sum(os.times()[:4]):.0f} CPU seconds")
    return int(not all(row.ratio >= row.target for row in rows))


if __name__ == "__main__":
    sys.exit(main())
