"""Runs every `bench_*.py` beside this file and prints each ratio beside its target. A higher ratio is better."""

import argparse
import json
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from importlib import import_module
from pathlib import Path

HERE = Path(__file__).parent
sys.path.append(str(HERE.parent / "test"))  # Benchmarks build their inputs with the tests' `support` package.


@dataclass(frozen=True)
class Ratio:
    """``detail`` gives the two figures behind the ratio."""

    name: str
    ratio: float
    target: float
    detail: str = ""


def best_seconds(work: Callable[[], object], repeats: int = 5, calls: int = 1, clock=time.process_time) -> float:
    """The least time for one call over several tries: the figure that other load on the machine disturbs least."""

    def one_try():
        start = clock()
        for _ in range(calls):
            work()
        return (clock() - start) / calls

    return min(one_try() for _ in range(repeats))


def lacks(what: str) -> None:
    """Says why a benchmark gives no ratio here."""
    print(f"not measured: {what}", file=sys.stderr)


def main() -> None:
    areas = sorted(path.stem.removeprefix("bench_") for path in HERE.glob("bench_*.py"))
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("areas", nargs="*", metavar="AREA", help=f"any of {', '.join(areas)}; all by default")
    parser.add_argument("--json", action="store_true", help="print a list of {name, ratio, target, detail}")
    args = parser.parse_args()
    if unknown := set(args.areas) - set(areas):
        parser.error(f"no such area: {', '.join(sorted(unknown))}")
    rows = []
    for area in args.areas or areas:
        for row in import_module(f"bench_{area}").measure():
            rows.append(asdict(row))
            mark = "met  " if row.ratio >= row.target else "SHORT"
            line = f"{mark} {row.ratio:9.2f}  target {row.target:<6.3g} {row.name}  {row.detail}"
            print(line, file=sys.stderr if args.json else sys.stdout, flush=True)
    if args.json:
        print(json.dumps(rows))


if __name__ == "__main__":
    main()
